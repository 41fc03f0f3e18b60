"""The norm of Gaussians in their principal axes, from the transform of its square Q.

    E exp(s Q) = exp K(s),  K(s) = sum over axes of  s m^2 p + log(p) / 2,  p = 1 / (1 - 2 s v)

with m the centre and v the variance along an axis. docs/exact.md derives the two integrals.
Each row of `centres` and `sigmas` is one Gaussian.
"""

import math

import numpy as np

from truthgap._jit import unfused
from truthgap.model import FloatArray

UNDERFLOW = 39.0  # no float is as small as a normal tail this many sigmas out

# A hyperbola leaning pi/8 from the vertical, midway between the directions in which the integrand
# stops decaying. Its unit is the width of the saddle. One row gives 12 digits, the other 8.
_STEP, _FADED = np.array([[0.09], [0.135]]), (1e-14, 1e-9)
_LEAN, _STRETCH = math.pi / 8, 1.8
_ALONG = _LEAN + 1j * _STEP * np.arange(160)
_CONTOUR = _STRETCH * (np.sin(_ALONG) - math.sin(_LEAN))
_CONTOUR_WEIGHTS = _STRETCH * np.cos(_ALONG) * _STEP / math.pi
_CONTOUR_WEIGHTS[:, 0] /= 2
_MOST_SADDLE_STEPS = 100

_RATES = np.exp(np.arange(-54, 84) / 3)
_RATE_WEIGHTS = 1 / (6 * np.sqrt(np.pi * _RATES))
_OF_CONSTANT = np.exp(-_RATES)


@unfused
def summed_tail(
    radius: float, upper: bool, weights: FloatArray, centres: FloatArray, sigmas: FloatArray
) -> tuple[float, float, float]:
    """A mixture's tail as `whole + rest`, and its density.

    `whole` is the weight of the Gaussians that lie mostly in the tail. It is kept apart so that
    `rest` keeps its digits in a gap between them.
    """
    whole = rest = density = 0.0
    room = np.empty((2, centres.shape[1]))
    for n in range(len(weights)):
        is_upper, tail, slope = _outer_tail(radius, centres[n], sigmas[n], UNDERFLOW, room)
        if is_upper != upper:
            whole, tail = whole + weights[n], -tail
        rest += weights[n] * tail
        density += weights[n] * slope
    return whole, rest, density


@unfused
def tails(
    radius: float, upper: bool, centres: FloatArray, sigma: FloatArray, reach: float
) -> FloatArray:
    """One Gaussian's tail and density at many centres, to 8 digits and out to `reach` sigmas."""
    found, room = np.empty((2, len(centres))), np.empty((2, len(sigma)))
    for n in range(len(centres)):
        is_upper, tail, found[1, n] = _outer_tail(radius, centres[n], sigma, reach, room)
        found[0, n] = tail if is_upper == upper else 1 - tail
    return found


@unfused
def means(centres: FloatArray, sigmas: FloatArray) -> FloatArray:
    """Each mean norm: the rms, less the integral of what the spread adds to E exp(-t Q)."""
    found = np.zeros(len(centres))
    for n in range(len(centres)):
        square = spread = 0.0
        for i in range(centres.shape[1]):
            square += centres[n, i] ** 2 + sigmas[n, i] ** 2
            spread += sigmas[n, i]
        ratio = 1.0
        for k in range(len(_RATES) if spread else 0):
            rate, exponent, product = _RATES[k] / square, 0.0, 1.0
            for i in range(centres.shape[1]):
                p = 1 / (1 + 2 * rate * sigmas[n, i] ** 2)
                exponent += rate * centres[n, i] ** 2 * p
                product *= p
            laplace = math.exp(-exponent) * math.sqrt(product) if exponent < 50 else 0.0
            ratio -= _RATE_WEIGHTS[k] * (laplace - _OF_CONSTANT[k])
        found[n] = ratio * math.sqrt(square)
    return found


@unfused
def rough_quantile(z: float, weights: FloatArray, centres: FloatArray, sigmas: FloatArray) -> float:
    """The geometric mean of Wilson and Hilferty's approximations, at the normal quantile z."""
    logs = total = 0.0
    for n in range(len(weights)):
        square = skew = 0.0
        for i in range(centres.shape[1]):
            square += centres[n, i] ** 2 + sigmas[n, i] ** 2
        if square > 0:
            for i in range(centres.shape[1]):
                share = sigmas[n, i] ** 2 / square
                skew += share * (2 * share + 4 * centres[n, i] ** 2 / square) / 9
            root = max(1 - skew + z * math.sqrt(skew), 0.1)
            logs += weights[n] * math.log(square * root**3) / 2
            total += weights[n]
    return math.exp(logs / total)


