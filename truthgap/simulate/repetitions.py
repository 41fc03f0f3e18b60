"""Errors as a measurement campaign sees them: in samples of limited size, with dependent rows.

`series` draws autocorrelated logs of one error model, and `series_at` one at uneven times.
`validation_errors` adds a truth's error to them, for `plan`. `repeat` runs one small experiment on
a whole scenario many times, to show how its statistics scatter.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from truthgap._threads import in_order
from truthgap.model import (
    Distribution,
    FloatArray,
    Gaussian,
    InputError,
    Scenario,
    Statistic,
    checks,
)
from truthgap.model.user_models import refuse_positions, user_models_in
from truthgap.simulate.monte_carlo import MAX_DRAWS
from truthgap.simulate.rng import BLOCK
from truthgap.simulate.sampler import INDEPENDENT
from truthgap.simulate.user_sampler import (
    AnySampler,
    draw_along,
    draw_norms,
    draw_vectors,
    sampler_for,
)

# This bounds the memory of `repeat`. It also sets which trials each repetition gets, so another
# value would give other random numbers for the same seed.
_TRIALS_PER_BATCH = 2**17
_ROWS_PER_BATCH = 100_000  # likewise, for `validation_errors`


def series(
    model: Distribution,
    *,
    rows: int,
    autocorrelation: float = 0.0,
    runs: int | None = None,
    seed: int = 0,
) -> FloatArray:
    """Draw a series of error vectors in which each row resembles the one before.

    Every row has exactly the model's distribution. The normal noise behind the rows is a
    stationary AR(1) process, so a Gaussian model's rows are too. A Student t stretches that noise,
    and its large errors come in bursts. A mixture keeps its component, a click its rounding, and
    any other model its vector, from one row to the next with probability `autocorrelation`.

    Parameters
    ----------
    model : Distribution
        Any error model that does not depend on the position.
    rows : int
        The length of a series.
    autocorrelation : float, default 0
        The correlation of the noise in neighbouring rows, from 0 to below 1. The errors' own is
        lower for a Student t or a mixture, and otherwise the same.
    runs : int, optional
        The number of independent series. One call for many short series is faster than a call
        for each. There can be up to 1e8 rows in all.
    seed : int, default 0
        From 0 to 2**64 - 1. Two models share their random numbers under one seed, so give
        independent errors different seeds.

    Returns
    -------
    array of shape (rows, dim), or (runs, rows, dim) if `runs` is given
        The error vectors.

    Examples
    --------
    >>> from truthgap import Gaussian, simulate
    >>> x = simulate.series(Gaussian(2), rows=100_000, autocorrelation=0.8)[:, 0]
    >>> print(f"{x.std():.1f} {np.corrcoef(x[1:], x[:-1])[0, 1]:.1f}")
    2.0 0.8
    >>> simulate.series(Gaussian(2), rows=50, runs=1000).shape
    (1000, 50, 2)
    """
    if not isinstance(model, Distribution):
        raise InputError(f"model must be something like Gaussian(sigma=2), not {model!r}")
    rows = checks.integer("rows", rows, 1, MAX_DRAWS)
    count = 1 if runs is None else checks.integer("runs", runs, 1, MAX_DRAWS // rows)
    autocorrelation = checks.number("autocorrelation", autocorrelation, 0, 1)
    if autocorrelation == 1:
        raise InputError("autocorrelation must be below 1, or every row would be the same")
    refuse_positions(model, "a series needs")
    sampler = sampler_for(Scenario(model), seed)
    real, _, _ = _draw_runs(sampler, 0, count, rows, autocorrelation)
    # A copy, so that the memory of the other errors is freed.
    return np.array(real[0] if runs is None else real)


def series_at(
    model: Distribution,
    times: FloatArray,
    correlation_time: float,
    seed: int,
    positions: FloatArray | None = None,
) -> FloatArray:
    """Return a `series` at increasing times, with the autocorrelation `exp(-t / time)` over t.

    A user's own model is given the true `positions` at those times.
    """
    correlations = INDEPENDENT
    if correlation_time:
        with np.errstate(over="ignore"):  # A time that is too short to divide by gives 0 too.
            correlations = np.exp(-np.diff(times, prepend=-np.inf) / correlation_time)
    if positions is not None and user_models_in(model):
        return draw_along(model, positions, correlations, seed)
    vectors = draw_vectors(sampler_for(Scenario(model), seed), 0, len(times), correlations)
    return np.array(vectors[0])  # A copy, so that the memory of the other errors is freed.


def validation_errors(
    systems: Sequence[Distribution],
    *,
    marking: Distribution | None,
    shift: FloatArray,
    rows: int,
    runs: int,
    autocorrelation: float,
    seed: int,
) -> Iterator[tuple[FloatArray, ...]]:
    """Yield each of many campaigns' validation errors, by system. All meet the same marks.

    They are distributed as the reference less the estimate of a `campaign` with independent marks
    on a shifted map. Without a path, and many at a time, they are far quicker to draw.
    """
    seeds = np.random.default_rng([seed, rows, runs])

    def draw(model: Distribution, count: int, autocorrelation: float) -> FloatArray:
        seed = int(seeds.integers(2**63))
        return series(model, rows=rows, autocorrelation=autocorrelation, runs=count, seed=seed)

    batch = max(_ROWS_PER_BATCH // rows, 1)
    for done in range(0, runs, batch):
        count = min(batch, runs - done)
        truth = shift + draw(marking, count, 0.0) if marking else shift
        logs = [truth + draw(system, count, autocorrelation) for system in systems]
        yield from zip(*logs, strict=True)


@dataclass(frozen=True)
class SamplingDesign:
    """How the rows of one experiment depend on each other. By default they do not.

    Parameters
    ----------
    autocorrelation : float, default 0
        The AR(1) coefficient, from row to row, of the real error's part that is not the point's.
    visits : int, default 1
        The consecutive rows at each point. A point is marked once, so they share its marking and
        map errors.
    between : float, default 0
        The share of the real error's variance that belongs to the point, and is the same at every
        visit.
    """

    autocorrelation: float = 0.0
    visits: int = 1
    between: float = 0.0

    def __post_init__(self) -> None:
        vars(self).update(
            autocorrelation=checks.number("autocorrelation", self.autocorrelation, 0, 0.9999),
            visits=checks.integer("visits", self.visits, 1, 10**6),
            between=checks.number("between", self.between, 0, 1),
        )

    def check(self, scenario: Scenario) -> None:
        """Refuse dependent real errors unless they are Gaussian and independent of the marking.

        Only then is a weighted sum of real errors sure to keep the scenario's distribution.
        """
        if self.visits > 1:
            refuse_positions(scenario.real, "visits need")
        dependent = self.autocorrelation or self.between
        if dependent and (scenario.marking_correlation or not isinstance(scenario.real, Gaussian)):
            raise InputError(
                "autocorrelation and between need a Gaussian real error, independent of the marking"
            )


@dataclass(frozen=True, eq=False)
class Batch:
    """Some repetitions of an experiment.

    Attributes
    ----------
    values : array indexed by [statistic, repetition]
        The statistics of the validation error.
    vectors : array indexed by [repetition, row, axis], or None
        The validation errors themselves. They may be None unless they were asked for.
    map : array like `vectors`, or None
        The part of them that is map error.
    visits : int
        The number of consecutive rows at each point.
    """

    values: FloatArray
    vectors: FloatArray | None = None
    map: FloatArray | None = None
    visits: int = 1


def repeat(
    scenario: Scenario,
    statistics: Sequence[Statistic],
    *,
    points: int,
    repetitions: int,
    design: SamplingDesign | None = None,
    vectors: bool = False,
    seed: int = 0,
    threads: int = 1,
) -> Iterator[Batch]:
    """Repeat a small experiment, a batch of repetitions at a time so that memory stays flat.

    Parameters
    ----------
    scenario : Scenario
        The system's real error, and the errors of the ground truth.
    statistics : sequence of Statistic
        What to compute from each repetition's validation errors.
    points : int
        The number of marked points in one experiment.
    repetitions : int
        The number of experiments.
    design : SamplingDesign, optional
        How an experiment's rows depend on each other.
    vectors : bool, default False
        Whether the batches must hold the error vectors too.
    seed : int, default 0
        From 0 to 2**64 - 1.
    threads : int, default 1
        The number of threads. It changes only the speed.

    Returns
    -------
    iterator of Batch
        The repetitions, in order.
    """
    design = design or SamplingDesign()
    design.check(scenario)
    sampler = sampler_for(scenario, seed)
    rows = points * design.visits
    # One more trial for each point gives the part of its real error that all visits share.
    extra = points if design.between else 0
    per_batch = max(_TRIALS_PER_BATCH // (rows + extra), 1)
    stride = math.ceil(per_batch * (rows + extra) / BLOCK) * BLOCK

    def draw_batch(index: int) -> Batch:
        start, count = index * stride, min(per_batch, repetitions - index * per_batch)
        if design == SamplingDesign() and not vectors:  # The lengths alone are quicker to draw.
            _, lengths = draw_norms(sampler, start, count * rows)
            return Batch(_compute_statistics(statistics, lengths.reshape(count, rows)))

        real, marking, map_error = _draw_runs(
            sampler, start, count, rows, design.autocorrelation, extra
        )
        if design.between:
            real = _add_point_errors(real[:, :rows], real[:, rows:], design, scenario.real)
        marking = marking[:, :points].repeat(design.visits, axis=1)
        map_error = map_error[:, :points].repeat(design.visits, axis=1)
        errors = real + marking + map_error
        values = _compute_statistics(statistics, np.linalg.norm(errors, axis=-1))
        return Batch(values, errors, map_error, design.visits)

    batches = range(math.ceil(repetitions / per_batch))
    return in_order(draw_batch, batches, min(threads, len(batches)))


def _draw_runs(
    sampler: AnySampler, start: int, runs: int, rows: int, autocorrelation: float, extra: int = 0
) -> FloatArray:
    """Return the real, marking and map errors from trial `start`, by [source, run, row, axis].

    Each run has `rows` rows whose real error is autocorrelated, then `extra` independent ones.
    """
    correlations = INDEPENDENT
    if autocorrelation:
        correlations = np.zeros(rows + extra)
        correlations[1:rows] = autocorrelation
    vectors = draw_vectors(sampler, start, runs * (rows + extra), correlations)
    return vectors[:3].reshape(3, runs, rows + extra, sampler.dim)


def _add_point_errors(
    of_rows: FloatArray, of_points: FloatArray, design: SamplingDesign, model: Distribution
) -> FloatArray:
    """Combine each row's Gaussian error with its point's, keeping their mean and variance."""
    bias = model.parts()[0].centres[0]
    own = math.sqrt(1 - design.between) * (of_rows - bias)
    shared = math.sqrt(design.between) * (of_points - bias)
    return np.asarray(own + shared.repeat(design.visits, axis=1) + bias)


def _compute_statistics(statistics: Sequence[Statistic], lengths: FloatArray) -> FloatArray:
    """Return each statistic of each row of `lengths`, which is sorted in place."""
    lengths.sort()
    return np.array([statistic.of_sorted(lengths) for statistic in statistics])
