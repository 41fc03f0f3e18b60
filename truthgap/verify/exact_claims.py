"""truthgap's own formulas, for the cases where the paper stops."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from truthgap import analytic
from truthgap.analytic import paper
from truthgap.model import Empirical, Gaussian, MapError, Mixture, Scenario, Site, StudentT
from truthgap.verify.evidence import Claim, Evidence, equal
from truthgap.verify.lab import Lab
from truthgap.verify.reading import through

_STATISTICS = ("mean", "p10", "median", "p95")
_NOISE = "Monte Carlo noise"

_WIFI = Gaussian((3.89, 1.53), bias=(0.80, 0.39))
_SHIFT, _CLICK = MapError((2, 1)), Gaussian(1.0)
_STRETCHED = MapError((-1, 0.5), scale=(1.1, 0.95), rotation_deg=4, origin=(5, 5))
_MULTIPATH = Mixture([Gaussian(1), Gaussian((6, 3), bias=(4, 0))], (0.85, 0.15))


def _predictions(cases: Mapping[str, Scenario], lab: Lab) -> Evidence:
    for case, scenario in cases.items():
        cell = lab.run(scenario, _STATISTICS)
        predicted = analytic.predict(scenario, statistics=_STATISTICS)
        for name in _STATISTICS:
            real, validation = predicted.real[name], predicted.validation[name]
            assert real is not None
            assert validation is not None
            yield equal(f"real {name}, {case}", cell.real[name], real)
            yield equal(f"{name}, {case}", cell.validation[name], validation)


def _predicts(name: str, subject: str, cases: Mapping[str, Scenario]) -> Claim:
    return Claim(
        id=name,
        statement=f"`analytic.predict` gives the real and validation errors {subject}.",
        domain="; ".join(cases),
        tolerance=_NOISE,
        documented="holds",
        fixed=partial(_predictions, cases),
    )


def _gaussian_site(lab: Lab) -> Evidence:
    """The map error is then a round Gaussian too, so it comes off as a marking error does."""
    for case, error in {
        "scale 1.05": MapError(scale=1.05),
        "scale 0.9, 3 degrees": MapError(scale=0.9, rotation_deg=3),
    }.items():
        cell = lab.run(Scenario(Gaussian(2), map=error, site=Site.gaussian(20)), _STATISTICS)
        sigma = 20 * float((error.matrix[0] ** 2).sum() ** 0.5)
        for name in _STATISTICS:
            remove = partial(paper.algorithm_1, v=sigma * paper.gamma(name))
            yield equal(f"{name}, {case}", cell.real[name], through(remove, cell.validation[name]))


def _corrections(lab: Lab) -> Evidence:
    ellipse = Scenario(Gaussian((3.89, 1.53)), marking=Gaussian((1.6, 0.9)), map=_SHIFT)
    for case, scenario in {
        "round": Scenario(Gaussian(3), marking=_CLICK, map=_SHIFT),
        "ellipse": ellipse,
        "map scale": replace(ellipse, map=_STRETCHED, site=Site.gaussian((12, 5))),
        "correlated": replace(ellipse, marking_correlation=-0.3),
    }.items():
        cell = lab.run(scenario, _STATISTICS)
        for name in ("mean", "median", "p95"):
            corrected = through(_correcting(scenario, name), cell.validation[name])
            yield equal(f"{name}, {case}", cell.real[name], corrected)


def _correcting(scenario: Scenario, statistic: str) -> Callable[[float], float]:
    def real(validation: float) -> float:
        fix = analytic.correct(
            validation,
            statistic=statistic,
            shape=scenario.real.scaled(0.37),  # its size must not help
            marking=scenario.marking,
            map=scenario.map,
            site=scenario.site,
            marking_correlation=scenario.marking_correlation,
        )
        return float(fix.real or 0.0)

    return real


CLAIMS = (
    _predicts(
        "exact-norm",
        "for any Gaussian",
        {
            "2.5:1 ellipse": Scenario(_WIFI, marking=Gaussian((1.6, 0.9), rho=0.5), map=_SHIFT),
            "rho 1": Scenario(Gaussian((2, 1), bias=(0.5, 1), rho=1), map=_SHIFT),
            "1D": Scenario(Gaussian([2], bias=[1]), marking=Gaussian([1])),
            "3D": Scenario(Gaussian((3, 1, 0.2), rho=-0.6), map=MapError((1, 0, 2))),
        },
    ),
    _predicts(
        "heavy-tails",
        "for Student t errors",
        {
            "t3": Scenario(StudentT(3, (2, 1)), marking=_CLICK, map=_SHIFT),
            "t5 marking, 3D": Scenario(Gaussian(1, dim=3), marking=StudentT(5, 0.7, dim=3)),
        },
    ),
    _predicts(
        "mixtures",
        "for mixtures and resampled vectors",
        {
            "multipath": Scenario(_MULTIPATH, marking=_CLICK, map=_SHIFT),
            "given clicks": Scenario(_WIFI, marking=Empirical([[1, 0], [-2, 1], [0, -3]])),
        },
    ),
    _predicts(
        "correlated-marking",
        "when marking and real errors are correlated",
        {
            f"correlation {c}": Scenario(
                _WIFI, marking=Gaussian((2, 1), rho=0.4), marking_correlation=c
            )
            for c in (-0.8, 0.5)
        },
    ),
    _predicts(
        "map-scale",
        "when the map is stretched and turned",
        {
            name: Scenario(_WIFI, map=_STRETCHED, site=site)
            for name, site in {
                "rectangle": Site.rectangle(37, 17),
                "Gaussian site": Site.gaussian((12, 5), center=(18, 8)),
                "three points": Site.points([[0, 0], [37, 3], [20, 17]]),
            }.items()
        },
    ),
    Claim(
        id="gaussian-site",
        statement="Over a Gaussian site, Algorithm 1 also removes a scale error (section III-D).",
        domain="a round site centred on the map's origin, one scale for both axes, any rotation",
        tolerance=_NOISE,
        documented="holds",
        fixed=_gaussian_site,
    ),
    Claim(
        id="exact-correction",
        statement="`analytic.correct` recovers the real error from a simulated validation error.",
        domain="round and elliptical errors; marking with a shift, a scale error or a correlation",
        tolerance=_NOISE,
        documented="holds",
        fixed=_corrections,
    ),
)
