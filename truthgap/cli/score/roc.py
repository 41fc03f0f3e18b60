"""`truthgap score roc`: labels and scores, from one table or two."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from truthgap.cli._common import Confidence, Json, Plot, check_plot, share, show

if TYPE_CHECKING:
    from truthgap.io.sheet import Sheet

# A name in an earlier group wins over any in a later one.
_LABELS = (
    ("label", "labels", "y_true", "truth", "ground_truth", "true_label"),
    ("class", "target", "actual", "reference", "outcome", "is_anomaly", "event", "y"),
)
_SCORES = (
    ("score", "scores", "y_score", "anomaly_score"),
    ("probability", "prob", "proba", "y_prob", "confidence", "prediction", "predicted", "y_pred"),
)


def _column(text: str) -> Any:
    return typer.Option(metavar="COLUMN", help=text)


def _share(text: str) -> Any:
    return typer.Option(metavar="SHARE", parser=share, help=text, show_default=False)


def roc(
    labels: Annotated[
        Path, typer.Argument(help="A table of labels, and of scores if it has both.")
    ],
    scores: Annotated[Path | None, typer.Argument(help="The scores, row for row.")] = None,
    label_column: Annotated[str | None, _column("The labels' header or number.")] = None,
    score_column: Annotated[str | None, _column("The scores' header or number.")] = None,
    against: Annotated[str | None, _column("A second detector's scores, to compare.")] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The positive class, if that is not plain.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Alarm at this score or more.  [default: Youden's]")
    ] = None,
    miss_cost: Annotated[
        float | None,
        typer.Option(help="Pick the cheapest threshold, a miss costing so many false alarms."),
    ] = None,
    max_false_alarm_rate: Annotated[
        float | None, _share("Pick the threshold with most hits within this share of negatives.")
    ] = None,
    base_rate: Annotated[float | None, _share("The share of positives in use: 0.02 or 2%.")] = None,
    wrong_positives: Annotated[float, _share("Of rows labelled positive, those that are not.")] = 0,
    wrong_negatives: Annotated[float, _share("Of rows labelled negative, those that are not.")] = 0,
    independent: Annotated[
        bool, typer.Option("--independent", help="Plain DeLong, even if rows come in runs.")
    ] = False,
    confidence: Confidence = 0.95,
    no_intervals: Annotated[bool, typer.Option("--no-intervals", help="Values only.")] = False,
    plot: Plot = None,
    json: Json = False,
) -> None:
    """Score a detector by its ROC curve, and pick its threshold."""
    from truthgap import metrics
    from truthgap.io import read_table
    from truthgap.model import InputError

    check_plot(plot, labels, scores)
    truth = read_table(labels)
    output = read_table(scores) if scores else truth
    if len(truth) != len(output):
        raise InputError(f"{labels} has {len(truth):,} rows, but {scores} has {len(output):,}")
    label = _found(truth, label_column, _LABELS, "label")
    score = _found(output, score_column, _SCORES, "score", taken=None if scores else label)
    second = None if against is None else output.index(against) + 1
    options: dict[str, Any] = {
        "positive": positive,
        "threshold": threshold,
        "miss_cost": miss_cost,
        "max_false_alarm_rate": max_false_alarm_rate,
        "base_rate": base_rate,
        "wrong_positives": wrong_positives,
        "wrong_negatives": wrong_negatives,
        "independent": independent,
        "confidence": confidence,
        "intervals": not no_intervals,
    }
    result = metrics.roc(
        _labels(truth, label),
        output.numbers(score),
        against=output.numbers(second) if second else None,
        **options,
    )
    label_name, names = truth.names[label - 1], [output.names[c - 1] for c in (score, second) if c]
    read = f"Labels from column {label_name!r}, scores from {' and '.join(map(repr, names))}."
    steps = dict.fromkeys((*truth.steps, *output.steps, read))
    result = replace(result, notes=(*steps, *result.notes))
    if plot:
        from truthgap.report.score_roc import draw

        draw(result, plot, names=names)
    options |= {"label_column": label_name, "score_column": names[0], "against": against}
    show(result, json=json, labels=labels, scores=scores, **options)
    if plot:
        print(f"Wrote {plot}", file=sys.stderr)


def _found(
    sheet: "Sheet",
    given: str | None,
    groups: tuple[tuple[str, ...], ...],
    role: str,
    taken: int | None = None,
) -> int:
    """A column's number: as given, by its header, or else the only one that it can be."""
    from truthgap.model import InputError

    named = given or next(filter(None, (sheet.find(*group) for group in groups)), None)
    free = [number for number in range(1, len(sheet.names) + 1) if number != taken]
    if named and sheet.index(named) + 1 in free:
        return sheet.index(named) + 1
    if named:
        raise InputError(f"{sheet.name}: column {named!r} cannot be both labels and scores")
    if len(free) == 1 or (len(sheet.names) == 2 and role == "label" and not sheet.has_header):
        return free[0]
    raise InputError(
        f"{sheet.name}: say which column holds the {role}s, with --{role}-column; "
        f"{sheet.contents()}"
    )


def _labels(sheet: "Sheet", column: int) -> Any:
    import numpy as np

    from truthgap.io._spelling import MISSING
    from truthgap.model import InputError

    try:
        return sheet.numbers(column)
    except InputError:
        texts = sheet.labels(column)
        return np.where(np.isin(np.char.lower(texts), list(MISSING)), "", texts)
