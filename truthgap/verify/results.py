"""The outcome of a run, and its tables."""

from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from truthgap.model import Result, Table
from truthgap.verify.evidence import NEAR, THRESHOLD, Comparison, Figure, Verdict


@dataclass(frozen=True, repr=False)
class ClaimResult(Result):
    """A claim's verdict and all the evidence for it. Deviations are shares: 0.01 is 1%.

    `passed` says that the verdict and the figures are the documented ones. A verdict on a user's
    scenario is a finding, and always passes.
    """

    id: str
    group: str
    verdict: Verdict
    documented: Verdict
    passed: bool
    statement: str
    domain: str
    tolerance: str
    depends_on_scenario: bool
    largest_deviation: float
    largest_deviation_at: str
    largest_deviation_in_se: float | None
    smallest_visible_deviation: float | None
    comparisons: tuple[Comparison, ...]
    figures: tuple[Figure, ...]
    notes: tuple[str, ...]

    @property
    def simulated_checks(self) -> int:
        return sum(c.se > 0 for c in self.comparisons) + sum(f.se > 0 for f in self.figures)

    def problems(self) -> list[str]:
        """What differs from the documentation."""
        if self.passed:
            return []
        lines = [
            f"{self.id}: {f.name} is {f.value:.7g}, not {f.expected:.7g} +/- {f.tolerance:.2g}."
            for f in self.figures
            if not f.matches
        ]
        if self.verdict != self.documented:
            lines.insert(0, f"{self.id}: the verdict is {self.verdict}, not {self.documented}.")
        return lines

    def tables(self) -> list[Table]:
        about = [self.statement, f"Domain: {self.domain}", f"Tolerance: {self.tolerance}"]
        tables = [
            Table(f"{self.id}: {self.verdict}", (), (), (*about, *self.notes)),
            Table(
                "",
                ("comparison", "observed", "", "predicted", "se", "miss", "verdict"),
                [_comparison_row(comparison) for comparison in self.comparisons],
            ),
        ]
        if self.figures:
            rows = [
                (f.name, f"{f.value:.7g}", f"{f.expected:.7g}", f"{f.tolerance:.2g}", f.matches)
                for f in self.figures
            ]
            tables.append(Table("", ("figure", "value", "expected", "tolerance", "matches"), rows))
        return tables


@dataclass(frozen=True, repr=False)
class Verification(Result):
    """The verdicts of one run. Index it by a claim's id for that claim's evidence."""

    claims: tuple[ClaimResult, ...]
    passed: bool
    assumptions: Literal["paper", "scenario"]
    trials: int
    seed: int
    simulated_checks: int
    false_alarm_rate: float
    notes: tuple[str, ...]

    def __getitem__(self, claim_id: str) -> ClaimResult:
        return {claim.id: claim for claim in self.claims}[claim_id]

    def tables(self) -> list[Table]:
        own = self.assumptions == "scenario"
        columns = ("claim", "verdict", "worst miss", "in se", "at", "on paper" if own else "sees")
        tables = [
            Table(
                f"{group}, in your scenario" if own else group,
                columns,
                [self._row(claim) for claim in members],
            )
            for group, members in groupby(self.claims, key=lambda claim: claim.group)
        ]
        return [*tables, Table("", (), (), self._summary())]

    def _row(self, claim: ClaimResult) -> tuple[str, ...]:
        where = claim.largest_deviation_at if claim.largest_deviation else "-"
        visible = claim.smallest_visible_deviation
        last = "-" if visible is None else _percent(visible)
        if self.assumptions == "scenario":
            where = where if claim.depends_on_scenario else "(in any scenario)"
            last = claim.documented
        verdict = claim.verdict if claim.passed else f"{claim.verdict} (!)"
        z = claim.largest_deviation_in_se
        in_se = "-" if z is None else f"{z:.1f}" if z < 100 else ">99"
        return claim.id, verdict, _percent(claim.largest_deviation, sign="+"), in_se, where, last

    def _summary(self) -> list[str]:
        lines = [
            f"holds: within {THRESHOLD:g} standard errors (se) plus any stated tolerance. "
            f"approximate: within {NEAR:.0%}.",
            f"{self.simulated_checks} simulated checks, {self.trials:,} trials a case, "
            f"seed {self.seed}; the chance of any false alarm is {self.false_alarm_rate:.0e}.",
        ]
        if self.assumptions == "paper":
            lines.insert(1, "sees: the smallest miss that the claim's simulations would show.")
            if self.passed:
                lines.append("Every verdict and figure is as documented.")
        else:
            lines += self.notes
            lines += [f"{claim.id}: {note}" for claim in self.claims for note in claim.notes]
        return lines + [problem for claim in self.claims for problem in claim.problems()]


def _comparison_row(c: Comparison) -> tuple[str, ...]:
    se = f"{c.se:.2g}" if c.se else "exact"
    miss = _percent(c.deviation, sign="+")
    return c.name, f"{c.observed:.6g}", c.relation, f"{c.predicted:.6g}", se, miss, c.verdict


def _percent(share: float, sign: str = "") -> str:
    percent = 100 * share
    if abs(percent) < 1e-7:
        return "0"
    return f"{percent:{sign}{'.0f' if abs(percent) >= 10 else '.2g'}}%"
