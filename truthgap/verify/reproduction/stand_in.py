"""A synthetic real error in place of the paper's WiFi data, and the paper's claims tried on it.

Those data are not public. A quarter of the measured errors lie between 2.00 and 2.37 m, yet their
rms is 4.3 m. No Gaussian does that. The published numbers do not fix a distribution either, so the
stand-in is the smoothest that meets them, which adds the least detail of our own. Nothing here is
sampled: every statistic is exact.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import i0e, i1e

from truthgap.analytic import Norm, predict
from truthgap.model import (
    Distribution,
    FloatArray,
    Gaussian,
    MapError,
    Mixture,
    Scenario,
    Statistic,
)
from truthgap.verify.reproduction import printed
from truthgap.verify.reproduction.experiments import PERCENTILES, PaperCorrection
from truthgap.verify.reproduction.smoothest import Basis

# The paper gives no correlation of X and Y, though a diagonal shift's effect depends on it. The
# other fits are the smoothest with a moderate one of each sign.
OTHER_CORRELATIONS = (-0.3, 0.3)

# How far a statistic may be from Table III's. Those are of a small sample: the paper's own medians
# of the real and the validation error differ by twice as much, under 15 cm of marking error.
TOLERANCE = 0.02


@cache
def fit(correlation: float | None = None) -> Mixture:
    """Return the smoothest mixture that meets the published numbers of the real error.

    It has the bias and sigma of each axis, Figure 10's Rice fit, and Table III's statistics within
    `TOLERANCE`. The `correlation` of X and Y is free unless given.
    """
    basis = _build_basis()
    offsets = (basis.centres - printed.REAL.bias) / printed.REAL.sigma
    variances = offsets**2 + (basis.sigmas / printed.REAL.sigma) ** 2
    zero = [*offsets.T, *(variances - 1).T, basis.means_of(_rice_score)]
    if correlation is not None:
        zero.append(offsets.prod(axis=1) - correlation)
    return basis.smoothest(zero, positive=list(_table_3_margins(basis)))


@cache
def _build_basis() -> Basis:
    """Return the Gaussians to mix, each about two of its sigmas from the next.

    Only between Table III's p25 and median do they need to be narrow, so two rings lie there. A
    lattice of wide ones covers the rest, and is about as long as the paper's floor of 37 m.
    """
    radius = (printed.TABLE_3["p25"].real + printed.TABLE_3["median"].real) / 2
    rings = [
        Gaussian(sigma, bias=(radius * math.cos(angle), radius * math.sin(angle)))
        for sigma, count in ((0.3, 24), (0.6, 12))
        for angle in np.linspace(0, 2 * math.pi, count, endpoint=False)
    ]
    lattice = [
        Gaussian((1.5, 1.2), bias=(x, y)) for x in np.linspace(-20, 20, 17) for y in (-1.5, 0, 1.5)
    ]
    return Basis([*rings, *lattice])


def _rice_score(errors: FloatArray) -> FloatArray:
    """Return terms whose mean is 0 if the shifted errors' likeliest Rice v is the printed one.

    The likelihood's other equation is that v^2 + 2 sigma^2 is the mean square, which the published
    moments fix. It gives a sigma within 0.01 m of the printed one.
    """
    v, shift = printed.RICE["v"], printed.RICE_SHIFT
    mean_square = np.sum(np.add(printed.REAL.bias, shift) ** 2 + np.square(printed.REAL.sigma))
    norms = np.linalg.norm(errors + shift, axis=1)
    argument = norms * v / ((mean_square - v**2) / 2)
    return np.asarray(norms * i1e(argument) / i0e(argument) - v)


def _table_3_margins(basis: Basis) -> Iterator[FloatArray]:
    """Yield two conditions for each statistic, which are positive while it is within tolerance."""
    norms = [Norm(gaussian) for gaussian in basis.gaussians]
    for name, row in printed.TABLE_3.items():
        low, high = (1 - TOLERANCE) * row.real, (1 + TOLERANCE) * row.real
        if name == "mean":
            means = np.array([norm.mean() for norm in norms])
            yield from (means - low, high - means)
        else:
            level = Statistic.parse(name).level
            below_low, below_high = np.transpose([norm.cdf([low, high]) for norm in norms])
            yield from (level - below_low, below_high - level)


def moments(mixture: Mixture) -> tuple[FloatArray, FloatArray]:
    """Return the bias and the sigma of each axis, for a mixture of Gaussians."""
    parts = mixture.parts()
    weights = np.array([part.weight for part in parts])
    centres = np.array([part.centres[0] for part in parts])
    sigmas = np.array([np.linalg.norm(part.factor, axis=1) for part in parts])
    bias = weights @ centres
    return bias, np.sqrt(weights @ ((centres - bias) ** 2 + sigmas**2))


# The paper's experimental claims ------------------------------------------------------------------


@dataclass(frozen=True)
class Finding:
    """One of the paper's experimental claims, in percent of the real error.

    Attributes
    ----------
    what : str
        The quantity.
    printed : float or None
        The paper's value, if it gives one.
    stand_in : float or None
        Ours on the stand-in, or None where the algorithm has no answer.
    other_fits : tuple
        Ours on the smoothest fits whose X and Y have a correlation of -0.3 and of 0.3.
    gaussian : float or None
        Ours on one Gaussian with the published moments.
    """

    what: str
    printed: float | None
    stand_in: float | None
    other_fits: tuple[float | None, ...]
    gaussian: float | None


def try_claims() -> tuple[Finding, ...]:
    """Compute each experimental claim on the stand-in, on the other fits and on one Gaussian."""
    on_gaussian = _claim_percentages(printed.REAL)
    on_others = [_claim_percentages(fit(correlation)) for correlation in OTHER_CORRELATIONS]
    return tuple(
        Finding(*claim, value, tuple(other[claim] for other in on_others), on_gaussian[claim])
        for claim, value in _claim_percentages(fit()).items()
    )


def _claim_percentages(real: Distribution) -> dict[tuple[str, float | None], float | None]:
    """Return our value for each claim. The keys are its description and the paper's value."""
    rows = correct_marking(real, PERCENTILES).values()
    not_reversed = correct_marking(real, PERCENTILES, printed.MARKING).values()
    percentages = {
        ("largest miss of Algorithm 1, p1 to p99", printed.WITHIN_PERCENT): _largest(
            row.miss for row in rows
        ),
        ("the same, marking bias not reversed", None): _largest(row.miss for row in not_reversed),
        ("largest miss with no correction", None): _largest(row.uncorrected_miss for row in rows),
        ("largest change that Algorithm 1 makes", None): _largest(row.gain for row in rows),
    }
    for (statistic, shift), printed_gain in printed.GAIN_PERCENT.items():
        row = _correct_shift(real, statistic, shift)
        case = f"Algorithm 2, {statistic}, {shift:g} m"
        percentages[f"gain of {case}", printed_gain] = row.gain
        percentages[f"miss before {case}", None] = row.uncorrected_miss
        percentages[f"miss after {case}", None] = row.miss
    return percentages


