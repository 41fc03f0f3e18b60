"""What the directions of the errors say of the shape of their real lengths' density.

A bias or an ellipse is plain in the error vectors, though the noise all but hides it in their
lengths. The Gaussian with the vectors' mean, and their covariance less the noise's, has a length
(Rice's, Hoyt's or Beckmann's) whose density is then a better start for a deconvolution.

References
----------
D. Kuonen, "Saddlepoint approximations for distributions of quadratic forms in normal variables",
Biometrika 86, 1999.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.special import chdtrc

from truthgap.inference.noise import Noise
from truthgap.model import FloatArray

# A bias or an ellipse counts if it is significant at this level. A fainter one hardly changes the
# lengths' density, as it enters by its fourth power or its square.
_LEVEL = 0.01
# Fewer independent rows than this do not show how uncertain their own moments are.
_MIN_ROWS = 20
# A variance that is estimated as 0 is taken as this many of its standard errors.
_VARIANCE_AT_ZERO = 0.5
# Derivatives are taken over this many standard errors.
_STEP = 0.05
# Saddlepoints are interpolated in a table of this size, which spans this many e-folds to each side.
_N_SADDLEPOINTS, _SADDLEPOINT_SPAN = 200, 25


@dataclass(frozen=True, eq=False)
class GaussianShape:
    """The density of a Gaussian's length, estimated from moments.

    Attributes
    ----------
    radii : array of shape (bins,)
        The lengths at which the density is given.
    moments : array
        The mean, and then the covariance's coefficients on `_symmetric_basis`.
    influences : array of shape (moments, n)
        Each row's influence on each moment.
    ses : array
        The moments' standard errors.
    noise_covariance : array of shape (d, d)
        What was subtracted from the vectors' covariance.
    n_eff : float
        The number of independent rows.
    min_variance : float
        The least variance that the radii can resolve.
    """

    radii: FloatArray
    moments: FloatArray
    influences: FloatArray
    ses: FloatArray
    noise_covariance: FloatArray
    n_eff: float
    min_variance: float

    @cached_property
    def log_density(self) -> FloatArray:
        """The log density at each radius, up to a constant."""
        return self._log_density_with(self.moments)

    @property
    def has_bias(self) -> bool:
        """Whether the mean differs from 0."""
        return bool(self.moments[: len(self.noise_covariance)].any())

    def influence(self, slopes: FloatArray) -> FloatArray:
        """Return each row's influence on a statistic that has these slopes in `log_density`."""
        return np.asarray(self._derivatives @ slopes @ self.influences)

    def least_spread(self, critical_value: float) -> float:
        """Return the lower limit of the sigma along the bias, as a share of that sigma."""
        mean, variances, axes = self._gaussian_with(self.moments)
        along = mean / np.linalg.norm(mean)
        real, of_noise = (along @ axes) ** 2 @ variances, along @ self.noise_covariance @ along
        least_seen = (real + of_noise) * math.exp(-critical_value * math.sqrt(2 / self.n_eff))
        return math.sqrt(max(float((least_seen - of_noise) / real), 0.0))

    @cached_property
    def _derivatives(self) -> FloatArray:
        """The derivatives of `log_density`, as [moment, bin]. A moment that is left out has 0."""
        derivatives = np.zeros((len(self.moments), len(self.radii)))
        for k in np.flatnonzero(self.moments * self.ses).tolist():
            moved = self.moments.copy()
            step = _STEP * float(self.ses[k])
            moved[k] += step
            derivatives[k] = (self._log_density_with(moved) - self.log_density) / step
        return derivatives

    def _log_density_with(self, moments: FloatArray) -> FloatArray:
        mean, variances, axes = self._gaussian_with(moments)
        return log_length_density(self.radii, mean @ axes, variances)

    def _gaussian_with(self, moments: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the mean, the principal variances and their axes."""
        dim = len(self.noise_covariance)
        variances, axes = np.linalg.eigh(_symmetric_basis(dim).T @ moments[dim:])
        # Subtracting the noise may leave a variance below 0, so bend it into a positive curve.
        at_zero = _VARIANCE_AT_ZERO * self.ses[dim] / math.sqrt(dim)
        variances = variances / 2 + np.hypot(variances / 2, at_zero) + self.min_variance
        return moments[:dim], variances, axes


def fit_shape(
    vectors: FloatArray, weights: FloatArray, noise: Noise, radii: FloatArray
) -> GaussianShape | None:
    """Estimate the real error's mean and covariance, if they show a bias or an ellipse.

    Parameters
    ----------
    vectors : array of shape (n, d)
        The errors, with the noise in them.
    weights : array of shape (n,)
        How much each row counts.
    noise : Noise
        The marking error.
    radii : array
        The real lengths at which the density is wanted, in ascending order.

    Returns
    -------
    GaussianShape or None
        None if the real error may be isotropic about 0.
    """
    n, dim = vectors.shape
    if min(noise.n_marks, int(np.count_nonzero(weights))) < _MIN_ROWS:
        return None
    n_eff = min(noise.n_marks, n)
    weights, basis = weights / weights.mean(), _symmetric_basis(dim)
    mean = weights @ vectors / n
    centred = np.ascontiguousarray((vectors - mean).T)
    squares = basis.reshape(-1, dim**2) @ (centred[:, np.newaxis] * centred).reshape(-1, n)
    of_noise = noise.covariance * noise.power / noise.covariance.trace()
    squares -= np.outer(np.tensordot(basis, of_noise), noise.row_scales**2)
    coefficients = squares @ weights / n
    moments = np.append(mean, coefficients)
    influences = np.concatenate([centred, squares - coefficients[:, np.newaxis]]) * weights
    covariance = influences @ influences.T / n / n_eff

    # The spread along a bias matters too much to be left out, however uncertain it is.
    bias, ellipse = slice(dim), slice(dim + 1, None)
    if not _is_significant(moments[bias], covariance[bias, bias]):
        if not _is_significant(moments[ellipse], covariance[ellipse, ellipse]):
            return None
        moments[bias] = 0
    width = np.interp(math.hypot(*moments[bias]), radii[1:], np.diff(radii))
    ses = np.sqrt(covariance.diagonal())
    mean_noise = of_noise * (weights @ noise.row_scales**2 / n)
    return GaussianShape(radii, moments, influences, ses, mean_noise, n_eff, float(width**2 / 12))


def log_length_density(radii: FloatArray, means: FloatArray, variances: FloatArray) -> FloatArray:
    """Return the log density of the length of independent Gaussians, up to a constant.

    This is the second-order saddlepoint approximation for the squared length. Its distribution
    function is within about 0.02, and a deconvolution's own curve can make up the rest.
    """
    largest = variances.max()
    shares, offsets = (variances / largest)[:, np.newaxis], (means**2 / largest)[:, np.newaxis]
    squares = radii**2 / largest

    def stretches_at(position: FloatArray) -> FloatArray:
        """Return 1 / (1 - 2 t variance) for each axis. Its log on the widest is `position`."""
        return np.asarray(1 / (1 - shares + shares * np.exp(-position)))

    def cumulant(order: int, stretches: FloatArray) -> FloatArray:
        tilted = shares * stretches
        terms = tilted ** (order - 1) * (tilted + order * offsets * stretches**2)
        return np.asarray(2 ** (order - 1) * math.factorial(order - 1) * terms.sum(axis=0))

    # The table is finest across the density's peak, however narrow that is.
    peak_width = 2 / math.sqrt(cumulant(2, np.ones(1))[0])
    end = math.asinh(_SADDLEPOINT_SPAN / peak_width)
    table = peak_width * np.sinh(np.linspace(-end, end, _N_SADDLEPOINTS))
    position = np.interp(np.log(squares), np.log(cumulant(1, stretches_at(table))), table)

    stretches, saddlepoint = stretches_at(position), -np.expm1(-position) / 2
    exponent = (np.log(stretches) / 2 + saddlepoint * offsets * stretches).sum(axis=0)
    second, third, fourth = (cumulant(order, stretches) for order in (2, 3, 4))
    correction = fourth / second**2 / 8 - 5 * third**2 / second**3 / 24
    return np.asarray(exponent - saddlepoint * squares + np.log(squares / second) / 2 + correction)


def _is_significant(values: FloatArray, covariance: FloatArray) -> bool:
    """Test whether any of the values differs from 0, by Wald's test."""
    if not len(values):
        return False
    # A value that has no variance at all, as on an axis without errors, is certain.
    ridge = 1e-12 * (covariance.trace() + values @ values) + np.finfo(float).tiny
    statistic = values @ np.linalg.solve(covariance + ridge * np.eye(len(values)), values)
    return bool(chdtrc(len(values), statistic) < _LEVEL)


@cache
def _symmetric_basis(dim: int) -> FloatArray:
    """Return an orthonormal basis of the symmetric matrices. Only the first has a trace."""
    diagonals = [np.ones(dim)]
    diagonals += [np.concatenate([np.ones(k), [-k], np.zeros(dim - k - 1)]) for k in range(1, dim)]
    matrices, units = [np.diag(each) for each in diagonals], np.eye(dim)
    for j, k in zip(*np.triu_indices(dim, 1), strict=True):
        matrices.append(np.outer(units[j], units[k]) + np.outer(units[k], units[j]))
    return np.array([each / np.linalg.norm(each) for each in matrices])
