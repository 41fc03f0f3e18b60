"""`evaluate.positions` against the clean errors that its synthetic input was made from."""

import json
import math
import os
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from truthgap import (
    Empirical,
    Errors,
    Gaussian,
    InputError,
    MapError,
    Mixture,
    Scenario,
    StudentT,
    TruthError,
    evaluate,
    io,
    simulate,
    verify,
)
from truthgap.model import Track

STUDIES = Path(__file__).parents[2] / "experiments/studies"


def headline(vectors, offsets=0):
    norms = np.linalg.norm(vectors, axis=1) + offsets
    return np.array([norms.mean(), *np.quantile(norms, [0.5, 0.95], method="hazen")])


def values(figures):
    return np.array([each.value for each in figures.values()])


def campaign(real, marking=None, *, count=2000, seed=0):
    """True positions, marked ones, estimates, and the real errors."""
    draws = simulate.draw(Scenario(real, marking=marking), trials=count, seed=seed)
    true = np.random.default_rng(seed).uniform(0, 100, (count, real.dim))
    return true, true + draws.marking, true - draws.real, draws.real


def assert_recovers(trial, seeds=12):
    """`trial(seed)` gives a result and the clean figures. The mean miss is within 1.5%, give or
    take its standard error, where no correction is at least 5% off."""
    pairs = [trial(seed) for seed in range(seeds)]
    misses = np.array([values(result.real) / clean - 1 for result, clean in pairs])
    uncorrected = np.mean([values(result.validation) / clean - 1 for result, clean in pairs], 0)
    assert uncorrected.max() > 0.05
    assert (np.abs(misses.mean(axis=0)) < 0.015 + 3 * stats.sem(misses)).all(), misses.mean(axis=0)


@pytest.mark.parametrize(
    ("real", "marking"),
    [
        (Gaussian(1), Gaussian(0.8)),
        (StudentT(df=3, scale=1), Gaussian(1)),
        (Gaussian((2.5, 1), bias=(1, 0)), Gaussian(1)),
        (Gaussian((2.5, 0.5)), Gaussian((0.3, 1))),
        (Gaussian((2.5, 0.5)), Gaussian((1, 0.6), rho=0.7, bias=(0.5, 1))),
        (Gaussian(0.5, bias=(10, 0)), Gaussian(1)),
        (Gaussian(1), StudentT(df=5, scale=0.5)),
        (Gaussian(1), Mixture([Gaussian(0.3), Gaussian(1.5)], weights=[0.8, 0.2])),
        (StudentT(df=4, scale=1, dim=1), Gaussian(0.7, dim=1)),
        (StudentT(df=4, scale=1, dim=3), Gaussian(0.8, dim=3)),
        (Gaussian((1, 1, 2)), Gaussian((0.4, 0.4, 1))),
    ],
)
def test_marking_error_comes_out(real, marking):
    def trial(seed):
        _, marked, estimate, clean = campaign(real, marking, seed=seed)
        return evaluate.positions(marked, estimate, marking=marking), headline(clean)

    assert_recovers(trial)


def test_each_row_may_have_its_own_sigma():
    def trial(seed):
        true, _, estimate, clean = campaign(StudentT(df=4, scale=1), seed=seed)
        random = np.random.default_rng(seed + 100)
        sigma = random.choice([0, 0.02, 0.5, 1.5], len(true)) * random.uniform(1, 1.3, len(true))
        marked = true + sigma[:, np.newaxis] * random.normal(size=true.shape)
        return evaluate.positions(marked, estimate, marking_sigma=sigma), headline(clean)

    assert_recovers(trial)


def test_interpolated_marks_are_not_over_corrected():
    def trial(seed):
        random, time = np.random.default_rng(seed), np.arange(4000) / 10 + 0.05
        stamps, clean = np.arange(401.0), random.normal(size=(4000, 2))
        marks = np.outer(stamps, [1, 0.5]) + random.normal(size=(401, 2))
        tracks = Track(marks, time=stamps), Track(np.outer(time, [1, 0.5]) - clean, time=time)
        result = evaluate.positions(*tracks, marking=Gaussian(1))
        assert result.effective_n < 3000  # Rows that share a mark share its error.
        return result, headline(clean)

    assert_recovers(trial)


