"""`campaign`: the two logs that a scenario's walk would leave, and the true positions behind them.

Every error is a process in continuous time, which is read at the rows of both logs. Each source of
randomness has its own seed, so that switching one on leaves the others as they were.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from truthgap.model import (
    DEFAULT_STATISTICS,
    ByStatistic,
    Drift,
    FloatArray,
    Gaussian,
    InputError,
    Mixture,
    Result,
    Scenario,
    Statistic,
    Table,
    Track,
    Walk,
    checks,
)
from truthgap.model.scenario import check_scenario
from truthgap.simulate.paths import draw_warp, follow_path, turn_lever_arm
from truthgap.simulate.repetitions import series_at

_MAX_SYSTEM = 2**32 - 1  # A system's number is one word of its seed.


class _Source(IntEnum):
    """The sources of randomness. Another number would give other logs for the same seed."""

    PATH = 0
    WAYPOINTS = 1
    REAL = 2
    MARKING = 3
    REAL_DRIFT = 4
    MARKING_DRIFT = 5
    SIGMA = 6
    WARP = 7
    OUTAGE = 8
    BLUNDER_ROWS = 9
    BLUNDER = 10
    SYSTEM = 11
    MAP = 12

    def seed(self, seed: int, index: int = 0) -> int:
        """Return the seed of this source, or of its member `index`, in the campaign of `seed`."""
        sequence = np.random.SeedSequence(seed, spawn_key=(int(self), index))
        return int(sequence.generate_state(1, np.uint64)[0])


@dataclass(frozen=True, repr=False)
class CampaignSummary(Result):
    """The size of a simulated campaign, and the real error that its system made.

    Attributes
    ----------
    rows : dict of str to int
        The rows of the `reference` and of the `estimate`.
    real : mapping of statistic to float
        The statistics of this one campaign's real errors, over all axes.
    """

    rows: dict[str, int]
    real: ByStatistic[float]

    def tables(self) -> list[Table]:
        """Return one table, with the real error's statistics."""
        title = "A campaign of {reference:,} reference rows and {estimate:,} estimates"
        return [Table(title.format(**self.rows), ("statistic", "real"), list(self.real.items()))]


@dataclass(frozen=True, repr=False, eq=False)
class Campaign(Result):
    """The logs of one simulated campaign, which `evaluate.positions` takes as they are.

    Attributes
    ----------
    reference : Track
        The ground truth as it was logged, on its own clock. It has a `sigma` for each row if the
        walk has a `sigma_spread`.
    estimate : Track
        The system's positions, without the rows that an outage took.
    true : Track
        Where the system really was, row for row with `estimate`.
    """

    reference: Track
    estimate: Track
    true: Track

    def summary(
        self, statistics: str | Iterable[str | Statistic] = DEFAULT_STATISTICS
    ) -> CampaignSummary:
        """Return the numbers of rows, and these statistics of the real errors."""
        lengths = np.sort(np.linalg.norm(self.true.positions - self.estimate.positions, axis=1))
        wanted = Statistic.parse_all(statistics)
        return CampaignSummary(
            rows={"reference": len(self.reference.positions), "estimate": len(lengths)},
            real=ByStatistic({each.name: float(each.of_sorted(lengths)) for each in wanted}),
        )

    def tables(self) -> list[Table]:
        """Return the table of the default `summary`."""
        return self.summary().tables()


def campaign(scenario: Scenario, *, seed: int = 0, system: int = 0) -> Campaign:
    """Simulate the logs of a ground truth and of a system along a scenario's walk.

    Parameters
    ----------
    scenario : Scenario
        The errors, with a `Walk`.
    seed : int, default 0
        From 0 to 2**64 - 1. Each seed gives another path, other errors and another warp.
    system : int, default 0
        Each number gives another system of the same kind, with its own errors and outages, on the
        same path and against the same reference. `marking_correlation` holds for system 0 alone.

    Returns
    -------
    Campaign
        The tracks `reference`, `estimate` and `true`.

    Examples
    --------
    >>> from truthgap import Gaussian, Scenario, Walk, evaluate, simulate
    >>> scenario = Scenario(Gaussian(4), marking=Gaussian(3), walk=Walk(20_000))
    >>> logs = simulate.campaign(scenario, seed=1)
    >>> seen = evaluate.positions(logs.reference, logs.estimate, statistics="rms")
    >>> print(f"{seen.validation['rms'].value:.0f} {logs.summary('rms').real['rms']:.0f}")
    7 6
    """
    check_scenario(scenario)
    seed, walk = checks.seed(seed), scenario.walk
    if walk is None:
        raise InputError(
            "a campaign needs a scenario with a walk: Scenario(..., walk=Walk(duration=600)), "
            "or in a file a [walk] table with a duration"
        )
    system = checks.integer("system", system, 0, _MAX_SYSTEM)
    system_seed = _Source.SYSTEM.seed(seed, system) if system else seed
    reference_times, estimate_times = _schedule_rows(walk, seed)
    times = np.union1d(reference_times, estimate_times)
    true = follow_path(scenario, walk, times, _Source.PATH.seed(seed))

    real_scale, marking_scale = _draw_scales(walk, times, seed)
    real = series_at(scenario.real, times, walk.real_time, _Source.REAL.seed(system_seed), true)
    real = real_scale * real + _draw_blunders(walk, times, true, system_seed)
    real += _sum_drifts(walk.real_drift, times, true, _Source.REAL_DRIFT, system_seed)
    marking = marking_scale * _draw_marking(scenario, walk, times, true, seed)
    marking += _sum_drifts(walk.marking_drift, times, true, _Source.MARKING_DRIFT, seed)
    marks = _place_on_map(scenario, walk, times, true, seed) + marking

    marked = np.searchsorted(times, reference_times)
    answered = np.searchsorted(times, _drop_outages(walk, estimate_times, system_seed))
    sigma = None
    if walk.sigma_spread and isinstance(scenario.marking, Gaussian):
        sigma = scenario.marking.sigma[0] * marking_scale[marked, 0]
    return Campaign(
        reference=_make_track("reference", marks[marked], times[marked] + walk.time_offset, sigma),
        estimate=_make_track("estimate", (true - real)[answered], times[answered]),
        true=_make_track("true", true[answered], times[answered]),
    )


