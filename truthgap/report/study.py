"""A study's files: its scores as CSV, a summary in Markdown, and line plots or heat maps.

A study sweeps parameters, and scores each correction of each statistic at every point of the sweep.
The plots show those scores in percent. A row's `subject` is the statistic that it scores.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from typing import TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import SymLogNorm
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, SymmetricalLogLocator

from truthgap._threads import Progress
from truthgap.io.output import write_csv, write_text
from truthgap.model import FloatArray
from truthgap.report import markdown
from truthgap.report.canvas import COLOURS, GREY, drawing, literal
from truthgap.verify.studies import StudyResult, StudyRow, format_point
from truthgap.verify.studies.definition import all_numbers

T = TypeVar("T")
SweptValues = Sequence[float | str]

MAX_PLOTS = 24  # files for one study; the CSV still has every score
MAX_COLUMNS = 8  # statistics side by side; any more go on to another plot

_MAX_CHART_HEIGHT = 100  # inches; the picture of a taller chart would take gigabytes
_MARKERS = "os^Dv<>"
_BAR_STANDARD_ERRORS = 1.96  # to either side, for a 95% interval

# A heat map's colours end at its largest error, but within this range, and its colour bar has these
# ticks. All are multiples of the study's tolerance.
_MIN_COLOUR_LIMIT, _MAX_COLOUR_LIMIT = 3, 75
_COLOUR_TICKS = (0, 1, 2.5, 5, 12.5, 25, 50)

_SCORE_LABELS = {
    "error": "error (% of real)",
    "bias": "bias (% of real)",
    "noise": "noise (% of real)",
    "rmse": "RMSE (% of real)",
    "no_answer": "no answer (%)",
    "worse_than_none": "worse than none (%)",
    "coverage": "coverage (%)",
    "width": "interval width (% of real)",
}
# A study of campaigns shows these instead.
_CAMPAIGN_LABELS = {
    "bias": "bias (% of real)",
    "coverage": "coverage (%)",
    "width_over_range": "width (% of the\nsampling range)",
    "unbounded": "infinite limit (%)",
    "no_answer": "no value (%)",
    "told_apart": "equal systems\ntold apart (%)",
}
_IDEAL_SCORES = {"coverage": 95, "width_over_range": 100, "told_apart": 5}
_RARE_EVENTS = ("no_answer", "worse_than_none", "unbounded", "told_apart")
_PARAMETER_LABELS = {
    "assumed_marking": "assumed / true marking error",
    "map.scale": "map scale (factor)",
    "marking_correlation": "marking-real correlation",
    "quantile": "quantile level",
    "sample_size": "points per experiment",
    "v_over_u": "truth / validation error, v/u",
}
# Any other parameter is a dotted path such as `real.df`, and is labelled key by key.
_KEY_LABELS = {
    "df": "degrees of freedom",
    "direction_deg": "direction (°)",
    "ratio": "ratio, X/Y",
    "rho": "X-Y correlation",
    "rotation_deg": "rotation (°)",
    "real": "real error",
}
_LENGTH_KEYS = {"bias", "center", "origin", "rectangle", "scale", "shift", "sigma"}

# Ticks as 0.1 and 100, where a logarithmic axis would show powers of ten.
_PLAIN_TICKS = FuncFormatter(lambda value, _: f"{value:zg}".replace("-", "\N{MINUS SIGN}"))


def possible_files(stem: Path, kind: str) -> list[Path]:
    """Return the paths that a study may write: its CSV, summary, lone plot and numbered plots."""
    numbered = [f"-{number}.{kind}" for number in range(1, MAX_PLOTS + 1)]
    endings = [".csv", ".md", f".{kind}", *numbered]
    return [stem.with_name(stem.name + ending) for ending in endings]


def write_study(
    result: StudyResult, stem: Path, kind: str, progress: Progress | None = None
) -> tuple[list[Path], int]:
    """Write a study's CSV, summary and plots.

    Two numeric parameters make heat maps, and otherwise the plots are lines. Named cases of
    campaigns make a chart with a line for each. Parameters that do not fit in one plot make a plot
    for each combination of their values.

    Parameters
    ----------
    result : StudyResult
        What `truthgap.verify.study` returned.
    stem : Path
        The files' path, without an ending.
    kind : {"png", "pdf", "svg"}
        The plots' format.
    progress : callable, optional
        Called after each plot, with the number drawn and their total.

    Returns
    -------
    written : list of Path
        The files.
    left_out : int
        How many plots were not drawn, because there were more than `MAX_PLOTS`.
    """
    table, summary, lone_plot, *numbered_plots = possible_files(stem, kind)
    write_csv(table, result.tidy())
    write_text(summary, markdown.render(result.tables()))

    x, y, by_line, by_plot = _assign_parameters(result)
    is_chart = result.study.has_walk and not (x and all_numbers(result.grid[x]))
    if is_chart:
        by_plot = []
    plots = _split_into_plots(result.rows, by_plot)
    paths = numbered_plots[: len(plots)] if len(plots) > 1 else [lone_plot]
    for done, (path, (point, rows)) in enumerate(zip(paths, plots, strict=False), start=1):
        title = result.study.title
        if point:
            title += f" ({point.replace('case = ', '')})"
        if is_chart:
            _draw_case_chart(result, rows, path, literal(title))
        elif y:
            _draw_heat_maps(result, rows, path, literal(title), x, y)
        else:
            _draw_line_plots(result, rows, path, literal(title), x, by_line)
        if progress:
            progress(done, len(paths))
    return [table, summary, *paths], len(plots) - len(paths)


def _assign_parameters(result: StudyResult) -> tuple[str, str, str, list[str]]:
    """Return the parameters that vary along x, along y, from line to line, and from plot to plot.

    Each of the first three is empty if no parameter has that role.
    """
    varied = [name for name, values in result.grid.items() if len(values) > 1]
    numeric = [name for name in varied if all_numbers(result.grid[name])]
    if not varied:
        return "", "", "", []
    if len(numeric) >= 2 and not result.study.has_walk:  # A heat map would not show coverage.
        x, y = numeric[:2]
        return x, y, "", [name for name in varied if name not in (x, y)]
    x = numeric[0] if numeric else varied[0]
    others = [name for name in varied if name != x]
    by_line = others[0] if others else ""
    return x, "", by_line, others[1:]


def _split_into_plots(
    rows: Iterable[StudyRow], by_plot: list[str]
) -> list[tuple[str, list[StudyRow]]]:
    """Return, for each plot, its values of the parameters `by_plot` in words, and its rows."""
    by_point: dict[str, list[StudyRow]] = defaultdict(list)
    for row in rows:
        by_point[format_point({name: row.parameters[name] for name in by_plot})].append(row)
    plots = []
    for point, own_rows in by_point.items():
        subjects = _distinct(row.subject for row in own_rows)
        for first in range(0, len(subjects), MAX_COLUMNS):
            shown = subjects[first : first + MAX_COLUMNS]
            plots.append((point, [row for row in own_rows if row.subject in shown]))
    return plots


# Line plots


def _draw_line_plots(
    result: StudyResult, rows: list[StudyRow], path: Path, title: str, x: str, by_line: str
) -> None:
    """Draw a row of panels for each score, with a column for each statistic."""
    labels = _CAMPAIGN_LABELS if result.study.has_walk else _SCORE_LABELS
    scores, zero_note = _scores_to_draw(rows, labels)
    subjects = _distinct(row.subject for row in rows)
    x_values = result.grid.get(x, [""])
    tolerance = 100 * result.study.tolerance
    lines: dict[str, list[StudyRow]] = defaultdict(list)  # by their label in the legend
    for row in rows:
        label = f"{row.correction}, {row.parameters[by_line]}" if by_line else row.correction
        lines[label].append(row)

    width, height = max(3 * len(subjects), 5.5), 1.2 + 1.9 * len(scores)
    if len(scores) == 1:
        height += 1
    with drawing(path, width, height) as figure:
        panels = figure.subplots(
            len(scores), len(subjects), sharex=True, sharey="row", squeeze=False
        )
        for (i, j), axes in np.ndenumerate(panels):
            _draw_lines(axes, lines, subjects[j], scores[i], x, x_values)
            if j == 0:
                axes.set_ylabel(labels[scores[i]])
            if i == 0 and subjects[j] != x:
                axes.set_title(subjects[j])
            _set_x_axis(axes, x if i == len(scores) - 1 else "", x_values)
        # The guides depend on a shared axis's range, so they wait until it has all its data.
        for (i, _), axes in np.ndenumerate(panels):
            _draw_guides(axes, scores[i], tolerance)
        figure.legend(
            *panels[0, 0].get_legend_handles_labels(),
            loc="outside lower center",
            ncols=min(len(lines), max(len(subjects) + 1, 3)),
            title=f"Correction. Bars: 95% Monte Carlo intervals. Band: within {tolerance:g}%."
            + zero_note,
        )
        figure.suptitle(title)


def _scores_to_draw(rows: list[StudyRow], labels: dict[str, str]) -> tuple[list[str], str]:
    """Return the scores that would not leave their panels empty, and a note on those that are 0."""
    scores, always_zero = [], []
    for name, label in labels.items():
        values = np.array([_in_percent(row, name)[0] for row in rows])
        values = values[~np.isnan(values)]
        if name in _RARE_EVENTS and values.size and not values.any():
            always_zero.append(label.removesuffix(" (%)").replace("\n", " "))
        elif values.size:
            scores.append(name)
    if not scores:  # A plot needs a panel, even if no correction has an answer.
        return ["error" if rows[0].error else "bias"], "\nThere is no answer in any cell."
    return scores, f"\n0% throughout: {'; '.join(always_zero)}." if always_zero else ""


def _draw_lines(
    axes: Axes,
    lines: dict[str, list[StudyRow]],
    subject: str,
    score: str,
    x: str,
    x_values: SweptValues,
) -> None:
    """Draw one score of one statistic, for each line. Named values of `x` get markers only."""
    is_numeric = all_numbers(x_values)
    for index, (label, line) in enumerate(lines.items()):
        rows = [row for row in line if row.subject == subject]
        if is_numeric:
            rows.sort(key=lambda row: row.parameters[x])
            positions = [row.parameters[x] for row in rows]
        else:
            nudge = 0.08 * (index - len(lines) / 2 + 0.5)  # so that the markers do not overlap
            positions = [x_values.index(row.parameters.get(x, "")) + nudge for row in rows]
        values, standard_errors = np.transpose([_in_percent(row, score) for row in rows])
        axes.errorbar(
            positions,
            values,
            np.nan_to_num(_BAR_STANDARD_ERRORS * standard_errors),
            color=COLOURS[index % len(COLOURS)],
            marker=_MARKERS[index % len(_MARKERS)],
            markersize=3,
            linewidth=1.2,
            linestyle="-" if is_numeric else "",
            label=literal(label),
        )


def _draw_guides(axes: Axes, score: str, tolerance: float) -> None:
    """Mark what a good score is, and fit the vertical axis to it. `tolerance` is in percent."""
    if score in ("error", "bias", "noise", "rmse"):
        bottom = 0 if score in ("noise", "rmse") else -tolerance
        axes.axhspan(bottom, tolerance, color=GREY, alpha=0.15, linewidth=0)
        low, high = axes.get_ylim()
        if high - low > 50 * tolerance:  # Keep the tolerance in sight beside gross errors.
            axes.set_yscale("asinh", linear_width=tolerance)
            first_tick = 10 ** math.ceil(math.log10(tolerance))  # Any nearer would crowd the 0.
            axes.yaxis.set_major_locator(SymmetricalLogLocator(base=10, linthresh=first_tick))
            axes.yaxis.set_major_formatter(_PLAIN_TICKS)
    elif score in _RARE_EVENTS:
        top = max(axes.get_ylim()[1], 5)
        axes.set_ylim(-0.03 * top, top)  # Room for the markers at 0, but not for a negative tick.
    if score in _IDEAL_SCORES:
        axes.axhline(_IDEAL_SCORES[score], color=GREY, linestyle="--", linewidth=0.8)


# The chart of named cases


def _draw_case_chart(result: StudyResult, rows: list[StudyRow], path: Path, title: str) -> None:
    """Draw a line of panels for each correction, with a panel for each score and the cases down."""
    scores, zero_note = _scores_to_draw(rows, _CAMPAIGN_LABELS)
    corrections = _distinct(row.correction for row in rows)
    cases = _distinct(format_point(row.parameters) for row in rows)
    tolerance = 100 * result.study.tolerance

    height = 1.2 + len(corrections) * (0.8 + 0.3 * len(cases))
    with drawing(path, 3 + 1.6 * len(scores), min(height, _MAX_CHART_HEIGHT)) as figure:
        panels = figure.subplots(
            len(corrections), len(scores), sharex="col", sharey=True, squeeze=False
        )
        for (i, j), axes in np.ndenumerate(panels):
            own_rows = [row for row in rows if row.correction == corrections[i]]
            _draw_cases(axes, own_rows, cases, scores[j])
        for (i, j), axes in np.ndenumerate(panels):  # The shared axes now have all their data.
            _draw_chart_guides(axes, scores[j], tolerance)
            if i == 0:
                axes.set_title(_CAMPAIGN_LABELS[scores[j]])
            if j == 0 and len(corrections) > 1:
                axes.set_ylabel(corrections[i])
        names = [literal(case.removeprefix("case = ")) for case in cases]
        panels[0, 0].set_yticks(range(len(cases)), names)
        panels[0, 0].set_ylim(len(cases) - 0.5, -0.5)
        figure.legend(
            *panels[0, 0].get_legend_handles_labels(),
            loc="outside lower center",
            ncols=MAX_COLUMNS,
            title=f"{result.campaigns_in_words()} Bars: 95% Monte Carlo intervals. "
            f"Band: within {tolerance:g}%. Dashes: ideal.{zero_note}",
        )
        figure.suptitle(title if len(corrections) > 1 else f"{title}: {corrections[0]}")


def _draw_cases(axes: Axes, rows: list[StudyRow], cases: list[str], score: str) -> None:
    """Draw one score of one correction, with a marker for each statistic in each case's stripe."""
    subjects = _distinct(row.subject for row in rows)
    for index, subject in enumerate(subjects):
        own_rows = [row for row in rows if row.subject == subject]
        nudge = 0.8 * ((index + 0.5) / len(subjects) - 0.5)  # so that the bars do not overlap
        values, standard_errors = np.transpose([_in_percent(row, score) for row in own_rows])
        axes.errorbar(
            values,
            [cases.index(format_point(row.parameters)) + nudge for row in own_rows],
            xerr=np.nan_to_num(_BAR_STANDARD_ERRORS * standard_errors),
            color=COLOURS[index % len(COLOURS)],
            marker=_MARKERS[index % len(_MARKERS)],
            markersize=3,
            linewidth=0.8,
            linestyle="",
            label=literal(subject),
        )
    axes.grid(False, axis="y")
    for index in range(0, len(cases), 2):
        axes.axhspan(index - 0.5, index + 0.5, color=GREY, alpha=0.06, linewidth=0)


