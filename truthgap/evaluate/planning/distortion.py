"""Compute exactly what the truth's error does to a statistic, and how large that error may be."""

import math
from collections.abc import Callable

import numpy as np

from truthgap.analytic import validation_statistic
from truthgap.analytic.directions import worst_direction
from truthgap.analytic.prediction import MOMENT_ORDERS
from truthgap.evaluate.planning.results import TruthTolerance
from truthgap.model import (
    Distribution,
    FloatArray,
    Gaussian,
    InputError,
    MapError,
    Scenario,
    Statistic,
)

Harm = Callable[[float], float]
"""How bad each value of a statistic is for the question at hand. Larger is worse."""

_MAX_DOUBLINGS = 40  # A root is sought within a factor of about 1e12 of the first guess.
_ROOT_TOLERANCE = 1e-8  # relative, and finer than the formulas themselves
# The worst direction depends a little on the shift's length, so the two are found in turn.
_DIRECTION_PASSES = 3


def exact_statistic(
    system: Distribution,
    statistic: Statistic,
    marking: Distribution | None = None,
    shift: FloatArray | None = None,
) -> float:
    """Return the statistic of infinitely many points, against a truth with this error."""
    map = MapError(shift) if shift is not None and shift.any() else None
    scenario = Scenario(system, marking=marking, map=map)
    value = validation_statistic(scenario, statistic)
    if value is None:
        missing = scenario.missing_moment(MOMENT_ORDERS[statistic.kind], validation=True)
        raise InputError(f"{missing}; plan for a quantile")
    return value


def worst_shift(
    system: Distribution, statistic: Statistic, length: float, harm: Harm
) -> FloatArray:
    """Return the shift of this length under which the statistic has the most `harm`."""
    if not length:
        return np.zeros(system.dim)

    def harm_along(direction: FloatArray) -> float:
        return harm(exact_statistic(system, statistic, shift=length * direction))

    return length * worst_direction(harm_along, system)


def find_tolerance(
    system: Distribution,
    statistic: Statistic,
    share: float,
    marking: Distribution | None,
    shift_length: float,
) -> TruthTolerance:
    """Find the marking sigma, and the shift, that each distort the statistic by `share`.

    `marking` and `shift_length` are the stated truth error, whose distortion is given beside them.
    """
    real = exact_statistic(system, statistic)
    if not real:
        raise InputError(
            f"the expected {statistic.name} is 0, so no share of it can be planned for"
        )

    def distortion(value: float) -> float:
        return abs(value / real - 1)

    def excess(marking: Distribution | None = None, shift: FloatArray | None = None) -> float:
        return distortion(exact_statistic(system, statistic, marking, shift)) - share

    def stretch_to_limit(shift: FloatArray) -> FloatArray:
        factor = _find_root(lambda factor: excess(shift=factor * shift), 1.0)
        return shift * (factor or 0.0)

    # Errors add roughly in quadrature, so the limit grows as the root of the share.
    guess = math.sqrt(share) * exact_statistic(system, Statistic.quantile(0.5)) or real
    sigma = _find_root(lambda size: excess(Gaussian(size, dim=system.dim)), guess)
    length = guess
    for _ in range(_DIRECTION_PASSES):
        shift = stretch_to_limit(worst_shift(system, statistic, length, distortion))
        length = math.hypot(*shift)

    stated = None
    if marking or shift_length:
        worst = worst_shift(system, statistic, shift_length, distortion)
        stated = exact_statistic(system, statistic, marking, worst) / real - 1
    return TruthTolerance(real, sigma or 0.0, length, tuple(shift.tolist()), stated)


def scale_to_limit(system: Distribution, statistic: Statistic, limit: float) -> Distribution | None:
    """Return the system scaled so that its statistic equals `limit`; None if no scale does that."""
    if not statistic.is_share:
        return system.scaled(limit / exact_statistic(system, statistic)) if limit else None
    if not 0 < limit < 1:
        return None
    level = limit if statistic.kind == "within" else 1 - limit
    if level == 1:  # The limit is too small for a float to tell.
        return None
    radius = exact_statistic(system, Statistic.quantile(level))
    return system.scaled(statistic.radius / radius) if radius and statistic.radius else None


def _find_root(rising: Callable[[float], float], guess: float) -> float | None:
    """Return the size at which a function first rises through 0; None if it never does."""
    # Imported here, since it is slow to load and scoring does without it.
    from scipy.optimize import brentq

    larger = guess * 2.0 ** np.arange(-1, _MAX_DOUBLINGS)
    high = next((size for size in larger if rising(size) > 0), None)
    if high is None:
        return None
    smaller = high / 2.0 ** np.arange(1, _MAX_DOUBLINGS)
    low = next((size for size in smaller if rising(size) <= 0), None)
    if low is None:
        return None
    return float(brentq(rising, low, 2 * low, xtol=_ROOT_TOLERANCE * low))
