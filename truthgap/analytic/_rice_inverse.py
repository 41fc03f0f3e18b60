"""The sigma at which a statistic of Rice(v, sigma) equals u, for many cases at once.

sigma/v depends on the excess e = (u - v)/v alone, so it is tabulated once for each statistic. Not
against e, though: with z the normal quantile, e starts as z r + r^2/2 in r = sigma/v, which has a
square root for its inverse, and below the median it dips to a minimum before it rises. Both go
with the roots w of `w^2 - 2 d w = e`, where -d^2 is the floor of that parabola or of the dip. r is
a smooth function of w, through the dip too, and each positive root is one solution.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from truthgap.analytic import rice
from truthgap.model import FloatArray, Statistic

_ORDER, _STEP = 8, 1 / 384
_T = _STEP * np.arange(1, 1100)
_R = np.expm1(_T + _T**4)  # evenly spaced at first, then ever wider, up to 1e30
_SHALLOW = -1e-4  # above this z the parabola gives the dip's floor better than a search can
_NEGLIGIBLE = 1e-20  # a v this far below u changes no digit of sigma


def sigmas(statistic: Statistic, u: FloatArray, v: FloatArray) -> FloatArray:
    """The solutions along a new first axis, smallest first, and NaN in place of a missing one."""
    if statistic.kind == "rms":
        return (np.sqrt(np.where(u > v, u - v, np.nan)) * np.sqrt((u + v) / 2))[np.newaxis]
    table = _table(statistic.name)
    v = np.where(u > 0, np.maximum(v, _NEGLIGIBLE * u), np.nan)
    with np.errstate(invalid="ignore"):
        w = table.roots((u - v) / v)[0 if table.d > 0 else 1 :]
    w = np.where(w > 0, w, np.nan)
    return v * w * (1 + w) * table.slope(np.log1p(w))


def lowest(
    curve: Callable[[FloatArray], FloatArray], low: float, high: float, *, rounds: int
) -> tuple[float, float]:
    """Where a vectorised curve is lowest, and its value there. A round narrows it eight times."""
    for _ in range(rounds):
        grid = np.linspace(low, high, 17)
        values = curve(grid)
        best = int(values.argmin())
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, 16)]
    return float(grid[best]), float(values[best])


class _Table:
    """log(r / (w (1 + w))) against log(1 + w), which is bounded, as a piecewise polynomial."""

    def __init__(self, name: str) -> None:
        def excess(r: FloatArray) -> FloatArray:
            return np.asarray(rice.statistic(name, 1.0, r) - 1)

        statistic = Statistic.parse(name)
        z = NormalDist().inv_cdf(statistic.level) if statistic.kind == "quantile" else 0.0
        dip, self.d = -z, -z / math.sqrt(2)
        if z < _SHALLOW:
            dip, floor = lowest(excess, 0, min(-2 * z, 2), rounds=10)
            self.d = math.sqrt(-floor)
        # Rounding swamps w at the very bottom of the dip.
        r = _R[np.abs(_R - dip) > 0.4 * _STEP]
        falling, rising = self.roots(excess(r))
        w = np.where(r < dip, falling, rising)
        first = 2 * self.d / -z if z else math.sqrt(2)
        self._x = np.r_[0, np.log1p(w)]
        y = np.log(np.r_[first, r / (w * (1 + w))])

        # Newton's divided differences, over the nodes around each interval.
        start = np.clip(np.arange(len(y)) - _ORDER // 2 + 1, 0, len(y) - _ORDER)
        around = start + np.arange(_ORDER)[:, np.newaxis]
        self._nodes, self._terms = self._x[around], y[around]
        for k in range(1, _ORDER):
            steps = self._nodes[k:] - self._nodes[:-k]
            self._terms[k:] = np.diff(self._terms[k - 1 :], axis=0) / steps

    def roots(self, excess: FloatArray) -> FloatArray:
        """Both w, smallest first, without cancellation."""
        far = self.d + np.copysign(np.sqrt(self.d**2 + excess), self.d)
        near = np.where(self.d**2 + excess > 0, -excess / far, np.nan)
        return np.stack([near, far] if math.copysign(1, self.d) > 0 else [far, near])

    def slope(self, x: FloatArray) -> FloatArray:
        piece = np.searchsorted(self._x, x, side="right") - 1
        total = np.zeros_like(x)
        for nodes, terms in zip(self._nodes[::-1], self._terms[::-1], strict=True):
            total *= x - nodes.take(piece)
            total += terms.take(piece)
        return np.exp(total)


_table = lru_cache(maxsize=256)(_Table)
