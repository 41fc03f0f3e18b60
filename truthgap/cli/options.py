"""The options that several commands share, and the parsers that turn their text into models.

A parser only reads text. Whether options fit together is for the library to say. That is imported
inside functions, to keep `--help` quick.
"""

import inspect
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

if TYPE_CHECKING:
    from truthgap.model import Gaussian, MapError, Site

T = TypeVar("T")

# Declaring options


def option(metavar: str, help: str, *, min: float | None = None) -> Any:
    """Declare an option that takes a value, which `--help` shows as `metavar`."""
    return typer.Option(metavar=metavar, help=help, min=min)


def share_option(help: str, *, show_default: bool = True) -> Any:
    """Declare an option that takes a share, as 0.2 or 20%."""
    return typer.Option(metavar="SHARE", help=help, parser=parse_share, show_default=show_default)


def with_options(options_class: type[T]) -> Callable[[Callable[[T], None]], Callable[..., None]]:
    """Let a command take its options as one dataclass, whose fields Typer reads as parameters.

    Typer has no way to share a group of options between commands, but dataclasses can inherit.
    """

    def decorate(run: Callable[[T], None]) -> Callable[..., None]:
        def command(**values: object) -> None:
            run(options_class(**values))

        command.__doc__ = run.__doc__
        command.__signature__ = inspect.signature(options_class)  # type: ignore[attr-defined]
        return command

    return decorate


def json_inputs(options: object) -> dict[str, object]:
    """Return a dataclass of options as the JSON's `inputs`.

    These leave out where the output goes, and the seed, which has a key of its own.
    """
    inputs = dict(vars(options))
    for name in ("json", "plot", "report", "seed"):
        inputs.pop(name, None)
    if "no_intervals" in inputs:
        inputs["intervals"] = not inputs.pop("no_intervals")
    return inputs


# From text to numbers


def parse_count(text: str) -> int:
    """Read a whole number, which may be written as 1e8."""
    with suppress(ArithmeticError):
        number = Decimal(text)
        if number % 1 == 0:
            return int(number)
    raise typer.BadParameter(f"{text!r} is not a usable whole number; write it as 500000 or 5e5")


def parse_share(text: str | float) -> float:
    """Read a share, as 0.2 or 20%."""
    number, percent, rest = str(text).strip().partition("%")
    with suppress(ValueError):
        if not rest:
            return float(number) / (100 if percent else 1)
    raise typer.BadParameter(f"{text!r} is not a share; write it as 0.2 or 20%")


def parse_numbers(flag: str, text: str) -> list[float]:
    """Read finite numbers with commas between. A complaint names `flag`."""
    from truthgap.model import InputError

    with suppress(ValueError):
        numbers = [float(word) for word in text.split(",")]
        if all(map(math.isfinite, numbers)):
            return numbers
    raise InputError(f"{flag} {text}: expected finite numbers with commas between, and no unit")


def parse_size(
    flag: str, text: str, examples: str = "sigma=0.14, sigma=0.16,0.09, mean=3 or p95=0.3"
) -> tuple[str, list[float]]:
    """Read `KIND=NUMBERS`. A bare number is refused: a sigma read as a mean is 25% off."""
    from truthgap.model import InputError

    kind, equals, numbers = text.partition("=")
    if not (equals and kind.strip()):
        raise InputError(f"{flag} {text}: say what the number is, as in {examples}")
    return kind.strip().lower(), parse_numbers(flag, numbers)


def parse_roles(flag: str, text: str | None) -> dict[str, str]:
    """Read `ROLE=COLUMN,...` as a dict from each role to its column."""
    from truthgap.model import InputError

    roles: dict[str, str] = {}
    for entry in text.split(",") if text else ():
        role, _, column = map(str.strip, entry.partition("="))
        if not (role and column):
            raise InputError(f"{flag} {text}: write ROLE=COLUMN, as in time=1,x=east,y=north")
        if role.lower() in roles:
            raise InputError(f"{flag} {text}: {role} is given twice")
        roles[role.lower()] = column
    return roles


# From text to models


def implied_dim(*texts: str | None) -> int:
    """Return the length of the first vector among these options, or 2 if none is a vector."""
    lengths = (len(re.split(r",|(?<=\d)x", text)) for text in texts if text)  # 37,17 or 37x17
    return next((length for length in lengths if length in (2, 3)), 2)


def parse_gaussian(flag: str, text: str | None, dim: int) -> "Gaussian | None":
    """Read an error's size, as its sigma or as a statistic of its length."""
    from truthgap.model import Gaussian, InputError

    if text is None:
        return None
    kind, numbers = parse_size(flag, text)
    with _naming_option(flag, text):
        if kind == "sigma":
            return Gaussian(_scalar_or_vector(numbers), dim=dim)
        if not re.fullmatch(r"mean|median|rms|p[\d.]+", kind):
            raise InputError("the kind of size must be sigma, mean, median, rms or pNN")
        if len(numbers) > 1:
            raise InputError("only sigma takes a number for each axis")
        return Gaussian.from_statistic(kind, numbers[0], dim=dim)


