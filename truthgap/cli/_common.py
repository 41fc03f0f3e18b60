"""Options and output that the commands share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import wraps
from typing import TYPE_CHECKING, Annotated, ParamSpec

import typer

if TYPE_CHECKING:
    from truthgap._threads import Progress
    from truthgap.model import Result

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


Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of tables.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same answer.")]
Threads = Annotated[int | None, typer.Option(help="Threads to use.  [default: all cores]")]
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
DEFAULT_STATISTICS = "mean,median,p95"


def refusing_bad_input(command: Callable[P, None]) -> Callable[P, None]:
    """Turn a complaint about input into one message and exit status 2."""

    @wraps(command)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> None:
        from truthgap.model import TruthgapError

        try:
            command(*args, **kwargs)
        except TruthgapError as error:
            print(f"Error: {error}", file=sys.stderr)
            raise typer.Exit(2) from None

    return guarded


@contextmanager
def progress_bar(label: str) -> "Iterator[Progress | None]":
    """A callback that draws progress on standard error, when that is a terminal."""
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

        print(to_json(result, seed=seed, inputs=inputs))
    else:
        from truthgap.report.terminal import render

        print(render(result.tables()))
