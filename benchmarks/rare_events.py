"""A tail of 1e-9 by `simulate.run`: its standard error, its cost, and how often it is covered.

The radius is the validation error's p99.9999999 by `analytic.predict`, which is also the judge. The
target is a standard error of 1% within 3e7 trials; counting would take 1e13.
"""

import time
from dataclasses import replace

import numpy as np

from benchmarks._measure import figure
from truthgap import Gaussian, MapError, Mixture, Scenario, Site, StudentT, analytic, simulate
from truthgap.model import Table

TAIL, QUANTILE, PRECISION = 1e-9, "p99.9999999", 0.01
SEEDS, HEAVY_TAILED_SEEDS = 100, 20
WIFI = Scenario(
    Gaussian((3.89, 1.53), bias=(0.8, 0.39)), marking=Gaussian(0.14), map=MapError((2, 1))
)
SCENARIOS = {
    "1D, biased": Scenario(Gaussian([1], bias=[0.5]), marking=Gaussian([0.5])),
    "2D, isotropic": Scenario(Gaussian(1), marking=Gaussian(1)),
    "2D, elliptical, biased, shifted": WIFI,
    "3D, elliptical, biased, shifted": Scenario(
        Gaussian((1, 2, 4), bias=(1, 0, 2)), marking=Gaussian(1, dim=3), map=MapError((2, 1, 3))
    ),
    "2D, scaled map": replace(WIFI, map=MapError(scale=1.1), site=Site.rectangle(37, 17)),
    "2D, Student t, df 3": replace(WIFI, real=StudentT(3, (2, 1))),
    "3D, Student t, df 30": Scenario(StudentT(30, (1, 2, 4)), marking=Gaussian(1, dim=3)),
    "2D, two Student t": Scenario(StudentT(4, (2, 1)), marking=StudentT(3, 0.2)),
    "2D, one outlier in 1e6": replace(
        WIFI, real=Mixture([Gaussian(1), Gaussian((20, 5))], (1 - 1e-6, 1e-6))
    ),
}


def measure(scenario):
    seeds = HEAVY_TAILED_SEEDS if isinstance(scenario.real, StudentT) else SEEDS
    name = f"beyond:{analytic.validation_statistic(scenario, QUANTILE)}"
    start = time.process_time()
    runs = [
        simulate.run(scenario, precision=PRECISION, statistics=name, seed=seed, threads=1)
        for seed in range(seeds)
    ]
    seconds = (time.process_time() - start) / seeds
    found = [run.validation[name] for run in runs]
    return (
        max(count for run in runs for count in run.importance_sampled["validation"].values()),
        figure(100 * np.mean([each.se for each in found]) / TAIL),
        figure(100 * np.sqrt(np.mean([(each.value / TAIL - 1) ** 2 for each in found]))),
        f"{sum(each.low <= TAIL <= each.high for each in found)} of {seeds}",
        figure(seconds),
    )


def tables():
    simulate.run(WIFI, precision=PRECISION, statistics=QUANTILE)  # loads the kernels
    yield Table(
        "A tail of 1e-9 to a precision of 1%, on one thread",
        ("scenario", "most trials", "standard error, %", "rms error, %", "covered", "seconds"),
        [(name, *measure(scenario)) for name, scenario in SCENARIOS.items()],
    )
