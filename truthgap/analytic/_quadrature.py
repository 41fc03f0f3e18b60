"""Quadrature rules: for a Student t's scale, for a smooth stretch of site, and an adaptive one."""

import math
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np
from numpy.polynomial import legendre

from truthgap.model import FloatArray, IntArray

_ELLIPSES = np.geomspace(0.02, 12, 40)  # logs of the sizes of Bernstein ellipses to try
_MOST_HALVINGS = 45


@lru_cache(maxsize=64)
def student_scales(df: float, tolerance: float) -> tuple[FloatArray, FloatArray]:
    """Scales and weights that make a t a mixture of Gaussians: trapezoids in log(chi^2 / df)."""
    shape, depth = df / 2, -math.log(tolerance)
    step = 2 * math.pi / (0.55 * depth + math.sqrt(2 * depth * shape))
    reach = (depth / shape + math.sqrt(2 * depth / shape)) // step + 1
    logs = step * np.arange(-reach, reach + 1)
    log_density = shape * (logs - np.expm1(logs))
    kept = log_density > -depth
    scales, weights = np.exp(-logs[kept] / 2), np.exp(log_density[kept])
    # The widest stands for the geometric series beyond it, which near df = 1 is most of the mean.
    weights[0] /= -math.expm1(-shape * step)
    if df > 1:
        scales[0] *= math.expm1(-shape * step) / math.expm1((0.5 - shape) * step)
    return scales, weights / weights.sum()


def gauss_orders(lengths: FloatArray, tolerances: FloatArray) -> FloatArray:
    """The Gauss nodes that suffice for a share blurred by a Gaussian, over `lengths` sigmas.

    Such a function is at most exp(y^2 / 2) at y sigmas off the real axis, which bounds the error.
    """
    growth = (lengths[..., np.newaxis] / 2 * np.sinh(_ELLIPSES)) ** 2 / 2
    needed = (growth - np.log(tolerances)[..., np.newaxis]) / (2 * _ELLIPSES)
    orders: FloatArray = np.ceil(needed.min(axis=-1))
    return orders


@cache
def gauss(order: int) -> tuple[FloatArray, FloatArray]:
    """Gauss-Legendre nodes and weights on (0, 1)."""
    nodes, weights = legendre.leggauss(order)
    return (nodes + 1) / 2, weights / 2


def adaptive(
    integrand: Callable[[IntArray, FloatArray], FloatArray], breaks: FloatArray, tolerance: float
) -> FloatArray:
    """One integral for each row of sorted `breaks`, halving panels until each meets the tolerance.

    `integrand(rows, points)` is called for all the open panels of all the rows at once. It gives a
    row for each of several functions, and only the first is held to the tolerance.
    """
    nodes, rules = _kronrod()
    widths = np.diff(breaks)
    rows, panels = np.nonzero(widths)
    starts, widths = breaks[rows, panels], widths[rows, panels]
    settled_rows, settled = [], []
    for _ in range(_MOST_HALVINGS):  # by then a panel is too narrow to matter
        points = starts[:, np.newaxis] + widths[:, np.newaxis] * nodes
        values = integrand(rows.repeat(len(nodes)), points.ravel()).reshape(-1, *points.shape)
        fine, coarse = np.moveaxis(values @ rules, 2, 0)
        # Kronrod's rule has over one and a half times the digits of Gauss's.
        gap, spread = np.abs(fine[0] - coarse[0]), np.ptp(values[0], axis=1)
        rough = (widths * gap > tolerance) & (widths * gap**1.5 > tolerance * np.sqrt(spread) / 10)
        settled_rows.append(rows[~rough])
        settled.append((fine * widths)[:, ~rough])
        if not rough.any():
            break
        rows, starts, widths = rows[rough], starts[rough], widths[rough] / 2
        starts = np.concatenate([starts, starts + widths])
        rows, widths = np.tile(rows, 2), np.tile(widths, 2)
    rows = np.concatenate(settled_rows)
    return np.array([np.bincount(rows, each, len(breaks)) for each in np.hstack(settled)])


@cache
def _kronrod(order: int = 7) -> tuple[FloatArray, FloatArray]:
    """Kronrod's nodes on (0, 1), with his weights and those of the Gauss rule within as columns."""
    points, weights = legendre.leggauss(2 * order)
    basis = legendre.legvander(points, order + 1)
    moments = (basis[:, :-1].T * weights * basis[:, order]) @ basis
    stieltjes = np.append(np.linalg.solve(moments[:, :-1], -moments[:, -1]), 1.0)
    inner, coarse = gauss(order)
    nodes = np.append(inner, (legendre.legroots(stieltjes).real + 1) / 2)
    fine = np.linalg.inv(legendre.legvander(2 * nodes - 1, 2 * order))[0]
    return nodes, np.column_stack([fine, np.pad(coarse, (0, order + 1))])
