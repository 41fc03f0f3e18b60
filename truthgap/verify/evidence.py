"""What a claim is, the evidence that it yields, and the rule that turns evidence into a verdict.

A claim's evidence is of three kinds:

- comparisons (`equal`, `above`, `below`), of which the worst gives the claim's verdict;
- pinned values (`pin`), which hold the code to the numbers in the docs and leave the verdict alone;
- strings, which are notes for the reader.

Each side of a comparison is a plain number if it is exact, and a `NoisyValue` if it was simulated.
A simulated comparison names the miss that `matters`, and is inconclusive if noise could hide that.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, SupportsFloat

from scipy.special import ndtr, stdtrit

if TYPE_CHECKING:  # The lab imports this module.
    from truthgap.verify.lab import Lab

# The standard errors that a gap must exceed to count. With normal noise, 4e-8 of the comparisons of
# a true claim do. It is not scaled to the number of comparisons, so that a claim gets the same
# verdict alone as in a full run.
CRITICAL_VALUE = 5.5
MAX_APPROXIMATE_MISS = 0.04  # This is the accuracy that the paper reports for itself.
MISS_THAT_MATTERS = 0.01  # unless a comparison says otherwise; a quarter of the paper's accuracy
# A standard error from Sobol points can be as small as a formula's numerical error. That is up to
# 1e-6 of a prediction, and a correction magnifies it, so this share is allowed on top of the noise.
_FORMULA_ACCURACY = 1e-5
_ROUNDING = 1e-9  # Two exact computations may differ by this share, through rounding alone.

# A numerical derivative steps by a small share of the standard error, over which a formula is
# straight, but by enough of the value that the step is not lost to rounding.
_STEP_IN_STANDARD_ERRORS = 1e-3
_MIN_RELATIVE_STEP = 1e-13

Verdict = Literal["holds", "approximate", "inconclusive", "fails"]
Relation = Literal["=", "<", ">"]

# Simulated numbers --------------------------------------------------------------------------------


@dataclass(frozen=True)
class NoisyValue:
    """A simulated number, which carries its Monte Carlo noise through arithmetic.

    The noise is a weighted sum of independent standard normals, called sources. Two values from
    the same draws share sources, which is how their correlation is kept.

    Parameters
    ----------
    value : float
        The number.
    noise : mapping, optional
        The weight of each source, under any key that names it. An exact number has none.
    df : float, default inf
        The degrees of freedom, if the weights were estimated from the scatter of a few values.

    Examples
    --------
    >>> a, b = NoisyValue(10.0, {"run 1": 3.0}), NoisyValue(8.0, {"run 2": 4.0})
    >>> (a - b).se, (a - a).se
    (5.0, 0.0)
    """

    value: float
    noise: Mapping[Hashable, float] = field(default_factory=dict)
    df: float = math.inf

    @property
    def se(self) -> float:
        """The standard error."""
        return math.hypot(*self.noise.values())

    @property
    def margin(self) -> float:
        """The gap that noise exceeds as rarely as a normal number does 5.5 standard errors."""
        if math.isinf(self.df):
            return CRITICAL_VALUE * self.se
        return -float(stdtrit(self.df, float(ndtr(-CRITICAL_VALUE)))) * self.se

    def __sub__(self, other: "NoisyOrExact") -> "NoisyValue":
        other = _as_noisy(other)
        return _propagate_noise(self.value - other.value, [(1.0, self), (-1.0, other)])

    def __truediv__(self, other: "NoisyValue") -> "NoisyValue":
        ratio = self.value / other.value
        return _propagate_noise(ratio, [(1 / other.value, self), (-ratio / other.value, other)])


NoisyOrExact = NoisyValue | SupportsFloat


def through(formula: Callable[..., SupportsFloat], *arguments: NoisyValue) -> NoisyValue:
    """Apply a formula to simulated numbers, and carry their noise through it.

    This is the delta method, with central differences for the slopes.

    Parameters
    ----------
    formula : callable
        Takes one float for each argument, and returns a number.
    *arguments : NoisyValue
        The simulated numbers, such as the statistics that `Lab.run` returns.

    Returns
    -------
    NoisyValue
        The formula's value, with its noise to first order.

    Examples
    --------
    >>> square = through(lambda x: x**2, NoisyValue(3.0, {"run": 0.1}))
    >>> square.value, round(square.se, 6)
    (9.0, 0.6)
    """
    values = [argument.value for argument in arguments]
    slopes = []
    for i, argument in enumerate(arguments):
        if argument.se == 0:
            continue
        step = max(_STEP_IN_STANDARD_ERRORS * argument.se, _MIN_RELATIVE_STEP * abs(values[i]))
        higher, lower = values.copy(), values.copy()
        higher[i] += step
        lower[i] -= step
        slope = (float(formula(*higher)) - float(formula(*lower))) / (2 * step)
        slopes.append((slope, argument))
    return _propagate_noise(float(formula(*values)), slopes)


def _propagate_noise(value: float, slopes: list[tuple[float, NoisyValue]]) -> NoisyValue:
    """Give a result the noise of its inputs, from its slope with respect to each."""
    noise: dict[Hashable, float] = defaultdict(float)
    for slope, argument in slopes:
        for source, weight in argument.noise.items():
            noise[source] += slope * weight
    # A sum has at least the degrees of freedom of its least certain term.
    df = min((argument.df for _, argument in slopes), default=math.inf)
    return NoisyValue(value, dict(noise), df)


def _as_noisy(number: NoisyOrExact) -> NoisyValue:
    return number if isinstance(number, NoisyValue) else NoisyValue(float(number))


# Claims and their evidence ------------------------------------------------------------------------


@dataclass(frozen=True)
class ClaimComparison:
    """One instance of a claim, which reads `observed relation predicted`.

    Attributes
    ----------
    name : str
        What is compared, and in which case.
    observed : float
        The simulated value, or the value from exact maths if `se` is 0.
    relation : {"=", "<", ">"}
        What the claim says of the two sides.
    predicted : float
        The claim's value, or its bound.
    se : float
        The standard error of the gap between the two sides.
    deviation : float
        How far the prediction misses, as a share: 0.01 is 1%. An inequality that is met has 0.
    visible : float
        The smallest miss that would count against the claim, as a share too.
    verdict : {"holds", "approximate", "inconclusive", "fails"}
        The verdict on this instance alone.
    matters : float
        The miss, beyond any stated tolerance, that noise must not be able to hide.
    """

    name: str
    observed: float
    relation: Relation
    predicted: float
    se: float
    deviation: float
    visible: float
    verdict: Verdict
    matters: float = MISS_THAT_MATTERS

    @property
    def standard_errors(self) -> float | None:
        """How many standard errors apart the two sides are, or None if both are exact."""
        return abs(self.predicted - self.observed) / self.se if self.se else None


@dataclass(frozen=True)
class PinnedValue:
    """A number that is held to its documented value. It guards the code, and sets no verdict.

    Attributes
    ----------
    name : str
        What the number is.
    value : float
        What was computed or simulated.
    expected : float
        What it should be.
    tolerance : float
        How far apart the two may be, with noise and rounding included.
    se : float
        The standard error of `value`, or 0 if it is exact.
    matches : bool
        Whether `value` is within `tolerance` of `expected`.
    """

    name: str
    value: float
    expected: float
    tolerance: float
    se: float
    matches: bool


Evidence = Iterable[ClaimComparison | PinnedValue | str]


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A statement, and the functions that gather the evidence on it.

    Each function takes the run's `Lab`. Together they must yield at least one comparison.

    Parameters
    ----------
    id : str
        The name by which `--claim` picks it.
    statement : str
        What is claimed, as a sentence.
    domain : str
        The cases that are tried, in words.
    tolerance : str
        How close the evidence must be, in words.
    documented : {"holds", "approximate", "fails"}
        The verdict in the docs. A run that reaches another one does not pass.
    in_scenario : callable, optional
        Yields the evidence from the lab's cases: the built-in grid, or the user's scenario.
    fixed : callable, optional
        Yields the evidence that no scenario changes. A run on a user's scenario skips it, unless
        the claim has no `in_scenario`.
    source : str, optional
        Where the paper makes the claim. Without it the claim is one of truthgap's own checks.
    explanation : str, optional
        What the documented verdict means, where the size of the miss does not say it. It is shown
        only if the run confirms that verdict.

    Examples
    --------
    >>> from truthgap import Gaussian, Scenario
    >>> from truthgap.verify.lab import Lab
    >>> def mean_squares_add(lab):
    ...     simulated = lab.run(Scenario(Gaussian(3), marking=Gaussian(4)), ["rms"])
    ...     yield equal("rms", simulated.validation["rms"], 5 * 2**0.5)
    >>> claim = Claim(
    ...     id="mean-squares",
    ...     statement="The mean squares of independent errors add.",
    ...     domain="isotropic Gaussians",
    ...     tolerance="Monte Carlo noise",
    ...     documented="holds",
    ...     fixed=mean_squares_add,
    ... )
    >>> verdict_of(claim.fixed(Lab(None, trials=100_000, seed=0, threads=1)))
    'holds'
    """

    id: str
    statement: str
    domain: str
    tolerance: str
    documented: Verdict
    in_scenario: Callable[["Lab"], Evidence] | None = None
    fixed: Callable[["Lab"], Evidence] | None = None
    source: str = ""
    explanation: str = ""


