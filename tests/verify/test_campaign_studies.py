"""Studies of whole campaigns, against theory and against a plain loop over `evaluate`."""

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
    simulate,
    verify,
)
from truthgap.verify import Study, read_study, study

MARKED = Scenario(Gaussian(1), marking=Gaussian(1), walk=Walk(100))
FILE = """
repetitions = 1000
statistics = ["mean"]
[scenario]
real.sigma = 1
walk.duration = 50
[sweep]
"""


def small(scenario=MARKED, **settings):
    return Study(scenario, **{"repetitions": 10, "statistics": ["mean"], **settings})


def with_walk(**settings):
    return replace(MARKED, walk=Walk(100, **settings))


def calls_of(monkeypatch, name, plan):
    """Run a study, and return the arguments of each of its calls of a function of `evaluate`."""
    calls, real = [], getattr(evaluate, name)

    def spy(*arguments, **options):
        calls.append((arguments, options))
        return real(*arguments, **options)

    monkeypatch.setattr(evaluate, name, spy)
    study(plan)
    return calls


def test_the_scores_are_those_of_a_plain_loop():
    scenario, count, real = with_walk(marking_time=3), 12, stats.rayleigh.mean()
    answers, own = [], []
    for seed in np.random.SeedSequence(0).generate_state(count, np.uint64).tolist():
        logs = simulate.campaign(scenario, seed=seed)
        options = {"marking": Gaussian(1), "marking_time": 3, "statistics": "mean"}
        mean = evaluate.positions(logs.reference, logs.estimate, **options).real["mean"]
        answers.append((math.nan if mean.value is None else mean.value, mean.low, mean.high))
        own.append(np.linalg.norm(logs.true.positions - logs.estimate.positions, axis=1).mean())
    values, low, high = np.transpose(answers)

    plan = small(scenario, repetitions=count, stated="marking, marking_time")
    none, paper, row = study(plan).rows
    assert (none.correction, paper.coverage, row.told_apart) == ("none", None, None)
    assert row.bias.value == pytest.approx(np.nanmean(values - own) / real)
    assert row.coverage.value == pytest.approx(np.mean((low <= real) & (real <= high)))
    assert row.no_answer.value == pytest.approx(np.isnan(values).mean())
    spread = np.ptp(np.nanquantile(values, [0.025, 0.975]))
    assert row.width_over_range.value == pytest.approx(np.mean(high - low) / spread)
    assert none.bias.value == pytest.approx(math.sqrt(2) - 1, abs=4.5 * none.bias.se)


def test_the_population_has_the_drifts_and_blunders():
    walk = Walk(50, real_drift=Drift(Gaussian(2), 1e12), blunder=Gaussian(20), blunder_share=0.05)
    plan = small(Scenario(Gaussian(1), walk=walk), statistics=["mean", "rms"], trials=100_000)
    mean, rms = study(plan, corrections=["evaluate"]).rows
    expected = stats.rayleigh.mean() * (0.95 * math.sqrt(5) + 0.05 * math.sqrt(405))
    assert mean.real.value == pytest.approx(expected, abs=4.5 * mean.real.se)
    assert rms.real.value == pytest.approx(math.sqrt(2 * 25), abs=4.5 * rms.real.se)
    assert rms.bias.value == pytest.approx(
        0, abs=1e-9
    )  # An exact truth shows each one's own errors.


def test_a_statistic_that_the_population_lacks_is_not_scored():
    scenario = with_walk(real_drift=Drift(StudentT(df=2, scale=1), 5))
    result = study(small(scenario, statistics=["rms"], trials=10_000, stated="nothing"))
    assert [(row.real.value, row.bias.value, row.coverage) for row in result.rows] == [
        (None,) * 3
    ] * 3
    assert "rms" in repr(result)


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ("nothing", set()),
        ("marking, map", {"marking", "map"}),
        (["sigma", "marking_time"], {"marking_sigma", "marking_time"}),
        ("calibration time_offset", {"truth_error", "time_offset"}),
    ],
)
def test_evaluate_is_told_only_what_is_stated(monkeypatch, stated, expected):
    walk = Walk(20, sigma_spread=0.05, time_offset=0.01)
    scenario = replace(MARKED, marking=Gaussian(0.1), map=MapError((1, 0)), walk=walk)
    (reference, _), options = calls_of(monkeypatch, "positions", small(scenario, stated=stated))[0]
    assert reference.sigma is None
    assert options.keys() - {"statistics", "intervals", "axes"} == expected


def test_control_points_lie_under_the_warp_that_the_room_has():
    walk = Walk(30, warp_sigma=1, warp_length=40)
    scenario = Scenario(
        Gaussian(0.3), marking=Gaussian(0.02), site=Site.rectangle(60, 60), walk=walk
    )
    plan = small(scenario, stated="calibration", room=[5, 5], corrections=["none", "evaluate"])
    none, corrected = study(plan).rows
    assert none.bias.value > 1
    assert corrected.bias.value == pytest.approx(0, abs=4.5 * corrected.bias.se)
    assert corrected.bias.se < 0.02


def test_the_walk_keeps_to_a_room_that_moves(monkeypatch):
    plan = small(Scenario(Gaussian(1), walk=Walk(100)), room=[4, 2])
    paths = [arguments[0].positions for arguments, _ in calls_of(monkeypatch, "positions", plan)]
    assert (np.ptp(paths, axis=1) <= [4, 2]).all()
    assert (np.ptp(np.mean(paths, axis=1), axis=0) > 10).all()


