"""Numbers that carry their Monte Carlo noise through a formula (the delta method)."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import SupportsFloat


@dataclass(frozen=True)
class Reading:
    """A value plus a weighted sum of independent standard normals, named by the keys of `noise`.

    Two readings from the same draws share keys, which is how their correlation is kept.
    """

    value: float
    noise: Mapping[Hashable, float] = field(default_factory=dict)

    @staticmethod
    def of(number: "Number") -> "Reading":
        return number if isinstance(number, Reading) else Reading(float(number))

    @property
    def se(self) -> float:
        return math.hypot(*self.noise.values())

    def __sub__(self, other: "Number") -> "Reading":
        other = Reading.of(other)
        return _linear(self.value - other.value, [(1.0, self), (-1.0, other)])

    def __truediv__(self, other: "Reading") -> "Reading":
        ratio = self.value / other.value
        return _linear(ratio, [(1 / other.value, self), (-ratio / other.value, other)])


Number = Reading | SupportsFloat


def through(formula: Callable[..., SupportsFloat], *arguments: Reading) -> Reading:
    """The formula of some readings. Slopes are central differences, far inside the noise."""
    values = [argument.value for argument in arguments]

    def slope(i: int) -> float:
        step = max(1e-3 * arguments[i].se, 1e-13 * abs(values[i]))
        above, below = ([*values[:i], values[i] + h, *values[i + 1 :]] for h in (step, -step))
        return (float(formula(*above)) - float(formula(*below))) / (2 * step)

    terms = [(slope(i), argument) for i, argument in enumerate(arguments) if argument.se]
    return _linear(float(formula(*values)), terms)


def _linear(value: float, terms: list[tuple[float, Reading]]) -> Reading:
    noise: dict[Hashable, float] = defaultdict(float)
    for slope, reading in terms:
        for source, weight in reading.noise.items():
            noise[source] += slope * weight
    return Reading(value, dict(noise))
