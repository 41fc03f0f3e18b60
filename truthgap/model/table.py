"""How a result describes itself: as plain tables, which `repr` and the reports both render."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    """Cells are text, numbers, estimates or None. Notes are sentences to show below."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    notes: Sequence[str] = ()

    def text_rows(self) -> list[list[str]]:
        return [[_text(cell) for cell in row] for row in self.rows]

    def __str__(self) -> str:
        grid = [list(self.columns), *self.text_rows()] if self.rows else []
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in grid]
        return "\n".join(filter(None, [self.title, *lines, *self.notes]))


class Result(ABC):
    """The base of every result. Subclasses are frozen dataclasses with `repr=False`."""

    @abstractmethod
    def tables(self) -> list[Table]: ...

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self.tables()))


def _text(cell: object) -> str:
    if cell is None:
        return "-"
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, int):
        return f"{cell:,}"
    return f"{cell:.5g}" if isinstance(cell, float) else str(cell)
