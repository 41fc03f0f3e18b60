"""The marking error in each row, and how it blurs the length of an error."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import exprel, i0e

from truthgap.analytic import student_scales
from truthgap.model import Distribution, FloatArray, InputError

_ROUND_ENOUGH = 1.02  # the ratio of variances
_ROUNDED_ROWS = 16_000  # copies of the rows in all, over which added noise averages out
_triangle = lru_cache(maxsize=8)(np.triu_indices)


@dataclass(frozen=True, eq=False)
class Noise:
    """Row i has a centred Gaussian of `covariance`, times `sizes[i]`, times one of `scales`.

    The scale is picked by `shares`. The rows hold `marks` independent draws between them.
    """

    covariance: FloatArray
    sizes: FloatArray
    marks: float
    scales: FloatArray
    shares: FloatArray

    @classmethod
    def of(
        cls, marking: Distribution, matrix: FloatArray, sizes: FloatArray, marks: float
    ) -> "tuple[Noise, FloatArray]":
        """The noise in `matrix @ marking`, and the bias that goes with it."""
        first, *others = marking.parts()
        centre, factor = first.centres[0], matrix @ first.factor
        if not others and len(first.centres) == 1 and first.df == math.inf:
            return cls(factor @ factor.T, sizes, marks, np.ones(1), np.ones(1)), matrix @ centre
        scales, shares = [], []
        for part in marking.parts():
            variances = np.linalg.eigvalsh(part.factor @ part.factor.T)
            if (part.centres != centre).any() or variances[-1] > 1.2 * variances[0]:
                raise InputError(
                    "the marking error must be a Gaussian, or else round about one centre, as a "
                    "Student t or a mixture of round errors is"
                )
            heavy = part.df < math.inf
            widths, weights = student_scales(part.df, 1e-4) if heavy else np.ones((2, 1))
            scales.append(widths * math.sqrt(variances.mean()))
            shares.append(weights * part.weight)
        every = np.concatenate(scales), np.concatenate(shares)
        stretch = np.square(matrix).sum() / marking.dim  # A map's axes differ too little to matter.
        return cls(stretch * np.eye(marking.dim), sizes, marks, *every), matrix @ centre

    @property
    def power(self) -> float:
        """The mean square length, at size 1."""
        return float(self.covariance.trace() * (self.shares @ self.scales**2))

    @property
    def power_spread(self) -> float:
        """The relative standard error of the mean square length of the marks."""
        shape = 1 + 2 * np.square(self.covariance).sum() / self.covariance.trace() ** 2
        tails = (self.shares @ self.scales**4) / (self.shares @ self.scales**2) ** 2
        return math.sqrt((shape * tails - 1) / self.marks)

    def made_round(self, errors: FloatArray, seed: int) -> tuple[FloatArray, FloatArray]:
        """Lengths [copy, row] whose noise is round, and each row's sigma.

        More noise on the narrow axes makes an ellipse round, whatever the real error's shape.
        """
        variances, axes = np.linalg.eigh(self.covariance)
        if variances[-1] <= _ROUND_ENOUGH * variances[0]:
            return lengths(errors)[np.newaxis], self.sizes * math.sqrt(variances.mean())
        turned, (count, dim) = errors @ axes, errors.shape
        pairs = min(math.ceil(_ROUNDED_ROWS / 2 / count), 64)
        added = np.random.default_rng(seed).standard_normal((pairs, count, dim))
        added *= np.sqrt(variances[-1] - variances) * self.sizes[:, np.newaxis]
        copies = np.concatenate([lengths(turned + added), lengths(turned - added)])
        return copies, self.sizes * math.sqrt(variances[-1])

    def blur(self, sigma: float, radii: FloatArray, widths: FloatArray) -> FloatArray:
        """[j, k]: the chance that a real error of `radii[k]` is seen in bin j, in round noise."""
        dim, seen = len(self.covariance), radii[:, np.newaxis]
        chances, kernel = np.zeros((2, len(radii), len(radii)))
        j, k = _triangle(len(radii))  # The kernel is symmetric, and Bessel functions are dear.
        products, squares = radii[j] * radii[k], (radii[j] - radii[k]) ** 2
        for scale, share in zip(self.scales, self.shares, strict=True):
            variance = max(sigma * scale, 1e-3 * widths[0]) ** 2
            falling = np.exp(np.maximum(squares / (-2 * variance), -200))
            kernel[j, k] = kernel[k, j] = _OVER_DIRECTIONS[dim](products / variance) * falling
            density = kernel * (seen ** (dim - 1) * widths[:, np.newaxis])
            chances += share * density / density.sum(axis=0)
        return chances


# The mean of exp(x (cos - 1)) over directions, which gives the folded normal, Rice and its 3D kin.
_OVER_DIRECTIONS: dict[int, Callable[[FloatArray], FloatArray]] = {
    1: lambda x: 1 + np.exp(-2 * x),
    2: i0e,
    3: lambda x: exprel(-2 * x),
}


def lengths(vectors: FloatArray) -> FloatArray:
    return np.asarray(np.sqrt(np.einsum("...i,...i", vectors, vectors)))
