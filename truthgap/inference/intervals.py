"""Confidence intervals at the effective sample size, for positions and sensor metrics alike.

A mean gets a skewness-corrected t interval (Johnson), a quantile gets Beta limits on fractional
order statistics (Hutson), and a proportion gets Wilson's interval. F1 takes its limits from a
proportion's, and a rate gets Poisson's. `batched_mean` and `batched_median` are quicker forms of
`Sample.estimate` for one long series in its own order.

References
----------
N. J. Johnson, "Modified t tests and confidence intervals for asymmetrical populations", JASA 73,
1978.

A. D. Hutson, "Calculating nonparametric confidence intervals for quantiles using fractional order
statistics", Journal of Applied Statistics 26, 1999.

G. Y. Zou and A. Donner, "Construction of confidence limits about effect measures", Statistics in
Medicine 27, 2008.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtrik, expit, gammaincinv, logit

from truthgap.inference.effective_size import (
    MAX_SHORT_LOG,
    Batches,
    Dependence,
    MeanUncertainty,
    mean_uncertainty,
)
from truthgap.model import CONFIDENCE, Estimate, FloatArray, InputError, IntArray, Statistic
from truthgap.model.results import NOT_ASKED
from truthgap.model.statistics import hazen_quantile

# A cap on the skewness of the mean: one outlier's skewness says little about the next sample's.
_MAX_SKEWNESS = 0.4
# A quantile's slope is measured over this many standard errors of its level, to either side.
_SLOPE_WINDOW = 2.5
# The share of a long log that is sorted for its median. The median's limits lie within it once the
# effective sample size is about 1,000.
_MIDDLE_SHARE = 1 / 16

_MEAN, _MEDIAN = Statistic.parse("mean"), Statistic.parse("median")
_ONE_ROW = "one row gives no interval"


@dataclass(frozen=True, eq=False)
class Sample:
    """One value for each row of a log, from which statistics are estimated with intervals.

    Parameters
    ----------
    values : array of shape (n,)
        The values, such as error lengths, in the log's order.
    dependence : Dependence or None
        The correlation between the rows. With None there are no intervals.
    confidence : float, default 0.95
        The intervals' level.
    quantile_method : str, default "hazen"
        Any of `numpy.quantile`'s methods.
    minimum : float, default 0
        The smallest possible value: 0 for lengths, and minus infinity for signed values.

    Examples
    --------
    >>> values = np.random.default_rng(0).rayleigh(size=1000)
    >>> print(Sample(values, Dependence([values])).estimate(Statistic.parse("mean")))
    1.275 [1.235, 1.316]
    """

    values: FloatArray
    dependence: Dependence | None
    confidence: float = CONFIDENCE
    quantile_method: str = "hazen"
    minimum: float = 0.0

    def estimate(self, statistic: Statistic) -> Estimate:
        """Return the statistic with its confidence interval."""
        value = self.value(statistic)
        if self.dependence is None:
            return Estimate(value, reason=NOT_ASKED)
        if len(self.values) < 2:
            return Estimate(value, reason=_ONE_ROW)
        summands = self.summands(statistic)
        uncertainty = self.uncertainty(statistic, summands)
        if statistic.kind == "mean":
            return self._mean_interval(value, summands, uncertainty)
        if statistic.kind == "rms":
            return replace(self._mean_interval(value**2, summands, uncertainty).sqrt(), value=value)
        n_eff = uncertainty.conservative_n_eff(self.confidence)
        if statistic.kind == "quantile":
            return self._bounded_by_the_log(
                statistic, self._quantile_interval(statistic, value, n_eff)
            )
        return proportion(value, n_eff, self.confidence)

    def value(self, statistic: Statistic) -> float:
        """Return the statistic alone."""
        if statistic.kind != "quantile":
            return float(statistic.of_sorted(self.values))  # The order matters only to quantiles.
        if self.quantile_method == "hazen":
            return float(statistic.of_sorted(self._sorted))
        method: Any = self.quantile_method
        try:
            return float(np.quantile(self._sorted, statistic.level, method=method))
        except ValueError as error:
            raise InputError(f"quantile method: {error}") from None

    def quantiles(self, levels: ArrayLike) -> FloatArray:
        """Return Hazen's quantiles at these levels."""
        return hazen_quantile(self.order_statistics, len(self.values), levels)

    def order_statistics(self, ranks: IntArray) -> FloatArray:
        """Return the values of these ranks, counted from 0."""
        return self._sorted[ranks]

    def summands(self, statistic: Statistic) -> FloatArray:
        """Return what the statistic averages: values, squares, or 1 for each row up to a cutoff."""
        if statistic.kind == "mean":
            return self.values
        if statistic.kind == "rms":
            return self.values**2
        return (self.values <= self.cutoff(statistic)).astype(float)

    def cutoff(self, statistic: Statistic) -> float:
        """Return the value up to which a quantile or a share counts the rows."""
        return statistic.radius if statistic.is_share else self.value(statistic)

    def uncertainty(self, statistic: Statistic, summands: FloatArray) -> MeanUncertainty:
        """Return the uncertainty of the mean of the statistic's summands."""
        assert self.dependence is not None
        return self.dependence.of_mean(summands)

    def smoothing_se(self, statistic: Statistic) -> float:
        """Return a standard error of the summands that stands for bias. A plain sample has none."""
        return 0.0

    def influence_values(self, statistic: Statistic) -> tuple[FloatArray, float]:
        """Linearise the statistic, for a paired comparison.

        Returns
        -------
        influence : array of shape (n,)
            A value for each row, whose mean varies as the statistic does.
        smoothing_se : float
            The standard error that stands for bias, in the statistic's unit.
        """
        slope = -1.0 if statistic.kind == "beyond" else 1.0  # The summands count the rows within.
        if statistic.kind == "rms":
            rms = self.value(statistic)
            slope = 0.5 / rms if rms else 0.0  # the derivative of the square root
        elif statistic.kind == "quantile":
            n_eff = self.dependence.n_eff if self.dependence else len(self.values)
            variance = statistic.level * (1 - statistic.level)
            # The step is in log odds, against which a tail's quantiles are nearly a straight line.
            step = min(_SLOPE_WINDOW / math.sqrt(variance * n_eff), 1)
            low, high = self.quantiles(expit(logit(statistic.level) + np.array([-step, step])))
            slope = (low - high) / (2 * step * variance)
        return slope * self.summands(statistic), abs(slope) * self.smoothing_se(statistic)

    @cached_property
    def _sorted(self) -> FloatArray:
        return np.sort(self.values)

    def _mean_interval(
        self, mean: float, summands: FloatArray, uncertainty: MeanUncertainty
    ) -> Estimate:
        """Return Student's interval for a mean, widened on the side to which it is skewed."""
        n = len(summands)
        uncertainty = uncertainty._replace(df=min(uncertainty.df, n - 1))
        critical = uncertainty.critical_value(self.confidence)
        limits = np.array([-critical, critical])  # in standard errors
        centred = summands - summands.sum() / n
        if variance := float(centred @ centred) / n:
            skewness = float(centred @ centred**2) / n / variance**1.5
            mean_skewness = skewness / math.sqrt(uncertainty.n_eff)
            mean_skewness = min(max(mean_skewness, -_MAX_SKEWNESS), _MAX_SKEWNESS)
            # Johnson's quadratic is written as an exponential, which keeps the limits in order.
            if rate := 2 * mean_skewness / 3 / max(critical / 2, 1):
                corrected = np.expm1(rate * (limits + mean_skewness / 6)) / rate
                # Only outward: the outlier that makes a sample skewed has also moved its mean.
                limits = np.array([min(corrected[0], -critical), max(corrected[1], critical)])
        low, high = (mean + uncertainty.se * limits).tolist()
        if self.minimum == 0 and low < mean / 2:
            # The mean is positive, so bend the limit into a curve that only approaches 0. It has
            # the same value and slope at half the mean.
            low = mean**2 / (4 * (mean - low))
        return Estimate(mean, low, high, uncertainty.se)

    def _bounded_by_the_log(self, statistic: Statistic, found: Estimate) -> Estimate:
        """Let the largest value be the upper limit, if only a drift leaves a quantile without one.

        A drift makes the quantile's level uncertain, but the noise on it still shows the tail.
        """
        assert self.dependence is not None
        if math.isfinite(found.high) or not self.dependence.has_drift:
            return found
        high = replace(self, dependence=self.dependence.without_drift()).estimate(statistic).high
        if math.isinf(high):
            return found
        largest = float(self.quantiles(1 - 0.5 / len(self.values)))
        return replace(found, high=max(high, largest), reason=None)

    def _quantile_interval(self, statistic: Statistic, value: float, n_eff: float) -> Estimate:
        n = len(self.values)
        return _hutson_interval(
            statistic, value, self.quantiles, n, n_eff, self.confidence, self.minimum
        )