@unfused
def _outer_tail(
    radius: float, centre: FloatArray, sigma: FloatArray, reach: float, room: FloatArray
) -> tuple[bool, float, float]:
    """Whether `radius` is above the rms, the tail on that side, and the density."""
    fixed = moving = widest = 0.0
    for i in range(len(sigma)):
        widest = max(widest, sigma[i])
        if sigma[i] > 0:
            moving += centre[i] ** 2
        else:
            fixed += centre[i] ** 2
    gap = radius - math.sqrt(fixed + moving)
    if abs(gap) >= reach * widest:
        return gap >= 0, 0.0, 0.0
    fixed = math.sqrt(fixed)
    x = (radius - fixed) * (radius + fixed)  # what is left for the axes that vary
    if radius <= fixed or x <= 1e-280 * widest**2:
        return False, 0.0, 0.0
    variances, squares = room[0], room[1]
    for i in range(len(sigma)):
        variances[i] = sigma[i] ** 2 / x
        squares[i] = centre[i] ** 2 / x if sigma[i] > 0 else 0.0
    saddle = _saddle(variances, squares, widest**2 / x)
    tail, density = _invert(saddle, variances, squares, int(reach < UNDERFLOW))
    return saddle > 0, tail, density * (2 * radius / x)


@unfused
def _saddle(variances: FloatArray, squares: FloatArray, largest: float) -> float:
    """The root of K'(s) = 1 + 1/s on the side of the outer tail, to a tenth of its width.

    Each step takes K' as linear. K' is convex, so the steps descend on the root from above.
    """
    s, upper = 0.0, False
    for step in range(_MOST_SADDLE_STEPS):
        slope, curvature = -1.0, 0.0
        for i in range(len(variances)):
            p = 1 / (1 - 2 * s * variances[i])
            v, m2 = variances[i] * p, squares[i] * p * p
            slope += v + m2
            curvature += 2 * v * (v + 2 * m2)
        if step == 0:
            upper = slope < 0
        elif (slope * s - 1) ** 2 < 0.01 * (curvature * s * s + 1):
            break
        if curvature < 1e100:  # It overflows at first for a radius next to 0.
            s = _root(curvature, slope - curvature * s, upper)
        # Bounds on the root: the widest axis alone gives one, short of its pole; K' > 0 the other.
        s = min(s, _root(2 * largest, 3 * largest - 1, upper) if upper else -1.0)
    return s


@unfused
def _root(a: float, b: float, positive: bool) -> float:
    """The positive or the negative root of a s^2 + b s = 1, without cancellation."""
    half = -(b + math.copysign(math.sqrt(b * b + 4 * a), b)) / 2
    return half / a if (half > 0) == positive else -1 / half


@unfused
def _invert(
    saddle: float, variances: FloatArray, squares: FloatArray, row: int
) -> tuple[float, float]:
    """The outer tail and the density of Q at 1, by the trapezoid rule through the saddle."""
    exponent, height, drift, curvature, linear = -saddle, 1.0, -1.0, 1 / saddle**2, 0.0
    for i in range(len(variances)):  # Tilting to the saddle leaves another Gaussian.
        p = 1 / (1 - 2 * saddle * variances[i])
        exponent += saddle * (squares[i] * p)
        height *= math.sqrt(p)
        variances[i], squares[i] = variances[i] * p, squares[i] * p * p
        drift += squares[i]
        linear += variances[i]
        curvature += 2 * variances[i] * (variances[i] + 2 * squares[i])
    height = math.exp(min(exponent + math.log(height), 3.0))  # only rounding takes it past e
    if height == 0:
        return 0.0, 0.0
    width = 1 / math.sqrt(curvature)
    # Rounding hides the saddle if sigma is near the last digit of the centre: stay finite there.
    level = 1 / saddle - linear
    drift = min(max(drift, level - 0.2 / width), level + 0.2 / width)
    tail = density = 0.0
    for k in range(_CONTOUR.shape[1]):
        z = width * _CONTOUR[row, k]
        power, product = drift * z, 1 + 0j
        for i in range(len(variances)):
            p_of_z = _reciprocal(1 - 2 * variances[i] * z)
            power += 2 * variances[i] * squares[i] * z * z * p_of_z
            product *= p_of_z
        phase = complex(math.cos(power.imag), math.sin(power.imag))
        term = math.exp(power.real) * phase * _upper_root(product) * _CONTOUR_WEIGHTS[row, k]
        density += term.real
        tail += (term * _reciprocal(saddle + z)).real
        if abs(term.real) + abs(term.imag) < _FADED[row]:
            break
    return height * width * abs(tail), height * width * max(density, 0.0)


@unfused
def _reciprocal(z: complex) -> complex:
    return z.conjugate() * (1 / (z.real * z.real + z.imag * z.imag))


@unfused
def _upper_root(z: complex) -> complex:
    """The root in the upper half-plane: three axes turn their product by less than a circle."""
    larger = math.sqrt((math.sqrt(z.real * z.real + z.imag * z.imag) + abs(z.real)) / 2)
    smaller = z.imag / (2 * larger)
    if z.real < 0:
        return complex(smaller, larger)
    return complex(larger if smaller >= 0 else -larger, abs(smaller))
