"""A sample quantile of a stream of values, in bounded memory.

The trials so far say in which window of values the final quantile can still lie. A later trial is
kept if it falls inside the window, and otherwise only counted. The result is thus the exact sample
quantile, at any scale.

Only when a window would hold more than MAX_KEPT values, from about 3e7 trials, is it thinned to
every second, then every fourth value. That costs under a hundredth of a standard error.
"""

import math

import numpy as np

from truthgap.model import FloatArray

MAX_KEPT = 2**16
"""The most values that a window keeps, which bounds the memory of a run."""


class WindowMissedError(Exception):
    """The quantile has left its window, so the run must start again with wider ones."""


class QuantileWindow:
    """The values of one error near one of its quantiles: from `low` to `high`, both included.

    Parameters
    ----------
    level : float
        The quantile's level, between 0 and 1.
    half_width : float
        How far the window extends to either side, in standard deviations of the quantile's rank.
    """

    def __init__(self, level: float, half_width: float) -> None:
        self.level = level
        self.half_width = half_width
        self.low, self.high = -math.inf, math.inf
        self._trials = self._below = self._inside = 0  # all trials, and those by where they fell
        self._kept: FloatArray = np.empty(0)  # sorted; each value stands for `stride` trials
        self.stride = 1
        self._pending: list[FloatArray] = []  # values inside that are not yet merged into `_kept`
        self._pending_count = 0

    def begin(self, ordered: FloatArray) -> None:
        """Take the first trials: all their values, sorted."""
        self._kept = ordered
        self._trials = self._inside = len(ordered)

    def emptied(self) -> "QuantileWindow":
        """Return a window with these limits and no trials."""
        window = QuantileWindow(self.level, self.half_width)
        window.low, window.high = self.low, self.high
        return window

    def add(self, trials: int, below: int, inside: int, values: FloatArray) -> None:
        """Take more trials: how many fell below and inside the window, and the values inside."""
        self._trials += trials
        self._below += below
        self._inside += inside
        if len(values):
            self._pending.append(values.copy())
            self._pending_count += len(values)
        if self._pending_count > MAX_KEPT:
            self._merge()

    def narrow(self) -> tuple[float, float, float]:
        """Close in on the quantile, and return the new limits with the quantile between them.

        A value is inside the window if it is above the first limit and at most the last.
        """
        middle = self.quantile()
        # The extra ranks allow for a far tail, where counts are not normal, and for thinning.
        margin = self._margin() + self.half_width**2 / 2 + 2 * self.stride
        if self.low < self.high:
            first = round(self._position(self._rank() - margin))
            last = round(self._position(self._rank() + margin))
            if first > 0:
                self.low = float(self._kept[first])
            if last < len(self._kept) - 1:
                self.high = float(self._kept[last])
            self._drop_outside()
        return math.nextafter(self.low, -math.inf), middle, self.high

    def quantile(self) -> float:
        """Return Hazen's quantile of the trials so far."""
        self._merge()
        rank = self._rank()
        if not self._below <= rank <= self._below + self._inside - 1:
            raise WindowMissedError
        return self._value(rank)

    def slope(self) -> float:
        """Return the quantile function's slope, one over the density, from the values nearby."""
        self._merge()
        rank = self._rank()
        # The function bends sharply towards its ends, so go at most a third of the way to either.
        span = min(self._margin(), rank / 3, (self._trials - 1 - rank) / 3)
        first = max(rank - span, self._below)
        last = min(rank + span, self._below + self._inside - 1)
        return (self._value(last) - self._value(first)) / max(last - first, 1) * self._trials

    def contents(self) -> tuple[int, FloatArray, FloatArray]:
        """Return the trials below the window, the values inside, and each one's trials."""
        self._merge()
        values = np.array([self.low]) if self.low == self.high else self._kept
        return self._below, values, np.full(len(values), self._inside / max(len(values), 1))

    def _rank(self) -> float:
        """Return the quantile's fractional rank among all trials, counted from 0."""
        return min(max(self.level * self._trials - 0.5, 0), self._trials - 1)

    def _margin(self) -> float:
        """Return the window's half width in ranks."""
        return self.half_width * math.sqrt(self._trials * self.level * (1 - self.level))

    def _position(self, rank: float) -> float:
        """Return the fractional index among the kept values of a rank among all trials."""
        position = (rank - self._below + 0.5) * (len(self._kept) / self._inside) - 0.5
        return min(max(position, 0), len(self._kept) - 1)

    def _value(self, rank: float) -> float:
        """Return the value at a rank, interpolated between the two kept values around it."""
        if self.low == self.high:
            return self.low
        index, fraction = divmod(self._position(rank), 1)
        pair = self._kept[int(index) : int(index) + 2]
        return float(pair[0] + fraction * (pair[-1] - pair[0]))

    def _drop_outside(self) -> None:
        """Turn the kept values that are no longer inside the window into counts."""
        start = int(self._kept.searchsorted(self.low))
        stop = int(self._kept.searchsorted(self.high, "right"))
        self._below += start * self.stride
        self._inside -= (start + len(self._kept) - stop) * self.stride
        self._kept = self._kept[start:stop]

    def _merge(self) -> None:
        """Sort the pending values into the kept ones, and thin them if they are too many."""
        if not self._pending:
            return
        if self.stride > 1:
            pending = np.sort(np.concatenate(self._pending))
            self._pending = [pending[self.stride // 2 :: self.stride]]
        self._kept = np.concatenate([self._kept, *self._pending])
        self._kept.sort()
        self._pending, self._pending_count = [], 0
        while len(self._kept) > MAX_KEPT:
            self._kept, self.stride = self._kept[::2].copy(), 2 * self.stride
