"""What results are made of: estimates, and plain tables that describe them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import TypeVar

from truthgap.model.exceptions import InputError
from truthgap.model.statistics import Statistic

CONFIDENCE = 0.95  # of every interval, unless the caller asks for another
NOT_ASKED = "intervals were not asked for"
_NEARLY_ONE = 1e-4  # Five digits show next to nothing of a smaller distance from 1.
_ROUNDING = 1e-14  # A sum of shares can miss 1 by this much.

T = TypeVar("T", covariant=True)


def normal_critical_value(confidence: float) -> float:
    """Return the half width of a normal confidence interval, in standard errors.

    Parameters
    ----------
    confidence : float
        The two-sided confidence level, as a share.

    Returns
    -------
    float

    Examples
    --------
    >>> round(normal_critical_value(0.95), 2)
    1.96
    """
    return NormalDist().inv_cdf((1 + confidence) / 2)


@dataclass(frozen=True)
class Estimate:
    """A value with its confidence interval, which is 95% unless another level was asked for.

    Attributes
    ----------
    value : float or None
        The point estimate. None if it is undefined, or if the data only bound it.
    low, high : float
        The confidence limits. A limit that the data cannot give is infinite.
    se : float or None
        The standard error, where one exists.
    reason : str or None
        Why the value or a limit is missing, or why the value says little.

    Examples
    --------
    >>> estimate = Estimate.normal(3.14159, se=0.01)
    >>> print(estimate)
    3.142 [3.122, 3.161]
    >>> estimate.high < 3.2
    True
    """

    value: float | None
    low: float = -math.inf
    high: float = math.inf
    se: float | None = None
    reason: str | None = None

    @classmethod
    def normal(cls, value: float, se: float, confidence: float = CONFIDENCE) -> "Estimate":
        """Return the estimate whose sampling distribution is normal, with standard error `se`."""
        return cls.symmetric(value, se, normal_critical_value(confidence))

    @classmethod
    def symmetric(cls, value: float, se: float, critical_value: float) -> "Estimate":
        """Return the estimate with limits `critical_value` standard errors to either side."""
        value, se = float(value), float(se)
        return cls(value, value - critical_value * se, value + critical_value * se, se)

    @classmethod
    def share(cls, count: float, total: float, confidence: float = CONFIDENCE) -> "Estimate":
        """Estimate a proportion, with Wilson's score interval, which holds near 0 and 1 too.

        Parameters
        ----------
        count : float
            The number of successes.
        total : float
            The number of independent trials, or their effective sample size.
        confidence : float, default 0.95
            The interval's confidence level.

        Returns
        -------
        Estimate

        References
        ----------
        Wilson (1927), "Probable inference, the law of succession, and statistical inference",
        Journal of the American Statistical Association 22, 209-212.

        Examples
        --------
        >>> print(Estimate.share(3, 20))
        0.150 [0.052, 0.360]
        """
        value = float(count / total)
        weight = normal_critical_value(confidence) ** 2 / float(total)  # z^2 / n
        centre = (value + weight / 2) / (1 + weight)
        half_width = math.sqrt(weight * value * (1 - value) + weight**2 / 4) / (1 + weight)
        # At 0 and 1 the formula gives these same limits, but only up to rounding.
        low = centre - half_width if value > 0 else 0.0
        high = centre + half_width if value < 1 else 1.0
        return cls(value, low, high, math.sqrt(value * (1 - value) / total))

    def map(self, function: Callable[[float], float], *, slope: float | None = None) -> "Estimate":
        """Return the estimate of a monotone function of this quantity.

        Parameters
        ----------
        function : callable
            Rises or falls throughout the interval. It is applied to the value and both limits.
        slope : float, optional
            Its derivative at the value, which carries the standard error over.

        Returns
        -------
        Estimate

        Examples
        --------
        >>> print(Estimate(0.5, 0.4, 0.6).map(lambda share: 100 * (1 - share)))
        50 [40, 60]
        """
        value = None if self.value is None else function(self.value)
        se = None if self.se is None or slope is None else abs(slope) * self.se
        if math.isinf(self.low) and math.isinf(self.high):
            return Estimate(value, se=se, reason=self.reason)
        low, high = sorted([function(self.low), function(self.high)])
        return Estimate(value, low, high, se, self.reason)

    def sqrt(self) -> "Estimate":
        """Return the estimate of the root, as of a mean square. A limit below 0 becomes 0."""
        slope = 0.5 / math.sqrt(self.value) if self.value else 0.0
        return self.map(lambda square: math.sqrt(max(square, 0)), slope=slope)

    def __str__(self) -> str:
        if self.value is None:
            bounded = math.isfinite(self.high)
            return f"unresolved [{self.low:.3g}, {self.high:.3g}]" if bounded else "undefined"
        if math.isinf(self.low) and math.isinf(self.high):
            return format_number(self.value)
        # The distance to the nearer limit, unless the value lies on that limit.
        margin = min(self.high - self.value, self.value - self.low)
        if margin == 0:
            margin = self.high - self.low
        spec = _number_format(self.value, margin)
        return f"{self.value:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"


def format_number(value: float, digits: int = 5) -> str:
    """Write a number to so many digits, or to more where a share just under 1 would read as 1.

    Examples
    --------
    >>> format_number(1.23456789), format_number(0.99999986), format_number(1.4e-7)
    ('1.2346', '0.99999986', '1.4e-07')
    """
    if _ROUNDING < 1 - value < _NEARLY_ONE:  # Show three digits of what it lacks.
        digits = max(digits, 2 - math.floor(math.log10(1 - value)))
    return f"{value:.{digits}g}"


def _number_format(value: float, margin: float) -> str:
    """Return the format that shows `value` down to the second significant digit of `margin`."""
    if not 0 < margin < math.inf:
        return ".5g"
    decimals = 1 - math.floor(math.log10(margin))
    if 0 <= 1 - abs(value) < _NEARLY_ONE:
        return f".{min(max(decimals, 0), 16)}f"
    # Beyond these, an exponent is easier to read than a run of zeros.
    if -5 <= decimals <= (15 if abs(value) >= 0.01 else 8):
        return f"z.{max(decimals, 0)}f"
    exponent = math.floor(math.log10(max(abs(value), margin)))
    return f".{min(decimals + exponent, 15)}e"  # A float has no more digits.


class ByStatistic(Mapping[str, T]):
    """A read-only mapping from statistics' names, in which any spelling of a name finds it.

    Parameters
    ----------
    values : mapping
        The entries, each under its statistic's standard name.

    Examples
    --------
    >>> ByStatistic({"median": 1.5, "p95": 4.0})["p50"]
    1.5
    """

    def __init__(self, values: Mapping[str, T]) -> None:
        self._by_name = dict(values)

    def __getitem__(self, name: str) -> T:
        if name in self._by_name:
            return self._by_name[name]
        try:
            return self._by_name[Statistic.parse(name).name]
        except (InputError, KeyError):
            known = ", ".join(self)
            raise KeyError(f"{name} is not among {known}; ask for it with statistics=") from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def __repr__(self) -> str:
        return repr(self._by_name)


def reasons_in(columns: Iterable[Mapping[str, Estimate]]) -> list[str]:
    """Return a note for each distinct reason that these estimates give."""
    reasons = (estimate.reason for column in columns for estimate in column.values())
    return [f"Note: {reason}." for reason in dict.fromkeys(reasons) if reason]


@dataclass(frozen=True)
class Table:
    """A table for people to read, which `truthgap.report` turns into text, Markdown or HTML.

    Parameters
    ----------
    title : str
        The heading. It may be empty.
    columns : sequence of str
        The columns' names.
    rows : sequence of sequences
        The cells of each row: text, numbers, estimates or None.
    notes : sequence of str, optional
        Sentences to show below the table.

    Examples
    --------
    >>> print(Table("Errors", ["statistic", "value"], [["mean", 1.5], ["p95", None]]))
    Errors
    statistic  value
    mean       1.5
    p95        -
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    notes: Sequence[str] = ()

    def text_rows(self) -> list[list[str]]:
        """Return the rows with every cell as text."""
        return [[_format_cell(cell) for cell in row] for row in self.rows]

    def __str__(self) -> str:
        grid = [list(self.columns), *self.text_rows()] if self.rows else []
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in grid]
        return "\n".join(filter(None, [self.title, *lines, *self.notes]))


class Result(ABC):
    """The base class of every result, which prints as its tables.

    Subclasses are frozen dataclasses with `repr=False`. Their public fields are their JSON keys.
    """

    @abstractmethod
    def tables(self) -> list[Table]:
        """Return the tables that show this result to a reader."""

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self.tables()))


def _format_cell(cell: object) -> str:
    if cell is None:
        return "-"
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, int):
        return f"{cell:,}"
    return format_number(cell) if isinstance(cell, float) else str(cell)
