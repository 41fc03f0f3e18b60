"""The ROC and precision-recall curves, side by side."""

from collections.abc import Sequence

import numpy as np

from truthgap.io.files import AnyPath
from truthgap.metrics import Roc
from truthgap.model import FloatArray, IntArray
from truthgap.report.canvas import GREY, drawing, literal

_STEPS = 4000  # along each axis: finer than a pixel


def draw(result: Roc, path: AnyPath, *, names: Sequence[str] = ("first", "second")) -> None:
    curves = result.curves
    detectors = (result, result.comparison or result)  # The curves say how many there are.
    with drawing(path, 8.4, 4.8) as figure:
        left, right = figure.subplots(1, 2)
        for name, (_, false, true, precision), of in zip(names, curves, detectors, strict=False):
            name, shown = literal(name[:30]), _visible(false, true, precision)
            left.plot(false[shown], true[shown], label=f"{name}: AUC {of.auc}")
            label = f"{name}: AP {of.average_precision}"
            right.plot(true[shown], precision[shown], drawstyle="steps-pre", label=label)
        prevalence = result.n_positive / (result.n_positive + result.n_negative)
        left.plot([0, 1], [0, 1], ":", color=GREY, label="chance")
        right.plot([0, 1], [prevalence] * 2, ":", color=GREY, label="chance")
        if (seen := result.confusion) and seen.precision.value is not None:
            label, recall = f"threshold {result.threshold:.5g}", seen.sensitivity.value
            left.plot(seen.false_positive_rate.value, recall, "ko", label=label)
            right.plot(recall, seen.precision.value, "ko", label=label)
        left.set(title="ROC", xlabel="false-positive rate", ylabel="true-positive rate")
        right.set(title="Precision and recall", xlabel="recall", ylabel="precision")
        for axes in (left, right):
            axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14))


def _visible(*series: FloatArray) -> IntArray:
    """The points on either side of each move that the eye could see."""
    moves = np.any([np.diff(np.rint(values * _STEPS)) != 0 for values in series], axis=0)
    return np.flatnonzero(np.r_[True, moves] | np.r_[moves, True])
