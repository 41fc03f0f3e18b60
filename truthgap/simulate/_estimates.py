"""Each statistic of a finished stream, with standard errors from its influence function.

The impact's comes from the difference of the two influence functions on the same trials, so it is
as small as the pairing makes it.
"""

import math

from truthgap.model import Estimate, Scenario, Statistic
from truthgap.simulate._stream import Stream

Triple = tuple[Estimate, Estimate, Estimate]
"""A statistic of the real error, of the validation error, and the impact."""

_FEWEST_BEYOND = 20


def estimates(stream: Stream, scenario: Scenario, statistic: Statistic) -> Triple:
    if statistic.kind == "quantile":
        return _quantile(stream, statistic)
    if statistic.kind == "within":
        return _share(stream, statistic)
    power = 1 if statistic.kind == "mean" else 2
    real, validation, impact = _moment(stream, power)
    return (
        _as_far_as_defined(real, scenario, power, validation=False),
        _as_far_as_defined(validation, scenario, power, validation=True),
        _as_far_as_defined(impact, scenario, power, validation=True),
    )


def _as_far_as_defined(
    estimate: Estimate, scenario: Scenario, power: int, *, validation: bool
) -> Estimate:
    """A sample has every moment; the distribution that it stands for may not."""
    if reason := scenario.missing_moment(power, validation=validation):
        return Estimate(None, reason=reason)
    if reason := scenario.missing_moment(2 * power, validation=validation):
        name = "mean" if power == 1 else "rms"
        return Estimate(estimate.value, reason=f"the {name} has no standard error: {reason}")
    return estimate


def _paired(
    values: tuple[float, float],
    slopes: tuple[float, float],
    variances: tuple[float, float, float],
    trials: int,
) -> Triple:
    """For statistics that move by `slopes` with the means of some a and b.

    `variances` are those of a, b and b - a; the last keeps a small impact from cancelling.
    """
    (real, validation), (s, t), (of_a, of_b, of_difference) = values, slopes, variances
    of_impact = s * t * of_difference + (t - s) * (t * of_b - s * of_a)
    return (
        Estimate.normal(real, s * math.sqrt(of_a / trials)),
        Estimate.normal(validation, t * math.sqrt(of_b / trials)),
        Estimate.normal(validation - real, math.sqrt(max(of_impact, 0) / trials)),
    )


def _variances(stream: Stream, power: int) -> tuple[float, float, float]:
    a, b, aa, bb, dd = (stream.sums[power - 1] / stream.trials).tolist()
    return max(aa - a * a, 0), max(bb - b * b, 0), max(dd - (b - a) ** 2, 0)


def _moment(stream: Stream, power: int) -> Triple:
    means = stream.centres[power - 1] + stream.sums[power - 1, :2] / stream.trials
    real, validation = (max(mean, 0) ** (1 / power) for mean in means.tolist())
    s, t = (1 if power == 1 else 0.5 / root if root else 0 for root in (real, validation))
    return _paired((real, validation), (s, t), _variances(stream, power), stream.trials)


def _disagreement(stream: Stream, statistic: Statistic) -> float:
    """How often the two errors fall on different sides of their cuts. Never seen is not never."""
    count = int(stream.disagreements[stream.cuts.index(statistic)])
    return (
        max(count, 1) / stream.last_stage if _variances(stream, 1)[2] else count / stream.last_stage
    )


def _share(stream: Stream, statistic: Statistic) -> Triple:
    counts = stream.below[stream.cuts.index(statistic)].tolist()
    a, b = (count / stream.trials for count in counts)
    of_difference = max(_disagreement(stream, statistic), abs(b - a)) - (b - a) ** 2
    return (
        Estimate.share(counts[0], stream.trials),
        Estimate.share(counts[1], stream.trials),
        Estimate.normal(b - a, math.sqrt(of_difference / stream.trials)),
    )


def _quantile(stream: Stream, statistic: Statistic) -> Triple:
    first, second = stream.windows[statistic.name]
    real, validation = first.quantile(), second.quantile()
    tail = min(statistic.level, 1 - statistic.level)
    if tail * stream.trials < _FEWEST_BEYOND:
        why = f"a standard error for {statistic.name} takes {_FEWEST_BEYOND / tail:,.0f} trials"
        a, b, c = (Estimate(x, reason=why) for x in (real, validation, validation - real))
        return a, b, c
    spread = tail * (1 - tail)
    a, b, impact = _paired(
        (real, validation),
        (first.sparsity(), second.sparsity()),
        (spread, spread, _disagreement(stream, statistic)),
        stream.trials,
    )
    # With a truth error too small to reorder the trials, the impact is that of a single trial.
    one_trial = math.sqrt(_variances(stream, 1)[2])
    return a, b, Estimate.normal(validation - real, min(impact.se or 0, one_trial))
