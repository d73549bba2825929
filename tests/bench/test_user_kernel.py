import json

import numpy as np
import pytest

from anymetal.bench import user_kernel

SOURCE = """
#include <metal_stdlib>
using namespace metal;
kernel void square(device const float* x, device float* y, uint i [[thread_position_in_grid]]) { y[i] = x[i] * x[i]; }
kernel void grow(device float* x, constant float& by, uint i [[thread_position_in_grid]]) { x[i] *= by; }
kernel void append(device uint* count, device float* list) { list[ulong(count[0]++) << 40] = 1; }
kernel void spin(device atomic_uint* flag) { while (!atomic_load_explicit(flag, memory_order_relaxed)) {} }
kernel void brighten(texture2d<float, access::read_write> image, uint2 at [[thread_position_in_grid]]) {
  image.write(image.read(at) + 1, at);
}
"""


@pytest.fixture(autouse=True)
def source(folder):
    (folder / "my kernels.metal").write_text(SOURCE)


@pytest.fixture
def bench(cli, device):
    def run(*words):
        result = cli("bench", "--reps", 3, "my kernels.metal", *words, "--device", device, "--json")
        result.rows = [json.loads(line) for line in result.out.splitlines()]
        return result

    return run


def test_with_restore_a_kernel_never_runs_on_its_own_results(bench):
    result = bench("append", "zeros:1", "zeros:1", "--threads", 1, "--restore")
    assert result.status == 0 and all(row["ok"] and row["inputs_restored"] for row in result.rows)


def test_hot_and_cold_are_rows_of_their_own(bench):
    result = bench("square", "arange:64", "zeros:64", "--threads", 64, "--flops", 64, "--save", "y=y.npy")
    hot, cold = result.rows
    assert (result.status, hot["cache_state"], cold["cache_state"], cold["iters"]) == (0, "hot", "cold", 1)
    assert (hot["kernel"], hot["reps"], hot["size_bytes"], hot["inputs_restored"]) == ("square", 3, 512, False)
    assert hot["gflops_p50"] == pytest.approx(64 / hot["gpu_us_p50"] / 1e3) and hot["noise"] >= 0
    assert (np.load("y.npy") == np.arange(64) ** 2).all()


@pytest.mark.parametrize(
    "words",
    [
        ("grow", "ones:64", "1e30", "--threads", 64),
        ("grow", "ones:64", "1e30", "--threads", 64, "--timeout", 60),
        ("brighten", "zeros:4x4:r32float"),
    ],
)
def test_an_in_place_kernel_gets_its_inputs_back(bench, words):
    result = bench(*words, "--cache", "hot")
    [row] = result.rows
    assert row["ok"] and row["inputs_restored"] and row["checked_against"] == "first launch"
    assert "restored before each launch" in result.err


def test_drift_is_a_wrong_result(bench, monkeypatch):
    measure = user_kernel.measure
    monkeypatch.setattr(user_kernel, "measure", lambda *given, reset, **options: measure(*given, **options))
    result = bench("grow", "ones:64", "1e30", "--threads", 64, "--cache", "hot")
    assert result.status == 1 and "'x' drifted to NaN or infinity" in result.err and not result.rows[0]["ok"]


def test_a_first_launch_that_overflows_is_noted(bench):
    result = bench("square", "[1e30]", "zeros:1", "--threads", 1, "--cache", "hot")
    assert result.status == 0 and "leaves NaN or infinity in 'y'" in result.err


def test_a_timeout_stops_the_trial_launch(cli):
    result = cli("bench", "my kernels.metal", "spin", "zeros:1", "--threads", 1, "--timeout", 0.05, "--device", "cpu")
    assert (result.status, result.out) == (1, "") and "'spin'" in result.err


def test_a_job_file_and_the_stopping_rule(rows, folder):
    job = {"source": "my kernels.metal", "function_name": "square", "arguments": {"x": "ones:1024", "y": "zeros:1024"}}
    (folder / "job.json").write_text(json.dumps(job))
    [row] = rows("bench", "job.json", "--cache", "hot", "--max-seconds", 1e-9, "--device", "cpu")
    assert (row["reps"], row["stopped_by"]) == (10, "time limit")
