import json

import pytest


@pytest.fixture
def score(cli, tmp_path):
    def run(*texts, options=()):
        files = [tmp_path / f"{index}.csv" for index in range(len(texts))]
        for file, text in zip(files, texts, strict=True):
            file.write_text(text)
        return cli("score", "roc", *files, *options)

    return run


@pytest.mark.parametrize(
    "texts",
    [
        ["t,Score,Label\n0,1,0\n1,2,1\n2,3,0\n3,4,1\n4,,1\n"],
        ["0,0.1\n1,0.2\n0,0.3\n1,0.4\n"],
        ["truth;mine\nno;1,5\nyes;2,5\nno;3,5\nyes;4,5\nN/A;3\n"],
        ["fell\nfalse\ntrue\nfalse\ntrue\n", "output\n1\n2\n3\n4\n"],
    ],
)
def test_files_as_people_have_them(score, texts):
    assert json.loads(score(*texts, options=["--json"]).stdout)["auc"]["value"] == 0.75


def test_compares_and_draws(score, tmp_path):
    text = "label,score,$b^$\nok,1,4\nfall,2,1\nok,3,2\nfall,4,3\n"
    plot = tmp_path / "roc.svg"
    options = ["--positive", "fall", "--against", "3", "--base-rate", "2%", "--plot", plot]
    output = score(text, options=options).stdout
    assert "Neither is shown to be better" in output
    assert "base rate of 2%" in output
    assert "AUC 0.25" in plot.read_text()


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["a,b,c\n0,1,2\n"], "--label-column"),
        (["label,score\n0,1\n1,high\n"], "line 3, column 'score'"),
        (["label\n0\n1\n", "score\n1\n"], "has 2 rows"),
        (["label,score\nok,1\nfall,2\n"], "--positive"),
    ],
)
def test_bad_input_names_its_cause(score, texts, cause):
    result = score(*texts)
    assert result.exit_code == 2
    assert cause in result.stderr
