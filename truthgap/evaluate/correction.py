"""From validation errors to the real error: the one correction that every command uses.

A map error is undone exactly, row by row. A marking error cannot be, but its effect on the
distribution can, by deconvolution. Where the marking error could explain all that is seen, the
real error is not identifiable, and only bounds are given, except for what outliers dominate.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from truthgap import analytic
from truthgap.evaluate.errors import ErrorSource, inverse_distortion
from truthgap.evaluate.lingering import lingering, restate_offset
from truthgap.evaluate.succession import heavier_tails, order_of_independent_marks
from truthgap.evaluate.summary import ErrorStatistics, Settings
from truthgap.evaluate.warp import draw_sources, remove_likely_miss
from truthgap.inference import Sample, add_uncertainties
from truthgap.inference.deconvolved import deconvolve
from truthgap.inference.draws import length_statistic, lengths, mean_of
from truthgap.inference.neighbours import with_neighbours
from truthgap.inference.noise import DrawnNoise, Noise
from truthgap.inference.stand_in import StandIn, smooth_values
from truthgap.model import (
    CONFIDENCE,
    ByStatistic,
    Estimate,
    FloatArray,
    Gaussian,
    MapError,
    Scenario,
    Statistic,
    TruthError,
    normal_critical_value,
)
from truthgap.model.results import NOT_ASKED

# The least excess over the noise's mean square that counts. It is a real error of a fifth of the
# noise's size, below which no shape can be made out.
_MIN_EXCESS = 0.04
# To call the user's marking error overstated takes this many times the usual evidence.
_EVIDENCE_AGAINST = 1.5
# In the test of identifiability, a row counts as at most this many times the noise's rms. The
# noise itself hardly ever gets there, and a blunder then says nothing about the other rows.
_OUTLIER_LENGTH = 3
# Up to this share of the rows, those beyond the noise's reach are left out of that test altogether.
# They are too few to set p95, which would rest on the others alone.
_MAX_SHARE_OF_OUTLIERS = 0.05
# Noise with an rms below this share of a statistic cannot move it by more than about that share.
_NEGLIGIBLE = 0.01
# Outliers dominate a statistic if the other rows can add at most this share to it.
_MAX_SHARE_OF_BULK = 0.1
# The rows' sigmas are rounded up to this many values for a bound.
_N_ROW_SCALES = 16
# The misses of a warp that are tried. Student's t for this many is 5% above the normal value.
_WARP_DRAWS = 24
# A warp is little known if its miss may be this share of the mean square, or 5% of the rms.
_LARGE_MISS = 0.1

_MEAN = Statistic.parse("mean")
_NOT_IDENTIFIABLE = (
    "the real error cannot be resolved, as the marking error could explain all that is seen"
)
_ONLY_OUTLIERS = f"{_NOT_IDENTIFIABLE} but the outliers"
_WARP_LITTLE_KNOWN = (
    "the control points say little of the map's warp where these rows lie, and what is left of it "
    "cannot be told from the system's own bias. Go by the real error's interval, or add control "
    "points there"
)
_OVERSTATED = (
    "the real error cannot be resolved: the errors are smaller than the stated marking error alone "
    "would make them. If that is overstated, the uncorrected bounds shown here hold; if the "
    "estimate shares it, none do"
)


def correct(
    source: ErrorSource, observed: Sample, truths: Sequence[TruthError], settings: Settings
) -> ErrorStatistics:
    """Estimate the statistics of the real error.

    Parameters
    ----------
    source : ErrorSource
        The system's rows, with any warp removed.
    observed : Sample
        Their validation errors.
    truths : sequence of TruthError
        The likeliest truth error, which gives the values, and any others that the intervals must
        cover as well.
    settings : Settings
        The statistics, and how to estimate them.

    Returns
    -------
    ErrorStatistics
    """
    truths = [each for truth in truths for each in _treat_lingering(source, truth, settings)]
    likeliest = _correct_for(truths[0], source, observed, settings)
    estimates = dict(likeliest.estimates)
    for truth in truths[1:]:
        for name, other in _correct_for(truth, source, observed, settings).estimates.items():
            estimates[name] = extend_interval(estimates[name], other.low, other.high)
    return replace(likeliest, estimates=ByStatistic(estimates))


def discount_warp_miss(
    found: ErrorStatistics,
    source: ErrorSource,
    observed: Sample,
    truth: TruthError,
    settings: Settings,
) -> ErrorStatistics:
    """Take out of the values that `correct` has `found` what a warp's miss is expected to add.

    The intervals still hold those that were found, as the miss may as well hide a bias as fake one.
    """
    if truth.warp is None:
        return found
    vectors, _ = separate_noise(source, truth)
    rest, expected_square = remove_likely_miss(source, vectors, truth, settings.seed)
    likeliest = correct(rest, observed, [replace(truth, warp=None)], settings)
    is_little_known = expected_square > _LARGE_MISS * np.mean(lengths(vectors) ** 2)
    estimates = {}
    for name, other in found.estimates.items():
        estimate = extend_interval(likeliest.estimates[name], other.low, other.high)
        if is_little_known and estimate.reason in (None, NOT_ASKED):
            estimate = replace(estimate, reason=_WARP_LITTLE_KNOWN)
        estimates[name] = estimate
    return replace(likeliest, estimates=ByStatistic(estimates))


def real_values(
    source: ErrorSource, observed: Sample, truth: TruthError, settings: Settings
) -> list[float]:
    """Return the real statistics without intervals. What is not identifiable counts as 0."""
    vectors, noise = separate_noise(source, _treat_single_mark(source, truth))
    sample = _sample_of(vectors, source, observed)
    if noise is None:
        return [sample.value(each) for each in settings.statistics]
    if why_not_identifiable(vectors, noise, 0, settings.confidence):
        outliers = _Unresolved(vectors, source.penalties, sample, noise, 0, False).with_bulk_at(0)
        return [
            (sample if _is_negligible(noise, sample, each) else outliers).value(each)
            for each in settings.statistics
        ]
    sample = _remove_noise(sample, vectors, noise, source, truth, settings.seed)
    return [sample.value(each) for each in settings.statistics]


def separate_noise(source: ErrorSource, truth: TruthError) -> tuple[FloatArray, Noise | None]:
    """Return the errors less all that is known exactly, and the marking noise left in them."""
    vectors, errors = source.vectors_without(truth.map), source.errors
    if not truth.marking:
        return vectors, None
    row_scales = np.ones(len(errors)) if errors.marking_scale is None else errors.marking_scale
    if errors.sigma is not None:
        row_scales = row_scales * errors.sigma
    n_marks: float = errors.n_marks
    if truth.marking_time and n_marks > 1:
        row_scales, n_marks, *_ = lingering(source, truth.marking_time)
    matrix = inverse_distortion(truth.map, errors.dim)
    noise, bias = Noise.from_marking(truth.marking, matrix, row_scales, n_marks, vectors)
    if bias.any() and source.align == "none":  # An alignment has removed the bias already.
        vectors = vectors - bias
    return vectors, noise if noise.mean_power else None


def why_not_identifiable(
    vectors: FloatArray, noise: Noise, doubt: float, confidence: float
) -> str | None:
    """Return the reason why the real error is not identifiable, or None if it is."""
    squares, from_peak = _scaled_squares(vectors, noise), _squares_from_peak(vectors, noise)
    critical = normal_critical_value(confidence)
    margin = max(critical * noise.power_relative_se, _MIN_EXCESS)
    too_small = squares.mean() * (1 + doubt) ** 2 < noise.power * (1 - _EVIDENCE_AGAINST * margin)
    if too_small or _too_many_near_zero(from_peak, noise, doubt, critical):
        return _OVERSTATED
    is_outlier = squares > noise.reach**2
    if 0 < is_outlier.mean() <= _MAX_SHARE_OF_OUTLIERS:
        squares, from_peak = squares[~is_outlier], from_peak[~is_outlier]
    if len(noise.scales) == 1:
        cap = _OUTLIER_LENGTH**2 * noise.power
        shows = np.minimum(squares, cap).mean() > noise.power * (1 + margin)
    else:  # A mixture's mean square rests on its few widest draws.
        shows = _too_few_near_zero(from_peak, noise, critical)
    return None if shows else _NOT_IDENTIFIABLE


def extend_interval(estimate: Estimate, low: float, high: float) -> Estimate:
    """Return the estimate with an interval that also holds `low` to `high`."""
    return replace(estimate, low=min(estimate.low, low), high=max(estimate.high, high), se=None)


def correct_by_paper(
    source: ErrorSource, truth: TruthError, statistic: Statistic, validation: Estimate
) -> Estimate:
    """Put a validation statistic and its limits through the paper's algorithms, for comparison."""
    shift = math.hypot(*truth.map.shift) if truth.map and source.align == "none" else 0.0
    distorts = bool(truth.map and truth.map.distorts)
    if truth.warp:
        return Estimate(None, reason="the paper has no formula for a map's warp")
    if reason := analytic.paper.why_not_applicable(
        statistic, dim=source.errors.dim, shift=shift, distorts=distorts
    ):
        return Estimate(None, reason=reason)
    marking = _marking_statistic(source, truth, statistic)
    if math.isinf(marking):
        return Estimate(None, reason=f"the marking error has no finite {statistic.name}")
    u = np.array([validation.value, validation.low, validation.high], float)
    finite = np.isfinite(u)
    u[finite] = analytic.paper.both_algorithms(u[finite], marking, shift, statistic.name)
    value, low, high = u.tolist()
    if math.isnan(value):
        return Estimate(None, reason="the paper's algorithms need a value above the truth's error")
    return Estimate(value, 0.0 if math.isnan(low) else low, high, reason=validation.reason)


