"""A sigma for each row, and a real error that depends on it.

The oracle is the real error that each test draws before it adds the marking error.
"""

import numpy as np
import pytest

from truthgap import evaluate
from truthgap.evaluate import Errors


def draw(size_at, n, seed):
    """Return the real lengths, and the corrected mean, median and p95."""
    random = np.random.default_rng(seed)
    sigma = random.choice([0.2, 0.5, 1, 2], n)
    clean = size_at(sigma)[:, np.newaxis] * random.normal(size=(n, 2))
    errors = Errors(clean + sigma[:, np.newaxis] * random.normal(size=(n, 2)), sigma=sigma)
    found = evaluate.positions(errors, statistics="mean,median,p95").real
    return np.linalg.norm(clean, axis=1), found


@pytest.mark.parametrize(
    "size_at",
    [lambda s: s, lambda s: np.hypot(0.7, s), np.ones_like, lambda s: s**-0.5],
    ids=["in proportion", "with a floor", "independent", "better where the truth is worse"],
)
def test_the_real_error_may_depend_on_the_sigma(size_at):
    lengths, found = draw(size_at, 10_000, seed=0)
    expected = [lengths.mean(), *np.quantile(lengths, [0.5, 0.95])]
    # The standard errors are up to 1.6%.
    assert [each.value for each in found.values()] == pytest.approx(expected, rel=0.05)


def test_the_interval_covers_an_error_in_proportion_to_the_sigma():
    true = np.mean([0.2, 0.5, 1, 2]) * np.sqrt(np.pi / 2)
    means = [draw(lambda s: s, 300, seed)[1]["mean"] for seed in range(25)]
    assert sum(each.low < true < each.high for each in means) >= 21  # 95%, less 2.5 errors


def in_a_log(real_at, sigma, random):
    """Return the real lengths' mean, median and p95, and their corrected estimates."""
    clean = real_at(sigma[:, np.newaxis], random.normal(size=(len(sigma), 2)))
    errors = Errors(clean + sigma[:, np.newaxis] * random.normal(size=clean.shape), sigma=sigma)
    lengths = np.linalg.norm(clean, axis=1)
    found = evaluate.positions(errors, statistics="mean,median,p95").real
    return [lengths.mean(), *np.quantile(lengths, [0.5, 0.95])], list(found.values())


@pytest.mark.parametrize(
    "real_at",
    [lambda s, z: np.where(s > 0.8, 2, 0.5) * z, lambda s, z: np.maximum(s, 0.7) * z],
    ids=["a jump", "a sharp floor"],
)
def test_the_trend_may_be_sharp(real_at):
    random = np.random.default_rng(0)
    expected, found = in_a_log(real_at, random.lognormal(np.log(0.7), 0.6, 30_000), random)
    # The standard errors are up to 1.1%.
    assert [each.value for each in found] == pytest.approx(expected, rel=0.035)


def test_some_rows_may_have_no_marking_error():
    random = np.random.default_rng(0)
    sigma = random.choice([0, 0.5, 1], 10_000)
    expected, found = in_a_log(lambda s, z: (0.3 + s) * z, sigma, random)
    assert [each.value for each in found] == pytest.approx(expected, rel=0.04)


def test_the_interval_allows_for_a_bias_that_does_not_grow_with_the_spread():
    random, covered = np.random.default_rng(0), 0
    for _ in range(6):
        sigma = random.lognormal(np.log(0.7), 0.6, 2000)
        expected, found = in_a_log(lambda s, z: 0.7 * s * z + (1, 0), sigma, random)
        covered += found[1].low < expected[1] < found[1].high
    assert covered >= 5  # The median is 6% too high, which is 3 of its standard errors.
