"""An elliptical Student t or mixture as a scale mixture of Gaussians that have one shape.

The mixture has the model's own mean and covariance. Its weights are fitted by expectation
maximisation to the lengths of seeded draws, and it is then checked against those draws.
"""

import math

import numpy as np
from scipy.special import ndtr

from truthgap.inference.draws import N_DRAWS, mean_of, standard_draws, weighted_draws
from truthgap.model import Distribution, FloatArray

# Neighbouring scales differ by this in log, and lengths are binned eight times as finely.
_SCALE_STEP, _LENGTH_STEP = 0.25, 0.25 / 8
# Shorter draws count as this share of the usual size, which is as good as no error.
_MIN_LENGTH = 1e-3
# The fitted distribution hardly changes after this many steps, though its weights still do.
_N_STEPS = 500
# A scale is dropped if it has less than this share of both the draws and the variance.
_NEGLIGIBLE = 1e-6
# Along any direction, the mixture's cumulative distribution may be this far from the model's.
# The draws alone are up to 0.025 off, and a uniform error, at 0.06, can cost a median 30%.
_MAX_MISFIT = 0.035
# No mixture has lighter tails than a Gaussian. The model's kurtosis may be this share below one's.
_MAX_LIGHTNESS = 0.1
# The misfit is sought along this many directions, at these multiples of the sigma.
_N_DIRECTIONS = 16
_CHECKED_AT = np.sort(np.outer([-1, 1], np.geomspace(0.02, 3, 40)), axis=None)


def as_scale_mixture(model: Distribution) -> tuple[FloatArray, FloatArray, FloatArray] | None:
    """Return the covariance, scales and weights of the mixture that stands for a centred model.

    None if it is not made of single Gaussians and t's with a variance, or no mixture is close.
    """
    if any(part.df <= 2 or part.uniform or len(part.centres) > 1 for part in model.parts()):
        return None
    random = np.random.default_rng(0)
    draws, shares = weighted_draws(model, random)
    covariance = (draws.T * shares) @ draws
    variances, axes = np.linalg.eigh(covariance)
    varies = variances > _NEGLIGIBLE**2 * (variances[-1] + np.square(mean_of(model)).sum())
    if not varies.any():
        return np.zeros_like(covariance), np.ones(1), np.ones(1)
    whitened = draws @ axes[:, varies] / np.sqrt(variances[varies])
    scales, weights = fit_scales(whitened, shares)

    rank = whitened.shape[1]
    lightness = 1 - shares @ np.square(whitened).sum(axis=1) ** 2 / (rank * (rank + 2))
    misfit = _misfit(whitened, shares, scales, weights, random)
    if lightness > _MAX_LIGHTNESS or misfit > _MAX_MISFIT:
        return None
    return covariance, scales, weights


def once_isotropic(
    variances: FloatArray, scales: FloatArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return a mixture's scales and weights after `Noise.make_isotropic` has added to it.

    `variances` are those along its axes. What is added has a scale of its own from the mixture.
    """
    own_share = variances / variances.max()
    added = np.outer(scales**2, 1 - own_share)
    sigmas = np.sqrt(np.outer(scales**2, own_share)[:, np.newaxis] + added)  # [own, added, axis]
    noise = standard_draws(np.random.default_rng(0), N_DRAWS // 4, len(variances), False)
    draws = (sigmas[:, :, np.newaxis] * noise).reshape(-1, len(variances))
    return fit_scales(draws, np.outer(weights, weights).repeat(len(noise)) / len(noise))


def fit_scales(
    draws: FloatArray, shares: FloatArray, n_steps: int = _N_STEPS
) -> tuple[FloatArray, FloatArray]:
    """Fit isotropic Gaussians' scales and weights to draws of about unit size. The rms is 1."""
    dim = draws.shape[1]
    logs = np.log(np.maximum(np.square(draws).mean(axis=1), _MIN_LENGTH**2)) / 2
    bins = np.rint((logs - logs.min()) / _LENGTH_STEP).astype(np.int64)
    in_bin = np.bincount(bins, shares)
    log_lengths = logs.min() + _LENGTH_STEP * np.arange(len(in_bin))
    steps = np.arange(logs.min() // _SCALE_STEP, logs.max() // _SCALE_STEP + 2)
    scales = np.exp(_SCALE_STEP * steps)
    log_ratios = np.subtract.outer(log_lengths, _SCALE_STEP * steps)
    likelihoods = np.exp(dim * (log_ratios - np.exp(2 * log_ratios) / 2))  # of a chi's log
    weights = np.full(len(scales), 1 / len(scales))
    for _ in range(n_steps):
        weights *= (in_bin / np.maximum(likelihoods @ weights, np.finfo(float).tiny)) @ likelihoods
    matters = weights * np.maximum(scales**2, 1) > _NEGLIGIBLE
    scales, weights = scales[matters], weights[matters] / weights[matters].sum()
    return scales / math.sqrt(weights @ scales**2), weights


def _misfit(
    draws: FloatArray,
    shares: FloatArray,
    scales: FloatArray,
    weights: FloatArray,
    random: np.random.Generator,
) -> float:
    """Return the greatest Kolmogorov distance of the draws from the mixture, along a direction."""
    dim = draws.shape[1]
    directions = np.vstack([np.eye(dim), random.standard_normal((_N_DIRECTIONS, dim))])
    expected, distances = ndtr(np.divide.outer(_CHECKED_AT, scales)) @ weights, []
    for direction in directions:
        bins = _CHECKED_AT.searchsorted(draws @ direction / np.linalg.norm(direction))
        below = np.bincount(bins, shares, len(_CHECKED_AT) + 1).cumsum()[:-1]
        distances.append(np.abs(below - expected).max())
    return float(max(distances))