def correction_in_words(source: ErrorSource, truth: TruthError) -> list[str]:
    """Say what the correction removed, and what it assumed."""
    sentences, errors = [], source.errors
    if marking := truth.marking_in_words():
        sentences.append(f"Removed the marking error: {marking}.")
        if errors.n_marks == 1 < len(errors):
            sentences.append(
                "All pairs share one mark, whose error cannot be removed but widens the interval."
            )
        elif errors.n_marks < len(errors):
            sentences.append(
                f"There are {errors.n_marks:,} distinct marks; pairs of one mark share its error."
            )
        likeliest, tails = _treat_tails(source, truth, CONFIDENCE)
        if tails:
            what = "intervals" if likeliest is truth else "values and intervals"
            sentences.append(
                "Successive rows agree too often for independent Gaussian marks of that size, so "
                f"the {what} allow for heavier tails with the same rms."
            )
        sentences.append("The marking error and the real error are taken as independent.")
    if truth.map and (map := truth.map_in_words()):
        sentences.append(f"Removed the map error: {map}.")
        if source.align != "none":
            sentences.append(
                "The real error has an alignment of its own, so nothing is removed twice."
            )
    return sentences


def _correct_for(
    truth: TruthError, source: ErrorSource, observed: Sample, settings: Settings
) -> ErrorStatistics:
    """Correct for one truth error, with the uncertainty about it in the intervals."""
    truth, tails = _treat_tails(source, _treat_single_mark(source, truth), settings.confidence)
    vectors, noise = separate_noise(source, truth)
    sample = seen = _sample_of(vectors, source, observed)
    if noise:
        if reason := why_not_identifiable(vectors, noise, truth.marking_doubt, settings.confidence):
            unresolved = _Unresolved(
                vectors, source.penalties, sample, noise, truth.marking_doubt, reason == _OVERSTATED
            )
            bounds = {each.name: unresolved.estimate(each) for each in settings.statistics}
            if truth.warp:
                bounds = _widen_for_warp(bounds, source, truth, settings)
            return ErrorStatistics(ByStatistic(bounds), None)
        sample = _remove_noise(sample, vectors, noise, source, truth, settings.seed)

    ends = truth.alternatives(settings.confidence) + tails if settings.intervals else []
    centre = np.array([sample.value(each) for each in settings.statistics])
    stand_in = StandIn.of(vectors, seen, sample) if noise and (ends or truth.warp) else None

    def values_at(end: TruthError) -> FloatArray:
        if stand_in is None or end.marking is not truth.marking:
            return np.array(real_values(source, observed, end, settings))
        moved = source.vectors_without(end.map)
        return np.asarray(centre + _changes(source, truth, stand_in, [moved], settings)[0])

    values = [[values_at(end) for end in pair] for pair in ends]
    alternatives = np.reshape(values, (len(ends), 2, len(settings.statistics)))
    by_warp = _changes_by_warp(source, truth, stand_in, settings)
    alternatives = np.concatenate([alternatives, centre + by_warp])
    estimates = {
        each.name: add_uncertainties(
            sample.estimate(each), alternatives[..., k].tolist(), maximum=each.maximum
        )
        for k, each in enumerate(settings.statistics)
    }
    return ErrorStatistics(ByStatistic(estimates), sample, alternatives)


