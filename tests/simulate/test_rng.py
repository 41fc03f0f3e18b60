import math

import numba
import numpy as np
import pytest
from scipy import stats

from truthgap.simulate import rng
from truthgap.simulate.rng import BLOCK

# Random123's kat_vectors for philox4x32 with 10 rounds: counter, key, output.
KNOWN_ANSWERS = [
    ("0 0 0 0", "0 0", "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
    ("ffffffff " * 4, "ffffffff " * 2, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
    (
        "243f6a88 85a308d3 13198a2e 03707344",
        "a4093822 299f31d0",
        "d16cfe09 94fdcceb 5001e420 24126ea1",
    ),
]


def words(text):
    return [int(word, 16) for word in text.split()]


@pytest.mark.parametrize(("counter", "key", "output"), KNOWN_ANSWERS)
def test_philox_against_its_published_answers(counter, key, output):
    k0, k1 = words(key)
    first, second = rng.philox(np.uint64(k1 << 32 | k0), *map(np.uint64, words(counter)))
    assert [*divmod(first, 2**32), *divmod(second, 2**32)] == words(output)


@pytest.mark.parametrize("start", [0, 2**32 - BLOCK, 2**32, 10**12 // BLOCK * BLOCK])
def test_a_block_uses_the_counter_of_each_trial(start):
    first, second, seed = np.empty(BLOCK), np.empty(BLOCK), np.uint64(2**63 + 5)
    rng.fill_words(seed, 3, start, first, second)
    rng.to_uniforms(first)
    rng.to_uniforms(second)
    for i in (0, 1, BLOCK // 2, BLOCK - 1):
        high, low = divmod(start + i, 2**32)
        expected = rng.philox(seed, *map(np.uint64, (low, high, 3, 0)))
        assert [first[i], second[i]] == [((word >> 12) + 0.5) / 2**52 for word in expected]


@numba.njit
def logs(values):
    return np.array([rng.log_of_split(*rng.split_for_log(x)) for x in values])


def test_log_against_libm():
    small = 2.0 ** np.random.default_rng(0).uniform(-53, -1, 10**5)
    values = np.concatenate([small, 1 - small, [2.0**-53, 0.5, math.sqrt(0.5)]])
    np.testing.assert_allclose(logs(values), [math.log(x) for x in values], rtol=2e-15)


def test_sine_and_cosine_against_libm():
    for turn in np.linspace(-0.25, 0.25, 20_001):
        expected = math.cos(math.tau * turn), math.sin(math.tau * turn)
        assert math.dist(rng.cos_sin(turn), expected) < 4e-15


def test_relative_exp_against_libm():
    for x in np.geomspace(1e-300, 150, 3000):
        assert rng.relative_exp(x) == pytest.approx(math.expm1(x) / x, rel=2e-14)
    assert rng.relative_exp(0.0) == 1


def normals_from(random_words):
    x = random_words.view(np.float64).reshape(-1, BLOCK).copy()
    y = np.empty_like(x)
    for rows in zip(x, y, strict=True):
        rng.box_muller(*rows, np.empty(BLOCK))
    return x.ravel(), y.ravel()


@pytest.mark.parametrize("probability", [1e-3, 1e-6, 1e-9, 1e-12])
def test_normal_tail_against_scipy(probability):
    """Every word that can get so far out is small, so draw from those words alone."""
    limit, trials = stats.norm.isf(probability), 2**20
    share = math.exp(-(limit**2) / 2) * 1.01
    x, y = normals_from(np.random.default_rng(1).integers(0, share * 2**64, trials, np.uint64))
    expected = probability / share * trials
    for values in (x, -x, y, -y, (x + y) / math.sqrt(2)):
        assert abs(np.count_nonzero(values > limit) - expected) < 4.5 * math.sqrt(expected)


def test_extreme_words_give_finite_normals():
    x, y = normals_from(np.resize(np.array([0, 2**64 - 1], np.uint64), BLOCK))
    radii = [math.sqrt(-2 * math.log(u)) for u in (2.0**-53, 1 - 2.0**-53)]
    np.testing.assert_allclose(np.hypot(x, y)[:2], radii, rtol=1e-14)