def correct_marking(
    real: Distribution, statistics: Iterable[str], marking: Distribution = printed.MARKING_REVERSED
) -> dict[str, PaperCorrection]:
    """Add a marking error to the real error, and take it out with Algorithm 1."""
    names = tuple(statistics)
    truth, u = _exact_statistics(Scenario(real, marking=marking), names)
    v, _ = _exact_statistics(Scenario(marking), names)
    return {name: PaperCorrection.for_marking(u[name], v[name], truth[name]) for name in names}


def _correct_shift(real: Distribution, statistic: str, shift: float) -> PaperCorrection:
    """Add a shift along both X and Y to the real error, and take it out with Algorithm 2."""
    truth, u = _exact_statistics(Scenario(real, map=MapError((shift, shift))), [statistic])
    return PaperCorrection.for_shift(statistic, u[statistic], shift, truth[statistic])


def _exact_statistics(scenario: Scenario, statistics: Iterable[str]) -> list[dict[str, float]]:
    """Return the statistics of the real error, and those of the validation error."""
    exact = predict(scenario, statistics=statistics)
    return [
        {name: value for name, value in values.items() if value is not None}
        for values in (exact.real, exact.validation)
    ]


def _largest(percentages: Iterable[float | None]) -> float | None:
    """Return the largest magnitude among the values that exist."""
    return max((abs(value) for value in percentages if value is not None), default=None)
