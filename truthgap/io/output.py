"""Writing files: whole or not at all, and never over an input."""

import csv
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import StringIO
from pathlib import Path

from truthgap.io.files import AnyPath, naming
from truthgap.model import InputError, Table


def keep_inputs(outputs: Iterable[AnyPath | None], inputs: Iterable[AnyPath | None]) -> None:
    """Refuse, before any work is done, an output that is one of the inputs under any name, or
    that lies under a file."""
    existing = [path for path in inputs if path and os.path.exists(path)]
    for output in filter(None, outputs):
        if blocked := [folder for folder in Path(output).parents if os.path.isfile(folder)]:
            raise InputError(f"{output} cannot be written: {blocked[0]} is a file, not a folder")
        if os.path.exists(output) and any(os.path.samefile(output, p) for p in existing):
            raise InputError(f"{output} is an input, and would be overwritten; choose another name")


@contextmanager
def replacing(path: AnyPath) -> Iterator[Path]:
    """A temporary file to write, which becomes `path` once the block has succeeded."""
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    with naming(path):
        if target.exists() and not target.is_file():
            raise InputError("this exists and is not an ordinary file")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def write_text(path: AnyPath, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_csv(path: AnyPath, table: Table) -> None:
    """Numbers at full precision, and nothing for None."""
    text = StringIO()
    rows = [[_inert(cell) for cell in row] for row in (table.columns, *table.rows)]
    csv.writer(text, lineterminator="\n").writerows(rows)
    write_text(path, text.getvalue())


def _inert(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    if not isinstance(cell, str) or re.fullmatch(r"[-+]?[\d.]*(e[-+]?\d+)?%?", cell):
        return cell
    return f"'{cell}" if cell.lstrip()[:1] in ("=", "+", "-", "@") else cell
