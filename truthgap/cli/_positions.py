"""The options of the commands that score positions, and the pairs and truth's error they give."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from truthgap.cli import _sizes
from truthgap.cli._common import share

if TYPE_CHECKING:
    from truthgap.evaluate import Pairs
    from truthgap.model import Track, TruthError

AxesChoice = StrEnum("AxesChoice", "horizontal vertical 3d")
PairChoice = StrEnum("PairChoice", "auto interpolate nearest waypoints")
AlignChoice = StrEnum("AlignChoice", "none shift rigid similarity")


def _option(metavar: str, help: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, **more)


Format = Annotated[
    str | None,
    _option("NAME", "csv, tsv, xlsx, tum, kitti, euroc, nmea, pos or gpx.  [default: recognised]"),
]
SideFormat = Annotated[str | None, _option("NAME", "--format, for this side alone.")]
Columns = Annotated[
    str | None,
    _option(
        "ROLE=COLUMN,...",
        "Columns by header or by number from 1: time=1,x=east,y=north for tracks, or "
        "true_x=1,true_y=2,est_x=3,est_y=4 for pairs.  [default: recognised]",
    ),
]
SideColumns = Annotated[str | None, _option("ROLE=COLUMN,...", "--columns, for this side alone.")]
Axes = Annotated[
    AxesChoice | None,
    typer.Option(
        case_sensitive=False,
        help="The error to score.  [default: 3d for TUM, KITTI and EuRoC, else horizontal]",
    ),
]
Pair = Annotated[PairChoice, typer.Option(help="How stamped rows find their partners.")]
MaxDt = Annotated[
    float | None, _option("SECONDS", "The most time between nearest or waypoint partners.", min=0)
]
MaxGap = Annotated[
    float | None, _option("SECONDS", "The longest gap in the reference to interpolate.", min=0)
]
TimeOffset = Annotated[float, _option("SECONDS", "Added to the estimate's stamps.")]
Align = Annotated[AlignChoice, typer.Option(help="Fit the estimate first. This hides its bias.")]
Marking = Annotated[
    str | None,
    _option(
        "KIND=SIZE",
        "The marking error on the scored axes: sigma=0.14 on each, sigma=0.16,0.09, a statistic of "
        "its length such as mean=3 or p95=0.3, or column=NAME for each row's own sigma.",
    ),
]
MarkingDoubt = Annotated[
    float, _option("SHARE", "How far off that size may be: 0.2 or 20%.", parser=share)
]
MaxBias = Annotated[
    float | None,
    _option("LENGTH", "The system's largest bias, which narrows --shift-length's intervals."),
]
Scale = Annotated[str | None, _option("S|SX,SY", "The map's scale: 1.01 is 1% too large.")]
RotationDeg = Annotated[float | None, _option("DEGREES", "The map's counter-clockwise rotation.")]
TruthErrorFile = Annotated[
    Path | None, _option("FILE.toml", "The truth's error, as `truthgap calibrate` measured it.")
]
FloorPenalty = Annotated[
    float, _option("LENGTH", "Added to an error for each floor that it misses by.", min=0)
]
PointId = Annotated[str | None, _option("COLUMN", "Names the point, if points are visited again.")]
QuantileMethod = Annotated[str, _option("NAME", "Any of NumPy's, such as linear.")]


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How files become pairs. Each field is the option of that name."""

    format: str | None = None
    reference_format: str | None = None
    estimate_format: str | None = None
    columns: str | None = None
    reference_columns: str | None = None
    estimate_columns: str | None = None
    axes: str | None = None
    pair: str = "auto"
    max_dt: float | None = None
    max_gap: float | None = None
    time_offset: float = 0.0

    def pairs(
        self,
        reference: Path,
        *estimates: Path,
        labels: tuple[str | None, ...] = (),
        sigma: str | None = None,
    ) -> "list[Pairs]":
        """The pairs of each estimate or, if there is none, those that `reference` holds."""
        from truthgap import evaluate, io
        from truthgap._threads import in_order

        further: dict[str, Any] = {"labels": [*filter(None, labels)], "sigma": sigma}
        how: dict[str, Any] = {"axes": self.axes and str(self.axes), "method": str(self.pair)}
        how |= {"max_dt": self.max_dt, "max_gap": self.max_gap, "time_offset": self.time_offset}
        if not estimates:
            self._check_one_table()
            roles = _roles("--columns", self.columns)
            return [evaluate.pair(reference, columns=roles, **how, **further)]

        def read(job: tuple[Path, dict[str, Any]]) -> "Track":
            return io.read_track(job[0], **job[1], **further)

        jobs = [(reference, self._side("reference"))]
        jobs += [(path, self._side("estimate")) for path in estimates]
        truth, *systems = in_order(read, jobs, 2)
        return [evaluate.pair(truth, system, **how, **further) for system in systems]

    def _side(self, side: str) -> dict[str, Any]:
        from truthgap.io import FORMATS
        from truthgap.model import InputError

        def given(name: str) -> tuple[str, str | None]:
            own = getattr(self, f"{side}_{name}")
            return (f"--{side}-{name}", own) if own else (f"--{name}", getattr(self, name))

        option, format = given("format")
        if format and format.lower() not in FORMATS:
            raise InputError(f"{option} must be one of {', '.join(FORMATS)}, not {format!r}")
        return {"format": format, "columns": _roles(*given("columns"))}

    def _check_one_table(self) -> None:
        from truthgap.model import InputError

        for name, value in vars(self).items():
            if value and name.startswith(("reference_", "estimate_")):
                raise InputError(f"--{name.replace('_', '-')} needs a reference and an estimate")
        if self.format and self.format.lower() not in ("table", "csv", "tsv", "xlsx"):
            raise InputError(
                f"--format {self.format}: one file alone must be a csv, tsv or xlsx table of "
                "pairs; for tracks, give the reference and the estimate"
            )


