"""A sum of independent error models as a mixture of Gaussians, and the statistics of its norm.

Each combination of the models' parts is one Gaussian. A Student t is first made a mixture over its
scale. A uniform error, or a map's over a rectangular site, moves a Gaussian's centre over a box: a
narrow box becomes Gaussians at Gauss-Legendre nodes, and a wide one is integrated adaptively.

Importing this module loads Numba.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from truthgap.analytic import kernels, quadrature
from truthgap.analytic.limits import MAX_GAUSSIANS, check_cost
from truthgap.model import FloatArray, IntArray, Part, Statistic
from truthgap.model.statistics import share_above

# Costs are counted in evaluations of one Gaussian.
_COMBINATION_COST = 30  # Setting up a combination of parts takes as long as this many.
_NODES_PER_EDGE = 70  # about what the adaptive rule spends on each edge of a box
_MAX_NODES_PER_EDGE = 5 * _NODES_PER_EDGE  # of a Gauss rule; a longer edge goes to the adaptive one
_MAX_ADAPTIVE_NODES = 20 * MAX_GAUSSIANS  # Most are far from the radius, and cost nothing.

# The adaptive rule overstates its error, so its tolerance is this much wider.
_ADAPTIVE_MARGIN = 30
_MAX_TOLERANCE = 1e-3  # for any one Gaussian, however rare it is
_MAX_BATCH = 2**12  # inner integrals at a time, to bound the memory
_THIN_AXIS = 0.15  # An axis under this share of the widest sigma gets break points of its own.

_normal_quantile = NormalDist().inv_cdf

_Spheres = tuple[IntArray, FloatArray]  # some axes, and the radii of spheres in the space they span

_FAR_LEVEL = 0.9999  # Beyond it, the rounding of 1 - level starts to show in a quantile.


class Gaussians(NamedTuple):
    """Weighted Gaussians, one to a row, each in its own principal axes."""

    weights: FloatArray
    centres: FloatArray
    sigmas: FloatArray

    @classmethod
    def concatenate(cls, groups: Sequence["Gaussians"]) -> "Gaussians":
        """Join several groups into one."""
        if len(groups) == 1:
            return groups[0]
        return cls(*map(np.concatenate, zip(*groups, strict=True)))


class MixtureNorm:
    """The distribution of the norm of a mixture of Gaussians and boxes."""

    def __init__(self, gaussians: Gaussians, boxes: Sequence["GaussianBox"] = ()) -> None:
        self.gaussians, self.boxes = gaussians, boxes

    def statistic(self, wanted: Statistic) -> float:
        """Return any statistic but the rms, which needs no distribution."""
        if wanted.kind == "quantile":
            is_far = wanted.level > _FAR_LEVEL
            return self.quantile(wanted.level, share_above(wanted.level) if is_far else None)
        if wanted.is_share:
            return self.share(wanted.radius, upper=wanted.kind == "beyond")
        return self.mean()

    def mean(self) -> float:
        """Return the mean norm."""
        weights, centres, sigmas = self.gaussians
        of_gaussians = float(weights.dot(kernels.mean_norms(centres, sigmas)))
        return of_gaussians + sum(box.weight * box.mean() for box in self.boxes)

    def tail(self, radius: float, upper: bool) -> tuple[float, float, float]:
        """Return the share above `radius`, or up to it, as `whole + rest`; and the density."""
        whole, rest, density = kernels.mixture_tail(radius, upper, *self.gaussians)
        for box in self.boxes:
            share, slope = box.tail(radius, upper)
            rest, density = rest + box.weight * share, density + box.weight * slope
        return whole, rest, density

    def share(self, radius: float, upper: bool) -> float:
        """Return the share of errors above `radius`, or up to it."""
        whole, rest, _ = self.tail(radius, upper)
        return min(max(whole + rest, 0.0), 1.0)

    def quantile(self, level: float, tail: float | None = None) -> float:
        """Return the least radius that holds this share of the errors."""
        weights, centres, sigmas = self.gaussians
        if np.count_nonzero(sigmas) < sigmas.size:  # Some errors may have one exact length.
            enough = level * (1 - kernels.WEIGHT_ROUNDING)
            if not (self.boxes or sigmas.any()):
                radii = np.linalg.norm(centres, axis=1)
                order = radii.argsort()
                rank = weights[order].cumsum()[:-1].searchsorted(enough)
                return float(radii[order[rank]])
            if kernels.mixture_tail(0.0, False, *self.gaussians)[0] >= enough:
                return 0.0
        rough = self.gaussians
        if self.boxes:
            rough = Gaussians.concatenate([rough, *(box.as_gaussian() for box in self.boxes)])
        guess = kernels.guess_quantile(_normal_quantile(level), *rough)
        tail = 1 - level if tail is None else tail  # A percentile's name gives it more exactly.
        return kernels.find_quantile(MixtureNorm.tail, self, level, tail, guess)


class GrowingGaussian:
    """The sum of the `fixed` Gaussians, with a multiple of `growing` added to the first.

    It is a shortcut past `expand_sum` for the commonest case: each statistic is one compiled call.
    """

    def __init__(self, growing: Part, fixed: Sequence[Part]) -> None:
        self._centres = np.array([sum(part.centres[0] for part in fixed), growing.centres[0]])
        factor = np.concatenate([part.factor for part in fixed], axis=1)
        self._factors = np.array([factor, np.zeros_like(factor)])
        self._factors[1, :, : growing.factor.shape[1]] = growing.factor

    def statistic(self, wanted: Statistic, size: float) -> float:
        """Return the statistic at this multiple, or NaN where the shortcut does not apply."""
        if wanted.kind == "mean":
            return kernels.mean_at_size(float(size), self._centres, self._factors)
        if wanted.kind == "quantile":
            level, z = wanted.level, _normal_quantile(wanted.level)
            return kernels.quantile_at_size(level, z, float(size), self._centres, self._factors)
        return math.nan


# From error models to Gaussians -------------------------------------------------------------------


def expand_sum(sources: Sequence[Sequence[Part]], tolerance: float) -> MixtureNorm:
    """Expand the sum of one draw from each source, with shares good to about `tolerance`.

    Raise `NoFormulaError` if that takes too many Gaussians.
    """
    groups: list[Gaussians] = []
    boxes: list[GaussianBox] = []
    cost = _COMBINATION_COST * math.prod(map(len, sources))
    check_cost(cost)
    for parts in itertools.product(*sources):
        for piece in _expand_combination(parts, tolerance, cost):
            if isinstance(piece, GaussianBox):
                boxes.append(piece)
                cost += _box_cost(len(piece.edges))
            else:
                groups.append(piece)
                cost += len(piece.weights)
    if not groups:
        empty = np.empty((0, len(boxes[0].corner)))
        groups.append(Gaussians(np.empty(0), empty, empty))
    return MixtureNorm(Gaussians.concatenate(groups), boxes)


def _expand_combination(
    parts: Sequence[Part], tolerance: float, spent: int
) -> Iterator["Gaussians | GaussianBox"]:
    """Expand the sum of one part from each source, if the cost already `spent` leaves room."""
    weights, factors = _expand_student_scales(parts, tolerance)
    check_cost(spent + len(weights) * math.prod([len(part.centres) for part in parts]))
    centres = reduce(_all_sums, [part.centres for part in parts])
    sigmas, axes = kernels.principal_axes(factors)
    edges = [edge for part in parts if part.uniform for edge in part.factor.T if edge.any()]
    if not edges:
        yield _place_at_centres(weights, sigmas, axes, centres, None)
        return

    # Each Gaussian gets an equal part of the error allowed, so a rare one needs few nodes.
    tolerances = np.minimum(tolerance / (len(weights) * weights), _MAX_TOLERANCE)
    own_edges = np.array(edges) @ axes  # in each Gaussian's principal axes
    nonzero_sigmas = np.maximum(sigmas, 1e-30 * np.abs(edges).max())
    lengths = np.linalg.norm(own_edges / nonzero_sigmas[:, np.newaxis], axis=2)
    orders = quadrature.gauss_orders(lengths, tolerances[:, np.newaxis])
    costs, box_cost = orders.prod(axis=1), _box_cost(len(edges))
    adaptive = (costs > box_cost) | (orders.max(axis=1) > _MAX_NODES_PER_EDGE)
    check_cost(spent + len(centres) * np.where(adaptive, box_cost, costs).sum())

    for n, centre in itertools.product(np.flatnonzero(adaptive), centres):
        weight, allowed = weights[n] / len(centres), _ADAPTIVE_MARGIN * tolerances[n]
        yield GaussianBox(weight, centre @ axes[n], own_edges[n], sigmas[n], allowed)
    for order in np.unique(orders[~adaptive], axis=0):
        nodes, shares = zip(*(quadrature.gauss_rule(int(count)) for count in order), strict=True)
        points = reduce(_all_sums, map(np.outer, nodes, edges), centres)
        share = reduce(np.multiply.outer, shares, np.full(len(centres), 1 / len(centres)))
        alike = (orders == order).all(axis=1)
        yield _place_at_centres(weights[alike], sigmas[alike], axes[alike], points, share.ravel())


def _box_cost(edges: int) -> int:
    return int(_NODES_PER_EDGE**edges) if edges > 1 else _MAX_NODES_PER_EDGE


def _expand_student_scales(
    parts: Sequence[Part], tolerance: float
) -> tuple[FloatArray, FloatArray]:
    """Return the weight and the Gaussian factor of each choice of the parts' Student t scales.

    The factor of a sum of independent Gaussians is their factors side by side.
    """
    weights = np.array([math.prod([part.weight for part in parts])])
    factors = np.concatenate([part.normal_factor for part in parts], axis=1)[np.newaxis]
    widest: FloatArray | float = 1.0  # the largest scale in each choice
    end = 0
    for part in parts:
        start, end = end, end + part.factor.shape[1]
        if part.df < math.inf:
            scales, shares = quadrature.student_scales(part.df, tolerance)
            factors = factors[:, np.newaxis].repeat(len(scales), axis=1)
            factors[..., start:end] *= scales[:, np.newaxis, np.newaxis]
            # A rare pair of scales is dropped, unless it is wide enough to count in the mean. The
            # cut is far below the tolerance, because many pairs may go.
            widest = np.maximum.outer(widest, scales if part.df > 1 else np.ones_like(scales))
            joint = np.outer(weights, shares)
            widest = widest.reshape(joint.shape)
            kept = joint * widest > 1e-3 * tolerance * weights.sum()
            weights, factors, widest = joint[kept], factors[kept], widest[kept]
    return weights, factors


def _all_sums(first: FloatArray, second: FloatArray) -> FloatArray:
    """Add every row of `second` to every row of `first`."""
    if len(second) == 1:
        return first + second
    return (first[:, np.newaxis] + second).reshape(-1, first.shape[1])


def _place_at_centres(
    weights: FloatArray,
    sigmas: FloatArray,
    axes: FloatArray,
    centres: FloatArray,
    shares: FloatArray | None,
) -> Gaussians:
    """Put every Gaussian at every centre. Without `shares`, the centres are equally likely."""
    count, dim = centres.shape
    if count > 1:
        each = np.full(count, 1 / count) if shares is None else shares
        weights, sigmas = np.outer(weights, each).ravel(), sigmas.repeat(count, axis=0)
    return Gaussians(weights, (centres @ axes).reshape(-1, dim), sigmas)


# A box that is many sigmas wide -------------------------------------------------------------------


@dataclass(frozen=True, eq=False)
class GaussianBox:
    """A Gaussian whose centre is `corner + u @ edges`, with u uniform in the unit cube.

    Everything is in the Gaussian's principal axes. An average nests one integral for each edge.
    """

    weight: float
    corner: FloatArray
    edges: FloatArray
    sigma: FloatArray
    tolerance: float

    def as_gaussian(self) -> Gaussians:
        """Return one Gaussian with the same weight, mean, and variance along each axis."""
        centre = self.corner + self.edges.sum(axis=0) / 2
        sigma = np.sqrt(self.sigma**2 + (self.edges**2).sum(axis=0) / 12)
        return Gaussians(np.array([self.weight]), np.array([centre]), np.array([sigma]))

    def tail(self, radius: float, upper: bool) -> tuple[float, float]:
        """Return the tail, and the density roughly: NaN if sigma is too small to resolve it."""
        # This many sigmas out, the Gaussian's density has fallen to a twentieth of the tolerance.
        cutoff = np.sqrt(6 - 2 * np.log(self.tolerance))
        share, density = self._average(
            lambda centres: kernels.tails_by_centre(radius, upper, centres, self.sigma, cutoff),
            self._spheres(radius, cutoff),
            self.tolerance,
        )
        return share, density if self.sigma.max() > 1e-9 * radius else np.nan

    def mean(self) -> float:
        """Return the mean norm."""

        def mean_norms(centres: FloatArray) -> FloatArray:
            return kernels.mean_norms(centres, np.tile(self.sigma, (len(centres), 1)))[np.newaxis]

        # The mean is at least about a quarter of the box's diagonal, so this tolerance is relative.
        tolerance = self.tolerance * float(np.linalg.norm(self.edges)) / 4
        # As a function of the centre, the mean norm bends sharply only near the origin.
        return self._average(mean_norms, self._spheres(0.0, cutoff=6.0), tolerance)[0]

    def _spheres(self, radius: float, cutoff: float) -> list[_Spheres]:
        """Return the spheres at `radius` and at `cutoff` sigmas to either side of it.

        They are in the whole space, and also in the space of any axes that are much thinner than
        the widest, since the wide axes do not smooth the integrand along those.
        """
        order = self.sigma.argsort()
        sigma, band = self.sigma[order], cutoff * np.array([-1.0, 0.0, 1.0])
        return [
            (order[: k + 1], np.unique(np.maximum(radius + band * sigma[k], 0)))
            for k in range(len(sigma))
            if k == len(sigma) - 1 or sigma[k] < _THIN_AXIS * sigma[-1]
        ]

    def _average(
        self,
        function: Callable[[FloatArray], FloatArray],
        spheres: list[_Spheres],
        tolerance: float,
    ) -> list[float]:
        """Average functions of the centre that change quickly only near the spheres."""
        spent = 0

        def integrate(edges: FloatArray, corners: FloatArray) -> FloatArray:
            nonlocal spent
            if not len(edges):
                spent += len(corners)
                check_cost(spent, _MAX_ADAPTIVE_NODES)
                return function(corners)
            if len(corners) > _MAX_BATCH:
                return np.hstack([integrate(edges, half) for half in np.array_split(corners, 2)])

            def section(rows: IntArray, along: FloatArray) -> FloatArray:
                return integrate(edges[1:], corners[rows] + along[:, np.newaxis] * edges[0])

            breaks = np.hstack(
                [_break_points(corners[:, axes], edges[:, axes], radii) for axes, radii in spheres]
            )
            return quadrature.integrate_adaptively(section, np.sort(breaks.clip(0, 1)), tolerance)

        return list(map(float, integrate(self.edges, self.corner[np.newaxis])[:, 0]))


def _break_points(corners: FloatArray, edges: FloatArray, radii: FloatArray) -> FloatArray:
    """Find where along the first edge a corner, side or face of the section touches a sphere.

    Between these points the integrand is smooth, so no narrow feature can fall between nodes.
    """
    rest, found = edges[1:], [np.zeros((len(corners), 1)), np.ones((len(corners), 1))]
    # On each other edge, a corner, side or face is at the start (0), at the end (1) or free (NaN).
    for place in map(np.array, itertools.product((0.0, 1.0, np.nan), repeat=len(rest))):
        free = np.isnan(place)
        start, heading = corners + np.nan_to_num(place) @ rest, edges[0]
        if free.any():  # A side or a face touches at its point nearest the origin.
            across = np.eye(len(heading)) - np.linalg.pinv(rest[free]) @ rest[free]
            start, heading = start @ across, heading @ across
        squared_speed = heading @ heading
        if squared_speed <= 1e-24 * (edges[0] @ edges[0]):  # It stands still, but for rounding.
            continue
        nearest = -(start @ heading)[:, np.newaxis] / squared_speed
        left = radii**2 - ((start + nearest * heading) ** 2).sum(axis=1, keepdims=True)
        half_chord = np.sqrt(np.maximum(left, 0) / squared_speed)
        found += [nearest - half_chord, nearest + half_chord]
    return np.hstack(found)
