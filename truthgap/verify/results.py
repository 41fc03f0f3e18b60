"""What `verify.claims` returns, and the tables that it prints as."""

import math
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from truthgap.model import Result, Table
from truthgap.verify.evidence import (
    CRITICAL_VALUE,
    MAX_APPROXIMATE_MISS,
    ClaimComparison,
    PinnedValue,
    Verdict,
)

_WIDTH = 80  # of the prose, so that the narrowest usual terminal does not break its lines again
_VERDICT_WIDTH = len("inconclusive  ")

_TERMS = (
    "The real error is a system's distance from the true position. The measured error is its "
    "distance from a ground truth that has a marking error (misplaced clicks) or a map shift. p95 "
    "is the 95th percentile, and sigma the real error's standard deviation on each axis. "
    "The paper's Algorithm 1 takes a marking error out of a measured statistic, and its Algorithm "
    "2 a shift. A miss is how far a formula is off, as a share of the true value. A claim that "
    "fails is a slip in the paper, and no fault of your installation."
)
_COUNTED: dict[Verdict, tuple[str, str]] = {  # for one claim, and for several
    "holds": ("holds", "hold"),
    "approximate": ("is approximate", "are approximate"),
    "fails": ("fails", "fail"),
    "inconclusive": ("is inconclusive", "are inconclusive"),
}


