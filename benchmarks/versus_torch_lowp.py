"""Low-precision products beside cuBLAS and beside each other, on resident data, through `am.ops.matmul`."""

import itertools
from functools import partial

import torch
from torch.nn.functional import gelu, linear

import anymetal as am
from benchmarks.workloads import device_seconds, medians, print_table

COPIES = 4  # of the weights, which take turns so that none is still in the L2 cache
FP4_VALUES = [0, 0.5, 1, 1.5, 2, 3, 4, 6]


def packed(device, shape, format):
    """A random matrix in that format, and its values in half."""
    values = torch.randn(shape, device="cuda")
    if format == "fp4_e2m1":
        values = torch.tensor(FP4_VALUES, device="cuda")[torch.randint(8, shape, device="cuda")] * values.sign()
    else:
        values = values.to({"half": torch.float16, "fp8_e4m3": torch.float8_e4m3fn}[format]).float()
    return am.ops.pack(values, format, device=device), values.half()


def verified(run, out, expected, tolerance=2e-5):
    result = torch.from_dlpack(out).fill_(torch.nan)
    run()
    error = (result - expected).abs().max().item() / (expected.abs().max().item() + 1)
    assert error < tolerance, error
    return run


def square(device, side: int = 4096) -> list[list[str]]:
    out, bias = device.empty((side, side)), torch.randn(side, device="cuda")
    (a, left), (b, right), (a8, left8), (b8, right8) = (
        packed(device, (side, side), format) for format in ("half", "half", "fp8_e4m3", "fp8_e4m3")
    )
    exact, exact8 = left.double() @ right.double(), left8.double() @ right8.double()
    fused = partial(am.ops.matmul, a, b, device.from_dlpack(bias), "gelu", out)
    finished = gelu(exact + bias, approximate="tanh")
    runs = {
        "half": verified(partial(am.ops.matmul, a, b, out=out), out, exact),
        "cuBLAS, half": partial(torch.mm, left, right, out=torch.empty_like(left)),
        "Exact FP8": verified(partial(am.ops.matmul, a8, b8, out=out), out, exact8),
        "`fast_fp8`": verified(partial(am.ops.matmul, a8, b8, out=out, fast_fp8=True), out, exact8, 5e-3),
        "half with bias and gelu, fused": verified(partial(fused, route="tensor"), out, finished),
        "The same as a separate pass": verified(partial(fused, route="tensor+pass"), out, finished),
    }
    seconds = dict(zip(runs, medians(*(device_seconds(device, run) for run in runs.values())), strict=True))
    rows = []
    for name in (name for name in runs if name != "cuBLAS, half"):
        peer = "cuBLAS, half" if name == "half" else "half"
        own, other = seconds[name], seconds[peer]
        times = (f"{time * 1e6:.0f} µs, {2 * side**3 / time / 1e12:.0f} TFLOP/s" for time in (own, other))
        rows.append([f"{name}, {side}³", next(times), f"{peer}: {next(times)}", f"{other / own:.2f}×"])
    return rows


def in_turn(calls):
    turns = itertools.cycle(calls)
    return lambda: next(turns)()


def skinny(device, format: str, n: int = 16384, k: int = 8192) -> list[list[str]]:
    weights, rows = [packed(device, (k, n), format) for _ in range(COPIES)], []
    transposed = [values.T.contiguous() for _, values in weights]  # as torch keeps a layer's weights
    for m in (1, 16):
        (a, x), out = packed(device, (m, k), "half"), device.empty((m, n))
        ours = in_turn(
            [verified(partial(am.ops.matmul, a, b, out=out), out, x.double() @ w.double()) for b, w in weights]
        )
        theirs = in_turn([partial(linear, x, w) for w in transposed])
        own, other = medians(device_seconds(device, ours, 20), device_seconds(device, theirs, 20))
        name = f"half × {format}, M = {m}, N = {n}, K = {k}"
        rows.append([name, f"{own * 1e6:.1f} µs", f"cuBLAS, half: {other * 1e6:.1f} µs", f"{other / own:.2f}×"])
    return rows


def main() -> None:
    device = am.device("cuda")
    title, header = f"{device.description}; torch {torch.__version__}", ["Work", "anymetal", "Peer", "Speed"]
    print_table(title, header, square(device))
    print_table(title, header, skinny(device, "fp4_e2m1") + skinny(device, "fp8_e4m3"))


if __name__ == "__main__":
    main()
