"""The error of a map that is shifted, stretched or rotated, or that follows an error model."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from truthgap.model import checks
from truthgap.model.checks import FloatArray
from truthgap.model.distributions import Distribution
from truthgap.model.exceptions import InputError


@dataclass(frozen=True, init=False)
class MapError:
    """The error of a map that is shifted, stretched or rotated.

    At the true position x, the marked position minus the true one is
    `(S R - I)(x - origin) + shift`, where S is the scaling and R the rotation.

    Parameters
    ----------
    shift : array_like, optional
        The error at `origin`, on each axis. Zero by default.
    scale : float or array_like, default 1
        The factor by which the map is too large, for all axes or for each: 1.01 is 1% too large.
    rotation_deg : float, default 0
        The counter-clockwise rotation of the XY plane, in degrees.
    origin : array_like, optional
        The point about which the map is scaled and rotated. Zero by default.
    dim : {1, 2, 3}, optional
        The number of axes. By default the length of the first vector given, or else 2.

    Examples
    --------
    >>> error = MapError(shift=(2, 1), scale=1.01)
    >>> error.at([[0, 0], [100, 50]]).round(6).tolist()
    [[2.0, 1.0], [3.0, 1.5]]
    """

    shift: tuple[float, ...]
    scale: tuple[float, ...]
    rotation_deg: float
    origin: tuple[float, ...]
    dim: int

    def __init__(
        self,
        shift: ArrayLike | None = None,
        *,
        scale: ArrayLike = 1.0,
        rotation_deg: float = 0.0,
        origin: ArrayLike | None = None,
        dim: int | None = None,
    ) -> None:
        dim = checks.dimension(dim, shift=shift, scale=scale, origin=origin)
        scale = checks.sizes("scale", scale, dim)
        if not all(scale):
            raise InputError("scale must be above 0; a map of the right size has scale 1")
        rotation_deg = checks.number("rotation_deg", rotation_deg)
        if rotation_deg and dim == 1:
            raise InputError("rotation_deg turns the XY plane, so it needs 2 or 3 dimensions")
        vars(self)["_origin_is_stated"] = origin is not None  # not a field, so never compared
        shift, origin = checks.vector("shift", shift, dim), checks.vector("origin", origin, dim)
        vars(self).update(
            shift=shift, scale=scale, rotation_deg=rotation_deg, origin=origin, dim=dim
        )

    @property
    def origin_is_stated(self) -> bool:
        """Whether `origin` was given. If not, it is zero, which may be far from the site."""
        return bool(vars(self)["_origin_is_stated"])

    @property
    def distorts(self) -> bool:
        """Whether the error depends on the position."""
        return bool(self.rotation_deg) or any(scale != 1 for scale in self.scale)

    @property
    def matrix(self) -> FloatArray:
        """The matrix `S R - I`, which turns an offset from `origin` into the error it adds."""
        rotation = np.eye(self.dim)
        if self.rotation_deg:
            angle = math.radians(self.rotation_deg)
            cos, sin = math.cos(angle), math.sin(angle)
            rotation[:2, :2] = [[cos, -sin], [sin, cos]]
        return np.diag(self.scale) @ rotation - np.eye(self.dim)

    def at(self, positions: ArrayLike) -> FloatArray:
        """Return the error, marked minus true, at each of the true positions.

        Parameters
        ----------
        positions : array_like of shape (..., d)
            The true positions.

        Returns
        -------
        array of shape (..., d)
        """
        error: FloatArray = np.subtract(positions, self.origin) @ self.matrix.T + self.shift
        return error

    def describe(self) -> dict[str, Any]:
        """Return the table that stands for this error in a scenario file."""
        return {
            "shift": list(self.shift),
            "scale": list(self.scale),
            "rotation_deg": self.rotation_deg,
            "origin": list(self.origin),
        }


@dataclass(frozen=True, init=False, repr=False)
class ModelledMap(MapError):
    """What `Scenario` makes of an error model as its map: each point's error is a draw of it."""

    model: Distribution

    def __init__(self, model: Distribution) -> None:
        super().__init__(dim=model.dim)
        vars(self).update(model=model)

    @property
    def distorts(self) -> bool:
        """True, as the error differs from point to point."""
        return True

    @property
    def matrix(self) -> FloatArray:
        """Refuse, and so for `at` too."""
        raise InputError(f"the map error {self.model!r} has no shift, scale and rotation")

    def describe(self) -> dict[str, Any]:
        """Return the table that stands for this error in a scenario file."""
        return {"model": "gaussian", **self.model.describe()}

    def __repr__(self) -> str:
        return repr(self.model)
