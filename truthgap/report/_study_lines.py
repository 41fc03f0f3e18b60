"""A study's figures along one swept parameter."""

import itertools
import math
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import SymmetricalLogLocator

from truthgap.report._study_axes import (
    LABELS,
    PLAIN,
    distinct,
    numeric,
    percent,
    scale,
)
from truthgap.report.canvas import COLOURS, GREY, drawing, literal
from truthgap.verify.studies import Row, StudyResult


def lines(
    result: StudyResult, rows: list[Row], path: Path, title: str, x: str, styled: str
) -> None:
    names = [name for name in result.figures if name in LABELS]
    subjects = distinct([row.subject for row in rows])
    series = distinct([(row.correction, row.parameters.get(styled)) for row in rows])
    values = result.grid.get(x, [""])
    with drawing(
        path, max(3 * len(subjects), 5.5), 1.2 + 1.9 * len(names) + (len(names) == 1)
    ) as figure:
        panels = figure.subplots(
            len(names), len(subjects), sharex=True, sharey="row", squeeze=False
        )
        for (i, name), (j, subject) in itertools.product(enumerate(names), enumerate(subjects)):
            panel = panels[i, j]
            for k, key in enumerate(series):
                chosen = [
                    r
                    for r in rows
                    if (r.subject, r.correction, r.parameters.get(styled)) == (subject, *key)
                ]
                if numeric(values):
                    chosen.sort(key=lambda row: row.parameters[x])
                at = [row.parameters.get(x, "") for row in chosen]
                y, se = np.transpose([percent(row, name) for row in chosen])
                panel.errorbar(
                    at
                    if numeric(values)
                    else [values.index(v) + 0.08 * (k - len(series) / 2 + 0.5) for v in at],
                    y,
                    np.nan_to_num(1.96 * se),
                    color=COLOURS[k % len(COLOURS)],
                    marker="os^Dv<>"[k % 7],
                    markersize=3,
                    linewidth=1.2,
                    linestyle="-" if numeric(values) else "",
                    label=literal(", ".join(str(part) for part in key if part is not None)),
                )
            panel.set(
                ylabel=LABELS[name] if j == 0 else "",
                title=subject if i == 0 and subject != x else "",
            )
            scale(panel, x if i == len(names) - 1 else "", values)
        tolerance = 100 * result.study.tolerance
        for row_of_panels, name in zip(panels, names, strict=True):
            for panel in row_of_panels:  # once the shared axis has all its data
                _guides(panel, name, tolerance)
        handles, labels = panels[0, 0].get_legend_handles_labels()
        figure.legend(
            handles,
            labels,
            loc="outside lower center",
            ncols=min(len(labels), max(len(subjects) + 1, 3)),
            title=f"Correction. Bars: 95% Monte Carlo intervals. Band: within {tolerance:g}%.",
        )
        figure.suptitle(title)


def _guides(panel: Axes, name: str, tolerance: float) -> None:
    if name in ("error", "bias", "rmse"):
        least = 0 if name == "rmse" else -tolerance
        panel.axhspan(least, tolerance, color=GREY, alpha=0.15, linewidth=0)
        low, high = panel.get_ylim()
        if high - low > 50 * tolerance:  # keep the tolerance in sight beside gross errors
            panel.set_yscale("asinh", linear_width=tolerance)
            first = 10 ** math.ceil(math.log10(tolerance))  # any nearer to 0 would crowd it
            panel.yaxis.set_major_locator(SymmetricalLogLocator(base=10, linthresh=first))
            panel.yaxis.set_major_formatter(PLAIN)
    elif name in ("no_answer", "worse_than_none"):
        top = max(panel.get_ylim()[1], 5)
        panel.set_ylim(-0.03 * top, top)  # room for the markers at 0, and for no negative tick
    elif name == "coverage":
        panel.axhline(95, color=GREY, linestyle="--", linewidth=0.8)
