"""Statistics of the real errors, with intervals, from a sample whose truth has marking error.

Each statistic is the deconvolved histogram's, plus what the grid's coarseness costs the observed
one, which shrinks as the statistic does. So it tends to the sample's as the noise tends to 0.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv, softmax

from truthgap.inference.deconvolution import (
    DensityFit,
    Grid,
    find_blunders,
    fit_densities,
    rival_posterior,
)
from truthgap.inference.draws import lengths
from truthgap.inference.effective_size import MeanUncertainty
from truthgap.inference.gaussian_shape import GaussianShape, fit_shape, log_length_density
from truthgap.inference.intervals import Sample, add_uncertainties
from truthgap.inference.noise import MAX_SPREAD, DrawnNoise, Noise
from truthgap.inference.scale_trend import ScaleTrend, fit_trend
from truthgap.model import Estimate, FloatArray, IntArray, Statistic, normal_critical_value

# Rows whose sigmas are within this step in log size share one kernel.
_SIGMA_STEP = 0.1
# If that makes more classes than this, they are merged in pairs for speed. The spread of sigmas
# within a class then adds 1% to its noise's kurtosis.
_MAX_FINE_CLASSES = 12
# The real error may depend on sigmas that differ by more than this factor. Interpolation alone
# makes them differ by up to the root of 2, and says nothing of the system.
_MIN_SIGMA_RATIO = 1.5
# It is taken to depend on them if that gains this much log likelihood, which chance seldom does.
# From the lesser gain on, the values take no such trend, but the intervals allow for it.
_MIN_TREND_GAIN, _PLAUSIBLE_TREND_GAIN = 4, 2.5
# The grid ends at this many typical errors, or at this many times the reach of the noisiest row's
# noise if that is more. Noise does next to nothing to a longer error, which is left as it is.
_CUTOFF, _CUTOFF_IN_REACHES = 100, 3
# This many of the most precise rows are enough to show the size of the real error.
_MIN_PRECISE_ROWS = 20
# The share of the priors' variance that counts as bias, tuned on the coverage study. All of it
# covers nearly 100%, and none of it under 90% for an elliptical error.
_BIAS_SHARE = 0.35
# A peak that spans fewer bins than this has no shape that the grid can show.
_MIN_BINS_IN_PEAK = 2
# Under smooth noise, a quantile's spread seldom keeps over this many times the share of its size.
_MAX_SPREAD_KEPT = 3
# This many rows are enough to place the grid.
_GRID_SAMPLE = 20_000
# Offsets that cover one row's share of the quantile levels evenly.
_OFFSETS_IN_ROW = (np.arange(16) - 7.5) / 16


@dataclass(frozen=True, eq=False)
class _Histogram:
    """The share of all rows in each bin. `edges` and `shares` have a row for each group.

    A group is the rows that have one floor penalty, and one factor on the real error's size.
    """

    edges: FloatArray
    shares: FloatArray
    beyond_grid: FloatArray  # the values of the other rows
    n_rows: int

    def quantiles(self, levels: FloatArray) -> FloatArray:
        """Average the quantile over one row's share of levels, which for a sample gives Hazen's."""
        half = 0.5 / self.n_rows
        around = np.add.outer(levels.clip(half, 1 - half), _OFFSETS_IN_ROW / self.n_rows)
        return np.asarray(np.interp(around, *self._cdf).mean(axis=-1))

    @cached_property
    def _cdf(self) -> tuple[FloatArray, FloatArray]:
        beyond = np.sort(self.beyond_grid)
        values = np.unique(np.concatenate([self.edges.ravel(), beyond]))
        levels = beyond.searchsorted(values, "right") / self.n_rows
        for edges, shares in zip(self.edges, self.shares, strict=True):
            levels += np.interp(values, edges, np.append(0, shares.cumsum()))
        return levels, values


class _Linearised(NamedTuple):
    """The mean of a statistic's summands, as a linear function of the rows."""

    influence: FloatArray  # [row]
    bias_variance: float


