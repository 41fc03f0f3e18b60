"""How the size of the real error changes with the sigma of the row's truth.

A system is often worst where its truth is. Rows in each class of sigmas then have the same density
of real lengths, stretched by the class's own factor. The log of that factor is a broken line in log
sigma, which may also jump, as between two qualities of fix. It is fitted by penalised likelihood.

For this fit alone the real error is a scale mixture of Gaussians, which needs no deconvolution.
That allows for heavy tails and blunders. With lighter tails it becomes one Gaussian, whose fit
matches mean squares and so holds for any shape.
"""

import math
from typing import NamedTuple

import numpy as np

from truthgap.inference.noise import Noise
from truthgap.model import FloatArray, IntArray

# The line may bend at these shares of the rows, as where an error has a floor.
_KNOTS = (0.3, 0.7)
# The prior sigmas of the line's level, which is all but free, of its slope, of each bend, and of
# a jump. A slope of 1 is an error in proportion to the sigma.
_LEVEL_SIGMA, _SLOPE_SIGMA, _BEND_SIGMA, _JUMP_SIGMA = 100, 1, 1, 1.5
# A jump must gain this much log likelihood, which the best of all places seldom does by chance.
_MIN_JUMP_GAIN, _MAX_JUMPS = 4, 3
# The mixture's scales, and the weights from which their fit starts.
_SCALES = np.array([0.25, 0.5, 1, 2, 4, 8, 16])
_FIRST_WEIGHTS = np.array([0.01, 0.04, 0.88, 0.04, 0.01, 0.01, 0.01])
# This share of the rows in each e-fold may have any length, so a blunder cannot tilt the line.
_STRAY_SHARE = 1e-4
# Rows of one class whose lengths are within this step in log size form a cell.
_LENGTH_STEP = 0.2
# A length, which may be 0, counts as at least this share of the largest sigma.
_SHORTEST = 1e-12
# Each step of the line follows this many steps of the weights, which are cheaper and shorter.
_WEIGHT_STEPS = 8
# The information is taken as at least this share of what it would be with each row's scale known.
_MIN_INFORMATION_LEFT = 0.2
# No step changes a log factor by more than this, as far from the fit the curvature says little.
_MAX_MOVE = 1
# The search stops when a step gains less log likelihood than this.
_CONVERGED, _MAX_STEPS = 0.03, 50
# A rival's search also stops when a step gains less than this share of what it lags behind.
_TOO_SLOW = 0.03


class ScaleTrend(NamedTuple):
    """A fitted line, and what its uncertainty rests on."""

    log_factors: FloatArray  # [class]
    typical_sigma: float  # of the real error, where the factor is 1
    jumps_passed: IntArray  # [class]
    gain: float  # in log posterior, over a real error that does not depend on the sigma
    basis: FloatArray  # [class, coefficient]
    covariance: FloatArray  # of the coefficients
    prior_precisions: FloatArray
    class_of_row: IntArray
    scores: FloatArray  # [row]: their mean is the log likelihood's slope in a log factor

    def influence(self, slopes: FloatArray) -> tuple[FloatArray, float]:
        """Linearise a statistic that has these slopes in the classes' log factors.

        Returns
        -------
        influence : array of shape (n,)
            What each row adds by moving the line.
        prior_variance : float
            The variance that no row accounts for.
        """
        pull = self.covariance @ (slopes @ self.basis)
        influence = self.scores * (self.basis @ pull)[self.class_of_row]
        return influence, float(self.prior_precisions @ pull**2)


class _Cells(NamedTuple):
    """The rows, grouped by class and by length."""

    classes: IntArray
    counts: FloatArray
    squares: FloatArray  # the mean squared length
    noise_variances: FloatArray  # [scale of the noise, 1, cell]
    noise_weights: FloatArray
    dim: int


