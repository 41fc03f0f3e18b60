"""Options and output that the commands share."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ParamSpec, TextIO

import typer

if TYPE_CHECKING:
    from truthgap._threads import Progress
    from truthgap.model import Result, Table

P = ParamSpec("P")


def count(text: str) -> int:
    """A whole number, also as 1e8."""
    try:
        number = Decimal(text)
        if number % 1 == 0:
            return int(number)
    except ArithmeticError:
        pass
    raise typer.BadParameter(f"{text!r} is not a usable whole number; write it as 500000 or 5e5")


def share(text: str | float) -> float:
    """0.2 or 20%."""
    number, percent, rest = str(text).strip().partition("%")
    with suppress(ValueError):
        if not rest:
            return float(number) / (100 if percent else 1)
    raise typer.BadParameter(f"{text!r} is not a share; write it as 0.2 or 20%")


def option(metavar: str, help: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, **more)


class PlotFormat(StrEnum):
    png = "png"
    pdf = "pdf"
    svg = "svg"


Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of tables.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same answer.")]
Threads = Annotated[
    int | None, typer.Option(metavar="N", help="Threads to use.  [default: all cores]")
]
Trials = Annotated[
    int, typer.Option(parser=count, metavar="N", help="Monte Carlo trials, such as 1e8.")
]
Statistics = Annotated[
    str,
    typer.Option(
        "--statistics",
        "-s",
        metavar="NAMES",
        help="Any of mean, median, rms, pNN (p95, p99.9) and within:R, with commas between.",
    ),
]
Plot = Annotated[
    Path | None,
    typer.Option(metavar="FILE", dir_okay=False, help="Also draw a plot, as .png, .pdf or .svg."),
]
Confidence = Annotated[
    float, typer.Option(metavar="SHARE", parser=share, help="The intervals' level: 0.9 or 90%.")
]
NoIntervals = Annotated[bool, typer.Option("--no-intervals", help="Leave out the intervals.")]
DEFAULT_STATISTICS = "mean,median,p95"


def say(message: str) -> None:
    """A line on standard error. With nowhere to complain, a failure to write it is ignored."""
    try:
        print(message, file=sys.stderr)
    except OSError:
        _discard(sys.stderr)


@contextmanager
def _printing() -> Iterator[None]:
    """A reader that leaves early, as `head` does, must not look like a failed check."""
    from truthgap.model import InputError

    try:
        yield
    except OSError as error:
        _discard(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"standard output: {error.strerror}") from None


def _discard(stream: TextIO) -> None:
    """Python flushes the stream again at exit, and would complain then."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def refusing_bad_input(command: Callable[P, None]) -> Callable[P, None]:
    """Turn a complaint about input into one message and exit status 2."""

    @wraps(command)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> None:
        from truthgap.model import TruthgapError

        try:
            command(*args, **kwargs)
        except TruthgapError as error:
            say(f"Error: {error}")
            raise typer.Exit(2) from None

    return guarded


def check_output(option: str, path: Path | None, endings: str, *inputs: Path | None) -> None:
    """Refuse, before any work, a file that would replace an input or has none of these endings."""
    from truthgap.io.output import keep_inputs
    from truthgap.model import InputError

    keep_inputs([path], inputs)
    if path and path.suffix.lower() not in endings.split():
        raise InputError(f"{option} {path}: the file's name must end in {endings.split()[0]}")


def say_written(*paths: Path | None) -> None:
    if any(paths):
        say(f"Wrote {', '.join(str(path) for path in paths if path)}")


def check_plot(plot: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any work, a plot that cannot be drawn or would replace an input."""
    if plot:
        from truthgap.io.output import keep_inputs
        from truthgap.report.canvas import picture_format

        picture_format(plot)
        keep_inputs([plot], inputs)


@contextmanager
def progress_bar(label: str) -> "Iterator[Progress | None]":
    """A callback that draws progress on standard error, when that is a terminal.

    Until it is first called, the bar pulses.
    """
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def show(result: "Result", *, json: bool, seed: int | None = None, **inputs: object) -> None:
    """Print a result as tables, or as JSON together with the inputs that gave it."""
    if json:
        from truthgap.io import to_json

        with _printing():
            print(to_json(result, seed=seed, inputs=inputs), flush=True)
    else:
        show_tables(result.tables())


def show_tables(tables: "Iterable[Table]", end: str = "\n") -> None:
    from truthgap.report.terminal import render

    with _printing():
        print(render(tables), end=end, flush=True)