@dataclass(frozen=True, eq=False, kw_only=True)
class DeconvolvedSample(Sample):
    """A sample whose `values` are the observed errors, and whose statistics are the real ones.

    `before` and `after` are the histograms of the observed and of the deconvolved lengths. The
    `fits` have these `weights`, and were made to the `counts` in each cell. `rivals` stand for
    `after` with the fewest and the most blunders that are plausible, if that is in doubt.

    The fits start from the vectors' Gaussian `shape`, if they have a bias or an ellipse. The real
    error may have a `trend` with the rows' sigmas, whose classes make up these `shares_of_groups`.
    Intervals also cover those of the `alternatives`, which take other plausible trends.
    """

    observed: Sample
    before: _Histogram
    after: _Histogram
    rivals: list[_Histogram]
    noise_is_smooth: bool
    # A row beyond the grid has the index past the last cell, and past the last bin.
    cell_of_row: IntArray  # [copy, row]
    bin_of_row: IntArray  # into the flattened histogram
    group_of_cell: IntArray
    counts: FloatArray
    weights: FloatArray
    fits: list[DensityFit]
    grid: Grid
    shape: GaussianShape | None
    trend: ScaleTrend | None
    shares_of_groups: FloatArray  # [group, class of the trend]
    alternatives: tuple[Sample, ...] = ()
    # An interval asks for each of these several times.
    _values: dict[Statistic, float] = field(default_factory=dict)
    _influences: dict[Statistic, _Linearised] = field(default_factory=dict)

    def value(self, statistic: Statistic) -> float:
        """Return the statistic of the real errors."""
        if statistic not in self._values:
            self._values[statistic] = self._correct(statistic)
        return self._values[statistic]

    def estimate(self, statistic: Statistic) -> Estimate:
        """Return the statistic, with an interval that covers the rival explanations too."""
        found = super().estimate(statistic)
        doubts = [self._rival_values(statistic)] if self.rivals else []
        if statistic.kind == "quantile" and (blur := self._unresolved_width(statistic)):
            doubts.append([self.value(statistic) - blur, self.value(statistic) + blur])
        if self.dependence is None:
            return found
        found = add_uncertainties(found, doubts, maximum=statistic.maximum)
        if self.shape and self.shape.has_bias and statistic.kind == "quantile":
            found = self._with_least_spread(found, self.shape)
        for alternative in self.alternatives:
            other = alternative.estimate(statistic)
            high = max(found.high, other.high) if math.isfinite(other.high) else found.high
            found = replace(found, low=min(found.low, other.low), high=high, se=None)
        return found

    def influence_values(self, statistic: Statistic) -> tuple[FloatArray, float]:
        """Linearise the statistic. The rival explanations count as bias."""
        influence, bias = super().influence_values(statistic)
        others = self._rival_values(statistic) + [x.value(statistic) for x in self.alternatives]
        moves = [abs(each - self.value(statistic)) for each in others]
        from_rivals = max(moves, default=0) / normal_critical_value(self.confidence)
        return influence, math.hypot(bias, from_rivals)

    def quantiles(self, levels: ArrayLike) -> FloatArray:
        """Return the quantiles of the real errors."""
        levels = np.asarray(levels)
        step = np.minimum(levels, 1 - levels) / 2
        around = np.array([levels - step, levels, levels + step])
        before, after = self.before.quantiles(around), self.after.quantiles(around)
        shrinkage = _shrinkage(before[2] - before[0], after[2] - after[0])
        if not self.noise_is_smooth:  # A quantile in a sharp peak of it says nothing of the real.
            shrinkage *= shrinkage <= _MAX_SPREAD_KEPT * _shrinkage(before[1], after[1])
        coarseness = self.observed.quantiles(levels) - before[1]
        return np.asarray(np.maximum(after[1] + shrinkage * coarseness, 0))

    def summands(self, statistic: Statistic) -> FloatArray:
        """Return each row's influence, through its own posterior and through the fit."""
        of_bin = np.append(self._bin_summands(statistic), 0)
        within_bin = super().summands(statistic) - of_bin[self.bin_of_row]
        if statistic.kind in ("mean", "rms"):
            within_bin[self.bin_of_row < len(of_bin) - 1] *= _shrinkage(*self._binned(statistic))
        return np.asarray(self._linearise(statistic).influence + within_bin)

    def uncertainty(self, statistic: Statistic, summands: FloatArray) -> MeanUncertainty:
        """Return the uncertainty from sampling and from smoothing together."""
        sampling = super().uncertainty(statistic, summands)
        se = math.hypot(sampling.se, self.smoothing_se(statistic))
        if sampling.se:  # Only the sampling part is itself uncertain, as Satterthwaite counts it.
            sampling = sampling._replace(df=sampling.df * (se / sampling.se) ** 4)
        if statistic.kind in ("mean", "rms"):
            return sampling._replace(se=se)
        # A proportion's interval needs the number of trials that has this standard error. Noise
        # cannot make that larger than it would be without.
        share = statistic.level if statistic.kind == "quantile" else self.value(statistic)
        n_trials = share * (1 - share) / se**2 if se and 0 < share < 1 else math.inf
        return sampling._replace(se=se, n_eff=max(min(n_trials, sampling.n_eff), 1))

    def smoothing_se(self, statistic: Statistic) -> float:
        """Return the standard error that stands for the priors' bias and their disagreement."""
        return math.sqrt(self._linearise(statistic).bias_variance)

    def _correct(self, statistic: Statistic) -> float:
        """Return the statistic of `after`, less the error that the grid makes in `before`."""
        observed = self.observed.value(statistic)
        if statistic.kind == "quantile":
            from_method = observed - self.observed.quantiles(statistic.level)  # 0 for Hazen's
            return max(float(self.quantiles(statistic.level) + from_method), 0.0)
        before, after = self._binned(statistic)
        if statistic.is_share:
            if statistic.kind == "beyond":  # The bins count what lies within.
                before, after = -before, -after
            return min(max(round(observed + after - before, 12), 0.0), 1.0)  # 0 and 1 stay exact.
        shrinkage = float(_shrinkage(before, after))
        summands = self.observed.summands(statistic)
        on_grid = self.bin_of_row < self.after.shares.size
        coarseness = float(summands @ on_grid) / len(summands) - before
        mean = max(after + shrinkage * coarseness + float(summands @ ~on_grid) / len(summands), 0.0)
        return math.sqrt(mean) if statistic.kind == "rms" else mean

    def _binned(self, statistic: Statistic) -> list[float]:
        """Return the mean of the bins' summands, `before` and `after`."""
        summands = self._bin_summands(statistic)
        return [float(np.vdot(each.shares, summands)) for each in (self.before, self.after)]

    def _unresolved_width(self, statistic: Statistic) -> float:
        """Return how far a quantile may be off in a peak that is too narrow for the bins."""
        step = min(statistic.level, 1 - statistic.level) / 2
        around = statistic.level + np.array([-step, step])
        (low, high), edges = self.after.quantiles(around), self.after.edges[0]
        width = float(np.interp(low, edges[:-1], np.diff(edges)))
        if high - low > _MIN_BINS_IN_PEAK * width:
            return 0.0
        return width * float(1 - _shrinkage(np.ptp(self.before.quantiles(around)), high - low))

    def _with_least_spread(self, quantile: Estimate, shape: GaussianShape) -> Estimate:
        """Extend an interval towards the median, as far as the spread about a bias may be noise.

        A spread that is small beside the noise is the root of a small difference, so its lower
        limit is further off than a linearisation shows.
        """
        assert quantile.value is not None
        share = 1 - shape.least_spread(normal_critical_value(self.confidence))
        nearest = quantile.value + share * (float(self.quantiles(0.5)) - quantile.value)
        return replace(quantile, low=min(quantile.low, nearest), high=max(quantile.high, nearest))

    def _rival_values(self, statistic: Statistic) -> list[float]:
        return [replace(self, after=each, _values={}).value(statistic) for each in self.rivals]

    def _quantile_interval(self, statistic: Statistic, value: float, n_eff: float) -> Estimate:
        found = super()._quantile_interval(statistic, value, n_eff)
        if math.isfinite(found.high):
            return found
        observed = self.observed.estimate(statistic)
        if math.isinf(observed.high):
            return found
        # The rows do extend into the tail, and the fitted distribution is smooth between them, so
        # Jeffreys' interval for the level can stand in for the order statistics.
        below, above = n_eff * statistic.level + 0.5, n_eff * (1 - statistic.level) + 0.5
        high = float(self.quantiles(betaincinv(below, above, (1 + self.confidence) / 2)))
        return Estimate(value, found.low, max(min(high, observed.high), value))

    def _bin_summands(self, statistic: Statistic) -> FloatArray:
        """Return what `Sample.summands` would be in each bin, as [group, bin]."""
        low, high = self.after.edges[:, :-1], self.after.edges[:, 1:]
        if statistic.kind == "mean":
            return (low + high) / 2
        if statistic.kind == "rms":
            return ((low + high) / 2) ** 2
        return np.asarray(((self.cutoff(statistic) - low) / (high - low)).clip(0, 1))

    def _linearise(self, statistic: Statistic) -> _Linearised:
        """Add up what the rows do through the fits, the shape and the trend."""
        if statistic in self._influences:
            return self._influences[statistic]
        summands = self._bin_summands(statistic)
        by_fit = [fit.influence(self.counts, self.group_of_cell, summands) for fit in self.fits]
        direct, through_fit, prior_variances, slopes = map(np.array, zip(*by_fit, strict=True))
        of_cell = np.append(self.weights @ (direct + through_fit), 0)
        influence = of_cell[self.cell_of_row].mean(axis=0)
        answers = direct @ self.counts / self.counts.sum()
        disagreement = self.weights @ (answers - self.weights @ answers) ** 2
        variance = disagreement + _BIAS_SHARE * self.weights @ prior_variances
        if self.shape:
            influence += self.shape.influence(self.weights @ slopes.sum(axis=1))
        if self.trend:
            stretches = np.array([fit.stretch(self.grid) for fit in self.fits])
            by_group = np.einsum("f,fgb,fb->g", self.weights, slopes, stretches)
            through_trend, prior_variance = self.trend.influence(by_group @ self.shares_of_groups)
            influence, variance = influence + through_trend, variance + prior_variance
        return self._influences.setdefault(statistic, _Linearised(influence, float(variance)))


