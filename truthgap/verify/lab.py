"""The cases that claims are tried on, and their simulations, each run once and shared."""

import hashlib
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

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
    Site,
)
from truthgap.model.user_models import draw_positions, user_models_in
from truthgap.simulate.replicates import REPLICATES
from truthgap.verify.evidence import NoisyValue, through

MIN_TRIALS = 100_000  # Below this, a tail quantile's error is too far from normal to judge by.

# A simulation gives all of these unless others are asked for, so that claims can share it.
STATISTICS = ("mean", "p10", "p25", "median", "p75", "p95", "p99")

# The built-in cases, as (real sigma, marking v/u) and (real sigma, shift v/sigma). The sigmas vary
# so that an error of units cannot hide. The largest shift is at the edge of Algorithm 2's domain,
# v/u = 0.99.
_MARKING_GRID = ((1.0, 0.1), (2.78, 0.3), (1e-3, 0.6), (1e3, 0.9))
_SHIFT_GRID = ((1e3, 0.25), (2.78, 0.5), (1.0, 1.0), (1e-3, 2.0), (3.29, 4.0), (0.15, 7.0))

# Rounding leaves this share of a simulated statistic in doubt. It is all the noise that the impact
# of a tiny error has, when the real and the validation error move as one.
_ROUNDING = 1e-15

# If a user's scenario lacks a marking error or a shift, these sizes are tried, in real sigmas.
_PROBE_SIZES = (0.25, 1.0, 2.0)

# The calls that give the mean square of a user's own model: a Gaussian's sigma to 0.02%.
_MEAN_SQUARE_CALLS = 512


@dataclass(frozen=True)
class Case:
    """A named scenario with a marking error or a map error but not both, as in the paper."""

    name: str
    scenario: Scenario

    @property
    def sigma(self) -> float:
        """The sigma of the isotropic 2D Gaussian with the mean square of real and marking error."""
        return self.noisy_sigma.value

    @property
    def v(self) -> float:
        """The length of the map error, or its root mean square if it varies over the site."""
        return self.noisy_v.value

    @property
    def noisy_sigma(self) -> NoisyValue:
        """`sigma`, with the noise that it has if it comes from the draws of a user's own model."""
        scenario = self.scenario
        squares = (_mean_square(each, scenario.site) for each in (scenario.real, scenario.marking))
        return through(lambda real, marking: math.sqrt((real + marking) / 2), *squares)

    @property
    def noisy_v(self) -> NoisyValue:
        """`v`, likewise."""
        scenario = self.scenario
        if scenario.map_model:
            return through(math.sqrt, _mean_square(scenario.map_model, scenario.site))
        return NoisyValue(math.sqrt(sum(map(_weighted_mean_square, scenario.map_parts()))))


@dataclass(frozen=True)
class SimulatedCase:
    """The statistics of one simulation's real and validation errors, by name."""

    real: dict[str, NoisyValue]
    validation: dict[str, NoisyValue]

    def impact(self, statistic: str) -> NoisyValue:
        """Return the validation error's statistic less the real error's."""
        return self.validation[statistic] - self.real[statistic]