def _draw_chart_guides(axes: Axes, score: str, tolerance: float) -> None:
    """Mark what a good score is, and keep the axis to what the score can be."""
    if score == "bias":
        axes.axvspan(-tolerance, tolerance, color=GREY, alpha=0.15, linewidth=0)
    if score in _IDEAL_SCORES:
        axes.axvline(_IDEAL_SCORES[score], color=GREY, linestyle="--", linewidth=0.8)
    low, high = axes.get_xlim()
    if score in _RARE_EVENTS:
        axes.set_xlim(-0.03 * max(high, 5), max(high, 5))
    elif score == "coverage":
        axes.set_xlim(low, min(high, 101))


# Heat maps


def _draw_heat_maps(
    result: StudyResult, rows: list[StudyRow], path: Path, title: str, x: str, y: str
) -> None:
    """Draw a row of maps for each correction, with a column for each statistic.

    They show the signed error. With a sample size, a correction has a row of its bias and another
    of its RMSE.
    """
    scores = ("bias", "rmse") if rows[0].rmse else ("error",)
    tolerance = 100 * result.study.tolerance
    xs, ys = sorted(result.grid[x]), sorted(result.grid[y])
    layers = _distinct((row.correction, score) for row in rows for score in scores)
    subjects = _distinct(row.subject for row in rows)
    errors = np.full((len(layers), len(subjects), len(ys), len(xs)), np.nan)
    for row, score in product(rows, scores):
        panel = layers.index((row.correction, score)), subjects.index(row.subject)
        cell = ys.index(row.parameters[y]), xs.index(row.parameters[x])
        errors[*panel, *cell], _ = _in_percent(row, score)

    largest = np.nan_to_num(np.abs(errors)).max()
    limit = np.clip(largest, _MIN_COLOUR_LIMIT * tolerance, _MAX_COLOUR_LIMIT * tolerance)
    colour_scale = SymLogNorm(tolerance, linscale=0.5, vmin=-limit, vmax=limit)
    with drawing(path, max(1.5 + 2.4 * len(subjects), 5.5), 1 + 2.1 * len(layers)) as figure:
        panels = figure.subplots(
            len(layers),
            len(subjects),
            sharex=True,
            sharey=True,
            squeeze=False,
            gridspec_kw={"wspace": 0.06},
        )
        for (i, j), axes in np.ndenumerate(panels):
            correction, score = layers[i]
            ending = {"error": "", "bias": ", bias", "rmse": ", RMSE"}[score]
            axes.set_title(literal(f"{correction}: {subjects[j]}{ending}"))
            axes.set_facecolor("#999999")  # It shows through where there is no answer.
            axes.grid(False)
            if j == 0:
                axes.set_ylabel(parameter_label(y))
            if _suits_log_scale(ys):
                axes.set_yscale("log")
                _set_log_ticks(axes.yaxis, ys)
            _set_x_axis(axes, x if i == len(layers) - 1 else "", xs)
            edges = _cell_edges(xs), _cell_edges(ys)
            mesh = axes.pcolormesh(
                *edges, errors[i, j], cmap="RdBu_r", norm=colour_scale, rasterized=True
            )
            _draw_tolerance_contours(axes, xs, ys, errors[i, j], tolerance)

        colour_bar = figure.colorbar(
            mesh,
            ax=panels,
            label=_SCORE_LABELS["error"],
            ticks=sorted({sign * tolerance * tick for tick in _COLOUR_TICKS for sign in (-1, 1)}),
            format=_PLAIN_TICKS,
            extend="max" if largest >= _MAX_COLOUR_LIMIT * tolerance else "neither",
            aspect=12 * len(layers),
        )
        colour_bar.minorticks_off()
        colour_bar.ax.set_ylim(max(-limit, -100), limit)  # No length is over 100% too low.
        key = f"{tolerance:g}% too high (solid) or too low (dashed)."
        if "rmse" in scores:
            key = f"an RMSE of {tolerance:g}%, and a bias\n{key}"
        key = f"Contours: {key}"
        if np.isnan(errors).any():
            key += " Grey: no answer."
        figure.supxlabel(key, size="small")
        figure.suptitle(title)


