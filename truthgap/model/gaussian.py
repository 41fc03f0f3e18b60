"""The Gaussian error model."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from truthgap.model import checks
from truthgap.model.checks import FloatArray
from truthgap.model.distribution import Distribution, Part, square_root
from truthgap.model.errors import InputError
from truthgap.model.statistics import Statistic


@dataclass(frozen=True, init=False)
class Gaussian(Distribution):
    """A normal error: `sigma` for each axis, mean `bias`, and correlation `rho` between X and Y.

    One number for `sigma` gives a round error in `dim` dimensions, 2 by default.
    """

    sigma: tuple[float, ...]
    bias: tuple[float, ...]
    rho: float
    dim: int

    def __init__(
        self,
        sigma: ArrayLike,
        *,
        bias: ArrayLike | None = None,
        rho: float = 0.0,
        dim: int | None = None,
    ) -> None:
        dim = checks.dimension(dim, sigma=sigma)
        rho = checks.number("rho", rho, -1, 1)
        if rho and dim == 1:
            raise InputError("rho correlates X with Y, so it needs 2 or 3 dimensions")
        sigma, bias = checks.sizes("sigma", sigma, dim), checks.vector("bias", bias, dim)
        vars(self).update(sigma=sigma, bias=bias, rho=rho, dim=dim)

    @classmethod
    def from_statistic(cls, statistic: str, value: float, *, dim: int = 2) -> "Gaussian":
        """The round, centred Gaussian whose norm has this mean, rms or quantile."""
        wanted, dim = Statistic.parse(statistic), checks.dimension(dim)
        return cls(checks.number(statistic, value, 0) / _of_standard_norm(wanted, dim), dim=dim)

    @property
    def factor(self) -> FloatArray:
        """The matrix that turns standard normals into this error, less its bias."""
        return square_root(self.sigma, self.rho)

    @property
    def covariance(self) -> FloatArray:
        matrix = np.diag(np.square(self.sigma))
        if self.rho:
            matrix[0, 1] = matrix[1, 0] = self.rho * self.sigma[0] * self.sigma[1]
        return matrix

    def parts(self) -> tuple[Part, ...]:
        return (Part(1.0, np.array([self.bias]), self.factor),)

    def scaled(self, factor: float) -> "Gaussian":
        sigma, bias = ([factor * x for x in vector] for vector in (self.sigma, self.bias))
        return Gaussian(sigma, bias=bias, rho=self.rho, dim=self.dim)

    def describe(self) -> dict[str, Any]:
        return {"sigma": list(self.sigma), "bias": list(self.bias), "rho": self.rho}


def _of_standard_norm(statistic: Statistic, dim: int) -> float:
    """A statistic of the chi distribution."""
    if statistic.kind == "mean":
        return math.sqrt(2) * math.gamma((dim + 1) / 2) / math.gamma(dim / 2)
    if statistic.kind == "rms":
        return math.sqrt(dim)
    if statistic.kind == "within":
        raise InputError(f"{statistic.name} is a share; give a size as mean, rms or a quantile")
    from scipy.special import gammaincinv

    return math.sqrt(2 * gammaincinv(dim / 2, statistic.level))
