"""Sections III-A and III-B: the distribution of the error norm."""

import math

import numpy as np

from truthgap.analytic import rice
from truthgap.model import Statistic
from truthgap.verify.evidence import Claim, Evidence, equal, pin
from truthgap.verify.lab import STATISTICS, Lab
from truthgap.verify.reading import Reading

_LEVELS = np.array([0.005, *np.linspace(0.05, 0.95, 19), 0.995])


def _norms(lab: Lab) -> Evidence:
    for case in (lab.real, *lab.marked, *lab.shifted):
        cell = lab.run(case.scenario)
        for name in STATISTICS:
            predicted = rice.statistic(name, case.v, case.sigma)
            yield equal(f"{name}, {case.name}", cell.validation[name], predicted)
    for case in (lab.real, lab.marked[-1], lab.shifted[len(lab.shifted) // 2]):
        radii = np.asarray(rice.quantile(_LEVELS, case.v, case.sigma))
        names = [Statistic.parse(f"within:{radius}").name for radius in radii]
        cell = lab.run(case.scenario, names)
        shares = np.asarray(rice.cdf(radii, case.v, case.sigma))
        for name, level, share in zip(names, _LEVELS, shares, strict=True):
            # The binomial error under the claim: one estimated from a small count is too small.
            se = math.sqrt(level * (1 - level) / lab.trials)
            observed = Reading(cell.validation[name].value, {name: se})
            yield equal(f"CDF at {level:.3g}, {case.name}", observed, share, scale=1.0)


def _identities(lab: Lab) -> Evidence:
    """Tie the formulas that no simulation reads to those that one does."""
    v, sigma, top = 4.65, 3.29, 50.0
    nodes, weights = np.polynomial.legendre.leggauss(64)
    x = top * (nodes + 1) / 2
    mass = top / 2 * weights * rice.pdf(x, v, sigma)
    yield pin("integral of the pdf", np.sum(mass), 1)
    yield pin("its mean / mean", np.sum(x * mass) / rice.mean(v, sigma), 1)
    yield pin("its rms / rms", np.sqrt(np.sum(x * x * mass)) / rice.rms(v, sigma), 1)
    yield pin("sf at p95", rice.sf(rice.quantile(0.95, v, sigma), v, sigma), 0.05)


RAYLEIGH_RICE = Claim(
    id="rayleigh-rice",
    statement="The error norm is Rayleigh, and Rice under a map shift.",
    domain="marking v/u 0.1 to 0.9, shifts up to 7 sigma, sigma 1e-3 to 1e3; the CDF at 21 levels",
    tolerance="Monte Carlo noise; a miss of the CDF is in percentage points",
    documented="holds",
    in_scenario=_norms,
    fixed=_identities,
)
