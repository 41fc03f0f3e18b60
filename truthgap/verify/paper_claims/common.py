"""What several of the paper's claims need."""

from collections.abc import Callable, Generator
from typing import SupportsFloat

from scipy.optimize import brentq

from truthgap.analytic import rice
from truthgap.verify.evidence import THRESHOLD, Comparison, above
from truthgap.verify.reading import Reading

HEADLINE = ("mean", "median", "p95")


def root(function: Callable[[float], SupportsFloat], low: float, high: float) -> float:
    """Where a function that changes sign between `low` and `high` is zero."""
    return float(brentq(lambda x: float(function(x)), low, high, xtol=1e-12 * high))


def exact_real(u: float, v: float, statistic: str) -> float:
    """What Algorithm 2 approximates: the real error from an exact inversion of Rice, for u > v."""
    gamma = float(rice.statistic(statistic, 0, 1))
    return gamma * root(lambda sigma: rice.statistic(statistic, v, sigma) - u, 0, 1.01 * u / gamma)


def u_exceeds_v(name: str, u: Reading, v: Reading) -> Generator[Comparison | str, None, bool]:
    """Whether the paper's formulas can be applied; if not, yields the reason as evidence.

    They are steep near u = v, so a standard error means little unless the gap is well resolved.
    """
    gap = u - v
    if gap.value > 3 * THRESHOLD * gap.se:
        return True
    precondition = above(f"{name}, needs u > v", u, v)
    yield precondition
    if precondition.verdict == "holds":
        yield "Where u is within noise of v, only u > v was checked; more trials would tell more."
    return False
