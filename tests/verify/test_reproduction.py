from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from truthgap import io
from truthgap.model import Gaussian, InputError
from truthgap.verify.reproduction import experiment, printed, reproduce, stand_in, theory
from truthgap.verify.reproduction.experiments import PaperCorrection
from truthgap.verify.reproduction.smoothest import Basis
from truthgap.verify.reproduction.stand_in import OTHER_CORRELATIONS

TABLE_3 = {"mean": 3.39, "p25": 2.00, "median": 2.37, "p75": 3.60, "p95": 7.99}
LEVELS = {"p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95}
BATCHES = 40


@pytest.fixture(scope="module")
def result():
    return reproduce()


def drawn(mixture):
    """Batches of the mixture by NumPy alone, as (batch, draw, axis)."""
    rng, parts = np.random.default_rng(1), mixture.parts()
    which = rng.choice(len(parts), (BATCHES, 25_000), p=[part.weight for part in parts])
    centres = np.array([part.centres[0] for part in parts])
    sigmas = np.array([part.factor.diagonal() for part in parts])
    return rng.normal(centres[which], sigmas[which])


def statistic(vectors, name):
    norms = np.linalg.norm(vectors, axis=-1)
    return norms.mean(-1) if name == "mean" else np.quantile(norms, LEVELS[name], axis=-1)


def agrees(batches, value):
    return np.all(np.abs(batches.mean(0) - value) < 4 * stats.sem(batches))


@pytest.mark.parametrize("correlation", [None, *OTHER_CORRELATIONS])
def test_each_fit_has_the_published_moments_and_is_within_3_percent_of_table_3(correlation):
    real = drawn(stand_in.fit(correlation))
    if correlation:
        assert agrees(np.array([np.corrcoef(batch.T)[0, 1] for batch in real]), correlation)
    assert agrees(real.mean(1), (0.80, 0.39))
    assert agrees(real.var(1, ddof=1), np.square((3.89, 1.53)))
    for name, published in TABLE_3.items():
        batches = statistic(real, name)
        assert abs(batches.mean() - published) + 3 * stats.sem(batches) < 0.03 * published


def test_the_stand_in_has_the_published_rice_fit_and_no_spike(result):
    real = drawn(result.stand_in)
    fits = [stats.rice.fit(np.hypot(*(batch + 3).T), 1.5, floc=0, scale=3) for batch in real[:8]]
    assert agrees(np.array([(b * sigma, sigma) for b, _, sigma in fits]), (4.65, 3.29))
    square_metres, *_ = np.histogram2d(*real[0].T, np.arange(-10, 11))
    assert square_metres.max() < 0.06 * len(real[0])


def test_under_a_mean_and_a_variance_alone_the_smoothest_mixture_is_the_gaussian():
    sigmas = [(1, 1), (2, 1.5), (3, 1), (1, 2), (3, 2)]
    basis = Basis([Gaussian(sigma, bias=(x, 0)) for sigma in sigmas for x in (-1, 0, 1)])
    second_moments = basis.centres**2 + basis.sigmas**2 - np.square((2, 1.5))
    found = basis.smoothest([basis.centres[:, 0], *second_moments.T], [np.ones(15)])
    assert found.components[np.argmax(found.weights)] == Gaussian((2, 1.5))
    assert max(found.weights) > 0.95
    assert basis.roughness(np.eye(15)[4])[0] == pytest.approx(1 / 2**2 + 1 / 1.5**2)
    with pytest.raises(RuntimeError, match="no mixture"):
        basis.smoothest([basis.centres[:, 0] - 2], [np.ones(15)])


def test_the_wifi_scenario_has_the_errors_that_the_figures_use():
    scenario = io.read_scenario(Path(__file__).parents[2] / "experiments/paper-wifi.toml")
    assert (scenario.real, scenario.marking) == (printed.REAL, printed.MARKING_REVERSED)


@pytest.mark.parametrize("name", ["mean", "median", "p95"])
def test_figure_5s_bars_tell_its_curves_apart(name):
    impact = theory.shift_impact(6.0, name, 0)
    for curve, least in (("marking", 6), ("algorithm_2", 4)):
        apart = [
            abs(np.interp(x, impact.x, impact.formulas[curve] - impact.exact))
            > point.high - point.low
            for x, point in impact.simulated.items()
        ]
        assert sum(apart) >= least


def test_the_rice_fit_takes_the_higher_of_two_maxima():
    rng = np.random.default_rng(4)
    lengths = np.concatenate([rng.normal(5, 0.5, 970), rng.normal(20, 1, 30)])
    real = np.column_stack([lengths, np.zeros(1000)]) - 3
    fit = experiment(real, rng.normal(size=(1000, 2))).shifted.fits["Rice"].parameters

    def likelihood(v):
        sigma = np.sqrt((np.mean(lengths**2) - v**2) / 2)
        return stats.rice.logpdf(lengths, v / sigma, scale=sigma).sum()

    assert likelihood(0) > likelihood(1)
    assert likelihood(fit["v"]) >= max(map(likelihood, np.linspace(0, 5.5, 56))) - 1e-6


def test_table_3_agrees_with_sampling(result):
    real = drawn(result.stand_in)
    marking = np.random.default_rng(2).normal((0.04, 0.03), (0.16, 0.09), real.shape)
    assert list(result.table_3) == list(TABLE_3)
    for name, row in result.table_3.items():
        u, v, truth = (statistic(each, name) for each in (real + marking, marking, real))
        assert agrees(v, row.v)
        assert agrees(truth, row.real)
        assert agrees(100 * (np.sqrt(u**2 - v**2) / truth - 1), row.miss)


def test_the_misses_under_a_shift_agree_with_sampling(result):
    real, found = drawn(result.stand_in), {each.what: each.stand_in for each in result.findings}
    for name, shift in printed.GAIN_PERCENT:
        before = found[f"miss before Algorithm 2, {name}, {shift:g} m"]
        after = found[f"miss after Algorithm 2, {name}, {shift:g} m"]
        assert agrees(100 * (statistic(real + shift, name) / statistic(real, name) - 1), before)
        assert found[f"gain of Algorithm 2, {name}, {shift:g} m"] == pytest.approx(before - after)


def test_the_signs_of_marking_and_shift_are_those_that_the_printed_fits_imply(result):
    numbers = {number.what: number for number in result.numbers}
    for axis in "XY":
        bias = numbers[f"validation bias, {axis} (m)"]
        assert bias.ours == pytest.approx(bias.printed, abs=0.015)  # three roundings
    v, sigma = (numbers[f"Rice {name}, shift of 3 m (m)"] for name in ("v", "sigma"))
    mean_square = v.printed**2 + 2 * sigma.printed**2  # a third less, were the shift reversed
    assert v.ours**2 + 2 * sigma.ours**2 == pytest.approx(mean_square, rel=0.02)


def test_the_theory_gives_the_printed_numbers_but_for_exact_inversion(result):
    apart = [
        number.what
        for number in result.numbers
        if number.basis == "theory"
        and number.ours != pytest.approx(number.printed, rel=5e-3, abs=5e-5)
    ]
    assert apart == ["the same by exact inversion (m)"]


def test_the_monte_carlo_points_scatter_about_the_curves_as_their_bars_say():
    impacts = [theory.marking_impact(u, 0) for u in (2.0, 4.0, 6.0)]
    for name in ("mean", "median", "p95"):
        impacts += [theory.shift_impact_in_sigmas(name, 0), theory.shift_impact(6.0, name, 0)]
    outside = [
        not point.low <= np.interp(x, impact.x, impact.exact) <= point.high
        for impact in impacts
        for x, point in impact.simulated.items()
    ]
    assert sum(outside) <= stats.binom.ppf(0.999, len(outside), 0.05)


def test_the_fitted_distributions_are_scipys_maximum_likelihood_fits():
    real, marking = np.random.default_rng(3).normal(size=(2, 2000, 2))
    fits, norms = experiment(2 * real, marking).shifted.fits, np.hypot(*(2 * real + 3).T)
    for name, distribution in (
        ("Rice", stats.rice),
        ("Rayleigh", stats.rayleigh),
        ("exponential", stats.expon),
    ):
        expected = distribution.ppf(np.arange(1, 100) / 100, *distribution.fit(norms, floc=0))
        assert fits[name].percentiles == pytest.approx(expected, rel=1e-3)


@given(real=st.floats(0.01, 100), marking=st.floats(0, 100))
def test_errors_that_add_in_squares_are_corrected_without_a_miss(real, marking):
    row = PaperCorrection.for_marking(np.hypot(real, marking), marking, real)
    assert row.miss == pytest.approx(0, abs=1e-4)
    assert row.gain == pytest.approx(row.uncorrected_miss, abs=1e-4)


def test_a_truth_worse_than_the_validation_error_gives_no_answer():
    for row in (PaperCorrection.for_marking(1, 2, 1), PaperCorrection.for_shift("mean", 1.4, 1, 1)):
        assert (row.theoretical, row.miss, row.gain) == (None, None, None)


@pytest.mark.parametrize(
    ("real", "marking", "message"),
    [
        (np.ones((5, 3)), np.ones((5, 3)), "2D"),
        (np.ones((5, 2)), np.ones((4, 2)), "5 vectors and marking has 4"),
        (np.ones((5, 2)), np.zeros((5, 2)), "marking error is zero"),
    ],
)
def test_unusable_vectors_are_refused(real, marking, message):
    with pytest.raises(InputError, match=message):
        experiment(real, marking)
