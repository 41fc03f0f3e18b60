"""What `plan` promises, against synthetic campaigns that it did not draw."""

import math

import numpy as np

from truthgap import evaluate, simulate
from truthgap.model import Gaussian, MapError, Scenario
from truthgap.verify.evidence import Claim, Evidence, above, below, equal
from truthgap.verify.lab import Lab
from truthgap.verify.reading import Reading

_SYSTEM, _RULE, _CAMPAIGNS = Gaussian((2.0, 1.0)), "validation.mean<=2.2", 100


def _distortion(lab: Lab) -> Evidence:
    # No campaign can show this requirement, so none is rehearsed.
    plan = evaluate.plan(_SYSTEM, statistics="mean,p95", require="mean<=1")
    for name, limit in plan.tolerances.items():
        for cause, scenario in (
            ("marking error", Scenario(_SYSTEM, marking=Gaussian(limit.marking_sigma))),
            ("shift", Scenario(_SYSTEM, map=MapError(limit.shift))),
        ):
            trials = min(lab.trials, 500_000)
            run = simulate.run(
                scenario, trials=trials, statistics=name, seed=lab.seed, threads=lab.threads
            )
            figure = run.validation[name]
            seen = Reading(figure.value or 0.0, {"run": figure.se or 0.0})
            yield equal(f"{name}, largest {cause}", seen, 1.05 * limit.expected)


def _power(lab: Lab) -> Evidence:
    plan = evaluate.plan(_SYSTEM, statistics="mean", require=_RULE, effort=0.06, seed=lab.seed)
    points, random = plan.needs[0].points or 0, np.random.default_rng([lab.seed, 7])

    def passes(rows: int) -> Reading:
        logs = random.normal(0, _SYSTEM.sigma, (_CAMPAIGNS, rows, 2))
        results = (evaluate.positions(0 * e, e, statistics="mean", require=_RULE) for e in logs)
        share = sum(result.passed for result in results) / _CAMPAIGNS
        return Reading(share, {f"{rows} rows": math.sqrt(0.8 * 0.2 / _CAMPAIGNS)})

    yield above("passes at the planned size", passes(points), plan.power)
    yield below("passes at half that size", passes(points // 2), plan.power)


CLAIMS = (
    Claim(
        id="plan-distortion",
        statement="The largest marking error and shift that a plan allows give its distortion.",
        domain="either error alone, independent of the real error",
        tolerance="Monte Carlo noise",
        documented="holds",
        fixed=_distortion,
    ),
    Claim(
        id="plan-power",
        statement="A campaign of the planned size has its power; one half as large has not.",
        domain="a system whose error is as expected",
        tolerance="Monte Carlo noise",
        documented="holds",
        fixed=_power,
    ),
)
