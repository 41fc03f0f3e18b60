"""Far tails and far quantiles, for which a run has too few trials to count.

`RareEvents.refine` replaces such counts by estimates from `rays`. These are drawn on scrambled
Sobol points, in replicates whose scatter gives the standard error, and their number grows until it
is small enough. A scatter can be trusted only if many rays carry the tail. Where they do not, the
count stays, with its wide interval or none.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from truthgap._threads import Progress, in_order
from truthgap.model import Estimate, FloatArray, NoFormulaError, Scenario, Statistic
from truthgap.model.statistics import share_above
from truthgap.simulate import sobol
from truthgap.simulate.estimates import PairedEstimates
from truthgap.simulate.rays import Rays, Source, error_sources, most_beyond
from truthgap.simulate.replicates import CRITICAL_VALUE, REPLICATES, round_up
from truthgap.simulate.rng import BLOCK, Word, to_uniforms

_RARE = 1e-3  # A ray costs some twenty trials, and gains little on a larger tail.
_ENOUGH_BEYOND = 10_000  # So many trials in a tail count it to 1%.
# Unless a precision is asked for, a quantile up to p99.999 is that of the trials that `draw` gives.
_RAREST_SAMPLE_QUANTILE = 1e-5
_DEFAULT_PRECISION = 2e-3  # It settles the two digits to which a risk is quoted.

MAX_RAYS = 2**25
"""The most for one statistic, in all its replicates."""
_MAX_RAYS_AT_ONCE = 2**21  # in the memory of all threads together, at some hundred bytes each
_GROWTH = 4  # of the rays, from one try to the next
# The effective number of rays that must carry the tail in a replicate. Its share is then near
# normal, and its quantile has a bias well under the standard error of the replicates' mean.
_MIN_EFFECTIVE_RAYS = 100
# Where every ray gives the same answer there is no scatter, but there is still rounding.
_ROUNDING = 1e-9
_TOLERANCE = 1e-13  # of a quantile, relative to its size
_MIN_LOG_RADIUS = -100.0  # A quantile below this is 0, as no model has so small a length.
_SOBOL_COORDINATES = 16  # Only mixtures of boxes in every source would need more.
_FIRST_WORD = 64  # past those of `sampler`, so that the rays are independent of the run's trials

_REAL, _VALIDATION = range(2)  # the values of `error`: places in `PairedEstimates`


class _Replicates(NamedTuple):
    """Each replicate's share beyond the radius, or its quantile, and the rays in all of them."""

    values: FloatArray
    rays: int