def _remove_noise(
    sample: Sample,
    vectors: FloatArray,
    noise: Noise,
    source: ErrorSource,
    truth: TruthError,
    seed: int,
) -> Sample:
    """Deconvolve, and let each row's neighbours help if the marks are independent."""
    deconvolved = deconvolve(sample, vectors, source.penalties, noise, seed)
    if truth.marking_time or (order := order_of_independent_marks(source)) is None:
        return deconvolved
    return with_neighbours(deconvolved, vectors, source.penalties, noise, order, seed)


def _changes(
    source: ErrorSource,
    truth: TruthError,
    stand_in: StandIn | None,
    versions: Sequence[FloatArray],
    settings: Settings,
) -> FloatArray:
    """Return [version, statistic]: what changes if these are the errors without the map's."""
    vectors, as_they_are = separate_noise(source, truth)[0], source.vectors_without(truth.map)
    real = stand_in.apply(vectors) if stand_in else vectors
    unchanged, *changed = (
        smooth_values(source.lengths(real + (each - as_they_are)), settings.statistics)
        for each in (as_they_are, *versions)
    )
    return np.asarray(np.subtract(changed, unchanged))


def _changes_by_warp(
    source: ErrorSource, truth: TruthError, stand_in: StandIn | None, settings: Settings
) -> FloatArray:
    """Return changes of the statistics, indexed [draw, end, statistic], to add in quadrature.

    Each draw is a field by which the fitted warp may miss. Together they give Student's t times
    the rms change, to both sides: a further miss tends to raise an error, and the miss that is in
    the data has raised it likewise.
    """
    if truth.warp is None or not settings.intervals:
        return np.empty((0, 2, len(settings.statistics)))
    as_fitted, *drawn = draw_sources(source, truth, _WARP_DRAWS, settings.seed)
    versions = [each.vectors_without(truth.map) for each in drawn]
    critical = stdtrit(_WARP_DRAWS, (1 + settings.confidence) / 2)
    changes = _changes(as_fitted, truth, stand_in, versions, settings)
    changes *= critical / math.sqrt(_WARP_DRAWS)
    return np.stack([-changes, changes], axis=1)


