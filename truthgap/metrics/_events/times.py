"""Lists of times, and the recording that they lie in.

Times may come in any order, and a repeated time is as many events. A recording of unstated length
runs from the first time to the last. One of stated length starts at 0 if the events then fit, and
otherwise at the first of them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from truthgap.model import FloatArray, InputError, checks

# Two rounded stamps differ from their decimals by at most this share of their size. On Unix time
# it is 0.6 microseconds, so stamps to the microsecond stay distinct.
ROUNDING = 1.5 * 2.0**-52


def series(name: str, values: ArrayLike) -> FloatArray:
    numbers = checks.array(name, values)
    if numbers.ndim != 1:
        raise InputError(f"{name} must be a flat list of numbers, but has shape {numbers.shape}")
    return np.ascontiguousarray(numbers)


def ordered(name: str, values: ArrayLike) -> FloatArray:
    times = series(name, values)
    return np.sort(times) if (times[1:] < times[:-1]).any() else times


def timed(name: str, times: ArrayLike, values: ArrayLike) -> tuple[FloatArray, FloatArray]:
    """Times and a value for each, in order of time."""
    stamps, numbers = series("the times", times), series(name, values)
    if len(stamps) != len(numbers):
        raise InputError(f"there are {len(stamps):,} times, but {len(numbers):,} values in {name}")
    order = np.argsort(stamps, kind="stable")
    return stamps[order], numbers[order]


def length(name: str, seconds: float) -> float:
    value = checks.number(name, seconds)
    if value < checks.SMALLEST:
        raise InputError(f"{name} must be above 0, not {value:g}")
    return value


class Recording(NamedTuple):
    start: float
    duration: float

    @classmethod
    def around(
        cls, duration: float | None, reference: FloatArray, *others: FloatArray, delay: float = 0.0
    ) -> "Recording":
        """Of sorted times. The delay comes off the `others` if they keep a clock of their own,
        which shows in that doing so shortens the whole."""

        def span(shift: float) -> tuple[float, float]:
            ends = [*reference[:1], *reference[-1:]]
            ends += [times[end] - shift for times in others if len(times) for end in (0, -1)]
            return float(min(ends, default=0)), float(max(ends, default=0))

        first, last = min(span(0), span(delay), key=lambda ends: ends[1] - ends[0])
        if duration is None:
            return cls(first, last - first)
        duration = length("the duration", duration)
        if last - first > duration + ROUNDING * (abs(first) + abs(last)):
            raise InputError(f"the duration is {duration:g} s, but the times span {last - first:g}")
        return cls(0.0 if first >= 0 and last <= duration else first, duration)
