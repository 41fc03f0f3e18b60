"""The distribution of an error's norm, as a weighted sum of Gaussians and blurred boxes."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from truthgap.analytic import _transform
from truthgap.analytic._box import Box
from truthgap.analytic._search import search
from truthgap.model import FloatArray, Statistic

_normal_quantile = NormalDist().inv_cdf


class Terms(NamedTuple):
    """Gaussians, one to a row, each in its own principal axes."""

    weights: FloatArray
    centres: FloatArray
    sigmas: FloatArray

    @classmethod
    def joined(cls, groups: Sequence["Terms"]) -> "Terms":
        if len(groups) == 1:
            return groups[0]
        return cls(*map(np.concatenate, zip(*groups, strict=True)))


class Law:
    def __init__(self, terms: Terms, boxes: Sequence[Box] = ()) -> None:
        self.terms, self.boxes = terms, boxes

    def statistic(self, wanted: Statistic) -> float:
        """Any statistic but the rms, which needs no distribution."""
        if wanted.kind == "quantile":
            return self.quantile(wanted.level)
        return self.share(wanted.radius, False) if wanted.kind == "within" else self.mean()

    def mean(self) -> float:
        weights, centres, sigmas = self.terms
        of_terms = float(weights.dot(_transform.means(centres, sigmas)))
        return of_terms + sum(box.weight * box.mean() for box in self.boxes)

    def tail(self, radius: float, upper: bool) -> tuple[float, float, float]:
        """The share of errors above `radius`, or up to it, as `whole + rest`; and the density."""
        whole, rest, density = _transform.summed_tail(radius, upper, *self.terms)
        for box in self.boxes:
            share, slope = box.tail(radius, upper)
            rest, density = rest + box.weight * share, density + box.weight * slope
        return whole, rest, density

    def share(self, radius: float, upper: bool) -> float:
        whole, rest, _ = self.tail(radius, upper)
        return min(max(whole + rest, 0.0), 1.0)

    def quantile(self, level: float) -> float:
        """The least radius that holds this share of the errors."""
        outline = weights, centres, sigmas = self.terms
        if self.boxes:
            outline = Terms.joined([outline, *(Terms(*box.outline()) for box in self.boxes)])
        if np.count_nonzero(sigmas) < sigmas.size:  # Some errors may have one exact size.
            reached = level * (1 - 1e-11)  # a sum of weights may fall short by its rounding
            if not (self.boxes or sigmas.any()):
                radii = np.linalg.norm(centres, axis=1)
                order = radii.argsort()
                rank = weights[order].cumsum()[:-1].searchsorted(reached)
                return float(radii[order[rank]])
            if _transform.summed_tail(0.0, False, *self.terms)[0] >= reached:
                return 0.0
        guess = _transform.rough_quantile(_normal_quantile(level), *outline)
        return search(Law.tail, self, level, guess)