def _widen_for_warp(
    bounds: dict[str, Estimate], source: ErrorSource, truth: TruthError, settings: Settings
) -> dict[str, Estimate]:
    """Widen the bounds on an unresolved error by what the warp's uncertainty does to the rows."""
    only_map = TruthError(map=truth.map, warp=truth.warp)
    changes = _changes_by_warp(source, only_map, None, settings)
    margins, widened = np.linalg.norm(changes[:, 0], axis=0).tolist(), {}
    for each, margin in zip(settings.statistics, margins, strict=True):
        found = bounds[each.name]
        low, high = max(found.low - margin, 0.0), min(found.high + margin, each.maximum)
        widened[each.name] = extend_interval(found, low, high)
    return widened


def _sample_of(vectors: FloatArray, source: ErrorSource, observed: Sample) -> Sample:
    """Return the sample of these vectors' lengths, with the validation errors' dependence."""
    if vectors is source.errors.vectors:
        return observed
    return replace(observed, values=source.lengths(vectors))


def _treat_lingering(
    source: ErrorSource, truth: TruthError, settings: Settings
) -> list[TruthError]:
    """Return the truth errors that stand for a lingering one, the likeliest first."""
    if not truth.marking_time or source.errors.n_marks == 1:
        return [truth]
    vectors, noise = separate_noise(source, replace(truth, marking_time=None))
    if noise is None:
        return [truth]
    return restate_offset(source, truth, vectors, noise, settings.confidence)


