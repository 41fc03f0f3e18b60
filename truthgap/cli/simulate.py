"""`truthgap simulate`: a scenario by Monte Carlo, beside its exact predictions, or as logs."""

from pathlib import Path
from typing import Annotated

import typer

from truthgap.cli.options import (
    DEFAULT_STATISTICS,
    JsonOption,
    SeedOption,
    StatisticsOption,
    ThreadsOption,
    parse_count,
)
from truthgap.cli.output import (
    progress_bar,
    say,
    say_written,
    show,
)


def run(
    file: Annotated[Path, typer.Argument(metavar="SCENARIO.toml", help="The errors to simulate.")],
    trials: Annotated[
        int | None,
        typer.Option(
            parser=parse_count,
            metavar="N",
            help="Monte Carlo trials; 1e7 by default. With --precision, their limit (1e9).",
        ),
    ] = None,
    precision: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            help="Run until each statistic has this relative standard error, such as 1e-4. "
            "The exit status is 1 if the trials run out first.",
        ),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="random|sobol",
            help="Plain sampling, or scrambled Sobol points, which --precision takes by default.",
        ),
    ] = None,
    statistics: StatisticsOption = DEFAULT_STATISTICS,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
    logs: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help="Simulate one campaign along the scenario's walk instead, and write "
            "reference.csv, estimate.csv and true.csv here.",
        ),
    ] = None,
    json: JsonOption = False,
) -> None:
    """Simulate a scenario, and set the exact predictions beside it."""
    if logs is not None:
        if precision is not None or method is not None:
            raise typer.BadParameter("--logs writes one campaign, so it has no precision or method")
        _write_logs(file, logs, statistics, seed, json=json)
        return

    from truthgap.io import read_scenario
    from truthgap.verify import agreement

    scenario = read_scenario(file)
    if scenario.walk:
        say("These independent trials leave out all of [walk]; --logs FOLDER simulates it.")
    with progress_bar("Simulating") as progress:
        result = agreement(
            scenario,
            trials=trials,
            precision=precision,
            method=method,
            seed=seed,
            threads=threads,
            statistics=statistics,
            progress=progress,
        )
    show(result, {"file": file, "scenario": scenario}, json=json, seed=seed)
    if result.precision_missed:
        raise typer.Exit(1)


def _write_logs(file: Path, folder: Path, statistics: str, seed: int, *, json: bool) -> None:
    """Write the logs of one campaign, and show the real error that they hold."""
    from truthgap.io.output import keep_inputs, write_track
    from truthgap.io.stored import read_scenario, scenario_files
    from truthgap.simulate import campaign

    paths = {name: folder / f"{name}.csv" for name in ("reference", "estimate", "true")}
    keep_inputs(paths.values(), scenario_files(file))
    scenario = read_scenario(file)
    logs = campaign(scenario, seed=seed)
    summary = logs.summary(statistics)
    for name, path in paths.items():
        write_track(path, getattr(logs, name))
    show(summary, {"file": file, "scenario": scenario}, json=json, seed=seed)
    say_written(*paths.values())
