"""The claims of Gu, Shokry and Youssef (arXiv:2106.13614), by the paper's sections.

u is a statistic of the validation error. v is the same statistic of the marking error, or the
length of a map shift. sigma is the real error's on each axis.

Most claims have two sources of evidence. One simulates the lab's cases, which may be a user's. The
other is the same in any scenario: it uses exact maths, and pins the numbers in docs/claims.md, each
to half of its last digit.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import SupportsFloat

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from truthgap.analytic import paper, rice
from truthgap.model import FloatArray, Gaussian, InputError, MapError, Scenario, Statistic
from truthgap.verify.evidence import (
    MAX_APPROXIMATE_MISS,
    Claim,
    Evidence,
    NoisyValue,
    above,
    below,
    equal,
    pin,
    through,
)
from truthgap.verify.lab import STATISTICS, Lab

_PAPER_STATISTICS = ("mean", "median", "p95")

# The paper's formulas need u > v, and are steep near u = v. A standard error that is carried
# through them means little unless u - v is well resolved, so it must be this many margins of noise.
_MIN_GAP_IN_MARGINS = 3
# The algorithms magnify noise, so the miss that they must show is the accuracy claimed for them.
_ALGORITHM_MATTERS = MAX_APPROXIMATE_MISS


def _is_clearly_above(u: NoisyValue, v: NoisyValue) -> bool:
    """Return whether u is far enough above v for the paper's formulas to be applied."""
    gap = u - v
    return gap.value > _MIN_GAP_IN_MARGINS * gap.margin


def _check_u_above_v(name: str, u: NoisyValue, v: NoisyValue) -> Evidence:
    """Check a formula's precondition, in a case where the formula cannot be applied.

    If that is not broken, the case is inconclusive: the formula itself was never tried.
    """
    precondition = above(f"{name}, measured error against the truth's", u, v)
    if precondition.verdict == "fails":
        yield replace(precondition, name=f"{name}, needs u > v")
        yield "The formula needs the measured error (u) to exceed the ground truth's (v)."
    else:
        yield replace(precondition, verdict="inconclusive")


def _find_root(function: Callable[[float], SupportsFloat], low: float, high: float) -> float:
    """Return where a function that changes sign between `low` and `high` is zero.

    This uses none of the solvers in `analytic`, because it is their oracle.
    """
    return float(brentq(lambda x: float(function(x)), low, high, xtol=1e-12 * high))


def _remove_shift_exactly(u: float, v: float, statistic: str) -> float:
    """Return the real error by inverting Rice, for u > v. Algorithm 2 approximates this."""
    gamma = float(rice.statistic(statistic, 0, 1))
    max_sigma = 1.01 * u / gamma  # just above the sigma that gives u with no shift at all
    sigma = _find_root(lambda sigma: rice.statistic(statistic, v, sigma) - u, 0, max_sigma)
    return gamma * sigma


# Sections III-A and III-B: the distribution of the error's length ---------------------------------

_CDF_LEVELS = np.array([0.005, *np.linspace(0.05, 0.95, 19), 0.995])


