"""`truthgap simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from truthgap.cli._common import (
    DEFAULT_STATISTICS,
    Json,
    Seed,
    Statistics,
    Threads,
    Trials,
    progress_bar,
    show,
)


def simulate(
    file: Annotated[Path, typer.Argument(metavar="SCENARIO.toml", help="The errors to simulate.")],
    trials: Trials = 10**7,
    statistics: Statistics = DEFAULT_STATISTICS,
    seed: Seed = 0,
    threads: Threads = None,
    json: Json = False,
) -> None:
    """Simulate a scenario, and set the exact predictions beside it."""
    from truthgap.io import read_scenario
    from truthgap.verify import agreement

    scenario = read_scenario(file)
    with progress_bar("Simulating") as progress:
        result = agreement(
            scenario,
            trials=trials,
            seed=seed,
            threads=threads,
            statistics=statistics,
            progress=progress,
        )
    show(result, json=json, seed=seed, file=file, scenario=scenario)
