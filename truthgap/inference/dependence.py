"""How much less a log is worth than as many independent rows.

Rows may lean on their neighbours, in the log or in time, and on other visits to the same point.
Along an order, autocovariances are summed by Geyer's initial positive sequence (Statistical Science
7, 1992); between points, each point's total counts once. The order or grouping that leaves least
information decides.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from truthgap.model import FloatArray, IntArray
from truthgap.model.estimate import normal_reach

_MOST_BLOCKS = 2048  # Longer logs are summed in blocks first, which loses nothing.
_EVIDENCE = 2.2  # standard errors of autocorrelation, below which rows count as independent
_WINDOWS = (1, 4, 16, 64)


class Spread(NamedTuple):
    """The standard error of a mean, the independent rows it is worth, and how well it is known."""

    se: float
    size: float
    df: float

    def reach(self, confidence: float) -> float:
        return float(stdtrit(self.df, (1 + confidence) / 2))

    def sure_size(self, confidence: float) -> float:
        """The size, less an allowance for having estimated it."""
        return self.size * (normal_reach(confidence) / self.reach(confidence)) ** 2


class _Blocks(NamedTuple):
    of_row: IntArray
    ordered: bool

    def sums(self, centred: FloatArray, most: int | None = None) -> FloatArray:
        """The long-run sum of squares, with 0, 1, 2 ... `most` blocks to either side, or all."""
        totals = np.bincount(self.of_row, centred)
        if not self.ordered:
            return np.array([totals @ totals])
        if most is None:
            power = np.abs(np.fft.rfft(totals, 2 << len(totals).bit_length())) ** 2
            products = np.fft.irfft(power)[: len(totals)]
        else:
            products = np.correlate(np.concatenate([totals, np.zeros(most)]), totals)
        return np.asarray(2 * products.cumsum() - products[0])

    def shown_by(self, centred: FloatArray) -> bool:
        count = int(self.of_row.max()) + 1
        ratios = self.sums(centred, min(_WINDOWS[-1], (count - 1) // 4)) / (centred @ centred)
        pooled = 2 * (1 - count / len(centred))
        return any(
            ratios[lags] - 1 > _EVIDENCE * math.sqrt((4 * lags + pooled) / count) + 1e-9
            for lags in (0, *_WINDOWS)
            if lags < len(ratios)
        )

    def inflation(self, centred: FloatArray) -> tuple[float, float]:
        """The factor on the variance of the mean, and its degrees of freedom."""
        sums = self.sums(centred) / (centred @ centred)
        if not self.ordered:
            shares = np.bincount(self.of_row) / len(centred)
            return sums[0] / (1 - shares @ shares), max(1 / float(shares @ shares) - 1, 1)
        odd = sums[1::2]
        lags = 2 * int(np.argmax(np.diff(odd, append=-np.inf) <= 0)) + 1
        # Taking off the mean hides the share of the variance that the window covers.
        windows = max(len(sums) / (2 * lags + 1), 2)
        return sums[lags] / (1 - 1 / windows), windows + 1


class Dependence:
    """What ties a log's rows together, judged from `witnesses`: series with a value for each row.

    An order counts only if some witness shows it, so independent rows keep their full worth.
    `points` numbers each row's point from 0 and always counts; `repeats` does so if it shows.
    """

    def __init__(
        self,
        witnesses: Sequence[FloatArray],
        *,
        time: FloatArray | None = None,
        points: IntArray | None = None,
        repeats: IntArray | None = None,
    ) -> None:
        self.count = count = len(witnesses[0])
        in_order = np.arange(count) * min(count, _MOST_BLOCKS) // count
        suspects = [_Blocks(in_order, True)]
        if time is not None and (np.diff(time) < 0).any():
            in_time = np.empty_like(in_order)
            in_time[np.argsort(time, kind="stable")] = in_order
            suspects.append(_Blocks(in_time, True))
        if repeats is not None and 0 < repeats.max() < count - 1:
            suspects.append(_Blocks(repeats, False))
        tamed = [series for series in map(_tamed, witnesses) if series.any()]
        self._blocks = [blocks for blocks in suspects if any(map(blocks.shown_by, tamed))]
        if points is not None and 0 < points.max() < count - 1:
            self._blocks.append(_Blocks(points, False))
        self._typical = self._inflation(tamed[0]) if tamed else (1.0, math.inf)

    @property
    def size(self) -> float:
        """The independent rows that the first witness is worth."""
        return self.count / self._typical[0]

    def spread(self, terms: FloatArray) -> Spread:
        """Of the mean of `terms`, one for each row."""
        centred = _centred(terms)
        squares = float(centred @ centred)
        factor, df = self._inflation(centred) if squares else self._typical
        variance = factor * squares / (self.count * max(self.count - 1, 1))
        return Spread(math.sqrt(variance), self.count / factor, min(df, self._typical[1]))

    def _inflation(self, centred: FloatArray) -> tuple[float, float]:
        found = [blocks.inflation(centred) for blocks in self._blocks]
        bounded = [(min(max(float(f), 1.0), self.count), float(df)) for f, df in found]
        return max(bounded, key=_width, default=(1.0, math.inf))


def _width(inflation: tuple[float, float]) -> float:
    return math.sqrt(inflation[0]) * float(stdtrit(inflation[1], 0.975))


def _tamed(series: FloatArray) -> FloatArray:
    """Centred, with outliers pulled in so that a few cannot hide the pattern in the rest."""
    ordered = np.sort(series[:: len(series) // 4096 + 1])
    low, high = ordered[len(ordered) // 50], ordered[-1 - len(ordered) // 50]
    clipped = series.clip(low, high) if low < high else series
    return _centred(clipped)


def _centred(series: FloatArray) -> FloatArray:
    """All zeros if the series differs by rounding alone."""
    low, high = series.min(), series.max()
    varies = high - low > 1e-11 * max(-low, high)
    return series - series.sum() / len(series) if varies else 0 * series
