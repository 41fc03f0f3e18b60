"""Trials as rays, along which the chance of an error beyond any radius is known exactly.

Once its parts, Student t scales and uniform numbers are drawn, an error is a Gaussian: a centre,
plus a factor times a direction times a chi-distributed length. Only the direction is drawn. The
length is integrated out, from where the ray leaves the sphere, so a tail of 1e-15 costs little more
than one of 1e-3. This is directional simulation.

The other draws favour what makes an error large, and weights undo that (importance sampling):

- Each part of a mixture is drawn about equally often, however rare it is.
- A Student t's scale reaches far into its tail.
- Uniform numbers crowd towards their ends, and so towards the corners of a site.

An error model enters through its `parts` alone, as in `sampler`.

References
----------
P. Bjerager, "Probability integration by directional simulation", Journal of Engineering Mechanics
114, 1988.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from truthgap.model import FloatArray, IntArray, Part, Scenario

# The median of -log(the chance of a larger scale), which is 0.69 in plain sampling. A larger one
# reaches further, and serves worse where the tail is another source's doing.
_MEDIAN_DEPTH = 5.0
_MIN_GAMMA = 1e-200  # keeps a squared scale finite
_ROUNDING = 1e-15  # A variance that falls to this share of itself by subtraction is 0.


class Source(NamedTuple):
    """One of the independent errors that add up, as arrays whose last axis is the part or centre.

    Part p has `counts[p]` centres, from `first_centre[p]` on.
    """

    weights: FloatArray
    dfs: FloatArray
    covariances: FloatArray
    edges: FloatArray
    counts: IntArray
    first_centre: IntArray
    centres: FloatArray

    @classmethod
    def of(cls, parts: Sequence[Part]) -> "Source":
        """Pack an error model's parts."""
        counts = np.array([len(part.centres) for part in parts])
        return cls(
            weights=np.array([part.weight for part in parts]),
            dfs=np.array([part.df for part in parts]),
            covariances=np.dstack([part.normal_factor @ part.normal_factor.T for part in parts]),
            edges=np.dstack([part.edges for part in parts]),
            counts=counts,
            first_centre=counts.cumsum() - counts,
            centres=np.concatenate([part.centres for part in parts]).T,
        )

    def draw(self, uniforms: Iterator[FloatArray]) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return each trial's weight, and the centre and covariance of its Gaussian.

        The last axis is the trial, and has length 1 where all trials are alike.
        """
        part, times = _pick(np.array([len(self.weights)]), len(self.weights), uniforms)
        weights = self.weights[part] * times
        centre, times = _pick(self.counts[part], int(self.counts.max()), uniforms)
        weights = weights * times / self.counts[part]
        centres = self.centres[:, self.first_centre[part] + centre]
        covariances = self.covariances[..., part]
        if np.isfinite(self.dfs).any():
            squared_scales, ratios = _draw_squared_scales(self.dfs[part], next(uniforms))
            covariances, weights = covariances * squared_scales, weights * ratios
        for edges in self.edges.swapaxes(0, 1):
            if edges.any():
                angle = math.pi * next(uniforms)
                centres = centres + edges[:, part] * np.sin(angle / 2) ** 2
                weights = weights * (math.pi / 2 * np.sin(angle))
        return weights, centres, covariances


def error_sources(scenario: Scenario, *, validation: bool) -> list[Source]:
    """Return the independent errors that add up to the real or to the validation error."""
    if not validation:
        return [Source.of(scenario.real.parts())]
    real, marking = scenario.real.parts(), scenario.marking_parts()
    summands = [real, marking, scenario.map_parts()]
    if shared := scenario.marking_correlation:  # Both are then single Gaussians.
        own = math.sqrt((1 - shared) * (1 + shared))
        summands[0] = (Part(1.0, real[0].centres, real[0].factor + shared * marking[0].factor),)
        summands[1] = (Part(1.0, marking[0].centres, own * marking[0].factor),)
    return [Source.of(parts) for parts in summands]


def most_beyond(sources: Sequence[Source], radius: float) -> float:
    """Return an upper bound on the share of errors beyond a radius, by the triangle inequality."""
    if any(np.isfinite(source.dfs).any() for source in sources):
        return 1.0
    variance, gap = 0.0, radius
    for source in sources:
        variance += np.linalg.eigvalsh(source.covariances.T).max()
        gap -= np.linalg.norm(source.centres, axis=0).max()
        gap -= np.linalg.norm(source.edges, axis=0).sum(axis=0).max()
    if gap < 0 or not variance:
        return float(gap < 0)
    return float(_chi_tail(np.array(gap / math.sqrt(variance)), len(sources[0].centres)))


class Rays(NamedTuple):
    """Weighted rays, each from the centre of a trial's Gaussian.

    Attributes
    ----------
    weights : array
        The likelihood ratios, whose mean is about 1.
    speeds : array
        How far the error moves for each unit of the chi-distributed length.
    along, across : array
        The centre's coordinate along the ray, and the distance of the ray's line from the origin.
    dim : int
        The degrees of freedom of that length.
    """

    weights: FloatArray
    speeds: FloatArray
    along: FloatArray
    across: FloatArray
    dim: int

    @classmethod
    def draw(cls, sources: Sequence[Source], uniforms: Iterator[FloatArray]) -> "Rays":
        """Draw a ray for each entry of the rows of `uniforms`, taking as many rows as needed."""
        dim = len(sources[0].centres)
        directions = _draw_directions(dim, uniforms)
        weights, centres, covariances = np.ones(1), np.zeros((dim, 1)), np.zeros((dim, dim, 1))
        for source in sources:
            weight, centre, covariance = source.draw(uniforms)
            weights, centres = weights * weight, centres + centre
            covariances = covariances + covariance

        velocities = (_cholesky(covariances) * directions).sum(axis=1)
        speeds = np.linalg.norm(velocities, axis=0)
        headings = velocities / np.where(speeds > 0, speeds, 1)
        along = (centres * headings).sum(axis=0)
        across = np.linalg.norm(centres - along * headings, axis=0)
        return cls(weights, speeds, along, across, dim)

    def chances_beyond(self, radius: float) -> FloatArray:
        """Return each ray's weighted chance of an error over `radius`. Their mean is the share."""
        half_chord = np.sqrt(np.maximum((radius - self.across) * (radius + self.across), 0))
        moves = self.speeds > 0
        speeds = np.where(moves, self.speeds, 1)
        leaves = np.maximum(half_chord - self.along, 0) / speeds
        chances = _chi_tail(leaves, self.dim)
        if (late := self.along < -half_chord).any():  # These start outside, and enter the sphere.
            enters = -(half_chord + self.along)[late] / speeds[late]
            chances[late] += 1 - _chi_tail(enters, self.dim)
        return self.weights * np.where(moves, chances, self.across > radius)


