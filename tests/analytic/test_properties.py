"""The paper's theorems as properties, over eighteen orders of magnitude."""

import math
from fractions import Fraction

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from truthgap.analytic import paper, rice
from truthgap.verify.strategies import lengths, ratios, statistics, u_and_v

headline = st.sampled_from(["mean", "median", "p95"])


def close(expected, rel=1e-12):
    return pytest.approx(expected, rel=rel, abs=0)


@given(u_and_v())
def test_theorem_1_bounds_the_impact_strictly(pair):
    # In exact arithmetic, since the lower bound is only (v/u)^2 / 4 below the impact.
    u, v = map(Fraction, pair)
    lower, upper = map(Fraction, paper.theorem_1(*pair))
    assert (u - upper) ** 2 < u * u - v * v < (u - lower) ** 2


@given(lengths(), lengths())
def test_theorem_2s_ratios_hold_for_any_real_and_marking_error(real, marking):
    sigma = math.hypot(real, marking)
    mean, median, tail = (rice.statistic(name, 0, sigma) for name in ("mean", "median", "p95"))
    assert (tail / median, tail / mean) == close(paper.theorem_2())


@given(lengths(0.01, 1e9), lengths())
def test_a_shift_pulls_the_tail_ratio_towards_1(a, sigma):
    median, tail = rice.quantile([0.5, 0.95], a * sigma, sigma)
    assert 1 < tail / median < min(paper.theorem_2()[0], 1 + 2 / a)


@given(u_and_v(min_ratio=1e-4, max_ratio=0.996), headline)
def test_theorem_3_orders_the_papers_corrections(pair, name):
    marking_hurts_more = paper.algorithm_1(*pair) < paper.algorithm_2(*pair, name)
    assert marking_hurts_more == (name != "p95")


@given(lengths(1e-4, 1e4), lengths(), headline)
def test_theorem_3_orders_the_exact_impacts(a, sigma, name):
    marked = math.hypot(rice.statistic(name, 0, sigma), a * sigma)
    assert (marked > rice.statistic(name, a * sigma, sigma)) == (name != "p95")


@given(ratios(1e-3, 0.999), headline)
def test_the_sign_of_g_gives_the_order(lam, name):
    assume(abs(lam - (paper.lambda_star(name) or 0)) > 1e-9)
    v = paper.v_over_u(lam)
    assert (paper.g(lam, name) > 0) == (paper.algorithm_1(1, v) < paper.algorithm_2(1, v, name))


@given(u_and_v(), headline)
def test_algorithm_2s_bracket_holds_its_root(pair, name):
    low, high = paper.bracket(*pair, name)
    assert paper.f(low, *pair, name) > 0 > paper.f(high, *pair, name)
    assert low < paper.algorithm_2(*pair, name) / paper.gamma(name) <= high * (1 + 1e-9)


@given(statistics(), lengths(), lengths(1e-6, 100))
def test_algorithm_1_undoes_a_marking_error(name, sigma, ratio):
    real, v, u = rice.statistic(name, 0, [sigma, ratio * sigma, math.hypot(sigma, ratio * sigma)])
    assert paper.algorithm_1(u, v) == close(real, rel=1e-10)


@given(headline, lengths(), lengths(1e-6, 1e4))
def test_algorithm_2_undoes_delta(name, sigma, a):
    real = sigma * paper.gamma(name)
    u = real + paper.delta(a * sigma, sigma, name)
    assert paper.algorithm_2(u, a * sigma, name) == close(real, rel=1e-9)


@given(headline, lengths(), lengths(1e-6, 7))
def test_algorithm_2_undoes_an_exact_shift_within_2_percent(name, sigma, a):
    real, u = rice.statistic(name, [0, a * sigma], sigma)
    assert paper.algorithm_2(u, a * sigma, name) == close(real, rel=0.02)


@given(u_and_v(min_ratio=1e-4), headline)
def test_corrections_rise_with_u_and_fall_with_v(pair, name):
    u, v = pair
    for correct in (paper.algorithm_1, lambda u, v: paper.algorithm_2(u, v, name)):
        assert correct(1.01 * u, v) > correct(u, v)
        assert u > correct(u, v / 2) > correct(u, v) > 0


@given(u_and_v(), lengths(), headline)
def test_corrections_and_bounds_scale_with_the_unit(pair, unit, name):
    def figures(u, v):
        return [paper.algorithm_1(u, v), paper.algorithm_2(u, v, name), *paper.theorem_1(u, v)]

    scaled = figures(unit * pair[0], unit * pair[1])
    assert scaled == close([unit * figure for figure in figures(*pair)], rel=1e-8)
