"""The corrections that a study can try: the built-in ones, and a user's own functions.

A correction is given the `assumed` scenario, which is the simulated one but for a marking error
that may be misjudged on purpose. To add a built-in correction, add an entry to `BUILT_IN`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from truthgap import analytic, evaluate, simulate
from truthgap.analytic import paper
from truthgap.analytic.correction import corrector
from truthgap.model import (
    Distribution,
    Estimate,
    FloatArray,
    Gaussian,
    InputError,
    MapError,
    Scenario,
    Site,
    Statistic,
)
from truthgap.model.user_code import FileFunction, fingerprint, name_of
from truthgap.simulate.repetitions import Batch

CENTRAL_95 = (0.025, 0.975)  # the quantile levels that hold the central 95%
BOOTSTRAP_RESAMPLES = 1000  # the customary number for a percentile interval
MAX_BOOTSTRAP_DRAWS = 10**8  # A large sample gets fewer resamples, so that they fit in memory.
# The trials that stand in for a formula. They give a Gaussian's mean, median and p95 to 0.04%.
_STAND_IN_TRIALS = 2**22


@dataclass(frozen=True, eq=False)
class Observation:
    """What your own correction is given: a validation statistic, and the truth's error as assumed.

    The correction returns the real statistic as a number or an `Estimate`, whose interval is then
    scored too. Returning None, or raising `InputError`, means that it has no answer.

    Attributes
    ----------
    statistic : str
        The statistic's name, such as "p95".
    value : float
        That statistic of the validation error.
    marking : Distribution or None
        The marking error, multiplied by the study's `assumed_marking`.
    map : MapError or None
        The map's error.
    site : Site or None
        Where the true positions lie.
    errors : array of shape (n, d), or None
        This experiment's validation error vectors, in a study with a sample size.
    """

    statistic: str
    value: float
    marking: Distribution | None
    map: MapError | None
    site: Site | None
    errors: FloatArray | None


UserCorrection = Callable[[Observation], float | Estimate | None]


@dataclass(frozen=True)
class CorrectionMethod:
    """A correction in the one form that a cell uses, whether it is built in or a user's.

    Attributes
    ----------
    name : str
        Its name in the results.
    apply : callable
        ``apply(assumed, statistics, batch)`` returns the answers as an array indexed by
        [statistic, (value, low, high), repetition], with NaN for no answer. A correction without
        intervals may leave out `low` and `high`.
    uses_vectors : bool
        Whether it is given the error vectors, where a cell has them, as well as their statistics.
    needs_sample : bool
        Whether it cannot do without them.
    fingerprint : str
        Changes whenever a user's code does, so that a checkpoint's old answers are not reused.
    """

    name: str
    apply: Callable[[Scenario, Sequence[Statistic], Batch], FloatArray]
    uses_vectors: bool = False
    needs_sample: bool = False
    fingerprint: str = ""


def find_method(correction: str | UserCorrection) -> CorrectionMethod:
    """Return the method for a built-in correction's name, or for a user's function."""
    if callable(correction):
        return _user_method(correction)
    if not isinstance(correction, str) or correction.lower() not in BUILT_IN:
        raise InputError(
            f"unknown correction {correction!r}: use {', '.join(BUILT_IN)}, "
            "or a function of your own as FILE.py:NAME"
        )
    return BUILT_IN[correction.lower()]


def value_and_limits(answer: float | Estimate | None) -> tuple[float, float, float]:
    """Return an answer as (value, low, high), with NaN for what it lacks."""
    if answer is None:
        return math.nan, math.nan, math.nan
    if not isinstance(answer, Estimate):
        return float(answer), math.nan, math.nan
    value = math.nan if answer.value is None else answer.value
    return value, answer.low, answer.high


# Built-in formulas, which need only the validation statistic u ------------------------------------


def _no_correction(assumed: Scenario, statistic: Statistic, u: FloatArray) -> FloatArray:
    return u


def _paper_correction(assumed: Scenario, statistic: Statistic, u: FloatArray) -> FloatArray:
    """Apply the paper's algorithms.

    They are applied even where `paper.why_not_applicable` objects, as to a map with a scale error,
    because a study is there to measure how wrong they are outside their assumptions.
    """
    if statistic.is_share:
        raise InputError("the paper corrects lengths, not shares")
    marking, shift = _marking_and_shift(assumed, statistic)
    return paper.both_algorithms(u, marking, shift, statistic.name)


def _rice_correction(assumed: Scenario, statistic: Statistic, u: FloatArray) -> FloatArray:
    """Invert the Rice distribution: the paper's assumptions, without its fitted curve."""
    marking, shift = _marking_and_shift(assumed, statistic)
    isotropic = Gaussian.from_statistic(statistic.name, marking)
    result = analytic.correct(u, statistic=statistic.name, marking=isotropic, shift_length=shift)
    return np.asarray(result.real.filled())


