"""Statistics and their Monte Carlo standard errors, from the totals of a finished run.

For many trials, each statistic moves in proportion to the mean of some value of a trial: the
error's length, its square, or whether it is below a threshold. That value times the slope is the
statistic's influence function, and its variance gives the standard error (the delta method).

The impact's standard error comes from the difference of the two influence functions on the same
trials, so it is as small as that pairing makes it.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from truthgap._threads import Progress
from truthgap.model import Estimate, FloatArray, Part, Scenario, Statistic
from truthgap.model.statistics import share_above
from truthgap.simulate.quantiles import WindowMissedError
from truthgap.simulate.streaming import Stream
from truthgap.simulate.user_sampler import AnySampler

# A rule of thumb: with fewer trials beyond it, a quantile's error is too far from normal.
_MIN_TRIALS_BEYOND = 20
# The half width of the window around a quantile, in standard deviations of its rank. About one run
# in 10,000 misses such a window and has to start again.
_WINDOW_HALF_WIDTH = 4.5


class PairedEstimates(NamedTuple):
    """One statistic of the real error, of the validation error, and their difference."""

    real: Estimate
    validation: Estimate
    impact: Estimate


class _Variances(NamedTuple):
    """The variance over trials of a value of each error, and of the two values' difference."""

    real: float
    validation: float
    difference: float


def estimate_all(
    sampler: AnySampler,
    scenario: Scenario,
    trials: int,
    statistics: Sequence[Statistic],
    threads: int = 1,
    progress: Progress | None = None,
) -> dict[str, PairedEstimates]:
    """Run the trials, and return each statistic by name, with plain sampling's standard errors."""

    def attempt(half_width: float) -> dict[str, PairedEstimates]:
        stream = Stream(sampler, trials, statistics, half_width)
        stream.run(threads, progress)
        return {each.name: estimate_statistic(stream, scenario, each) for each in statistics}

    return with_wide_enough_windows(attempt)


def with_wide_enough_windows(
    attempt: Callable[[float], dict[str, PairedEstimates]],
) -> dict[str, PairedEstimates]:
    """Call `attempt` with the windows' half width, and with more if a quantile leaves them."""
    half_width = _WINDOW_HALF_WIDTH
    while True:
        try:
            return attempt(half_width)
        except WindowMissedError:  # Rare: run the same trials again, keeping more of them.
            half_width *= 2


def too_few_beyond(statistic: Statistic, trials: int) -> str | None:
    """Return why a quantile has no standard error, if too few trials lie beyond it."""
    tail = min(statistic.level, share_above(statistic.level))
    if tail * trials >= _MIN_TRIALS_BEYOND:
        return None
    return f"a standard error for {statistic.name} takes {_MIN_TRIALS_BEYOND / tail:,.0f} trials"


def mean_of_summands(stream: Stream, statistic: Statistic) -> FloatArray:
    """Return each error's mean length, mean square or share, as the statistic needs."""
    if statistic.is_share:
        within = stream.below[stream.thresholds.index(statistic)]
        return np.asarray(
            (within if statistic.kind == "within" else stream.trials - within) / stream.trials
        )
    row = 0 if statistic.kind == "mean" else 1
    return np.asarray(stream.centres[row] + stream.sums[row, :2] / stream.trials)


def one_trial_difference(stream: Stream) -> float:
    """Return the standard deviation of a trial's validation error less its real error."""
    return math.sqrt(_moment_variances(stream, 1).difference)


def allow_for_rare_parts(
    estimates: dict[str, PairedEstimates], scenario: Scenario, trials: int
) -> dict[str, PairedEstimates]:
    """Give a mean or an rms at least the standard error that the model's rarest parts cause.

    Trials that have hardly met a mixture's outliers cannot show it by their own scatter.
    """
    if scenario.user_models():  # These are known only by their draws.
        return estimates
    real, truth = scenario.real.parts(), (*scenario.marking_parts(), *scenario.map_parts())
    widened = dict(estimates)
    for name, power in (("mean", 1), ("rms", 2)):
        if name not in estimates:
            continue
        found = estimates[name]
        widened[name] = PairedEstimates(
            _with_rare_parts(found.real, real, power, trials, found.real.value),
            _with_rare_parts(
                found.validation, (*real, *truth), power, trials, found.validation.value
            ),
            _with_rare_parts(found.impact, truth, power, trials, found.validation.value),
        )
    return widened


def _with_rare_parts(
    estimate: Estimate, parts: Sequence[Part], power: int, trials: int, rms: float | None
) -> Estimate:
    """Widen one estimate. For the power 2, `rms` turns a mean square's error into its root's."""
    se = math.sqrt(sum(_variance_if_rare(part, power, trials) for part in parts) / trials)
    if power == 2:
        se /= 2 * (rms or math.sqrt(se) or 1)
    if estimate.value is None or estimate.se is None or se <= estimate.se:
        return estimate
    return Estimate.normal(estimate.value, se)


def _variance_if_rare(part: Part, power: int, trials: int) -> float:
    """Return about what a part's farthest centre adds to the variance of a length to this power."""
    weight = part.weight / len(part.centres)
    if weight * trials >= _MIN_TRIALS_BEYOND:
        return 0.0
    mean_square = np.square(part.centres).sum(axis=1).max() + np.square(part.factor).sum()
    return float(weight * power * mean_square**power)  # A normal's fourth moment is about double.


