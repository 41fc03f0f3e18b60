"""Any error model as seeded draws, and what the correction computes from such draws."""

import math
from itertools import product

import numpy as np

from truthgap.analytic import student_scales
from truthgap.model import Distribution, Empirical, FloatArray, InputError, Statistic
from truthgap.model.user_models import refuse_positions, user_models_in

# The draws from each Gaussian or uniform piece of a model. Their shares are good to about 0.01.
N_DRAWS = 4000
# The draws that stand for a user's own model. They give its mean and sigma to 0.3% of that sigma.
_N_USER_DRAWS = 2**17
# A Student t is split into Gaussians to this accuracy, which reaches far into its tail.
_STUDENT_ACCURACY = 1e-6
# A peak is climbed from the best of this many draws, in steps that each about halve the distance.
_N_STARTS, _N_STEPS_TO_PEAK = 16, 10
# The errors are probed with waves of one radian over the distance that holds this share of them.
# The share is well over a half, so that two peaks cannot cancel each other.
_SHARE_IN_RADIAN = 0.75
# This many rows show a mean and a covariance to 1%.
_MAX_PROBED_ROWS = 20_000
# The real error need not be Gaussian, so one draw in this many points anywhere. Otherwise a row
# that points another way could only be explained as a long error.
_ONE_STRAY_IN = 25


def lengths(vectors: FloatArray) -> FloatArray:
    """Return the length of each vector along the last axis, faster than `numpy.linalg.norm`."""
    return np.asarray(np.sqrt(np.einsum("...i,...i", vectors, vectors)))


def compass(dim: int) -> FloatArray:
    """Return the unit vectors along the axes and all their diagonals: 2, 8 or 26 of them."""
    steps = np.array([each for each in product((-1.0, 0.0, 1.0), repeat=dim) if any(each)])
    return np.asarray(steps / lengths(steps)[:, np.newaxis])


def with_parts(model: Distribution) -> Distribution:
    """Return a built-in model as it is, and a user's own as a fixed sample of its draws."""
    if not user_models_in(model):
        return model
    refuse_positions(model, "the correction needs")
    for each in user_models_in(model):
        if reason := each.missing_moment(2, None):
            raise InputError(
                f"{reason}, so no sample can stand for it as the marking error; a StudentT of any "
                "df can be corrected for"
            )
    return Empirical(model.sample(np.random.default_rng(0), np.ones((_N_USER_DRAWS, model.dim))))


def mean_of(model: Distribution) -> FloatArray:
    """Return the model's mean vector, or its centre if a Student t's tail leaves it no mean."""
    means = [part.weight * part.middles.mean(axis=0) for part in with_parts(model).parts()]
    return np.asarray(np.sum(means, axis=0))


def standard_draws(random: np.random.Generator, n: int, dim: int, uniform: bool) -> FloatArray:
    """Return normal or uniform draws whose mean is exactly 0, and covariance the identity."""
    draws = random.random((n, dim)) if uniform else random.standard_normal((n, dim))
    draws -= draws.mean(axis=0)
    return np.asarray(draws @ np.linalg.inv(np.linalg.cholesky(draws.T @ draws / n)).T)


