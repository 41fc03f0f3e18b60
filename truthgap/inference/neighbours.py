"""What neighbouring rows say of a smooth real error under independent Gaussian marks.

Deconvolution uses only the lengths' histogram, so it cannot see detail that is finer than the
noise. A real error that changes slowly can also be followed along the rows. Its spectrum is fitted
by Whittle's likelihood, and Wiener's filter gives each row's posterior. Real errors are calm in
some stretches and jump in others, so each row has its own factor on the spectrum. A blunder, a gap
or a new recording thus gets a filter that leaves it nearly as it is.

The posteriors are Gaussian whatever the real error's shape. That matters as far as they are wide,
so their weight against the deconvolution falls with their width.

References
----------
P. Whittle, "Estimation and information in stationary time series", Arkiv för Matematik 2, 1953.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from truthgap.inference.draws import lengths
from truthgap.inference.effective_size import cosine_powers
from truthgap.inference.intervals import Sample
from truthgap.inference.noise import DrawnNoise, Noise
from truthgap.model import Estimate, FloatArray, IntArray, Statistic

# Fewer rows show no spectrum. With more, the deconvolution's own scatter is below the bias that
# Gaussian posteriors can have.
_MIN_ROWS, _MAX_ROWS = 100, 20_000
# One filter serves rows, and axes, whose sigmas are within this ratio. Interpolation between marks
# makes them differ by up to the root of 2.
_MAX_SIGMA_RATIO = 1.5
# Each row must correlate with this many before it, by this many standard errors. Shuffled rows do
# that in fewer than one log in a million.
_N_LAGS, _MIN_CORRELATION = 8, 5
# The spectrum, in units of the noise's, is floor + height / (corner + 4 sin^2(frequency / 2)) to a
# power: from an AR(1) process's to a twice integrated one's. All these combinations are tried.
_POWERS, _CORNERS = (1, 1.5, 2), np.geomspace(1e-4, 1, 8)
_HEIGHTS, _FLOORS = np.geomspace(1e-4, 10, 24), (0, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
# A floor must gain this much log likelihood, as one that is found by chance blurs every row.
_COST_OF_FLOOR = 2
# The periodogram is averaged in up to this many bands, even in log frequency.
_N_BANDS = 30
# The factors that a stretch may have on the spectrum, and the rows over which they are judged.
# Windows of 15 to 101 rows did about equally well on public logs.
_FACTORS, _WINDOW = 4.0 ** np.arange(-4, 4), 25
# The factors' shares of the rows are fitted in this many rounds of expectation-maximisation.
_N_ROUNDS = 10
# The rows are mirrored at both ends for at least this long, so that the filter does not wrap round.
_MARGIN = 128
# The posteriors stand for the rows by about this many draws.
_N_DRAWS = 12_000
# Any number. It keeps those draws apart from synthetic errors that were drawn with the same seed.
_OWN_STREAM = 530_119_953
# A filter that keeps over this share of the noise's variance adds little to the deconvolution.
_MAX_NOISE_LEFT = 0.5
# The weight falls from 1 to 0 as the posteriors' mean square width rises between these shares of
# the squared median error. Both were set on public logs; see docs/methods.md.
_NARROW, _WIDE = 0.1, 0.3
# The posteriors' mean square may differ from that of the errors less the noise's by this many
# standard errors. Beyond that, the spectrum or the stated noise is wrong.
_MAX_DISAGREEMENT = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class SmoothedSample(Sample):
    """The real errors by a weighted mean of two estimates: `deconvolved` and `smoothed`.

    Intervals keep the deconvolution's width. Most of it is the sampling of a real error that has
    few independent values, which no smoothing reduces.
    """

    deconvolved: Sample
    smoothed: Sample
    weight: float

    def value(self, statistic: Statistic) -> float:
        """Return the statistic of the real errors."""
        first = self.deconvolved.value(statistic)
        return first + self.weight * (self.smoothed.value(statistic) - first)

    def quantiles(self, levels: ArrayLike) -> FloatArray:
        """Return the quantiles of the real errors."""
        first = self.deconvolved.quantiles(levels)
        return first + self.weight * (self.smoothed.quantiles(levels) - first)

    def estimate(self, statistic: Statistic) -> Estimate:
        """Return the statistic, with the deconvolution's interval moved along with it."""
        found, value = self.deconvolved.estimate(statistic), self.value(statistic)
        if self.dependence is None:
            return replace(found, value=value)
        move = value - self.deconvolved.value(statistic)
        low, high = max(found.low + move, 0.0), min(found.high + move, statistic.maximum)
        return replace(found, value=value, low=min(low, value), high=max(high, value))

    def influence_values(self, statistic: Statistic) -> tuple[FloatArray, float]:
        """Linearise the statistic as the deconvolution does."""
        return self.deconvolved.influence_values(statistic)


