"""Runs Metal kernels on every device here, and checks them against NumPy."""

from pathlib import Path

import numpy as np

import anymetal as am

rng = np.random.default_rng(0)
for device in am.devices():
    print(f"{device.name}: {device.description}")
    lib = am.load(Path(__file__).with_name("kernels.metal"), device=device)

    # With NumPy arrays the call waits, and `y` then holds the result.
    x, y = np.arange(5, dtype=np.float32), np.ones(5, np.float32)
    lib.saxpy(x, y, 2.0, x.size, threads=x.size)
    np.testing.assert_array_equal(y, 2 * x + 1)
    print(f"  saxpy: {y}")

    # With buffers the launch is queued, and the data stays on the device.
    n = 500
    a, b = rng.random((2, n, n), np.float32)
    buffers = device.buffer(a), device.buffer(b), device.empty((n, n), np.float32)
    grid = {"groups": (32, 32), "group_size": (16, 16)}
    lib.matmul(*buffers, n, **grid)  # The first launch compiles the kernel.
    start = device.event()
    lib.matmul(*buffers, n, **grid)
    seconds = device.event().seconds_since(start)
    np.testing.assert_allclose(buffers[2].numpy(), a.astype(np.float64) @ b, rtol=1e-5)
    print(f"  {n} x {n} tiled matmul: matches NumPy, {seconds * 1e3:.2f} ms measured")
