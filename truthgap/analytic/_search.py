"""The radius at which a tail holds a given share."""

import math
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# The tail of a distribution as `whole + rest`, and the density, which is NaN where it is not known.
Tail = Callable[[T, float, bool], tuple[float, float, float]]

_MOST_STEPS = 300  # three or four are usual; bisecting down to a jump takes about sixty


def search(tail: Tail[T], law: T, level: float, radius: float) -> float:
    """The quantile, from a guess: Newton's method on log tail against log radius, in a bracket.

    Both ends of every distribution here are nearly straight on those scales, heavy tails included.
    Kernels call this too, so it keeps to what Numba compiles.
    """
    upper = level > 0.5
    share, sign = (1 - level, -1.0) if upper else (level, 1.0)
    low, high, leap = 0.0, math.inf, 0.5
    step = earlier_step = math.inf
    last_miss = math.nan
    for _ in range(_MOST_STEPS):
        whole, rest, density = tail(law, radius, upper)
        surplus = rest if abs(whole - share) < 1e-11 * share else whole - share + rest
        found = whole + rest
        if abs(surplus) < share / 2:
            miss = sign * math.log1p(surplus / share)
        else:
            miss = sign * (math.log(found / share) if found > 0 else -math.inf)
        low, high, onward = (radius, high, 1) if miss < 0 else (low, radius, -1)
        slope = density * radius / found if found > 0 else 0.0
        if math.isnan(slope):
            slope = (miss - last_miss) / step if math.isfinite(step) else 2.0
        newton = -miss / slope if 0 < slope < math.inf else math.inf
        if abs(newton) < 2e-16 or (abs(newton) < 1e-7 and abs(miss) < 1e-6):
            return radius * math.exp(newton)
        if low == 0 or high == math.inf:
            leap = min(2 * leap, 50.0)
            newton = onward * min(abs(newton), leap)
        elif high - low <= 1e-15 * high:
            break
        elif not (
            abs(newton) < min(abs(earlier_step) / 2, 50) and low < radius * math.exp(newton) < high
        ):
            newton = onward * math.log(high / low) / 2
        earlier_step, step, last_miss = step, newton, miss
        radius *= math.exp(step)
    return high
