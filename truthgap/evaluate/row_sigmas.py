"""A truth that is far worse in some rows than in others, as RTK is without a fix.

Those rows must not pull an alignment, which would carry their error into the precise rows. And
where their noise hides the system's error, the intervals must allow for what it could hide.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from truthgap.evaluate.errors import ErrorSource
from truthgap.evaluate.marking_noise import separate_noise
from truthgap.evaluate.summary import ErrorStatistics, Settings, extend_interval
from truthgap.inference import Sample
from truthgap.inference.draws import lengths
from truthgap.inference.noise import MAX_SPREAD, Noise
from truthgap.model import ByStatistic, FloatArray, TruthError, normal_critical_value
from truthgap.pairing import Pairs

# The precise rows are those within `MAX_SPREAD` of the sigma that this share of the rows are under.
_PRECISE_SHARE = 0.2
_MIN_ROWS_TO_ALIGN = 20  # Fewer would settle an alignment worse than all the rows do.
# Noise may hide a row's real error from this many times the precise rows' error on. That error then
# adds under 4% to the mean square.
_HIDING_RATIO = 5
# Rows of like sigma do show their real error if it adds this many standard errors to that.
_SHOWS = 3
_MIN_HIDDEN_SHARE = 0.05  # Fewer rows cannot set p95.
_N_LEVELS = 2000  # A distribution is represented by its quantiles at this many levels.


def align_on_precise_rows(source: ErrorSource) -> ErrorSource:
    """Fit the alignment to the rows whose sigma is not far above the errors of the best rows."""
    pairs, sigmas = source.rows, source.errors.sigma
    if source.align == "none" or sigmas is None or not isinstance(pairs, Pairs):
        return source

    def fitted_to(chosen: NDArray[np.bool_]) -> ErrorSource:
        return replace(source, whole=pairs.take(np.flatnonzero(chosen)), _alignments={})

    precise = _are_precise(sigmas)
    if precise.all() or precise.sum() < _MIN_ROWS_TO_ALIGN:
        return source
    typical = math.sqrt(np.mean(fitted_to(precise).errors.vectors[precise] ** 2))
    precise |= sigmas <= MAX_SPREAD * typical
    return source if precise.all() else fitted_to(precise)


def allow_for_hidden_rows(
    found: ErrorStatistics, source: ErrorSource, truth: TruthError, settings: Settings
) -> ErrorStatistics:
    """Extend the intervals to the largest real error that the noisiest rows could hide.

    The values take such rows to be like the others. But a system is often worst where the truth is.
    """
    if source.errors.sigma is None or found.sample is None or not settings.intervals:
        return found
    vectors, noise = separate_noise(source, truth)
    if noise is None:
        return found
    shares, powers = _hidden_powers(vectors, noise, settings.confidence)
    if (hidden := sum(shares)) < _MIN_HIDDEN_SHARE:
        return found

    dim = source.errors.dim
    values = [found.sample.quantiles(_even_levels(1 - hidden))]
    for share, power in zip(shares, powers, strict=True):
        values.append(np.sqrt(chdtri(dim, _even_levels(share)) * power / dim))
    worst = Sample(np.concatenate(values), None)
    reason = (
        f"in {hidden:.0%} of the rows the truth's sigma hides the system's error. The values take "
        "those rows to be like the others, and the intervals allow for as much as they could hide"
    )
    estimates = {}
    for each in settings.statistics:
        limit, estimate = worst.value(each), found.estimates[each.name]
        estimate = extend_interval(estimate, limit, limit)
        estimates[each.name] = replace(estimate, reason=estimate.reason or reason)
    return replace(found, estimates=ByStatistic(estimates), is_paired=False)


def _hidden_powers(
    vectors: FloatArray, noise: Noise, confidence: float
) -> tuple[list[float], list[float]]:
    """Return each hidden octave of sigma's share of the rows, and a limit on its real power."""
    squares, of_noise = lengths(vectors) ** 2, noise.power * noise.row_scales**2
    noisy = of_noise > _HIDING_RATIO**2 * squares[_are_precise(noise.row_scales)].mean()
    octaves = np.frexp(noise.row_scales)[1]
    shares, powers = [], []
    for octave in np.unique(octaves[noisy]):
        rows = noisy & (octaves == octave)
        excess = float(np.mean(squares[rows] - of_noise[rows]))
        se = of_noise[rows].mean() * min(noise.power_relative_se / math.sqrt(rows.mean()), 1)
        if excess < _SHOWS * se:
            shares.append(float(rows.mean()))
            powers.append(max(excess, 0) + normal_critical_value(confidence) * se)
    return shares, powers


def _are_precise(sigmas: FloatArray) -> NDArray[np.bool_]:
    return np.asarray(sigmas <= MAX_SPREAD * np.quantile(sigmas, _PRECISE_SHARE))


def _even_levels(share: float) -> FloatArray:
    """Return evenly spread quantile levels, as many as this share of the rows should have."""
    count = max(round(share * _N_LEVELS), 1)
    return (np.arange(count) + 0.5) / count
