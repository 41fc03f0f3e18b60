"""Events as people keep them: two lists, two columns, a row per event, or a sampled signal."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from truthgap.cli.score._shared import read_times, steps_of
from truthgap.io import NoRowsError, Sheet, find_column, need_column, read_table
from truthgap.metrics import detections
from truthgap.model import FloatArray, InputError

Rows = NDArray[np.bool_]
_MOST_EVENTS = 30_000_000
_SIDES = ("reference", "detected")


@dataclass(frozen=True)
class EventFiles:
    """`times` are the detections', or the signal's; `values` go with them."""

    reference: FloatArray
    times: FloatArray
    values: FloatArray | None
    covered: FloatArray  # times that are known to lie in the recording
    steps: tuple[str, ...]


def read_events(
    reference: Path,
    detected: Path | None,
    *,
    columns: tuple[str | None, str | None],
    source: str | None,
    count: str | None,
    labels: str | None,
    values: str | None,
) -> EventFiles:
    first = read_table(reference)
    if source and detected:
        raise InputError("--source splits one table, so give one file")
    second = _sheet_if_any(detected) if detected else first
    sheets = (first,) if second is None else (first, second)
    whose = _split(first, source) if source else [np.ones(len(s), bool) for s in sheets]
    shared = bool(detected or source or labels)
    places = [
        _time_column(sheet, side, given, plain=shared or (side == "detected" and bool(values)))
        for sheet, side, given in zip(sheets, _SIDES, columns, strict=False)
    ]
    if not shared and places[0] == places[1]:
        raise InputError(f"{first.name}: column {first.header(places[0])!r} cannot be both sides")

    stamps = read_times(*zip(sheets, places, strict=True))
    sides, steps = [], steps_of(*sheets)
    for sheet, side, place, times, rows, extra in zip(
        sheets, _SIDES, places, stamps, whose, (labels, values), strict=False
    ):
        numbers = sheet.numbers(extra) if extra else np.zeros(len(sheet))
        usable = rows & ~np.isnan(times + numbers)
        if side == "reference" and labels:
            _refuse(sheet, labels, usable & ~np.isin(numbers, (0, 1)), "a label must be 0 or 1")
        steps.append(f"The {side} times are column {sheet.header(place)!r} of {sheet.name}.")
        if empty := int(rows.sum() - usable.sum()):
            steps.append(f"Rows left out of them as empty or NaN: {empty:,}.")
        repeats = _repeats(sheet, count, usable) if count else 1
        sides.append((times[usable].repeat(repeats), numbers[usable].repeat(repeats)))

    if second is None:
        sides.append((np.empty(0), np.empty(0)))
        steps.append(f"{detected} has no rows, so there are no detections.")
    (true, marks), (times, numbers) = sides
    covered = np.concatenate([true if labels else true[:0], times if values else times[:0]])
    if labels:
        true = detections(true, signal=marks, threshold=1)
    return EventFiles(true, times, numbers if values else None, covered, tuple(steps))


def _sheet_if_any(path: Path) -> Sheet | None:
    """A detector that never fired leaves a file without rows, which is a result and no mistake."""
    try:
        return read_table(path)
    except NoRowsError:
        return None


def _time_column(sheet: Sheet, side: str, given: str | None, *, plain: bool) -> int:
    """The side's own column, or where that will do, a `plain` column of times."""
    if plain and (found := find_column(sheet, "time", given)):
        return found
    hint = "" if plain else ", or if each row is one event, --source COLUMN=TRUE,DETECTED"
    return need_column(sheet, f"{side} times", given, f"--{side}-column{hint}")


def _split(sheet: Sheet, source: str) -> list[Rows]:
    column, _, listed = source.partition("=")
    cells, names = sheet.labels(column), [name.strip() for name in listed.split(",")]
    known = np.unique(cells).tolist()
    if len(names) != 2 or names[0] == names[1] or not set(names) <= set(known):
        raise InputError(
            f"--source {source}: write {column}=TRUE,DETECTED with two of "
            f"{', '.join(repr(name[:40]) for name in known[:20])}"
        )
    return [cells == name for name in names]


def _repeats(sheet: Sheet, column: str, rows: Rows) -> NDArray[np.int64]:
    counts = sheet.numbers(column)
    whole = (counts >= 0) & (counts % 1 == 0)
    _refuse(sheet, column, rows & ~whole, "a count must be a whole number, 0 or more")
    if counts[rows].sum() > _MOST_EVENTS:
        raise InputError(f"{sheet.name}: the counts add up to more than {_MOST_EVENTS:,} events")
    return counts[rows].astype(np.int64)


def _refuse(sheet: Sheet, column: str, bad: Rows, rule: str) -> None:
    if bad.any():
        raise InputError(f"{sheet.place(int(bad.argmax()), column)}: {rule}")
