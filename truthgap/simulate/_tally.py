"""The streaming kernel: it reduces a range of trials to sums, counts and a few kept values."""

from typing import NamedTuple

import numpy as np

from truthgap._jit import kernel, summing
from truthgap.model import FloatArray, IntArray
from truthgap.simulate._bits import WORD, at_most, count_ones, lowest_one
from truthgap.simulate._random import BLOCK
from truthgap.simulate._sampler import Sampler, block_norms, fill_block, new_block

LOW, MIDDLE, HIGH = range(3)
BELOW, INSIDE, KEPT = range(3)


class Tally(NamedTuple):
    """An axis of length 2 is the real and the validation error, and w counts the windows."""

    sums: FloatArray
    """[power - 1]: with a and b the two errors to that power less their centres, the sums of
    a, b, a^2, b^2 and (b - a)^2."""
    counts: IntArray
    """[w, error]: the trials BELOW the window, INSIDE it, and KEPT."""
    disagreements: IntArray
    """[w]: the trials in which just one of the errors is at most its window's MIDDLE."""
    kept: FloatArray
    """[w, error]: the values inside the window."""


@summing
def _add_moments(
    real: FloatArray, validation: FloatArray, squared: bool, centres: FloatArray, sums: FloatArray
) -> None:
    sum_a = sum_b = sum_aa = sum_bb = sum_dd = 0.0
    real_centre, validation_centre = centres[0], centres[1]
    for i in range(len(real)):
        a = (real[i] * real[i] if squared else real[i]) - real_centre
        b = (validation[i] * validation[i] if squared else validation[i]) - validation_centre
        sum_a += a
        sum_b += b
        sum_aa += a * a
        sum_bb += b * b
        sum_dd += (b - a) * (b - a)
    for k, total in enumerate((sum_a, sum_b, sum_aa, sum_bb, sum_dd)):
        sums[k] += total


@kernel
def _sift(errors: FloatArray, window: FloatArray, counts: IntArray, kept: FloatArray) -> int:
    """Count a block against one window, 64 trials to a word; return its disagreements."""
    real, validation = errors[0], errors[1]
    real_low, real_middle, real_high = window[0, LOW], window[0, MIDDLE], window[0, HIGH]
    low, middle, high = window[1, LOW], window[1, MIDDLE], window[1, HIGH]
    # A window that is a single value, as a discrete error has, needs only its count.
    everything, nothing = ~np.uint64(0), np.uint64(0)
    keep_real = everything if real_high > np.nextafter(real_low, np.inf) else nothing
    keep = everything if high > np.nextafter(low, np.inf) else nothing
    disagreements = 0
    for start in range(0, BLOCK, WORD):
        real_below, below = at_most(real, start, real_low), at_most(validation, start, low)
        real_inside = at_most(real, start, real_high) ^ real_below
        inside = at_most(validation, start, high) ^ below
        counts[0, BELOW] += count_ones(real_below)
        counts[1, BELOW] += count_ones(below)
        counts[0, INSIDE] += count_ones(real_inside)
        counts[1, INSIDE] += count_ones(inside)
        near = (real_inside & keep_real) | (inside & keep)
        disagreements += count_ones((real_below ^ below) & ~near)
        while near:
            i = start + lowest_one(near)
            bit = near & ~(near - np.uint64(1))
            near ^= bit
            disagreements += (real[i] <= real_middle) != (validation[i] <= middle)
            kept[0, counts[0, KEPT]], kept[1, counts[1, KEPT]] = real[i], validation[i]
            counts[0, KEPT] += (bit & real_inside & keep_real) != 0
            counts[1, KEPT] += (bit & inside & keep) != 0
    return disagreements


@kernel
def _doubled(kept: FloatArray) -> FloatArray:
    windows, _, room = kept.shape
    larger = np.empty((windows, 2, 2 * room))
    for w, error, i in np.ndindex(kept.shape):
        larger[w, error, i] = kept[w, error, i]
    return larger


@kernel
def tally(
    sampler: Sampler, start: int, stop: int, centres: FloatArray, windows: FloatArray
) -> Tally:
    """Reduce the trials from `start` to `stop`.

    `centres[power - 1, error]` are rough means that keep the sums from cancelling.
    `windows[w, error]` is LOW, MIDDLE, HIGH; a value is inside if LOW < value <= HIGH.
    """
    sums = np.zeros((len(centres), 5))
    counts = np.zeros((len(windows), 2, 3), np.int64)
    disagreements = np.zeros(len(windows), np.int64)
    kept = np.empty((len(windows), 2, 8 * BLOCK))
    block, errors = new_block(sampler), np.empty((2, BLOCK))
    for first in range(start, stop, BLOCK):
        size = min(BLOCK, stop - first)
        real, validation = errors[0, :size], errors[1, :size]
        fill_block(sampler, first, block)
        block_norms(block, sampler.dim, real, validation)
        for i in range(size, BLOCK):
            errors[0, i] = errors[1, i] = np.nan  # beyond the end: in no count
        for power in range(len(centres)):
            _add_moments(real, validation, power == 1, centres[power], sums[power])
        for w in range(len(windows)):
            if max(counts[w, 0, KEPT], counts[w, 1, KEPT]) + BLOCK >= kept.shape[2]:
                kept = _doubled(kept)
            disagreements[w] += _sift(errors, windows[w], counts[w], kept[w])
    return Tally(sums, counts, disagreements, kept)
