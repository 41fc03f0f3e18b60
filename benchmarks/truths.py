"""What a correction with intervals costs for each kind of truth, on synthetic campaigns.

The time is that of `evaluate.positions` on rows that are already paired, less its time with no
truth error stated. It is set against the whole command's time on the example files.
"""

from functools import partial

import numpy as np

from benchmarks._measure import TRUTHGAP, figure, process, seconds
from truthgap import Empirical, Gaussian, Scenario, Walk, evaluate, simulate
from truthgap.model import Table

ROWS = (2_000, 100_000, 1_000_000)
UNIT = Gaussian(1)
SKEWED = Empirical(np.random.default_rng(0).exponential(size=(2000, 2)) - 1)
# For each truth: its marking error, the walk's options, and what the user states.
TRUTHS = {
    "independent marks": (UNIT, {}, {"marking": UNIT}),
    "lingering, stated": (UNIT, {"marking_time": 60}, {"marking": UNIT, "marking_time": 60}),
    "lingering, not stated": (UNIT, {"marking_time": 60}, {"marking": UNIT}),
    "a sigma for each row": (UNIT, {"sigma_spread": 0.8, "sigma_coupling": 1}, {}),
    "skewed marks": (SKEWED, {}, {"marking": SKEWED}),
    "sparse landmarks": (UNIT, {"reference_rate": 0.1}, {"marking": UNIT}),
}


def correction_seconds(rows, marking, walk, stated):
    logs = simulate.campaign(Scenario(UNIT, marking=marking, walk=Walk(rows, **walk)))
    pairs = evaluate.pair(logs.reference, logs.estimate, method="interpolate", time_offset=0)
    uncorrected = seconds(
        partial(evaluate.positions, evaluate.Errors(pairs.reference - pairs.estimate))
    )
    return seconds(partial(evaluate.positions, pairs, **stated)) - uncorrected


def tables():
    start_up, _ = process(*TRUTHGAP, "evaluate", "examples/reference.csv", "examples/wifi.csv")
    rows = []
    for name, truth in TRUTHS.items():
        times = [correction_seconds(each, *truth) for each in ROWS]
        rows.append((name, *(figure(1e3 * each) for each in times), figure(times[0] / start_up)))
    columns = ("truth", *(f"ms, {each:,} rows" for each in ROWS), "the first over start-up")
    yield Table(f"A correction with intervals; start-up takes {start_up:.2f} s", columns, rows)
