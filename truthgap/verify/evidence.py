"""What a claim is, the evidence it gathers, and the one rule that turns evidence into a verdict."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from truthgap.verify.lab import Lab
from truthgap.verify.reading import Number, Reading

# Standard errors that a gap must exceed to count: 4e-8 of honest comparisons do. It is fixed, not
# scaled to their number, so that a claim gets the same verdict alone as in a full run.
THRESHOLD = 5.5
NEAR = 0.04  # the accuracy the paper reports for itself
ROUNDING = 1e-9

Verdict = Literal["holds", "approximate", "fails"]
Relation = Literal["=", "<", ">"]


@dataclass(frozen=True)
class Comparison:
    """One instance of a claim: `observed relation predicted`.

    `observed` is simulated, or comes from exact maths when `se` is 0. `se` belongs to the gap
    between the two. `deviation` is how far the prediction misses and `visible` the smallest miss
    that would count, both as shares; an inequality that is met misses by 0.
    """

    name: str
    observed: float
    relation: Relation
    predicted: float
    se: float
    deviation: float
    visible: float
    verdict: Verdict

    @property
    def standard_errors(self) -> float | None:
        """How many standard errors apart the two sides are, if they were simulated."""
        return abs(self.predicted - self.observed) / self.se if self.se else None


@dataclass(frozen=True)
class Figure:
    """A number pinned to its documented value. It guards the code, and leaves the verdict alone."""

    name: str
    value: float
    expected: float
    tolerance: float
    se: float
    matches: bool


Evidence = Iterable[Comparison | Figure | str]  # a string is a note for the reader


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A statement, and how to gather the evidence on it.

    `in_scenario` runs on the lab's cases: the built-in grid, or the user's scenario. `fixed` holds
    the evidence that no scenario changes; a user's run skips it unless the claim has no other.
    """

    id: str
    statement: str
    domain: str
    tolerance: str
    documented: Verdict
    in_scenario: Callable[[Lab], Evidence] | None = None
    fixed: Callable[[Lab], Evidence] | None = None


def equal(
    name: str,
    observed: Number,
    predicted: Number,
    *,
    allowance: float = 0.0,
    scale: float | None = None,
) -> Comparison:
    """An equality: it holds within noise plus `allowance`, and is approximate within `NEAR`.

    The miss is a share of `scale`, by default the observed value.
    """
    observed, predicted = Reading.of(observed), Reading.of(predicted)
    gap = predicted - observed
    scale = scale or abs(observed.value) or abs(predicted.value) or 1.0
    deviation = gap.value / scale
    visible = (THRESHOLD * gap.se + allowance) / scale + ROUNDING
    excess = abs(deviation) - visible
    verdict: Verdict = "holds" if excess <= 0 else "approximate" if excess <= NEAR else "fails"
    return Comparison(
        name, observed.value, "=", predicted.value, gap.se, deviation, visible, verdict
    )


def above(name: str, observed: Number, bound: Number) -> Comparison:
    """A strict inequality. It holds unless broken by more than noise, and is never approximate."""
    return _inequality(name, Reading.of(observed), ">", Reading.of(bound))


def below(name: str, observed: Number, bound: Number) -> Comparison:
    """The mirror image of `above`."""
    return _inequality(name, Reading.of(observed), "<", Reading.of(bound))


def pin(name: str, value: Number, expected: float, tolerance: float = 0.0) -> Figure:
    """A figure, which must be within noise plus `tolerance` of what is expected."""
    value = Reading.of(value)
    tolerance += THRESHOLD * value.se + ROUNDING * abs(expected)
    matches = abs(value.value - expected) <= tolerance
    return Figure(name, value.value, float(expected), tolerance, value.se, matches)


def verdict_of(comparisons: Iterable[Comparison]) -> Verdict:
    """The worst verdict among the comparisons."""
    order = ("holds", "approximate", "fails")
    return max((comparison.verdict for comparison in comparisons), key=order.index)


def false_alarm_rate(checks: int) -> float:
    """A union bound on the chance that noise alone trips any of so many simulated checks."""
    return checks * math.erfc(THRESHOLD / math.sqrt(2))


def _inequality(name: str, observed: Reading, relation: Relation, bound: Reading) -> Comparison:
    gap = bound - observed
    breach = gap.value if relation == ">" else -gap.value
    scale = max(abs(observed.value), abs(bound.value)) or 1.0
    deviation = gap.value / scale if breach > 0 else 0.0
    visible = THRESHOLD * gap.se / scale
    verdict: Verdict = "holds" if breach < THRESHOLD * gap.se else "fails"
    return Comparison(
        name, observed.value, relation, bound.value, gap.se, deviation, visible, verdict
    )
