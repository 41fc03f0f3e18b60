"""Run a study's cells, on local threads or any executor, and say where each correction is safe."""

import math
import platform
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from itertools import groupby
from os import PathLike
from threading import Event

from truthgap._threads import Progress
from truthgap.io.checkpoint import Checkpoint
from truthgap.io.files import AnyPath
from truthgap.model import Estimate, InputError, Result, Table, checks
from truthgap.verify.studies.cells import CellRecord
from truthgap.verify.studies.corrections import UserCorrection
from truthgap.verify.studies.definition import (
    Cell,
    GridPoint,
    Study,
    all_numbers,
    format_point,
    format_value,
    read_study,
)

_LONG_RUN_SCORES = ("validation", "error")
_EXPERIMENT_SCORES = ("bias", "noise", "rmse", "no_answer", "worse_than_none")
_INTERVAL_SCORES = ("coverage", "unbounded", "width", "sampling_range")
_CAMPAIGN_SCORES = ("width_over_range", "told_apart")


def study(
    plan: Study | AnyPath,
    *,
    corrections: Sequence[str | UserCorrection] | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    checkpoint: AnyPath | None = None,
    progress: Progress | None = None,
) -> "StudyResult":
    """Simulate every cell of a study, and score each correction against the real error.

    The results are the same on any number of threads and on any executor.

    Parameters
    ----------
    plan : Study, str or path
        The study, or its file.
    corrections : sequence of str or callable, optional
        Replaces the study's own list.
    threads : int, optional
        The number of local threads. By default, one for each core.
    executor : concurrent.futures.Executor, optional
        Runs the cells in place of local threads. Dask's is ``client.get_executor()``.
        Campaigns gain nothing from threads, so give a `ProcessPoolExecutor` for those.
    checkpoint : str or path, optional
        A file that keeps the finished cells, so that a stopped run can go on. A cell is taken from
        it only if nothing that its results depend on has changed.
    progress : callable, optional
        Called as ``progress(done, total)`` after each cell.

    Returns
    -------
    StudyResult
        A row for each cell, statistic and correction. It prints as a summary.

    Examples
    --------
    A marking error as large as the real one inflates the mean by 41%, which Algorithm 1 removes:

    >>> from truthgap import Gaussian, Scenario
    >>> plan = Study(Scenario(Gaussian(1), marking=Gaussian(1)), statistics=["mean"])
    >>> for row in study(plan, corrections=["none", "paper"]).rows:
    ...     print(row.correction, f"{abs(row.error.value):.0%}")
    none 41%
    paper 0%
    """
    plan = resolve_plan(plan, corrections)
    runner = CellRunner(threads, executor, checkpoint, progress)
    rows = [row for cell_rows in runner.run(plan.cells) for row in cell_rows]
    return StudyResult(plan, tuple(rows), runner.resumed_cells)


def resolve_plan(
    plan: Study | AnyPath, corrections: Sequence[str | UserCorrection] | None
) -> Study:
    """Return the study that was given or named, with these corrections in place of its own."""
    if isinstance(plan, str | PathLike):
        plan = read_study(plan)
    elif not isinstance(plan, Study):
        raise InputError(f"plan must be a Study or the path of its file, not {plan!r}")
    return plan if corrections is None else replace(plan, corrections=corrections)


