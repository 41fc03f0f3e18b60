"""Compiled kernels for the norm of a Gaussian: its principal axes, tails, mean and quantiles.

In its principal axes, with m the centre and v the variance along an axis, the squared norm Q has

    E exp(s Q) = exp K(s),  K(s) = sum over axes of  s m^2 p + log(p) / 2,  p = 1 / (1 - 2 s v)

The tails and the density are a contour integral of this, and the mean is a real integral of it.
docs/exact.md derives both. Each row of `centres` and `sigmas` is one Gaussian.

Importing this module loads Numba.
"""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numba.extending import register_jitable

from truthgap._jit import unfused
from truthgap.model import FloatArray

T = TypeVar("T")

# Principal axes -----------------------------------------------------------------------------------

_ROUNDING = 1e-15
_MAX_SWEEPS = 30  # two to four are usual


@unfused
def principal_axes(factors: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the sigmas of each (d, k) factor, and its axes as columns. Overwrite `factors`.

    One-sided Jacobi rotations work on the factor itself. The covariance is never formed, because
    its squares would lose a thin axis.
    """
    count, dim, _ = factors.shape
    sigmas, axes = np.zeros((count, dim)), np.zeros((count, dim, dim))
    for n in range(count):
        rows, widest = factors[n], 0.0
        for i in range(dim):
            axes[n, i, i] = 1.0
        for _ in range(_MAX_SWEEPS):
            rotated = False
            for i in range(dim):
                for j in range(i):
                    rotated |= _make_orthogonal(rows, axes[n], i, j)
            if not rotated:
                break
        for i in range(dim):
            sigmas[n, i] = math.sqrt(_dot(rows, i, i))
            widest = max(widest, sigmas[n, i])
        for i in range(dim):
            if sigmas[n, i] < _ROUNDING * widest:
                sigmas[n, i] = 0.0
    return sigmas, axes


@unfused
def _make_orthogonal(rows: FloatArray, axes: FloatArray, i: int, j: int) -> bool:
    """Rotate two rows to a right angle, and their axes with them. Return whether they moved."""
    first, second, cross = _dot(rows, i, i), _dot(rows, j, j), _dot(rows, i, j)
    if abs(cross) <= _ROUNDING * math.sqrt(first) * math.sqrt(second):
        return False
    angle = math.atan(2 * cross / (first - second)) / 2
    cos, sin = math.cos(angle), math.sin(angle)
    for k in range(rows.shape[1]):
        x, y = rows[i, k], rows[j, k]
        rows[i, k], rows[j, k] = cos * x + sin * y, cos * y - sin * x
    for k in range(len(axes)):
        x, y = axes[k, i], axes[k, j]
        axes[k, i], axes[k, j] = cos * x + sin * y, cos * y - sin * x
    return True


@unfused
def _dot(rows: FloatArray, i: int, j: int) -> float:
    total = 0.0
    for k in range(rows.shape[1]):
        total += rows[i, k] * rows[j, k]
    return total


# Tails and density --------------------------------------------------------------------------------

_UNDERFLOW = 39.0  # No float is as small as a normal tail this many sigmas out.
_MAX_SADDLE_STEPS = 100

# The contour is a hyperbola leaning pi/8 from the vertical, midway between the directions in which
# the integrand stops decaying. Its unit is the width of the saddle. There are two trapezoid rules
# on it: row 0 gives 12 digits, and row 1 gives 8. Each ends at its first negligible term.
_STEP, _NEGLIGIBLE_TERM = np.array([[0.09], [0.135]]), (1e-14, 1e-9)
_LEAN, _STRETCH = math.pi / 8, 1.8
_ALONG = _LEAN + 1j * _STEP * np.arange(160)
_CONTOUR = _STRETCH * (np.sin(_ALONG) - math.sin(_LEAN))
_CONTOUR_WEIGHTS = _STRETCH * np.cos(_ALONG) * _STEP / math.pi
_CONTOUR_WEIGHTS[:, 0] /= 2


@unfused
def mixture_tail(
    radius: float, upper: bool, weights: FloatArray, centres: FloatArray, sigmas: FloatArray
) -> tuple[float, float, float]:
    """Return a mixture's share above `radius`, or up to it, as `whole + rest`; and its density.

    `whole` is the weight of the Gaussians that lie mostly in the tail. It is kept apart so that
    `rest` keeps its digits in a gap between them.
    """
    whole = rest = density = 0.0
    scratch = np.empty((2, centres.shape[1]))
    for n in range(len(weights)):
        is_upper, tail, slope = _outer_tail(radius, centres[n], sigmas[n], _UNDERFLOW, scratch)
        if is_upper != upper:
            whole, tail = whole + weights[n], -tail
        rest += weights[n] * tail
        density += weights[n] * slope
    return whole, rest, density


@unfused
def tails_by_centre(
    radius: float, upper: bool, centres: FloatArray, sigma: FloatArray, cutoff: float
) -> FloatArray:
    """Return one Gaussian's tail and density at many centres, as two rows, to 8 digits.

    What lies more than `cutoff` sigmas from the centre counts as nothing.
    """
    found, scratch = np.empty((2, len(centres))), np.empty((2, len(sigma)))
    for n in range(len(centres)):
        is_upper, tail, found[1, n] = _outer_tail(radius, centres[n], sigma, cutoff, scratch)
        found[0, n] = tail if is_upper == upper else 1 - tail
    return found


@unfused
def _outer_tail(
    radius: float, centre: FloatArray, sigma: FloatArray, cutoff: float, scratch: FloatArray
) -> tuple[bool, float, float]:
    """Return whether `radius` is above the rms, the tail on that side, and the density."""
    fixed = moving = widest = 0.0  # An axis with no variance only adds a constant to Q.
    for i in range(len(sigma)):
        widest = max(widest, sigma[i])
        if sigma[i] > 0:
            moving += centre[i] ** 2
        else:
            fixed += centre[i] ** 2
    gap = radius - math.sqrt(fixed + moving)
    if abs(gap) >= cutoff * widest:
        return gap >= 0, 0.0, 0.0
    fixed = math.sqrt(fixed)
    x = (radius - fixed) * (radius + fixed)  # what is left for the axes that vary
    if radius <= fixed or x <= 1e-280 * widest**2:  # Dividing by a smaller x could overflow.
        return False, 0.0, 0.0
    variances, squares = scratch[0], scratch[1]  # in units of x
    for i in range(len(sigma)):
        variances[i] = sigma[i] ** 2 / x
        squares[i] = centre[i] ** 2 / x if sigma[i] > 0 else 0.0
    saddle = _find_saddle(variances, squares, widest**2 / x)
    rule = 1 if cutoff < _UNDERFLOW else 0
    tail, density = _integrate_contour(saddle, variances, squares, rule)
    return saddle > 0, tail, density * (2 * radius / x)


@unfused
def _find_saddle(variances: FloatArray, squares: FloatArray, largest: float) -> float:
    """Find the root of K'(s) = 1 + 1/s on the side of the outer tail, to a tenth of its width.

    Each step takes K' as linear. K' is convex, so the steps descend on the root from above.
    """
    s, upper = 0.0, False
    for step in range(_MAX_SADDLE_STEPS):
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
            s = _quadratic_root(curvature, slope - curvature * s, upper)
        # Bounds on the root: the widest axis alone gives one, short of its pole; K' > 0 the other.
        s = min(s, _quadratic_root(2 * largest, 3 * largest - 1, upper) if upper else -1.0)
    return s


@unfused
def _quadratic_root(a: float, b: float, positive: bool) -> float:
    """Return the positive or the negative root of a s^2 + b s = 1, without cancellation."""
    half = -(b + math.copysign(math.sqrt(b * b + 4 * a), b)) / 2
    return half / a if (half > 0) == positive else -1 / half


@unfused
def _integrate_contour(
    saddle: float, variances: FloatArray, squares: FloatArray, rule: int
) -> tuple[float, float]:
    """Return the outer tail and the density of Q at 1, by the trapezoid rule through the saddle."""
    exponent, height, drift, curvature, linear = -saddle, 1.0, -1.0, 1 / saddle**2, 0.0
    for i in range(len(variances)):  # Tilting to the saddle leaves another Gaussian.
        p = 1 / (1 - 2 * saddle * variances[i])
        exponent += saddle * (squares[i] * p)
        height *= math.sqrt(p)
        variances[i], squares[i] = variances[i] * p, squares[i] * p * p
        drift += squares[i]
        linear += variances[i]
        curvature += 2 * variances[i] * (variances[i] + 2 * squares[i])
    height = math.exp(min(exponent + math.log(height), 3.0))  # Only rounding takes it past e.
    if height == 0:
        return 0.0, 0.0
    width = 1 / math.sqrt(curvature)
    # Rounding hides the saddle if sigma is near the last digit of the centre: stay finite there.
    level = 1 / saddle - linear
    drift = min(max(drift, level - 0.2 / width), level + 0.2 / width)
    tail = density = 0.0
    for k in range(_CONTOUR.shape[1]):
        z = width * _CONTOUR[rule, k]
        power, product = drift * z, 1 + 0j
        for i in range(len(variances)):
            p_of_z = _reciprocal(1 - 2 * variances[i] * z)
            power += 2 * variances[i] * squares[i] * z * z * p_of_z
            product *= p_of_z
        phase = complex(math.cos(power.imag), math.sin(power.imag))
        term = math.exp(power.real) * phase * _upper_sqrt(product) * _CONTOUR_WEIGHTS[rule, k]
        density += term.real
        tail += (term * _reciprocal(saddle + z)).real
        if abs(term.real) + abs(term.imag) < _NEGLIGIBLE_TERM[rule]:
            break
    return height * width * abs(tail), height * width * max(density, 0.0)


@unfused
def _reciprocal(z: complex) -> complex:
    return z.conjugate() * (1 / (z.real * z.real + z.imag * z.imag))


@unfused
def _upper_sqrt(z: complex) -> complex:
    """Return the root in the upper half-plane: three axes turn their product by under a circle."""
    larger = math.sqrt((math.sqrt(z.real * z.real + z.imag * z.imag) + abs(z.real)) / 2)
    smaller = z.imag / (2 * larger)
    if z.real < 0:
        return complex(smaller, larger)
    return complex(larger if smaller >= 0 else -larger, abs(smaller))


# The mean -----------------------------------------------------------------------------------------

# The trapezoid rule in log t, with Q scaled to a mean of 1. It runs from -18 to 28, where the
# integrand has fallen to about 1e-12 on the left; on the right it falls at least as fast as 1/t.
_RATES = np.exp(np.arange(-54, 84) / 3)
_RATE_WEIGHTS = 1 / (6 * np.sqrt(np.pi * _RATES))
_LAPLACE_OF_ONE = np.exp(-_RATES)  # E exp(-t Q) if Q were constant


@unfused
def mean_norms(centres: FloatArray, sigmas: FloatArray) -> FloatArray:
    """Return each mean norm: the rms, less the integral of what the spread adds to E exp(-t Q)."""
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
            ratio -= _RATE_WEIGHTS[k] * (laplace - _LAPLACE_OF_ONE[k])
        found[n] = ratio * math.sqrt(square)
    return found


# Quantiles ----------------------------------------------------------------------------------------

WEIGHT_ROUNDING = 1e-11  # A sum of weights may miss a share by this much of it.
_MAX_QUANTILE_STEPS = 300  # Three or four are usual; bisecting down to a jump takes about sixty.
_MAX_LOG_STEP = 50.0  # keeps the radius finite


@unfused
def guess_quantile(z: float, weights: FloatArray, centres: FloatArray, sigmas: FloatArray) -> float:
    """Return the geometric mean of Wilson and Hilferty's approximations, at normal quantile z."""
    logs = total = 0.0
    for n in range(len(weights)):
        square = skew = 0.0
        for i in range(centres.shape[1]):
            square += centres[n, i] ** 2 + sigmas[n, i] ** 2
        if square > 0:
            for i in range(centres.shape[1]):
                share = sigmas[n, i] ** 2 / square
                skew += share * (2 * share + 4 * centres[n, i] ** 2 / square) / 9
            root = max(1 - skew + z * math.sqrt(skew), 0.1)  # It turns negative in a low tail.
            logs += weights[n] * math.log(square * root**3) / 2
            total += weights[n]
    return math.exp(logs / total)


def find_quantile(
    tail: Callable[[T, float, bool], tuple[float, float, float]],
    distribution: T,
    level: float,
    above: float,
    radius: float,
) -> float:
    """Refine the guess `radius` by Newton's method on log tail against log radius, in a bracket.

    Both ends of every distribution here are nearly straight on those scales, heavy tails included.
    `tail(distribution, radius, upper)` answers as `mixture_tail` does, but its density may be NaN.
    `above` is 1 - level, with the digits that a level next to 1 cannot hold.
    Both Python and kernels call this, so it keeps to what Numba compiles.
    """
    upper = level > 0.5
    share, sign = (above, -1.0) if upper else (level, 1.0)
    low, high, max_step = 0.0, math.inf, 0.5
    step = earlier_step = math.inf
    last_miss = math.nan
    for _ in range(_MAX_QUANTILE_STEPS):
        # The miss is the log of the tail over its target, signed so that it rises with the radius.
        whole, rest, density = tail(distribution, radius, upper)
        surplus = rest if abs(whole - share) < WEIGHT_ROUNDING * share else whole - share + rest
        found = whole + rest
        if abs(surplus) < share / 2:
            miss = sign * math.log1p(surplus / share)
        else:
            miss = sign * (math.log(found / share) if found > 0 else -math.inf)
        low, high, onward = (radius, high, 1) if miss < 0 else (low, radius, -1)

        slope = density * radius / found if found > 0 else 0.0
        if math.isnan(slope):  # Take the secant, or at first the slope of a Rayleigh's low tail.
            slope = (miss - last_miss) / step if math.isfinite(step) else 2.0
        newton = -miss / slope if 0 < slope < math.inf else math.inf
        # Each step doubles the digits, so one as small as 1e-7 is the last that is needed.
        if abs(newton) < 2e-16 or (abs(newton) < 1e-7 and abs(miss) < 1e-6):
            return radius * math.exp(newton)

        if low == 0 or high == math.inf:  # There is no bracket yet, so allow ever longer steps.
            max_step = min(2 * max_step, _MAX_LOG_STEP)
            newton = onward * min(abs(newton), max_step)
        elif high - low <= _ROUNDING * high:
            break
        else:
            converging = abs(newton) < min(abs(earlier_step) / 2, _MAX_LOG_STEP)
            if not (converging and low < radius * math.exp(newton) < high):
                newton = onward * math.log(high / low) / 2  # Bisect.
        earlier_step, step, last_miss = step, newton, miss
        radius *= math.exp(step)
    return high


register_jitable(error_model="numpy")(find_quantile)  # As a decorator it would hide the types.

# One Gaussian that grows with a size --------------------------------------------------------------
#
# Its centre is `centres[0] + size * centres[1]`, and its factor likewise. A correction asks for
# dozens of its statistics, and going through `mixture` would spend most of the time in Python.


@unfused
def mean_at_size(size: float, centres: FloatArray, factors: FloatArray) -> float:
    """Return the mean norm of the Gaussian at this size."""
    _, centre, sigmas = _gaussian_at_size(size, centres, factors)
    return float(mean_norms(centre, sigmas)[0])


@unfused
def quantile_at_size(
    level: float, z: float, size: float, centres: FloatArray, factors: FloatArray
) -> float:
    """Return the Gaussian's quantile at this size, with z the normal quantile of `level`.

    Return NaN if a sigma is 0, since some errors may then have one exact length.
    """
    gaussian = weight, centre, sigmas = _gaussian_at_size(size, centres, factors)
    for sigma in sigmas[0]:
        if not sigma:
            return math.nan
    guess = guess_quantile(z, weight, centre, sigmas)
    return find_quantile(_tail, gaussian, level, 1 - level, guess)


@register_jitable  # type: ignore[untyped-decorator]
def _tail(
    gaussian: tuple[FloatArray, FloatArray, FloatArray], radius: float, upper: bool
) -> tuple[float, float, float]:
    """Call `mixture_tail`. Code that passes a kernel itself as an argument cannot be cached."""
    return mixture_tail(radius, upper, *gaussian)


@unfused
def _gaussian_at_size(
    size: float, centres: FloatArray, factors: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return its weight, centre and sigmas in its principal axes, as a mixture of one."""
    _, dim, columns = factors.shape
    factor, centre = np.zeros((1, dim, columns)), np.zeros((1, dim))
    for i in range(dim):
        for k in range(columns):
            factor[0, i, k] = factors[0, i, k] + size * factors[1, i, k]
    sigmas, axes = principal_axes(factor)
    for i in range(dim):
        for k in range(dim):
            centre[0, k] += (centres[0, i] + size * centres[1, i]) * axes[0, i, k]
    return np.ones(1), centre, sigmas
