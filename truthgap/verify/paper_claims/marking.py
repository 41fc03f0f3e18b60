"""Section III-A: Algorithm 1 and Theorem 1."""

from truthgap.analytic import paper, rice
from truthgap.verify.evidence import Claim, Evidence, above, below, equal, pin
from truthgap.verify.lab import STATISTICS, Lab
from truthgap.verify.paper_claims.common import HEADLINE, u_exceeds_v
from truthgap.verify.reading import through


def _algorithm_1(lab: Lab) -> Evidence:
    for case in lab.marked:
        cell, marking = lab.run(case.scenario), lab.marking(case)
        for statistic in STATISTICS:
            name, u, v = f"{statistic}, {case.name}", cell.validation[statistic], marking[statistic]
            if (yield from u_exceeds_v(name, u, v)):
                yield equal(name, cell.real[statistic], through(paper.algorithm_1, u, v))


def _algorithm_1_exactly(lab: Lab) -> Evidence:
    for statistic in HEADLINE:
        real, v, u = (rice.statistic(statistic, 0, sigma) for sigma in (4, 3, 5))
        yield equal(f"{statistic}, sigmas 4 and 3", real, paper.algorithm_1(u, v))


ALGORITHM_1 = Claim(
    id="algorithm-1",
    statement="Under marking, the real error is sqrt(u^2 - v^2), for the mean or any quantile.",
    domain="round, centred Gaussians; v/u 0.1 to 0.9; the mean and quantiles from p10 to p99",
    tolerance="Monte Carlo noise",
    documented="holds",
    in_scenario=_algorithm_1,
    fixed=_algorithm_1_exactly,
)


def _theorem_1(lab: Lab) -> Evidence:
    for case in lab.marked:
        cell, marking = lab.run(case.scenario), lab.marking(case)
        for statistic in STATISTICS:
            name, u, v = f"{statistic}, {case.name}", cell.validation[statistic], marking[statistic]
            if (yield from u_exceeds_v(name, u, v)):
                lower = through(lambda u, v: paper.theorem_1(u, v)[0], u, v)
                upper = through(lambda u, v: paper.theorem_1(u, v)[1], u, v)
                yield above(name, cell.impact(statistic), lower)
                yield below(name, cell.impact(statistic), upper)


def _theorem_1_exactly(lab: Lab) -> Evidence:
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
    statement="The impact of marking lies strictly between v^2 / 2u and v^2 / (2u - v).",
    domain="as algorithm-1, and exactly for v/u 0.001 to 0.999999",
    tolerance="Monte Carlo noise; none on the exact values",
    documented="holds",
    in_scenario=_theorem_1,
    fixed=_theorem_1_exactly,
)