class _Line(NamedTuple):
    """The fit on one basis. The slopes and curvatures are the log likelihood's, in a log factor."""

    log_posterior: float
    basis: FloatArray
    precisions: FloatArray
    coefficients: FloatArray
    weights: FloatArray  # of the mixture
    scores: FloatArray  # [cell]: one row's slope
    slopes: FloatArray  # [class]
    curvatures: FloatArray  # [class]

    @property
    def log_factors(self) -> FloatArray:
        return np.asarray(self.basis @ self.coefficients)

    @property
    def covariance(self) -> FloatArray:
        information = (self.basis.T * self.curvatures) @ self.basis + np.diag(self.precisions)
        return np.asarray(np.linalg.inv(information))


def fit_trend(
    lengths: FloatArray, sigmas: FloatArray, class_of_row: IntArray, noise: Noise
) -> ScaleTrend:
    """Fit the line.

    Parameters
    ----------
    lengths, sigmas : arrays
        The results of `Noise.make_isotropic`.
    class_of_row : array of shape (n,)
        Each row's class, numbered in ascending order of sigma.
    noise : Noise
        The marking error.

    Returns
    -------
    ScaleTrend
    """
    unit, n_eff = sigmas.max(), min(noise.n_marks, len(sigmas))
    sizes = np.bincount(class_of_row)
    variances = np.bincount(class_of_row, (sigmas / unit) ** 2) / sizes
    cells, cell_of_row = _group(lengths / unit, class_of_row, variances, noise, n_eff)

    log_sigmas = np.log(np.maximum(variances, variances[variances > 0][0] / 4)) / 2  # One may be 0.
    shares = sizes / sizes.sum()
    knots = np.interp(_KNOTS, shares.cumsum() - shares / 2, log_sigmas)
    bends = np.abs(np.subtract.outer(log_sigmas, knots)) / 2
    basis = np.column_stack([np.ones(len(sizes)), log_sigmas, bends])
    precisions = np.array([_LEVEL_SIGMA, _SLOPE_SIGMA, *[_BEND_SIGMA] * len(knots)]) ** -2.0
    guess = _guess_log_factors(cells, variances)
    line = _fit_line(cells, basis, precisions, guess, -math.inf)
    flat = _fit_line(cells, basis[:, :1], precisions[:1], guess, line.log_posterior)

    for _ in range(_MAX_JUMPS):
        jump, expected_gain = _best_jump(line)
        if expected_gain < _MIN_JUMP_GAIN / 2:
            break
        with_jump = np.column_stack([line.basis, jump]), np.append(line.precisions, _JUMP_SIGMA**-2)
        trial = _fit_line(cells, *with_jump, guess, line.log_posterior)
        if trial.log_posterior < line.log_posterior + _MIN_JUMP_GAIN:
            break
        line = trial
    level = shares @ line.log_factors
    return ScaleTrend(
        line.log_factors - level,
        unit * math.exp(level + line.weights @ np.log(_SCALES)),
        line.basis[:, len(precisions) :].sum(axis=1).astype(np.int64),
        line.log_posterior - flat.log_posterior,
        line.basis - shares @ line.basis,  # The density's own fit accounts for the level.
        line.covariance,
        line.precisions,
        class_of_row,
        n_eff * line.scores[cell_of_row].mean(axis=0),
    )


def _group(
    lengths: FloatArray, class_of_row: IntArray, variances: FloatArray, noise: Noise, n_eff: float
) -> tuple[_Cells, IntArray]:
    """Return the cells, and the cell of each of the `lengths[copy, row]`."""
    squares = np.maximum(lengths**2, _SHORTEST**2)
    bins = np.log(squares / squares.min()) / (2 * _LENGTH_STEP)
    n_bins = int(bins.max()) + 1
    keys = class_of_row * n_bins + bins.astype(np.int64)
    counts = np.bincount(keys.ravel())
    occupied = np.flatnonzero(counts)
    classes = occupied // n_bins
    cells = _Cells(
        classes,
        counts[occupied] * n_eff / keys.size,
        np.bincount(keys.ravel(), squares.ravel())[occupied] / counts[occupied],
        np.outer(noise.scales**2, variances[classes])[:, np.newaxis],
        noise.weights,
        len(noise.covariance),
    )
    return cells, (np.cumsum(counts > 0) - 1)[keys]


