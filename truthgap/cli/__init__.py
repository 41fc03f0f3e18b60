"""The `truthgap` command. Each subcommand imports what it needs only when it runs."""

import sys
from collections.abc import Callable
from io import TextIOWrapper
from typing import Annotated

import typer

from truthgap import __version__
from truthgap.cli import score
from truthgap.cli._common import refusing_bad_input
from truthgap.cli.calibrate import calibrate
from truthgap.cli.compare import compare
from truthgap.cli.correct import correct
from truthgap.cli.evaluate import evaluate
from truthgap.cli.paper import paper
from truthgap.cli.plan import plan
from truthgap.cli.simulate import simulate
from truthgap.cli.stress import stress
from truthgap.cli.verify import verify

app = typer.Typer(
    help="How far imperfect ground truth distorts a score, and what the real error is.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS: tuple[Callable[..., None], ...] = (
    verify,
    simulate,
    stress,
    paper,
    correct,
    evaluate,
    compare,
    calibrate,
    plan,
)
for command in _COMMANDS:
    app.command()(refusing_bad_input(command))
app.add_typer(score.app, name="score")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"truthgap {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None: ...


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # Names may hold any letter, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    app(prog_name="truthgap")
