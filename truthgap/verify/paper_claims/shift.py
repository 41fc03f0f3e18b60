"""Section III-B: Algorithm 2, and the worked example of section II-C."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from truthgap.analytic import paper, rice
from truthgap.model import Gaussian, MapError, Scenario, Statistic
from truthgap.verify.evidence import Claim, Evidence, above, equal, pin
from truthgap.verify.lab import Lab
from truthgap.verify.paper_claims.common import HEADLINE, exact_real, root, u_exceeds_v
from truthgap.verify.reading import Reading, through

# Algorithm 2's miss in percent: the largest for v/u up to 0.99, and at 0.999 (with its last digit).
_MISSES = {"mean": (1.48, -9.9, 0.1), "median": (1.90, -37, 1), "p95": (0.93, -0.96, 0.01)}


def _corrections(lab: Lab, statistics: Sequence[str] = HEADLINE) -> Evidence:
    for case in lab.shifted:
        cell = lab.run(case.scenario)
        for statistic in statistics:
            name, u, v = f"{statistic}, {case.name}", cell.validation[statistic], Reading(case.v)
            if (yield from u_exceeds_v(name, u, v)):
                corrected = through(partial(paper.algorithm_2, statistic=statistic), u, v)
                yield equal(name, cell.real[statistic], corrected)


def _against_exact_inversion(lab: Lab) -> Evidence:
    for name, (largest, at_0_999, digit) in _MISSES.items():
        # Go forwards from sigma = 1, where the real error is known, to the v that makes v/u 0.99.
        real = float(rice.statistic(name, 0, 1))
        v = np.linspace(0, 0.99 * real / exact_real(1, 0.99, name), 500)
        u = np.asarray(rice.statistic(name, v, 1))
        corrected = np.asarray(paper.algorithm_2(u, v, name))
        i = np.argmax(np.abs(corrected - real))
        worst = equal(f"{name}, exact, v/u {v[i] / u[i]:.2f}", real, corrected[i])
        yield worst
        yield pin(f"largest miss in %, {name}", 100 * abs(worst.deviation), largest, 0.005)
        miss = paper.algorithm_2(1, 0.999, name) / exact_real(1, 0.999, name) - 1
        yield pin(f"miss in % at v/u 0.999, {name}", 100 * miss, at_0_999, digit / 2)

        # The algorithm must solve the paper's own equations, whatever their distance from Rice.
        alpha, beta, gamma = paper.constants(name)
        fitted = gamma + paper.delta(2, 1, name)
        yield pin(f"inverse of delta, {name}", paper.algorithm_2(fitted, 2, name), gamma)
        low, high = paper.bracket(3, 2, name)
        yield pin(f"sigma_min at u - v = 1, {name}", low, 1 / real)
        yield pin(f"f(sigma_max), {name}", paper.f(high, 3, 2, name), -(alpha**beta))


ALGORITHM_2 = Claim(
    id="algorithm-2",
    statement="Algorithm 2 recovers the real mean, median and p95 under a map shift.",
    domain="round, centred Gaussians; v/u up to 0.99",
    tolerance="Monte Carlo noise to hold, 4% to be approximate",
    documented="approximate",
    in_scenario=_corrections,
    fixed=_against_exact_inversion,
)


def _other_quantiles(lab: Lab) -> Evidence:
    for statistic in ("p10", "p25", "p75", "p99"):
        alpha, _, gamma = paper.constants(statistic)
        yield above(f"{statistic}, needs gamma > alpha", gamma, alpha)
        if gamma > alpha:
            yield from _corrections(lab, [statistic])


def _two_solutions(lab: Lab) -> Evidence:
    def room(q: float) -> float:
        name = Statistic.quantile(q).name
        return paper.gamma(name) - paper.fit_table_1(name).alpha

    low, high = 0.45, 0.5  # one secant step is plenty for two digits
    crossing = low - room(low) * (high - low) / (room(high) - room(low))
    yield pin("quantile where gamma = alpha", crossing, 0.49, 0.005)

    sigmas = np.linspace(0.01, 2, 400)
    u = np.asarray(rice.quantile(0.25, 1, sigmas))
    yield pin("smallest u/v of p25", u.min(), 0.810, 5e-4)
    turn = sigmas[u.argmin()]
    for ends, documented in (((0.01, turn), 0.171), ((turn, 2), 0.872)):
        sigma = root(lambda sigma: rice.quantile(0.25, 1, sigma) - 0.9, *ends)
        yield pin("a sigma with p25 = 0.9 at v = 1", sigma, documented, 5e-4)
        cell = lab.run(Scenario(Gaussian(sigma), map=MapError((1, 0))), ["p25"])
        yield pin("its simulated p25", cell.validation["p25"], 0.9)


ALGORITHM_2_ANY_QUANTILE = Claim(
    id="algorithm-2-any-quantile",
    statement="Algorithm 2 extends to any quantile.",
    domain="p10, p25, p75 and p99, with alpha and beta fitted as for Table I",
    tolerance="as algorithm-2, and its bracket must exist",
    documented="fails",
    in_scenario=_other_quantiles,
    fixed=_two_solutions,
)


def _example(lab: Lab) -> Evidence:
    u, shift, marking = 6, 2, 3
    unshifted = paper.algorithm_2(u, shift, "mean")
    real = paper.algorithm_1(unshifted, marking)
    yield pin("Algorithm 2", unshifted, 5.7856, 5e-5)
    yield pin("then Algorithm 1", real, 4.9470, 5e-5)

    exact_unshifted = exact_real(u, shift, "mean")
    exact = math.sqrt(exact_unshifted**2 - marking**2)
    yield pin("exactly, without the shift", exact_unshifted, 5.7290, 5e-5)
    yield pin("exactly, without either", exact, 4.8808, 5e-5)
    yield equal("mean without the shift", exact_unshifted, unshifted)
    yield equal("real mean", exact, real)

    def simulated(real_mean: float) -> Reading:
        scenario = Scenario(
            Gaussian.from_statistic("mean", real_mean),
            marking=Gaussian.from_statistic("mean", marking),
            map=MapError((shift, 0)),
        )
        return lab.run(scenario, ["mean"]).validation["mean"]

    yield equal("u, simulated from the answer", simulated(float(real)), u)
    yield pin("u, simulated from the exact answer", simulated(exact), u)


EXAMPLE = Claim(
    id="example",
    statement="A mean of 6 m is 5.79 m less a 2 m shift, and 4.95 m less a 3 m marking error too.",
    domain="the example of section II-C; the map error comes off first",
    tolerance="Monte Carlo noise to hold, 4% to be approximate",
    documented="approximate",
    fixed=_example,
)
