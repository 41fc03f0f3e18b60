"""`repeat`: the same small experiment, over and over."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from truthgap._jit import kernel
from truthgap._threads import in_order
from truthgap.model import FloatArray, Gaussian, InputError, Scenario, Statistic, checks
from truthgap.simulate._block import new_block
from truthgap.simulate._errors import fill_norms, fill_vectors
from truthgap.simulate._random import BLOCK
from truthgap.simulate._sampler import Sampler
from truthgap.simulate._sorting import sorted_rows

_BATCH = 2**17  # trials


@dataclass(frozen=True, eq=False)
class Batch:
    """Some repetitions: `figures[statistic, repetition]` of the validation error.

    On request also its `vectors[repetition, row]`, and the part of them that is `map` error.
    Each point has `visits` rows in a run.
    """

    figures: FloatArray
    vectors: FloatArray | None = None
    map: FloatArray | None = None
    visits: int = 1


@dataclass(frozen=True)
class Campaign:
    """How the rows of one experiment hang together.

    Each point is marked once and visited `visits` times in a run. A share `between` of the real
    error's variance belongs to the point; the rest is AR(1) with this `autocorrelation`.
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
        """Only Gaussian errors can be blended and keep their distribution."""
        blended = self.autocorrelation or self.between
        if blended and (scenario.marking_correlation or not isinstance(scenario.real, Gaussian)):
            raise InputError(
                "autocorrelation and between need a Gaussian real error, independent of the marking"
            )


def repeat(
    scenario: Scenario,
    statistics: Sequence[Statistic],
    *,
    points: int,
    repetitions: int,
    campaign: Campaign | None = None,
    vectors: bool = False,
    seed: int = 0,
    threads: int = 1,
) -> Iterator[Batch]:
    """Experiments of `points` points each, a batch at a time so that memory stays flat."""
    campaign = campaign or Campaign()
    campaign.check(scenario)
    # A spare draw for each point gives the part of its error that all visits share.
    rows, spare = points * campaign.visits, points * bool(campaign.between)
    sampler, each = Sampler.of(scenario, seed), max(_BATCH // (rows + spare), 1)
    stride = math.ceil(each * (rows + spare) / BLOCK) * BLOCK

    def batch(index: int) -> Batch:
        count, start = min(each, repetitions - index * each), index * stride
        if campaign == Campaign() and not vectors:
            real, norms = np.empty((2, count * rows))
            fill_norms(sampler, start, new_block(), real, norms)
            return Batch(_figures(statistics, norms.reshape(count, rows)))
        drawn = np.empty((4, count * (rows + spare), scenario.dim))
        fill_vectors(sampler, start, new_block(), drawn, 0, drawn.shape[1])
        real, marking, map, _ = drawn.reshape(4, count, rows + spare, scenario.dim)
        marking, map = (part[:, :points].repeat(campaign.visits, 1) for part in (marking, map))
        errors = _blended(real, rows, campaign, scenario) + marking + map
        figures = _figures(statistics, np.linalg.norm(errors, axis=-1))
        return Batch(figures, errors, map, campaign.visits)

    batches = range(math.ceil(repetitions / each))
    return in_order(batch, batches, min(threads, len(batches)))


def _figures(statistics: Sequence[Statistic], norms: FloatArray) -> FloatArray:
    ordered = sorted_rows(norms)
    return np.array([statistic.of_sorted(ordered) for statistic in statistics])


def _blended(real: FloatArray, rows: int, campaign: Campaign, scenario: Scenario) -> FloatArray:
    if not (campaign.autocorrelation or campaign.between):
        return real
    bias = scenario.real.parts()[0].centres[0]
    own, shared = real[:, :rows] - bias, real[:, rows:] - bias
    _autoregress(own, campaign.autocorrelation)
    if campaign.between:
        own *= math.sqrt(1 - campaign.between)
        own += math.sqrt(campaign.between) * shared.repeat(campaign.visits, 1)
    return np.asarray(own + bias)


@kernel
def _autoregress(series: FloatArray, correlation: float) -> None:
    fresh = math.sqrt(1 - correlation**2)
    for r, row, axis in np.ndindex(series.shape):
        if row:
            series[r, row, axis] = (
                correlation * series[r, row - 1, axis] + fresh * series[r, row, axis]
            )
