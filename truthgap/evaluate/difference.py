"""The paired difference between two systems' statistics, with an interval and a p-value.

To first order, each statistic is the mean of one influence value for each row. The two systems'
values are subtracted where they meet the same stretch of the reference, so that what both suffer
alike cancels, and the effective sample size is that of the differences.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from truthgap.evaluate.errors import ErrorSource
from truthgap.evaluate.summary import find_dependence
from truthgap.inference import Sample
from truthgap.model import Estimate, FloatArray, Statistic

_ROUNDING = 1e-11  # The same errors, summed in another order, differ by less than this share.


class Difference(NamedTuple):
    """One system's statistic less another's, and the degrees of freedom of its interval."""

    estimate: Estimate
    df: float = math.inf

    @property
    def middle(self) -> float:
        """The value or, if there is none, the middle of the interval."""
        value = self.estimate.value
        return (self.estimate.low + self.estimate.high) / 2 if value is None else value

    def p_value(self, confidence: float) -> float:
        """Return that of the t test which would give this interval's limit on the side of zero."""
        middle = self.middle
        half_width = middle - self.estimate.low if middle > 0 else self.estimate.high - middle
        if not (middle and math.isfinite(middle) and math.isfinite(half_width)):
            return 1.0
        if not half_width:
            return 0.0
        t = abs(middle) / half_width * float(stdtrit(self.df, (1 + confidence) / 2))
        return float(2 * stdtr(self.df, -t))


class PairedRows:
    """Two systems' rows on one reference. Each row joins the nearest row of the sparser system.

    The rows that join one row of the sparser system are called a station here.
    """

    def __init__(self, first: ErrorSource, second: ErrorSource) -> None:
        sources = first, second
        sparser = min(sources, key=lambda source: len(source.errors))
        stations, rows = np.unique(sparser.along, return_index=True)
        borders = (stations[1:] + stations[:-1]) / 2
        self._n_stations = len(stations)
        self._station_of_row = [borders.searchsorted(source.along) for source in sources]

        lengths = self._subtract(*(source.lengths(source.errors.vectors) for source in sources))
        components = [
            self._by_station(side, axis)
            for side, source in enumerate(sources)
            for axis in source.errors.vectors.T
        ]
        self._sd_of_differences = float(lengths.std())
        self._dependence = find_dependence(sparser.errors.take(rows), [lengths, *components])

    def difference(self, statistic: Statistic, a: Sample, b: Sample) -> Difference:
        """Return the statistic of the first system's sample less that of the second's."""
        value, n = a.value(statistic) - b.value(statistic), self._n_stations
        if abs(value) <= _ROUNDING * a.value(statistic):
            value = 0.0
        if n < 2:
            return Difference(Estimate(value, reason="one row gives no interval"), 1.0)
        (of_a, bias_a), (of_b, bias_b) = (each.influence_values(statistic) for each in (a, b))
        sampling = self._dependence.of_mean(self._subtract(of_a, of_b))
        sampling = sampling._replace(df=min(sampling.df, n - 1))
        own = a.estimate(statistic), b.estimate(statistic)
        if any(math.isinf(each.high) for each in own):
            return Difference(unpaired_difference(*own), sampling.df)

        # Like shapes are smoothed alike, so the two biases are taken to be half correlated.
        se = math.sqrt(sampling.se**2 + bias_a**2 + bias_b**2 - bias_a * bias_b)
        if statistic.kind == "quantile" or statistic.is_share:
            # Similar systems disagree on few rows, and seeing none does not mean that there are
            # none. So allow for one more.
            one_row = math.sqrt(np.ptp(of_a) * np.ptp(of_b)) / n
            if statistic.kind == "quantile":
                one_row = min(one_row, self._sd_of_differences)
            se = math.hypot(se, one_row)
        critical = sampling.critical_value(a.confidence)
        return Difference(Estimate.symmetric(value, se, critical), sampling.df)

    def _by_station(self, side: int, values: FloatArray) -> FloatArray:
        """Return a value for each station, whose mean varies as that of the rows' values does."""
        totals = np.bincount(self._station_of_row[side], values - values.mean(), self._n_stations)
        return np.asarray(totals * (self._n_stations / len(values)))

    def _subtract(self, first: FloatArray, second: FloatArray) -> FloatArray:
        return self._by_station(0, first) - self._by_station(1, second)


def unpaired_difference(a: Estimate, b: Estimate) -> Estimate:
    """Return a difference from the two intervals alone, for when one lacks a value or a limit."""
    reason = a.reason or b.reason
    if a.value is None or b.value is None:
        return Estimate(None, a.low - b.high, a.high - b.low, reason=reason)
    below = math.hypot(a.value - a.low, b.high - b.value)
    above = math.hypot(a.high - a.value, b.value - b.low)
    value = a.value - b.value
    return Estimate(value, value - below, value + above, reason=reason)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values for multiple comparisons, by Holm's step-down method."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return [min(p, 1.0) for p in adjusted.tolist()]