def test_floor_penalties_survive_the_correction():
    def trial(seed):
        _, marked, estimate, clean = campaign(Gaussian(1), Gaussian(1), seed=seed)
        floor = np.random.default_rng(seed + 100).choice([0.0, 1, -2], 2000, p=[0.9, 0.08, 0.02])
        tracks = Track(marked, floor=0 * floor), Track(estimate, floor=floor)
        result = evaluate.positions(*tracks, marking=Gaussian(1), floor_penalty=15)
        assert result.floor_hit_rate.value == np.mean(floor == 0)
        return result, headline(clean, 15 * np.abs(floor))

    assert_recovers(trial)


@pytest.mark.parametrize("sigma", [0, 1e-12, 1e-4])
def test_a_vanishing_marking_error_leaves_the_sample_and_its_interval(sigma):
    _, marked, estimate, clean = campaign(StudentT(df=3, scale=1), count=300)
    result = evaluate.positions(marked, estimate, marking=Gaussian(sigma))
    assert values(result.real) == pytest.approx(headline(clean), rel=1e-6)
    for name, seen in result.validation.items():
        real = result.real[name]
        assert (real.low, real.high) == pytest.approx((seen.low, seen.high), rel=0.01)


@pytest.mark.parametrize("align", ["none", "shift", "rigid", "similarity"])
def test_a_map_error_comes_out_exactly_and_only_once(align):
    true, _, estimate, _ = campaign(Gaussian(1))
    error = MapError((2, 1), scale=(1.02, 0.99), rotation_deg=1.5, origin=(10, 20))
    result = evaluate.positions(true + error.at(true), estimate, map=error, align=align)
    perfect = evaluate.positions(true, estimate, align=align)
    assert values(result.real) == pytest.approx(values(perfect.validation), rel=1e-10)
    assert result.paper["mean"].value is None


def test_alignment_leaves_no_shift_length_to_remove():
    true, _, estimate, _ = campaign(Gaussian(1))
    result = evaluate.positions(true + 3, estimate, shift_length=3 * 2**0.5, align="shift")
    assert values(result.real) == pytest.approx(values(result.validation))


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_a_shift_length_spans_every_direction_unless_the_bias_is_bounded(dim):
    true, _, estimate, clean = campaign(Gaussian(1, dim=dim))
    shift = np.full(dim, 3 / dim**0.5)
    free, bound = (
        evaluate.positions(true + shift, estimate, shift_length=3, max_bias=bias).real["mean"]
        for bias in (None, 0.2)
    )
    assert free.value == bound.value == pytest.approx(headline(clean)[0], rel=0.01)
    assert free.low < headline(clean)[0] < headline(clean + 2 * shift)[0] < free.high
    assert bound.high < 1.1 * bound.value
    with pytest.raises(InputError, match="cannot give"):
        evaluate.positions(true + shift, estimate, shift_length=1, max_bias=0.2)


def test_the_papers_answer_is_algorithm_1():
    _, marked, estimate, _ = campaign(Gaussian(1), Gaussian(0.5))
    result = evaluate.positions(marked, estimate, marking=Gaussian(0.5))
    u, v = result.validation["p95"].value, stats.rayleigh(scale=0.5).ppf(0.95)
    assert result.paper["p95"].value == pytest.approx(math.sqrt(u * u - v * v))


