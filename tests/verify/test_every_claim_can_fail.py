"""Proof that every claim can fail: a planted fault for each, in the code that it checks."""

from dataclasses import replace
from functools import partial
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from truthgap import Estimate, analytic, evaluate, metrics, verify
from truthgap.analytic import paper, rice
from truthgap.evaluate import positions
from truthgap.simulate.sampler import Sampler
from truthgap.verify import runner

CLAIMS = [claim.id for group in runner.GROUPS.values() for claim in group]

# A fault is an owner, the name of its function, and what to call in its place. That is given the
# healthy function first.


def times(factor):
    return lambda healthy, *args, **options: np.multiply(factor, healthy(*args, **options))


def misread(option, factor):
    def faulty(healthy, *args, **options):
        return healthy(*args, **options | {option: factor * options[option]})

    return faulty


def in_positions(faulty):
    return evaluate, "positions", lambda healthy, *args, **options: faulty(*args, **options)


def misfit(healthy, *args):
    fit = healthy(*args)
    return fit._replace(alpha=1.02 * fit.alpha)


def square_the_correlation(healthy, self):
    return healthy(self._replace(marking_correlation=self.marking_correlation**2))


def mispredict(healthy, scenario, **options):
    return healthy(replace(scenario, real=scenario.real.scaled(1.001)), **options)


def find_a_later_delay(healthy, *args, **options):
    result = healthy(*args, **options)
    return replace(result, delay=Estimate.normal(1.03 * result.delay.value, result.delay.se or 0))


def calibrate_in_other_units(healthy, marks, **options):
    return healthy(1.25 * marks, **options)


def claim_18_percent(calls, healthy, systems, **options):
    """Call the first system better in 18% of the cases, and wherever it clearly is."""
    first, second = (np.linalg.norm(each.vectors, axis=1).mean() for each in systems.values())
    is_better = next(calls) * 18 % 100 < 18 or second > 1.2 * first
    return SimpleNamespace(contrasts=[SimpleNamespace(verdict="better" if is_better else "")])


def allow_more_distortion(healthy, *args, **options):
    return healthy(*args, distortion=0.055, **options)


def plan_points(factor):
    def faulty(healthy, *args, **options):
        plan = healthy(*args, **options)
        need = replace(plan.requirement, points=round(factor * plan.requirement.points))
        return replace(plan, requirement=need)

    return faulty


def use_algorithm_1(reference, estimate, **options):
    result = positions(reference, estimate, **options)
    return replace(result, real=result.paper)


def take_marks_as_independent(*logs, **options):
    return positions(*logs, **options | {"marking_time": 0})


def shuffle_sigmas(reference, estimate, marking_sigma, **options):
    shuffled = np.random.default_rng(0).permutation(marking_sigma)
    return positions(reference, estimate, marking_sigma=shuffled, **options)


def drop_blunders(reference, estimate, **options):
    kept = np.linalg.norm(reference.positions - estimate.positions, axis=1) < 30
    return positions(reference.positions[kept], estimate.positions[kept], **options)


def take_rows_as_independent(errors, **options):
    shuffled = np.random.default_rng(0).permutation(errors.vectors)
    return positions(evaluate.Errors(shuffled), **options)


def leave_the_warp_in(reference, estimate, truth_error, **options):
    return positions(reference, estimate, truth_error=replace(truth_error, warp=None), **options)


def trust_the_lines(reference, estimate, **options):
    return positions(evaluate.Errors(reference.positions - estimate.positions), **options)


