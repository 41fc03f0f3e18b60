"""Marking errors that are neither Gaussian nor isotropic about one centre.

The oracle is the real error that each test draws before it adds the marking error.
"""

import numpy as np
import pytest

from truthgap import Empirical, Gaussian, Mixture, StudentT, evaluate, io
from truthgap.evaluate import Errors
from truthgap.model import Distribution, Part, TruthError

N = 10_000


class TwoButtons(Distribution):
    """A user's own model: a click that lands a little to the left or to the right."""

    dim = 2

    def __init__(self, size=1.0):
        self.size = size

    def parts(self):
        centres = self.size * np.array([[0.2, 0], [0.8, 0]])
        return (Part(1.0, centres, 0.5 * self.size * np.eye(2)),)

    def scaled(self, factor):
        return TwoButtons(self.size * factor)

    def describe(self):
        return {}


def student(random, df, n):
    return random.normal(size=(n, 2)) / np.sqrt(random.chisquare(df, (n, 1)) / df)


def listed(random):
    vectors = student(random, 5, 300) * (0.6, 0.4) + (0.5, 0)
    return Empirical(vectors), random.choice(vectors, N)


def elliptical_student(random):
    return StudentT(4, (0.6, 0.25)), student(random, 4, N) * (0.6, 0.25)


def own(random):
    return TwoButtons(), random.choice([[0.2, 0], [0.8, 0]], N) + random.normal(0, 0.5, (N, 2))


@pytest.mark.parametrize("make", [listed, elliptical_student, own])
def test_the_marking_error_is_removed_from_a_biased_system(make):
    random = np.random.default_rng(1)
    marking, noise = make(random)
    clean = random.normal((1.2, 0), (0.7, 0.5), (N, 2))
    found = evaluate.positions(Errors(clean + noise), marking=marking, statistics="mean,p95").real
    lengths = np.linalg.norm(clean, axis=1)
    expected = [lengths.mean(), np.quantile(lengths, 0.95)]
    # The standard errors are about 1%, and the uncorrected p95 is over 15% too high.
    assert [each.value for each in found.values()] == pytest.approx(expected, rel=0.035)


class Rounding(Distribution):
    """A user's own model: rounding down to whole pixels."""

    def __init__(self, pixel, dim):
        self.pixel, self.dim = pixel, dim

    def parts(self):
        return (Part(1.0, np.zeros((1, self.dim)), self.pixel * np.eye(self.dim), uniform=True),)

    def scaled(self, factor):
        return Rounding(self.pixel * factor, self.dim)

    def describe(self):
        return {}


def flat(random, dim):
    return Rounding(2.5, dim), random.uniform(0, 2.5, (N, dim))


def skewed(random, dim):
    vectors = random.exponential((0.9, 0.4, 0.4)[:dim], (500, dim))
    return Empirical(vectors), random.choice(vectors, N)


def two_peaks(random, dim):
    peaks = np.outer([-0.9, 0.9], np.eye(dim)[0])
    model = Mixture([Gaussian(0.2, bias=peak, dim=dim) for peak in peaks])
    return model, random.choice(peaks, N) + random.normal(0, 0.2, (N, dim))


def whole_pixels(random, dim):
    vectors = random.integers(-1, 2, (200, dim))
    return Empirical(vectors), random.choice(vectors, N)


def without_variance(random, dim):
    return StudentT(1, (0.4, 0.1)), student(random, 1, N) * (0.4, 0.1)


SHAPES = [(make, dim) for make in (flat, skewed, two_peaks) for dim in (1, 2, 3)]
SHAPES += [(whole_pixels, 1), (without_variance, 2)]


def assert_recovers(clean, noise, marking):
    """Check each statistic to four of its standard errors, which must be under 3%."""
    found = evaluate.positions(Errors(clean + noise), marking=marking, statistics="mean,median,p95")
    lengths = np.linalg.norm(clean, axis=1)
    expected = [lengths.mean(), *np.quantile(lengths, [0.5, 0.95])]
    for each, truth in zip(found.real.values(), expected, strict=True):
        assert abs(each.value - truth) < each.high - each.low < 0.12 * truth


