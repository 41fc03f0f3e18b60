"""The choice of a threshold. Of equally good ones the highest wins, as it raises fewest alarms.

Where raising no alarm at all is best, the threshold is infinite.
"""

import math
from dataclasses import dataclass

import numpy as np

from truthgap.metrics._roc.ranking import Ranking
from truthgap.model import InputError, checks


@dataclass(frozen=True)
class Rule:
    """At most one is given; with none, Youden's index decides."""

    threshold: float | None
    miss_cost: float | None
    max_false_alarm_rate: float | None

    def __post_init__(self) -> None:
        if sum(option is not None for option in vars(self).values()) > 1:
            raise InputError("give only one of a threshold, a miss cost and a false-alarm limit")
        if self.threshold is not None:
            checks.number("the threshold", self.threshold)
        if self.miss_cost is not None and checks.number("the miss cost", self.miss_cost) <= 0:
            raise InputError(f"the miss cost must be above 0, not {self.miss_cost:g}")
        if self.max_false_alarm_rate is not None:
            checks.number("the false-alarm limit (0.05 is 5%)", self.max_false_alarm_rate, 0, 1)

    def __str__(self) -> str:
        if self.miss_cost is not None:
            return f"least cost, with a miss worth {self.miss_cost:g} false alarms"
        if self.max_false_alarm_rate is not None:
            return f"most hits at a false-alarm rate of at most {self.max_false_alarm_rate:g}"
        return "Youden's index" if self.threshold is None else "given"

    def choose(self, ranking: Ranking, base_rate: float | None) -> float:
        if self.threshold is not None:
            return float(self.threshold)
        m, n = len(ranking.positives), len(ranking.negatives)
        if self.max_false_alarm_rate is not None:
            allowed = ranking.false_alarms / n <= self.max_false_alarm_rate
            return float(ranking.levels[allowed.argmax()]) if allowed[-1] else math.inf
        hit = n / m  # its worth in false alarms; Youden weighs the two classes alike
        if self.miss_cost is not None:
            hit = self.miss_cost * (1 if base_rate is None else hit * base_rate / (1 - base_rate))
        gain = ranking.hits * hit
        gain -= ranking.false_alarms
        best, rounding = gain.max(), 1e-15 * n
        if best <= rounding:
            return math.inf
        return float(ranking.levels[np.flatnonzero(gain >= best - rounding)[-1]])
