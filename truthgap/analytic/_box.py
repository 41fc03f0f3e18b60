"""A Gaussian whose centre is uniform over a box many sigmas wide, integrated edge by edge."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from truthgap.analytic import _transform
from truthgap.analytic._limits import MOST_TERMS, afford
from truthgap.analytic._quadrature import adaptive
from truthgap.model import FloatArray, IntArray

NODES_PER_EDGE = 70  # about what the adaptive rule spends
_BATCH = 2**12  # inner integrals at a time, to bound the memory
_THIN = 0.15  # of the widest sigma

Rim = tuple[IntArray, FloatArray]  # some axes, and the radii of spheres in the space they span


@dataclass(frozen=True, eq=False)
class Box:
    """Centres `corner + u @ edges`, u in the unit cube, in the principal axes of the Gaussian."""

    weight: float
    corner: FloatArray
    edges: FloatArray
    sigma: FloatArray
    tolerance: float

    def outline(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The weight, centre and sigmas of a Gaussian of about the same spread."""
        centre = self.corner + self.edges.sum(axis=0) / 2
        sigma = np.sqrt(self.sigma**2 + (self.edges**2).sum(axis=0) / 12)
        return np.array([self.weight]), np.array([centre]), np.array([sigma])

    def tail(self, radius: float, upper: bool) -> tuple[float, float]:
        """The tail, and the density roughly: NaN where there is no blur to show it."""
        reach = np.sqrt(6 - 2 * np.log(self.tolerance))
        share, density = self._average(
            lambda centres: _transform.tails(radius, upper, centres, self.sigma, reach),
            self._rims(radius, reach),
            self.tolerance,
        )
        return share, density if self.sigma.max() > 1e-9 * radius else np.nan

    def mean(self) -> float:
        return self._average(
            lambda at: _transform.means(at, np.tile(self.sigma, (len(at), 1)))[np.newaxis],
            self._rims(0.0, 6.0),
            self.tolerance * float(np.linalg.norm(self.edges)) / 4,
        )[0]

    def _rims(self, radius: float, reach: float) -> list[Rim]:
        """The sphere of this radius, and its shadow on any axes too thin to blur that."""
        order = self.sigma.argsort()
        sigma, band = self.sigma[order], reach * np.array([-1.0, 0.0, 1.0])
        return [
            (order[: k + 1], np.unique(np.maximum(radius + band * sigma[k], 0)))
            for k in range(len(sigma))
            if k == len(sigma) - 1 or sigma[k] < _THIN * sigma[-1]
        ]

    def _average(
        self, function: Callable[[FloatArray], FloatArray], rims: list[Rim], tolerance: float
    ) -> list[float]:
        """The averages of functions of the centre that change quickly only near the rims."""
        spent = 0

        def over(edges: FloatArray, corners: FloatArray) -> FloatArray:
            nonlocal spent
            if not len(edges):
                spent += len(corners)
                afford(spent, 20 * MOST_TERMS)  # most are far from the rims, and cost nothing
                return function(corners)
            if len(corners) > _BATCH:
                return np.hstack([over(edges, half) for half in np.array_split(corners, 2)])

            def section(rows: IntArray, along: FloatArray) -> FloatArray:
                return over(edges[1:], corners[rows] + along[:, np.newaxis] * edges[0])

            breaks = [_breaks(corners[:, axes], edges[:, axes], radii) for axes, radii in rims]
            return adaptive(section, np.sort(np.hstack(breaks).clip(0, 1)), tolerance)

        return list(map(float, over(self.edges, self.corner[np.newaxis])[:, 0]))


def _breaks(corners: FloatArray, edges: FloatArray, radii: FloatArray) -> FloatArray:
    """Where along the first edge a corner, side or face of the section touches one of the spheres.

    Between these points the integrand is smooth, so no narrow feature can fall between nodes.
    """
    rest, found = edges[1:], [np.zeros((len(corners), 1)), np.ones((len(corners), 1))]
    for place in map(np.array, itertools.product((0.0, 1.0, np.nan), repeat=len(rest))):
        free = np.isnan(place)
        start, heading = corners + np.nan_to_num(place) @ rest, edges[0]
        if free.any():  # A side or a face touches at its point nearest the origin.
            across = np.eye(len(heading)) - np.linalg.pinv(rest[free]) @ rest[free]
            start, heading = start @ across, heading @ across
        if (speed := heading @ heading) <= 1e-24 * (edges[0] @ edges[0]):
            continue
        nearest = -(start @ heading)[:, np.newaxis] / speed
        left = radii**2 - ((start + nearest * heading) ** 2).sum(axis=1, keepdims=True)
        chord = np.sqrt(np.maximum(left, 0) / speed)
        found += [nearest - chord, nearest + chord]
    return np.hstack(found)
