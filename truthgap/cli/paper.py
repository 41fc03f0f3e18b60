"""`truthgap paper`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from truthgap.cli._common import Json, Seed, show


class Format(StrEnum):
    png = "png"
    pdf = "pdf"
    svg = "svg"


def paper(
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", file_okay=False, help="Where to write.")
    ] = Path("paper"),
    format: Annotated[Format, typer.Option(help="The figures' format.")] = Format.png,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Redraw the paper's figures and tables, and set its numbers beside ours."""
    from truthgap.report.paper import PAGE, write
    from truthgap.verify.reproduction import reproduce

    result = reproduce(seed=seed)
    write(result, out, kind=format.value)
    show(result, json=json, seed=seed, out=out, format=format.value)
    print(f"Wrote the figures and tables. Start at {out / PAGE}", file=sys.stderr)
