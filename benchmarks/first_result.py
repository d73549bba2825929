"""Seconds from a small kernel's source to its first result, in a new process, with an empty and a filled cache."""

import os
import subprocess
import sys
import tempfile

import anymetal as am
from benchmarks.workloads import medians, print_table

PROGRAM = '''
import time
start = time.perf_counter()
import numpy as np
import anymetal as am
device, build = am.device(), am.compile
ready = time.perf_counter()
x, y = np.ones(1000, np.float32), np.ones(1000, np.float32)
build("""#include <metal_stdlib>
kernel void saxpy(device const float* x, device float* y, constant float& a, uint i [[thread_position_in_grid]]) {
    y[i] = metal::fma(a, x[i], y[i]);
}""", device).saxpy(x, y, 2.0, threads=1000)
done = time.perf_counter()
assert (y == 3).all()
print(ready - start, done - ready)
'''


def measure(device: str, cache: str, part: int) -> float:
    environment = {**os.environ, "ANYMETAL_DEVICE": device, "ANYMETAL_CACHE_DIR": cache, "CUDA_CACHE_PATH": cache}
    return float(subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment).split()[part])


def row(device: am.Device) -> list[str]:
    with tempfile.TemporaryDirectory() as kept:
        times = medians(
            lambda: measure(device.name, tempfile.mkdtemp(dir=kept), 1),
            lambda: measure(device.name, kept, 1),
            lambda: measure(device.name, kept, 0),
            rounds=5,
        )
    return [device.description, *(f"{seconds:.3f}" for seconds in times)]


if __name__ == "__main__":
    header = ["Device", "Empty cache, s", "Cached, s", "Before that: imports and opening the device, s"]
    print_table("Source to first result", header, [row(device) for device in am.devices()])
