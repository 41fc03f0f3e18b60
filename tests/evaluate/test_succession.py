"""The corrections that rest on the rows' order: smooth real errors, and heavy-tailed marks."""

import os
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

from truthgap import Gaussian, evaluate
from truthgap.evaluate import Errors
from truthgap.model import Track

N, SIGMA = 1000, 0.6
TIME = np.arange(float(N))
STATISTICS = ("mean", "median", "p95")


def drift(random, rho, dim=2):
    shocks = random.normal(size=(2 * N, dim))
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], shocks, axis=0)[N:]


def ring(random):
    """An offset of length 1 that turns slowly, which is far finer in length than the noise."""
    angle = 2 * np.pi * random.random() + TIME / 60
    return np.column_stack([np.cos(angle), np.sin(angle)])


def gaussian_marks(random, dim=2):
    return SIGMA * random.normal(size=(N, dim))


def heavy_marks(random):
    """One mark in ten is five times as bad, at the rms of `gaussian_marks`."""
    marks = random.normal(size=(N, 2)) * np.where(random.random((N, 1)) < 0.1, 5, 1)
    return SIGMA * marks / np.sqrt(np.mean(marks**2))


def statistics_of(real):
    lengths = np.linalg.norm(real, axis=1)
    return np.array([lengths.mean(), *np.quantile(lengths, [0.5, 0.95])])


def values(result):
    return np.array([result.real[name].value for name in STATISTICS])


def score(errors, intervals=False, **options):
    marking = Gaussian(SIGMA, dim=errors.dim)
    return evaluate.positions(errors, marking=marking, intervals=intervals, **options)


def score_tracks(real, marks, path=None, **options):
    path = np.column_stack([TIME, 20 * np.sin(TIME / 50)]) if path is None else path
    tracks = Track(path + marks, time=TIME), Track(path - real, time=TIME)
    return evaluate.positions(*tracks, marking=Gaussian(SIGMA), **options)


def says(result, words):
    return any(words in step for step in result.steps)


def test_neighbours_resolve_what_the_histogram_cannot():
    for seed in range(6):
        random = np.random.default_rng(seed)
        errors = ring(random) + gaussian_marks(random)
        in_order, shuffled = score(Errors(errors)), score(Errors(random.permutation(errors)))
        assert not says(shuffled, "neighbours")
        assert 1 < in_order.real["p95"].value < shuffled.real["p95"].value


@pytest.mark.skipif("TRUTHGAP_DATA" not in os.environ, reason="needs the public logs")
def test_neighbours_help_on_a_real_receivers_errors():
    from benchmarks.accuracy import scores_in_order

    errors = evaluate.positions(Path(os.environ["TRUTHGAP_DATA"], "gnss_f9k", "pairs.csv")).errors
    *_, shuffled, in_order = scores_in_order(errors, seeds=6)
    assert in_order < shuffled / 1.5


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_a_smooth_error_is_found_to_within_the_noise_of_its_mean(dim):
    random = np.random.default_rng(dim)
    real = 1.5 * drift(random, 0.98, dim)
    result = score(Errors(real + gaussian_marks(random, dim)), intervals=True)
    assert says(result, "neighbours")
    se = SIGMA / np.sqrt(N) * np.array([1, 1.5, 3])  # A quantile rests on fewer rows.
    assert (np.abs(values(result) - statistics_of(real)) < 4 * se).all()
    for name, true in zip(STATISTICS, statistics_of(real), strict=True):
        assert result.real[name].low < true < result.real[name].high


