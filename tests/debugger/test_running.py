"""Breakpoints, stepping, watchpoints and findings."""

import signal
import threading
import time

import numpy as np
import pytest

import anymetal as am
from tests.debugger.conftest import KERNELS, LINES

MILLION = {"words": ["x=arange:1000000", "rounds=4"], "threads": "1000000"}


def test_the_result_is_that_of_an_ordinary_run(debug):
    session = debug("flow")
    assert session("break {call}", "run", "next 5", "delete", "continue") == "flow finished."
    found = session.arrays["out"]
    am.load(KERNELS, device="cpu").flow(expected := np.zeros(8, np.int32), threads=8)
    assert found.tolist() == expected.tolist() and not session.debugger.has_failed
    assert session.value("out[7]") == str(expected[7])


def test_next_follows_loops_and_branches(debug):
    session = debug("flow")
    session("break {start} thread 2", "run")
    turn = ["loop", "", "shadow", "call"]
    expected = [*turn, "loop", "", "continue", *turn, *turn, "loop", "", "", "even", "templates", "", "", "store", ""]
    assert session.visits("next", len(expected)) == expected
    assert session("next") == "Thread 2 has returned" and "has returned" in session.error("step")


def test_step_enters_each_instance_and_finish_shows_its_result(debug):
    session = debug("flow")
    session("break {templates} thread 3", "run")
    assert "util::scaled<float, 2>" in session("step") and session.value("value * N") == "8.0"
    assert session("finish").endswith("util::scaled<float, 2> returned 8.0")
    assert "util::scaled<int, 3>" in session("step 2") and session.value("value * N") == "150"
    assert "is in flow" in session("up", "next")
    assert session("step", "finish").endswith("halves returned {2.0, -2.0}")


def test_a_breakpoint_stops_each_thread_that_meets_its_condition(debug):
    session = debug("scale")
    session("break {write} if gid % 290 == 9 || v == 70", "run")
    seen = []
    while session.arrays is None:
        seen.append(int(session.value("gid")))
        session("continue")
    assert seen == [9, 68, 299, 589] and "hit 4 times" in session("info breakpoints")


def test_a_loop_on_one_line_stops_in_each_turn(debug):
    session = debug("scale")
    session("break {rounds} thread 70 if round > 0", "run")
    assert session.value("v") == "71.0" and "thread 70" in session("continue") and session.value("v") == "72.0"


def test_a_step_says_when_other_threads_pass_a_condition(debug):
    session = debug("scale")
    session("tbreak {read}", "break {rounds} if gid == 40 && round == 2", "break {rounds}", "run", "disable 3")
    assert "Breakpoint 2 was passed in thread 40." in session("next 2")


def test_places(debug):
    session = debug("kinds")
    assert f"has no code, so the breakpoint is on line {LINES['all']}" in session("b kernels.metal:{blank}")
    assert session("break kinds").endswith(f":{LINES['first']}")
    assert "No thread can get there" in session("break {dead}")
    assert "has no code that this kernel runs" in session.error("break {unused}")
    assert f"=>{LINES['first']:>4} |" in session("run", "list")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("break 9999", "has no code"),
        ("break other.metal:3", "no code in 'other.metal'"),
        ("break scael", "did you mean 'scale'?"),
        ("break {write} thread 600", "no thread 600 in a grid of 600"),
        ("break {write} thread x", "a thread is N or X,Y,Z"),
        ("break {write} if", "expected a condition"),
        ("break {write} if w > 1", "no variable 'w'"),
        ("break {read} if v > 1", "'v' is not set yet"),
        ("watch v", "only while a thread is stopped"),
        ("watch rounds", "never changes"),
        ("watch x[0] + 1", "not in memory"),
        ("continue", "not running"),
        ("delete 3", "no breakpoint or watchpoint '3'"),
        ("next -1", "a count from 1 up"),
        ("contineu", "did you mean 'continue'?"),
        ("info stuff", "unknown topic"),
        ("run now", "takes no arguments"),
    ],
)
def test_a_bad_command_changes_nothing(debug, command, message):
    session = debug("scale")
    assert message in session.error(command)
    assert session("run") == "scale finished."


