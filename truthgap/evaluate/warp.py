"""Take a map's warp out of the reference, and draw the misses that its fit may leave there.

`remove_warp` comes first and once. All else in a correction, here too, takes the rows it returns.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from truthgap.evaluate.errors import ErrorSource, remove_map
from truthgap.model import FloatArray, InputError, IntArray, TruthError
from truthgap.pairing import Pairs

_MAX_ROWS = 4000  # for the draws; more rows would hardly change what a smooth field does to them
# The warp is known by true position, which is found by iteration. Each step leaves the share of the
# error that is the warp's slope, rarely a tenth.
_STEPS = 3
# A miss is fitted as a sum of this many draws, which can follow some 100 bumps on each of two axes.
_BASIS_DRAWS = 200


class WithoutMiss(NamedTuple):
    """Rows without the likely miss of the fitted warp, and the mean square expected of a miss."""

    source: ErrorSource
    expected_square: float


def remove_warp(source: ErrorSource, truth: TruthError) -> ErrorSource:
    """Return the rows as a map with only its shift, scale and rotation would give them."""
    if truth.warp is None:
        return source
    if not isinstance(source.rows, Pairs):
        raise InputError(
            "the map's warp differs from place to place, so it needs positions, but these are "
            "only errors; give the reference and the estimate"
        )
    whole = source.whole and _unwarp(source.whole, truth)
    return _with_rows(source, _unwarp(source.rows, truth), whole)


def draw_sources(
    source: ErrorSource, truth: TruthError, count: int, seed: int
) -> list[ErrorSource]:
    """Return the rows as they are, and then with each of `count` misses that the warp may have.

    A long log is thinned. Under one seed, all systems and groups meet the same fields.
    """

    def versions(pairs: Pairs) -> list[Pairs]:
        assert truth.warp is not None
        pairs = pairs.take(_thin(len(pairs), seed))
        fields = truth.warp.draw_misses(_true_positions(pairs, truth), count, seed)
        return [pairs, *(_subtract(pairs, field) for field in fields)]

    assert isinstance(source.rows, Pairs)
    whole = source.whole if source.align != "none" else None
    wholes = versions(whole) if whole else [None] * (count + 1)
    return [_with_rows(source, *each) for each in zip(versions(source.rows), wholes, strict=True)]


def remove_likely_miss(
    source: ErrorSource, vectors: FloatArray, truth: TruthError, seed: int
) -> WithoutMiss:
    """Take the expected square of the warp's miss out of the errors, as far as they show one.

    What they show is their regression on drawn misses, with the ridge that makes it the posterior
    mean. A system's own smooth error shows there too, so no more than the expected square goes.
    """
    pairs, rows = source.rows, _thin(len(vectors), seed)
    assert isinstance(pairs, Pairs)
    assert truth.map
    drawn = draw_sources(source, truth, _BASIS_DRAWS, seed)
    as_fitted, *others = (each.vectors_without(truth.map).ravel() for each in drawn)
    basis, errors = (others - as_fitted) / math.sqrt(_BASIS_DRAWS), vectors[rows].ravel()
    expected = float(np.square(basis).sum())
    if not expected or not errors.any():
        return WithoutMiss(source, expected / len(rows))

    gram = basis @ basis.T + np.mean(errors**2) * np.eye(_BASIS_DRAWS)
    shown = np.linalg.lstsq(gram, basis @ errors)[0] @ basis
    # Taking out a share s of it lowers the sum of squares by 2 s overlap - s^2 square.
    overlap, square = shown @ errors, shown @ shown
    if 2 * overlap - square > expected:
        shown *= expected / (overlap + math.sqrt(overlap**2 - square * expected))

    miss = shown.reshape(len(rows), -1)[_nearest(_true_positions(pairs, truth), rows)]
    moved = _subtract(pairs, miss + miss @ truth.map.matrix.T)
    # The drawn misses were aligned already, so the alignment stays that of the rows as they were.
    return WithoutMiss(
        replace(source, rows=moved, whole=source.whole or pairs), expected / len(rows)
    )


def _unwarp(pairs: Pairs, truth: TruthError) -> Pairs:
    assert truth.warp is not None
    # Rows of one mark are known by their equal positions, which rounding must not part.
    _, first, place = np.unique(pairs.reference, return_index=True, return_inverse=True, axis=0)
    marks = pairs.take(first)
    field = np.zeros((len(marks), len(pairs.axes)))
    for _ in range(_STEPS):
        field = truth.warp.at(_true_positions(_subtract(marks, field), truth))
    return _subtract(pairs, field[place.ravel()])


def _thin(count: int, seed: int) -> IntArray:
    """Return at most `_MAX_ROWS` of this many rows, in their order."""
    return np.sort(np.random.default_rng(seed).permutation(count)[:_MAX_ROWS])


def _nearest(positions: FloatArray, rows: IntArray) -> IntArray:
    """Return for each position the index, into `rows`, of the nearest of those."""
    if len(rows) == len(positions):
        return rows
    from scipy.spatial import KDTree  # slow to load, and only long logs need it

    return np.asarray(KDTree(positions[rows]).query(positions)[1])


def _true_positions(unwarped: Pairs, truth: TruthError) -> FloatArray:
    return remove_map(unwarped, truth.map).reference[:, list(unwarped.axes)]


def _subtract(pairs: Pairs, field: FloatArray) -> Pairs:
    reference = pairs.reference.copy()
    reference[:, list(pairs.axes)] -= field
    return replace(pairs, reference=reference)


def _with_rows(source: ErrorSource, rows: Pairs, whole: Pairs | None) -> ErrorSource:
    return replace(source, rows=rows, whole=whole, _alignments={})