@pytest.mark.parametrize(("stated", "cause"), [(1, "could explain all"), (1.5, "overstated")])
def test_a_swamped_system_gets_an_upper_bound(stated, cause):
    _, marked, estimate, clean = campaign(Gaussian(0.05), Gaussian(1), count=500)
    result = evaluate.positions(marked, estimate, marking=Gaussian(stated), require="real.mean<=1")
    for figure, true in zip(result.real.values(), headline(clean), strict=True):
        assert (figure.value, figure.low) == (None, 0)
        assert true < figure.high < math.inf
        assert cause in figure.reason
    assert result.passed == (stated == 1)  # A size that the data contradict proves nothing.


@pytest.mark.parametrize("intervals", [True, False])
@pytest.mark.parametrize("shift", [(0, 0), (1, 0)])
def test_bounds_under_an_overstated_marking_hold_the_real_error(shift, intervals):
    _, marked, estimate, clean = campaign(Gaussian(1, bias=-np.array(shift)), Gaussian(0.3))
    options = {"marking": Gaussian(2), "shift": shift, "intervals": intervals}
    result = evaluate.positions(marked + shift, estimate, **options)
    for figure, true in zip(result.real.values(), headline(clean), strict=True):
        assert figure.value is None
        assert true < figure.high < 4 * true


def test_a_shift_that_the_mean_error_does_not_show_is_owned_up_to():
    errors = np.array([[1.5, 0], [-0.5, 0]] * 10)
    result = evaluate.positions(np.zeros_like(errors), errors, shift_length=3)
    assert "The mean error is 0.5 long, so even then a bias of 2.5 is left" in repr(result)


@pytest.mark.parametrize("dim", [1, 3])
def test_a_marking_of_the_wrong_dimension_is_told_what_to_write(dim):
    with pytest.raises(InputError, match=rf"write Gaussian\(0.5, dim={dim}\)"):
        evaluate.positions(np.zeros((9, dim)), np.ones((9, dim)), marking=Gaussian(0.5))


def test_groups_report_progress_and_their_own_reasons():
    _, marked, estimate, _ = campaign(Gaussian(1), Gaussian(0.3), count=300)
    told = []
    result = evaluate.positions(
        marked, estimate, by=np.arange(300) < 20, progress=lambda *step: told.append(step)
    )
    assert told == [(1, 2), (2, 2)]
    whole, groups, _ = result.tables()
    assert ["72 independent" in str(table) for table in (whole, groups)] == [False, True]


def test_doubt_about_the_marking_size_reaches_the_interval():
    _, marked, estimate, clean = campaign(Gaussian(1), Gaussian(1), count=20_000)
    sure, unsure = (
        evaluate.positions(marked, estimate, marking=Gaussian(0.85), marking_doubt=doubt).real[
            "mean"
        ]
        for doubt in (0, 0.2)
    )
    assert unsure.value == sure.value
    assert unsure.low < headline(clean)[0] < sure.low


def test_doubt_about_the_map_reaches_the_interval():
    true, _, estimate, clean = campaign(Gaussian(0.1, bias=(3, 0)))
    truth = TruthError(map=MapError((0.5, 0)), map_covariance=np.diag([0.3**2, 0, 0, 0, 0]))
    found = evaluate.positions(true, estimate, truth_error=truth).real["mean"]
    assert found.high - found.value == pytest.approx(1.96 * 0.3, rel=0.01)
    assert found.low < headline(clean)[0] < found.high


def test_one_mark_widens_the_interval_instead_of_shrinking_the_errors():
    clean = np.random.default_rng(0).normal((2, 0), 0.3, (1000, 2))
    mark = np.full_like(clean, 50.0)
    result = evaluate.positions(mark, mark - clean, marking=Gaussian(0.25))
    found = result.real["mean"]
    assert found.value == pytest.approx(result.validation["mean"].value)
    assert found.high - found.value == pytest.approx(1.96 * 0.25, rel=0.05)


def test_groups_are_scored_as_if_alone():
    _, marked, estimate, _ = campaign(Gaussian(1), Gaussian(0.5), count=600)
    group = np.array(["b", "a", "a"] * 200)
    result = evaluate.positions(marked, estimate, marking=Gaussian(0.5), by=group)
    alone = evaluate.positions(marked[::3], estimate[::3], marking=Gaussian(0.5))
    assert list(result.groups) == ["b", "a"]
    assert dict(result.groups["b"].real) == dict(alone.real)


