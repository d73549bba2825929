"""`am.ops` beside torch, on resident data. Each side is called as a user would."""

from functools import partial

import torch

import anymetal as am
from benchmarks.workloads import device_seconds, medians, print_table


def compare(device, name, ours, theirs, amount, unit):
    own, other = medians(device_seconds(device, ours), device_seconds(device, theirs))
    return [name, *(f"{amount / seconds:.1f} {unit}" for seconds in (own, other)), f"{other / own:.2f}×"]


def main(n: int = 1 << 27, side: int = 4096) -> None:
    device, rows = am.device("cuda"), []
    torch.backends.cuda.matmul.allow_tf32 = False

    floats = torch.rand(n, device="cuda")
    x = device.from_dlpack(floats)
    assert abs(am.ops.reduce(x).numpy() / floats.double().sum().item() - 1) < 1e-6
    rows.append(compare(device, "Sum of 2^27 floats", lambda: am.ops.reduce(x), floats.sum, 4 * n / 1e9, "GB/s"))

    for name, values in (
        ("int32", torch.randint(-9999, 9999, (n,), dtype=torch.int32, device="cuda")),
        ("floats", floats),
    ):
        x, exact = device.from_dlpack(values), values.cumsum(0, dtype=torch.float64)
        assert torch.allclose(
            torch.from_dlpack(am.ops.scan(x)).double(), exact, rtol=1e-5 if name == "floats" else 0, atol=0
        )
        ours, theirs = lambda x=x: am.ops.scan(x), lambda v=values: v.cumsum(0, dtype=v.dtype)
        rows.append(compare(device, f"Scan of 2^27 {name}", ours, theirs, 8 * n / 1e9, "GB/s"))
        target = torch.empty_like(values)
        ours = partial(am.ops.scan, x, out=device.from_dlpack(target))
        theirs = partial(torch.cumsum, values, 0, dtype=values.dtype, out=target)
        rows.append(compare(device, "The same with `out=`", ours, theirs, 8 * n / 1e9, "GB/s"))

    left, right = torch.randn(2, side, side, device="cuda")
    a, b = device.from_dlpack(left), device.from_dlpack(right)
    torch.testing.assert_close(
        torch.from_dlpack(am.ops.matmul(a, b)).double(), left.double() @ right.double(), rtol=0, atol=3e-3
    )
    work = 2 * side**3 / 1e12
    rows.append(
        compare(device, f"float32 matmul, {side}³", lambda: am.ops.matmul(a, b), lambda: left @ right, work, "TFLOP/s")
    )
    print_table(f"{device.description}; torch {torch.__version__}", ["Work", "anymetal", "torch", "Speed"], rows)


if __name__ == "__main__":
    main()
