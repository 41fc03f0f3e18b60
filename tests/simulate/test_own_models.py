"""Uniform errors, rounded clicks and a user's own models, against closed forms and NumPy."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from truthgap import (
    Custom,
    Errors,
    Gaussian,
    InputError,
    MapError,
    Mixture,
    PerAxis,
    PixelClick,
    Scenario,
    Site,
    StudentT,
    TruthError,
    Uniform,
    Walk,
    analytic,
    evaluate,
    io,
    simulate,
    verify,
)
from truthgap.io.stored import write_scenario

EXAMPLE = Path(__file__).parents[2] / "experiments/own-models.toml"
HALL = Site.rectangle(30, 12)


def normal(rng, positions, sigma=1.0):
    return sigma * rng.standard_normal(positions.shape)


def stretch(rng, positions):
    return 0.1 * positions


def assert_close(estimate, exact):
    assert abs(estimate.value - exact) <= 4.5 * estimate.se + 1e-6 * exact


def test_a_lone_uniform_error_has_its_closed_forms():
    square = Scenario(Uniform(1))
    mean = (math.sqrt(2) + math.asinh(1)) / 3
    for name, exact in {"mean": mean, "within:1": math.pi / 4, "rms": math.sqrt(2 / 3)}.items():
        assert analytic.validation_statistic(square, name) == pytest.approx(exact, rel=1e-6)
        assert_close(simulate.run(square, trials=10**5, statistics=name).real[name], exact)


def test_a_click_is_a_rounded_miss():
    rng = np.random.default_rng(1)
    true = rng.uniform(0, 100, (40_000, 2))
    clicked = np.round((true + rng.normal(0, 0.1, true.shape)) / 0.5) * 0.5
    drawn = simulate.draw(Scenario(PixelClick(0.5, sigma=0.1)), trials=40_000).real
    lengths = (np.linalg.norm(each, axis=1) for each in (clicked - true, drawn))
    assert stats.ks_2samp(*lengths).pvalue > 1e-3


@pytest.mark.parametrize("method", ["random", "sobol"])
@pytest.mark.parametrize(
    "scenario",
    [
        Scenario(Gaussian((2, 1)), marking=PixelClick((3, 1), sigma=0.5, bias=(1, 0))),
        Scenario(Uniform(2, dim=1), marking=Uniform(1, dim=1), map=MapError([0.5])),
        Scenario(Gaussian(1, dim=3), marking=Uniform((1, 2, 0.5), bias=(0, 1, 1))),
        Scenario(Gaussian(1), map=Mixture([Uniform(2, bias=(1, 1)), Gaussian(3)])),
        Scenario(Gaussian(1, dim=3), map=Mixture([StudentT(9, (1, 2, 3)), Gaussian(1, dim=3)])),
    ],
)
def test_built_in_models_agree_with_their_formulas(scenario, method):
    result = verify.agreement(scenario, trials=2**17, method=method, statistics="mean,rms,p95")
    for name, exact in result.predicted.validation.items():
        assert_close(result.validation[name], exact)


def test_sobol_points_serve_the_largest_scenario():
    model = Mixture([PixelClick(2, sigma=1, dim=3), StudentT(9, 1, dim=3)])
    scenario = Scenario(model, marking=model, map=model)
    result = simulate.run(scenario, trials=2**16, method="sobol", statistics="rms")
    assert_close(result.validation["rms"], math.sqrt(9 * (4 / 3 + 9 / 7) / 2))


@pytest.mark.parametrize("own", [PerAxis(stats.norm(scale=2)), Custom(normal, factor=2)])
def test_a_gaussian_of_ones_own_gives_rayleighs_values(own):
    scenario = Scenario(own, marking=own, map=Mixture([own, Gaussian(2)]))
    result = simulate.run(scenario, trials=200_000, statistics="mean,p95,within:3")
    for found, length in ((result.real, 2), (result.validation, math.sqrt(12))):
        exact = stats.rayleigh(scale=length)
        assert_close(found["mean"], exact.mean())
        assert_close(found["p95"], exact.ppf(0.95))
        assert_close(found["within:3"], exact.cdf(3))


def test_a_run_is_its_draws_at_any_thread_count():
    scenario = Scenario(Gaussian(1), marking=Custom(normal, tail_index=math.inf))
    one, three = (simulate.run(scenario, trials=300_001, threads=n) for n in (1, 3))
    assert one == three
    draws = simulate.draw(scenario, trials=300_001)
    lengths = np.linalg.norm(draws.validation, axis=1)
    assert one.validation["mean"].value == pytest.approx(lengths.mean(), rel=1e-12)
    assert one.validation["p95"].value == pytest.approx(np.quantile(lengths, 0.95, method="hazen"))
    assert np.array_equal(simulate.draw(scenario, trials=10).marking, draws.marking[:10])
    assert np.array_equal(simulate.draw(Scenario(Gaussian(1)), trials=10).real, draws.real[:10])


def test_the_errors_of_a_trial_share_its_position():
    scenario = Scenario(Custom(stretch), map=MapError(scale=1.1), site=HALL)
    draws = simulate.draw(scenario, trials=20_000)
    assert draws.real == pytest.approx(draws.map)
    assert stats.kstest(draws.real[:, 1], stats.uniform(0, 1.2).cdf).pvalue > 1e-3

    walked = Scenario(Custom(stretch), map=Custom(stretch), walk=Walk(50))
    logs = simulate.campaign(walked)
    assert logs.estimate.positions == pytest.approx(0.9 * logs.true.positions)
    assert logs.reference.positions == pytest.approx(1.1 * logs.true.positions)


@pytest.mark.parametrize("model", [Uniform(3**0.5), PixelClick(3, sigma=0.5), Custom(normal)])
def test_a_series_has_its_variance_and_autocorrelation(model):
    x = simulate.series(model, rows=50_000, autocorrelation=0.6)[:, 1]
    assert x.var() == pytest.approx(1, abs=0.05)  # Either has a standard error of 0.013 or less.
    assert np.corrcoef(x[1:], x[:-1])[0, 1] == pytest.approx(0.6, abs=0.04)


def test_moments_that_may_not_exist_are_left_out():
    def real(model):
        return simulate.run(Scenario(model), trials=10_000, statistics="mean,rms,median").real

    cauchy = real(Mixture([Gaussian(1), PerAxis(stats.cauchy(loc=1e6))], [0.999, 0.001]))
    assert cauchy["mean"].value is None
    assert "tail index of about 1" in cauchy["mean"].reason.replace("0.9", "1")
    assert cauchy["median"].se
    no_variance = real(Custom(lambda rng, positions: rng.standard_t(2, positions.shape)))
    assert no_variance["mean"].value
    assert no_variance["mean"].se is no_variance["rms"].value is None
    assert real(PerAxis(stats.t(2.1), tail_index=2.1))["mean"].se


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda rng, x: rng.normal(size=len(x)), r"shape \(16384, 2\).*shape \(16384,\)"),
        (lambda rng, x: np.sqrt(rng.normal(size=x.shape)), "nan.*at the position"),
        (lambda rng, x: None, "must be numeric"),
        (lambda rng, x: 1 / 0, "raised ZeroDivisionError"),
        (lambda rng, x: np.random.default_rng().normal(size=x.shape), "two answers for one seed"),
        (lambda rng, x: rng.normal(size=2) + rng.normal(size=x.shape), "not independent"),
        (lambda rng, x: np.where(x > 20, 1.0, 0.0), "needs a scenario with a site"),
        (lambda x: x, r"cannot take \(rng, positions\)"),
    ],
)
def test_a_faulty_function_is_named(function, message):
    with pytest.raises(InputError, match=message):
        simulate.run(Scenario(Gaussian(1), marking=Custom(function)), trials=1000)


def test_what_cannot_use_a_model_says_so():
    own, errors = PerAxis(stats.laplace(), tail_index=math.inf), Errors(np.ones((50, 2)))
    with pytest.raises(InputError, match="cannot use Sobol points"):
        simulate.run(Scenario(own), method="sobol")
    assert simulate.run(Scenario(own), precision=0.01).method == "random"
    for call in (
        lambda: analytic.predict(Scenario(own)),
        lambda: analytic.correct(3, marking=own),
        lambda: evaluate.plan(own),
    ):
        with pytest.raises(analytic.NoFormulaError, match="known only by its draws"):
            call()
    with pytest.raises(InputError, match="depends on the position"):
        evaluate.positions(errors, marking=Custom(stretch))
    with pytest.raises(InputError, match="no finite variance"):
        evaluate.positions(errors, marking=PerAxis(stats.cauchy(), tail_index=1))
    with pytest.raises(InputError, match="shift, scale and rotation"):
        evaluate.positions(errors, map=Scenario(own, map=own).map)


def test_the_real_error_keeps_its_formula():
    result = verify.agreement(Scenario(Gaussian(1), marking=Custom(normal)), trials=10_000)
    assert result.predicted_real["mean"] == pytest.approx(math.sqrt(math.pi / 2))
    shown = {row[:2]: row[3] for row in result.tables()[0].rows}
    assert (shown["real", "mean"], shown["validation", "mean"]) == ("1.25331", "no formula")


@pytest.mark.parametrize("marking", [PerAxis(stats.expon()), PixelClick(3, sigma=0.5)])
def test_evaluate_takes_the_marking_error_out(marking):
    draws = simulate.draw(Scenario(Gaussian(1), marking=marking), trials=3000)
    result = evaluate.positions(Errors(draws.validation), marking=marking, statistics="mean")
    mean = result.real["mean"]
    assert abs(mean.value - math.sqrt(math.pi / 2)) < mean.high - mean.low < 0.2


def test_files_hold_every_model(cli, tmp_path):
    scenario = io.read_scenario(EXAMPLE)
    assert scenario.real == PerAxis(stats.laplace(scale=2), stats.skewnorm(4, scale=1.5))
    output = json.loads(cli("simulate", EXAMPLE, "--trials", "1e4", "--json").stdout)
    assert io.scenario_from(output["inputs"]["scenario"]) == scenario

    write_scenario(tmp_path / "elsewhere.toml", scenario, "a copy")
    assert io.read_scenario(tmp_path / "elsewhere.toml") == scenario

    for model in (scenario.real, scenario.marking, scenario.map_model, Uniform(1, dim=3)):
        io.write_truth_error(tmp_path / "truth.toml", TruthError(model))
        assert io.read_truth_error(tmp_path / "truth.toml").marking == model
    with pytest.raises(InputError, match="only in Python"):
        io.write_truth_error(tmp_path / "truth.toml", TruthError(Custom(normal)))
    for unnamed in (Custom(normal), PerAxis(stats.Normal())):
        assert io.scenario_from(Scenario(unnamed).describe()).real == unnamed


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"model": "per-axis", "distribution": "gauss"}, "must name one in scipy.stats"),
        ({"model": "per-axis", "distribution": "t"}, "arguments of t are df, loc, scale"),
        ({"model": "per-axis", "distribution": "norm", "scale": -1}, "raised ValueError"),
        ({"model": "custom", "function": "bend"}, "FILE.py:NAME"),
    ],
)
def test_a_faulty_table_is_named(table, message):
    with pytest.raises(InputError, match=message):
        io.scenario_from({"real": table})


def test_a_study_sweeps_a_functions_parameters(tmp_path):
    source = "def miss(rng, x, sigma):\n    return float(sigma) * rng.normal(size=x.shape)\n"
    (tmp_path / "mine.py").write_text(source)
    (tmp_path / "study.toml").write_text(
        """
        statistics = ["mean"]
        corrections = ["none", "paper", "exact"]
        sample_size = 50
        repetitions = 400
        scenario.real = { model = "per-axis", distribution = "norm", tail_index = inf }
        [scenario.marking]
        model = "custom"
        function = "mine.py:miss"
        parameters = { sigma = 1 }
        tail_index = inf
        [sweep]
        "marking.parameters.sigma" = [1.5]
        "real.scale" = [2]
        """
    )
    plan = verify.read_study(tmp_path / "study.toml")
    none, paper, exact = verify.study(plan).rows
    assert_close(none.real, 2 * math.sqrt(math.pi / 2))
    assert_close(none.bias, 0.25)
    assert abs(paper.bias.value) < 0.02
    assert exact.bias.value is None

    (tmp_path / "mine.py").write_text(source + "# changed\n")
    changed = verify.read_study(tmp_path / "study.toml")
    assert changed.cells[0][1].checkpoint_key() != plan.cells[0][1].checkpoint_key()


def test_verify_judges_a_users_own_errors():
    def verdict(scenario):
        return verify.claims(scenario, only="rayleigh-rice", trials=10**6)["rayleigh-rice"].verdict

    def shift(rng, positions):
        return np.full(positions.shape, 0.7)

    assert verdict(Scenario(Custom(normal), map=Custom(shift))) != "fails"
    assert verdict(Scenario(Custom(stretch), marking=Uniform(0.1), site=HALL)) == "fails"


def test_a_long_study_samples_a_map_of_ones_own_plainly():
    scenario = Scenario(Gaussian(1), map=Custom(stretch), site=HALL)
    ((_, cell),) = verify.Study(scenario, trials=10**7).cells
    assert cell.sampling[0] == "random"