def _exact_correction(assumed: Scenario, statistic: Statistic, u: FloatArray) -> FloatArray:
    """Solve for the real error's size, knowing everything else about the scenario."""
    return _cached_corrector(assumed)(statistic, u)


_cached_corrector = lru_cache(8)(corrector)  # A cell's statistics share one.


def _marking_and_shift(assumed: Scenario, statistic: Statistic) -> tuple[float, float]:
    """Return the v of Algorithm 1 and the v of Algorithm 2."""
    site = assumed.site
    marking = _marking_statistic(assumed.marking, site, statistic) if assumed.marking else 0.0
    shift = _equivalent_shift(assumed.map, site) if assumed.map else 0.0
    return marking, shift


@lru_cache(32)  # Neighbouring cells often share their truth's error.
def _marking_statistic(marking: Distribution, site: Site | None, statistic: Statistic) -> float:
    return best_statistic(Scenario(marking, site=site), statistic).value or 0.0


@lru_cache(32)
def _equivalent_shift(map: MapError, site: Site | None) -> float:
    """Return the rms length of a map error over the site. For a pure shift, that is its length."""
    perfect_system = Scenario(Gaussian(0, dim=map.dim), map=map, site=site)
    rms = best_statistic(perfect_system, Statistic.parse("rms")).value
    if rms is None:
        raise InputError("the map error has no rms to stand for a shift")
    return rms


@lru_cache(32)
def best_statistic(scenario: Scenario, statistic: Statistic) -> Estimate:
    """Return a statistic of the validation error: exact, or simulated where no formula gives it."""
    try:
        value = analytic.validation_statistic(scenario, statistic)
    except analytic.NoFormulaError:
        # Any seed that a study is unlikely to have, so that these trials are not the cell's own.
        run = simulate.run(
            scenario, trials=_STAND_IN_TRIALS, seed=2**63, threads=1, statistics=[statistic]
        )
        return run.validation[statistic.name]
    return Estimate(None) if value is None else Estimate.normal(value, 0)


def truth_statistic(scenario: Scenario, statistic: Statistic | str) -> float:
    """Return a statistic of the truth's whole error: the validation error of a perfect system."""
    perfect_system = replace(scenario, real=Gaussian(0, dim=scenario.dim), marking_correlation=0.0)
    return analytic.validation_statistic(perfect_system, statistic) or 0.0


def _apply_formula(
    formula: Callable[[Scenario, Statistic, FloatArray], FloatArray],
    assumed: Scenario,
    statistics: Sequence[Statistic],
    batch: Batch,
) -> FloatArray:
    """Apply a formula to one statistic at a time, in all the repetitions at once."""
    answers = np.empty_like(batch.values)
    for index, statistic in enumerate(statistics):
        try:
            answers[index] = formula(assumed, statistic, batch.values[index])
        except (InputError, analytic.NoFormulaError):  # It has no answer for this statistic.
            answers[index] = np.nan
    return answers[:, np.newaxis]


# Built-in corrections that need each experiment's error vectors -----------------------------------