def test_requirements_are_judged_by_the_interval():
    _, marked, estimate, _ = campaign(Gaussian(1), count=300)
    p95 = evaluate.positions(marked, estimate).validation["p95"]
    limits = (p95.high + 0.01, p95.value, p95.low - 0.01)
    texts = [*(f"validation.p95 <= {limit}" for limit in limits), "validation.within:5>=90%"]
    result = evaluate.positions(marked, estimate, require=texts)
    assert [each.verdict for each in result.requirements] == ["pass", "undecided", "fail", "pass"]
    assert not result.passed
    assert json.loads(io.to_json(result, inputs={}))["real"] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"marking": 0.5}, "Gaussian"),
        ({"marking": Gaussian(1, dim=3)}, "3 dimensions"),
        ({"marking": Empirical([0, 1])}, "1 dimensions"),
        ({"shift": (1, 1), "shift_length": 2}, "stated twice"),
        ({"map": MapError(scale=1e-20)}, "the map's scale"),
        ({"shift": (1, 1), "map": MapError((1, 1))}, "twice"),
        ({"max_bias": 1}, "length"),
        ({"marking_doubt": 0.1}, "needs a marking"),
        ({"floor_penalty": 15}, "floor"),
        ({"require": "real.p95<=5"}, "needs the truth's error"),
        ({"require": "p95 under 5"}, "real.p95<=5"),
        ({"confidence": 95}, "0.95"),
        ({"quantile_method": "best"}, "quantile method"),
    ],
)
def test_slips_are_named(options, message):
    _, marked, estimate, _ = campaign(Gaussian(1), count=50)
    with pytest.raises(InputError, match=message):
        evaluate.positions(marked, estimate, **options)


@given(
    st.integers(1, 3),
    st.sampled_from([1, 2, 3, 10, 200]),
    st.floats(-4, 2),
    st.sampled_from([1e-6, 1e6]),
    st.integers(0, 1000),
)
def test_any_sizes_give_ordered_figures_in_any_unit(dim, count, log_sigma, unit, seed):
    errors = np.random.default_rng(seed).standard_t(1.5, (count, dim))
    results = [
        evaluate.positions(
            0 * errors,
            size * errors,
            marking=Gaussian(size * 10**log_sigma, dim=dim),
            statistics="mean,rms,median,p95",
        )
        for size in (1, unit)
    ]
    for one, other in zip(*(result.real.values() for result in results), strict=True):
        assert one.value is None or one.low <= one.value <= one.high
        assert (other.value or 0) / unit == pytest.approx(one.value or 0, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "least"), [("independent", 0.93), ("dependent", 0.9), ("corrected", 0.9)]
)
def test_the_shipped_studies_cover(name, least):
    """A quick run of them: the full ones are in figures/."""
    plan = verify.read_study(STUDIES / f"intervals-{name}.toml")
    plan = replace(plan, repetitions=120, corrections=["evaluate"], seed=1)
    for row in verify.study(plan, threads=1).rows:
        assert row.coverage.value > least - 2 * math.sqrt(least * (1 - least) / 120)


@pytest.mark.skipif("TRUTHGAP_DATA" not in os.environ, reason="TRUTHGAP_DATA is not set")
def test_half_the_papers_error_on_public_logs():
    from benchmarks.accuracy import logs, marked, scores, shifted

    for spoil, share in ((marked, 0.5), (shifted, 0.2)):
        _, paper, ours = np.mean([scores(each, spoil, seeds=6) for each in logs().values()], axis=0)
        assert ours < share * paper


