"""How far a correction's answers are from the real error, as shares of it."""

import math

import numpy as np
from numpy.typing import NDArray

from truthgap.model import Estimate, FloatArray

_NO_ANSWER = Estimate(None, reason="the correction has no answer")
_NO_REAL = Estimate(None, reason="the real error's statistic is zero, or does not exist")


def in_the_limit(
    real: Estimate, validation: Estimate, impact: Estimate, corrected: float, nudged: float
) -> dict[str, Estimate]:
    """For one long run. `nudged` is the answer to a validation figure one standard error higher."""
    figures = {"real": real, "validation": validation}
    if not real.value or validation.value is None:
        return {**figures, "error": _NO_REAL}
    if not math.isfinite(corrected):
        return {**figures, "error": _NO_ANSWER}
    ratio = float(corrected / real.value)
    if real.se is None or validation.se is None or impact.se is None or not math.isfinite(nudged):
        return {
            **figures,
            "error": Estimate(ratio - 1, reason=impact.reason or "at the edge of its domain"),
        }
    slope = (nudged - corrected) / validation.se if validation.se else 0.0
    covariance = (real.se**2 + validation.se**2 - impact.se**2) / 2
    variance = (
        (slope * validation.se) ** 2 - 2 * slope * ratio * covariance + (ratio * real.se) ** 2
    )
    return {
        **figures,
        "error": Estimate.normal(ratio - 1, math.sqrt(max(variance, 0)) / real.value),
    }


def in_samples(
    real: float | None, uncorrected: FloatArray, answers: FloatArray
) -> dict[str, Estimate]:
    """For repeated experiments. Bias and RMSE are over those that have an answer."""
    if not real:
        return {"real": Estimate(real), "bias": _NO_REAL, "rmse": _NO_REAL}
    value, low, high = answers
    answered = np.isfinite(value)
    misses = (value if answered.all() else value[answered]) / real - 1
    figures = {
        "real": Estimate.normal(real, 0),
        "bias": _mean(misses),
        "rmse": _root(_mean(misses**2)),
        "no_answer": _share(~answered),
        "worse_than_none": _share(np.abs(value - real) > np.abs(uncorrected - real)),
    }
    if np.isnan(low).all():
        return figures
    widths = (high - low) / real
    return figures | {
        "coverage": _share((low <= real) & (real <= high)),
        "unbounded": _share(np.isinf(widths)),
        "width": _mean(widths[np.isfinite(widths)]),
        "sampling_range": _central_range(misses),
    }


def _share(flags: NDArray[np.bool_]) -> Estimate:
    return Estimate.share(int(np.count_nonzero(flags)), len(flags))


def _mean(values: FloatArray) -> Estimate:
    if len(values) < 2:
        return _NO_ANSWER
    return Estimate.normal(values.mean(), values.std(ddof=1) / math.sqrt(len(values)))


def _root(square: Estimate) -> Estimate:
    if not square.value or square.se is None:
        return square
    return Estimate.normal(math.sqrt(square.value), square.se / 2 / math.sqrt(square.value))


def _central_range(values: FloatArray) -> Estimate:
    """What holds 95% of the answers: the width that an ideal interval would have."""
    if len(values) < 2:
        return _NO_ANSWER
    step = min(math.sqrt(0.025 * 0.975 / len(values)), 0.025)
    below, at, above = np.quantile(
        values, np.add.outer([-step, 0, step], [0.025, 0.975]).clip(0, 1)
    )
    return Estimate.normal(at[1] - at[0], math.hypot(*(above - below)) / 2)
