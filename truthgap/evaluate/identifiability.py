"""Whether the real error shows through the marking noise, and its bounds where it does not.

`why_not_identifiable` tests the errors against the noise alone. If that could explain all that is
seen, `Unresolved` gives bounds, and a value only for a statistic that outliers dominate.

Both use the errors' closeness to zero: the mean of exp(-length^2 / (2 width^2)). An independent
error can only lower it, and unlike the mean square, it cannot be swayed by a few long rows.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from truthgap.inference import Sample
from truthgap.inference.draws import lengths
from truthgap.inference.noise import Noise
from truthgap.model import (
    Estimate,
    FloatArray,
    Statistic,
    normal_critical_value,
)

# The least excess over the noise's mean square that counts. It is a real error of a fifth of the
# noise's size, below which no shape can be made out.
_MIN_EXCESS = 0.04
# To call the user's marking error overstated takes this many times the usual evidence.
_EVIDENCE_AGAINST = 1.5
# In the test of identifiability, a row counts as at most this many times the noise's rms. The
# noise itself hardly ever gets there, and a blunder then says nothing about the other rows.
_OUTLIER_LENGTH = 3
# Up to this share of the rows, those beyond the noise's reach are left out of that test altogether.
# They are too few to set p95, which would rest on the others alone.
_MAX_SHARE_OF_OUTLIERS = 0.05
# Noise with an rms below this share of a statistic cannot move it by more than about that share.
_NEGLIGIBLE = 0.01
# Outliers dominate a statistic if the other rows can add at most this share to it.
_MAX_SHARE_OF_BULK = 0.1
# The rows' sigmas are rounded up to this many values for a bound.
_N_ROW_SCALES = 16

_MEAN = Statistic.parse("mean")
_NOT_IDENTIFIABLE = (
    "the real error cannot be resolved, as the marking error could explain all that is seen"
)
_ONLY_OUTLIERS = f"{_NOT_IDENTIFIABLE} but the outliers"
_OVERSTATED = (
    "the real error cannot be resolved: the errors are smaller than the stated marking error alone "
    "would make them. If that is overstated, the uncorrected bounds shown here hold; if the "
    "estimate shares it, none do"
)


def why_not_identifiable(
    vectors: FloatArray, noise: Noise, doubt: float, confidence: float
) -> str | None:
    """Return the reason why the real error is not identifiable, or None if it is."""
    squares, from_peak = _scaled_squares(vectors, noise), _squares_from_peak(vectors, noise)
    critical = normal_critical_value(confidence)
    margin = max(critical * noise.power_relative_se, _MIN_EXCESS)
    too_small = squares.mean() * (1 + doubt) ** 2 < noise.power * (1 - _EVIDENCE_AGAINST * margin)
    if too_small or _too_many_near_zero(from_peak, noise, doubt, critical):
        return _OVERSTATED
    is_outlier = squares > noise.reach**2
    if 0 < is_outlier.mean() <= _MAX_SHARE_OF_OUTLIERS:
        squares, from_peak = squares[~is_outlier], from_peak[~is_outlier]
    if len(noise.scales) == 1:
        cap = _OUTLIER_LENGTH**2 * noise.power
        shows = np.minimum(squares, cap).mean() > noise.power * (1 + margin)
    else:  # A mixture's mean square rests on its few widest draws.
        shows = _too_few_near_zero(from_peak, noise, critical)
    return None if shows else _NOT_IDENTIFIABLE


@dataclass(frozen=True, eq=False)
class Unresolved:
    """What can be said of a real error whose bulk is not identifiable.

    The outliers are the rows beyond the noise's reach, and the bulk is all the others.
    `doubt` is the truth's `marking_doubt`, and `reason` is what `why_not_identifiable` returned.
    """

    vectors: FloatArray
    penalties: FloatArray | None
    sample: Sample
    noise: Noise
    doubt: float
    reason: str

    @property
    def overstated(self) -> bool:
        """Whether the data contradict the noise's size, so that none of it is taken out."""
        return self.reason == _OVERSTATED

    def least_value(self, statistic: Statistic) -> float:
        """Return the statistic with the bulk at 0, or as it is seen if the noise is negligible."""
        if _is_negligible(self.noise, self.sample, statistic):
            return self.sample.value(statistic)
        return self._with_bulk_at(0).value(statistic)

    def estimate(self, statistic: Statistic) -> Estimate:
        """Return bounds on the statistic, and its value if the bulk hardly matters to that."""
        seen = self.sample.estimate(statistic)
        if _is_negligible(self.noise, self.sample, statistic):
            return seen
        if statistic.kind == "beyond":
            within = Statistic.parse(f"within:{statistic.radius}")
            return self.estimate(within).map(lambda share: 1 - share)
        reason = _ONLY_OUTLIERS if self._beyond_noise.any() else _NOT_IDENTIFIABLE
        if self.overstated:
            reason = _OVERSTATED
        # By the triangle inequality, each real error is at least its length beyond the reach.
        shortest = self._with_lengths(self._beyond_noise)
        best = shortest.estimate(statistic)
        if self.sample.dependence is None:
            best = Estimate(None, shortest.value(statistic), shortest.value(statistic))

        if statistic.kind == "within":
            radius = np.array([statistic.radius])
            least = seen.low if self.overstated else 1 - float(self._max_share_beyond(radius)[0])
            if statistic.radius > self._max_rms:  # by Markov's inequality
                least = max(least, 1 - (self._max_rms / statistic.radius) ** 2)
            most = min(best.high, 1.0)
            return Estimate(None, min(max(least, 0.0), most), most, reason=reason)

        low = max(best.low, 0.0)
        high = max(min(self._upper_limit(statistic), seen.high), low)
        floor = self._with_bulk_at(0).value(statistic)
        bulk = self._with_bulk_at(min(self._max_bulk_rms, self.sample.values.max()))
        ceiling = min(bulk.value(statistic), self.sample.value(statistic))
        if not floor or ceiling > (1 + _MAX_SHARE_OF_BULK) * floor:
            return Estimate(None, low, high, reason=reason)
        value = (floor + ceiling) / 2
        if self.sample.dependence is None:
            return replace(seen, value=value)
        return Estimate(value, min(low, value), max(seen.high, value), reason=seen.reason)

    def _with_bulk_at(self, length: float) -> Sample:
        """Return the sample in which the outliers are as seen, and the rest have this length."""
        return self._with_lengths(np.where(self._beyond_noise, lengths(self.vectors), length))

    def _with_lengths(self, values: FloatArray) -> Sample:
        if self.penalties is not None:
            values = values + self.penalties
        return replace(self.sample, values=values)

    @cached_property
    def _beyond_noise(self) -> FloatArray:
        reach = self.noise.reach * self.noise.row_scales * (1 + self.doubt)
        return np.asarray(np.maximum(lengths(self.vectors) - reach, 0))

    @cached_property
    def _max_rms(self) -> float:
        from_floors = 0.0 if self.penalties is None else math.sqrt(np.mean(self.penalties**2))
        return self._max_rms_behind(lengths(self.vectors) ** 2) + from_floors

    @cached_property
    def _max_bulk_rms(self) -> float:
        of_noise = self.noise.power * self.noise.row_scales**2
        return self._max_rms_behind(
            np.where(self._beyond_noise, of_noise, lengths(self.vectors) ** 2)
        )

    def _max_rms_behind(self, squares: FloatArray) -> float:
        """Return an upper limit on the real rms. Mean squares add, whatever the shapes."""
        noise, sample = self.noise, self.sample
        critical = normal_critical_value(sample.confidence)
        margin = critical * noise.power_relative_se * noise.mean_power
        if sample.dependence:
            margin = max(
                margin, replace(sample, values=squares).estimate(_MEAN).high - squares.mean()
            )
        of_noise = 0.0 if self.overstated else noise.mean_power / (1 + self.doubt) ** 2
        return math.sqrt(max(squares.mean() - of_noise, 0) + margin)

    def _upper_limit(self, statistic: Statistic) -> float:
        """Return a limit on the mean, the rms or a quantile, by Markov's inequality."""
        if statistic.kind != "quantile":
            return self._max_rms
        limit = self._max_rms / math.sqrt(1 - statistic.level)
        if self.overstated:
            return limit
        unit = self.noise.narrow_width * self.noise.row_scales.mean()
        radii = unit * np.geomspace(0.01, 10, 140)  # 5% apart
        return float(radii[self._max_share_beyond(radii) <= 1 - statistic.level].min(initial=limit))

    def _max_share_beyond(self, radii: FloatArray) -> FloatArray:
        """Return a limit on the share of real errors beyond each radius.

        This is Markov's inequality for the closeness that the errors have lost, which neither an
        outlier nor a heavy-tailed noise can inflate.
        """
        noise, width = self.noise, self.noise.narrow_width
        levels = np.arange(1, _N_ROW_SCALES + 1) / _N_ROW_SCALES
        row_scales = np.maximum(
            np.quantile(noise.row_scales, levels), 1e-9 * noise.row_scales.max()
        )
        # The smallest noise that the doubt allows leaves the most to the real error.
        smallest = replace(noise, scales=noise.scales / (1 + self.doubt))
        alone = smallest.mean_closeness(width)
        lost = alone - smallest.max_closeness(width, np.divide.outer(radii, row_scales)).mean(
            axis=1
        )
        from_floors = 0.0 if self.penalties is None else np.mean(self.penalties > 0)
        max_lost = max(alone - self._closeness_sample.value(_MEAN), 0) + self._closeness_margin
        return np.asarray(max_lost / np.maximum(lost, 1e-12) + from_floors)

    @cached_property
    def _closeness_sample(self) -> Sample:
        squares = _squares_from_peak(self.vectors, self.noise)
        return replace(self.sample, values=_closeness(squares, self.noise.narrow_width))

    @cached_property
    def _closeness_margin(self) -> float:
        sample, (_, se) = (
            self._closeness_sample,
            _expected_closeness(self.noise, self.noise.narrow_width),
        )
        margin = normal_critical_value(sample.confidence) * se
        if sample.dependence:
            return max(margin, sample.value(_MEAN) - sample.estimate(_MEAN).low)
        return margin


