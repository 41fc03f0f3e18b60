"""A cell whose scenario has a walk: simulate whole campaigns, and score what `evaluate` reports.

Each campaign's logs go to the public `positions`, `compare` and `calibrate`, with only what the
user is taken to state of the truth. An answer has two targets:

- Its value is held to the statistic of that campaign's own real errors. The luck of the campaign,
  such as how many blunders it had, then adds no noise to the bias.
- Its interval is held to the statistic of the population, which is what the interval is for.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from truthgap import __version__, evaluate, simulate
from truthgap._threads import Progress, serial_blas
from truthgap.io import plain
from truthgap.model import (
    Estimate,
    FloatArray,
    InputError,
    Scenario,
    Site,
    Statistic,
    Track,
    Walk,
    checks,
)
from truthgap.model.scenario import Rectangle
from truthgap.model.user_models import refuse_positions
from truthgap.model.walk import MAX_ROWS
from truthgap.simulate.campaigns import Campaign
from truthgap.simulate.paths import DEFAULT_SIDE, draw_points
from truthgap.verify.studies.cells import (
    MAX_REPETITIONS,
    MIN_REPETITIONS,
    CellRecord,
    Scores,
    central_range,
    score_experiments,
    share_true,
)
from truthgap.verify.studies.corrections import best_statistic, value_and_limits

CORRECTIONS = ("none", "paper", "evaluate")
"""What a campaign can score: the columns `validation`, `paper` and `real` of one evaluation."""

STATEMENTS = (
    "marking",
    "marking_time",
    "sigma",
    "map",
    "calibration",
    "time_offset",
    "auto_offset",
)
"""What the user may state. docs/studies.md says what each passes to `evaluate`."""

# Each pair says the same thing in two ways.
_EXCLUSIVE = (("marking", "sigma"), ("map", "calibration"), ("time_offset", "auto_offset"))

_MIN_CONTROL_POINTS, _MAX_CONTROL_POINTS = 4, 10_000  # The fewest leave a residual after the fit.
_ROOM_POINTS = 256  # between which the walker moves in a room; enough to fill it evenly
_BATCHES = 20  # of a simulated population, whose spread gives its statistics' standard errors
_MIN_POPULATION = 500 * _BATCHES  # A batch then has 25 rows beyond its p95.


@dataclass(frozen=True, kw_only=True)
class CampaignCell:
    """All that the results of one cell of campaigns depend on. `Study` describes the fields."""

    scenario: Scenario
    statistics: tuple[Statistic, ...]
    corrections: tuple[str, ...]
    seed: int
    trials: int
    repetitions: int
    assumed_marking: float
    stated: str | Sequence[str]
    control_points: int
    room: Sequence[float] | None
    join_marks: bool
    compare: bool

    def __post_init__(self) -> None:
        vars(self).update(  # The class is frozen, so its fields cannot be assigned.
            trials=checks.integer("trials", self.trials, _MIN_POPULATION, MAX_ROWS),
            repetitions=checks.integer(
                "repetitions", self.repetitions, MIN_REPETITIONS, MAX_REPETITIONS
            ),
            assumed_marking=checks.number("assumed_marking", self.assumed_marking, 0),
            stated=_parse_statements(self.stated),
            control_points=checks.integer(
                "control_points", self.control_points, _MIN_CONTROL_POINTS, _MAX_CONTROL_POINTS
            ),
        )
        for name, flag in (("join_marks", self.join_marks), ("compare", self.compare)):
            if not isinstance(flag, bool):
                raise InputError(f"{name} must be true or false, not {flag!r}")
        if self.compare and self.scenario.marking_correlation:
            raise InputError("under marking_correlation two systems differ, so leave out compare")
        if self.room is not None:
            vars(self).update(room=checks.sizes("room", self.room, self.scenario.dim))
            self._check_room()
        self._check_statements()
        self._check_own_models()

    def _check_own_models(self) -> None:
        """Refuse now what would otherwise count as one campaign after another without an answer."""
        scenario, drifts = self.scenario, (*self.walk.real_drift, *self.walk.marking_drift)
        for model in (
            scenario.real,
            scenario.marking,
            self.walk.blunder,
            *(d.error for d in drifts),
        ):
            refuse_positions(model, "a study of campaigns needs")
        if scenario.user_models():
            simulate.campaign(scenario)  # which finds a faulty function
        if "map" in self.stated and scenario.map_model:
            raise InputError(
                "stated has map, but evaluate cannot take out a map error that is a model"
            )

    def _check_room(self) -> None:
        site = self.site
        if self.walk.path or not isinstance(site, Rectangle):
            raise InputError("a room needs a rectangle as the site, and a walk without a path")
        if np.greater(np.asarray(self.room), site.sides).any():
            raise InputError(f"the room must fit into the site, whose sides are {site.sides}")

    def _check_statements(self) -> None:
        for first, second in _EXCLUSIVE:
            if first in self.stated and second in self.stated:
                raise InputError(f"stated may have {first} or {second}, but not both")
        if "sigma" in self.stated and not self.walk.sigma_spread:
            raise InputError("stated has sigma, which needs a walk with a sigma_spread")
        if "sigma" in self.stated and self.join_marks:
            raise InputError("stated has sigma, but with join_marks the rows have none")
        if "marking_time" in self.stated and not (self._states_marking or self._calibrates):
            raise InputError("stated has marking_time, which needs marking, sigma or calibration")
        if self._calibrates and self.walk.path and not self.scenario.site:
            raise InputError("stated has calibration, which needs a site for the control points")
        if self.assumed_marking != 1 and not self._states_marking:
            raise InputError("assumed_marking needs a marking error, and marking or sigma stated")

    @property
    def walk(self) -> Walk:
        """The scenario's walk."""
        assert self.scenario.walk is not None
        return self.scenario.walk

    @property
    def site(self) -> Site:
        """The scenario's site, or the one that `simulate.campaign` takes in its place."""
        return self.scenario.site or Site.rectangle(*[DEFAULT_SIDE] * self.scenario.dim)

    @property
    def _states_marking(self) -> bool:
        return bool(self.scenario.marking) and not {"marking", "sigma"}.isdisjoint(self.stated)

    @property
    def _calibrates(self) -> bool:
        return "calibration" in self.stated

    @property
    def total_trials(self) -> int:
        """The number of rows that the system gives in all the campaigns, before any outage."""
        return self.repetitions * self.walk.rows_at(self.walk.estimate_rate)

    def checkpoint_key(self) -> str:
        """Return a hash that changes whenever the cell's results might."""
        return hashlib.sha256(repr((__version__, plain(vars(self)))).encode()).hexdigest()

    def run(self, threads: int = 1, heartbeat: Progress | None = None) -> list[CellRecord]:
        """Simulate the campaigns, and return a record for each statistic and correction.

        It uses one thread, as `evaluate` holds the interpreter's lock. `heartbeat` is called after
        each campaign, and may raise to stop the work.
        """
        outcomes = self.simulate(self.repetitions, heartbeat=heartbeat)
        records = []
        for index, (name, real) in enumerate(self.population().items()):
            for correction in self.corrections:
                scores = _score_campaigns(outcomes, correction, index, real)
                values = {key: tuple(vars(score).values()) for key, score in scores.items()}
                records.append((name, correction, values))
        return records

    def simulate(
        self, count: int, *, intervals: bool = True, heartbeat: Progress | None = None
    ) -> "Outcomes":
        """Simulate and evaluate this many campaigns. A larger count begins with the same ones."""
        outcomes = Outcomes(len(self.statistics), count, self.compare)
        seeds = np.random.SeedSequence(self.seed).generate_state(count, np.uint64)
        with serial_blas():
            for repetition, seed in enumerate(seeds.tolist()):
                try:
                    self._run_campaign(seed, intervals, outcomes, repetition)
                except InputError as error:  # A user would get no number either.
                    outcomes.refusals.append(str(error))
                if heartbeat:
                    heartbeat(repetition + 1, count)
        return outcomes

    def population(self) -> dict[str, Estimate]:
        """Return each statistic of the real error at a random moment, with drifts and blunders."""
        walk, real = self.walk, self.scenario.real
        if not (walk.real_drift or walk.blunder or walk.sigma_coupling):
            return {each.name: best_statistic(Scenario(real), each) for each in self.statistics}

        # Correlation in time leaves the distribution at one moment alone, so rows are independent.
        independent = Walk(
            path=np.zeros((2, real.dim)),
            path_time=[0, self.trials // _BATCHES * _BATCHES],
            real_drift=[replace(drift, time=0) for drift in walk.real_drift],
            sigma_spread=walk.sigma_spread,
            sigma_coupling=walk.sigma_coupling,
            blunder=walk.blunder,
            blunder_share=walk.blunder_share,
        )
        scenario = Scenario(real, marking=self.scenario.marking, walk=independent)
        logs = simulate.campaign(scenario, seed=self.seed)
        lengths = np.linalg.norm(logs.true.positions - logs.estimate.positions, axis=1)
        ordered, batches = np.sort(lengths), np.sort(lengths.reshape(_BATCHES, -1))

        parts = [real, walk.blunder, *(drift.error for drift in walk.real_drift)]
        statistics = {}
        for statistic in self.statistics:
            order = {"mean": 1, "rms": 2}.get(statistic.kind, 0)
            if any(
                part and Scenario(part).missing_moment(order, validation=False) for part in parts
            ):
                statistics[statistic.name] = Estimate(None)
                continue
            se = statistic.of_sorted(batches).std(ddof=1) / math.sqrt(_BATCHES)
            statistics[statistic.name] = Estimate.normal(float(statistic.of_sorted(ordered)), se)
        return statistics

    def _run_campaign(
        self, seed: int, intervals: bool, outcomes: "Outcomes", repetition: int
    ) -> None:
        """Simulate one campaign, and enter what is reported of it."""
        rng = np.random.default_rng(seed)
        scenario = self._confine_to_room(rng)
        logs = simulate.campaign(scenario, seed=seed)
        outcomes.own[:, repetition] = list(logs.summary(self.statistics).real.values())

        options = self._stated_options(logs, seed, rng)
        reference = self._publish(logs.reference)
        result = evaluate.positions(
            reference, logs.estimate, statistics=self.statistics, intervals=intervals, **options
        )
        corrected = (result.paper, result.real) if result.real else (result.validation,) * 2
        for correction, column in zip(CORRECTIONS, (result.validation, *corrected), strict=True):
            if column:
                answers = [value_and_limits(estimate) for estimate in column.values()]
                outcomes.answers[correction][:, :, repetition] = answers
        if not self.compare:
            return

        rival = simulate.campaign(scenario, seed=seed, system=1).estimate
        for index, statistic in enumerate(self.statistics):  # A verdict is on one statistic.
            systems = {"A": logs.estimate, "B": rival}
            compared = evaluate.compare(reference, systems, statistics=[statistic], **options)
            standings = {"none": compared.validation, "evaluate": compared.real}
            for correction, standing in standings.items():
                verdict = (standing or compared.validation).contrasts[0].verdict
                outcomes.told_apart[correction][index, repetition] = verdict != "cannot tell"

    def _confine_to_room(self, rng: np.random.Generator) -> Scenario:
        """Return the scenario of one campaign, whose room, if any, lies anywhere in the site."""
        if self.room is None:
            return self.scenario
        assert isinstance(self.site, Rectangle)
        corner = rng.uniform(0, np.subtract(self.site.sides, self.room))
        points = corner + rng.uniform(0, self.room, (_ROOM_POINTS, self.scenario.dim))
        return replace(self.scenario, site=Site.points(points))

    def _publish(self, reference: Track) -> Track:
        """Return the reference as the user gets it, without the sigmas that may not be stated."""
        if not self.join_marks:
            return replace(reference, sigma=None)
        assert reference.time is not None
        rate = self.walk.estimate_rate
        time = np.arange(self.walk.rows_at(rate)) / rate + self.walk.time_offset
        time = time[time <= reference.time[-1]]
        lines = [np.interp(time, reference.time, axis) for axis in reference.positions.T]
        return Track(np.column_stack(lines), name=reference.name, time=time, time_unit_stated=True)

    def _stated_options(
        self, logs: Campaign, seed: int, rng: np.random.Generator
    ) -> dict[str, Any]:
        """Return the arguments of `positions` and `compare` that say what the user knows."""
        marking, options = self.scenario.marking, dict[str, Any]()
        if "marking" in self.stated and marking:
            options["marking"] = marking.scaled(self.assumed_marking)
        if "sigma" in self.stated:
            assert logs.reference.sigma is not None
            options["marking_sigma"] = self.assumed_marking * logs.reference.sigma
        if "marking_time" in self.stated:
            options["marking_time"] = self.walk.marking_time
        if "map" in self.stated:
            options["map"] = self.scenario.map
        if "time_offset" in self.stated:
            options["time_offset"] = self.walk.time_offset
        if "auto_offset" in self.stated:
            options["time_offset"] = "auto"
        if self._calibrates:
            control = self._mark_control_points(seed, rng)
            found = evaluate.calibrate(
                control=control, map_only=self._states_marking, axes=self._axes
            )
            options["truth_error"] = found.truth_error
        return options | {"axes": self._axes}

    @property
    def _axes(self) -> str | None:
        """The axes to score, which are all that the scenario has."""
        return "3d" if self.scenario.dim == 3 else None

    def _mark_control_points(
        self, seed: int, rng: np.random.Generator
    ) -> tuple[FloatArray, FloatArray]:
        """Return random points of the whole site, and their marks on this campaign's map."""
        count, real = self.control_points, self.scenario.real
        surveyed = draw_points(self.site, count, int(rng.integers(2**63)))
        # The seed alone sets the warp, so a visit to these points meets the campaign's own.
        visit = Walk(
            path=[*surveyed, surveyed[0]],  # The last position of a path has no row.
            path_time=np.arange(count + 1),
            warp_sigma=self.walk.warp_sigma,
            warp_length=self.walk.warp_length,
        )
        scenario = Scenario(real, map=self.scenario.map, site=self.site, walk=visit)
        marked = simulate.campaign(scenario, seed=seed).reference.positions
        if self.scenario.marking:
            clicks = Scenario(self.scenario.marking)
            noise = simulate.draw(clicks, trials=count, seed=int(rng.integers(2**63)), threads=1)
            marked = marked + noise.real
        return surveyed, marked


def _parse_statements(given: object) -> tuple[str, ...]:
    """Return the words of a list or of comma-separated text, in a fixed order."""
    words = given.replace(",", " ").split() if isinstance(given, str) else given
    if words == ["nothing"]:
        return ()
    if not isinstance(words, list | tuple) or any(word not in STATEMENTS for word in words):
        raise InputError(
            f'stated must be "nothing" or some of {", ".join(STATEMENTS)}, not {given!r}'
        )
    return tuple(word for word in STATEMENTS if word in words)


class Outcomes:
    """What was reported of each campaign of a cell. NaN stands where the logs were refused.

    Attributes
    ----------
    own : array indexed by [statistic, campaign]
        The statistics of each campaign's own real errors.
    answers : dict of arrays indexed by [statistic, (value, low, high), campaign]
        Each correction's.
    told_apart : dict of arrays indexed by [statistic, campaign]
        For the corrections that `compare` has: 1 where it called one of two equal systems better.
    refusals : list of str
        The message of each refusal.
    """

    def __init__(self, statistics: int, campaigns: int, compare: bool) -> None:
        compared = ("none", "evaluate") if compare else ()
        self.own = np.full((statistics, campaigns), np.nan)
        self.answers = {name: np.full((statistics, 3, campaigns), np.nan) for name in CORRECTIONS}
        self.told_apart = {name: np.full_like(self.own, np.nan) for name in compared}
        self.refusals: list[str] = []


def _score_campaigns(outcomes: Outcomes, correction: str, index: int, real: Estimate) -> Scores:
    """Score one correction of the statistic at `index`, whose population value is `real`."""
    values, low, high = outcomes.answers[correction][index]
    if correction == "paper":  # The paper gives no intervals.
        low = high = np.full_like(values, np.nan)
    # With each campaign's luck taken out, a value misses `real` by what it misses its own errors.
    luck = outcomes.own[index] - (real.value or 0.0)
    uncorrected = outcomes.answers["none"][index, 0]
    scores = score_experiments(real.value, uncorrected - luck, np.array([values - luck, low, high]))
    scores["real"] = real

    if real.value and "coverage" in scores:
        spread = central_range(values[np.isfinite(values)] / real.value)
        scores |= {"sampling_range": spread, "width_over_range": _ratio(scores["width"], spread)}
    if correction in outcomes.told_apart:
        verdicts = outcomes.told_apart[correction][index]
        given = verdicts[np.isfinite(verdicts)]
        scores["told_apart"] = share_true(given > 0) if len(given) else Estimate(None)
    if outcomes.refusals and "no_answer" in scores:
        reason = f"{len(outcomes.refusals):,} campaigns were refused: {outcomes.refusals[0]}"
        scores["no_answer"] = replace(scores["no_answer"], reason=reason)
    return scores


def _ratio(top: Estimate, bottom: Estimate) -> Estimate:
    """Return the ratio of two scores, whose Monte Carlo errors are taken as independent."""
    if top.value is None or not bottom.value:
        return Estimate(None, reason="too few answers have a value and a finite interval")
    ratio = top.value / bottom.value
    return Estimate.normal(ratio, math.hypot(top.se or 0, ratio * (bottom.se or 0)) / bottom.value)
