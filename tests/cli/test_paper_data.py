import json

import numpy as np
import pytest


def save(path, errors):
    true = np.random.default_rng(1).uniform(0, 100, errors.shape)
    header = "true_x,true_y,est_x,est_y"
    np.savetxt(path, np.c_[true, true - errors], delimiter=",", header=header, comments="")
    return path


@pytest.mark.parametrize(
    ("step", "options", "marking"),
    [(1, (), "the paper's, sigma 0.16"), (0.01, ("--marking", "sigma=0.002"), "(sigma 0.002")],
)
def test_figures_9_to_12_against_numpy_on_any_scale(cli, tmp_path, step, options, marking):
    errors = np.random.default_rng(0).normal(0, 2.7 * step, (300, 2))
    data, out = save(tmp_path / "mine.csv", errors), tmp_path / "out"
    done = cli("paper", "--data", data, "--out", out, "--format", "svg", "--json", *options)
    names = [f"figure-{number:02}.svg" for number in range(9, 13)]
    assert {path.name for path in out.iterdir()} == {*names, "paper.md"}
    for name in names:
        picture = (out / name).read_text(encoding="utf-8")
        assert all(words in picture for words in ("mine.csv", "Simulated", marking))
    rows = json.loads(done.stdout)["by_shift"]["mean"]
    assert list(map(float, rows)) == pytest.approx(step * np.arange(1, 7))
    for shift, row in rows.items():
        assert row["u"] == pytest.approx(np.hypot(*(errors + float(shift)).T).mean())
        assert row["real"] == pytest.approx(np.hypot(*errors.T).mean())


@pytest.mark.parametrize(
    ("name", "errors", "message"),
    [
        ("few.csv", np.ones((3, 2)), "10 pairs"),
        ("exact.csv", np.zeros((30, 2)), "zero"),
        ("paper.md", np.random.default_rng(0).normal(size=(30, 2)), "is an input"),
    ],
)
def test_unusable_data_are_refused_and_nothing_is_written(cli, tmp_path, name, errors, message):
    data = save(tmp_path / name, errors)
    done = cli("paper", "--data", data, "--out", tmp_path)
    assert (done.exit_code, list(tmp_path.iterdir())) == (2, [data])
    assert message in done.stderr


def test_marking_needs_data(cli, tmp_path):
    done = cli("paper", "--marking", "sigma=1", "--out", tmp_path)
    assert done.exit_code == 2
    assert "--data" in done.stderr
