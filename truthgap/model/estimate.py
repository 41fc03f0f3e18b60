"""A figure from a sample, with its uncertainty."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import NormalDist

CONFIDENCE = 0.95
NOT_ASKED = "intervals were not asked for"


def normal_reach(confidence: float) -> float:
    """The standard errors to either side that give this confidence: 1.96 for 95%."""
    return NormalDist().inv_cdf((1 + confidence) / 2)


@dataclass(frozen=True)
class Estimate:
    """A value, its confidence limits (95% by default) and, where one exists, its standard error.

    A limit that the data cannot give is infinite, an undefined value is None; `reason` says why.
    """

    value: float | None
    low: float = -math.inf
    high: float = math.inf
    se: float | None = None
    reason: str | None = None

    @classmethod
    def normal(cls, value: float, se: float, confidence: float = CONFIDENCE) -> "Estimate":
        """An estimate whose sampling distribution is normal."""
        return cls.symmetric(value, se, normal_reach(confidence))

    @classmethod
    def symmetric(cls, value: float, se: float, reach: float) -> "Estimate":
        """With limits `reach` standard errors to either side."""
        value, se = float(value), float(se)
        return cls(value, value - reach * se, value + reach * se, se)

    @classmethod
    def share(cls, count: float, total: float, confidence: float = CONFIDENCE) -> "Estimate":
        """A share of independent trials, with Wilson's interval, which holds near 0 and 1 too."""
        value, pull = float(count / total), normal_reach(confidence) ** 2 / float(total)
        centre = (value + pull / 2) / (1 + pull)
        reach = math.sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
        low, high = (centre - reach if value > 0 else 0.0), (centre + reach if value < 1 else 1.0)
        return cls(value, low, high, math.sqrt(value * (1 - value) / total))

    def __str__(self) -> str:
        if self.value is None:
            bounded = math.isfinite(self.high)
            return f"unresolved [{self.low:.3g}, {self.high:.3g}]" if bounded else "undefined"
        if math.isinf(self.low) and math.isinf(self.high):
            return f"{self.value:.5g}"
        numbers = (self.value, self.low, self.high)
        reach = min(self.high - self.value, self.value - self.low) or self.high - self.low
        if not 0 < reach < math.inf:
            return "{:.5g} [{:.5g}, {:.5g}]".format(*numbers)
        # Show the digits that the interval leaves meaningful.
        decimals = 1 - math.floor(math.log10(reach))
        if -5 <= decimals <= 8:
            form = f"z.{max(decimals, 0)}f"
        else:
            form = f".{min(decimals + math.floor(math.log10(max(abs(self.value), reach))), 15)}e"
        return "{} [{}, {}]".format(*(format(number, form) for number in numbers))


def reasons_in(columns: Iterable[Mapping[str, Estimate]]) -> list[str]:
    """A note for each distinct reason that these figures give."""
    reasons = (figure.reason for column in columns for figure in column.values())
    return [f"Note: {reason}." for reason in dict.fromkeys(reasons) if reason]
