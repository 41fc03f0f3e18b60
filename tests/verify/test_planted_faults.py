"""Proof that `verify` can fail: a small fault, either way, in each formula, constant and sampler.

It is 0.2%, and a tenth of that where simulation must catch it.
"""

from dataclasses import replace

import pytest

from truthgap import Gaussian, analytic, verify
from truthgap.analytic import paper, rice
from truthgap.verify.runner import MIN_TRIALS

pytestmark = pytest.mark.parametrize("factor", [0.998, 1.002])


def plant(monkeypatch, module, name, factor, part=None):
    """Scale what a function returns, or one part of the tuple it returns."""
    healthy = getattr(module, name)

    def faulty(*args, **kwargs):
        value = healthy(*args, **kwargs)
        return value * factor if part is None else scaled(value, part, factor)

    monkeypatch.setattr(module, name, faulty)


def scaled(values, part, factor):
    changed = [value * factor if i == part else value for i, value in enumerate(values)]
    return getattr(values, "_make", tuple)(changed)


def tenth_of(factor):
    return 1 + (factor - 1) / 10


def caught_by_simulation(claim):
    result = verify.claims(only=claim)
    return not result.passed and any(
        c.se and c.verdict in ("approximate", "fails") for c in result[claim].comparisons
    )


def caught(claim):
    """Exact evidence needs no trials, and the same run without a fault is tested to pass."""
    return not verify.claims(only=claim, trials=MIN_TRIALS, seed=1).passed


@pytest.mark.parametrize(
    ("module", "name", "part", "claim"),
    [
        (rice, "mean", None, "rayleigh-rice"),
        (rice, "quantile", None, "rayleigh-rice"),
        (rice, "cdf", None, "rayleigh-rice"),
        (paper, "algorithm_1", None, "algorithm-1"),
        (paper, "theorem_2", 0, "theorem-2"),
        (paper, "theorem_2", 1, "theorem-2"),
    ],
)
def test_simulation_catches_a_faulty_equality(monkeypatch, factor, module, name, part, claim):
    plant(monkeypatch, module, name, tenth_of(factor), part)
    assert caught_by_simulation(claim)


def test_simulation_catches_a_faulty_prediction(monkeypatch, factor):
    healthy = analytic.predict

    def faulty(scenario, **options):
        return healthy(replace(scenario, real=scenario.real.scaled(tenth_of(factor))), **options)

    monkeypatch.setattr(analytic, "predict", faulty)
    for claim in ("exact-norm", "heavy-tails", "mixtures", "correlated-marking", "map-scale"):
        assert caught_by_simulation(claim)


def test_simulation_catches_a_faulty_correction(monkeypatch, factor):
    healthy = analytic.correct
    monkeypatch.setattr(
        analytic, "correct", lambda u, **options: healthy(u * tenth_of(factor), **options)
    )
    assert caught_by_simulation("exact-correction")


def test_simulation_catches_a_sampler_of_the_wrong_scale(monkeypatch, factor):
    healthy = Gaussian.factor.fget
    monkeypatch.setattr(Gaussian, "factor", property(lambda self: tenth_of(factor) * healthy(self)))
    assert caught_by_simulation("table-2")
    assert caught_by_simulation("rayleigh-rice")


@pytest.mark.parametrize(
    ("module", "name", "part", "claim"),
    [
        (rice, "pdf", None, "rayleigh-rice"),
        (rice, "sf", None, "rayleigh-rice"),
        (rice, "rms", None, "rayleigh-rice"),
        (paper, "theorem_1", 0, "theorem-1"),
        (paper, "theorem_1", 1, "theorem-1"),
        (paper, "gamma", None, "table-2"),
        (paper, "delta", None, "table-1"),
        (paper, "fit_table_1", 0, "table-1"),
        (paper, "fit_table_1", 1, "table-1"),
        (paper, "fit_table_1", 2, "table-1"),
        (paper, "algorithm_2", None, "algorithm-2"),
        (paper, "algorithm_2", None, "example"),
        (paper, "f", None, "algorithm-2"),
        (paper, "bracket", 0, "algorithm-2"),
        (paper, "bracket", 1, "algorithm-2"),
        (paper, "g", None, "theorem-3-thresholds"),
        (paper, "lambda_star", None, "theorem-3-thresholds"),
        (paper, "v_over_u", None, "theorem-3-thresholds"),
    ],
)
def test_identities_and_pins_catch_a_faulty_formula(monkeypatch, factor, module, name, part, claim):
    plant(monkeypatch, module, name, factor, part)
    assert caught(claim)


@pytest.mark.parametrize("name", ["mean", "median", "p95"])
@pytest.mark.parametrize("part", [0, 1, 2])
def test_a_misprint_in_table_1_is_caught(monkeypatch, factor, name, part):
    monkeypatch.setitem(paper.TABLE_1, name, scaled(paper.TABLE_1[name], part, factor))
    assert caught("table-1")


@pytest.mark.parametrize("name", ["mean", "median", "p95"])
def test_a_misprint_in_table_2_is_caught(monkeypatch, factor, name):
    monkeypatch.setitem(paper.TABLE_2, name, factor * paper.TABLE_2[name])
    assert caught("table-2")


@pytest.mark.parametrize("part", [0, 1])
def test_a_misprint_in_theorem_2_is_caught(monkeypatch, factor, part):
    monkeypatch.setattr(paper, "THEOREM_2", scaled(paper.THEOREM_2, part, factor))
    assert caught("theorem-2")
