import json
import subprocess
import sys

import numpy as np
import pytest

from truthgap import Empirical, Scenario, __version__, io, simulate, verify
from truthgap.model import Table
from truthgap.report.terminal import render

WIFI = "experiments/paper-wifi.toml"


def test_json_has_the_librarys_figures(cli):
    done = cli("simulate", WIFI, "--trials", "1e4", "--seed", 5, "-s", "p95,p99.99", "--json")
    output = json.loads(done.stdout, parse_constant=pytest.fail)
    scenario = io.read_scenario(WIFI)
    expected = simulate.run(scenario, trials=10**4, seed=5)
    assert output["validation"]["p95"]["value"] == expected.validation["p95"].value
    assert output["validation"]["p99.99"]["high"] is None
    assert (output["version"], output["seed"]) == (__version__, 5)
    assert io.scenario_from(output["inputs"]["scenario"]) == scenario


def test_the_prediction_stands_beside_the_simulation(cli):
    output = json.loads(cli("simulate", WIFI, "--trials", "1e6", "--json").stdout)
    simulated, exact = output["real"]["p95"], 7.9597355339436861  # from mpmath
    assert output["predicted"]["real"]["p95"] == pytest.approx(exact, rel=1e-9)
    apart = output["standard_errors_apart"]["real"]["p95"]
    assert apart == pytest.approx((simulated["value"] - exact) / simulated["se"], abs=1e-5)


def test_without_a_formula_the_simulation_still_answers():
    vectors = Empirical(np.random.default_rng(0).normal(size=(10**5, 2)))
    result = verify.agreement(Scenario(vectors, marking=vectors), trials=1000)
    assert result.predicted is None
    assert result.validation["mean"].value > 0
    assert "Nothing is predicted" in repr(result)


def test_the_table_names_its_quantile_method(cli):
    assert "Hazen" in cli("simulate", WIFI, "--trials", "1e4").stdout


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["absent.toml"], "absent.toml: No such file"),
        ([WIFI, "--trials", "many"], "--trials"),
        ([WIFI, "--trials", "1e15"], "trials must be"),
        ([WIFI, "-s", "mode"], "unknown statistic 'mode'"),
    ],
)
def test_bad_input_exits_2_with_one_message(cli, arguments, named):
    done = cli("simulate", *arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert named in done.stderr


def test_help_loads_no_numerical_library():
    program = "import sys, truthgap.cli; print(sorted({'numpy', 'numba'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


def test_markup_in_a_table_stays_text():
    assert render([Table("[red]", ["[red]"], [["[red]"]], ["[red]"])]).count("[red]") == 4