def _schedule_rows(walk: Walk, seed: int) -> tuple[FloatArray, FloatArray]:
    """Return the true times of the reference's rows, and of the estimate's before any outage."""
    estimate = np.arange(walk.rows_at(walk.estimate_rate)) / walk.estimate_rate
    if not walk.waypoints:
        return np.arange(walk.rows_at(walk.reference_rate)) / walk.reference_rate, estimate
    ranks = series_at(Gaussian(1, dim=1), estimate, 0, _Source.WAYPOINTS.seed(seed))[:, 0]
    ranks[[0, -1]] = -np.inf
    return np.sort(estimate[np.argsort(ranks)[: walk.waypoints]]), estimate


def _draw_scales(walk: Walk, times: FloatArray, seed: int) -> tuple[FloatArray, FloatArray]:
    """Return columns of log-normal factors on the real and marking errors, of mean square 1."""
    normal = series_at(Gaussian(1, dim=1), times, walk.sigma_time, _Source.SIGMA.seed(seed))
    of_real, of_marking = walk.sigma_coupling * walk.sigma_spread, walk.sigma_spread
    return np.exp(of_real * (normal - of_real)), np.exp(of_marking * (normal - of_marking))


def _draw_marking(
    scenario: Scenario, walk: Walk, times: FloatArray, true: FloatArray, seed: int
) -> FloatArray:
    """Return the scenario's own marking error at these times."""
    if scenario.marking is None:
        return np.zeros((len(times), scenario.dim))
    own_seed = _Source.MARKING.seed(seed)
    marking = series_at(scenario.marking, times, walk.marking_time, own_seed, true)
    if shared := scenario.marking_correlation:
        # Under the real error's seed, the marking model is drawn from the real error's noise.
        common = series_at(scenario.marking, times, walk.real_time, _Source.REAL.seed(seed))
        bias = scenario.marking.parts()[0].centres[0]
        marking = bias + shared * (common - bias) + math.sqrt(1 - shared**2) * (marking - bias)
    return marking


def _sum_drifts(
    drifts: Iterable[Drift], times: FloatArray, true: FloatArray, source: _Source, seed: int
) -> FloatArray | float:
    return sum(
        series_at(drift.error, times, drift.time, source.seed(seed, index), true)
        for index, drift in enumerate(drifts)
    )


def _draw_blunders(
    walk: Walk, times: FloatArray, true: FloatArray, seed: int
) -> FloatArray | float:
    if walk.blunder is None:
        return 0.0
    hit = _draw_spells(walk.blunder_share, 0, times, _Source.BLUNDER_ROWS.seed(seed))
    return hit[:, np.newaxis] * series_at(walk.blunder, times, 0, _Source.BLUNDER.seed(seed), true)


def _drop_outages(walk: Walk, times: FloatArray, seed: int) -> FloatArray:
    """Return the times at which the system answers."""
    if not walk.outage_share:
        return times
    lost = _draw_spells(walk.outage_share, walk.outage_time, times, _Source.OUTAGE.seed(seed))
    if lost.all():
        raise InputError("outages took every row; give a lower outage_share or outage_time")
    return times[~lost]


def _draw_spells(
    share: float, mean_length: float, times: FloatArray, seed: int
) -> NDArray[np.bool_]:
    """Return which times fall in spells of exponential length, which fill this share of time."""
    on, off = Gaussian(0, bias=[1], dim=1), Gaussian(0, dim=1)
    # The state is drawn again once in a correlation time, and then ends with probability 1 - share.
    state = series_at(
        Mixture([on, off], [share, 1 - share]), times, mean_length * (1 - share), seed
    )
    return state[:, 0] > 0


def _place_on_map(
    scenario: Scenario, walk: Walk, times: FloatArray, true: FloatArray, seed: int
) -> FloatArray:
    """Return where the map shows the point that the truth tracks."""
    tracked = true + turn_lever_arm(walk.lever_arm, true) if walk.lever_arm else true
    if scenario.map_model:
        shown = tracked + series_at(scenario.map_model, times, 0, _Source.MAP.seed(seed), tracked)
    else:
        shown = tracked + scenario.map.at(tracked) if scenario.map else tracked
    if not walk.warp_sigma:
        return shown
    return shown + draw_warp(tracked, walk.warp_sigma, walk.warp_length, _Source.WARP.seed(seed))


def _make_track(
    name: str, positions: FloatArray, time: FloatArray, sigma: FloatArray | None = None
) -> Track:
    return Track(positions, name=name, time=time, time_unit_stated=True, sigma=sigma)
