"""Statistics and their standard errors from independently scrambled Sobol sequences.

The trials of one sequence depend on each other, so their own scatter says nothing of its error.
Each statistic is the average of the replicates', with Student's interval from their scatter.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from truthgap._threads import Progress, in_order
from truthgap.model import Estimate, Scenario, Statistic
from truthgap.simulate import sobol
from truthgap.simulate.estimates import (
    PairedEstimates,
    estimate_all,
    estimates_of,
    run_stream,
    too_few_beyond,
)
from truthgap.simulate.quantiles import WindowMissedError
from truthgap.simulate.rng import BLOCK
from truthgap.simulate.sampler import Sampler

REPLICATES = 32
"""Fewer would each be longer and so more precise, but these give a standard error to 13%."""
MAX_TRIALS = REPLICATES * 2**sobol.DIGITS

CRITICAL_VALUE = 2.0395134463964077  # Student's, for 95% and 31 degrees of freedom
# With fewer trials on one side of its radius, a share varies as a count does, and gains nothing.
_MIN_COUNT = 100
# A shorter replicate spends most of its time in Python, where threads only hold each other up.
_MIN_TRIALS_TO_SHARE = 2**14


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

    first = run_stream(sampler, length, statistics, threads)
    replicates = [estimates_of(first, scenario)]
    limits = first.narrow_windows()

    def run_another(replicate: int) -> dict[str, PairedEstimates]:
        scrambled = sampler._replace(replicate=replicate)
        try:
            return estimates_of(first.repeat(scrambled, limits), scenario)
        except WindowMissedError:
            return estimate_all(scrambled, scenario, length, statistics)

    threads = min(threads, REPLICATES) if length >= _MIN_TRIALS_TO_SHARE else 1
    for result in in_order(run_another, range(1, REPLICATES), threads):
        replicates.append(result)
        if progress:
            progress(len(replicates) * length, trials)

    found = {}
    for statistic in statistics:
        real, validation, impact = zip(*(each[statistic.name] for each in replicates), strict=True)
        found[statistic.name] = PairedEstimates(
            _average(real, statistic, trials),
            _average(validation, statistic, trials),
            _average(impact, statistic, trials, is_impact=True),
        )
    return found


def _average(
    replicates: Sequence[Estimate], statistic: Statistic, trials: int, *, is_impact: bool = False
) -> Estimate:
    """Average the replicates. What one lacks, a value or a standard error, all of them lack."""
    first = replicates[0]
    if first.value is None:
        return first
    from_first = np.array([each.value for each in replicates], float) - first.value
    value = first.value + float(from_first.mean())  # Equal values stay exactly what they are.
    if first.se is None:
        reason = too_few_beyond(statistic, trials, REPLICATES) or first.reason
        return Estimate(value, reason=reason)

    se = float(from_first.std(ddof=1)) / math.sqrt(REPLICATES)
    if statistic.maximum != 1:
        return Estimate.symmetric(value, se, CRITICAL_VALUE)
    if not is_impact and min(value, 1 - value) * trials < _MIN_COUNT:
        return replace(Estimate.share(value * trials, trials), value=value)
    if any(each.se for each in replicates):
        # Even points can give every replicate the same count, so allow for one that differs.
        se = math.hypot(se, 1 / trials)
    return Estimate.symmetric(value, se, CRITICAL_VALUE)