def with_neighbours(
    deconvolved: Sample,
    vectors: FloatArray,
    penalties: FloatArray | None,
    noise: Noise,
    order: IntArray,
    seed: int,
) -> Sample:
    """Improve a deconvolution by what each row's neighbours say, if the real error is smooth.

    Parameters
    ----------
    deconvolved : Sample
        The result of `deconvolve`, which is returned as it is if neighbours do not help.
    vectors, penalties, noise, seed
        As for `deconvolve`. The noise must be independent from row to row.
    order : integer array of shape (n,)
        The rows in the order in which they were measured.

    Returns
    -------
    Sample
    """
    n = len(vectors)
    if not (_MIN_ROWS <= n <= _MAX_ROWS and _is_one_gaussian(noise)):
        return deconvolved
    factor = np.linalg.cholesky(noise.covariance * noise.mean_power / noise.covariance.trace())
    mean = vectors.mean(axis=0)
    series = np.linalg.solve(factor, (vectors[order] - mean).T)  # [axis, row], with noise of 1
    if not _neighbours_correlate(series):
        return deconvolved

    means, variances, chances = _posteriors(series)
    noise_left = float(variances @ chances.mean(axis=1))
    mean_square = float(np.mean(np.square(means).mean(axis=1) * chances, axis=1).sum()) + noise_left
    disagreement = abs(mean_square - (np.mean(series**2) - 1)) / math.sqrt(2 / series.size)
    if noise_left > _MAX_NOISE_LEFT or disagreement > _MAX_DISAGREEMENT:
        return deconvolved

    draws = lengths(_draw(means, variances, chances, seed) @ factor.T + mean)
    share = noise_left * noise.mean_power / np.median(draws) ** 2
    if not (weight := float(np.interp(share, [_NARROW, _WIDE], [1, 0]))):
        return deconvolved
    if penalties is not None:
        draws = draws + penalties[order]
    one_for_each_row = np.sort(draws, axis=None).reshape(n, -1).mean(axis=1)
    return SmoothedSample(
        deconvolved.values,
        deconvolved.dependence,
        deconvolved.confidence,
        deconvolved=deconvolved,
        smoothed=Sample(one_for_each_row, None),
        weight=weight,
    )


def _is_one_gaussian(noise: Noise) -> bool:
    """Say whether the noise is Gaussian, and of about one size in all rows and on all axes."""
    of_axes, of_rows = np.linalg.eigvalsh(noise.covariance), noise.row_scales**2
    is_even = all(each.max() <= _MAX_SIGMA_RATIO**2 * each.min() for each in (of_axes, of_rows))
    return is_even and len(noise.scales) == 1 and not isinstance(noise, DrawnNoise)


def _neighbours_correlate(series: FloatArray) -> bool:
    """Test the signs of successive rows for correlation. No blunder can sway those."""
    signs = np.sign(series - np.median(series, axis=1, keepdims=True))
    totals = signs.cumsum(axis=1)
    before = totals[:, _N_LAGS:-1] - totals[:, : -_N_LAGS - 1]
    products = (signs[:, _N_LAGS + 1 :] * before).sum(axis=0)
    return bool(products.sum() > _MIN_CORRELATION * math.sqrt(products @ products))


