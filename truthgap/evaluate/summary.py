"""From error vectors to statistics of their lengths, with intervals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from truthgap.evaluate.errors import Errors, ErrorSource, number_labels
from truthgap.inference import Dependence, Sample
from truthgap.model import ByStatistic, Estimate, FloatArray, InputError, Statistic, checks


@dataclass(frozen=True)
class Settings:
    """Which statistics to estimate, and how."""

    statistics: tuple[Statistic, ...]
    intervals: bool
    confidence: float
    quantile_method: str
    seed: int

    @classmethod
    def from_options(
        cls,
        statistics: str | Iterable[str | Statistic],
        *,
        intervals: bool,
        confidence: float,
        quantile_method: str,
        seed: int,
    ) -> "Settings":
        """Check a caller's options."""
        method: Any = str(quantile_method).lower()
        if method != "hazen":
            try:
                np.quantile([0.0], 0.5, method=method)
            except ValueError as error:
                raise InputError(f"quantile method (--quantile-method): {error}") from None
        return cls(
            Statistic.parse_all(statistics),
            bool(intervals),
            checks.confidence(confidence),
            method,
            checks.seed(seed),
        )


@dataclass(frozen=True, eq=False)
class ErrorStatistics:
    """The statistics of one system's validation or real error.

    Attributes
    ----------
    estimates : ByStatistic of Estimate
    sample : Sample or None
        What they were estimated from. None if the real error is not identifiable.
    alternatives : array of shape (uncertainties, 2, statistics)
        Their values at both ends of each uncertainty about the truth's error.
    is_paired : bool
        Whether the sample and the alternatives explain the intervals, so that two systems can be
        compared row by row. Otherwise they are compared by their intervals alone.
    """

    estimates: ByStatistic[Estimate]
    sample: Sample | None
    alternatives: FloatArray = field(default_factory=lambda: np.empty((0, 2, 0)))
    is_paired: bool = True


def observe(source: ErrorSource, settings: Settings) -> Sample:
    """Return the sample of the validation errors' lengths."""
    lengths = source.lengths(source.errors.vectors)
    series = [lengths, *source.errors.vectors.T]
    dependence = find_dependence(source.errors, series) if settings.intervals else None
    return Sample(lengths, dependence, settings.confidence, settings.quantile_method)


def find_dependence(errors: Errors, series: Sequence[FloatArray]) -> Dependence:
    """Look for correlation in these series: along the rows, in time, and within points or marks."""
    if errors.point is not None:
        return Dependence(series, time=errors.time, points=number_labels(errors.point))
    return Dependence(series, time=errors.time, repeats=errors.mark_numbers)


def summarize(sample: Sample, settings: Settings) -> ErrorStatistics:
    """Estimate each statistic of a sample."""
    estimates = {each.name: sample.estimate(each) for each in settings.statistics}
    return ErrorStatistics(ByStatistic(estimates), sample)


def extend_interval(estimate: Estimate, low: float, high: float) -> Estimate:
    """Return the estimate with an interval that also holds `low` to `high`."""
    return replace(estimate, low=min(estimate.low, low), high=max(estimate.high, high), se=None)
