"""What the three `score` commands have in common."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from truthgap.io import Sheet
    from truthgap.model import FloatArray


def parse_delay(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text  # auto, or refused by the scorer


def read_times(*columns: "tuple[Sheet, int]") -> "list[FloatArray]":
    """Each column in seconds, with its table's dates if it has any, all on one clock."""
    from truthgap.model import InputError

    read = [sheet.times(column, date=sheet.find("date")) for sheet, column in columns]
    if len(clocks := {clock for _, clock in read} - {"plain"}) > 1:
        raise InputError(f"the two sides keep different clocks: {' and '.join(sorted(clocks))}")
    return [seconds for seconds, _ in read]


def steps_of(*sheets: "Sheet") -> list[str]:
    return list(dict.fromkeys(step for sheet in sheets for step in sheet.steps))
