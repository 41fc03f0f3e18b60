"""Uniform and normal random numbers that depend only on a seed, a stream and the trial's index.

The generator, Philox4x32-10, has no state: it scrambles a counter, which here holds the trial's
index and the stream's number. Any thread can therefore compute any trial. The Box-Muller transform
turns its bits into normal numbers.

The loops are written for the compiler to vectorise. A call into the C maths library would prevent
that, so the logarithm, exponential, sine and cosine are polynomials, at the end of this file.

References
----------
J. K. Salmon, M. A. Moraes, R. O. Dror and D. E. Shaw, "Parallel random numbers: as easy as 1, 2,
3", SC11, 2011.

G. E. P. Box and M. E. Muller, "A note on the generation of random normal deviates", Annals of
Mathematical Statistics 29, 1958.
"""

import math

import numpy as np

from truthgap._jit import borrowing, inlined
from truthgap.model import FloatArray
from truthgap.simulate.intrinsics import as_bits, as_float

BLOCK = 1024
"""Trials handled at a time: few enough for all their numbers to stay in the processor's cache.
Every block starts at a multiple of this."""

Word = np.uint64
HALF = Word(32)  # the bits in half a word
LOW_HALF = Word(2**32 - 1)

# Philox's published constants: its multipliers, and what is added to the key after each round.
_ROUNDS = 10
_MULTIPLIER_0, _MULTIPLIER_1 = Word(0xD2511F53), Word(0xCD9E8D57)
_GOLDEN_RATIO, _ROOT_THREE = Word(0x9E3779B9), Word(0xBB67AE85)  # 32 bits of the fractional parts
_INVERSE_GOLDEN_RATIO = Word(pow(int(_GOLDEN_RATIO), -1, 2**32))

# The bits of some float64 numbers, and masks for a float's sign and its 52 bits of fraction.
_ONE = Word(0x3FF0000000000000)
_ONE_HALF = Word(0x3FE0000000000000)
_ROOT_HALF = Word(0x3FE6A09E667F3BCD)
_TWO_TO_52 = Word(0x4330000000000000)
_SIGN, _FRACTION = Word(2**63), Word(2**52 - 1)


@borrowing
def fill_words(seed: Word, stream: int, start: int, first: FloatArray, second: FloatArray) -> None:
    """Fill two rows with 64 random bits for each trial from `start`.

    The rows are of floats, so that later steps can turn the bits into numbers in place.
    """
    high, quarter = Word(start) >> HALF, BLOCK // 4
    for i in range(quarter):  # Four counters at a time keep the multipliers busy.
        j, k, m = i + quarter, i + 2 * quarter, i + 3 * quarter
        a, b = philox(seed, Word(start + i), high, Word(stream), Word(0))
        c, d = philox(seed, Word(start + j), high, Word(stream), Word(0))
        e, f = philox(seed, Word(start + k), high, Word(stream), Word(0))
        g, h = philox(seed, Word(start + m), high, Word(stream), Word(0))
        first[i], second[i] = as_float(a), as_float(b)
        first[j], second[j] = as_float(c), as_float(d)
        first[k], second[k] = as_float(e), as_float(f)
        first[m], second[m] = as_float(g), as_float(h)


@inlined
def philox(key: Word, c0: Word, c1: Word, c2: Word, c3: Word) -> tuple[Word, Word]:
    """Return the 128 random bits that belong to a key and a counter of four 32-bit numbers.

    Each of those is the low half of a 64-bit word, so that one vector instruction gives a whole
    product. The high halves are ignored.
    """
    k0, k1 = key, key >> HALF
    for _ in range(_ROUNDS):
        p0, p1 = (c0 & LOW_HALF) * _MULTIPLIER_0, (c2 & LOW_HALF) * _MULTIPLIER_1
        c0, c1, c2, c3 = (p1 >> HALF) ^ (c1 ^ k0), p1, (p0 >> HALF) ^ (c3 ^ k1), p0
        k0, k1 = k0 + _GOLDEN_RATIO, k1 + _ROOT_THREE
    return (c0 << HALF) | (c1 & LOW_HALF), (c2 << HALF) | (c3 & LOW_HALF)


@borrowing
def to_uniforms(row: FloatArray) -> None:
    """Turn the random bits in a row into uniform numbers."""
    for i in range(BLOCK):
        row[i] = _uniform(as_bits(row[i]))


@inlined
def _uniform(word: Word) -> float:
    """Turn the top 52 bits into a number strictly between 0 and 1."""
    from_one_to_two = as_float((word >> Word(12)) | _ONE)
    return from_one_to_two - (1 - 2.0**-53)


