"""The spread of the latency, less the jitter in the reference's times.

Latency and jitter are taken as independent Gaussians. Their sum is seen only within the tolerance,
so a truncated Gaussian is fitted to it by maximum likelihood, and the jitter's variance comes off
the variance of the whole curve. The interval is Wald's, on the reciprocal of that variance.
"""

import math

import numpy as np

from truthgap.inference import Dependence
from truthgap.metrics._events.matching import Tolerance
from truthgap.model import Estimate, FloatArray

_FEWEST = 10
_FAR = 12.0  # standard deviations, beyond which a cut makes no difference
_TOO_FLAT = "the latencies fill the tolerance too evenly to show their spread; widen it"
_ALL_JITTER = "the latencies spread no more than the stated jitter alone would make them"


def real_spread(
    latencies: FloatArray,
    tolerance: Tolerance,
    jitter_sigma: float,
    dependence: Dependence | None,
    confidence: float,
) -> Estimate:
    if len(latencies) < _FEWEST:
        return Estimate(None, reason=f"taking out the jitter needs {_FEWEST} hits")
    mean, scale = float(latencies.mean()), float(latencies.std())
    if not scale:
        return Estimate(None, reason=_ALL_JITTER) if jitter_sigma else Estimate(0.0)
    cuts = np.clip(
        [(-tolerance.before - mean) / scale, (tolerance.after - mean) / scale], -_FAR, _FAR
    )
    if (fit := _truncated_gaussian(*cuts)) is None:
        return Estimate(None, reason=_TOO_FLAT)
    sharpness, covariance = fit

    def spread(sharpness: float) -> float:
        variance = scale**2 / sharpness if sharpness > 0 else math.inf
        return math.sqrt(max(variance - jitter_sigma**2, 0))

    value = spread(sharpness)
    reason = _TOO_FLAT if math.isinf(value) else None if value else _ALL_JITTER
    if dependence is None:
        return Estimate(None if reason else value, reason=reason or "intervals were not asked for")
    standard = (latencies - mean) / scale
    seen = dependence.spread(covariance[1, 0] * standard - covariance[1, 1] * standard**2 / 2)
    se = max(seen.se, math.sqrt(covariance[1, 1] / seen.size))  # The data's own, if tails are long.
    reach = seen.reach(confidence) * se
    low, high = spread(sharpness + reach), spread(sharpness - reach)
    if reason:
        return Estimate(None, low, high, reason=reason)
    slope = scale**2 / (2 * value * sharpness**2)
    return Estimate(value, low, high, slope * se, _TOO_FLAT if math.isinf(high) else None)


def _truncated_gaussian(low: float, high: float) -> tuple[float, FloatArray] | None:
    """The density exp(a x - sharpness x^2 / 2) from `low` to `high` with mean 0 and variance 1.

    Returns the sharpness, and the covariance of (a, sharpness) for one observation.
    """
    nodes, weights = np.polynomial.legendre.leggauss(96)
    x = low + (high - low) * (nodes + 1) / 2
    terms, parameters = np.array([x, -(x**2) / 2]), np.array([0.0, 1.0])
    for _ in range(200):
        exponent = parameters @ terms
        mass = weights * np.exp(exponent - exponent.max())
        mass /= mass.sum()
        covariance = np.linalg.pinv(np.cov(terms, aweights=mass, bias=True))
        miss = (0, -0.5) - terms @ mass
        if np.abs(miss).max() < 1e-10:
            return float(parameters[1]), covariance
        step = covariance @ miss
        parameters = parameters + step / (1 + math.sqrt(abs(step @ miss)))  # damped Newton
    return None
