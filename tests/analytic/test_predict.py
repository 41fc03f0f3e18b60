import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

from truthgap import (
    Empirical,
    Gaussian,
    InputError,
    MapError,
    Mixture,
    Scenario,
    Site,
    StudentT,
    simulate,
)
from truthgap.analytic import NoFormulaError, Norm, predict, rice, validation_statistic
from truthgap.verify import strategies

LEVELS = {"p0.1": 0.001, "median": 0.5, "p95": 0.95, "p99.99": 0.9999}


def close(expected):
    return pytest.approx(expected, rel=2e-7, abs=0)


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("df", [0.5, 1.01, 2.5, 30, 1e6])
def test_a_round_t_against_the_f_distribution(df, dim):
    real = predict(
        Scenario(StudentT(df, 2, dim=dim)), statistics=[*LEVELS, "mean", "within:3"]
    ).real
    for name, level in LEVELS.items():
        assert real[name] == close(2 * math.sqrt(dim * stats.f(dim, df).ppf(level)))
    assert real["within:3"] == close(stats.f(dim, df).cdf(1.5**2 / dim))
    if df > 1:
        scale = math.sqrt(df / 2) * math.exp(math.lgamma((df - 1) / 2) - math.lgamma(df / 2))
        assert real["mean"] == close(2 * stats.chi(dim).mean() * scale)


def test_two_cauchy_errors_add_their_scales():
    scenario = Scenario(StudentT(1, 2), marking=StudentT(1, 0.5))
    assert validation_statistic(scenario, "p95") == close(2.5 * math.sqrt(0.05**-2 - 1))


@pytest.mark.parametrize(("first", "second"), [(1.05, 1.2), (3, 5)])
def test_the_mean_of_two_t_errors_against_their_characteristic_functions(first, second):
    from mpmath import besselk, exp, gamma, mp, mpf, pi, sqrt

    def characteristic(t, df):
        x, half = sqrt(df) * t, mpf(df) / 2
        return 2 * (x / 2) ** half * besselk(half, x) / gamma(half)

    def lost(u):  # E|X| = 2/pi times the integral of (1 - phi(t)) / t^2, with t = exp(u)
        return (1 - characteristic(exp(u), first) * characteristic(exp(u) / 2, second)) / exp(u)

    with mp.workdps(60):  # Trapezoids, continued at each end as geometric series.
        terms = [lost(mpf(k) / 3) for k in range(-210, 13)]
        ends = terms[0] / (terms[1] / terms[0] - 1) + terms[-1] / (exp(mpf(1) / 3) - 1)
        expected = float(2 / pi * (sum(terms) + ends) / 3)
    scenario = Scenario(StudentT(first, 1, dim=1), marking=StudentT(second, 0.5, dim=1))
    assert validation_statistic(scenario, "mean") == pytest.approx(expected, rel=1e-6)


def test_a_missing_moment_is_none_with_its_reason():
    found = predict(Scenario(StudentT(2, 1), marking=StudentT(1, 1)), statistics="mean,rms")
    assert found.real["mean"] == close(math.pi / math.sqrt(2))
    assert {found.real["rms"], *found.validation.values(), *found.impact.values()} == {None}
    assert "df = 1 has no finite mean" in repr(found)
    assert "df = 2 has no finite variance" in found.notes[0]


def test_a_mixture_against_its_rice_components():
    real = Mixture([Gaussian(1), Gaussian(5, bias=(30, 0))], weights=(0.9, 0.1))
    scenario = Scenario(real, marking=Gaussian(0.5), map=MapError((0, 2)))
    found = predict(scenario, statistics=[*LEVELS, "mean", "rms"]).validation
    v, sigma, weights = np.hypot([0, 30], 2), np.hypot([1, 5], 0.5), np.array([0.9, 0.1])
    assert found["mean"] == close(weights @ rice.mean(v, sigma))
    assert found["rms"] ** 2 == close(weights @ rice.rms(v, sigma) ** 2)
    for name, level in LEVELS.items():
        assert weights @ rice.sf(found[name], v, sigma) == close(1 - level)


def test_a_median_in_a_gap_is_where_the_two_tails_balance():
    real = Mixture([Gaussian(1, bias=100, dim=1), Gaussian(3, bias=180, dim=1)])
    assert validation_statistic(Scenario(real), "median") == close(120)


