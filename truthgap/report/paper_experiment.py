"""The paper's Figures 8 to 12, from any sample of errors."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from truthgap.model import FloatArray
from truthgap.report.canvas import BLUE, GREEN, GREY, VERMILION, drawing, literal
from truthgap.report.paper_theory import WIDTH
from truthgap.verify.reproduction import Experiment, printed
from truthgap.verify.reproduction.measured import LEVELS, Norms

_LAWS = {"Rayleigh": (BLUE, "-"), "exponential": (VERMILION, "--"), "Rice": (GREEN, "-.")}
_SYMBOLS = {"sigma": r"$\sigma$", "v": "$v$"}


def figure_path(folder: Path, number: int, kind: str) -> Path:
    return folder / f"figure-{number:02}.{kind}"


def draw_experiment(
    sample: Experiment, folder: Path, *, kind: str = "png", label: str | None = None, first: int = 8
) -> None:
    """Write Figures `first` (8 or 9) to 12, with `label` above each to say what the data are."""

    @contextmanager
    def labelled(number: int, height: float) -> Iterator[Figure]:
        with drawing(figure_path(folder, number, kind), WIDTH, height) as figure:
            if label:
                figure.suptitle(literal(label), fontsize="medium", style="italic", wrap=True)
            yield figure

    if first == 8:
        with labelled(8, 3.3) as figure:
            _fits(figure, sample.marking, "Marking error", ["Rayleigh"])
    with labelled(9, 3.1) as figure:
        _fits(figure, sample.validation, "Validation error", sample.validation.laws)
    with labelled(10, 5.8) as figure:
        _fits(figure, sample.shifted, "Validation error", sample.shifted.laws)
        shift = sample.step * printed.RICE_SHIFT
        figure.axes[0].set(title=f"(a) Map shifted by {shift:g} m in X and Y")
    with labelled(11, 3.3) as figure:
        _marking_corrected(figure, sample)
    with labelled(12, 3.1) as figure:
        _shift_corrected(figure, sample)


def _fits(figure: Figure, norms: Norms, error: str, laws: Iterable[str]) -> None:
    """A histogram under the fitted densities, then a quantile-quantile plot for each."""
    names = list(laws)
    shape = (2, 2) if len(names) == 3 else (1, len(names) + 1)
    histogram, *panels = figure.subplots(*shape, squeeze=False).flat
    histogram.stairs(norms.density, norms.edges, fill=True, color="#C8C8C8", label="sample")
    histogram.set(title="(a) Distribution", xlabel=f"{error} (m)", ylabel="Density (1/m)")
    for axes, letter, name in zip(panels, "bcd", names, strict=False):
        law, (colour, line) = norms.laws[name], _LAWS[name]
        sizes = (f"{_SYMBOLS.get(key, key)} = {size:.3g} m" for key, size in law.parameters.items())
        histogram.plot(norms.grid, law.density, line, color=colour, label=", ".join([name, *sizes]))
        top = 1.05 * max(law.percentiles[-1], norms.percentiles[-1])
        axes.axline((0, 0), slope=1, color=GREY, lw=0.8)
        axes.plot(law.percentiles, norms.percentiles, "o", color=colour, markersize=2.5)
        axes.locator_params(nbins=5, steps=(1, 2, 5, 10))
        axes.set(title=f"({letter}) Q-Q, {name}", xlabel="Fitted percentile (m)")
        axes.set(ylabel="Sample percentile (m)", xlim=(0, top), ylim=(0, top))
    figure.legend(loc="outside lower center", ncols=shape[1])


def _marking_corrected(figure: Figure, sample: Experiment) -> None:
    rows, within = sample.by_percentile, printed.WITHIN_PERCENT
    cdf, miss = figure.subplots(1, 2)
    cdf.plot([row.real for row in rows], LEVELS, color=BLUE, label="real error")
    theoretical = _gapped(row.theoretical for row in rows)
    cdf.plot(theoretical, LEVELS, "--", color=VERMILION, label="Algorithm 1")
    cdf.set(title="(a) CDF", xlabel="Real error (m)", ylabel="Cumulative probability")
    cdf.set(xlim=(0, None), ylim=(0, 1))
    miss.axhline(0, color=BLUE)
    uncorrected = _gapped(row.uncorrected_miss for row in rows)
    miss.plot(100 * LEVELS, uncorrected, ":", color="black", label="no correction", zorder=3)
    miss.plot(100 * LEVELS, _gapped(row.miss for row in rows), "--", color=VERMILION)
    miss.axhspan(-within, within, color=GREY, alpha=0.12, lw=0, label=f"within {within:g}%")
    miss.use_sticky_edges = False
    miss.set(title="(b) Difference", xlabel="Percentile", ylabel="Above the real error (%)")
    figure.legend(loc="outside lower center", ncols=4)


def _shift_corrected(figure: Figure, sample: Experiment) -> None:
    panels: list[Axes] = list(figure.subplots(1, 3, sharey=True))
    for axes, letter, (name, cases) in zip(panels, "abc", sample.by_shift.items(), strict=True):
        shifts, rows = list(cases), cases.values()
        theoretical = _gapped(row.theoretical for row in rows)
        axes.plot(shifts, [row.u for row in rows], "s:", color="black", label="validation error")
        axes.plot(shifts, theoretical, "^--", color=VERMILION, label="Algorithm 2")
        real = [row.real for row in rows]
        axes.plot(shifts, real, "o-", color=BLUE, label="real error")
        for shift in np.compress(np.isnan(theoretical), shifts):
            place = shift, 0.1 * sample.step
            axes.annotate("no answer", place, color=VERMILION, rotation=90, ha="center")
        axes.set(title=f"({letter}) {name}", xlabel="Map shift in X and Y (m)", xticks=shifts)
        axes.tick_params("x", labelrotation=0 if 0.1 <= sample.step <= 100 else 45)
    panels[0].set(ylabel="Error (m)", ylim=(0, None))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)


def _gapped(values: Iterable[float | None]) -> FloatArray:
    """None becomes NaN, which leaves a gap in a line."""
    return np.array(list(values), dtype=float)