def _fit_spectrum(series: FloatArray, frequencies: FloatArray) -> FloatArray:
    """Return the real error's likeliest spectrum at these frequencies, in cycles per row."""
    dim, n = series.shape
    edges = np.unique(np.geomspace(1, n, _N_BANDS).round().astype(np.int64))
    counts = np.diff(edges)
    powers = np.add.reduceat(cosine_powers(series.T).mean(axis=1), edges[:-1]) / counts
    of_bands = (edges[:-1] + edges[1:] - 1) / (4 * n)

    def spectrum(frequencies: FloatArray, *parameters: FloatArray) -> FloatArray:
        power, corner, height, floor = parameters
        roughness = 4 * np.sin(np.pi * frequencies) ** 2
        return np.asarray(floor + height / (corner + roughness) ** power)

    choices = [np.asarray(each, float) for each in (_POWERS, _CORNERS, _HEIGHTS, _FLOORS)]
    expected = 1 + spectrum(of_bands, *(each[..., np.newaxis] for each in np.ix_(*choices)))
    costs = dim / 2 * (np.log(expected) + powers / expected) @ counts
    best = np.unravel_index(np.argmin(costs + _COST_OF_FLOOR * (choices[-1] > 0)), costs.shape)
    return spectrum(frequencies, *(each[k] for each, k in zip(choices, best, strict=True)))


def _posteriors(series: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Filter the series under each factor on the spectrum.

    Returns
    -------
    means : array of shape (factors, d, n)
    variances : array of shape (factors,)
    chances : array of shape (factors, n)
        The probability of each factor in each row.
    """
    dim, n = series.shape
    size = 2 * _MARGIN * (math.ceil(n / (2 * _MARGIN)) + 1)  # a length with small factors
    start = (size - n) // 2
    waves = np.fft.rfft(np.pad(series, [(0, 0), (start, size - n - start)], "symmetric"))
    spectra = _FACTORS[:, np.newaxis] * _fit_spectrum(series, np.arange(size // 2 + 1) / size)
    gains = spectra / (1 + spectra)
    means = np.fft.irfft(gains[:, np.newaxis] * waves)[..., start : start + n]

    # Under the right factor, this filter makes the series white, with a variance of 1.
    white = np.fft.irfft(waves / np.sqrt(1 + spectra)[:, np.newaxis])
    costs = np.square(white).sum(axis=1) + dim * np.log1p(spectra).mean(axis=1, keepdims=True)
    totals, first = costs.cumsum(axis=1) / 2, start - _WINDOW // 2 - 1
    in_window = totals[:, first + _WINDOW :][:, :n] - totals[:, first:][:, :n]
    likelihoods = np.exp(np.maximum(in_window.min(axis=0) - in_window, -300))

    shares = np.full(len(_FACTORS), 1 / len(_FACTORS))
    for _ in range(_N_ROUNDS):
        shares = shares * (likelihoods @ (1 / (shares @ likelihoods))) / n
    return means, gains.mean(axis=1), shares[:, np.newaxis] * likelihoods / (shares @ likelihoods)


def _draw(means: FloatArray, variances: FloatArray, chances: FloatArray, seed: int) -> FloatArray:
    """Draw antithetic pairs from the results of `_posteriors`, as [copy, row, axis]."""
    _, dim, n = means.shape
    random, n_pairs = np.random.default_rng([seed, _OWN_STREAM]), math.ceil(_N_DRAWS / 2 / n)
    levels = (np.arange(n_pairs)[:, np.newaxis] + random.random(n)) / n_pairs
    chosen = (chances.cumsum(axis=0)[:-1, np.newaxis] < levels).sum(axis=0)
    centres = means[chosen, :, np.arange(n)]
    steps = random.standard_normal((n_pairs, n, dim)) * np.sqrt(variances)[chosen, np.newaxis]
    return np.concatenate([centres + steps, centres - steps])
