"""A bias or an ellipse in the real error, which the vectors show and their lengths hide.

The oracles are SciPy's distributions, and direct integration over directions.
"""

import numpy as np
import pytest
from scipy import stats

from truthgap import Gaussian, evaluate
from truthgap.evaluate import Errors
from truthgap.inference.gaussian_shape import fit_shape, log_length_density
from truthgap.inference.noise import Noise


def noise_of(sigma, n):
    return Noise(sigma**2 * np.eye(2), np.ones(n), n, np.ones(1), np.ones(1))


def assert_same_distribution(log_density, density):
    found, expected = np.exp(log_density - log_density.max()).cumsum(), density.cumsum()
    assert found / found[-1] == pytest.approx(expected / expected[-1], abs=0.02)  # as documented


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("bias", [0.1, 1, 3, 300])
def test_an_isotropic_gaussian_has_a_noncentral_chi_length(dim, bias):
    radii = np.linspace(max(bias - 5, 0.01), bias + 5, 300)
    found = log_length_density(radii, bias * np.eye(dim)[0], np.ones(dim))
    assert_same_distribution(found, radii * stats.ncx2.pdf(radii**2, dim, bias**2))


@pytest.mark.parametrize("means", [(0, 0), (2, 0), (1, 2)])
def test_an_ellipse_matches_the_integral_over_directions(means):
    radii, angles = np.linspace(0.02, 12, 300), np.linspace(0, 2 * np.pi, 400, endpoint=False)
    points = np.multiply.outer(radii, np.column_stack([np.cos(angles), np.sin(angles)]))
    expected = radii * stats.multivariate_normal(means, [4, 0.64]).pdf(points).sum(axis=1)
    found = log_length_density(radii, np.array(means), np.array([4, 0.64]))
    assert_same_distribution(found, expected)


def test_an_isotropic_error_seldom_gets_a_shape():
    logs, radii = np.random.default_rng(0).normal(size=(300, 200, 2)), np.linspace(0.1, 5, 50)
    shapes = [fit_shape(each, np.ones(200), noise_of(0.5, 200), radii) for each in logs]
    assert sum(each is not None for each in shapes) <= 14  # two tests at 1%, plus 3 errors


def test_a_rows_influence_is_what_more_weight_on_it_does():
    n, radii = 2000, np.linspace(0.5, 2, 30)
    vectors = np.random.default_rng(0).normal((1, 0.5), (1, 0.8), (n, 2))
    slopes = np.cos(3 * radii) - np.cos(3 * radii).mean()
    shape = fit_shape(vectors, np.ones(n), noise_of(0.5, n), radii)
    moves = []
    for row in range(8):
        moved = fit_shape(vectors, 1.0 + (np.arange(n) == row), noise_of(0.5, n), radii)
        moves.append(n * slopes @ (moved.log_density - shape.log_density))
    assert shape.influence(slopes)[:8] == pytest.approx(moves, abs=0.03 * np.abs(moves).max())


def test_the_p95_of_a_biased_system_is_unbiased_and_covered():
    true = stats.rice(1.2 / 0.4, scale=0.4).ppf(0.95)
    logs = np.random.default_rng(0).normal((1.2, 0), np.hypot(0.4, 0.7), (80, 100, 2))
    found = [
        evaluate.positions(Errors(each), marking=Gaussian(0.7), statistics="p95").real["p95"]
        for each in logs
    ]
    assert np.mean([each.value for each in found]) == pytest.approx(true, rel=0.035)  # 3 errors
    assert sum(each.low < true < each.high for each in found) >= 71  # 95%, less 2.5 errors
