"""`verify.agreement`: one scenario's simulated statistics beside the predicted ones."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from truthgap import analytic, simulate
from truthgap._threads import Progress
from truthgap.model import DEFAULT_STATISTICS, ByStatistic, Estimate, Scenario, Statistic, Table
from truthgap.model.results import format_number

_ERRORS = ("real", "validation", "impact")


@dataclass(frozen=True, repr=False, kw_only=True)
class Agreement(simulate.Summary):
    """A simulation, its prediction, and how far apart they are.

    Attributes
    ----------
    real, validation, impact : ByStatistic of Estimate
        The simulated statistics, as `simulate.run` gives them.
    trials, seed : int
        The size and the seed of the simulation.
    quantile_method : str
        The definition of the simulated quantiles, by NumPy's name for it.
    method, precision, precision_missed, importance_sampled
        As in `simulate.Summary`.
    predicted : analytic.Prediction or None
        The exact statistics, or None if no formula covers the scenario.
    standard_errors_apart : dict of ByStatistic
        Under "real", "validation" and "impact", each simulated statistic less the predicted one,
        in standard errors. An entry is None if either is undefined or there is no noise. An error
        that no formula covers is left out.
    reason : str or None
        Why `predicted` is None.
    predicted_real : ByStatistic or None
        The real error's exact statistics, which may have a formula where the truth's error has not.
    """

    predicted: analytic.Prediction | None
    standard_errors_apart: dict[str, ByStatistic[float | None]]
    reason: str | None = None
    predicted_real: ByStatistic[float | None] | None = None

    def tables(self) -> list[Table]:
        """Return the two side by side, and why any error has no prediction."""
        (simulation,) = super().tables()
        rows = [row for error in _ERRORS for row in self._rows_of(error)]
        columns = ("error", "statistic", "simulated", "predicted", "standard errors apart")
        notes = list(simulation.notes)
        if self.predicted is None:
            of_what = "" if self.predicted_real is None else " for the validation error"
            notes.append(f"Nothing is predicted{of_what}: {self.reason}.")
        return [Table(simulation.title, columns, rows, notes)]

    def _rows_of(self, error: str) -> Iterator[tuple[str, str, Estimate, str | None, str | None]]:
        gaps = self.standard_errors_apart.get(error)
        digits = 9 if self.method == "sobol" or self.importance_sampled else 6
        for name, simulated in getattr(self, error).items():
            if gaps is None:
                yield error, name, simulated, "no formula", None
                continue
            predicted: Any = getattr(self.predicted, error, self.predicted_real)
            exact, gap = predicted[name], gaps[name]
            exact_text = None if exact is None else format_number(exact, digits)
            yield error, name, simulated, exact_text, None if gap is None else f"{gap:+.1f}"


def agreement(
    scenario: Scenario,
    *,
    trials: int | None = None,
    precision: float | None = None,
    method: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    statistics: str | Iterable[str | Statistic] = DEFAULT_STATISTICS,
    progress: Progress | None = None,
) -> Agreement:
    """Run `simulate.run` and `analytic.predict` on one scenario, and set them side by side.

    Parameters
    ----------
    scenario : Scenario
        The real error and the ground truth's errors.
    trials, precision, method : optional
        How many errors to simulate and how, as in `simulate.run`.
    seed : int, default 0
        The seed of the simulation.
    threads : int, optional
        The threads to simulate on, by default all cores. It changes only the speed.
    statistics : str or iterable of str or Statistic, optional
        The statistics to compare, such as "mean,p95". The default is that of `simulate.run`.
    progress : callable, optional
        Is called with the work done and its total, as the simulation runs.

    Returns
    -------
    Agreement
        If no formula covers the scenario, it holds the simulation and the reason.

    Examples
    --------
    >>> from truthgap import Gaussian
    >>> result = agreement(Scenario(Gaussian(3), marking=Gaussian(4)), trials=100_000)
    >>> round(result.predicted.validation["mean"], 3)
    6.267
    >>> abs(result.standard_errors_apart["validation"]["mean"]) < 4
    True
    """
    wanted = Statistic.parse_all(statistics)
    summary = simulate.run(
        scenario,
        trials=trials,
        precision=precision,
        method=method,
        seed=seed,
        threads=threads,
        statistics=wanted,
        progress=progress,
    )
    prediction, reason, exact = None, None, {}
    try:
        prediction = analytic.predict(scenario, statistics=wanted)
        exact = {error: getattr(prediction, error) for error in _ERRORS}
    except analytic.NoFormulaError as why:
        reason = why.args[0]
        with suppress(analytic.NoFormulaError):
            exact["real"] = analytic.predict(Scenario(scenario.real), statistics=wanted).real

    gaps = {}
    for error, predicted in exact.items():
        simulated = getattr(summary, error)
        gaps[error] = ByStatistic(
            {name: _standard_errors_apart(simulated[name], predicted[name]) for name in simulated}
        )
    return Agreement(
        **vars(summary),
        predicted=prediction,
        standard_errors_apart=gaps,
        reason=reason,
        predicted_real=exact.get("real"),
    )


def _standard_errors_apart(simulated: Estimate, predicted: float | None) -> float | None:
    if simulated.value is None or predicted is None or not simulated.se:
        return None
    return (simulated.value - predicted) / simulated.se
