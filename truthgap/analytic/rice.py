"""Exact statistics of Rice(v, sigma): the norm of a round 2D Gaussian centred v from the origin.

`v = 0` is Rayleigh(sigma). Every function broadcasts and holds its accuracy at any v/sigma, because
the Bessel functions are only ever used in their exponentially scaled form. The private functions
work in units of sigma, with a = v/sigma and b = x/sigma.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import i0e, i1e, ndtri

from truthgap.analytic._arrays import Floats, lengths, require, unwrap
from truthgap.model import FloatArray, Statistic

__all__ = ["cdf", "mean", "pdf", "quantile", "rms", "sf", "statistic"]

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(28)
_DECAY = 42.0  # a tail is integrated until the density has fallen by exp(-42), below rounding
_NEGLIGIBLE = 1e-20  # a sigma this far below a length changes no digit of it
_MAX_NEWTON_STEPS = 200  # about five are usual; q = 1e-300 takes dozens


def mean(v: ArrayLike, sigma: ArrayLike) -> Floats:
    """The mean, sigma sqrt(pi/2) L_1/2(-v^2 / 2 sigma^2)."""
    v, sigma = lengths(v=v, sigma=sigma)
    a, sigma = _standardise(v, sigma)
    z = a * a / 4
    return unwrap(sigma * np.sqrt(np.pi / 2) * ((1 + 2 * z) * i0e(z) + 2 * z * i1e(z)))


def rms(v: ArrayLike, sigma: ArrayLike) -> Floats:
    """The root mean square, sqrt(v^2 + 2 sigma^2)."""
    v, sigma = lengths(v=v, sigma=sigma)
    return unwrap(np.hypot(v, np.sqrt(2) * sigma))


def quantile(q: ArrayLike, v: ArrayLike, sigma: ArrayLike) -> Floats:
    """The error that a share q of all errors stays below, for 0 < q < 1."""
    q, v, sigma = lengths(q=q, v=v, sigma=sigma)
    require((q > 0) & (q < 1), "q must lie strictly between 0 and 1", got=q)
    a, sigma = _standardise(v, sigma)
    rayleigh = np.sqrt(-2 * np.log1p(-q))
    if not a.any():
        return unwrap(sigma * rayleigh)
    # The density is log-concave, so Newton's method on the log of a tail never overshoots when it
    # starts inside that tail. These starting points are bounds on the quantile, from that side.
    upper = q > 0.5
    side = np.where(upper, 1.0, -1.0)
    target = np.log(np.where(upper, 1 - q, q))
    b = np.where(upper, a + rayleigh, np.maximum(rayleigh, a + ndtri(q)))
    for _ in range(_MAX_NEWTON_STEPS):
        ratio = _tail_over_density(b, a, side)
        step = side * ratio * (_log_density(b, a) + np.log(ratio) - target)
        b = b + step
        if np.all(np.abs(step) <= 1e-9 * np.minimum(b, 1) + 1e-15 * b):
            break
    return unwrap(sigma * b)


def pdf(x: ArrayLike, v: ArrayLike, sigma: ArrayLike) -> Floats:
    """The probability density at x."""
    b, a, sigma = _standardise_at(x, v, sigma)
    return unwrap(np.exp(_log_density(b, a)) / sigma)


def cdf(x: ArrayLike, v: ArrayLike, sigma: ArrayLike) -> Floats:
    """The share of errors up to x."""
    return _tail(x, v, sigma, side=-1.0)


def sf(x: ArrayLike, v: ArrayLike, sigma: ArrayLike) -> Floats:
    """The share of errors above x, with full relative accuracy however small it is."""
    return _tail(x, v, sigma, side=1.0)


def statistic(name: str, v: ArrayLike, sigma: ArrayLike) -> Floats:
    """A statistic by its name: `mean`, `rms`, `median`, `pNN` or `within:R`."""
    wanted = Statistic.parse(name)
    if wanted.kind == "quantile":
        return quantile(wanted.level, v, sigma)
    if wanted.kind == "within":
        return cdf(wanted.radius, v, sigma)
    return mean(v, sigma) if wanted.kind == "mean" else rms(v, sigma)


def _standardise(v: FloatArray, sigma: FloatArray) -> tuple[FloatArray, FloatArray]:
    """v/sigma and sigma, with a vanishing sigma raised just enough to keep the ratio finite."""
    sigma = np.maximum(sigma, _NEGLIGIBLE * v)
    return v / np.where(sigma > 0, sigma, 1.0), sigma


def _standardise_at(
    x: ArrayLike, v: ArrayLike, sigma: ArrayLike
) -> tuple[FloatArray, FloatArray, FloatArray]:
    x, v, sigma = lengths(x=x, v=v, sigma=sigma)
    require(sigma > 0, "sigma must be positive for the error to have a density", got=sigma)
    scale = np.maximum(sigma, _NEGLIGIBLE * np.maximum(x, v))
    return x / scale, v / scale, sigma


def _log_density(b: FloatArray, a: FloatArray) -> FloatArray:
    with np.errstate(divide="ignore"):  # the density at 0 is 0
        log_density: FloatArray = np.log(b * i0e(a * b)) - (b - a) ** 2 / 2
    return log_density


def _tail(x: ArrayLike, v: ArrayLike, sigma: ArrayLike, side: float) -> Floats:
    """Integrate the smaller tail, which has no cancellation, and complement it if need be."""
    b, a, _ = _standardise_at(x, v, sigma)
    smaller = np.where(b > np.hypot(a, 1.0), 1.0, -1.0)
    tail = np.exp(_log_density(b, a)) * _tail_over_density(b, a, smaller)
    return unwrap(np.where(smaller == side, tail, 1 - tail))


def _tail_over_density(b: FloatArray, a: FloatArray, side: FloatArray) -> FloatArray:
    """The mass above b (side 1) or below it (side -1) over the density at b: it cannot underflow.

    Gauss-Legendre quadrature, over the stretch in which the Gaussian factor dies away.
    """
    outward = side * (b - a)
    reach = np.sqrt(outward**2 + 2 * _DECAY) - outward
    reach = np.where(side < 0, np.minimum(reach, b), reach)
    total = np.zeros_like(reach)
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        t = reach * (node + 1) / 2
        r = b + side * t
        total += weight * r * i0e(a * r) * np.exp(-t * (outward + t / 2))
    ratio: FloatArray = reach / 2 * (total / np.where(b > 0, b * i0e(a * b), 1.0))
    return ratio
