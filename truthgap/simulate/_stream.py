"""Drive the kernel through a run, and fold its tallies in a fixed order."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from truthgap._threads import Progress, in_order
from truthgap.model import FloatArray, Statistic
from truthgap.simulate._block import new_block
from truthgap.simulate._errors import fill_norms
from truthgap.simulate._random import BLOCK
from truthgap.simulate._sampler import Sampler
from truthgap.simulate._tally import BELOW, Tally, tally
from truthgap.simulate._window import Window

_GROWTH = 8  # of the trials, from one narrowing of the windows to the next
_PILOT = 2**15
_SMALLEST_CHUNK, _LARGEST_CHUNK = 2**17, 2**20


class Stream:
    """What is left of a run: moments, the windows around its quantiles, and counts.

    Chunks depend on the number of trials alone, so the number of threads cannot change a bit.
    """

    def __init__(
        self, sampler: Sampler, trials: int, statistics: Sequence[Statistic], reach: float
    ) -> None:
        self.sampler, self.trials = sampler, trials
        self.cuts = [s for s in statistics if s.kind in ("quantile", "within")]
        self.windows = {
            s.name: (Window(s.level, reach), Window(s.level, reach))
            for s in self.cuts
            if s.kind == "quantile"
        }
        powers = 2 if any(s.kind == "rms" for s in statistics) else 1
        self.centres = np.zeros((powers, 2))
        self.sums = np.zeros((powers, 5))
        self.below = np.zeros((len(self.cuts), 2), np.int64)
        # Of the last stage alone, whose cuts lie nearest to the final quantiles.
        self.disagreements = np.zeros(len(self.cuts), np.int64)
        self.last_stage = 0

    def run(self, threads: int, progress: Progress | None) -> "Stream":
        ends = [self.trials]
        while ends[0] > _PILOT:
            ends.insert(0, ends[0] // (_GROWTH * BLOCK) * BLOCK)
        self._pilot(ends[0])
        for start, stop in pairwise(ends):
            self._stage(start, stop, threads, progress)
        return self

    def _pilot(self, trials: int) -> None:
        """The first trials are held whole, to place the centres and the windows."""
        errors = np.empty((2, trials))
        fill_norms(self.sampler, 0, new_block(), errors[0], errors[1])
        for power in range(len(self.centres)):
            values = errors ** (power + 1)
            self.centres[power] = values.mean(axis=1)
            a, b = values - self.centres[power, :, np.newaxis]
            self.sums[power] = [term.sum() for term in (a, b, a * a, b * b, (b - a) ** 2)]
        ordered = np.sort(errors) if self.windows else errors
        for pair in self.windows.values():
            for window, values in zip(pair, ordered, strict=True):
                window.begin(values)
        for w, (real, validation) in enumerate(self._narrowed()):
            under = errors <= [[real[1]], [validation[1]]]
            self.below[w] = [np.count_nonzero(row) for row in under]
            self.disagreements[w] = np.count_nonzero(under[0] != under[1])
        self.last_stage = trials

    def _stage(self, start: int, stop: int, threads: int, progress: Progress | None) -> None:
        largest = _LARGEST_CHUNK // (1 + len(self.cuts) // 32)
        size = min(max((stop - start) // 48, _SMALLEST_CHUNK), largest)
        size = math.ceil(size / BLOCK) * BLOCK
        starts = range(start, stop, size)
        work = partial(self._chunk, size=size, stop=stop, windows=self._narrowed())
        self.disagreements[:], self.last_stage = 0, stop - start
        for first, part in zip(
            starts, in_order(work, starts, min(threads, len(starts))), strict=True
        ):
            last = min(first + size, stop)
            self._fold(part, last - first)
            if progress:
                progress(last, self.trials)

    def _chunk(self, first: int, size: int, stop: int, windows: FloatArray) -> Tally:
        return tally(self.sampler, first, min(first + size, stop), self.centres, windows)

    def _narrowed(self) -> FloatArray:
        """The kernel's windows. That of `within:R` is empty, and only counts what lies below."""
        limits = [
            [window.narrow() for window in self.windows[cut.name]]
            if cut.kind == "quantile"
            else [(cut.radius,) * 3] * 2
            for cut in self.cuts
        ]
        return np.array(limits).reshape(len(self.cuts), 2, 3)

    def _fold(self, part: Tally, trials: int) -> None:
        self.sums += part.sums
        self.below += part.counts[:, :, BELOW]
        self.disagreements += part.disagreements
        for cut, counts, values in zip(self.cuts, part.counts.tolist(), part.kept, strict=True):
            for error, window in enumerate(self.windows.get(cut.name, ())):
                below, inside, kept = counts[error]
                window.add(trials, below, inside, values[error, :kept])