@dataclass(frozen=True, kw_only=True)
class Truth:
    """The truth's error. Each field is the option of that name, and is checked at once."""

    marking: str | None = None
    marking_doubt: float = 0.0
    shift: str | None = None
    shift_length: float | None = None
    max_bias: float | None = None
    scale: str | None = None
    rotation_deg: float | None = None
    origin: str | None = None
    truth_error: Path | None = None

    def __post_init__(self) -> None:
        from truthgap.model import InputError, checks

        checks.number("--marking-doubt (a share: 0.2 is 20%)", self.marking_doubt, 0, 4)
        checks.number("--shift-length", self.shift_length or 0, 0)
        checks.number("--max-bias", self.max_bias or 0, 0)
        if self.column == "":
            raise InputError("--marking column=NAME needs the name of the column of sigmas")
        filed = self._filed()
        if self.marking_doubt and self.marking is None and not (filed and filed.marking):
            raise InputError("--marking-doubt needs --marking")
        if self.max_bias is not None and self.shift_length is None:
            raise InputError("--max-bias narrows the directions of --shift-length; give that too")
        if self.shift is not None and self.shift_length is not None:
            raise InputError("give --shift or --shift-length, not both")
        # Only the files tell the number of axes, so try the one that the options imply.
        lone = self.shift is not None and "," not in self.shift
        self.keywords(1 if lone else _sizes.axes(self.shift, self._size, self.scale, self.origin))

    @property
    def stated(self) -> bool:
        ways = self.marking, self.shift, self.shift_length, self.scale, self.rotation_deg
        return any(way is not None for way in (*ways, self.truth_error))

    @property
    def column(self) -> str | None:
        """The column that holds each row's own sigma."""
        kind, _, name = (self.marking or "").partition("=")
        return name.strip() if kind.strip().lower() == "column" else None

    def keywords(self, dim: int) -> dict[str, Any]:
        """For `evaluate.positions`, on this many scored axes."""
        return {
            "marking": _sizes.parse_marking(self._size, dim),
            "marking_doubt": self.marking_doubt,
            "map": _sizes.parse_map(
                dim,
                shift=self.shift,
                scale=self.scale,
                rotation_deg=self.rotation_deg,
                origin=self.origin,
            ),
            "shift_length": self.shift_length,
            "max_bias": self.max_bias,
            "truth_error": self._filed(),
        }

    def _filed(self) -> "TruthError | None":
        options = "marking", "shift", "shift_length", "scale", "rotation_deg"
        return filed_truth(self.truth_error, **{name: getattr(self, name) for name in options})

    @property
    def _size(self) -> str | None:
        return None if self.column else self.marking


def understood(options: Mapping[str, Any]) -> tuple[Reading, Truth, dict[str, Any]]:
    """A command's options, checked: how to read, the truth's error, and how to score."""

    def picked(names: Iterable[str]) -> dict[str, Any]:
        return {name: options[name] for name in names if name in options}

    scoring = picked(("statistics", "confidence", "quantile_method", "floor_penalty", "seed"))
    _check_scoring(**scoring)
    reading, truth = picked(Reading.__annotations__), picked(Truth.__annotations__)
    return Reading(**reading), Truth(**truth), scoring | {"align": str(options["align"])}


def filed_truth(path: Path | None, **options: object) -> "TruthError | None":
    """The --truth-error file, unless one of these options states a part of it again."""
    if path is None:
        return None
    from truthgap.io import read_truth_error
    from truthgap.model import InputError

    truth = read_truth_error(path)
    for name, value in options.items():
        part = "marking" if name == "marking" else "map"
        if value is not None and getattr(truth, part):
            raise InputError(
                f"--{name.replace('_', '-')} clashes with --truth-error {path}, which holds a "
                f"{part} error already; leave out the option, or take that error out of the file"
            )
    return truth


def _check_scoring(
    *, statistics: str, confidence: float, quantile_method: str, seed: int, floor_penalty: float
) -> None:
    """Refuse now what would otherwise be refused only once the files are read."""
    import numpy as np

    from truthgap.model import InputError, Statistic, checks

    Statistic.parse_all(statistics)
    checks.number("--confidence (a share: 0.95 is 95%)", confidence, 0.5, 0.9999)
    checks.number("--floor-penalty", floor_penalty, 0)
    checks.seed(seed)
    method: Any = quantile_method.lower()
    try:
        np.quantile([0.0], 0.5, method=method)
    except ValueError as error:
        raise InputError(f"--quantile-method: {error}") from None


def _roles(option: str, text: str | None) -> dict[str, str]:
    from truthgap.model import InputError

    roles: dict[str, str] = {}
    for entry in text.split(",") if text else ():
        role, _, column = map(str.strip, entry.partition("="))
        if not (role and column):
            raise InputError(f"{option} {text}: write ROLE=COLUMN, as in time=1,x=east,y=north")
        if role.lower() in roles:
            raise InputError(f"{option} {text}: {role} is given twice")
        roles[role.lower()] = column
    return roles