class CellRunner:
    """Runs batches of cells, but for those that a checkpoint has. `study` describes the arguments.

    Attributes
    ----------
    resumed_cells : int
        The number of cells so far that came from the checkpoint.
    """

    def __init__(
        self,
        threads: int | None,
        executor: Executor | None,
        checkpoint: AnyPath | None,
        progress: Progress | None,
    ) -> None:
        self._threads, self._executor, self._progress = checks.threads(threads), executor, progress
        self._store = Checkpoint(checkpoint) if checkpoint else None
        self._earlier_cells = 0
        self.resumed_cells = 0

    def run(self, cells: Sequence[tuple[GridPoint, Cell]]) -> list[list["StudyRow"]]:
        """Return the rows of each cell: one for each statistic and correction."""
        store = self._store
        if store:
            keys = [cell.checkpoint_key() for _, cell in cells]
        else:  # A hash is slow to make, and only a checkpoint needs a key that outlives the run.
            keys = [repr((point, cell.seed)) for point, cell in cells]
        finished = {key: store.finished[key] for key in keys if store and key in store.finished}
        waiting = {
            key: cell for key, (_, cell) in zip(keys, cells, strict=True) if key not in finished
        }
        self.resumed_cells += len(finished)
        total = self._earlier_cells + len(finished) + len(waiting)

        with closing(_run_cells(waiting, self._threads, self._executor)) as results:
            for key, records in results:
                finished[key] = records
                if store:
                    store.add(key, records)
                if self._progress:
                    self._progress(self._earlier_cells + len(finished), total)
        self._earlier_cells = total
        return [
            [_row_from(point, record) for record in finished[key]]
            for key, (point, _) in zip(keys, cells, strict=True)
        ]


def _row_from(point: GridPoint, record: CellRecord) -> "StudyRow":
    statistic, correction, values = record
    scores = {name: Estimate(*fields) for name, fields in values.items()}
    return StudyRow(point, statistic, correction, **scores)


