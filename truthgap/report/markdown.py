"""Tables as Markdown."""

import re
from collections.abc import Iterable

from truthgap.model import Table


def render(tables: Iterable[Table]) -> str:
    blocks = []
    for table in tables:
        if table.title:
            blocks.append(f"## {_literal(table.title)}")
        if table.rows:
            head, *body = (map(_literal, row) for row in (table.columns, *table.text_rows()))
            lines = (head, ["---"] * len(table.columns), *body)
            blocks.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
        blocks += map(_literal, table.notes)
    return "\n\n".join(blocks) + "\n"


def _literal(text: str) -> str:
    return re.sub(r"[\\`*<|$]|(?<=\])\(|\b_|_\b", r"\\\g<0>", " ".join(text.split()))
