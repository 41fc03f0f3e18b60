"""One cell of a study: simulate it, try each correction, and score the answers.

A cell is either one long run, or many repetitions of a small experiment. Scores are relative to the
real statistic, and each has its Monte Carlo standard error. `runner.StudyRow` defines them.
"""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from truthgap import __version__, analytic, simulate
from truthgap._jit import summing
from truthgap._threads import Progress
from truthgap.io import plain
from truthgap.model import (
    Estimate,
    FloatArray,
    Gaussian,
    InputError,
    MapError,
    Scenario,
    Statistic,
    checks,
)
from truthgap.simulate import replicates
from truthgap.simulate.monte_carlo import MAX_TRIALS, METHODS, MIN_TRIALS
from truthgap.simulate.repetitions import Batch, SamplingDesign, repeat
from truthgap.verify.studies.corrections import (
    CENTRAL_95,
    CorrectionMethod,
    best_statistic,
    truth_statistic,
)

MAX_ROWS = 10**6  # One experiment's errors are in memory at once.
MIN_REPETITIONS = 10  # Fewer say next to nothing of a score's standard error.
MAX_REPETITIONS = 10**7  # Every repetition's answers are in memory at once.
MAX_V_OVER_U = 0.999  # At 1, the truth's error would have to be infinite.

# For Gaussian errors, Sobol points have at most a fifth of the variance of as many plain trials in
# a correction's error, from the mean to the p95. Mixtures and far tails gain less.
_SOBOL_GAIN = 4
_SOBOL_LEVELS = (0.05, 0.95)
_MIN_TRIALS_FOR_SOBOL = 10**6  # Fewer plain trials are over before the replicates are set up.

# Two answers within this share of the real statistic are the same one, summed in another order.
_ROUNDING = 1e-9

_NO_ANSWER = Estimate(None, reason="the correction has no answer")
_NO_REAL_STATISTIC = Estimate(None, reason="the real error's statistic is zero, or does not exist")

Scores = dict[str, Estimate]
"""The scores of one correction of one statistic, under the names of `StudyRow`'s fields."""

CellRecord = tuple[str, str, dict[str, tuple[Any, ...]]]
"""A statistic's name, a correction's name and its scores, as plain values for a checkpoint."""


