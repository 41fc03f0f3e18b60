"""The data of Figures 3 to 6. The paper's axis ranges are not in its text, so these are ours.

u is a statistic of the validation error, and v the size of the truth's error. The impact is u less
the same statistic of the real error.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from truthgap import simulate
from truthgap.analytic import correct, paper, rice
from truthgap.model import Estimate, FloatArray, Gaussian, MapError, Scenario

# The trials for each point. Figures 3 and 4 take few enough for the bars to show. Figure 5's bars
# must be narrower than the few centimetres between Algorithm 2 and the exact curve.
TRIALS = 2000
FINE_TRIALS = 2**18

_MAX_V_OVER_U = 0.999  # The curves end here, since the algorithms need v < u.
_SIMULATED_V_OVER_U = (0.2, 0.35, 0.5, 0.65, 0.8, 0.95)  # evenly spread along a curve


@dataclass(frozen=True, eq=False)
class Impact:
    """The impact of the truth's error against its size v.

    Attributes
    ----------
    x : array
        The values of v.
    exact : array
        The exact impact at each.
    formulas : dict of array
        The paper's bounds or approximations at each, by name.
    simulated : dict of Estimate
        The Monte Carlo impact at a few values of v.
    """

    x: FloatArray
    exact: FloatArray
    formulas: dict[str, FloatArray]
    simulated: dict[float, Estimate]


def marking_impact(u: float, seed: int) -> Impact:
    """Return Figure 3: marking's impact on the mean at a fixed u, with Theorem 1's bounds."""
    v = _grid_up_to(u)
    exact = u - np.asarray(paper.algorithm_1(u, v))
    lower, upper = paper.theorem_1(u, v)
    bounds = {"lower": np.asarray(lower), "upper": np.asarray(upper)}

    scenarios = {}
    for share in _SIMULATED_V_OVER_U:
        marking = share * u
        real = float(paper.algorithm_1(u, marking))
        scenarios[marking] = Scenario(
            Gaussian.from_statistic("mean", real), marking=Gaussian.from_statistic("mean", marking)
        )
    return Impact(v, exact, bounds, _simulate_impacts(scenarios, "mean", (seed, 3, round(u))))


def shift_impact_in_sigmas(statistic: str, seed: int) -> Impact:
    """Return Figure 4: a shift's impact Delta(v, 1), and its approximation delta(v, 1)."""
    v = paper.FIT_GRID
    exact = np.asarray(rice.statistic(statistic, v, 1)) - paper.gamma(statistic)
    formulas = {"delta": np.asarray(paper.delta(v, 1, statistic))}
    scenarios = {
        float(shift): Scenario(Gaussian(1), map=MapError((shift, 0))) for shift in range(1, 9)
    }
    return Impact(v, exact, formulas, _simulate_impacts(scenarios, statistic, (seed, 4)))


def shift_impact(u: float, statistic: str, seed: int) -> Impact:
    """Return Figure 5: a shift's impact at a fixed u, beside that of a marking error as large."""

    def real_statistic(shifts: FloatArray) -> FloatArray:
        return np.ma.filled(correct(u, statistic=statistic, shift_length=shifts).real)

    shifts = [share * u for share in _SIMULATED_V_OVER_U]
    v = np.union1d(_grid_up_to(u), shifts)  # so that the curves are exact at the simulated points
    exact = u - real_statistic(v)
    formulas = {
        "algorithm_2": u - np.asarray(paper.algorithm_2(u, v, statistic)),
        "marking": u - np.asarray(paper.algorithm_1(u, v)),
    }
    scenarios = {
        shift: Scenario(Gaussian.from_statistic(statistic, real), map=MapError((shift, 0)))
        for shift, real in zip(shifts, real_statistic(np.array(shifts)), strict=True)
    }
    simulated = _simulate_impacts(scenarios, statistic, (seed, 5), FINE_TRIALS, "sobol")
    return Impact(v, exact, formulas, simulated)


def g_and_slope(statistic: str) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return Figure 6: lambda, Theorem 3's g, and its derivative."""
    lam = np.linspace(0, 1, 4001)  # fine enough for the close-up of the roots, below 0.05
    g = np.asarray(paper.g(lam, statistic))
    return lam, g, np.gradient(g, lam, edge_order=2)


def _grid_up_to(u: float) -> FloatArray:
    """Return values of v that grow denser towards u, where the curves turn steep."""
    return u * np.sin(np.linspace(0, np.arcsin(_MAX_V_OVER_U), 200))


def _simulate_impacts(
    scenarios: dict[float, Scenario],
    statistic: str,
    entropy: Iterable[int],
    trials: int = TRIALS,
    method: Literal["random", "sobol"] = "random",
) -> dict[float, Estimate]:
    """Simulate each scenario's impact. `entropy` is the user's seed and the figure's number.

    Each point has a seed of its own, or a curve's points would all stray to the same side.
    """
    seeds = np.random.SeedSequence(list(entropy)).generate_state(len(scenarios), np.uint64).tolist()
    run = partial(simulate.run, trials=trials, method=method, statistics=statistic)
    return {
        v: run(scenario, seed=seed).impact[statistic]
        for (v, scenario), seed in zip(scenarios.items(), seeds, strict=True)
    }
