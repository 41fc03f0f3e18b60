import numpy as np
import pytest

from truthgap import Gaussian, Scenario, simulate
from truthgap.model import Statistic
from truthgap.simulate.repetitions import SamplingDesign, repeat

SCENARIO = Scenario(Gaussian((2, 1), bias=(1, 0)), marking=Gaussian(0.5))
STATISTICS = Statistic.parse_all("mean,median,p95")


@pytest.mark.parametrize("vectors", [False, True])
@pytest.mark.parametrize("points", [1, 5, 24, 100])
def test_statistics_against_numpy_on_the_same_draws(points, vectors):
    (batch,) = repeat(SCENARIO, STATISTICS, points=points, repetitions=50, vectors=vectors)
    errors = simulate.draw(SCENARIO, trials=50 * points).validation.reshape(50, points, 2)
    lengths = np.linalg.norm(errors, axis=-1)
    expected = [lengths.mean(axis=1), *np.quantile(lengths, [0.5, 0.95], axis=1, method="hazen")]
    np.testing.assert_allclose(batch.values, expected, rtol=1e-12)


def test_rows_have_the_covariance_of_their_design():
    design, repetitions = SamplingDesign(autocorrelation=0.6, visits=2, between=0.3), 100_000
    batches = repeat(SCENARIO, STATISTICS, points=3, repetitions=repetitions, design=design)
    x = np.concatenate([batch.vectors[:, :, 0] for batch in batches])
    lags = np.abs(np.subtract.outer(range(6), range(6)))
    same_point = np.kron(np.eye(3), np.ones((2, 2)))
    expected = 4 * (0.7 * 0.6**lags + 0.3 * same_point) + 0.25 * same_point
    assert np.abs(np.cov(x.T) - expected).max() < 4.5 * 4.25 * np.sqrt(2 / repetitions)
    assert np.abs(x.mean(axis=0) - 1).max() < 4.5 * np.sqrt(4.25 / repetitions)