def _draw_tolerance_contours(
    axes: Axes, xs: SweptValues, ys: SweptValues, errors: FloatArray, tolerance: float
) -> None:
    """Outline where the errors cross the tolerance, or say that they all lie within it."""
    answered = errors[np.isfinite(errors)]
    if not answered.size:
        return
    levels = [level for level in (-tolerance, tolerance) if answered.min() < level < answered.max()]
    worst = np.abs(errors).max()  # NaN if any cell has no answer
    if levels:
        styles = ["--" if level < 0 else "-" for level in levels]
        axes.contour(xs, ys, errors, levels, colors="black", linewidths=1, linestyles=styles)
    elif worst <= tolerance:  # Without a note, so pale a map looks empty.
        note = f"all within {math.ceil(10 * worst) / 10:g}%"
        axes.text(0.5, 0.5, note, ha="center", va="center", transform=axes.transAxes)


def _cell_edges(values: SweptValues) -> FloatArray:
    """Return edges that lie halfway between the values, on the scale on which they are drawn."""
    centres = np.array(values, float)
    if _suits_log_scale(values):
        between = np.sqrt(centres[1:] * centres[:-1])
    else:
        between = (centres[1:] + centres[:-1]) / 2
    return np.concatenate([centres[:1], between, centres[-1:]])


