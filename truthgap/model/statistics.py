"""The statistics that summarize errors: their names, and their values on a sample."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from truthgap.model.checks import FloatArray
from truthgap.model.exceptions import InputError

DEFAULT_STATISTICS = ("mean", "median", "p95")
MAX_STATISTICS = 1000  # in one call; a bound on the work, with room for every percentile

_NUMBER = r"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)"


@dataclass(frozen=True)
class Statistic:
    """A summary of error lengths: `mean`, `rms`, `median`, `pNN`, `within:R` or `beyond:R`.

    Make one from its name, with `parse`.

    Attributes
    ----------
    name : str
        The standard spelling, which is its key in every result.
    kind : {"mean", "rms", "quantile", "within", "beyond"}
        What is computed. `within` is the share of errors up to `radius`, and `beyond` the rest.
    level : float
        A quantile's level, between 0 and 1. NaN for the other kinds.
    radius : float
        The R of `within:R` or `beyond:R`. NaN for the other kinds.
    """

    name: str
    kind: Literal["mean", "rms", "quantile", "within", "beyond"]
    # The name settles these two. They are left out of comparisons, as NaN equals nothing.
    level: float = field(default=math.nan, compare=False)
    radius: float = field(default=math.nan, compare=False)

    @classmethod
    def parse(cls, name: "str | Statistic") -> "Statistic":
        """Return the statistic that a name stands for.

        Parameters
        ----------
        name : str or Statistic
            `mean`, `rms`, `median`, a percentile such as `p99.9`, or a share such as `within:2`
            or `beyond:10`, in upper or lower case. A Statistic is returned as it is.

        Returns
        -------
        Statistic

        Examples
        --------
        >>> Statistic.parse("P50").name
        'median'
        >>> Statistic.parse("p99.9").level
        0.999
        """
        if isinstance(name, Statistic):
            return name
        text = str(name).strip().lower()
        if text in ("mean", "rms"):
            return cls(text, "mean" if text == "mean" else "rms")
        if text == "median":
            return cls.quantile(0.5)
        percentile = re.fullmatch("p" + _NUMBER, text)
        if percentile and 0 < float(percentile[1]) < 100:
            # In decimal, so that p99.9 has the level 0.999 and not 0.9990000000000001.
            return cls.quantile(float(Decimal(percentile[1]) / 100))
        share = re.fullmatch(r"(within|beyond):\s*" + _NUMBER, text)
        if share:
            radius = float(share[2])
            standard = f"{share[1]}:{np.format_float_positional(radius, trim='-')}"
            return cls(standard, "within" if share[1] == "within" else "beyond", radius=radius)
        raise InputError(
            f"unknown statistic {name!r}: use mean, median, rms, pNN with NN between 0 and 100 "
            "(p95, p99.9), within:R (the share of errors up to R) or beyond:R (the share over R)"
        )

    @classmethod
    def quantile(cls, level: float) -> "Statistic":
        """Return the quantile at `level`, which lies between 0 and 1."""
        if not 0 < level < 1:
            raise InputError(f"a quantile's level must lie between 0 and 1, not {level}")
        percent = (Decimal(str(float(level))) * 100).normalize()
        return cls("median" if level == 0.5 else f"p{percent:f}", "quantile", float(level))

    @classmethod
    def parse_all(
        cls, names: "str | Statistic | Iterable[str | Statistic]"
    ) -> "tuple[Statistic, ...]":
        """Parse a list of names, or one text with commas. Keep the order, and drop repeats."""
        if isinstance(names, str):
            names = names.split(",")
        elif not isinstance(names, Iterable):  # one Statistic, or something that `parse` refuses
            names = [names]
        unique = {statistic.name: statistic for statistic in map(cls.parse, names)}
        if not 1 <= len(unique) <= MAX_STATISTICS:
            raise InputError(f"give 1 to {MAX_STATISTICS:,} statistics, not {len(unique):,}")
        return tuple(unique.values())

    @property
    def is_share(self) -> bool:
        """Whether this statistic is a share of the errors, and not a length."""
        return self.kind in ("within", "beyond")

    @property
    def maximum(self) -> float:
        """The largest value that this statistic can have."""
        return 1.0 if self.is_share else math.inf

    def of_sorted(self, errors: FloatArray) -> FloatArray:
        """Compute this statistic of each sample of error lengths.

        Parameters
        ----------
        errors : array of shape (..., n)
            Samples of n lengths, sorted along the last axis.

        Returns
        -------
        array of shape (...)
            Quantiles are Hazen's: the k-th smallest of n is at level (k - 0.5) / n, with straight
            lines in between.

        Examples
        --------
        >>> float(Statistic.parse("p75").of_sorted(np.array([1.0, 2.0, 3.0, 4.0])))
        3.5
        """
        count = errors.shape[-1]
        if self.kind == "quantile":
            return hazen_quantile(lambda rank: errors[..., rank], count, self.level)
        if self.kind == "within":
            return np.asarray(np.mean(errors <= self.radius, axis=-1))
        if self.kind == "beyond":
            return np.asarray(np.mean(errors > self.radius, axis=-1))
        if self.kind == "rms":
            return np.asarray(np.sqrt(np.einsum("...i,...i", errors, errors) / count))
        return np.asarray(np.einsum("...i->...", errors) / count)


def share_above(level: float) -> float:
    """Return 1 - level, subtracting in decimal so that a far tail keeps its digits.

    Examples
    --------
    >>> share_above(0.999999999), 1 - 0.999999999
    (1e-09, 9.999999717180685e-10)
    """
    return float(1 - Decimal(str(float(level))))


def hazen_quantile(
    order_statistics: Callable[[Any], FloatArray | float], count: int, levels: ArrayLike
) -> FloatArray:
    """Return Hazen's quantiles of `count` values, which `order_statistics` gives by rank from 0."""
    if isinstance(levels, float):  # On one number, Python is several times quicker than NumPy.
        position = min(max(levels * count - 0.5, 0), count - 1)
        below, above = math.floor(position), math.ceil(position)
    else:
        position = np.clip(np.multiply(levels, count) - 0.5, 0, count - 1)
        below, above = np.array([np.floor(position), np.ceil(position)], np.int64)
    low, high = order_statistics(below), order_statistics(above)
    return np.asarray(low + position % 1 * (high - low))
