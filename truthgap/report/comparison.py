"""Each system's primary figure, and each difference, with their intervals."""

import math
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes

from truthgap.evaluate import Comparison
from truthgap.io.files import AnyPath
from truthgap.model import Estimate
from truthgap.report.canvas import BLUE, GREY, VERMILION, drawing, literal

_STYLES = {"validation": (VERMILION, "s"), "real": (BLUE, "o")}
_MOST_CONTRASTS = 30


def draw(result: Comparison, path: AnyPath) -> None:
    name, standings = result.primary, result.standings
    ranking, contrasts = (result.real or result.validation).ranking, result.contrasts
    # With many systems, only the differences from the best one.
    shown = [
        k
        for k, c in enumerate(contrasts)
        if len(contrasts) <= _MOST_CONTRASTS or ranking[0] in (c.system, c.against)
    ]
    share = name.startswith("within")
    label = f"share {name}" if share else f"{name} error" + f" ({result.unit})" * bool(result.unit)
    heights = [len(ranking) + 1, len(shown) + 1]
    with drawing(path, 6.5, 1.3 + 0.4 * sum(heights)) as figure:
        top, bottom = figure.subplots(2, height_ratios=heights)
        figures = {e: [s.systems[system][name] for system in ranking] for e, s in standings.items()}
        _forest(top, ranking, figures)
        top.set(title="Systems, best first", xlabel=label[0].upper() + label[1:])
        bottom.axvline(0, color=GREY, lw=0.8)
        pairs = [f"{contrasts[k].system} - {contrasts[k].against}" for k in shown]
        _forest(
            bottom,
            [f"{pair}\n({contrasts[k].verdict})" for pair, k in zip(pairs, shown, strict=True)],
            {e: [s.contrasts[k].difference[name] for k in shown] for e, s in standings.items()},
        )
        bottom.set(title="Paired differences", xlabel=f"Difference in {label}")
        figure.legend(
            *top.get_legend_handles_labels(),
            title=f"Bars: {100 * result.confidence:g}% intervals, to the edge if unbounded",
            loc="outside lower center",
            ncols=2,
        )


def _forest(axes: Axes, names: Sequence[str], series: Mapping[str, Sequence[Estimate]]) -> None:
    ends = [x for each in series.values() for e in each for x in (e.value, e.low, e.high)]
    axes.update_datalim([(x, 0) for x in ends if x is not None and math.isfinite(x)])
    axes.autoscale_view()
    left, right = axes.get_xlim()
    for k, (error, figures) in enumerate(series.items()):
        colour, marker = _STYLES[error]
        rows = [row + 0.25 * (k - (len(series) - 1) / 2) for row in range(len(names))]
        values = [math.nan if e.value is None else e.value for e in figures]
        lows, highs = [max(e.low, left) for e in figures], [min(e.high, right) for e in figures]
        axes.hlines(rows, lows, highs, color=colour)
        axes.plot(values, rows, marker, color=colour, label=f"{error} error")
    axes.set_yticks(range(len(names)), list(map(literal, names)))
    axes.set(xlim=(left, right), ylim=(len(names) - 0.5, -0.5))
