"""Random numbers that depend only on the seed, a stream number and the trial's index.

The generator is Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). Its 32-bit words ride in the
low halves of 64-bit lanes, where one vector instruction gives a whole product.
"""

import math

import numpy as np

from truthgap._jit import borrowing, inlined
from truthgap.model import FloatArray
from truthgap.simulate._bits import as_bits, as_float
from truthgap.simulate._elementary import ONE, cos_sin, log_of_split, split_for_log

BLOCK = 1024
"""Trials handled at a time: few enough for all their numbers to stay in cache.
Every block starts at a multiple of this."""

Word = np.uint64
_HALF = Word(32)
_LOW = Word(2**32 - 1)
_SIGN = Word(2**63)
_GOLDEN = Word(0x9E3779B9)
_ONE_HALF = Word(0x3FE0000000000000)


@inlined
def philox(key: Word, c0: Word, c1: Word, c2: Word, c3: Word) -> tuple[Word, Word]:
    """The 128 bits at a counter of four words, of which only the low halves count."""
    k0, k1 = key, key >> _HALF
    for _ in range(10):
        p0, p1 = (c0 & _LOW) * Word(0xD2511F53), (c2 & _LOW) * Word(0xCD9E8D57)
        c0, c1, c2, c3 = (p1 >> _HALF) ^ (c1 ^ k0), p1, (p0 >> _HALF) ^ (c3 ^ k1), p0
        k0, k1 = k0 + _GOLDEN, k1 + Word(0xBB67AE85)
    return (c0 << _HALF) | (c1 & _LOW), (c2 << _HALF) | (c3 & _LOW)


@inlined
def uniform(word: Word) -> float:
    """The top 52 bits as a number strictly between 0 and 1."""
    return as_float((word >> Word(12)) | ONE) - (1 - 2.0**-53)


@inlined
def normal_pair(word: Word, radius: float) -> tuple[float, float]:
    """The point at `radius` in a random direction.

    The angle is the word's low half times the golden ratio: exactly uniform, and independent of
    the high half. The low half also refines the radius, by under 2^-32 in probability; at that
    scale radius and angle form a Fibonacci lattice, which fills even the far tail evenly.
    """
    angle = ((word & _LOW) * _GOLDEN) << _HALF
    turn = as_float((angle << Word(1) >> Word(12)) | _ONE_HALF) - (0.75 - 2.0**-33)
    cos, sin = cos_sin(turn)
    signed = as_float(as_bits(radius) ^ (angle & _SIGN))  # the top bit adds half a turn
    return signed * cos, signed * sin


@borrowing
def fill_words(seed: Word, stream: int, start: int, first: FloatArray, second: FloatArray) -> None:
    """Fill two float rows with raw bits, so that each later pass can work in place."""
    high, quarter = Word(start) >> _HALF, BLOCK // 4
    for i in range(quarter):  # four counters at a time keep the multipliers busy
        j, k, m = i + quarter, i + 2 * quarter, i + 3 * quarter
        a, b = philox(seed, Word(start + i), high, Word(stream), Word(0))
        c, d = philox(seed, Word(start + j), high, Word(stream), Word(0))
        e, f = philox(seed, Word(start + k), high, Word(stream), Word(0))
        g, h = philox(seed, Word(start + m), high, Word(stream), Word(0))
        first[i], second[i], first[j], second[j] = (
            as_float(a),
            as_float(b),
            as_float(c),
            as_float(d),
        )
        first[k], second[k], first[m], second[m] = (
            as_float(e),
            as_float(f),
            as_float(g),
            as_float(h),
        )


@borrowing
def box_muller(x: FloatArray, y: FloatArray, scratch: FloatArray) -> None:
    """Turn the words in `x` into normals in `x` and `y`, out to 8.57, a probability of 1e-16."""
    # The processor overlaps the rounds of short loops, so three run a third faster than one.
    for i in range(BLOCK):
        y[i], scratch[i] = split_for_log(uniform(as_bits(x[i])))
    for i in range(BLOCK):
        y[i] = -2 * log_of_split(y[i], scratch[i])
    for i in range(BLOCK):
        x[i], y[i] = normal_pair(as_bits(x[i]), math.sqrt(y[i]))


@borrowing
def fill_uniforms(
    seed: Word, stream: int, start: int, first: FloatArray, second: FloatArray
) -> None:
    """Fill two rows with uniform numbers; entry i is trial `start + i`."""
    fill_words(seed, stream, start, first, second)
    for i in range(BLOCK):
        first[i], second[i] = uniform(as_bits(first[i])), uniform(as_bits(second[i]))