def _guess_log_factors(cells: _Cells, variances: FloatArray) -> FloatArray:
    """Return each class's log sigma of the real error, roughly, from its geometric mean length."""
    sums = np.bincount(cells.classes, cells.counts * np.log(cells.squares))
    typical = np.exp(sums / np.bincount(cells.classes, cells.counts))
    seen = typical / (cells.dim - 0.8)  # nearly the geometric mean of a chi-square
    return np.asarray(np.log(np.maximum(seen - variances, seen / 4)) / 2)


def _fit_line(
    cells: _Cells, basis: FloatArray, precisions: FloatArray, guess: FloatArray, to_beat: float
) -> _Line:
    """Fit the coefficients by Fisher scoring, from a guess at the log factors.

    The search gives up once it is too slow to get near the log posterior `to_beat`.
    """
    weighted = basis.T * np.bincount(cells.classes, cells.counts)
    start = np.linalg.solve(weighted @ basis + np.diag(precisions), weighted @ guess).astype(float)
    line = _line_at(cells, basis, precisions, start, _FIRST_WEIGHTS)
    damping = 1.0
    for _ in range(_MAX_STEPS):
        step = line.covariance @ (line.slopes @ basis - precisions * line.coefficients)
        step *= damping / max(np.abs(basis @ step).max() / _MAX_MOVE, 1)
        trial = _line_at(cells, basis, precisions, line.coefficients + step, line.weights)
        gain = trial.log_posterior - line.log_posterior
        if gain > 0:
            line = trial
        else:
            damping /= 2
        if abs(gain) < max(_CONVERGED, _TOO_SLOW * (to_beat - line.log_posterior)):
            break
    return line


def _line_at(
    cells: _Cells,
    basis: FloatArray,
    precisions: FloatArray,
    coefficients: FloatArray,
    weights: FloatArray,
) -> _Line:
    """Improve the mixture's weights for these coefficients by EM, and take the derivatives."""
    real = np.outer(_SCALES**2, np.exp(2 * basis @ coefficients)[cells.classes])
    variances = real + cells.noise_variances  # [scale of the noise, scale of the real error, cell]
    ratios = cells.squares / variances
    densities = np.exp((cells.dim * np.log(ratios) - np.minimum(ratios, 400)) / 2)  # of log length
    densities *= cells.noise_weights[:, np.newaxis, np.newaxis]
    by_scale = densities.sum(axis=0)
    for _ in range(_WEIGHT_STEPS):
        weights = weights * (by_scale @ (cells.counts / (weights @ by_scale + _STRAY_SHARE)))
        weights /= weights.sum()
    chances = weights @ by_scale + _STRAY_SHARE
    log_posterior = float(cells.counts @ np.log(chances) - precisions @ coefficients**2 / 2)

    posterior, real_shares = densities * weights[:, np.newaxis] / chances, real / variances
    own_scores = real_shares * (ratios - cells.dim)
    scores = np.einsum("nsc,nsc->c", posterior, own_scores)
    # The information is that with each row's scales known, less what not knowing them loses.
    known = 2 * cells.dim * np.einsum("nsc,nsc->c", posterior, real_shares**2)
    lost = np.einsum("nsc,nsc->c", posterior, own_scores**2) - scores**2
    share_left = max(1 - (cells.counts @ lost) / (cells.counts @ known), _MIN_INFORMATION_LEFT)
    slopes = np.bincount(cells.classes, cells.counts * scores).astype(float)
    curvatures = np.bincount(cells.classes, cells.counts * known) * share_left
    return _Line(
        log_posterior, basis, precisions, coefficients, weights, scores, slopes, curvatures
    )


def _best_jump(line: _Line) -> tuple[FloatArray, float]:
    """Return the jump that the score test favours, as 0 or 1 in each class, and its gain."""
    jumps = np.triu(np.ones((len(line.slopes),) * 2))[1:]
    shared = (jumps * line.curvatures) @ line.basis
    information = jumps @ line.curvatures - (shared @ line.covariance * shared).sum(axis=1)
    gradient = line.slopes @ line.basis - line.precisions * line.coefficients
    slopes = jumps @ line.slopes - shared @ line.covariance @ gradient
    gains = slopes**2 / (information + _JUMP_SIGMA**-2) / 2
    return jumps[gains.argmax()], float(gains.max())
