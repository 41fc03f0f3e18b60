"""Statistics and their standard errors from independently scrambled Sobol sequences.

The trials of one sequence depend on each other, so their own scatter says nothing of its error.
Each statistic is that of all the replicates' trials together, with Student's interval from the
scatter between the replicates.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from truthgap._threads import Progress, in_order
from truthgap.model import Estimate, FloatArray, Scenario, Statistic
from truthgap.simulate import sobol
from truthgap.simulate.estimates import (
    PairedEstimates,
    estimate_statistic,
    mean_of_summands,
    one_trial_difference,
    too_few_beyond,
    with_wide_enough_windows,
)
from truthgap.simulate.quantiles import QuantileWindow, WindowMissedError
from truthgap.simulate.rng import BLOCK
from truthgap.simulate.sampler import Sampler
from truthgap.simulate.streaming import Stream

REPLICATES = 32
"""Fewer would each be longer and so more precise, but these give a standard error to 13%."""
MAX_TRIALS = REPLICATES * 2**sobol.DIGITS

CRITICAL_VALUE = 2.0395134463964077  # Student's, for 95% and 31 degrees of freedom
# With fewer trials on one side of its radius, a share varies as a count does, and gains nothing.
_MIN_COUNT = 100
# A shorter replicate spends most of its time in Python, where threads only hold each other up.
_MIN_TRIALS_TO_SHARE = 2**14
_MIN_SLOPE_RANKS = 200  # to either side of a quantile, which give its slope to 5%
# A quantile's limit is taken as it is, and not from the slope, if it lies this much farther out.
_MAX_UNEVENNESS = 2
# It bends if its steps over two trials of each replicate differ by this factor.
_BEND_RANKS, _MAX_BEND = 2 * REPLICATES, 1.7


def round_up(trials: int) -> int:
    """Return the least number of trials from `trials` on that gives each replicate a power of 2."""
    return max(1 << (trials - 1).bit_length(), REPLICATES * BLOCK)


def estimate_by_replicates(
    sampler: Sampler,
    scenario: Scenario,
    trials: int,
    statistics: Sequence[Statistic],
    threads: int,
    progress: Progress | None,
) -> dict[str, PairedEstimates]:
    """Estimate each statistic from this many trials in all, as `round_up` gives them."""
    sampler, length = sampler.on_sobol_points(), trials // REPLICATES

    def attempt(half_width: float) -> dict[str, PairedEstimates]:
        first = Stream(sampler, length, statistics, half_width)
        first.run(threads, None)
        streams, limits = [first], first.narrow_windows()

        def run_another(replicate: int) -> Stream:
            return first.repeat(sampler._replace(replicate=replicate), limits)

        side_by_side = min(threads, REPLICATES) if length >= _MIN_TRIALS_TO_SHARE else 1
        for stream in in_order(run_another, range(1, REPLICATES), side_by_side):
            streams.append(stream)
            if progress:
                progress(len(streams) * length, trials)
        return {
            each.name: _pool_quantile(streams, each)
            if each.kind == "quantile"
            else _average(streams, scenario, each)
            for each in statistics
        }

    return with_wide_enough_windows(attempt)


def _average(
    streams: Sequence[Stream], scenario: Scenario, statistic: Statistic
) -> PairedEstimates:
    """Estimate a mean, an rms or a share. What one replicate lacks, all of them lack."""
    trials = REPLICATES * streams[0].trials
    of_first = estimate_statistic(streams[0], scenario, statistic)
    means = np.array([mean_of_summands(each, statistic) for each in streams]).T
    values = means[:, 0] + (means - means[:, :1]).mean(axis=1)  # Equal ones stay what they are.
    influences = means - values[:, np.newaxis]
    if statistic.kind == "rms":
        values = np.sqrt(values.clip(0))
        influences /= np.where(values, 2 * values, 1)[:, np.newaxis]

    found = []
    for like, value, influence in zip(
        of_first, _with_impact(values), _with_impact(influences), strict=True
    ):
        if like.se is None:
            found.append(replace(like, value=None if like.value is None else float(value)))
            continue
        # Even points can give every replicate the same count, so allow for one that differs.
        least = 1 / trials if statistic.is_share and (like.se or value) else 0.0
        found.append(_student(value, influence, least))
    if statistic.is_share:
        for error, value in enumerate(values.tolist()):
            if min(value, 1 - value) * trials < _MIN_COUNT:
                found[error] = replace(Estimate.share(value * trials, trials), value=value)
    return PairedEstimates(*found)


def _pool_quantile(streams: Sequence[Stream], statistic: Statistic) -> PairedEstimates:
    """Estimate a quantile as that of all the replicates' trials together."""
    trials = REPLICATES * streams[0].trials
    real, validation = (
        _PooledQuantile.of([each.windows[statistic.name][error] for each in streams], trials)
        for error in range(2)
    )
    values = real.estimate.value or 0.0, validation.estimate.value or 0.0
    if reason := too_few_beyond(statistic, trials):
        return PairedEstimates(*(Estimate(x, reason=reason) for x in _with_impact(values)))
    # A change too small to reorder the trials varies no more than a single trial's does.
    least = min(max(real.least_se, validation.least_se), one_trial_difference(streams[0]))
    impact = _student(values[1] - values[0], validation.influences - real.influences, least)
    return PairedEstimates(real.estimate, validation.estimate, impact)


