import multiprocessing
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from truthgap import Gaussian, InputError, MapError, Scenario, Site, simulate
from truthgap.simulate import estimates, quantiles

WIFI = Scenario(
    Gaussian((3.89, 1.53), bias=(0.8, 0.39)),
    marking=Gaussian(0.14),
    map=MapError((2, 1), scale=(1.01, 1), rotation_deg=0.5),
    site=Site.rectangle(37, 17),
)
LEVELS = {"p0.1": 0.001, "median": 0.5, "p95": 0.95, "p99.999": 0.99999}
NAMES = ["mean", "rms", "within:3", *LEVELS]


def by_numpy(vectors):
    norms = np.linalg.norm(vectors, axis=1)
    at_levels = np.quantile(norms, list(LEVELS.values()), method="hazen")
    column = [norms.mean(), np.sqrt(np.mean(norms**2)), np.mean(norms <= 3), *at_levels]
    return dict(zip(NAMES, column, strict=True))


def assert_run_matches_draw(scenario, trials, seed=0):
    result = simulate.run(scenario, trials=trials, seed=seed, statistics=NAMES)
    draws = simulate.draw(scenario, trials=trials, seed=seed)
    for column, vectors in ((result.real, draws.real), (result.validation, draws.validation)):
        values = {name: estimate.value for name, estimate in column.items()}
        assert values == pytest.approx(by_numpy(vectors), rel=1e-12, abs=0)


@pytest.mark.parametrize(
    "scenario",
    [
        WIFI,
        Scenario(Gaussian(1e-6), marking=Gaussian(1e-7)),
        Scenario(Gaussian(1e6), marking=Gaussian(1e6)),
        Scenario(Gaussian(1), map=MapError((6e3, 8e3))),
        Scenario(Gaussian([2]), marking=Gaussian([1])),
        Scenario(Gaussian((1, 2, 3)), map=MapError((0, 0, 1))),
        Scenario(Gaussian(0), map=MapError(scale=2), site=Site.points([[0, 1], [0, 3], [5, 0]])),
    ],
)
def test_statistics_against_numpy_on_the_same_draws(scenario):
    assert_run_matches_draw(scenario, 1_000_003)


@given(st.integers(100, 80_000), st.integers(0, 2**64 - 1))
def test_any_number_of_trials_against_numpy(trials, seed):
    assert_run_matches_draw(WIFI, trials, seed)


def test_a_missed_window_costs_time_but_not_accuracy(monkeypatch):
    monkeypatch.setattr(estimates, "_WINDOW_HALF_WIDTH", 0.05)
    assert_run_matches_draw(WIFI, 500_000)


def test_thinned_windows_stay_within_a_tenth_of_a_standard_error(monkeypatch):
    exact = simulate.run(WIFI, trials=2 * 10**7).validation
    monkeypatch.setattr(quantiles, "MAX_KEPT", 2**11)
    thinned = simulate.run(WIFI, trials=2 * 10**7).validation
    for name in ("median", "p95"):
        assert 0 < abs(thinned[name].value - exact[name].value) < 0.1 * exact[name].se
        assert thinned[name].se == pytest.approx(exact[name].se, rel=0.05)


def true_values(distribution):
    rms = np.sqrt(distribution.moment(2))
    return [distribution.mean(), rms, *distribution.ppf([0.5, 0.95]), distribution.cdf(1.5)]


@pytest.mark.parametrize(
    ("marking", "shift", "trials"),
    [(0.5, 0, 5000), (0.02, 0, 40_000), (0.3, 2, 40_000), (0, 0.05, 40_000)],
)
def test_intervals_cover_scipys_values(marking, shift, trials):
    """At 3,000 seeds, 93% and 97% are five standard errors from 95%."""
    scenario = Scenario(Gaussian(1), marking=Gaussian(marking), map=MapError((shift, 0)))
    sigma = np.hypot(1, marking)
    real = true_values(stats.rayleigh())
    validation = true_values(stats.rice(shift / sigma, scale=sigma))
    truth = np.concatenate([real, validation, np.subtract(validation, real)])
    limits = []
    for seed in range(3000):
        result = simulate.run(
            scenario, trials=trials, seed=seed, statistics="mean,rms,median,p95,within:1.5"
        )
        columns = (result.real, result.validation, result.impact)
        limits.append([(e.low, e.high) for column in columns for e in column.values()])
    low, high = np.moveaxis(limits, 2, 0)
    coverage = np.mean((low <= truth) & (truth <= high), axis=0)
    assert np.all((coverage >= 0.93) & (coverage <= 0.97)), coverage


def test_a_perfect_truth_has_no_impact():
    result = simulate.run(Scenario(Gaussian((2, 1))), trials=10**5, statistics=NAMES[:-1])
    assert {(e.value, e.se) for e in result.impact.values()} == {(0, 0)}


def test_a_quantile_beyond_the_trials_has_no_interval():
    estimate = simulate.run(WIFI, trials=1000, statistics="p99.9").real["p99.9"]
    assert (estimate.se, estimate.high) == (None, np.inf)
    assert "20,000 trials" in estimate.reason


def summarise(threads=None):
    return simulate.run(WIFI, trials=3_000_001, seed=3, threads=threads, statistics=NAMES)


def test_the_thread_count_changes_no_bit():
    assert summarise(1) == summarise(2) == summarise(7)


def test_concurrent_callers():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(summarise, [2] * 4)) == [summarise()] * 4


@pytest.mark.skipif(sys.platform == "win32", reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_fork():
    before, context = summarise(2), multiprocessing.get_context("fork")
    queue = context.Queue()
    child = context.Process(target=lambda: queue.put(summarise(2)))
    child.start()
    assert queue.get(timeout=60) == before
    child.join()


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGINT")
def test_ctrl_c_ends_a_run_that_would_take_hours():
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from truthgap import Gaussian, Scenario, simulate\n"
        "report = lambda done, total: done > 1e7 and print(done, flush=True)\n"
        "simulate.run(Scenario(Gaussian(1)), trials=1e12, threads=2, progress=report)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as child:
        try:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


@pytest.mark.parametrize(
    "option",
    [{"trials": 0}, {"trials": 1e13}, {"trials": 1000.5}, {"seed": -1}, {"threads": 0}],
)
def test_bad_options_are_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        simulate.run(WIFI, **option)


@pytest.mark.parametrize("function", [simulate.run, simulate.draw])
def test_an_error_model_is_not_a_scenario(function):
    with pytest.raises(InputError, match="scenario must be something like Scenario"):
        function(WIFI.real, trials=1000)
