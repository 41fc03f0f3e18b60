"""Elementary functions as polynomials, because a call into libm stops the vectoriser.

Coefficients run from the highest power down, and are good to about 2e-15. All but the exponential's
are Chebyshev fits.
"""

import math

import numpy as np

from truthgap._jit import inlined
from truthgap.simulate._bits import as_bits, as_float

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

ONE = np.uint64(0x3FF0000000000000)
_ROOT_HALF = np.uint64(0x3FE6A09E667F3BCD)
_FRACTION = np.uint64(2**52 - 1)
_TWO_TO_52 = np.uint64(0x4330000000000000)
_LN2 = math.log(2)


@inlined
def polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = coefficients[0]
    for k in range(1, len(coefficients)):
        total = total * x + coefficients[k]
    return total


@inlined
def split_for_log(x: float) -> tuple[float, float]:
    """A small s and an exponent with x = 2^exponent (1 + s) / (1 - s), for a positive normal x."""
    bits = as_bits(x) + (ONE - _ROOT_HALF)
    exponent = as_float((bits >> np.uint64(52)) | _TWO_TO_52) - (2.0**52 + 1023)
    m = as_float((bits & _FRACTION) + _ROOT_HALF)
    return (m - 1) / (m + 1), exponent


@inlined
def log_of_split(s: float, exponent: float) -> float:
    return s * (s * s * polynomial(_ATANH, s * s) + 2) + exponent * _LN2


@inlined
def relative_exp(x: float) -> float:
    """(exp(x) - 1) / x for x from 0 to 700; it is exactly 1 at 0."""
    rounded = x * (1 / _LN2) + (2.0**52 + 1023)  # the nearest power of two is now in the low bits
    twos, power = rounded - (2.0**52 + 1023), as_float(as_bits(rounded) << np.uint64(52))
    rest = x - twos * _LN2
    series = polynomial(_EXPONENTIAL, rest)
    return (power * rest * series + (power - 1)) / x if twos else series


@inlined
def cos_sin(turn: float) -> tuple[float, float]:
    """The cosine and sine of an angle of at most a quarter turn either way."""
    return polynomial(_COSINE, turn * turn), turn * polynomial(_SINE, turn * turn)