def _treat_tails(
    source: ErrorSource, truth: TruthError, confidence: float
) -> tuple[TruthError, list[tuple[TruthError, ...]]]:
    """Return the truth error with the tails that the rows show, and the ends of their range."""
    if not (heavier := heavier_tails(source, truth)):
        return truth, []
    vectors, noise = separate_noise(source, truth)
    if not noise or why_not_identifiable(vectors, noise, truth.marking_doubt, confidence):
        return truth, []  # A guess at the shape must not turn bounds into a value.
    return heavier[0], [(truth, heavier[-1])]


def _treat_single_mark(source: ErrorSource, truth: TruthError) -> TruthError:
    """If all rows share one mark, restate its error as a shift of uncertain size and direction."""
    if not truth.marking or not source.errors.n_marks == 1 < len(source.errors):
        return truth
    _, noise = separate_noise(source, truth)
    if noise is None:
        return truth
    dim = source.errors.dim
    size = noise.mean_power / noise.covariance.trace() * (1 + truth.marking_doubt) ** 2
    covariance = np.pad(noise.covariance * size, (0, dim + 1))
    if truth.map_covariance is not None:
        covariance += truth.map_covariance
    only_bias = Gaussian(0, bias=mean_of(truth.marking), dim=dim)
    return TruthError(
        only_bias, truth.map or MapError(dim=dim), map_covariance=covariance, warp=truth.warp
    )


def _too_many_near_zero(squares: FloatArray, noise: Noise, doubt: float, critical: float) -> bool:
    """Test whether the errors crowd closer to zero than the noise alone would let them.

    Adding an independent error can only lower the mean of exp(-length^2 / (2 width^2)), by
    Anderson's inequality. That lies between 0 and 1 in each row, so no outlier can hide the rest.
    """
    width = noise.core[1] * math.sqrt(noise.covariance.diagonal().mean())
    # The noise is given the benefit of the doubt, as in the test of the mean square.
    shrunk = (1 + doubt) / math.sqrt(1 - _EVIDENCE_AGAINST * _MIN_EXCESS)
    expected, se = _expected_closeness(noise, width * shrunk)
    return bool(_closeness(squares, width).mean() > expected + _EVIDENCE_AGAINST * critical * se)


def _too_few_near_zero(squares: FloatArray, noise: Noise, critical: float) -> bool:
    """Test whether the errors lie further from zero than the noise alone would put them."""
    width = noise.narrow_width
    expected, se = _expected_closeness(noise, width)
    least_that_counts = noise.mean_closeness(width / math.sqrt(1 + _MIN_EXCESS))
    return bool(
        _closeness(squares, width).mean() < min(expected - critical * se, least_that_counts)
    )


def _scaled_squares(vectors: FloatArray, noise: Noise) -> FloatArray:
    """Return each squared length, in units of its own row's scale."""
    row_scales = np.maximum(noise.row_scales, 1e-9 * noise.row_scales.max())
    return np.asarray((lengths(vectors) / row_scales) ** 2)