PREDICTIONS = ("exact-norm", "heavy-tails", "mixtures", "correlated-marking", "map-scale")
FAULTS = {
    "rayleigh-rice": (rice, "mean", times(1.001)),
    "algorithm-1": (paper, "algorithm_1", times(1.001)),
    "theorem-1": (paper, "theorem_1", times(1.01)),
    "theorem-2": (paper, "theorem_2", times(1.001)),
    "theorem-2-under-shift": (rice, "quantile", lambda healthy, q, *rest: healthy(0.99 * q, *rest)),
    "tail-twice-mean": (paper, "theorem_2", times(1.001)),
    "table-1": (paper, "fit_table_1", misfit),
    "table-2": (paper, "gamma", times(1.001)),
    "algorithm-2": (paper, "algorithm_2", times(1.001)),
    "algorithm-2-any-quantile": (paper, "fit_table_1", misfit),
    "example": (paper, "algorithm_1", times(1.001)),
    "theorem-3": (rice, "statistic", lambda healthy, name, v, s: healthy(name, 1.2 * v, s)),
    "theorem-3-thresholds": (paper, "v_over_u", times(0.999)),
    "sobol-points": (Sampler, "_with_one_noise", square_the_correlation),
    **dict.fromkeys(PREDICTIONS, (analytic, "predict", mispredict)),
    "far-tails": (analytic, "predict", mispredict),
    "gaussian-site": (paper, "algorithm_1", times(1.001)),
    "exact-correction": (
        analytic,
        "correct",
        lambda healthy, u, **rest: healthy(1.001 * u, **rest),
    ),
    "values-noise": (metrics, "values", misread("reference_sigma", 1.03)),
    "values-delay": (metrics, "values", find_a_later_delay),
    "event-jitter": (metrics, "events", misread("jitter_sigma", 0.85)),
    "event-delay": (metrics, "events", find_a_later_delay),
    "event-base-rate": (metrics, "events", misread("base_rate", 1.2)),
    "label-noise": (metrics, "roc", misread("wrong_positives", 0.9)),
    "deconvolution": in_positions(use_algorithm_1),
    "lingering-truth": in_positions(take_marks_as_independent),
    "row-sigmas": in_positions(shuffle_sigmas),
    "blunders": in_positions(drop_blunders),
    "slow-drift": in_positions(take_rows_as_independent),
    "warped-map": in_positions(leave_the_warp_in),
    "landmarks": in_positions(trust_the_lines),
    "calibration": (evaluate, "calibrate", calibrate_in_other_units),
    "compare-verdicts": (evaluate, "compare", partial(claim_18_percent, count())),
    "plan-distortion": (evaluate, "plan", allow_more_distortion),
    "plan-power": (evaluate, "plan", plan_points(10)),
}


def run_with_fault(monkeypatch, claim, owner, name, faulty):
    """Use the fewest trials, at which the healthy code is tested to pass."""
    healthy = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **options: faulty(healthy, *args, **options))
    return verify.claims(only=claim, trials=runner.MIN_TRIALS, seed=1)[claim]


def missed(result):
    return [each.name for each in result.comparisons if each.verdict in ("approximate", "fails")]


@pytest.mark.parametrize("claim", CLAIMS)
def test_a_planted_fault_is_caught(monkeypatch, claim):
    assert claim in FAULTS, "every claim needs a planted fault"
    result = run_with_fault(monkeypatch, claim, *FAULTS[claim])
    assert not result.passed, result
    if not result.source:
        assert missed(result), "it was only left open"
        assert all(each.observed != 0 for each in result.comparisons), "it was only refused"
    if claim == "compare-verdicts":
        assert "false claims, 200 independent" in missed(result)[0]


def test_a_plan_of_too_few_points_is_caught(monkeypatch):
    result = run_with_fault(monkeypatch, "plan-power", evaluate, "plan", plan_points(1 / 3))
    assert result.verdict == "fails"


def test_intervals_that_ignore_a_slow_truth_are_caught(monkeypatch):
    def faulty(*logs, **options):
        if options.get("intervals", True):
            return take_rows_as_independent(*logs, **options | {"marking_time": 0})
        return positions(*logs, **options)

    claim = run_with_fault(monkeypatch, "lingering-truth", *in_positions(faulty))
    assert claim.verdict == "fails"
    assert claim.largest_deviation_at.startswith("coverage, slow")