def _run_cells(
    cells: dict[str, Cell], threads: int, executor: Executor | None
) -> Generator[tuple[str, list[CellRecord]], None, None]:
    """Yield each cell's key and records as it finishes.

    Closing the generator cancels the waiting cells, and stops those on local threads at once.
    """
    stopped = Event()

    def heartbeat(done: int, total: int) -> None:
        if stopped.is_set():
            raise CancelledError

    with ExitStack() as stack:
        arguments: tuple[int, Progress | None] = (1, None)  # An event cannot go to another process.
        if executor is None:
            executor = stack.enter_context(ThreadPoolExecutor(threads))
            # With fewer cells than threads, each cell gets several.
            threads_per_cell = max(threads // max(len(cells), 1), 1)
            arguments = (threads_per_cell, heartbeat)
        keys = {}
        try:
            for key, cell in cells.items():
                keys[executor.submit(cell.run, *arguments)] = key
            for future in as_completed(keys):
                yield keys[future], future.result()
        finally:
            stopped.set()
            for future in keys:
                future.cancel()


# The result ---------------------------------------------------------------------------------------


@dataclass(frozen=True)
class StudyRow:
    """The scores of one correction of one statistic in one cell.

    Each score is an `Estimate` with its Monte Carlo error, or None where it does not apply. Errors
    and widths are shares of the real statistic, so 0.04 is 4% too high.

    Attributes
    ----------
    parameters : dict
        The value of each swept parameter.
    statistic, correction : str
        Their names.
    real : Estimate
        The real error's statistic: simulated in a long run, and exact with a sample size. With a
        walk it is the population's, drifts and blunders included.
    validation : Estimate or None
        In a long run, the validation error's statistic.
    error : Estimate or None
        In a long run, the corrected statistic over the real one, less 1.
    bias, rmse : Estimate or None
        With a sample size, the mean and rms of that error over the experiments with an answer.
        With a walk, each answer is held to the real errors of its own campaign.
    no_answer : Estimate or None
        The share of the experiments without an answer.
    worse_than_none : Estimate or None
        The share of all experiments whose answer is further off than the uncorrected statistic.
    coverage, unbounded : Estimate or None
        For a correction with intervals, the shares of the experiments whose interval holds the
        real statistic, and has an infinite limit.
    width, sampling_range : Estimate or None
        The mean width of the finite intervals, and the width that holds 95% of the answers.
    width_over_range : Estimate or None
        With a walk, the ratio of those two. It is 1 for an ideal interval.
    told_apart : Estimate or None
        With `compare`, the share of the campaigns in which one of two equal systems was the better.
    noise : Estimate or None
        With a sample size, the standard deviation of the error from one experiment to the next.
        The squares of `bias` and `noise` add up to that of `rmse`.
    """

    parameters: GridPoint
    statistic: str
    correction: str
    real: Estimate
    validation: Estimate | None = None
    error: Estimate | None = None
    bias: Estimate | None = None
    rmse: Estimate | None = None
    no_answer: Estimate | None = None
    worse_than_none: Estimate | None = None
    coverage: Estimate | None = None
    unbounded: Estimate | None = None
    width: Estimate | None = None
    sampling_range: Estimate | None = None
    width_over_range: Estimate | None = None
    told_apart: Estimate | None = None
    noise: Estimate | None = None

    @property
    def subject(self) -> str:
        """The name that groups rows across cells: the statistic, or "quantile" if that is swept."""
        return "quantile" if "quantile" in self.parameters else self.statistic

    @property
    def miss(self) -> float:
        """The error, or with a sample size the RMSE. It is infinite where there is no answer."""
        score = self.error or self.rmse
        if score is None or score.value is None:
            return math.inf
        return score.value

    def safe(self, tolerance: float) -> bool:
        """Return whether the miss and the share without an answer are both within the tolerance.

        A cell too noisy to tell, with a standard error over half the tolerance, is not safe.
        """
        return self._is_within(self.error or self.rmse, tolerance)

    def unbiased(self, tolerance: float) -> bool:
        """Return whether it is `safe` on average over the experiments, however noisy each is."""
        return self._is_within(self.error or self.bias, tolerance)

    def _is_within(self, score: Estimate | None, tolerance: float) -> bool:
        if self.no_answer and (self.no_answer.value or 0) > tolerance:
            return False
        return _magnitude(score) <= tolerance and 2 * ((score and score.se) or 0) <= tolerance


def _magnitude(score: Estimate | None) -> float:
    """Return a score's absolute value, which is infinite where there is no answer."""
    return math.inf if score is None or score.value is None else abs(score.value)


def library_versions() -> dict[str, str]:
    """Return the versions of Python and of the numerical libraries."""
    libraries = {name: version(name) for name in ("numpy", "scipy", "numba")}
    return {"python": platform.python_version(), **libraries}


@dataclass(frozen=True, repr=False)
class StudyResult(Result):
    """A study's scores. It prints as a summary of where each correction is safe.

    Attributes
    ----------
    study : Study
        What was run.
    rows : tuple of StudyRow
        One for each cell, statistic and correction.
    resumed_cells : int
        The number of cells that came from the checkpoint.
    versions : dict
        The versions of Python and of the numerical libraries.
    """

    study: Study
    rows: tuple[StudyRow, ...]
    resumed_cells: int = field(default=0, compare=False)
    versions: dict[str, str] = field(default_factory=library_versions)

    @property
    def score_names(self) -> list[str]:
        """The names of the scores that any row has."""
        names: tuple[str, ...] = ("real", *_LONG_RUN_SCORES, *_EXPERIMENT_SCORES, *_INTERVAL_SCORES)
        names += _CAMPAIGN_SCORES
        return [name for name in names if any(getattr(row, name) for row in self.rows)]

    @property
    def grid(self) -> dict[str, list[float | str]]:
        """Each swept parameter's values, as the rows have them."""
        return self.study.grid

    def tidy(self) -> Table:
        """Return every score and its standard error, by cell, statistic and correction."""
        names = self.score_names
        columns = [*self.grid, "statistic", "correction"]
        for name in names:
            columns += [name, f"{name}_se"]
        lines = []
        for row in self.rows:
            line: list[object] = [*row.parameters.values(), row.statistic, row.correction]
            for name in names:
                score = getattr(row, name)
                line += [score.value, score.se] if score else [None, None]
            lines.append(line)
        return Table("", columns, lines)

    def tables(self) -> list[Table]:
        """Return the summary, and a table of the intervals' scores if any correction has them.

        With a sample size, the summary is one table of the bias and one of the noise. A study of
        campaigns has a table of scores for each correction instead.
        """
        if self.study.has_walk:
            return self._campaign_tables()
        if not self.rows[0].rmse:
            return [self._error_table()]
        tables = [self._bias_table(), self._noise_table()]
        if any(row.coverage for row in self.rows):
            tables.append(self._interval_table())
        return tables

    def _groups(self) -> list[list[StudyRow]]:
        """Return the rows of each correction of each statistic."""
        groups: dict[str, dict[str, list[StudyRow]]] = defaultdict(lambda: defaultdict(list))
        for row in self.rows:
            groups[row.correction][row.subject].append(row)
        return [rows for by_statistic in groups.values() for rows in by_statistic.values()]

    @property
    def _within(self) -> str:
        return f"within {100 * self.study.tolerance:.3g}%"

    def _error_table(self) -> Table:
        columns = ("correction", "statistic", "safe cells", "safe", "worst", "at")
        rule = f"A correction is safe where its error is {self._within} of the real statistic."
        lines = [self._summary_line(rows) for rows in self._groups()]
        return Table(self.study.title, columns, lines, [rule, *self._summary_notes("safe")])

    def _bias_table(self) -> Table:
        columns = ("correction", "statistic", "unbiased cells", "unbiased", "worst bias", "at")
        rule = (
            f"A correction is unbiased where its mean error is {self._within} of the real "
            "statistic, and it fails no more often."
        )
        lines = [self._summary_line(rows) for rows in self._groups()]
        notes = [rule, *self._summary_notes("unbiased")]
        return Table(f"{self.study.title}: bias", columns, lines, notes)

    def _noise_table(self) -> Table:
        lines = [
            (
                rows[0].correction,
                rows[0].subject,
                _format_extremes([row.noise for row in rows]),
                _format_extremes([row.rmse for row in rows]),
                _format_extremes([row.no_answer for row in rows]),
                self._where(rows, StudyRow.safe),
            )
            for rows in self._groups()
        ]
        columns = ("correction", "statistic", "noise", "RMSE", "no answer", f"RMSE {self._within}")
        notes = [
            "Noise is the standard deviation of one experiment's answer. More points reduce it.",
            "RMSE is bias and noise together. Each range is over the cells.",
        ]
        return Table("Noise of one experiment", columns, lines, notes)

    def _summary_notes(self, verdict: str) -> list[str]:
        notes = [f"A cell whose standard error is over half of that does not count as {verdict}."]
        if len(self.grid) > 1:
            notes.append(
                "Any condition that is listed is enough alone, whatever the other parameters."
            )
        return notes

    def _summary_line(self, rows: Sequence[StudyRow]) -> tuple[str, ...]:
        """Summarise the systematic error of one correction of one statistic."""
        worst = max(rows, key=lambda row: _magnitude(row.error or row.bias))
        score = worst.error or worst.bias
        miss = "no answer" if score is None or score.value is None else f"{score.value:+.1%}"
        count = f"{sum(row.unbiased(self.study.tolerance) for row in rows):,} of {len(rows):,}"
        where = self._where(rows, StudyRow.unbiased)
        return worst.correction, worst.subject, count, where, miss, format_point(worst.parameters)

    def _where(self, rows: Sequence[StudyRow], passes: Callable[[StudyRow, float], bool]) -> str:
        """Return in words the cells that pass a test at the study's tolerance."""
        failing = [row for row in rows if not passes(row, self.study.tolerance)]
        if not failing:
            return "everywhere"
        if len(failing) == len(rows):
            return "nowhere"
        return self._safe_conditions(failing)

    def _safe_conditions(self, unsafe: Sequence[StudyRow]) -> str:
        """Return in words each parameter's values at which no cell is unsafe."""
        conditions = []
        for name, values in self.grid.items():
            unsafe_values = {row.parameters[name] for row in unsafe}
            ordered = sorted(values) if all_numbers(values) else values
            runs = groupby(ordered, key=unsafe_values.__contains__)
            spans = [_format_span(list(run)) for is_unsafe, run in runs if not is_unsafe]
            if spans:
                conditions.append(f"{name} {', '.join(spans)}")
        return "; or ".join(conditions) or "only in some combinations"

    def _interval_table(self) -> Table:
        lines = []
        for row in self.rows:
            if row.coverage:
                scores = [_format_percent(getattr(row, name)) for name in _INTERVAL_SCORES]
                lines.append((format_point(row.parameters), row.statistic, row.correction, *scores))
        headings = [name.replace("_", " ") for name in _INTERVAL_SCORES]
        return Table("Intervals", ("cell", "statistic", "correction", *headings), lines)

    def campaigns_in_words(self) -> str:
        """Return a sentence on how many campaigns the cells have."""
        counts = sorted({cell.repetitions for _, cell in self.study.cells})
        return f"Each cell has {' or '.join(f'{count:,}' for count in counts)} campaigns."

    def _campaign_tables(self) -> list[Table]:
        columns = ["cell", "statistic", "bias", "coverage", "width/range", "unbounded", "no value"]
        notes = [
            "bias: against each campaign's own real errors. ± is one standard error.",
            "coverage: of the population's real statistic, by the 95% intervals.",
            "width/range: their mean finite width, over the range that holds 95% of the values.",
            "unbounded: with an infinite limit. no value: with only bounds, or refused.",
        ]
        if "told_apart" in self.score_names:
            columns.append("told apart")
            notes.append("told apart: compare called one of two equal systems the better.")
        refusals = [
            f"{format_point(row.parameters) or 'In all'}: {row.no_answer.reason}"
            for row in self.rows
            if row.no_answer and row.no_answer.reason
        ]

        tables = []
        for correction in dict.fromkeys(row.correction for row in self.rows):
            rows = [row for row in self.rows if row.correction == correction]
            lines = []
            for point, group in groupby(rows, key=lambda row: format_point(row.parameters)):
                for index, row in enumerate(group):
                    label = "" if index else point.removeprefix("case = ")
                    lines.append((label, row.statistic, *_format_campaign(row))[: len(columns)])
            tables.append(Table(f"{self.study.title}: {correction}", columns, lines))
        notes.append(self.campaigns_in_words())
        return [*tables, Table("", (), (), [*notes, *dict.fromkeys(refusals)])]


def _format_campaign(row: StudyRow) -> list[str | None]:
    """Return the scores of a row of campaigns, in the order of the table's columns."""

    def value(score: Estimate | None, form: str) -> str | None:
        return None if score is None or score.value is None else format(score.value, form)

    return [
        _format_percent(row.bias, sign="+") if row.bias else None,
        value(row.coverage, ".1%"),
        value(row.width_over_range, ".2f"),
        value(row.unbounded, ".1%"),
        value(row.no_answer, ".1%"),
        value(row.told_apart, ".1%"),
    ]


def _format_extremes(scores: Sequence[Estimate | None]) -> str | None:
    """Return the least and the largest of these scores in percent, or one if they read alike."""
    values = [score.value for score in scores if score and score.value is not None]
    if not values:
        return None
    return " to ".join(dict.fromkeys(f"{value:.1%}" for value in (min(values), max(values))))


def _format_span(values: Sequence[float | str]) -> str:
    """Return neighbouring numbers as "first to last", and labels as a list."""
    if len(values) > 1 and all_numbers(values):
        return f"{format_value(values[0])} to {format_value(values[-1])}"
    return ", ".join(format_value(value) for value in values)


def _format_percent(score: Estimate, sign: str = "") -> str | None:
    if score.value is None:
        return None
    return f"{100 * score.value:{sign}.1f} ± {100 * (score.se or 0):.1f}%"
