"""The marking error in each row of a log, and what it does to the length of an error."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import chdtr, chdtrc, exprel, i0e

from truthgap.analytic import student_scales
from truthgap.inference.deconvolution import Grid
from truthgap.inference.draws import (
    N_DRAWS,
    closeness,
    compass,
    draw_real_errors,
    find_peak,
    lengths,
    mean_of,
    quantile_of,
    thin,
    weighted_draws,
    with_parts,
)
from truthgap.inference.scale_mixture import as_scale_mixture, fit_scales, once_isotropic
from truthgap.model import Distribution, FloatArray, Part

# Up to this ratio of its variances, a Gaussian is treated as isotropic.
_ISOTROPIC = 1.02
# The same for the parts of a mixture or a Student t, which are made isotropic less exactly.
_NEARLY_ISOTROPIC = 1.2
# The accuracy with which a Student t is written as a mixture of Gaussians.
_STUDENT_ACCURACY = 1e-4
# A length that the noise reaches in only this share of whole logs is beyond its reach.
_CHANCE_BEYOND_REACH = 1e-3
# A mixture's narrow scale is the one that this share of its draws do not exceed.
_NARROW_SHARE = 0.1
# Noise of over this many times the narrow scale says next to nothing of errors of that scale.
MAX_SPREAD = 3
# Noise that is added to make an ellipse isotropic is averaged over copies of the rows: this many
# rows in all, in at most this many antithetic pairs of copies.
_COPIED_ROWS, _MAX_PAIRS_OF_COPIES = 16_000, 64
# Any number. It keeps that noise apart from synthetic errors that were drawn with the same seed.
_OWN_STREAM = 210_613_614
# Noise never moves a length by more than 20 sigma, whose square over 2 is this.
_MAX_EXPONENT = 200
# Closeness is measured at this many times the noise's narrow sigma. For Gaussian noise it then
# detects a small real error 98% as well as the mean square does.
_CLOSENESS_WIDTH = 2
# The mixture beside the draws is only a rough guide, so it is fitted in this few steps.
_N_ROUGH_STEPS = 50
# The draws end sooner than the model may: a Gaussian's at 4 sigma, where its reach is about 6.
_REACH_IN_LONGEST_DRAWS = 1.5
# A real length takes its directions from this many draws of about that length, out of `N_DRAWS`.
_N_DIRECTIONS = 250
# The kernel has a draw of the noise for each row, from `N_DRAWS` up to this many, for speed.
_MAX_DRAWS = 32_000
# The draws may miss a bin that a row is seen in, so any length stays as it is with this chance.
_CHANCE_UNMOVED = 1e-9

# The mean of exp(x (cos a - 1)) over all directions a, by dimension and up to a factor. It gives
# the folded normal distribution in 1D, Rice's in 2D, and the noncentral chi in 3D.
_OVER_DIRECTIONS: dict[int, Callable[[FloatArray], FloatArray]] = {
    1: lambda x: 1 + np.exp(-2 * x),
    2: i0e,
    3: lambda x: exprel(-2 * x),
}
_upper_triangle = lru_cache(maxsize=8)(np.triu_indices)


def _is_isotropic_about(centre: FloatArray, part: Part) -> bool:
    variances = np.linalg.eigvalsh(part.factor @ part.factor.T)
    is_round = not part.uniform and variances[-1] <= _NEARLY_ISOTROPIC * variances[0]
    return bool(is_round and (part.centres == centre).all())


def _student_with_far_tail(df: float, n_marks: float) -> tuple[FloatArray, FloatArray]:
    """Return a Student t's scales and weights, with the widest split up into a far tail."""
    scales, weights = student_scales(df, _STUDENT_ACCURACY)
    far_scales, far_weights = student_scales(df, _CHANCE_BEYOND_REACH / max(n_marks, 10))
    far = np.append(0, far_weights.cumsum()[:-1]) < weights[0]
    shares = np.diff(np.minimum(far_weights.cumsum()[far], weights[0]), prepend=0)
    return np.append(far_scales[far], scales[1:]), np.append(shares, weights[1:])


