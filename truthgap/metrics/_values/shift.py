"""Removing a delay: the reference is moved later, and the estimate is never touched.

Interpolating the estimate would average its noise away, half of it if linear. The reference is
read between its samples by Lagrange's polynomial through the nearest 8, which keeps `noise_kept`
of its own white noise. A whole delay interpolates nothing.
"""

import math

import numpy as np

from truthgap.model import FloatArray

REACH = 4  # samples to either side


def delayed(series: FloatArray, samples: float) -> FloatArray:
    """series(t - samples), with NaN where that needs a sample that is not there."""
    first, weights = _filter(samples)
    moved = np.full(len(series), np.nan)
    start = first + len(weights) - 1  # the first row with all its samples
    if len(series) >= len(weights):
        inner = np.convolve(series, weights, "valid")[max(-start, 0) : max(len(series) - start, 0)]
        moved[max(start, 0) :][: len(inner)] = inner
    return moved


def noise_kept(samples: float) -> float:
    """The share of white noise's variance that `delayed` leaves: from 0.74 to 1."""
    _, weights = _filter(samples)
    return float(weights @ weights)


def _filter(samples: float) -> tuple[int, FloatArray]:
    """The first lag, and the weights of that lag and the next ones."""
    if abs(samples - round(samples)) < 1e-6:
        return round(samples), np.ones(1)
    first = math.floor(samples) - REACH + 1
    lags = range(first, first + 2 * REACH)
    weights = [math.prod((samples - k) / (lag - k) for k in lags if k != lag) for lag in lags]
    return first, np.array(weights)