def _squares_from_peak(vectors: FloatArray, noise: Noise) -> FloatArray:
    """Return `_scaled_squares` from the noise's peak, which is its mean unless it is skewed."""
    return _scaled_squares(vectors - np.outer(noise.row_scales, noise.peak), noise)


def _closeness(squares: FloatArray, width: float) -> FloatArray:
    return np.exp(squares / (-2 * width**2))


def _expected_closeness(noise: Noise, width: float) -> tuple[float, float]:
    """Return the rows' mean closeness under the noise alone, and its standard error."""
    expected = noise.mean_closeness(width)
    variance = noise.mean_closeness(width / math.sqrt(2)) - expected**2
    return expected, math.sqrt(max(variance, 0) / noise.n_marks)


def _is_negligible(noise: Noise, sample: Sample, statistic: Statistic) -> bool:
    return math.sqrt(noise.mean_power) < _NEGLIGIBLE * sample.cutoff(statistic)


@dataclass(frozen=True, eq=False)
class _Unresolved:
    """What can be said of a real error whose bulk is not identifiable.

    The outliers are the rows beyond the noise's reach, and the bulk is all the others. If the noise
    is `overstated`, the data contradict its size, which then says nothing of how much to take out.
    """

    vectors: FloatArray
    penalties: FloatArray | None
    sample: Sample
    noise: Noise
    doubt: float
    overstated: bool

    def estimate(self, statistic: Statistic) -> Estimate:
        """Return bounds on the statistic, and its value if the bulk hardly matters to that."""
        seen = self.sample.estimate(statistic)
        if _is_negligible(self.noise, self.sample, statistic):
            return seen
        reason = _ONLY_OUTLIERS if self._beyond_reach.any() else _NOT_IDENTIFIABLE
        if self.overstated:
            reason = _OVERSTATED
        # By the triangle inequality, each real error is at least its length beyond the reach.
        shortest = self._with_lengths(self._beyond_reach)
        best = shortest.estimate(statistic)
        if self.sample.dependence is None:
            best = Estimate(None, shortest.value(statistic), shortest.value(statistic))

        if statistic.kind == "within":
            radius = np.array([statistic.radius])
            least = seen.low if self.overstated else 1 - float(self._max_share_beyond(radius)[0])
            if statistic.radius > self._max_rms:  # by Markov's inequality
                least = max(least, 1 - (self._max_rms / statistic.radius) ** 2)
            most = min(best.high, 1.0)
            return Estimate(None, min(max(least, 0.0), most), most, reason=reason)

        low = max(best.low, 0.0)
        high = max(min(self._upper_limit(statistic), seen.high), low)
        floor = self.with_bulk_at(0).value(statistic)
        bulk = self.with_bulk_at(min(self._max_bulk_rms, self.sample.values.max()))
        ceiling = min(bulk.value(statistic), self.sample.value(statistic))
        if not floor or ceiling > (1 + _MAX_SHARE_OF_BULK) * floor:
            return Estimate(None, low, high, reason=reason)
        value = (floor + ceiling) / 2
        if self.sample.dependence is None:
            return replace(seen, value=value)
        return Estimate(value, min(low, value), max(seen.high, value), reason=seen.reason)

    def with_bulk_at(self, length: float) -> Sample:
        """Return the sample in which the outliers are as seen, and the rest have this length."""
        return self._with_lengths(np.where(self._beyond_reach, lengths(self.vectors), length))

    def _with_lengths(self, values: FloatArray) -> Sample:
        if self.penalties is not None:
            values = values + self.penalties
        return replace(self.sample, values=values)

    @cached_property
    def _beyond_reach(self) -> FloatArray:
        reach = self.noise.reach * self.noise.row_scales * (1 + self.doubt)
        return np.asarray(np.maximum(lengths(self.vectors) - reach, 0))

    @cached_property
    def _max_rms(self) -> float:
        from_floors = 0.0 if self.penalties is None else math.sqrt(np.mean(self.penalties**2))
        return self._max_rms_behind(lengths(self.vectors) ** 2) + from_floors

    @cached_property
    def _max_bulk_rms(self) -> float:
        of_noise = self.noise.power * self.noise.row_scales**2
        return self._max_rms_behind(
            np.where(self._beyond_reach, of_noise, lengths(self.vectors) ** 2)
        )

    def _max_rms_behind(self, squares: FloatArray) -> float:
        """Return an upper limit on the real rms. Mean squares add, whatever the shapes."""
        noise, sample = self.noise, self.sample
        critical = normal_critical_value(sample.confidence)
        margin = critical * noise.power_relative_se * noise.mean_power
        if sample.dependence:
            margin = max(
                margin, replace(sample, values=squares).estimate(_MEAN).high - squares.mean()
            )
        of_noise = 0.0 if self.overstated else noise.mean_power / (1 + self.doubt) ** 2
        return math.sqrt(max(squares.mean() - of_noise, 0) + margin)

    def _upper_limit(self, statistic: Statistic) -> float:
        """Return a limit on the mean, the rms or a quantile, by Markov's inequality."""
        if statistic.kind != "quantile":
            return self._max_rms
        limit = self._max_rms / math.sqrt(1 - statistic.level)
        if self.overstated:
            return limit
        unit = self.noise.narrow_width * self.noise.row_scales.mean()
        radii = unit * np.geomspace(0.01, 10, 140)  # 5% apart
        return float(radii[self._max_share_beyond(radii) <= 1 - statistic.level].min(initial=limit))

    def _max_share_beyond(self, radii: FloatArray) -> FloatArray:
        """Return a limit on the share of real errors beyond each radius.

        This is Markov's inequality for the closeness that the errors have lost, which neither an
        outlier nor a heavy-tailed noise can inflate.
        """
        noise, width = self.noise, self.noise.narrow_width
        levels = np.arange(1, _N_ROW_SCALES + 1) / _N_ROW_SCALES
        row_scales = np.maximum(
            np.quantile(noise.row_scales, levels), 1e-9 * noise.row_scales.max()
        )
        # The smallest noise that the doubt allows leaves the most to the real error.
        smallest = replace(noise, scales=noise.scales / (1 + self.doubt))
        alone = smallest.mean_closeness(width)
        lost = alone - smallest.max_closeness(width, np.divide.outer(radii, row_scales)).mean(
            axis=1
        )
        from_floors = 0.0 if self.penalties is None else np.mean(self.penalties > 0)
        max_lost = max(alone - self._closeness_sample.value(_MEAN), 0) + self._closeness_margin
        return np.asarray(max_lost / np.maximum(lost, 1e-12) + from_floors)

    @cached_property
    def _closeness_sample(self) -> Sample:
        squares = _squares_from_peak(self.vectors, self.noise)
        return replace(self.sample, values=_closeness(squares, self.noise.narrow_width))

    @cached_property
    def _closeness_margin(self) -> float:
        sample, (_, se) = (
            self._closeness_sample,
            _expected_closeness(self.noise, self.noise.narrow_width),
        )
        margin = normal_critical_value(sample.confidence) * se
        if sample.dependence:
            return max(margin, sample.value(_MEAN) - sample.estimate(_MEAN).low)
        return margin


def _marking_statistic(source: ErrorSource, truth: TruthError, statistic: Statistic) -> float:
    """Return the statistic of the marking error's length, which is the paper's v."""
    marking = truth.marking
    _, noise = separate_noise(source, TruthError(marking))
    if not marking or not noise:
        return 0.0
    size = math.sqrt(np.mean(noise.row_scales**2))
    if isinstance(noise, DrawnNoise):
        return size * length_statistic(marking, statistic)
    if isinstance(marking, Gaussian) and len(set(marking.sigma)) == 1 and not marking.rho:
        offset = math.hypot(*marking.bias)  # This common case need not wait for Numba to load.
        return float(analytic.rice.statistic(statistic.name, offset, size * marking.sigma[0]))
    return analytic.validation_statistic(Scenario(marking.scaled(size)), statistic) or math.inf
