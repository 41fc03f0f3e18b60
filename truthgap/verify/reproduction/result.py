"""`reproduce`: the paper's tables and numbers, computed afresh."""

from collections.abc import Mapping
from dataclasses import dataclass

from truthgap import simulate
from truthgap.analytic import paper
from truthgap.model import Mixture, Result, Scenario, Table, checks
from truthgap.verify.reproduction import comparison, findings, printed, stand_in
from truthgap.verify.reproduction.comparison import Basis, Number
from truthgap.verify.reproduction.corrected import Corrected
from truthgap.verify.reproduction.findings import Finding
from truthgap.verify.reproduction.measured import Experiment, experiment

DRAWS = 100_000
OTHER_TURNS_DEG = (90.0, 180.0, 270.0)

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
        "sigma; the paper does not name its method.",
    ),
    "finding": (
        "Printed against ours: findings (synthetic)",
        "The fit did not aim at these. The Rice parameters are a maximum-likelihood fit to "
        f"{DRAWS:,} draws. The rest are exact.",
    ),
}


@dataclass(frozen=True, repr=False, eq=False)
class Reproduction(Result):
    """The paper's numbers beside ours. All that rests on `stand_in` is synthetic."""

    numbers: tuple[Number, ...]
    findings: tuple[Finding, ...]
    stand_in: Mixture
    table_3: Mapping[str, Corrected]
    seed: int
    _fits: Mapping[str, paper.Fit]
    _sample: Experiment

    @property
    def sample(self) -> Experiment:
        """The data of Figures 8 to 12, from draws of the stand-in."""
        return self._sample

    def tables(self) -> list[Table]:
        return [*map(self._beside, _SECTIONS), self._components(), findings.table(self.findings)]

    def paper_tables(self) -> list[Table]:
        """Tables I, II and III."""
        return [
            Table(
                "Table I: the constants of delta(v, 1), refitted",
                ("statistic", "alpha", "beta", "RMSE"),
                [(name, *fit) for name, fit in self._fits.items()],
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

    def _beside(self, basis: Basis) -> Table:
        title, note = _SECTIONS[basis]
        rows = [(n.where, n.what, n.printed, n.ours) for n in self.numbers if n.basis == basis]
        return Table(title, ("where", "what", "printed", "ours"), rows, [note])

    def _components(self) -> Table:
        rows = [
            [f"{value:.3f}" for value in (part.weight, *part.centres[0], *part.factor.diagonal())]
            for part in self.stand_in.parts()
        ]
        return Table(
            "The synthetic stand-in: a mixture of Gaussians",
            ("weight", "bias X (m)", "bias Y (m)", "sigma X (m)", "sigma Y (m)"),
            rows,
            ["Fitted to the real error's published moments and its five figures in Table III."],
        )


def reproduce(*, seed: int = 0) -> Reproduction:
    """Only the draws behind the figures, and the laws fitted to them, depend on the seed."""
    seed, real = checks.seed(seed), stand_in.fit()
    draws = simulate.draw(Scenario(real, marking=stand_in.MARKING), trials=DRAWS, seed=seed)
    sample = experiment(draws.real, draws.marking)
    fits = {name: paper.fit_table_1(name) for name in paper.TABLE_1}
    table_3 = findings.for_marking(real, printed.TABLE_3)
    numbers = (
        *comparison.of_theory(fits),
        *comparison.of_distributions(real, sample),
        *comparison.of_table_3(table_3),
    )
    found = findings.findings(real, map(stand_in.fit, OTHER_TURNS_DEG))
    return Reproduction(numbers, found, real, table_3, seed, fits, sample)
