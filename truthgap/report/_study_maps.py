"""A study's errors over two swept parameters."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.colors import SymLogNorm

from truthgap.report._study_axes import (
    LABELS,
    PLAIN,
    axis_label,
    distinct,
    log_ticks,
    logarithmic,
    percent,
    scale,
)
from truthgap.report.canvas import drawing, literal
from truthgap.verify.studies import Row, StudyResult


def heat_maps(result: StudyResult, rows: list[Row], path: Path, title: str, x: str, y: str) -> None:
    name, tolerance = "rmse" if rows[0].rmse else "error", 100 * result.study.tolerance
    xs, ys = (sorted(result.grid[axis]) for axis in (x, y))
    corrections = distinct([row.correction for row in rows])
    subjects = distinct([row.subject for row in rows])
    maps: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.empty((len(ys), len(xs))))
    for row in rows:
        at = ys.index(row.parameters[y]), xs.index(row.parameters[x])
        maps[row.correction, row.subject][at] = percent(row, name)[0]
    top = min(max(np.nan_to_num(np.abs(list(maps.values()))).max(), 3 * tolerance), 75 * tolerance)
    norm = SymLogNorm(tolerance, linscale=0.5, vmin=-top, vmax=top)
    least = 0 if name == "rmse" else max(-top, -100)  # a length cannot be over 100% too low
    with drawing(path, max(1.5 + 2.4 * len(subjects), 5.5), 1 + 2.1 * len(corrections)) as figure:
        panels = figure.subplots(
            len(corrections),
            len(subjects),
            sharex=True,
            sharey=True,
            squeeze=False,
            gridspec_kw={"wspace": 0.06},
        )
        for (i, correction), (j, subject) in itertools.product(
            enumerate(corrections), enumerate(subjects)
        ):
            panel, errors = panels[i, j], maps[correction, subject]
            panel.set(
                title=literal(f"{correction}: {subject}"),
                ylabel=axis_label(y) if j == 0 else "",
                facecolor="#999999",
            )
            panel.grid(False)
            if logarithmic(ys):
                panel.set_yscale("log")
                log_ticks(panel.yaxis, ys)
            scale(panel, x if i == len(corrections) - 1 else "", xs)
            mesh = panel.pcolormesh(
                _edges(xs), _edges(ys), errors, cmap="RdBu_r", norm=norm, rasterized=True
            )
            known = errors[np.isfinite(errors)]
            if levels := [
                t for t in (-tolerance, tolerance) if known.size and known.min() < t < known.max()
            ]:
                panel.contour(
                    xs,
                    ys,
                    errors,
                    levels,
                    colors="black",
                    linewidths=1,
                    linestyles=["--" if t < 0 else "-" for t in levels],
                )
            elif (worst := np.abs(errors).max()) <= tolerance:
                note = f"all within {math.ceil(10 * worst) / 10:g}%"  # or it looks empty
                panel.text(0.5, 0.5, note, ha="center", va="center", transform=panel.transAxes)
        ticks = [sign * tolerance * k for k in (0, 1, 2.5, 5, 12.5, 25, 50) for sign in (-1, 1)]
        bar = figure.colorbar(
            mesh,
            ax=panels,
            label=LABELS[name],
            ticks=sorted(set(ticks)),
            format=PLAIN,
            extend="max" if top == 75 * tolerance else "neither",
            aspect=12 * len(corrections),
        )
        bar.minorticks_off()
        bar.ax.set_ylim(least, top)
        gaps = " Grey: no answer." if np.isnan(list(maps.values())).any() else ""
        figure.supxlabel(
            f"Contours: an RMSE of {tolerance:g}%.{gaps}"
            if name == "rmse"
            else f"Contours: {tolerance:g}% too high (solid) or too low (dashed).{gaps}",
            size="small",
        )
        figure.suptitle(title)


def _edges(centres: Sequence[float | str]) -> np.ndarray:
    at = np.array(centres, float)
    between = np.sqrt(at[1:] * at[:-1]) if logarithmic(centres) else (at[1:] + at[:-1]) / 2
    return np.concatenate([at[:1], between, at[-1:]])
