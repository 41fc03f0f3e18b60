"""Studies against quadrature and plain NumPy; their checkpoints, limits and executors."""

import csv
import math
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from truthgap import Gaussian, MapError, Scenario
from truthgap.model import Estimate, InputError
from truthgap.verify import Study, read_study, study

SHIPPED = Path(__file__).parents[2] / "experiments" / "studies"
MARKED = Scenario(Gaussian(1), marking=Gaussian(1))
SMALL = Study(MARKED, sweep={"marking.sigma": [0.3, 0.6, 0.9]}, trials=2000)
RAYLEIGH = {"mean": stats.rayleigh.mean(), "p95": stats.rayleigh.ppf(0.95)}

COLUMNS = {"paper": "error_pct", "rice": "error_pct_exact_rice", "none": "uncorrected_error_pct"}
STATISTICS = {"mean": "mean", "median": "0.5", "p95": "0.95"}
RATIOS = [2.5, 5, math.inf]
DIRECTIONS = {0: "major", 45: "45deg", 90: "minor"}
BIASES = {
    "marking": ("1", "bias"),
    "shift along the bias": ("2", "bias parallel"),
    "shift against it": ("2", "bias opposite"),
}


@pytest.fixture(scope="module")
def quadrature():
    data = os.environ.get("TRUTHGAP_DATA")
    path = Path(data or "", "..", "reference", "broken_assumptions.csv")
    if not (data and path.exists()):
        pytest.skip("needs $TRUTHGAP_DATA/../reference/broken_assumptions.csv")
    with path.open() as file:
        return {
            (row["algorithm"], row["case"], row["statistic"], float(row["v_over_u"])): row
            for row in csv.DictReader(file)
        }


