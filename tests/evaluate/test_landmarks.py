"""Interpolation between sparse landmarks is the truth's error. All data here are synthetic."""

import numpy as np
import pytest

from truthgap import Gaussian, evaluate
from truthgap.model import Track

MARKING = Gaussian(0.3)
TIME = np.arange(3000.0)
RAYLEIGH_MEAN, RAYLEIGH_SD = np.sqrt(np.pi / 2), np.sqrt(2 - np.pi / 2)


def winding(time):
    return 20 * np.column_stack([np.sin(time / 11), np.sin(time / 17 + 1)])


def survey(seed, path=winding, every=15):
    """Return the times and places of the landmarks, and an estimate with an error of sigma 1."""
    random = np.random.default_rng(seed)
    times = np.append(TIME[:-1:every], TIME[-1])
    marks = path(times) + random.normal(0, 0.3, (len(times), 2))
    return times, marks, path(TIME) + random.normal(size=(len(TIME), 2))


def lines_through(times, marks, at=TIME):
    return np.column_stack([np.interp(at, times, axis) for axis in marks.T])


def paired(times, marks, estimate, at=TIME):
    tracks = Track(marks, time=times), Track(estimate, time=at)
    return evaluate.pair(*tracks, method="linear", max_gap=1000)


def assert_is_rayleigh(result, n_marks):
    se = np.hypot(RAYLEIGH_SD, 0.3) / np.sqrt(n_marks)
    assert result.real["mean"].value == pytest.approx(RAYLEIGH_MEAN, abs=3.5 * se)


@pytest.mark.parametrize("seed", range(3))
def test_what_the_lines_miss_is_not_in_the_real_error(seed):
    times, marks, estimate = survey(seed)
    result = evaluate.positions(paired(times, marks, estimate), marking=MARKING)
    assert result.validation["mean"].value > 2 * RAYLEIGH_MEAN
    assert_is_rayleigh(result, len(times))
    assert any("of a mark" in step for step in result.steps)


def test_uneven_landmarks_are_not_excused_by_their_short_gaps():
    random = np.random.default_rng(4)
    times = np.sort(np.append(np.arange(100.0), np.linspace(120, 2999, 100).round()))
    marks = winding(times) + random.normal(0, 0.3, (len(times), 2))
    result = evaluate.positions(paired(times, marks, survey(4)[2]), marking=MARKING)
    assert_is_rayleigh(result, len(times))


@pytest.mark.parametrize("decimals", [2, 9])
def test_a_reference_that_came_interpolated_gives_its_landmarks_result(decimals):
    times, marks, estimate = survey(5)
    reference = lines_through(times, marks).round(decimals)
    dense = evaluate.positions(reference, estimate, time=TIME, marking=MARKING)
    sparse = evaluate.positions(paired(times, marks, estimate), marking=MARKING)
    assert dense.real["mean"].value == pytest.approx(sparse.real["mean"].value, rel=0.02)
    plain = evaluate.positions(reference, estimate, time=TIME)
    assert dense.validation == plain.validation


def test_landmarks_between_two_rows_are_found_once():
    times, marks, estimate = survey(6)
    times[1:-1] += 0.4
    result = evaluate.positions(lines_through(times, marks), estimate, time=TIME, marking=MARKING)
    assert any(f"between {len(times)} points" in step for step in result.steps)


def test_independent_marks_can_be_stated_for_a_grid_of_nominal_points():
    grid = np.array([(x if y % 2 else 29 - x, y) for y in range(30) for x in range(30)], float)
    estimate = grid + np.random.default_rng(7).normal(0, np.hypot(1, 0.3), grid.shape)
    timed = evaluate.positions(grid, estimate, time=TIME[:900], marking=MARKING, marking_time=0)
    assert timed.real == evaluate.positions(grid, estimate, marking=MARKING).real


def test_a_smooth_dense_reference_has_no_landmarks():
    result = evaluate.positions(winding(TIME), survey(8)[2], time=TIME, marking=MARKING)
    assert not any("straight lines" in step for step in result.steps)


def test_marks_that_follow_the_path_leave_all_rows_in():
    times, marks, estimate = survey(9, lambda time: winding(time / 30), every=4)
    result = evaluate.positions(paired(times, marks, estimate), marking=MARKING)
    assert len(result.samples["real"].values) == len(TIME)


def test_with_no_pair_near_a_mark_the_miss_is_removed_as_noise():
    times, marks, _ = survey(10, every=6)
    halfway = times[:-1] + np.diff(times) / 2
    estimate = winding(halfway) + np.random.default_rng(11).normal(0, 0.6, (len(halfway), 2))
    result = evaluate.positions(paired(times, marks, estimate, halfway), marking=MARKING)
    real = result.real["mean"]
    assert real.low < 0.6 * RAYLEIGH_MEAN < real.high
    assert real.value == pytest.approx(0.6 * RAYLEIGH_MEAN, rel=0.1)
    assert result.validation["mean"].value > 1.2 * real.value


def test_compare_corrects_each_system_as_positions_does():
    times, marks, good = survey(12)
    poor = winding(TIME) + np.random.default_rng(13).normal(0, 1.6, good.shape)
    pairs = {"good": paired(times, marks, good), "poor": paired(times, marks, poor)}
    result = evaluate.compare(pairs, marking=MARKING)
    for name, each in pairs.items():
        assert result.real.systems[name] == evaluate.positions(each, marking=MARKING).real
    assert result.real.contrasts[0].verdict == "better"
