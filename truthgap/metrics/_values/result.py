"""The result of scoring values."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from truthgap.metrics._values.point import PointErrors
from truthgap.model import Estimate, FloatArray, Result, Table

_LABELS = {
    "mse": "MSE",
    "rmse": "RMSE",
    "mae": "mean absolute error",
    "median_ae": "median absolute error",
    "bias": "bias (truth - estimate)",
    "mape": "MAPE (%)",
    "msle": "MSLE",
    "windowed_mse": "windowed MSE",
    "corrected_mse": "corrected MSE",
    "corrected_rmse": "corrected RMSE",
}


@dataclass(frozen=True, repr=False, kw_only=True)
class Values(Result, PointErrors):
    """If a delay was removed the figures are those after it, and `with_delay` has those before.

    A figure that was not asked for is None. `n_missing` counts the rows that lack a value.
    """

    n_missing: int
    delay: Estimate | None
    delay_unit: str
    rate: float | None
    with_delay: PointErrors | None
    windowed_mse: Estimate | None
    corrected_mse: Estimate | None
    corrected_rmse: Estimate | None
    reference_sigma: float | None
    msle_offset: float
    confidence: float | None
    steps: tuple[str, ...]
    _series: tuple[FloatArray, FloatArray, FloatArray] = field(compare=False)

    @property
    def series(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The reference, the reference as scored (moved by the delay), and the estimate."""
        return self._series

    def tables(self) -> list[Table]:
        columns: dict[str, PointErrors] = {"value": self}
        if self.with_delay:
            columns = {"delay removed": self, "as logged": self.with_delay}
        rows = [
            (label, *(getattr(column, name, None) for column in columns.values()))
            for name, label in _LABELS.items()
            if getattr(self, name)
        ]
        table = Table(f"Values: {self.n:,} rows", ("figure", *columns), rows, list(self._notes()))
        return [table, Table("What was done", (), (), self.steps)] if self.steps else [table]

    def _notes(self) -> Iterator[str]:
        if self.confidence:
            yield f"In brackets: {100 * self.confidence:g}% intervals."
        if self.delay and self.delay.value is not None:
            yield f"Delay, positive if the estimate is late: {self.delay} {self.delay_unit}."
        if self.zero_references:
            yield f"Rows left out of MAPE, as their reference is 0: {self.zero_references:,}."
        figures = (getattr(self, name) for name in (*_LABELS, "delay"))
        reasons = dict.fromkeys(figure.reason for figure in figures if figure)
        yield from (f"Note: {reason}." for reason in reasons if reason)
