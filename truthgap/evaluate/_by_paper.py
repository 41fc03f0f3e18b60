"""What the paper's algorithms make of a validation figure, to show beside ours."""

import math

import numpy as np

from truthgap import analytic
from truthgap.evaluate._log import Log
from truthgap.model import Estimate, Gaussian, Scenario, Statistic, TruthError


def by_paper(log: Log, truth: TruthError, statistic: Statistic, seen: Estimate) -> Estimate:
    """The interval is the validation figure's, put through the same formulas."""
    shift = math.hypot(*truth.map.shift) if truth.map and log.align == "none" else 0.0
    if log.dim != 2:
        return Estimate(None, reason="the paper's formulas are for 2D")
    if truth.map and truth.map.distorts:
        return Estimate(None, reason="the paper has no formula for a map's scale or rotation")
    if statistic.kind not in ("mean", "quantile"):
        return Estimate(None, reason="the paper's formulas are for the mean and quantiles")
    if shift and statistic.name not in analytic.paper.TABLE_1:
        return Estimate(None, reason="Algorithm 2 has constants for mean, median and p95 only")
    marking = _marking_figure(log, truth, statistic)
    u = np.array([seen.value, seen.low, seen.high], float)
    finite = np.isfinite(u)
    u[finite] = analytic.paper.both_algorithms(u[finite], marking, shift, statistic.name)
    value, low, high = u.tolist()
    if math.isnan(value):
        return Estimate(None, reason="the paper's algorithms need a figure above the truth's error")
    return Estimate(value, 0.0 if math.isnan(low) else low, high, reason=seen.reason)


def _marking_figure(log: Log, truth: TruthError, statistic: Statistic) -> float:
    noise = log.blurred(TruthError(marking := truth.marking))[1]
    if not marking or not noise:
        return 0.0
    size = math.sqrt(np.mean(noise.sizes**2))
    if isinstance(marking, Gaussian) and len(set(marking.sigma)) == 1 and not marking.rho:
        offset = math.hypot(*marking.bias)  # This case need not wait for Numba to load.
        return float(analytic.rice.statistic(statistic.name, offset, size * marking.sigma[0]))
    return analytic.validation_statistic(Scenario(marking.scaled(size)), statistic) or math.inf
