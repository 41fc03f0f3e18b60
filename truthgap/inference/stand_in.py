"""Error vectors that resemble the real ones, for finding what a small move does to a statistic.

An uncertain map has many ways to be wrong. To deconvolve the errors again for each would be slow,
and only the change in each statistic is needed, which hardly depends on the finer shape.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from truthgap.inference.draws import lengths
from truthgap.inference.intervals import Sample
from truthgap.model import FloatArray, Statistic

# Lengths are mapped at these quantile levels, which reach as far into the tail as a long log does.
_LEVELS = np.append(np.linspace(0.01, 0.97, 25), 1 - np.geomspace(0.02, 1e-6, 12))
# A quantile is averaged over these standard errors of its level, so that its change is smooth.
_AROUND_LEVEL = np.linspace(-1.5, 1.5, 9)


@dataclass(frozen=True, eq=False)
class StandIn:
    """A rule that gives observed vectors the real errors' lengths, rank for rank, and their mean.

    Attributes
    ----------
    seen, factors : arrays
        Observed lengths, and the factor that makes each the real length of the same rank.
    bias : array of shape (d,)
        What those factors take off the mean vector, which noise does not change.
    """

    seen: FloatArray
    factors: FloatArray
    bias: FloatArray

    @classmethod
    def of(cls, vectors: FloatArray, observed: Sample, real: Sample) -> "StandIn":
        """Find the rule from the samples of these vectors, before and after the deconvolution."""
        seen = observed.quantiles(_LEVELS)
        factors = np.divide(real.quantiles(_LEVELS), seen, out=np.ones(len(seen)), where=seen > 0)
        only_lengths = cls(seen, factors, np.zeros(vectors.shape[1]))
        return cls(seen, factors, (vectors - only_lengths.apply(vectors)).mean(axis=0))

    def apply(self, vectors: FloatArray) -> FloatArray:
        """Return the stand-ins for these observed vectors."""
        factors = np.interp(lengths(vectors), self.seen, self.factors)
        return np.asarray(vectors * factors[:, np.newaxis] + self.bias)


def smooth_values(values: FloatArray, statistics: Sequence[Statistic]) -> list[float]:
    """Return the statistics of these values, with each quantile averaged over nearby levels."""
    sample, found = Sample(values, None), []
    for each in statistics:
        if each.kind != "quantile":
            found.append(sample.value(each))
            continue
        se = math.sqrt(each.level * (1 - each.level) / len(values))
        step = min(se, min(each.level, 1 - each.level) / 2)
        found.append(float(sample.quantiles(each.level + step * _AROUND_LEVEL).mean()))
    return found
