"""Far tails and quantiles by importance sampling, against closed forms and `analytic`."""

import json

import numpy as np
import pytest
from scipy import stats

from truthgap import (
    Empirical,
    Gaussian,
    MapError,
    Mixture,
    PerAxis,
    PixelClick,
    Scenario,
    Site,
    StudentT,
    analytic,
    simulate,
)

FAR = "p99.9999999"
BIASED = Scenario(Gaussian((3, 1), bias=(1, 0.5)), marking=Gaussian(0.5), map=MapError((2, 1)))
SCENARIOS = {
    "1D": Scenario(Gaussian([1], bias=[0.5]), marking=Gaussian([0.5])),
    "2D": BIASED,
    "3D": Scenario(Gaussian((1, 2, 3), bias=(1, 0, 2), rho=0.4), marking=Gaussian(1, dim=3)),
    "singular": Scenario(Gaussian((1, 2), rho=1), marking=Gaussian(1), marking_correlation=-0.6),
    "site": Scenario(Gaussian((2, 1)), map=MapError(scale=1.1), site=Site.rectangle(37, 17)),
    "clicks": Scenario(Gaussian((2, 1)), marking=PixelClick(2, sigma=1)),
    "student": Scenario(StudentT(3, (2, 1)), marking=Gaussian(1)),
    "rare part": Scenario(
        Mixture([Gaussian(1), Gaussian(2), Gaussian(1, bias=(40, 0))], (0.9, 0.1 - 1e-8, 1e-8)),
        marking=Empirical([[0, 0], [1, 0], [0, -2]]),
    ),
}


def assert_agrees(found, exact):
    assert found.value == pytest.approx(exact, rel=0, abs=4.5 * found.se)


@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
def test_a_tail_of_1e_9_and_its_quantile(scenario):
    tail = f"beyond:{analytic.validation_statistic(scenario, FAR)}"
    result = simulate.run(scenario, trials=10**5, statistics=[tail, FAR])
    exact = analytic.predict(scenario, statistics=[tail, FAR])
    for error in ("real", "validation", "impact"):
        for name, value in getattr(exact, error).items():
            assert_agrees(getattr(result, error)[name], value)
    assert result.validation[tail].se < 0.01 * 1e-9
    assert max(result.importance_sampled["validation"].values()) < 3e7


def test_a_tail_of_1e_15_against_scipy():
    scenario = Scenario(Gaussian(3), marking=Gaussian(4), map=MapError((6, 8)))
    result = simulate.run(scenario, trials=1000, statistics="beyond:50,within:40")
    assert_agrees(result.real["beyond:50"], stats.rayleigh.sf(50, scale=3))
    assert_agrees(result.validation["beyond:50"], stats.ncx2.sf(100, 2, 4))
    assert_agrees(result.validation["within:40"], stats.ncx2.cdf(64, 2, 4))


def test_intervals_cover():
    """The two statistics move together, so they count as one."""
    names, runs = ["beyond:22", FAR], 30
    scenario = Scenario(BIASED.real)
    exact = analytic.predict(scenario, statistics=names).real
    covered = [
        each.low <= exact[name] <= each.high
        for seed in range(runs)
        for name, each in simulate.run(
            scenario, trials=100, statistics=names, seed=seed, threads=1
        ).real.items()
    ]
    assert np.mean(covered) >= 0.95 - 3 * np.sqrt(0.95 * 0.05 / runs)


def test_a_precision_is_reached_whatever_the_threads():
    one, three = (
        simulate.run(BIASED, precision=3e-5, statistics="beyond:24", threads=n) for n in (1, 3)
    )
    assert one == three
    assert (one.precision_missed, one.trials <= 2**20) == (None, True)
    for column in (one.real, one.validation):
        assert column["beyond:24"].se <= 3e-5 * column["beyond:24"].value


def test_a_precision_out_of_reach_is_reported():
    result = simulate.run(BIASED, precision=1e-8, trials=10**4, statistics="beyond:24")
    assert "importance sampling stops" in result.precision_missed


def test_only_the_rare_error_is_sampled_and_the_rest_stays():
    scenario, names = Scenario(Gaussian(1), map=MapError((7, 0))), "mean,p95,beyond:7"
    mixed, plain = (
        simulate.run(scenario, trials=10**4, statistics=names, method=method)
        for method in (None, "random")
    )
    assert (list(mixed.importance_sampled), plain.importance_sampled) == (["real"], {})
    assert dict(mixed.validation) == dict(plain.validation)
    assert (mixed.real["p95"], plain.real["beyond:7"].value) == (plain.real["p95"], 0)
    assert_agrees(mixed.impact["beyond:7"], stats.rice.sf(7, 7))


def test_a_tail_that_few_rays_reach_is_counted():
    corner = Scenario(Gaussian(1e-9), map=MapError(scale=2), site=Site.rectangle(3, 4))
    found = simulate.run(corner, trials=10**4, statistics="beyond:4.99999999").validation
    (estimate,) = found.values()
    assert (estimate.value, estimate.high > 1e-4) == (0, True)
    assert "only counted" in estimate.reason


def test_a_users_own_model_is_counted():
    scenario = Scenario(Gaussian(1), marking=PerAxis(stats.norm(), stats.norm()))
    result = simulate.run(scenario, trials=10**4, statistics="beyond:9")
    assert_agrees(result.real["beyond:9"], stats.rayleigh.sf(9))
    counted = result.validation["beyond:9"]
    assert counted.low <= stats.rayleigh.sf(9, scale=2**0.5) <= counted.high
    assert "only counted" in counted.reason


def test_a_bounded_error_has_no_tail():
    found = simulate.run(Scenario(Empirical([[3, 4], [0, 1]])), trials=100, statistics="beyond:5")
    assert (found.real["beyond:5"].value, found.real["beyond:5"].high) == (0, 0)


def test_the_command_says_how_it_got_there(cli):
    command = "simulate", "experiments/paper-wifi.toml", "--trials", "1e4", "-s", "beyond:25"
    assert "importance sampling" in cli(*command).stdout
    assert json.loads(cli(*command, "--json").stdout)["importance_sampled"]["real"]["beyond:25"]
