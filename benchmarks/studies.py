"""Studies beside tuned NumPy, and a grid beside one long `simulate.run`.

The repeated experiments draw an elliptical real error plus a marking error, and score the mean,
median and p95 with no correction and with Algorithm 1. The peer works in place on cache-sized
blocks, on as many threads, with NumPy's fastest generator and its vectorised sort.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks._measure import figure, seconds
from truthgap import Gaussian, MapError, Scenario, analytic, simulate, verify
from truthgap._threads import available
from truthgap.model import Table

SIGMA, MARKING = np.array([2.5, 1.0]), 0.8
SCENARIO = Scenario(Gaussian(SIGMA), marking=Gaussian(MARKING))
REAL = np.array(list(analytic.predict(SCENARIO).real.values()))[:, None]
V = np.array(list(analytic.predict(Scenario(SCENARIO.marking)).real.values()))[:, None]


def numpy_experiments(points, repetitions):
    each = max(2**15 // points, 1)

    def block(start):
        random = np.random.Generator(np.random.SFC64(start))
        draws = random.standard_normal((2, 2, min(each, repetitions - start), points))
        draws[0] *= SIGMA[:, None, None]
        draws[1] *= MARKING
        vectors = np.add(draws[0], draws[1], out=draws[0])
        np.square(vectors, out=vectors)
        norms = np.sqrt(np.add(*vectors, out=vectors[0]), out=vectors[0])
        norms.sort()
        places = [divmod(level * points - 0.5, 1) for level in (0.5, 0.95)]
        quantiles = [norms[:, int(i)] * (1 - w) + norms[:, int(i) + 1] * w for i, w in places]
        return np.array([norms.mean(axis=1), *quantiles])

    with ThreadPoolExecutor(available()) as pool:
        u = np.hstack(list(pool.map(block, range(0, repetitions, each))))
    with np.errstate(invalid="ignore"):
        misses = np.array([u, np.sqrt(u**2 - V**2)]) / REAL - 1
    worse = np.abs(misses[1]) > np.abs(misses[0])
    return np.nanmean(misses, -1), np.sqrt(np.nanmean(misses**2, -1)), worse.mean(-1)


def experiments(points, repetitions):
    plan = {"sample_size": points, "repetitions": repetitions, "corrections": ("none", "paper")}
    own = seconds(lambda: verify.study(verify.Study(SCENARIO, **plan)))
    peer = seconds(lambda: numpy_experiments(points, repetitions))
    return f"{repetitions:,} of {points:,} points", *map(figure, (own, peer, peer / own))


def grid(corrections):
    base = Scenario(SCENARIO.real, marking=SCENARIO.marking, map=MapError(shift=(1, 1)))
    sweep = {
        "real.sigma.ratio": {"from": 1, "to": 5, "steps": 40},
        "map.shift.direction_deg": {"from": 0, "to": 90, "steps": 40},
    }
    plan = {"sweep": sweep, "trials": 10**6, "method": "random", "corrections": corrections}
    rate = 1600e6 / seconds(lambda: verify.study(verify.Study(base, **plan)), repeats=1)
    alone = 2e8 / seconds(lambda: simulate.run(base, trials=2e8), repeats=2)
    return ", ".join(corrections), *map(figure, (rate / 1e6, alone / 1e6, rate / alone))


def tables():
    yield Table(
        "stress: repeated experiments",
        ("job", "seconds", "NumPy's seconds", "times ours"),
        [experiments(24, 10**5), experiments(1000, 10**4)],
        ["Target: 5 times."],
    )
    yield Table(
        "stress: a 40 x 40 grid at 1e6 trials a cell",
        ("corrections", "million trials a second", "simulate.run's", "share"),
        [grid(("none",)), grid(("none", "paper")), grid(("none", "paper", "exact"))],
        ["Target: 0.7."],
    )
