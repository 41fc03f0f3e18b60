"""Find a smooth warp in what the map's shift, scale and rotation leave at the control points.

The evidence is a Bayes factor: the restricted likelihood of a warp plus noise, averaged over a grid
of lengths and sizes, against that of noise alone. Under independent Gaussian noise its mean is 1,
so it exceeds K at most once in K times. A shear is weighed likewise.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, fdtri, logsumexp, softmax

from truthgap.evaluate.calibration.scatter import (
    Scatter,
    VarianceComponent,
    estimate_scatter,
    fit_mixture,
)
from truthgap.model import FloatArray, IntArray
from truthgap.model.warp import MAX_POINTS, Warp, correlation

_CLEAR = math.log(100)  # the Bayes factor that Jeffreys calls "decisive"
_MIN_POINTS = 10  # Fewer cannot settle a trend, a length, a size and the noise.
# The grid: lengths as shares of the site's diagonal, and the warp's variance over the noise's.
_LENGTHS = np.geomspace(0.03, 1, 11)
_RATIOS = np.geomspace(0.1, 1e6, 57)
_OUTLIER_LEVEL = 0.01  # the chance of flagging any point of a clean set, as in `outliers`
_OUTLIER_ROUNDS = 3  # Each round refits, as an outlier inflates the noise and may hide another.
_MAX_OUTLIER_SHARE = 0.1  # in one round, which keeps to a third in all
_MEDIAN_EFFICIENCY = 0.37  # of a scale from the median, which has that share of the usual df
_MAX_CANDIDATES = 20_000  # for thinning, whose time grows with their number


class WarpFit(NamedTuple):
    """A warp, the error of one mark without it, and the rows that it cannot explain."""

    warp: Warp
    residual: Scatter
    outliers: dict[int, float]  # each one's distance from the warp


class _Posterior(NamedTuple):
    warp: Warp
    log_factor: float  # of the Bayes factor against noise alone
    noise_df: float  # of a chi-square that is as uncertain as the noise's variance


def fit_warp(
    points: FloatArray, residuals: FloatArray, is_outlier: NDArray[np.bool_], resolution: float
) -> WarpFit | None:
    """Return the warp, or None unless the evidence for one is clear.

    The evidence must be clear without the points in `is_outlier`, which no affine map explains, or
    else with them and against their being blunders. They are then judged afresh.
    """
    tried = _thin(points)
    rows = tried[~is_outlier[tried]]
    if len(tried) < _MIN_POINTS or np.abs(residuals[rows]).max() <= resolution:
        return None

    def fit(rows: IntArray) -> _Posterior:
        return _fit_process(points[rows], residuals[rows], resolution)

    found = fit(tried)
    evidence = found.log_factor
    if len(rows) < len(tried):
        suspects = is_outlier[tried]
        evidence -= _log_factor_of_blunders(points[tried], residuals[tried], suspects, resolution)
        if len(rows) >= _MIN_POINTS:
            evidence = max(evidence, fit(rows).log_factor)
    if evidence <= _CLEAR:
        return None

    rows = tried
    for _ in range(_OUTLIER_ROUNDS):
        kept = _inliers(found.warp)
        if len(kept) == len(rows):
            break
        found = fit(rows := rows[kept])
    suspects = np.setdiff1d(tried, rows)
    if cleared := [row for row in suspects if _fits_in(found.warp, points[row], residuals[row])]:
        found = fit(rows := np.union1d(rows, cleared))
    if found.log_factor <= _CLEAR:
        return None

    warp, left_out = found.warp, np.setdiff1d(tried, rows)
    places = np.pad(points[tried], ((0, 0), (0, warp.dim - points.shape[1])))
    misses = np.linalg.norm(residuals[tried] - warp.at(places), axis=1)
    outliers = dict(zip(left_out.tolist(), misses[np.isin(tried, left_out)].tolist(), strict=True))
    return WarpFit(warp, _marking_error(found), outliers)


def _thin(points: FloatArray) -> IntArray:
    """Return at most `MAX_POINTS` of the rows, each the farthest from those before it."""
    if len(points) <= MAX_POINTS:
        return np.arange(len(points))
    rows = np.random.default_rng(0).permutation(len(points))[:_MAX_CANDIDATES]
    by_axis, gaps, chosen = points[rows].T.copy(), np.full(len(rows), np.inf), []
    for _ in range(MAX_POINTS):
        chosen.append(last := gaps.argmax())
        gaps = np.minimum(gaps, np.square(by_axis - by_axis[:, [last]]).sum(axis=0))
        gaps[last] = -1  # so that a repeat of a point comes before the same row again
    return np.sort(rows[chosen])


def _fit_process(points: FloatArray, residuals: FloatArray, resolution: float) -> _Posterior:
    """Weigh every length and size. The axes share the length, and each has its own size."""
    df = len(points) - 1 - points.shape[1]
    lengths = _LENGTHS * np.linalg.norm(np.ptp(points, axis=0))

    # A Matern process takes some of the noise for its own roughness where the warp is smoother, so
    # infinitely smooth ones share in the noise's estimate. Only the cautious Matern interpolates.
    squares = np.square(points[:, np.newaxis] - points).sum(axis=2)
    kernels = [correlation(points, points, length) for length in lengths]
    kernels += [np.exp(-squares / (2 * length**2)) for length in lengths[:-1:2]]

    noises, log_factors = _weigh_kernels(kernels, points, residuals, resolution)
    by_kernel = (logsumexp(log_factors, axis=1) - math.log(len(_RATIOS))).sum(axis=1)
    of_bends = logsumexp(by_kernel) - math.log(len(kernels))
    log_factor = max(of_bends, _log_factor_of_shear(points, residuals, resolution))
    given_kernel, best = softmax(log_factors, axis=1), by_kernel[: len(lengths)].argmax()
    weights = given_kernel * softmax(by_kernel)[:, np.newaxis, np.newaxis]

    # Where the points are sparse they only bound the noise from above. A mean of the variance
    # stays near that bound, where a mean of its logarithm would follow the grid's end.
    noise = (weights * noises).sum(axis=(0, 1))
    relative_variance = (weights * (noises / noise - 1) ** 2).sum(axis=(0, 1)).mean() + 2 / df
    size = (given_kernel[best] * noises[best] * _RATIOS[:, np.newaxis]).sum(axis=0)
    warp = Warp(points, residuals, length=lengths[best], sigma=np.sqrt(size), noise=np.sqrt(noise))
    return _Posterior(warp, float(log_factor), float(2 / relative_variance))


def _log_factor_of_shear(points: FloatArray, residuals: FloatArray, resolution: float) -> float:
    """Return the log Bayes factor of a linear trend, which the kernels' test is blind to.

    The prior is Zellner's, with the weight of one point.
    """
    (count, dim), centred = points.shape, residuals - residuals.mean(axis=0)
    directions = np.linalg.qr(points - points.mean(axis=0))[0]
    total = np.square(centred).sum(axis=0) + count * resolution**2
    unexplained = 1 - np.square(directions.T @ centred).sum(axis=0) / total
    by_axis = (count - 1 - dim) * math.log1p(count) - (count - 1) * np.log1p(count * unexplained)
    return float(by_axis.sum() / 2)


def _log_factor_of_blunders(
    points: FloatArray, residuals: FloatArray, suspects: NDArray[np.bool_], resolution: float
) -> float:
    """Return the log Bayes factor of noise and some blunders, as these are, against noise alone."""
    _, log_factors = _weigh_kernels([np.diag(suspects * 1.0)], points, residuals, resolution)
    of_these = (logsumexp(log_factors[0], axis=0) - math.log(len(_RATIOS))).sum()
    n_choices = math.comb(len(points), int(suspects.sum()))
    return max(float(of_these) - math.log(n_choices), 0.0)


def _weigh_kernels(
    kernels: list[FloatArray], points: FloatArray, residuals: FloatArray, resolution: float
) -> tuple[FloatArray, FloatArray]:
    """Return the noise's variances and the log Bayes factors, both by [kernel, ratio, axis]."""
    centred = points - points.mean(axis=0)
    trend = np.column_stack([np.ones(len(points)), centred / centred.std()])
    contrasts = np.linalg.qr(trend, mode="complete")[0][:, trend.shape[1] :]  # blind to any trend
    values, df = contrasts.T @ residuals, contrasts.shape[1]

    # One eigendecomposition serves all the ratios.
    noises = np.empty((len(kernels), len(_RATIOS), residuals.shape[1]))
    log_factors = np.empty_like(noises)
    noise_alone = np.square(values).mean(axis=0) + resolution**2
    for k, kernel in enumerate(kernels):
        powers, modes = np.linalg.eigh(contrasts.T @ kernel @ contrasts)
        variances = 1 + np.outer(_RATIOS, powers.clip(0))
        noises[k] = (1 / variances) @ np.square(modes.T @ values) / df + resolution**2
        log_determinants = np.log(variances).sum(axis=1, keepdims=True)
        log_factors[k] = -(df * np.log(noises[k] / noise_alone) + log_determinants) / 2
    return noises, log_factors