@dataclass
class RareEvents:
    """The rare events of one run, each of which is sampled once.

    Attributes
    ----------
    scenario, seed, precision, threads, progress
        As in `run`.
    limit : int
        The run's limit on its trials. The rays stop growing once they have reached it, unless
        too few carry the tail to give an interval.
    """

    scenario: Scenario
    seed: int
    limit: int
    precision: float | None
    threads: int
    progress: Progress | None
    _found: dict[tuple[Statistic, int], _Replicates | None] = field(default_factory=dict)

    def refine(
        self, estimates: Mapping[str, PairedEstimates], statistics: Sequence[Statistic], trials: int
    ) -> dict[str, PairedEstimates]:
        """Return the estimates from so many trials, with those of rare events replaced."""
        return {each.name: self._refine(estimates[each.name], each, trials) for each in statistics}

    def is_sampled(self, statistic: Statistic, error: int) -> bool:
        """Return whether this estimate rests on rays, and not on the run's trials."""
        return bool(self._found.get((statistic, error)))

    def rays_used(self) -> dict[str, dict[str, int]]:
        """Return the rays behind each statistic that has any, by error and name."""
        used: dict[str, dict[str, int]] = {}
        for (statistic, error), found in self._found.items():
            if found and found.rays:
                used.setdefault(PairedEstimates._fields[error], {})[statistic.name] = found.rays
        return used

    def _refine(
        self, counted: PairedEstimates, statistic: Statistic, trials: int
    ) -> PairedEstimates:
        """Replace each error's estimate if it is rare, and then the impact to match."""
        both, sampled = list(counted[:2]), []
        for error, estimate in enumerate(counted[:2]):
            key = statistic, error
            if key not in self._found and self._is_rare(statistic, estimate, trials):
                self._found[key] = self._sample(statistic, error, estimate)
            if found := self._found.get(key):
                both[error] = self._average(found.values, statistic)
                sampled.append(found.values)
            elif key in self._found:
                reason = f"{statistic.name} is only counted, as importance sampling cannot reach it"
                reason += f"; {estimate.reason}" if estimate.reason else ""
                both[error] = replace(estimate, reason=reason)
        real, validation = both
        if not sampled:
            return PairedEstimates(real, validation, counted.impact)
        if len(sampled) == 1:
            return PairedEstimates(real, validation, _independent_difference(validation, real))
        return PairedEstimates(real, validation, self._paired_impact(statistic, *sampled))

    def _paired_impact(
        self, statistic: Statistic, real: FloatArray, validation: FloatArray
    ) -> Estimate:
        """Return the impact from both errors' replicates, which share their Sobol points."""
        impact = self._mean(real - validation if statistic.kind == "within" else validation - real)
        if real is validation:  # The truth has no error.
            return impact
        # A change below the values' rounding is not seen.
        se = max(impact.se or 0.0, _TOLERANCE * float(real.max()))
        return Estimate.symmetric(impact.value or 0.0, se, CRITICAL_VALUE)

    def _is_rare(self, statistic: Statistic, counted: Estimate, trials: int) -> bool:
        """Return whether the statistic lies in a tail that the run's trials seldom reach."""
        if statistic.kind == "quantile":
            tail = share_above(statistic.level)
            if tail >= _RAREST_SAMPLE_QUANTILE and not self.precision:
                return False
        elif statistic.is_share and counted.value is not None:
            tail = counted.value if statistic.kind == "beyond" else 1 - counted.value
        else:
            return False
        return tail < _RARE and (bool(self.precision) or tail * trials < _ENOUGH_BEYOND)

    def _sample(self, statistic: Statistic, error: int, counted: Estimate) -> _Replicates | None:
        """Draw ever more rays until the statistic is precise. Return None if too few carry it."""
        if error == _VALIDATION and not (self.scenario.marking or self.scenario.map):
            return self._found.get((statistic, _REAL))
        try:
            sources = error_sources(self.scenario, validation=error == _VALIDATION)
        except NoFormulaError:  # The model is known only by its draws, and has no parts.
            return None
        if statistic.is_share and not most_beyond(sources, statistic.radius):
            return _Replicates(np.zeros(REPLICATES), 0)
        if not any(source.covariances.any() or source.edges.any() for source in sources):
            return None  # A choice among given vectors has no tail to reach into.

        # Every replicate meets every centre, so that one far vector among many cannot be missed.
        rays = round_up(REPLICATES * max(source.centres.shape[1] for source in sources))
        value, precision = counted.value or 1.0, self.precision or _DEFAULT_PRECISION
        if statistic.kind == "within":  # A value next to 1 has nearly any precision at once.
            precision = max(precision, _DEFAULT_PRECISION)
        while rays <= MAX_RAYS:
            length = rays // REPLICATES
            threads = min(self.threads, REPLICATES, _MAX_RAYS_AT_ONCE // length)
            work = partial(_replicate, sources, statistic, value, self.seed, length)
            values, effective = np.empty((2, REPLICATES))
            for k, result in enumerate(in_order(work, range(REPLICATES), threads)):
                values[k], effective[k] = result
                if self.progress:
                    self.progress((k + 1) * length, rays)
            mean, n_eff = self._mean(values), float(np.median(effective))
            value = mean.value or 0.0
            if n_eff >= _MIN_EFFECTIVE_RAYS:
                if (mean.se or 0.0) <= precision * value or rays >= min(self.limit, MAX_RAYS):
                    return _Replicates(values, rays)
            elif max(n_eff, 1) * MAX_RAYS / rays < _MIN_EFFECTIVE_RAYS:
                break  # Even the most rays would be too few.
            rays = min(_GROWTH * rays, MAX_RAYS)
        return None

    def _average(self, values: FloatArray, statistic: Statistic) -> Estimate:
        """Return the statistic from the replicates, which hold the tail even for `within:R`."""
        mean = self._mean(values)
        if statistic.kind != "within":
            return mean
        if not (mean.value and mean.se):
            return Estimate(1.0, 1.0, 1.0, 0.0)
        se = max(mean.se, math.ulp(0.5))  # A float next to 1 cannot hold a finer interval.
        within = Estimate.symmetric(1 - mean.value, se, CRITICAL_VALUE)
        return replace(within, high=min(within.high, 1.0))

    def _mean(self, values: FloatArray) -> Estimate:
        """Return the replicates' mean, with Student's interval."""
        size = float(np.abs(values).max()) or 1.0  # The squares of a small share would underflow.
        mean = float(values.mean())
        se = size * float((values / size).std(ddof=1)) / math.sqrt(REPLICATES)
        rounding = min(_ROUNDING, (self.precision or 1) / 2)
        return Estimate.symmetric(mean, max(se, rounding * abs(mean)), CRITICAL_VALUE)


def _replicate(
    sources: Sequence[Source],
    statistic: Statistic,
    guess: float,
    seed: int,
    length: int,
    replicate: int,
) -> tuple[float, float]:
    """Return one replicate's tail or quantile, and the effective number of rays in that tail."""
    rays = Rays.draw(sources, _sobol_rows(seed, replicate, length))
    if statistic.is_share:
        chances = rays.chances_beyond(statistic.radius)
        value = float(chances.mean())
    else:
        value = _find_radius(rays, share_above(statistic.level), guess or 1.0)
        chances = rays.chances_beyond(value * (1 - _ROUNDING))  # The tail may end in a jump.
    if not chances.any():
        return value, 0.0
    chances /= chances.max()
    return value, float(chances.sum() ** 2 / np.square(chances).sum())


def _sobol_rows(seed: int, replicate: int, length: int) -> Iterator[FloatArray]:
    """Yield one coordinate after another of a replicate's points, and then random ones."""
    for word, steps in enumerate(sobol.directions([1] * _SOBOL_COORDINATES), _FIRST_WORD):
        row = np.empty(length)
        for start in range(0, length, BLOCK):
            block = row[start : start + BLOCK]
            sobol.fill_points(Word(seed), replicate, word, start, steps, block)
            to_uniforms(block)
        yield row
    random = np.random.default_rng([seed, replicate])
    while True:
        yield random.random(length)


def _find_radius(rays: Rays, tail: float, guess: float) -> float:
    """Return the radius beyond which the rays put this share. The search is on log scales."""
    from scipy.optimize import brentq  # Imported here, as SciPy is slow to load.

    def excess(log_radius: float) -> float:
        share = float(rays.chances_beyond(math.exp(log_radius)).mean())
        return math.log(max(share, math.ulp(0))) - math.log(tail)

    near = math.log(guess)
    step = math.copysign(0.01, excess(near))
    while excess(near + step) * step > 0:
        near, step = near + step, 4 * step
        if near < _MIN_LOG_RADIUS:
            return 0.0
    return math.exp(brentq(excess, near, near + step, xtol=_TOLERANCE, maxiter=500))


def _independent_difference(a: Estimate, b: Estimate) -> Estimate:
    """Return a - b. On each side, the distances to the limits add in quadrature."""
    assert a.value is not None
    assert b.value is not None
    value = a.value - b.value
    if a.se is None or b.se is None:
        return Estimate(value, reason=a.reason or b.reason)
    below = math.hypot(a.value - a.low, b.high - b.value)
    above = math.hypot(a.high - a.value, b.value - b.low)
    return Estimate(value, value - below, value + above, math.hypot(a.se, b.se))
