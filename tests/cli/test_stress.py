"""`truthgap stress`: its files, a killed run, and a Dask cluster that loses a worker."""

import csv
import json
import subprocess
import sys
import time

import pytest
from matplotlib.figure import Figure

from truthgap.io.checkpoint import reserving
from truthgap.report.study import _draw_guides

STUDY = """format = 1
trials = 5000
statistics = ["mean"]
corrections = ["none", "paper"]
[scenario]
real.sigma = 1
marking.sigma = 1
[sweep]
marking.sigma = [0.2, 0.4, 0.6, 0.8, 1.0, 1.2]
"""
# While the file `trap` exists, the first process to reach the fourth cell signs it and hangs.
STALLS = """
import os, time
from pathlib import Path

def stalls(seen):
    trap = Path(__file__).with_name("trap")
    if seen.marking.sigma[0] == 0.8 and trap.exists():
        trap.write_text(str(os.getpid()))
        trap.rename(trap.with_name("caught"))
        time.sleep(300)
    return 0.9 * seen.value
"""


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "s.toml").write_text(STUDY)
    return path


@pytest.fixture
def undisturbed(cli, file, tmp_path):
    """The CSV of a local run. After it, the study is set to hang in its fourth cell."""
    (tmp_path / "mine.py").write_text(STALLS)
    file.write_text(STUDY.replace('"none"', '"mine.py:stalls"'))
    assert cli("stress", file, "--out", tmp_path / "undisturbed").exit_code == 0
    (tmp_path / "trap").touch()
    return (tmp_path / "undisturbed" / "s.csv").read_text()


@pytest.fixture
def start(tmp_path):
    """Starts a Python module in a process that ends with the test."""
    processes = []

    def run(*arguments):
        processes.append(
            subprocess.Popen([sys.executable, "-m", *map(str, arguments)], cwd=tmp_path)
        )
        return processes[-1]

    yield run
    for process in processes:
        process.kill()
        process.wait()


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_it_writes_scores_a_record_a_summary_and_a_plot(cli, file, tmp_path):
    run = cli("stress", file, "--out", out := tmp_path / "out", "--seed", 7)
    assert run.stderr.startswith("6 cells, 30,000 trials")
    assert {path.name for path in out.iterdir()} == {"s.csv", "s.json", "s.md", "s.png"}
    rows = list(csv.DictReader((out / "s.csv").read_text().splitlines()))
    assert len(rows) == 12
    for row in rows:
        inflation = (1 + float(row["marking.sigma"]) ** 2) ** 0.5 - 1
        expected = inflation if row["correction"] == "none" else 0
        assert float(row["error"]) == pytest.approx(expected, abs=4 * float(row["error_se"]))
    assert json.loads((out / "s.json").read_text())["seed"] == 7
    assert "| none | mean | 1 of 6 | marking.sigma 0.2 |" in (out / "s.md").read_text()


@pytest.mark.parametrize(
    ("sweep", "texts"),
    [
        ("", ["marking sigma", "(scenario's unit of length)", "error (% of real)", "within 4%"]),
        ("assumed_marking = [0.5, 1, 3]", ["assumed / true marking", "Grey: no answer"]),
        ("sample_size = [5, 24]", ["points per experiment", "Contours: an RMSE of 4%"]),
        ('case = [{ label = "$a$" }, { label = "b", real.sigma = 2 }]', ["paper, $a$"]),
    ],
    ids=["lines", "heat map", "heat map of samples", "cases"],
)
def test_plots_say_what_they_show(cli, file, tmp_path, sweep, texts):
    file.write_text(STUDY + sweep)
    assert cli("stress", file, "--out", tmp_path, "--format", "svg").exit_code == 0
    picture = (tmp_path / "s.svg").read_text().replace("\\$", "$")
    assert [text for text in texts if text not in picture] == []


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (STUDY + "real.sigma = { from = 1, to = 2, steps = 10000 }", [], "limit is 50,000"),
        (STUDY.replace("trials", "trails"), [], "trails"),
        (STUDY.replace('"none"', '"absent.py:f"'), [], "absent.py"),
        (STUDY, ["--format", "gif"], "'png', 'pdf', 'svg'"),
    ],
    ids=["grid", "key", "function", "format"],
)
def test_bad_input_is_refused_and_nothing_is_written(cli, file, tmp_path, text, options, message):
    file.write_text(text)
    run = cli("stress", file, "--out", tmp_path / "out", *options)
    assert run.exit_code == 2
    assert message in run.stderr
    assert not (tmp_path / "out").exists()


def test_a_killed_run_resumes_with_the_same_numbers(cli, file, undisturbed, start, tmp_path):
    command = ("stress", file, "--out", tmp_path, "--threads", 1)
    process, checkpoint = start("truthgap", *command), tmp_path / "s.checkpoint"
    wait_for((tmp_path / "caught").exists, process)
    wait_for(lambda: checkpoint.read_text().count("\n") == 3, process)
    process.kill()
    process.wait()
    assert not (tmp_path / "s.csv").exists()
    assert "3 cells came from the stopped run" in cli(*command).stderr
    assert (tmp_path / "s.csv").read_text() == undisturbed
    assert not checkpoint.exists()


