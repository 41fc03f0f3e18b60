"""`beyond:R` wherever a statistic is named: the complement of `within:R`, with a tail's digits."""

import numpy as np
import pytest
from scipy import stats

from truthgap import Gaussian, InputError, MapError, Scenario, Site, StudentT, analytic, evaluate
from truthgap.evaluate.planning.distortion import exact_statistic, scale_to_limit
from truthgap.evaluate.requirement import Requirement
from truthgap.model import Estimate, Statistic

BOTH = "within:3,beyond:3"


def log(sigma, marking, seed=1, rows=600):
    random = np.random.default_rng(seed)
    true = np.random.default_rng(0).uniform(0, 100, (rows, 2))
    marked = true + np.random.default_rng(99).normal(0, marking, true.shape)
    return marked, true + random.normal(0, sigma, true.shape)


@pytest.mark.parametrize("tail", [1e-3, 1e-9, 1e-15])
@pytest.mark.parametrize("df", [1, 3, 30, np.inf])
def test_predicted_tails_keep_their_digits(df, tail):
    model = Gaussian(1) if df == np.inf else StudentT(df, 1)
    radius = np.sqrt(-2 * np.log(tail) if df == np.inf else df * (tail ** (-2 / df) - 1))
    names = [f"beyond:{radius}", f"p{100 - 100 * tail:.13f}"]
    found = analytic.predict(Scenario(model), statistics=names).real
    assert list(found.values()) == pytest.approx([tail, radius], rel=1e-6, abs=0)


def test_a_predicted_tail_over_a_site():
    scenario = Scenario(Gaussian([1]), map=MapError(scale=[2]), site=Site.rectangle(100))

    def integral_of_sf(x):
        return stats.norm.pdf(x) - x * stats.norm.sf(x)

    found = analytic.validation_statistic(scenario, "beyond:107")
    assert found == pytest.approx(integral_of_sf(7) / 100, rel=1e-6, abs=0)


def test_neither_share_prints_as_0_or_1():
    text = str(analytic.predict(Scenario(Gaussian(1)), statistics="within:5.618,beyond:5.618"))
    assert "0.99999986 " in text
    assert "1.4009e-07" in text
    assert str(Estimate.normal(0.99999986, 1e-9)).startswith("0.9999998600 [0.9999998580")
    assert str(Requirement.parse("real.within:3>=0.9999999")).endswith("0.9999999")


@pytest.mark.parametrize(("sigma", "marking"), [(2, 1), (0.05, 2)], ids=["resolved", "unresolved"])
def test_evaluate_mirrors_within(sigma, marking):
    result = evaluate.positions(*log(sigma, marking), marking=Gaussian(marking), statistics=BOTH)
    for column in (result.validation, result.real):
        mirrored, beyond = column["within:3"].map(lambda share: 1 - share), column["beyond:3"]
        assert (beyond.value, beyond.low, beyond.high) == pytest.approx(
            (mirrored.value, mirrored.low, mirrored.high)
        )


def test_less_beyond_is_better():
    reference, good = log(1.5, 0.5)
    systems = {"bad": log(3, 0.5, seed=2)[1], "good": good}
    result = evaluate.compare(
        reference, systems, marking=Gaussian(0.5), statistics="beyond:3,within:3"
    )
    for standing in result.standings.values():
        assert standing.ranking == ("good", "bad")
        beyond, within = standing.contrasts[0].difference.values()
        assert (beyond.low, beyond.high) == pytest.approx((-within.high, -within.low))


def test_a_requirement_and_the_system_that_just_meets_it():
    requirement = Requirement.parse("real.beyond:10<=0.1%")
    assert requirement.judge(Estimate.share(0, 10_000)).verdict == "pass"
    assert requirement.judge(Estimate.share(0, 100)).verdict == "undecided"
    borderline = scale_to_limit(Gaussian(1), requirement.statistic, requirement.limit)
    assert exact_statistic(borderline, Statistic.parse("beyond:10")) == pytest.approx(1e-3)


def test_a_plan_does_not_extrapolate_from_no_events():
    need = evaluate.plan(Gaussian(1), require="beyond:10<=1e-7").requirement
    assert need.points is None
    assert "3.8 / p" in str(need)


def test_a_formula_for_lengths_refuses_it():
    with pytest.raises(InputError, match="is a share"):
        analytic.correct(0.1, statistic="beyond:3", marking=Gaussian(1))
