"""A truth that is known at landmarks, and is only interpolated between them.

Where the path bends or the pace changes, the interpolation misses it. That is the truth's error,
but nobody can state its size. It is zero at the landmarks, so the real error is taken from the rows
that lie near one, and what it may still add there is treated as marking error.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from truthgap.evaluate.errors import ErrorSource
from truthgap.evaluate.lingering import variance_of_sums
from truthgap.inference.draws import lengths
from truthgap.inference.noise import Noise
from truthgap.model import FloatArray, Gaussian, TruthError
from truthgap.pairing import Pairs
from truthgap.pairing.marks import Marks
from truthgap.pairing.polyline import find_landmarks
from truthgap.pairing.timeline import SAME_TIME

# Interpolation is ignored below this share of the errors' mean square, or 1% of a statistic.
_NEGLIGIBLE = 0.02
# A line misses a random walk by this many times the mean square by which it misses a smooth path,
# if both predict left-out marks equally well.
_ROUGH_PATH = 10
# Marks are unevenly spaced if this share of the rows lie in gaps of over this many usual ones.
_MAX_IN_LONG_GAPS, _LONG_GAP = 0.1, 2.5
# A parabola's squared slope at its two ends is this many times its average between them.
_STEEPER_AT_MARKS = 3
_SIGNIFICANT = 2  # A drift counts as far as it exceeds this many standard errors.
# It takes this many rows for each mark to see the errors drift between two.
_MIN_ROWS_PER_MARK = 3
# The size of what is left is a rough guess, so intervals span from none to this many times it.
_UNCERTAINTY = 1.5
# The guess may explain at most this share of what the stated marking error leaves unexplained.
_MAX_SHARE_EXPLAINED = 0.5
# For the drift, the longest errors are pulled in to this quantile, as blunders would swamp it.
_WINSORIZING_LEVEL = 0.98
_MAX_ROWS_FOR_DRIFT = 20_000  # They give it to 2% of the errors' mean square.
# A row left out, less its prediction by a line or a cubic through evenly spaced neighbours.
_LEFT_OUT: dict[int, FloatArray] = {
    2: np.array([-1, 2, -1]) / 2,
    4: np.array([1, -4, 6, -4, 1]) / 6,
}


class Trusted(NamedTuple):
    """The rows from which the real error is taken, their truth errors, and why, in sentences."""

    source: ErrorSource
    truths: Sequence[TruthError]
    sentences: tuple[str, ...] = ()


def recover_landmarks(source: ErrorSource, truth: TruthError) -> tuple[ErrorSource, list[str]]:
    """Restate a reference that came interpolated by straight lines as its landmarks.

    Return the source, whose validation errors stay the same, and a sentence if it has changed.
    """
    pairs = source.rows
    if not (truth.is_stated and isinstance(pairs, Pairs)) or truth.marking_time == 0:
        return source, []
    marks = find_landmarks(pairs, float(np.median(lengths(source.vectors_without(truth.map)))))
    if marks is None or marks.weights is None:
        return source, []
    scale = np.linalg.norm(marks.weights, axis=0)
    pairs = replace(pairs, marks=len(marks.time), marking_scale=scale, timed_marks=marks)
    return replace(source, rows=pairs), [
        f"The reference runs in straight lines at steady speeds between {pairs.marks:,} points, "
        "which are taken as its only marks. If each row was marked, state --marking-time 0."
    ]


def near_landmarks(source: ErrorSource, truths: Sequence[TruthError]) -> Trusted:
    """Keep the error of interpolating the reference out of the real error."""
    pairs = source.rows
    if not isinstance(pairs, Pairs) or pairs.time is None:
        return Trusted(source, truths)
    marks = pairs.timed_marks
    if marks is None or marks.weights is None:
        return Trusted(source, truths)
    vectors = source.vectors_without(truths[0].map)
    marking_power = _marking_power(source, truths[0])
    distances, gaps = marks.distances_and_gaps(pairs.time)
    usual_gap = float(np.median(np.abs(np.diff(marks.time))))
    expected = _expected_power(pairs, marks, usual_gap, truths[0].marking_time, marking_power)
    # Left-out marks tell of the usual gap, and say little of much longer ones.
    is_known = expected is not None and np.mean(gaps > _LONG_GAP * usual_gap) < _MAX_IN_LONG_GAPS
    if is_known and _ROUGH_PATH * (expected or 0) < _NEGLIGIBLE * _mean_square(vectors):
        return Trusted(source, truths)

    # An interpolation's miss goes with the product of the distances to the marks on either side.
    shapes = np.square(distances * (1 - distances / gaps))
    left = (expected or 0.0) * shapes / (shapes.mean() or 1)
    sentences = []
    step = float(np.median(np.abs(np.diff(pairs.time)))) if len(pairs) > 1 else 0.0
    if step and len(pairs) >= _MIN_ROWS_PER_MARK * len(np.unique(marks.nearest)):
        drift = _drift_per_row(vectors, math.ceil(2 * distances.max() / step))
        from_drift = _STEEPER_AT_MARKS * drift * (distances / step) ** 2
        left = np.minimum(left, from_drift) if is_known else from_drift
        is_nearest = distances <= max(step / 2, distances.min()) + SAME_TIME
        # Over an even spread of distances, the mean square is a third of the greatest.
        is_near = is_nearest | (from_drift / 3 <= _NEGLIGIBLE * _mean_square(vectors[is_nearest]))
        if len(near := np.flatnonzero(is_near)) < len(pairs):
            sentences.append(
                "Between its marks the reference may miss the path, which is not the system's "
                f"error. So the real error is that of the {len(near):,} pairs within "
                f"{max(distances[near].max(), step / 2):.2g} s of a mark."
            )
            source, vectors, left = source.take(near), vectors[near], left[near]

    power = _mean_square(vectors)
    added = min(float(left.mean()), _MAX_SHARE_EXPLAINED * (power - marking_power))
    if added > _NEGLIGIBLE * power:
        sentences.append(
            f"Interpolating the reference adds about {math.sqrt(added):.2g} rms, which is removed "
            f"too. The intervals allow for none, and for {_UNCERTAINTY} times as much."
        )
        truths = [
            *(_with_more_noise(source, each, added) for each in truths),
            *truths,
            _with_more_noise(source, truths[0], added * _UNCERTAINTY**2),
        ]
    return Trusted(source, truths, tuple(sentences))


def _expected_power(
    pairs: Pairs, marks: Marks, gap: float, marking_time: float | None, marking_power: float
) -> float | None:
    """Return the mean square by which interpolating misses a smooth path, or None if unknown.

    It follows from how far left-out marks are missed, beyond what their own error could do.
    """
    if pairs.interpolation_error is None or marks.left_out_error is None:
        return None
    assert marks.weights is not None
    weights = _LEFT_OUT[len(marks.weights)][:, np.newaxis]
    times = gap * np.arange(len(weights), dtype=np.float64)[:, np.newaxis]
    from_marking = marking_power * variance_of_sums(times, weights, marking_time or 0)[0]
    # Chance may add this much: about three standard errors, as the predictions overlap.
    from_marking *= 1 + 4 * math.sqrt(2 / (pairs.marks * len(pairs.axes)))
    if from_marking >= marks.left_out_error**2:
        return 0.0
    return float(pairs.interpolation_error**2 * (1 - from_marking / marks.left_out_error**2))


def _drift_per_row(vectors: FloatArray, longest_lag: int) -> float:
    """Return the mean square by which the errors clearly drift from one row to the next.

    A drift grows with the lag, and noise does not. It includes the system's own drift, so it is on
    the safe side.
    """
    limit = np.quantile(lengths(vectors), _WINSORIZING_LEVEL)
    vectors = vectors * (limit / np.maximum(lengths(vectors), limit or 1))[:, np.newaxis]
    longest_lag = max(min(longest_lag, len(vectors) // 2), 2)
    lags = np.unique(np.geomspace(1, longest_lag, 2 * longest_lag.bit_length()).round().astype(int))
    stride = len(vectors) // _MAX_ROWS_FOR_DRIFT + 1
    changes = np.array([_mean_square(vectors[k::stride] - vectors[:-k:stride]) for k in lags])
    se = changes[0] * math.sqrt(2 * stride / vectors.size)  # of a difference, for white noise
    drifts = (changes[1:] - changes[0] - _SIGNIFICANT * se) / (lags[1:] ** 2 - 1)
    return max(float(drifts.max()), 0.0)


def _marking_power(source: ErrorSource, truth: TruthError) -> float:
    """Return the mean square of a mark's stated error."""
    if not truth.marking:
        return 0.0
    errors = source.errors
    scales = np.ones(1) if errors.sigma is None else errors.sigma
    noise, _ = Noise.from_marking(truth.marking, np.eye(errors.dim), scales, 1, errors.vectors[:0])
    return noise.mean_power


def _with_more_noise(source: ErrorSource, truth: TruthError, power: float) -> TruthError:
    """Return the truth error with a marking error that adds this mean square to the rows."""
    errors = source.errors
    if errors.marking_scale is not None:
        power /= float(np.mean(errors.marking_scale**2))
    if truth.marking and (stated := _marking_power(source, truth)):
        return replace(truth, marking=truth.marking.scaled(math.sqrt(1 + power / stated)))
    return replace(truth, marking=Gaussian(math.sqrt(power / errors.dim), dim=errors.dim))


def _mean_square(vectors: FloatArray) -> float:
    return float(np.vdot(vectors, vectors)) / len(vectors)
