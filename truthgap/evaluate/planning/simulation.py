"""Simulate campaigns: draw synthetic logs, and score them with `positions` and `compare`.

No formula gives those functions' intervals. They test each log for dependence, correct for its
skewness and deconvolve its marking error, and each of these changes the points needed.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from truthgap.evaluate.comparison import compare
from truthgap.evaluate.errors import Errors
from truthgap.evaluate.planning.distortion import exact_statistic, scale_to_limit, worst_shift
from truthgap.evaluate.planning.results import Chances, Verdicts
from truthgap.evaluate.requirement import Requirement
from truthgap.evaluate.results import Evaluation
from truthgap.evaluate.scoring import positions
from truthgap.model import Distribution, Estimate, FloatArray, Statistic

# How much is simulated at one size, for an effort of 1. These counts trade time for precision:
# 1,200 logs measure a power of 80% with a standard error of 1.2%, and 80 logs with one of 4.5%.
_LOGS = 1200
_MAX_TOTAL_ROWS = 2_000_000  # so that long logs are fewer
_MIN_CAMPAIGNS = 80
# A corrected log is scored several times over, so the counts are divided by these.
_MARKING_DIVISOR = 6
_SHIFT_DIVISOR = 2


@dataclass(frozen=True, kw_only=True)
class CampaignSimulator:
    """Draws and scores campaigns against one truth.

    The attributes are `plan`'s options, except that `effort` is one question's share of the plan's.
    """

    marking: Distribution | None
    shift_length: float
    autocorrelation: float
    confidence: float
    effort: float
    seed: int

    @property
    def corrects(self) -> bool:
        """Whether the truth has an error to correct for."""
        return bool(self.marking or self.shift_length)

    def count_campaigns(self, rows: int, systems: int = 1) -> int:
        """Return how many campaigns to simulate, each with a log of `rows` for each system."""
        logs = self.effort * min(_LOGS, _MAX_TOTAL_ROWS / rows)
        if self.marking:
            logs /= _MARKING_DIVISOR
        if self.shift_length:
            logs /= _SHIFT_DIVISOR
        return max(round(logs / systems), _MIN_CAMPAIGNS)

    def evaluations(
        self, system: Distribution, shift: FloatArray, statistic: Statistic, rows: int, runs: int
    ) -> Iterator[Evaluation]:
        """Score `runs` campaigns. The truth has this `shift`, but scoring knows only its length."""
        for (errors,) in self._draw_errors([system], shift, rows, runs):
            yield positions(
                Errors(errors),
                marking=self.marking,
                shift_length=self.shift_length or None,
                statistics=[statistic],
                confidence=self.confidence,
            )

    def differences(
        self,
        systems: list[Distribution],
        shift: FloatArray,
        statistic: Statistic,
        rows: int,
        runs: int,
    ) -> Iterator[Estimate]:
        """Yield the first system's statistic minus the second's, in each of `runs` campaigns."""
        for first, second in self._draw_errors(systems, shift, rows, runs):
            comparison = compare(
                {"expected": Errors(first), "against": Errors(second)},
                marking=self.marking,
                statistics=[statistic],
                confidence=self.confidence,
            )
            yield comparison.contrasts[0].difference[statistic.name]

    def _draw_errors(
        self, systems: list[Distribution], shift: FloatArray, rows: int, runs: int
    ) -> Iterator[tuple[FloatArray, ...]]:
        """Yield each campaign's validation errors, by system. All systems meet the same marks."""
        # Imported here, since it loads Numba and scoring does without it.
        from truthgap.simulate.repetitions import validation_errors

        return validation_errors(
            systems,
            marking=self.marking,
            shift=shift,
            rows=rows,
            runs=runs,
            autocorrelation=self.autocorrelation,
            seed=self.seed,
        )


def simulate_chances(
    system: Distribution, requirement: Requirement, simulator: CampaignSimulator, points: int
) -> Chances:
    """Count the verdicts on a requirement, for the system and for one that sits on the limit."""
    statistic, runs = requirement.statistic, simulator.count_campaigns(points)
    sign = 1 if requirement.at_most else -1
    meets = sign * exact_statistic(system, statistic) <= sign * requirement.limit

    def count_verdicts(model: Distribution, should_pass: bool) -> dict[str, Verdicts]:
        # The shift points the way that makes the wrong verdict likeliest.
        wrong_way = sign if should_pass else -sign
        shift = worst_shift(model, statistic, simulator.shift_length, lambda v: wrong_way * v)
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for evaluation in simulator.evaluations(model, shift, statistic, points, runs):
            for reading, estimate in _readings(evaluation, statistic).items():
                counts[reading][requirement.judge(estimate).verdict] += 1
        return {
            reading: Verdicts(count["pass"] / runs, count["fail"] / runs, count["undecided"] / runs)
            for reading, count in counts.items()
        }

    borderline = scale_to_limit(system, statistic, requirement.limit)
    return Chances(
        requirement=str(requirement),
        points=points,
        runs=runs,
        meets=meets,
        expected=count_verdicts(system, meets),
        borderline=count_verdicts(borderline, not meets) if borderline else None,
    )


def _readings(evaluation: Evaluation, statistic: Statistic) -> dict[str, Estimate]:
    """Return the estimate that each way of reading a campaign judges, keyed as in `READINGS`."""
    validation = evaluation.validation[statistic.name]
    value = validation.value
    assert value is not None
    readings = {"bare": Estimate(value, value, value), "validation": validation}
    if evaluation.real:
        readings["real"] = evaluation.real[statistic.name]
    return readings
