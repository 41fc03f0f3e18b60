"""`truthgap stress`: run a parameter study, and write its results."""

import os
import signal
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Thread
from typing import Annotated

import typer

from truthgap.cli.options import (
    JsonOption,
    PlotFormat,
    ThreadsOption,
    option,
)
from truthgap.cli.output import (
    progress_bar,
    say,
    say_written,
    show,
)


def run(
    file: Annotated[Path, typer.Argument(metavar="STUDY.toml", help="The study to run.")],
    out: Annotated[Path, option("FOLDER", "Where the results go, named after the study.")] = Path(
        "results"
    ),
    format: Annotated[
        PlotFormat, typer.Option(case_sensitive=False, help="The plots' format.")
    ] = PlotFormat.png,
    scheduler: Annotated[
        str | None, option("ADDRESS", "Run on this Dask scheduler's workers.")
    ] = None,
    seed: Annotated[int | None, option("N", "Replaces the study's seed.")] = None,
    repetitions: Annotated[
        int | None, option("N", "Replaces the study's number of experiments or campaigns.")
    ] = None,
    threads: ThreadsOption = None,
    json: JsonOption = False,
) -> None:
    """Sweep assumptions, and see where each correction breaks.

    Writes every result as CSV and JSON, with plots and a summary. If it is stopped, the same
    command goes on from the finished cells.
    """
    from truthgap.io import to_json
    from truthgap.io.output import keep_inputs, write_text
    from truthgap.model import checks
    from truthgap.report.study import possible_files, write_study
    from truthgap.verify import read_study, study
    from truthgap.verify.studies.definition import study_files

    plan, kind = read_study(file), format.value
    if seed is not None:
        plan = replace(plan, seed=seed)
    if repetitions is not None:
        plan = replace(plan, repetitions=repetitions)
    record, checkpoint = out / f"{file.stem}.json", out / f"{file.stem}.checkpoint"
    keep_inputs([record, checkpoint, *possible_files(out / file.stem, kind)], study_files(file))
    say(f"{_cells_in_words(len(plan.cells))}, {plan.total_trials:,} trials in all.")
    # Threads would take turns at a campaign, which is mostly Python.
    processes = min(checks.threads(threads), len(plan.cells)) if plan.has_walk else 1
    workers = _process_pool(processes) if processes > 1 and not scheduler else _executor(scheduler)
    with workers as executor, progress_bar("Cells") as progress:
        result = study(
            plan, threads=threads, executor=executor, checkpoint=checkpoint, progress=progress
        )
    if result.resumed_cells:
        say(f"{_cells_in_words(result.resumed_cells)} came from the stopped run.")
    write_text(record, to_json(result, seed=plan.seed, inputs={"file": file}))
    with progress_bar("Plots") as progress:
        written, undrawn = write_study(result, out / file.stem, kind, progress)
    checkpoint.unlink()
    show(result, {"file": file}, json=json, seed=plan.seed)
    say_written(record, *written)
    if undrawn:
        say(f"Left out {undrawn:,} more of the plots; the CSV has every result.")


def _cells_in_words(count: int) -> str:
    return "1 cell" if count == 1 else f"{count:,} cells"


@contextmanager
def _process_pool(count: int) -> Iterator[Executor | None]:
    """Yield local worker processes, which are ended at once if the run is stopped."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context("spawn")  # A fork would copy the locks of other threads.
    with ProcessPoolExecutor(count, context, _follow_parent) as pool:
        try:
            yield pool
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


def _follow_parent() -> None:
    """Make this worker leave Ctrl-C to its parent, and end when that does, even by a kill."""
    from multiprocessing import parent_process

    def exit_after_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=exit_after_parent, daemon=True).start()


@contextmanager
def _executor(address: str | None) -> Iterator[Executor | None]:
    """Yield the workers of the Dask scheduler at `address`, or None to run in this process."""
    from truthgap.model import InputError

    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask: pip install ".[dask]"') from None
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address}: {error}") from None
    with client:
        if not client.nthreads():
            say(f"Waiting for a worker: dask worker {address}")
        yield client.get_executor(pure=False)
