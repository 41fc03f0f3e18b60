"""The claims on what `calibrate`, `compare` and `plan` promise, tried on synthetic campaigns.

The numbers of campaigns trade run time against the smallest miss that a claim can show.
"""

import math
from collections.abc import Iterator
from itertools import chain, count

import numpy as np
from scipy.special import hyp2f1, ndtri

from truthgap import evaluate, simulate
from truthgap.evaluate import Errors
from truthgap.model import Estimate, Gaussian, MapError, Scenario
from truthgap.verify.catalogue.shares import compare_share
from truthgap.verify.evidence import Claim, Evidence, NoisyValue, above, below, equal
from truthgap.verify.lab import Lab

# `evaluate.calibrate` -----------------------------------------------------------------------------

_CALIBRATIONS = 60
_MIN_COVERAGE = 0.92  # what the claim promises of the 95% intervals

# The misses that matter, as shares of a value. One calibration's variance is 20% uncertain itself.
_VARIANCE_MATTERS, _MAP_MATTERS = 0.3, 0.1

# The truth's error that each calibration must recover.
_MARK_SIGMA = 0.5  # of each mark
_MARKER_SIGMA = 0.3  # of the offset that all of one marker's marks share
_MAP = MapError((4, -3), scale=(1.05, 0.97), rotation_deg=10.0, origin=(30, 15))


def _calibrate_once(rng: np.random.Generator) -> dict[str, tuple[Estimate, float]]:
    """Calibrate on a new synthetic campaign, and return each estimate beside its true value."""
    control_points, markers, points = 8, 3, 12
    surveyed = rng.uniform(0, (60, 30), (control_points, 2))
    on_map = surveyed + _MAP.at(surveyed) + rng.normal(0, _MARK_SIGMA, surveyed.shape)
    marks = rng.normal(0, _MARK_SIGMA, (markers, points, 2))
    marks += rng.normal(0, _MARKER_SIGMA, (markers, 1, 2))

    calibration = evaluate.calibrate(marks, control=(surveyed, on_map))
    fit = calibration.control
    assert calibration.marks is not None
    assert fit is not None
    assert fit.rotation_deg is not None

    # The variance is compared, since the square root of an unbiased estimate is biased.
    sigma = calibration.marks.error.sigma
    variance = Estimate((sigma.value or 0.0) ** 2, sigma.low**2, sigma.high**2)
    true_shift = _MAP.at(fit.origin)  # The fit states its shift at an origin of its own.
    return {
        "marking variance": (variance, _MARK_SIGMA**2 + _MARKER_SIGMA**2),
        "shift x": (fit.shift[0], true_shift[0]),
        "shift y": (fit.shift[1], true_shift[1]),
        "scale x": (fit.scale[0], _MAP.scale[0]),
        "scale y": (fit.scale[1], _MAP.scale[1]),
        "rotation": (fit.rotation_deg, _MAP.rotation_deg),
    }


def _check_calibration(lab: Lab) -> Evidence:
    rng = np.random.default_rng(lab.seed)
    runs = [_calibrate_once(rng) for _ in range(_CALIBRATIONS)]
    for name in runs[0]:
        pairs = [run[name] for run in runs]
        misses = np.array([(estimate.value or 0.0) - true for estimate, true in pairs])
        mean_true = float(np.mean([true for _, true in pairs]))
        se = misses.std(ddof=1) / math.sqrt(len(runs))
        mean_estimate = NoisyValue(mean_true + misses.mean(), {name: se}, df=len(runs) - 1)
        matters = _VARIANCE_MATTERS if name == "marking variance" else _MAP_MATTERS
        yield equal(f"{name}, on average", mean_estimate, mean_true, matters=matters)

    covered = (
        estimate.low <= true <= estimate.high
        for run in chain(runs, (_calibrate_once(rng) for _ in count()))
        for estimate, true in run.values()
    )
    drawn = len(runs) * len(runs[0])
    yield compare_share(
        above, "intervals that cover", covered, _MIN_COVERAGE, matters=0.08, at_least=drawn
    )


CALIBRATION = Claim(
    id="calibration",
    statement="`evaluate.calibrate` recovers the marking error and the map's shift, scale and "
    "rotation without bias, and its 95% intervals cover at least 92%.",
    domain="8 control points, and 12 points marked by three markers with offsets of their own",
    tolerance="Monte Carlo noise; it sees 10% in the map, 30% in the variance, and 84% coverage",
    documented="holds",
    fixed=_check_calibration,
)

# `evaluate.compare` -------------------------------------------------------------------------------

# What the claim promises, where an ideal test at the 5% level has 5% and 80%.
_MAX_FALSE_CLAIMS = 0.07
_MIN_POWER = 0.7
_FALSE_CLAIMS_MATTER = 0.1  # so that 17% of false claims are ruled out
_POWER_MATTERS = 0.25  # and a power of 45%

# A log's length, and the correlation of its neighbouring errors.
_LOGS = {"200 independent": (200, 0.0), "2,000 of AR(1) 0.9": (2000, 0.9)}

# The fewest pairs of logs to compare grow with the run's trials: 41 by default, 2,000 at 1e8.
_TRIALS_PER_PAIR = 50_000
_MIN_PAIRS, _MAX_PAIRS = 20, 2000


