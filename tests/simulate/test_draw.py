import numpy as np
import pytest
from scipy import stats

from truthgap import Gaussian, InputError, MapError, Scenario, Site, simulate

TRIALS = 200_000
ALPHA = 1e-4


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_every_axis_is_normal_and_independent_of_the_rest(dim):
    scenario = Scenario(
        Gaussian(1, dim=dim),
        marking=Gaussian(1, dim=dim),
        map=MapError(scale=2, dim=dim),
        site=Site.gaussian(1, dim=dim),
    )
    draws = simulate.draw(scenario, trials=TRIALS)
    columns = np.hstack([draws.real, draws.marking, draws.map])
    assert stats.kstest(columns, "norm").pvalue.min() > ALPHA
    assert stats.kstest((columns**2).sum(axis=1), stats.chi2(3 * dim).cdf).pvalue > ALPHA
    with_next_trial = np.hstack([columns[1:], columns[:-1]])
    for values in (with_next_trial, with_next_trial**2):
        correlations = np.corrcoef(values.T) - np.eye(6 * dim)
        assert np.abs(correlations).max() < 4.5 / np.sqrt(TRIALS)


def test_direction_and_radius_are_jointly_uniform():
    x, y = simulate.draw(Scenario(Gaussian(1)), trials=10**6).real.T
    square = [np.arctan2(y, x) / (2 * np.pi) + 0.5, np.exp(-(x * x + y * y) / 2)]
    counts = np.histogram2d(*square, bins=64, range=[(0, 1), (0, 1)])[0]
    assert stats.chisquare(counts.ravel()).pvalue > ALPHA


def test_sigma_bias_and_rho_against_the_covariance():
    covariance = np.array([[9, -2.1, 0], [-2.1, 1, 0], [0, 0, 0.25]])
    model = Gaussian((3, 1, 0.5), bias=(1, -2, 3), rho=-0.7)
    centred = simulate.draw(Scenario(model), trials=TRIALS).real - (1, -2, 3)
    distances = np.einsum("ij,jk,ik->i", centred, np.linalg.inv(covariance), centred)
    assert stats.kstest(distances, stats.chi2(3).cdf).pvalue > ALPHA


def test_a_correlation_of_one_lies_on_a_line():
    x, y = simulate.draw(Scenario(Gaussian((2, 1), rho=1)), trials=100).real.T
    np.testing.assert_allclose(x, 2 * y, atol=1e-14)


def test_map_error_is_marked_minus_true_with_a_counter_clockwise_turn():
    error = MapError((1, 2), scale=(2, 3), rotation_deg=90, origin=(1, 1))
    scenario = Scenario(Gaussian(0), map=error, site=Site.points([[2, 1]]))
    # (1, 0) from the origin turns to (0, 1) and stretches to (0, 3).
    np.testing.assert_allclose(simulate.draw(scenario, trials=3).map, [[0, 5]] * 3, atol=1e-15)


@pytest.mark.parametrize("sides", [(37,), (37, 17), (37, 17, 3)])
def test_a_rectangle_is_covered_evenly(sides):
    dim = len(sides)
    site, doubled = Site.rectangle(*sides), MapError(scale=2, dim=dim)
    draws = simulate.draw(Scenario(Gaussian(1, dim=dim), map=doubled, site=site), trials=TRIALS)
    counts = np.histogramdd(draws.map, bins=8, range=[(0, side) for side in sides])[0]
    assert counts.sum() == TRIALS
    assert stats.chisquare(counts.ravel()).pvalue > ALPHA


def test_given_points_are_visited_evenly():
    points = np.arange(14.0).reshape(7, 2)
    scenario = Scenario(Gaussian(1), map=MapError(scale=2), site=Site.points(points))
    seen, counts = np.unique(simulate.draw(scenario, trials=TRIALS).map, axis=0, return_counts=True)
    np.testing.assert_array_equal(seen, points)
    assert stats.chisquare(counts).pvalue > ALPHA


def test_a_trial_depends_on_the_seed_and_its_index_alone():
    scenario = Scenario(Gaussian((2, 1)), marking=Gaussian(0.5), map=MapError((1, 0)))
    few, many = (simulate.draw(scenario, trials=n, seed=7) for n in (700, 300_000))
    np.testing.assert_array_equal(few.validation, many.validation[:700])
    np.testing.assert_array_equal(many.validation, many.real + many.marking + many.map)
    assert not np.any(few.real == simulate.draw(scenario, trials=700, seed=7 + 2**32).real)


def test_too_many_vectors_are_refused():
    with pytest.raises(InputError, match="trials"):
        simulate.draw(Scenario(Gaussian(1)), trials=10**10)
