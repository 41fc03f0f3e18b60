"""The paper's Figures 2 to 6, which need no data."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from truthgap.analytic import paper
from truthgap.model import DEFAULT_STATISTICS
from truthgap.report.canvas import BLUE, GREEN, GREY, ORANGE, VERMILION, drawing
from truthgap.verify.reproduction import theory

WIDTH = 7.2  # inches: both columns of a journal page
SIMULATED = f"Monte Carlo, {theory.TRIALS:,} trials, 95% interval"
_U = 6.0  # the validation error of the paper's example


def figure_2(path: Path) -> None:
    true, marked, moved, estimate = (1.0, 1.0), (2.2, 2.9), (5.0, 2.9), (5.0, 0.4)
    with drawing(path, WIDTH, 2.7) as figure:
        left, right = figure.subplots(1, 2)
        for axes, title, last, rise in (
            (left, "(a) Marking error", marked, 0.3),
            (right, "(b) Marking and map error", moved, 0.0),
        ):
            axes.set(title=title, xlim=(0.3, 6.6), ylim=(0, 3.5), aspect="equal")
            axes.axis("off")
            _arrow(axes, true, marked, "marking\nerror", (-0.6, 0.2))
            _arrow(axes, estimate, true, "real error", (-0.1, -0.3))
            _arrow(axes, estimate, last, "validation\nerror", (0.7, rise), measured=True)
        _arrow(right, marked, moved, "map error", (0, 0.22))
        for place, marker, colour, label, panels in (
            (true, "o", GREEN, "true position", (left, right)),
            (marked, "^", BLUE, "mark on a true map", (left, right)),
            (moved, "D", ORANGE, "mark on a wrong map", (right,)),
            (estimate, "s", "black", "the system's estimate", (left, right)),
        ):
            for axes in panels:
                axes.plot(*place, marker, color=colour, markersize=8, label=label)
        figure.legend(*right.get_legend_handles_labels(), loc="outside lower center", ncols=4)


def figure_3(path: Path, seed: int) -> None:
    with drawing(path, WIDTH, 2.9) as figure:
        panels = figure.subplots(1, 3, sharex=True, sharey=True)
        for axes, letter, u in zip(panels, "abc", (2.0, 4.0, _U), strict=True):
            impact = theory.of_marking(u, seed)
            bounds = impact.formulas["lower"], impact.formulas["upper"]
            axes.fill_between(impact.x, *bounds, alpha=0.2, lw=0, label="Theorem 1's bounds")
            _exact_and_simulated(axes, impact, "Algorithm 1 (exact)")
            axes.set(title=f"({letter}) Validation error $u$ = {u:g} m")
            axes.set(xlabel="Mean marking error $v$ (m)")
        panels[0].set(ylabel=r"Impact on the mean, $\Delta$ (m)")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)


def figure_4(path: Path, seed: int) -> None:
    with drawing(path, WIDTH, 4.4) as figure:
        top, bottom = figure.subplots(2, 3, sharex=True, sharey="row", height_ratios=(3, 2))
        for above, below, letter, name in zip(top, bottom, "abc", DEFAULT_STATISTICS, strict=True):
            impact = theory.of_shift_in_sigmas(name, seed)
            delta = impact.formulas["delta"]
            _exact_and_simulated(above, impact, r"exact $\Delta(v, 1)$")
            above.plot(impact.x, delta, "--", color=VERMILION, label=r"fitted $\delta(v, 1)$")
            above.set(title=f"({letter}) {name}")
            below.axhline(0, color=BLUE)
            below.plot(impact.x, delta - impact.exact, "--", color=VERMILION)
            below.set(xlabel=r"Shift $v$ (units of $\sigma$)")
        top[0].set(ylabel=r"Impact (units of $\sigma$)")
        bottom[0].set(ylabel=r"$\delta - \Delta$ (units of $\sigma$)")
        figure.align_ylabels()
        figure.legend(*top[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)


def figure_5(path: Path, seed: int) -> None:
    with drawing(path, WIDTH, 3.1) as figure:
        panels = figure.subplots(1, 3, sharex=True, sharey=True)
        for axes, letter, name in zip(panels, "abc", DEFAULT_STATISTICS, strict=True):
            impact = theory.of_shift(_U, name, seed)
            x, formulas = impact.x, impact.formulas
            _exact_and_simulated(axes, impact, "shift, exact")
            axes.plot(x, formulas["algorithm_2"], "--", color=VERMILION, label="shift, Algorithm 2")
            axes.plot(x, formulas["marking"], ":", color=GREY, label="marking error of size $v$")
            axes.set(title=f"({letter}) {name}, $u$ = {_U:g} m", xlabel="Map shift $v$ (m)")
        panels[0].set(ylabel=r"Impact $\Delta$ (m)")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)


def figure_6(path: Path) -> None:
    with drawing(path, WIDTH, 2.9) as figure:
        whole, slope, near = panels = figure.subplots(1, 3)
        styles = zip(DEFAULT_STATISTICS, (BLUE, VERMILION, GREEN), ("-", "--", "-."), strict=True)
        for name, colour, line in styles:
            lam, g, rate = theory.g_and_slope(name)
            whole.plot(lam, g, line, color=colour, label=name)
            slope.plot(lam, rate, line, color=colour)
            if root := paper.lambda_star(name):
                near.plot(lam[lam <= 0.05], 1000 * g[lam <= 0.05], line, color=colour)
                near.plot(root, 0, "o", color=colour)
                place = {"xytext": (-1, 5), "textcoords": "offset points", "ha": "right"}
                near.annotate(f"{root:.4f}", (root, 0), fontsize="small", **place)
        whole.set(title=r"(a) $g$", ylabel=r"$g(\lambda)$")
        slope.set(title="(b) Its derivative", ylabel=r"$g'(\lambda)$")
        near.set(title=r"(c) The roots $\lambda^*$", ylabel=r"$1000\,g(\lambda)$")
        for axes in panels:
            axes.axhline(0, color=GREY, lw=0.8, zorder=1)
            axes.set(xlabel=r"$\lambda = \sqrt{(u - v)\,/\,(u + v)}$")
        figure.legend(loc="outside lower center", ncols=3)


def _exact_and_simulated(axes: Axes, impact: theory.Impact, label: str) -> None:
    axes.plot(impact.x, impact.exact, color=BLUE, label=label)
    value, low, high = np.array(
        [(point.value, point.low, point.high) for point in impact.simulated.values()]
    ).T
    axes.errorbar(
        list(impact.simulated),
        value,
        (value - low, high - value),
        fmt="o",
        color="black",
        markersize=2,
        elinewidth=0.8,
        capsize=2.5,
        capthick=0.8,
        label=SIMULATED,
        zorder=3,
    )


def _arrow(
    axes: Axes,
    start: tuple[float, float],
    end: tuple[float, float],
    label: str,
    offset: tuple[float, float],
    *,
    measured: bool = False,
) -> None:
    colour = VERMILION if measured else "black"
    style = {"arrowstyle": "-|>", "color": colour, "shrinkA": 6, "shrinkB": 6}
    axes.annotate("", end, start, arrowprops=style)
    x, y = np.add(start, end) / 2 + offset
    axes.text(x, y, label, color=colour, ha="center", va="center")
