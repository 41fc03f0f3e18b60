"""Run a simulation to a given precision, and say why if it is missed.

Each run starts afresh, with the trials that the last one's least precise statistic calls for. An
estimate that `rare_events` samples has no say, as more trials would not change it.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from truthgap.model import Estimate, Statistic
from truthgap.simulate.estimates import PairedEstimates
from truthgap.simulate.rare_events import MAX_RAYS, RareEvents
from truthgap.simulate.replicates import round_up

# The trials grow as this power of the precision. On Sobol points that holds for a quantile of two
# coordinates, which is the usual case; a mean needs fewer, and more coordinates need more.
_POWERS = {"random": 2, "sobol": 4 / 3}
_FIRST_PLAIN_TRIALS = 2**16  # These give a standard error to a few percent.
# On Sobol points, an ellipse's p95 takes about this factor times that power, and a mean far less.
_QUANTILE_FACTOR, _MEAN_FACTOR = 6, 0.25
_MAX_FIRST_POINTS = 2**21  # some hundredths of a second, as that guess may be far too high
_MARGIN = 1.1  # on the plain trials that seem needed, so that one more run is mostly enough
_MAX_GROWTH = 256  # from one run to the next, as a rough standard error must not set a long run


def run_until_precise(
    estimate: Callable[[int], dict[str, PairedEstimates]],
    statistics: Sequence[Statistic],
    rare: RareEvents,
    precision: float,
    method: str,
    limit: int,
) -> tuple[int, dict[str, PairedEstimates]]:
    """Call `estimate` with ever more trials, up to `limit`. Return the last trials and result."""
    trials = first_trials(statistics, precision, method, limit)
    while True:
        estimates = estimate(trials)
        worst = least_precise(estimates, statistics, without=rare)
        if worst.relative_se <= precision or trials == limit:
            return trials, estimates
        trials = min(more_trials(trials, worst.relative_se / precision, method), limit)


def why_missed(
    estimates: Mapping[str, PairedEstimates],
    statistics: Sequence[Statistic],
    rare: RareEvents,
    precision: float,
) -> str | None:
    """Name a statistic that lacks the precision, or return None if all have it."""
    worst_counted = least_precise(estimates, statistics, without=rare)
    if worst_counted.relative_se > precision:
        return worst_counted.in_words(precision, "allow more trials (--trials)")

    worst = least_precise(estimates, statistics)
    if worst.relative_se > precision:
        advice = f"importance sampling stops at the limit of trials, and by {MAX_RAYS:,}"
        return worst.in_words(precision, advice)

    # Under very heavy tails, no number of trials gives a mean or an rms a standard error.
    for name, (real, validation, _) in estimates.items():
        if any(each.value is not None and each.se is None for each in (real, validation)):
            return f"a precision of {precision:g} cannot be assured for the {name}"
    return None


class LeastPrecise(NamedTuple):
    """The statistic with the largest relative standard error."""

    relative_se: float
    name: str

    def in_words(self, precision: float, advice: str) -> str:
        """Say that it lacks this precision."""
        has = "no standard error yet"
        if math.isfinite(self.relative_se):
            has = f"a relative standard error of {self.relative_se:.2g}"
        return f"a precision of {precision:g} was not reached, as {self.name} has {has}; {advice}"


def least_precise(
    estimates: Mapping[str, PairedEstimates],
    statistics: Sequence[Statistic],
    without: RareEvents | None = None,
) -> LeastPrecise:
    """Return the least precise estimate, `without` those on rays."""
    candidates = (
        LeastPrecise(
            _relative_se(estimates[each.name][error], each), f"the {name} error's {each.name}"
        )
        for each in statistics
        for error, name in enumerate(("real", "validation"))  # The impact may be 0.
        if not (without and without.is_sampled(each, error))
    )
    return max(candidates, default=LeastPrecise(0.0, "nothing"))


def first_trials(statistics: Sequence[Statistic], precision: float, method: str, limit: int) -> int:
    """Return the trials of the first run. On Sobol points, that is often the last too."""
    if method == "random":
        return min(_FIRST_PLAIN_TRIALS, limit)
    has_quantile = any(each.kind == "quantile" for each in statistics)
    trials = (_QUANTILE_FACTOR if has_quantile else _MEAN_FACTOR) * precision ** -_POWERS[method]
    return min(round_up(round(trials)), _MAX_FIRST_POINTS, limit)


def more_trials(trials: int, shortfall: float, method: str) -> int:
    """Return the trials of the next run, if the last one's error is `shortfall` times too large."""
    growth = min(shortfall ** _POWERS[method], _MAX_GROWTH)
    if method == "random":
        return math.ceil(trials * growth * _MARGIN)
    return round_up(math.ceil(trials * growth))


def _relative_se(estimate: Estimate, statistic: Statistic) -> float:
    """Return se / value: inf if more trials would give one, and 0 if no number of them would."""
    if estimate.se is None:
        return math.inf if statistic.kind == "quantile" else 0.0
    if not estimate.value:
        return math.inf if estimate.high else 0.0  # A share of 0 may only be rare.
    return estimate.se / estimate.value
