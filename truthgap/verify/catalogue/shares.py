"""Claims on how often something happens, such as an interval that covers or a false verdict.

Each outcome costs a whole evaluation, so they are drawn only until the comparison is settled.
"""

import math
from collections.abc import Callable, Iterable
from itertools import islice

from truthgap.verify.evidence import ClaimComparison, NoisyValue

_MIN_OUTCOMES = 20  # With fewer, a share's error is too far from normal.


def compare_share(
    compare: Callable[..., ClaimComparison],
    name: str,
    outcomes: Iterable[bool],
    bound: float,
    *,
    matters: float,
    at_least: int = _MIN_OUTCOMES,
    at_most: int = 2000,
) -> ClaimComparison:
    """Compare the share of true outcomes with a bound, by `above` or `below`.

    It stops at the first count from `at_least` on that is not inconclusive, or else at `at_most`.
    The miss that `matters` is a difference of shares: 0.1 is ten percentage points.
    """
    hits = 0
    for count, outcome in enumerate(islice(outcomes, at_most), 1):
        hits += bool(outcome)
        # This is the error under the claim. The observed share's is 0 if all outcomes are alike.
        share = NoisyValue(hits / count, {name: math.sqrt(bound * (1 - bound) / count)})
        comparison = compare(f"{name}, of {count}", share, bound, scale=1.0, matters=matters)
        if count >= at_least and comparison.verdict != "inconclusive":
            break
    return comparison