def _hutson_interval(
    statistic: Statistic,
    value: float,
    quantile: Callable[[float], float | FloatArray],
    n: int,
    n_eff: float,
    confidence: float,
    minimum: float,
) -> Estimate:
    """Put limits around a quantile of `n` values. `quantile` gives Hazen's at any level."""
    level, tail = statistic.level, (1 - confidence) / 2
    limits, reason = {"below": minimum, "above": math.inf}, None
    for side, probability, share_inside in (("below", tail, 1 - level), ("above", 1 - tail, level)):
        # There is a limit only if it is unlikely that no row at all lies on its far side.
        if share_inside**n_eff <= tail:
            position = (float(bdtrik(probability, n_eff, level)) + 1) / (n_eff + 1)
            limits[side] = float(quantile((position * (n + 1) - 0.5) / n))
        elif math.isinf(limits[side]):
            needed = math.ceil(math.log(tail) / math.log(share_inside))
            reason = (
                f"a limit {side} {statistic.name} takes {needed:,} "
                "independent points, and the effective sample size for it may be smaller"
            )
    return Estimate(value, min(limits["below"], value), max(limits["above"], value), reason=reason)


def batched_mean(batches: Batches, confidence: float | None, minimum: float = 0.0) -> Estimate:
    """Return the mean of a series, with an interval that allows for its autocorrelation.

    With no `confidence` there is no interval. `minimum` is 0, or minus infinity for signed values.
    """
    series = batches.to_series()
    # Third powers of squared errors could overflow. Scaling by a power of 2 rounds nothing.
    scale = math.ldexp(1, math.frexp(np.abs(series).max())[1])
    series /= scale
    if confidence is None:
        sample = Sample(series, None)
    else:
        sample = Sample(series, Dependence([series]), confidence, minimum=minimum)
    return sample.estimate(_MEAN).map(lambda scaled: scale * scaled, slope=scale)