@dataclass(frozen=True, eq=False)
class Noise:
    """The centred part of a marking error, as a scale mixture of Gaussians.

    Row i has a Gaussian of `covariance`, times `row_scales[i]`, times one of `scales`.

    Attributes
    ----------
    covariance : array of shape (d, d)
    row_scales : array of shape (n,)
        Each row's own factor on the noise.
    n_marks : float
        The number of independent draws of the noise, which is below n if rows share marks.
    scales, weights : arrays
        The mixture's factors and their probabilities. A Gaussian has one of each.
    """

    covariance: FloatArray
    row_scales: FloatArray
    n_marks: float
    scales: FloatArray
    weights: FloatArray

    @classmethod
    def from_marking(
        cls,
        marking: Distribution,
        matrix: FloatArray,
        row_scales: FloatArray,
        n_marks: float,
        errors: FloatArray,
    ) -> "tuple[Noise, FloatArray]":
        """Split `matrix @ marking` into its noise and its bias, as far out as `errors` go."""
        marking = with_parts(marking)
        first, *others = marking.parts()
        centre = first.centres[0]
        if not others and len(first.centres) == 1 and first.df == math.inf and not first.uniform:
            factor = matrix @ first.factor
            noise = cls(factor @ factor.T, row_scales, n_marks, np.ones(1), np.ones(1))
            return noise, matrix @ centre

        if not all(_is_isotropic_about(centre, part) for part in marking.parts()):
            if found := as_scale_mixture(marking):
                noise = cls(matrix @ found[0] @ matrix.T, row_scales, n_marks, *found[1:])
            else:
                noise = DrawnNoise.from_draws(marking, matrix, row_scales, n_marks)
            return noise, matrix @ mean_of(marking)

        scales, weights = [], []
        for part in marking.parts():
            variances = np.linalg.eigvalsh(part.factor @ part.factor.T)
            own_scales, own_weights = np.ones(1), np.ones(1)
            if part.df < math.inf:
                own_scales, own_weights = student_scales(part.df, _STUDENT_ACCURACY)
                widest = row_scales * own_scales.max() * math.sqrt(variances.mean())
                if (lengths(errors) > widest).any():  # The tail out there needs further scales.
                    own_scales, own_weights = _student_with_far_tail(part.df, n_marks)
            scales.append(own_scales * math.sqrt(variances.mean()))
            weights.append(own_weights * part.weight)
        # A map's axes differ too little to matter here, so their mean stretch serves for all.
        covariance = np.square(matrix).sum() / marking.dim * np.eye(marking.dim)
        noise = cls(
            covariance, row_scales, n_marks, np.concatenate(scales), np.concatenate(weights)
        )
        return noise, matrix @ centre

    @property
    def power(self) -> float:
        """The mean square length in a row of scale 1."""
        return float(self.covariance.trace() * (self.weights @ self.scales**2))

    @property
    def mean_power(self) -> float:
        """The mean square length over the rows."""
        return self.power * float(np.mean(self.row_scales**2))

    @property
    def power_relative_se(self) -> float:
        """The standard error of `n_marks` draws' mean square length, as a share of `power`."""
        from_shape = 1 + 2 * np.square(self.covariance).sum() / self.covariance.trace() ** 2
        from_tails = (self.weights @ self.scales**4) / (self.weights @ self.scales**2) ** 2
        return math.sqrt((from_shape * from_tails - 1) / self.n_marks)

    @property
    def narrow_scale(self) -> float:
        """The scale of the mixture's more precise draws."""
        order = np.argsort(self.scales)
        return float(self.scales[order[self.weights[order].cumsum().searchsorted(_NARROW_SHARE)]])

    @property
    def narrow_width(self) -> float:
        """The width at which closeness best shows a small real error."""
        scale = self.narrow_scale or self.core[1]
        return _CLOSENESS_WIDTH * scale * math.sqrt(self.covariance.diagonal().mean())

    @cached_property
    def peak(self) -> FloatArray:
        """The point from which closeness is measured, in a row of scale 1."""
        return np.zeros(len(self.covariance))

    @cached_property
    def core(self) -> tuple[float, float]:
        """The share of the draws that are typical, and their rms scale.

        That is all of them, unless wide draws swamp the rms.
        """
        limit, rms = MAX_SPREAD * self.narrow_scale, math.sqrt(self.weights @ self.scales**2)
        if rms <= limit or not limit:
            return 1.0, rms
        weights = self.weights * (self.scales <= limit)
        return float(weights.sum()), math.sqrt(weights @ self.scales**2 / weights.sum())

    @cached_property
    def reach(self) -> float:
        """The length that the noise hardly ever exceeds in a whole log, in a row of scale 1."""
        sigmas = self.scales * math.sqrt(np.linalg.eigvalsh(self.covariance)[-1])
        weights, sigmas = self.weights[sigmas > 0], sigmas[sigmas > 0]
        candidates = sigmas.max() * np.geomspace(1e-3, 10, 200)  # 5% apart

        def is_beyond(length: float) -> bool:
            chance = chdtrc(len(self.covariance), (length / sigmas) ** 2) @ weights
            return bool(chance * self.n_marks < _CHANCE_BEYOND_REACH)

        return float(candidates[bisect_left(candidates, True, key=is_beyond)])

    def mean_closeness(self, width: float) -> float:
        """Return the mean of exp(-length^2 / (2 width^2)) in a row of scale 1."""
        return float(self.max_closeness(width, np.zeros(1))[0])

    def max_closeness(self, width: float, real_lengths: FloatArray) -> FloatArray:
        """Return the most that `mean_closeness` can be once errors of these lengths are added."""
        variances = np.outer(self.scales**2, np.linalg.eigvalsh(self.covariance))
        alone = self.weights * np.prod(1 + variances / width**2, axis=1) ** -0.5
        exponents = np.divide.outer(real_lengths**2, -2 * (width**2 + variances[:, -1]))
        return np.asarray(np.exp(exponents) @ alone)

    def make_isotropic(self, errors: FloatArray, seed: int) -> tuple[FloatArray, FloatArray]:
        """Add noise along the narrow axes, so that the noise in the errors becomes isotropic.

        This holds whatever the real error's shape. The added noise averages out over copies.
        For a mixture, the sum is isotropic in its covariance, and nearly so in its tails.

        Returns
        -------
        lengths : array of shape (copies, n)
        sigmas : array of shape (n,)
            The sigma of each row's noise, before `scales`.
        """
        variances, axes = np.linalg.eigh(self.covariance)
        if variances[-1] <= _ISOTROPIC * variances[0]:
            return lengths(errors)[np.newaxis], self.row_scales * math.sqrt(variances.mean())
        rotated, (n, dim) = errors @ axes, errors.shape
        n_pairs = min(math.ceil(_COPIED_ROWS / 2 / n), _MAX_PAIRS_OF_COPIES)
        random = np.random.default_rng([seed, _OWN_STREAM])
        added = random.standard_normal((n_pairs, n, dim))
        if len(self.scales) > 1:
            added *= random.choice(self.scales, (n_pairs, n, 1), p=self.weights)
        added *= np.sqrt(variances[-1] - variances) * self.row_scales[:, np.newaxis]
        copies = np.concatenate([lengths(rotated + added), lengths(rotated - added)])
        return copies, self.row_scales * math.sqrt(variances[-1])

    @cached_property
    def _isotropic_mixture(self) -> tuple[FloatArray, FloatArray]:
        """The scales and weights of the noise after `make_isotropic`."""
        variances = np.linalg.eigvalsh(self.covariance).clip(0)
        if len(self.scales) == 1 or variances[-1] <= _ISOTROPIC * variances[0]:
            return self.scales, self.weights
        return once_isotropic(variances, self.scales, self.weights)

    def kernel(self, sigma: float, grid: Grid) -> FloatArray:
        """Return the chance [j, k] that a real length in bin k is observed in bin j.

        `sigma` is one of those from `make_isotropic`.
        """
        dim, radii, widths = len(self.covariance), grid.centres, np.diff(grid.edges)
        volumes = (radii ** (dim - 1) * widths)[:, np.newaxis]
        chances = np.zeros((len(radii), len(radii)))
        j, k = _upper_triangle(len(radii))  # Half of the Bessel functions, which are slow.
        mirrored = np.empty(chances.shape, np.intp)
        mirrored[j, k] = mirrored[k, j] = np.arange(len(j))
        products, squared_distances = radii[j] * radii[k], (radii[j] - radii[k]) ** 2
        for scale, weight in zip(*self._isotropic_mixture, strict=True):
            variance = max(sigma * scale, 1e-3 * widths[0]) ** 2  # Less leaves each bin as it is.
            exponents = squared_distances / (2 * variance)
            # Exactly 0 far away. Any floor would let an outlier be explained as a typical error.
            possible = exponents < _MAX_EXPONENT
            values = np.zeros(len(exponents))
            values[possible] = np.exp(-exponents[possible]) * _OVER_DIRECTIONS[dim](
                products[possible] / variance
            )
            density = values.take(mirrored) * volumes
            on_grid = chdtr(dim, radii[-1] ** 2 / variance)  # A very wide draw mostly misses it.
            chances += density * (weight * on_grid / density.sum(axis=0))
        return chances


