"""Searches on a costly curve that may turn: all of its roots, and its extremes over angles."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.optimize import brentq, minimize, minimize_scalar
from scipy.optimize.elementwise import find_root

from truthgap.model import FloatArray

Curve = Callable[[float], float]

_ROUNDING = 1e-13
_DEGREE = 24
_ANGLE_STEP = math.pi / 8


def roots(curve: Curve, targets: FloatArray, scale: float) -> FloatArray:
    """Each x > 0 with `curve(x) == target`: a column for each target, NaN for a missing root.

    The curve must grow without bound, and turn only within a few times `scale`.
    """
    curve = cache(curve)  # Each search starts from the knots.
    knots, found = _knots(curve, targets, scale), []
    start, least, greatest = knots[0][1], float(targets.min()), float(targets.max())
    for (left, at_left), (right, at_right) in itertools.pairwise(knots):
        if max(at_left, at_right) < least or min(at_left, at_right) > greatest:
            continue
        inside = (targets > min(at_left, at_right)) & (targets < max(at_left, at_right))
        inside |= targets == at_right
        # Until the curve leaves its starting value, a target at that value has its root at 0.
        if abs(at_left - start) <= _ROUNDING * start:
            inside &= np.abs(targets - start) > _ROUNDING * start
        if inside.any():
            found.append(np.full_like(targets, np.nan))
            found[-1][inside] = _crossings(curve, targets[inside], left, right)
    return np.array(found or [np.full_like(targets, np.nan)])


def values(curve: Curve, x: FloatArray) -> FloatArray:
    """The curve at each x > 0, octave by octave, and NaN at NaN."""
    y, octaves = np.full_like(x, np.nan), np.floor(np.log2(x))
    for octave in np.unique(octaves[x > 0]):
        inside = octaves == octave
        fit = _polynomial(curve, 2**octave, 2 ** (octave + 1), uses=int(inside.sum()))
        y[inside] = fit(x[inside]) if fit else [curve(one) for one in x[inside]]
    return y


def extreme(figure: Callable[[Sequence[float]], float], spans: Sequence[float], sign: int) -> float:
    """The largest (sign 1) or smallest (-1) figure over angles, each from 0 to its span."""

    def cost(angles: Any) -> float:
        return -sign * figure(tuple(angles))

    step = _ANGLE_STEP * len(spans)
    grid = itertools.product(*(np.arange(0, span, step).tolist() for span in spans))
    start = np.array(min(grid, key=cost))
    simplex = start + step / 2 * np.eye(len(spans) + 1, len(spans), -1)
    options: Any = {"initial_simplex": simplex, "xatol": 1e-5, "fatol": math.inf}
    best = minimize(cost, start, method="Nelder-Mead", options=options)
    return -sign * float(best.fun)


def _knots(curve: Curve, targets: FloatArray, scale: float) -> list[tuple[float, float]]:
    """Points of the curve between which it only rises or only falls, up to the last target."""
    x, y = [0.0, scale / 16], [curve(0.0), curve(scale / 16)]
    while x[-1] < 4 * scale or y[-1] <= max(targets.max(), y[-2]):
        x.append(x[-1] * (math.sqrt(2) if scale / 4 <= x[-1] < 2 * scale else 2))
        y.append(curve(x[-1]))
    turns = [
        (x[i - 1], x[i + 1], math.copysign(1, y[i + 1] - y[i]))
        for i in range(1, len(x) - 1)
        if (y[i] > y[i - 1]) != (y[i + 1] > y[i])
    ]
    if targets.min() <= y[0] < y[1]:  # just below the median, the dip is narrow and next to 0
        turns.append((0.0, x[1], 1.0))
    knots = dict(zip(x, y, strict=True))
    for left, right, sign in turns:
        at, value = _turn(curve, left, right, sign)
        if abs(value - y[0]) > _ROUNDING * y[0]:
            knots[at] = value
    return sorted(knots.items())


def _turn(curve: Curve, left: float, right: float, sign: float) -> tuple[float, float]:
    best = minimize_scalar(
        lambda x: sign * curve(x),
        bounds=(left, right),
        method="bounded",
        options={"xatol": 1e-7 * right},
    )
    return float(best.x), sign * float(best.fun)


def _crossings(curve: Curve, targets: FloatArray, left: float, right: float) -> FloatArray:
    found = np.full_like(targets, np.nan)
    if fit := _polynomial(curve, left, right, uses=8 * len(targets)):  # about 8 steps to a root

        def miss(x: FloatArray, *target: FloatArray) -> Any:
            return fit(x) - target[0]

        found = find_root(miss, (left, right), args=(targets,)).x
    for i in np.flatnonzero(np.isnan(found)):
        found[i] = brentq(
            lambda x, y: curve(x) - y, left, right, (targets[i],), xtol=1e-15 * right, rtol=1e-13
        )
    return found


def _polynomial(curve: Curve, left: float, right: float, *, uses: int) -> Chebyshev | None:
    """A cheap stand-in for the curve, if it would pay and follows the curve closely enough."""
    if uses < 2 * _DEGREE:
        return None
    fit = Chebyshev.interpolate(np.vectorize(curve), _DEGREE, (left, right))
    return fit if np.abs(fit.coef[-3:]).max() < 1e-10 * abs(fit.coef[0]) else None
