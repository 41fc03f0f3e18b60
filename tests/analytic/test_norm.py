import csv
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.special import ndtr

from truthgap import Gaussian, InputError
from truthgap.analytic import Norm, rice
from truthgap.verify import strategies

REFERENCE = Path(__file__).parents[1] / "reference"


def reference_rows(dim):
    with open(REFERENCE / f"norm{dim}d.csv") as file:
        for row in csv.DictReader(file):
            sigma, bias = ([float(row[f"{k}_{x}"]) for x in "xyz"[:dim]] for k in ("sigma", "mu"))
            gaussian = Gaussian(sigma, bias=bias, rho=float(row.get("rho", 0)))
            yield gaussian, row["statistic"], float(row["value"])


@pytest.mark.parametrize("dim", [2, 3])
def test_against_the_mpmath_tables(dim):
    rows = list(reference_rows(dim))
    assert len(rows) >= 45
    for gaussian, statistic, value in rows:
        norm = Norm(gaussian)
        if statistic == "mean":
            assert norm.mean() == pytest.approx(value, rel=1e-11, abs=0)
        else:
            assert norm.quantile(float(statistic)) == pytest.approx(value, rel=1e-11, abs=0)
            assert norm.cdf(value) == pytest.approx(float(statistic), rel=1e-9, abs=0)


@given(strategies.lengths(), strategies.lengths(1e-3, 1e4), strategies.levels(1e-13, 1 - 1e-13))
def test_round_errors_against_rice(sigma, offset, level):
    v = offset * sigma
    norm, x = Norm(Gaussian(sigma, bias=(0.6 * v, -0.8 * v))), rice.quantile(level, v, sigma)
    assert norm.quantile(level) == pytest.approx(x, rel=1e-10, abs=0)
    assert norm.mean() == pytest.approx(rice.mean(v, sigma), rel=1e-11, abs=0)
    assert norm.rms() == pytest.approx(rice.rms(v, sigma), rel=1e-14, abs=0)
    for name in ("pdf", "cdf", "sf"):
        expected = getattr(rice, name)(x, v, sigma)
        assert getattr(norm, name)(x) == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_centred_errors_against_chi_from_next_to_zero_to_underflow(dim):
    norm, chi = Norm(Gaussian(2, dim=dim)), stats.chi(dim, scale=2)
    x = np.array([-1, 0, 1e-80, 1e-9, 0.5, 2 * math.sqrt(dim), 5, 16, 70, 1e6])
    for name in ("pdf", "cdf", "sf"):
        np.testing.assert_allclose(getattr(norm, name)(x), getattr(chi, name)(x), rtol=1e-10)
    assert norm.quantile(1e-40) == pytest.approx(chi.ppf(1e-40), rel=1e-10, abs=0)


def sf_by_quadrature(radius, sigma, bias):
    """The folded normal of the first axis, integrated over the second."""

    def across(z):
        y = bias[1] + sigma[1] * z
        half = math.sqrt(max((radius - y) * (radius + y), 0))
        outside = ndtr((bias[0] - half) / sigma[0]) + ndtr((-bias[0] - half) / sigma[0])
        return outside * math.exp(-z * z / 2) / math.sqrt(2 * math.pi)

    rims = np.clip([(side * radius - bias[1]) / sigma[1] for side in (-1, 1)], -12, 12)
    points = np.r_[-11:12, rims, rims[1] - np.geomspace(1e-6, 1, 7)]
    return integrate.quad(across, -13, 13, points=points, epsabs=0, epsrel=1e-10, limit=500)[0]


@pytest.mark.parametrize("tail", [0.6, 1e-3, 1e-12])
@pytest.mark.parametrize("bias", [(0, 0), (2, 0.3), (0, 10), (1e4, 1), (30, 30)])
@pytest.mark.parametrize("minor", [0.4, 0.03, 1e-3])
def test_sf_of_ellipses_against_quadrature(minor, bias, tail):
    norm = Norm(Gaussian((1, minor), bias=bias))
    radius = norm.quantile(1 - tail)
    expected = sf_by_quadrature(radius, (1, minor), bias)
    assert norm.sf(radius) == pytest.approx(expected, rel=1e-9, abs=0)
    assert expected == pytest.approx(1 - (1 - tail), rel=1e-8, abs=0)


@pytest.mark.parametrize("rho", [1, -1])
def test_full_correlation_is_a_folded_normal_beside_a_constant(rho):
    along, across = np.array([0.6, 0.8 * rho]), np.array([-0.8 * rho, 0.6])
    norm = Norm(Gaussian((3, 4), bias=2 * along + 7 * across, rho=rho))
    levels = [0.01, 0.5, 0.999]
    expected = np.hypot(7, stats.foldnorm(2 / 5, scale=5).ppf(levels))
    np.testing.assert_allclose(norm.quantile(levels), expected, rtol=1e-11)
    assert norm.cdf(6.999) == 0


@given(st.data(), st.integers(1, 3), strategies.levels(1e-12, 1 - 1e-12))
def test_the_quantile_inverts_the_tails_of_any_gaussian(data, dim, level):
    sigma = [data.draw(st.just(0.0) | strategies.lengths(1e-6, 1)) for _ in range(dim - 1)]
    bias = [data.draw(st.just(0.0) | strategies.lengths(1e-3, 1e4)) for _ in range(dim)]
    rho = data.draw(st.sampled_from([0, 1, -1]) | st.floats(-1, 1)) if dim > 1 else 0
    norm = Norm(Gaussian([1, *sigma], bias=bias, rho=rho))
    below, above = norm.quantile(level) * np.array([1 - 1e-10, 1 + 1e-10])
    assert norm.cdf(below) <= level <= norm.cdf(above)
    assert norm.sf(below) >= 1 - level >= norm.sf(above) or level < 0.5


def test_a_constant_error():
    norm = Norm(Gaussian(0, bias=(3, 4)))
    assert (norm.mean(), norm.rms(), norm.quantile(0.01)) == (5, 5, 5)
    assert norm.cdf([4.999, 5]).tolist() == [0, 1]
    assert Norm(Gaussian(0)).quantile(0.5) == Norm(Gaussian(0)).mean() == 0
    with pytest.raises(InputError, match="density"):
        norm.pdf(5)


def test_shapes_and_names():
    norm = Norm(Gaussian((2, 1)))
    assert norm.quantile([[0.5], [0.95]]).shape == (2, 1)
    assert norm.cdf([]).shape == (0,)
    assert {type(x) for x in (norm.sf(1), norm.pdf(np.float64(1)), norm.quantile(0.5))} == {float}
    named = [norm.statistic(name) for name in ("mean", "rms", "p95", "within:2")]
    assert named == [norm.mean(), norm.rms(), norm.quantile(0.95), norm.cdf(2)]


@pytest.mark.parametrize(
    ("method", "value", "cause"),
    [
        ("quantile", 1.0, "between 0 and 1"),
        ("quantile", [0.5, 0], "between 0 and 1"),
        ("quantile", math.nan, "NaN"),
        ("cdf", math.nan, "NaN"),
        ("sf", "far", "numeric"),
    ],
)
def test_bad_input(method, value, cause):
    with pytest.raises(InputError, match=cause):
        getattr(Norm(Gaussian(1)), method)(value)


def test_only_a_gaussian_is_taken():
    with pytest.raises(InputError, match="takes a Gaussian"):
        Norm(2.0)


def test_importing_the_formulas_loads_nothing_heavy():
    code = "import sys, truthgap.analytic; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "scipy.stats", "scipy.optimize"} & set(loaded)