@pytest.mark.parametrize(
    ("name", "sweep", "case_of"),
    [
        (
            "asymmetry-marking",
            {"real.sigma.ratio": [1, *RATIOS]},
            lambda ratio: ("1", f"ratio {ratio}"),
        ),
        (
            "asymmetry",
            {"real.sigma.ratio": RATIOS, "map.shift.direction_deg": list(DIRECTIONS)},
            lambda ratio, angle: ("2", f"ratio {ratio} {DIRECTIONS[angle]}"),
        ),
        ("bias", {"real.bias.length": [0.3]}, lambda _, case: BIASES[case]),
        (
            "heavy-tails",
            {"real.df": [3, 5]},
            lambda df, case: ("1" if case == "marking" else "2", f"t{df}"),
        ),
    ],
    ids=["asymmetry-marking", "asymmetry", "bias", "heavy-tails"],
)
def test_shipped_studies_agree_with_quadrature(quadrature, name, sweep, case_of):
    plan = read_study(SHIPPED / f"{name}.toml")
    if cases := [c for c in plan.sweep.get("case", []) if c["label"] != "shift across it"]:
        sweep = sweep | {"case": cases}
    sweep = sweep | {"v_over_u": [0.3, 0.6, 0.9]}
    result = study(replace(plan, sweep=sweep, trials=200_000, corrections=list(COLUMNS)))
    assert len(result.rows) == 9 * math.prod(map(len, sweep.values()))
    for row in result.rows:
        *place, v_over_u = row.parameters.values()
        known = quadrature[*case_of(*place), STATISTICS[row.statistic], v_over_u]
        expected = float(known[COLUMNS[row.correction]]) / 100
        # The reference is rounded to 1e-5.
        assert row.error.value == pytest.approx(expected, abs=4.5 * row.error.se + 1e-5), row


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("*.toml")), ids=lambda path: path.stem)
def test_each_shipped_study_has_its_figures(path):
    plan = read_study(path)
    with (SHIPPED.parents[1] / "figures" / "studies" / f"{path.stem}.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert {row["correction"] for row in rows} == set(plan.corrections)
    assert len({tuple(row[name] for name in plan.sweep) for row in rows}) == len(plan.cells)


@pytest.mark.parametrize(
    ("settings", "scores"),
    [
        ({"trials": 10_000}, ["real", "validation", "error"]),
        (
            {"sample_size": 5, "repetitions": 500},
            ["bias", "noise", "rmse", "no_answer", "worse_than_none"],
        ),
    ],
    ids=["one long run", "repeated experiments"],
)
def test_standard_errors_match_the_spread_over_seeds(settings, scores):
    seeds, plan = 300, Study(MARKED, corrections=["paper"], **settings)
    runs = [study(replace(plan, seed=seed), threads=1).rows for seed in range(seeds)]
    for rows in zip(*runs, strict=True):
        for name in scores:
            values, errors = np.transpose([(e.value, e.se) for r in rows for e in [vars(r)[name]]])
            ratio = values.std(ddof=1) / np.sqrt(np.mean(errors**2))
            assert ratio == pytest.approx(1, abs=4 / math.sqrt(2 * seeds)), (rows[0], name)


@pytest.mark.parametrize("points", [5, 24])
def test_repeated_experiments_agree_with_numpy(points):
    repetitions = 40_000
    plan = Study(MARKED, statistics=list(RAYLEIGH), sample_size=points, repetitions=repetitions)
    real, marking = np.random.default_rng(1).normal(size=(2, repetitions, points, 2))
    norms = np.linalg.norm(real + marking, axis=-1)
    measured = {"mean": norms.mean(1), "p95": np.quantile(norms, 0.95, axis=1, method="hazen")}
    rows = study(plan, corrections=["paper"]).rows
    assert [row.statistic for row in rows] == list(RAYLEIGH)
    for row in rows:
        u, truth = measured[row.statistic], RAYLEIGH[row.statistic]  # the marking's v, too
        answered = u > truth
        misses = np.sqrt(u[answered] ** 2 - truth**2) / truth - 1
        expected = {
            "bias": misses.mean(),
            "noise": misses.std(),
            "rmse": np.sqrt(np.mean(misses**2)),
            "no_answer": 1 - answered.mean(),
            "worse_than_none": np.sum(abs(misses) > abs(u[answered] / truth - 1)) / repetitions,
        }
        for name, value in expected.items():
            score = getattr(row, name)
            assert score.value == pytest.approx(value, abs=4 * math.sqrt(2) * score.se), name


@pytest.mark.parametrize("confidence", [0.5, 0.95])
def test_coverage_of_an_exact_interval_is_its_confidence(confidence):
    points = 10
    tails = stats.chi2.ppf([(1 + confidence) / 2, (1 - confidence) / 2], 2 * points)

    def chi_square(seen):
        squares = np.sum(seen.errors**2)
        variances = squares / np.array([2 * points, *tails]) - 0.3**2
        return Estimate(*np.sqrt(2 * variances.clip(0)))

    scenario = Scenario(Gaussian(1), marking=Gaussian(0.3))
    plan = Study(scenario, statistics=["rms"], sample_size=points, repetitions=10_000)
    mine, none = study(plan, corrections=[chi_square, "none"]).rows
    assert mine.coverage.value == pytest.approx(confidence, abs=4 * mine.coverage.se)
    assert mine.coverage.se == pytest.approx(math.sqrt(confidence * (1 - confidence) / 1e4), 0.2)
    assert none.coverage is None


def test_bias_is_judged_apart_from_noise():
    plan = Study(MARKED, statistics=["mean"], corrections=["none", "paper"], sample_size=100)
    bias, noise = study(plan).tables()
    assert [line[3] for line in bias.rows] == ["nowhere", "everywhere"]
    # The mean of 100 Rayleigh lengths varies by 5.2%, which Algorithm 1 doubles at this v/u.
    assert float(noise.rows[1][2].rstrip("%")) == pytest.approx(10.5, abs=0.7)


def test_the_same_answer_but_for_rounding_is_not_worse_than_none():
    def rounded(seen):
        return seen.value * (1 + 1e-15)

    plan = Study(MARKED, corrections=[rounded], sample_size=10, repetitions=100)
    assert [row.worse_than_none.value for row in study(plan).rows] == [0, 0, 0]


def test_sobol_points_stand_in_where_they_are_no_less_precise():
    plan = Study(MARKED, corrections=["none"])
    assert plan.total_trials == 2**18
    assert replace(plan, statistics=["p99.9"]).total_trials == 10**6
    plain = study(replace(plan, method="random"))
    for even, random in zip(study(plan).rows, plain.rows, strict=True):
        assert even.error.se < random.error.se
        # Here the two errors share their Sobol points, so their ratio is exact up to rounding.
        assert even.error.value == pytest.approx(math.sqrt(2) - 1, abs=4.5 * even.error.se + 1e-12)


def test_a_correction_that_raises_is_named():
    def divides(seen):
        return seen.value / 0

    with pytest.raises(InputError, match="divides raised ZeroDivisionError"):
        study(SMALL, corrections=[divides])


def stop_after_two_cells(plan, checkpoint):
    def progress(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study(plan, checkpoint=checkpoint, progress=progress, threads=1)


def resumed_after(before, after, tmp_path):
    """How many cells of `before` served `after`, whose numbers must be those of a fresh run."""
    stop_after_two_cells(before, tmp_path / "cells")
    result = study(after, checkpoint=tmp_path / "cells")
    assert result.rows == study(after).rows
    return result.resumed_cells


def test_a_stopped_study_keeps_the_cells_that_still_apply(tmp_path):
    wider = replace(SMALL, title="Wider", sweep={"marking.sigma": [0.1, 0.3, 0.6, 0.9]})
    assert resumed_after(SMALL, wider, tmp_path) == 2
    assert study(wider, checkpoint=tmp_path / "cells").resumed_cells == 4


def test_a_cell_cut_short_is_run_again(tmp_path):
    stop_after_two_cells(SMALL, path := tmp_path / "cells")
    path.write_bytes(path.read_bytes()[:-20])
    result = study(SMALL, checkpoint=path)
    assert (result.resumed_cells, result.rows) == (1, study(SMALL).rows)


FILE = """format = 1
seed = 1
trials = 2000
statistics = ["mean"]
assumed_marking = 1.0
corrections = ["paper", "mine.py:shrink"]
[scenario]
real.sigma = 1
[sweep]
marking.sigma = [0.3, 0.6, 0.9]
"""
MINE = "FACTOR = 0.75\ndef shrink(seen):\n    return FACTOR * seen.value\n"


@pytest.mark.parametrize(
    ("old", "new", "resumed"),
    [
        ("format", "# a comment\nformat", 2),
        ("seed = 1", "seed = 2", 0),
        ("2000", "2001", 0),
        ("trials", "sample_size = 5\ntrials", 0),
        ("trials", "v_over_u = 0.5\ntrials", 0),
        ("mean", "p95", 0),
        ("1.0", "1.1", 0),
        ("paper", "exact", 0),
        ("real.sigma = 1", "real.sigma = 1.000000001", 0),
        ("real.sigma = 1", "real.sigma = 1\nmap.shift = [1, 0]", 0),
        ("0.75", "0.5", 0),
    ],
)
def test_changed_files_reuse_no_stale_cell(tmp_path, old, new, resumed):
    def plan(new):
        (tmp_path / "mine.py").write_text(MINE.replace(old, new))
        (tmp_path / "study.toml").write_text(FILE.replace(old, new))
        return read_study(tmp_path / "study.toml")

    assert resumed_after(plan(old), plan(new), tmp_path) == resumed


@pytest.mark.parametrize(
    "source",
    [
        "def mine(seen): return {} * seen.value",
        "def mine(seen, k={}): return k * seen.value",
        "def mine(seen, *, k={}): return k * seen.value",
        "K = {}\ndef mine(seen): return K * seen.value",
        "def k(): return {}\ndef mine(seen): return k() * seen.value",
        "mine = (lambda k: lambda seen: k * seen.value)({})",
        "K = {}\ndef mine(seen): return sum(K * u for u in [seen.value])",
        "import numpy\nT = [numpy.ones(2000)]\nT[0][999] = {}\n"
        "def mine(seen): return T[0][999] * seen.value",
        "from dataclasses import dataclass\n@dataclass\nclass Mine:\n"
        "    def __call__(self, seen): return {} * seen.value\nmine = Mine()",
        "class Settings: k = {}\ndef mine(seen): return Settings.k * seen.value",
    ],
    ids=[
        "constant",
        "default",
        "keyword",
        "global",
        "helper",
        "closure",
        "global in a generator",
        "array in a list",
        "callable object",
        "class attribute",
    ],
)
def test_a_changed_function_reuses_no_stale_cell(tmp_path, source):
    def plan(factor):
        exec(source.format(factor), names := {"__name__": __name__})
        return replace(SMALL, corrections=[names["mine"]])

    assert resumed_after(plan(0.75), plan(0.5), tmp_path) == 0


def test_an_unchanged_function_resumes(tmp_path):
    def plan():
        return replace(SMALL, corrections=[lambda seen: np.sqrt(0.5) * seen.value])

    assert resumed_after(plan(), plan(), tmp_path) == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sweep": {"real.sigma": range(1, 301), "marking.sigma": range(300)}}, "90,000 cells"),
        ({"sweep": {"real.sigma": {"from": 1, "to": 2, "steps": 10**9}}}, "steps"),
        ({"sweep": {"real.sigma": [1, 2]}, "trials": 10**12}, "limit is 1e"),
        ({"sample_size": 10**6 + 1}, "sample_size"),
        ({"sample_size": 5, "repetitions": 10**7 + 1}, "repetitions"),
        ({"v_over_u": 1}, "v_over_u"),
        ({"tolerance": 4}, "0.04 is 4%"),
        ({"corrections": ["papper"]}, "unknown correction 'papper'"),
        ({"sweep": {"real.sgima": [1, 2]}}, "sgima"),
    ],
)
def test_limits_and_slips_are_refused_before_any_work(settings, message):
    with pytest.raises(InputError, match=message):
        Study(MARKED, **settings)


def test_threads_and_processes_give_the_same_numbers():
    scenario = replace(MARKED, map=MapError(shift=(0.5, 0)))
    # One cell is split among the threads; several are shared out whole.
    plans = [
        Study(scenario, corrections=["none", "paper"], sweep=sweep, **size)
        for sweep in ({}, {"marking.sigma": [0.3, 0.6, 0.9]})
        for size in ({"trials": 600_000}, {"sample_size": 24, "repetitions": 20_000})
    ]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for plan in plans:
            rows = study(plan, threads=1).rows
            assert study(plan, threads=2).rows == rows
            assert study(plan, threads=7).rows == rows
            assert study(plan, executor=pool).rows == rows


def test_a_scenario_is_not_a_study():
    with pytest.raises(InputError, match="must be a Study"):
        study(Scenario(Gaussian(1)))