@dataclass(frozen=True, repr=False)
class ClaimResult(Result):
    """A claim's verdict and all the evidence for it. Deviations are shares: 0.01 is 1%.

    Attributes
    ----------
    id : str
        The claim's name.
    group : str
        The title of the list that it belongs to.
    verdict : {"holds", "approximate", "inconclusive", "fails"}
        The verdict of its worst comparison.
    documented : {"holds", "approximate", "fails"}
        The verdict in the docs, under the claim's own assumptions.
    passed : bool
        Whether the verdict and the pinned values are the documented ones. A verdict on a user's
        scenario is a finding, and always passes.
    statement, domain, tolerance : str
        What is claimed, the cases that are tried, and how close the evidence must be.
    depends_on_scenario : bool
        Whether a user's scenario changes the evidence.
    largest_deviation : float
        The largest miss among the comparisons that have the claim's verdict. If that is
        "inconclusive", it is the miss of the noisiest one.
    largest_deviation_at : str
        The name of that comparison.
    largest_deviation_in_se : float or None
        That miss in standard errors, or None if it is 0 or exact.
    smallest_visible_deviation : float or None
        The smallest miss that a simulated comparison would show, or None if all are exact.
    comparisons : tuple of ClaimComparison
        The evidence for the verdict.
    figures : tuple of PinnedValue
        The numbers that are held to their documented values.
    notes : tuple of str
        What else the reader should know of the evidence.
    source : str
        Where the paper makes the claim. It is empty for truthgap's own checks.
    explanation : str
        What the documented verdict means, if this run confirms it. It may be empty.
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
    comparisons: tuple[ClaimComparison, ...]
    figures: tuple[PinnedValue, ...]
    notes: tuple[str, ...]
    source: str = ""
    explanation: str = ""

    @property
    def simulated_checks(self) -> int:
        """The number of comparisons and pinned values that have Monte Carlo noise."""
        comparisons = sum(comparison.se > 0 for comparison in self.comparisons)
        return comparisons + sum(pinned.se > 0 for pinned in self.figures)

    def evidence_in_words(self) -> str:
        """Return what was compared, and how it came out."""
        simulated = [comparison for comparison in self.comparisons if comparison.se]
        counts = {"simulated": len(simulated), "exact": len(self.comparisons) - len(simulated)}
        kinds = " and ".join(f"{count} {kind}" for kind, count in counts.items() if count)
        tried = f"{kinds} comparison{'s' if len(self.comparisons) > 1 else ''}"

        if self.verdict == "holds":
            visible = [each.visible for each in simulated if each.relation == "="]
            if not visible:
                return f"No miss in {tried}. {self.explanation}".strip()
            sees = f"A miss of {_format_percent(max(visible))} would show."
            return f"No miss in {tried}. {sees} {self.explanation}".strip()

        deciding = [each for each in self.comparisons if each.verdict == self.verdict]
        worst = next(
            each
            for each in deciding
            if (each.name, each.deviation) == (self.largest_deviation_at, self.largest_deviation)
            or math.isnan(each.deviation)
        )
        if self.verdict == "inconclusive":
            return (
                f"Noise leaves {len(deciding)} of {tried} open, such as {_in_words(worst)}, give "
                f"or take {worst.se:.2g}. More --trials may settle it."
            )
        if self.explanation:
            return f"{self.explanation} Checked in {tried}."
        miss = _format_percent(abs(worst.deviation))
        return f"Off by up to {miss} in {tried}. The worst is {_in_words(worst)}."

    def paragraph(self, remark: str = "") -> list[str]:
        """Return the lines that give the verdict, the claim, its source and the evidence."""
        label = f"{self.source}; --claim {self.id}" if self.source else f"--claim {self.id}"
        evidence = " ".join(filter(None, [self.evidence_in_words(), *self.notes, remark]))
        return [
            *_wrap(self.statement, self.verdict.ljust(_VERDICT_WIDTH)),
            *_wrap(evidence, " " * _VERDICT_WIDTH),
            *_wrap(f"({label})", " " * _VERDICT_WIDTH),
        ]

    def problems(self) -> list[str]:
        """Return a sentence for each thing that differs from the docs."""
        if self.passed:
            return []
        lines = []
        if self.verdict != self.documented:
            lines.append(f"{self.id}: the verdict is {self.verdict}, not {self.documented}.")
        for pinned in self.figures:
            if not pinned.matches:
                lines.append(
                    f"{self.id}: {pinned.name} is {pinned.value:.7g}, "
                    f"not {pinned.expected:.7g} +/- {pinned.tolerance:.2g}."
                )
        return lines

    def tables(self) -> list[Table]:
        """Return the claim in words, its comparisons and its pinned values."""
        about = (self.statement, f"Domain: {self.domain}", f"Tolerance: {self.tolerance}")
        tables = [
            Table(f"{self.id}: {self.verdict}", (), (), (*about, *self.notes)),
            Table(
                "",
                ("comparison", "observed", "", "predicted", "se", "miss", "sees", "verdict"),
                [_comparison_row(comparison) for comparison in self.comparisons],
            ),
        ]
        if self.figures:
            columns = ("pinned", "value", "expected", "tolerance", "matches")
            tables.append(Table("", columns, [_pinned_row(pinned) for pinned in self.figures]))
        return tables


@dataclass(frozen=True, repr=False)
class Verification(Result):
    """The verdicts of one run. Index it by a claim's id for that claim's `ClaimResult`.

    Attributes
    ----------
    claims : tuple of ClaimResult
        Each claim that was checked, in the catalogue's order.
    passed : bool
        Whether every claim passed.
    assumptions : {"paper", "scenario"}
        Whether the claims were tried under their own assumptions or in a user's scenario.
    trials : int
        The number of trials for each simulated case.
    seed : int
        The seed of the whole run.
    simulated_checks : int
        The number of comparisons and pinned values that have Monte Carlo noise.
    false_alarm_rate : float
        A bound on the chance that normal noise alone trips any of those.
    notes : tuple of str
        How the user's scenario was turned into cases.
    """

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
        """Return a paragraph for each of the paper's claims, and then a summary.

        truthgap's own checks share one line, except for any that did not pass. If no claim of the
        paper's was chosen, each has its paragraph.
        """
        of_paper = [claim for claim in self.claims if claim.source]
        own = [claim for claim in self.claims if not claim.source]
        shown = [claim for claim in self.claims if claim.source or not (claim.passed and of_paper)]

        tables = []
        for group, members in groupby(shown, key=lambda claim: claim.group):
            claims = list(members)
            tables.append(self._heading(group, is_of_paper=bool(claims[0].source)))
            tables += [_lines(claim.paragraph(self._remark(claim))) for claim in claims]

        lines = [problem for claim in self.claims for problem in claim.problems()]
        if own:
            hint = " (--details lists them)" if len(shown) < len(self.claims) else ""
            lines.append(f"truthgap's own checks: {_count_verdicts(own)}{hint}.")
        lines.append(self._summary(of_paper))
        return [*tables, _lines(lines)]

    def detailed_tables(self) -> list[Table]:
        """Return every claim's comparisons and pinned values, and the rules that judged them."""
        rules = (
            "u is a statistic of the measured (validation) error, and v the same statistic of the "
            "marking error or the length of a shift. se is a standard error, and `sees` the "
            f"smallest miss that would count: {CRITICAL_VALUE:g} se, or as rare a value of "
            "Student's t, plus any tolerance. Up to "
            f"{MAX_APPROXIMATE_MISS:.0%} beyond that is approximate. There are "
            f"{self.simulated_checks} simulated checks. Under normal noise, the chance that one "
            f"raises a false alarm is {self.false_alarm_rate:.0e}."
        )
        return [_lines(_wrap(rules)), *(table for each in self.claims for table in each.tables())]

    def _heading(self, group: str, *, is_of_paper: bool) -> Table:
        if not is_of_paper:
            return Table(group, (), ())
        where = "in your scenario" if self.assumptions == "scenario" else "for Gaussian errors"
        about = (
            'Gu, Shokry and Youssef, "The Effect of Ground Truth Accuracy on the Evaluation of '
            'Localization Systems" (arXiv:2106.13614), checked by exact maths and by up to '
            f"{self.trials:,} trials a case (seed {self.seed})."
        )
        lines = [line for text in (about, _TERMS, *self.notes) for line in _wrap(text)]
        return Table(f"{group}, {where}", (), (), lines)

    def _remark(self, claim: ClaimResult) -> str:
        """Return how a verdict in the user's scenario stands to the documented one."""
        if self.assumptions == "paper" or not claim.source:
            return ""
        if not claim.depends_on_scenario:
            return "This is the same in any scenario."
        if claim.verdict == claim.documented:
            return ""
        return f"Under the paper's own assumptions it {_COUNTED[claim.documented][0]}."

    def _summary(self, of_paper: Sequence[ClaimResult]) -> str:
        outcome = "All as documented." if self.passed else "NOT as documented."
        if not of_paper:
            return outcome
        if self.assumptions == "scenario" and self.passed:
            return f"The paper's claims, in your scenario: {_count_verdicts(of_paper)}."
        return f"The paper's claims: {_count_verdicts(of_paper)}. {outcome}"


