"""Where the true positions lie. It matters only when the map is scaled or rotated."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from truthgap.model import checks
from truthgap.model.distribution import Part
from truthgap.model.empirical import Empirical
from truthgap.model.gaussian import Gaussian


class Site(ABC):
    """The distribution of the true positions. Make one with `rectangle`, `gaussian` or `points`."""

    dim: int

    @abstractmethod
    def parts(self) -> tuple[Part, ...]: ...

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The table that stands for this site in a scenario file."""

    @staticmethod
    def rectangle(*sides: float) -> "Site":
        """Uniform over a line, rectangle or box with one corner at the origin."""
        dim = checks.dimension(None, rectangle=sides)
        return Rectangle(checks.sizes("rectangle", sides, dim), dim)

    @staticmethod
    def gaussian(
        sigma: ArrayLike,
        *,
        center: ArrayLike | None = None,
        rho: float = 0.0,
        dim: int | None = None,
    ) -> "Site":
        """Normal about `center`, the origin by default."""
        dim = checks.dimension(dim, sigma=sigma)
        center = checks.vector("center", center, dim)
        return Cloud(Gaussian(sigma, bias=center, rho=rho, dim=dim), dim)

    @staticmethod
    def points(points: ArrayLike) -> "Site":
        """The given positions, one to a row, all visited equally often."""
        positions = Empirical(checks.rows("points", points))
        return Points(positions, positions.dim)


@dataclass(frozen=True)
class Rectangle(Site):
    sides: tuple[float, ...]
    dim: int

    def parts(self) -> tuple[Part, ...]:
        return (Part(1.0, np.zeros((1, self.dim)), np.diag(self.sides), uniform=True),)

    def describe(self) -> dict[str, Any]:
        return {"rectangle": list(self.sides)}


@dataclass(frozen=True)
class Cloud(Site):
    positions: Gaussian
    dim: int

    def parts(self) -> tuple[Part, ...]:
        return self.positions.parts()

    def describe(self) -> dict[str, Any]:
        table = self.positions.describe()
        return {"center": table.pop("bias"), **table}


@dataclass(frozen=True)
class Points(Site):
    positions: Empirical
    dim: int

    def parts(self) -> tuple[Part, ...]:
        return self.positions.parts()

    def describe(self) -> dict[str, Any]:
        return {"points": self.positions.vectors.tolist()}
