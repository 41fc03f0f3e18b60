"""A requirement such as `real.p95<=5`, and its verdict from an interval."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from truthgap.model import Estimate, InputError, Statistic
from truthgap.model.results import format_number

_SYNTAX = re.compile(
    r"(?:(?P<error>real|validation)\.)?(?P<statistic>[^<>]+)(?P<side>[<>])=?"
    r"(?P<limit>(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)(?P<percent>%?)"
)
_AVAILABILITY = re.compile(r"availability>=?(?P<limit>\d+\.?\d*|\.\d+)(?P<percent>%?)")

MIN_AVAILABILITY = 0.95
"""What a requirement on the error also requires, so that silence cannot pass."""


@dataclass(frozen=True)
class Requirement:
    """A limit on a statistic. It passes if the whole interval meets it, and fails if none does.

    Attributes
    ----------
    error : str
        Which error it is about: "real" or "validation".
    statistic : Statistic
    at_most : bool
        Whether `limit` is an upper limit.
    limit : float
    verdict : {"pass", "fail", "undecided"}
    figure : Estimate or None
        The estimate by which it was judged.

    Examples
    --------
    >>> Requirement.parse("real.p95<=5").judge(Estimate(4.0, 3.5, 4.6)).verdict
    'pass'
    """

    error: str
    statistic: Statistic
    at_most: bool
    limit: float
    verdict: Literal["pass", "fail", "undecided"] = "undecided"
    figure: Estimate | None = None

    @classmethod
    def parse(cls, text: str, *, error: str | None = None) -> "Requirement":
        """Read a requirement. `error` is the one meant if the text names none."""
        match = _SYNTAX.fullmatch("".join(str(text).lower().split()))
        if not match or not (match["error"] or error):
            raise InputError(
                f"cannot read the requirement {text!r}: write real.p95<=5, validation.mean<=2, "
                "real.within:3>=0.9 or, in evaluate, availability>=90%"
            )
        statistic, limit = Statistic.parse(match["statistic"]), float(match["limit"])
        if match["percent"]:
            limit /= 100
        if (statistic.is_share and limit > 1) or (match["percent"] and not statistic.is_share):
            raise InputError(
                f"{text}: within:R takes a share (0.9 or 90%), as does beyond:R, "
                "and others a length"
            )
        return cls(match["error"] or str(error), statistic, match["side"] == "<", limit)

    def judge(self, estimate: Estimate) -> "Requirement":
        """Return this requirement with its verdict on an estimate."""
        under, over = estimate.high <= self.limit, estimate.low >= self.limit
        passes, fails = (under, over) if self.at_most else (over, under)
        if passes:
            return replace(self, verdict="pass", figure=estimate)
        return replace(self, verdict="fail" if fails else "undecided", figure=estimate)

    def __str__(self) -> str:
        side = "<=" if self.at_most else ">="
        return f"{self.error}.{self.statistic.name} {side} {format_number(self.limit, 6)}"


@dataclass(frozen=True)
class AvailabilityRequirement:
    """A lower limit on the availability, which is a fact of the log and has no interval.

    It has the attributes of a `Requirement`, so that both kinds can stand in one list.
    """

    limit: float
    verdict: Literal["pass", "fail", "undecided"] = "undecided"
    figure: Estimate | None = None
    error: str = "availability"
    statistic: None = None
    at_most: bool = False

    def judge(self, availability: float) -> "AvailabilityRequirement":
        """Return this requirement with its verdict."""
        verdict: Literal["pass", "fail"] = "pass" if availability >= self.limit else "fail"
        return replace(self, verdict=verdict, figure=Estimate(availability))

    def __str__(self) -> str:
        return f"availability >= {100 * self.limit:g}%"


def parse_requirements(
    texts: str | Iterable[str] | None,
) -> list[Requirement | AvailabilityRequirement]:
    """Read one requirement or several, of either kind."""
    if not isinstance(texts, Iterable) or isinstance(texts, str):
        texts = [] if texts is None else [texts]
    requirements: list[Requirement | AvailabilityRequirement] = []
    for text in texts:
        if match := _AVAILABILITY.fullmatch("".join(str(text).lower().split())):
            limit = float(match["limit"]) / (100 if match["percent"] else 1)
            if limit > 1:
                raise InputError(f"{text}: availability is a share, such as 0.9 or 90%")
            requirements.append(AvailabilityRequirement(limit))
        else:
            requirements.append(Requirement.parse(text))
    return requirements
