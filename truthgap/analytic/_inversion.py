"""The search for the size of the real error: by table where all is round, otherwise by `predict`.

A size is the factor by which the real error's shape is scaled.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, cast

import numpy as np

from truthgap.analytic import _rice_inverse, rice
from truthgap.analytic.predict import statistic_by_size, validation_statistic
from truthgap.model import (
    Distribution,
    FloatArray,
    Gaussian,
    InputError,
    MapError,
    Scenario,
    Statistic,
)

_ROUNDING = 1e-14
_SAME = 1e-9  # a range this narrow is one answer
_MEDIAN = Statistic.parse("median")

_BySize = Callable[[Statistic, float], float]


class Answer(NamedTuple):
    """One column for each case, and NaN for what a case lacks."""

    sizes: FloatArray  # every solution, smallest first
    bounds: FloatArray  # or else the least and the greatest size, over unknown directions
    unmapped: FloatArray  # the statistic under a perfect map, at the first solution


@dataclass(frozen=True)
class Round:
    """Round, centred Gaussians in 2D under a shift: the validation error is Rice."""

    sigma: float
    marking: FloatArray
    shift: FloatArray
    correlation: float

    def unit(self, statistic: Statistic) -> float:
        """The real statistic at size 1."""
        return float(rice.statistic(statistic.name, 0.0, self.sigma))

    def marking_figure(self, statistic: Statistic) -> float:
        return float(rice.statistic(statistic.name, 0.0, self.marking.item()))

    def reach(self, statistic: Statistic, sizes: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The least and the greatest validation statistic that each size can give."""
        along, across = self._split()
        total = np.hypot(self.sigma * sizes + along, across)
        figures = np.asarray(rice.statistic(statistic.name, self.shift, total))
        return figures, figures

    def sizes(self, statistic: Statistic, u: FloatArray) -> FloatArray:
        return self.solve(statistic, u).sizes

    def solve(self, statistic: Statistic, u: FloatArray) -> Answer:
        total = _rice_inverse.sigmas(statistic, u, self.shift)
        along, across = self._split()
        spare = np.where(total > across * (1 + _ROUNDING), total - across, np.nan)
        leg = np.sqrt(spare) * np.sqrt(total + across)
        if self.correlation < 0:  # a small real error then cancels some of the marking error
            leg, total = np.concatenate([-leg[::-1], leg]), np.concatenate([total[::-1], total])
        sigma = np.where(leg - along > _ROUNDING * self.marking, leg - along, np.nan)
        total = np.fmax.reduce(np.where(np.isnan(sigma), np.nan, total))
        unmapped = total * (self.unit(statistic) / self.sigma)
        return Answer(_packed(sigma / self.sigma), np.full((2, len(u)), np.nan), unmapped)

    def _split(self) -> tuple[FloatArray, FloatArray]:
        """The part of the marking error that moves with the real error, and the rest."""
        return self.correlation * self.marking, math.sqrt(1 - self.correlation**2) * self.marking


