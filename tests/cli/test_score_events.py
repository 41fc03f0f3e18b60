import json
import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

from truthgap.cli import app

SIGNAL = "time,label,x\n0,0,0\n1,1,.9\n2,1,.8\n3,0,0\n4,0,.6\n5,0,0\n6,1,.7\n7,0,0\n8,0,\n9,0,0\n"


@pytest.fixture
def run(tmp_path):
    def command(texts, options):
        paths = [tmp_path / f"{number}.csv" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        words = ["score", "events", *map(str, paths), "--tolerance", "0.2", *options.split()]
        return CliRunner().invoke(app, words)

    return command


@pytest.mark.parametrize(
    ("texts", "options", "counts"),
    [
        (["3\n1\n2\n", "time_ms\n1100\n5000\n"], "", (1, 2, 1)),
        (["reference,detected\n1,1.1\n2,\n"], "", (1, 1, 0)),
        (["time,who,n\n1,a,1\n1.1,b,3\n2,c,1\n"], "--source who=a,b --count n", (1, 0, 2)),
        ([SIGNAL], "--labels label --signal x --threshold 0.5", (2, 0, 1)),
        (["1\n2\n", "time,p\n1,.9\n2,.1\n"], "--scores p --threshold 0.5", (1, 1, 0)),
        (["1\n2\n", "1.5\n2.5\n"], "--delay 0.5", (2, 0, 0)),
        (["1\n2\n", "time\n"], "", (0, 2, 0)),
        (["1\n2\n", ""], "", (0, 2, 0)),
    ],
)
def test_each_layout_is_scored(run, texts, options, counts):
    result = json.loads(run(texts, f"{options} --json").stdout)
    assert (result["hits"], result["misses"], result["false_alarms"]) == counts


def test_a_signals_rate_is_over_the_whole_recording_and_both_plots_are_drawn(run, tmp_path):
    options = f"--labels label --signal x --json --plot {tmp_path}"
    single = json.loads(run([SIGNAL], f"{options}/one.png --threshold 0.5").stdout)
    assert single["false_alarms_per_hour"]["value"] == pytest.approx(3600 / 9)
    sweep = json.loads(run([SIGNAL], f"{options}/all.png --sweep").stdout)
    assert (sweep["best"]["threshold"], sweep["best"]["f1"]["value"]) == (0.7, 1)
    assert all((tmp_path / name).stat().st_size for name in ("one.png", "all.png"))


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (["time,who\n1,a\n2,b\n"], "", "--source"),
        (["time,who\n1,a\n2,b\n"], "--source who=a,z", "two of 'a', 'b'"),
        (["time\n1\nx\n", "1\n"], "", "line 3"),
        (["1\n", "1\n"], "--jitter 0.02", "say what the number is"),
        (["1\n", "1\n"], "--threshold 0", "needs --signal or --scores"),
        ([SIGNAL], "--labels x --signal x --sweep", "0 or 1"),
    ],
)
def test_bad_input_names_its_cause(run, texts, options, message):
    result = run(texts, options)
    assert (result.exit_code, message in result.stderr) == (2, True)


@pytest.mark.skipif("TRUTHGAP_DATA" not in os.environ, reason="TRUTHGAP_DATA is not set")
def test_real_steps_have_their_published_counts_and_an_ambiguous_delay(run):
    log = Path(os.environ["TRUTHGAP_DATA"], "events_steps", "events_user2_frontpocket.csv")
    options = "--source source=reference,algorithm --count increment --delay auto --json"
    result = json.loads(run([log.read_text()], options).stdout)
    assert (result["n_reference"], result["n_detected"]) == (343, 340)
    assert result["rival_delays"]
