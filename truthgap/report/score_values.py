"""The plot of `score values`: the two signals, and the error between them."""

import numpy as np
from matplotlib.axes import Axes

from truthgap.io.files import AnyPath
from truthgap.metrics import Values
from truthgap.model import FloatArray
from truthgap.report.canvas import BLUE, GREEN, GREY, VERMILION, drawing

_COLUMNS = 2000  # More points than this are drawn as their envelope, which keeps every spike.


def draw(result: Values, path: AnyPath) -> None:
    reference, moved, estimate = result.series
    rate = result.rate or 1.0
    with drawing(path, 8, 5) as figure:
        signals, errors = figure.subplots(2, sharex=True)
        _trace(signals, reference, rate, BLUE, "reference")
        _trace(signals, estimate, rate, VERMILION, "estimate")
        if result.with_delay:
            signals.set_title(f"Delay {result.delay} {result.delay_unit}")
            _trace(errors, reference - estimate, rate, GREY, "as logged")
        label = "delay removed" if result.with_delay else "error"
        _trace(errors, moved - estimate, rate, GREEN, label)
        signals.set_ylabel("value")
        errors.set(title=f"RMSE {result.rmse}, bias {result.bias}", ylabel="truth - estimate")
        errors.set_xlabel("time from the first row (s)" if result.rate else "sample")
        figure.legend(loc="outside lower center", ncols=4)


def _trace(axes: Axes, series: FloatArray, rate: float, colour: str, label: str) -> None:
    rows = np.arange(0, len(series), len(series) // _COLUMNS + 1)
    if len(rows) < len(series):
        ends = np.fmin.reduceat(series, rows), np.fmax.reduceat(series, rows)
        rows, series = rows.repeat(2), np.column_stack(ends).ravel()
    marker = "." if len(series) < 100 else ""
    axes.plot(rows / rate, series, color=colour, label=label, lw=0.8, alpha=0.85, marker=marker)
