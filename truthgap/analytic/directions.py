"""Directions to try for a shift of known length, and the search for the one that matters most.

A direction is a unit vector in 1 to 3 dimensions. Sets of them are arrays with one in each row.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from truthgap.model import Distribution, FloatArray

# `directions_within` steps away from its axis in this many rings, which are then at most 15 degrees
# apart. In 3D, the directions of a ring are 30 degrees apart around the axis.
_RINGS, _DIRECTIONS_PER_RING = 12, 12

# `worst_direction` is called often, with costly functions. A smooth function is flat at its peak,
# so an angle good to 0.01 gives about four digits of it.
_QUICK_STEP, _QUICK_TOLERANCE, _QUICK_MAX_CALLS = 0.4, 0.01, 50


def directions_within(axis: FloatArray, max_angle: float) -> FloatArray:
    """Return directions up to `max_angle` radians from the unit vector `axis`, which is first."""
    if len(axis) == 1:
        return np.array([axis, -axis] if max_angle == math.pi else [axis])
    across = _perpendiculars(axis)
    per_ring = 2 if len(axis) == 2 else _DIRECTIONS_PER_RING
    around = np.linspace(0, 2 * math.pi, per_ring, endpoint=False)
    sides = np.column_stack([np.cos(around), np.sin(around)])[:, : len(across)] @ across
    angles = np.linspace(0, max_angle, _RINGS + 1)[1:, np.newaxis, np.newaxis]
    return np.vstack([axis, *(np.cos(angles) * axis + np.sin(angles) * sides)])


def direction_grid(dim: int, step: float, *, symmetric: bool = False) -> FloatArray:
    """Return directions all around, `step` radians apart, starting with the X axis.

    If `symmetric`, opposite directions count as one, and half of the circle or sphere is left out.
    """
    if dim == 1:
        return np.array([[1.0]] if symmetric else [[1.0], [-1.0]])
    azimuths = np.arange(0, math.pi if symmetric and dim == 2 else 2 * math.pi, step)
    circle = np.column_stack([np.cos(azimuths), np.sin(azimuths)])
    if dim == 2:
        return circle
    rings = [
        np.column_stack([math.cos(elevation) * circle, np.full(len(circle), math.sin(elevation))])
        for elevation in np.arange(0, math.pi / 2, step)
    ]
    upper = np.vstack([*rings, [0.0, 0.0, 1.0]])
    return upper if symmetric else np.vstack([upper, -upper[len(circle) :]])


def maximize_over_directions(
    function: Callable[..., float],
    *candidates: FloatArray,
    step: float,
    tolerance: float,
    max_calls: int | None = None,
) -> tuple[list[FloatArray], float]:
    """Find the directions at which a function of one or more directions is greatest.

    Every combination of the candidates is tried. Nelder and Mead's method then refines the best,
    moving each direction in the plane that touches the unit sphere there. For the least value,
    negate the function.

    Parameters
    ----------
    function : callable
        Takes one unit vector for each set of candidates, and returns a number.
    *candidates : array of shape (n, d)
        The unit vectors to start from, one set for each argument of `function`.
    step : float
        The refinement's first step, in radians.
    tolerance : float
        The refinement stops when the directions are settled to this many radians.
    max_calls : int, optional
        It also stops after this many calls of `function`.

    Returns
    -------
    directions : list of arrays
        The best unit vector for each argument.
    value : float
        The function's value there.

    Examples
    --------
    >>> grid = direction_grid(2, math.pi / 4)
    >>> (best,), value = maximize_over_directions(
    ...     lambda direction: direction @ [3, 4], grid, step=0.4, tolerance=1e-6
    ... )
    >>> best.round(3).tolist(), round(value, 6)
    ([0.6, 0.8], 5.0)
    """
    from scipy.optimize import minimize  # slow to import, and `directions_within` does not need it

    starts = max(itertools.product(*candidates), key=lambda directions: function(*directions))
    tangents = [_perpendiculars(start) for start in starts]
    ends = list(itertools.accumulate(map(len, tangents)))
    if not ends[-1]:  # In 1D there is nothing between the candidates.
        return list(starts), float(function(*starts))

    def turn(offsets: FloatArray) -> list[FloatArray]:
        return [
            _normalize(start + offsets[end - len(tangent) : end] @ tangent)
            for start, tangent, end in zip(starts, tangents, ends, strict=True)
        ]

    def cost(offsets: Any) -> float:
        return -function(*turn(offsets))

    simplex = step * np.eye(ends[-1] + 1, ends[-1], -1)
    options: Any = {
        "initial_simplex": simplex,
        "xatol": tolerance,
        "fatol": math.inf,
        "maxfev": max_calls,
    }
    best = minimize(cost, simplex[0], method="Nelder-Mead", options=options)
    return turn(best.x), -float(best.fun)


def worst_direction(harm: Callable[[FloatArray], float], error: Distribution) -> FloatArray:
    """Return the direction in which a shift, added to `error`, does the most `harm`.

    `harm` takes a unit vector. The search is made for a costly function: it starts from the error's
    principal axes and its mean, and stops at about 0.01 radians.
    """
    parts = error.parts()
    axes = np.linalg.svd(sum(part.weight * part.factor for part in parts))[0].T
    if error.dim == 1:
        return np.asarray(max((axes[0], -axes[0]), key=harm))
    if len(parts) == 1 and not (parts[0].uniform or parts[0].centres.any()):
        # Only a centred ellipse is sure to have its extremes on its axes.
        return np.asarray(max(axes, key=harm))
    mean = np.sum([part.weight * part.middles.mean(axis=0) for part in parts], axis=0)
    corners = [part.edges.sum(axis=1) for part in parts]  # where a box reaches furthest
    lines = [_normalize(line) for line in (*axes, mean, *corners) if np.any(line)]
    (direction,), _ = maximize_over_directions(
        harm,
        np.array([sign * line for line in lines for sign in (1, -1)]),
        step=_QUICK_STEP,
        tolerance=_QUICK_TOLERANCE,
        max_calls=_QUICK_MAX_CALLS,
    )
    return direction


def _perpendiculars(direction: FloatArray) -> FloatArray:
    """Return d - 1 unit vectors at right angles to the direction and to each other."""
    return np.linalg.svd(direction[np.newaxis])[2][1:]


def _normalize(vector: FloatArray) -> FloatArray:
    return vector / math.hypot(*vector)
