"""Exact statistics of Rice(v, sigma): the norm of an isotropic 2D Gaussian centred at distance v.

`v = 0` is Rayleigh(sigma). Every function broadcasts. Unlike `scipy.stats.rice`, they hold their
accuracy at any v/sigma, because the Bessel functions are only ever used in their exponentially
scaled form. The private functions work in units of sigma, with a = v/sigma and b = x/sigma.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import i0e, i1e, ndtri

from truthgap.analytic.arrays import Floats, check_lengths, require, unwrap
from truthgap.model import FloatArray, Statistic

__all__ = ["cdf", "mean", "pdf", "quantile", "rms", "sf", "statistic"]

NEGLIGIBLE = 1e-20  # a length this far below another changes no digit of a result

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(28)  # enough for a tail to full precision
_DECAY = 42.0  # a tail is integrated until the density has fallen by exp(-42), below rounding
_MAX_NEWTON_STEPS = 200  # about five are usual; q = 1e-300 takes dozens


def mean(v: ArrayLike, sigma: ArrayLike) -> Floats:
    """Return the mean, sigma sqrt(pi/2) L_1/2(-v^2 / 2 sigma^2).

    Parameters
    ----------
    v : array_like
        The distance of the Gaussian's centre from the origin.
    sigma : array_like
        Its standard deviation along each axis.

    Returns
    -------
    float or ndarray
        The mean length.

    Examples
    --------
    >>> round(mean(0, 1), 4), round(mean(2, 1), 4)
    (1.2533, 2.2724)
    """
    v, sigma = check_lengths(v=v, sigma=sigma)
    a, sigma = _standardise(v, sigma)
    z = a * a / 4
    return unwrap(sigma * np.sqrt(np.pi / 2) * ((1 + 2 * z) * i0e(z) + 2 * z * i1e(z)))


def rms(v: ArrayLike, sigma: ArrayLike) -> Floats:
    """Return the root mean square, sqrt(v^2 + 2 sigma^2).

    Parameters
    ----------
    v : array_like
        The distance of the Gaussian's centre from the origin.
    sigma : array_like
        Its standard deviation along each axis.

    Returns
    -------
    float or ndarray
        The root mean square length.

    Examples
    --------
    >>> round(rms(1, 2), 4)
    3.0
    """
    v, sigma = check_lengths(v=v, sigma=sigma)
    return unwrap(np.hypot(v, np.sqrt(2) * sigma))


def quantile(q: ArrayLike, v: ArrayLike, sigma: ArrayLike) -> Floats:
    """Return the error that a share q of all errors stays below.

    Parameters
    ----------
    q : array_like
        The share, strictly between 0 and 1.
    v : array_like
        The distance of the Gaussian's centre from the origin.
    sigma : array_like
        Its standard deviation along each axis.

    Returns
    -------
    float or ndarray
        The quantile.

    Examples
    --------
    >>> round(quantile(0.95, 0, 1), 4)
    2.4477
    """
    q, v, sigma = check_lengths(q=q, v=v, sigma=sigma)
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
    """Return the probability density at x.

    Parameters
    ----------
    x : array_like
        A length of the error.
    v : array_like
        The distance of the Gaussian's centre from the origin.
    sigma : array_like
        Its standard deviation along each axis, above 0.

    Returns
    -------
    float or ndarray
        The density.

    Examples
    --------
    >>> round(pdf(1, 0, 1), 4)
    0.6065
    """
    b, a, sigma = _standardise_at(x, v, sigma)
    return unwrap(np.exp(_log_density(b, a)) / sigma)


def cdf(x: ArrayLike, v: ArrayLike, sigma: ArrayLike) -> Floats:
    """Return the share of errors up to x.

    Parameters
    ----------
    x : array_like
        A length of the error.
    v : array_like
        The distance of the Gaussian's centre from the origin.
    sigma : array_like
        Its standard deviation along each axis, above 0.

    Returns
    -------
    float or ndarray
        The share, from 0 to 1.

    Examples
    --------
    >>> round(cdf(1, 0, 1), 4)
    0.3935
    """
    return _tail(x, v, sigma, side=-1.0)


def sf(x: ArrayLike, v: ArrayLike, sigma: ArrayLike) -> Floats:
    """Return the share of errors above x.

    Parameters
    ----------
    x : array_like
        A length of the error.
    v : array_like
        The distance of the Gaussian's centre from the origin.
    sigma : array_like
        Its standard deviation along each axis, above 0.

    Returns
    -------
    float or ndarray
        The share, with full relative accuracy however small it is.

    Examples
    --------
    >>> f"{sf(10, 0, 1):.4g}"
    '1.929e-22'
    """
    return _tail(x, v, sigma, side=1.0)


def statistic(name: str, v: ArrayLike, sigma: ArrayLike) -> Floats:
    """Return a statistic by its name.

    Parameters
    ----------
    name : str
        `mean`, `rms`, `median`, `pNN`, `within:R` or `beyond:R`.
    v : array_like
        The distance of the Gaussian's centre from the origin.
    sigma : array_like
        Its standard deviation along each axis.

    Returns
    -------
    float or ndarray
        The statistic.

    Examples
    --------
    >>> round(statistic("median", 0, 1), 4)
    1.1774
    """
    wanted = Statistic.parse(name)
    if wanted.kind == "quantile":
        return quantile(wanted.level, v, sigma)
    if wanted.kind == "within":
        return cdf(wanted.radius, v, sigma)
    if wanted.kind == "beyond":
        return sf(wanted.radius, v, sigma)
    return mean(v, sigma) if wanted.kind == "mean" else rms(v, sigma)


def _standardise(v: FloatArray, sigma: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return v/sigma and sigma, raising a vanishing sigma just enough to keep the ratio finite."""
    sigma = np.maximum(sigma, NEGLIGIBLE * v)
    return v / np.where(sigma > 0, sigma, 1.0), sigma


def _standardise_at(
    x: ArrayLike, v: ArrayLike, sigma: ArrayLike
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Check the arguments, and return b, a and sigma."""
    x, v, sigma = check_lengths(x=x, v=v, sigma=sigma)
    require(sigma > 0, "sigma must be positive for the error to have a density", got=sigma)
    scale = np.maximum(sigma, NEGLIGIBLE * np.maximum(x, v))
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
    """Return the mass above b (side 1) or below it (side -1), over the density at b.

    Unlike the mass, this cannot underflow. It is found by Gauss-Legendre quadrature, over the span
    in which the Gaussian factor dies away.
    """
    outward = side * (b - a)
    span = np.sqrt(outward**2 + 2 * _DECAY) - outward
    span = np.where(side < 0, np.minimum(span, b), span)
    total = np.zeros_like(span)
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        t = span * (node + 1) / 2
        r = b + side * t
        total += weight * r * i0e(a * r) * np.exp(-t * (outward + t / 2))
    ratio: FloatArray = span / 2 * (total / np.where(b > 0, b * i0e(a * b), 1.0))
    return ratio
