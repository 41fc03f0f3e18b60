"""Removing a delay: the reference is moved later, and the estimate is never touched.

Interpolating the estimate would average its noise away, half of it if linear. The reference is
read between its samples by Lagrange's polynomial through the nearest 8, which keeps `noise_kept`
of its own white noise. Near a gap or an end a cubic takes over. A whole delay interpolates
nothing.
"""

import math

import numpy as np

from truthgap.metrics._values.resample import Resampled, lagrange, resampled
from truthgap.model import FloatArray

REACH = 4  # samples to either side


def moved(series: FloatArray, samples: float) -> Resampled:
    """As `delayed`, but also wherever the two nearest samples are there."""
    values, kept = delayed(series, samples), np.full(len(series), noise_kept(samples))
    if len(_filter(samples)[1]) > 1:
        lost = np.flatnonzero(np.isnan(values))
        time = np.arange(len(series), dtype=np.float64)
        values[lost], kept[lost] = resampled(time, series, time[lost] - samples)
    return Resampled(values, kept)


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
    return first, lagrange([samples - lag for lag in range(first, first + 2 * REACH)])
