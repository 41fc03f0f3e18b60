"""A folder with the paper's figures and tables, and the page that shows them."""

from pathlib import Path

from truthgap.io.output import keep_inputs, write_csv, write_text
from truthgap.report import markdown, paper_theory
from truthgap.report.paper_experiment import draw_experiment, figure_path
from truthgap.verify.reproduction import Reproduction
from truthgap.verify.reproduction.own_data import OwnData

PAGE = "paper.md"

_INTRODUCTION = """\
# The paper, reproduced

The figures and numbers of Gu, Shokry and Youssef, "The Effect of Ground Truth Accuracy on the
Evaluation of Localization Systems" (arXiv:2106.13614), from `truthgap paper --seed {seed}`.

Their WiFi data are not public. **Figures 8 to 12 and Table III are synthetic**: they come from a
stand-in fitted to the published numbers. Figures 1 and 7, a map and a floor plan, are left out.
u is a statistic of the validation error, and v the size of the truth's error.
"""

_CAPTIONS = {
    2: "The two errors of ground truth, as vectors. A sketch, not to scale.",
    3: "The impact of a marking error on the mean, between the bounds of Theorem 1. A bar that "
    "cannot be seen is smaller than its marker.",
    4: "The impact of a shift on a round Gaussian and the paper's curve for it, with their "
    "difference below. A bar that cannot be seen is smaller than its marker.",
    5: "The impact of a shift at a fixed validation error, beside that of a marking error of the "
    "same size. A bar that cannot be seen is smaller than its marker.",
    6: "Theorem 3's g, which is dimensionless. Where it is positive, the paper's formulas give "
    "marking more impact than a shift.",
    8: "Synthetic. The marking error and its Rayleigh fit. Q-Q plots show percentiles 1 to 99 "
    "(Hazen's) and the line of a perfect fit, histograms end at p99, and fits are by maximum "
    "likelihood.",
    9: "Synthetic. The validation error under a marking error, and two fits. The narrow peak is "
    "the stand-in's tight component.",
    10: "Synthetic. The validation error under a map shift, and three fits.",
    11: "Synthetic. The real error and Algorithm 1's estimate of it, percentile by percentile.",
    12: "Synthetic. The real error and Algorithm 2's estimate of it, as the map shifts.",
}
_OWN_CAPTIONS = {
    9: "The validation error under a simulated marking error, and two fits.",
    10: "The validation error under a simulated map shift, and three fits.",
    11: "The pairs' error, and Algorithm 1's estimate of it under the simulated marking error.",
    12: "The pairs' error, and Algorithm 2's estimate of it under simulated map shifts.",
}


def write(result: Reproduction, folder: Path, *, kind: str = "png") -> None:
    """`kind` is the figures' format: png, pdf or svg."""
    paper_theory.figure_2(figure_path(folder, 2, kind))
    paper_theory.figure_3(figure_path(folder, 3, kind), result.seed)
    paper_theory.figure_4(figure_path(folder, 4, kind), result.seed)
    paper_theory.figure_5(figure_path(folder, 5, kind), result.seed)
    paper_theory.figure_6(figure_path(folder, 6, kind))
    label = f"Synthetic stand-in ({result.sample.count:,} draws), not the paper's WiFi data"
    draw_experiment(result.sample, folder, kind=kind, label=label)
    for number, table in enumerate(result.paper_tables(), start=1):
        write_csv(folder / f"table-{number}.csv", table)
        write_text(folder / f"table-{number}.md", markdown.render([table]))
    write_text(folder / PAGE, _page(result, kind))


def write_own(result: OwnData, data: Path, folder: Path, *, kind: str = "png") -> None:
    """Figures 9 to 12 from the pairs in `data`, and a page for them."""
    keep_inputs([folder / PAGE, *(figure_path(folder, n, kind) for n in _OWN_CAPTIONS)], [data])
    label = (
        f"Real error: the {result.n_pairs:,} pairs of {result.name}\n"
        f"Simulated: the marking error ({result.marking_in_words}) and the map shifts"
    )
    draw_experiment(result.sample, folder, kind=kind, label=label, first=9)
    parts = ["# The paper's experiment, on your pairs\n", markdown.render(result.tables())]
    write_text(folder / PAGE, "\n".join([*parts, *_figures(_OWN_CAPTIONS, kind)]))


def _figures(captions: dict[int, str], kind: str) -> list[str]:
    embed = "" if kind == "pdf" else "!"  # Markdown can only link to a PDF
    figures = (
        f"{embed}[Figure {number}]({figure_path(Path(), number, kind)})\n\n"
        f"**Figure {number}.** {caption}\n"
        for number, caption in captions.items()
    )
    return ["## Figures\n", *figures]


def _page(result: Reproduction, kind: str) -> str:
    tables = markdown.render([*result.tables(), *result.paper_tables()])
    return "\n".join([_INTRODUCTION.format(seed=result.seed), tables, *_figures(_CAPTIONS, kind)])
