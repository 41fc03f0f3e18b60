"""A study's swept ranges as the unit cube, and the one number that scores a cell in it.

`effects` samples the cube and `search` climbs in it. Neither keeps to the study's grid.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from truthgap.model import Estimate, InputError
from truthgap.verify.studies.definition import (
    Cell,
    GridPoint,
    Study,
    all_numbers,
    format_point,
    format_value,
)
from truthgap.verify.studies.runner import StudyRow

Position = tuple[float, ...]
"""A point of the unit cube, with a coordinate for each parameter that varies."""

NO_ANSWER_RULE = "No answer counts as an answer of 0, which is 100% off."


@dataclass(frozen=True)
class Range:
    """The values that one parameter takes as its coordinate goes from 0 to 1.

    A continuous parameter passes through its sorted `values` at equal steps of the coordinate, so a
    grid's closer steps get more weight. Any other has an equal share for each of its `values`.
    """

    name: str
    values: Sequence[Any]
    labels: Sequence[float | str]
    is_continuous: bool

    @property
    def knots(self) -> list[float]:
        """The coordinates of the swept values."""
        return [index / (len(self.values) - 1) for index in range(len(self.values))]

    def value_at(self, coordinate: float) -> Any:
        """Return the parameter's value at a coordinate."""
        if self.is_continuous:
            return float(f"{np.interp(coordinate, self.knots, self.values):.12g}")  # as on the grid
        return self.values[self.index_at(coordinate)]

    def index_at(self, coordinate: float) -> int:
        """Return which of the listed values has its share at a coordinate."""
        return min(int(coordinate * len(self.values)), len(self.values) - 1)

    def __str__(self) -> str:
        labels = [format_value(label) for label in self.labels]
        if self.is_continuous:
            return f"{self.name} from {labels[0]} to {labels[-1]}"
        return f"{self.name} among {', '.join(labels)}"


class Ranges:
    """The ranges of all the parameters that have more than one value in a study.

    Attributes
    ----------
    plan : Study
    axes : list of Range
        In the order of a position's coordinates.
    """

    def __init__(self, plan: Study) -> None:
        self.plan = plan
        self._first_values = {name: values[0] for name, values in plan.sweep.items()}
        self.axes = [self._range_of(name) for name, values in plan.sweep.items() if len(values) > 1]
        if not self.axes:
            raise InputError("the study has no ranges: give a parameter two values in [sweep]")

    def _range_of(self, name: str) -> Range:
        values, labels = self.plan.sweep[name], self.plan.grid[name]
        if all_numbers(labels) and self._takes_fractions(name):
            return Range(name, sorted(values), sorted(values), is_continuous=True)
        return Range(name, values, labels, is_continuous=False)

    def _takes_fractions(self, name: str) -> bool:
        """Return whether the study accepts a value between two swept ones. A count does not."""
        low, high = sorted(self.plan.sweep[name])[:2]
        fraction = low + min(high - low, 1) / 2
        try:
            self.plan.cell_at(self._first_values | {name: fraction}, self.plan.seed)
        except InputError:
            return False
        return True

    def cell_at(self, position: Sequence[float], seed: int) -> tuple[GridPoint, Cell]:
        """Return the cell at a position in the unit cube, with its parameters' values."""
        values = {axis.name: axis.value_at(x) for axis, x in zip(self.axes, position, strict=True)}
        return self.plan.cell_at(self._first_values | values, seed)

    def __str__(self) -> str:
        return "; ".join(map(str, self.axes))


def fresh_seeds(seed: int, count: int) -> list[int]:
    """Return seeds whose random numbers are independent of those of `seed`, and of each other."""
    (child,) = np.random.SeedSequence(seed).spawn(1)  # A cell of campaigns uses the parent's.
    return [int(each) for each in child.generate_state(count, np.uint64)]


def penalised_error(row: StudyRow) -> Estimate:
    """Return a row's error, or with a sample size its RMSE, under `NO_ANSWER_RULE`.

    Leaving out what has no answer would flatter a correction just where it breaks. An answer of 0
    is what the paper's formulas tend to at the edge of their domain, so the score has no jump.
    """
    if not row.real.value or (row.validation and row.validation.value is None):
        raise InputError(
            f"{format_point(row.parameters)}: the {row.statistic} is zero or does not exist, so a "
            "correction has no relative error; narrow the ranges, or choose another statistic"
        )
    if row.error:
        return Estimate.normal(-1, 0) if row.error.value is None else row.error
    assert row.rmse
    assert row.no_answer
    if row.rmse.value is None:
        return Estimate.normal(1, 0)
    share, rmse = share_without_answer(row), row.rmse.value
    if not share:
        return row.rmse
    value = math.sqrt((1 - share) * rmse**2 + share)
    from_rmse = (1 - share) * rmse * (row.rmse.se or 0)
    from_share = (1 - rmse**2) * (row.no_answer.se or 0) / 2
    return Estimate.normal(value, math.hypot(from_rmse, from_share) / value)


def share_without_answer(row: StudyRow) -> float:
    """Return the share of a cell's experiments that have no answer: 0 or 1 for a long run."""
    if row.no_answer:
        return row.no_answer.value or 0.0
    return float(math.isinf(row.miss))
