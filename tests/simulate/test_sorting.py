import numpy as np
import pytest

from truthgap.simulate._sorting import sorted_rows


@pytest.mark.parametrize("length", range(1, 33))
def test_rows_against_numpy(length):
    random = np.random.default_rng(length)
    for samples in (random.random((1000, length)), random.integers(2, size=(5000, length)) * 1.0):
        np.testing.assert_array_equal(sorted_rows(samples.copy()), np.sort(samples))
