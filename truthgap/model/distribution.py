"""What every error model reduces to, so that samplers and formulas need know none by name."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from truthgap.model.checks import FloatArray


@dataclass(frozen=True, eq=False)
class Part:
    """With probability `weight`: one of `centres`, picked evenly, plus `factor @ noise`.

    The noise is standard normal; or multivariate t, if `df` is finite; or `uniform` on (0, 1)
    along each axis.
    """

    weight: float
    centres: FloatArray
    factor: FloatArray
    uniform: bool = False
    df: float = math.inf

    def mapped(self, matrix: FloatArray, offset: FloatArray) -> "Part":
        """The distribution of `matrix @ x + offset`."""
        return replace(self, centres=self.centres @ matrix.T + offset, factor=matrix @ self.factor)


class Distribution(ABC):
    """An error model: the distribution of an error vector in 1, 2 or 3 dimensions."""

    dim: int

    @abstractmethod
    def parts(self) -> tuple[Part, ...]:
        """The same distribution as a mixture of parts."""

    @abstractmethod
    def scaled(self, factor: float) -> "Distribution":
        """The same error with every vector, bias included, multiplied by `factor`."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The table that stands for this distribution in a scenario file."""


def point(centre: FloatArray) -> Part:
    """A vector that does not vary."""
    return Part(1.0, centre[np.newaxis], np.zeros((len(centre), len(centre))))


def square_root(sigma: tuple[float, ...], rho: float) -> FloatArray:
    """The symmetric root of the covariance: it turns with the axes, as Cholesky's does not."""
    root = np.diag(sigma)
    if rho and sigma[0] and sigma[1]:
        x, y = sigma[:2]
        area = x * y * math.sqrt((1 - rho) * (1 + rho))
        block = np.array([[x * x + area, rho * x * y], [rho * x * y, y * y + area]])
        root[:2, :2] = block / math.sqrt(x * x + y * y + 2 * area)
    return root
