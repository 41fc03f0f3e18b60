"""What the paper's two algorithms make of a validation statistic, to show beside the real error.

Nothing in the correction depends on this. The formulas themselves are in `analytic.paper`.
"""

import math

import numpy as np

from truthgap import analytic
from truthgap.evaluate.errors import ErrorSource
from truthgap.evaluate.marking_noise import separate_noise
from truthgap.inference.draws import length_statistic
from truthgap.inference.noise import DrawnNoise
from truthgap.model import (
    Estimate,
    Gaussian,
    Scenario,
    Statistic,
    TruthError,
)


def correct_by_paper(
    source: ErrorSource, truth: TruthError, statistic: Statistic, validation: Estimate
) -> Estimate:
    """Put a validation statistic and its limits through the paper's algorithms, for comparison."""
    shift = math.hypot(*truth.map.shift) if truth.map and source.align == "none" else 0.0
    distorts = bool(truth.map and truth.map.distorts)
    if truth.warp:
        return Estimate(None, reason="the paper has no formula for a map's warp")
    if reason := analytic.paper.why_not_applicable(
        statistic, dim=source.errors.dim, shift=shift, distorts=distorts
    ):
        return Estimate(None, reason=reason)
    marking = _marking_statistic(source, truth, statistic)
    if math.isinf(marking):
        return Estimate(None, reason=f"the marking error has no finite {statistic.name}")
    u = np.array([validation.value, validation.low, validation.high], float)
    finite = np.isfinite(u)
    u[finite] = analytic.paper.both_algorithms(u[finite], marking, shift, statistic.name)
    value, low, high = u.tolist()
    if math.isnan(value):
        return Estimate(None, reason="the paper's algorithms need a value above the truth's error")
    return Estimate(value, 0.0 if math.isnan(low) else low, high, reason=validation.reason)


def _marking_statistic(source: ErrorSource, truth: TruthError, statistic: Statistic) -> float:
    """Return the statistic of the marking error's length, which is the paper's v."""
    marking = truth.marking
    _, noise = separate_noise(source, TruthError(marking))
    if not marking or not noise:
        return 0.0
    size = math.sqrt(np.mean(noise.row_scales**2))
    if isinstance(noise, DrawnNoise):
        return size * length_statistic(marking, statistic)
    if isinstance(marking, Gaussian) and len(set(marking.sigma)) == 1 and not marking.rho:
        offset = math.hypot(*marking.bias)  # This common case need not wait for Numba to load.
        return float(analytic.rice.statistic(statistic.name, offset, size * marking.sigma[0]))
    return analytic.validation_statistic(Scenario(marking.scaled(size)), statistic) or math.inf
