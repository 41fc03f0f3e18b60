"""Sensitivity against indices that are known, and the search against a grid of exact errors."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from truthgap import Gaussian, MapError, Scenario, StudentT, Walk, analytic, io
from truthgap.analytic import paper
from truthgap.io.stored import write_scenario
from truthgap.model import Drift, InputError
from truthgap.verify import Study, sensitivity, study, worst_case
from truthgap.verify.studies.effects import REPLICATES, saltelli_design, sobol_indices
from truthgap.verify.studies.ranges import Ranges, fresh_seeds, penalised_error

MARKED = Scenario(Gaussian(1), marking=Gaussian(1))
QUICK = {"statistics": ["rms"], "corrections": ["none"], "trials": 20_000}


def test_the_intervals_hold_the_indices_of_ishigamis_function():
    first, second, joint = (1 + 0.1 * math.pi**4 / 5) ** 2 / 2, 49 / 8, 0.08 * math.pi**8 / 225
    known = np.array([first, second, 0, first + joint, second, joint]) / (first + second + joint)
    covered, found = [], []
    for seed in range(60):
        x, y, z = math.pi * (2 * saltelli_design(3, 64, fresh_seeds(seed, REPLICATES)).T - 1)
        main, total = sobol_indices((np.sin(x) * (1 + 0.1 * z**4) + 7 * np.sin(y) ** 2).T)
        covered += [e.low <= k <= e.high for e, k in zip(main + total, known, strict=True)]
        found.append([e.value for e in main + total])
    assert np.mean(covered) == pytest.approx(0.95, abs=3 * math.sqrt(0.95 * 0.05 / len(covered)))
    misses = abs(np.mean(found, 0) - known) / stats.sem(found)
    assert (misses[known > 0] < 4).all()  # An estimate is clipped at 0.


def test_a_study_has_the_effects_of_its_exact_errors():
    sweep = {"assumed_marking": [1, 2], "real.sigma": [1, 2], "marking.sigma": [0.5, 2]}
    (ranking,) = sensitivity(Study(MARKED, sweep=sweep, **QUICK), samples=128, threads=1).rankings
    middles = (np.arange(200) + 0.5) / 200
    errors = np.hypot(1, (0.5 + 1.5 * middles)[:, None] / (1 + middles)) - 1
    marking, real = errors.mean(1).var() / errors.var(), errors.mean(0).var() / errors.var()
    known = {"marking.sigma": (marking, 1 - real), "real.sigma": (real, 1 - marking)}
    assert [effect.parameter for effect in ranking.effects] == [*known, "assumed_marking"]
    critical_value = stats.t.isf(1e-3 / 2, REPLICATES - 1)
    for effect in ranking.effects:
        main, total = known.get(effect.parameter, (0, 0))
        assert effect.main.value == pytest.approx(main, abs=critical_value * effect.main.se)
        assert effect.total.value == pytest.approx(total, abs=critical_value * effect.total.se)


def test_no_answer_counts_and_noise_is_not_ranked():
    def fussy(seen):
        return None if seen.marking.sigma[0] > 0.75 else paper_rms(seen)

    def paper_rms(seen):
        return math.sqrt(seen.value**2 - 2 * seen.marking.sigma[0] ** 2)

    plan = Study(MARKED, sweep={"marking.sigma": [0.5, 1]}, **QUICK)
    plan = replace(plan, corrections=[fussy, paper_rms])
    partly, exact = sensitivity(plan, samples=128, threads=1).rankings
    assert (partly.no_answer, partly.mean) == pytest.approx((0.5, -0.5), abs=0.01)
    assert "no answer 50% of the time" in str(partly.table())
    assert not exact.effects
    assert "Monte Carlo error" in exact.reason

    result = worst_case(plan, corrections=[fussy], threads=1)
    assert result.cases[0].confirmed.parameters["marking.sigma"] > 0.75
    assert result.tables()[0].rows[0][2] == "no answer"


def test_experiments_without_an_answer_add_to_the_rmse():
    def every_other(seen):
        return math.sqrt(2) if seen.errors[0, 0] > 0 else None  # exact, or nothing

    plan = Study(MARKED, statistics=["rms"], corrections=[every_other], sample_size=2)
    error = penalised_error(study(plan).rows[0])
    assert error.value == pytest.approx(math.sqrt(0.5), abs=4 * error.se)


def test_the_search_does_as_well_as_a_grid_of_exact_errors():
    def exact_error(scenario):
        known = analytic.predict(scenario, statistics="p95")
        shift = math.hypot(*scenario.map.shift)
        corrected = paper.both_algorithms(np.array([known.validation["p95"]]), 0, shift, "p95")
        return corrected[0] / known.real["p95"] - 1

    # The peak lies inside the range of directions, whose ends have a peak of the other sign.
    sweep = {"real.sigma.ratio": [1, 4], "map.shift.direction_deg": [0, 150]}
    scenario = Scenario(Gaussian(1), map=MapError(shift=(1.5, 0)))
    plan = Study(scenario, sweep=sweep, statistics=["p95"], corrections=["paper"], trials=10**5)
    grid = []
    for ratio, angle in itertools.product(np.linspace(1, 4, 7), np.radians(range(0, 151, 10))):
        sigma = np.array([ratio, 1]) * math.sqrt(2 / (ratio**2 + 1))
        shift = MapError(shift=(1.5 * math.cos(angle), 1.5 * math.sin(angle)))
        grid.append(exact_error(Scenario(Gaussian(sigma), map=shift)))

    (case,) = worst_case(plan, threads=1).cases
    assert exact_error(case.scenario) == pytest.approx(max(grid, key=abs), abs=2 * case.error.se)
    assert case.error.value == pytest.approx(exact_error(case.scenario), abs=4 * case.error.se)
    assert case.confirmed.real != case.found.real


def test_the_search_finds_a_peak_between_the_points_of_the_grid(tmp_path):
    def peaked(seen):
        return seen.value * (1 + 5 * math.exp(-(((seen.marking.sigma[0] - 0.037) / 0.01) ** 2)))

    sweep = {
        "marking.sigma": [0.01, 0.1],
        "case": [{"label": "a"}, {"label": "b", "real.sigma": 2}],
    }
    plan = Study(MARKED, sweep=sweep, statistics=["rms"], corrections=[peaked], trials=1000)
    result = worst_case(plan, threads=1, checkpoint=tmp_path / "cells")
    assert result.cases[0].scenario.marking.sigma[0] == pytest.approx(0.037, abs=0.09 / 256)
    again = worst_case(plan, threads=2, checkpoint=tmp_path / "cells")
    assert again.resumed_cells > len(result.searched)
    assert again.cases == result.cases


def test_counts_and_labels_keep_to_their_values():
    sweep = {"sample_size": [10, 20], "real.sigma.ratio": [1, math.inf], "marking.sigma": [3, 1]}
    assert str(Ranges(Study(MARKED, sweep=sweep))) == (
        "sample_size among 10, 20; real.sigma.ratio among 1, inf; marking.sigma from 1 to 3"
    )


@pytest.mark.parametrize(
    ("sweep", "message"), [({}, "no ranges"), ({"real.sigma": [0, 1]}, "is zero or does not exist")]
)
def test_what_cannot_be_searched_is_refused(sweep, message):
    with pytest.raises(InputError, match=message):
        worst_case(Study(MARKED, sweep=sweep, **QUICK), threads=1)


def test_a_scenario_reads_back_from_its_file(tmp_path):
    walk = Walk(duration=60, real_drift=[Drift(Gaussian(1), 10)])
    scenario = Scenario(StudentT(df=3, scale=1 / 3), map=MapError(shift=(1, 2)), walk=walk)
    write_scenario(tmp_path / "s.toml", scenario, "two\nlines")
    assert io.read_scenario(tmp_path / "s.toml") == scenario
