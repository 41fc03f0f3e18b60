"""A map shift of known length: its likeliest direction, and those that change a score most."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from truthgap.analytic.directions import directions_within
from truthgap.evaluate.errors import ErrorSource
from truthgap.evaluate.marking_noise import separate_noise
from truthgap.evaluate.summary import Settings, find_dependence
from truthgap.inference.draws import lengths
from truthgap.model import FloatArray, InputError, TruthError

_ROWS_TO_CHOOSE_BY = 16_384  # enough to rank the directions; all rows are then scored in them


def resolve_shift(
    sources: Sequence[ErrorSource], truth: TruthError, settings: Settings
) -> list[TruthError]:
    """Replace a shift of unknown direction by the shift vectors that an interval must cover.

    The likeliest comes first: the direction of the mean error. The others make each statistic, or
    its difference between two systems, least and greatest. Without such a shift, or after an
    alignment, which has removed it, the list holds `truth` alone.
    """
    length = truth.shift_length
    if not length or sources[0].align != "none":
        return [truth]
    vectors = [separate_noise(source, truth)[0] for source in sources]
    mean = np.mean([each.mean(axis=0) for each in vectors], axis=0)
    offset, max_angle = math.hypot(*mean), math.pi
    if truth.max_bias is not None:
        margins = (
            _margin(*each, settings.confidence) for each in zip(sources, vectors, strict=True)
        )
        max_angle = _max_angle(offset, max(margins), length, truth.max_bias)
    likeliest = mean / offset if offset else np.eye(len(mean))[0]
    shifts = length * directions_within(likeliest, max_angle)

    chosen = {0}
    if settings.intervals:
        by_system = [_statistics_without(shifts, each, settings) for each in vectors]
        values = np.vstack([*by_system, *(a - b for a, b in combinations(by_system, 2))])
        chosen |= {*values.argmin(axis=1), *values.argmax(axis=1)}
    return [truth.with_shift(shift) for shift in shifts[sorted(chosen)]]


def shift_in_words(source: ErrorSource, truth: TruthError, settings: Settings) -> list[str]:
    """Say what was assumed about a shift of unknown direction."""
    if not truth.shift_length:
        return []
    if source.align != "none":
        return ["The alignment has removed any shift already."]
    assumed = (
        "The shift's direction is that of the mean error. This assumes an unbiased system, and is "
        "the best case"
    )
    if settings.intervals:
        assumed += "; the real error's intervals span every direction"
        if truth.max_bias is not None:
            assumed += f" that leaves a bias of at most {truth.max_bias:g}"
    offset = math.hypot(*separate_noise(source, truth)[0].mean(axis=0))
    return [
        f"{assumed}.",
        f"The mean error is {offset:.3g} long, so even then a bias of "
        f"{abs(offset - truth.shift_length):.3g} is left in the real error.",
    ]


def _statistics_without(shifts: FloatArray, vectors: FloatArray, settings: Settings) -> FloatArray:
    """Return [statistic, shift], with each of these shifts taken out of the errors."""
    some = vectors[:: len(vectors) // _ROWS_TO_CHOOSE_BY + 1]
    some = some + (vectors.mean(axis=0) - some.mean(axis=0))  # The mean decides most of it.
    remaining = np.sort(lengths(some - shifts[:, np.newaxis]))
    return np.array([statistic.of_sorted(remaining) for statistic in settings.statistics])


def _margin(source: ErrorSource, vectors: FloatArray, confidence: float) -> float:
    """Return how far sampling may have moved the mean error."""
    seen = source.errors.vectors
    dependence = find_dependence(source.errors, [source.lengths(seen), *seen.T])
    of_axes = [dependence.of_mean(axis) for axis in vectors.T]
    return math.hypot(*(axis.se * axis.critical_value(confidence) for axis in of_axes))


def _max_angle(offset: float, margin: float, length: float, max_bias: float) -> float:
    """Return the angle from the mean error past which the system's bias would exceed its bound."""
    # Twice the margin, so that chance alone does not refuse honest data.
    if abs(offset - length) > max_bias + 2 * margin + 1e-9 * length:
        raise InputError(
            f"the mean error is {offset:.4g} long, which a shift of {length:g} and a bias of at "
            f"most {max_bias:g} cannot give; check the length, or raise max_bias (--max-bias)"
        )
    if not offset:
        return math.pi
    cosine = (offset**2 + length**2 - (max_bias + margin) ** 2) / (2 * offset * length)
    return math.acos(min(max(cosine, -1), 1))