def batched_median(lengths: FloatArray, confidence: float | None) -> Estimate:
    """Return the median of values that cannot be negative, allowing for their autocorrelation.

    With no `confidence` there is no interval.
    """
    n, quantile = len(lengths), _MiddleQuantiles(lengths).at
    median = quantile(0.5)
    if confidence is None:
        return Estimate(median, reason=NOT_ASKED)
    if n < 2:
        return Estimate(median, reason=_ONE_ROW)
    # The effective sample size is that of the share of the rows that lie up to the median.
    shares = Batches.of(lengths <= median).to_series()
    uncertainty, share = mean_uncertainty(shares), float(shares.mean())
    n_eff = min(share * (1 - share) / uncertainty.se**2 + 1, n) if uncertainty.se else n
    n_eff = uncertainty._replace(n_eff=n_eff).conservative_n_eff(confidence)
    return _hutson_interval(_MEDIAN, median, quantile, n, n_eff, confidence, minimum=0.0)


class _MiddleQuantiles:
    """Quantiles near the median. Of a long log only the middle is sorted, until more is needed."""

    def __init__(self, values: FloatArray) -> None:
        self._values = values
        if len(values) <= MAX_SHORT_LOG:
            self._first_rank, self._sorted = 0, np.sort(values)
            return
        self._first_rank = int(len(values) * (1 - _MIDDLE_SHARE) / 2)
        n_middle = len(values) - 2 * self._first_rank
        upper_part = np.partition(values, self._first_rank)[self._first_rank :]
        upper_part.partition(n_middle)
        self._sorted = np.sort(upper_part[:n_middle])

    def at(self, level: float) -> float:
        return float(hazen_quantile(self._order_statistic, len(self._values), level))

    def _order_statistic(self, rank: int) -> float:
        if not 0 <= rank - self._first_rank < len(self._sorted):
            self._first_rank, self._sorted = 0, np.sort(self._values)
        return float(self._sorted[rank - self._first_rank])


