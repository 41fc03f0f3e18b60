"""The streaming kernel: it reduces a range of trials to sums, counts and a few kept values."""

from typing import NamedTuple

import numpy as np

from truthgap._jit import borrowing, summing
from truthgap.model import FloatArray, IntArray
from truthgap.simulate._bits import WORD, at_most, count_ones, lowest_one
from truthgap.simulate._block import aligned, new_block
from truthgap.simulate._errors import fill_norms
from truthgap.simulate._random import BLOCK
from truthgap.simulate._sampler import Sampler

LOW, MIDDLE, HIGH = range(3)
BELOW, INSIDE, KEPT = range(3)
_AT_ONCE = 4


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


@borrowing
def _sift(
    errors: FloatArray, window: FloatArray, counts: IntArray, kept: FloatArray, places: IntArray
) -> int:
    """Count a block against one window, 64 trials to a word; return its disagreements."""
    real, validation = errors[0], errors[1]
    real_low, real_middle, real_high = window[0, LOW], window[0, MIDDLE], window[0, HIGH]
    low, middle, high = window[1, LOW], window[1, MIDDLE], window[1, HIGH]
    # A window that is a single value, as a discrete error has, needs only its count.
    everything, nothing = ~np.uint64(0), np.uint64(0)
    keep_real = everything if real_high > np.nextafter(real_low, np.inf) else nothing
    keep = everything if high > np.nextafter(low, np.inf) else nothing
    disagreements = found = 0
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
        # Few trials are near. Noting four places, there or not, spares a branch that is a toss-up.
        place, found = found, found + count_ones(near)
        while True:
            for k in range(_AT_ONCE):
                places[np.uint64(place + k)] = start + lowest_one(near)
                near &= near - np.uint64(1)
            place += _AT_ONCE
            if not near:
                break
    real_kept, validation_kept = counts[0, KEPT], counts[1, KEPT]
    for place in range(found):
        a, b = real[np.uint64(places[place])], validation[np.uint64(places[place])]
        disagreements += (a <= real_middle) != (b <= middle)
        kept[0, np.uint64(real_kept)], kept[1, np.uint64(validation_kept)] = a, b
        real_kept += (real_low < a) & (a <= real_high) & (keep_real != nothing)
        validation_kept += (low < b) & (b <= high) & (keep != nothing)
    counts[0, KEPT], counts[1, KEPT] = real_kept, validation_kept
    return disagreements


@borrowing
def _add_trials(
    sampler: Sampler,
    start: int,
    stop: int,
    centres: FloatArray,
    windows: FloatArray,
    room: tuple[FloatArray, FloatArray, IntArray],
    total: Tally,
) -> int:
    """Add trials to the total for as long as `kept` is sure to hold them; return the next."""
    block, errors, places = room
    sums, counts, disagreements, kept = total
    for first in range(start, stop, BLOCK):
        for w in range(len(windows)):
            for error in range(2):
                if counts[w, error, KEPT] + BLOCK >= kept.shape[2]:
                    return first
        real, validation = errors[0, : stop - first], errors[1, : stop - first]
        fill_norms(sampler, first, block, real, validation)
        for i in range(len(real), BLOCK):
            errors[0, i] = errors[1, i] = np.nan  # beyond the end: in no count
        for power in range(len(centres)):
            _add_moments(real, validation, power == 1, centres[power], sums[power])
        for w in range(len(windows)):
            disagreements[w] += _sift(errors, windows[w], counts[w], kept[w], places)
    return stop


def tally(
    sampler: Sampler, start: int, stop: int, centres: FloatArray, windows: FloatArray
) -> Tally:
    """Reduce the trials from `start` to `stop`.

    `centres[power - 1, error]` are rough means that keep the sums from cancelling.
    `windows[w, error]` is LOW, MIDDLE, HIGH; a value is inside if LOW < value <= HIGH.
    """
    total = Tally(
        sums=np.zeros((len(centres), 5)),
        counts=np.zeros((len(windows), 2, 3), np.int64),
        disagreements=np.zeros(len(windows), np.int64),
        kept=np.empty((len(windows), 2, 8 * BLOCK)),
    )
    room = new_block(), aligned(2, BLOCK), np.empty(BLOCK + _AT_ONCE, np.int64)
    while (start := _add_trials(sampler, start, stop, centres, windows, room, total)) < stop:
        total = total._replace(kept=np.concatenate([total.kept, total.kept], axis=-1))
    return total
