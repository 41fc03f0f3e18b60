"""Deconvolution of a histogram of error lengths, by Efron's g-modelling.

On a grid, the log density of the real lengths is that of a Gaussian's length, plus a smooth curve
with a Gaussian prior. The Gaussian is isotropic about 0, unless `gaussian_shape` finds otherwise.
Fits with priors from rigid to loose are averaged by their evidence, so Gaussian data get a Gaussian
fit's efficiency and other data their own shape. Blunders lie where no smooth density reaches, and
`find_blunders` looks for them afterwards.

Throughout, a *cell* is an occupied bin of the observed histogram, and a *bin* one of the real
lengths.

References
----------
B. Efron, "Empirical Bayes deconvolution estimates", Biometrika 103, 2016.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from truthgap.model import FloatArray, IntArray

# The prior sizes of the curve, in log density: from none, which leaves the Gaussian, to nearly
# free. These and the two constants below were chosen on public logs; see docs/methods.md.
_PRIOR_SIZES = (0.0, 0.5, 2.0, 8.0, 32.0)
# The power on each fit's evidence. No fit is the truth, so none should take all the weight early.
_TEMPERING = 0.5
# The curve's spectrum falls as (1 + frequency^2) to this power.
_SPECTRAL_DECAY = -0.75
# The cosines that make up the curve. Higher ones would have almost no prior weight.
_N_COSINES = 24
# They span this many times the grid, so that the curve need not level off at the far end.
_COSINE_SPAN = 1.5
# The prior precision of the Gaussian's own coefficient, which leaves it all but free.
_GAUSSIAN_PRECISION = 0.01
# Every bin has this probability beside the smooth density's. A length that the density cannot
# explain is thus an outlier: it keeps its value, and does not pull on the fit.
_OUTLIER_PROBABILITY = 1e-30
# Newton's method stops when a step would gain less log likelihood than this.
_CONVERGED, _MAX_STEPS = 1e-3, 100
# Bins are about 3% wide in the tail, and their number is bounded for speed.
_BINS_PER_E_FOLD, _MIN_BINS, _MAX_BINS = 36, 128, 256
# Blunders are sought in bands of this width in log length, so a band ends at 1.65 times its start.
_BAND_WIDTH = 0.5
# The prior chance that a band holds blunders. With it, a lone length is a blunder if about one log
# in a thousand would get one as long from the noise, and may be one from about one log in thirty.
_BAND_PRIOR = 0.01
# A band's expected number of blunders is one of this many, even in log from 1 to half the rows.
_N_BLUNDER_COUNTS = 12
# A rival to the fitted density is plausible unless it loses this much log likelihood. It leaves
# this share of the rows to the fitted one, so that a few outliers do not rule it out.
_MAX_RIVAL_LOSS, _SHARE_BESIDE_RIVAL = 4, 0.02


class Grid(NamedTuple):
    """Bins that are even near `start`, and grow in proportion beyond `knee` from it."""

    start: float
    knee: float
    step: float
    n_bins: int

    @classmethod
    def between(cls, start: float, knee: float, stop: float) -> "Grid":
        """Return a grid that ends at `stop`."""
        span = math.asinh((stop - start) / knee)
        n_bins = min(max(_MIN_BINS, round(_BINS_PER_E_FOLD * span)), _MAX_BINS)
        return cls(start, knee, span / n_bins, n_bins)

    @property
    def edges(self) -> FloatArray:
        """The bins' edges."""
        return self._length_at(np.arange(self.n_bins + 1))

    @property
    def centres(self) -> FloatArray:
        """The bins' centres."""
        return self._length_at(np.arange(self.n_bins) + 0.5)

    def bin_of(self, lengths: FloatArray) -> np.ndarray:
        """Return each length's bin, or the nearest one."""
        position = np.arcsinh((lengths - self.start) / self.knee) / self.step
        return np.asarray(position.clip(0, self.n_bins - 1).astype(np.int64))

    def _length_at(self, position: ArrayLike) -> FloatArray:
        return np.asarray(self.start + self.knee * np.sinh(np.multiply(self.step, position)))


class Influence(NamedTuple):
    """How a mean over the cells' posteriors depends on the data and on the prior."""

    direct: FloatArray  # each cell's own posterior mean
    through_fit: FloatArray  # what each cell adds by moving the fitted density
    prior_variance: float  # which stands for the prior's bias
    slopes: FloatArray  # [group, bin]: in a term added to the group's log density, after a refit