class _Rows(NamedTuple):
    """What `deconvolve` was given, with the results of `Noise.make_isotropic`."""

    observed: Sample
    vectors: FloatArray  # about the noise's mean
    lengths: FloatArray  # about its peak
    copies: FloatArray
    sigmas: FloatArray
    class_of_row: IntArray
    penalties: FloatArray | None
    noise: Noise
    seed: int

    @property
    def sigmas_vary(self) -> bool:
        """Whether the sigmas differ enough for the real error to depend on them."""
        return bool(self.sigmas.max() > _MIN_SIGMA_RATIO * self.sigmas.min())


def deconvolve(
    observed: Sample, vectors: FloatArray, penalties: FloatArray | None, noise: Noise, seed: int
) -> DeconvolvedSample:
    """Take the marking noise out of a sample of error lengths.

    Parameters
    ----------
    observed : Sample
        The lengths of `vectors`, plus `penalties`.
    vectors : array of shape (n, d)
        The errors, with the noise in them.
    penalties : array of shape (n,) or None
        What is added to each length for a missed floor. The noise does not act on it.
    noise : Noise
        The marking error.
    seed : int
        For `Noise.make_isotropic`.

    Returns
    -------
    DeconvolvedSample
    """
    about_peak = vectors
    if isinstance(noise, DrawnNoise):  # A skewed noise moves most lengths least about its peak.
        about_peak = vectors - np.outer(noise.row_scales, noise.peak)
        values = lengths(about_peak) + (0 if penalties is None else penalties)
        observed, noise = replace(observed, values=values), noise.facing(about_peak)
    copies, sigmas = noise.make_isotropic(about_peak, seed)
    _, class_of_row = _classify(_sigma_steps(sigmas, sigmas.max()), len(sigmas))
    rows = _Rows(
        observed, vectors, lengths(about_peak), copies, sigmas, class_of_row, penalties, noise, seed
    )
    if not rows.sigmas_vary:
        return _deconvolve_scaled(rows, None)
    about_mean = copies if about_peak is vectors else rows.noise.make_isotropic(vectors, seed)[0]
    trend = fit_trend(about_mean, sigmas, class_of_row, noise)
    if trend.gain >= _MIN_TREND_GAIN:
        return _deconvolve_scaled(rows, trend)
    independent = _deconvolve_scaled(rows, None)
    if trend.gain < _PLAUSIBLE_TREND_GAIN or observed.dependence is None:
        return independent
    return replace(
        independent, alternatives=(*independent.alternatives, _deconvolve_scaled(rows, trend))
    )


