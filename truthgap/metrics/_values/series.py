"""What a user passes, as two series on one even grid with NaN in its gaps."""

import numpy as np
from numpy.typing import ArrayLike

from truthgap.model import FloatArray, InputError, checks

_JITTER = 0.3  # of a step, by which the time between two rows may be off
_MOST_SLOTS = 20  # of the grid for each row


def column(name: str, values: ArrayLike) -> FloatArray:
    """One number for each row, NaN where it is missing or masked."""
    try:
        numbers = checks.array(name, values)
    except InputError as complaint:
        try:
            numbers = np.asarray(values).astype(np.float64, casting=_casting(values))
        except (TypeError, ValueError, OverflowError):
            raise complaint from None
        checks.array(name, numbers[~np.isnan(numbers)])
    if np.ma.is_masked(values):
        numbers = np.where(np.ma.getmaskarray(np.ma.asarray(values)), np.nan, numbers)
    if not numbers.size or numbers.shape[1:] not in ((), (1,)) or not numbers.ndim:
        raise InputError(f"{name} must be one or more values in a row, not shape {numbers.shape}")
    return np.ascontiguousarray(numbers.ravel())


def _casting(values: ArrayLike) -> "np._CastingKind":
    """Lists with None in them may become numbers; text and dates may not."""
    return "unsafe" if np.asarray(values).dtype == object else "same_kind"


def complete(reference: FloatArray, estimate: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The rows that have both values."""
    if not np.isnan(reference @ estimate):
        return reference, estimate
    both = ~np.isnan(reference + estimate)
    return reference[both], estimate[both]


def on_grid(time: FloatArray, *series: FloatArray) -> tuple[float, list[FloatArray]]:
    """The rate that rising stamps have, and the series with NaN for each sample they skip."""
    stamped = ~np.isnan(time)
    steps = np.diff(time[stamped])
    if not len(steps):
        raise InputError("a delay or a window needs two or more rows with a time")
    if (steps <= 0).any():
        stamp = time[stamped][1:][(steps <= 0).argmax()]
        raise InputError(f"for a delay or a window the time must rise, but at {stamp} it does not")
    typical = np.quantile(steps, 0.5, method="lower")
    typical = steps[np.abs(steps / typical - 1) < 0.5].mean()  # Stamps are often rounded.
    strides = np.rint(steps / typical).clip(1)
    uneven = (np.abs(steps / typical - strides) > _JITTER) & (strides < 10)  # A pause is no fault.
    if uneven.mean() > 0.01 or strides.sum() > max(_MOST_SLOTS * len(time), 1e6):
        raise InputError(
            f"a delay or a window needs evenly spaced samples, but the steps in time run from "
            f"{steps.min():g} to {steps.max():g} s; resample, or give a rate to take them as even"
        )
    slots = np.r_[0, strides.cumsum()].astype(np.int64)
    grid = np.full((len(series), slots[-1] + 1), np.nan)
    grid[:, slots] = [each[stamped] for each in series]
    return float(1 / steps[strides == 1].mean()), list(grid)