class DensityFit(NamedTuple):
    """The fit under one prior."""

    log_evidence: float
    density: FloatArray  # each bin's probability
    posterior: FloatArray  # [cell, bin]
    smooth_posterior: FloatArray  # the same, less the chance of being an outlier
    basis: FloatArray  # [bin, coefficient], centred under the fitted density
    covariance: FloatArray  # of the coefficients
    prior_precisions: FloatArray

    def influence(
        self, counts: FloatArray, group_of_cell: IntArray, summands: FloatArray
    ) -> Influence:
        """Linearise the mean of `summands[group, bin]` over the cells' posteriors."""
        by_group = (group_of_cell == np.arange(len(summands))[:, np.newaxis]) * counts
        direct = np.einsum("cb,cb->c", self.posterior, summands[group_of_cell])
        expected = by_group @ self.smooth_posterior
        gradient = (expected * summands).sum(axis=0) - (counts * direct) @ self.smooth_posterior
        pull = self.covariance @ (gradient @ self.basis)
        move = self.basis @ pull  # of the log density
        through_fit = self.smooth_posterior @ move
        # A term in the log density acts on the posteriors, and is in part undone by the refit.
        slopes = expected * (summands + move) - np.outer(expected.sum(axis=1), self.density * move)
        slopes -= (by_group * (direct + through_fit)) @ self.smooth_posterior
        n = counts.sum()
        prior_variance = float(self.prior_precisions @ pull**2) / n**2
        return Influence(direct, through_fit, prior_variance, slopes / n)

    def stretch(self, grid: Grid) -> FloatArray:
        """Return the log density's derivative in the log of a factor on all real lengths."""
        radii = grid.centres
        per_log_length = np.log(self.density * radii / np.diff(grid.edges))
        return np.asarray(-np.gradient(per_log_length, radii) * radii)


class Blunders(NamedTuple):
    """The bands of real lengths that may hold blunders."""

    probabilities: FloatArray  # that each band holds any
    odds: FloatArray  # [band, cell]: if it does, that a row of this cell is one of them
    bands: FloatArray  # [band, bin]: 1 for the band's bins
    kernel: FloatArray

    def added_to(self, fit: DensityFit, min_probability: float) -> DensityFit:
        """Return the fit with the blunders of each band that is more probable than this."""
        chosen = self.probabilities > min_probability
        if not chosen.any():
            return fit
        odds, bands = self.odds[chosen], self.bands[chosen]
        chances = np.maximum(bands @ self.kernel.T, np.finfo(float).tiny)
        by_bin = (odds / chances).T @ bands * self.kernel
        total = 1 + by_bin.sum(axis=1, keepdims=True)
        return fit._replace(
            posterior=(fit.posterior + by_bin) / total,
            smooth_posterior=fit.smooth_posterior / total,
        )


def rival_posterior(
    kernel: FloatArray, counts: FloatArray, density: FloatArray, rival: FloatArray
) -> FloatArray | None:
    """Return the cells' posteriors under the densities `rival[cell, bin]`, if those are plausible.

    The other arguments are those of `fit_densities`, and its density.
    """
    joint = kernel * (rival + _SHARE_BESIDE_RIVAL * (density - rival) + _OUTLIER_PROBABILITY)
    chances = joint.sum(axis=1)
    loss = counts @ np.log(kernel @ (density + _OUTLIER_PROBABILITY) / chances)
    return joint / chances[:, np.newaxis] if loss < _MAX_RIVAL_LOSS else None