def test_a_stretched_map_does_not_spoil_a_round_marking_error():
    marking, error = StudentT(df=5, scale=0.5), MapError(scale=(1.1, 0.95))

    def trial(seed):
        true, marked, estimate, clean = campaign(Gaussian(1), marking, seed=seed)
        result = evaluate.positions(marked + error.at(true), estimate, marking=marking, map=error)
        return result, headline(clean)

    assert_recovers(trial)


def test_a_long_log_spans_every_direction_although_it_is_thinned():
    # Every fourth row is used to choose the directions, and those lean another way.
    errors = np.random.default_rng(0).normal(0, 1, (60_000, 2))
    errors[::4] += (0, 0.9)
    errors += np.array([0.1, 0]) - errors.mean(axis=0)
    found = evaluate.positions(np.zeros_like(errors), -errors, shift_length=1).real["mean"]
    angles = np.linspace(0, 2 * np.pi, 72)
    means = [np.hypot(*(errors - (np.cos(a), np.sin(a))).T).mean() for a in angles]
    assert found.low < min(means) < max(means) < found.high


@given(
    st.sampled_from([Gaussian(1), Gaussian((1, 0.4)), StudentT(df=4, scale=1)]),
    st.sampled_from([5, 60, 500]),
    st.lists(st.floats(0.5, 6), max_size=4),
    st.floats(-9, -4),
    st.integers(0, 1000),
)
def test_a_negligible_marking_error_changes_no_statistic(marking, n, log_outliers, log_size, seed):
    errors = np.random.default_rng(seed).normal(size=(n, 2))
    errors[: len(log_outliers), 0] = 10 ** np.array(log_outliers)
    result = evaluate.positions(
        Errors(errors), marking=marking.scaled(10**log_size), statistics="mean,rms,median,p95,p99.9"
    )
    assert values(result.real) == pytest.approx(values(result.validation), rel=1e-3)


@pytest.mark.parametrize("sigma", [0.01, 0.3, 1])
@pytest.mark.parametrize("blunder", [20, 50, 100, 1e4])
def test_a_blunder_survives_the_correction(sigma, blunder):
    _, marked, estimate, clean = campaign(Gaussian(1), Gaussian(sigma), count=500)
    estimate[7] -= (blunder, 0)
    clean[7] += (blunder, 0)
    real = evaluate.positions(marked, estimate, marking=Gaussian(sigma), statistics="rms").real
    # The noise in the blunder's own row moves the mean square by 2 * blunder * noise / 500, and
    # that in the other rows by a standard error of under 0.16 * sigma.
    se = sigma * math.hypot(2 * blunder / 500, 0.16)
    assert real["rms"].value ** 2 == pytest.approx(np.mean(clean**2) * 2, abs=3.5 * se)


@pytest.mark.parametrize(("real", "cause"), [(0.33, "overstated"), (1, "could explain all")])
@pytest.mark.parametrize("blunder", [100, 1e6])
def test_a_blunder_does_not_hide_that_the_marking_error_is_too_large(real, cause, blunder):
    errors = np.random.default_rng(0).normal(0, real, (500, 2))
    errors[3] = blunder
    p95 = evaluate.positions(Errors(errors), marking=Gaussian(1)).real["p95"]
    assert p95.value is None
    assert cause in p95.reason


def test_errors_are_scored_as_their_positions_are():
    _, marked, estimate, _ = campaign(Gaussian(1), Gaussian(0.5), count=300)
    options = {"marking": Gaussian(0.5), "shift": (0.1, 0), "by": np.arange(300) % 2}
    direct = evaluate.positions(Errors(marked - estimate), **options)
    paired = evaluate.positions(marked, estimate, **options)
    for one, other in ((direct, paired), (direct.groups["1"], paired.groups["1"])):
        assert astuple(one.real["p95"]) == pytest.approx(astuple(other.real["p95"]))
    for needs_positions in ({"align": "shift"}, {"map": MapError(scale=1.1)}):
        with pytest.raises(InputError, match="needs positions"):
            evaluate.positions(Errors(marked - estimate), **needs_positions)