def equal(
    name: str,
    observed: NoisyOrExact,
    predicted: NoisyOrExact,
    *,
    allowance: float = 0.0,
    scale: float | None = None,
    matters: float = MISS_THAT_MATTERS,
) -> ClaimComparison:
    """Compare two numbers that a claim says are equal.

    The equality holds within the noise's `margin` plus `allowance`. It is approximate up to 4%
    beyond that, and fails further off. Unless it fails, it is inconclusive if that margin is wider
    than the miss that `matters`.

    Parameters
    ----------
    name : str
        What is compared, and in which case.
    observed : NoisyValue or float
        What simulation or exact maths gives.
    predicted : NoisyValue or float
        What the claim gives.
    allowance : float, default 0
        A further gap that is allowed, in the numbers' own unit, such as half a printed digit.
    scale : float, optional
        What the miss is a share of. By default it is the observed value, or the predicted one
        if that is 0.
    matters : float, default 0.01
        The miss beyond `allowance` that the comparison must be able to see, as a share of `scale`.

    Returns
    -------
    ClaimComparison

    Examples
    --------
    >>> observed = NoisyValue(100.0, {"run": 0.1})
    >>> [equal("mean", observed, predicted).verdict for predicted in (100.3, 102, 110)]
    ['holds', 'approximate', 'fails']
    >>> equal("mean", NoisyValue(100.0, {"run": 3.0}), 110).verdict
    'inconclusive'
    """
    observed, predicted = _as_noisy(observed), _as_noisy(predicted)
    gap = predicted - observed
    scale = scale or abs(observed.value) or abs(predicted.value) or 1.0
    deviation = gap.value / scale
    visible = (gap.margin + allowance) / scale + _numerical_error(gap)

    excess = abs(deviation) - visible
    verdict: Verdict
    if not excess <= MAX_APPROXIMATE_MISS:  # NaN fails too.
        verdict = "fails"
    elif gap.margin > matters * scale:
        verdict = "inconclusive"
    else:
        verdict = "holds" if excess <= 0 else "approximate"
    return ClaimComparison(
        name, observed.value, "=", predicted.value, gap.se, deviation, visible, verdict, matters
    )


