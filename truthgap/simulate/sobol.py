"""Scrambled Sobol points, which stand in for the random bits of `rng`.

The first 2^k points of a Sobol sequence fill the unit cube far more evenly than random ones do.
Scrambling their digits at random keeps that evenness and makes each point uniform. So every
scrambling gives an unbiased estimate, and the scatter of several gives its standard error.

A word of 64 bits holds two coordinates of a point, as `rng.box_muller` reads them: the radius and
the angle of a pair of normal numbers. Any thread can compute any point.

References
----------
S. Joe and F. Y. Kuo, "Constructing Sobol sequences with better two-dimensional projections", SIAM
Journal on Scientific Computing 30, 2008.

A. B. Owen, "Randomly permuted (t,m,s)-nets and (t,s)-sequences", Monte Carlo and Quasi-Monte Carlo
Methods in Scientific Computing, 1995.

B. Burley, "Practical hash-based Owen scrambling", Journal of Computer Graphics Techniques 9, 2020.
The hash is N. Vegdahl's, from "Building a better LK hash", 2021.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from truthgap._jit import borrowing, inlined
from truthgap.model import FloatArray
from truthgap.simulate.intrinsics import as_bits, as_float, reverse_bits
from truthgap.simulate.rng import BLOCK, HALF, LOW_HALF, Word, philox, word_for_angle

DIGITS = 32
"""The binary digits of a coordinate. A sequence has 2 to this power points."""

# Joe and Kuo's primitive polynomials, as bits, and first direction numbers, from dimension 2 on.
_JOE_KUO = (
    (3, (1,)), (7, (1, 3)), (11, (1, 3, 1)), (13, (1, 1, 1)), (19, (1, 1, 3, 3)),
    (25, (1, 3, 5, 13)), (37, (1, 1, 5, 5, 17)), (41, (1, 1, 5, 5, 5)), (47, (1, 1, 7, 11, 19)),
    (55, (1, 1, 5, 1, 1)), (59, (1, 1, 1, 3, 11)), (61, (1, 3, 5, 5, 31)),
    (67, (1, 3, 3, 9, 7, 49)), (91, (1, 1, 1, 15, 21, 21)), (97, (1, 3, 1, 13, 27, 49)),
    (103, (1, 1, 1, 15, 7, 5)), (109, (1, 3, 1, 15, 13, 25)),
    (115, (1, 1, 5, 5, 19, 61)), (131, (1, 3, 7, 11, 23, 15, 103)),
    (137, (1, 3, 7, 13, 13, 15, 69)), (143, (1, 1, 3, 13, 7, 35, 63)),
    (145, (1, 3, 5, 9, 1, 25, 53)), (157, (1, 3, 1, 13, 9, 35, 107)),
)  # fmt: skip
_BLOCK_DIGITS = BLOCK.bit_length() - 1
_MIXERS = Word(0x3D20ADEA), Word(0x05526C56), Word(0x53A22864)


def directions(coordinates: Sequence[int]) -> NDArray[np.uint64]:
    """Return the direction numbers [word, digit] of words that need so many coordinates each.

    A uniform number needs 1 and a pair of normal numbers 2. The first words get the first
    dimensions, which are the most even.
    """
    packed, dimension = np.zeros((len(coordinates), DIGITS), np.uint64), 0
    for word, count in enumerate(coordinates):
        for half in range(count):
            packed[word] |= _reversed_directions(dimension) << Word(DIGITS * half)
            dimension += 1
    return packed


@cache
def _reversed_directions(dimension: int) -> NDArray[np.uint64]:
    """Return one dimension's direction numbers, each with its first binary digit lowest."""
    numbers = [1] * DIGITS
    if dimension:
        polynomial, first = _JOE_KUO[dimension - 1]
        degree = len(first)
        numbers[:degree] = first
        for k in range(degree, DIGITS):
            numbers[k] = numbers[k - degree]
            for j in range(1, degree + 1):
                if polynomial >> (degree - j) & 1:
                    numbers[k] ^= numbers[k - j] << j
    return np.array([int(f"{m:0{k + 1}b}"[::-1], 2) for k, m in enumerate(numbers)], np.uint64)


@borrowing
def fill_points(
    seed: Word, replicate: int, word: int, start: int, steps: NDArray[np.uint64], row: FloatArray
) -> None:
    """Fill a row with one word of each point from `start`, which begins a block.

    `steps` are that word's `directions`. The seed, the replicate and the word set the scrambling.
    """
    first = Word(0)
    for digit in range(_BLOCK_DIGITS, DIGITS):
        if start >> digit & 1:
            first ^= steps[digit]
    row[0] = as_float(first)
    for digit in range(_BLOCK_DIGITS):  # Each digit of the index doubles the points so far.
        done, new, step = row[: 1 << digit], row[1 << digit : 2 << digit], steps[digit]
        for i in range(len(done)):
            new[i] = as_float(as_bits(done[i]) ^ step)

    # A counter that ends in 1 belongs to no plain trial.
    radius_key, angle_key = philox(seed, Word(replicate), Word(0), Word(word), Word(1))
    for i in range(BLOCK):
        both = as_bits(row[i])
        radius, angle = _scramble(both, radius_key), _scramble(both >> HALF, angle_key)
        both = reverse_bits((angle << HALF) | (radius & LOW_HALF))
        row[i] = as_float((both & ~LOW_HALF) | word_for_angle(both))


@inlined
def _scramble(digits: Word, key: Word) -> Word:
    """Flip each of the low 32 digits by a hash of the key and the digits below it.

    Sums and products carry only upward, which is why the digits are held in reverse.
    """
    digits ^= (digits & LOW_HALF) * _MIXERS[0]
    digits = ((digits + key) & LOW_HALF) * ((key >> HALF) | Word(1))
    digits ^= (digits & LOW_HALF) * _MIXERS[1]
    return digits ^ (digits & LOW_HALF) * _MIXERS[2]
