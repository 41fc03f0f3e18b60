"""A warped map: found by `calibrate`, removed by `evaluate`, and refused where it cannot be."""

import numpy as np
import pytest

from truthgap import Errors, InputError, MapError, evaluate, io
from truthgap.evaluate.calibration import correct_with_uncertainty
from truthgap.model import TruthError, Warp

CLICK, SYSTEM = 0.05, 0.5
TRUE_MEAN = SYSTEM * np.sqrt(np.pi / 2)


def campaign(seed, points=150, size=0.5, room=(45, 55), rows=400):
    """Return control points, a reference and an estimate, on a map that is a sum of waves."""
    rng = np.random.default_rng(seed)
    waves, phases = rng.normal(0, 1 / 20, (2, 12)), rng.uniform(0, 2 * np.pi, 12)
    amplitudes = rng.normal(0, size / np.sqrt(6), (12, 2))

    def click(true):
        return true + np.cos(true @ waves + phases) @ amplitudes + rng.normal(0, CLICK, true.shape)

    surveyed, true = rng.uniform(0, 100, (points, 2)), rng.uniform(*room, (rows, 2))
    return (surveyed, click(surveyed)), click(true), true + rng.normal(0, SYSTEM, true.shape)


@pytest.fixture(scope="module")
def warped():
    control, reference, estimate = campaign(1)
    return evaluate.calibrate(control=control), reference, estimate


def test_the_warp_is_reported_and_is_not_click_noise(warped):
    found = warped[0]
    assert "warp" in found.control.kept
    assert "The map is also warped" in repr(found)
    assert found.control.residual.sigma.value == pytest.approx(CLICK, rel=4 / np.sqrt(4 * 100))


@pytest.mark.parametrize("align", ["none", "rigid"])
def test_evaluate_removes_it(warped, align):
    found, reference, estimate = warped
    result = evaluate.positions(
        reference, estimate, truth_error=found.truth_error, align=align, by=np.arange(400) % 2
    )
    assert result.real["mean"].value == pytest.approx(TRUE_MEAN, abs=4 * 0.655 * SYSTEM / 20)
    assert result.paper["mean"].value is None
    assert any("smooth warp" in step for step in result.steps)


def test_intervals_grow_away_from_the_control_points(warped):
    def width(room):
        _, reference, estimate = campaign(1, room=room)
        mean = evaluate.positions(reference, estimate, truth_error=warped[0].truth_error).real
        return mean["mean"].high - mean["mean"].low

    assert width((140, 150)) > 3 * width((45, 55))


def test_the_expected_square_of_the_miss_goes_as_far_as_the_errors_show_it(warped):
    warp, rng = warped[0].truth_error.warp, np.random.default_rng(0)
    truth = TruthError(map=MapError(dim=2), warp=warp)
    true = rng.uniform(120, 125, (5000, 2))  # more rows than are drawn for
    expected = np.square(warp.draw_misses(true[:20], 2000, seed=1)).sum(axis=2).mean()
    noise = rng.normal(0, SYSTEM, true.shape)
    for offset_square in (expected / 2, 3 * expected):
        estimate = true + noise + [np.sqrt(offset_square), 0]
        result = evaluate.positions(
            true + warp.at(true), estimate, truth_error=truth, statistics="rms", intervals=False
        )
        left = max(offset_square - expected, 0)
        se = np.hypot(2 * SYSTEM**2 / np.sqrt(5000), bool(left) * expected / np.sqrt(200))
        assert result.real["rms"].value ** 2 == pytest.approx(2 * SYSTEM**2 + left, abs=4 * se)


def test_the_output_says_where_the_warp_is_little_known(warped):
    found, *inside = warped
    outside = campaign(1, room=(120, 130))[1:]
    for logs, is_said in [(inside, False), (outside, True)]:
        result = evaluate.positions(*logs, truth_error=found.truth_error)
        assert ("add control points" in " ".join(repr(result).split())) == is_said


