"""The claim that Sobol points and plain sampling give the same statistics. It uses no formula.

The paper's claims rest on it. On Sobol points, a Gaussian real and marking error become one noise,
which takes for granted that their covariances add. Plain sampling draws the two apart.
"""

from truthgap.model import (
    Empirical,
    Gaussian,
    MapError,
    Mixture,
    PixelClick,
    Scenario,
    Site,
    StudentT,
    Uniform,
)
from truthgap.verify.evidence import Claim, Evidence, equal
from truthgap.verify.lab import Lab

_STATISTICS = ("mean", "median", "p95")
_SOBOL_DIVISOR = 16  # of the run's trials. Plain sampling's noise is still the larger.
_MIN_PLAIN_TRIALS = 2**21
_MATTERS = 0.02  # Most comparisons see 0.5%, but a heavy tail's p95 is noisier.

_ELLIPSE = Gaussian((3, 1), bias=(0.8, 0.4), rho=0.5)
_TILTED = Gaussian((1, 2), bias=(-0.3, 0.2), rho=-0.6)
_DISTORTED_MAP = MapError((-1, 0.5), scale=(1.1, 0.95), rotation_deg=4, origin=(5, 5))
_MULTIPATH = Mixture([Gaussian(1), StudentT(6, (3, 2), bias=(3, 0))], (0.8, 0.2))

_CASES = {
    "isotropic Gaussians": Scenario(Gaussian(2), marking=Gaussian(1.5)),
    "correlated ellipses over a rectangle": Scenario(
        _ELLIPSE,
        marking=_TILTED,
        marking_correlation=-0.5,
        map=_DISTORTED_MAP,
        site=Site.rectangle(37, 17),
    ),
    "1D": Scenario(Gaussian([2], bias=[1]), marking=Gaussian([1]), map=MapError([0.5])),
    "3D": Scenario(Gaussian((3, 1, 2), rho=-0.6), marking=Gaussian((1, 2, 1.5), rho=0.3)),
    "Student t over a Gaussian site": Scenario(
        StudentT(5, (2, 1)), marking=StudentT(8, 1), map=_DISTORTED_MAP, site=Site.gaussian((12, 5))
    ),
    "a box and rounded clicks": Scenario(Uniform((2, 1)), marking=PixelClick(2, sigma=0.5)),
    "a mixture and given clicks at three points": Scenario(
        _MULTIPATH,
        marking=Empirical([[1, 0], [-2, 1], [0, -3]]),
        map=_DISTORTED_MAP,
        site=Site.points([[0, 0], [37, 3], [20, 17]]),
    ),
}


def _check_sobol_against_plain(lab: Lab) -> Evidence:
    for case, scenario in _CASES.items():
        plain = lab.run(scenario, _STATISTICS, method="random", at_least=_MIN_PLAIN_TRIALS)
        sobol = lab.run(scenario, _STATISTICS, divisor=_SOBOL_DIVISOR)
        for name in _STATISTICS:
            yield equal(
                f"real {name}, {case}", plain.real[name], sobol.real[name], matters=_MATTERS
            )
            yield equal(
                f"{name}, {case}", plain.validation[name], sobol.validation[name], matters=_MATTERS
            )


SOBOL_POINTS = Claim(
    id="sobol-points",
    statement="Sobol points give the same real and validation errors as plain sampling.",
    domain="; ".join(_CASES),
    tolerance="Monte Carlo noise; it sees 2%",
    documented="holds",
    fixed=_check_sobol_against_plain,
)

CLAIMS = (SOBOL_POINTS,)
