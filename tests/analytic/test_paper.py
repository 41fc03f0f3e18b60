import mpmath as mp
import numpy as np
import pytest
from scipy import stats

from truthgap.analytic import paper
from truthgap.model import InputError

HEADLINE = ["mean", "median", "p95"]


def test_the_worked_example_comes_out_as_printed():
    unshifted = paper.algorithm_2(6, 2, "mean")
    assert round(unshifted, 2) == 5.79
    assert round(paper.algorithm_1(unshifted, 3), 2) == 4.95


@pytest.mark.parametrize("name", HEADLINE)
@pytest.mark.parametrize("v", [0, 1e-4, 0.5, 0.99, 0.999999])
def test_algorithm_2_matches_mpmaths_root_of_equation_5(name, v):
    with mp.workdps(50):
        alpha, beta, gamma = map(mp.mpf, paper.constants(name))
        sigma = mp.findroot(
            lambda s: abs(1 / s + alpha - gamma) ** beta - (v / s) ** beta - alpha**beta,
            ((1 - v) / gamma * 0.99, (1 - v) / (gamma - alpha)),
            solver="bisect",
            tol=1e-30,
            verify=False,
        )
    assert paper.algorithm_2(1, v, name) == pytest.approx(float(sigma * gamma), rel=1e-9, abs=0)


@pytest.mark.parametrize("v", [1e-9, 0.7, 5, 1e200])
def test_delta_matches_equation_4_in_mpmath(v):
    with mp.workdps(60):
        alpha, beta = mp.mpf("1.2392"), mp.mpf("2.3064")
        expected = float(2 * (((mp.mpf(v) / 2) ** beta + alpha**beta) ** (1 / beta) - alpha))
    assert paper.delta(v, 2) == pytest.approx(expected, rel=1e-13, abs=0)


def test_gamma_and_table_2_match_scipy():
    expected = [stats.rayleigh.mean(), *stats.rayleigh.ppf([0.5, 0.95])]
    assert [paper.gamma(name) for name in HEADLINE] == pytest.approx(expected, rel=1e-14)
    assert list(paper.TABLE_2.values()) == [round(value, 4) for value in expected]


@pytest.mark.parametrize("name", HEADLINE)
def test_refitting_gives_table_1(name):
    assert paper.fit_table_1(name) == pytest.approx(paper.TABLE_1[name], abs=1.3e-4)


def test_theorem_3s_thresholds_come_out_as_printed():
    roots = [paper.lambda_star("mean"), paper.lambda_star("p50")]
    assert np.round(roots, 4).tolist() == [0.0160, 0.0390]
    assert np.round(paper.v_over_u(roots), 4).tolist() == [0.9995, 0.9970]
    assert paper.lambda_star("p95") is None


def test_algorithm_2_fits_its_own_constants_for_another_quantile():
    u = stats.rice.ppf(0.9, 2)
    assert paper.algorithm_2(u, 2, "p90") == pytest.approx(stats.rayleigh.ppf(0.9), rel=0.02)


@pytest.mark.parametrize("formula", [paper.algorithm_1, paper.algorithm_2])
def test_algorithms_broadcast_and_survive_extreme_units(formula):
    table = formula([[5], [6]], [0, 1, 3])
    assert table.shape == (2, 3)
    assert type(formula(5, 3)) is float
    assert table[0, 2] == pytest.approx(formula(5, 3))
    for unit in (1e-200, 1e200):
        assert formula(5 * unit, 3 * unit) / unit == pytest.approx(formula(5, 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: paper.algorithm_1([5, 2], 3), r"must exceed .*\(u 2, v 3\)"),
        (lambda: paper.algorithm_2(3, 3), "must exceed"),
        (lambda: paper.theorem_1(1, np.nan), "v must be finite"),
        (lambda: paper.algorithm_2(2, 1, "p25"), "no bracket for p25"),
        (lambda: paper.algorithm_2(2, 1, "rms"), "mean and quantiles"),
        (lambda: paper.f(1000, 2, 1), "f needs"),
        (lambda: paper.delta(1, 0), "sigma"),
        (lambda: paper.g(1.5), "between 0 and 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("name", paper.TABLE_1)
def test_algorithm_2_gives_a_long_array_the_answers_of_its_single_cases(name):
    v = np.linspace(0, 0.999, 50)
    singly = [paper.algorithm_2(1, each, name) for each in v]
    np.testing.assert_allclose(paper.algorithm_2(1, v, name), singly, rtol=1e-12)