def test_compare_cannot_tell_a_bias_from_the_miss(warped):
    _, reference, estimate = campaign(1, room=(130, 140))
    truth = warped[0].truth_error
    both = evaluate.compare(reference, estimate, estimate + 0.3, truth_error=truth).real
    assert both.contrasts[0].verdict == "cannot tell"
    a, b = (each["mean"].value for each in both.systems.values())
    assert both.contrasts[0].difference["mean"].value == pytest.approx(a - b)


def test_clean_points_of_a_strongly_warped_map_are_rarely_outliers():
    controls = (campaign(seed, points=100, size=5, rows=2)[0] for seed in range(20))
    assert sum(bool(evaluate.calibrate(control=each).control.outliers) for each in controls) <= 1


def test_compare_agrees_with_evaluate(warped):
    found, reference, estimate = warped
    both = evaluate.compare(reference, estimate, estimate + 0.5, truth_error=found.truth_error)
    alone = evaluate.positions(reference, estimate, truth_error=found.truth_error)
    assert both.real.systems["A"]["mean"] == alone.real["mean"]
    assert both.real.contrasts[0].verdict == "better"


def test_unwarped_maps_have_no_warp_even_with_a_blunder():
    for seed in range(20):
        (surveyed, marked), _, _ = campaign(seed, points=30, size=0)
        marked[0] += seed % 2
        assert evaluate.calibrate(control=(surveyed, marked)).truth_error.warp is None


def test_a_blunder_that_the_warp_would_hide_is_named():
    (surveyed, marked), _, _ = campaign(2)
    marked[7] += 0.8
    assert list(evaluate.calibrate(control=(surveyed, marked)).control.outliers) == ["7"]


def test_thousands_of_points_are_thinned():
    found = evaluate.calibrate(control=campaign(3, points=3000)[0])
    assert len(found.truth_error.warp.points) == 400
    assert "400 evenly spread" in " ".join(found.control.notes)


def test_the_draws_have_the_textbook_variance():
    rng = np.random.default_rng(0)
    points, places = rng.uniform(0, 50, (30, 2)), np.array([[25.0, 25], [0, 50], [90, 90]])
    warp = Warp(points, rng.normal(size=(30, 2)), length=20, sigma=1, noise=0.1)
    both = np.vstack([points, places])
    r = np.sqrt(5) * np.linalg.norm(both[:, None] - both, axis=2) / 20
    prior = (1 + r + r**2 / 3) * np.exp(-r) + 1e5 + 1e2 * both @ both.T  # with a vague trend
    weights = np.linalg.solve(prior[:30, :30] + 0.01 * np.eye(30), prior[:30, 30:])
    variance = np.diag(prior[30:, 30:] - prior[30:, :30] @ weights)
    assert warp.at(places) == pytest.approx(weights.T @ warp.residuals, abs=1e-3)
    draws = np.vstack([warp.draw_misses(places, 100, seed) for seed in range(10)])
    assert np.square(draws).mean(axis=(0, 2)) == pytest.approx(variance, rel=4 * np.sqrt(2 / 2000))


def test_the_file_holds_it_exactly(warped, tmp_path):
    truth = warped[0].truth_error
    io.write_truth_error(tmp_path / "map.toml", truth)
    assert io.read_truth_error(tmp_path / "map.toml").describe() == truth.describe()


def test_what_has_no_positions_refuses_it(warped):
    found, reference, estimate = warped
    with pytest.raises(InputError, match="warp"):
        evaluate.positions(Errors(reference - estimate), truth_error=found.truth_error)
    with pytest.raises(InputError, match="warp"):
        correct_with_uncertainty({"mean": 1}, found.truth_error)
    with pytest.raises(InputError, match="warp"):
        io.scenario_from({"real": {"sigma": 1}, "warp": found.truth_error.warp.describe()})
