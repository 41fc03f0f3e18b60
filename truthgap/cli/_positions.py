"""The options of the commands that score positions."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from truthgap.cli._common import option, share
from truthgap.cli._reading import Reading
from truthgap.cli._truth import Truth

AxesChoice = StrEnum("AxesChoice", "horizontal vertical 3d")
PairChoice = StrEnum("PairChoice", "auto interpolate nearest waypoints")
AlignChoice = StrEnum("AlignChoice", "none shift rigid similarity")


Format = Annotated[
    str | None,
    option("NAME", "csv, tsv, xlsx, tum, kitti, euroc, nmea, pos or gpx.  [default: recognised]"),
]
SideFormat = Annotated[str | None, option("NAME", "--format, for this side alone.")]
Columns = Annotated[
    str | None,
    option(
        "ROLE=COLUMN,...",
        "Columns by header or by number from 1: time=1,x=east,y=north for tracks, or "
        "true_x=1,true_y=2,est_x=3,est_y=4 for pairs.  [default: recognised]",
    ),
]
SideColumns = Annotated[str | None, option("ROLE=COLUMN,...", "--columns, for this side alone.")]
Axes = Annotated[
    AxesChoice | None,
    typer.Option(
        case_sensitive=False,
        help="The error to score.  [default: 3d for TUM, KITTI and EuRoC, else horizontal]",
    ),
]
Pair = Annotated[PairChoice, typer.Option(help="How stamped rows find their partners.")]
MaxDt = Annotated[
    float | None, option("SECONDS", "The most time between nearest or waypoint partners.", min=0)
]
MaxGap = Annotated[
    float | None, option("SECONDS", "The longest gap in the reference to interpolate.", min=0)
]
TimeOffset = Annotated[float, option("SECONDS", "Added to the estimate's stamps.")]
Align = Annotated[AlignChoice, typer.Option(help="Fit the estimate first. This hides its bias.")]
Marking = Annotated[
    str | None,
    option(
        "KIND=SIZE",
        "The marking error on the scored axes: sigma=0.14 on each, sigma=0.16,0.09, a statistic of "
        "its length such as mean=3 or p95=0.3, or column=NAME for each row's own sigma.",
    ),
]
MarkingDoubt = Annotated[
    float, option("SHARE", "How far off that size may be: 0.2 or 20%.", parser=share)
]
MaxBias = Annotated[
    float | None,
    option("LENGTH", "The system's largest bias, which narrows --shift-length's intervals."),
]
Scale = Annotated[str | None, option("S|SX,SY", "The map's scale: 1.01 is 1% too large.")]
RotationDeg = Annotated[float | None, option("DEGREES", "The map's counter-clockwise rotation.")]
TruthErrorFile = Annotated[
    Path | None, option("FILE.toml", "The truth's error, as `truthgap calibrate` measured it.")
]
FloorPenalty = Annotated[
    float, option("LENGTH", "Added to an error for each floor that it misses by.", min=0)
]
PointId = Annotated[str | None, option("COLUMN", "Names the point, if points are visited again.")]
QuantileMethod = Annotated[str, option("NAME", "Any of NumPy's, such as linear.")]


def understood(options: Mapping[str, Any]) -> tuple[Reading, Truth, dict[str, Any]]:
    """A command's options, checked: how to read, the truth's error, and how to score."""

    def picked(names: Iterable[str]) -> dict[str, Any]:
        return {name: options[name] for name in names if name in options}

    scoring = picked(("statistics", "confidence", "quantile_method", "floor_penalty", "seed"))
    _check_scoring(**scoring)
    reading, truth = picked(Reading.__annotations__), picked(Truth.__annotations__)
    return Reading(**reading), Truth(**truth), scoring | {"align": str(options["align"])}


def _check_scoring(
    *, statistics: str, confidence: float, quantile_method: str, seed: int, floor_penalty: float
) -> None:
    """Refuse now what would otherwise be refused only once the files are read."""
    import numpy as np

    from truthgap.model import InputError, Statistic, checks

    Statistic.parse_all(statistics)
    checks.confidence(confidence, "--confidence")
    checks.number("--floor-penalty", floor_penalty, 0)
    checks.seed(seed)
    method: Any = quantile_method.lower()
    try:
        np.quantile([0.0], 0.5, method=method)
    except ValueError as error:
        raise InputError(f"--quantile-method: {error}") from None
