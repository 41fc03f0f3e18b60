"""Reduce any number of trials to a few sums and counts, in constant memory.

A mean or an rms needs only sums. A quantile or a share needs the number of trials below a
threshold, and a quantile also the values near it, which a `QuantileWindow` keeps.

A run goes in stages. The first, the pilot, is small enough to hold in memory, and places the
windows. Each later stage narrows them, and takes the run to about eight times as many trials. A
stage is cut into chunks, which threads reduce side by side, one block of trials at a time.

The chunks do not depend on the number of threads, and their totals are added in order. The number
of threads therefore cannot change a bit of the result.

Throughout, an axis named `error` has length 2: the real error, then the validation error.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from truthgap._jit import borrowing, summing
from truthgap._threads import Progress, in_order
from truthgap.model import FloatArray, IntArray, Statistic
from truthgap.model.user_models import ROWS_PER_CALL
from truthgap.simulate.intrinsics import WORD_BITS, at_most, count_ones, lowest_one
from truthgap.simulate.quantiles import QuantileWindow
from truthgap.simulate.rng import BLOCK
from truthgap.simulate.sampler import Sampler, empty_aligned, fill_norms, new_block
from truthgap.simulate.user_sampler import AnySampler, UserSampler, draw_norms

# These sizes are tuned for speed. Other values would change the order of the sums, and slightly
# the standard errors, which use the last stage's counts and windows.
_MAX_PILOT_TRIALS = 2**15
_STAGE_GROWTH = 8
_CHUNKS_PER_STAGE = 48
_MIN_CHUNK_TRIALS, _MAX_CHUNK_TRIALS = 2**17, 2**20

# A window's three limits. A value is inside if LOW < value <= HIGH, and MIDDLE is the threshold.
LOW, MIDDLE, HIGH = range(3)
# A window's three counts: the trials below it, those inside it, and those whose values were kept.
BELOW, INSIDE, KEPT = range(3)
_UNROLL = 4  # see `_count_block`


class Stream:
    """The running totals of a simulation, from which `estimates` computes its statistics.

    Parameters
    ----------
    sampler : Sampler or UserSampler
        The scenario and the seed.
    trials : int
        The number of trials in the whole run.
    statistics : sequence of Statistic
        What the totals must be able to give.
    half_width : float
        That of each `QuantileWindow`.

    Attributes
    ----------
    centres : array indexed by [power - 1, error]
        The pilot's mean of each error length and, if an rms is wanted, of its square. They are
        subtracted before summing, which keeps the variances from cancelling.
    sums : array indexed by [power - 1, term]
        The sums of a, b, a^2, b^2 and (b - a)^2, where a and b are the real and the validation
        error's lengths to that power, less their centres.
    thresholds : list of Statistic
        The statistics that count trials against a threshold: the quantiles and the shares.
    windows : dict
        For each quantile's name, its windows in the real and in the validation error.
    below : array indexed by [threshold, error]
        The trials within R, for a share. A quantile's windows keep their own counts.
    disagreements : array indexed by [threshold]
        The trials in which just one of the two errors is at most its threshold. They are counted
        in the last stage alone, whose thresholds lie nearest to the final quantiles.
    last_stage_trials : int
        The number of trials in that stage.
    """

    def __init__(
        self, sampler: AnySampler, trials: int, statistics: Sequence[Statistic], half_width: float
    ) -> None:
        self.sampler, self.trials = sampler, trials
        self.statistics, self.half_width = statistics, half_width
        powers = 2 if any(each.kind == "rms" for each in statistics) else 1
        self.centres = np.zeros((powers, 2))
        self.sums = np.zeros((powers, 5))
        self.thresholds = [each for each in statistics if each.kind == "quantile" or each.is_share]
        self.windows = {
            each.name: [QuantileWindow(each.level, half_width) for _ in range(2)]
            for each in statistics
            if each.kind == "quantile"
        }
        self.below = np.zeros((len(self.thresholds), 2), np.int64)
        self.disagreements = np.zeros(len(self.thresholds), np.int64)
        self.last_stage_trials = 0

    def run(self, threads: int, progress: Progress | None) -> None:
        """Add up all the trials. Raise `WindowMissedError` if a quantile leaves its window."""
        stage_ends = [self.trials]
        while stage_ends[0] > _MAX_PILOT_TRIALS:
            stage_ends.insert(0, stage_ends[0] // (_STAGE_GROWTH * BLOCK) * BLOCK)
        self._run_pilot(stage_ends[0])
        for start, stop in pairwise(stage_ends):
            self._run_stage(start, stop, self.narrow_windows(), threads, progress)
        for pair in self.windows.values():
            for window in pair:
                window.quantile()  # which raises the error now, and not when it is read

    def repeat(self, sampler: Sampler, limits: FloatArray) -> "Stream":
        """Run as many other trials of this scenario, through the windows that this run has found.

        `limits` are those of `narrow_windows`. This spares a short run its pilot and its stages.
        """
        other = Stream(sampler, self.trials, self.statistics, self.half_width)
        other.centres = self.centres
        other.windows = {
            name: [window.emptied() for window in pair] for name, pair in self.windows.items()
        }
        other._run_stage(0, self.trials, limits, 1, None)
        return other

    def _run_pilot(self, trials: int) -> None:
        """Add up the first trials with NumPy, and place the centres and the windows by them."""
        errors = draw_norms(self.sampler, 0, trials)
        for index in range(len(self.centres)):
            values = errors ** (index + 1)
            self.centres[index] = values.mean(axis=1)
            a, b = values - self.centres[index, :, np.newaxis]
            self.sums[index] = [term.sum() for term in (a, b, a * a, b * b, (b - a) ** 2)]
        if self.windows:
            real, validation = np.sort(errors)
            for real_window, validation_window in self.windows.values():
                real_window.begin(real)
                validation_window.begin(validation)
        for index, limits in enumerate(self.narrow_windows()):
            below = errors <= limits[:, MIDDLE, np.newaxis]
            self.below[index] = [np.count_nonzero(row) for row in below]
            self.disagreements[index] = np.count_nonzero(below[0] != below[1])
        self.last_stage_trials = trials

    def _run_stage(
        self, start: int, stop: int, limits: FloatArray, threads: int, progress: Progress | None
    ) -> None:
        """Add the trials from `start` to `stop` a chunk at a time, with windows of these limits."""
        size = self._chunk_trials(stop - start)
        firsts = range(start, stop, size)

        def reduce(first: int) -> tuple[int, int, ChunkTotals]:
            last = min(first + size, stop)
            return first, last, _reduce_chunk(self.sampler, first, last, self.centres, limits)

        self.disagreements[:] = 0
        self.last_stage_trials = stop - start
        for first, last, totals in in_order(reduce, firsts, min(threads, len(firsts))):
            self._add_chunk(totals, last - first)
            if progress:
                progress(last, self.trials)

    def _chunk_trials(self, stage_trials: int) -> int:
        """Return the size of a stage's chunks, a whole number of blocks."""
        # A chunk's time and memory grow with the thresholds, so very many get smaller chunks.
        largest = _MAX_CHUNK_TRIALS // (1 + len(self.thresholds) // 32)
        size = min(max(stage_trials // _CHUNKS_PER_STAGE, _MIN_CHUNK_TRIALS), largest)
        return math.ceil(size / BLOCK) * BLOCK

    def narrow_windows(self) -> FloatArray:
        """Narrow each window, and return the limits indexed by [threshold, error, limit]."""
        limits = np.empty((len(self.thresholds), 2, 3))
        for index, statistic in enumerate(self.thresholds):
            if statistic.kind == "quantile":
                limits[index] = [window.narrow() for window in self.windows[statistic.name]]
            else:  # An empty window at R only counts what lies below it.
                limits[index] = statistic.radius
        return limits

    def _add_chunk(self, totals: "ChunkTotals", trials: int) -> None:
        self.sums += totals.sums
        self.below += totals.counts[:, :, BELOW]
        self.disagreements += totals.disagreements
        for index, statistic in enumerate(self.thresholds):
            for error, window in enumerate(self.windows.get(statistic.name, ())):
                below, inside, kept = totals.counts[index, error].tolist()
                window.add(trials, below, inside, totals.kept[index, error, :kept])


class ChunkTotals(NamedTuple):
    """What one chunk of trials adds to a `Stream`.

    Attributes
    ----------
    sums, disagreements : arrays
        As in `Stream`.
    counts : array indexed by [threshold, error, count]
        The trials BELOW the window, INSIDE it, and KEPT.
    kept : array indexed by [threshold, error, value]
        The values inside the window. Only the first KEPT are set.
    """

    sums: FloatArray
    counts: IntArray
    disagreements: IntArray
    kept: FloatArray


def _reduce_chunk(
    sampler: AnySampler, start: int, stop: int, centres: FloatArray, limits: FloatArray
) -> ChunkTotals:
    """Return the totals of the trials from `start` to `stop`."""
    totals = ChunkTotals(
        sums=np.zeros((len(centres), 5)),
        counts=np.zeros((len(limits), 2, 3), np.int64),
        disagreements=np.zeros(len(limits), np.int64),
        kept=np.empty((len(limits), 2, 8 * BLOCK)),
    )
    scratch = new_block(), empty_aligned(2, BLOCK), np.empty(BLOCK + _UNROLL, np.int64)
    while True:
        if isinstance(sampler, UserSampler):
            start = _add_user_blocks(sampler, start, stop, centres, limits, scratch, totals)
        else:
            start = _add_blocks(sampler, start, stop, centres, limits, scratch, totals)
        if start == stop:
            return totals
        # The kernel cannot allocate, so it has stopped for more room to keep values in.
        totals = totals._replace(kept=np.concatenate([totals.kept, totals.kept], axis=-1))


@borrowing
def _add_blocks(
    sampler: Sampler,
    start: int,
    stop: int,
    centres: FloatArray,
    limits: FloatArray,
    scratch: tuple[FloatArray, FloatArray, IntArray],
    totals: ChunkTotals,
) -> int:
    """Add blocks of trials while `totals.kept` has room, and return the first trial not added."""
    block, errors, indices = scratch
    sums, counts, disagreements, kept = totals
    for first in range(start, stop, BLOCK):
        for t in range(len(limits)):
            for error in range(2):
                if counts[t, error, KEPT] + BLOCK >= kept.shape[2]:
                    return first
        real, validation = errors[0, : stop - first], errors[1, : stop - first]
        fill_norms(sampler, first, block, real, validation)
        for i in range(len(real), BLOCK):  # The last block may be short, and NaN is in no count.
            errors[0, i] = errors[1, i] = np.nan
        for index in range(len(centres)):
            _add_moments(real, validation, index == 1, centres[index], sums[index])
        for t in range(len(limits)):
            disagreements[t] += _count_block(errors, limits[t], counts[t], kept[t], indices)
    return stop


def _add_user_blocks(
    sampler: UserSampler,
    start: int,
    stop: int,
    centres: FloatArray,
    limits: FloatArray,
    scratch: tuple[FloatArray, FloatArray, IntArray],
    totals: ChunkTotals,
) -> int:
    """Do as `_add_blocks` does, in Python, with one of the sampler's batches at a time."""
    _, errors, indices = scratch
    sums, counts, disagreements, kept = totals
    while start < stop:
        count = min(ROWS_PER_CALL - start % ROWS_PER_CALL, stop - start)
        if counts[:, :, KEPT].max(initial=0) + count >= kept.shape[2]:
            break
        norms = draw_norms(sampler, start, count)
        for index in range(len(centres)):
            _add_moments(norms[0], norms[1], index == 1, centres[index], sums[index])
        for first in range(0, count, BLOCK):
            errors[:, : count - first] = norms[:, first : first + BLOCK]
            errors[:, count - first :] = np.nan
            for t in range(len(limits)):
                disagreements[t] += _count_block(errors, limits[t], counts[t], kept[t], indices)
        start += count
    return start


@summing
def _add_moments(
    real: FloatArray, validation: FloatArray, squared: bool, centres: FloatArray, sums: FloatArray
) -> None:
    """Add a block to one row of `Stream.sums`: that of the lengths, or of their squares."""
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
def _count_block(
    errors: FloatArray, limits: FloatArray, counts: IntArray, kept: FloatArray, indices: IntArray
) -> int:
    """Count a block against one threshold's two windows, and return its disagreements.

    Nearly all trials are outside both windows. A first pass counts them 64 at a time, as the bits
    of a word, and notes the `indices` of the few others. A second pass keeps those one by one.
    Names without `real_` are the validation error's.
    """
    real, validation = errors[0], errors[1]
    real_low, real_middle, real_high = limits[0, LOW], limits[0, MIDDLE], limits[0, HIGH]
    low, middle, high = limits[1, LOW], limits[1, MIDDLE], limits[1, HIGH]
    # A window that is a single value, as a discrete error has, needs only its count.
    all_bits, no_bits = ~np.uint64(0), np.uint64(0)
    real_keep = all_bits if real_high > np.nextafter(real_low, np.inf) else no_bits
    keep = all_bits if high > np.nextafter(low, np.inf) else no_bits

    disagreements = noted = 0
    for start in range(0, BLOCK, WORD_BITS):
        real_below, below = at_most(real, start, real_low), at_most(validation, start, low)
        real_inside = at_most(real, start, real_high) ^ real_below
        inside = at_most(validation, start, high) ^ below
        counts[0, BELOW] += count_ones(real_below)
        counts[1, BELOW] += count_ones(below)
        counts[0, INSIDE] += count_ones(real_inside)
        counts[1, INSIDE] += count_ones(inside)
        to_keep = (real_inside & real_keep) | (inside & keep)
        disagreements += count_ones((real_below ^ below) & ~to_keep)
        # Writing _UNROLL indices whether or not there are so many spares a branch that the
        # processor cannot predict. The surplus ones are overwritten or never read.
        slot, noted = noted, noted + count_ones(to_keep)
        while True:
            for k in range(_UNROLL):
                indices[np.uint64(slot + k)] = start + lowest_one(to_keep)
                to_keep &= to_keep - np.uint64(1)  # clears the lowest bit
            slot += _UNROLL
            if not to_keep:
                break

    # Again without branches: each value is written, and stays only if its count moves on.
    # Unsigned indices spare Numba's check for negative ones.
    real_kept, validation_kept = counts[0, KEPT], counts[1, KEPT]
    for slot in range(noted):
        a, b = real[np.uint64(indices[slot])], validation[np.uint64(indices[slot])]
        disagreements += (a <= real_middle) != (b <= middle)
        kept[0, np.uint64(real_kept)], kept[1, np.uint64(validation_kept)] = a, b
        real_kept += (real_low < a) & (a <= real_high) & (real_keep != no_bits)
        validation_kept += (low < b) & (b <= high) & (keep != no_bits)
    counts[0, KEPT], counts[1, KEPT] = real_kept, validation_kept
    return disagreements
