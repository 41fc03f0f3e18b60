"""The corrections of `score values`, on synthetic signals whose real error is known."""

import math

import numpy as np

from truthgap import metrics
from truthgap.model import Estimate, FloatArray
from truthgap.verify.evidence import Claim, Evidence, equal
from truthgap.verify.lab import Lab
from truthgap.verify.reading import Reading


def _signal(time: FloatArray) -> FloatArray:
    return np.asarray(4 * np.sin(0.11 * time) + 3 * np.sin(0.37 * time) + 2 * np.sin(0.71 * time))


def _reading(figure: Estimate | None) -> Reading:
    """An undefined figure reads as 0, which no case here expects."""
    if figure is None or figure.value is None:
        return Reading(0.0)
    return Reading(figure.value, {"log": figure.se or 0.0})


def _noise(lab: Lab) -> Evidence:
    random, rows = np.random.default_rng([lab.seed, 1]), min(lab.trials, 400_000)
    truth = _signal(np.arange(rows, dtype=np.float64))
    estimate = truth + random.normal(0.3, 0.4, rows)
    for case, sigma, noise in (
        ("Gaussian noise", 0.5, random.normal(0, 0.5, rows)),
        ("uniform noise", 2 / math.sqrt(12), random.uniform(-1, 1, rows)),
    ):
        result = metrics.values(truth + noise, estimate, reference_sigma=sigma)
        yield equal(f"MSE, {case}", _reading(result.corrected_mse), 0.25)
        yield equal(f"RMSE, {case}", _reading(result.corrected_rmse), 0.5)


def _delay(lab: Lab) -> Evidence:
    random = np.random.default_rng([lab.seed, 2])
    time = np.arange(min(lab.trials, 30_000), dtype=np.float64)
    for delay in (3.25, -1.5):
        reference, estimate = (random.normal(_signal(time - late), 0.5) for late in (0, delay))
        result = metrics.values(reference, estimate, delay="auto", max_delay=9, reference_sigma=0.5)
        yield equal(f"delay of {delay}", _reading(result.delay), delay)
        yield equal(f"corrected MSE, delay of {delay}", _reading(result.corrected_mse), 0.25)


CLAIMS = (
    Claim(
        id="values-noise",
        statement="The corrected MSE and RMSE are those against the noiseless truth.",
        domain="reference noise of mean 0, independent of the estimate's error",
        tolerance="Monte Carlo noise",
        documented="holds",
        fixed=_noise,
    ),
    Claim(
        id="values-delay",
        statement="A fractional delay is found, and removing it keeps the estimate's noise whole.",
        domain="a constant delay of a smooth signal, with white noise on both sides",
        tolerance="Monte Carlo noise",
        documented="holds",
        fixed=_delay,
    ),
)
