"""Rank a study's parameters by their main and total effects: Sobol' indices of each error.

The estimators are those of `scipy.stats.sobol_indices`. Its bootstrap would take the Sobol points
for independent, and would miss the cells' own Monte Carlo error. Here the design is repeated with
other scramblings and other random numbers, and the intervals are the jackknife's over those.
"""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field

import numpy as np
from scipy.special import stdtrit

from truthgap._threads import Progress
from truthgap.io.files import AnyPath
from truthgap.model import Estimate, FloatArray, InputError, Result, Table, checks
from truthgap.model.results import CONFIDENCE
from truthgap.simulate.monte_carlo import MAX_TRIALS
from truthgap.verify.studies.corrections import UserCorrection
from truthgap.verify.studies.definition import MAX_CELLS, Study
from truthgap.verify.studies.ranges import (
    NO_ANSWER_RULE,
    Ranges,
    fresh_seeds,
    penalised_error,
    share_without_answer,
)
from truthgap.verify.studies.runner import CellRunner, StudyRow, library_versions, resolve_plan

DEFAULT_SAMPLES = 512
REPLICATES = 8  # More would steady the intervals, but Sobol points gain most in long sequences.
_MIN_SAMPLES = 16 * REPLICATES  # With fewer, the estimates are too skewed for their intervals.

# Noise of a fifth of the spread is 4% of the variance, so it moves no effect by more than that.
_MIN_SPREAD_OVER_NOISE = 5
_ROUNDING = 1e-12  # A spread below this is that of the arithmetic.


def sensitivity(
    plan: Study | AnyPath,
    *,
    samples: int = DEFAULT_SAMPLES,
    corrections: Sequence[str | UserCorrection] | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    checkpoint: AnyPath | None = None,
    progress: Progress | None = None,
) -> "Sensitivity":
    """Rank the swept parameters by how much of each correction's error they decide.

    The parameters vary independently, between their least and largest swept values. Each gap
    between neighbouring values is equally likely. Labels and counts keep to their listed values.
    With a sample size or a walk, the RMSE stands for the error. No answer counts as an answer of 0.

    Parameters
    ----------
    plan : Study, str or path
        The study, or its file.
    samples : int, default 512
        The number of base points: at least 128, and rounded up to a power of 2. Each takes a cell
        for every parameter, and two more.
    corrections, threads, executor, checkpoint, progress : optional
        As in `study`.

    Returns
    -------
    Sensitivity
        A ranking for each correction and statistic.

    References
    ----------
    Saltelli et al. (2010), "Variance based sensitivity analysis of model output. Design and
    estimator for the total sensitivity index", Computer Physics Communications 181, 259-270.

    Examples
    --------
    Uncorrected, the size of an isotropic system's shift matters, and its direction does not:

    >>> from truthgap import Gaussian, Scenario
    >>> sweep = {"map.shift.direction_deg": [0, 90], "map.shift.length": [0.5, 2]}
    >>> plan = Study(Scenario(Gaussian(1)), sweep=sweep, statistics=["mean"], trials=4000)
    >>> (ranking,) = sensitivity(plan, samples=128, corrections=["none"]).rankings
    >>> for effect in ranking.effects:
    ...     print(effect.parameter, round(effect.total.value, 1))
    map.shift.length 1.0
    map.shift.direction_deg 0.0
    """
    plan = resolve_plan(plan, corrections)
    ranges = Ranges(plan)
    count_cells(ranges, samples)  # It refuses too many.
    seeds = fresh_seeds(plan.seed, REPLICATES)
    design = saltelli_design(len(ranges.axes), _points_per_replicate(samples), seeds)
    cells = [
        ranges.cell_at(position, seed)
        for replicate, seed in zip(design, seeds, strict=True)
        for matrix in replicate
        for position in matrix
    ]
    if sum(cell.total_trials for _, cell in cells) > MAX_TRIALS:
        raise InputError(f"the {len(cells):,} cells take over {MAX_TRIALS:.0e} trials, the limit")

    runner = CellRunner(threads, executor, checkpoint, progress)
    groups: dict[tuple[str, str], list[StudyRow]] = {}
    for rows in runner.run(cells):
        for row in rows:
            groups.setdefault((row.correction, row.subject), []).append(row)
    rankings = [_rank(rows, ranges, design.shape[:-1]) for rows in groups.values()]
    return Sensitivity(plan, str(ranges), tuple(rankings), len(cells), runner.resumed_cells)


