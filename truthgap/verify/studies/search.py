"""Search a study's ranges for each correction's largest error, and confirm it.

All cells of the search share their random numbers, so the error is a fixed function of the
parameters, which a compass search can climb. The largest of many noisy values is too large, so the
cell that wins is run again on fresh random numbers, and that run is the answer.
"""

import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field

from truthgap._threads import Progress
from truthgap.io.files import AnyPath
from truthgap.model import Estimate, Result, Scenario, Table
from truthgap.verify.studies.cells import StudyCell
from truthgap.verify.studies.corrections import UserCorrection
from truthgap.verify.studies.definition import Study, format_point
from truthgap.verify.studies.ranges import (
    NO_ANSWER_RULE,
    Position,
    Ranges,
    fresh_seeds,
    penalised_error,
    share_without_answer,
)
from truthgap.verify.studies.runner import (
    CellRunner,
    StudyResult,
    StudyRow,
    library_versions,
    resolve_plan,
)

# Beside the grid, so that a grid of the ranges' ends alone misses no inner peak.
_SURVEY_POINTS = 64
_STARTS = 3  # An error has a peak of each sign, and the survey may rank a third too low.
_FIRST_STEP = 1 / 8  # of a range: about the survey's spacing. Starts are over two of these apart.
_LAST_STEP = 1 / 256  # Near a peak, a finer step gains far less than the Monte Carlo error.

Target = tuple[str, str]
"""The names of a correction and of a statistic."""


def worst_case(
    plan: Study | AnyPath,
    *,
    corrections: Sequence[str | UserCorrection] | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    checkpoint: AnyPath | None = None,
    progress: Progress | None = None,
) -> "WorstCases":
    """Find where each correction is furthest off within the swept ranges, on the grid or between.

    Labels and counts keep to their listed values. With a sample size or a walk, the RMSE stands for
    the error. No answer counts as an answer of 0. The search starts from the whole grid, so a finer
    grid guards against missing a narrow peak.

    Parameters
    ----------
    plan : Study, str or path
        The study, or its file.
    corrections, threads, executor, checkpoint, progress : optional
        As in `study`. The total that `progress` is given grows as the search goes on.

    Returns
    -------
    WorstCases
        For each correction and statistic, the scenario and its error on fresh random numbers.

    References
    ----------
    Kolda, Lewis and Torczon (2003), "Optimization by direct search: new perspectives on some
    classical and modern methods", SIAM Review 45, 385-482.

    Examples
    --------
    Algorithm 2 is furthest off for a shift across the long axis of an elliptical error:

    >>> from truthgap import Gaussian, MapError, Scenario
    >>> scenario = Scenario(Gaussian((3, 1)), map=MapError(shift=(3, 0)))
    >>> sweep = {"map.shift.direction_deg": [0, 180]}
    >>> plan = Study(scenario, sweep=sweep, statistics=["p95"], trials=100_000)
    >>> (case,) = worst_case(plan, corrections=["paper"]).cases
    >>> abs(case.confirmed.parameters["map.shift.direction_deg"] - 90) < 10
    True
    >>> round(case.error.value, 1)
    -0.2
    """
    plan = resolve_plan(plan, corrections)
    ranges = Ranges(plan)
    runner = CellRunner(threads, executor, checkpoint, progress)
    search = _Search(ranges, runner)

    search.visit(_survey(ranges))
    for target in search.rows:
        for start in search.starts(target):
            search.climb(target, start)

    (fresh_seed,) = fresh_seeds(plan.seed, 1)
    cases = [search.confirm(target, fresh_seed) for target in search.rows]
    searched = [row for rows in search.rows.values() for row in rows.values()]
    return WorstCases(
        plan, str(ranges), tuple(cases), tuple(searched), fresh_seed, runner.resumed_cells
    )


def _survey(ranges: Ranges) -> list[Position]:
    """Return the study's grid, and Sobol points between."""
    from scipy.stats import qmc  # It is slow to import, and a grid does without it.

    grid = itertools.product(*(axis.knots for axis in ranges.axes))
    between = qmc.Sobol(len(ranges.axes), rng=ranges.plan.seed).random(_SURVEY_POINTS)
    return [*grid, *map(tuple, between.tolist())]


