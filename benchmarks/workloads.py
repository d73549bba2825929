"""The classic kernels' inputs and references, and how two implementations are timed against each other."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
KERNELS = HERE.parent / "examples/kernels.metal"


@dataclass
class Workload:
    name: str
    size: str
    arrays: list[np.ndarray]  # the last is the output
    scalars: list[np.generic]
    groups: tuple[int, ...]
    group_size: tuple[int, ...]
    expected: np.ndarray

    def verify(self, who: str, result: np.ndarray) -> None:
        np.testing.assert_allclose(result, self.expected, rtol=1e-4, err_msg=f"{self.name} by {who}")


def classic(log_elements: int, matrix: int) -> list[Workload]:
    rng, n, side = np.random.default_rng(0), 1 << log_elements, 1 << log_elements // 2
    x, y = rng.random((2, n), np.float32)
    a, b = rng.random((2, matrix, matrix), np.float32)
    data, cells = rng.integers(0, 256, n, np.uint8), x[: side * side].reshape(side, side)
    p = np.pad(cells, 1, "edge")
    means = (p[1:-1, 1:-1] + p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:]) / 5
    sums, count, size = x.reshape(-1, 256).sum(1, dtype=np.float64), np.uint32(n), f"2^{log_elements}"
    line, tile = ((n // 256,), (256,)), (16, 16)
    return [
        Workload("saxpy", size, [x, y], [np.float32(0.5), count], *line, 0.5 * x + y),
        Workload(
            "matmul",
            f"{matrix}³",
            [a, b, a * np.nan],
            [np.uint32(matrix)],
            (matrix // 16,) * 2,
            tile,
            a.astype(float) @ b,
        ),
        Workload("tree_sum", size, [x, x[::256] * np.nan], [count], *line, sums),
        Workload("simd_sums", size, [x, x[::256] * np.nan], [count], *line, sums),
        Workload("histogram", size, [data, np.zeros(256, np.uint32)], [count], (2048,), (256,), np.bincount(data)),
        Workload("stencil", f"{side}²", [cells, cells * np.nan], [np.int32(side)], (side // 16,) * 2, tile, means),
    ]


def launcher(lib, workload: Workload, buffers) -> Callable[[], object]:
    kernel, scalars = lib[workload.name], [scalar.item() for scalar in workload.scalars]
    return lambda: kernel(*buffers, *scalars, groups=workload.groups, group_size=workload.group_size)


def opencl_launcher(queue, workload: Workload, flags: str):
    """The same kernel from peers.cl, and its output."""
    import pyopencl.array

    program = pyopencl.Program(queue.context, (HERE / "peers.cl").read_text()).build(flags)
    kernel, arrays = (
        pyopencl.Kernel(program, workload.name),
        [pyopencl.array.to_device(queue, a) for a in workload.arrays],
    )
    grid = tuple(np.multiply(workload.groups, workload.group_size)), workload.group_size
    return lambda: kernel(queue, *grid, *(array.data for array in arrays), *workload.scalars), arrays[-1]


def wall_seconds(launch) -> float:
    start = time.perf_counter()
    launch().wait()
    return time.perf_counter() - start


def medians(*measures: Callable[[], float], rounds: int = 15) -> list[float]:
    """Takes turns, so that drift in clocks or load falls on all alike. The first round is a warm-up."""
    samples = [[measure() for measure in measures] for _ in range(rounds + 1)][1:]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def device_seconds(device, run: Callable[[], object], repeats: int = 10) -> Callable[[], float]:
    """Times work that goes to the device's default queue, by that device's clock."""

    def measure() -> float:
        run()  # keeps the device busy while the rest is queued
        start = device.event()
        for _ in range(repeats):
            run()
        return device.event().seconds_since(start) / repeats

    return measure


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |", flush=True)