def weighted_draws(
    model: Distribution, random: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Return centred draws and their probabilities. A rare piece gets as many as a common one."""
    draws, shares = [], []
    for part in with_parts(model).parts():
        centres = np.tile(part.centres, (math.ceil(N_DRAWS / len(part.centres)), 1))
        noise = standard_draws(random, len(centres), model.dim, part.uniform)
        if part.uniform:
            noise = 0.5 + noise / math.sqrt(12)
        if part.jitter is not None:
            centres += standard_draws(random, len(centres), model.dim, False) @ part.jitter.T
        scales, weights = np.ones(1), np.ones(1)
        if part.df < math.inf:
            scales, weights = student_scales(part.df, _STUDENT_ACCURACY)
        for scale, weight in zip(scales, weights, strict=True):
            draws.append(centres + scale * noise @ part.factor.T)
            shares.append(np.full(len(centres), part.weight * weight / len(centres)))
    return np.concatenate(draws) - mean_of(model), np.concatenate(shares)


def length_statistic(model: Distribution, statistic: Statistic) -> float:
    """Return a quantile of the model's length, or its mean, which may be infinite."""
    draws, shares = weighted_draws(model, np.random.default_rng(0))
    values = lengths(draws + mean_of(model))
    if statistic.kind == "quantile":
        return quantile_of(values, shares, statistic.level)
    has_mean = all(part.df > 1 for part in with_parts(model).parts())
    return float(shares @ values) if has_mean else math.inf


def thin(draws: FloatArray, shares: FloatArray, n: int) -> tuple[FloatArray, FloatArray]:
    """Return n draws, longest first, and their probabilities.

    They are stratified by length, in strata that narrow towards the tail so as to keep its shape.
    """
    order = np.argsort(-lengths(draws), kind="stable")
    limits = np.linspace(0, 1, n + 1) ** 2
    chosen = shares[order].cumsum().searchsorted((limits[:-1] + limits[1:]) / 2)
    return draws[order[chosen]], np.diff(limits)


def quantile_of(values: FloatArray, shares: FloatArray, level: float) -> float:
    """Return a quantile of values that have these probabilities."""
    order = np.argsort(values)
    return float(values[order[shares[order].cumsum()[:-1].searchsorted(level)]])


def closeness(draws: FloatArray, points: FloatArray, width: float) -> FloatArray:
    """Return exp(-distance^2 / (2 width^2)) as [point, draw]."""
    squares = np.add.outer(lengths(points) ** 2, lengths(draws) ** 2) - 2 * points @ draws.T
    return np.asarray(np.exp(squares.clip(0, 400 * width**2) / (-2 * width**2)))  # no subnormals


def find_peak(draws: FloatArray, shares: FloatArray, width: float) -> FloatArray:
    """Return the point to which the draws are closest on average, by the mean shift."""
    starts = draws[shares.cumsum().searchsorted((np.arange(_N_STARTS) + 0.5) / _N_STARTS)]
    starts = np.vstack([shares @ draws, starts])
    peak = starts[np.argmax(closeness(draws, starts, width) @ shares)]
    for _ in range(_N_STEPS_TO_PEAK):
        pulls = closeness(draws, peak[np.newaxis], width)[0] * shares
        peak = pulls @ draws / pulls.sum()
    return np.asarray(peak)


def draw_real_errors(
    errors: FloatArray, noise: FloatArray, shares: FloatArray, n_eff: float
) -> FloatArray:
    """Draw from the Gaussian that gives these errors if this noise is added, shortest first.

    Its mean and covariance come from the ratio of the characteristic functions at low frequencies.
    Unlike a difference of moments, that is not upset by the few longest errors.
    """
    errors, dim = errors[:: len(errors) // _MAX_PROBED_ROWS + 1], errors.shape[1]
    centre = np.median(errors, axis=0)
    radian = max(
        float(np.quantile(lengths(errors - centre), _SHARE_IN_RADIAN)),
        quantile_of(lengths(noise), shares, _SHARE_IN_RADIAN),
        1e-9 * float(lengths(noise).max()),
    )
    waves = compass(dim)[: 3**dim // 2] / radian  # The opposite ones say the same.
    of_errors = np.exp(1j * (errors - centre) @ waves.T).mean(axis=0)
    logs = np.log(of_errors / (shares @ np.exp(1j * noise @ waves.T)))
    squares = np.einsum("wi,wj->wij", waves, waves).reshape(len(waves), -1)
    covariance = np.linalg.lstsq(squares, -2 * logs.real, rcond=None)[0].reshape(dim, dim)
    mean = centre + np.linalg.lstsq(waves, logs.imag, rcond=None)[0]

    # No variance is known to be below its own standard error.
    variances, axes = np.linalg.eigh(covariance)
    phases = np.exp(1j * (errors - centre) @ axes / radian)
    ses = 2 * radian**2 * (phases / phases.mean(axis=0)).real.std(axis=0) / math.sqrt(n_eff)
    sigmas = np.sqrt(np.hypot(variances, ses)) + 1e-9 * radian
    random = np.random.default_rng(0)
    real = mean + (standard_draws(random, N_DRAWS, dim, False) * sigmas) @ axes.T
    real = real[np.argsort(lengths(real))]
    strays = random.standard_normal(real[::_ONE_STRAY_IN].shape)
    real[::_ONE_STRAY_IN] = strays * (lengths(real[::_ONE_STRAY_IN]) / lengths(strays))[:, None]
    return np.asarray(real)
