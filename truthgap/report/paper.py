"""The paper's figures and tables, in a folder with a page that shows them.

The numbers come from `truthgap.verify.reproduction`; this module only draws them. As in the paper,
u is a statistic of the validation error, v is the size of the truth's error, and the impact is u
minus the same statistic of the real error.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from truthgap.analytic import paper
from truthgap.io.output import keep_inputs, write_csv, write_text
from truthgap.model import DEFAULT_STATISTICS, FloatArray, Table
from truthgap.report import markdown
from truthgap.report.canvas import BLUE, GREEN, GREY, ORANGE, VERMILION, drawing, literal
from truthgap.verify.reproduction import (
    PERCENTILE_LEVELS,
    Experiment,
    NormSample,
    OwnData,
    Reproduction,
    printed,
    theory,
)

PAGE = "paper.md"

_WIDTH = 7.2  # inches: both columns of a journal page
_EXAMPLE_U = 6.0  # metres: the validation error of the paper's example
_CLOSE_UP = 0.1  # metres: Algorithm 2 stays this near to the exact impact until v is nearly u
_FIT_STYLES = {"Rayleigh": (BLUE, "-"), "exponential": (VERMILION, "--"), "Rice": (GREEN, "-.")}
_SYMBOLS = {"sigma": r"$\sigma$", "v": "$v$"}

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
    4: "The impact of a shift on an isotropic Gaussian and the paper's curve for it, with their "
    "difference below. A bar that cannot be seen is smaller than its marker.",
    5: "The impact of a shift at a fixed validation error, beside that of a marking error of the "
    "same size. Below, Algorithm 2 and the simulation less the exact impact; in (b), Algorithm 2 "
    "leaves the panel as v nears u. A bar that cannot be seen is smaller than its marker.",
    6: "Theorem 3's g, which is dimensionless. Where it is positive, the paper's formulas give "
    "marking more impact than a shift.",
    8: "Synthetic. The marking error and its Rayleigh fit. Q-Q plots show percentiles 1 to 99 "
    "(Hazen's) and the line of a perfect fit, histograms end at p99, and fits are by maximum "
    "likelihood.",
    9: "Synthetic. The validation error under a marking error, and two fits. The peak comes from "
    "Table III, which puts a quarter of the real errors between 2.00 and 2.37 m.",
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
    """Write every figure and table, and their page. `kind` is the format: png, pdf or svg."""
    _draw_figure_2(_figure_path(folder, 2, kind))
    _draw_figure_3(_figure_path(folder, 3, kind), result.seed)
    _draw_figure_4(_figure_path(folder, 4, kind), result.seed)
    _draw_figure_5(_figure_path(folder, 5, kind), result.seed)
    _draw_figure_6(_figure_path(folder, 6, kind))
    source = f"Synthetic stand-in ({result.sample.count:,} draws), not the paper's WiFi data"
    _draw_experiment(result.sample, range(8, 13), folder, kind, source)

    paper_tables = result.paper_tables()
    for number, table in enumerate(paper_tables, start=1):
        write_csv(folder / f"table-{number}.csv", table)
        write_text(folder / f"table-{number}.md", markdown.render([table]))
    introduction = _INTRODUCTION.format(seed=result.seed)
    _write_page(folder, introduction, [*result.tables(), *paper_tables], _CAPTIONS, kind)


def write_own(result: OwnData, data: Path, folder: Path, *, kind: str = "png") -> None:
    """Write Figures 9 to 12 for a user's pairs, and their page, but never over the file `data`."""
    figures = [_figure_path(folder, number, kind) for number in _OWN_CAPTIONS]
    keep_inputs([folder / PAGE, *figures], [data])
    source = (
        f"Real error: the {result.n_pairs:,} pairs of {result.name}\n"
        f"Simulated: the marking error ({result.marking_in_words}) and the map shifts"
    )
    _draw_experiment(result.sample, _OWN_CAPTIONS, folder, kind, source)
    introduction = "# The paper's experiment, on your pairs\n"
    _write_page(folder, introduction, result.tables(), _OWN_CAPTIONS, kind)


