"""The time to six statistics with a relative standard error of 1e-4, beside tuned peers.

The job is that of `sampler`, also with a marking error as large as the real one. The peers are told
how many trials they need, which truthgap has to find out. Their pseudo-random time is that of 2^24
trials, scaled up to that number. Accuracy is judged against `analytic.predict`.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from benchmarks import sampler
from benchmarks._measure import figure, seconds
from benchmarks.sampler import BIAS, BLOCK, JOB, SHIFT, SIGMA, THREADS, summarise
from truthgap import Gaussian, analytic, simulate
from truthgap.model import Table

PRECISION = 1e-4
SEEDS = 100
PEER_REPLICATES = 8  # the fewest that give the peer a usable standard error
JOBS = {"small marking": JOB, "marking as large": replace(JOB, marking=Gaussian(SIGMA))}


def six(result):
    return [*result.real.values(), *result.validation.values()]


def sobol_replicate(marking, points, seed):
    """In place and in cache, as the pseudo-random peers are."""
    engine, norms = qmc.Sobol(4, seed=seed), np.empty((2, points))
    sigma, offset = np.array([*SIGMA, *marking.sigma]), np.array([*BIAS, *SHIFT])
    for start in range(0, points, BLOCK):
        uniforms = engine.random(BLOCK)
        uniforms += 2.0**-31  # never 0
        errors = (ndtri(uniforms, out=uniforms) * sigma + offset).T.copy()
        errors[2:] += errors[:2]
        errors *= errors
        np.sqrt(errors[0::2] + errors[1::2], out=norms[:, start : start + BLOCK])
    return [*summarise(norms[0]), *summarise(norms[1])]


def sobol_peer(marking, points):
    with ThreadPoolExecutor(THREADS) as pool:
        replicate = partial(sobol_replicate, marking, points)
        return np.array(list(pool.map(replicate, range(PEER_REPLICATES))))


def sobol_peer_seconds(scenario, exact):
    """Its time at the least power of 2 at which its real error is small enough."""
    points = BLOCK
    while True:
        misses = sobol_peer(scenario.marking, points) / exact - 1
        if np.sqrt(np.mean(misses**2, axis=0) / PEER_REPLICATES).max() <= PRECISION:
            return seconds(partial(sobol_peer, scenario.marking, points), repeats=2)
        points *= 2


def tables():
    fills = [sampler.with_numpy, sampler.with_numba]
    fills += [sampler.with_mkl] if find_spec("mkl_random") else []
    per_trial = min(seconds(partial(sampler.peer, each), 2) for each in fills) / sampler.TRIALS
    rows = []
    for name, scenario in JOBS.items():
        run = partial(simulate.run, scenario, threads=THREADS)
        exact, ours = (
            np.array(six(analytic.predict(scenario))),
            seconds(partial(run, precision=PRECISION)),
        )
        found = [six(run(precision=PRECISION, seed=seed)) for seed in range(SEEDS)]
        value, low, high = np.moveaxis([[(e.value, e.low, e.high) for e in f] for f in found], 2, 0)
        worst = np.sqrt(np.mean((value / exact - 1) ** 2, axis=0)).max()
        covered = 100 * np.mean((low <= exact) & (exact <= high))

        plain_se = max(each.se / each.value for each in six(run(trials=2**22)))
        plain = per_trial * 2**22 * (plain_se / PRECISION) ** 2
        ratios = plain / ours, sobol_peer_seconds(scenario, exact) / ours
        rows.append((name, *map(figure, (1e3 * ours, worst, covered, *ratios))))
    columns = "job", "ms", "largest rms error", "covered, %", "times pseudo-random", "times SciPy"
    yield Table(f"To {PRECISION:g} on two threads; accuracy from {SEEDS} seeds", columns, rows)
