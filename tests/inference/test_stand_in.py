"""Stand-ins for the real errors, held against the real errors of synthetic logs."""

import numpy as np
import pytest

from truthgap.inference import Sample
from truthgap.inference.stand_in import StandIn, smooth_values
from truthgap.model import Statistic

STATISTICS = Statistic.parse_all("mean,median,p95,rms")


@pytest.mark.parametrize("bias", [0, 1, 3])
@pytest.mark.parametrize("df", [4, 1000])
def test_a_shift_changes_their_statistics_as_it_does_the_real_ones(bias, df):
    random = np.random.default_rng(1)
    real = random.standard_t(df, (100_000, 2)) + np.array([bias, 0])
    seen = real + random.normal(size=real.shape)
    samples = [Sample(np.hypot(*each.T), None) for each in (seen, real)]
    standing = StandIn.of(seen, *samples).apply(seen)

    def change(vectors):
        before, after = (np.hypot(*(vectors + np.array([x, 0])).T) for x in (0, 0.6))
        return np.subtract(smooth_values(after, STATISTICS), smooth_values(before, STATISTICS))

    np.testing.assert_allclose(standing.mean(axis=0), seen.mean(axis=0), atol=1e-9)
    np.testing.assert_allclose(change(standing), change(real), rtol=0.2, atol=0.02)