def count_cells(ranges: Ranges, samples: int) -> int:
    """Return the number of cells that this many samples take, and refuse too many."""
    count = REPLICATES * _points_per_replicate(samples) * (len(ranges.axes) + 2)
    if count > MAX_CELLS:
        raise InputError(f"{samples:,} samples take {count:,} cells; the limit is {MAX_CELLS:,}")
    return count


def _points_per_replicate(samples: int) -> int:
    samples = checks.integer("samples", samples, _MIN_SAMPLES, MAX_CELLS)
    return 1 << math.ceil(math.log2(samples / REPLICATES))


def saltelli_design(dim: int, points: int, seeds: Sequence[int]) -> FloatArray:
    """Return positions in the unit cube, indexed by [replicate, matrix, point, coordinate].

    The matrices are A, B, and for each coordinate A with that coordinate taken from B.
    """
    from scipy.stats import qmc  # It is slow to import, and a grid does without it.

    replicates = []
    for seed in seeds:
        a, b = np.hsplit(qmc.Sobol(2 * dim, rng=seed).random(points), 2)
        replicates.append([a, b, *(np.where(np.arange(dim) == i, b, a) for i in range(dim))])
    return np.array(replicates)


def sobol_indices(values: FloatArray) -> tuple[list[Estimate], list[Estimate]]:
    """Return the main and the total effects, from a function's values on a `saltelli_design`."""
    count = len(values)
    estimates = _point_estimates(values)
    left_out = np.array([_point_estimates(np.delete(values, i, axis=0)) for i in range(count)])
    errors = math.sqrt(count - 1) * left_out.std(axis=0)
    critical_value = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2))

    def as_share(value: float, se: float) -> Estimate:
        if math.isnan(se):  # All the variance lies in one replicate.
            return Estimate(None, 0, 1, reason="too few cells differ from the rest")
        unclipped = Estimate.symmetric(value, se, critical_value)
        return unclipped.map(lambda share: min(max(share, 0.0), 1.0), slope=1)

    main, total = (list(map(as_share, *pair)) for pair in zip(estimates, errors, strict=True))
    return main, total


def _point_estimates(values: FloatArray) -> FloatArray:
    """Return Saltelli's main effects and Jansen's total effects, with the replicates pooled."""
    pooled = np.hstack(list(values))
    pooled = pooled - pooled[:2].mean()
    a, b, mixed = pooled[0], pooled[1], pooled[2:]
    main = np.mean(b * (mixed - a), axis=1)
    total = np.mean((mixed - a) ** 2, axis=1) / 2
    variance = float(pooled[:2].var())
    if variance <= _ROUNDING**2:
        variance = math.nan
    return np.array([main / variance, total / variance])


def _rank(rows: Sequence[StudyRow], ranges: Ranges, shape: tuple[int, ...]) -> "Ranking":
    """Rank the parameters for one correction of one statistic, from its row in every cell."""
    if len(rows) != math.prod(shape):
        raise InputError(f"only some cells have the {rows[0].subject}, so it cannot be ranked")
    scores = [penalised_error(row) for row in rows]
    values = np.reshape([score.value or 0.0 for score in scores], shape)
    independent = values[:, :2]  # the matrices A and B
    spread = float(independent.std())
    # A heavy tail may leave no standard error. The replicates' intervals then stand alone.
    noise = math.sqrt(np.mean([(score.se or 0) ** 2 for score in scores]))
    no_answer = float(np.mean([share_without_answer(row) for row in rows]))

    effects, reason = [], None
    if no_answer == 1:
        reason = "it has no answer in any cell"
    elif spread <= _ROUNDING:
        reason = "it is the same in every cell"
    elif spread < _MIN_SPREAD_OVER_NOISE * noise:
        more = "trials" if rows[0].error else "repetitions"
        reason = (
            f"it varies too little to tell from its Monte Carlo error of {noise:.2%}; "
            f"more {more} would show finer effects"
        )
    else:
        names = [axis.name for axis in ranges.axes]
        effects = [Effect(*each) for each in zip(names, *sobol_indices(values), strict=True)]
        effects.sort(key=lambda effect: effect.total.value or 0, reverse=True)
    return Ranking(
        correction=rows[0].correction,
        statistic=rows[0].subject,
        score="error" if rows[0].error else "RMSE",
        mean=float(independent.mean()),
        spread=spread,
        no_answer=no_answer,
        effects=tuple(effects),
        reason=reason,
    )