def proportion(value: float, n_eff: float, confidence: float | None) -> Estimate:
    """Return a proportion with Wilson's interval at an effective sample size.

    Parameters
    ----------
    value : float
        The observed proportion.
    n_eff : float
        The effective number of trials.
    confidence : float or None
        The interval's level. With None there is no interval.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> print(proportion(0.5, 100, 0.95))
    0.500 [0.404, 0.596]
    """
    if confidence is None:
        return Estimate(value, reason=NOT_ASKED)
    wilson = Estimate.share(value * n_eff, n_eff, confidence)
    return Estimate(value, wilson.low, wilson.high, wilson.se)


def f1_score(hits: int, errors: int, n_eff: float, confidence: float | None) -> Estimate:
    """Return F1 with its interval. `errors` counts the misses and the false alarms together.

    F1 is 2J / (1 + J), where J is the proportion of hits among hits and errors, so its limits are
    those of J, transformed. `n_eff` is the effective number of hits and errors.
    """
    share = hits / (hits + errors)
    jaccard = proportion(share, n_eff, confidence)
    f1 = jaccard.map(lambda j: 2 * j / (1 + j), slope=2 / (1 + share) ** 2)
    return Estimate(2 * hits / (2 * hits + errors), f1.low, f1.high, f1.se, f1.reason)


def poisson_rate(
    count: int, exposure: float, efficiency: float, confidence: float | None
) -> Estimate:
    """Return `count / exposure` with Poisson's exact interval.

    `efficiency` is the effective number of events for each one counted: 1 if they are independent.
    """
    if confidence is None:
        return Estimate(count / exposure, reason=NOT_ASKED)
    n_eff, effective_exposure = count * efficiency, exposure * efficiency
    tail = (1 - confidence) / 2
    low = float(gammaincinv(n_eff, tail)) / effective_exposure if count else 0.0
    high = float(gammaincinv(n_eff + 1, 1 - tail)) / effective_exposure
    return Estimate(count / exposure, low, high, math.sqrt(n_eff) / effective_exposure)


def share_of_sum(part: Estimate, rest: Estimate) -> Estimate:
    """Return `part / (part + rest)` for two independent estimates that cannot be negative.

    Each one's variance is recovered from its limits (Zou and Donner's method, for a ratio), so the
    interval holds also where one of the values is 0. Their sum must be above 0.
    """
    assert part.value is not None
    assert rest.value is not None
    value = part.value / (part.value + rest.value)
    if not all(map(math.isfinite, (part.low, part.high, rest.low, rest.high))):
        return Estimate(value, reason=part.reason or rest.reason)
    low = _lowest_share(part.value, part.low, rest.value, rest.high)
    high = 1 - _lowest_share(rest.value, rest.low, part.value, part.high)
    return Estimate(value, min(low, value), max(high, value))


def _lowest_share(a: float, a_low: float, b: float, b_high: float) -> float:
    """Return the lower limit of a / (a + b), at whose odds the lower limit of a - odds * b is 0."""
    a_term, b_term = a_low * (2 * a - a_low), b_high * (2 * b - b_high)
    if a_term <= 0:
        return 0.0
    return a_term / (a_term + a * b + math.sqrt(max((a * b) ** 2 - a_term * b_term, 0)))


def add_uncertainties(
    estimate: Estimate,
    alternatives: Iterable[Iterable[float]],
    minimum: float = 0.0,
    maximum: float = math.inf,
) -> Estimate:
    """Widen an interval by further, independent sources of uncertainty.

    On each side, the distances to the limits add in quadrature (Zou and Donner).

    Parameters
    ----------
    estimate : Estimate
        The value and its interval so far.
    alternatives : iterable of pairs of float
        For each source, the values that the statistic takes at the ends of that source's interval.
    minimum, maximum : float
        The statistic's possible range.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> print(add_uncertainties(Estimate(10, 7, 15), [(6, 22)]))
    10.0 [5.0, 23.0]
    """
    value = estimate.value
    if value is None:
        return estimate
    sources = [(*ends, value) for ends in alternatives]
    if not sources:
        return estimate
    below = math.hypot(value - estimate.low, *(value - min(ends) for ends in sources))
    above = math.hypot(estimate.high - value, *(max(ends) - value for ends in sources))
    low, high = max(value - below, minimum), min(value + above, maximum)
    return Estimate(value, low, high, reason=estimate.reason)
