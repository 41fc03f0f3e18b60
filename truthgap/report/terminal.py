"""Tables for a terminal, in which no number is cut or broken across lines."""

import re
from collections.abc import Iterable

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from truthgap.model import Table

_UNWRAPPED = 32  # Text up to this long stays on one line, if the window allows.
_GLUE = "\N{BRAILLE PATTERN BLANK}"  # stands in for a space, since Rich breaks even a no-break one
_FIGURE = re.compile(r"\S+ \[[-+\w.]+, [-+\w.]+\]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def render(tables: Iterable[Table]) -> str:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 120
    with console.capture() as capture:
        for index, table in enumerate(tables):
            if index:
                console.line()
            if table.title:
                console.print(_text(table.title), style="bold")
            if table.rows:
                _print_rows(console, table)
            for note in table.notes:
                console.print(_text(note))
    return "\n".join(line.replace(_GLUE, " ").rstrip() for line in capture.get().splitlines())


def _text(words: str, *, stacked: bool = False) -> Text:
    """A user's `[red]` or escape code stays text. `stacked` puts an interval under its value."""

    def glued(figure: re.Match[str]) -> str:
        return figure[0].replace(" ", "\n" if stacked else _GLUE, 1).replace(" ", _GLUE)

    return Text(_FIGURE.sub(glued, _CONTROL.sub(lambda code: repr(code[0])[1:-1], words)))


def _print_rows(console: Console, table: Table) -> None:
    """As a grid; in a narrow window with intervals on a second line, or else as a list."""
    rows, window = table.text_rows(), console.width
    for stacked in (False, True):
        cells = [[_text(cell, stacked=stacked) for cell in row] for row in rows]
        widths = [_least(*column) for column in zip(table.columns, *cells, strict=True)]
        needed = sum(widths) + 2 * (len(widths) - 1)
        if needed <= window or not console.is_terminal:  # A file's lines may be of any length.
            grid = RichTable(
                box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
            )
            spare = max(window - needed, 0)
            for name, width, *column in zip(table.columns, widths, *cells, strict=True):
                more = min(max(_widest([name, *map(str, column)]) - width, 0), spare)
                grid.add_column(_text(name), width=width + more)
                spare -= more
            for row in cells:
                grid.add_row(*row)
            console.width = max(window, needed)
            console.print(grid)
            console.width = window
            return
    for texts in rows:
        console.line()
        for name, cell in zip(table.columns, texts, strict=True):
            if cell:
                console.print(_text(f"{name}: {cell}" if name else cell))


def _least(name: str, *cells: Text) -> int:
    """The width in which no word breaks."""
    words = " ".join([name, *map(str, cells)]).split()
    return max(_widest(words), min(_widest(map(str, cells)), _UNWRAPPED))


def _widest(texts: Iterable[str]) -> int:
    return max((cell_len(line) for text in texts for line in text.split("\n")), default=0)
