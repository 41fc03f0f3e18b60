"""`truthgap score values`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from truthgap.cli import _sizes
from truthgap.cli._common import Confidence, Json, Plot, check_plot, show

if TYPE_CHECKING:
    from truthgap.io import Sheet
    from truthgap.model import FloatArray

Column = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Its header, or its number from 1.")
]


def values(
    reference: Annotated[
        Path, typer.Argument(help="The ground truth, or one table of true and estimated values.")
    ],
    estimate: Annotated[Path | None, typer.Argument(help="The algorithm's values.")] = None,
    reference_column: Column = None,
    estimate_column: Column = None,
    time_column: Column = None,
    rate: Annotated[
        float | None,
        typer.Option(metavar="HZ", help="Samples a second. Rows are then taken in their order."),
    ] = None,
    delay: Annotated[
        str | None,
        typer.Option(
            metavar="auto|TIME",
            help="Estimate the delay, or state it, and score without it. Every TIME is in seconds "
            "given a time column or --rate, and otherwise in samples.",
        ),
    ] = None,
    max_delay: Annotated[
        float | None,
        typer.Option(metavar="TIME", help="How far to search.  [default: a quarter of the log]"),
    ] = None,
    window: Annotated[
        float | None,
        typer.Option(metavar="TIME", help="Add the windowed error, looking this far back."),
    ] = None,
    centred: Annotated[
        bool, typer.Option("--centred", "--centered", help="The window also looks as far ahead.")
    ] = False,
    time_weight: Annotated[
        float | None,
        typer.Option(
            metavar="VALUE",
            help="The error in value that a unit of TIME counts as.  [default: 1 for each sample]",
        ),
    ] = None,
    reference_noise: Annotated[
        str | None,
        typer.Option(
            metavar="KIND=SIZE",
            help="The reference's own noise, as sigma=0.2 or p95=0.4. Adds the corrected MSE.",
        ),
    ] = None,
    msle_offset: Annotated[float, typer.Option(help="Added before logarithms are taken.")] = 1.0,
    confidence: Confidence = 0.95,
    no_intervals: Annotated[bool, typer.Option("--no-intervals", help="Values alone.")] = False,
    json: Json = False,
    plot: Plot = None,
) -> None:
    """Score a tracked quantity: MSE and its kin, delay, and windowed error."""
    from truthgap import metrics
    from truthgap.io import read_table
    from truthgap.model import InputError

    check_plot(plot, reference, estimate)
    if rate is not None and time_column:
        raise InputError("give --time-column or --rate, not both")
    noise = _sizes.parse_marking(reference_noise, 1, "--reference-noise")
    options: dict[str, Any] = {
        "rate": rate,
        "delay": _delay(delay),
        "max_delay": max_delay,
        "window": window,
        "centred": centred,
        "time_weight": time_weight,
        "reference_sigma": float(noise.sigma[0]) if noise else None,
        "msle_offset": msle_offset,
        "confidence": confidence,
        "intervals": not no_intervals,
    }
    sheets = [read_table(path) for path in (reference, estimate) if path]
    timed = rate is None and (len(sheets) > 1 or delay is not None or window is not None)
    steps = [step for sheet in sheets for step in sheet.steps]
    truth, found, time = _read(sheets, reference_column, estimate_column, time_column, timed, steps)
    result = metrics.values(truth, found, time=time, **options)
    result = replace(result, steps=(*steps, *result.steps))
    if plot:
        from truthgap.report import score_values

        score_values.draw(result, plot)
    columns = {"reference_column": reference_column, "estimate_column": estimate_column}
    options |= columns | {"time_column": time_column}
    show(result, json=json, reference=reference, estimate=estimate, **options)
    if plot:
        print(f"Wrote {plot}", file=sys.stderr)


def _delay(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text  # auto, or refused by the scorer


def _read(
    sheets: "list[Sheet]",
    reference: str | None,
    estimate: str | None,
    time: str | None,
    timed: bool,
    steps: list[str],
) -> "tuple[FloatArray, FloatArray, FloatArray | None]":
    """The two series and, if `timed`, their times. What was understood is added to `steps`."""
    from truthgap.io._roles import SIDES, TIMES
    from truthgap.io._spelling import words
    from truthgap.model import InputError

    def clock_of(sheet: "Sheet") -> int | None:
        names = (f"{name}_{unit}" for name in TIMES for unit in ("", "s", "ms", "us", "ns"))
        name = time or sheet.find(*names) or sheet.find("date")
        return sheet.index(name) if name else None

    def place_of(sheet: "Sheet", given: str | None, role: str, aliases: tuple[str, ...]) -> int:
        if given:
            return sheet.index(given)
        free = [i for i in range(len(sheet.names)) if i != clock_of(sheet)]
        named = [i for i in free if set(words(sheet.names[i])) & set(aliases)]
        if len(named) == 1:
            return named[0]
        if len(sheets) == 2 and len(free) == 1:
            return free[0]
        if len(sheets) == 1 and len(free) == 2 and not sheet.has_header:
            return free[role == "estimate"]
        raise InputError(
            f"{sheet.name}: say which column is the {role} with --{role}-column; {sheet.contents()}"
        )

    first, last = sheets[0], sheets[-1]
    true = place_of(first, reference, "reference", (*SIDES["true"], "groundtruth", "target"))
    found = place_of(last, estimate, "estimate", (*SIDES["est"], "sensor", "output"))
    if first is last and true == found:
        raise InputError(f"{first.name}: {first.names[true]!r} cannot be reference and estimate")
    steps.append(f"The reference is column {first.names[true]!r} of {first.name}.")
    steps.append(f"The estimate is column {last.names[found]!r} of {last.name}.")
    series = first.numbers(true + 1), last.numbers(found + 1)
    clocks = [(sheet, clock_of(sheet)) for sheet in sheets if timed or time]
    stamps = [sheet.times(place + 1)[0] for sheet, place in clocks if place is not None]
    if len(stamps) == 2:
        return _on_shared_stamps(series, stamps, steps)
    return *series, stamps[0] if stamps else None


def _on_shared_stamps(
    series: "tuple[FloatArray, FloatArray]", stamps: "list[FloatArray]", steps: list[str]
) -> "tuple[FloatArray, FloatArray, FloatArray]":
    """Nothing is interpolated, as that would smooth noise away."""
    import numpy as np

    from truthgap.model import InputError

    if np.array_equal(stamps[0], stamps[1], equal_nan=True):
        return *series, stamps[0]
    _, one, other = np.intersect1d(stamps[0].round(6), stamps[1].round(6), return_indices=True)
    if 2 * len(one) < min(map(len, stamps)):
        raise InputError(
            f"the two files share only {len(one):,} time stamps; resample them to the same times, "
            "or give --rate to pair their rows in order"
        )
    steps.append(
        f"Paired {len(one):,} rows by time, and left out {len(stamps[0]) - len(one):,} of the "
        f"reference and {len(stamps[1]) - len(one):,} of the estimate."
    )
    return series[0][one], series[1][other], stamps[0][one]