@dataclass(frozen=True, kw_only=True)
class StudyCell:
    """All that one cell's results depend on. `Study` describes the fields."""

    scenario: Scenario
    statistics: tuple[Statistic, ...]
    methods: tuple[CorrectionMethod, ...]
    seed: int
    trials: int
    method: str
    sample_size: int | None
    repetitions: int
    v_over_u: float | None
    assumed_marking: float
    autocorrelation: float
    visits: int
    between: float

    def __post_init__(self) -> None:
        vars(self).update(  # The class is frozen, so its fields cannot be assigned.
            trials=checks.integer("trials", self.trials, MIN_TRIALS, MAX_TRIALS),
            repetitions=checks.integer(
                "repetitions", self.repetitions, MIN_REPETITIONS, MAX_REPETITIONS
            ),
        )
        if self.method not in ("auto", *METHODS):
            raise InputError(f"method must be auto, {' or '.join(METHODS)}, not {self.method!r}")
        if self.sample_size is None:
            self._check_long_run()
        elif self.method == "sobol":
            raise InputError("an experiment's points are random, so sobol takes no sample_size")
        else:
            vars(self)["sample_size"] = checks.integer("sample_size", self.sample_size, 2, MAX_ROWS)
            checks.integer("sample_size times visits", self.n_rows, 2, MAX_ROWS)
            self.design.check(self.scenario)
        checks.number("assumed_marking", self.assumed_marking, 0)
        if self.v_over_u is not None:
            checks.number("v_over_u", self.v_over_u, 0, MAX_V_OVER_U)
            self._check_resizable()

    def _check_long_run(self) -> None:
        if self.design != SamplingDesign():
            raise InputError("autocorrelation, visits and between need a sample_size")
        for method in self.methods:
            if method.needs_sample:
                raise InputError(
                    f"the correction {method.name} works on a sample, so give a sample_size"
                )

    def _check_resizable(self) -> None:
        if own := self.scenario.user_models():
            raise InputError(f"v_over_u needs a formula, which {own[0]!r} lacks; sweep a factor")
        if self.scenario.map and self.scenario.map.distorts:
            raise InputError("v_over_u resizes marking and shift, not scale or rotation")
        if any(statistic.is_share for statistic in self.statistics):
            raise InputError("v_over_u needs statistics that are lengths, not within:R or beyond:R")
        if not truth_statistic(self.scenario, "median"):
            raise InputError("v_over_u needs a marking error or a shift to resize")

    @property
    def design(self) -> SamplingDesign:
        """How the rows of one experiment depend on each other."""
        return SamplingDesign(self.autocorrelation, self.visits, self.between)

    @property
    def n_rows(self) -> int:
        """The number of rows in one experiment, or 0 for a long run."""
        return (self.sample_size or 0) * self.design.visits

    @property
    def sampling(self) -> tuple[str, int]:
        """The method and the number of trials of a long run."""
        if self.method == "sobol":
            return "sobol", replicates.round_up(self.trials)
        if self.method == "auto" and self._gains_from_sobol():
            return "sobol", replicates.round_up(self.trials // _SOBOL_GAIN)
        return "random", self.trials

    def _gains_from_sobol(self) -> bool:
        scenario, (lowest, highest) = self.scenario, _SOBOL_LEVELS
        return (
            _MIN_TRIALS_FOR_SOBOL <= self.trials <= replicates.MAX_TRIALS
            and isinstance(scenario.real, Gaussian)
            and isinstance(scenario.marking, Gaussian | None)
            and not scenario.map_model
            and all(
                each.kind in ("mean", "rms")
                or (each.kind == "quantile" and lowest <= each.level <= highest)
                for each in self.statistics
            )
        )

    @property
    def total_trials(self) -> int:
        """The number of trials that the cell takes."""
        runs = 1 if self.v_over_u is None else len(self.statistics)
        if self.sample_size is None:
            _, trials = self.sampling
            return runs * trials
        return runs * self.n_rows * self.repetitions

    def checkpoint_key(self) -> str:
        """Return a hash that changes whenever the cell's results might."""
        methods = [(method.name, method.fingerprint) for method in self.methods]
        content = repr((__version__, plain({**vars(self), "methods": methods})))
        return hashlib.sha256(content.encode()).hexdigest()

    def run(self, threads: int = 1, heartbeat: Progress | None = None) -> list[CellRecord]:
        """Simulate the cell, and return a record for each statistic and correction.

        `heartbeat` is called now and then, and may raise to stop the work.
        """
        if self.v_over_u is None:
            runs = [(self.scenario, self.statistics)]
        else:  # v/u differs between statistics, so each has a scenario of its own.
            runs = [(self.scenario_for(statistic), (statistic,)) for statistic in self.statistics]
        run_one = self._run_long if self.sample_size is None else self._run_experiments

        records = []
        for scenario, statistics in runs:
            for statistic, method, scores in run_one(scenario, statistics, threads, heartbeat):
                values = {name: tuple(vars(score).values()) for name, score in scores.items()}
                records.append((statistic.name, method.name, values))
        return records

    def scenario_for(self, statistic: Statistic) -> Scenario:
        """Return the scenario that is simulated for a statistic, with `v_over_u` applied."""
        if self.v_over_u is None:
            return self.scenario
        return _resize_truth_error(self.scenario, statistic, self.v_over_u)

    def _assumed_scenario(self, scenario: Scenario) -> Scenario:
        """Return the scenario that the corrections are told of."""
        if not scenario.marking or self.assumed_marking == 1:
            return scenario
        return replace(scenario, marking=scenario.marking.scaled(self.assumed_marking))

    def _run_long(
        self,
        scenario: Scenario,
        statistics: Sequence[Statistic],
        threads: int,
        heartbeat: Progress | None,
    ) -> Iterator[tuple[Statistic, CorrectionMethod, Scores]]:
        """Correct the validation statistics of one long run."""
        sampling, trials = self.sampling
        run = simulate.run(
            scenario,
            trials=trials,
            # Unless plain counting was asked for, `run` samples a far tail by itself.
            method=None if (self.method, sampling) == ("auto", "random") else sampling,
            seed=self.seed,
            threads=threads,
            statistics=statistics,
            progress=heartbeat,
        )
        for each in statistics:
            is_unseen = each.kind == "quantile" and min(each.level, 1 - each.level) * trials < 1
            if is_unseen and (found := run.validation[each.name]).se is None:
                raise InputError(f"{trials:,} trials do not reach {each.name}: {found.reason}")
        # Each correction is tried at u and one standard error above it, which gives its slope.
        u = np.array([estimate.value or 0.0 for estimate in run.validation.values()])
        se = np.array([estimate.se or 0.0 for estimate in run.validation.values()])
        batch = Batch(np.column_stack([u, u + se]))
        assumed = self._assumed_scenario(scenario)
        answers = [method.apply(assumed, statistics, batch) for method in self.methods]

        for index, statistic in enumerate(statistics):
            name = statistic.name
            real, validation, impact = run.real[name], run.validation[name], run.impact[name]
            for method, answer in zip(self.methods, answers, strict=True):
                corrected, corrected_above = answer[index, 0]
                error = _relative_error(real, validation, impact, corrected, corrected_above)
                if sampling == "sobol":
                    error = _with_student_limits(error)
                yield statistic, method, {"real": real, "validation": validation, "error": error}

    def _run_experiments(
        self,
        scenario: Scenario,
        statistics: Sequence[Statistic],
        threads: int,
        heartbeat: Progress | None,
    ) -> Iterator[tuple[Statistic, CorrectionMethod, Scores]]:
        """Correct each of `repetitions` experiments of `sample_size` points."""
        assert self.sample_size is not None
        assumed = self._assumed_scenario(scenario)
        vector_methods = [method for method in self.methods if method.uses_vectors]
        batches = repeat(
            scenario,
            statistics,
            points=self.sample_size,
            repetitions=self.repetitions,
            design=self.design,
            vectors=bool(vector_methods),
            seed=self.seed,
            threads=threads,
        )

        # The vectors are too many to keep, so the methods that use them answer batch by batch.
        validation = []
        early_answers: dict[str, list[FloatArray]] = {method.name: [] for method in vector_methods}
        for batch in batches:
            validation.append(batch.values)
            for method in vector_methods:
                early_answers[method.name].append(method.apply(assumed, statistics, batch))
            if heartbeat:
                heartbeat(0, 1)

        # The formulas take one statistic at a time, while its values are in the processor's cache.
        for index, statistic in enumerate(statistics):
            real = best_statistic(Scenario(scenario.real, site=scenario.site), statistic)
            u = np.concatenate([values[index] for values in validation])
            for method in self.methods:
                if method.uses_vectors:
                    answers = np.hstack([each[index] for each in early_answers[method.name]])
                else:
                    (answers,) = method.apply(assumed, [statistic], Batch(u[np.newaxis]))
                scores = score_experiments(real.value, u, answers)
                yield statistic, method, _allow_for_noise_in(real, scores)


def _resize_truth_error(scenario: Scenario, statistic: Statistic, v_over_u: float) -> Scenario:
    """Return the scenario with its marking error and shift scaled to give this v/u."""

    def scaled(factor: float) -> Scenario:
        marking = scenario.marking.scaled(factor) if scenario.marking else None
        shift = MapError(np.multiply(factor, scenario.map.shift)) if scenario.map else None
        return replace(scenario, marking=marking, map=shift)

    def excess(factor: float) -> float:
        """Return how far the scaled v lies above its share of u."""
        u = analytic.validation_statistic(scaled(factor), statistic) or 0
        return factor * v - v_over_u * u

    if v_over_u == 0:
        return scaled(0)
    v = truth_statistic(scenario, statistic)
    # The first guess is the factor that would be right if u did not grow with it.
    upper = -excess(0) / v if v else 0.0
    if upper == 0:  # The truth's or the real statistic is zero or undefined, so no factor helps.
        return scenario
    while excess(upper) < 0:
        upper *= 2
    # About ten digits in any unit, which is far finer than the Monte Carlo error.
    return scaled(brentq(excess, 0, upper, xtol=math.ulp(upper) * 1e6))


# Scores -------------------------------------------------------------------------------------------


def _relative_error(
    real: Estimate, validation: Estimate, impact: Estimate, corrected: float, corrected_above: float
) -> Estimate:
    """Return corrected / real - 1 for a long run, with its standard error by the delta method.

    `corrected_above` is the answer to a validation statistic one standard error higher.
    """
    if not real.value or validation.value is None:
        return _NO_REAL_STATISTIC
    if not math.isfinite(corrected):
        return _NO_ANSWER
    ratio = float(corrected / real.value)
    has_slope = math.isfinite(corrected_above)
    if real.se is None or validation.se is None or impact.se is None or not has_slope:
        return Estimate(ratio - 1, reason=impact.reason or "at the edge of its domain")

    slope = (corrected_above - corrected) / validation.se if validation.se else 0.0
    # The two statistics come from the same trials. The impact is their difference, so its
    # standard error gives their covariance.
    covariance = (real.se**2 + validation.se**2 - impact.se**2) / 2
    variance = (
        (slope * validation.se) ** 2 - 2 * slope * ratio * covariance + (ratio * real.se) ** 2
    )
    return Estimate.normal(ratio - 1, math.sqrt(max(variance, 0)) / real.value)


def _with_student_limits(error: Estimate) -> Estimate:
    """Widen the interval for a standard error that comes from a few Sobol replicates."""
    if error.value is None or error.se is None:
        return error
    return Estimate.symmetric(error.value, error.se, replicates.CRITICAL_VALUE)


def score_experiments(real: float | None, uncorrected: FloatArray, answers: FloatArray) -> Scores:
    """Score `answers[(value, low, high), repetition]` against the exact real statistic."""
    if not real:
        unscored = dict.fromkeys(("bias", "noise", "rmse"), _NO_REAL_STATISTIC)
        return {"real": Estimate(real), **unscored}
    values, limits = answers[0], answers[1:]
    answered, worse, total, squares, cubes, fourth_powers = _sum_errors(values, uncorrected, real)
    scores = {
        "real": Estimate.normal(real, 0),
        "bias": _mean_from_sums(total, squares, answered),
        "noise": _standard_deviation(total, squares, cubes, fourth_powers, answered),
        "rmse": _root_mean_square(squares, fourth_powers, answered),
        "no_answer": Estimate.share(len(values) - answered, len(values)),
        "worse_than_none": Estimate.share(worse, len(values)),
    }
    if np.isnan(limits).all():  # The correction gives no intervals.
        return scores

    low, high = limits
    widths = (high - low) / real
    finite = widths[np.isfinite(widths)]
    return scores | {
        "coverage": share_true((low <= real) & (real <= high)),
        "unbounded": share_true(np.isinf(widths)),
        "width": _mean_from_sums(finite.sum(), finite @ finite, len(finite)),
        "sampling_range": central_range(values[np.isfinite(values)] / real),
    }


def _allow_for_noise_in(real: Estimate, scores: Scores) -> Scores:
    """Widen the bias's interval by the standard error of a real statistic that was simulated."""
    bias = scores["bias"]
    if real.se == 0 or not real.value or bias.value is None or bias.se is None:
        return scores
    if real.se is None:
        return scores | {"real": real, "bias": Estimate(bias.value, reason=real.reason)}
    se = math.hypot(bias.se, (1 + bias.value) * real.se / real.value)
    return scores | {"real": real, "bias": Estimate.normal(bias.value, se)}


@summing
def _sum_errors(
    values: FloatArray, uncorrected: FloatArray, real: float
) -> tuple[int, int, float, float, float, float]:
    """Count and sum the answers in one pass.

    Return how many there are, how many are further off than the uncorrected statistic, and the sums
    of their relative errors to the powers 1 to 4.
    """
    answered = worse = 0
    total = squares = cubes = fourth_powers = 0.0
    for i in range(len(values)):
        finite = abs(values[i]) < math.inf
        answered += finite
        worse += abs(values[i] - real) > abs(uncorrected[i] - real) + _ROUNDING * real
        error = (values[i] - real) / real if finite else 0.0
        total += error
        squares += error**2
        cubes += error**3
        fourth_powers += error**4
    return answered, worse, total, squares, cubes, fourth_powers


def _mean_from_sums(total: float, squares: float, count: int) -> Estimate:
    if count < 2:
        return _NO_ANSWER
    variance = max(squares - total**2 / count, 0) / (count - 1)
    return Estimate.normal(total / count, math.sqrt(variance / count))


def _standard_deviation(
    total: float, squares: float, cubes: float, fourth_powers: float, count: int
) -> Estimate:
    """Return the rms of the errors about their mean, so that bias^2 + noise^2 = RMSE^2."""
    if count < 2:
        return _NO_ANSWER
    mean = total / count
    central_squares = max(squares - mean * total, 0)
    central_fourth = fourth_powers - 4 * mean * cubes + 6 * mean**2 * squares - 3 * mean**3 * total
    return _root_mean_square(central_squares, central_fourth, count)


def _root_mean_square(squares: float, fourth_powers: float, count: int) -> Estimate:
    """Return the RMSE, with limits as symmetric as those of the other scores."""
    root = _mean_from_sums(squares, fourth_powers, count).sqrt()
    if root.value is None or root.se is None:
        return _NO_ANSWER
    return Estimate.normal(root.value, root.se)


def share_true(flags: NDArray[np.bool_]) -> Estimate:
    """Return the share of the flags that are set, with its interval."""
    return Estimate.share(int(np.count_nonzero(flags)), len(flags))


def central_range(values: FloatArray) -> Estimate:
    """Return the width that holds the central 95% of the answers, as an ideal interval would."""
    if len(values) < 2:
        return _NO_ANSWER
    # A quantile's standard error is half the distance between the quantiles that lie one binomial
    # standard error of its level to either side.
    tail = CENTRAL_95[0]
    step = min(math.sqrt(tail * (1 - tail) / len(values)), tail)
    levels = np.add.outer([-step, 0, step], CENTRAL_95).clip(0, 1)
    below, (low, high), above = np.quantile(values, levels)
    return Estimate.normal(high - low, math.hypot(*(above - below)) / 2)
