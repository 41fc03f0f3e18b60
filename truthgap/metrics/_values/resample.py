"""The reference at times between its samples. The estimate is never interpolated.

A value comes from the cubic through two known samples to either side, or from a straight line where
uneven stamps would make the cubic swing. Nothing is made up beside a missing value, in a pause or
beyond the ends.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from truthgap.model import FloatArray, InputError, IntArray

_PAUSE = 3.0  # typical steps
_MOST_GAIN = 1.5  # in the variance of white noise
_DECIMALS = 6  # of a second, to which stamps must agree to be the same


class Resampled(NamedTuple):
    values: FloatArray
    kept: FloatArray  # of the variance of white noise, in each value


def shared_rows(first: FloatArray, second: FloatArray) -> tuple[IntArray, IntArray] | None:
    """The rows of each with the same stamp, if those are half of the shorter series or more."""
    rounded = first.round(_DECIMALS), second.round(_DECIMALS)
    _, one, other = np.intersect1d(*rounded, return_indices=True)
    return (one, other) if 2 * len(one) >= min(len(first), len(second)) else None


def in_order(time: FloatArray, series: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The rows that have a stamp, which must be their own."""
    rows = np.argsort(time)[: np.count_nonzero(~np.isnan(time))]
    if (repeated := np.diff(time[rows]) == 0).any():
        stamp = time[rows][repeated.argmax()]
        raise InputError(f"the reference cannot be interpolated, as it has the time {stamp} twice")
    return time[rows], series[rows]


def resampled(time: FloatArray, series: FloatArray, at: FloatArray) -> Resampled:
    """`time` rises. A value is NaN where it cannot be told."""
    values, kept = np.full((2, len(at)), np.nan)
    known = np.flatnonzero(~np.isnan(series))
    if len(known) < 2:
        return Resampled(values, kept)
    stamps, longest = time[known], _PAUSE * np.median(np.diff(time))
    whole = (np.diff(known) == 1) & (np.diff(stamps) <= longest)
    before = (np.searchsorted(stamps, at, "right") - 1).clip(0, len(known) - 2)
    on_sample = (at == stamps[before]) | (at == stamps[before + 1])
    rows = np.flatnonzero((whole[before] | on_sample) & (stamps[0] <= at) & (at <= stamps[-1]))
    for count in (min(4, len(known)), 2):
        first = (before[rows] - count // 2 + 1).clip(0, len(known) - count)
        offsets = [at[rows] - stamps[first + k] for k in range(count)]
        weights = lagrange(offsets)
        values[rows] = sum(w * series[known[first + k]] for k, w in enumerate(weights))
        kept[rows] = (weights**2).sum(axis=0)
        rows = rows[kept[rows] > _MOST_GAIN]
    return Resampled(values, kept)


def lagrange(offsets: Sequence[Any]) -> FloatArray:
    """Each sample's weight, from how far past each the point lies."""
    return np.array(
        [
            math.prod(other / (other - own) for j, other in enumerate(offsets) if j != k)
            for k, own in enumerate(offsets)
        ]
    )