def _check_compare_verdicts(lab: Lab) -> Evidence:
    pairs = min(max(lab.trials // _TRIALS_PER_PAIR, _MIN_PAIRS), _MAX_PAIRS)
    for case, (points, rho) in _LOGS.items():
        verdicts = _compare_logs(lab, points, rho, 1.0)
        yield compare_share(
            below,
            f"false claims, {case}",
            (verdict in ("better", "worse") for verdict in verdicts),
            _MAX_FALSE_CLAIMS,
            matters=_FALSE_CLAIMS_MATTER,
            at_least=pairs,
        )
        verdicts = _compare_logs(lab, points, rho, _detectable_ratio(points, rho))
        found = (verdict == "better" for verdict in verdicts)
        yield compare_share(
            above, f"power, {case}", found, _MIN_POWER, matters=_POWER_MATTERS, at_least=pairs
        )


def _compare_logs(lab: Lab, points: int, rho: float, ratio: float) -> Iterator[str]:
    """Yield verdicts on the mean error of a new log, against one that is `ratio` times as large."""
    rng = np.random.default_rng([lab.seed, points])
    while True:
        seed = int(rng.integers(2**63))
        a, b = simulate.series(Gaussian(1), rows=points, autocorrelation=rho, runs=2, seed=seed)
        systems = {"A": Errors(a), "B": Errors(ratio * b)}
        yield evaluate.compare(systems, statistics="mean").contrasts[0].verdict


def _detectable_ratio(points: int, rho: float) -> float:
    """Return the ratio k of two errors' sizes at which an ideal test has 80% power.

    That test is two-sided at the 5% level, and knows the sampling distribution of the means.
    """
    # The covariances of Rayleigh lengths, over their squared mean, at lags 0, 1, 2 ...
    covariances = hyp2f1(-0.5, -0.5, 1, rho ** (2.0 * np.arange(points))) - 1
    variance_of_mean = float(2 * covariances.sum() - covariances[0]) / points
    # The means differ by k - 1, with 1 + k^2 times that variance. So (k - 1)^2 = c (1 + k^2).
    c = float(ndtri(0.975) + ndtri(0.8)) ** 2 * variance_of_mean
    return (1 + math.sqrt(1 - (1 - c) ** 2)) / (1 - c)


COMPARE_VERDICTS = Claim(
    id="compare-verdicts",
    statement="`evaluate.compare` tells equal systems apart at most 7% of the time, and finds "
    "at least 70% of the differences where a test that knew their spread would find 80%.",
    domain="the mean of Gaussian errors; " + "; ".join(_LOGS),
    tolerance="both bounds are met, and 17% of false claims and a power of 45% are ruled out",
    documented="holds",
    fixed=_check_compare_verdicts,
)

# `evaluate.plan`, against campaigns that it did not draw itself -----------------------------------

_SYSTEM = Gaussian((2.0, 1.0))  # Its mean error is 1.93.
_PLAN_DISTORTION = 0.05  # the default of `plan`
_PLAN_EFFORT = 0.06  # a small share of the default, to keep the run short
# With so little effort, a plan for a power of 80% has one of about 85%, give or take 4.
_MIN_PLANNED_POWER = 0.7


def _check_plan_distortion(lab: Lab) -> Evidence:
    # The system cannot meet this requirement, so `plan` spends no time on simulating campaigns.
    plan = evaluate.plan(_SYSTEM, statistics="mean,p95", require="mean<=1")
    for name, tolerance in plan.tolerances.items():
        cases = {
            "marking error": Scenario(_SYSTEM, marking=Gaussian(tolerance.marking_sigma)),
            "shift": Scenario(_SYSTEM, map=MapError(tolerance.shift)),
        }
        for cause, scenario in cases.items():
            observed = lab.run(scenario, [name], divisor=16).validation[name]
            predicted = (1 + _PLAN_DISTORTION) * tolerance.expected
            yield equal(f"{name}, largest {cause}", observed, predicted)


PLAN_DISTORTION = Claim(
    id="plan-distortion",
    statement="The largest marking error and shift that a plan allows give its distortion.",
    domain="either error alone, independent of the real error",
    tolerance="Monte Carlo noise",
    documented="holds",
    fixed=_check_plan_distortion,
)


def _check_plan_power(lab: Lab) -> Evidence:
    requirement = "validation.mean<=2.2"
    plan = evaluate.plan(
        _SYSTEM, statistics="mean", require=requirement, effort=_PLAN_EFFORT, seed=lab.seed
    )
    planned_points = plan.needs[0].points or 0
    rng = np.random.default_rng([lab.seed, 7])  # The 7 gives this claim a stream of its own.

    def passes(points: int) -> Iterator[bool]:
        while True:
            errors = Errors(rng.normal(0, _SYSTEM.sigma, (points, 2)))
            yield evaluate.positions(errors, statistics="mean", require=requirement).passed

    for compare, size, points, bound in (
        (above, "the planned size", planned_points, _MIN_PLANNED_POWER),
        (below, "half that size", planned_points // 2, plan.power),
    ):
        yield compare_share(compare, f"passes at {size}", passes(points), bound, matters=0.1)


PLAN_POWER = Claim(
    id="plan-power",
    statement="A campaign that is planned to pass 80% of the time passes at least 70%, and one "
    "half as large under 80%.",
    domain="a system whose error is as expected; a plan of little effort",
    tolerance="both bounds are met, and a breach of 10 percentage points is ruled out",
    documented="holds",
    fixed=_check_plan_power,
)

CLAIMS = (CALIBRATION, COMPARE_VERDICTS, PLAN_DISTORTION, PLAN_POWER)
