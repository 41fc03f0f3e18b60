"""A sample quantile of a stream, in bounded memory.

The trials so far say where the final quantile can still lie. Later trials are only counted if they
fall outside that window, and kept if inside, so the result is the exact sample quantile at any
scale. Only when a window would hold more than MOST_KEPT values (from about 3e7 trials) is every
second, then fourth, value kept, which costs under a hundredth of a standard error.
"""

import math

import numpy as np

from truthgap.model import FloatArray

MOST_KEPT = 2**16


class WindowMissedError(Exception):
    """The quantile left its window. The run starts again with wider ones."""


class Window:
    """Tracks one quantile of one error, with the values from `low` to `high`, both included."""

    def __init__(self, level: float, reach: float) -> None:
        self.level = level
        self.reach = reach  # in standard deviations of the quantile's rank
        self.low, self.high = -math.inf, math.inf
        self._seen = self._below = self._inside = 0
        self._held: FloatArray = np.empty(0)  # sorted; each stands for `_stride` values
        self._stride = 1
        self._fresh: list[FloatArray] = []
        self._fresh_count = 0

    def begin(self, ordered: FloatArray) -> None:
        """Take the first trials, all of them and sorted."""
        self._held = ordered
        self._seen = self._inside = len(ordered)

    def add(self, trials: int, below: int, inside: int, values: FloatArray) -> None:
        self._seen += trials
        self._below += below
        self._inside += inside
        if len(values):
            self._fresh.append(values.copy())
            self._fresh_count += len(values)
        if self._fresh_count > MOST_KEPT:
            self._merge()

    def narrow(self) -> tuple[float, float, float]:
        """Close in on the quantile; return the window's open lower end, middle and upper end."""
        middle, margin = self.quantile(), self._margin() + self.reach**2 / 2 + 2 * self._stride
        if self.low < self.high:
            if (first := self._index(self._rank() - margin)) > 0:
                self.low = float(self._held[first])
            if (last := self._index(self._rank() + margin)) < len(self._held) - 1:
                self.high = float(self._held[last])
            start = int(self._held.searchsorted(self.low))
            stop = int(self._held.searchsorted(self.high, "right"))
            self._below += start * self._stride
            self._inside -= (start + len(self._held) - stop) * self._stride
            self._held = self._held[start:stop]
        return math.nextafter(self.low, -math.inf), middle, self.high

    def quantile(self) -> float:
        """Hazen's quantile of the trials so far."""
        self._merge()
        rank = self._rank()
        if not self._below <= rank <= self._below + self._inside - 1:
            raise WindowMissedError
        return self._value(rank)

    def sparsity(self) -> float:
        """The quantile function's slope, one over the density, from the values to either side."""
        self._merge()
        rank = self._rank()
        span = min(self._margin(), rank / 3, (self._seen - 1 - rank) / 3)
        first = max(rank - span, self._below)
        last = min(rank + span, self._below + self._inside - 1)
        return (self._value(last) - self._value(first)) / max(last - first, 1) * self._seen

    def _rank(self) -> float:
        return min(max(self.level * self._seen - 0.5, 0), self._seen - 1)

    def _margin(self) -> float:
        return self.reach * math.sqrt(self._seen * self.level * (1 - self.level))

    def _position(self, rank: float) -> float:
        """Where a rank falls among the held values."""
        position = (rank - self._below + 0.5) * (len(self._held) / self._inside) - 0.5
        return min(max(position, 0), len(self._held) - 1)

    def _index(self, rank: float) -> int:
        return round(self._position(rank))

    def _value(self, rank: float) -> float:
        if self.low == self.high:
            return self.low
        index, fraction = divmod(self._position(rank), 1)
        pair = self._held[int(index) : int(index) + 2]
        return float(pair[0] + fraction * (pair[-1] - pair[0]))

    def _merge(self) -> None:
        if not self._fresh:
            return
        if self._stride > 1:
            fresh = np.sort(np.concatenate(self._fresh))
            self._fresh = [fresh[self._stride // 2 :: self._stride]]
        self._held = np.concatenate([self._held, *self._fresh])
        self._held.sort()
        self._fresh, self._fresh_count = [], 0
        while len(self._held) > MOST_KEPT:
            self._held, self._stride = self._held[::2].copy(), 2 * self._stride
