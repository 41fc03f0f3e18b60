"""Correct a set of rows for a truth error that is fully specified: the core of `real_error`.

A map error is undone exactly, row by row. A marking error cannot be, but its effect on the
distribution can, by deconvolution. Where the real error is not identifiable, only bounds are given.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from truthgap.evaluate.errors import ErrorSource
from truthgap.evaluate.identifiability import Unresolved, why_not_identifiable
from truthgap.evaluate.lingering import restate_offset
from truthgap.evaluate.map_uncertainty import changes_by_map, changes_by_warp, widen_for_warp
from truthgap.evaluate.marking_noise import separate_noise
from truthgap.evaluate.succession import heavier_tails, order_of_independent_marks
from truthgap.evaluate.summary import ErrorStatistics, Settings, extend_interval
from truthgap.inference import Sample, add_uncertainties
from truthgap.inference.deconvolved import deconvolve
from truthgap.inference.draws import mean_of
from truthgap.inference.neighbours import with_neighbours
from truthgap.inference.noise import Noise
from truthgap.inference.stand_in import StandIn
from truthgap.model import (
    ByStatistic,
    FloatArray,
    Gaussian,
    MapError,
    TruthError,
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


def real_values(
    source: ErrorSource, observed: Sample, truth: TruthError, settings: Settings
) -> list[float]:
    """Return the real statistics without intervals. What is not identifiable counts as 0."""
    vectors, noise = separate_noise(source, _treat_single_mark(source, truth))
    sample = _sample_of(vectors, source, observed)
    if noise is None:
        return [sample.value(each) for each in settings.statistics]
    if reason := why_not_identifiable(vectors, noise, 0, settings.confidence):
        unresolved = Unresolved(vectors, source.penalties, sample, noise, 0, reason)
        return [unresolved.least_value(each) for each in settings.statistics]
    sample = _remove_noise(sample, vectors, noise, source, truth, settings.seed)
    return [sample.value(each) for each in settings.statistics]


def treat_tails(
    source: ErrorSource, truth: TruthError, confidence: float
) -> tuple[TruthError, list[tuple[TruthError, ...]]]:
    """Return the truth error with the tails that the rows show, and the ends of their range."""
    if not (heavier := heavier_tails(source, truth)):
        return truth, []
    vectors, noise = separate_noise(source, truth)
    if not noise or why_not_identifiable(vectors, noise, truth.marking_doubt, confidence):
        return truth, []  # A guess at the shape must not turn bounds into a value.
    return heavier[0], [(truth, heavier[-1])]


def _correct_for(
    truth: TruthError, source: ErrorSource, observed: Sample, settings: Settings
) -> ErrorStatistics:
    """Correct for one truth error, with the uncertainty about it in the intervals."""
    truth, tails = treat_tails(source, _treat_single_mark(source, truth), settings.confidence)
    vectors, noise = separate_noise(source, truth)
    sample = seen = _sample_of(vectors, source, observed)
    if noise:
        if reason := why_not_identifiable(vectors, noise, truth.marking_doubt, settings.confidence):
            unresolved = Unresolved(
                vectors, source.penalties, sample, noise, truth.marking_doubt, reason
            )
            bounds = {each.name: unresolved.estimate(each) for each in settings.statistics}
            if truth.warp:
                bounds = widen_for_warp(bounds, source, truth, settings)
            return ErrorStatistics(ByStatistic(bounds), None)
        sample = _remove_noise(sample, vectors, noise, source, truth, settings.seed)

    ends = truth.alternatives(settings.confidence) + tails if settings.intervals else []
    centre = np.array([sample.value(each) for each in settings.statistics])
    stand_in = StandIn.of(vectors, seen, sample) if noise and (ends or truth.warp) else None

    def values_at(end: TruthError) -> FloatArray:
        if stand_in is None or end.marking is not truth.marking:
            return np.array(real_values(source, observed, end, settings))
        moved = source.vectors_without(end.map)
        return np.asarray(centre + changes_by_map(source, truth, stand_in, [moved], settings)[0])

    values = [[values_at(end) for end in pair] for pair in ends]
    alternatives = np.reshape(values, (len(ends), 2, len(settings.statistics)))
    by_warp = changes_by_warp(source, truth, stand_in, settings)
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
