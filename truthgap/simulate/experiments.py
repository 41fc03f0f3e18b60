"""`repeat`: the same small experiment, over and over."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from truthgap._threads import in_order
from truthgap.model import FloatArray, Scenario, Statistic
from truthgap.simulate._random import BLOCK
from truthgap.simulate._sampler import Sampler, fill_norms, fill_vectors

_BATCH = 2**17  # trials


@dataclass(frozen=True, eq=False)
class Batch:
    """Some repetitions: `figures[statistic, repetition]` of the validation error, and on request
    its `vectors[repetition, point]`."""

    figures: FloatArray
    vectors: FloatArray | None = None


def repeat(
    scenario: Scenario,
    statistics: Sequence[Statistic],
    *,
    points: int,
    repetitions: int,
    vectors: bool = False,
    seed: int = 0,
    threads: int = 1,
) -> Iterator[Batch]:
    """Experiments of `points` independent points each, a batch at a time so memory stays flat."""
    sampler, each = Sampler.of(scenario, seed), max(_BATCH // points, 1)
    stride = math.ceil(each * points / BLOCK) * BLOCK

    def batch(index: int) -> Batch:
        trials, start = min(each, repetitions - index * each) * points, index * stride
        real, norms = np.empty((2, trials))
        fill_norms(sampler, start, real, norms)
        norms = norms.reshape(-1, points)
        norms.sort()
        figures = np.array([statistic.of_sorted(norms) for statistic in statistics])
        if not vectors:
            return Batch(figures)
        drawn = np.empty((4, trials, scenario.dim))
        fill_vectors(sampler, start, drawn, 0, trials)
        return Batch(figures, drawn[-1].reshape(-1, points, scenario.dim))

    batches = range(math.ceil(repetitions / each))
    return in_order(batch, batches, min(threads, len(batches)))
