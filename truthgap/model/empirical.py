"""An error model that resamples given vectors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from truthgap.model import checks
from truthgap.model.checks import FloatArray
from truthgap.model.distribution import Distribution, Part


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Empirical(Distribution):
    """Each draw is one of the rows of `vectors`, all equally likely."""

    vectors: FloatArray
    dim: int

    def __init__(self, vectors: ArrayLike) -> None:
        own = checks.rows("vectors", vectors) + 0.0  # a copy, and with one spelling of zero
        own.flags.writeable = False
        vars(self).update(vectors=own, dim=own.shape[1])

    def parts(self) -> tuple[Part, ...]:
        return (Part(1.0, self.vectors, np.zeros((self.dim, self.dim))),)

    def scaled(self, factor: float) -> "Empirical":
        return Empirical(self.vectors * factor)

    def describe(self) -> dict[str, Any]:
        return {"model": "empirical", "vectors": self.vectors.tolist()}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Empirical) and np.array_equal(self.vectors, other.vectors)

    def __hash__(self) -> int:
        return hash(self.vectors.tobytes())

    def __repr__(self) -> str:
        return f"Empirical({len(self.vectors):,} vectors, dim={self.dim})"
