"""`truthgap stress`: run a parameter study, and write its results."""

import logging
import os
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Annotated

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

if TYPE_CHECKING:
    from truthgap.verify import Study

_HOW_TO_RESUME = "The finished cells are kept, and the same command goes on from them."


def run(
    file: Annotated[Path, typer.Argument(metavar="STUDY.toml", help="The study to run.")],
    sensitivity: Annotated[
        bool,
        typer.Option(
            "--sensitivity", help="Rank the swept parameters by their effect on each error."
        ),
    ] = False,
    worst_case: Annotated[
        bool,
        typer.Option(
            "--worst-case",
            help="Search the swept ranges for each largest error, and write its scenario.",
        ),
    ] = False,
    samples: Annotated[
        int | None,
        option("N", "Base points for --sensitivity; more narrow its intervals.  [default: 512]"),
    ] = None,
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
    from truthgap import verify
    from truthgap.io import to_json
    from truthgap.io.checkpoint import reserving
    from truthgap.io.output import keep_inputs, write_text
    from truthgap.model import InputError
    from truthgap.report.ranges import scenario_files, write_sensitivity, write_worst_cases
    from truthgap.report.study import possible_files, write_study
    from truthgap.verify.studies.definition import study_files
    from truthgap.verify.studies.effects import DEFAULT_SAMPLES, count_cells
    from truthgap.verify.studies.ranges import Ranges

    if sensitivity and worst_case:
        raise InputError("give --sensitivity or --worst-case, one at a time")
    if samples is not None and not sensitivity:
        raise InputError("--samples goes with --sensitivity")
    plan, kind = verify.read_study(file), format.value
    if seed is not None:
        plan = replace(plan, seed=seed)
    if repetitions is not None:
        plan = replace(plan, repetitions=repetitions)

    analyse: Callable[..., verify.StudyResult | verify.Sensitivity | verify.WorstCases]
    if sensitivity:
        samples = DEFAULT_SAMPLES if samples is None else samples
        analyse, name = partial(verify.sensitivity, samples=samples), f"{file.stem}-sensitivity"
        work = f"{_cells_in_words(count_cells(Ranges(plan), samples))} across the ranges."
    elif worst_case:
        analyse, name = verify.worst_case, f"{file.stem}-worst-case"
        work = f"Searching {Ranges(plan)}."
    else:
        analyse, name = verify.study, file.stem
        work = f"{_cells_in_words(len(plan.cells))}, {plan.total_trials:,} trials in all."
    stem, record, checkpoint = out / name, out / f"{name}.json", out / f"{name}.checkpoint"
    keep_inputs([record, checkpoint, *possible_files(stem, kind)], study_files(file))

    with reserving(checkpoint):
        say(work)
        workers = _workers(plan, scheduler, threads, is_grid=not (sensitivity or worst_case))
        with workers as executor, progress_bar("Cells") as progress:
            result = analyse(
                plan, threads=threads, executor=executor, checkpoint=checkpoint, progress=progress
            )
        if result.resumed_cells:
            say(f"{_cells_in_words(result.resumed_cells)} came from the stopped run.")
        write_text(record, to_json(result, seed=plan.seed, inputs={"file": file}))
        if isinstance(result, verify.Sensitivity):
            written, undrawn = write_sensitivity(result, stem, kind)
        elif isinstance(result, verify.WorstCases):
            keep_inputs(scenario_files(result, stem), study_files(file))
            written, undrawn = write_worst_cases(result, stem, kind)
        else:
            with progress_bar("Plots") as progress:
                written, undrawn = write_study(result, stem, kind, progress)
    show(result, {"file": file}, json=json, seed=plan.seed)
    say_written(record, *written)
    if undrawn:
        say(f"Left out {undrawn:,} more of the plots; the CSV has every result.")


def _workers(
    plan: "Study", scheduler: str | None, threads: int | None, *, is_grid: bool
) -> AbstractContextManager[Executor | None]:
    """Return what runs the cells: a cluster, local processes, or None for this one's threads."""
    from truthgap.model import checks

    if scheduler is not None:
        return _cluster(scheduler)
    processes = checks.threads(threads)
    if is_grid:
        processes = min(processes, len(plan.cells))
    if plan.has_walk and processes > 1:  # Threads would take turns: a campaign is mostly Python.
        return _process_pool(processes)
    return nullcontext()


def _cells_in_words(count: int) -> str:
    return "1 cell" if count == 1 else f"{count:,} cells"


@contextmanager
def _process_pool(count: int) -> Iterator[Executor | None]:
    """Yield local worker processes, which are ended at once if the run is stopped."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    from truthgap.model import InputError

    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context("spawn")  # A fork would copy the locks of other threads.
    with ProcessPoolExecutor(count, context, _follow_parent) as pool:
        try:
            yield pool
        except BrokenExecutor:
            raise InputError(
                f"a worker process was killed, perhaps for lack of memory. {_HOW_TO_RESUME}"
            ) from None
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
def _cluster(address: str) -> Iterator[Executor | None]:
    """Yield the workers of the Dask scheduler at `address`."""
    from truthgap.model import InputError

    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError('--scheduler needs Dask: pip install ".[dask]"') from None
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address}: {error}") from None
    # Dask, Tornado and asyncio each log tracebacks for a lost connection, up to the process's end.
    logging.disable()
    with client:
        try:
            if not client.nthreads():
                say(f"Waiting for a worker: dask worker {address}")
            yield client.get_executor(pure=False)
        except KilledWorker:
            raise InputError(
                f"several workers died on one cell, perhaps for lack of memory. {_HOW_TO_RESUME}"
            ) from None
        except Exception as error:
            # What Dask raises depends on the moment of the loss, so its status decides.
            if client.status == "running" and not isinstance(error, CancelledError | OSError):
                raise
            raise InputError(f"lost the scheduler at {address}. {_HOW_TO_RESUME}") from None
