"""The cases that claims are tried on, and their simulations, each run once and shared."""

import hashlib
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from truthgap import simulate
from truthgap.model import (
    Distribution,
    Estimate,
    Gaussian,
    InputError,
    MapError,
    Part,
    Scenario,
)
from truthgap.verify.reading import Reading

STATISTICS = ("mean", "p10", "p25", "median", "p75", "p95", "p99")

# (real sigma, marking v/u) and (real sigma, shift v/sigma). The sigmas vary so that an error of
# units cannot hide, and the largest shift is the edge of Algorithm 2's domain, v/u = 0.99.
_MARKING_GRID = ((1.0, 0.1), (2.78, 0.3), (1e-3, 0.6), (1e3, 0.9))
_SHIFT_GRID = ((1e3, 0.25), (2.78, 0.5), (1.0, 1.0), (1e-3, 2.0), (3.29, 4.0), (0.15, 7.0))
_PROBES = (0.25, 1.0, 2.0)  # sizes of a cause that the user's scenario lacks, in real sigmas


@dataclass(frozen=True)
class Case:
    """A scenario with at most one cause of truth error, as the paper treats them."""

    name: str
    scenario: Scenario

    @property
    def sigma(self) -> float:
        """The sigma of the round 2D Gaussian with the mean square of real plus marking error."""
        models = filter(None, (self.scenario.real, self.scenario.marking))
        return math.sqrt(sum(map(_mean_square, models)) / 2)

    @property
    def v(self) -> float:
        """The length of the map error: its root mean square, where it varies over the site."""
        return math.sqrt(sum(map(_part_square, self.scenario.map_parts())))


@dataclass(frozen=True)
class Cell:
    """One simulation, by statistic."""

    real: dict[str, Reading]
    validation: dict[str, Reading]

    def impact(self, statistic: str) -> Reading:
        return self.validation[statistic] - self.real[statistic]


class Lab:
    """The cases for one run: a grid under the paper's assumptions, or else the user's scenario."""

    def __init__(
        self, scenario: Scenario | None, *, trials: int, seed: int, threads: int | None
    ) -> None:
        self.scenario, self.trials, self.seed, self.threads = scenario, trials, seed, threads
        if scenario and (reason := scenario.missing_moment(2, validation=True)):
            raise InputError(
                f"{reason}, so no Gaussian of the paper's can be matched to it; "
                "`truthgap simulate` still gives its quantiles"
            )
        self.notes: list[str] = []
        self._cells: dict[Hashable, Cell] = {}
        self.real = Case("real", Scenario(scenario.real if scenario else Gaussian(1.0)))
        if not self.real.sigma:
            raise InputError("the scenario's real error is zero, so there is nothing to check")
        if scenario and scenario.dim != 2:
            self.notes.append(f"The paper's formulas are for 2D; this scenario is {scenario.dim}D.")
        self.marked = self._marked(scenario) if scenario else _marking_grid()
        self.shifted = self._shifted(scenario) if scenario else _shift_grid()

    def run(self, scenario: Scenario, statistics: Sequence[str] = STATISTICS) -> Cell:
        """Simulate a scenario. Its seed follows from its contents, so cells are independent."""
        key = (scenario, tuple(statistics))
        if key not in self._cells:
            digest = hashlib.blake2b(repr((self.seed, key)).encode(), digest_size=7).digest()
            seed = int.from_bytes(digest)
            result = simulate.run(
                scenario, trials=self.trials, seed=seed, threads=self.threads, statistics=statistics
            )
            cell = Cell({}, {})
            for name in statistics:
                cell.real[name], cell.validation[name] = _paired(
                    (seed, name), result.real[name], result.validation[name], result.impact[name]
                )
            self._cells[key] = cell
        return self._cells[key]

    def marking(self, case: Case) -> dict[str, Reading]:
        """The statistics of the marking error alone, from draws of their own."""
        assert case.scenario.marking is not None
        return self.run(Scenario(case.scenario.marking)).real

    def with_shift(self, real: Distribution, length: float) -> Scenario:
        """A real error under a shift: along the user's own if there is one, else the diagonal."""
        own = self.scenario.map.shift if self.scenario and self.scenario.map else ()
        direction = np.array(own) if any(own) else np.ones(real.dim)
        return Scenario(real, map=MapError(length * direction / np.linalg.norm(direction)))

    def _marked(self, scenario: Scenario) -> list[Case]:
        if scenario.marking and _mean_square(scenario.marking):
            return [Case("marking", replace(scenario, map=None, site=None))]
        sigmas = [probe * self.real.sigma for probe in _PROBES]
        self.notes.append(f"The scenario has no marking error; probed sigma {_listed(sigmas)}.")
        return [
            Case(
                f"marking sigma {sigma:.3g}",
                Scenario(scenario.real, marking=Gaussian(sigma, dim=scenario.dim)),
            )
            for sigma in sigmas
        ]

    def _shifted(self, scenario: Scenario) -> list[Case]:
        own = Case("map", Scenario(scenario.real, map=scenario.map, site=scenario.site))
        if own.v:
            if scenario.map and scenario.map.distorts:
                self.notes.append(f"The map error varies over the site; v is its rms, {own.v:.4g}.")
            return [own]
        lengths = [probe * self.real.sigma for probe in _PROBES]
        self.notes.append(f"The scenario has no shift; probed {_listed(lengths)} on the diagonal.")
        return [Case(f"shift {v:.3g}", self.with_shift(scenario.real, v)) for v in lengths]


def _marking_grid() -> list[Case]:
    return [
        Case(
            f"marking v/u {share:g}",
            Scenario(Gaussian(sigma), marking=Gaussian(sigma * share / math.sqrt(1 - share**2))),
        )
        for sigma, share in _MARKING_GRID
    ]


def _shift_grid() -> list[Case]:
    return [
        Case(
            f"shift v/sigma {a:g}",
            Scenario(Gaussian(sigma), map=MapError((0.6 * a * sigma, -0.8 * a * sigma))),
        )
        for sigma, a in _SHIFT_GRID
    ]


def _paired(
    source: Hashable, real: Estimate, validation: Estimate, impact: Estimate
) -> tuple[Reading, Reading]:
    """Two readings whose correlation gives their difference the impact's standard error."""
    (r, r_se), (u, u_se), (_, impact_se) = map(_defined, (real, validation, impact))
    shared = (u_se**2 + r_se**2 - impact_se**2) / (2 * r_se) if r_se else 0.0
    shared = min(max(shared, -u_se), u_se)
    own = math.sqrt(u_se**2 - shared**2)
    return Reading(r, {(source, 0): r_se}), Reading(u, {(source, 0): shared, (source, 1): own})


def _defined(estimate: Estimate) -> tuple[float, float]:
    assert estimate.value is not None
    assert estimate.se is not None
    return estimate.value, estimate.se


def _mean_square(model: Distribution) -> float:
    if isinstance(model, Gaussian):  # from its parameters, so that a fault in its parts shows
        return float(np.trace(model.covariance) + np.sum(np.square(model.bias)))
    return sum(map(_part_square, model.parts()))


def _part_square(part: Part) -> float:
    # Of the noise on each axis:
    mean, variance = (1 / 2, 1 / 12) if part.uniform else (0.0, 1 / (1 - 2 / part.df))
    centres = part.centres + mean * part.factor.sum(axis=1)
    return part.weight * float(
        np.sum(centres**2) / len(centres) + variance * np.sum(part.factor**2)
    )


def _listed(numbers: Sequence[float]) -> str:
    return ", ".join(f"{number:.3g}" for number in numbers)
