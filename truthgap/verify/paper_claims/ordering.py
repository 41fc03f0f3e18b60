"""Section III-C: which has more impact, a marking error or a shift of the same size?

The paper compares impacts at equal u and v. Since u grows with the real error, the same order comes
from comparing them at equal real error and v, which a simulation can set up directly.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from truthgap.analytic import paper, rice
from truthgap.model import FloatArray, Gaussian, MapError, Scenario
from truthgap.verify.evidence import Claim, Evidence, above, below, equal, pin
from truthgap.verify.lab import Lab
from truthgap.verify.paper_claims.common import root

_MARKING_IS = {"mean": above, "median": above, "p95": below}


def _excess(statistic: str, v: ArrayLike) -> FloatArray:
    """The exact impact of marking less that of a shift, both of size v, when sigma is 1."""
    marked = np.hypot(rice.statistic(statistic, 0, 1), v)
    return np.asarray(marked - rice.statistic(statistic, v, 1))


def _order(lab: Lab) -> Evidence:
    for case in lab.marked:
        marked = lab.run(case.scenario)
        for statistic, relation in _MARKING_IS.items():
            v = lab.marking(case)[statistic].value
            shifted = lab.run(lab.with_shift(case.scenario.real, v), [statistic])
            name = f"{statistic}, {case.name}"
            yield relation(name, marked.impact(statistic), shifted.impact(statistic))


def _order_exactly(lab: Lab) -> Evidence:
    for statistic, relation in _MARKING_IS.items():
        for v in (0.01, 0.1, 1, 7):
            yield relation(f"{statistic}, exact, v/sigma {v:g}", _excess(statistic, v), 0)
    for share, documented in ((0.01, 0.632), (0.6, 0.595), (0.9, 0.538)):
        yield pin(f"quantile where the order flips, v/u {share:g}", _flip(share), documented, 5e-4)


def _flip(share: float) -> float:
    """The quantile at which both causes leave the same real error, when u is 1 and v is `share`."""

    def gap(q: float) -> float:
        sigma = math.sqrt(1 - share**2) / rice.quantile(q, 0, 1)
        return float(rice.cdf(1, share, sigma)) - q

    return root(gap, 0.5, 0.95)


THEOREM_3 = Claim(
    id="theorem-3",
    statement="Marking hurts the mean and median more than a shift of its size, and p95 less.",
    domain="round, centred Gaussians; v/u 0.1 to 0.9, and exactly for v/sigma 0.01 to 7",
    tolerance="Monte Carlo noise; none on the exact values",
    documented="holds",
    in_scenario=_order,
    fixed=_order_exactly,
)

_THRESHOLDS = {"mean": (0.015952, 0.999491), "median": (0.038995, 0.996963)}  # lambda*, v/u


def _thresholds(lab: Lab) -> Evidence:
    v = np.geomspace(0.01, 1e4, 200)
    far = 60.0  # in sigmas: v/u is 0.99986, past both thresholds
    beyond = lab.run(Scenario(Gaussian(1.0), map=MapError((far, 0))), list(_THRESHOLDS))
    for name, (documented_lambda, documented_share) in _THRESHOLDS.items():
        lam = paper.lambda_star(name) or 0.0
        threshold = paper.v_over_u(lam)
        yield pin(f"lambda*, {name}", lam, documented_lambda, 5e-7)
        yield pin(f"its v/u, {name}", threshold, documented_share, 5e-7)

        ordered = np.logical_and.accumulate(_excess(name, v) > 0)
        reach = np.max(v / rice.statistic(name, v, 1), where=ordered, initial=0.0)
        yield equal(f"last v/u in order, {name}", reach, threshold)
        yield pin(f"v/sigma the exact order lasts to, {name}", v[ordered].max(initial=0), v[-1])
        marked = math.hypot(float(rice.statistic(name, 0, 1)), far)
        yield pin(
            f"simulated shift less marking at v/sigma 60, {name}",
            beyond.validation[name] - marked,
            -float(_excess(name, far)),
        )

    for name in _MARKING_IS:
        alpha, beta, gamma = paper.constants(name)
        identity = -((2 * alpha * (gamma - alpha) / gamma**2) ** beta)
        yield pin(f"g(1 - alpha/gamma), {name}", paper.g(1 - alpha / gamma, name), identity)
    yield below("largest g, p95", np.max(paper.g(np.linspace(0.001, 0.999, 999), "p95")), 0)


THEOREM_3_THRESHOLDS = Claim(
    id="theorem-3-thresholds",
    statement="Theorem 3's order reverses above v/u 0.9995 (mean) and 0.9970 (median).",
    domain="exact Rice for v/sigma 0.01 to 10,000",
    tolerance="rounding to hold, 4% of v/u to be approximate",
    documented="approximate",
    fixed=_thresholds,
)