def parse_map(
    *,
    shift: str | None,
    scale: str | None,
    rotation_deg: float | None,
    origin: str | None,
    dim: int,
) -> "MapError | None":
    """Read the four options that make up a map error. Return None if none is given."""
    from truthgap.model import InputError, MapError, checks

    if scale is None and rotation_deg is None:
        if origin is not None:
            raise InputError(
                "--origin is the centre of --scale or --rotation-deg; give one of them"
            )
        if shift is None:
            return None
    shifts = None if shift is None else parse_numbers("--shift", shift)
    if shifts and len(shifts) == 1 and dim > 1:
        raise InputError(f"--shift needs {dim} numbers; for a length alone use --shift-length")
    scales = [1.0] if scale is None else parse_numbers("--scale", scale)
    centre = None if origin is None else parse_numbers("--origin", origin)
    return MapError(
        checks.vector("--shift", shifts, dim),
        scale=checks.sizes("--scale", _scalar_or_vector(scales), dim),
        rotation_deg=checks.number("--rotation-deg", rotation_deg or 0.0),
        origin=None if centre is None else checks.vector("--origin", centre, dim),
    )


def parse_site(text: str | None, dim: int) -> "Site | None":
    """Read `--site`: a rectangle's sides, or a Gaussian cloud's sigma."""
    from truthgap.model import InputError, Site, checks

    if text is None:
        return None
    kind, _, sides = text.rpartition("=")
    numbers = parse_numbers("--site", sides.replace("x", ","))
    with _naming_option("--site", text):
        if kind == "sigma":
            return Site.gaussian(_scalar_or_vector(numbers), dim=dim)
        if kind not in ("", "rectangle"):
            raise InputError("give a rectangle as 37,17 or a Gaussian cloud as sigma=10,5")
        return Site.rectangle(*checks.vector("a rectangle", numbers, dim))


def _scalar_or_vector(numbers: list[float]) -> float | list[float]:
    return numbers[0] if len(numbers) == 1 else numbers


@contextmanager
def _naming_option(flag: str, text: str) -> Iterator[None]:
    """Put the option at fault in front of a complaint."""
    from truthgap.model import InputError

    try:
        yield
    except ValueError as error:
        raise InputError(f"{flag} {text}: {error}") from None


# The shared options. Each takes its flag from the name of the parameter that it annotates.

DEFAULT_STATISTICS = "mean,median,p95"

AxesChoice = StrEnum("AxesChoice", "horizontal vertical 3d")
PlotFormat = StrEnum("PlotFormat", "png pdf svg")

JsonOption = Annotated[
    bool, typer.Option("--json", help="Print one JSON object instead of tables.")
]
PlotOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", dir_okay=False, help="Also draw a plot, as .png, .pdf or .svg."),
]
SeedOption = Annotated[int, option("N", "The same seed gives the same answer.")]
ThreadsOption = Annotated[int | None, option("N", "Threads to use.  [default: all cores]")]
TrialsOption = Annotated[
    int, typer.Option(parser=parse_count, metavar="N", help="Monte Carlo trials, such as 1e8.")
]
StatisticsOption = Annotated[
    str,
    typer.Option(
        "--statistics",
        "-s",
        metavar="NAMES",
        help="Any of mean, median, rms, pNN (p95, p99.9), within:R and beyond:R (the shares up to "
        "and over R), with commas between.",
    ),
]
ConfidenceOption = Annotated[float, share_option("The intervals' level: 0.9 or 90%.")]
NoIntervalsOption = Annotated[bool, typer.Option("--no-intervals", help="Leave out the intervals.")]
ColumnsOption = Annotated[
    str | None,
    option(
        "ROLE=COLUMN,...",
        "Columns by header or by number from 1: time=1,x=east,y=north for tracks, or "
        "true_x=1,true_y=2,est_x=3,est_y=4 for pairs.  [default: recognised]",
    ),
]
DimOption = Annotated[
    int | None,
    typer.Option(min=1, max=3, help="Axes scored.  [default: as the vectors given, or 2]"),
]
MarkingOption = Annotated[
    str | None,
    option(
        "KIND=SIZE",
        "The marking error: sigma=0.14 on each axis, sigma=0.16,0.09, or a statistic of its "
        "length, such as mean=3 or p95=0.3.",
    ),
]
ShiftOption = Annotated[str | None, option("X,Y", "The map's shift: marked minus true position.")]
ShiftLengthOption = Annotated[
    float | None, option("LENGTH", "The length of the map's shift, in an unknown direction.")
]
OriginOption = Annotated[
    str | None, option("X,Y", "The point that scale and rotation leave in place.")
]
TruthErrorOption = Annotated[
    Path | None, option("FILE.toml", "The truth's error, as `truthgap calibrate` measured it.")
]
