import json
import sys

import pytest

from anymetal.bench.contention import Contention, Runs
from anymetal.bench.load import Batches, Load

SMALL = ("--seconds", 0.02, "--mib", 1, "--batch", 3)


@pytest.mark.parametrize(("mode", "passes"), [("copy", 2), ("fill", 1)])
def test_load_prints_gpu_loads_fields(cli, device, mode, passes):
    result = cli("load", "--mode", mode, *SMALL, "--device", device)
    row = json.loads(result.out)
    assert (result.status, row["mode"], row["buffer_mib"], row["batch"], row["ok"]) == (0, mode, 1, 3, True)
    assert (row["device"], row["device_name"]) == ("cpu" if device == "cpu" else "gpu", device.name)
    assert row["seconds"] >= 0.02 and row["iterations"] % 3 == 0 and 0 < row["gb_s_p5"] <= row["gb_s_median"]
    mean = passes * 2**20 * row["iterations"] / row["seconds"] / 1e9
    assert row["gb_s_mean"] == pytest.approx(mean, rel=0.01, abs=0.001) and "GB/s mean" in result.err


@pytest.mark.parametrize("mode", ["copy", "fill"])
def test_only_timed_batches_make_a_large_load_right(device, mode, monkeypatch):
    monkeypatch.setattr("anymetal.bench.load._RECORDED_BELOW", 0)
    load = Load(device, mode, 1, 2)
    assert load.problem()
    assert len(load.run(lambda _: True).ends) in (1, 2) and not load.problem()


@pytest.mark.parametrize(
    "words",
    [
        "--seconds 0",
        "--seconds nan",
        "--mib -1",
        "--mib 1.5",
        "--mib 99999999",
        "--batch 0",
        "--batch 9999",
        "--mode x",
    ],
)
def test_bad_values_exit_2(cli, words):
    result = cli("load", *words.split(), "--device", "cpu")
    assert (result.status, result.out) == (2, "") and words.split()[0] in result.err


def test_slowdowns_and_the_rate_over_time():
    alone, together = Batches(10**9, [1, 2, 3, 4], [1] * 4, None), Batches(10**9, [1, 2, 6, 7], [1, 1, 4, 1], None)
    assert together.over_time(2) == [(2, 1), (6, 0.25), (7, 1)] and together.until(6.5).mean == 0.5
    found = Contention(alone, together.until(6.5), Runs([1, 2, 9], []), Runs([3, 3, 3], []))
    assert (found.load_slowdown, found.command_slowdown) == (2, 1.5)
    assert Contention(alone, alone, Runs([5], [80]), Runs([5], [20])).command_slowdown == 4


def test_contend_runs_the_command_alone_and_with_the_load(cli, device, folder):
    script = 'echo "$0" >> log; echo noise; echo "{\\"rate\\": $((60 / $(wc -l < log)))}"'
    options = (*SMALL, "--rate-key", "rate", "--device", device, "--json")
    result = cli("contend", *options, "--", "sh", "-c", script, "--json $HOME;")
    report = json.loads(result.out)
    assert (folder / "log").read_text() == "--json $HOME;\n" * 2 and "noise" in result.err
    assert report["command_slowdown"] == 2 and report["together"]["command"]["rates"] == [30]
    rates = [report[phase]["load"]["gb_s_mean"] for phase in ("alone", "together")]
    assert report["load_slowdown"] * rates[1] == pytest.approx(rates[0], rel=0.05, abs=0.01)
    assert {point["phase"] for point in report["timeline"]} == {"alone", "together"}


@pytest.mark.parametrize(("style", "text"), [("human", "The load's rate over time"), ("csv", "phase,seconds,gb_s,")])
def test_contend_formats(cli, style, text):
    result = cli("contend", *SMALL, "--format", style, "--device", "cpu", "--", "true")
    assert result.status == 0 and text in result.out


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--", "no such program"], 2, "cannot run 'no such program'"),
        (["--", "sh", "-c", "exit 7"], 1, "ended with status 7"),
        (["--", "sh", "-c", "test ! -e once && touch once"], 1, "ended with status 1"),
        (["--timeout", 0.05, "--", sys.executable, "-c", "import time; time.sleep(60)"], 1, "was stopped after"),
        (["--rate-key", "rate", "--", "echo", '{"rate": "high"}'], 2, "no JSON object with a positive number"),
        ([], 2, "Missing argument"),
    ],
)
def test_a_command_that_fails(cli, words, status, message):
    result = cli("contend", *SMALL, "--device", "cpu", *words)
    assert (result.status, result.out) == (status, "") and message in result.err
