"""The heavy-tailed error model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from truthgap.model import checks
from truthgap.model.distribution import Distribution, Part
from truthgap.model.gaussian import Gaussian

FEWEST_DF = 0.5  # below this, the largest draws overflow


@dataclass(frozen=True, init=False)
class StudentT(Distribution):
    """A multivariate t: a Gaussian of sigma `scale`, all of whose axes share one random factor.

    The smaller `df`, the heavier the tail. Only moments of an order below `df` exist.
    """

    df: float
    scale: tuple[float, ...]
    bias: tuple[float, ...]
    rho: float
    dim: int

    def __init__(
        self,
        df: float,
        scale: ArrayLike,
        *,
        bias: ArrayLike | None = None,
        rho: float = 0.0,
        dim: int | None = None,
    ) -> None:
        dim = checks.dimension(dim, scale=scale)
        core = Gaussian(checks.sizes("scale", scale, dim), bias=bias, rho=rho)
        df = checks.number("df", df, FEWEST_DF)
        vars(self).update(df=df, scale=core.sigma, bias=core.bias, rho=core.rho, dim=dim)

    def parts(self) -> tuple[Part, ...]:
        (core,) = Gaussian(self.scale, bias=self.bias, rho=self.rho).parts()
        return (replace(core, df=self.df) if any(self.scale) else core,)

    def scaled(self, factor: float) -> "StudentT":
        scale, bias = np.multiply(factor, [self.scale, self.bias])
        return StudentT(self.df, scale, bias=bias, rho=self.rho)

    def describe(self) -> dict[str, Any]:
        shape = {"scale": list(self.scale), "bias": list(self.bias), "rho": self.rho}
        return {"model": "student-t", "df": self.df, **shape}
