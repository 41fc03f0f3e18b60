"""What is known of a ground truth's error, and how well."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from truthgap.model import checks
from truthgap.model.checks import FloatArray
from truthgap.model.distribution import Distribution
from truthgap.model.errors import InputError
from truthgap.model.estimate import CONFIDENCE, normal_reach
from truthgap.model.map_error import MapError


@dataclass(frozen=True, eq=False)
class TruthError:
    """A marking error and a map error, either of which may be absent or in doubt.

    With 95% confidence the marking error's size is within a factor 1 + `marking_doubt` of the
    stated one. `map_covariance` is that of the map's shift on each axis, its scale on each axis and
    its rotation in degrees, in that order.
    """

    marking: Distribution | None = None
    map: MapError | None = None
    _: KW_ONLY
    marking_doubt: float = 0.0
    map_covariance: FloatArray | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.marking, Distribution | None):
            raise InputError(
                f"marking must be something like Gaussian(sigma=0.5), not {self.marking!r}"
            )
        if not isinstance(self.map, MapError | None):
            raise InputError(f"map must be something like MapError(shift=(2, 1)), not {self.map!r}")
        if self.marking and self.map and self.marking.dim != self.map.dim:
            raise InputError(f"marking has {self.marking.dim} dimensions and map {self.map.dim}")
        doubt = checks.number("marking_doubt (a share: 0.2 is 20%)", self.marking_doubt, 0, 4)
        if doubt and not self.marking:
            raise InputError("marking_doubt needs a marking error to doubt")
        vars(self).update(marking_doubt=doubt)
        if self.map_covariance is not None:
            vars(self).update(map_covariance=self._checked_covariance())

    @property
    def dim(self) -> int | None:
        stated = self.marking or self.map
        return stated.dim if stated else None

    def alternatives(self, confidence: float = CONFIDENCE) -> list[tuple["TruthError", ...]]:
        """For each independent doubt, the truth's error at the two ends of its interval."""
        reach, ends = normal_reach(confidence), []
        if self.marking and self.marking_doubt:
            factor = (1 + self.marking_doubt) ** (reach / normal_reach(CONFIDENCE))
            ends.append([replace(self, marking=self.marking.scaled(factor**k)) for k in (-1, 1)])
        if self.map_covariance is not None:
            sizes, correlation = _standardised(self.map_covariance)
            variances, axes = np.linalg.eigh(correlation)
            for variance, axis in zip(variances, axes.T, strict=True):
                if variance > 1e-9:
                    step = reach * np.sqrt(variance) * axis * sizes
                    ends.append([self._moved(-step), self._moved(step)])
        return [tuple(pair) for pair in ends]

    def describe(self) -> dict[str, Any]:
        """The content of its file."""
        content: dict[str, Any] = {}
        if self.marking:
            content |= {"marking_doubt": self.marking_doubt, "marking": self.marking.describe()}
        if self.map:
            content["map"] = self.map.describe()
        if self.map_covariance is not None:
            content["map_covariance"] = self.map_covariance.tolist()
        return content

    def _moved(self, step: FloatArray) -> "TruthError":
        assert self.map is not None
        shift, scale, (turn,) = np.split(step, [self.map.dim, 2 * self.map.dim])
        moved = MapError(
            self.map.shift + shift,
            scale=self.map.scale * np.exp(scale / self.map.scale),  # which stays above 0
            rotation_deg=self.map.rotation_deg + turn * (self.map.dim > 1),
            origin=self.map.origin,
        )
        return replace(self, map=moved)

    def _checked_covariance(self) -> FloatArray:
        if not self.map:
            raise InputError("map_covariance needs a map error to doubt")
        matrix = checks.array("map_covariance", self.map_covariance)  # type: ignore[arg-type]
        size = 2 * self.map.dim + 1
        if matrix.shape != (size, size):
            raise InputError(f"map_covariance must be {size} by {size}: shift, scale, rotation")
        if (matrix.diagonal() >= 0).all():
            correlation = _standardised(matrix)[1]
            if (
                np.allclose(correlation, correlation.T)
                and np.linalg.eigvalsh(correlation)[0] > -1e-6
            ):
                return matrix
        raise InputError("map_covariance must be symmetric, with no negative variance")


def _standardised(covariance: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Standard errors and correlations, since metres, ratios and degrees cannot be compared."""
    sizes = np.sqrt(covariance.diagonal())
    units = np.where(sizes > 0, sizes, 1.0)
    return sizes, covariance / np.outer(units, units)
