"""The mean and quantiles of one Gaussian that grows with a size, each in one compiled call.

A correction asks for dozens of these, and the general way spends most of its time in Python.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numba.extending import register_jitable

from truthgap._jit import unfused
from truthgap.analytic._axes import principal_axes
from truthgap.analytic._search import search
from truthgap.analytic._transform import means, rough_quantile, summed_tail
from truthgap.model import FloatArray, Part, Statistic

_normal_quantile = NormalDist().inv_cdf
register_jitable(error_model="numpy")(search)


class Single:
    """The sum of the `fixed` Gaussians, with a multiple of `growing` added to the first."""

    def __init__(self, growing: Part, fixed: Sequence[Part]) -> None:
        self._centres = np.array([sum(part.centres[0] for part in fixed), growing.centres[0]])
        factor = np.concatenate([part.factor for part in fixed], axis=1)
        self._factors = np.array([factor, np.zeros_like(factor)])
        self._factors[1, :, : growing.factor.shape[1]] = growing.factor

    def statistic(self, wanted: Statistic, size: float) -> float:
        """NaN for what is left to the general way."""
        if wanted.kind == "mean":
            return _mean(float(size), self._centres, self._factors)
        if wanted.kind == "quantile":
            z = _normal_quantile(wanted.level)
            return _quantile(wanted.level, z, float(size), self._centres, self._factors)
        return math.nan


@unfused
def _mean(size: float, centres: FloatArray, factors: FloatArray) -> float:
    _, centre, sigmas = _terms(size, centres, factors)
    return float(means(centre, sigmas)[0])


@unfused
def _quantile(
    level: float, z: float, size: float, centres: FloatArray, factors: FloatArray
) -> float:
    terms = weight, centre, sigmas = _terms(size, centres, factors)
    for sigma in sigmas[0]:
        if not sigma:  # Some errors may have one exact size.
            return math.nan
    return search(_tail, terms, level, rough_quantile(z, weight, centre, sigmas))


@register_jitable  # type: ignore[untyped-decorator]
def _tail(
    terms: tuple[FloatArray, FloatArray, FloatArray], radius: float, upper: bool
) -> tuple[float, float, float]:
    """Not a kernel, because code that hands on a kernel cannot be cached."""
    return summed_tail(radius, upper, *terms)


@unfused
def _terms(
    size: float, centres: FloatArray, factors: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    _, dim, columns = factors.shape
    factor, centre = np.zeros((1, dim, columns)), np.zeros((1, dim))
    for i in range(dim):
        for k in range(columns):
            factor[0, i, k] = factors[0, i, k] + size * factors[1, i, k]
    sigmas, axes = principal_axes(factor)
    for i in range(dim):
        for k in range(dim):
            centre[0, k] += (centres[0, i] + size * centres[1, i]) * axes[0, i, k]
    return np.ones(1), centre, sigmas
