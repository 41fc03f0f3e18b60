"""The windowed error: how far each estimate is from the nearest reference point about it.

Row i scores the least of (estimate[i] - reference[j])^2 + (weight (i - j))^2. A trailing window
of W samples has j from i - W to i, and a centred one from i - W to i + W. The log's ends cut the
window short, and missing references are passed over.
"""

import numpy as np

from truthgap._jit import inlined, kernel
from truthgap.model import FloatArray

_BLOCK = 1024  # rows that stay in cache while every lag passes over them
_RECHECK = 32  # lags between looks at whether a farther point can still win


@inlined
def _lower(least: FloatArray, reference: FloatArray, estimate: FloatArray, cost: float) -> None:
    for i in range(len(least)):
        distance, so_far = (estimate[i] - reference[i]) ** 2 + cost, least[i]
        least[i] = distance if distance < so_far else so_far  # NaN never wins.


@kernel
def least_distances(
    reference: FloatArray, estimate: FloatArray, window: int, centred: bool, weight: float
) -> FloatArray:
    """Squared, for each row; NaN where the row lacks either value."""
    count = len(estimate)
    least = np.empty(count)
    for start in range(0, count, _BLOCK):
        end = min(start + _BLOCK, count)
        for i in range(start, end):
            least[i] = (estimate[i] - reference[i]) ** 2
        for lag in range(1, window + 1):
            cost = (weight * lag) ** 2
            if lag % _RECHECK == 0 and not (least[start:end] > cost).any():
                break
            first, last = max(start, lag), min(end, count - lag)
            if first < end:
                _lower(least[first:end], reference[first - lag :], estimate[first:], cost)
            if centred and start < last:
                _lower(least[start:last], reference[start + lag :], estimate[start:], cost)
    return least