def estimate_statistic(stream: Stream, scenario: Scenario, statistic: Statistic) -> PairedEstimates:
    """Return a statistic of both errors and the impact, each with its standard error."""
    if statistic.kind == "quantile":
        return _estimate_quantile(stream, statistic)
    if statistic.is_share:
        return _estimate_share(stream, statistic)
    power = 1 if statistic.kind == "mean" else 2
    real, validation, impact = _estimate_moment(stream, statistic, power)
    return PairedEstimates(
        _drop_undefined(real, scenario, power, validation=False),
        _drop_undefined(validation, scenario, power, validation=True),
        _drop_undefined(impact, scenario, power, validation=True),
    )


def _estimate_moment(stream: Stream, statistic: Statistic, power: int) -> PairedEstimates:
    """Estimate the mean (power 1) or the rms (power 2)."""
    means = mean_of_summands(stream, statistic)
    values = [max(mean, 0) ** (1 / power) for mean in means.tolist()]
    slopes = [1.0, 1.0]
    if power == 2:  # the derivative of the square root
        slopes = [0.5 / rms if rms else 0.0 for rms in values]
    return _delta_method(values, slopes, _moment_variances(stream, power), stream.trials)


def _drop_undefined(
    estimate: Estimate, scenario: Scenario, power: int, *, validation: bool
) -> Estimate:
    """Remove the value or the standard error if the distribution lacks the moment behind it.

    A sample has every moment, even where its heavy-tailed distribution does not.
    """
    if reason := scenario.missing_moment(power, validation=validation):
        return Estimate(None, reason=reason)
    if reason := scenario.missing_moment(2 * power, validation=validation):
        name = "mean" if power == 1 else "rms"
        return Estimate(estimate.value, reason=f"the {name} has no standard error: {reason}")
    return estimate


def _estimate_share(stream: Stream, statistic: Statistic) -> PairedEstimates:
    """Estimate the share of errors within a radius, or beyond it."""
    real, validation = stream.below[stream.thresholds.index(statistic)].tolist()
    if statistic.kind == "beyond":
        real, validation = stream.trials - real, stream.trials - validation
    impact = validation / stream.trials - real / stream.trials
    # A trial adds -1, 0 or 1 to the difference, so the mean square is the rate of disagreement.
    variance = max(_disagreement_rate(stream, statistic), abs(impact)) - impact**2
    return PairedEstimates(
        Estimate.share(real, stream.trials),
        Estimate.share(validation, stream.trials),
        Estimate.normal(impact, math.sqrt(variance / stream.trials)),
    )


def _estimate_quantile(stream: Stream, statistic: Statistic) -> PairedEstimates:
    """Estimate a quantile, which moves with the share of trials below it."""
    windows = stream.windows[statistic.name]
    real, validation = (window.quantile() for window in windows)
    impact = validation - real

    if reason := too_few_beyond(statistic, stream.trials):
        return PairedEstimates(*(Estimate(x, reason=reason) for x in (real, validation, impact)))

    tail = min(statistic.level, 1 - statistic.level)
    binomial = tail * (1 - tail)
    variances = _Variances(binomial, binomial, _disagreement_rate(stream, statistic))
    slopes = [window.slope() for window in windows]
    estimates = _delta_method([real, validation], slopes, variances, stream.trials)
    # If the truth's error is too small to reorder the trials, both quantiles come from the same
    # trial, and the impact varies no more than a single trial's difference does.
    se = min(estimates.impact.se or 0, one_trial_difference(stream))
    return estimates._replace(impact=Estimate.normal(impact, se))


def _delta_method(
    values: list[float], slopes: list[float], variances: _Variances, trials: int
) -> PairedEstimates:
    """Give standard errors to two statistics that move by `slopes` with two means over trials."""
    real, validation = values
    s, t = slopes
    # The variance of t b - s a, for a trial's values a and b. It is written with the variance of
    # b - a and not the covariance, so that a small impact's is not lost to cancellation.
    impact_variance = s * t * variances.difference + (t - s) * (
        t * variances.validation - s * variances.real
    )
    return PairedEstimates(
        Estimate.normal(real, s * math.sqrt(variances.real / trials)),
        Estimate.normal(validation, t * math.sqrt(variances.validation / trials)),
        Estimate.normal(validation - real, math.sqrt(max(impact_variance, 0) / trials)),
    )


def _moment_variances(stream: Stream, power: int) -> _Variances:
    """Return the variances of the errors' lengths to this power."""
    a, b, aa, bb, dd = (stream.sums[power - 1] / stream.trials).tolist()
    return _Variances(max(aa - a * a, 0), max(bb - b * b, 0), max(dd - (b - a) ** 2, 0))


def _disagreement_rate(stream: Stream, statistic: Statistic) -> float:
    """Return the share of trials whose two errors fall on different sides of their thresholds."""
    count = int(stream.disagreements[stream.thresholds.index(statistic)])
    if _moment_variances(stream, 1).difference:
        count = max(count, 1)  # The errors do differ, so seeing none does not make the rate 0.
    return count / stream.last_stage_trials
