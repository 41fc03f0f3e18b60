"""One statistic put through one of the paper's algorithms, where the right answer is known."""

import math
from dataclasses import dataclass

from truthgap.analytic import paper
from truthgap.model import Statistic

PERCENTILES = tuple(Statistic.quantile(percent / 100).name for percent in range(1, 100))


@dataclass(frozen=True)
class Corrected:
    """`theoretical` is the algorithm's answer from u and v. It has none unless u > v."""

    u: float
    v: float
    real: float
    theoretical: float | None

    @classmethod
    def for_marking(cls, u: float, marking: float, real: float) -> "Corrected":
        return cls(u, marking, real, float(paper.algorithm_1(u, marking)) if u > marking else None)

    @classmethod
    def for_shift(cls, statistic: str, u: float, shift: float, real: float) -> "Corrected":
        """The map moves by `shift` along X, and as far along Y."""
        v = math.hypot(shift, shift)
        return cls(u, v, real, float(paper.algorithm_2(u, v, statistic)) if u > v else None)

    @property
    def miss(self) -> float | None:
        """How far the answer lies above the real error, in percent."""
        return self._percent(self.theoretical, self.real)

    @property
    def uncorrected_miss(self) -> float | None:
        return self._percent(self.u, self.real)

    @property
    def gain(self) -> float | None:
        """What the algorithm takes off, in percent of the real error."""
        return self._percent(self.u, self.theoretical)

    def _percent(self, a: float | None, b: float | None) -> float | None:
        return None if a is None or b is None or not self.real else 100 * (a - b) / self.real
