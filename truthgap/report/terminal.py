"""Tables for a terminal."""

from collections.abc import Iterable

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from truthgap.model import Table

_UNWRAPPED = 32  # A column this narrow holds figures, which must not break across lines.


def render(tables: Iterable[Table]) -> str:
    """Everything passes through `Text`, so a user's `[red]` is not taken for markup."""
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 120
    with console.capture() as capture:
        for index, table in enumerate(tables):
            if index:
                console.line()
            if table.title:
                console.print(Text(table.title, style="bold"))
            if table.rows:
                _print_grid(console, table)
            for note in table.notes:
                console.print(Text(note))
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def _print_grid(console: Console, table: Table) -> None:
    rows = table.text_rows()
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    least = 0
    for name, *cells in zip(table.columns, *rows, strict=True):
        width = max(map(cell_len, [*cells, *name.split()]))
        grid.add_column(Text(name), overflow="fold", min_width=min(width, _UNWRAPPED))
        least += min(width, _UNWRAPPED) + 2
    for row in rows:
        grid.add_row(*map(Text, row))
    # In a window too narrow for the figures, let lines run over rather than cut digits off.
    width = console.width
    console.width = max(width, least)
    console.print(grid)
    console.width = width