@pytest.mark.parametrize(("make", "dim"), SHAPES)
def test_any_shape_is_removed_from_an_error_along_its_own_long_axis(make, dim):
    random = np.random.default_rng(2)
    marking, noise = make(random, dim)
    assert_recovers(random.normal(0, (1.3, 0.5, 0.5)[:dim], (N, dim)), noise, marking)


@pytest.mark.parametrize("make", [skewed, two_peaks])
def test_less_is_removed_from_an_error_across_the_long_axis(make):
    random = np.random.default_rng(3)
    marking, noise = make(random, 2)
    assert_recovers(random.normal((0, 1.5), 0.6, (N, 2)), noise, marking)


def test_a_skewed_marking_is_removed_from_a_bias_towards_its_tail():
    random = np.random.default_rng(8)
    marking, noise = skewed(random, 1)
    assert_recovers(random.normal(1, 0.5, (N, 1)), noise, marking)


def test_a_sharp_peak_of_the_marking_leaves_no_trace_in_a_quantile():
    random = np.random.default_rng(4)
    marking, noise = whole_pixels(random, 1)
    assert_recovers(random.normal(0, 0.01, (N, 1)), noise, marking)


@pytest.mark.parametrize("make", [flat, skewed, two_peaks, without_variance])
def test_the_marking_alone_gives_only_bounds(make):
    marking, noise = make(np.random.default_rng(5), 2)
    found = evaluate.positions(Errors(noise[:1000]), marking=marking, statistics="median").real
    assert (found["median"].value, found["median"].low) == (None, 0)
    assert "could explain all" in found["median"].reason
    assert found["median"].high < np.median(np.linalg.norm(noise, axis=1))


@pytest.mark.parametrize("make", [flat, skewed, two_peaks])
def test_an_overstated_marking_is_named(make):
    marking, noise = make(np.random.default_rng(6), 2)
    errors = Errors(noise[:1000] + noise.mean(axis=0))  # with the doubled model's bias
    found = evaluate.positions(errors, marking=marking.scaled(2), statistics="mean").real
    assert "overstated" in found["mean"].reason


def test_a_single_mark_loses_the_mean_of_the_listed_vectors():
    vectors = np.random.default_rng(1).normal((3, 0), 0.5, (100, 2))
    errors = Errors(np.tile(vectors.mean(axis=0) + np.array([0, 4]), (50, 1)), mark=np.zeros(50))
    found = evaluate.positions(errors, marking=Empirical(vectors), statistics="mean").real
    assert found["mean"].value == pytest.approx(4)


def test_the_papers_algorithm_gets_the_length_of_a_flat_marking():
    random = np.random.default_rng(7)
    marking, noise = flat(random, 2)
    errors = Errors(random.normal(0, 3, (N, 2)) + noise)
    found = evaluate.positions(errors, marking=marking, statistics="mean")
    # The mean distance from a corner of the unit square is (root 2 + asinh 1) / 3.
    v = 2.5 * (np.sqrt(2) + np.arcsinh(1)) / 3
    expected = np.sqrt(found.validation["mean"].value ** 2 - v**2)
    assert found.paper["mean"].value == pytest.approx(expected, rel=0.002)


def test_compare_takes_listed_vectors_from_a_truth_error_file(tmp_path):
    random = np.random.default_rng(9)
    marking, noise = skewed(random, 2)
    io.write_truth_error(tmp_path / "truth.toml", TruthError(marking))
    truth_error = io.read_truth_error(tmp_path / "truth.toml")
    true = random.uniform(0, 100, (N, 2))
    systems = {name: random.normal(true, sigma) for name, sigma in [("a", 0.8), ("b", 1.2)]}
    found = evaluate.compare(true + noise, systems, truth_error=truth_error, statistics="mean")
    means = [found.real.systems[name]["mean"].value for name in systems]
    # The standard errors are about 1%, and the uncorrected means are over 35% too high.
    assert means == pytest.approx(np.array([0.8, 1.2]) * np.sqrt(np.pi / 2), rel=0.04)