class _PooledQuantile(NamedTuple):
    """One error's quantile, each replicate's effect on it, and what one trial's rank is worth."""

    estimate: Estimate
    influences: FloatArray
    least_se: float

    @classmethod
    def of(cls, windows: Sequence[QuantileWindow], trials: int) -> "_PooledQuantile":
        """Find it. Its uncertainty is that of its rank, from each replicate's count below it."""
        below, kept, weights = zip(*(window.contents() for window in windows), strict=True)
        order = np.argsort(values := np.concatenate(kept))
        values, ends = values[order], sum(below) + np.concatenate(weights)[order].cumsum()

        def at(rank: float) -> float:
            """Return the value at a rank among all trials, counted from 0."""
            rank = min(max(rank, 0), trials - 1)
            if not len(values) or not sum(below) <= rank < ends[-1] - 0.5:
                raise WindowMissedError
            around = ends.searchsorted([math.floor(rank) + 0.5, math.ceil(rank) + 0.5])
            low, high = values.take(around, mode="clip")
            return float(low + rank % 1 * (high - low))

        rank = windows[0].level * trials - 0.5
        value = at(rank)
        counts = np.add(below, [w[x <= value].sum() for x, w in zip(kept, weights, strict=True)])
        if counts.std() < 1:
            # The counts differ by their rounding alone. Interpolating within each replicate is
            # then finer, unless the quantile function bends.
            steps = np.diff([at(rank + k * _BEND_RANKS) for k in (-1.5, -0.5, 0.5, 1.5)])
            if steps.max() <= _MAX_BEND * steps.min():
                own = np.array([window.quantile() for window in windows]) - value
                return cls(_student(value + own.mean(), own, 0), own, 0)

        shortfalls = REPLICATES * (counts.mean() - counts)  # as ranks among all trials
        one_rank = float(max(window.stride for window in windows))
        margin = CRITICAL_VALUE * (_student(0, shortfalls, one_rank).se or 0)

        # The function bends sharply towards its ends, so go at most a third of the way to either.
        span = max(min(max(margin, _MIN_SLOPE_RANKS), rank / 3, (trials - rank) / 3), 0.5)
        slope = (at(rank + span) - at(rank - span)) / (2 * span)
        low, high = at(rank - margin), at(rank + margin)
        uneven = max(value - low, high - value)
        if uneven > _MAX_UNEVENNESS * slope * margin:  # as at a gap between two kinds of error
            slope = uneven / margin
        influences, least_se = slope * shortfalls, slope * one_rank
        return cls(_student(value, influences, least_se), influences, least_se)


def _with_impact(pair: Any) -> tuple[Any, Any, Any]:
    """Return something of the real error, the same of the validation error, and the difference."""
    return pair[0], pair[1], pair[1] - pair[0]


def _student(value: float, influences: FloatArray, least_se: float) -> Estimate:
    """Return the value with Student's interval, if it moves as these replicates' mean does."""
    se = math.hypot(float(influences.std(ddof=1)) / math.sqrt(REPLICATES), least_se)
    return Estimate.symmetric(value, se, CRITICAL_VALUE)
