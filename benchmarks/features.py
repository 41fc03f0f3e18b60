"""Every feature through the library and the command, small and large, with growth and memory.

The inputs are synthetic, and other than those the features' own benchmarks tune on. The library is
timed warm, on arrays. The command is a whole process, files and all. A peer gets the same arrays.
"""

import tempfile
from functools import partial
from pathlib import Path

import mir_eval
import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.metrics import roc_auc_score

from benchmarks._measure import TRUTHGAP, figure, process, seconds
from benchmarks.score_values import PEERS
from truthgap import Gaussian, analytic, evaluate, io, metrics, simulate, verify
from truthgap.model import Table

EXPERIMENTS = Path(__file__).parents[1] / "experiments"
MARKING, MARKED = Gaussian(0.3), ("--marking", "sigma=0.3")
random = np.random.default_rng(7)


def saved(folder, name, **columns):
    pd.DataFrame(columns).to_csv(path := folder / name, index=False, float_format="%.4f")
    return path


def tracks(folder, count, sizes):
    """A marked truth and some estimates, as arrays and as files."""
    time = np.arange(count) / 5
    true = 80 * np.cos(np.outer(time, (0.013, 0.029)))
    noise = random.standard_t(3, (len(sizes), count, 2)) * np.reshape(sizes, (-1, 1, 1))
    arrays = [random.normal(true, 0.3), *(true + lfilter([0.6], [1, -0.8], noise, axis=1))]
    files = [
        saved(folder, f"{k}.csv", time=time, x=a[:, 0], y=a[:, 1]) for k, a in enumerate(arrays)
    ]
    return arrays, files


def simulating(folder, count):
    work = partial(simulate.run, io.read_scenario(path := EXPERIMENTS / "paper-wifi.toml"))
    return partial(work, trials=count), ("simulate", path, "--trials", count), None


def stressing(folder, count):
    (path := folder / "study.toml").write_text(
        "[scenario]\nreal.sigma = [2, 1]\nmarking.sigma = 1\n"
        f"[sweep]\nreal.bias.x = {{ from = 0, to = 2, steps = {count} }}"
    )
    return partial(verify.study, path), ("stress", path, "--out", folder / "out"), None


def evaluating(folder, count, *options):
    arrays, files = tracks(folder, count, [1])
    work = partial(evaluate.positions, *arrays, marking=MARKING)
    return work, ("evaluate", *files, *MARKED, *options), None


def reporting(folder, count):
    from truthgap.report import page

    work, command, _ = evaluating(folder, count, "--report", path := folder / "page.html")
    return lambda: page.write(work(), path, title="Benchmark"), command, None


def comparing(folder, count):
    arrays, files = tracks(folder, count, [1, 1.1])
    return partial(evaluate.compare, *arrays, marking=MARKING), ("compare", *files, *MARKED), None


def calibrating(folder, count):
    point, marker = np.divmod(np.arange(count), 4)
    marks = random.normal(random.uniform(0, 99, (count // 4, 2))[point], 0.3)
    path = saved(folder, "marks.csv", point=point, marker=marker, x=marks[:, 0], y=marks[:, 1])
    return partial(evaluate.calibrate, marks, point=point, marker=marker), ("calibrate", path), None


def values(folder, count):
    true = 40 + 5 * np.cos(np.arange(count) / 300)
    pair = true, true + random.laplace(0, 0.4, count)
    path = saved(folder, "values.csv", reference=pair[0], estimate=pair[1])
    work = partial(metrics.values, *pair)
    return work, ("score", "values", path), lambda: [each(*pair) for each in PEERS]


def events(folder, count):
    true = np.cumsum(random.gamma(3, 0.2, count))
    lists = true, np.sort(random.normal(true, 0.04)[random.random(count) < 0.8])
    files = [saved(folder, f"{k}.csv", time=each) for k, each in enumerate(lists)]
    work = partial(metrics.events, *lists, tolerance=0.1)
    peer = partial(mir_eval.util.match_events, *lists, 0.1)
    return work, ("score", "events", *files, "--tolerance", 0.1), peer


def roc(folder, count):
    labels = (random.random(count) < 0.2).astype(int)
    scores = random.beta(2 + labels, 3)
    command = ("score", "roc", saved(folder, "roc.csv", label=labels, score=scores))
    return partial(metrics.roc, labels, scores), command, partial(roc_auc_score, labels, scores)


SIZED = {
    "simulate, trials": (simulating, 10**6, 10**9),
    "stress, cells": (stressing, 10, 1000),
    "evaluate, pairs": (evaluating, 1000, 10**6),
    "evaluate --report, pairs": (reporting, 1000, 10**6),
    "compare, pairs": (comparing, 1000, 10**6),
    "calibrate, marks": (calibrating, 200, 10**5),
    "score values, rows": (values, 1000, 10**6),
    "score events, events": (events, 1000, 10**6),
    "score roc, rows": (roc, 1000, 10**6),
}


def measured(work, command, peer):
    own = seconds(work, repeats=2)
    ratio = peer and figure(seconds(peer, repeats=2) / own)
    return figure(own), ratio, *map(figure, process(*TRUTHGAP, *command, repeats=2))


def unsized(folder):
    from truthgap.report import paper
    from truthgap.verify.reproduction import reproduce

    expected = Gaussian.from_statistic("mean", 2)
    yield "verify", verify.claims, ("verify",)
    yield "paper", lambda: paper.write(reproduce(), folder), ("paper", "--out", folder)
    yield (
        "correct",
        partial(analytic.correct, 7, marking=MARKING, shift_length=1),
        ("correct", "--validation", "mean=7", *MARKED, "--shift-length", 1),
    )
    yield (
        "plan",
        partial(evaluate.plan, expected, marking=MARKING, require="p95<=4.6"),
        ("plan", "--expected", "mean=2", *MARKED, "--require", "p95<=4.6"),
    )


def rows(folder):
    for name, (make, *sizes) in SIZED.items():
        small, tenth, large = (
            measured(*make(folder, n)) for n in (sizes[0], sizes[1] // 10, sizes[1])
        )
        growth = " / ".join(f"{large[k] / tenth[k]:.1f}" for k in (0, 2, 3))
        yield name, sizes[0], *small, None
        yield "", sizes[1], *large, growth
    for name, work, command in unsized(folder):
        yield name, None, *measured(work, command, None), None


def tables():
    columns = ("feature", "size", "library, s", "times the peer", "command, s", "peak MB", "growth")
    note = "Growth is from a tenth of the size: library time / command time / peak memory."
    with tempfile.TemporaryDirectory() as name:
        yield Table("Every feature", columns, list(rows(Path(name))), [note])
