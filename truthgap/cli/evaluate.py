"""`truthgap evaluate`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from truthgap.cli import _positions, _sizes
from truthgap.cli._common import (
    DEFAULT_STATISTICS,
    Confidence,
    Json,
    NoIntervals,
    Seed,
    Statistics,
    check_output,
    progress_bar,
    say_written,
    show,
)
from truthgap.cli._truth import Truth


def evaluate(
    reference: Annotated[
        Path, typer.Argument(help="The ground truth, or one table of true and estimated positions.")
    ],
    estimate: Annotated[Path | None, typer.Argument(help="The system's positions.")] = None,
    format: _positions.Format = None,
    reference_format: _positions.SideFormat = None,
    estimate_format: _positions.SideFormat = None,
    columns: _positions.Columns = None,
    reference_columns: _positions.SideColumns = None,
    estimate_columns: _positions.SideColumns = None,
    axes: _positions.Axes = None,
    pair: _positions.Pair = _positions.PairChoice.auto,
    max_dt: _positions.MaxDt = None,
    max_gap: _positions.MaxGap = None,
    time_offset: _positions.TimeOffset = 0.0,
    align: _positions.Align = _positions.AlignChoice.none,
    marking: _positions.Marking = None,
    marking_doubt: _positions.MarkingDoubt = 0.0,
    shift: _sizes.Shift = None,
    shift_length: _sizes.ShiftLength = None,
    max_bias: _positions.MaxBias = None,
    scale: _positions.Scale = None,
    rotation_deg: _positions.RotationDeg = None,
    origin: _sizes.Origin = None,
    truth_error: _positions.TruthErrorFile = None,
    floor_penalty: _positions.FloorPenalty = 0.0,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Break the results down by this column.")
    ] = None,
    point_id: _positions.PointId = None,
    statistics: Statistics = DEFAULT_STATISTICS,
    confidence: Confidence = 0.95,
    quantile_method: _positions.QuantileMethod = "hazen",
    no_intervals: NoIntervals = False,
    require: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LIMIT",
            help='Such as "real.p95<=5" or "validation.mean<=2"; repeatable. Exits 1 unless each '
            "interval lies wholly within its limit.",
        ),
    ] = None,
    seed: Seed = 0,
    json: Json = False,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", dir_okay=False, help="Also write a page with plots."),
    ] = None,
) -> None:
    """Score your own positions, and take the truth's error out."""
    from truthgap.evaluate import positions

    reading, truth, scoring = _positions.understood(locals())
    _check_requirements(require or [], truth, no_intervals)
    files = [reference] if estimate is None else [reference, estimate]
    check_output("--report", report, ".html .htm", *files, truth_error)

    scoring |= {"by": by or None, "point_id": point_id or None}
    scoring |= {"require": require or [], "intervals": not no_intervals}
    with progress_bar("Scoring") as progress:
        (pairs,) = reading.pairs(*files, labels=(by, point_id), sigma=truth.column)
        result = positions(pairs, **truth.keywords(len(pairs.axes)), **scoring, progress=progress)
        if report:
            from truthgap.report import page

            title = " against ".join(path.name for path in reversed(files))
            page.write(result, report, title=title)
    options = vars(reading) | asdict(truth) | scoring
    show(result, json=json, reference=reference, estimate=estimate, **options)
    say_written(report)
    if not result.passed:
        raise typer.Exit(1)


def _check_requirements(texts: list[str], truth: Truth, no_intervals: bool) -> None:
    from truthgap.evaluate import Requirement
    from truthgap.model import InputError

    for text in texts:
        if Requirement.parse(text).error == "real" and not truth.stated:
            raise InputError(
                f"--require {text} needs the truth's error, such as --marking or --shift; "
                "or put the requirement on the validation error"
            )
        if no_intervals:
            raise InputError("--require is judged from an interval, so leave out --no-intervals")