def test_errors_of_exact_sizes():
    vectors = Empirical(np.outer(np.arange(1, 11), [0.6, 0.8]))
    found = predict(Scenario(vectors), statistics="mean,p30,p31,within:4.5").real
    assert list(found.values()) == close([5.5, 3, 4, 0.4])
    mixed = Mixture([Gaussian(0), Gaussian(0, bias=(0, 1)), Gaussian(1)], (0.3, 0.4, 0.3))
    found = predict(Scenario(mixed), statistics="p20,median,p97").real
    assert list(found.values()) == close([0, 1, rice.quantile(0.9, 0, 1)])


@pytest.mark.parametrize("correlation", [-1, -0.4, 1])
def test_correlation_and_a_gaussian_site_add_to_the_covariance(correlation):
    real, marking = Gaussian((2, 1), bias=(1, 0), rho=0.5), Gaussian((0.3, 0.9), rho=-0.2)
    stretch = MapError((1, 2), scale=(1.02, 0.99), rotation_deg=1, origin=(5, 5))
    site = Site.gaussian((30, 10), center=(8, 0))
    cross = correlation * marking.factor @ real.factor.T
    total = real.covariance + marking.covariance + cross + cross.T
    total += stretch.matrix @ np.diag([900, 100]) @ stretch.matrix.T
    sigma = np.sqrt(total.diagonal())
    norm = Norm(
        Gaussian(sigma, bias=stretch.at((8, 0)) + real.bias, rho=total[0, 1] / sigma.prod())
    )
    scenario = Scenario(
        real, marking=marking, map=stretch, site=site, marking_correlation=correlation
    )
    found = predict(scenario, statistics="mean,rms,p95")
    for name, figure in found.validation.items():
        assert figure == close(norm.statistic(name))
        assert found.impact[name] == close(figure - Norm(real).statistic(name))


def over_rectangle(function, near):
    """The average of function(distance from a corner) over 2 x 1, along arcs about that corner."""

    def arc(v):
        return function(v) * v * (math.asin(min(1 / v, 1)) - math.acos(min(2 / v, 1))) / 2

    points = np.clip([1, 2, *near], 0, math.sqrt(5))
    return integrate.quad(arc, 0, math.sqrt(5), points=points, epsabs=0, epsrel=1e-9, limit=200)[0]


@pytest.mark.parametrize("sigma", [3, 0.2, 0.03, 1e-3, 1e-6])
@pytest.mark.parametrize("origin", [(0, 0), (200, 100)])
def test_a_stretched_rectangle_against_rice_over_arcs(sigma, origin):
    # About its middle, the larger rectangle is four of the smaller.
    site = Site.rectangle(400, 200) if any(origin) else Site.rectangle(200, 100)
    turn = math.degrees(2 * math.asin(0.005))  # moves each point by 1% of its distance
    distortion = MapError(rotation_deg=turn, origin=origin) if any(origin) else MapError(scale=1.01)
    found = predict(Scenario(Gaussian(sigma), map=distortion, site=site)).validation
    assert found["mean"] == close(over_rectangle(lambda v: rice.mean(v, sigma), [5 * sigma]))
    for name in ("median", "p95"):
        r = found[name]
        share = over_rectangle(lambda v, r=r: rice.cdf(r, v, sigma), r + sigma * np.r_[-8, 0, 8])
        assert share == close(LEVELS[name])


def test_a_t_over_a_stretched_line_against_quadrature():
    scenario = Scenario(
        StudentT(2.5, 0.01, dim=1), map=MapError(-0.3, scale=1.01, dim=1), site=Site.rectangle(200)
    )
    t = stats.t(2.5, scale=0.01)

    def share(r):
        def inside(m):
            return (t.cdf(r - m) - t.cdf(-r - m)) / 2

        return integrate.quad(inside, -0.3, 1.7, points=[r], epsabs=1e-11)[0]

    expected = optimize.brentq(lambda r: share(r) - 0.95, 1.5, 1.69, xtol=1e-10)
    assert validation_statistic(scenario, "p95") == close(expected)