def test_joined_marks_bend_only_at_the_waypoints(monkeypatch):
    plan = small(with_walk(waypoints=6), join_marks=True, stated="nothing")
    (reference, _), _ = calls_of(monkeypatch, "positions", plan)[0]
    bends = np.abs(np.diff(reference.positions, 2, axis=0)).max(axis=1) > 1e-9
    assert (len(reference.positions), bends.sum()) == (100, 4)


def test_compare_is_fooled_by_errors_that_last_all_the_run():
    plan = small(
        Scenario(Gaussian(0.1), walk=Walk(50)),
        sweep={
            "case": [{"label": "a"}, {"label": "b", "walk.real_drift": {"sigma": 1, "time": 1e12}}]
        },
        compare=True,
        corrections=["evaluate"],
        trials=10_000,
    )
    independent, lasting = study(plan).rows
    assert independent.told_apart.value <= 0.3 < 0.7 <= lasting.told_apart.value


@pytest.mark.parametrize("dim", [1, 3])
def test_all_axes_are_scored(dim):
    walk = Walk(30)
    scenario = Scenario(Gaussian(1, dim=dim), map=MapError([2] * dim), walk=walk)
    (row,) = study(small(scenario, stated="calibration", corrections=["evaluate"])).rows
    assert (row.no_answer.value, row.rmse.value) == pytest.approx((0, 0), abs=1e-6)


def test_refused_logs_count_as_no_value_and_say_why():
    scenario = Scenario(Gaussian(0.01), walk=Walk(200, time_offset=5))
    result = study(
        small(scenario, sweep={"stated": ["nothing", "time_offset"]}, corrections=["none"])
    )
    assert [row.no_answer.value for row in result.rows] == [1, 0]
    assert "stated = nothing: 10 campaigns were refused" in repr(result)


def test_every_part_of_a_walk_can_be_swept():
    sweep = {
        "walk.real_drift.time": [7],
        "walk.real_drift.1.sigma": [3],
        "walk.marking_drift": [{"model": "student-t", "df": 3, "scale": 1, "time": 2}],
        "walk.lever_arm.y": [0.5],
        "walk.estimate_rate": [5],
    }
    ((_, cell),) = small(with_walk(real_drift=Drift(Gaussian(1), 1)), sweep=sweep).cells
    assert cell.scenario.walk == Walk(
        100,
        real_drift=Drift(Gaussian(3), 7),
        marking_drift=Drift(StudentT(df=3, scale=1), 2),
        lever_arm=[0, 0.5],
        estimate_rate=5,
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sample_size": 10}, "sample_size does not go with"),
        ({"scenario": Scenario(Gaussian(1)), "compare": True}, "compare needs a scenario"),
        ({"corrections": ["exact"]}, "the corrections can be"),
        ({"stated": "marks"}, "stated must be"),
        ({"stated": "sigma"}, "needs a walk with a sigma_spread"),
        ({"stated": "map, calibration"}, "not both"),
        ({"stated": "marking_time"}, "needs marking"),
        ({"stated": "nothing", "assumed_marking": 2}, "assumed_marking needs"),
        ({"room": [60, 1]}, "must fit"),
        ({"compare": "yes"}, "true or false"),
        ({"scenario": replace(MARKED, marking_correlation=0.5), "compare": True}, "systems differ"),
    ],
)
def test_a_setting_that_cannot_be_met_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        small(**settings)


def test_a_checkpoint_keeps_cells_of_the_same_statement_only(tmp_path):
    plan = small(Scenario(Gaussian(1), walk=Walk(20)), sweep={"stated": ["map"]})
    first = study(plan, checkpoint=tmp_path / "c")
    second = study(replace(plan, sweep={"stated": ["map", "nothing"]}), checkpoint=tmp_path / "c")
    assert (second.resumed_cells, second.rows[:3]) == (1, first.rows)


@pytest.mark.parametrize(
    ("sweep", "threads"),
    [('stated = ["nothing", "map"]', 2), ("walk.real_time = [0, 2]", 1)],
    ids=["a chart, in processes", "lines"],
)
def test_stress_gives_the_numbers_of_one_thread(cli, tmp_path, sweep, threads):
    (file := tmp_path / "s.toml").write_text(FILE + sweep)
    ran = cli("stress", file, "--out", tmp_path, "--repetitions", 10, "--threads", threads)
    assert ran.exit_code == 0
    assert (tmp_path / "s.png").exists()
    expected = study(replace(read_study(file), repetitions=10), threads=1)
    written = np.genfromtxt(tmp_path / "s.csv", delimiter=",", names=True)["no_answer"]
    assert written.tolist() == [row.no_answer.value for row in expected.rows]
    assert f"{expected.rows[0].width_over_range.value:.2f}" in ran.stdout


def test_stress_reads_the_walks_path_and_does_not_write_over_it(cli, tmp_path):
    (tmp_path / "s.csv").write_text("time_s,x,y\n0,0,0\n30,40,0\n")
    (tmp_path / "s.toml").write_text('[scenario]\nreal.sigma = 1\nwalk.path = "s.csv"')
    assert read_study(tmp_path / "s.toml").scenario.walk.duration == 30
    assert cli("stress", tmp_path / "s.toml", "--out", tmp_path).exit_code == 2


def test_verify_says_that_it_leaves_a_walk_out():
    result = verify.claims(MARKED, only="algorithm-1", trials=100_000)
    assert "walk is left out" in repr(result)
