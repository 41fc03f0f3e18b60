"""The claims on the `real` column of `evaluate`, tried on a few simulated campaigns each.

They are the short form of experiments/studies/campaigns.toml. Most values are tried on one long
campaign, since a row costs less there than in many short ones. An interval's coverage is tried on
many short logs of errors alone. Each claim's tolerance states the miss that it sees.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from truthgap import evaluate, simulate
from truthgap.model import Estimate, FloatArray, Gaussian, Scenario, Site, StudentT, Walk
from truthgap.verify.catalogue.shares import compare_share
from truthgap.verify.evidence import Claim, Evidence, NoisyValue, above, equal
from truthgap.verify.lab import Lab
from truthgap.verify.studies import Study
from truthgap.verify.studies.campaigns import CampaignCell

# The numbers of campaigns below are for up to this many trials, and grow with them to a limit.
_BASE_TRIALS, _MAX_GROWTH = 2**23, 100

_MAX_BIAS = 0.03  # what the claims promise of a value, unless they say otherwise
_UNIT = Gaussian(1)


def _build_cell(lab: Lab, scenario: Scenario, **settings: Any) -> CampaignCell:
    ((_, cell),) = Study(scenario, seed=lab.seed, **settings).cells
    assert isinstance(cell, CampaignCell)
    return cell


def _scale_count(lab: Lab, campaigns: int) -> int:
    return campaigns * min(max(lab.trials // _BASE_TRIALS, 1), _MAX_GROWTH)


def _check_values(
    lab: Lab,
    case: str,
    scenario: Scenario,
    *,
    campaigns: int,
    spreads: Mapping[str, float],
    sees: float,
    max_bias: float = _MAX_BIAS,
    **settings: Any,
) -> Evidence:
    """Compare corrected statistics with those of each campaign's own real errors.

    `spreads` has the standard deviation of that ratio for each statistic, as measured and rounded
    up. So few campaigns could not estimate it, and a fault that scattered them would hide in it.
    A bias of `sees`, with the allowed `max_bias` included, must show in each statistic.
    """
    count = _scale_count(lab, campaigns)
    cell = _build_cell(lab, scenario, statistics=list(spreads), **settings)
    outcomes = cell.simulate(count, intervals=False)
    ratios = np.nan_to_num(outcomes.answers["evaluate"][:, 0] / outcomes.own)  # No value is 0.
    for (name, spread), ratio in zip(spreads.items(), np.mean(ratios, axis=1), strict=True):
        observed = NoisyValue(float(ratio), {name: spread / math.sqrt(count)})
        yield equal(
            f"{name}, {case}", observed, 1.0, allowance=max_bias, scale=1.0, matters=sees - max_bias
        )


def _draw_logs(
    lab: Lab, rows: int, slow: Gaussian, correlation_time: float
) -> Iterator[FloatArray]:
    """Yield logs of errors without end: independent ones of sigma 1, plus a slow one."""
    rng = np.random.default_rng([lab.seed, rows])
    rho = math.exp(-1 / correlation_time)
    while True:
        seed = int(rng.integers(2**63))
        lingering = simulate.series(slow, rows=rows, autocorrelation=rho, seed=seed)
        yield rng.standard_normal((rows, 2)) + lingering


def _covers(interval: Estimate, sigma: float) -> bool:
    """Return whether an interval is finite, and holds the mean error of an isotropic Gaussian."""
    return interval.low <= sigma * math.sqrt(math.pi / 2) <= interval.high < math.inf


def _check_deconvolution(lab: Lab) -> Evidence:
    scenario = Scenario(StudentT(df=3, scale=0.8), marking=_UNIT, walk=Walk(20_000))
    spreads = {"mean": 0.012, "median": 0.025, "p95": 0.015}
    yield from _check_values(lab, "Student t3", scenario, campaigns=12, spreads=spreads, sees=0.07)


DECONVOLUTION = Claim(
    id="deconvolution",
    statement="`evaluate.positions` takes a marking error out of the mean, median and p95, "
    "without being told the real error's shape.",
    domain="20,000 rows of Student t3, under independent Gaussian marks of about their size",
    tolerance="3%; it sees 7%",
    documented="holds",
    fixed=_check_deconvolution,
)


def _check_lingering(lab: Lab) -> Evidence:
    stated = "marking, marking_time"
    brief = Scenario(_UNIT, marking=_UNIT, walk=Walk(60_000, estimate_rate=2, marking_time=5))
    spreads = {"mean": 0.0062, "median": 0.0072, "p95": 0.0072}
    yield from _check_values(
        lab, "stated", brief, campaigns=1, spreads=spreads, sees=0.07, stated=stated
    )
    yield from _check_values(lab, "not stated", brief, campaigns=1, spreads=spreads, sees=0.07)

    rows, marking_time = 400, 200

    def covers(vectors: FloatArray) -> bool:
        errors = evaluate.Errors(vectors, time=np.arange(rows, dtype=float))
        result = evaluate.positions(
            errors, statistics="mean", marking=_UNIT, marking_time=marking_time
        )
        return result.real is not None and _covers(result.real["mean"], 1)

    covered = map(covers, _draw_logs(lab, rows, _UNIT, marking_time))
    yield compare_share(above, "coverage, slow", covered, 0.9, matters=0.25, at_most=300)


LINGERING_TRUTH = Claim(
    id="lingering-truth",
    statement="A marking error that lingers is taken out, whether its time is stated or not. "
    "Where it lasts half the run, the mean's 95% interval covers at least 90%.",
    domain="equal Gaussians; 5 s of 60,000 with an interpolated truth, and a stated 200 s of 400",
    tolerance="3% for values; it sees 7%, and rules out a coverage of 65%",
    documented="holds",
    fixed=_check_lingering,
)


def _check_row_sigmas(lab: Lab) -> Evidence:
    scenario = Scenario(
        _UNIT, marking=_UNIT, walk=Walk(100_000, sigma_spread=0.6, sigma_coupling=1)
    )
    spreads = {"mean": 0.007, "median": 0.01, "p95": 0.007}
    yield from _check_values(
        lab,
        "coupled",
        scenario,
        campaigns=1,
        spreads=spreads,
        sees=0.11,
        max_bias=0.05,
        stated="sigma",
    )


ROW_SIGMAS = Claim(
    id="row-sigmas",
    statement="With a sigma for each row, the real error is right though the system is worst "
    "where the truth is.",
    domain="100,000 rows whose real and marking errors have the same log-normal sigma",
    tolerance="5%; it sees 11%",
    documented="holds",
    fixed=_check_row_sigmas,
)


def _check_blunders(lab: Lab) -> Evidence:
    walk = Walk(48_000, blunder=Gaussian(10, bias=(75, 0)), blunder_share=0.003)
    scenario = Scenario(_UNIT, marking=_UNIT, walk=walk)
    yield from _check_values(
        lab, "0.3% blunders", scenario, campaigns=1, spreads={"rms": 0.0015}, sees=0.01, max_bias=0
    )


BLUNDERS = Claim(
    id="blunders",
    statement="The corrected rms keeps the system's blunders, and is unbiased.",
    domain="48,000 rows of equal Gaussians, of which 0.3% miss by 50 to 100 sigma",
    tolerance="Monte Carlo noise; it sees 1%",
    documented="holds",
    fixed=_check_blunders,
)


def _check_drift(lab: Lab) -> Evidence:
    drift_sigma = 0.7

    def covers(vectors: FloatArray) -> bool:
        result = evaluate.positions(evaluate.Errors(vectors), statistics="mean")
        return _covers(result.validation["mean"], math.hypot(1, drift_sigma))

    covered = map(covers, _draw_logs(lab, 600, Gaussian(drift_sigma), correlation_time=100))
    yield compare_share(above, "coverage, drift", covered, 0.88, matters=0.1)


SLOW_DRIFT = Claim(
    id="slow-drift",
    statement="The mean's 95% interval covers at least 88% when a slow drift lies under the noise.",
    domain="600 rows of sigma 1, and a drift of sigma 0.7 that lasts 100 rows; an exact truth",
    tolerance="the bound is met, and a coverage of 78% is ruled out",
    documented="holds",
    fixed=_check_drift,
)


def _check_warp(lab: Lab) -> Evidence:
    walk = Walk(200, warp_sigma=0.5, warp_length=20)
    site = Site.rectangle(60, 60)
    scenario = Scenario(Gaussian(0.5), marking=Gaussian(0.05), site=site, walk=walk)
    spreads = {"mean": 0.015, "median": 0.025, "p95": 0.025}
    calibration: dict[str, Any] = {"stated": "calibration", "control_points": 60, "room": (10, 10)}
    yield from _check_values(
        lab, "one room", scenario, campaigns=4, spreads=spreads, sees=0.1, **calibration
    )


WARPED_MAP = Claim(
    id="warped-map",
    statement="`evaluate.calibrate` finds a map's warp, and `evaluate.positions` removes it.",
    domain="a warp as large as the real error; 60 control points, and a walk in one room",
    tolerance="3%; it sees 10%",
    documented="holds",
    fixed=_check_warp,
)


def _check_landmarks(lab: Lab) -> Evidence:
    scenario = Scenario(_UNIT, marking=Gaussian(0.1), walk=Walk(80_000, waypoints=10_000))
    spreads = {"mean": 0.008, "median": 0.011, "p95": 0.0095}
    yield from _check_values(
        lab, "joined marks", scenario, campaigns=1, spreads=spreads, sees=0.095, join_marks=True
    )


LANDMARKS = Claim(
    id="landmarks",
    statement="What straight lines between sparse landmarks miss is not counted as real error.",
    domain="80,000 rows on a curved path, whose truth was interpolated from 10,000 of them",
    tolerance="3%; it sees 9.5%",
    documented="holds",
    fixed=_check_landmarks,
)

CLAIMS = (DECONVOLUTION, LINGERING_TRUTH, ROW_SIGMAS, BLUNDERS, SLOW_DRIFT, WARPED_MAP, LANDMARKS)
