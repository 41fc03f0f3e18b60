"""The windowed error: how far each estimate is from the nearest reference point about it.

Row i scores the least of (estimate[i] - reference[j])^2 + (weight (i - j))^2. A trailing window
of W samples has j from i - W to i, and a centred one from i - W to i + W. The log's ends cut the
window short, and missing references are passed over.
"""

import numpy as np

from truthgap._jit import inlined, kernel
from truthgap.model import FloatArray

_BLOCK = 1024  # rows that stay in cache while every lag passes over them
_GROUP = 8  # lags tried on a row while it is in a register


@inlined
def _lower(
    least: FloatArray, reference: FloatArray, estimate: FloatArray, costs: FloatArray
) -> None:
    for i in range(len(least)):
        so_far, value = least[i], estimate[i]
        for k in range(_GROUP):
            distance = (value - reference[i + k]) ** 2 + costs[k]
            so_far = distance if distance < so_far else so_far  # NaN never wins.
        least[i] = so_far


@kernel
def least_distances(
    reference: FloatArray, estimate: FloatArray, window: int, centred: bool, weight: float
) -> FloatArray:
    """Squared, for each row; NaN where the row lacks either value."""
    count = len(estimate)
    least, costs, edge = np.empty(count), np.empty(_GROUP), np.empty(_BLOCK + _GROUP)
    for start in range(0, count, _BLOCK):
        end = min(start + _BLOCK, count)
        worst = 0.0
        for i in range(start, end):
            least[i] = (estimate[i] - reference[i]) ** 2
            worst = least[i] if least[i] > worst else worst
        # Points whose distance in time alone exceeds the worst error cannot win.
        reach = window if (weight * window) ** 2 <= worst else int(np.sqrt(worst) / weight)
        last = reach if centred else 0
        for offset in range(-reach, last + 1, _GROUP):
            for k in range(_GROUP):
                costs[k] = (weight * (offset + k)) ** 2 if offset + k <= last else np.inf
            first = start + offset
            if first >= 0 and end + offset + _GROUP <= count:
                _lower(least[start:end], reference[first:], estimate[start:], costs)
            else:
                for i in range(len(edge)):
                    edge[i] = reference[first + i] if 0 <= first + i < count else np.nan
                _lower(least[start:end], edge, estimate[start:], costs)
    return least