@dataclass(frozen=True, eq=False)
class DrawnNoise(Noise):
    """A noise of any shape, as weighted draws.

    The `scales` and `weights` only show roughly how the draws spread about their median. What such
    a noise does to a length depends on the real error's direction, so `kernel` needs `real_errors`.

    Attributes
    ----------
    unit_draws : array of shape (m, d)
        The draws, longest first, in units of their rms.
    shares : array of shape (m,)
        Their probabilities.
    real_errors : array of shape (N_DRAWS, d), optional
        Draws that point as the real errors do, shortest first. `facing` sets them.
    """

    unit_draws: FloatArray
    shares: FloatArray
    real_errors: FloatArray | None = None

    @classmethod
    def from_draws(
        cls, marking: Distribution, matrix: FloatArray, row_scales: FloatArray, n_marks: float
    ) -> Noise:
        """Draw from `matrix @ marking`, less its mean."""
        draws, shares = weighted_draws(marking, np.random.default_rng(0))
        if not np.ptp(draws, axis=0).any():
            return Noise(np.zeros_like(matrix), row_scales, n_marks, np.ones(1), np.ones(1))
        n_draws = min(N_DRAWS * math.ceil(len(row_scales) / N_DRAWS), _MAX_DRAWS)
        draws, shares = thin(draws @ matrix.T, shares, n_draws)
        covariance = (draws.T * shares) @ draws
        unit_draws = draws / math.sqrt(covariance.trace())
        spread = unit_draws - [quantile_of(each, shares, 0.5) for each in unit_draws.T]
        typical = quantile_of(lengths(spread), shares, 0.5) or 1
        mixture = fit_scales(spread / typical, shares, _N_ROUGH_STEPS)
        return cls(covariance, row_scales, n_marks, *mixture, unit_draws, shares)

    @cached_property
    def draws(self) -> FloatArray:
        """The draws, in a row of scale 1."""
        return self.unit_draws * math.sqrt(self.power)

    @property
    def power_relative_se(self) -> float:
        """As for `Noise`, but at least a Gaussian's: a real error adds to the scatter."""
        variance = float(self.shares @ lengths(self.unit_draws) ** 4) - 1
        return math.sqrt(max(variance, 2 / len(self.covariance)) / self.n_marks)

    @cached_property
    def peak(self) -> FloatArray:
        """The point to which the draws are closest, at `narrow_width`."""
        return find_peak(self.draws, self.shares, self.narrow_width)

    @cached_property
    def reach(self) -> float:
        """As for `Noise`, with a margin for what the draws have missed."""
        rarest = self.shares.cumsum().searchsorted(_CHANCE_BEYOND_REACH / self.n_marks)
        return _REACH_IN_LONGEST_DRAWS * float(lengths(self.draws[rarest]))

    def mean_closeness(self, width: float) -> float:
        """Return the mean closeness to the best point for this width. No real error adds to it."""
        best = find_peak(self.draws, self.shares, width)
        return float(closeness(self.draws, best[np.newaxis], width)[0] @ self.shares)

    def max_closeness(self, width: float, real_lengths: FloatArray) -> FloatArray:
        """Return the most that the closeness to `peak` can be, under errors at least this long."""
        radii = width * np.append(0, np.geomspace(0.1, 10, 14))  # 1.4 times apart
        along_each = [
            closeness(self.draws, self.peak + np.outer(radii, direction), width) @ self.shares
            for direction in compass(len(self.covariance))
        ]
        most = np.maximum.accumulate(np.max(along_each, axis=0)[::-1])[::-1]
        return np.asarray(np.interp(real_lengths**2, radii**2, most))

    def facing(self, errors: FloatArray) -> "DrawnNoise":
        """Return this noise with the `real_errors` that these errors, less its `peak`, show."""
        row_scales = np.random.default_rng(0).choice(self.row_scales, (len(self.draws), 1))
        noise = (self.draws - self.peak) * row_scales
        return replace(self, real_errors=draw_real_errors(errors, noise, self.shares, self.n_marks))

    def make_isotropic(self, errors: FloatArray, seed: int) -> tuple[FloatArray, FloatArray]:
        """Add nothing, as `kernel` allows for the noise's shape."""
        sigma = math.sqrt(self.covariance.diagonal().mean())
        return lengths(errors)[np.newaxis], self.row_scales * sigma

    def kernel(self, sigma: float, grid: Grid) -> FloatArray:
        """As for `Noise`, by adding each draw, less `peak`, to a real error from each bin."""
        assert self.real_errors is not None
        noise = (self.draws - self.peak) * sigma / math.sqrt(self.covariance.diagonal().mean())
        real_lengths, edges = lengths(self.real_errors), grid.edges
        directions = self.real_errors / real_lengths[:, np.newaxis]
        firsts = real_lengths.searchsorted(grid.centres) - _N_DIRECTIONS // 2
        in_bin = np.random.default_rng(0).random(len(noise))
        batches, squares = noise.reshape(-1, _N_DIRECTIONS, noise.shape[1]), lengths(noise) ** 2
        chances = _CHANCE_UNMOVED * np.eye(grid.n_bins)
        for k, first in enumerate(firsts.clip(0, N_DRAWS - _N_DIRECTIONS)):
            along = np.einsum("bni,ni->bn", batches, directions[first : first + _N_DIRECTIONS])
            radii = edges[k] + in_bin * (edges[k + 1] - edges[k])
            seen = np.sqrt(np.abs(radii * (radii + 2 * along.ravel()) + squares))
            on_grid = self.shares * (seen < edges[-1])
            chances[:, k] += np.bincount(grid.bin_of(seen), on_grid, grid.n_bins)
        return chances