class _Search:
    """The cells that have been run, which the climbs of all the targets share."""

    def __init__(self, ranges: Ranges, runner: CellRunner) -> None:
        self.ranges, self.runner = ranges, runner
        self.rows: dict[Target, dict[Position, StudyRow]] = {}
        self._visited: set[Position] = set()

    def visit(self, positions: Sequence[Position]) -> list[Position]:
        """Run the cells that are new, and return the positions under which all are kept."""
        positions = list(dict.fromkeys(map(self._snap, positions)))
        new = [position for position in positions if position not in self._visited]
        cells = [self.ranges.cell_at(position, self.ranges.plan.seed) for position in new]
        for position, rows in zip(new, self.runner.run(cells), strict=True):
            for row in rows:
                self.rows.setdefault((row.correction, row.subject), {})[position] = row
        self._visited.update(new)
        return positions

    def _snap(self, position: Position) -> Position:
        """Return the one position that stands for this cell: in the cube, and on listed values."""
        return tuple(
            round(min(max(x, 0.0), 1.0), 12)  # so that a step there and back ends where it began
            if axis.is_continuous
            else axis.knots[axis.index_at(x)]
            for axis, x in zip(self.ranges.axes, position, strict=True)
        )

    def height(self, target: Target, position: Position) -> float:
        """Return the size of the error in a visited cell, or -1 if it lacks this statistic."""
        row = self.rows[target].get(position)
        return abs(penalised_error(row).value or 0) if row else -1

    def starts(self, target: Target) -> list[Position]:
        """Return the worst cells so far that are not each other's neighbours."""
        chosen: list[Position] = []
        for position in sorted(self.rows[target], key=lambda each: -self.height(target, each)):
            if all(_distance(position, other) > 2 * _FIRST_STEP for other in chosen):
                chosen.append(position)
            if len(chosen) == _STARTS:
                break
        return chosen

    def climb(self, target: Target, position: Position) -> None:
        """Move to the worst neighbour while there is a worse one, and then halve the step."""
        step = _FIRST_STEP
        while step >= _LAST_STEP:
            neighbours = self.visit(list(self._neighbours(position, step)))
            worst = max(neighbours, key=lambda each: self.height(target, each))
            if self.height(target, worst) > self.height(target, position):
                position = worst
            else:
                step /= 2

    def _neighbours(self, position: Position, step: float) -> Iterator[Position]:
        """Yield what differs in one parameter: by a step, or by any other of its listed values."""
        for index, axis in enumerate(self.ranges.axes):
            here = position[index]
            for moved in (here - step, here + step) if axis.is_continuous else axis.knots:
                yield (*position[:index], moved, *position[index + 1 :])

    def confirm(self, target: Target, seed: int) -> "WorstCase":
        """Run the worst cell again with another seed."""
        rows = self.rows[target]
        position = max(rows, key=lambda each: self.height(target, each))
        point, cell = self.ranges.cell_at(position, seed)
        (fresh_rows,) = self.runner.run([(point, cell)])
        (confirmed,) = [row for row in fresh_rows if (row.correction, row.subject) == target]
        scenario = cell.scenario
        if isinstance(cell, StudyCell):
            statistic = next(each for each in cell.statistics if each.name == confirmed.statistic)
            scenario = cell.scenario_for(statistic)
        return WorstCase(
            scenario=scenario,
            error=penalised_error(confirmed),
            confirmed=confirmed,
            found=rows[position],
            searched_cells=len(rows),
            cells_without_answer=sum(share_without_answer(row) > 0 for row in rows.values()),
        )


def _distance(first: Position, second: Position) -> float:
    return max(abs(a - b) for a, b in zip(first, second, strict=True))


# The result ---------------------------------------------------------------------------------------


@dataclass(frozen=True)
class WorstCase:
    """Where one correction of one statistic is furthest off.

    Attributes
    ----------
    scenario : Scenario
        The errors there, with `v_over_u` applied.
    error : Estimate
        The error there, or with a sample size the RMSE, on fresh random numbers. It is a share of
        the real statistic, and no answer counts as an answer of 0.
    confirmed : StudyRow
        All the scores of that run, with the `parameters`, the `correction` and the `statistic`.
    found : StudyRow
        The same cell in the search, whose error is too large by the luck that made it win.
    searched_cells, cells_without_answer : int
        The number of cells in the search, and of those in which any answer was missing.
    """

    scenario: Scenario
    error: Estimate
    confirmed: StudyRow
    found: StudyRow
    searched_cells: int
    cells_without_answer: int


def format_error(row: StudyRow) -> str:
    """Return a row's `penalised_error` in percent with its limits, or say that it has no answer."""
    if share_without_answer(row) == 1:
        return "no answer"
    error, form = penalised_error(row), "+z.2f" if row.error else ".2f"
    text = f"{100 * (error.value or 0):{form}}%"
    if error.se is None:
        return f"{text}, with no interval"
    return f"{text} [{100 * error.low:{form}}, {100 * error.high:{form}}]"


@dataclass(frozen=True, repr=False)
class WorstCases(Result):
    """The worst case of each correction and statistic within a study's ranges.

    Attributes
    ----------
    study : Study
        What was searched.
    ranges : str
        The parameters' ranges, in words.
    cases : tuple of WorstCase
        One for each correction and statistic.
    searched : tuple of StudyRow
        The scores in every cell of the search.
    fresh_seed : int
        The seed of the runs that confirm.
    resumed_cells : int
        The number of cells that came from the checkpoint.
    versions : dict
        The versions of Python and of the numerical libraries.
    """

    study: Study
    ranges: str
    cases: tuple[WorstCase, ...]
    searched: tuple[StudyRow, ...]
    fresh_seed: int
    resumed_cells: int = field(default=0, compare=False)
    versions: dict[str, str] = field(default_factory=library_versions)

    def tables(self) -> list[Table]:
        """Return one table, with a row for each correction and statistic."""
        score = "error" if self.searched[0].error else "RMSE"
        cells = max(case.searched_cells for case in self.cases)
        notes = [
            f"Searched {cells:,} cells: {self.ranges}.",
            f"The worst {score} is a share of the real statistic, confirmed on fresh random "
            "numbers. In brackets: 95% intervals.",
        ]
        lines = []
        for case in self.cases:
            row = case.confirmed
            found, _, _ = format_error(case.found).partition(" [")
            where = format_point(row.parameters)
            lines.append((row.correction, row.subject, format_error(row), found, where))
            if case.cells_without_answer:
                notes.append(
                    f"{row.correction}, {row.subject}: an answer was missing in "
                    f"{case.cells_without_answer:,} of the cells."
                )
        if any(case.cells_without_answer for case in self.cases):
            notes.append(NO_ANSWER_RULE)
        columns = ("correction", "statistic", f"worst {score}", "in the search", "at")
        return [Table(f"{self.study.title}: worst cases", columns, lines, notes)]

    def tidy(self) -> Table:
        """Return every score of every cell of the search, as `StudyResult.tidy` does for a grid."""
        return StudyResult(self.study, self.searched).tidy()