def _deconvolve_scaled(rows: _Rows, trend: ScaleTrend | None) -> DeconvolvedSample:
    """Deconvolve with one density, which each class of sigmas stretches by the trend, if any."""
    observed, vectors, observed_lengths, copies, sigmas, class_of_row, penalties, noise, _ = rows
    n, dim = vectors.shape
    class_of_row, shares_of_classes = _merge_classes(class_of_row, sigmas, trend)
    class_sigmas = np.sqrt(np.bincount(class_of_row, sigmas**2) / np.bincount(class_of_row))
    factors, factor_of_row = np.ones(1), np.zeros(n, np.int64)
    if trend:
        factors, factor_of_row = np.exp(shares_of_classes @ trend.log_factors), class_of_row
        divisors = factors[class_of_row]
        vectors = vectors / divisors[:, np.newaxis]
        observed_lengths, copies = observed_lengths / divisors, copies / divisors
        sigmas, noise = sigmas / divisors, replace(noise, row_scales=noise.row_scales / divisors)
    grid, variance = _choose_grid(copies, sigmas, noise)
    edges = grid.edges
    on_grid = np.maximum(copies.max(axis=0), observed_lengths) < edges[-1]

    # A cell is one combination of a class of sigmas, a penalty and a bin.
    penalty_values, penalty_of_row = _classify(penalties, n)
    layout = (len(class_sigmas), len(penalty_values), grid.n_bins)
    n_bins, n_keys = layout[1] * layout[2], math.prod(layout)
    first_bin = penalty_of_row * grid.n_bins
    keys = np.where(on_grid, class_of_row * n_bins + first_bin + grid.bin_of(copies), n_keys)
    shares = np.bincount(keys.ravel(), minlength=n_keys + 1)[:-1] / keys.size
    cells = np.flatnonzero(shares)
    class_of_cell, penalty_of_cell, bin_of_cell = np.unravel_index(cells, layout)

    kernel, scaled_sigmas = np.empty((len(cells), grid.n_bins)), class_sigmas / factors
    for number in np.unique(class_of_cell):
        of_class = noise.kernel(scaled_sigmas[number], grid)
        kernel[class_of_cell == number] = of_class[bin_of_cell[class_of_cell == number]]
    counts = shares[cells] * min(noise.n_marks, n)  # Rows that share a mark say less.
    shape = fit_shape(vectors, on_grid / (variance + sigmas**2), noise, grid.centres)
    log_shape = shape.log_density if shape else None
    weights, fits = fit_densities(grid, dim, kernel, counts, variance, log_shape)

    density = weights @ np.array([fit.density for fit in fits])
    blunders = find_blunders(grid, kernel, counts, density)

    all_edges = np.concatenate([np.add.outer(penalty_values, each * edges) for each in factors])
    group_of_cell = cells // grid.n_bins if trend else penalty_of_cell
    in_group = group_of_cell == np.arange(len(all_edges))[:, np.newaxis]
    beyond_grid = observed.values[~on_grid]

    def real_histogram(min_probability: float) -> _Histogram:
        """Return the histogram with the blunders that are more probable than this."""
        by_fit = [
            (in_group * shares[cells]) @ blunders.added_to(fit, min_probability).posterior
            for fit in fits
        ]
        return _Histogram(all_edges, np.tensordot(weights, by_fit, 1), beyond_grid, n)

    tail = (1 - observed.confidence) / 2
    in_doubt = ((tail < blunders.probabilities) & (blunders.probabilities <= 1 - tail)).any()
    bin_of_row = factor_of_row * n_bins + first_bin + grid.bin_of(observed_lengths)
    bin_of_row[~on_grid] = past_end = len(factors) * n_bins
    before = np.bincount(bin_of_row, minlength=past_end + 1)[:-1].reshape(-1, grid.n_bins) / n
    sample = DeconvolvedSample(
        observed.values,
        observed.dependence,
        observed.confidence,
        observed=observed,
        before=_Histogram(all_edges, before, beyond_grid, n),
        after=real_histogram(0.5),
        rivals=[real_histogram(1 - tail), real_histogram(tail)] if in_doubt else [],
        noise_is_smooth=not isinstance(noise, DrawnNoise),
        cell_of_row=np.append(0, np.cumsum(shares > 0))[keys],
        bin_of_row=bin_of_row,
        group_of_cell=group_of_cell,
        counts=counts,
        weights=weights,
        fits=[blunders.added_to(fit, 0.5) for fit in fits],
        grid=grid,
        shape=shape,
        trend=trend,
        shares_of_groups=shares_of_classes.repeat(len(penalty_values), axis=0),
    )
    if not (observed.dependence and shape and shape.has_bias and rows.sigmas_vary):
        return sample

    # The bias may stay the same, while only the spread about it changes with the sigma.
    rival = _densities_about_bias(rows, shares_of_classes, np.outer(factors, edges))
    posterior = (
        None if rival is None else rival_posterior(kernel, counts, density, rival[class_of_cell])
    )
    if posterior is None:
        return sample
    after = _Histogram(all_edges, (in_group * shares[cells]) @ posterior, beyond_grid, n)
    return replace(sample, alternatives=(replace(sample, after=after, _values={}, _influences={}),))


