"""`truthgap verify`: the paper's claims, checked by Monte Carlo."""

from pathlib import Path
from typing import Annotated

import typer

from truthgap.cli.options import (
    JsonOption,
    SeedOption,
    ThreadsOption,
    TrialsOption,
    option,
)
from truthgap.cli.output import (
    EXIT_CHECK_FAILED,
    progress_bar,
    show,
    show_tables,
)


def run(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[SCENARIO.toml]", help="Your own errors, in place of the paper's assumptions."
        ),
    ] = None,
    claim: Annotated[
        list[str] | None,
        option("ID", "Check only this claim. Repeat it, or use commas."),
    ] = None,
    details: Annotated[
        bool, typer.Option("--details", help="Show every comparison, and truthgap's own checks.")
    ] = False,
    trials: TrialsOption = 2**21,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
    json: JsonOption = False,
) -> None:
    """Check the paper's claims by Monte Carlo.

    Exits 1 if a verdict or a number is not the documented one, or noise leaves it open. With a
    scenario, it shows which claims survive there and how far the others miss; those are findings,
    and exit 0.
    """
    from truthgap.io import read_scenario
    from truthgap.verify import claims

    scenario = read_scenario(file) if file else None
    only = [name.strip() for names in claim for name in names.split(",")] if claim else None
    with progress_bar("Checking claims") as progress:
        result = claims(
            scenario, trials=trials, seed=seed, threads=threads, progress=progress, only=only
        )
    if details and not json:
        show_tables(result.detailed_tables(), end="\n\n")
    show(result, {"file": file, "scenario": scenario}, json=json, seed=seed)
    if not result.passed:
        raise typer.Exit(EXIT_CHECK_FAILED)
