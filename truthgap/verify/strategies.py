"""Hypothesis strategies for error sizes, statistics and scenarios, to test formulas of your own.

    @settings(deadline=None)  # A first call may import or compile for longer than 200 ms.
    @given(strategies.u_and_v(max_ratio=0.99))
    def test_my_correction_lowers_the_error(pair):
        u, v = pair
        assert 0 < my_correction(u, v) <= u

Sizes are spread evenly over orders of magnitude, since that is where formulas lose their digits.
"""

import math

from truthgap.model import (
    Distribution,
    Empirical,
    Gaussian,
    InputError,
    MapError,
    Mixture,
    Scenario,
    Site,
    Statistic,
    StudentT,
)

try:
    from hypothesis import strategies as st
except ImportError as error:
    raise ImportError(
        "the strategies need Hypothesis: pip install 'truthgap[strategies]'"
    ) from error

__all__ = [
    "error_models",
    "gaussians",
    "lengths",
    "levels",
    "map_errors",
    "ratios",
    "round_gaussians",
    "scenarios",
    "sites",
    "statistics",
    "u_and_v",
]


# Numbers ------------------------------------------------------------------------------------------


def lengths(low: float = 1e-9, high: float = 1e9) -> st.SearchStrategy[float]:
    """Generate positive numbers, spread evenly over orders of magnitude.

    Parameters
    ----------
    low, high : float, default 1e-9 and 1e9
        The smallest and the largest number.

    Returns
    -------
    SearchStrategy of float

    Examples
    --------
    >>> from hypothesis import find
    >>> 10 < find(lengths(1, 100), lambda x: x > 10) <= 100
    True
    """
    if not 0 < low <= high < math.inf:
        raise InputError(f"lengths need 0 < low <= high, not {low} and {high}")
    logarithms = st.floats(math.log(low), math.log(high))
    return logarithms.map(lambda x: _clip(math.exp(x), low, high))


def ratios(low: float = 1e-6, high: float = 1 - 1e-6) -> st.SearchStrategy[float]:
    """Generate numbers between 0 and 1, crowded towards both ends.

    Parameters
    ----------
    low, high : float, default 1e-6 and 1 - 1e-6
        The smallest and the largest number.

    Returns
    -------
    SearchStrategy of float

    Examples
    --------
    >>> from hypothesis import find
    >>> 0.9 < find(ratios(), lambda x: x > 0.9) < 1
    True
    """
    if not 0 < low <= high < 1:
        raise InputError(f"ratios need 0 < low <= high < 1, not {low} and {high}")
    odds = lengths(low / (1 - low), high / (1 - high))
    return odds.map(lambda x: _clip(x / (1 + x), low, high))


def u_and_v(
    *, min_ratio: float = 1e-6, max_ratio: float = 1 - 1e-6
) -> st.SearchStrategy[tuple[float, float]]:
    """Generate a validation error u with a smaller truth error v.

    Parameters
    ----------
    min_ratio, max_ratio : float, default 1e-6 and 1 - 1e-6
        The limits of v/u.

    Returns
    -------
    SearchStrategy of (float, float)
        The pairs (u, v).

    Examples
    --------
    >>> from hypothesis import find
    >>> u, v = find(u_and_v(max_ratio=0.5), lambda pair: True)
    >>> 0 < v <= 0.5 * u
    True
    """
    return st.builds(lambda u, ratio: (u, ratio * u), lengths(), ratios(min_ratio, max_ratio))


def levels(low: float = 1e-6, high: float = 1 - 1e-6) -> st.SearchStrategy[float]:
    """Generate the levels of quantiles, deep tails included.

    Parameters
    ----------
    low, high : float, default 1e-6 and 1 - 1e-6
        The lowest and the highest level. The median's is 0.5.

    Returns
    -------
    SearchStrategy of float

    Examples
    --------
    >>> from hypothesis import find
    >>> 0.9 <= find(levels(0.9, 0.99), lambda level: True) <= 0.99
    True
    """
    return ratios(low, high)


def statistics(*, min_level: float = 0.001, max_level: float = 0.999) -> st.SearchStrategy[str]:
    """Generate the names of statistics: the mean, or a quantile, often the median or p95.

    Parameters
    ----------
    min_level, max_level : float, default 0.001 and 0.999
        The limits of the quantiles' levels.

    Returns
    -------
    SearchStrategy of str

    Examples
    --------
    >>> from hypothesis import find
    >>> find(statistics(), lambda name: True)
    'mean'
    """
    usual = [st.just(level) for level in (0.5, 0.95) if min_level <= level <= max_level]
    any_level = st.one_of(*usual, levels(min_level, max_level))
    return st.just("mean") | any_level.map(lambda level: Statistic.quantile(level).name)


# Error models and scenarios -----------------------------------------------------------------------


def round_gaussians(*, dim: int = 2) -> st.SearchStrategy[Gaussian]:
    """Generate isotropic, centred Gaussians of any size, which is what the paper assumes.

    Parameters
    ----------
    dim : int, default 2
        The number of axes.

    Returns
    -------
    SearchStrategy of Gaussian

    Examples
    --------
    >>> from hypothesis import find
    >>> find(round_gaussians(dim=3), lambda model: True).bias
    (0.0, 0.0, 0.0)
    """
    return lengths().map(lambda sigma: Gaussian(sigma, dim=dim))


