"""Truths as receivers and floor plans give them. All data here are synthetic."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from truthgap import Gaussian, InputError, evaluate
from truthgap.model import Track

TIME = np.arange(1200.0)
PATH = 40 * np.column_stack([np.sin(TIME / 150), np.sin(TIME / 95)])
IS_FLOAT = TIME // 100 % 3 == 0


def assert_covers(result, real):
    lengths = np.hypot(*real.T)
    for name, true in [("mean", lengths.mean()), ("p95", np.quantile(lengths, 0.95))]:
        assert result.real[name].low <= true <= result.real[name].high


def lingering(random, seconds):
    rho = np.exp(-1 / seconds)
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], random.normal(size=(2400, 2)), axis=0)[1200:]


@pytest.mark.parametrize("width", [1, 10])
@pytest.mark.parametrize("seed", range(3))
def test_a_drift_without_roughness_is_not_taken_for_a_constant(seed, width):
    random = np.random.default_rng(seed + 20)
    drift = gaussian_filter1d(random.normal(size=PATH.shape), width, axis=0, mode="wrap")
    real = random.normal(0, 0.3, PATH.shape)
    reference = PATH + 0.5 * drift / drift.std()
    result = evaluate.positions(reference, PATH - real, time=TIME, marking=Gaussian(0.5))
    assert_covers(result, real)


@pytest.mark.parametrize("align", ["none", "rigid"])
@pytest.mark.parametrize("seed", range(3))
def test_the_error_of_float_rows_is_not_carried_into_fixed_ones(seed, align):
    random, sigmas = np.random.default_rng(seed + 30), np.where(IS_FLOAT, 0.5, 0.02)
    real = random.normal(0, 0.03, PATH.shape)
    reference = PATH + lingering(random, 60) * sigmas[:, np.newaxis]
    options = {"time": TIME, "marking_sigma": sigmas, "marking_time": 60, "align": align}
    result = evaluate.positions(reference, PATH - real, by=IS_FLOAT, **options)
    for each in (result, result.groups["False"]):
        # The 13 or so independent draws of the fixed rows' error leave a standard error of 6%.
        assert each.real["mean"].value == pytest.approx(np.hypot(*real.T).mean(), rel=0.2)


@pytest.mark.parametrize("seed", range(3))
def test_an_error_that_the_float_rows_hide_cannot_pass(seed):
    random, sigmas = np.random.default_rng(seed + 40), np.where(IS_FLOAT, 2, 0.02)
    real = random.normal(size=PATH.shape) * np.where(IS_FLOAT, 0.6, 0.05)[:, np.newaxis]
    reference = PATH + random.normal(size=PATH.shape) * sigmas[:, np.newaxis]
    result = evaluate.positions(
        reference, PATH - real, marking_sigma=sigmas, require="real.p95<=0.3"
    )
    assert_covers(result, real)
    assert not result.passed


def test_rows_that_hide_the_error_leave_a_comparison_open():
    random, sigmas = np.random.default_rng(50), np.where(IS_FLOAT, 2, 0.02)
    reference = PATH + random.normal(size=PATH.shape) * sigmas[:, np.newaxis]
    erratic = random.normal(size=PATH.shape) * np.where(IS_FLOAT, 0.3, 0.05)[:, np.newaxis]
    steady = random.normal(0, 0.08, PATH.shape)
    result = evaluate.compare(reference, PATH - erratic, PATH - steady, marking_sigma=sigmas)
    assert result.real.contrasts[0].verdict == "cannot tell"


def calibrated(distortion, random):
    points = random.uniform(0, 100, (40, 2))
    marked = points + (points - 50) @ distortion + random.normal(0, 0.05, points.shape)
    return evaluate.calibrate(control=(points, marked)).truth_error


def test_a_shear_is_no_marking_error():
    random, shear = np.random.default_rng(60), np.array([[0, 0.02], [0.02, 0]])
    truth = calibrated(shear, random)
    assert truth.marking.sigma[0] == pytest.approx(0.05, rel=0.4)
    room, real = random.uniform(70, 80, (400, 2)), random.normal(0, 0.3, (400, 2))
    reference = room + (room - 50) @ shear + random.normal(0, 0.05, room.shape)
    result = evaluate.positions(reference, room - real, truth_error=truth)
    assert result.real["mean"].value == pytest.approx(np.hypot(*real.T).mean(), rel=0.05)


def test_a_local_calibration_is_refused_for_tracks_in_degrees():
    truth = calibrated(0.02 * np.eye(2), np.random.default_rng(70))
    degrees = np.array([48.0, 11.0]) + PATH / 1e5
    tracks = [Track(degrees + miss, time=TIME, geographic=True) for miss in (0, 1e-5)]
    with pytest.raises(InputError, match="tracks are in degrees"):
        evaluate.positions(*tracks, truth_error=truth, time_offset=0)