def test_times_and_keys_give_the_order():
    random = np.random.default_rng(4)
    errors, rows = drift(random, 0.98) + gaussian_marks(random), random.permutation(N)
    mixed = Errors(errors[rows], time=TIME[rows] % 500, key=TIME[rows] // 500)
    assert values(score(mixed)) == pytest.approx(values(score(Errors(errors))), rel=1e-6)


@pytest.mark.parametrize("length", [8, 100])
def test_blunders_are_neither_smeared_nor_lost(length):
    random = np.random.default_rng(5)
    real = 0.7 * drift(random, 0.99)
    real[[200, 500, 800]] += [length, 0]
    result = score(Errors(real + gaussian_marks(random)), statistics=["rms", "within:5"])
    rms = np.sqrt(np.mean(real**2) * 2)
    assert result.real["rms"].value == pytest.approx(rms, abs=4 * SIGMA / np.sqrt(N))
    assert result.real["within:5"].value == pytest.approx(0.997, abs=0.001)


def test_marks_that_are_not_independent_or_alike_are_not_smoothed():
    random = np.random.default_rng(6)
    real, marks = drift(random, 0.98), gaussian_marks(random)
    assert says(score(Errors(real + marks, time=TIME)), "neighbours")
    sigmas = np.where(TIME < 500, 0.3, 1.3)
    path = np.column_stack([TIME, TIME])
    between = Track(path + marks, time=TIME), Track(path + 0.5 - real, time=TIME + 0.5)
    for result in (
        score(Errors(real + marks, time=TIME), marking_time=3),
        score(Errors(real + SIGMA * drift(random, 0.9))),
        score(Errors(real + marks[::2].repeat(2, axis=0), mark=TIME // 2)),
        evaluate.positions(Errors(real + marks * sigmas[:, np.newaxis], sigma=SIGMA * sigmas)),
        evaluate.positions(*between, marking=Gaussian(SIGMA)),
    ):
        assert not says(result, "neighbours")
        assert not says(result, "heavier tails")


def test_the_reference_shows_heavy_tails_that_were_stated_as_gaussian():
    misses, of_gaussian = [], []
    for seed in range(4):
        random = np.random.default_rng(seed)
        real, marks = 0.6 * random.normal(size=(N, 2)), heavy_marks(random)
        result = score_tracks(real, marks)
        assert says(result, "heavier tails")
        misses.append(values(result) / statistics_of(real) - 1)
        of_gaussian.append(values(score(Errors(real + marks))) / statistics_of(real) - 1)
        assert result.real["median"].low < statistics_of(real)[1] < result.real["median"].high
    assert np.abs(misses).mean() < np.abs(of_gaussian).mean() / 2


def test_the_errors_alone_show_them_if_the_real_error_is_smooth():
    random = np.random.default_rng(7)
    real = 0.6 * drift(random, 0.95)
    errors = real + heavy_marks(random)
    result, true = score(Errors(errors), intervals=True), statistics_of(real)[1]
    assert says(result, "heavier tails")
    as_gaussian = score(Errors(random.permutation(errors))).real["median"].value
    assert abs(result.real["median"].value - true) < abs(as_gaussian - true)
    assert result.real["median"].low < true < result.real["median"].high


@pytest.mark.parametrize("rho", [0, 0.7, 0.98])
def test_sharp_turns_and_a_jumpy_system_do_not_refute_gaussian_marks(rho):
    path = 3 * np.column_stack([np.abs(TIME % 40 - 20), np.abs(TIME % 90 - 45)])
    for seed in range(4):
        random = np.random.default_rng(seed)
        real = drift(random, 0.9) * np.exp(0.7 * drift(random, 0.98, 1))
        result = score_tracks(real, SIGMA * drift(random, rho), path, intervals=False)
        assert not says(result, "heavier tails")


def test_a_jumpy_system_under_a_smooth_truth_keeps_its_values():
    random = np.random.default_rng(8)
    jumps = 10 * random.normal(size=(N, 2)) * (random.random((N, 1)) < 0.05)
    errors = jumps + drift(random, 0.99) + SIGMA * drift(random, 0.99)
    shuffled = values(score(Errors(random.permutation(errors))))
    for sides in ([Errors(errors)], [errors, 0 * errors], [0 * errors, errors]):
        result = evaluate.positions(*sides, marking=Gaussian(SIGMA))
        assert values(result) == pytest.approx(shuffled)