def _inliers(warp: Warp) -> IntArray:
    """Return the points that the others predict well enough.

    The worst goes first, and the rest are judged again, as an outlier makes its neighbours miss.
    """
    (count, dim), limit = warp.residuals.shape, _max_square(warp)
    rows, rest = np.arange(count), warp
    for _ in range(int(_MAX_OUTLIER_SHARE * count)):
        squares = np.square(rest.standard_misses()).sum(axis=1)
        if squares.max() <= limit * np.median(squares) / chdtri(dim, 0.5):
            break
        rows = np.delete(rows, squares.argmax())
        points, residuals = warp.points[rows], warp.residuals[rows]
        rest = Warp(points, residuals, length=warp.length, sigma=warp.sigma, noise=warp.noise)
    return rows


def _fits_in(warp: Warp, point: FloatArray, residual: FloatArray) -> bool:
    """Test a suspect by the miss that a warp fitted without it expects at its place.

    The median miss only names suspects. It understates the misses at the site's edge and in gaps,
    wherever the map is smoother than the process.
    """
    points, residuals = np.vstack([warp.points, point]), np.vstack([warp.residuals, residual])
    with_it = Warp(points, residuals, length=warp.length, sigma=warp.sigma, noise=warp.noise)
    return bool(np.square(with_it.standard_misses()[-1]).sum() <= _max_square(warp))


def _max_square(warp: Warp) -> float:
    """Return the squared standard miss that a clean set of points rarely holds."""
    count, dim = warp.residuals.shape
    return float(dim * fdtri(dim, _MEDIAN_EFFICIENCY * count * dim, 1 - _OUTLIER_LEVEL / count))


def _marking_error(found: _Posterior) -> Scatter:
    """Describe the noise: its size is the fit's, and its shape that of the points' misses."""
    misses = found.warp.standard_misses()
    sizes = np.sqrt(np.square(misses).mean(axis=0))
    sample = misses / np.where(sizes > 0, sizes, 1) * found.warp.noise
    noise = VarianceComponent(sample.T @ sample / len(sample), found.noise_df)
    return estimate_scatter(
        [noise], sample, lambda: fit_mixture(sample, differences=False, n_eff=len(sample))
    )