@borrowing
def box_muller(x: FloatArray, y: FloatArray, scratch: FloatArray) -> None:
    """Turn the random bits in `x` into independent standard normal numbers in `x` and `y`.

    A pair has the radius sqrt(-2 log u), for a uniform u, and a random direction. The largest
    radius is 8.57, beyond which lies a probability of 1e-16.
    """
    # The processor overlaps the passes of a short loop, so three loops run a third faster than one.
    for i in range(BLOCK):
        y[i], scratch[i] = split_for_log(_uniform(as_bits(x[i])))
    for i in range(BLOCK):
        y[i] = -2 * log_of_split(y[i], scratch[i])
    for i in range(BLOCK):
        x[i], y[i] = _point_on_circle(as_bits(x[i]), math.sqrt(y[i]))


@inlined
def _point_on_circle(word: Word, radius: float) -> tuple[float, float]:
    """Return the point at `radius` in the random direction that the word's low half gives.

    The angle is that half times the golden ratio: exactly uniform, and independent of the high
    half. The low half also refines the radius, by under 2^-32 in probability. At that scale,
    radius and angle form a Fibonacci lattice, which fills even the far tail evenly.
    """
    angle = ((word & LOW_HALF) * _GOLDEN_RATIO) << HALF
    # The top bit adds half a turn, and the other 31 give up to a quarter turn either way.
    turn = as_float((angle << Word(1) >> Word(12)) | _ONE_HALF) - (0.75 - 2.0**-33)
    cos, sin = cos_sin(turn)
    signed_radius = as_float(as_bits(radius) ^ (angle & _SIGN))
    return signed_radius * cos, signed_radius * sin


@inlined
def word_for_angle(angle: Word) -> Word:
    """Return the low half of a word that `box_muller` turns into these low 32 bits of a turn."""
    return ((angle & LOW_HALF) * _INVERSE_GOLDEN_RATIO) & LOW_HALF


# Elementary functions. Coefficients run from the highest power down, and are good to about 2e-15.
# The exponential's are its Taylor series, and the others are Chebyshev fits.

# (2 atanh(s) / s - 2) / s^2 in s^2, for |s| <= 0.1716
_ATANH = (
    0.16621817152858928, 0.18140193802865992, 0.22222862280108716,
    0.2857142413832416, 0.40000000011206505, 0.6666666666666208,
)  # fmt: skip
# sin(2 pi t) / t and cos(2 pi t) in t^2, for |t| <= 1/4
_SINE = (
    -0.6925067010720717, 3.817365633469135, -15.09450614073429, 42.05868995395094,
    -76.70585968962867, 81.60524927557977, -41.341702240398284, 6.283185307179585,
)  # fmt: skip
_COSINE = (
    -1.6452233497893094, 7.896555735851554, -26.42588874334368, 60.24463060817376,
    -85.45681703563287, 64.93939402133272, -19.739208802174744, 0.9999999999999981,
)  # fmt: skip
# (exp(x) - 1) / x, for |x| <= ln(2) / 2
_EXPONENTIAL = tuple(1 / math.factorial(n) for n in range(12, 0, -1))

_LN2 = math.log(2)
# Adding this rounds a number to a whole one, and leaves it in the low bits as a float's exponent
# is stored: with 1023 added.
_EXPONENT_OFFSET = 2.0**52 + 1023


@inlined
def split_for_log(x: float) -> tuple[float, float]:
    """Return a small s and an exponent with x = 2^exponent (1 + s) / (1 - s).

    `x` must be positive and not subnormal.
    """
    bits = as_bits(x) + (_ONE - _ROOT_HALF)
    exponent = as_float((bits >> Word(52)) | _TWO_TO_52) - _EXPONENT_OFFSET
    mantissa = as_float((bits & _FRACTION) + _ROOT_HALF)  # from sqrt(1/2) to sqrt(2)
    return (mantissa - 1) / (mantissa + 1), exponent


@inlined
def log_of_split(s: float, exponent: float) -> float:
    """Return log(x) = 2 atanh(s) + exponent log(2), from the result of `split_for_log(x)`."""
    return s * (s * s * _polynomial(_ATANH, s * s) + 2) + exponent * _LN2


@inlined
def relative_exp(x: float) -> float:
    """Return (exp(x) - 1) / x for x from 0 to 700. It is exactly 1 at 0."""
    # exp(x) = 2^exponent exp(rest), with a whole exponent and a small rest.
    rounded = x * (1 / _LN2) + _EXPONENT_OFFSET
    exponent, power = rounded - _EXPONENT_OFFSET, as_float(as_bits(rounded) << Word(52))
    rest = x - exponent * _LN2
    series = _polynomial(_EXPONENTIAL, rest)
    return (power * rest * series + (power - 1)) / x if exponent else series


@inlined
def cos_sin(turn: float) -> tuple[float, float]:
    """Return the cosine and sine of an angle in turns, of at most a quarter either way."""
    return _polynomial(_COSINE, turn * turn), turn * _polynomial(_SINE, turn * turn)


@inlined
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = coefficients[0]
    for k in range(1, len(coefficients)):
        total = total * x + coefficients[k]
    return total