def _numerical_error(number: NoisyValue) -> float:
    """Return the share by which the arithmetic behind a comparison may be off."""
    return _FORMULA_ACCURACY if number.se else _ROUNDING


def above(
    name: str,
    observed: NoisyOrExact,
    bound: NoisyOrExact,
    *,
    scale: float | None = None,
    matters: float = MISS_THAT_MATTERS,
) -> ClaimComparison:
    """Compare a number with a bound that a claim says it is strictly above.

    The inequality fails if it is broken by the noise's `margin`. It holds if it is met, and that
    margin leaves no room for a breach that `matters`. Otherwise it is inconclusive.

    Parameters
    ----------
    name : str
        What is compared, and in which case.
    observed : NoisyValue or float
        What simulation or exact maths gives.
    bound : NoisyValue or float
        The claim's lower bound.
    scale : float, optional
        What a breach is a share of. By default it is the larger side.
    matters : float, default 0.01
        The breach that the comparison must rule out, as a share of `scale`.

    Returns
    -------
    ClaimComparison

    Examples
    --------
    >>> above("p95/mean", 1.953, 2).verdict
    'fails'
    >>> above("p95/mean", NoisyValue(1.953, {"run": 0.02}), 2).verdict
    'inconclusive'
    """
    return _compare_with_bound(name, _as_noisy(observed), ">", _as_noisy(bound), scale, matters)


