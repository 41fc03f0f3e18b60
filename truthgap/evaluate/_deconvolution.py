"""The distribution of real error lengths behind a histogram of blurred ones.

On a grid, the log density is that of a round Gaussian's length plus a smooth curve with a Gaussian
prior (Efron, Biometrika 103, 2016). Fits with priors from rigid to loose are averaged by their
evidence, so Gaussian data get a Gaussian's efficiency and other data their own shape.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from truthgap.model import FloatArray

_LOOSENESS = (0.0, 0.5, 2.0, 8.0, 32.0)  # the curve's prior size, in log density
_TEMPER = 0.5  # on the evidence: no fit is the truth, so none should take all the weight early
_WAVES, _MOST_STEPS = 24, 100


class Grid(NamedTuple):
    """Bins that are even near `start` and grow in proportion beyond `knee` from it."""

    start: float
    knee: float
    step: float
    bins: int

    @classmethod
    def spanning(cls, start: float, knee: float, stop: float) -> "Grid":
        span = math.asinh((stop - start) / knee)
        bins = min(max(128, round(36 * span)), 256)
        return cls(start, knee, span / bins, bins)

    def at(self, places: ArrayLike) -> FloatArray:
        return np.asarray(self.start + self.knee * np.sinh(np.multiply(self.step, places)))

    @property
    def edges(self) -> FloatArray:
        return self.at(np.arange(self.bins + 1))

    @property
    def radii(self) -> FloatArray:
        return self.at(np.arange(self.bins) + 0.5)

    def place(self, lengths: FloatArray) -> FloatArray:
        return np.asarray(np.arcsinh((lengths - self.start) / self.knee) / self.step)


class Fit(NamedTuple):
    """One prior's fit. A cell is a bin of the histogram, and k a bin of the real error."""

    evidence: float
    posterior: FloatArray  # [cell, k]
    terms: FloatArray  # [k, coefficient], centred under the fitted density
    covariance: FloatArray  # of the coefficients
    prior: FloatArray  # their prior precisions

    def influence(self, counts: FloatArray, h: FloatArray) -> tuple[FloatArray, FloatArray, float]:
        """For the mean of `h[cell, k]` over the posteriors: each cell's own part, what the cell
        adds by moving the fit, and the variance that stands for the prior's bias."""
        weighted = self.posterior * h
        own, scores = weighted.sum(axis=1), self.posterior @ self.terms
        pull = self.covariance @ (counts @ weighted @ self.terms - (counts * own) @ scores)
        return own, scores @ pull, float(self.prior @ pull**2) / counts.sum() ** 2


def deconvolve(
    grid: Grid, dim: int, blur: FloatArray, counts: FloatArray, variance: float
) -> tuple[FloatArray, list[Fit]]:
    """Weights and fits. `blur[cell, k]` is a chance, and `variance` a first guess for each axis."""
    fits = list(_fits(grid, dim, blur, counts, variance))
    evidence = np.array([fit.evidence for fit in fits])
    weights = np.exp(_TEMPER * (evidence - evidence.max()))
    return weights / weights.sum(), fits


def _fits(
    grid: Grid, dim: int, blur: FloatArray, counts: FloatArray, variance: float
) -> Iterator[Fit]:
    radii, along = grid.radii, grid.step * (np.arange(grid.bins) + 0.5)
    base = np.log(radii ** (dim - 1) * np.diff(grid.edges))
    # Cosines of a longer span, so that the curve need not level off at the far end.
    span = 1.5 * grid.step * grid.bins
    rates = np.arange(1, _WAVES + 1) * math.pi / span
    waves = np.cos(np.outer(along, rates)) * math.sqrt(2 / span) * (1 + rates**2) ** -0.75
    terms = np.column_stack([(radii - grid.start) ** 2 / (-2 * variance), 2 * along, waves])
    coefficients = np.ones(1)
    for looseness in _LOOSENESS:
        prior = np.append(0.01, np.full(_WAVES + 1, looseness**-2) if looseness else [])
        start = np.append(coefficients, np.zeros(len(prior) - len(coefficients)))
        coefficients, fit = _most_likely(base, terms[:, : len(prior)], prior, blur, counts, start)
        yield fit


def _most_likely(
    base: FloatArray,
    terms: FloatArray,
    prior: FloatArray,
    blur: FloatArray,
    counts: FloatArray,
    coefficients: FloatArray,
) -> tuple[FloatArray, Fit]:
    """Newton's method, and then Laplace's approximation for the evidence."""

    def tried(coefficients: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        logs = base + terms @ coefficients
        density = np.exp(np.maximum(logs - logs.max(), -300))
        density /= density.sum()
        seen = blur @ density
        return float(counts @ np.log(seen) - prior @ coefficients**2 / 2), density, seen

    height, density, seen = tried(coefficients)
    unit = prior**-0.5
    for _ in range(_MOST_STEPS):
        posterior, centred = blur * density / seen[:, np.newaxis], terms - density @ terms
        scores = posterior @ centred
        surplus = counts.sum() * density - counts @ posterior
        information = (centred.T * surplus) @ centred + (scores.T * counts) @ scores
        # The likelihood is not concave everywhere: make it curve down at least as the prior does.
        curvatures, axes = np.linalg.eigh(information * np.outer(unit, unit))
        curvatures, axes = np.maximum(np.abs(curvatures + 1), 1), axes * unit[:, np.newaxis]
        covariance = (axes / curvatures) @ axes.T
        slope = counts @ scores - prior * coefficients
        step = covariance @ slope
        while slope @ step > 1e-3 and (better := tried(coefficients + step))[0] < height:
            step /= 2
        if not slope @ step > 1e-3:
            break
        coefficients, (height, density, seen) = coefficients + step, better
    evidence = height - float(np.log(curvatures).sum()) / 2
    return coefficients, Fit(evidence, posterior, centred, covariance, prior)