def test_a_condition_that_cannot_be_tested_stops_the_thread(debug):
    said = debug("scale")("break {write} if x[gid + 1] < 0", "run")
    assert "element 600 is out of bounds" in said and "thread 599" in said


def test_run_starts_again_with_the_original_inputs(debug):
    session = debug("scale")
    session("watch x[100]", "run")
    assert session.value("x[5]") == "14.0"
    assert "old value = 100.0\n  new value = 204.0" in session("run")
    session("continue", "delete", "run")
    assert session.arrays["x"].tolist() == (2 * np.arange(600) + 4).tolist()


def test_selecting_a_thread_of_another_group(debug):
    session = debug("scale")
    assert "has not started" in session("break {write} thread 70", "run", "thread 500")
    assert (session.value("gid"), session.value("v")) == ("500", "502.0")
    assert "which has finished" in session.error("thread 70")


@pytest.mark.parametrize(
    ("qualifier", "runs_first"), [("thread 999999", True), ("if gid == 999999", True), ("if v > 1000000", False)]
)
def test_the_last_of_a_million_threads(debug, qualifier, runs_first):
    session = debug("scale", **MILLION)
    said = session("break {write} " + qualifier, "run")
    assert "thread 999999" in said and ("run first" in said) == runs_first
    assert session.value("x[0]") == ("0.0" if runs_first else "4.0")
    session("continue")
    assert np.array_equal(session.arrays["x"], 2 * np.arange(1e6) + 4)


def test_watching_local_variables(debug):
    session = debug("flow")
    said = session("tbreak {start} thread 6", "run", "watch value", "next")
    assert "old value = <not set>\n  new value = 6" in said
    session("next", "delete", "watch count if count > 0")
    said = session("continue")  # It is written through a reference.
    assert "old value = 0\n  new value = 20" in said and "thread 6 is in util::bump" in said and "@bump" in said
    said = session("delete", "break kernels.metal:{even} thread 6", "continue", "watch value", "continue")
    assert "old value = 6\n  new value = 4" in said and "@even" in said
    assert "is deleted, since the thread" in session("continue")


def test_watching_threadgroup_and_device_memory(debug):
    session = debug("reduce")
    said = session("watch partial[1]", "watch sums[0]@4 thread 8,8", "run")
    assert "old value = <not set>\n  new value = 666.0" in said and "thread 64 (0, 4)" in said and "@partial" in said
    assert "old value = <not set>\n  new value = 890.0" in session("continue")
    assert session("delete 1", "continue").startswith("(sums[0]@4)[3] changed")


def test_a_finding_stops_the_thread_that_made_it(debug):
    session = debug("scale", threads="700")
    said = session("run")
    assert "reads x[600], but it has 600 elements" in said and "thread 600 is in scale" in said
    assert (session.value("gid"), session.value("v")) == ("600", "<not set>")
    assert "writes x[600]" in session("continue") and session.value("v") == "2.0"
    assert session("continue") == "scale ended with 2 errors." and session.debugger.has_failed


def test_an_ignored_finding_stops_nothing(debug):
    session = debug("scale", threads="700", checks=am.Checks(severities={"out-of-bounds": "ignore"}))
    assert session("run") == "scale finished."


def test_an_endless_loop_can_be_interrupted(debug):
    session = debug("scale", ["x=arange:600", "rounds=1"])
    session("tbreak {rounds} if round == 10", "run")
    usual = signal.getsignal(signal.SIGINT)

    def interrupt_once_it_runs():
        while signal.getsignal(signal.SIGINT) is usual:
            time.sleep(0.01)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt_once_it_runs, daemon=True).start()
    assert session("continue").startswith("Interrupted: thread") and int(session.value("round")) > 0
    assert not session.debugger.has_failed


@pytest.mark.parametrize(
    ("limit", "message"), [({"timeout": 0.05}, "Timed out"), ({"checks": am.Checks(max_steps=999)}, "[hang]")]
)
def test_an_endless_loop_stops_at_its_limit(debug, limit, message):
    session = debug("scale", ["x=arange:600", "rounds=1"], **limit)
    assert message in session("run") and session.value("rounds") == "1" and session.debugger.has_failed