def _too_many_near_zero(squares: FloatArray, noise: Noise, doubt: float, critical: float) -> bool:
    """Test whether the errors crowd closer to zero than the noise alone would let them.

    Adding an independent error can only lower the mean of exp(-length^2 / (2 width^2)), by
    Anderson's inequality. That lies between 0 and 1 in each row, so no outlier can hide the rest.
    """
    width = noise.core[1] * math.sqrt(noise.covariance.diagonal().mean())
    # The noise is given the benefit of the doubt, as in the test of the mean square.
    shrunk = (1 + doubt) / math.sqrt(1 - _EVIDENCE_AGAINST * _MIN_EXCESS)
    expected, se = _expected_closeness(noise, width * shrunk)
    return bool(_closeness(squares, width).mean() > expected + _EVIDENCE_AGAINST * critical * se)


def _too_few_near_zero(squares: FloatArray, noise: Noise, critical: float) -> bool:
    """Test whether the errors lie further from zero than the noise alone would put them."""
    width = noise.narrow_width
    expected, se = _expected_closeness(noise, width)
    least_that_counts = noise.mean_closeness(width / math.sqrt(1 + _MIN_EXCESS))
    return bool(
        _closeness(squares, width).mean() < min(expected - critical * se, least_that_counts)
    )


def _scaled_squares(vectors: FloatArray, noise: Noise) -> FloatArray:
    """Return each squared length, in units of its own row's scale."""
    row_scales = np.maximum(noise.row_scales, 1e-9 * noise.row_scales.max())
    return np.asarray((lengths(vectors) / row_scales) ** 2)


def _squares_from_peak(vectors: FloatArray, noise: Noise) -> FloatArray:
    """Return `_scaled_squares` from the noise's peak, which is its mean unless it is skewed."""
    return _scaled_squares(vectors - np.outer(noise.row_scales, noise.peak), noise)


def _closeness(squares: FloatArray, width: float) -> FloatArray:
    return np.exp(squares / (-2 * width**2))


def _expected_closeness(noise: Noise, width: float) -> tuple[float, float]:
    """Return the rows' mean closeness under the noise alone, and its standard error."""
    expected = noise.mean_closeness(width)
    variance = noise.mean_closeness(width / math.sqrt(2)) - expected**2
    return expected, math.sqrt(max(variance, 0) / noise.n_marks)


def _is_negligible(noise: Noise, sample: Sample, statistic: Statistic) -> bool:
    return math.sqrt(noise.mean_power) < _NEGLIGIBLE * sample.cutoff(statistic)
