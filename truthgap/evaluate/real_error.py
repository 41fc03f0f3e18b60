"""From validation errors to the real error: the one method that `positions` and `compare` use.

`estimate_real_error` is that method, step by step. docs/methods.md follows the same order.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from truthgap.evaluate.correction import correct, treat_tails
from truthgap.evaluate.errors import ErrorSource
from truthgap.evaluate.landmarks import near_landmarks, recover_landmarks
from truthgap.evaluate.lingering import resolve_time
from truthgap.evaluate.marking_noise import separate_noise
from truthgap.evaluate.row_sigmas import align_on_precise_rows, allow_for_hidden_rows
from truthgap.evaluate.shift import resolve_shift
from truthgap.evaluate.summary import ErrorStatistics, Settings, extend_interval, observe
from truthgap.evaluate.warp import remove_likely_miss, remove_warp
from truthgap.inference import Sample
from truthgap.inference.draws import lengths
from truthgap.model import (
    CONFIDENCE,
    ByStatistic,
    IntArray,
    TruthError,
)
from truthgap.model.results import NOT_ASKED

# A warp is little known if its miss may be this share of the mean square, or 5% of the rms.
_LARGE_MISS = 0.1

_WARP_LITTLE_KNOWN = (
    "the control points say little of the map's warp where these rows lie, and what is left of it "
    "cannot be told from the system's own bias. Go by the real error's interval, or add control "
    "points there"
)


class WholeLog(NamedTuple):
    """What a whole log settles about its truth, for each of its groups too."""

    source: ErrorSource  # with the reference's landmarks as its marks, if it has any
    unwarped: ErrorSource  # the same without the map's warp, and aligned on the precise rows
    truth: TruthError  # as it was stated, with the likeliest direction of a shift
    candidates: Sequence[TruthError]  # all that the intervals must cover, the likeliest first
    findings: tuple[str, ...]  # sentences on what the data show of the marks


class RealError(NamedTuple):
    """The real error of a log or of a group in it, and what that was estimated from."""

    statistics: ErrorStatistics
    as_fitted: ErrorStatistics  # the same if the fitted warp is taken to be exact in the values
    source: ErrorSource  # the rows that were used, without the warp
    observed: Sample  # their validation errors
    truth: TruthError  # the likeliest for those rows
    findings: tuple[str, ...]  # sentences on how they were chosen
    log: WholeLog


def estimate_real_error(
    source: ErrorSource, observed: Sample, truth: TruthError, settings: Settings
) -> RealError:
    """Estimate the statistics of one system's real error.

    The steps here settle, on the whole log, what the statement of the truth's error leaves open.
    Those of `_correct_rows` then take that error out, and are made again for each group.

    Parameters
    ----------
    source : ErrorSource
        The system's rows.
    observed : Sample
        Their validation errors.
    truth : TruthError
        What is stated of the truth's error, which must not be empty.
    settings : Settings
        The statistics, and how to estimate them.

    Returns
    -------
    RealError
    """
    # 1. A reference that came interpolated has only its corners as marks.
    source, on_landmarks = recover_landmarks(source, truth)
    # 2. The map's warp comes out of the reference, and its worst rows out of any alignment.
    realigned = align_on_precise_rows(source)
    unwarped = remove_warp(realigned, truth)
    on_alignment = []
    if realigned.whole and realigned is not source:
        observed = observe(realigned, settings)
        on_alignment.append(
            f"For the real error, the alignment is fitted to the {len(realigned.whole):,} pairs "
            "whose truth is precise."
        )
    # 3. A shift of unknown direction becomes the shift vectors that must be tried.
    shifted = resolve_shift([unwarped], truth, settings)
    # 4. Each of those gets the correlation times that the data allow its marks.
    candidates, on_time = resolve_time(unwarped, shifted)
    log = WholeLog(
        source, unwarped, shifted[0], candidates, (*on_landmarks, *on_alignment, *on_time)
    )
    return _correct_rows(unwarped, observed, log, settings)


def _correct_rows(
    unwarped: ErrorSource, observed: Sample, log: WholeLog, settings: Settings
) -> RealError:
    """Take the truth's error out of all the log's rows, or out of a group of them."""
    # 5. Where the reference is interpolated, only the rows near a mark can be trusted.
    source, truths, findings = near_landmarks(unwarped, log.candidates)
    if source is not unwarped:
        observed = observe(source, settings)
    # 6. The map error is undone, and the marking error is deconvolved as far as it lets through.
    as_fitted = correct(source, observed, truths, settings)
    as_fitted = allow_for_hidden_rows(as_fitted, source, truths[0], settings)
    # 7. What the fitted warp is expected to miss comes out of the values.
    statistics = _discount_warp_miss(as_fitted, source, observed, truths[0], settings)
    return RealError(statistics, as_fitted, source, observed, truths[0], findings, log)


def real_error_of_group(
    log: WholeLog, rows: IntArray, group: ErrorSource, observed: Sample, settings: Settings
) -> RealError:
    """Estimate the real error of `group`, which is these `rows` of the log's source."""
    if log.unwarped is not log.source:
        group = log.unwarped.take(rows)
        observed = observe(group, settings)
    return _correct_rows(group, observed, log, settings)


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
        likeliest, tails = treat_tails(source, truth, CONFIDENCE)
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


def _discount_warp_miss(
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