# What both kinds of plot share


def _set_x_axis(axes: Axes, parameter: str, values: SweptValues) -> None:
    """Label the horizontal axis, and give it named, linear or logarithmic ticks."""
    axes.set_xlabel(parameter_label(parameter))
    if not all_numbers(values):
        axes.set_xticks(range(len(values)), map(literal, values), rotation=25, ha="right")
        axes.set_xlim(-0.5, len(values) - 0.5)
    elif _suits_log_scale(values):
        axes.set_xscale("log")
        _set_log_ticks(axes.xaxis, values)


def _set_log_ticks(axis: Axis, values: SweptValues) -> None:
    decades = np.ptp(np.log10(np.array(values, float)))
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades <= 2 else (1,)))
    axis.set_major_formatter(_PLAIN_TICKS)
    axis.set_minor_formatter(NullFormatter())


def parameter_label(name: str) -> str:
    """Return a swept parameter in words, with its unit."""
    if name in _PARAMETER_LABELS:
        return _PARAMETER_LABELS[name]
    keys = name.split(".")
    label = " ".join(_KEY_LABELS.get(key, key) for key in keys)
    # A length's ratio or direction is no length, and a map's scale is a factor.
    is_unitless = keys[-1] in _KEY_LABELS or name.startswith("map.scale")
    if _LENGTH_KEYS.intersection(keys) and not is_unitless:
        label += "\n(scenario's unit of length)"
    return literal(label)


def _in_percent(row: StudyRow, score: str) -> tuple[float, float]:
    """Return a score and its standard error in percent, or NaNs if the row has no such score."""
    estimate = getattr(row, score)
    if estimate is None or estimate.value is None:
        return math.nan, math.nan
    return 100 * estimate.value, 100 * (estimate.se or 0)


def _suits_log_scale(values: SweptValues) -> bool:
    """Return whether the values are positive, span a factor of ten, and crowd at the low end."""
    numbers = np.array(values, float)
    return bool(0 < 10 * numbers.min() <= numbers.max() and np.median(numbers) < numbers.max() / 3)


def _distinct(items: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(items))
