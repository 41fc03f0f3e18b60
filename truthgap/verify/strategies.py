"""Hypothesis strategies for error sizes, statistics and scenarios, to test formulas of your own.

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


def lengths(low: float = 1e-9, high: float = 1e9) -> st.SearchStrategy[float]:
    """Positive numbers from `low` to `high`."""
    if not 0 < low <= high < math.inf:
        raise InputError(f"lengths need 0 < low <= high, not {low} and {high}")
    return st.floats(math.log(low), math.log(high)).map(lambda x: min(max(math.exp(x), low), high))


def ratios(low: float = 1e-6, high: float = 1 - 1e-6) -> st.SearchStrategy[float]:
    """Numbers from `low` to `high` within (0, 1), crowded towards both 0 and 1."""
    if not 0 < low <= high < 1:
        raise InputError(f"ratios need 0 < low <= high < 1, not {low} and {high}")
    odds = lengths(low / (1 - low), high / (1 - high))
    return odds.map(lambda x: min(max(x / (1 + x), low), high))


def u_and_v(
    *, min_ratio: float = 1e-6, max_ratio: float = 1 - 1e-6
) -> st.SearchStrategy[tuple[float, float]]:
    """A validation error u and a smaller truth error v, with v/u between the ratios."""
    return st.builds(lambda u, ratio: (u, ratio * u), lengths(), ratios(min_ratio, max_ratio))


def levels(low: float = 1e-6, high: float = 1 - 1e-6) -> st.SearchStrategy[float]:
    """Quantile levels, deep tails included."""
    return ratios(low, high)


def statistics(*, min_level: float = 0.001, max_level: float = 0.999) -> st.SearchStrategy[str]:
    """`mean`, or the name of a quantile."""
    usual = [level for level in (0.5, 0.95) if min_level <= level <= max_level]
    named = st.one_of(*map(st.just, usual), levels(min_level, max_level))
    return st.just("mean") | named.map(lambda level: Statistic.quantile(level).name)


def round_gaussians(*, dim: int = 2) -> st.SearchStrategy[Gaussian]:
    """Round, centred Gaussians: the paper's assumption."""
    return lengths().map(lambda sigma: Gaussian(sigma, dim=dim))


@st.composite
def gaussians(draw: st.DrawFn, *, dim: int = 2, size: float | None = None) -> Gaussian:
    """Elliptical, biased and correlated Gaussians, with sigmas within ten times of `size`."""
    size = size or draw(lengths())
    return Gaussian(
        [draw(lengths(size / 10, size * 10)) for _ in range(dim)],
        bias=draw(_vectors(dim, 3 * size)),
        rho=draw(st.floats(-0.99, 0.99)) if dim > 1 else 0.0,
    )


@st.composite
def error_models(draw: st.DrawFn, *, dim: int = 2, size: float | None = None) -> Distribution:
    """Gaussians, Student t's with a variance, two-part mixtures and short lists of vectors."""
    size = size or draw(lengths())
    core = draw(gaussians(dim=dim, size=size))
    heavy = st.floats(2.5, 30).map(
        lambda df: StudentT(df, core.sigma, bias=core.bias, rho=core.rho)
    )
    mixed = st.tuples(gaussians(dim=dim, size=size), st.floats(0.01, 0.99)).map(
        lambda drawn: Mixture([core, drawn[0]], (1 - drawn[1], drawn[1]))
    )
    listed = st.lists(_vectors(dim, 3 * size), min_size=1, max_size=8).map(Empirical)
    return draw(st.one_of(st.just(core), heavy, mixed, listed))


@st.composite
def map_errors(
    draw: st.DrawFn, *, dim: int = 2, size: float | None = None, distort: bool = True
) -> MapError:
    """Shifts up to ten times `size`, and if `distort`, up to 10% of scale and 5 degrees of turn."""
    shift = draw(_vectors(dim, 10 * (size or draw(lengths()))))
    if not (distort and draw(st.booleans())):
        return MapError(shift)
    scale = [draw(st.floats(0.9, 1.1)) for _ in range(dim)]
    return MapError(shift, scale=scale, rotation_deg=draw(st.floats(-5, 5)) if dim > 1 else 0.0)


@st.composite
def sites(draw: st.DrawFn, *, dim: int = 2, size: float | None = None) -> Site:
    """Rectangles, Gaussian clouds and lists of points, up to a hundred times `size` across."""
    size = size or draw(lengths())
    sides = [draw(lengths(size, 100 * size)) for _ in range(dim)]
    points = st.lists(_vectors(dim, 50 * size), min_size=1, max_size=8).map(Site.points)
    return draw(st.sampled_from([Site.rectangle(*sides), Site.gaussian(sides)]) | points)


@st.composite
def scenarios(draw: st.DrawFn, *, dim: int | None = None, distort: bool = True) -> Scenario:
    """Whole scenarios of any size, whose errors are near enough in size for each to matter."""
    dim, size = dim or draw(st.integers(1, 3)), draw(lengths(1e-6, 1e6))
    map_error = draw(st.none() | map_errors(dim=dim, size=size, distort=distort))
    return Scenario(
        draw(gaussians(dim=dim, size=size)),
        marking=draw(st.none() | gaussians(dim=dim, size=size)),
        map=map_error,
        site=draw(sites(dim=dim, size=size)) if map_error and map_error.distorts else None,
    )


def _vectors(dim: int, reach: float) -> st.SearchStrategy[list[float]]:
    return st.lists(st.floats(-1, 1).map(lambda x: x * reach), min_size=dim, max_size=dim)
