"""A scenario's statistics without sampling, to six digits or better."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from truthgap.model import (
    DEFAULT_STATISTICS,
    ByStatistic,
    Part,
    Result,
    Scenario,
    Statistic,
    Table,
)
from truthgap.model.scenario import check_scenario

if TYPE_CHECKING:
    from truthgap.analytic.mixture import MixtureNorm

MOMENT_ORDERS = {"mean": 1, "rms": 2}  # the moment that must exist for each of these statistics
_TAIL_TOLERANCE = 1e-8  # relative to the tail's size, which leaves a margin on the six digits
_USUAL_TAIL = 0.04  # Statistics whose tails are no smaller, such as p95, share one set of nodes.
# Nodes are placed for no smaller a share beyond R. A float near 1 cannot hold the digits of less
# than the first, and the second bounds the work.
_SMALLEST_TAILS = {"within": 1e-8, "beyond": 1e-50}
_NEAR_1 = 1 - 1e-6  # Up to here, a share keeps ten digits of its tail.

Sources = Sequence[Sequence[Part]]  # errors that add up, each a mixture of parts


@dataclass(frozen=True, repr=False)
class Prediction(Result):
    """A scenario's exact statistics. One whose moment does not exist is None.

    Attributes
    ----------
    real : mapping
        Each statistic of the real error, by name.
    validation : mapping
        Each statistic of the error that is measured against the imperfect truth.
    impact : mapping
        `validation` minus `real`.
    notes : tuple of str
        Why a statistic is None.
    """

    real: ByStatistic[float | None]
    validation: ByStatistic[float | None]
    impact: ByStatistic[float | None]
    notes: tuple[str, ...] = ()

    def tables(self) -> list[Table]:
        """Return the table that is printed, with a row for each statistic."""
        columns = (self.real, self.validation, self.impact)
        return [
            Table(
                "Predicted errors",
                ("statistic", "real", "validation", "impact"),
                [(name, *(column[name] for column in columns)) for name in self.real],
                [f"Note: {note}." for note in self.notes],
            )
        ]


def predict(
    scenario: Scenario, *, statistics: str | Iterable[str | Statistic] = DEFAULT_STATISTICS
) -> Prediction:
    """Compute the statistics that `simulate.run` tends to with ever more trials.

    Parameters
    ----------
    scenario : Scenario
        The real error and the truth's errors.
    statistics : str or iterable, optional
        Any of `mean`, `rms`, `median`, `pNN`, `within:R` and `beyond:R`.

    Returns
    -------
    Prediction
        Each statistic of the real and of the validation error, and their difference.

    Raises
    ------
    NoFormulaError
        If the scenario has a `PerAxis` or `Custom` error, or too many combinations to sum.
        docs/exact.md has the limits.

    Examples
    --------
    >>> from truthgap import Gaussian
    >>> scenario = Scenario(Gaussian(4), marking=Gaussian(3))
    >>> prediction = predict(scenario, statistics="mean,p95")
    >>> round(prediction.real["mean"], 3), round(prediction.validation["mean"], 3)
    (5.013, 6.267)
    """
    wanted = Statistic.parse_all(statistics)
    validation = _compute_statistics(_validation_sources(scenario), wanted)
    real = validation  # against a perfect truth
    if scenario.marking or scenario.map:
        real = _compute_statistics([scenario.real.parts()], wanted)
    impact: dict[str, float | None] = {}
    for name in validation:
        before, after = real[name], validation[name]
        impact[name] = None if before is None or after is None else after - before
    # Next to 1, two shares differ in their last digits alone, so the difference is their tails'.
    full = [each for each in wanted if each.kind == "within" and (real[each.name] or 0) > _NEAR_1]
    if full and real is not validation:
        tails = [Statistic.parse(each.name.replace("within", "beyond")) for each in full]
        of_tails = predict(scenario, statistics=tails).impact
        impact |= {a.name: -(of_tails[b.name] or 0.0) for a, b in zip(full, tails, strict=True)}
    reasons = (
        scenario.missing_moment(MOMENT_ORDERS[name], validation=of_validation)
        for of_validation, values in ((False, real), (True, validation))
        for name, value in values.items()
        if value is None
    )
    notes = tuple(reason for reason in dict.fromkeys(reasons) if reason)
    return Prediction(ByStatistic(real), ByStatistic(validation), ByStatistic(impact), notes)


def validation_statistic(scenario: Scenario, statistic: str | Statistic) -> float | None:
    """Compute `predict(scenario).validation[statistic]` alone, for searches and parameter studies.

    Parameters
    ----------
    scenario : Scenario
        The real error and the truth's errors.
    statistic : str or Statistic
        `mean`, `rms`, `median`, `pNN`, `within:R` or `beyond:R`.

    Returns
    -------
    float or None
        None for a mean or an rms that does not exist, because the tails are too heavy.

    Examples
    --------
    >>> from truthgap import Gaussian
    >>> round(validation_statistic(Scenario(Gaussian(4), marking=Gaussian(3)), "p95"), 3)
    12.239
    """
    wanted = Statistic.parse(statistic)
    return _compute_statistics(_validation_sources(scenario), [wanted])[wanted.name]


def statistic_by_size(scenario: Scenario) -> Callable[[Statistic, float], float | None]:
    """Return `validation_statistic` as a function of the factor that scales the real error.

    This is quicker than building a scenario for each size.
    """
    from truthgap.analytic.mixture import GrowingGaussian  # loads Numba

    real, *truth = sources = _sources(scenario)

    def sources_at(size: float) -> Sources:
        scaled = [part.mapped(size * np.eye(scenario.dim), np.zeros(scenario.dim)) for part in real]
        return _make_independent([scaled, *truth], scenario.marking_correlation)

    shortcut = None
    if all(map(_is_gaussian, sources)):
        shortcut = GrowingGaussian(real[0], [part for (part,) in sources_at(0.0)])

    def statistic_at(statistic: Statistic, size: float) -> float | None:
        value = shortcut.statistic(statistic, size) if shortcut else math.nan
        if math.isnan(value):
            return _compute_statistics(sources_at(size), [statistic])[statistic.name]
        return value

    return statistic_at


def _is_gaussian(parts: Sequence[Part]) -> bool:
    first, *others = parts
    return not (others or first.uniform) and first.df == math.inf and len(first.centres) == 1


def _validation_sources(scenario: Scenario) -> Sources:
    """Return the independent errors whose sum is the validation error."""
    check_scenario(scenario)
    return _make_independent(_sources(scenario), scenario.marking_correlation)


def _sources(scenario: Scenario) -> Sources:
    """Return the real error, and then the marking and map errors that the scenario has."""
    sources = [scenario.real.parts()]
    if scenario.marking:
        sources.append(scenario.marking_parts())
    if scenario.map:
        sources.append(scenario.map_parts())
    return sources


def _make_independent(sources: Sources, correlation: float) -> Sources:
    """Move the part of the marking error that follows the real error over to the real error."""
    if not correlation:
        return sources
    (real,), (marking,), *rest = sources
    own = math.sqrt((1 - correlation) * (1 + correlation))
    return [
        (Part(1.0, real.centres, real.factor + correlation * marking.factor),),
        (Part(1.0, marking.centres, own * marking.factor),),
        *rest,
    ]


def _compute_statistics(sources: Sources, wanted: Sequence[Statistic]) -> dict[str, float | None]:
    """Compute the statistics of the norm of a sum of independent errors."""
    from truthgap.analytic.mixture import expand_sum  # loads Numba

    df = min([part.df for parts in sources for part in parts])
    values: dict[str, float | None] = {}
    mixtures: dict[float, MixtureNorm] = {}

    def resolving(tail: float) -> "MixtureNorm":
        if tail not in mixtures:
            mixtures[tail] = expand_sum(sources, _TAIL_TOLERANCE * tail)
        return mixtures[tail]

    for statistic in wanted:
        if df <= MOMENT_ORDERS.get(statistic.kind, 0):
            values[statistic.name] = None
        elif statistic.kind == "rms":
            values[statistic.name] = _rms(sources)
        elif statistic.is_share and _needs_nodes(sources):
            values[statistic.name] = _share_on_nodes(resolving, statistic)
        else:
            tail = _USUAL_TAIL
            if statistic.kind == "quantile":
                tail = min(tail, statistic.level, 1 - statistic.level)
            values[statistic.name] = float(resolving(tail).statistic(statistic))
    return values


def _needs_nodes(sources: Sources) -> bool:
    """Return whether the sum is only approximately a finite mixture of Gaussians."""
    return any(part.uniform or part.df < math.inf for parts in sources for part in parts)


def _share_on_nodes(resolving: Callable[[float], "MixtureNorm"], statistic: Statistic) -> float:
    """Compute a share, on ever finer nodes until they resolve the tail that they find."""
    tail, smallest = _USUAL_TAIL, _SMALLEST_TAILS[statistic.kind]
    while True:
        share = float(resolving(tail).statistic(statistic))
        beyond = share if statistic.kind == "beyond" else 1 - share
        if beyond >= tail / 10:  # The tolerance has the margin for this.
            return share
        if tail == smallest:
            return 0.0 if statistic.kind == "beyond" else share
        tail = max(beyond, _TAIL_TOLERANCE * tail, smallest)


def _rms(sources: Sources) -> float:
    """Compute the rms in closed form: the means of independent errors add, and their variances."""
    bias, variance = np.zeros(sources[0][0].centres.shape[1]), 0.0
    for parts in sources:
        mean = sum(part.weight * part.middles.mean(axis=0) for part in parts)
        bias += mean
        for part in parts:
            between = np.square(part.middles - mean).sum() / len(part.centres)
            variance += part.weight * (between + part.noise_variance)
    return math.sqrt(variance + bias @ bias)
