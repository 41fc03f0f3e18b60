"""`verify.agreement`: one scenario's simulated statistics beside the predicted ones."""

from collections.abc import Iterable
from dataclasses import dataclass

from truthgap import analytic, simulate
from truthgap._threads import Progress
from truthgap.model import DEFAULT_STATISTICS, ByStatistic, Estimate, Scenario, Statistic, Table
from truthgap.model.results import format_number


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
    predicted : analytic.Prediction or None
        The exact statistics, or None if no formula covers the scenario.
    standard_errors_apart : dict of ByStatistic
        Under "real", "validation" and "impact", each simulated statistic less the predicted one,
        in standard errors. An entry is None if either is undefined or there is no noise. The dict
        is empty if nothing is predicted.
    reason : str or None
        Why nothing is predicted.
    """

    predicted: analytic.Prediction | None
    standard_errors_apart: dict[str, ByStatistic[float | None]]
    reason: str | None = None

    def tables(self) -> list[Table]:
        """Return the two side by side, or the simulation alone and why it has no prediction."""
        (simulation,) = super().tables()
        if self.predicted is None:
            return [simulation, Table("", (), (), [f"Nothing is predicted: {self.reason}"])]

        rows, digits = [], 9 if self.method == "sobol" else 6
        for error, gaps in self.standard_errors_apart.items():
            simulated, predicted = getattr(self, error), getattr(self.predicted, error)
            for name, gap in gaps.items():
                exact = predicted[name]
                predicted_text = None if exact is None else format_number(exact, digits)
                gap_text = None if gap is None else f"{gap:+.1f}"
                rows.append((error, name, simulated[name], predicted_text, gap_text))
        columns = ("error", "statistic", "simulated", "predicted", "standard errors apart")
        return [Table(simulation.title, columns, rows, simulation.notes)]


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
    try:
        prediction = analytic.predict(scenario, statistics=wanted)
    except analytic.NoFormulaError as why:
        return Agreement(**vars(summary), predicted=None, standard_errors_apart={}, reason=str(why))

    gaps = {}
    for error in ("real", "validation", "impact"):
        simulated, predicted = getattr(summary, error), getattr(prediction, error)
        gaps[error] = ByStatistic(
            {name: _standard_errors_apart(simulated[name], predicted[name]) for name in simulated}
        )
    return Agreement(**vars(summary), predicted=prediction, standard_errors_apart=gaps)


def _standard_errors_apart(simulated: Estimate, predicted: float | None) -> float | None:
    if simulated.value is None or predicted is None or not simulated.se:
        return None
    return (simulated.value - predicted) / simulated.se