def test_dask_gives_the_same_numbers_though_a_worker_is_killed(file, undisturbed, start, tmp_path):
    pytest.importorskip("distributed", reason="needs the dask extra")
    # Dask serves its health pages even with no dashboard, so keep those on loopback too.
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    card = tmp_path / "scheduler.json"
    scheduler = start("dask", "scheduler", *local, "--port", 0, "--scheduler-file", card)
    wait_for(lambda: card.exists() and card.read_text().endswith("}"), scheduler)
    address = json.loads(card.read_text())["address"]
    options = (*local, "--no-nanny", "--nthreads", 1, "--local-directory", tmp_path)
    workers = [start("dask", "worker", address, *options) for _ in range(2)]
    run = start("truthgap", "stress", file, "--out", tmp_path, "--scheduler", address)
    wait_for((tmp_path / "caught").exists, run)
    (busy,) = [w for w in workers if w.pid == int((tmp_path / "caught").read_text())]
    busy.kill()
    assert run.wait(120) == 0
    assert (tmp_path / "s.csv").read_text() == undisturbed


def test_statistics_go_on_to_another_plot_and_plots_left_out_are_named(cli, file, monkeypatch):
    monkeypatch.setattr("truthgap.report.study.MAX_COLUMNS", 1)
    monkeypatch.setattr("truthgap.report.study.MAX_PLOTS", 2)
    file.write_text(STUDY.replace('["mean"]', '["mean", "median", "p95"]'))
    said = cli("stress", file, "--out", file.parent, "--format", "svg").stderr
    assert "Left out 1 more" in said
    plots = [path.read_text(encoding="utf-8") for path in sorted(file.parent.glob("*.svg"))]
    assert ["<!-- median -->" in plot for plot in plots] == [False, True]


@pytest.mark.parametrize("name", ["s.checkpoint", "s.json", "s.csv", "s.md", "s-2.png"])
def test_no_output_replaces_the_study(cli, file, name):
    (file.parent / name).symlink_to(file)
    result = cli("stress", file, "--out", file.parent)
    assert (result.exit_code, file.read_text()) == (2, STUDY)
    assert "would be overwritten" in result.stderr


def test_a_share_that_is_zero_throughout_has_no_negative_axis():
    panel = Figure().subplots()
    panel.plot([1, 2], [0, 0])
    _draw_guides(panel, "no_answer", 4)
    low, high = panel.get_ylim()
    assert [tick for tick in panel.get_yticks() if low <= tick <= high] == [0, 1, 2, 3, 4, 5]


def test_a_share_that_is_zero_throughout_is_named_and_not_drawn(cli, file, tmp_path):
    file.write_text("sample_size = 100\nrepetitions = 100\n" + STUDY)
    assert cli("stress", file, "--out", tmp_path, "--format", "svg").exit_code == 0
    picture = (tmp_path / "s.svg").read_text()
    assert "0% throughout: no answer" in picture
    assert "no answer (%)" not in picture


def test_the_worst_case_is_a_file_that_simulate_opens(cli, file, tmp_path):
    file.write_text(
        STUDY.replace(', "paper"', "").replace("[sweep]", "[sweep]\nv_over_u = [0.1, 0.6]")
    )
    run = cli("stress", file, "--worst-case", "--out", tmp_path, "--json", "--threads", 1)
    (case,) = json.loads(run.stdout)["cases"]
    assert case["error"]["value"] == pytest.approx(0.25, abs=4 * case["error"]["se"])
    opened = cli("simulate", tmp_path / "s-worst-case.toml", "--trials", 1000, "--json")
    scenario = json.loads(opened.stdout)["inputs"]["scenario"]
    assert scenario["marking"]["sigma"] == pytest.approx([0.75, 0.75])


def test_sensitivity_writes_its_ranking(cli, file, tmp_path):
    run = cli("stress", file, "--sensitivity", "--samples", 128, "--out", tmp_path, "--threads", 1)
    assert run.stderr.startswith("384 cells")
    none, paper = csv.DictReader((tmp_path / "s-sensitivity.csv").read_text().splitlines())
    assert (none["parameter"], paper["parameter"]) == ("marking.sigma", "")
    assert (tmp_path / "s-sensitivity.png").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such lock")
def test_a_second_run_into_the_same_files_is_refused(cli, file, tmp_path):
    with reserving(checkpoint := tmp_path / "s.checkpoint"):
        run = cli("stress", file, "--out", tmp_path)
        assert checkpoint.exists()
    assert run.exit_code == 2
    assert "another run is writing" in run.stderr


def test_a_lost_scheduler_ends_in_a_message(file, undisturbed, start, tmp_path):
    pytest.importorskip("distributed", reason="needs the dask extra")
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    card = tmp_path / "scheduler.json"
    scheduler = start("dask", "scheduler", *local, "--port", 0, "--scheduler-file", card)
    wait_for(lambda: card.exists() and card.read_text().endswith("}"), scheduler)
    address = json.loads(card.read_text())["address"]
    options = (*local, "--no-nanny", "--nthreads", 1, "--local-directory", tmp_path)
    start("dask", "worker", address, *options)
    command = ["-m", "truthgap", "stress", file, "--out", tmp_path, "--scheduler", address]
    with subprocess.Popen([sys.executable, *command], stderr=subprocess.PIPE, text=True) as run:
        try:
            wait_for((tmp_path / "caught").exists, run)
            scheduler.kill()
            _, said = run.communicate(timeout=120)
        finally:
            run.kill()
    assert run.returncode == 2, said
    assert f"Error: lost the scheduler at {address}" in said
    assert "Traceback" not in said
