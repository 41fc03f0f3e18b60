"""Principal axes, from the factor and not the covariance, whose squares lose a thin axis."""

import math

import numpy as np

from truthgap._jit import unfused
from truthgap.model import FloatArray

_ROUNDING = 1e-15
_MOST_SWEEPS = 30  # two to four are usual


@unfused
def principal_axes(factors: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The sigmas of each (d, k) factor, and its axes as columns, by one-sided Jacobi rotations.

    Overwrites `factors`.
    """
    count, dim, _ = factors.shape
    sigmas, axes = np.zeros((count, dim)), np.zeros((count, dim, dim))
    for n in range(count):
        rows, widest = factors[n], 0.0
        for i in range(dim):
            axes[n, i, i] = 1.0
        for _ in range(_MOST_SWEEPS):
            turned = False
            for i in range(dim):
                for j in range(i):
                    turned |= _make_orthogonal(rows, axes[n], i, j)
            if not turned:
                break
        for i in range(dim):
            sigmas[n, i] = math.sqrt(_dot(rows, i, i))
            widest = max(widest, sigmas[n, i])
        for i in range(dim):
            if sigmas[n, i] < _ROUNDING * widest:
                sigmas[n, i] = 0.0
    return sigmas, axes


@unfused
def _make_orthogonal(rows: FloatArray, axes: FloatArray, i: int, j: int) -> bool:
    first, second, cross = _dot(rows, i, i), _dot(rows, j, j), _dot(rows, i, j)
    if abs(cross) <= _ROUNDING * math.sqrt(first) * math.sqrt(second):
        return False
    angle = math.atan(2 * cross / (first - second)) / 2
    cos, sin = math.cos(angle), math.sin(angle)
    for k in range(rows.shape[1]):
        x, y = rows[i, k], rows[j, k]
        rows[i, k], rows[j, k] = cos * x + sin * y, cos * y - sin * x
    for k in range(len(axes)):
        x, y = axes[k, i], axes[k, j]
        axes[k, i], axes[k, j] = cos * x + sin * y, cos * y - sin * x
    return True


@unfused
def _dot(rows: FloatArray, i: int, j: int) -> float:
    total = 0.0
    for k in range(rows.shape[1]):
        total += rows[i, k] * rows[j, k]
    return total
