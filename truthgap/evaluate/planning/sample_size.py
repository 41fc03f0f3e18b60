"""Find the fewest points at which enough simulated campaigns meet a goal.

Exact formulas first show whether any number of points can meet the goal. Each simulated campaign
then gets a margin ratio: its interval's margin of error, over the margin that the goal allows. A
ratio up to 1 is a success. Ratios fall about as one over the root of the points, so those at one
size show which size to try next.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from truthgap.evaluate.planning.distortion import Harm, exact_statistic, worst_shift
from truthgap.evaluate.planning.results import Need
from truthgap.evaluate.planning.simulation import CampaignSimulator
from truthgap.evaluate.requirement import Requirement
from truthgap.model import Distribution, Estimate, Statistic

MIN_POINTS = 10  # the smallest campaign that is planned
MAX_POINTS = 30_000  # the largest that is simulated, which bounds a plan's time

_EXACT_TOLERANCE = 1e-6  # the relative accuracy of the exact statistics
_MEASURE_IT = "measure the shift's direction with `truthgap calibrate`, and plan without it"
# With fewer rows on one side of its radius, a share's interval does not shrink as one over the root
# of the points, so it cannot be extrapolated.
_MIN_EVENTS = 5
_TOO_RARE = (
    f"{MAX_POINTS:,} points, the most that are simulated, are too few for so rare an error; to "
    "show a share under p with 95% confidence takes at least 3.8 / p independent points"
)

# The search is rough at first, on a fraction of the campaigns, and then fine, on all of them. Each
# stage ends at a margin ratio within its tolerance of 1. These values are empirical, and
# benchmarks/plan.py measures how often the planned sizes succeed.
_ROUGH_DIVISOR = 6
_ROUGH_STEPS, _ROUGH_TOLERANCE = 10, 0.15
_FINE_STEPS, _FINE_TOLERANCE = 4, 0.07
# One step shrinks the points at most 100 times, and grows them at most 16 times.
_MIN_RATIO, _MAX_GROWTH = 0.1, 16
# A first guess at the points is one of these over the square of the relative margin allowed.
_PRECISION_GUESS, _REQUIREMENT_GUESS, _COMPARISON_GUESS = 2, 4, 6


@dataclass(frozen=True)
class SampleSizeSearch:
    """Finds the points that one system needs to meet each kind of goal, with chance `power`."""

    system: Distribution
    simulator: CampaignSimulator
    power: float

    def for_precision(self, statistic: Statistic, share: float) -> Need:
        """Find the points at which the interval's half width is `share` of the statistic."""
        real = exact_statistic(self.system, statistic)
        goal = f"{statistic.name} to +/-{100 * share:g}% ({share * real:.3g})"

        def harm(value: float) -> float:
            return abs(value - real)

        # No number of points takes this part of the half width away.
        floor = harm(self._under_doubled_shift(statistic, harm)) / 2
        if floor >= share * real:
            why = f"a shift of unknown direction alone leaves +/-{floor / real:.1%}; {_MEASURE_IT}"
            return Need(goal, None, why)

        def margin_ratio(estimate: Estimate) -> float:
            if estimate.value is None:
                return math.inf
            return ((estimate.high - estimate.low) / 2 - floor) / (share * real - floor)

        guess = _PRECISION_GUESS / share**2
        return self._search_one_system(goal, statistic, harm, margin_ratio, guess, "real")

    def for_requirement(self, requirement: Requirement) -> Need:
        """Find the points at which the whole interval meets the requirement."""
        statistic, limit = requirement.statistic, requirement.limit
        goal, sign = f"show {requirement}", 1 if requirement.at_most else -1

        def harm(value: float) -> float:
            return sign * value

        def leaves_no_margin(value: float) -> bool:
            return sign * (limit - value) <= _EXACT_TOLERANCE * limit

        real = exact_statistic(self.system, statistic)
        if leaves_no_margin(real):
            why = f"the expected system has a {statistic.name} of {real:.4g}, so no number of "
            return Need(goal, None, why + "points can show that it meets this")

        # As the points grow, the interval's end that faces the limit tends to `best`.
        if requirement.error == "real":
            best = max(real, self._under_doubled_shift(statistic, harm), key=harm)
            why = f"a shift of unknown direction keeps the interval open to {best:.4g}; "
            why += _MEASURE_IT
        else:
            shift = worst_shift(self.system, statistic, self.simulator.shift_length, harm)
            best = exact_statistic(self.system, statistic, self.simulator.marking, shift)
            why = f"the truth's error takes the {statistic.name} to {best:.4g}; "
            why += "require it of the real error"
        if leaves_no_margin(best):
            return Need(goal, None, why)

        def margin_ratio(estimate: Estimate) -> float:
            end = estimate.high if requirement.at_most else estimate.low
            return (end - best) / (limit - best)

        guess = _REQUIREMENT_GUESS * (best / (limit - best)) ** 2
        return self._search_one_system(
            goal, statistic, harm, margin_ratio, guess, requirement.error
        )

    def for_comparison(self, rival: Distribution, statistic: Statistic) -> Need:
        """Find the points at which the interval of the difference shows the better system."""
        systems = [self.system, rival]
        own, other = (exact_statistic(system, statistic) for system in systems)
        goal = f"tell a {statistic.name} of {own:.4g} from {other:.4g}"
        if abs(own - other) <= _EXACT_TOLERANCE * own:
            return Need(goal, None, f"the two systems have the same {statistic.name}")

        # Of the shifts that move one system most towards the other, take the one that leaves less.
        sign, length = math.copysign(1, own - other), self.simulator.shift_length
        shifts = (
            worst_shift(self.system, statistic, length, lambda value: -sign * value),
            worst_shift(rival, statistic, length, lambda value: sign * value),
        )
        gaps = []
        for shift in shifts:
            first, second = (exact_statistic(system, statistic, shift=shift) for system in systems)
            gaps.append(sign * (first - second))
        gap, shift = min(gaps), shifts[int(np.argmin(gaps))]
        if gap <= _EXACT_TOLERANCE * own:
            return Need(goal, None, f"the shift can reverse their ranking; {_MEASURE_IT}")

        simulator = replace(self.simulator, shift_length=0.0)  # The comparison leaves the shift in.

        def margin_ratios(rows: int, runs: int) -> list[float]:
            differences = simulator.differences(systems, shift, statistic, rows, runs)
            return [1 - (each.low if sign > 0 else -each.high) / gap for each in differences]

        def count_campaigns(rows: int) -> int:
            return simulator.count_campaigns(rows, systems=2)

        guess = _COMPARISON_GUESS * (own / gap) ** 2
        return self._search(goal, margin_ratios, count_campaigns, guess)

    def _under_doubled_shift(self, statistic: Statistic, harm: Harm) -> float:
        """Return the worst statistic that an interval must span, however many the points.

        A shift that is taken out in the wrong direction is doubled.
        """
        shift = worst_shift(self.system, statistic, 2 * self.simulator.shift_length, harm)
        return exact_statistic(self.system, statistic, shift=shift)

    def _search_one_system(
        self,
        goal: str,
        statistic: Statistic,
        harm: Harm,
        margin_ratio: Callable[[Estimate], float],
        guess: float,
        error: str,
    ) -> Need:
        """Search on the intervals of the "real" or "validation" `error`, under the worst shift."""
        shift = worst_shift(self.system, statistic, self.simulator.shift_length, harm)

        def margin_ratios(rows: int, runs: int) -> list[float]:
            ratios = []
            for each in self.simulator.evaluations(self.system, shift, statistic, rows, runs):
                # Against a truth with no error, the validation error is the real one.
                estimates = each.real if error == "real" and each.real else each.validation
                ratios.append(margin_ratio(estimates[statistic.name]))
            return ratios

        need = self._search(goal, margin_ratios, self.simulator.count_campaigns, guess)
        if statistic.is_share and (need.points or 0) > MAX_POINTS:
            share = exact_statistic(self.system, statistic)
            if min(share, 1 - share) * MAX_POINTS < _MIN_EVENTS:
                return Need(goal, None, _TOO_RARE)
        return need

    def _search(
        self,
        goal: str,
        margin_ratios: Callable[[int, int], list[float]],
        count_campaigns: Callable[[int], int],
        guess: float,
    ) -> Need:
        """Find the points at which a share `power` of `margin_ratios(points, runs)` is up to 1."""

        def ratio_at_power(points: int, divisor: int = 1) -> float:
            runs = count_campaigns(points)
            # Aiming a standard error high makes the simulation's own noise err towards enough.
            level = min(self.power + math.sqrt(self.power * (1 - self.power) / runs), 1)
            ratios = margin_ratios(points, runs // divisor)
            return max(float(np.quantile(ratios, level, method="inverted_cdf")), _MIN_RATIO)

        rho = self.simulator.autocorrelation**2  # about that of the errors' lengths
        rough = _solve_for_points(
            lambda points: ratio_at_power(points, _ROUGH_DIVISOR),
            guess * (1 + rho) / (1 - rho),
            _ROUGH_STEPS,
            _ROUGH_TOLERANCE,
        )
        points = _solve_for_points(
            ratio_at_power, rough or MAX_POINTS, _FINE_STEPS, _FINE_TOLERANCE
        )

        largest = f"{MAX_POINTS:,} points, the most that are simulated"
        if points is None:
            return Need(goal, None, f"{largest}, are too few")
        if points > MAX_POINTS:
            return Need(goal, points, f"extrapolated from {largest}; a rough guide")
        return Need(goal, points)


def _solve_for_points(
    ratio_at: Callable[[int], float], points: float, steps: int, tolerance: float
) -> int | None:
    """Return the points at which the margin ratio is about 1, starting from a guess at them.

    Past `MAX_POINTS` the answer is extrapolated, or None if the intervals are still unbounded.
    """
    too_few, enough = MIN_POINTS - 1, math.inf
    for _ in range(steps):
        tried = min(max(math.ceil(points), MIN_POINTS), MAX_POINTS)
        ratio = ratio_at(tried)
        points = tried * ratio**2
        if ratio > 1:
            if ratio <= 1 + tolerance or tried == MAX_POINTS:
                return math.ceil(min(points, enough)) if math.isfinite(points) else None
            too_few = tried
        else:
            if ratio >= 1 - tolerance:
                return tried  # Fewer points might leave a quantile's interval unbounded.
            enough = tried

        if enough <= too_few * (1 + tolerance) + 1:
            break
        if math.isinf(enough):
            points = min(points, _MAX_GROWTH * tried) if math.isfinite(points) else 2 * tried
        elif not too_few < points < enough:
            points = math.sqrt(too_few * enough)  # The step left the bracket, so bisect it.
    return math.ceil(enough if math.isfinite(enough) else points)