@dataclass(frozen=True)
class General:
    """Any scenario with a formula. Its real error is the shape, at size 1.

    The direction of a `shift_length` is unknown, and so is that of the long axis of `free_ratio`.
    """

    scenario: Scenario
    shift_length: float
    free_ratio: float | None

    def unit(self, statistic: Statistic) -> float:
        unit = self._real_by_size(statistic, 1.0)
        if not unit > 0:
            raise InputError(f"the {statistic.name} of shape is 0, so no scaling can change it")
        return unit

    def marking_figure(self, statistic: Statistic) -> float:
        marking = self.scenario.marking
        return _figure(Scenario(marking), statistic) if marking else 0.0

    def reach(self, statistic: Statistic, sizes: FloatArray) -> tuple[FloatArray, FloatArray]:
        low, high = (list(map(self._edge(statistic, sign), sizes)) for sign in (-1, 1))
        return np.array(low), np.array(high)

    def sizes(self, statistic: Statistic, u: FloatArray, sign: int = 1) -> FloatArray:
        """Every size at which an `_edge` has the value u."""
        from truthgap.analytic._roots import roots

        # The curve turns where the real error is about as large as the truth's.
        truth, typical = self._medians
        scale = (max(truth, u.min() / 4) or u.max() or 1.0) / (typical or self.unit(statistic))
        return _packed(roots(self._edge(statistic, sign), u, float(scale)))

    def solve(self, statistic: Statistic, u: FloatArray) -> Answer:
        sizes = self.sizes(statistic, u)
        bounds = np.full((2, len(u)), np.nan)
        if any(self._spans):
            # A size is possible if u lies between its least and its greatest statistic.
            edges = np.concatenate([sizes, self.sizes(statistic, u, -1)])
            low, high = np.fmin.reduce(edges), np.fmax.reduce(edges)
            least, greatest = self.reach(statistic, np.zeros(1))
            low[(least < u) & (u <= greatest) & (high > 0)] = 0
            agreed = (high - low <= _SAME * high) & (sizes[0] > 0)
            bounds, sizes = np.where(agreed, np.nan, [low, high]), np.where(agreed, sizes, np.nan)
        return Answer(sizes, bounds, self._unmapped(statistic, u, sizes[0]))

    def _unmapped(self, statistic: Statistic, u: FloatArray, sizes: FloatArray) -> FloatArray:
        if not (self.scenario.map or self.shift_length):
            return u
        if not self.scenario.marking:
            return sizes * self.unit(statistic)
        from truthgap.analytic._roots import values

        perfect = General(replace(self.scenario, map=None), 0.0, None)
        return values(perfect._edge(statistic, 1), sizes)

    @cached_property
    def _medians(self) -> tuple[float, float]:
        """Of the truth's error and of the shape."""
        return self._by_size(_MEDIAN, 0.0), self._real_by_size(_MEDIAN, 1.0)

    @cached_property
    def _by_size(self) -> _BySize:
        """With each unknown angle at 0."""
        angles = (0.0,) * sum(map(len, self._spans))
        return cast(_BySize, statistic_by_size(self._at(1.0, angles)))

    @cached_property
    def _real_by_size(self) -> _BySize:
        return cast(_BySize, statistic_by_size(Scenario(self.scenario.real)))

    @cached_property
    def _spans(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """How far each unknown angle that matters can turn: the shift's, then the long axis's."""
        scenario = self.scenario
        even = scenario.map is None and is_round(scenario.marking)
        shift = (2 * math.pi, math.pi)[: max(scenario.dim - 1, 1)]
        if not self.shift_length or (even and is_round(scenario.real)):
            shift = ()
        elif even and isinstance(real := scenario.real, Gaussian) and not any(real.bias):
            shift = (math.pi, *shift[1:])
        # With nothing else to point anywhere, only the angle between shift and axis matters.
        return shift, (math.pi,) if self.free_ratio and not even else ()

    def _at(self, size: float, angles: Sequence[float]) -> Scenario:
        scenario, (of_shift, of_axis) = self.scenario, self._spans
        real, error, dim = scenario.real, scenario.map, scenario.dim
        if of_axis and self.free_ratio:
            real = ellipse(self.free_ratio, angles[-1], dim)
        if self.shift_length:
            turn, tilt = [*angles[: len(of_shift)], 0.0, 0.0][:2]
            way = math.cos(turn) * math.cos(tilt), math.sin(turn) * math.cos(tilt), math.sin(tilt)
            shift = self.shift_length * np.array(way[:dim]) / math.hypot(*way[:dim])
            error = MapError(**{**(error.describe() if error else {}), "shift": shift})
        return replace(scenario, real=real.scaled(size), map=error)

    def _edge(self, statistic: Statistic, sign: int) -> Callable[[float], float]:
        """By size, the greatest (sign 1) or least (-1) statistic over the unknown directions."""
        if not any(self._spans):
            return partial(self._by_size, statistic)
        from truthgap.analytic._roots import extreme

        spans = [*self._spans[0], *self._spans[1]]
        return lambda size: extreme(
            lambda angles: _figure(self._at(size, angles), statistic), spans, sign
        )


def ellipse(ratio: float, angle: float, dim: int) -> Gaussian:
    """A Gaussian of sigma `ratio` along an angle in the XY plane, and 1 across it."""
    cos, sin = math.cos(angle), math.sin(angle)
    x, y = math.hypot(ratio * cos, sin), math.hypot(ratio * sin, cos)
    rho = (ratio**2 - 1) * cos * sin / (x * y)
    return Gaussian((x, y, 1.0)[:dim], rho=min(max(rho, -1), 1))


def is_round(error: Distribution | None) -> bool:
    """Whether the error is centred and alike in every direction."""
    return error is None or all(
        not part.centres.any()
        and np.array_equal(part.factor, part.factor[0, 0] * np.eye(error.dim))
        for part in error.parts()
    )


def _figure(scenario: Scenario, statistic: Statistic) -> float:
    figure = validation_statistic(scenario, statistic)
    assert figure is not None  # `correct` has refused a moment that does not exist
    return figure


def _packed(solutions: FloatArray) -> FloatArray:
    """Each column in order with its NaNs last, and no row of NaNs alone but the first."""
    if len(solutions) == 1:
        return solutions
    ordered = np.sort(solutions, axis=0)
    return ordered[: max(np.count_nonzero((ordered > 0).any(axis=1)), 1)]
