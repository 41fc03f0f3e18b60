"""`truthgap score`, with a file for each of its commands."""

from collections.abc import Callable

import typer

from truthgap.cli._common import refusing_bad_input
from truthgap.cli.score.events import events
from truthgap.cli.score.roc import roc
from truthgap.cli.score.values import values

app = typer.Typer(
    help="Score a sensor algorithm: its values, its events or its ROC.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
_COMMANDS: tuple[Callable[..., None], ...] = (values, events, roc)
for command in _COMMANDS:
    app.command()(refusing_bad_input(command))
