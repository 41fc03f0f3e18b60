"""Theorem 2: the tail against the median and the mean."""

from collections.abc import Iterator

from truthgap.analytic import paper, rice
from truthgap.model import InputError, Statistic
from truthgap.verify.evidence import Claim, Evidence, above, below, equal, pin
from truthgap.verify.lab import Lab
from truthgap.verify.paper_claims.common import HEADLINE, root
from truthgap.verify.reading import Reading

_SHIFTS = (10, 100, 10_000)  # in sigmas of the real error


def _tail_over(statistic: str, lab: Lab) -> Iterator[tuple[str, Reading]]:
    """Two statistics of one sample move together, so the ratio's se errs on the high side."""
    for case in (lab.real, *lab.marked):
        errors = lab.run(case.scenario).validation
        if not errors[statistic].value:
            raise InputError(f"the error's {statistic} is 0, so the tail has no ratio to it")
        yield f"p95/{statistic}, {case.name}", errors["p95"] / errors[statistic]


def _theorem_2(lab: Lab) -> Evidence:
    for statistic, predicted in zip(("median", "mean"), paper.theorem_2(), strict=True):
        for name, ratio in _tail_over(statistic, lab):
            yield equal(name, ratio, predicted)


def _theorem_2_as_printed(lab: Lab) -> Evidence:
    rows = zip(
        ("median", "mean"), paper.theorem_2(), paper.THEOREM_2, (2.0789, 1.9530), strict=True
    )
    for statistic, ratio, printed, documented in rows:
        yield pin(f"p95/{statistic}", ratio, documented, 5e-5)
        yield pin(f"p95/{statistic} as printed", printed, int(100 * ratio) / 100)


THEOREM_2 = Claim(
    id="theorem-2",
    statement="p95/median is 2.07 and p95/mean is 1.95, with or without a marking error.",
    domain="round, centred Gaussians; marking v/u 0 to 0.9",
    tolerance="Monte Carlo noise around 2.0789 and 1.9530, which the paper cuts to two decimals",
    documented="holds",
    in_scenario=_theorem_2,
    fixed=_theorem_2_as_printed,
)


def _shifted_ratio(lab: Lab, sigmas: float) -> Reading:
    scenario = lab.with_shift(lab.real.scenario.real, sigmas * lab.real.sigma)
    errors = lab.run(scenario, HEADLINE).validation
    return errors["p95"] / errors["median"]


def _ratio_tends_to_1(lab: Lab) -> Evidence:
    ratios = [_shifted_ratio(lab, sigmas) for sigmas in _SHIFTS]
    for sigmas, before, ratio in zip(_SHIFTS[1:], ratios, ratios[1:], strict=False):
        yield below(f"falling at v/sigma {sigmas:g}", ratio, before)
    yield equal(f"limit, at v/sigma {_SHIFTS[-1]:g}", ratios[-1], 1, allowance=1e-3)


def _ratio_follows_rice(lab: Lab) -> Evidence:
    for v in _SHIFTS:
        exact = float(rice.quantile(0.95, v, 1) / rice.quantile(0.5, v, 1))
        yield pin(f"simulated p95/median at v/sigma {v:g}", _shifted_ratio(lab, v), exact)


THEOREM_2_UNDER_SHIFT = Claim(
    id="theorem-2-under-shift",
    statement="As a shift grows, the validation error's p95/median tends to 1.",
    domain="v/sigma 10, 100 and 10,000",
    tolerance="falls at each step, and ends within 0.1% of 1",
    documented="holds",
    in_scenario=_ratio_tends_to_1,
    fixed=_ratio_follows_rice,
)


def _tail_twice(lab: Lab) -> Evidence:
    for statistic in ("median", "mean"):
        for name, ratio in _tail_over(statistic, lab):
            yield above(name, ratio, 2)


def _tail_twice_exactly(lab: Lab) -> Evidence:
    yield above("p95/mean, Theorem 2", paper.theorem_2()[1], 2)
    level = root(lambda q: paper.theorem_2(Statistic.quantile(q).name)[1] - 2, 0.5, 0.999)
    yield pin("quantile that is twice the mean", level, 0.9568, 5e-5)


TAIL_TWICE_MEAN = Claim(
    id="tail-twice-mean",
    statement="p95 is at least twice the median and the mean (the paper's introduction).",
    domain="as theorem-2",
    tolerance="Monte Carlo noise; none on the exact value",
    documented="fails",
    in_scenario=_tail_twice,
    fixed=_tail_twice_exactly,
)