# The result ---------------------------------------------------------------------------------------


@dataclass(frozen=True)
class Effect:
    """One parameter's shares of the variance of an error, with 95% intervals.

    Attributes
    ----------
    parameter : str
        Its name in the sweep.
    main : Estimate
        The share that it explains alone.
    total : Estimate
        The share that it has a part in, alone or together with other parameters.
    """

    parameter: str
    main: Estimate
    total: Estimate


@dataclass(frozen=True)
class Ranking:
    """What the error of one correction of one statistic depends on.

    Attributes
    ----------
    correction, statistic : str
        Their names.
    score : {"error", "RMSE"}
        What was analysed, as a share of the real statistic.
    mean, spread : float
        Its mean and standard deviation over the ranges.
    no_answer : float
        The share of the cells, or of their experiments, without an answer.
    effects : tuple of Effect
        The largest total effect first. It is empty if there is nothing to rank.
    reason : str or None
        Why there is nothing to rank.
    """

    correction: str
    statistic: str
    score: str
    mean: float
    spread: float
    no_answer: float
    effects: tuple[Effect, ...]
    reason: str | None

    def table(self) -> Table:
        """Return the ranking, under a line on the error's size."""
        title = (
            f"{self.correction}, {self.statistic}: the {self.score} is {self.mean:+z.1%} "
            f"on average, with a standard deviation of {self.spread:.1%}"
        )
        lines = [
            (rank, effect.parameter, _format_share(effect.main), _format_share(effect.total))
            for rank, effect in enumerate(self.effects, 1)
        ]
        notes = [f"Not ranked: {self.reason}."] if self.reason else []
        if self.no_answer:
            share = f"{100 * self.no_answer:.3g}%"
            notes.append(f"It has no answer {share} of the time. {NO_ANSWER_RULE}")
        return Table(title, ("rank", "parameter", "main effect", "total effect"), lines, notes)


@dataclass(frozen=True, repr=False)
class Sensitivity(Result):
    """The swept parameters of a study, ranked for each correction and statistic.

    Attributes
    ----------
    study : Study
        What was analysed.
    ranges : str
        The parameters' ranges, in words.
    rankings : tuple of Ranking
        One for each correction and statistic.
    cells, resumed_cells : int
        The number of cells in the design, and of those that came from the checkpoint.
    versions : dict
        The versions of Python and of the numerical libraries.
    """

    study: Study
    ranges: str
    rankings: tuple[Ranking, ...]
    cells: int
    resumed_cells: int = field(default=0, compare=False)
    versions: dict[str, str] = field(default_factory=library_versions)

    def tables(self) -> list[Table]:
        """Return a table for each ranking, between the ranges and a key."""
        heading = Table(
            f"{self.study.title}: sensitivity", (), (), [f"{self.cells:,} cells: {self.ranges}."]
        )
        key = [
            "Main effect: the share of the variance that a parameter explains alone.",
            "Total effect: that, and its interactions with the others. In brackets: 95% intervals.",
        ]
        return [heading, *(ranking.table() for ranking in self.rankings), Table("", (), (), key)]

    def tidy(self) -> Table:
        """Return every effect with its limits. What is not ranked has one row, with the reason."""
        shared = ("correction", "statistic", "score", "mean", "spread", "no_answer", "reason")
        shares = [kind + part for kind in ("main", "total") for part in ("", "_low", "_high")]
        lines = []
        for ranking in self.rankings:
            start = [getattr(ranking, name) for name in shared]
            if not ranking.effects:
                lines.append([*start, None, *[None] * len(shares)])
            for effect in ranking.effects:
                numbers = [x for e in (effect.main, effect.total) for x in (e.value, e.low, e.high)]
                lines.append([*start, effect.parameter, *numbers])
        return Table("", (*shared, "parameter", *shares), lines)


def _format_share(share: Estimate) -> str:
    if share.value is None:
        return f"unresolved: {share.reason}"
    return f"{share.value:z.1%} [{100 * share.low:z.1f}, {100 * share.high:z.1f}]"