def _apply_evaluate(assumed: Scenario, statistics: Sequence[Statistic], batch: Batch) -> FloatArray:
    """Score each experiment with `evaluate.positions`, which knows nothing of the real error.

    That function removes a known map error exactly, so here it is subtracted beforehand.
    """
    assert batch.vectors is not None
    assert batch.map is not None
    if assumed.map_model:
        raise InputError("the correction evaluate cannot take out a map error that is a model")
    experiments = batch.vectors - batch.map
    point_id = np.arange(experiments.shape[1]) // batch.visits

    answers = np.empty((len(statistics), 3, len(experiments)))
    for repetition, errors in enumerate(experiments):
        result = evaluate.positions(
            evaluate.Errors(errors, point=point_id, mark=point_id),  # Each point is marked once.
            marking=assumed.marking,
            statistics=statistics,
        )
        estimates = result.real or result.validation
        answers[:, :, repetition] = [value_and_limits(each) for each in estimates.values()]
    return answers


def _apply_bootstrap(
    assumed: Scenario, statistics: Sequence[Statistic], batch: Batch
) -> FloatArray:
    """Correct nothing, and add an ordinary bootstrap's percentile interval, as a baseline."""
    assert batch.vectors is not None
    n_rows = batch.vectors.shape[1]
    n_resamples = min(BOOTSTRAP_RESAMPLES, MAX_BOOTSTRAP_DRAWS // n_rows)
    # Sorted indices into a sorted sample give sorted resamples. One set serves every experiment.
    indices = np.random.default_rng(0).integers(n_rows, size=(n_resamples, n_rows), dtype=np.int32)
    indices.sort()

    answers = np.empty((len(statistics), 3, len(batch.vectors)))
    answers[:, 0] = batch.values
    for repetition, norms in enumerate(np.sort(np.linalg.norm(batch.vectors, axis=-1))):
        resamples = norms[indices]
        values = [statistic.of_sorted(resamples) for statistic in statistics]
        answers[:, 1:, repetition] = np.quantile(values, CENTRAL_95, axis=1).T
    return answers


BUILT_IN = {
    method.name: method
    for method in (
        CorrectionMethod("none", partial(_apply_formula, _no_correction)),
        CorrectionMethod("paper", partial(_apply_formula, _paper_correction)),
        CorrectionMethod("rice", partial(_apply_formula, _rice_correction)),
        CorrectionMethod("exact", partial(_apply_formula, _exact_correction)),
        CorrectionMethod("evaluate", _apply_evaluate, uses_vectors=True, needs_sample=True),
        CorrectionMethod("bootstrap", _apply_bootstrap, uses_vectors=True, needs_sample=True),
    )
}

# A user's own function ----------------------------------------------------------------------------


def _user_method(function: UserCorrection) -> CorrectionMethod:
    if isinstance(function, FileFunction):
        function.load()  # A faulty file is refused before any work.
    name = name_of(function)
    apply = partial(_apply_user_function, function, name)
    return CorrectionMethod(name, apply, uses_vectors=True, fingerprint=fingerprint(function))


def _apply_user_function(
    function: UserCorrection,
    name: str,
    assumed: Scenario,
    statistics: Sequence[Statistic],
    batch: Batch,
) -> FloatArray:
    """Call the function once for each statistic of each repetition."""
    answers = np.full((len(statistics), 3, batch.values.shape[1]), np.nan)
    for (index, repetition), value in np.ndenumerate(batch.values):
        # A copy, since the function may change it.
        errors = None if batch.vectors is None else batch.vectors[repetition].copy()
        observation = Observation(
            statistics[index].name, float(value), assumed.marking, assumed.map, assumed.site, errors
        )
        try:
            answers[index, :, repetition] = value_and_limits(function(observation))
        except InputError:
            pass  # This is how the library's formulas say that they have no answer.
        except Exception as error:
            raise InputError(
                f"the correction {name} raised {type(error).__name__}: {error}"
            ) from error
    return answers
