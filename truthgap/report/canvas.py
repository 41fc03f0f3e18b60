"""The one style that every plot has, and the one way a plot becomes a file."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

from truthgap.io.files import AnyPath
from truthgap.io.output import replacing
from truthgap.model import InputError

# Okabe and Ito's palette, which stays distinct under each kind of colour blindness.
COLOURS = BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9",
)  # fmt: skip
GREY = "#666666"

logging.getLogger("fontTools").setLevel(logging.ERROR)  # It remarks on its own fonts' dates.

# No dates, so that the same plot is the same file.
_METADATA: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}
_STYLE: dict[Any, Any] = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "font.size": 9,
    "grid.color": "#E5E5E5",
    "legend.frameon": False,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "svg.hashsalt": "truthgap",
}


def literal(text: object) -> str:
    """A user's text, for a label or title: `$x$` is not maths, and `_x` stays in the legend."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def picture_format(path: AnyPath) -> str:
    suffix = Path(path).suffix.lower().lstrip(".")
    if suffix not in _METADATA:
        raise InputError(f"{path}: a plot's name must end in .png, .pdf or .svg")
    return suffix


@contextmanager
def drawing(target: AnyPath | IO[bytes], width: float, height: float) -> Iterator[Figure]:
    """A figure of this size in inches. At the end it is saved to a file, or as PNG to a stream."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        if hasattr(target, "write"):
            figure.savefig(target, format="png", metadata=_METADATA["png"])
        else:
            kind = picture_format(target)
            with replacing(target) as temporary:
                figure.savefig(temporary, format=kind, metadata=_METADATA[kind])
