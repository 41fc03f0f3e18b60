"""What a study's plots share: labels, scales, and figures in percent."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from truthgap.report.canvas import literal
from truthgap.verify.studies import Row

T = TypeVar("T")

LABELS = {
    "error": "error (% of real)",
    "bias": "bias (% of real)",
    "rmse": "RMSE (% of real)",
    "no_answer": "no answer (%)",
    "worse_than_none": "worse than none (%)",
    "coverage": "coverage (%)",
    "width": "interval width (% of real)",
}
_PARAMETERS = {
    "assumed_marking": "assumed / true marking error",
    "map.scale": "map scale (factor)",
    "marking_correlation": "marking-real correlation",
    "quantile": "quantile level",
    "sample_size": "points per experiment",
    "v_over_u": "truth / validation error, v/u",
}
_WORDS = {
    "df": "degrees of freedom",
    "direction_deg": "direction (°)",
    "ratio": "ratio, X/Y",
    "rho": "X-Y correlation",
    "rotation_deg": "rotation (°)",
    "real": "real error",
}
_LENGTHS = {"bias", "center", "origin", "rectangle", "scale", "shift", "sigma"}
PLAIN = FuncFormatter(lambda value, _: f"{value:zg}".replace("-", "\N{MINUS SIGN}"))


def scale(panel: Axes, name: str, values: Sequence[float | str]) -> None:
    panel.set_xlabel(axis_label(name))
    if not numeric(values):
        panel.set_xticks(range(len(values)), map(literal, values), rotation=25, ha="right")
        panel.set_xlim(-0.5, len(values) - 0.5)
    elif logarithmic(values):
        panel.set_xscale("log")
        log_ticks(panel.xaxis, values)


def log_ticks(axis: Axis, values: Sequence[float | str]) -> None:
    few_decades = np.ptp(np.log10(np.array(values, float))) <= 2
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if few_decades else (1,)))
    axis.set_major_formatter(PLAIN)
    axis.set_minor_formatter(NullFormatter())


def axis_label(name: str) -> str:
    """A swept parameter in words, with its unit. Lengths are in the scenario's own."""
    if name in _PARAMETERS:
        return _PARAMETERS[name]
    steps = name.split(".")
    unitless = steps[-1] in _WORDS or name.startswith("map.scale") or _LENGTHS.isdisjoint(steps)
    words = " ".join(_WORDS.get(step, step) for step in steps)
    return literal(words if unitless else f"{words}\n(scenario's unit of length)")


def percent(row: Row, name: str) -> tuple[float, float]:
    figure = getattr(row, name)
    if figure is None or figure.value is None:
        return math.nan, math.nan
    return 100 * figure.value, 100 * (figure.se or 0)


def numeric(values: Sequence[float | str]) -> bool:
    return not any(isinstance(value, str) for value in values)


def logarithmic(values: Sequence[float | str]) -> bool:
    """Whether the values crowd at the low end of a wide range."""
    at = np.array(values, float)
    return bool(0 < 10 * at.min() <= at.max() and np.median(at) < at.max() / 3)


def distinct(items: list[T]) -> list[T]:
    return list(dict.fromkeys(items))
