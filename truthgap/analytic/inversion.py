"""The search for the size of the real error that gives a validation statistic u.

A size is the factor by which the real error's assumed shape is scaled. `RiceInversion` looks it up
in a table where the paper's assumptions hold, and `GeneralInversion` searches for it elsewhere.
Both have the same public methods.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, cast

import numpy as np

from truthgap.analytic import rice
from truthgap.analytic.directions import direction_grid, maximize_over_directions
from truthgap.analytic.prediction import statistic_by_size, validation_statistic
from truthgap.analytic.rice_inverse import solve_sigma
from truthgap.model import (
    Distribution,
    FloatArray,
    Gaussian,
    InputError,
    MapError,
    Scenario,
    Statistic,
)

ROUNDING = 1e-14  # Lengths this close, relatively, count as equal.
_MIN_RANGE = 1e-9  # A range of sizes narrower than this, relatively, is one answer.
_MEDIAN = Statistic.parse("median")

# The grid of directions has this step for one unknown angle. For two or three the step is as many
# times wider, which keeps the grid small.
_ANGLE_STEP = math.pi / 8
_ANGLE_TOLERANCE = 1e-5  # At an extreme, the statistic has twice the digits of the angle.

_BySize = Callable[[Statistic, float], float]


class SolvedSizes(NamedTuple):
    """What an inversion finds: one column for each case, and NaN for what a case lacks."""

    sizes: FloatArray  # every solution, smallest first
    bounds: FloatArray  # or else the least and the greatest size, over unknown directions
    without_map: FloatArray  # the statistic under a perfect map, where there is one solution


@dataclass(frozen=True)
class RiceInversion:
    """Isotropic, centred Gaussians in 2D under a shift, for which the validation error is Rice.

    `sigma` is the real error's at size 1. Each case may have its own marking sigma and shift.
    """

    sigma: float
    marking_sigma: FloatArray
    shift_length: FloatArray
    correlation: float

    def real_statistic(self, statistic: Statistic) -> float:
        """Return the real error's statistic at size 1."""
        return float(rice.statistic(statistic.name, 0.0, self.sigma))

    def marking_statistic(self, statistic: Statistic) -> float:
        """Return the statistic of the marking error alone, for a single case."""
        return float(rice.statistic(statistic.name, 0.0, self.marking_sigma.item()))

    def validation_bounds(
        self, statistic: Statistic, sizes: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the least and the greatest statistic that each size can give, here the same."""
        correlated, independent = self._split_marking()
        total = np.hypot(self.sigma * sizes + correlated, independent)
        values = np.asarray(rice.statistic(statistic.name, self.shift_length, total))
        return values, values

    def find_sizes(self, statistic: Statistic, u: FloatArray) -> FloatArray:
        """Return `solve(statistic, u).sizes`."""
        return self.solve(statistic, u).sizes

    def solve(self, statistic: Statistic, u: FloatArray) -> SolvedSizes:
        """Find the sizes that give each u."""
        # The Rice sigma is the total: total^2 = (real sigma + correlated)^2 + independent^2.
        total = solve_sigma(statistic, u, self.shift_length)
        correlated, independent = self._split_marking()
        surplus = np.where(total > independent * (1 + ROUNDING), total - independent, np.nan)
        root = np.sqrt(surplus) * np.sqrt(total + independent)
        if self.correlation < 0:  # A small real error then cancels some of the marking error.
            root, total = np.concatenate([-root[::-1], root]), np.concatenate([total[::-1], total])
        sigma = root - correlated
        solved = sigma > ROUNDING * self.marking_sigma
        total = np.fmax.reduce(np.where(solved, total, np.nan))
        return SolvedSizes(
            sizes=_sort_solutions(np.where(solved, sigma / self.sigma, np.nan)),
            bounds=np.full((2, len(u)), np.nan),
            without_map=total * (self.real_statistic(statistic) / self.sigma),
        )

    def _split_marking(self) -> tuple[FloatArray, FloatArray]:
        """Return the part of the marking sigma that moves with the real error, and the rest."""
        rho = self.correlation
        return rho * self.marking_sigma, math.sqrt(1 - rho**2) * self.marking_sigma


@dataclass(frozen=True)
class GeneralInversion:
    """Any scenario that `predict` can compute. Its real error is the shape, at size 1.

    A `shift_length` adds a shift in an unknown direction. A `free_axis_ratio` says that the real
    error is an ellipse of this ratio, whose long axis lies in an unknown direction.
    """

    scenario: Scenario
    shift_length: float = 0.0
    free_axis_ratio: float | None = None

    def real_statistic(self, statistic: Statistic) -> float:
        """Return the real error's statistic at size 1."""
        value = self._real_by_size(statistic, 1.0)
        if not value > 0:
            raise InputError(f"the {statistic.name} of shape is 0, so no scaling can change it")
        return value

    def marking_statistic(self, statistic: Statistic) -> float:
        """Return the statistic of the marking error alone."""
        marking = self.scenario.marking
        return _predict_statistic(Scenario(marking), statistic) if marking else 0.0

    def validation_bounds(
        self, statistic: Statistic, sizes: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the least and the greatest statistic that each size can give."""
        low, high = (list(map(self._envelope(statistic, sign), sizes)) for sign in (-1, 1))
        return np.array(low), np.array(high)

    def find_sizes(self, statistic: Statistic, u: FloatArray, sign: int = 1) -> FloatArray:
        """Find every size at which the greatest (sign 1) or least (-1) statistic equals u."""
        from truthgap.analytic.roots import find_roots  # loads scipy.optimize

        # The curve turns where the real error is about as large as the truth's. Either median may
        # be 0, and a truth's error far below u would only lengthen the scan.
        truth_median, shape_median = self._medians
        length = max(truth_median, u.min() / 4) or u.max() or 1.0
        scale = length / (shape_median or self.real_statistic(statistic))
        return _sort_solutions(find_roots(self._envelope(statistic, sign), u, float(scale)))

    def solve(self, statistic: Statistic, u: FloatArray) -> SolvedSizes:
        """Find the sizes that give each u, or their range if an unknown direction matters."""
        sizes = self.find_sizes(statistic, u)
        bounds = np.full((2, len(u)), np.nan)
        if self._unknown_angles:
            # A size is possible if u lies between its least and its greatest statistic.
            ends = np.concatenate([sizes, self.find_sizes(statistic, u, -1)])
            low, high = np.fmin.reduce(ends), np.fmax.reduce(ends)
            least, greatest = self.validation_bounds(statistic, np.zeros(1))
            low[(least < u) & (u <= greatest) & (high > 0)] = 0
            agreed = (high - low <= _MIN_RANGE * high) & (sizes[0] > 0)
            bounds, sizes = np.where(agreed, np.nan, [low, high]), np.where(agreed, sizes, np.nan)
        return SolvedSizes(sizes, bounds, self._without_map(statistic, u, sizes[0]))

    def _without_map(self, statistic: Statistic, u: FloatArray, sizes: FloatArray) -> FloatArray:
        """Return the validation statistic that each size would give under a perfect map."""
        from truthgap.analytic.roots import evaluate_curve  # loads scipy.optimize

        if not (self.scenario.map or self.shift_length):
            return u
        if not self.scenario.marking:
            return sizes * self.real_statistic(statistic)
        perfect_map = GeneralInversion(replace(self.scenario, map=None))
        return evaluate_curve(perfect_map._envelope(statistic, 1), sizes)

    def _envelope(self, statistic: Statistic, sign: int) -> Callable[[float], float]:
        """Return the greatest (sign 1) or least (-1) statistic over directions, by size."""
        if not self._unknown_angles:
            return partial(self._validation_by_size, statistic)
        step = _ANGLE_STEP * self._unknown_angles
        grids = {}
        if self._shift_direction_matters:
            real = self.scenario.real
            centred = isinstance(real, Gaussian) and not any(real.bias)
            symmetric = centred and self._rest_of_truth_is_isotropic
            grids["shift"] = direction_grid(self.scenario.dim, step, symmetric=symmetric)
        if self._axis_direction_matters:
            grids["long_axis"] = direction_grid(2, step, symmetric=True)

        def extreme(size: float) -> float:
            def signed_statistic(*directions: FloatArray) -> float:
                scenario = self._scenario_at(size, **dict(zip(grids, directions, strict=True)))
                return sign * _predict_statistic(scenario, statistic)

            _, greatest = maximize_over_directions(
                signed_statistic, *grids.values(), step=step / 2, tolerance=_ANGLE_TOLERANCE
            )
            return sign * greatest

        return extreme

    def _scenario_at(
        self, size: float, shift: FloatArray | None = None, long_axis: FloatArray | None = None
    ) -> Scenario:
        """Return the scenario at one size and in these directions, which by default are along X."""
        real, map_error, dim = self.scenario.real, self.scenario.map, self.scenario.dim
        if long_axis is not None and self.free_axis_ratio:
            real = ellipse(self.free_axis_ratio, math.atan2(long_axis[1], long_axis[0]), dim)
        if self.shift_length:
            direction = np.eye(dim)[0] if shift is None else shift
            terms = map_error.describe() if map_error else {}
            map_error = MapError(**{**terms, "shift": self.shift_length * direction})
        return replace(self.scenario, real=real.scaled(size), map=map_error)

    @cached_property
    def _rest_of_truth_is_isotropic(self) -> bool:
        """Whether the truth's error, but for `shift_length`, is alike in every direction."""
        return self.scenario.map is None and is_isotropic(self.scenario.marking)

    @cached_property
    def _shift_direction_matters(self) -> bool:
        all_isotropic = self._rest_of_truth_is_isotropic and is_isotropic(self.scenario.real)
        return bool(self.shift_length) and not all_isotropic

    @cached_property
    def _axis_direction_matters(self) -> bool:
        # With nothing else to point anywhere, only the angle between shift and axis matters, and
        # turning the shift covers that.
        return bool(self.free_axis_ratio) and not self._rest_of_truth_is_isotropic

    @cached_property
    def _unknown_angles(self) -> int:
        """The number of angles to search. In 1D, the shift's sign counts as one."""
        count = max(self.scenario.dim - 1, 1) if self._shift_direction_matters else 0
        return count + 1 if self._axis_direction_matters else count

    @cached_property
    def _medians(self) -> tuple[float, float]:
        """The median of the truth's error, and that of the shape."""
        return self._validation_by_size(_MEDIAN, 0.0), self._real_by_size(_MEDIAN, 1.0)

    @cached_property
    def _validation_by_size(self) -> _BySize:
        return cast(_BySize, statistic_by_size(self._scenario_at(1.0)))

    @cached_property
    def _real_by_size(self) -> _BySize:
        return cast(_BySize, statistic_by_size(Scenario(self.scenario.real)))


def ellipse(ratio: float, angle: float, dim: int) -> Gaussian:
    """Return a Gaussian of sigma `ratio` along an angle in the XY plane, and 1 across it."""
    cos, sin = math.cos(angle), math.sin(angle)
    x, y = math.hypot(ratio * cos, sin), math.hypot(ratio * sin, cos)
    rho = (ratio**2 - 1) * cos * sin / (x * y)
    return Gaussian((x, y, 1.0)[:dim], rho=min(max(rho, -1), 1))


def is_isotropic(error: Distribution | None) -> bool:
    """Return whether the error is absent, or centred and alike in every direction."""
    return error is None or all(
        not (part.uniform or part.centres.any())
        and np.array_equal(part.factor, part.factor[0, 0] * np.eye(error.dim))
        for part in error.parts()
    )


def _predict_statistic(scenario: Scenario, statistic: Statistic) -> float:
    value = validation_statistic(scenario, statistic)
    assert value is not None  # `correct` has refused a moment that does not exist.
    return value


def _sort_solutions(solutions: FloatArray) -> FloatArray:
    """Sort each column, NaN last, and drop the rows after the first that hold only NaN."""
    if len(solutions) == 1:
        return solutions
    ordered = np.sort(solutions, axis=0)
    return ordered[: max(np.count_nonzero((ordered > 0).any(axis=1)), 1)]
