"""An error model for outliers and multipath."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from truthgap.model import checks
from truthgap.model.distribution import Distribution, Part
from truthgap.model.errors import InputError

MOST_COMPONENTS = 100


@dataclass(frozen=True, init=False)
class Mixture(Distribution):
    """Each draw comes from one of `components`, with probabilities `weights` (default: even)."""

    components: tuple[Distribution, ...]
    weights: tuple[float, ...]
    dim: int

    def __init__(
        self, components: Sequence[Distribution], weights: ArrayLike | None = None
    ) -> None:
        if not isinstance(components, Sequence) or not all(
            isinstance(component, Distribution) for component in components
        ):
            raise InputError(f"components must be a list of error models, not {components!r}")
        count = checks.integer("the number of components", len(components), 1, MOST_COMPONENTS)
        if len(dims := {component.dim for component in components}) > 1:
            raise InputError(f"mismatched dimensions: the components have {sorted(dims)}")
        shares = np.full(count, 1 / count) if weights is None else checks.array("weights", weights)
        if shares.shape != (count,) or shares.min() < 0 or abs(shares.sum() - 1) > 1e-6:
            raise InputError(
                f"weights must be {count} shares, one for each component, that add up to 1; "
                f"got {shares.tolist()}"
            )
        vars(self).update(
            components=tuple(components), weights=tuple(shares.tolist()), dim=dims.pop()
        )

    def parts(self) -> tuple[Part, ...]:
        total = math.fsum(self.weights)
        return tuple(
            replace(part, weight=part.weight * weight / total)
            for component, weight in zip(self.components, self.weights, strict=True)
            for part in component.parts()
            if weight
        )

    def scaled(self, factor: float) -> "Mixture":
        return Mixture([component.scaled(factor) for component in self.components], self.weights)

    def describe(self) -> dict[str, Any]:
        components = [component.describe() for component in self.components]
        return {"model": "mixture", "weights": list(self.weights), "components": components}
