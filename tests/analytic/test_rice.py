import csv
import subprocess
import sys
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from scipy import stats

from truthgap.analytic import rice
from truthgap.model import InputError
from truthgap.verify import strategies

REFERENCE = Path(__file__).parents[1] / "reference" / "rice.csv"


def test_mean_and_quantiles_match_the_mpmath_table():
    rows = list(csv.DictReader(REFERENCE.read_text().splitlines()))
    assert len(rows) == 135
    for row in rows:
        v, sigma, name = float(row["v"]), float(row["sigma"]), row["statistic"]
        value = rice.mean(v, sigma) if name == "mean" else rice.quantile(float(name), v, sigma)
        assert value == pytest.approx(float(row["value"]), rel=1e-13, abs=0), row


@pytest.mark.parametrize("v", [0, 0.3, 2, 9])
def test_distribution_matches_scipy(v):
    x = np.linspace(0, v + 6, 50)
    peer = stats.rice(v / 1.5, scale=1.5)
    np.testing.assert_allclose(rice.pdf(x, v, 1.5), peer.pdf(x), rtol=1e-12)
    np.testing.assert_allclose(rice.cdf(x, v, 1.5), peer.cdf(x), rtol=1e-11)
    np.testing.assert_allclose(rice.sf(x, v, 1.5), peer.sf(x), rtol=1e-9)
    assert rice.rms(v, 1.5) == pytest.approx(np.sqrt(peer.moment(2)))


@pytest.mark.parametrize(("x", "v"), [(9, 0.5), (30, 3), (1e-5, 2), (1, 12), (8, 20), (52, 40)])
def test_far_tails_match_marcums_series_in_mpmath(x, v):
    a, b = mp.mpf(v), mp.mpf(x)
    ratio, first, tail = (a / b, 0, rice.sf) if x > v else (b / a, 1, rice.cdf)
    series = mp.fsum(ratio**k * mp.besseli(k, a * b) for k in range(first, 150))
    expected = float(mp.exp(-(a * a + b * b) / 2) * series)
    assert tail(x, v, 1) == pytest.approx(expected, rel=1e-11, abs=0)


@given(strategies.levels(1e-200, 1 - 1e-12), strategies.lengths(1e-6, 1e4), strategies.lengths())
def test_cdf_and_sf_invert_quantile(q, a, sigma):
    x = rice.quantile(q, a * sigma, sigma)
    assert rice.cdf(x, a * sigma, sigma) == pytest.approx(q, rel=1e-9, abs=0)
    assert rice.sf(x, a * sigma, sigma) == pytest.approx(1 - q, rel=1e-9, abs=0)


@given(strategies.statistics(), strategies.lengths(), strategies.lengths(), strategies.lengths())
def test_statistics_scale_with_the_unit(name, v, sigma, unit):
    expected = unit * rice.statistic(name, v, sigma)
    assert rice.statistic(name, unit * v, unit * sigma) == pytest.approx(expected, rel=1e-12, abs=0)


@given(strategies.statistics(), strategies.lengths(1e-3, 1e9), strategies.lengths())
def test_statistics_grow_with_the_shift_but_no_faster(name, a, sigma):
    near, far = rice.statistic(name, np.array([a, 2 * a]) * sigma, sigma)
    assert 0 < far - near <= a * sigma * (1 + 1e-12)


@pytest.mark.parametrize("name", ["mean", "rms", "p1", "p95"])
def test_a_vanishing_sigma_leaves_the_shift(name):
    values = rice.statistic(name, [3, 1e200, 0], [0, 1e-200, 0])
    np.testing.assert_allclose(values, [3, 1e200, 0], rtol=1e-14)


def test_arrays_broadcast_and_scalars_give_floats():
    assert rice.quantile([[0.1], [0.9]], [0, 1, 2], 1).shape == (2, 3)
    assert type(rice.mean(1, 1)) is float
    assert rice.statistic("within:2", 0, 1) == pytest.approx(1 - np.exp(-2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rice.mean(1, -1), "sigma"),
        (lambda: rice.mean([1, np.nan], 1), "v must be finite"),
        (lambda: rice.mean("far", 1), "v must be numeric"),
        (lambda: rice.mean([1, 2], [1, 2, 3]), "broadcast"),
        (lambda: rice.quantile(95, 1, 1), "between 0 and 1"),
        (lambda: rice.pdf(1, 1, 0), "sigma must be positive"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_importing_analytic_loads_nothing_heavy():
    code = "import sys, truthgap.analytic; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "scipy.stats", "scipy.optimize"} & set(loaded)
