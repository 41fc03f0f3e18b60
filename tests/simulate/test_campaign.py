"""Simulated logs against theory, and through the real `evaluate`."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from truthgap import (
    Drift,
    Gaussian,
    InputError,
    MapError,
    Scenario,
    Site,
    StudentT,
    Walk,
    evaluate,
    io,
    simulate,
)
from truthgap.simulate.repetitions import validation_errors

PERFECT = Gaussian(0)
Z = 4.5  # standard errors allowed


def logs(walk, real=PERFECT, seed=5, **members):
    return simulate.campaign(Scenario(real, walk=walk, **members), seed=seed)


def real_errors(run):
    return run.true.positions - run.estimate.positions


def truth_errors(run):
    return run.reference.positions - run.true.positions


def assert_mean(values, expected, batches=50):
    """Compare a series' mean, with the standard error of its batches' means."""
    means = [batch.mean() for batch in np.array_split(values, batches)]
    assert abs(np.mean(means) - expected) < Z * stats.sem(means)


def assert_autocovariance(errors, rate, expected):
    for lag in (0, 1, 5, 20, 60):
        assert_mean(errors[lag:] * errors[: len(errors) - lag], expected(lag / rate))


def test_noise_plus_drifts_have_the_sum_of_their_covariances_at_uneven_rates():
    drifts = [Drift(Gaussian(0.7), 10), Drift(Gaussian(0.5), 10)]
    walk = Walk(20_000, estimate_rate=5, reference_rate=0.7, real_time=0.5, real_drift=drifts)
    errors = real_errors(logs(walk, Gaussian(1)))
    assert len(errors) == 100_000
    assert_autocovariance(errors, 5, lambda t: math.exp(-t / 0.5) + 0.74 * math.exp(-t / 10))


def test_the_truth_lingers_independently_of_the_system():
    walk = Walk(50_000, real_time=5, marking_time=5, marking_drift=Drift(Gaussian(1), 0))
    run = logs(walk, Gaussian(2), marking=Gaussian(2))
    assert_autocovariance(truth_errors(run), 1, lambda t: 4 * math.exp(-t / 5) + (t == 0))
    assert_mean(truth_errors(run) * real_errors(run), 0)


def test_a_lingering_heavy_tail_keeps_its_marginal():
    errors = real_errors(logs(Walk(60_000, real_time=2), StudentT(df=3, scale=2)))
    assert stats.kstest(errors[::20, 0], stats.t(3, scale=2).cdf).pvalue > 1e-3


def test_an_error_that_lasts_all_the_run_starts_in_its_distribution():
    walk = Walk(10, marking_time=1e12)
    errors = np.array([truth_errors(logs(walk, marking=Gaussian(2), seed=s)) for s in range(150)])
    assert np.ptp(errors, axis=1).max() < 1e-3
    assert stats.kstest(errors[:, 0].ravel(), stats.norm(scale=2).cdf).pvalue > 1e-3


def test_marking_correlation():
    walk = Walk(30_000, real_time=2, marking_time=2)
    run = logs(walk, Gaussian(2), marking=Gaussian(3, bias=(1, 1)), marking_correlation=-0.6)
    assert_mean(real_errors(run) * (truth_errors(run) - 1), -0.6 * 2 * 3)
    assert_autocovariance(truth_errors(run) - 1, 1, lambda t: 9 * math.exp(-t / 2))


def test_each_row_has_its_stated_sigma_and_the_system_follows_it():
    walk = Walk(40_000, sigma_spread=0.5, sigma_time=4, sigma_coupling=1)
    run = logs(walk, Gaussian(3), marking=Gaussian(2))
    sigma = run.reference.sigma[:, np.newaxis]
    assert stats.kstest((truth_errors(run) / sigma).ravel(), "norm").pvalue > 1e-3
    assert stats.kstest((real_errors(run) / (1.5 * sigma)).ravel(), "norm").pvalue > 1e-3
    assert_mean(sigma**2, 4)
    assert_autocovariance(np.log(sigma / 2) + 0.25, 1, lambda t: 0.25 * math.exp(-t / 4))


def test_outages_have_their_share_and_length():
    time = logs(Walk(20_000, estimate_rate=10, outage_share=0.3, outage_time=8)).estimate.time
    assert_mean(np.isin(np.arange(200_000) / 10, time), 0.7)
    gaps = np.diff(time) - 0.1
    assert_mean(gaps[gaps > 0.05], 8)


def test_blunders_hit_their_share_and_leave_the_other_rows_alone():
    plain = real_errors(logs(Walk(50_000), Gaussian(1)))
    walk = Walk(50_000, blunder=Gaussian(0, bias=(50, 0)), blunder_share=0.01)
    added = (real_errors(logs(walk, Gaussian(1))) - plain)[:, 0].round(9)
    assert set(added) == {0, 50}
    assert_mean(added > 0, 0.01)


def test_a_warp_belongs_to_the_place_and_has_its_covariance():
    walk = Walk(path=[[0, 0], [20, 0], [0, 0]], speed=5, warp_sigma=2, warp_length=10)
    warps = np.array([truth_errors(logs(walk, seed=seed)) for seed in range(200)])
    np.testing.assert_allclose(warps[:, 1], warps[:, 7], atol=1e-12)
    for row in (0, 1, 2, 4):
        assert_mean(warps[:, 0] * warps[:, row], 4 * math.exp(-((5 * row / 10) ** 2) / 2))


def test_a_lever_arm_turns_with_the_walker_and_stays_at_a_halt():
    path, time = [[0, 0, 0], [10, 0, 0], [10, 10, 0], [10, 10, 0]], [100, 110, 120, 130]
    run = logs(Walk(path=path, path_time=time, lever_arm=(2, 1, 3)), Gaussian(0, dim=3))
    np.testing.assert_allclose(run.true.positions[15], [10, 5, 0])
    np.testing.assert_allclose(truth_errors(run)[[5, 15, 25]], [[2, 1, 3], [-1, 2, 3], [-1, 2, 3]])


def test_a_random_path_fills_its_site_at_about_its_speed():
    site, error = Site.rectangle(60, 20), MapError((1, 2), scale=1.1)
    run = logs(Walk(10_000, speed=2), site=site, map=error)
    true = run.true.positions
    np.testing.assert_allclose([true.min(axis=0), true.max(axis=0)], [[1, 1], [59, 19]], atol=1)
    assert 2 <= np.linalg.norm(np.diff(true, axis=0), axis=1).mean() * 1.01 < 2.2
    np.testing.assert_allclose(truth_errors(run), 0.1 * true + (1, 2))


def test_a_site_of_one_point_stands_still():
    np.testing.assert_allclose(
        logs(Walk(500), site=Site.points([[3, 4]])).true.positions - (3, 4), 0
    )


def test_waypoints_lie_on_the_path_from_end_to_end():
    run = logs(Walk(300, estimate_rate=2, waypoints=12))
    rows = (2 * run.reference.time).astype(int)
    assert (len(set(rows)), rows[0], rows[-1]) == (12, 0, 599)
    np.testing.assert_array_equal(run.reference.positions, run.true.positions[rows])


def test_a_walk_does_not_change_independent_trials():
    scenario = io.read_scenario("experiments/drifting-truth.toml")
    assert io.scenario_from(scenario.describe()) == scenario
    without = replace(scenario, walk=None)
    assert "walk" not in without.describe()
    assert simulate.run(scenario, trials=10**4) == simulate.run(without, trials=10**4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"duration": None}, "needs a duration"),
        ({"duration": 1e9}, "rows"),
        ({"estimate_rate": 0}, "above 0"),
        ({"marking_time": 5}, "needs a marking error"),
        ({"sigma_spread": 1}, "needs a Gaussian marking"),
        ({"warp_sigma": 1}, "needs warp_length"),
        ({"blunder_share": 0.1}, "needs blunder"),
        ({"real_drift": Gaussian(1)}, "something like Drift"),
        ({"lever_arm": (1, 2, 3)}, "mismatched dimensions"),
        ({"waypoints": 61}, "more waypoints"),
        ({"outage_share": 1}, "every row"),
        ({"path": [[0, 0], [3, 4]]}, "ends after 5 s"),
        ({"path": [[0, 0], [3, 4]], "path_time": [1, 1]}, "later than the last"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(InputError, match=message):
        logs(Walk(**{"duration": 60, **settings}))


def test_another_system_meets_the_same_truth_with_errors_of_its_own():
    drift = Drift(Gaussian(1), time=1)
    walk = Walk(
        4000, real_drift=drift, blunder=Gaussian(3), blunder_share=0.2, warp_sigma=1, warp_length=9
    )
    scenario = Scenario(Gaussian(1), marking=Gaussian(1), walk=walk)
    first, second = (simulate.campaign(scenario, seed=3, system=system) for system in (0, 1))
    assert np.array_equal(first.reference.positions, second.reference.positions)
    assert np.array_equal(first.true.positions, second.true.positions)
    errors = [(logs.true.positions - logs.estimate.positions).ravel() for logs in (first, second)]
    assert np.corrcoef(errors)[0, 1] == pytest.approx(0, abs=4.5 / math.sqrt(len(errors[0])))


def write_logs(cli, folder, text):
    (folder / "s.toml").write_text(text)
    return cli("simulate", folder / "s.toml", "--logs", folder, "--seed", 3, "--json")


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_the_written_logs_are_the_campaign(cli, tmp_path, dim):
    text = f"real = {{ sigma = 1, dim = {dim} }}\nmarking = {{ sigma = 1, dim = {dim} }}\n"
    text += f"walk = {{ duration = 50, sigma_spread = 0.3, lever_arm = {[1] * dim} }}"
    assert write_logs(cli, tmp_path, text).exit_code == 0
    run = simulate.campaign(io.read_scenario(tmp_path / "s.toml"), seed=3)
    for name in ("reference", "estimate", "true"):
        columns = {"time": 1, "x": 2} if dim == 1 else None
        made = getattr(run, name)
        read = io.read_track(tmp_path / f"{name}.csv", sigma="sigma", columns=columns)
        for column in ("positions", "time", "sigma"):
            np.testing.assert_array_equal(getattr(read, column), getattr(made, column))


def test_evaluate_recovers_the_real_error_and_the_clock_from_the_files(cli, tmp_path):
    text = "real.sigma = 1\nmarking.sigma = 0.7\nmap.shift = [2, 1]\n"
    made = write_logs(cli, tmp_path, text + "walk = { duration = 4000, time_offset = 3 }")
    reference, estimate, true = (tmp_path / f"{n}.csv" for n in ("reference", "estimate", "true"))

    options = "--marking", "sigma=0.7", "--shift", "2,1", "--time-offset", 3, "--json"
    real = json.loads(cli("evaluate", reference, estimate, *options).stdout)["real"]["mean"]
    se = (real["high"] - real["low"]) / 4
    assert abs(real["value"] - math.sqrt(math.pi / 2)) < Z * se
    assert se < 0.03

    exact = evaluate.positions(true, estimate).validation["mean"].value
    assert exact == pytest.approx(json.loads(made.stdout)["real"]["mean"])
    found = evaluate.positions(reference, estimate, time_offset="auto").time_offset
    assert abs(found.value - 3) < Z * (found.high - found.low) / 4


def test_evaluate_takes_the_tracks_with_their_sigmas():
    run = logs(Walk(3000, sigma_spread=0.3), Gaussian(1), marking=Gaussian(0.7))
    real = evaluate.positions(run.reference, run.estimate, marking_sigma="sigma").real["mean"]
    assert abs(real.value - math.sqrt(math.pi / 2)) < Z * (real.high - real.low) / 4


def test_a_path_is_read_from_beside_the_scenario_and_never_overwritten(cli, tmp_path):
    for name in ("route.csv", "true.csv"):
        (tmp_path / name).write_text("time,x,y\n50,0,0\n60,20,0\n")
    refused = write_logs(cli, tmp_path, "real.sigma = 1\nwalk.path = 'true.csv'")
    assert refused.exit_code == 2
    assert "is an input" in refused.stderr
    assert write_logs(cli, tmp_path, "real.sigma = 1\nwalk.path = 'route.csv'").exit_code == 0
    assert io.read_track(tmp_path / "true.csv").positions[:, 0].tolist() == list(range(0, 20, 2))


def test_the_command_says_when_a_walk_is_missing_or_unused(cli, tmp_path):
    refused = write_logs(cli, tmp_path, "real.sigma = 1")
    assert refused.exit_code == 2
    assert "[walk]" in refused.stderr
    assert "--logs" in cli("simulate", "experiments/drifting-truth.toml", "--trials", 10**4).stderr


def test_the_errors_that_plan_draws_are_those_of_a_campaign():
    rows, system, marking, shift = 20_000, Gaussian(1), Gaussian(0.5), np.array([0.4, -0.3])
    walk = Walk(rows, real_time=-1 / np.log(0.6))
    logs = simulate.campaign(Scenario(system, marking=marking, map=MapError(shift), walk=walk))
    ((drawn,),) = validation_errors(
        [system], marking=marking, shift=shift, rows=rows, runs=1, autocorrelation=0.6, seed=0
    )
    se = 1.25 * np.sqrt(4 / rows)  # no less than that of any of the three moments
    for errors in (drawn, logs.reference.positions - logs.estimate.positions):
        centred = errors - shift
        moments = [centred, centred**2 - 1.25, centred[1:] * centred[:-1] - 0.6]
        assert np.abs([each.mean(axis=0) for each in moments]).max() < 4 * se
