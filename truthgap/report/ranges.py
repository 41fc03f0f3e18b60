"""The files of a sensitivity analysis and of a search for worst cases."""

import math
import re
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from truthgap.io.output import write_csv, write_text
from truthgap.io.stored import write_scenario
from truthgap.report import markdown
from truthgap.report.canvas import BLUE, GREY, ORANGE, VERMILION, drawing, literal
from truthgap.report.study import MAX_PLOTS, parameter_label, possible_files
from truthgap.verify.studies import Ranking, Sensitivity, StudyRow, WorstCase, WorstCases
from truthgap.verify.studies.definition import all_numbers, format_point
from truthgap.verify.studies.ranges import penalised_error, share_without_answer
from truthgap.verify.studies.search import format_error

_RANKINGS_ACROSS = 3  # the default statistics of one correction
_BAR_HEIGHT = 0.38  # of the space for one parameter, which has two bars and a gap


def write_sensitivity(result: Sensitivity, stem: Path, kind: str) -> tuple[list[Path], int]:
    """Write the CSV, summary and plot. Return the files, and the number of panels left out."""
    table, summary, plot, *_ = possible_files(stem, kind)
    write_csv(table, result.tidy())
    write_text(summary, markdown.render(result.tables()))
    ranked = [ranking for ranking in result.rankings if ranking.effects]
    if not ranked:
        plot.unlink(missing_ok=True)  # An earlier run's would pass for this one's.
        return [table, summary], 0
    shown = sorted(ranked, key=lambda ranking: ranking.correction)[:MAX_PLOTS]

    across = min(len(shown), _RANKINGS_ACROSS)
    down = math.ceil(len(shown) / across)
    height = 0.9 + down * (0.9 + 0.5 * len(shown[0].effects))
    with drawing(plot, max(4.6 * across, 6), height) as figure:
        for number, ranking in enumerate(shown, 1):
            axes = figure.add_subplot(down, across, number)
            _draw_ranking(axes, ranking)
        figure.legend(
            *axes.get_legend_handles_labels(),
            loc="outside lower center",
            ncols=2,
            title="Lines: 95% intervals.",
        )
        figure.suptitle(literal(result.study.title))
    return [table, summary, plot], len(ranked) - len(shown)


def _draw_ranking(axes: Axes, ranking: Ranking) -> None:
    """Draw two bars for each parameter, with the largest total effect on top."""
    places = np.arange(len(ranking.effects))
    for label, colour, side, shares in (
        ("main effect: alone", BLUE, -1, [effect.main for effect in ranking.effects]),
        ("total effect: with interactions", ORANGE, 1, [e.total for e in ranking.effects]),
    ):
        value, low, high = 100 * np.array([(s.value, s.low, s.high) for s in shares], float).T
        centres = places + side * _BAR_HEIGHT / 2
        axes.barh(centres, value, _BAR_HEIGHT, color=colour, label=label)
        axes.hlines(centres, low, high, color="black", linewidth=1)
    axes.set_yticks(places, [parameter_label(effect.parameter) for effect in ranking.effects])
    axes.invert_yaxis()
    axes.grid(False, axis="y")
    axes.set_xlim(0, 100)
    axes.set_xlabel(f"share of the {ranking.score}'s variance (%)")
    title = f"{ranking.correction}: {ranking.statistic} (standard deviation {ranking.spread:.1%})"
    if ranking.no_answer:
        title += f"\nno answer {100 * ranking.no_answer:.3g}% of the time, counted as 100% off"
    axes.set_title(literal(title))


def scenario_files(result: WorstCases, stem: Path) -> list[Path]:
    """Return the file of each worst case. Several are told apart by correction and statistic."""
    if len(result.cases) == 1:
        return [stem.with_name(f"{stem.name}.toml")]
    names = [f"{case.confirmed.correction}-{case.confirmed.subject}" for case in result.cases]
    names = [re.sub(r"[^\w.+-]", "_", name) for name in names]  # as in within:5 or <lambda>
    return [stem.with_name(f"{stem.name}-{name}.toml") for name in names]


def write_worst_cases(result: WorstCases, stem: Path, kind: str) -> tuple[list[Path], int]:
    """Write the CSV, summary, plot and scenarios. Return them, and the number of cases undrawn."""
    table, summary, plot, *_ = possible_files(stem, kind)
    write_csv(table, result.tidy())
    write_text(summary, markdown.render(result.tables()))
    scenarios = scenario_files(result, stem)
    for path, case in zip(scenarios, result.cases, strict=True):
        row = case.confirmed
        comment = (
            f"{result.study.title}: the worst case of the correction {row.correction} "
            f"for the {row.statistic}.\nAt {format_point(row.parameters)}.\n"
            f"{'Error' if row.error else 'RMSE'}: {format_error(row)}.\n"
            "A study's own settings, such as sample_size and assumed_marking, are not in this file."
        )
        write_scenario(path, case.scenario, comment)

    grid = {name: values for name, values in result.study.grid.items() if len(values) > 1}
    shown = result.cases[:MAX_PLOTS]
    with drawing(plot, max(3 * len(grid), 6), 1.3 + 2 * len(shown)) as figure:
        panels = figure.subplots(len(shown), len(grid), sharex="col", sharey="row", squeeze=False)
        for case, line in zip(shown, panels, strict=True):
            target = case.confirmed.correction, case.confirmed.subject
            rows = [row for row in result.searched if (row.correction, row.subject) == target]
            for axes, (name, values) in zip(line, grid.items(), strict=True):
                _draw_search(axes, rows, case, name, values, result.study.tolerance)
            score = "error" if case.confirmed.error else "RMSE"
            line[0].set_ylabel(literal(f"{target[0]}: {target[1]}\n{score} (% of real)"))
        for axes, name in zip(panels[-1], grid, strict=True):
            axes.set_xlabel(parameter_label(name))
        key = {
            label: handle
            for axes in panels[:, 0]
            for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
        }
        figure.legend(
            key.values(),
            key.keys(),
            loc="outside lower center",
            ncols=len(key),
            title=f"Band: within {100 * result.study.tolerance:g}%.",
        )
        figure.suptitle(literal(result.study.title))
    return [table, summary, plot, *scenarios], len(result.cases) - len(shown)


def _draw_search(
    axes: Axes,
    rows: list[StudyRow],
    case: WorstCase,
    parameter: str,
    values: list[float | str],
    tolerance: float,
) -> None:
    """Draw the error in every searched cell against one parameter, and mark the worst."""
    is_numeric = all_numbers(values)
    answered = [row for row in rows if share_without_answer(row) < 1]
    unanswered = [row for row in rows if share_without_answer(row) == 1]
    for label, own_rows, marker, size, colour in (
        ("searched", answered, ".", 4, BLUE),
        ("no answer", unanswered, "x", 4, GREY),
        ("worst, on fresh random numbers", [case.confirmed], "*", 11, VERMILION),
    ):
        if own_rows:
            swept = [row.parameters[parameter] for row in own_rows]
            places = swept if is_numeric else [values.index(value) for value in swept]
            errors = [100 * (penalised_error(row).value or 0) for row in own_rows]
            axes.plot(places, errors, marker, markersize=size, color=colour, label=label)
    bottom = -tolerance if case.confirmed.error else 0
    axes.axhspan(100 * bottom, 100 * tolerance, color=GREY, alpha=0.15, linewidth=0)
    if not is_numeric:
        axes.set_xticks(range(len(values)), map(literal, values), rotation=25, ha="right")
