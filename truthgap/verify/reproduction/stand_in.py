"""A synthetic real error in place of the paper's WiFi data, which are not public.

Half of the measured errors lie between 2.0 and 3.6 m, yet their rms is 4.3 m. No Gaussian does
that, so the stand-in has three: a tight cluster, a broad body and a few outliers. Nine published
numbers cannot fix its 14 parameters, and so the fit stays as near to its start as they allow.
"""

import math
from functools import cache

import numpy as np
from scipy.optimize import least_squares
from scipy.special import softmax

from truthgap.analytic import validation_statistic
from truthgap.model import FloatArray, Gaussian, Mixture, Scenario
from truthgap.verify.reproduction import printed

# The printed validation bias is the real bias minus the marking bias. Here errors add, so only the
# reversed sign agrees with all three.
MARKING = Gaussian(printed.MARKING.sigma, bias=np.negative(printed.MARKING.bias))

_PULL = 0.01  # a unit away from the start costs as much as missing a figure by 1%


@cache
def fit(turn_deg: float = 0.0) -> Mixture:
    """The mixture with the published bias and sigmas, and nearest to Table III's real error.

    The cluster starts in the direction of the bias, or `turn_deg` from it. The paper does not say
    where it lies, so other turns give other fits that are as good.
    """
    angle = math.atan2(*printed.REAL.bias[::-1]) + math.radians(turn_deg)
    reach = printed.TABLE_3["p25"].real
    start = np.ravel(
        [  # log weight, centre, log sigmas
            (0.0, reach * math.cos(angle), reach * math.sin(angle), -0.7, -0.7),
            (0.0, 0.0, 0.0, 1.2, 0.5),
            (-2.5, 0.0, 0.0, 2.4, 1.0),
        ]
    )
    targets = np.array([row.real for row in printed.TABLE_3.values()])

    def residuals(parameters: FloatArray) -> FloatArray:
        scenario = Scenario(_mixture(parameters))
        figures = np.array([validation_statistic(scenario, name) for name in printed.TABLE_3])
        return np.concatenate([figures / targets - 1, _PULL * (parameters - start)])

    return _mixture(least_squares(residuals, start, ftol=1e-10).x)


def moments(mixture: Mixture) -> tuple[FloatArray, FloatArray]:
    """The bias and sigma of each axis, for a mixture of Gaussians."""
    parts = mixture.parts()
    return _moments(
        np.array([part.weight for part in parts]),
        np.array([part.centres[0] for part in parts]),
        np.array([np.linalg.norm(part.factor, axis=1) for part in parts]),
    )


def _moments(
    weights: FloatArray, centres: FloatArray, sigmas: FloatArray
) -> tuple[FloatArray, FloatArray]:
    bias = weights @ centres
    return bias, np.sqrt(weights @ ((centres - bias) ** 2 + sigmas**2))


def _mixture(parameters: FloatArray) -> Mixture:
    """Each axis is moved and stretched onto its published moments, which thus hold exactly."""
    rows = parameters.reshape(-1, 5)
    weights, centres, sigmas = softmax(rows[:, 0]), rows[:, 1:3], np.exp(rows[:, 3:])
    bias, spread = _moments(weights, centres, sigmas)
    stretch = np.divide(printed.REAL.sigma, spread)
    components = [
        Gaussian(sigma * stretch, bias=(centre - bias) * stretch + printed.REAL.bias)
        for centre, sigma in zip(centres, sigmas, strict=True)
    ]
    return Mixture(components, weights)