def below(
    name: str,
    observed: NoisyOrExact,
    bound: NoisyOrExact,
    *,
    scale: float | None = None,
    matters: float = MISS_THAT_MATTERS,
) -> ClaimComparison:
    """Compare a number with a bound that a claim says it is strictly below.

    The inequality fails if it is broken by the noise's `margin`. It holds if it is met, and that
    margin leaves no room for a breach that `matters`. Otherwise it is inconclusive.

    Parameters
    ----------
    name : str
        What is compared, and in which case.
    observed : NoisyValue or float
        What simulation or exact maths gives.
    bound : NoisyValue or float
        The claim's upper bound.
    scale : float, optional
        What a breach is a share of. By default it is the larger side.
    matters : float, default 0.01
        The breach that the comparison must rule out, as a share of `scale`.

    Returns
    -------
    ClaimComparison

    Examples
    --------
    >>> below("p95/mean", 1.953, 2).verdict
    'holds'
    >>> below("p95/mean", NoisyValue(1.953, {"run": 0.02}), 2).verdict
    'inconclusive'
    """
    return _compare_with_bound(name, _as_noisy(observed), "<", _as_noisy(bound), scale, matters)


def _compare_with_bound(
    name: str,
    observed: NoisyValue,
    relation: Relation,
    bound: NoisyValue,
    scale: float | None,
    matters: float,
) -> ClaimComparison:
    gap = bound - observed
    breach = gap.value if relation == ">" else -gap.value  # negative if the inequality is met
    scale = scale or max(abs(observed.value), abs(bound.value)) or 1.0
    deviation = gap.value / scale if breach > 0 else 0.0
    verdict: Verdict
    if not breach < gap.margin:  # NaN fails too.
        verdict = "fails"
    elif breach < 0 and breach + gap.margin <= matters * scale:
        verdict = "holds"
    else:
        verdict = "inconclusive"
    visible = gap.margin / scale
    return ClaimComparison(
        name, observed.value, relation, bound.value, gap.se, deviation, visible, verdict, matters
    )


def pin(name: str, value: NoisyOrExact, expected: float, tolerance: float = 0.0) -> PinnedValue:
    """Hold a number to its documented value, so that a run does not pass if the number moves.

    Parameters
    ----------
    name : str
        What the number is.
    value : NoisyValue or float
        What was computed or simulated.
    expected : float
        What it should be.
    tolerance : float, default 0
        The gap that is allowed beyond noise and rounding, in the number's own unit.

    Returns
    -------
    PinnedValue

    Examples
    --------
    >>> pin("the mean of Rayleigh(1)", math.sqrt(math.pi / 2), 1.2533, 5e-5).matches
    True
    """
    value = _as_noisy(value)
    tolerance += value.margin + _numerical_error(value) * abs(expected)
    matches = abs(value.value - expected) <= tolerance
    return PinnedValue(name, value.value, float(expected), tolerance, value.se, matches)


def verdict_of(comparisons: Iterable[ClaimComparison]) -> Verdict:
    """Return the worst verdict among the comparisons. An inconclusive one may hide a failure."""
    best_to_worst = ("holds", "approximate", "inconclusive", "fails")
    return max((comparison.verdict for comparison in comparisons), key=best_to_worst.index)


def false_alarm_rate(checks: int) -> float:
    """Return a union bound on the chance that normal noise alone trips any of so many checks."""
    return checks * math.erfc(CRITICAL_VALUE / math.sqrt(2))
