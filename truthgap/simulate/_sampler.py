"""A scenario in the form that kernels take."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from truthgap._jit import labels
from truthgap.model import FloatArray, IntArray, Part, Scenario, checks
from truthgap.simulate._random import Word

REAL, MARKING, MAP = labels(3)
OFFSET = 3  # the last column of an affine form
# Flags of a source: it has noise, heavy tails, more than one centre to choose from.
NOISY, HEAVY, PICKS = 1, 2, 4


class Sampler(NamedTuple):
    """A seeded scenario as plain arrays, padded to three dimensions.

    Source s has the parts `first_part[s]:first_part[s + 1]`, and part p likewise its centres.
    Its error is the affine `forms[s]` of its rows in a block. That step is left to whatever reads
    the block, where it costs nothing beside the square roots.
    """

    seed: Word
    dim: int
    correlation: float
    uniform_site: bool
    flags: tuple[int, ...]
    forms: FloatArray
    first_part: IntArray
    first_centre: IntArray
    weights: FloatArray
    tails: FloatArray
    factors: FloatArray
    centres: FloatArray

    @classmethod
    def of(cls, scenario: Scenario, seed: int) -> "Sampler":
        sources: Sequence[Sequence[Part]] = (
            scenario.real.parts(),
            scenario.marking_parts(),
            scenario.map_parts(),
        )
        parts, dim = [part for source in sources for part in source], scenario.dim
        first_centre = np.cumsum([0] + [len(part.centres) for part in parts], dtype=np.int64)
        factors, centres = np.zeros((len(parts), 3, 3)), np.zeros((first_centre[-1], 3))
        factors[:, :dim, :dim] = [part.factor for part in parts]
        centres[:, :dim] = np.concatenate([part.centres for part in parts])
        first_part = np.cumsum([0, *map(len, sources)], dtype=np.int64)
        flags, forms = tuple(map(_flags, sources)), np.zeros((3, 3, 4))
        for form, flag, first in zip(forms, flags, first_part, strict=False):
            if flag & PICKS:  # each trial has its own form, which `_mix` applies
                form[:dim, :dim] = np.eye(dim)
            else:
                form[:, :OFFSET], form[:, OFFSET] = factors[first], centres[first_centre[first]]
        return cls(
            seed=Word(checks.seed(seed)),
            dim=dim,
            correlation=scenario.marking_correlation,
            uniform_site=parts[-1].uniform,
            flags=flags,
            forms=forms,
            first_part=first_part,
            first_centre=first_centre,
            weights=np.array([part.weight for part in parts]),
            tails=np.array([1 / part.df for part in parts]),
            factors=factors,
            centres=centres,
        )


def _flags(parts: Sequence[Part]) -> int:
    return (
        NOISY * any(part.factor.any() for part in parts)
        | HEAVY * any(part.df < math.inf for part in parts)
        | PICKS * (sum(len(part.centres) for part in parts) > 1)
    )
