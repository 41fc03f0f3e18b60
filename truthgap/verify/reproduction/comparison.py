"""`reproduce`: the paper's tables computed afresh, and each number that it prints beside ours."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from truthgap import simulate
from truthgap.analytic import correct, paper
from truthgap.model import Gaussian, Mixture, Result, Scenario, Table, checks
from truthgap.verify.reproduction import printed, stand_in
from truthgap.verify.reproduction.experiments import (
    Experiment,
    PaperCorrection,
    experiment,
    paper_answer,
)
from truthgap.verify.reproduction.stand_in import Finding

DRAWS = 100_000  # of the stand-in: enough for smooth histograms in Figures 8 to 10

Basis = Literal["theory", "construction", "finding"]

# The title and the note of each basis's table.
_SECTIONS: dict[Basis, tuple[str, str]] = {
    "theory": (
        "Printed against ours: theory",
        "These need no data. Theorem 3's thresholds are those of the paper's fitted curve.",
    ),
    "construction": (
        "Printed against ours: agreeing by construction (synthetic)",
        "The stand-in was fitted to these, or they follow from what it was fitted to, so agreement "
        "is no evidence. The printed validation bias is the real bias minus the marking bias. Our "
        "errors add, so we reverse the marking bias. The moments fix a maximum-likelihood Rayleigh "
        "sigma; the paper does not name its method. The Rayleigh and Rice parameters are fitted to "
        f"{DRAWS:,} draws.",
    ),
    "finding": (
        "Printed against ours: findings (synthetic)",
        "The fit did not aim at these. They are exact.",
    ),
}


@dataclass(frozen=True)
class ComparedNumber:
    """A number that the paper prints, beside ours.

    Attributes
    ----------
    where : str
        The paper's section, table or theorem.
    what : str
        The quantity, with its unit.
    printed : float
        The paper's value.
    ours : float or None
        Our value, or None where an algorithm has no answer.
    basis : {"theory", "construction", "finding"}
        Whether it needs no data, agrees only because the stand-in was fitted to it, or comes from
        the stand-in without the fit aiming at it.
    """

    where: str
    what: str
    printed: float
    ours: float | None
    basis: Basis


@dataclass(frozen=True, repr=False, eq=False)
class Reproduction(Result):
    """The paper's numbers beside ours. All that rests on `stand_in` is synthetic.

    Attributes
    ----------
    numbers : tuple of ComparedNumber
        Each number that the paper prints, with ours.
    findings : tuple of Finding
        The paper's experimental claims, on several synthetic errors.
    stand_in : Mixture
        The real error that takes the place of the paper's WiFi data.
    table_3 : mapping of PaperCorrection
        Algorithm 1 on the stand-in, by statistic.
    seed : int
        The seed of the draws behind the figures.
    """

    numbers: tuple[ComparedNumber, ...]
    findings: tuple[Finding, ...]
    stand_in: Mixture
    table_3: Mapping[str, PaperCorrection]
    seed: int
    _table_1: Mapping[str, paper.Fit]  # The underscores keep these two out of the JSON.
    _sample: Experiment

    @property
    def sample(self) -> Experiment:
        """The data of Figures 8 to 12, from draws of the stand-in."""
        return self._sample

    def tables(self) -> list[Table]:
        """Return the printed numbers beside ours, the stand-in, and the experimental claims."""
        numbers = [self._numbers_table(basis) for basis in _SECTIONS]
        return [*numbers, self._stand_in_table(), self._findings_table()]

    def paper_tables(self) -> list[Table]:
        """Return our versions of Tables I, II and III."""
        return [
            Table(
                "Table I: the constants of delta(v, 1), refitted",
                ("statistic", "alpha", "beta", "RMSE"),
                [(name, *fit) for name, fit in self._table_1.items()],
            ),
            Table(
                "Table II: the statistics of Rayleigh(1)",
                ("statistic", "gamma"),
                [(name, paper.gamma(name)) for name in paper.TABLE_2],
            ),
            Table(
                "Table III: Algorithm 1 on the synthetic stand-in",
                ("statistic", "marking (m)", "real (m)", "theoretical (m)", "miss (%)", "data"),
                [
                    (name, row.v, row.real, row.theoretical, row.miss, "synthetic")
                    for name, row in self.table_3.items()
                ],
            ),
        ]

    def _numbers_table(self, basis: Basis) -> Table:
        title, note = _SECTIONS[basis]
        rows = [
            (number.where, number.what, number.printed, number.ours)
            for number in self.numbers
            if number.basis == basis
        ]
        return Table(title, ("where", "what", "printed", "ours"), rows, [note])

    def _stand_in_table(self) -> Table:
        weights = defaultdict(list)
        for part in self.stand_in.parts():
            weights[tuple(part.factor.diagonal().tolist())].append(part.weight)
        return Table(
            "The synthetic stand-in: a mixture of Gaussians",
            ("sigma X (m)", "sigma Y (m)", "components", "weight"),
            [(*sigmas, len(each), f"{sum(each):.2f}") for sigmas, each in weights.items()],
            [
                "The smoothest mixture (of least Fisher information) with the real error's "
                "published moments, Figure 10's Rice fit, and Table III's five statistics within "
                f"{stand_in.TOLERANCE:.0%}. The round components lie on a ring between Table III's "
                "p25 and median, and the others on a lattice. The JSON lists them all."
            ],
        )

    def _findings_table(self) -> Table:
        rows = [
            (
                finding.what,
                finding.printed,
                _format_percentage(finding.stand_in),
                ", ".join(_format_percentage(value) for value in finding.other_fits),
                _format_percentage(finding.gaussian),
            )
            for finding in self.findings
        ]
        return Table(
            "The experimental claims, on synthetic errors",
            ("percent of the real error", "printed", "stand-in", "other fits", "one Gaussian"),
            rows,
            (
                "The paper does not define its gains. Ours is (validation - corrected) / real, and "
                "a miss is (estimate - real) / real. A shift applies to both X and Y.",
                "The other fits meet the same published numbers, with a correlation of X and Y of "
                f"{' and of '.join(map(str, stand_in.OTHER_CORRELATIONS))}, which the paper does "
                "not give. Rougher distributions meet them too, and can differ more. The Gaussian "
                "has the published moments alone.",
            ),
        )


def _format_percentage(value: float | None) -> str:
    if value is None:
        return "no answer"
    return f"{value:.2f}" if abs(value) < 1 else f"{value:.1f}"


def reproduce(*, seed: int = 0) -> Reproduction:
    """Compute the paper's tables afresh, and set each number that it prints beside ours.

    The paper's WiFi data are not public, so its experiment runs on a synthetic stand-in.

    Parameters
    ----------
    seed : int, default 0
        Only the draws behind the figures, and the distributions fitted to them, depend on it.

    Returns
    -------
    Reproduction

    References
    ----------
    Gu, Shokry and Youssef, "The Effect of Ground Truth Accuracy on the Evaluation of Localization
    Systems", arXiv:2106.13614.

    Examples
    --------
    >>> number = reproduce().numbers[0]
    >>> number.what, number.printed, round(number.ours, 2)
    ('mean after Algorithm 2 (m)', 5.79, 5.79)
    """
    seed = checks.seed(seed)
    real = stand_in.fit()
    draws = simulate.draw(Scenario(real, marking=printed.MARKING_REVERSED), trials=DRAWS, seed=seed)
    sample = experiment(draws.real, draws.marking)
    table_1 = {name: paper.fit_table_1(name) for name in paper.TABLE_1}
    table_3 = stand_in.correct_marking(real, printed.TABLE_3)
    numbers = (
        *_compare_worked_example(),
        *_compare_theory(table_1),
        *_compare_moments(real),
        *_compare_fits(sample),
        *_compare_table_3(table_3),
        *_compare_section_4c(table_3),
    )
    return Reproduction(numbers, stand_in.try_claims(), real, table_3, seed, table_1, sample)


# The printed numbers, in the paper's order --------------------------------------------------------


def _compare_worked_example() -> Iterator[ComparedNumber]:
    """Compare section II-C."""
    u, shift, marking = printed.EXAMPLE_VALIDATION, printed.EXAMPLE_SHIFT, printed.EXAMPLE_MARKING
    after_algorithm_2 = paper_answer(u, shift=shift)
    after_both = paper_answer(u, marking=marking, shift=shift)
    exact = correct(u, marking=Gaussian.from_statistic("mean", marking), shift_length=shift).real
    for what, theirs, ours in (
        ("mean after Algorithm 2 (m)", printed.EXAMPLE_AFTER_ALGORITHM_2, after_algorithm_2),
        ("then after Algorithm 1 (m)", printed.EXAMPLE_AFTER_BOTH, after_both),
        ("the same by exact inversion (m)", printed.EXAMPLE_AFTER_BOTH, np.asarray(exact).item()),
    ):
        yield ComparedNumber("II-C", what, theirs, ours, "theory")


def _compare_theory(table_1: Mapping[str, paper.Fit]) -> Iterator[ComparedNumber]:
    """Compare section III: Theorems 2 and 3, and Tables I and II."""

    def number(where: str, what: str, theirs: float, ours: float) -> ComparedNumber:
        return ComparedNumber(where, what, theirs, ours, "theory")

    ratios = zip(("median", "mean"), paper.THEOREM_2, paper.theorem_2(), strict=True)
    for name, theirs, ours in ratios:
        yield number("Theorem 2", f"p95 / {name}", theirs, ours)
    for name, fit in table_1.items():
        for constant, theirs, ours in zip(fit._fields, paper.TABLE_1[name], fit, strict=True):
            yield number("Table I", f"{constant}, {name}", theirs, ours)
    for name, theirs in paper.TABLE_2.items():
        yield number("Table II", f"gamma, {name}", theirs, paper.gamma(name))
    for name, (their_root, their_share) in printed.THRESHOLDS.items():
        root = paper.lambda_star(name) or 0.0
        share = float(paper.v_over_u(root))
        yield number("Theorem 3", f"lambda*, {name}", their_root, root)
        yield number("Theorem 3", f"v/u at lambda*, {name}", their_share, share)
    alpha, _, gamma = paper.constants("mean")
    case_a = float(paper.v_over_u(1 - alpha / gamma))
    yield number("Theorem 3", "v/u of case (a), mean", printed.CASE_A, case_a)


def _compare_moments(real: Mixture) -> Iterator[ComparedNumber]:
    """Compare section IV-B's bias and sigma on each axis."""
    marking = printed.MARKING_REVERSED
    bias, sigma = stand_in.moments(real)
    validation = Gaussian(np.hypot(sigma, marking.sigma), bias=bias + marking.bias)
    for error, theirs, ours in (
        ("marking", printed.MARKING, marking),
        ("real", printed.REAL, Gaussian(sigma, bias=bias)),
        ("validation", printed.VALIDATION, validation),
    ):
        for moment in ("bias", "sigma"):
            for index, axis in enumerate("XY"):
                what = f"{error} {moment}, {axis} (m)"
                values = getattr(theirs, moment)[index], float(getattr(ours, moment)[index])
                yield ComparedNumber("IV-B", what, *values, "construction")


