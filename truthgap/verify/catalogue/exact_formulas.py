"""The claims on truthgap's own formulas, for the cases where the paper stops.

`analytic` and `simulate` never import each other, so each is the other's oracle here.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from truthgap import analytic
from truthgap.analytic import paper
from truthgap.model import Empirical, Gaussian, MapError, Mixture, Scenario, Site, StudentT
from truthgap.verify.evidence import Claim, Evidence, equal, through
from truthgap.verify.lab import Lab, SimulatedCase

_STATISTICS = ("mean", "p10", "median", "p95")
_MIN_TRIALS = 2**20  # These show a miss of 0.01% in a mean, and of 0.5% in any quantile.

_WIFI = Gaussian((3.89, 1.53), bias=(0.80, 0.39))  # the paper's own fitted real error
_MULTIPATH = Mixture([Gaussian(1), Gaussian((6, 3), bias=(4, 0))], (0.85, 0.15))
_MARKING = Gaussian(1.0)
_SHIFT = MapError((2, 1))
_DISTORTED_MAP = MapError((-1, 0.5), scale=(1.1, 0.95), rotation_deg=4, origin=(5, 5))


def _simulate(lab: Lab, scenario: Scenario) -> SimulatedCase:
    return lab.run(scenario, _STATISTICS, divisor=2, at_least=_MIN_TRIALS)


# `analytic.predict` -------------------------------------------------------------------------------


def _check_predictions(cases: Mapping[str, Scenario], lab: Lab) -> Evidence:
    for case, scenario in cases.items():
        simulated = _simulate(lab, scenario)
        predicted = analytic.predict(scenario, statistics=_STATISTICS)
        for name in _STATISTICS:
            real, validation = predicted.real[name], predicted.validation[name]
            assert real is not None
            assert validation is not None
            yield equal(f"real {name}, {case}", simulated.real[name], real)
            yield equal(f"{name}, {case}", simulated.validation[name], validation)


def _prediction_claim(claim_id: str, subject: str, cases: Mapping[str, Scenario]) -> Claim:
    """Return the claim that the prediction equals the simulation in each of these named cases."""
    return Claim(
        id=claim_id,
        statement=f"`analytic.predict` gives the real and validation errors {subject}.",
        domain="; ".join(cases),
        tolerance="Monte Carlo noise",
        documented="holds",
        fixed=partial(_check_predictions, cases),
    )


EXACT_NORM = _prediction_claim(
    "exact-norm",
    "for any Gaussian",
    {
        "2.5:1 ellipse": Scenario(_WIFI, marking=Gaussian((1.6, 0.9), rho=0.5), map=_SHIFT),
        "rho 1": Scenario(Gaussian((2, 1), bias=(0.5, 1), rho=1), map=_SHIFT),
        "1D": Scenario(Gaussian([2], bias=[1]), marking=Gaussian([1])),
        "3D": Scenario(Gaussian((3, 1, 0.2), rho=-0.6), map=MapError((1, 0, 2))),
    },
)

HEAVY_TAILS = _prediction_claim(
    "heavy-tails",
    "for Student t errors",
    {
        "t3": Scenario(StudentT(3, (2, 1)), marking=_MARKING, map=_SHIFT),
        "t5 marking, 3D": Scenario(Gaussian(1, dim=3), marking=StudentT(5, 0.7, dim=3)),
    },
)

MIXTURES = _prediction_claim(
    "mixtures",
    "for mixtures and resampled vectors",
    {
        "multipath": Scenario(_MULTIPATH, marking=_MARKING, map=_SHIFT),
        "given clicks": Scenario(_WIFI, marking=Empirical([[1, 0], [-2, 1], [0, -3]])),
    },
)

CORRELATED_MARKING = _prediction_claim(
    "correlated-marking",
    "when marking and real errors are correlated",
    {
        f"correlation {correlation}": Scenario(
            _WIFI, marking=Gaussian((2, 1), rho=0.4), marking_correlation=correlation
        )
        for correlation in (-0.8, 0.5)
    },
)

_SITES = {
    "rectangle": Site.rectangle(37, 17),
    "Gaussian site": Site.gaussian((12, 5), center=(18, 8)),
    "three points": Site.points([[0, 0], [37, 3], [20, 17]]),
}

MAP_SCALE = _prediction_claim(
    "map-scale",
    "when the map is stretched and turned",
    {name: Scenario(_WIFI, map=_DISTORTED_MAP, site=site) for name, site in _SITES.items()},
)

# Far tails ----------------------------------------------------------------------------------------

_FAR_TAIL_CASES = {
    "2.5:1 ellipse": Scenario(_WIFI, marking=Gaussian((1.6, 0.9), rho=0.5), map=_SHIFT),
    "t5": Scenario(StudentT(5, (2, 1)), map=_SHIFT),
}
_FAR_RADII = {"2.5:1 ellipse": (20, 28), "t5": (40, 200)}  # Their shares are near 1e-5 and 1e-9.
_TAIL_MATTERS = 0.03  # Importance sampling stops at a standard error of 0.2%.


def _check_far_tails(lab: Lab) -> Evidence:
    for case, scenario in _FAR_TAIL_CASES.items():
        names = [f"beyond:{radius}" for radius in _FAR_RADII[case]]
        simulated = lab.run(scenario, names, divisor=16).validation
        predicted = analytic.predict(scenario, statistics=names).validation
        for name in names:
            share = predicted[name] or 0.0
            yield equal(f"{name}, {case}", simulated[name], share, matters=_TAIL_MATTERS)


FAR_TAILS = Claim(
    id="far-tails",
    statement="Importance sampling and `analytic.predict` agree on the share of errors beyond a "
    "radius, down to about 1e-9.",
    domain="; ".join(_FAR_TAIL_CASES),
    tolerance="Monte Carlo noise; it sees 3% of the share",
    documented="holds",
    fixed=_check_far_tails,
)

# Algorithm 1 on a scale error ---------------------------------------------------------------------


def _check_gaussian_site(lab: Lab) -> Evidence:
    """Remove the map error as a marking error, since here it too is an isotropic Gaussian."""
    site_sigma = 20
    cases = {
        "scale 1.05": MapError(scale=1.05),
        "scale 0.9, 3 degrees": MapError(scale=0.9, rotation_deg=3),
    }
    for case, map_error in cases.items():
        scenario = Scenario(Gaussian(2), map=map_error, site=Site.gaussian(site_sigma))
        simulated = _simulate(lab, scenario)
        map_sigma = site_sigma * math.hypot(*map_error.matrix[0])
        for name in _STATISTICS:
            remove_map = partial(paper.algorithm_1, v=map_sigma * paper.gamma(name))
            corrected = through(remove_map, simulated.validation[name])
            # The map error is the larger one, so the subtraction magnifies the noise.
            yield equal(f"{name}, {case}", simulated.real[name], corrected, matters=0.02)


GAUSSIAN_SITE = Claim(
    id="gaussian-site",
    statement="Over a Gaussian site, Algorithm 1 also removes a scale error (section III-D).",
    domain="an isotropic site centred on the map's origin, one scale for both axes, any rotation",
    tolerance="Monte Carlo noise",
    documented="holds",
    fixed=_check_gaussian_site,
)

# `analytic.correct` -------------------------------------------------------------------------------


def _correct_statistic(scenario: Scenario, statistic: str, validation: float) -> float:
    """Return the real error that `correct` finds, or 0, which fails the claim, if it finds none."""
    correction = analytic.correct(
        validation,
        statistic=statistic,
        shape=scenario.real.scaled(0.37),  # Any wrong size will do: only the shape may help.
        marking=scenario.marking,
        map=scenario.map,
        site=scenario.site,
        marking_correlation=scenario.marking_correlation,
    )
    return float(correction.real or 0.0)


def _check_corrections(lab: Lab) -> Evidence:
    ellipse = Scenario(Gaussian((3.89, 1.53)), marking=Gaussian((1.6, 0.9)), map=_SHIFT)
    cases = {
        "isotropic": Scenario(Gaussian(3), marking=_MARKING, map=_SHIFT),
        "ellipse": ellipse,
        "map scale": replace(ellipse, map=_DISTORTED_MAP, site=Site.gaussian((12, 5))),
        "correlated": replace(ellipse, marking_correlation=-0.3),
    }
    for case, scenario in cases.items():
        simulated = _simulate(lab, scenario)
        for name in ("mean", "median", "p95"):
            correct = partial(_correct_statistic, scenario, name)
            corrected = through(correct, simulated.validation[name])
            yield equal(f"{name}, {case}", simulated.real[name], corrected)


EXACT_CORRECTION = Claim(
    id="exact-correction",
    statement="`analytic.correct` recovers the real error from a simulated validation error.",
    domain="isotropic and elliptical errors; marking with a shift, a scale error or a correlation",
    tolerance="Monte Carlo noise",
    documented="holds",
    fixed=_check_corrections,
)

CLAIMS = (
    EXACT_NORM,
    HEAVY_TAILS,
    MIXTURES,
    CORRELATED_MARKING,
    MAP_SCALE,
    FAR_TAILS,
    GAUSSIAN_SITE,
    EXACT_CORRECTION,
)