class Lab:
    """What every claim of one run is given: the cases to try, and a way to simulate them.

    Parameters
    ----------
    scenario : Scenario or None
        The user's errors, or None for a grid of cases under the paper's assumptions.
    trials : int
        The number of trials in each simulation.
    seed : int
        The seed of the whole run.
    threads : int or None
        The threads that a simulation may use, or None for all cores.

    Attributes
    ----------
    real_case : Case
        The real error, against a perfect ground truth.
    marking_cases, shift_cases : list of Case
        Real errors with a marking error only, and with a map error only.
    notes : list of str
        What the reader should know of how the user's scenario became these cases.

    Examples
    --------
    >>> lab = Lab(Scenario(Gaussian(2), marking=Gaussian(1)), trials=100_000, seed=0, threads=1)
    >>> [case.name for case in lab.marking_cases + lab.shift_cases]
    ['marking', 'shift 0.5', 'shift 2', 'shift 4']
    """

    def __init__(
        self, scenario: Scenario | None, *, trials: int, seed: int, threads: int | None
    ) -> None:
        self.scenario = scenario
        self.trials = trials
        self.seed = seed
        self.threads = threads
        self.notes: list[str] = []
        # A user's own model may depend on the position, so every case keeps the site.
        self._site = scenario.site if scenario and scenario.user_models() else None
        self._simulations: dict[Hashable, SimulatedCase] = {}

        if scenario is None:
            self.real_case = Case("real", Scenario(Gaussian(1.0)))
            self.marking_cases = _built_in_marking_cases()
            self.shift_cases = _built_in_shift_cases()
            return

        reason = scenario.missing_moment(2, validation=True)
        if reason:
            raise InputError(
                f"{reason}, so no Gaussian of the paper's can be matched to it; "
                "`truthgap simulate` still gives its quantiles"
            )
        self.real_case = Case("real", Scenario(scenario.real, site=self._site))
        if self.real_case.sigma == 0:
            raise InputError("the scenario's real error is zero, so there is nothing to check")
        if scenario.walk:
            self.notes.append(
                "The scenario's walk is left out: these are independent trials, without its "
                "drifts, warp or blunders. `truthgap stress` simulates it."
            )
        if scenario.dim != 2:
            self.notes.append(f"The paper's formulas are for 2D; this scenario is {scenario.dim}D.")
        self.marking_cases = self._marking_cases_of(scenario)
        self.shift_cases = self._shift_cases_of(scenario)

    def run(
        self,
        scenario: Scenario,
        statistics: Sequence[str] = STATISTICS,
        *,
        method: str = "sobol",
        divisor: int = 1,
        at_least: int = MIN_TRIALS,
    ) -> SimulatedCase:
        """Simulate a scenario, or return the result of the same call earlier in this run.

        The seed is a hash of the run's seed and the arguments. So different simulations are
        independent, and none depends on which claims ran before it.

        Parameters
        ----------
        scenario : Scenario
            The errors to simulate.
        statistics : sequence of str, optional
            The statistics' names. By default, the mean and six quantiles from p10 to p99.
        method : {"sobol", "random"}, default "sobol"
            Scrambled Sobol points, or plain sampling, which a user's own model always takes.
        divisor : int, default 1
            Use this many times fewer trials than the run's.
        at_least : int, default 100,000
            But use at least this many.

        Returns
        -------
        SimulatedCase
            Its `real` and `validation` hold a `NoisyValue` for each name.

        Examples
        --------
        >>> lab = Lab(None, trials=100_000, seed=0, threads=1)
        >>> simulated = lab.run(Scenario(Gaussian(3), marking=Gaussian(4)), ["rms"])
        >>> round(simulated.validation["rms"].value)
        7
        """
        trials = max(self.trials // divisor, at_least)
        method = "random" if scenario.user_models() else method
        key = (scenario, tuple(statistics), method, trials)
        if key in self._simulations:
            return self._simulations[key]

        digest = hashlib.blake2b(repr((self.seed, key)).encode(), digest_size=7).digest()
        seed = int.from_bytes(digest)
        summary = simulate.run(
            scenario,
            trials=trials,
            method=method,
            seed=seed,
            threads=self.threads,
            statistics=statistics,
        )
        df = REPLICATES - 1 if method == "sobol" else math.inf
        real, validation = {}, {}
        for name in statistics:
            real[name], validation[name] = _correlated_pair(
                (seed, name), summary.real[name], summary.validation[name], summary.impact[name], df
            )
        self._simulations[key] = SimulatedCase(real, validation)
        return self._simulations[key]

    def run_marking_alone(self, case: Case) -> dict[str, NoisyValue]:
        """Return the statistics of a case's marking error, from draws of their own."""
        assert case.scenario.marking is not None
        return self.run(Scenario(case.scenario.marking, site=self._site), divisor=2).real

    def shifted_scenario(self, real: Distribution, length: float) -> Scenario:
        """Put a real error under a shift, along the user's own shift or else the diagonal."""
        direction = np.ones(real.dim)
        if self.scenario and self.scenario.map and any(self.scenario.map.shift):
            direction = np.array(self.scenario.map.shift)
        shift = MapError(length * direction / np.linalg.norm(direction))
        return Scenario(real, map=shift, site=self._site)

    def _marking_cases_of(self, scenario: Scenario) -> list[Case]:
        if _mean_square(scenario.marking, self._site).value > 0:
            return [Case("marking", replace(scenario, map=None, site=self._site, walk=None))]

        sigmas = [size * self.real_case.sigma for size in _PROBE_SIZES]
        self.notes.append(f"The scenario has no marking error; probed sigma {_join(sigmas)}.")
        cases = []
        for sigma in sigmas:
            marking = Gaussian(sigma, dim=scenario.dim)
            name = f"marking sigma {sigma:.3g}"
            cases.append(Case(name, Scenario(scenario.real, marking=marking, site=self._site)))
        return cases

    def _shift_cases_of(self, scenario: Scenario) -> list[Case]:
        own = Case("map", Scenario(scenario.real, map=scenario.map, site=scenario.site))
        if own.v > 0:
            if scenario.map and scenario.map.distorts:
                self.notes.append(
                    f"The map error varies, and counts as a shift of its rms, {own.v:.4g}."
                )
            return [own]

        lengths = [size * self.real_case.sigma for size in _PROBE_SIZES]
        self.notes.append(f"The scenario has no shift; probed {_join(lengths)} on the diagonal.")
        return [Case(f"shift {v:.3g}", self.shifted_scenario(scenario.real, v)) for v in lengths]


def _built_in_marking_cases() -> list[Case]:
    cases = []
    for sigma, v_over_u in _MARKING_GRID:
        marking = Gaussian(sigma * v_over_u / math.sqrt(1 - v_over_u**2))
        name = f"marking {v_over_u:.0%} of the measured error"
        cases.append(Case(name, Scenario(Gaussian(sigma), marking=marking)))
    return cases


def _built_in_shift_cases() -> list[Case]:
    cases = []
    for sigma, size in _SHIFT_GRID:
        shift = MapError((0.6 * size * sigma, -0.8 * size * sigma))  # (0.6, -0.8) has length 1.
        cases.append(Case(f"shift of {size:g} sigma", Scenario(Gaussian(sigma), map=shift)))
    return cases


def _correlated_pair(
    source: Hashable, real: Estimate, validation: Estimate, impact: Estimate, df: float
) -> tuple[NoisyValue, NoisyValue]:
    """Return a statistic of the real and of the validation error, with their correlation.

    Both come from the same draws. The validation error's noise is split into a part that it shares
    with the real error and a part of its own, so that their difference has the impact's standard
    error.
    """
    real_value, real_se = _value_and_se(real)
    validation_value, validation_se = _value_and_se(validation)
    _, impact_se = _value_and_se(impact)

    # Using the standard errors' gap keeps a small impact's from being lost to cancellation.
    gap = validation_se - real_se
    unshared = (impact_se - gap) * (impact_se + gap) / (2 * real_se) if real_se else validation_se
    # The three standard errors are estimates, and may imply a correlation beyond 1.
    unshared = min(max(unshared, 0), 2 * validation_se)
    own = math.sqrt(unshared * (2 * validation_se - unshared))
    noise: dict[Hashable, float] = {
        (source, "shared"): validation_se - unshared,
        (source, "own"): math.hypot(own, _ROUNDING * validation_value),
    }
    return (
        NoisyValue(real_value, {(source, "shared"): real_se}, df),
        NoisyValue(validation_value, noise, df),
    )


def _value_and_se(estimate: Estimate) -> tuple[float, float]:
    if estimate.value is None or estimate.se is None:
        raise InputError(f"a claim needs statistics with standard errors, but {estimate.reason}")
    return estimate.value, estimate.se


def _mean_square(model: Distribution | None, site: Site | None) -> NoisyValue:
    """Return the mean squared length of an error."""
    if model is None:
        return NoisyValue(0.0)
    if isinstance(model, Gaussian):
        # The sampler reads the parts. Reading the parameters here lets a fault in the parts show.
        return NoisyValue(float(np.trace(model.covariance) + np.sum(np.square(model.bias))))
    if user_models_in(model):
        return _drawn_mean_square(model, site)
    return NoisyValue(sum(_weighted_mean_square(part) for part in model.parts()))


@lru_cache(8)
def _drawn_mean_square(model: Distribution, site: Site | None) -> NoisyValue:
    for own in user_models_in(model):
        own.check_on(site)
    rng = np.random.default_rng(0)
    draws = (
        model.sample(rng, draw_positions(site, model.dim, rng)) for _ in range(_MEAN_SQUARE_CALLS)
    )
    means = np.array([np.square(each).sum() / len(each) for each in draws])
    se = float(means.std(ddof=1)) / math.sqrt(len(means))
    return NoisyValue(float(means.mean()), {(model, site): se} if se else {})


def _weighted_mean_square(part: Part) -> float:
    """Return what one part of a mixture adds to its mean squared length."""
    mean_square = np.sum(part.middles**2) / len(part.centres) + part.noise_variance
    return part.weight * float(mean_square)


def _join(numbers: Sequence[float]) -> str:
    return ", ".join(f"{number:.3g}" for number in numbers)
