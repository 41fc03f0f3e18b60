"""Scrambled Sobol points, and runs to a precision."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from truthgap import (
    Empirical,
    Gaussian,
    InputError,
    MapError,
    Mixture,
    Scenario,
    Site,
    StudentT,
    analytic,
    simulate,
    verify,
)
from truthgap.simulate import estimates, replicates, rng, sobol

JOB = Scenario(Gaussian((3.89, 1.53), bias=(0.8, 0.39)), marking=Gaussian(2), map=MapError((2, 1)))
MIXTURE = Mixture([Gaussian(1), StudentT(6, 3, bias=(2, 0))], (0.8, 0.2))
LISTED = Empirical(np.random.default_rng(0).normal(size=(50, 2)))
STRETCHED = MapError((1, 0), scale=(1.1, 1), rotation_deg=3)
IN_3D = Scenario(Gaussian((1, 2, 3), rho=0.4), marking=StudentT(7, 1, dim=3))
SCENARIOS = {
    "gaussians": JOB,
    "correlated": replace(JOB, marking_correlation=-0.6),
    "only marking": Scenario(Gaussian(0), marking=Gaussian((1, 2), rho=0.5)),
    "1D": Scenario(Gaussian(1, dim=1), marking=Gaussian(2, bias=1, dim=1)),
    "3D gaussians": replace(IN_3D, marking=Gaussian((2, 0, 1))),
    "3D rectangle": replace(IN_3D, map=MapError(scale=1.2, dim=3), site=Site.rectangle(9, 5, 3)),
    "3D normal site": replace(IN_3D, map=MapError(scale=1.2, dim=3), site=Site.gaussian((9, 5, 3))),
    "mixtures": Scenario(MIXTURE, marking=MIXTURE),
    "listed marks": Scenario(StudentT(5, 1), marking=LISTED),
    "listed site": replace(JOB, map=STRETCHED, site=Site.points([[0, 0], [30, 5], [9, 20]])),
}


def test_the_directions_are_those_of_scipy():
    packed = sobol.directions([2] * 8)
    halves = np.stack([packed & rng.LOW_HALF, packed >> rng.HALF], axis=1).reshape(16, 32)
    ours = np.array([[int(f"{x:032b}"[::-1], 2) for x in row[:14]] for row in halves]) / 2**32
    # In SciPy's order, point 2^(k+1) - 1 is direction k alone.
    points = stats.qmc.Sobol(16, scramble=False, bits=32).random_base2(14)
    np.testing.assert_array_equal(ours.T, points[2 ** np.arange(1, 15) - 1])


def unit_square(replicate, blocks):
    steps, rows = sobol.directions([2])[0], np.empty((blocks, rng.BLOCK))
    for k, row in enumerate(rows):
        sobol.fill_points(rng.Word(5), replicate, 0, k * rng.BLOCK, steps, row)
    words = rows.ravel().view(np.uint64)
    return words >> rng.HALF, (words * np.uint64(0x9E3779B9)) & rng.LOW_HALF


@pytest.mark.parametrize("digits", range(13))
def test_every_dyadic_box_holds_one_point(digits):
    radius, angle = unit_square(3, blocks=4)
    boxes = (radius >> (32 - digits) << (12 - digits)) | (angle >> (20 + digits))
    assert len(np.unique(boxes)) == 2**12


def test_a_point_is_uniform_over_the_replicates():
    points = np.array([np.array(unit_square(k, 1))[:, 7] for k in range(2000)]) / 2**32
    counts = np.histogram2d(*points.T, bins=8, range=[[0, 1]] * 2)[0]
    assert stats.chisquare(counts.ravel()).pvalue > 1e-3


def test_the_critical_value_is_students():
    found = simulate.run(JOB, trials=100, method="sobol").real["mean"]
    critical = stats.t.ppf(0.975, replicates.REPLICATES - 1)
    assert found.high - found.value == pytest.approx(critical * found.se)


@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
def test_sobol_points_agree_with_plain_sampling_and_beat_it(scenario):
    names = "mean,rms,median,p95,within:3"
    even = simulate.run(scenario, trials=2**18, method="sobol", statistics=names)
    plain = simulate.run(scenario, trials=2**20, statistics=names)
    for error in ("real", "validation", "impact"):
        for name, other in getattr(plain, error).items():
            found = getattr(even, error)[name]
            assert found.value == pytest.approx(other.value, abs=4.5 * np.hypot(found.se, other.se))
    assert even.validation["mean"].se < plain.validation["mean"].se


def test_intervals_cover_under_the_stopping_rule():
    exact, runs = analytic.predict(JOB), 100
    covered = [
        getattr(result, error)[name].low <= value <= getattr(result, error)[name].high
        for result in (simulate.run(JOB, precision=5e-4, seed=k, threads=1) for k in range(runs))
        for error in ("real", "validation")
        for name, value in getattr(exact, error).items()
    ]
    # The six statistics of a run are worth at least three independent ones.
    assert np.mean(covered) == pytest.approx(0.95, abs=3 * np.sqrt(0.95 * 0.05 / (3 * runs)))


@pytest.mark.parametrize(("method", "precision"), [(None, 1e-4), ("random", 2e-3)])
def test_a_precision_is_reached_whatever_the_threads(method, precision):
    one, three = (simulate.run(JOB, precision=precision, method=method, threads=n) for n in (1, 3))
    assert one == three
    assert (one.method, one.precision_missed) == (method or "sobol", None)
    for each in (*one.real.values(), *one.validation.values()):
        assert each.se <= precision * each.value


def test_errors_without_noise_are_exact_at_once():
    result = simulate.run(Scenario(Gaussian(0), map=MapError((3, 4))), precision=1e-2)
    assert (result.trials, result.precision_missed) == (2**15, None)
    assert (result.real["p95"].value, result.validation["p95"].value) == (0, 5)


def test_a_mean_without_a_standard_error_has_no_precision():
    result = simulate.run(Scenario(StudentT(1.5, 1)), precision=1e-3)
    assert result.trials < 2**22
    assert result.real["mean"].se is None
    assert "mean" in result.precision_missed


def test_the_command_fails_if_the_trials_run_out(cli):
    command = "simulate", "experiments/paper-wifi.toml", "--precision", "1e-6", "--trials", "1e5"
    run = cli(*command, "--json")
    assert run.exit_code == 1
    assert "not reached" in json.loads(run.stdout)["precision_missed"]


@pytest.mark.parametrize(
    "options", [{"precision": 0}, {"precision": np.nan}, {"precision": 2}, {"method": "halton"}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        simulate.run(JOB, **options)


def test_windows_that_are_too_narrow_are_widened(monkeypatch):
    scenario = SCENARIOS["mixtures"]
    usual = simulate.run(scenario, trials=2**20, method="sobol")
    monkeypatch.setattr(estimates, "_WINDOW_HALF_WIDTH", 0.05)
    narrow = simulate.run(scenario, trials=2**20, method="sobol")
    for name, found in narrow.validation.items():
        assert found.value == pytest.approx(usual.validation[name].value, rel=1e-12)


def test_a_limit_on_the_trials_is_not_exceeded():
    assert simulate.run(JOB, precision=1e-7, trials=100_000).trials == 2**16


@pytest.mark.parametrize(
    ("size", "weight", "name"), [(1000, 1e-3, "rms"), (30, 0.01, "p99"), (30, 0.05, "p95")]
)
def test_intervals_cover_under_outliers(size, weight, name):
    scenario = Scenario(Mixture([Gaussian(1), Gaussian(size)], [1 - weight, weight]))
    exact, runs = analytic.predict(scenario, statistics=name).real[name], 60
    found = [
        simulate.run(scenario, trials=2**16, method="sobol", statistics=name, seed=seed).real[name]
        for seed in range(runs)
    ]
    covered = np.mean([each.low <= exact <= each.high for each in found])
    assert covered >= 0.95 - 3 * np.sqrt(0.95 * 0.05 / runs)


def test_a_quantile_between_two_listed_lengths_spans_both():
    scenario = Scenario(Empirical([1, 2, 3, 4]))
    median = simulate.run(scenario, trials=2**16, method="sobol").real["median"]
    assert median.low <= 2
    assert median.high >= 3


@pytest.mark.parametrize("method", ["sobol", "random"])
def test_outliers_that_were_never_drawn_are_in_the_interval(method):
    scenario = Scenario(Mixture([Gaussian(1), Gaussian(1000)], [1 - 1e-6, 1e-6]))
    result = simulate.run(scenario, precision=1e-3, trials=2**16, method=method, statistics="rms")
    assert result.real["rms"].low <= 2 <= result.real["rms"].high
    assert result.precision_missed


def test_the_exact_impact_on_a_share_next_to_one_keeps_its_digits():
    scenario = Scenario(Gaussian(1), marking=Gaussian(0.5))
    impact = analytic.predict(scenario, statistics="within:12").impact["within:12"]
    assert impact == pytest.approx(np.exp(-72) - np.exp(-72 / 1.25), rel=1e-6, abs=0)


def test_a_study_samples_a_far_quantile_or_refuses_it():
    settings = {"statistics": ["p99.99999"], "trials": 10**5, "corrections": ["none"]}
    scenario = Scenario(Gaussian(1), marking=Gaussian(1))
    (row,) = verify.study(verify.Study(scenario, **settings)).rows
    assert row.error.value == pytest.approx(np.sqrt(2) - 1, rel=0.01)
    with pytest.raises(InputError, match="do not reach"):
        verify.study(verify.Study(scenario, method="random", **settings))
