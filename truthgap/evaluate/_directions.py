"""A map shift of known length: its likely direction, and those that would change the score most."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from truthgap.evaluate._log import Log
from truthgap.evaluate._noise import lengths
from truthgap.model import FloatArray, InputError, MapError, Statistic, TruthError

_TURNS, _ENOUGH_ROWS = 13, 4096


def shifted(
    log: Log,
    truth: TruthError,
    length: float,
    max_bias: float | None,
    statistics: Sequence[Statistic],
) -> list[TruthError]:
    """The truth shifted along the mean error, and then in each statistic's best and worst way."""
    errors = log.blurred(truth)[0]
    mean = errors.mean(axis=0)
    offset = math.hypot(*mean)
    along = mean / offset if offset else np.eye(log.dim)[0]
    shifts = [length * along]
    widest = math.pi if max_bias is None else _widest(log, errors, length, max_bias)
    if log.intervals:
        ways = length * _cone(along, widest)
        some = errors[:: len(errors) // _ENOUGH_ROWS + 1]
        left = np.sort(lengths(some - ways[:, np.newaxis]))
        figures = np.array([statistic.of_sorted(left) for statistic in statistics])
        shifts += [ways[k] for k in {*figures.argmin(axis=1), *figures.argmax(axis=1)} if k]
    known = (truth.map or MapError(dim=log.dim)).describe()
    return [replace(truth, map=MapError(**known | {"shift": shift})) for shift in shifts]


def _widest(log: Log, errors: FloatArray, length: float, max_bias: float) -> float:
    """The angle from the mean error past which the system's own bias would exceed its bound."""
    offset = math.hypot(*errors.mean(axis=0))
    dependence = replace(log, intervals=True).dependence
    assert dependence is not None
    spreads = [dependence.spread(axis) for axis in errors.T]
    slack = max_bias + math.hypot(*(s.se * s.reach(log.confidence) for s in spreads))
    # Twice the sampling margin, so that chance alone does not refuse honest data.
    if abs(offset - length) > 2 * slack - max_bias + 1e-9 * length:
        raise InputError(
            f"the mean error is {offset:.4g} long, which a shift of {length:g} and a bias of at "
            f"most {max_bias:g} cannot give; check the shift's length or raise the most bias"
        )
    cosine = (offset**2 + length**2 - slack**2) / (2 * offset * length) if offset else -1.0
    return math.acos(min(max(cosine, -1), 1))


def _cone(along: FloatArray, widest: float) -> FloatArray:
    """Unit vectors up to an angle from `along`, which comes first."""
    if len(along) == 1:
        return np.array([along, -along] if widest == math.pi else [along])
    across = np.linalg.svd(along[np.newaxis])[2][1:]
    around = np.linspace(0, 2 * math.pi, 2 if len(along) == 2 else 12, endpoint=False)
    sides = np.column_stack([np.cos(around), np.sin(around)])[:, : len(across)] @ across
    angles = np.linspace(0, widest, _TURNS)[1:, np.newaxis, np.newaxis]
    return np.vstack([along, *(np.cos(angles) * along + np.sin(angles) * sides)])
