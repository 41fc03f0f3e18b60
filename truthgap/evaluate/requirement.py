"""A requirement such as `real.p95<=5`, and its verdict from an interval."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from truthgap.model import Estimate, InputError, Statistic

_FORM = re.compile(
    r"(?:(real|validation)\.)?([^<>]+)([<>])=?((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)(%?)"
)


@dataclass(frozen=True)
class Requirement:
    """It passes if the whole interval meets the limit, and fails if none of it does."""

    error: str
    statistic: Statistic
    at_most: bool
    limit: float
    verdict: Literal["pass", "fail", "undecided"] = "undecided"
    figure: Estimate | None = None

    @classmethod
    def parse(cls, text: str, *, error: str | None = None) -> "Requirement":
        """`error` is the one meant if the text names none."""
        match = _FORM.fullmatch("".join(str(text).lower().split()))
        if not match or not (match[1] or error):
            raise InputError(
                f"cannot read the requirement {text!r}: write real.p95<=5, validation.mean<=2 "
                "or real.within:3>=0.9"
            )
        statistic, limit = Statistic.parse(match[2]), float(match[4]) / (100 if match[5] else 1)
        if limit > 1 if statistic.kind == "within" else match[5]:
            raise InputError(f"{text}: within:R takes a share (0.9 or 90%), and others a length")
        return cls(match[1] or str(error), statistic, match[3] == "<", limit)

    def judged(self, figure: Estimate) -> "Requirement":
        under, over = figure.high <= self.limit, figure.low >= self.limit
        passes, fails = (under, over) if self.at_most else (over, under)
        verdict: Literal["pass", "fail", "undecided"] = (
            "pass" if passes else "fail" if fails else "undecided"
        )
        return replace(self, verdict=verdict, figure=figure)

    def __str__(self) -> str:
        return f"{self.error}.{self.statistic.name} {'<=' if self.at_most else '>='} {self.limit:g}"