@pytest.mark.parametrize(
    ("dim", "ball", "mean"),
    [(1, 1, 0.5), (2, math.pi / 4, (math.sqrt(2) + math.asinh(1)) / 3), (3, math.pi / 6, None)],
)
def test_a_map_error_alone_against_geometry(dim, ball, mean):
    stretch, site = MapError(scale=1.01, dim=dim), Site.rectangle(*[100] * dim)
    scenario = Scenario(Gaussian(0, dim=dim), map=stretch, site=site)
    mean = mean or math.sqrt(3) / 4 + math.log(2 + math.sqrt(3)) / 2 - math.pi / 24
    found = predict(scenario, statistics="mean,rms,p30").validation
    assert list(found.values()) == close([mean, math.sqrt(dim / 3), (0.3 / ball) ** (1 / dim)])


def test_an_error_along_a_line_over_a_rectangle_against_quadrature():
    sigma, stretch = 0.002, MapError(scale=1.01, origin=(5, 20))
    scenario = Scenario(Gaussian((sigma, 0)), map=stretch, site=Site.rectangle(35, 130))
    r = validation_statistic(scenario, "p1")

    def ramp(x):  # the integral of the normal cdf
        return x * stats.norm.cdf(x / sigma) + sigma * stats.norm.pdf(x / sigma)

    def chord(angle):
        h = r * math.cos(angle)
        return h * (ramp(h + 0.05) - ramp(h - 0.3) - ramp(0.05 - h) + ramp(-h - 0.3))

    area = 2 * integrate.quad(chord, 0, math.pi / 2, epsabs=0, epsrel=1e-10)[0]
    assert area / (0.35 * 1.3) == close(0.01)


@pytest.mark.parametrize(("name", "percent"), [("mean", 31.091), ("p50", 34.775), ("p95", 19.227)])
def test_a_t_with_marking_against_tabulated_inflation(name, percent):
    """With df = 3, where the marking error's statistic is 0.6 of the validation error's."""

    def inflated(size):
        marking = Gaussian.from_statistic(name, size)
        return validation_statistic(Scenario(StudentT(3, 1), marking=marking), name)

    size = optimize.brentq(lambda size: size - 0.6 * inflated(size), 0.1, 30)
    assert 100 * (inflated(size) / inflated(0) - 1) == pytest.approx(percent, abs=6e-4)


@st.composite
def scenarios(draw):
    """Random Gaussian scenarios, with one error replaced by another model or correlated."""
    scenario = draw(strategies.scenarios())
    real = scenario.real
    other = draw(strategies.gaussians(dim=real.dim, size=max(real.sigma)))
    heavy = StudentT(draw(st.floats(5, 30)), other.sigma, bias=other.bias, rho=other.rho)
    vectors = Empirical([real.bias, other.bias, other.sigma])
    changes = [
        {},
        {"real": heavy},
        {"marking": heavy},
        {"marking": vectors},
        {"real": Mixture([real, other], (0.8, 0.2))},
        {"marking": other, "marking_correlation": draw(st.floats(-0.99, 0.99))},
    ]
    return replace(scenario, **draw(st.sampled_from(changes)))


@given(scenarios())
def test_random_scenarios_against_the_simulator(scenario):
    names = ("mean", "rms", "p45", "p95")  # no level that a gap between points could fall on
    simulated = simulate.run(scenario, trials=200_000, statistics=names, threads=1)
    found = predict(scenario, statistics=names)
    for column in ("real", "validation"):
        for name, estimate in getattr(simulated, column).items():
            assert abs(getattr(found, column)[name] - estimate.value) <= 5.5 * estimate.se


def test_too_many_combinations_are_refused():
    vectors = np.random.default_rng(0).normal(size=(1000, 2))
    errors, site = Empirical(vectors), Site.points(vectors)
    with pytest.raises(NoFormulaError, match=r"1,000,000,\d+ Gaussians.*simulate"):
        predict(Scenario(errors, marking=errors, map=MapError(scale=1.1), site=site))


def test_bad_input():
    with pytest.raises(InputError, match="Scenario"):
        predict(Gaussian(1))
    with pytest.raises(InputError, match="unknown statistic"):
        validation_statistic(Scenario(Gaussian(1)), "p100")
