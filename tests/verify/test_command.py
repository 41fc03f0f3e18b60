import json
from pathlib import Path

from typer.testing import CliRunner

from truthgap.analytic import paper
from truthgap.cli import app

WIFI = str(Path(__file__).parents[2] / "experiments" / "paper-wifi.toml")


def run(*arguments):
    return CliRunner().invoke(app, ["verify", "--trials", "1e5", *arguments])


def test_json_gives_the_chosen_claims_with_their_verdicts():
    result = run("--json", "--details", "--claim", "example,table-2", "--claim", "tail-twice-mean")
    assert result.exit_code == 0
    verdicts = {claim["id"]: claim["verdict"] for claim in json.loads(result.stdout)["claims"]}
    assert verdicts == {"example": "approximate", "table-2": "holds", "tail-twice-mean": "fails"}


def test_details_show_the_evidence():
    assert "4.8808" not in run("--claim", "example").stdout
    assert "4.8808" in run("--claim", "example", "--details").stdout


def test_own_checks_are_folded_into_a_line_unless_asked_for():
    both = ("--claim", "table-2,event-delay")
    assert "event-delay" not in run(*both).stdout
    assert "event-delay: holds" in run(*both, "--details").stdout
    assert "A constant delay is recovered" in run("--claim", "event-delay").stdout


def test_a_pinned_value_that_differs_exits_1_and_is_named(monkeypatch):
    monkeypatch.setattr(paper, "THEOREM_2", (2.08, 1.95))
    result = run("--claim", "theorem-2")
    assert result.exit_code == 1
    assert "p95/median as printed is 2.08, not 2.07" in result.stdout


def test_claims_that_fail_on_the_papers_wifi_errors_still_exit_0():
    result = run(WIFI, "--json")
    assert result.exit_code == 0
    claims = {claim["id"]: claim for claim in json.loads(result.stdout)["claims"]}
    assert claims["theorem-2"]["verdict"] == "fails"
    assert claims["theorem-2"]["largest_deviation"] < -0.15  # 2.079 against 7.96 / 3.20


def test_an_unknown_claim_exits_2():
    result = run("--claim", "theorem-9")
    assert result.exit_code == 2
    assert "theorem-9" in result.stderr
