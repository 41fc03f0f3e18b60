import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import find, given

from truthgap import InputError, simulate
from truthgap.verify import strategies


@given(strategies.u_and_v(min_ratio=0.1, max_ratio=0.9))
def test_pairs_keep_to_their_ratios(pair):
    u, v = pair
    assert 0.1 * u <= v <= 0.9 * u


def test_lengths_and_ratios_reach_both_ends():
    assert find(strategies.lengths(), lambda x: x < 1e-8) >= 1e-9
    assert find(strategies.lengths(), lambda x: x > 1e8) <= 1e9
    assert find(strategies.ratios(), lambda x: x > 0.9999) < 1


@given(strategies.scenarios())
def test_every_scenario_can_be_simulated(scenario):
    errors = simulate.draw(scenario, trials=100).validation
    assert errors.shape == (100, scenario.dim)
    assert np.isfinite(errors).all()


def test_an_empty_range_is_refused():
    with pytest.raises(InputError, match="low <= high"):
        strategies.lengths(2, 1)


def test_the_example_in_the_docs_passes_under_hypothesis_own_defaults_with_a_slow_first_call():
    page = (Path(__file__).parents[2] / "docs/claims.md").read_text("utf-8")
    (example,) = re.findall(r"```python\n(from hypothesis .*?)```", page, re.DOTALL)
    slow_start = """
import time
formula, delays = my_correction, [0.5]
def my_correction(u, v):
    time.sleep(delays.pop() if delays else 0)
    return formula(u, v)
test_my_correction_lowers_the_error()
"""
    # Where it detects CI, Hypothesis loads a profile that has no deadline.
    defaults = "import hypothesis; hypothesis.settings.load_profile('default')\n"
    subprocess.run([sys.executable, "-c", defaults + example + slow_start], check=True)


def test_verify_itself_does_not_need_hypothesis():
    code = "import sys; sys.modules['hypothesis'] = None; import truthgap.verify; print('ok')"
    run = subprocess.run(
        [sys.executable, "-c", f"{code}; import truthgap.verify.strategies"],
        capture_output=True,
        text=True,
    )
    assert run.stdout == "ok\n"
    assert "pip install 'truthgap[strategies]'" in run.stderr
