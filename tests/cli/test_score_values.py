import json
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "sensor" / "values.csv"


@pytest.fixture
def score(cli, tmp_path):
    def run(*texts):
        paths = [tmp_path / f"{i}.csv" for i in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return cli("score", "values", *paths, "--json")

    return run


def test_the_example_gives_back_what_it_was_made_with(cli, tmp_path):
    options = "--delay", "auto", "--reference-noise", "sigma=0.2", "--window", 0.5
    done = cli("score", "values", EXAMPLE, *options, "--json", "--plot", tmp_path / "a.png")
    result = json.loads(done.stdout, parse_constant=pytest.fail)
    for name, truth in {"delay": 0.34, "corrected_rmse": 0.3}.items():
        assert result[name]["value"] == pytest.approx(truth, abs=4 * result[name]["se"])
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "texts",
    [
        ["y_pred,y_true\n2,1\n5,2\n7,\n"],
        ["1.0,2.0\n2.0,5.0\n"],
        ["1\n2\n", "2\n5\n"],
        ["time,temp\n0,0.5\n1,1.5\n2,2.5\n", "time,temp\n0.5,2\n1.5,5\n"],
        [
            "date,time,v\n2024-01-01,10:00,1\n2024-01-02,10:00,2\n",
            "date,v\n45292.41666666667,2\n45293.41666666667,5\n",
        ],
        ["time,temp\n0,9\n1,1\n2,2\n", "time,temp\n1,2\n2,5\n3,9\n"],
    ],
)
def test_layouts(score, texts):
    result = json.loads(score(*texts).stdout)
    assert (result["n"], result["mse"]["value"], result["bias"]["value"]) == (2, 5, -2)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["a,b\n1,2\n"], "--reference-column"),
        (["truth,estimate\n1,2\n1,x\n"], "line 3"),
        (["t,v\n0,1\n1,1\n", "t,v\n5.5,1\n6.5,1\n"], "check their clocks"),
    ],
)
def test_refusals(score, texts, message):
    done = score(*texts)
    assert done.exit_code == 2
    assert message in done.stderr
