"""Sort many short samples at once: a sorting network, with a sample in each vector lane."""

from functools import cache

import numpy as np

from truthgap._jit import borrowing
from truthgap.model import FloatArray, IntArray
from truthgap.simulate._block import aligned

_LONGEST = 28  # from about here, NumPy's sort is as quick
_LANES = 64


def sorted_rows(samples: FloatArray) -> FloatArray:
    """Sort each row in place. The values must not be NaN."""
    length = samples.shape[1]
    if length > _LONGEST:
        samples.sort()
    else:
        _sort(samples, _network(length), aligned(length, _LANES))
    return samples


@cache
def _network(length: int) -> IntArray:
    """The pairs of places that Batcher's odd-even merge sort puts in order, one after another."""
    powers = [2**k for k in range((length - 1).bit_length())]
    pairs = [
        (i, i + gap)
        for run in powers
        for gap in reversed(powers[: run.bit_length()])
        for i in range(length - gap)
        if (i // gap % 2 == 0) == (gap == run) and i // (2 * run) == (i + gap) // (2 * run)
    ]
    return np.array(pairs, np.int64).reshape(-1, 2)


@borrowing
def _sort(samples: FloatArray, network: IntArray, lanes: FloatArray) -> None:
    for first in range(0, len(samples), _LANES):
        some = samples[first : first + _LANES]
        for lane in range(len(some)):
            for place in range(len(lanes)):
                lanes[place, lane] = some[lane, place]
        for pair in range(len(network)):
            low, high = lanes[network[pair, 0]], lanes[network[pair, 1]]
            for lane in range(len(low)):
                a, b = low[lane], high[lane]
                low[lane], high[lane] = a if a < b else b, a if a > b else b
        for lane in range(len(some)):
            for place in range(len(lanes)):
                some[lane, place] = lanes[place, lane]