@st.composite
def gaussians(draw: st.DrawFn, *, dim: int = 2, size: float | None = None) -> Gaussian:
    """Generate elliptical, biased and correlated Gaussians.

    Parameters
    ----------
    dim : int, default 2
        The number of axes.
    size : float, optional
        On each axis, the sigma is within a factor of 10 of this, and the bias up to 3 times it.
        By default it is drawn from `lengths`.

    Returns
    -------
    SearchStrategy of Gaussian

    Examples
    --------
    >>> from hypothesis import find
    >>> model = find(gaussians(size=1), lambda model: True)
    >>> all(0.1 <= sigma <= 10 for sigma in model.sigma)
    True
    """
    size = size or draw(lengths())
    return Gaussian(
        [draw(lengths(size / 10, size * 10)) for _ in range(dim)],
        bias=draw(_vectors(dim, 3 * size)),
        rho=draw(st.floats(-0.99, 0.99)) if dim > 1 else 0.0,
    )


@st.composite
def error_models(draw: st.DrawFn, *, dim: int = 2, size: float | None = None) -> Distribution:
    """Generate Gaussians, Student t's with a variance, two-part mixtures and lists of vectors.

    Parameters
    ----------
    dim : int, default 2
        The number of axes.
    size : float, optional
        The errors' typical size, as for `gaussians`. By default it is drawn from `lengths`.

    Returns
    -------
    SearchStrategy of Distribution

    Examples
    --------
    >>> from hypothesis import find
    >>> find(error_models(dim=3), lambda model: True).dim
    3
    """
    size = size or draw(lengths())
    gaussian = draw(gaussians(dim=dim, size=size))

    def student_t(df: float) -> StudentT:
        return StudentT(df, gaussian.sigma, bias=gaussian.bias, rho=gaussian.rho)

    def mixture(other: Gaussian, weight: float) -> Mixture:
        return Mixture([gaussian, other], (1 - weight, weight))

    kinds = st.one_of(
        st.just(gaussian),
        st.builds(student_t, st.floats(2.5, 30)),
        st.builds(mixture, gaussians(dim=dim, size=size), st.floats(0.01, 0.99)),
        st.lists(_vectors(dim, 3 * size), min_size=1, max_size=8).map(Empirical),
    )
    return draw(kinds)


@st.composite
def map_errors(
    draw: st.DrawFn, *, dim: int = 2, size: float | None = None, distort: bool = True
) -> MapError:
    """Generate map errors: a shift, and sometimes a scale and a rotation too.

    Parameters
    ----------
    dim : int, default 2
        The number of axes.
    size : float, optional
        The shift is up to 10 times this on each axis. By default it is drawn from `lengths`.
    distort : bool, default True
        Whether a map may also be off by up to 10% in scale and 5 degrees in rotation.

    Returns
    -------
    SearchStrategy of MapError

    Examples
    --------
    >>> from hypothesis import find
    >>> find(map_errors(distort=False), lambda error: any(error.shift)).scale
    (1.0, 1.0)
    """
    size = size or draw(lengths())
    shift = draw(_vectors(dim, 10 * size))
    if distort and draw(st.booleans()):
        scale = [draw(st.floats(0.9, 1.1)) for _ in range(dim)]
        rotation_deg = draw(st.floats(-5, 5)) if dim > 1 else 0.0
        return MapError(shift, scale=scale, rotation_deg=rotation_deg)
    return MapError(shift)


@st.composite
def sites(draw: st.DrawFn, *, dim: int = 2, size: float | None = None) -> Site:
    """Generate sites: rectangles, Gaussian clouds and short lists of points.

    Parameters
    ----------
    dim : int, default 2
        The number of axes.
    size : float, optional
        A site's sides, sigmas or span are up to 100 times this. By default it is drawn from
        `lengths`.

    Returns
    -------
    SearchStrategy of Site

    Examples
    --------
    >>> from hypothesis import find
    >>> find(sites(dim=3), lambda site: True).dim
    3
    """
    size = size or draw(lengths())
    sides = [draw(lengths(size, 100 * size)) for _ in range(dim)]
    points = st.lists(_vectors(dim, 50 * size), min_size=1, max_size=8).map(Site.points)
    return draw(st.sampled_from([Site.rectangle(*sides), Site.gaussian(sides)]) | points)


@st.composite
def scenarios(draw: st.DrawFn, *, dim: int | None = None, distort: bool = True) -> Scenario:
    """Generate scenarios of any size, whose errors are near enough in size for each to matter.

    The real error is Gaussian. A Gaussian marking error and a map error may each be there or not.

    Parameters
    ----------
    dim : int, optional
        The number of axes. By default it is 1, 2 or 3.
    distort : bool, default True
        Whether the map may have a scale and a rotation. Such a scenario has a site too.

    Returns
    -------
    SearchStrategy of Scenario

    Examples
    --------
    >>> from hypothesis import find
    >>> scenario = find(scenarios(dim=2), lambda scenario: True)
    >>> scenario.dim, scenario.marking, scenario.map
    (2, None, None)
    """
    dim = dim or draw(st.integers(1, 3))
    size = draw(lengths(1e-6, 1e6))
    map_error = draw(st.none() | map_errors(dim=dim, size=size, distort=distort))
    real = draw(gaussians(dim=dim, size=size))
    marking = draw(st.none() | gaussians(dim=dim, size=size))
    site = None
    if map_error is not None and map_error.distorts:
        site = draw(sites(dim=dim, size=size))
    return Scenario(real, marking=marking, map=map_error, site=site)


def _vectors(dim: int, bound: float) -> st.SearchStrategy[list[float]]:
    """Generate vectors whose coordinates are between `-bound` and `bound`."""
    return st.lists(st.floats(-1, 1).map(lambda x: x * bound), min_size=dim, max_size=dim)


def _clip(x: float, low: float, high: float) -> float:
    """Bring back a number that rounding has carried just outside its limits."""
    return min(max(x, low), high)
