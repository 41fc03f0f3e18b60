"""A sum of independent error models as Gaussians: one for each combination of their parts."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from truthgap.analytic._axes import principal_axes
from truthgap.analytic._box import NODES_PER_EDGE, Box
from truthgap.analytic._law import Law, Terms
from truthgap.analytic._limits import afford
from truthgap.analytic._quadrature import gauss, gauss_orders, student_scales
from truthgap.model import FloatArray, Part

_COMBINATION_COST = 30  # setting one up takes as long as this many Gaussians
_ESTIMATE_MARGIN = 30  # the adaptive rule overstates its error


def law_of(sources: Sequence[Sequence[Part]], tolerance: float) -> Law:
    """The law of the sum of one draw from each source, with shares good to about `tolerance`."""
    groups: list[Terms] = []
    boxes: list[Box] = []
    cost = _COMBINATION_COST * math.prod(map(len, sources))
    afford(cost)
    for parts in itertools.product(*sources):
        for piece in _pieces(parts, tolerance, cost):
            if isinstance(piece, Box):
                boxes.append(piece)
                cost += _box_cost(len(piece.edges))
            else:
                groups.append(piece)
                cost += len(piece.weights)
    if not groups:
        empty = np.empty((0, len(boxes[0].corner)))
        groups.append(Terms(np.empty(0), empty, empty))
    return Law(Terms.joined(groups), boxes)


def _pieces(parts: Sequence[Part], tolerance: float, spent: int) -> Iterator[Terms | Box]:
    weights, factors = _scaled_factors(parts, tolerance)
    afford(spent + len(weights) * math.prod([len(part.centres) for part in parts]))
    centres = reduce(_all_sums, [part.centres for part in parts])
    sigmas, axes = principal_axes(factors)
    edges = [edge for part in parts if part.uniform for edge in part.factor.T if edge.any()]
    if not edges:
        yield _terms(weights, sigmas, axes, centres, None)
        return

    # Each Gaussian gets an equal part of the error allowed, so a rare one needs few nodes.
    tolerances = np.minimum(tolerance / (len(weights) * weights), 1e-3)
    turned = np.array(edges) @ axes
    in_sigmas = turned / np.maximum(sigmas, 1e-30 * np.abs(edges).max())[:, np.newaxis]
    orders = gauss_orders(np.linalg.norm(in_sigmas, axis=2), tolerances[:, np.newaxis])
    costs = orders.prod(axis=1)
    sharp = (costs > _box_cost(len(edges))) | (orders.max(axis=1) > 5 * NODES_PER_EDGE)
    afford(spent + len(centres) * np.where(sharp, _box_cost(len(edges)), costs).sum())
    for n, centre in itertools.product(np.flatnonzero(sharp), centres):
        allowed = _ESTIMATE_MARGIN * tolerances[n]
        yield Box(weights[n] / len(centres), centre @ axes[n], turned[n], sigmas[n], allowed)
    for order in np.unique(orders[~sharp], axis=0):
        nodes, shares = zip(*(gauss(int(count)) for count in order), strict=True)
        points = reduce(_all_sums, map(np.outer, nodes, edges), centres)
        share = reduce(np.multiply.outer, shares, np.full(len(centres), 1 / len(centres)))
        alike = (orders == order).all(axis=1)
        yield _terms(weights[alike], sigmas[alike], axes[alike], points, share.ravel())


def _box_cost(edges: int) -> int:
    return int(NODES_PER_EDGE**edges) if edges > 1 else 5 * NODES_PER_EDGE


def _scaled_factors(parts: Sequence[Part], tolerance: float) -> tuple[FloatArray, FloatArray]:
    """The parts' Gaussian factors side by side, once for each choice of the Student t scales."""
    noisy = [part for part in parts if not part.uniform]
    weights = np.array([math.prod([part.weight for part in parts])])
    factors = np.concatenate([part.factor for part in noisy], axis=1)[np.newaxis]
    sizes: FloatArray | float = 1.0
    column = 0
    for part in noisy:
        own = slice(column, column := column + part.factor.shape[1])
        if part.df < math.inf:
            scales, shares = student_scales(part.df, tolerance)
            factors = factors[:, np.newaxis].repeat(len(scales), axis=1)
            factors[..., own] *= scales[:, np.newaxis, np.newaxis]
            # A rare pair of scales is dropped, unless it is wide enough to count in the mean.
            sizes = np.maximum.outer(sizes, scales if part.df > 1 else np.ones_like(scales))
            joint = np.outer(weights, shares)
            sizes = sizes.reshape(joint.shape)
            kept = joint * sizes > 1e-3 * tolerance * weights.sum()
            weights, factors, sizes = joint[kept], factors[kept], sizes[kept]
    return weights, factors


def _all_sums(first: FloatArray, second: FloatArray) -> FloatArray:
    if len(second) == 1:
        return first + second
    return (first[:, np.newaxis] + second).reshape(-1, first.shape[1])


def _terms(
    weights: FloatArray,
    sigmas: FloatArray,
    axes: FloatArray,
    centres: FloatArray,
    shares: FloatArray | None,
) -> Terms:
    """Every Gaussian at every centre. The centres are equally likely unless they have `shares`."""
    count, dim = centres.shape
    if count > 1:
        each = np.full(count, 1 / count) if shares is None else shares
        weights, sigmas = np.outer(weights, each).ravel(), sigmas.repeat(count, axis=0)
    return Terms(weights, (centres @ axes).reshape(-1, dim), sigmas)
