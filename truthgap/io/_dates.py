"""Stamps to seconds."""

import re
from collections.abc import Callable

import numpy as np

from truthgap.io._spelling import DATE, MISSING, TIME_OF_DAY, unit
from truthgap.model import InputError
from truthgap.model.checks import FloatArray
from truthgap.model.track import DAY, Clock

SHIFTS = {
    **dict.fromkeys(["s", "sec", "secs", "seconds"], 0),
    **dict.fromkeys(["ms", "msec", "millis", "milliseconds"], 3),
    **dict.fromkeys(["us", "μs", "usec", "micros", "microseconds"], 6),
    **dict.fromkeys(["ns", "nsec", "nanos", "nanoseconds"], 9),
}
MULTIPLES = {"min": 60, "minutes": 60, "h": 3600, "hours": 3600, "d": DAY, "days": DAY}
_DAY_OF_1970, _DAY_OF_1990, _DAY_OF_2050 = 25_569, 32_874, 54_789  # as spreadsheets count
_LOGGERS_MINUTES = np.array([2, 5, 10, 15, 30, 60])
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)[-/.]\d")


def decimal_shift(header: str, stamps: FloatArray) -> int:
    """3, 6 or 9 if the header says, or the stamps plainly are, Unix ms, µs or ns; else 0."""
    if unit(header) in SHIFTS:
        return SHIFTS[unit(header)]
    known = stamps[:10_000][stamps[:10_000] > 0]
    for shift in (3, 6, 9):
        if len(known) and 9e8 < np.median(known) / 10**shift < 2.5e9:
            # Nanoseconds since boot can look like Unix milliseconds, but with hours between rows.
            hours_apart = len(known) > 1 and np.median(np.diff(known)) > 1e6
            return 0 if shift == 3 and hours_apart and (known % 1000).any() else shift
    return 0


def could_be_days(stamps: FloatArray) -> bool:
    """Whether all are in the range of a spreadsheet's day numbers, as some seconds of a day are."""
    return bool(_DAY_OF_1990 <= np.fmin.reduce(stamps) <= np.fmax.reduce(stamps) < _DAY_OF_2050)


def paced_like_days(stamps: FloatArray) -> bool:
    """As seconds, these would last under one, come faster than 1 kHz or have an odd rate."""
    steps = np.diff(np.unique(stamps[~np.isnan(stamps)]))
    if len(steps) < 2:
        return False
    step = np.median(steps)
    return bool(
        steps.sum() < 1 or step < 9e-4 or np.isclose(step * 1440, _LOGGERS_MINUTES, 3e-3).any()
    )


def from_days(days: FloatArray) -> FloatArray:
    """To the millisecond, which is all that a spreadsheet keeps."""
    return np.asarray(np.round((days - _DAY_OF_1970) * DAY, 3))


def past_midnight(seconds: FloatArray, period: int = DAY) -> FloatArray:
    """A count that starts again each `period`, carried on."""
    known = ~np.isnan(seconds)
    steps = np.diff(seconds[known], prepend=seconds[known][:1])
    turns = np.cumsum((steps < -period / 2).astype(int) - (steps > period * 0.95))
    carried = seconds.copy()
    carried[known] += period * (turns - turns.min(initial=0))
    return carried


def from_text(cells: list[str], place: Callable[[int], str]) -> tuple[FloatArray, Clock]:
    """Dates, or times of day. `place` names a row in a complaint."""
    rows = [row for row, cell in enumerate(cells) if cell.lower() not in MISSING]
    seconds = np.full(len(cells), np.nan)
    form = TIME_OF_DAY if TIME_OF_DAY.fullmatch(cells[rows[0]]) else DATE
    bad = [row for row in rows if not form.fullmatch(cells[row])]
    if not bad and form is TIME_OF_DAY:
        seconds[rows] = [_of_day(cells[row]) for row in rows]
        return past_midnight(seconds), "utc-day"
    if not bad:
        seconds[rows] = _since_1970([cells[row] for row in rows], place(rows[0]))
        bad = [row for row in np.flatnonzero(np.isnan(seconds)).tolist() if DATE.match(cells[row])]
    if bad:
        raise InputError(
            f"{place(bad[0])}: {cells[bad[0]][:40]!r} is not a time; "
            "write seconds, or dates such as 2024-01-31 14:05:09"
        )
    return seconds, "utc"


def _of_day(cell: str) -> float:
    hours, minutes, seconds, half = TIME_OF_DAY.findall(cell)[0]
    hour = int(hours) % 12 + 12 * (half in "pP") if half else int(hours)
    return hour * 3600 + int(minutes) * 60 + float(seconds.replace(",", ".") or 0)


def _since_1970(dates: list[str], place: str) -> FloatArray:
    import pandas as pd

    year_last = [found for date in dates if (found := _YEAR_LAST.match(date))]
    day_first = any(int(found[1]) > 12 or found[2] == "." for found in year_last)
    month_first = any(int(found[3]) > 12 for found in year_last)
    if day_first == month_first and (open_ := [x for x in year_last if int(x[1]) != int(x[3])]):
        raise InputError(
            f"{place}: in dates such as {open_[0].string!r} the day may come first or the month; "
            "write them as year-month-day"
        )
    text = pd.Series(dates, dtype=object).str.replace(r"(?<=\d),(?=\d)", ".", regex=True)
    text = text.str.replace(r"(?:UTC|GMT)(?=[+-])", "", regex=True)  # or the sign is turned round
    if year_last:
        order = r"\3-\2-\1" if day_first else r"\3-\1-\2"
        text = text.str.replace(r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", order, regex=True)
        text = text.str.replace(r"^(\d\d?)[-/.](\d\d?)[-/.](\d\d)", "20" + order, regex=True)
    form = "ISO8601" if text.str.fullmatch(r"\d{4}[-/]\d\d[-/][-\dT :.+Z]+").all() else "mixed"
    stamps = pd.to_datetime(text, format=form, utc=True, errors="coerce")
    return from_datetimes(stamps.dt.tz_localize(None).to_numpy())


def from_datetimes(stamps: np.ndarray) -> FloatArray:
    whole = stamps.astype("datetime64[s]")
    second = np.timedelta64(1, "s")
    return np.asarray((whole - np.datetime64(0, "s")) / second + (stamps - whole) / second)
