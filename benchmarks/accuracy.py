"""How close each correction comes to the real error, on public logs and on synthetic errors.

Up to 2,000 error vectors, shuffled or in their own order, get a truth error of 0.5 and 1 times
their mean norm, over 20 seeds. The score is the absolute relative error of the corrected mean,
median and p95 against the clean vectors' own. No answer counts as 100%.
"""

import itertools
import os
from pathlib import Path

import numpy as np

from benchmarks._measure import figure
from truthgap import Empirical, Gaussian, Scenario, StudentT, evaluate, simulate, verify
from truthgap.model import Table, Track

POINTS, SEEDS, SIZES = 2000, 20, (0.5, 1.0)
# Each of the other logs serves as the truth's error, so fewer seeds give as many runs.
SEEDS_FOR_EACH_LOG = 2
SMOOTH = ("gnss_berlin", "gnss_f9k", "slam_tum")
SYNTHETIC = {
    "round Gaussian": Gaussian(1),
    "ellipse 2.5:1": Gaussian((2.5, 1)),
    "bias of 3 sigma": Gaussian(1, bias=(3, 0)),
    "Student t3": StudentT(df=3, scale=1),
}


def logs():
    folder = os.environ.get("TRUTHGAP_DATA")
    paths = sorted(Path(folder).glob("*/pairs.csv")) if folder else []
    return {path.parent.name: evaluate.positions(path, intervals=False).errors for path in paths}


def marked(clean, size, random):
    marking = Gaussian.from_statistic("mean", size)
    return clean + random.normal(0, marking.sigma, clean.shape), {"marking": marking}


def shifted(clean, size, random):
    angle = random.uniform(0, 2 * np.pi)
    return clean + size * np.array([np.cos(angle), np.sin(angle)]), {"shift_length": size}


def borrowed(log, n, rms, random):
    """Return n successive errors of a log, from any row and turned by any angle, at this rms."""
    there_and_back = np.concatenate([log, log[::-1]]) @ [1, 1j]
    errors = there_and_back.take(random.integers(len(log)) + np.arange(n), mode="wrap")
    errors *= np.exp(2j * np.pi * random.random()) * rms / np.sqrt(np.mean(np.abs(errors) ** 2))
    return np.column_stack([errors.real, errors.imag])


def as_rows(errors, **stated):
    return evaluate.positions(errors, np.zeros_like(errors), intervals=False, **stated)


def as_tracks(clean, of_truth, **stated):
    """Evaluate at 1 Hz, along a smooth path that moves by one or two mean errors a second."""
    time = np.arange(float(len(clean)))
    path = 100 * np.hypot(*clean.T).mean() * np.column_stack([np.cos(time / 50), np.sin(time / 70)])
    tracks = Track(path + of_truth, time=time), Track(path - clean, time=time)
    return evaluate.positions(*tracks, intervals=False, **stated)


def percent_off(clean, *results):
    """Return the score with no correction, by the paper, and by `evaluate` in each result."""
    norms = np.hypot(*clean.T)
    true = [norms.mean(), *np.quantile(norms, [0.5, 0.95], method="hazen")]
    columns = (results[0].validation, results[0].paper, *(each.real for each in results))
    found = [[each.value or 0 for each in column.values()] for column in columns]
    return 100 * np.abs(np.divide(found, true) - 1).mean(axis=1)


def scores(vectors, spoil, seeds=SEEDS):
    """Percent off on shuffled rows: with no correction, by the paper, and by `evaluate`."""
    misses = []
    for seed, size in itertools.product(range(seeds), SIZES):
        random = np.random.default_rng(seed)
        clean = random.permutation(vectors)[:POINTS]
        errors, stated = spoil(clean, size * np.hypot(*clean.T).mean(), random)
        misses.append(percent_off(clean, as_rows(errors, **stated)))
    return np.mean(misses, axis=0)


def scores_in_order(vectors, seeds=SEEDS):
    """Percent off under independent marks, with `evaluate` on the rows shuffled and in order."""
    clean, misses = vectors[:POINTS], []
    for seed, size in itertools.product(range(seeds), SIZES):
        random = np.random.default_rng([seed, len(clean)])
        errors, stated = marked(clean, size * np.hypot(*clean.T).mean(), random)
        results = (as_rows(each, **stated) for each in (random.permutation(errors), errors))
        misses.append(percent_off(clean, *results))
    return np.mean(misses, axis=0)


