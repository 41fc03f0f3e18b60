"""Simulate a scenario: `run` gives statistics of its trials, and `draw` the trials themselves."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from truthgap._threads import Progress, in_order
from truthgap.model import (
    DEFAULT_STATISTICS,
    ByStatistic,
    Estimate,
    FloatArray,
    InputError,
    Result,
    Scenario,
    Statistic,
    Table,
    checks,
)
from truthgap.model.results import reasons_in
from truthgap.simulate import replicates
from truthgap.simulate.estimates import PairedEstimates, allow_for_rare_parts, estimate_all
from truthgap.simulate.precision import run_until_precise, why_missed
from truthgap.simulate.rare_events import RareEvents
from truthgap.simulate.replicates import estimate_by_replicates
from truthgap.simulate.rng import BLOCK
from truthgap.simulate.sampler import INDEPENDENT, Sampler, fill_vectors, new_block
from truthgap.simulate.user_sampler import draw_vectors, sampler_for

METHODS = ("random", "sobol")
DEFAULT_TRIALS = 10**7
DEFAULT_LIMIT = 2**30  # of the trials that a precision may take, which is some seconds
MIN_PRECISION = 1e-12  # Rounding would spoil a finer one.
MIN_TRIALS, MAX_TRIALS = 100, 10**12
MAX_DRAWS = 10**8  # They are all held in memory, at 32 bytes for each trial and axis.

_DRAWS_PER_CHUNK = 128 * BLOCK


@dataclass(frozen=True, repr=False)
class Summary(Result):
    """Statistics of a simulated scenario, each with its standard error and 95% interval.

    Attributes
    ----------
    real : mapping of str to Estimate
        The statistics of the real error's length, by name.
    validation : mapping of str to Estimate
        The same of the validation error: the one measured against the imperfect truth.
    impact : mapping of str to Estimate
        The validation error's statistic less the real error's.
    trials : int
        The number of trials.
    seed : int
        The seed that repeats them.
    quantile_method : str
        The quantiles' definition, by its name in `numpy.quantile`.
    method : {"random", "sobol"}
        How the trials were drawn.
    precision : float or None
        The relative standard error that was asked for.
    precision_missed : str or None
        Which statistic lacks it, if the trials ran out first or there is no standard error.
    importance_sampled : dict
        Under "real" and "validation", the statistics that were too rare to count, each with the
        number of weighted trials that estimated it instead.
    """

    real: ByStatistic[Estimate]
    validation: ByStatistic[Estimate]
    impact: ByStatistic[Estimate]
    trials: int
    seed: int
    quantile_method: str = "hazen"
    method: str = "random"
    precision: float | None = None
    precision_missed: str | None = None
    importance_sampled: dict[str, dict[str, int]] = field(default_factory=dict)

    def tables(self) -> list[Table]:
        """Return one table, with a row for each statistic."""
        columns = (self.real, self.validation, self.impact)
        on = " on Sobol points" if self.method == "sobol" else ""
        return [
            Table(
                f"Simulated errors: {self.trials:,} trials{on}, seed {self.seed}",
                ("statistic", "real", "validation", "impact"),
                [(name, *(column[name] for column in columns)) for name in self.real],
                (
                    "In brackets: 95% Monte Carlo intervals. Quantiles are Hazen's.",
                    *self._importance_notes(),
                    *reasons_in(columns),
                    *([f"Note: {self.precision_missed}."] if self.precision_missed else []),
                ),
            )
        ]

    def _importance_notes(self) -> list[str]:
        return [
            f"Note: too rare to count, so by importance sampling: the {error} error's "
            + ", ".join(f"{name} ({count:,} trials)" for name, count in by_name.items())
            + "."
            for error, by_name in self.importance_sampled.items()
        ]


def run(
    scenario: Scenario,
    *,
    trials: int | None = None,
    precision: float | None = None,
    method: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    statistics: str | Iterable[str | Statistic] = DEFAULT_STATISTICS,
    progress: Progress | None = None,
) -> Summary:
    """Estimate statistics of a scenario's real and validation errors by Monte Carlo.

    Plain trials are those that `draw` gives for the same seed. Trials are not stored, so memory
    does not grow with their number. A far tail or quantile, which the trials would seldom reach, is
    estimated by importance sampling instead, unless `method` is given as "random".

    Parameters
    ----------
    scenario : Scenario
        The system's real error, and the errors of the ground truth.
    trials : int, optional
        The number of trials, from 100 to 1e12; by default 1e7. With `precision` it is their limit,
        by default 2**30. Sobol points round it to a power of 2, from 2**15 to 2**37.
    precision : float, optional
        Run until each statistic of the real and the validation error has a standard error of at
        most this share of its value. `precision_missed` says so if the trials run out first.
    method : {"random", "sobol"}, optional
        Plain sampling, or scrambled Sobol points, which reach a precision far sooner. The default
        is "sobol" with `precision`, and otherwise "random". `PerAxis` and `Custom` errors take
        plain sampling only.
    seed : int, default 0
        From 0 to 2**64 - 1.
    threads : int, optional
        The number of threads; by default one for each core. It changes only the speed.
    statistics : str or iterable of str or Statistic, default ("mean", "median", "p95")
        Statistics of the errors' lengths, such as "mean,rms,p99.9,within:5,beyond:20".
    progress : callable, optional
        Called now and then with the number of trials done and the number in all.

    Returns
    -------
    Summary
        The `real` and the `validation` error's statistics, and the `impact`: their difference.

    Examples
    --------
    Marking error as large as the real error inflates the mean by a factor of sqrt(2).

    >>> from truthgap import Gaussian, Scenario, simulate
    >>> result = simulate.run(Scenario(Gaussian(1), marking=Gaussian(1)), trials=10**6)
    >>> print(f"{result.real['mean'].value:.2f} {result.validation['mean'].value:.2f}")
    1.25 1.77

    Ask for a precision, and it takes the trials that it needs:

    >>> mean = simulate.run(Scenario(Gaussian(1)), precision=1e-5, statistics="mean").real["mean"]
    >>> print(f"{mean.value:.4f}", mean.se < 1e-5 * mean.value)
    1.2533 True

    A tail needs no more trials for being rare:

    >>> result = simulate.run(Scenario(Gaussian((2, 1))), trials=10**5, statistics="beyond:13")
    >>> print(f"{result.real['beyond:13'].value:.1e}")
    9.3e-11
    """
    if precision is not None:
        precision = checks.number("precision (--precision)", precision, MIN_PRECISION, 1)
    sampler = sampler_for(scenario, seed)
    only_counts = str(method).lower() == "random"  # if asked for, and not as the default
    method = _check_method(method, precision, scenario)
    limit = _check_trials(trials, precision, method)
    threads = checks.threads(threads)
    wanted = Statistic.parse_all(statistics)
    rare = RareEvents(scenario, int(seed), limit, precision, threads, progress)

    def estimate(trials: int) -> dict[str, PairedEstimates]:
        """Run so many trials, and sample on rays what is too rare for them to count."""
        if method == "sobol":
            assert isinstance(sampler, Sampler)  # `_check_method` refuses any other.
            counted = estimate_by_replicates(sampler, scenario, trials, wanted, threads, progress)
        else:
            counted = estimate_all(sampler, scenario, trials, wanted, threads, progress)
        counted = allow_for_rare_parts(counted, scenario, trials)
        return counted if only_counts else rare.refine(counted, wanted, trials)

    if precision is None:
        trials, estimates, missed = limit, estimate(limit), None
    else:
        trials, estimates = run_until_precise(estimate, wanted, rare, precision, method, limit)
        missed = why_missed(estimates, wanted, rare, precision)

    return Summary(
        real=ByStatistic({name: each.real for name, each in estimates.items()}),
        validation=ByStatistic({name: each.validation for name, each in estimates.items()}),
        impact=ByStatistic({name: each.impact for name, each in estimates.items()}),
        trials=trials,
        seed=int(seed),
        method=method,
        precision=precision,
        precision_missed=missed,
        importance_sampled=rare.rays_used(),
    )


def _check_method(method: str | None, precision: float | None, scenario: Scenario) -> str:
    """Return the method that was asked for, or the default for this precision and scenario."""
    own = scenario.user_models()
    if method is None:
        return "random" if precision is None or own else "sobol"
    if str(method).lower() not in METHODS:
        raise InputError(f"method (--method) must be {' or '.join(METHODS)}, not {method!r}")
    if own and method.lower() == "sobol":
        raise InputError(
            f"{own[0]!r} draws its own random numbers, so it cannot use Sobol points; leave out "
            "method (--method)"
        )
    return method.lower()


def _check_trials(trials: int | None, precision: float | None, method: str) -> int:
    """Return the trials to run, or with a precision their limit, as the method rounds them."""
    if trials is None:
        trials = DEFAULT_TRIALS if precision is None else DEFAULT_LIMIT
    if method == "random":
        return checks.integer("trials", trials, MIN_TRIALS, MAX_TRIALS)
    trials = checks.integer("trials", trials, MIN_TRIALS, replicates.MAX_TRIALS)
    return replicates.round_up(trials if precision is None else trials // 2 + 1)


@dataclass(frozen=True, repr=False, eq=False)
class Draws(Result):
    """Simulated error vectors, one trial to a row.

    Attributes
    ----------
    real : array of shape (trials, dim)
        The system's real errors.
    marking : array of shape (trials, dim)
        The errors of marking the true positions.
    map : array of shape (trials, dim)
        The map's errors at those positions.
    validation : array of shape (trials, dim)
        The errors that are measured: `real + marking + map`.
    """

    real: FloatArray
    marking: FloatArray
    map: FloatArray
    validation: FloatArray

    def tables(self) -> list[Table]:
        """Return one table, with each error's mean and standard deviation along each axis."""
        trials, dim = self.real.shape
        rows = [(name, *v.mean(axis=0), *v.std(axis=0)) for name, v in vars(self).items()]
        columns = [f"{statistic} {axis}" for statistic in ("mean", "sd") for axis in "xyz"[:dim]]
        return [Table(f"{trials:,} simulated error vectors", ("error", *columns), rows)]


