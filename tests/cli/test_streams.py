"""What the command does when its output cannot be written, in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CORRECT = ["correct", "--validation", "mean=6", "--marking", "mean=3"]
PAIRS = Path(__file__).parents[2] / "examples/pairs.csv"


@pytest.fixture(params=["", "1"], ids=["buffered", "unbuffered"])
def run(request, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", request.param)

    def run(arguments, stdout, stderr=subprocess.PIPE):
        command = [sys.executable, "-m", "truthgap", *arguments]
        return subprocess.run(command, stdout=stdout, stderr=stderr, text=True, check=False)

    return run


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (CORRECT, 0),
        ([*CORRECT, "--json"], 0),
        (["evaluate", PAIRS, "--require", "validation.mean<=0.1"], 1),
    ],
)
def test_a_reader_that_leaves_does_not_change_the_exit_status(run, closed_pipe, arguments, status):
    done = run(arguments, closed_pipe)
    assert (done.returncode, done.stderr) == (status, "")


def test_bad_input_exits_2_though_nobody_reads_the_message(run, closed_pipe):
    assert run(["correct", "--validation", "6"], closed_pipe, closed_pipe).returncode == 2


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_gives_one_message(run):
    with Path("/dev/full").open("w") as full:
        done = run(CORRECT, full)
    assert done.returncode == 2
    assert done.stderr == "Error: standard output: No space left on device\n"


def test_accented_names_survive_an_ascii_locale(tmp_path):
    (path := tmp_path / "pairs.csv").write_text("true_x,est_x,who\n0,1,Zoë\n5,7,Zoë\n", "utf-8")
    command = [sys.executable, "-m", "truthgap", "evaluate", path, "--by", "who"]
    for options in ([], ["--json"]):
        plain = os.environ | {"PYTHONIOENCODING": "ascii"}
        assert "Zoë".encode() in subprocess.check_output([*command, *options], env=plain)
