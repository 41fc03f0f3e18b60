"""The smooth warp of a map: a Gaussian process, given its values at control points.

Each axis has a Matern 5/2 process and a linear trend with a flat prior. That is universal kriging,
as in Rasmussen and Williams (2006), "Gaussian Processes for Machine Learning", section 2.7.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from truthgap.model import checks
from truthgap.model.checks import FloatArray
from truthgap.model.exceptions import InputError

MAX_POINTS = 400  # A fit's time grows with the cube of this, and is then about half a second.
_MAX_SIGMA_TO_NOISE = 1e5  # Beyond this, rounding spoils the kriging equations.
_BLOCK = 256  # rows at a time, so that their correlations stay in the processor's cache
# A draw is a sum of waves. Their bands, in radians per `length`, hold all but 1e-9 of the variance.
_BAND_EDGES = np.append(0, np.geomspace(0.1, 200, 512))
_SPECTRUM_DF = 5  # The spectrum of a Matern 5/2 process is Student's t with this many.


def correlation(a: FloatArray, b: FloatArray, length: float) -> FloatArray:
    """Return the Matern 5/2 correlation of each position in `a` with each in `b`."""
    squares = sum(np.subtract.outer(x, y) ** 2 for x, y in zip(a.T, b.T, strict=True))
    distance = np.sqrt(squares * (5 / length**2))
    return np.asarray((1 + distance + distance**2 / 3) * np.exp(-distance))


@dataclass(frozen=True, eq=False, init=False)
class Warp:
    """The smooth error that a map has beyond its shift, scale and rotation.

    `calibrate` finds it, and it is the `warp` of a `TruthError`.

    Parameters
    ----------
    points : array_like of shape (n, k)
        The control points' true positions, on the first k axes. The warp varies along only those.
    residuals : array_like of shape (n, d)
        Their marked minus true positions, less the map's shift, scale and rotation.
    length : float
        The distance over which the warp's correlation falls to about a half.
    sigma : float or array_like
        The size of the warp before any point is seen, for all axes or for each.
    noise : float or array_like
        The sigma of one control point's own error, likewise.

    Examples
    --------
    >>> warp = Warp([0, 10, 20, 30], [0, 0.5, 0.5, 0], length=20, sigma=1, noise=0.01)
    >>> warp.at([[10], [15]]).round(1).tolist()
    [[0.5], [0.6]]
    """

    points: FloatArray
    residuals: FloatArray
    length: float
    sigma: tuple[float, ...]
    noise: tuple[float, ...]

    def __init__(
        self,
        points: ArrayLike,
        residuals: ArrayLike,
        *,
        length: float,
        sigma: ArrayLike,
        noise: ArrayLike,
    ) -> None:
        points, residuals = checks.rows("points", points), checks.rows("residuals", residuals)
        (count, spanned), dim = points.shape, residuals.shape[1]
        if count != len(residuals) or spanned > dim:
            raise InputError("residuals must have a row for each point, and at least its axes")
        if count > MAX_POINTS:
            raise InputError(f"a warp has at most {MAX_POINTS} points, not {count:,}")
        if np.linalg.matrix_rank(points - points[0]) < spanned:
            raise InputError("a warp's points must be spread along each of their axes")
        length = checks.number("length", length, checks.SMALLEST)
        sigma, noise = checks.sizes("sigma", sigma, dim), checks.sizes("noise", noise, dim)
        if (np.multiply(noise, _MAX_SIGMA_TO_NOISE) <= sigma).any():
            raise InputError(f"noise must be above {1 / _MAX_SIGMA_TO_NOISE:g} times sigma")
        vars(self).update(
            points=points, residuals=residuals, length=length, sigma=sigma, noise=noise
        )

    @property
    def dim(self) -> int:
        """The number of axes."""
        return int(self.residuals.shape[1])

    def at(self, positions: ArrayLike) -> FloatArray:
        """Return the likeliest warp, marked minus true, at each of the true positions.

        Parameters
        ----------
        positions : array_like of shape (n, d)
            The true positions.

        Returns
        -------
        array of shape (n, d)
        """
        return np.asarray(self._krige(self._places(positions), self.residuals[np.newaxis])[0])

    def draw_misses(self, positions: ArrayLike, count: int, seed: int = 0) -> FloatArray:
        """Draw fields by which `at` may miss the warp. They grow away from the control points.

        Each is a warp from the prior, less what kriging makes of it (Matheron's rule). One seed
        gives the same fields wherever they are looked at.

        Parameters
        ----------
        positions : array_like of shape (n, d)
            The true positions.
        count : int
            The number of fields.
        seed : int, default 0
            For the random numbers.

        Returns
        -------
        array of shape (count, n, d)
        """
        from scipy.special import fdtr  # slow to load, and the other models do without it

        rng, places = np.random.default_rng(seed), self._places(positions)
        n_points, spanned = self.points.shape
        shares = np.diff(fdtr(spanned, _SPECTRUM_DF, _BAND_EDGES**2 / spanned))
        waves = rng.standard_normal((spanned, len(shares)))
        waves *= (_BAND_EDGES[1:] + _BAND_EDGES[:-1]) / 2 / np.linalg.norm(waves, axis=0)
        phases = self._offsets(np.vstack([self.points, places])) @ waves
        amplitudes = rng.standard_normal((2, count, len(shares), self.dim))
        cosines, sines = amplitudes * np.outer(np.sqrt(shares), self.sigma)
        prior = np.tensordot(np.cos(phases), cosines, (1, 1))
        prior = (prior + np.tensordot(np.sin(phases), sines, (1, 1))).swapaxes(0, 1)
        seen = prior[:, :n_points] + rng.standard_normal((count, n_points, self.dim)) * self.noise
        return np.asarray(prior[:, n_points:] - self._krige(places, seen))

    def standard_misses(self) -> FloatArray:
        """Return by how many sigmas each point misses what the other points predict for it."""
        count = len(self.points)
        precision = self._inverses[:, :count, :count]
        # A point that alone spans a direction has no precision, as the others cannot check it.
        own = np.maximum(np.einsum("aii->ia", precision), np.finfo(float).eps)
        weighted = np.einsum("aij,ja->ia", precision, self.residuals)
        return np.asarray(weighted / np.sqrt(own) / self.noise)

    def describe(self) -> dict[str, Any]:
        """Return the table that stands for this warp in a truth-error file."""
        return {
            "length": self.length,
            "sigma": list(self.sigma),
            "noise": list(self.noise),
            "points": self.points.tolist(),
            "residuals": self.residuals.tolist(),
        }

    def _places(self, positions: ArrayLike) -> FloatArray:
        rows = checks.rows("positions", positions)
        if rows.shape[1] != self.dim:
            raise InputError(f"the warp has {self.dim} axes, and the positions {rows.shape[1]}")
        return rows[:, : self.points.shape[1]]

    def _offsets(self, places: FloatArray) -> FloatArray:
        return np.asarray((places - self.points[0]) / self.length)

    def _trend(self, places: FloatArray) -> FloatArray:
        return np.column_stack([np.ones(len(places)), self._offsets(places)])

    @cached_property
    def _ratios(self) -> FloatArray:
        """The warp's variance over the noise's, on each axis."""
        return np.asarray(np.divide(self.sigma, self.noise) ** 2)

    @cached_property
    def _inverses(self) -> FloatArray:
        """The inverse of each axis's kriging equations, in units of its noise."""
        among, trend = correlation(self.points, self.points, self.length), self._trend(self.points)
        identity, corner = np.eye(len(among)), np.zeros((trend.shape[1],) * 2)
        systems = [
            np.block([[ratio * among + identity, trend], [trend.T, corner]])
            for ratio in self._ratios
        ]
        return np.asarray(np.linalg.inv(systems), float)

    def _krige(self, places: FloatArray, values: FloatArray) -> FloatArray:
        """Interpolate sets of values at the points. Both are indexed [set, position, axis]."""
        count = len(self.points)
        solution = (self._inverses[:, :, :count] @ values.T).T
        weights, slopes = solution[:, :count] * self._ratios, solution[:, count:]
        blocks = [
            correlation(places[start : start + _BLOCK], self.points, self.length) @ weights
            for start in range(0, len(places), _BLOCK)
        ]
        return np.asarray(np.concatenate(blocks, axis=1) + self._trend(places) @ slopes)
