"""How far a correction's answers are from the real error, as shares of it."""

import math

import numpy as np
from numpy.typing import NDArray

from truthgap._jit import summing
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
    value, count = answers[0], answers.shape[1]
    answered, worse, first, second, fourth = _sums(value, uncorrected, real)
    figures = {
        "real": Estimate.normal(real, 0),
        "bias": _mean(first, second, answered),
        "rmse": _root(_mean(second, fourth, answered)),
        "no_answer": Estimate.share(count - answered, count),
        "worse_than_none": Estimate.share(worse, count),
    }
    if np.isnan(answers[1:]).all():
        return figures
    low, high = answers[1:]
    widths = (high - low) / real
    finite = widths[np.isfinite(widths)]
    return figures | {
        "coverage": _share((low <= real) & (real <= high)),
        "unbounded": _share(np.isinf(widths)),
        "width": _mean(finite.sum(), finite @ finite, len(finite)),
        "sampling_range": _central_range(value[np.isfinite(value)] / real),
    }


def _share(flags: NDArray[np.bool_]) -> Estimate:
    return Estimate.share(int(np.count_nonzero(flags)), len(flags))


@summing
def _sums(
    value: FloatArray, uncorrected: FloatArray, real: float
) -> tuple[int, int, float, float, float]:
    """The answers, those worse than none, and the sums of their misses to the powers 1, 2 and 4."""
    answered = worse = 0
    first = second = fourth = 0.0
    for i in range(len(value)):
        finite = abs(value[i]) < math.inf
        answered += finite
        worse += abs(value[i] - real) > abs(uncorrected[i] - real)
        miss = (value[i] - real) / real if finite else 0.0
        first, second, fourth = first + miss, second + miss**2, fourth + miss**4
    return answered, worse, first, second, fourth


def _mean(total: float, squares: float, count: int) -> Estimate:
    if count < 2:
        return _NO_ANSWER
    variance = max(squares - total**2 / count, 0) / (count - 1)
    return Estimate.normal(total / count, math.sqrt(variance / count))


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