def _write_page(
    folder: Path, introduction: str, tables: Iterable[Table], captions: dict[int, str], kind: str
) -> None:
    blocks = [introduction, markdown.render(tables), "## Figures\n"]
    embed = "" if kind == "pdf" else "!"  # Markdown can link to a PDF, but not show it.
    for number, caption in captions.items():
        blocks.append(f"{embed}[Figure {number}]({_figure_path(folder, number, kind).name})\n")
        blocks.append(f"**Figure {number}.** {caption}\n")
    write_text(folder / PAGE, "\n".join(blocks))


def _figure_path(folder: Path, number: int, kind: str) -> Path:
    return folder / f"figure-{number:02}.{kind}"


# Figures 2 to 6: the theory, which needs no data


def _draw_figure_2(path: Path) -> None:
    """Sketch the real, marking, map and validation errors as vectors."""
    true, marked, moved, estimate = (1.0, 1.0), (2.2, 2.9), (5.0, 2.9), (5.0, 0.4)
    with drawing(path, _WIDTH, 2.7) as figure:
        left, right = figure.subplots(1, 2)
        for axes, title, truth, label_rise in (
            (left, "(a) Marking error", marked, 0.3),
            (right, "(b) Marking and map error", moved, 0.0),
        ):
            axes.set(title=title, xlim=(0.3, 6.6), ylim=(0, 3.5), aspect="equal")
            axes.axis("off")
            _draw_arrow(axes, true, marked, "marking\nerror", (-0.6, 0.2))
            _draw_arrow(axes, estimate, true, "real error", (-0.1, -0.3))
            _draw_arrow(
                axes, estimate, truth, "validation\nerror", (0.7, label_rise), measured=True
            )
        _draw_arrow(right, marked, moved, "map error", (0, 0.22))
        for position, marker, colour, label, panels in (
            (true, "o", GREEN, "true position", (left, right)),
            (marked, "^", BLUE, "mark on a true map", (left, right)),
            (moved, "D", ORANGE, "mark on a wrong map", (right,)),
            (estimate, "s", "black", "the system's estimate", (left, right)),
        ):
            for axes in panels:
                axes.plot(*position, marker, color=colour, markersize=8, label=label)
        figure.legend(*right.get_legend_handles_labels(), loc="outside lower center", ncols=4)


def _draw_figure_3(path: Path, seed: int) -> None:
    """Draw a marking error's impact on the mean, between the bounds of Theorem 1."""
    with drawing(path, _WIDTH, 2.9) as figure:
        panels = figure.subplots(1, 3, sharex=True, sharey=True)
        for axes, letter, u in zip(panels, "abc", (2.0, 4.0, _EXAMPLE_U), strict=True):
            impact = theory.marking_impact(u, seed)
            bounds = impact.formulas["lower"], impact.formulas["upper"]
            axes.fill_between(impact.x, *bounds, alpha=0.2, lw=0, label="Theorem 1's bounds")
            _draw_impact(axes, impact, "Algorithm 1 (exact)")
            axes.set(title=f"({letter}) Validation error $u$ = {u:g} m")
            axes.set(xlabel="Mean marking error $v$ (m)")
        panels[0].set(ylabel=r"Impact on the mean, $\Delta$ (m)")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)