def _draw_directions(dim: int, uniforms: Iterator[FloatArray]) -> FloatArray:
    """Return uniformly distributed unit vectors, as [axis, trial]."""
    turn = next(uniforms)
    if dim == 1:
        return np.where(turn < 0.5, -1.0, 1.0)[np.newaxis]
    circle = np.array([np.cos(2 * math.pi * turn), np.sin(2 * math.pi * turn)])
    if dim == 2:
        return circle
    height = 2 * next(uniforms) - 1
    return np.vstack([circle * np.sqrt(1 - height**2), height])


def _pick(
    counts: IntArray, most: int, uniforms: Iterator[FloatArray]
) -> tuple[IntArray, FloatArray]:
    """Pick an index below each count, of `most` at most, and return 1 over its chance as well.

    The indices share a power of 2 of equal cells, since Sobol points fill those exactly evenly.
    """
    if most == 1:
        return np.zeros(1, np.int64), np.ones(1)
    cells = 1 << (most - 1).bit_length()
    index = (next(uniforms) * cells).astype(np.int64) % counts
    return index, cells / (cells // counts + (index < cells % counts))


def _draw_squared_scales(dfs: FloatArray, uniform: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return df / chi^2, which makes a Gaussian a Student t, and the likelihood ratios.

    A scale's depth, -log(the chance of a larger one), is exponential. It is drawn with a tail that
    falls only as 1 / depth, so every order of magnitude is met and the ratios are bounded.
    """
    from scipy.special import gammaincinv  # Imported here, as SciPy is slow to load.

    chance = np.exp(-_MEDIAN_DEPTH * uniform / (1 - uniform))
    shapes = np.broadcast_to(dfs / 2, uniform.shape)
    heavy, squares = np.isfinite(shapes), np.ones_like(uniform)
    gammas = gammaincinv(shapes[heavy], chance[heavy])
    squares[heavy] = shapes[heavy] / np.maximum(gammas, _MIN_GAMMA)
    return squares, np.where(heavy, chance * _MEDIAN_DEPTH / (1 - uniform) ** 2, 1)


def _cholesky(covariances: FloatArray) -> FloatArray:
    """Factor the matrices [row, column, trial]. Unlike NumPy's, this takes singular ones."""
    factors, rest = np.zeros_like(covariances), covariances
    for k in range(len(covariances)):
        pivots = np.where(rest[k, k] > _ROUNDING * covariances[k, k], rest[k, k], np.inf)
        factors[k:, k] = rest[k:, k] / np.sqrt(pivots)
        rest = rest - factors[:, np.newaxis, k] * factors[:, k]
    return factors


def _chi_tail(lengths: FloatArray, dim: int) -> FloatArray:
    """Return the chance that a standard Gaussian vector is longer than each length."""
    from scipy.special import erfc

    lengths = np.minimum(lengths, 40)  # The tail underflows before this, and a square may overflow.
    if dim == 2:
        return np.asarray(np.exp(-(lengths**2) / 2))
    tail = erfc(lengths / math.sqrt(2))
    if dim == 3:
        tail += math.sqrt(2 / math.pi) * lengths * np.exp(-(lengths**2) / 2)
    return np.asarray(tail)