def _simulate_rayleigh_rice(lab: Lab) -> Evidence:
    """Compare the statistics of every case with Rice's, and the CDF of one case of each kind."""
    for case in (lab.real_case, *lab.marking_cases, *lab.shift_cases):
        simulated = lab.run(case.scenario)
        for statistic in STATISTICS:
            predicted = through(partial(rice.statistic, statistic), case.noisy_v, case.noisy_sigma)
            yield equal(f"{statistic}, {case.name}", simulated.validation[statistic], predicted)

    middle_shift = lab.shift_cases[len(lab.shift_cases) // 2]
    for case in (lab.real_case, lab.marking_cases[-1], middle_shift):
        radii = np.asarray(rice.quantile(_CDF_LEVELS, case.v, case.sigma))
        names = [Statistic.parse(f"within:{radius}").name for radius in radii]
        simulated = lab.run(case.scenario, names)
        for name, level, radius in zip(names, _CDF_LEVELS, radii, strict=True):
            share = through(partial(rice.cdf, radius), case.noisy_v, case.noisy_sigma)
            observed = simulated.validation[name]
            yield equal(f"CDF at {level:.3g}, {case.name}", observed, share, scale=1.0)


def _check_rice_identities(lab: Lab) -> Evidence:
    """Tie Rice's pdf, rms and sf, which no simulation checks, to the formulas that one does."""
    v, sigma = 4.65, 3.29
    end = 50.0  # This is over 13 sigmas beyond v, so the integrals lose nothing.
    nodes, weights = np.polynomial.legendre.leggauss(64)
    x = end * (nodes + 1) / 2
    mass = end / 2 * weights * rice.pdf(x, v, sigma)
    yield pin("integral of the pdf", np.sum(mass), 1)
    yield pin("its mean / mean", np.sum(x * mass) / rice.mean(v, sigma), 1)
    yield pin("its rms / rms", np.sqrt(np.sum(x * x * mass)) / rice.rms(v, sigma), 1)
    yield pin("sf at p95", rice.sf(rice.quantile(0.95, v, sigma), v, sigma), 0.05)


RAYLEIGH_RICE = Claim(
    id="rayleigh-rice",
    source="sections III-A and III-B",
    statement="The measured error has a Rayleigh distribution, and under a map shift a Rice "
    "distribution.",
    domain="marking v/u 0.1 to 0.9, shifts up to 7 sigma, sigma 1e-3 to 1e3; the CDF at 21 levels",
    tolerance="Monte Carlo noise; a miss of the CDF is in percentage points",
    documented="holds",
    in_scenario=_simulate_rayleigh_rice,
    fixed=_check_rice_identities,
)

# Section III-A: Algorithm 1 and Theorem 1, on a marking error -------------------------------------


def _simulate_algorithm_1(lab: Lab) -> Evidence:
    for case in lab.marking_cases:
        simulated, marking = lab.run(case.scenario), lab.run_marking_alone(case)
        for statistic in STATISTICS:
            name = f"{statistic}, {case.name}"
            u, v = simulated.validation[statistic], marking[statistic]
            if _is_clearly_above(u, v):
                corrected = through(paper.algorithm_1, u, v)
                yield equal(name, simulated.real[statistic], corrected, matters=_ALGORITHM_MATTERS)
            else:
                yield from _check_u_above_v(name, u, v)


def _check_algorithm_1_exactly(lab: Lab) -> Evidence:
    """Use that a real sigma of 4 and a marking sigma of 3 give a validation sigma of 5."""
    for statistic in _PAPER_STATISTICS:
        real, v, u = (rice.statistic(statistic, 0, sigma) for sigma in (4, 3, 5))
        yield equal(f"{statistic}, sigmas 4 and 3", real, paper.algorithm_1(u, v))


ALGORITHM_1 = Claim(
    id="algorithm-1",
    source="section III-A, Algorithm 1",
    statement="A marking error comes off in squares: real^2 = measured^2 - marking^2, for the"
    " mean or any percentile.",
    domain="isotropic, centred Gaussians; v/u 0.1 to 0.9; the mean and quantiles from p10 to p99",
    tolerance="Monte Carlo noise",
    documented="holds",
    in_scenario=_simulate_algorithm_1,
    fixed=_check_algorithm_1_exactly,
)


def _simulate_theorem_1(lab: Lab) -> Evidence:
    for case in lab.marking_cases:
        simulated, marking = lab.run(case.scenario), lab.run_marking_alone(case)
        for statistic in STATISTICS:
            name = f"{statistic}, {case.name}"
            u, v = simulated.validation[statistic], marking[statistic]
            if _is_clearly_above(u, v):
                lower = through(lambda u, v: paper.theorem_1(u, v)[0], u, v)
                upper = through(lambda u, v: paper.theorem_1(u, v)[1], u, v)
                yield above(name, simulated.impact(statistic), lower)
                yield below(name, simulated.impact(statistic), upper)
            else:
                yield from _check_u_above_v(name, u, v)


def _check_theorem_1_exactly(lab: Lab) -> Evidence:
    for v in (0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999999):
        lower, upper = paper.theorem_1(1, v)
        impact = 1 - paper.algorithm_1(1, v)
        yield above(f"v/u {v:g}", impact, lower)
        yield below(f"v/u {v:g}", impact, upper)

    # A bound that is too loose is still a bound, so only its value can give it away.
    lower, upper = paper.theorem_1(5, 3)
    yield pin("lower bound at u = 5, v = 3", lower, 9 / 10)
    yield pin("upper bound at u = 5, v = 3", upper, 9 / 7)


THEOREM_1 = Claim(
    id="theorem-1",
    source="section III-A, Theorem 1",
    statement="A marking error adds more than marking^2 / (2 measured) to the error, and less"
    " than marking^2 / (2 measured - marking).",
    domain="as algorithm-1, and exactly for v/u 0.001 to 0.999999",
    tolerance="Monte Carlo noise; none on the exact values",
    documented="holds",
    in_scenario=_simulate_theorem_1,
    fixed=_check_theorem_1_exactly,
)

# Theorem 2: the tail against the median and the mean ----------------------------------------------

_GROWING_SHIFTS = (10, 100, 1_000_000)  # in sigmas of the real error


def _tail_ratios(lab: Lab, statistic: str) -> Iterator[tuple[str, NoisyValue]]:
    """Yield a name and the simulated p95 over `statistic`, for each case that has no map error.

    The two are taken as independent. They really move together, being statistics of one sample, so
    the ratio's standard error errs on the high side.
    """
    for case in (lab.real_case, *lab.marking_cases):
        validation = lab.run(case.scenario).validation
        if validation[statistic].value == 0:
            raise InputError(f"the error's {statistic} is 0, so the tail has no ratio to it")
        yield f"p95/{statistic}, {case.name}", validation["p95"] / validation[statistic]


def _simulate_theorem_2(lab: Lab) -> Evidence:
    for statistic, predicted in zip(("median", "mean"), paper.theorem_2(), strict=True):
        for name, ratio in _tail_ratios(lab, statistic):
            yield equal(name, ratio, predicted)


def _pin_theorem_2(lab: Lab) -> Evidence:
    """Pin both ratios, and that the paper prints them cut, not rounded, to two decimals."""
    documented = {"median": 2.0789, "mean": 1.9530}
    for name, ratio, printed in zip(documented, paper.theorem_2(), paper.THEOREM_2, strict=True):
        yield pin(f"p95/{name}", ratio, documented[name], 5e-5)
        yield pin(f"p95/{name} as printed", printed, math.floor(100 * ratio) / 100)


THEOREM_2 = Claim(
    id="theorem-2",
    source="section III-A, Theorem 2",
    statement="p95 is 2.07 times the median and 1.95 times the mean, with or without a "
    "marking error.",
    explanation="The first is 2.0789, which the paper cuts short.",
    domain="isotropic, centred Gaussians; marking v/u 0 to 0.9",
    tolerance="Monte Carlo noise around 2.0789 and 1.9530, which the paper cuts to two decimals",
    documented="holds",
    in_scenario=_simulate_theorem_2,
    fixed=_pin_theorem_2,
)


def _tail_ratio_under_shift(lab: Lab, v_over_sigma: float) -> NoisyValue:
    """Return the validation error's simulated p95 over its median."""
    case = lab.real_case
    scenario = lab.shifted_scenario(case.scenario.real, v_over_sigma * case.sigma)
    validation = lab.run(scenario, _PAPER_STATISTICS, divisor=2).validation
    return validation["p95"] / validation["median"]


def _simulate_theorem_2_under_shift(lab: Lab) -> Evidence:
    ratios = [_tail_ratio_under_shift(lab, v) for v in _GROWING_SHIFTS]
    for i in range(1, len(ratios)):
        yield below(f"falling at {_GROWING_SHIFTS[i]:,} sigma", ratios[i], ratios[i - 1])
    # No finite shift reaches the limit: at the largest, the exact ratio is still 1.0000016.
    yield equal(f"limit, at {_GROWING_SHIFTS[-1]:,} sigma", ratios[-1], 1, allowance=1e-5)


def _pin_tail_ratios_to_rice(lab: Lab) -> Evidence:
    for v in _GROWING_SHIFTS:
        exact = float(rice.quantile(0.95, v, 1) / rice.quantile(0.5, v, 1))
        yield pin(f"simulated p95/median at v/sigma {v:g}", _tail_ratio_under_shift(lab, v), exact)


THEOREM_2_UNDER_SHIFT = Claim(
    id="theorem-2-under-shift",
    source="section III-B2",
    statement="As a map shift grows, the measured p95 and median draw together: their ratio "
    "tends to 1.",
    domain="v/sigma 10, 100 and 1,000,000",
    tolerance="falls at each step, and ends within 0.001% of 1",
    documented="holds",
    in_scenario=_simulate_theorem_2_under_shift,
    fixed=_pin_tail_ratios_to_rice,
)


def _simulate_tail_twice_mean(lab: Lab) -> Evidence:
    for statistic in ("median", "mean"):
        for name, ratio in _tail_ratios(lab, statistic):
            yield above(name, ratio, 2)


def _check_tail_twice_mean_exactly(lab: Lab) -> Evidence:
    def quantile_over_mean(level: float) -> float:
        return paper.theorem_2(Statistic.quantile(level).name)[1]

    yield above("p95/mean, Theorem 2", paper.theorem_2()[1], 2)
    level = _find_root(lambda level: quantile_over_mean(level) - 2, 0.5, 0.999)
    yield pin("quantile that is twice the mean", level, 0.9568, 5e-5)


TAIL_TWICE_MEAN = Claim(
    id="tail-twice-mean",
    source="section I",
    statement="p95 is at least twice the median and the mean.",
    explanation="It is 1.953 times the mean, as the paper's own Theorem 2 says.",
    domain="as theorem-2",
    tolerance="Monte Carlo noise; none on the exact value",
    documented="fails",
    in_scenario=_simulate_tail_twice_mean,
    fixed=_check_tail_twice_mean_exactly,
)

# Tables I and II: the constants of Algorithm 2 ----------------------------------------------------

_HALF_PRINTED_DIGIT = 5e-5  # Both tables print four decimals.
_REFIT_ALLOWANCE = 1.3e-4  # set from how near our refit comes to the printed alpha and beta
_REFIT_RMSE = {"mean": 0.00515, "median": 0.00319, "p95": 0.00377}  # to one more decimal


def _check_table_1(lab: Lab) -> Evidence:
    for name, printed in paper.TABLE_1.items():
        refit = paper.fit_table_1(name)
        yield equal(f"alpha, {name}", refit.alpha, printed.alpha, allowance=_REFIT_ALLOWANCE)
        yield equal(f"beta, {name}", refit.beta, printed.beta, allowance=_REFIT_ALLOWANCE)
        yield equal(f"RMSE, {name}", refit.rmse, printed.rmse, allowance=_HALF_PRINTED_DIGIT)
        yield pin(f"RMSE of the refit, {name}", refit.rmse, _REFIT_RMSE[name], 5e-6)
        yield pin(f"RMSE as printed, {name}", printed.rmse, round(refit.rmse, 4))

        # `delta` uses the printed constants, and must follow the exact impact as well as the refit.
        impact = rice.statistic(name, paper.FIT_GRID, 1) - rice.statistic(name, 0, 1)
        residuals = paper.delta(paper.FIT_GRID, 1, name) - impact
        yield pin(f"RMSE of delta, {name}", np.sqrt(np.mean(residuals**2)), _REFIT_RMSE[name], 5e-6)


TABLE_1 = Claim(
    id="table-1",
    source="section III-B1, Table I",
    statement="The printed constants give the best fit of the paper's curve to the error that"
    " a map shift adds.",
    domain="v/sigma 0 to 8 in steps of 0.01",
    tolerance="1.3e-4 on alpha and beta, the printed digits on the RMSE",
    documented="holds",
    fixed=_check_table_1,
)


def _check_table_2(lab: Lab) -> Evidence:
    simulated = lab.run(Scenario(Gaussian(1.0))).real
    for name, printed in paper.TABLE_2.items():
        closed_form = paper.gamma(name)
        yield equal(f"{name}, simulated", simulated[name], printed, allowance=_HALF_PRINTED_DIGIT)
        yield equal(f"{name}, closed form", closed_form, printed, allowance=_HALF_PRINTED_DIGIT)


TABLE_2 = Claim(
    id="table-2",
    source="section III-B1, Table II",
    statement="With a sigma of 1, the mean, median and p95 of the error are 1.2533, 1.1774 "
    "and 2.4477.",
    domain="an isotropic, centred Gaussian with sigma 1",
    tolerance="the printed digits, plus Monte Carlo noise",
    documented="holds",
    fixed=_check_table_2,
)

# Section III-B: Algorithm 2, on a map shift -------------------------------------------------------

# Algorithm 2's documented misses, in percent: the largest for v/u up to 0.99, and the miss at
# v/u = 0.999 with its tolerance.
_LARGEST_MISS = {"mean": 1.48, "median": 1.90, "p95": 0.93}
_MISS_AT_0_999 = {"mean": (-9.9, 0.05), "median": (-37, 0.5), "p95": (-0.96, 0.005)}


def _simulate_algorithm_2(lab: Lab, statistics: Sequence[str] = _PAPER_STATISTICS) -> Evidence:
    for case in lab.shift_cases:
        simulated = lab.run(case.scenario)
        for statistic in statistics:
            name = f"{statistic}, {case.name}"
            u, v = simulated.validation[statistic], case.noisy_v
            if _is_clearly_above(u, v):
                corrected = through(partial(paper.algorithm_2, statistic=statistic), u, v)
                yield equal(name, simulated.real[statistic], corrected, matters=_ALGORITHM_MATTERS)
            else:
                yield from _check_u_above_v(name, u, v)


def _check_algorithm_2_exactly(lab: Lab) -> Evidence:
    for name in _PAPER_STATISTICS:
        # With sigma = 1 the real error is known. Try shifts up to the one that makes v/u 0.99.
        real = float(rice.statistic(name, 0, 1))
        v = np.linspace(0, 0.99 * real / _remove_shift_exactly(1, 0.99, name), 500)
        u = np.asarray(rice.statistic(name, v, 1))
        corrected = np.asarray(paper.algorithm_2(u, v, name))
        i = np.argmax(np.abs(corrected - real))
        worst = equal(f"{name}, exact, v/u {v[i] / u[i]:.2f}", real, corrected[i])
        yield worst
        largest_miss = 100 * abs(worst.deviation)
        yield pin(f"largest miss in %, {name}", largest_miss, _LARGEST_MISS[name], 0.005)

        miss = paper.algorithm_2(1, 0.999, name) / _remove_shift_exactly(1, 0.999, name) - 1
        yield pin(f"miss in % at v/u 0.999, {name}", 100 * miss, *_MISS_AT_0_999[name])

        # The algorithm must solve the paper's own equations, whatever their distance from Rice.
        alpha, beta, gamma = paper.constants(name)
        fitted_u = gamma + paper.delta(2, 1, name)
        yield pin(f"inverse of delta, {name}", paper.algorithm_2(fitted_u, 2, name), gamma)
        sigma_min, sigma_max = paper.bracket(3, 2, name)
        yield pin(f"sigma_min at u - v = 1, {name}", sigma_min, 1 / real)
        yield pin(f"f(sigma_max), {name}", paper.f(sigma_max, 3, 2, name), -(alpha**beta))


ALGORITHM_2 = Claim(
    id="algorithm-2",
    source="section III-B2, Algorithm 2",
    statement="Algorithm 2 takes a map shift out of the measured mean, median and p95.",
    explanation="It is up to 1.9% off while the shift is at most 99% of the measured error, and"
    " up to 37% off at 99.9%.",
    domain="isotropic, centred Gaussians; v/u up to 0.99",
    tolerance="Monte Carlo noise to hold, 4% to be approximate",
    documented="approximate",
    in_scenario=_simulate_algorithm_2,
    fixed=_check_algorithm_2_exactly,
)


def _simulate_other_quantiles(lab: Lab) -> Evidence:
    """Check that Algorithm 2 has a bracket for each quantile, and run it where it has."""
    for statistic in ("p10", "p25", "p75", "p99"):
        alpha, _, gamma = paper.constants(statistic)
        yield above(f"{statistic}, the constant that bounds the search", gamma, alpha)
        if gamma > alpha:
            yield from _simulate_algorithm_2(lab, [statistic])


def _pin_low_quantile_failures(lab: Lab) -> Evidence:
    """Pin the level below which there is no bracket, and a p25 that has two answers."""

    def gamma_less_alpha(level: float) -> float:
        name = Statistic.quantile(level).name
        return paper.gamma(name) - paper.fit_table_1(name).alpha

    low, high = 0.45, 0.5  # One secant step between these is plenty for two digits.
    at_low, at_high = gamma_less_alpha(low), gamma_less_alpha(high)
    crossing = low - at_low * (high - low) / (at_high - at_low)
    yield pin("quantile where gamma = alpha", crossing, 0.49, 0.005)

    # Under a shift of 1, p25 first falls and then rises with sigma, so it passes 0.9 twice.
    sigmas = np.linspace(0.01, 2, 400)
    u = np.asarray(rice.quantile(0.25, 1, sigmas))
    yield pin("smallest u/v of p25", u.min(), 0.810, 5e-4)
    turning_point = sigmas[u.argmin()]
    for bracket, documented in (((0.01, turning_point), 0.171), ((turning_point, 2), 0.872)):
        sigma = _find_root(lambda sigma: rice.quantile(0.25, 1, sigma) - 0.9, *bracket)
        yield pin("a sigma with p25 = 0.9 at v = 1", sigma, documented, 5e-4)
        simulated = lab.run(Scenario(Gaussian(sigma), map=MapError((1, 0))), ["p25"])
        yield pin("its simulated p25", simulated.validation["p25"], 0.9)


ALGORITHM_2_ANY_QUANTILE = Claim(
    id="algorithm-2-any-quantile",
    source="section III-B2",
    statement="Algorithm 2 works for any percentile.",
    explanation="Below about the 49th its search has no starting range, and one measured value can "
    "come from two real errors.",
    domain="p10, p25, p75 and p99, with alpha and beta fitted as for Table I",
    tolerance="as algorithm-2, and its bracket must exist",
    documented="fails",
    in_scenario=_simulate_other_quantiles,
    fixed=_pin_low_quantile_failures,
)

# Section II-C: the worked example -----------------------------------------------------------------


def _check_example(lab: Lab) -> Evidence:
    """Take the paper's two steps, then exact ones, and simulate u back from each answer."""
    u, shift, marking = 6, 2, 3
    unshifted = paper.algorithm_2(u, shift, "mean")
    real = paper.algorithm_1(unshifted, marking)
    yield pin("Algorithm 2", unshifted, 5.7856, 5e-5)
    yield pin("then Algorithm 1", real, 4.9470, 5e-5)

    exact_unshifted = _remove_shift_exactly(u, shift, "mean")
    exact_real = math.sqrt(exact_unshifted**2 - marking**2)
    yield pin("exactly, without the shift", exact_unshifted, 5.7290, 5e-5)
    yield pin("exactly, without either", exact_real, 4.8808, 5e-5)
    yield equal("mean without the shift", exact_unshifted, unshifted)
    yield equal("real mean", exact_real, real)

    def simulate_u(real_mean: float) -> NoisyValue:
        scenario = Scenario(
            Gaussian.from_statistic("mean", real_mean),
            marking=Gaussian.from_statistic("mean", marking),
            map=MapError((shift, 0)),
        )
        return lab.run(scenario, ["mean"], divisor=8).validation["mean"]

    yield equal("u, simulated from the answer", simulate_u(float(real)), u)
    yield pin("u, simulated from the exact answer", simulate_u(exact_real), u)


EXAMPLE = Claim(
    id="example",
    source="section II-C",
    statement="A measured mean of 6 m is 5.79 m without a 2 m map shift, and 4.95 m without a"
    " 3 m marking error too.",
    explanation="The exact values are 5.73 m and 4.88 m, so it is up to 1.4% off.",
    domain="the example of section II-C; the map error comes off first",
    tolerance="Monte Carlo noise to hold, 4% to be approximate",
    documented="approximate",
    fixed=_check_example,
)

# Section III-C: Theorem 3, on a marking error against a shift of the same size --------------------
#
# The paper compares the two impacts at equal u and v. Since u grows with the real error, the same
# order comes from comparing them at equal real error and v, which a simulation can set up directly.

# Where the theorem puts the impact of marking, against that of a shift.
_MARKING_AGAINST_SHIFT = {"mean": above, "median": above, "p95": below}

# The documented lambda* at which the paper's fitted curve reverses that order, and the v/u there.
_REVERSALS = {"mean": (0.015952, 0.999491), "median": (0.038995, 0.996963)}


def _marking_less_shift(statistic: str, v: ArrayLike) -> FloatArray:
    """Return the exact impact of marking less that of a shift, both of size v, for sigma = 1."""
    under_marking = np.hypot(rice.statistic(statistic, 0, 1), v)
    return np.asarray(under_marking - rice.statistic(statistic, v, 1))


def _level_of_equal_impact(v_over_u: float) -> float:
    """Return the quantile's level at which marking and a shift leave the same real error."""

    def excess_level(level: float) -> float:
        # Take u = 1, and the sigma that Algorithm 1 leaves. Is 1 the same quantile under a shift?
        sigma = math.sqrt(1 - v_over_u**2) / rice.quantile(level, 0, 1)
        return float(rice.cdf(1, v_over_u, sigma)) - level

    return _find_root(excess_level, 0.5, 0.95)


def _simulate_theorem_3(lab: Lab) -> Evidence:
    for case in lab.marking_cases:
        marked, marking = lab.run(case.scenario), lab.run_marking_alone(case)
        for statistic, compare in _MARKING_AGAINST_SHIFT.items():
            v = marking[statistic].value
            scenario = lab.shifted_scenario(case.scenario.real, v)
            shifted = lab.run(scenario, [statistic], divisor=4)
            name = f"{statistic}, {case.name}"
            yield compare(name, marked.impact(statistic), shifted.impact(statistic))


def _check_theorem_3_exactly(lab: Lab) -> Evidence:
    for name, compare in _MARKING_AGAINST_SHIFT.items():
        for v in (0.01, 0.1, 1, 7):
            yield compare(f"{name}, exact, v/sigma {v:g}", _marking_less_shift(name, v), 0)
    for v_over_u, documented in ((0.01, 0.632), (0.6, 0.595), (0.9, 0.538)):
        level = _level_of_equal_impact(v_over_u)
        yield pin(f"quantile where the order flips, v/u {v_over_u:g}", level, documented, 5e-4)


THEOREM_3 = Claim(
    id="theorem-3",
    source="section III-C, Theorem 3",
    statement="A marking error inflates the mean and median more than a map shift of the same"
    " size does, and p95 less.",
    domain="isotropic, centred Gaussians; v/u 0.1 to 0.9, and exactly for v/sigma 0.01 to 7",
    tolerance="Monte Carlo noise; none on the exact values",
    documented="holds",
    in_scenario=_simulate_theorem_3,
    fixed=_check_theorem_3_exactly,
)


def _check_theorem_3_thresholds(lab: Lab) -> Evidence:
    """Show that the reversals belong to the paper's fitted curve, and that exact Rice has none."""
    v = np.geomspace(0.01, 1e4, 200)  # Here sigma is 1.
    far_shift = 60.0  # This makes v/u 0.99986, which is past both thresholds.
    simulated = lab.run(Scenario(Gaussian(1.0), map=MapError((far_shift, 0))), list(_REVERSALS))
    for name, (documented_lambda, documented_threshold) in _REVERSALS.items():
        lambda_star = paper.lambda_star(name) or 0.0
        threshold = paper.v_over_u(lambda_star)
        yield pin(f"lambda*, {name}", lambda_star, documented_lambda, 5e-7)
        yield pin(f"its v/u, {name}", threshold, documented_threshold, 5e-7)

        in_order_so_far = np.logical_and.accumulate(_marking_less_shift(name, v) > 0)
        last_v_over_u = np.max(v / rice.statistic(name, v, 1), where=in_order_so_far, initial=0.0)
        last_v = np.max(v, where=in_order_so_far, initial=0.0)
        yield equal(f"last v/u in order, {name}", last_v_over_u, threshold)
        yield pin(f"v/sigma the exact order lasts to, {name}", last_v, v[-1])

        under_marking = math.hypot(float(rice.statistic(name, 0, 1)), far_shift)
        yield pin(
            f"simulated shift less marking at v/sigma {far_shift:g}, {name}",
            simulated.validation[name] - under_marking,
            -float(_marking_less_shift(name, far_shift)),
        )

    # g has a closed form at one point, which checks it for p95 too, where it has no root to pin.
    for name in _PAPER_STATISTICS:
        alpha, beta, gamma = paper.constants(name)
        closed_form = -((2 * alpha * (gamma - alpha) / gamma**2) ** beta)
        yield pin(f"g(1 - alpha/gamma), {name}", paper.g(1 - alpha / gamma, name), closed_form)
    yield below("largest g, p95", np.max(paper.g(np.linspace(0.001, 0.999, 999), "p95")), 0)


THEOREM_3_THRESHOLDS = Claim(
    id="theorem-3-thresholds",
    source="section III-C, Theorem 3",
    statement="Marking outweighs a shift only until the truth's error is 99.95% of the measured "
    "mean, or 99.70% of the measured median.",
    explanation="Both limits belong to the paper's fitted curve. By exact maths, marking still "
    "outweighs a shift beyond them.",
    domain="exact Rice for v/sigma 0.01 to 10,000",
    tolerance="rounding to hold, 4% of v/u to be approximate",
    documented="approximate",
    fixed=_check_theorem_3_thresholds,
)

CLAIMS = (
    RAYLEIGH_RICE,
    ALGORITHM_1,
    THEOREM_1,
    THEOREM_2,
    THEOREM_2_UNDER_SHIFT,
    TAIL_TWICE_MEAN,
    TABLE_1,
    TABLE_2,
    ALGORITHM_2,
    ALGORITHM_2_ANY_QUANTILE,
    EXAMPLE,
    THEOREM_3,
    THEOREM_3_THRESHOLDS,
)