def draw(scenario: Scenario, *, trials: int, seed: int = 0, threads: int | None = None) -> Draws:
    """Draw the error vectors of a scenario's independent trials.

    Parameters
    ----------
    scenario : Scenario
        The system's real error, and the errors of the ground truth.
    trials : int
        The number of trials, up to 1e8. Trial i is the same however many are drawn.
    seed : int, default 0
        From 0 to 2**64 - 1.
    threads : int, optional
        The number of threads; by default one for each core. It changes only the speed.

    Returns
    -------
    Draws
        The `real`, `marking`, `map` and `validation` errors, each of shape (trials, dim).

    Examples
    --------
    >>> from truthgap import Gaussian, MapError, Scenario, simulate
    >>> draws = simulate.draw(Scenario(Gaussian(1), map=MapError(shift=(2, 1))), trials=1000)
    >>> draws.validation.shape
    (1000, 2)
    >>> (draws.validation - draws.real)[0].round(6)
    array([2., 1.])
    """
    trials = checks.integer("trials", trials, 1, MAX_DRAWS)
    sampler = sampler_for(scenario, seed)
    vectors = np.empty((4, trials, scenario.dim))
    starts = range(0, trials, _DRAWS_PER_CHUNK)

    def fill_chunk(start: int) -> None:
        stop = min(start + _DRAWS_PER_CHUNK, trials)
        if isinstance(sampler, Sampler):  # It needs no copy.
            fill_vectors(sampler, start, new_block(), vectors, start, stop, INDEPENDENT)
        else:
            vectors[:, start:stop] = draw_vectors(sampler, start, stop - start)

    list(in_order(fill_chunk, starts, min(checks.threads(threads), len(starts))))
    return Draws(*vectors)