def find_blunders(
    grid: Grid, kernel: FloatArray, counts: FloatArray, density: FloatArray
) -> Blunders:
    """Weigh blunders against the noise's tail, as the cause of the longest errors.

    The smooth density gives far lengths next to no probability, so alone it would charge them all
    to the noise. Each band of lengths beyond it gets a Bayes factor for holding a share of the
    rows, averaged over that share. The arguments are those of `fit_densities`, and its density.
    """
    n = counts.sum()
    is_far = n * density[::-1].cumsum()[::-1] < 1  # The density expects no row from here on.
    numbers = np.where(is_far, (is_far.cumsum() - 1) * grid.step // _BAND_WIDTH, -1)
    bands = (numbers == np.arange(numbers.max() + 1)[:, np.newaxis]).astype(float)
    smooth = kernel @ (density + _OUTLIER_PROBABILITY)
    ratios = bands @ kernel.T / bands.sum(axis=1, keepdims=True) / smooth
    shares = np.geomspace(1 / max(n, 2), 0.5, _N_BLUNDER_COUNTS)
    odds = np.multiply.outer(shares / (1 - shares), ratios)  # [share, band, cell]
    log_factors = np.log1p(odds) @ counts + n * np.log1p(-shares)[:, np.newaxis]
    totals = np.logaddexp.reduce(log_factors, axis=0)
    probabilities = expit(logit(_BAND_PRIOR) + totals - math.log(len(shares)))
    of_share = np.exp(log_factors - totals)[..., np.newaxis] / (1 + odds)
    return Blunders(probabilities, (of_share * odds).sum(0) / of_share.sum(0), bands, kernel)


def fit_densities(
    grid: Grid,
    dim: int,
    kernel: FloatArray,
    counts: FloatArray,
    variance: float,
    log_shape: FloatArray | None,
) -> tuple[FloatArray, list[DensityFit]]:
    """Fit the density of the real lengths under each prior.

    Parameters
    ----------
    grid : Grid
        The bins of the real lengths.
    dim : int
        The number of axes.
    kernel : array of shape (cells, bins)
        The chance that a real length in each bin is observed in each cell.
    counts : array of shape (cells,)
        The independent observations in each cell.
    variance : float
        A first guess at the real error's variance on each axis.
    log_shape : array of shape (bins,) or None
        The log density of a biased or elliptical Gaussian's length, if the errors show one.

    Returns
    -------
    weights : array
        The fits' weights, which add up to 1.
    fits : list of DensityFit
    """
    radii, along = grid.centres, grid.step * (np.arange(grid.n_bins) + 0.5)
    span = _COSINE_SPAN * grid.step * grid.n_bins
    frequencies = np.arange(1, _N_COSINES + 1) * math.pi / span
    amplitudes = math.sqrt(2 / span) * (1 + frequencies**2) ** _SPECTRAL_DECAY
    gaussian, power_law = (radii - grid.start) ** 2 / (-2 * variance), 2 * along
    basis = np.column_stack(
        [gaussian, power_law, np.cos(np.outer(along, frequencies)) * amplitudes]
    )

    # With a coefficient of 1 on `gaussian`, this gives the isotropic density, or the shape's.
    log_base = (dim - 1) * np.log(radii) if log_shape is None else log_shape - gaussian
    log_base += np.log(np.diff(grid.edges))

    coefficients, fits = np.ones(1), []
    for size in _PRIOR_SIZES:  # Each fit starts from the one before.
        of_curve = np.full(_N_COSINES + 1, size**-2) if size else np.empty(0)
        precisions = np.append(_GAUSSIAN_PRECISION, of_curve)
        start = np.append(coefficients, np.zeros(len(precisions) - len(coefficients)))
        coefficients, fit = _maximise_posterior(
            log_base, basis[:, : len(precisions)], precisions, kernel, counts, start
        )
        fits.append(fit)
    log_evidence = np.array([fit.log_evidence for fit in fits])
    weights = np.exp(_TEMPERING * (log_evidence - log_evidence.max()))
    return weights / weights.sum(), fits


def _maximise_posterior(
    log_base: FloatArray,
    basis: FloatArray,
    precisions: FloatArray,
    kernel: FloatArray,
    counts: FloatArray,
    coefficients: FloatArray,
) -> tuple[FloatArray, DensityFit]:
    """Find the coefficients by Newton's method, and the evidence by Laplace's approximation."""

    def evaluate(coefficients: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """Return the log posterior, the density, and the chance of each cell."""
        logs = log_base + basis @ coefficients
        density = np.exp(np.maximum(logs - logs.max(), -300))  # Subnormal numbers are slow.
        density /= density.sum()
        chance = kernel @ (density + _OUTLIER_PROBABILITY)
        return float(counts @ np.log(chance) - precisions @ coefficients**2 / 2), density, chance

    log_posterior, density, chance = evaluate(coefficients)
    prior_sigmas = precisions**-0.5
    for _ in range(_MAX_STEPS):
        centred = basis - density @ basis
        scores = kernel @ (centred * density[:, np.newaxis]) / chance[:, np.newaxis]
        expected = (counts / chance) @ kernel * density
        surplus = expected.sum() * density - expected
        information = (centred.T * surplus) @ centred + (scores.T * counts) @ scores
        # The likelihood is not concave everywhere: make it curve down at least as the prior does.
        curvatures, axes = np.linalg.eigh(information * np.outer(prior_sigmas, prior_sigmas))
        curvatures, axes = np.maximum(np.abs(curvatures + 1), 1), axes * prior_sigmas[:, np.newaxis]
        covariance = (axes / curvatures) @ axes.T

        gradient = counts @ scores - precisions * coefficients
        step = covariance @ gradient
        # Halve the step until it improves the fit. If it becomes negligible first, the fit is done.
        while gradient @ step > _CONVERGED:
            trial = evaluate(coefficients + step)
            if trial[0] >= log_posterior:
                break
            step /= 2
        else:
            break
        coefficients, (log_posterior, density, chance) = coefficients + step, trial
    log_evidence = log_posterior - float(np.log(curvatures).sum()) / 2
    likelihoods = kernel / chance[:, np.newaxis]
    posterior = likelihoods * (density + _OUTLIER_PROBABILITY)
    return coefficients, DensityFit(
        log_evidence, density, posterior, likelihoods * density, centred, covariance, precisions
    )