def scores_under_log(vectors, log, seeds=SEEDS_FOR_EACH_LOG):
    """Percent off with a log's errors as the truth's, with `evaluate` on rows and on tracks."""
    clean, misses = vectors[:POINTS], []
    for seed, size in itertools.product(range(seeds), SIZES):
        rms = size * np.hypot(*clean.T).mean()
        random = np.random.default_rng([seed, len(clean), len(log)])
        of_truth = borrowed(log, len(clean), rms, random)
        marking = Gaussian.from_statistic("rms", rms)
        rows = as_rows(clean + of_truth, marking=marking)
        misses.append(percent_off(clean, rows, as_tracks(clean, of_truth, marking=marking)))
    return np.mean(misses, axis=0)


def table(title, sets, spoil, notes=()):
    found = {name: scores(vectors, spoil) for name, vectors in sets.items()}
    found["pooled"] = np.mean(list(found.values()), axis=0)
    rows = [(name, *map(figure, (*row, row[2] / row[1]))) for name, row in found.items()]
    return Table(title, ("errors", "none", "paper", "evaluate", "ratio"), rows, notes)


def table_in_order(sets, seeds=SEEDS):
    found = {name: scores_in_order(vectors, seeds) for name, vectors in sets.items()}
    if smooth := [found[name] for name in SMOOTH if name in found]:
        found["the smooth logs"] = np.mean(smooth, axis=0)
    return Table(
        "Independent marks on errors in their own order: percent off",
        ("errors", "none", "paper", "shuffled", "in order", "gain"),
        [(name, *map(figure, (*row, row[2] / row[3]))) for name, row in found.items()],
        ["Targets: a gain of 1.5 on the smooth logs, and at most 1.1 times the paper in any."],
    )


def table_under_logs(sets, seeds=SEEDS_FOR_EACH_LOG):
    pairs = list(itertools.permutations(sets, 2))
    misses = np.array([scores_under_log(sets[real], sets[truth], seeds) for real, truth in pairs])
    found = {
        f"{name} as the {role}": misses[[pair[side] == name for pair in pairs]].mean(axis=0)
        for side, role in enumerate(["system", "truth"])
        for name in sets
    }
    found["pooled"] = misses.mean(axis=0)
    return Table(
        "One log's errors as the truth's error of another, with only the rms stated: percent off",
        ("errors", "none", "paper", "rows", "tracks", "ratio, rows", "ratio, tracks"),
        [(name, *map(figure, (*row, *row[2:] / row[1]))) for name, row in found.items()],
        ["Target: 0.9 pooled."],
    )


def coverage(name, vectors):
    mean = np.hypot(*vectors.T).mean()
    plan = verify.Study(
        Scenario(Empirical(vectors), marking=Gaussian(1)),
        sweep={"marking.sigma": [size * mean / np.sqrt(np.pi / 2) for size in SIZES]},
        corrections=["evaluate"],
        sample_size=500,
        repetitions=500,
    )
    return name, *(figure(100 * row.coverage.value) for row in verify.study(plan, threads=1).rows)


def tables():
    drawn = {
        name: simulate.draw(Scenario(real), trials=10**5).real for name, real in SYNTHETIC.items()
    }
    yield table("Marking, synthetic: percent off", drawn, marked, ["Target: 1.1 if round."])
    if not (sets := logs()):
        yield Table("Set TRUTHGAP_DATA to score the public logs too.", (), ())
        return
    yield table("Marking: percent off", sets, marked, ["Targets: 0.5 pooled, 1.3 in any set."])
    yield table("A shift of known length: percent off", sets, shifted, ["Target: 0.2 pooled."])
    yield table_in_order(sets)
    if len(sets) > 1:
        yield table_under_logs(sets)
    names = [f"{name} at {size:g}" for size in SIZES for name in ("mean", "median", "p95")]
    yield Table(
        "Percent of 95% intervals that hold the real figure: 500 resamples of 500 points",
        ("errors", *names),
        [coverage(*each) for each in sets.items()],
    )
