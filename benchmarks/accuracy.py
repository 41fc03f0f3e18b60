"""How close each correction comes to the real error, on public logs and on synthetic errors.

Up to 2,000 shuffled error vectors get a truth error of 0.5 and 1 times their mean norm, over 20
seeds. The score is the absolute relative error of the corrected mean, median and p95 against the
clean vectors' own. No answer counts as 100%.
"""

import itertools
import os
from pathlib import Path

import numpy as np

from benchmarks._measure import figure
from truthgap import Empirical, Gaussian, Scenario, StudentT, evaluate, simulate, verify
from truthgap.model import Table

POINTS, SEEDS, SIZES = 2000, 20, (0.5, 1.0)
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


def scores(vectors, spoil, seeds=SEEDS):
    """Percent off: with no correction, by the paper, and by `evaluate`."""
    misses = []
    for seed, size in itertools.product(range(seeds), SIZES):
        random = np.random.default_rng(seed)
        clean = random.permutation(vectors)[:POINTS]
        norms = np.hypot(*clean.T)
        true = [norms.mean(), *np.quantile(norms, [0.5, 0.95], method="hazen")]
        errors, stated = spoil(clean, size * norms.mean(), random)
        result = evaluate.positions(errors, np.zeros_like(errors), intervals=False, **stated)
        columns = (result.validation, result.paper, result.real)
        found = [[each.value or 0 for each in column.values()] for column in columns]
        misses.append(np.abs(np.divide(found, true) - 1))
    return 100 * np.mean(misses, axis=(0, 2))


def table(title, sets, spoil, notes=()):
    found = {name: scores(vectors, spoil) for name, vectors in sets.items()}
    found["pooled"] = np.mean(list(found.values()), axis=0)
    rows = [(name, *map(figure, (*row, row[2] / row[1]))) for name, row in found.items()]
    return Table(title, ("errors", "none", "paper", "evaluate", "ratio"), rows, notes)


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
    names = [f"{name} at {size:g}" for size in SIZES for name in ("mean", "median", "p95")]
    yield Table(
        "Percent of 95% intervals that hold the real figure: 500 resamples of 500 points",
        ("errors", *names),
        [coverage(*each) for each in sets.items()],
    )