def _count_verdicts(claims: Sequence[ClaimResult]) -> str:
    counts = Counter(claim.verdict for claim in claims)
    return ", ".join(
        f"{counts[verdict]} {one if counts[verdict] == 1 else several}"
        for verdict, (one, several) in _COUNTED.items()
        if counts[verdict]
    )


def _in_words(comparison: ClaimComparison) -> str:
    relation = {"=": "", "<": "below ", ">": "above "}[comparison.relation]
    return (
        f'"{comparison.name}": {comparison.observed:.5g} where the claim has '
        f"{relation}{comparison.predicted:.5g}"
    )


def _wrap(text: str, start: str = "") -> list[str]:
    """Break text into lines, of which the first follows `start` and the others are in line."""
    indent = " " * len(start)
    return textwrap.wrap(
        text, _WIDTH, initial_indent=start, subsequent_indent=indent, break_on_hyphens=False
    )


def _lines(lines: Sequence[str]) -> Table:
    return Table("", (), (), lines)


def _comparison_row(comparison: ClaimComparison) -> tuple[str, ...]:
    return (
        comparison.name,
        f"{comparison.observed:.6g}",
        comparison.relation,
        f"{comparison.predicted:.6g}",
        f"{comparison.se:.2g}" if comparison.se else "exact",
        _format_percent(comparison.deviation, sign="+"),
        _format_percent(comparison.visible),
        comparison.verdict,
    )


def _pinned_row(pinned: PinnedValue) -> tuple[str, str, str, str, bool]:
    return (
        pinned.name,
        f"{pinned.value:.7g}",
        f"{pinned.expected:.7g}",
        f"{pinned.tolerance:.2g}",
        pinned.matches,
    )


def _format_percent(share: float, sign: str = "") -> str:
    percent = 100 * share
    if abs(percent) < 1e-7:  # This much is rounding.
        return "0"
    digits = ".0f" if abs(percent) >= 10 else ".2g"
    return f"{percent:{sign}{digits}}%"
