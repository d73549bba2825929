"""A simdgroup_matrix GEMM beside cuBLAS, and ggml's q4_0 mat-vec beside a plain copy."""

import numpy as np
import torch

import anymetal as am
from benchmarks.workloads import KERNELS, device_seconds, medians, print_table
from conformance.ggml.matvec import q4_0_launch


def gemm(device, n: int = 4096) -> list[str]:
    a, b = torch.randn(2, n, n, dtype=torch.float16, device="cuda")
    c, theirs = torch.full((n, n), torch.nan, device="cuda"), torch.empty_like(a)
    kernel, buffers = am.load(KERNELS.with_name("gemm.metal"), device).gemm, [device.from_dlpack(t) for t in (a, b, c)]

    def ours() -> None:
        kernel(*buffers, n, n, groups=(n // 128, n // 128), group_size=128)

    ours()
    torch.testing.assert_close(c.double(), a.double() @ b.double(), rtol=0, atol=5e-3)
    own, other = medians(device_seconds(device, ours), device_seconds(device, lambda: torch.mm(a, b, out=theirs)))
    rates = [f"{2 * n**3 / seconds / 1e12:.0f} TFLOP/s" for seconds in (own, other)]
    return [f"half GEMM, {n}³", rates[0], f"cuBLAS: {rates[1]}", f"{other / own:.2f}×"]


def matvec(device, rows: int = 65536, columns: int = 8192) -> list[str]:
    rng = np.random.default_rng(0)
    blocks = np.empty((rows, columns // 32), [("scale", np.float16), ("codes", np.uint8, 16)])
    blocks["scale"], blocks["codes"] = (
        rng.uniform(-1, 1, blocks.shape),
        rng.integers(0, 256, (*blocks.shape, 16), np.uint8),
    )
    x, out = rng.standard_normal(columns, np.float32), device.buffer(np.full(rows, np.nan, np.float32))
    weights = device.buffer(blocks.view(np.uint8))
    ours = q4_0_launch(device, weights, device.buffer(x), out, rows, columns)
    ours()
    some = blocks[::61]
    values = (np.concatenate([some["codes"] & 15, some["codes"] >> 4], axis=-1) - 8.0) * some["scale"][..., None]
    np.testing.assert_allclose(out.numpy()[::61], values.reshape(-1, columns) @ x, atol=0.02)
    assert np.isfinite(out.numpy()).all()

    source = torch.from_dlpack(weights)
    target = torch.empty_like(source)
    with device.record() as batch:  # Packing ggml's struct of arguments takes Python longer than the kernel runs.
        ours()
    own, other = medians(device_seconds(device, batch.replay), device_seconds(device, lambda: target.copy_(source)))
    read, copied = weights.nbytes / own / 1e9, 2 * weights.nbytes / other / 1e9
    name = f"ggml q4_0 mat-vec, {rows} × {columns} ({weights.nbytes >> 20} MiB)"
    return [name, f"{read:.0f} GB/s", f"torch copy, read + write: {copied:.0f} GB/s", f"{read / copied:.2f}×"]


if __name__ == "__main__":
    gpu = am.device("cuda")
    print_table(gpu.description, ["Work", "anymetal", "Peer", "Ratio"], [gemm(gpu), matvec(gpu)])