def _densities_about_bias(
    rows: _Rows, shares_of_classes: FloatArray, edges: FloatArray
) -> FloatArray | None:
    """Return the densities [class, bin] of one bias plus a Gaussian that grows with the sigma.

    Stretching one density cannot give these. Return None if the spread about the bias has no trend.
    The bins have these `edges`, in one row for each class or one for all.
    """
    bias = np.median(rows.vectors, axis=0)
    about_bias = rows.noise.make_isotropic(rows.vectors - bias, rows.seed)
    trend = fit_trend(*about_bias, rows.class_of_row, rows.noise)
    if trend.gain < _MIN_TREND_GAIN:
        return None
    spreads = trend.typical_sigma * np.exp(shares_of_classes @ trend.log_factors)
    edges = np.broadcast_to(edges, (len(spreads), edges.shape[1]))
    centres = (edges[:, 1:] + edges[:, :-1]) / 2
    logs = [
        log_length_density(radii, bias, np.full(len(bias), spread**2))
        for radii, spread in zip(centres, spreads, strict=True)
    ]
    return np.asarray(softmax(logs + np.log(np.diff(edges)), axis=1))


def _merge_classes(
    class_of_row: IntArray, sigmas: FloatArray, trend: ScaleTrend | None
) -> tuple[IntArray, FloatArray]:
    """Merge many classes of sigmas in pairs, though not across a jump of the trend.

    Return each row's new class, and each old class's share of each new one, as [new, old].
    """
    sizes = np.bincount(class_of_row)
    if len(sizes) <= _MAX_FINE_CLASSES:
        return class_of_row, np.eye(len(sizes))
    pairs = _sigma_steps(np.bincount(class_of_row, sigmas) / sizes, sigmas.max()) // 2
    _, new_of_old = _classify(pairs + trend.jumps_passed if trend else pairs, len(sizes))
    members = (new_of_old == np.arange(new_of_old.max() + 1)[:, np.newaxis]) * sizes
    return new_of_old[class_of_row], members / members.sum(axis=1, keepdims=True)


