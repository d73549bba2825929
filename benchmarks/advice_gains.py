"""What following each rule of the profiler's advice gains: `python -m benchmarks.advice_gains [DEVICE]`."""

import sys
from dataclasses import replace

import numpy as np

import anymetal as am
from benchmarks.workloads import HERE, Workload, device_seconds, launcher, medians, print_table

SOURCE = HERE / "advice.metal"


def transposition(name: str, side: int) -> Workload:
    cells = np.arange(side * side, dtype=np.float32).reshape(side, side)
    arrays = [cells, np.zeros_like(cells)]
    return Workload(name, f"{side}²", arrays, [np.uint32(side)], (side // 32,) * 2, (32, 8), cells.T)


def product(name: str, side: int) -> Workload:
    a, b = np.random.default_rng(0).random((2, side, side), np.float32)
    return Workload(name, f"{side}³", [a, b, a * np.nan], [np.uint32(side)], (side // 16,) * 2, (16, 16), a @ b)


def pairs(log_elements: int, side: int, matrix: int) -> dict[str, tuple[Workload, Workload]]:
    """By rule, the launch that triggers it and the repaired one."""
    n, size = 1 << log_elements, f"2^{log_elements}"
    x, line = np.random.default_rng(0).random(n, np.float32), ((n // 256,), (256,))
    even, odd = 50 + (x - 50) * 0.99**256, 12.25 + (x - 12.25) * 0.98**256  # from each path's fixed point
    bits = np.round(x)  # whose sum is exact in any order
    padded, direct = transposition("transpose_padded", side), product("matmul_directly", matrix)
    branching = Workload("branch_by_lane", size, [x, x * np.nan], [], *line, np.where(np.arange(n) % 2, odd, even))
    summing = Workload("sum_by_threads", size, [bits, np.zeros(1, np.float32)], [], *line, bits.sum())
    doubling = Workload("twice", size, [x, x * np.nan], [], *line, 2 * x)
    return {
        "uncoalesced": (replace(padded, name="transpose_directly"), padded),
        "bank-conflicts": (replace(padded, name="transpose_unpadded"), padded),
        "divergence": (branching, replace(branching, name="branch_by_simd_group")),
        "contended-atomics": (summing, replace(summing, name="sum_by_simd_groups")),
        "repeated-reads": (direct, replace(direct, name="matmul_in_tiles")),
        "partial-simd-groups": (replace(doubling, groups=(n // 8,), group_size=(8,)), doubling),
    }


def main(device) -> None:
    lib, rows = am.load(SOURCE, device), []
    sizes = (14, 256, 128) if str(device) == "cpu" else (21, 4096, 1024)
    for rule, pair in pairs(*sizes).items():
        timers = []
        for work in pair:
            buffers = [device.buffer(array) for array in work.arrays]
            run = launcher(lib, work, buffers)
            run()
            work.verify("anymetal", buffers[-1].numpy())
            timers.append(device_seconds(device, run, repeats=3))
        before, after = medians(*timers)
        names = [f"`{work.name}`" for work in pair]
        if names[0] == names[1]:
            names = [f"{name}, groups of {work.group_size[0]}" for name, work in zip(names, pair, strict=True)]
        times = [f"{before * 1e3:.3f}", f"{after * 1e3:.3f}", f"{before / after:.2f}×"]
        rows.append([f"`{rule}`", *names, pair[0].size, *times])
    print_table(device.description, ["Rule", "Kernel", "Repaired", "Size", "Before, ms", "After, ms", "Gain"], rows)


if __name__ == "__main__":
    main(am.device(sys.argv[1] if sys.argv[1:] else "cuda"))