def _draw_figure_4(path: Path, seed: int) -> None:
    """Draw a shift's exact impact and the paper's fitted curve, with their difference below."""
    with drawing(path, _WIDTH, 4.4) as figure:
        top, bottom = figure.subplots(2, 3, sharex=True, sharey="row", height_ratios=(3, 2))
        for above, below, letter, name in zip(top, bottom, "abc", DEFAULT_STATISTICS, strict=True):
            impact = theory.shift_impact_in_sigmas(name, seed)
            delta = impact.formulas["delta"]
            _draw_impact(above, impact, r"exact $\Delta(v, 1)$")
            above.plot(impact.x, delta, "--", color=VERMILION, label=r"fitted $\delta(v, 1)$")
            above.set(title=f"({letter}) {name}")
            below.axhline(0, color=BLUE)
            below.plot(impact.x, delta - impact.exact, "--", color=VERMILION)
            below.set(xlabel=r"Shift $v$ (units of $\sigma$)")
        top[0].set(ylabel=r"Impact (units of $\sigma$)")
        bottom[0].set(ylabel=r"$\delta - \Delta$ (units of $\sigma$)")
        figure.align_ylabels()
        figure.legend(*top[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)


def _draw_figure_5(path: Path, seed: int) -> None:
    """Draw a shift's impact at a fixed validation error, and a close-up of Algorithm 2's miss."""
    sampling = f"{theory.FINE_TRIALS:,} Sobol points"
    with drawing(path, _WIDTH, 4.8) as figure:
        top, bottom = figure.subplots(2, 3, sharex=True, sharey="row", height_ratios=(3, 2))
        for above, below, letter, name in zip(top, bottom, "abc", DEFAULT_STATISTICS, strict=True):
            impact = theory.shift_impact(_EXAMPLE_U, name, seed)
            x, algorithm_2 = impact.x, impact.formulas["algorithm_2"]
            _draw_impact(above, impact, "shift, exact", sampling)
            above.plot(x, algorithm_2, "--", color=VERMILION, label="shift, Algorithm 2")
            marking = impact.formulas["marking"]
            above.plot(x, marking, ":", color=GREY, label="marking error of size $v$")
            above.set(title=f"({letter}) {name}, $u$ = {_EXAMPLE_U:g} m")
            below.axhline(0, color=BLUE)
            below.plot(x, algorithm_2 - impact.exact, "--", color=VERMILION)
            exact = np.interp(list(impact.simulated), x, impact.exact)
            _draw_simulated(below, impact, sampling, baseline=exact)
            below.set(xlabel="Map shift $v$ (m)", ylim=(-_CLOSE_UP, _CLOSE_UP))
        top[0].set(ylabel=r"Impact $\Delta$ (m)")
        bottom[0].set(ylabel="Less the exact (m)")
        figure.align_ylabels()
        figure.legend(*top[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)


def _draw_figure_6(path: Path) -> None:
    """Draw Theorem 3's function g, its derivative, and a close view of its roots."""
    with drawing(path, _WIDTH, 2.9) as figure:
        whole, slope, near = panels = figure.subplots(1, 3)
        styles = zip(DEFAULT_STATISTICS, (BLUE, VERMILION, GREEN), ("-", "--", "-."), strict=True)
        for name, colour, line in styles:
            lambdas, g, rate = theory.g_and_slope(name)
            whole.plot(lambdas, g, line, color=colour, label=name)
            slope.plot(lambdas, rate, line, color=colour)
            root = paper.lambda_star(name)
            if root:
                small = lambdas <= 0.05
                near.plot(lambdas[small], 1000 * g[small], line, color=colour)
                near.plot(root, 0, "o", color=colour)
                position = {"xytext": (-1, 5), "textcoords": "offset points", "ha": "right"}
                near.annotate(f"{root:.4f}", (root, 0), fontsize="small", **position)
        whole.set(title=r"(a) $g$", ylabel=r"$g(\lambda)$")
        slope.set(title="(b) Its derivative", ylabel=r"$g'(\lambda)$")
        near.set(title=r"(c) The roots $\lambda^*$", ylabel=r"$1000\,g(\lambda)$")
        for axes in panels:
            axes.axhline(0, color=GREY, lw=0.8, zorder=1)
            axes.set(xlabel=r"$\lambda = \sqrt{(u - v)\,/\,(u + v)}$")
        figure.legend(loc="outside lower center", ncols=3)


def _draw_impact(
    axes: Axes, impact: theory.Impact, label: str, sampling: str = f"{theory.TRIALS:,} trials"
) -> None:
    """Draw an impact's exact curve, and its simulated points with their intervals."""
    axes.plot(impact.x, impact.exact, color=BLUE, label=label)
    _draw_simulated(axes, impact, sampling)


def _draw_simulated(
    axes: Axes, impact: theory.Impact, sampling: str, baseline: FloatArray | float = 0.0
) -> None:
    """Draw an impact's simulated points less `baseline`, with their intervals."""
    value, low, high = np.array(
        [(point.value, point.low, point.high) for point in impact.simulated.values()]
    ).T
    axes.errorbar(
        list(impact.simulated),
        value - baseline,
        (value - low, high - value),
        fmt="o",
        color="black",
        markersize=2,
        elinewidth=0.8,
        capsize=2.5,
        capthick=0.8,
        label=f"Monte Carlo, {sampling}, 95% interval",
        zorder=3,
    )


def _draw_arrow(
    axes: Axes,
    start: tuple[float, float],
    end: tuple[float, float],
    label: str,
    offset: tuple[float, float],
    *,
    measured: bool = False,
) -> None:
    """Draw an arrow, with its label at `offset` from its middle. A `measured` one is coloured."""
    colour = VERMILION if measured else "black"
    style = {"arrowstyle": "-|>", "color": colour, "shrinkA": 6, "shrinkB": 6}
    axes.annotate("", end, start, arrowprops=style)
    x, y = np.add(start, end) / 2 + offset
    axes.text(x, y, label, color=colour, ha="center", va="center")


# Figures 8 to 12: the experiment, on any sample of errors


def _draw_experiment(
    sample: Experiment, numbers: Iterable[int], folder: Path, kind: str, source: str
) -> None:
    """Draw the figures with these numbers, each under a line that says what the data are."""
    figures = {
        8: (3.3, _draw_figure_8),
        9: (3.1, _draw_figure_9),
        10: (5.8, _draw_figure_10),
        11: (3.3, _draw_figure_11),
        12: (3.1, _draw_figure_12),
    }
    for number in numbers:
        height, draw = figures[number]
        with drawing(_figure_path(folder, number, kind), _WIDTH, height) as figure:
            figure.suptitle(literal(source), fontsize="medium", style="italic", wrap=True)
            draw(figure, sample)


def _draw_figure_8(figure: Figure, sample: Experiment) -> None:
    """Draw the marking error and its Rayleigh fit."""
    _draw_fits(figure, sample.marking, "Marking error", ["Rayleigh"])


def _draw_figure_9(figure: Figure, sample: Experiment) -> None:
    """Draw the validation error under a marking error, and its fits."""
    _draw_fits(figure, sample.validation, "Validation error", list(sample.validation.fits))


def _draw_figure_10(figure: Figure, sample: Experiment) -> None:
    """Draw the validation error under a map shift, and its fits."""
    _draw_fits(figure, sample.shifted, "Validation error", list(sample.shifted.fits))
    shift = sample.step * printed.RICE_SHIFT
    figure.axes[0].set(title=f"(a) Map shifted by {shift:g} m in X and Y")


def _draw_fits(figure: Figure, norms: NormSample, error: str, names: list[str]) -> None:
    """Draw a histogram under the named fits' densities, and then a Q-Q plot for each fit."""
    shape = (2, 2) if len(names) == 3 else (1, len(names) + 1)
    histogram, *panels = figure.subplots(*shape, squeeze=False).flat
    histogram.stairs(norms.density, norms.edges, fill=True, color="#C8C8C8", label="sample")
    histogram.set(title="(a) Distribution", xlabel=f"{error} (m)", ylabel="Density (1/m)")
    for axes, letter, name in zip(panels, "bcd", names, strict=False):
        fit, (colour, line) = norms.fits[name], _FIT_STYLES[name]
        sizes = (f"{_SYMBOLS.get(key, key)} = {size:.3g} m" for key, size in fit.parameters.items())
        histogram.plot(norms.grid, fit.density, line, color=colour, label=", ".join([name, *sizes]))
        top = 1.05 * max(fit.percentiles[-1], norms.percentiles[-1])
        axes.axline((0, 0), slope=1, color=GREY, lw=0.8)
        axes.plot(fit.percentiles, norms.percentiles, "o", color=colour, markersize=2.5)
        axes.locator_params(nbins=5, steps=(1, 2, 5, 10))
        axes.set(title=f"({letter}) Q-Q, {name}", xlabel="Fitted percentile (m)")
        axes.set(ylabel="Sample percentile (m)", xlim=(0, top), ylim=(0, top))
    figure.legend(loc="outside lower center", ncols=shape[1])


def _draw_figure_11(figure: Figure, sample: Experiment) -> None:
    """Draw the real error's CDF and Algorithm 1's estimate of it, and their difference."""
    rows, within = sample.by_percentile, printed.WITHIN_PERCENT
    cdf, miss = figure.subplots(1, 2)
    cdf.plot([row.real for row in rows], PERCENTILE_LEVELS, color=BLUE, label="real error")
    theoretical = _with_gaps(row.theoretical for row in rows)
    cdf.plot(theoretical, PERCENTILE_LEVELS, "--", color=VERMILION, label="Algorithm 1")
    cdf.set(title="(a) CDF", xlabel="Real error (m)", ylabel="Cumulative probability")
    cdf.set(xlim=(0, None), ylim=(0, 1))
    miss.axhline(0, color=BLUE)
    uncorrected = _with_gaps(row.uncorrected_miss for row in rows)
    miss.plot(
        100 * PERCENTILE_LEVELS, uncorrected, ":", color="black", label="no correction", zorder=3
    )
    miss.plot(100 * PERCENTILE_LEVELS, _with_gaps(row.miss for row in rows), "--", color=VERMILION)
    miss.axhspan(-within, within, color=GREY, alpha=0.12, lw=0, label=f"within {within:g}%")
    miss.use_sticky_edges = False
    miss.set(title="(b) Difference", xlabel="Percentile", ylabel="Above the real error (%)")
    figure.legend(loc="outside lower center", ncols=4)


def _draw_figure_12(figure: Figure, sample: Experiment) -> None:
    """Draw each statistic of the real error and Algorithm 2's estimate, as the shift grows."""
    panels: list[Axes] = list(figure.subplots(1, 3, sharey=True))
    for axes, letter, (name, cases) in zip(panels, "abc", sample.by_shift.items(), strict=True):
        shifts, rows = list(cases), cases.values()
        theoretical = _with_gaps(row.theoretical for row in rows)
        axes.plot(shifts, [row.u for row in rows], "s:", color="black", label="validation error")
        axes.plot(shifts, theoretical, "^--", color=VERMILION, label="Algorithm 2")
        real = [row.real for row in rows]
        axes.plot(shifts, real, "o-", color=BLUE, label="real error")
        for shift in np.compress(np.isnan(theoretical), shifts):
            position = shift, 0.1 * sample.step
            axes.annotate("no answer", position, color=VERMILION, rotation=90, ha="center")
        axes.set(title=f"({letter}) {name}", xlabel="Map shift in X and Y (m)", xticks=shifts)
        axes.tick_params("x", labelrotation=0 if 0.1 <= sample.step <= 100 else 45)
    panels[0].set(ylabel="Error (m)", ylim=(0, None))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)


def _with_gaps(values: Iterable[float | None]) -> FloatArray:
    """Return the values with NaN for None, which leaves a gap in a line."""
    return np.array(list(values), dtype=float)