def _sigma_steps(sigmas: FloatArray, largest: float) -> FloatArray:
    """Return the number of the step that holds each sigma, which is 0 for the largest."""
    return np.asarray(np.log(np.maximum(sigmas / largest, 1e-9)) // _SIGMA_STEP)


def _shrinkage(before: ArrayLike, after: ArrayLike) -> FloatArray:
    """Return the share of a mean or a spread that deconvolution leaves, up to 1.

    Where in its bin a length lies says nothing of the real error if that length is mostly noise.
    """
    shrinks = np.less(after, before) & np.greater(before, 0)
    return np.asarray(np.divide(after, before, out=np.ones(np.shape(before)), where=shrinks))


def _classify(values: FloatArray | None, n: int) -> tuple[FloatArray, IntArray]:
    """Return the distinct values, and each row's index among them. None is all zeros."""
    if values is None:
        return np.zeros(1), np.zeros(n, np.int64)
    if not np.ptp(values):
        return values[:1], np.zeros(n, np.int64)
    distinct = np.unique(values)
    return distinct, distinct.searchsorted(values)


def _choose_grid(copies: FloatArray, sigmas: FloatArray, noise: Noise) -> tuple[Grid, float]:
    """Return a grid that is fine where the real errors lie, and a first guess at their variance.

    The precise rows and the noise's core show where that is, and the noisiest set the grid's end.
    The factors here only place the bins, and their effect cancels between the two histograms.
    """
    dim, (core_share, core_scale) = len(noise.covariance), noise.core
    precise = _precise_rows(copies[0], sigmas * core_scale)
    of_precise = copies if precise.all() else copies[:, precise]
    some = np.sort(of_precise.ravel()[:: of_precise.size // _GRID_SAMPLE + 1])
    some = some[: math.ceil(core_share * len(some))]
    sigma = core_scale * (float(np.median(sigmas[precise])) or float(sigmas.mean()))
    start = 0.0
    if precise.all() and core_share == 1:  # Otherwise the wide draws fall on either side.
        start = max(some[len(some) // 100] - 4 * sigma, 0)  # above 0 only under a strong bias
    noise_median_squared = (dim - 0.6) * sigma**2  # nearly the median of a chi-square
    typical = math.sqrt(max((some[len(some) // 2] - start) ** 2 - noise_median_squared, 0))
    typical = max(typical, sigma / 3)
    cutoff = start + _CUTOFF * max(typical, sigma)
    variance = np.square(some[some < cutoff] - start).mean() / dim - sigma**2
    cutoff = max(cutoff, start + _CUTOFF_IN_REACHES * noise.reach * noise.row_scales.max())
    stop = min(copies.max() * (1 + 1e-9) + 3 * sigma, cutoff)
    return Grid.between(start, 0.7 * typical, stop), max(float(variance), sigma**2 / 50)


def _precise_rows(lengths: FloatArray, sigmas: FloatArray) -> NDArray[np.bool_]:
    """Say which rows' noise is not far above both the real error and the best rows' noise."""
    if sigmas.max() <= MAX_SPREAD * sigmas.min():
        return np.ones(len(sigmas), bool)
    rank = min(_MIN_PRECISE_ROWS, len(sigmas) // 4)
    least = np.partition(sigmas, rank)[rank]
    limit = MAX_SPREAD * max(least, np.median(lengths[sigmas <= least]) / 2)
    return np.asarray(sigmas <= (limit or np.inf))
