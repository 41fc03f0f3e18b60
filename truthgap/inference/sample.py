"""A sample's statistics, with intervals at its effective size.

Means get a t interval bent by the sample's skewness. Quantiles get Beta limits on fractional order
statistics (Hutson, Journal of Applied Statistics 26, 1999), and shares get Wilson's.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtrik, expit, logit

from truthgap.inference.dependence import Dependence, Spread
from truthgap.model import Estimate, FloatArray, InputError, IntArray, Statistic
from truthgap.model.estimate import CONFIDENCE, NOT_ASKED

_MOST_BEND = 0.4  # A single outlier's skewness says little about the next sample's.


@dataclass(frozen=True, eq=False)
class Sample:
    """Values of at least `least`, one for each row. With no `dependence` there are no intervals."""

    values: FloatArray
    dependence: Dependence | None
    confidence: float = CONFIDENCE
    quantile_method: str = "hazen"
    least: float = 0.0

    def value(self, statistic: Statistic) -> float:
        if statistic.kind != "quantile":
            return float(statistic.of_sorted(self.values))  # for which the order does not matter
        if self.quantile_method == "hazen":
            return float(statistic.of_sorted(self._sorted))
        method: Any = self.quantile_method
        try:
            return float(np.quantile(self._sorted, statistic.level, method=method))
        except ValueError as error:
            raise InputError(f"quantile method: {error}") from None

    def quantiles(self, levels: ArrayLike) -> FloatArray:
        """Hazen's."""
        count = len(self.values)
        ranks = np.minimum(np.maximum(np.multiply(levels, count) - 0.5, 0), count - 1)
        low, high = self.ranked(np.array([np.floor(ranks), np.ceil(ranks)], np.int64))
        return np.asarray(low + ranks % 1 * (high - low))

    def ranked(self, ranks: IntArray) -> FloatArray:
        """The values at these places in order, from 0."""
        return self._sorted[ranks]

    def terms(self, statistic: Statistic) -> FloatArray:
        """What the statistic rests on the mean of: values, squares, or whether each is in range."""
        if statistic.kind in ("mean", "rms"):
            return self.values if statistic.kind == "mean" else self.values**2
        return (self.values <= self.cut(statistic)).astype(float)

    def cut(self, statistic: Statistic) -> float:
        return statistic.radius if statistic.kind == "within" else self.value(statistic)

    def spread(self, statistic: Statistic, terms: FloatArray) -> Spread:
        assert self.dependence is not None
        return self.dependence.spread(terms)

    def linear(self, statistic: Statistic) -> tuple[FloatArray, float]:
        """Terms whose mean varies as the statistic does, and a standard error for any bias."""
        slope = 1.0
        if statistic.kind == "rms":
            slope = 0.5 / (self.value(statistic) or math.inf)
        elif statistic.kind == "quantile":
            size = self.dependence.size if self.dependence else len(self.values)
            variance = statistic.level * (1 - statistic.level)
            step = min(2.5 / math.sqrt(variance * size), 1)  # in log odds, where tails run straight
            low, high = self.quantiles(expit(logit(statistic.level) + np.array([-step, step])))
            slope = (low - high) / (2 * step * variance)
        return slope * self.terms(statistic), abs(slope) * self.smoothing(statistic)

    def smoothing(self, statistic: Statistic) -> float:
        """The standard error, in terms, that stands for bias. A plain sample has none."""
        return 0.0

    def estimate(self, statistic: Statistic) -> Estimate:
        value = self.value(statistic)
        if self.dependence is None:
            return Estimate(value, reason=NOT_ASKED)
        if len(self.values) < 2:
            return Estimate(value, reason="one row gives no interval")
        terms = self.terms(statistic)
        spread = self.spread(statistic, terms)
        if statistic.kind == "quantile":
            return self._quantile(statistic, value, spread.sure_size(self.confidence))
        if statistic.kind == "within":
            return share_at(value, spread.sure_size(self.confidence), self.confidence)
        if statistic.kind == "mean":
            low, high = self._bent(value, terms, spread)
            return Estimate(value, low, high, spread.se)
        low, high = self._bent(value**2, terms, spread)
        se = spread.se / (2 * value) if value else 0.0
        return Estimate(value, math.sqrt(max(low, 0)), math.sqrt(high), se)

    @cached_property
    def _sorted(self) -> FloatArray:
        return np.sort(self.values)

    def _bent(self, mean: float, terms: FloatArray, spread: Spread) -> tuple[float, float]:
        """Johnson's correction for skewness (JASA 73, 1978), as an exponential to stay in order."""
        spread = spread._replace(df=min(spread.df, len(terms) - 1))
        reach = spread.reach(self.confidence) * np.array([-1, 1])
        centred = terms - terms.sum() / len(terms)
        if variance := float(centred @ centred) / len(terms):
            skewness = float(centred @ centred**2) / len(terms) / variance**1.5
            bend = min(max(skewness / math.sqrt(spread.size), -_MOST_BEND), _MOST_BEND)
            if rate := 2 * bend / 3 / max(reach[1] / 2, 1):
                bent = np.expm1(rate * (reach + bend / 6)) / rate
                # Only outward: the outlier that makes a sample skewed has also moved its mean.
                reach = np.array([min(bent[0], reach[0]), max(bent[1], reach[1])])
        low, high = (mean + spread.se * reach).tolist()
        if self.least == 0 and low < mean / 2:  # A mean of lengths nears 0 only by ratios.
            low = mean**2 / (4 * (mean - low))
        return low, high

    def _quantile(self, statistic: Statistic, value: float, size: float) -> Estimate:
        level, tail, count = statistic.level, (1 - self.confidence) / 2, len(self.values)
        limits, reason = [self.least, math.inf], None
        for side, (share, beyond) in enumerate(((tail, 1 - level), (1 - tail, level))):
            if beyond**size <= tail:
                place = (float(bdtrik(share, size, level)) + 1) / (size + 1)
                limits[side] = float(self.quantiles((place * (count + 1) - 0.5) / count))
            elif math.isinf(limits[side]):
                needed = math.ceil(math.log(tail) / math.log(beyond))
                reason = (
                    f"a limit {('below', 'above')[side]} {statistic.name} takes {needed:,} "
                    "independent points, and for that figure these may be worth fewer"
                )
        return Estimate(value, min(limits[0], value), max(limits[1], value), reason=reason)


def share_at(value: float, size: float, confidence: float) -> Estimate:
    """A share that is worth `size` independent rows."""
    return replace(Estimate.share(value * size, size, confidence), value=value)


def widened(
    estimate: Estimate,
    doubts: Iterable[Iterable[float]],
    least: float = 0.0,
    most: float = math.inf,
) -> Estimate:
    """Add independent doubts, each given as the values at the two ends of its own interval.

    Distances to the limits add in quadrature on each side (Zou and Donner, Stat. Med. 27, 2008).
    """
    if (value := estimate.value) is None or not (doubts := [(*ends, value) for ends in doubts]):
        return estimate
    below = math.hypot(value - estimate.low, *(value - min(ends) for ends in doubts))
    above = math.hypot(estimate.high - value, *(max(ends) - value for ends in doubts))
    return Estimate(
        value, max(value - below, least), min(value + above, most), None, estimate.reason
    )
