import json

import pytest

QUICK = ("--effort", 0.01)


def test_with_no_question_it_plans_for_precision(cli):
    output = cli("plan", "--expected", "mean=2", *QUICK).output
    assert "marking sigma" in output
    assert "p95 to +/-10%" in output


def test_json_and_plot_of_heavy_tails_that_keep_their_size(cli, tmp_path):
    asked = ("--expected", "p95=4", "--tail-df", 5, "--require", "p95<=6", "--dim", 3)
    output = cli("plan", *asked, *QUICK, "--json", "--plot", tmp_path / "plan.png").stdout
    result = json.loads(output)
    assert result["tolerances"]["p95"]["expected"] == pytest.approx(4)
    assert result["chances"]["points"] == result["requirement"]["points"] >= 72
    assert (tmp_path / "plan.png").read_bytes().startswith(b"\x89PNG")


def test_a_bare_size_is_refused(cli):
    result = cli("plan", "--expected", 2)
    assert result.exit_code == 2
    assert "say what the number is" in result.output
