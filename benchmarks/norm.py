"""`Norm.quantile` beside gx2, and the cost of `predict` for each kind of scenario."""

import warnings
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np

from benchmarks._measure import figure, seconds
from truthgap import Gaussian, MapError, Mixture, Scenario, Site, StudentT
from truthgap.analytic import Norm, predict, validation_statistic
from truthgap.model import Table

ERROR, LEVELS = Gaussian((3.89, 1.53), bias=(0.80, 0.39)), (0.25, 0.5, 0.75, 0.95, 0.99)
SHIFTED = Scenario(ERROR, marking=Gaussian(0.14), map=MapError((2, 1)))
STRETCHED = replace(
    SHIFTED, map=MapError((2, 1), scale=(1.01, 1.02), rotation_deg=0.5), site=Site.rectangle(37, 17)
)
BOX = {"map": MapError((-1, -1, 0), scale=1.1, rotation_deg=2), "site": Site.rectangle(37, 17, 10)}
HEAVY = StudentT(3, ERROR.sigma)
SCENARIOS = {
    "Gaussians and a shift": SHIFTED,
    "mixture": replace(SHIFTED, real=Mixture([ERROR, Gaussian(20)], (0.9, 0.1))),
    "Student t": replace(SHIFTED, real=HEAVY),
    "Student t, real and marking": replace(SHIFTED, real=HEAVY, marking=StudentT(4, 1)),
    "stretched rectangle": STRETCHED,
    "stretched rectangle, Student t": replace(STRETCHED, real=HEAVY),
    "rectangle stretched by 500 sigma": replace(STRETCHED, real=Gaussian(0.001), marking=None),
    "3D box stretched by 4 sigma": Scenario(Gaussian(1, dim=3), **BOX),
    "3D box stretched by 400 sigma": Scenario(Gaussian(0.01, dim=3), **BOX),
}


def gx2_quantile(method, level):
    import gx2

    sigma, bias = np.array([ERROR.sigma, ERROR.bias])
    with warnings.catch_warnings(action="ignore"):
        square = gx2.inv(level, sigma**2, np.ones(2), (bias / sigma) ** 2, 0, 0, method=method)
    return np.sqrt(square)


def each(quantile, repeats):
    """The seconds for one scalar call."""
    return seconds(lambda: [quantile(level) for level in LEVELS], repeats) / len(LEVELS)


def tables():
    norm = Norm(ERROR)
    methods = {
        "truthgap": (norm.quantile, 200),
        "truthgap, building the Norm each time": (lambda q: Norm(ERROR).quantile(q), 200),
    }
    if find_spec("gx2"):
        methods |= {f"gx2, {m}": (partial(gx2_quantile, m), 2) for m in ("ruben", "imhof")}
    times = {name: each(*method) for name, method in methods.items()}
    gaps = {name: abs(f(0.95) / norm.quantile(0.95) - 1) for name, (f, _) in methods.items()}
    yield Table(
        "One quantile of an elliptical, biased 2D error",
        ("method", "microseconds", "time over truthgap's", "p95's relative gap to truthgap's"),
        [
            (name, figure(1e6 * t), figure(t / times["truthgap"]), figure(gaps[name]))
            for name, t in times.items()
        ],
    )

    def milliseconds(work):
        first = seconds(work, 1)
        return figure(1e3 * (seconds(work, 30) if first < 0.01 else first))

    calls = (partial(validation_statistic, statistic="p95"), predict)
    yield Table(
        "Predictions, in milliseconds",
        ("scenario", "validation p95 alone", "predict"),
        [(name, *(milliseconds(partial(f, s)) for f in calls)) for name, s in SCENARIOS.items()],
    )
