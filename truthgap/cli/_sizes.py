"""The options that state the truth's errors, and the models they stand for, on 1 to 3 axes."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from truthgap.model import Gaussian, MapError, Site

Marking = Annotated[
    str | None,
    typer.Option(
        metavar="KIND=SIZE",
        help="The marking error: sigma=0.14 on each axis, sigma=0.16,0.09, or a statistic of its "
        "length, such as mean=3 or p95=0.3.",
    ),
]
Shift = Annotated[
    str | None, typer.Option(metavar="X,Y", help="The map's shift: marked minus true position.")
]
ShiftLength = Annotated[
    float | None,
    typer.Option(metavar="LENGTH", help="The length of the map's shift, in an unknown direction."),
]
Scale = Annotated[
    str | None,
    typer.Option(metavar="S|SX,SY", help="The map's scale: 1.01 is 1% too large. Needs a site."),
]
RotationDeg = Annotated[
    float | None,
    typer.Option(metavar="DEGREES", help="The map's counter-clockwise rotation. Needs a site."),
]
Origin = Annotated[
    str | None,
    typer.Option(metavar="X,Y", help="The point that scale and rotation leave in place."),
]
SiteOption = Annotated[
    str | None,
    typer.Option(
        "--site",
        metavar="W,H",
        help="Where the points lie: 37,17 for a rectangle with a corner at 0,0, or sigma=10,5 "
        "for a Gaussian cloud about 0,0.",
    ),
]


def numbers(option: str, text: str) -> list[float]:
    """Finite numbers with commas between."""
    with _naming(option, text):
        try:
            values = [float(word) for word in text.split(",")]
        except ValueError:
            values = [math.nan]
        if not all(map(math.isfinite, values)):
            raise ValueError("expected finite numbers with commas between, and no unit")
        return values


def labelled(option: str, text: str, examples: str) -> tuple[str, list[float]]:
    """`KIND=NUMBERS`. A bare number is refused: a sigma read as a mean is a silent 25% error."""
    kind, equals, values = text.partition("=")
    with _naming(option, text):
        if not (equals and kind.strip()):
            raise ValueError(f"say what the number is, as in {examples}")
    return kind.strip().lower(), numbers(option, values)


def axes(*texts: str | None) -> int:
    """The number of axes that these options' vectors imply: 2 if none is a vector."""
    counts = (len(re.split(r",|(?<=\d)x", text)) for text in texts if text)
    return next((count for count in counts if 1 < count <= 3), 2)


def parse_marking(text: str | None, dim: int, option: str = "--marking") -> "Gaussian | None":
    from truthgap.model import Gaussian

    if text is None:
        return None
    kind, values = labelled(option, text, "sigma=0.14, sigma=0.16,0.09, mean=3 or p95=0.3")
    with _naming(option, text):
        if kind == "sigma":
            return Gaussian(_one_or_each(values), dim=dim)
        if not re.fullmatch(r"mean|median|rms|p[\d.]+", kind):
            raise ValueError("the kind of size must be sigma, mean, median, rms or pNN")
        if len(values) > 1:
            raise ValueError("only sigma takes a number for each axis")
        return Gaussian.from_statistic(kind, values[0], dim=dim)


def parse_map(
    dim: int,
    *,
    shift: str | None = None,
    scale: str | None = None,
    rotation_deg: float | None = None,
    origin: str | None = None,
) -> "MapError | None":
    from truthgap.model import InputError, MapError, checks

    def vector(option: str, text: str | None) -> tuple[float, ...]:
        return checks.vector(option, None if text is None else numbers(option, text), dim)

    if origin is not None and scale is None and rotation_deg is None:
        raise InputError("--origin is the centre of --scale or --rotation-deg; give one of them")
    if shift is None and scale is None and rotation_deg is None:
        return None
    if shift is not None and dim > 1 and len(numbers("--shift", shift)) == 1:
        raise InputError(f"--shift needs {dim} numbers; for a length alone use --shift-length")
    scales = 1.0 if scale is None else _one_or_each(numbers("--scale", scale))
    return MapError(
        vector("--shift", shift),
        scale=checks.sizes("--scale", scales, dim),
        rotation_deg=checks.number("--rotation-deg", rotation_deg or 0.0),
        origin=vector("--origin", origin),
    )


def parse_site(text: str | None, dim: int) -> "Site | None":
    from truthgap.model import Site, checks

    if text is None:
        return None
    kind, _, sides = text.rpartition("=")
    values = numbers("--site", sides.replace("x", ","))
    with _naming("--site", text):
        if kind == "sigma":
            return Site.gaussian(_one_or_each(values), dim=dim)
        if kind not in ("", "rectangle"):
            raise ValueError("give a rectangle as 37,17 or a Gaussian cloud as sigma=10,5")
        return Site.rectangle(*checks.vector("a rectangle", values, dim))


def _one_or_each(values: list[float]) -> float | list[float]:
    return values[0] if len(values) == 1 else values


@contextmanager
def _naming(option: str, text: str) -> Iterator[None]:
    """Put the option at fault in front of a complaint."""
    from truthgap.model import InputError

    try:
        yield
    except ValueError as error:
        raise InputError(f"{option} {text}: {error}") from None
