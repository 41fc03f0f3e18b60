import csv
import json
import re

import numpy as np
import pytest
from matplotlib.image import imread

FIGURES = (2, 3, 4, 5, 6, 8, 9, 10, 11, 12)
TABLES = {f"table-{number}.{kind}" for number in (1, 2, 3) for kind in ("csv", "md")}


def written(folder, kind, signature):
    """The figures, once the folder is seen to hold all that it should and its page to link them."""
    names = [f"figure-{number:02}.{kind}" for number in FIGURES]
    assert {path.name for path in folder.iterdir()} == {*names, *TABLES, "paper.md"}
    assert re.findall(r"\]\((.+?)\)", (folder / "paper.md").read_text()) == names
    assert all((folder / name).read_bytes().startswith(signature) for name in names)
    return {number: folder / name for number, name in zip(FIGURES, names, strict=True)}


def test_png_is_the_default_and_nothing_runs_off_a_figures_side(cli, tmp_path):
    done = cli("paper", "--out", tmp_path / "new")
    assert done.exit_code == 0
    assert "agreeing by construction" in done.stdout
    for path in written(tmp_path / "new", "png", b"\x89PNG").values():
        assert np.all(imread(path)[:, [0, -1]] == 1), path.name


def test_the_synthetic_figures_say_so_and_no_others(cli, tmp_path):
    cli("paper", "--out", tmp_path, "--format", "svg")
    for number, path in written(tmp_path, "svg", b"<?xml").items():
        picture = path.read_text(encoding="utf-8")
        assert ("Synthetic stand-in" in picture) == (number >= 8)
        assert ("Monte Carlo" in picture) == (number in (3, 4, 5))


def test_pdf_with_json_that_matches_table_3(cli, tmp_path):
    done = cli("paper", "--out", tmp_path, "--format", "pdf", "--seed", 7, "--json")
    written(tmp_path, "pdf", b"%PDF")
    output = json.loads(done.stdout, parse_constant=pytest.fail)
    rows = list(csv.DictReader((tmp_path / "table-3.csv").read_text().splitlines()))
    assert output["seed"] == 7
    assert {row["data"] for row in rows} == {"synthetic"}
    assert {row["statistic"]: float(row["real (m)"]) for row in rows} == {
        name: row["real"] for name, row in output["table_3"].items()
    }


@pytest.mark.parametrize(
    ("option", "value", "message"), [("--format", "jpg", "'svg'"), ("--seed", -1, "seed must")]
)
def test_a_bad_option_is_refused_and_nothing_is_written(cli, tmp_path, option, value, message):
    done = cli("paper", "--out", tmp_path, option, value)
    assert (done.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert message in done.stderr


def test_a_file_in_place_of_the_folder_is_refused_and_kept(cli, tmp_path):
    (file := tmp_path / "notes").write_text("mine")
    done = cli("paper", "--out", file)
    assert (done.exit_code, file.read_text()) == (2, "mine")
    assert "is a file" in done.stderr