def _compare_fits(sample: Experiment) -> Iterator[ComparedNumber]:
    """Compare section IV-B's distributions fitted to the norms."""
    for error, theirs in printed.RAYLEIGH_SIGMA.items():
        ours = getattr(sample, error).fits["Rayleigh"].parameters["sigma"]
        yield ComparedNumber("IV-B", f"Rayleigh sigma, {error} (m)", theirs, ours, "construction")
    for name, ours in sample.shifted.fits["Rice"].parameters.items():
        what = f"Rice {name}, shift of {printed.RICE_SHIFT:g} m (m)"
        yield ComparedNumber("IV-B", what, printed.RICE[name], ours, "construction")


def _compare_table_3(table_3: Mapping[str, PaperCorrection]) -> Iterator[ComparedNumber]:
    """Compare Table III, column by column.

    The marking error is so small that the validation and theoretical statistics follow from the
    fitted real ones. Only the gap between them is a finding.
    """
    columns: tuple[tuple[str, str, str, Basis], ...] = (
        ("marking error, {} (m)", "marking", "v", "finding"),
        ("real error, {} (m)", "real", "real", "construction"),
        ("theoretical real error, {} (m)", "theoretical", "theoretical", "construction"),
        ("miss of Algorithm 1, {} (%)", "miss_percent", "miss", "finding"),
    )
    for what, their_field, our_field, basis in columns:
        for name, row in table_3.items():
            theirs, ours = getattr(printed.TABLE_3[name], their_field), getattr(row, our_field)
            yield ComparedNumber("Table III", what.format(name), theirs, ours, basis)


def _compare_section_4c(table_3: Mapping[str, PaperCorrection]) -> Iterator[ComparedNumber]:
    """Compare the text beside Table III."""
    statistics = {
        "validation": {name: row.u for name, row in table_3.items()},
        "real": {name: row.real for name, row in table_3.items()},
    }
    for name, theirs in printed.VALIDATION_NORM.items():
        ours = statistics["validation"][name]
        yield ComparedNumber("IV-C", f"validation error, {name} (m)", theirs, ours, "construction")
    for error, values in statistics.items():
        for name, theirs in printed.TAIL_RATIOS[error].items():
            ours = values["p95"] / values[name]
            yield ComparedNumber("IV-C", f"{error} p95 / {name}", theirs, ours, "construction")
