"""The sanitizer on one core and on all, beside a plain launch of ggml's q4_0 `mul_mm`."""

import multiprocessing
import os
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from unittest import mock

import anymetal as am
from anymetal.runtime import checking
from anymetal.runtime.device import capabilities_of
from benchmarks import corpus_workloads
from benchmarks.workloads import KERNELS, classic, launcher, medians, print_table, wall_seconds

ROUNDS = 5


def mul_mm(columns: int):
    plain = corpus_workloads.ggml_matmul(am.device("cpu"), "q4_0", 1024, 1024, columns)
    return plain, partial(plain.launch.func.options(check=True), *plain.launch.args, **plain.launch.keywords)


def checked_launches() -> dict[str, Callable[[], object]]:
    """Each takes a few tenths of a second on one core, so a launch's fixed millisecond counts for little on 16."""
    warnings.simplefilter("ignore", am.KernelWarning)
    cpu, (plain, checked) = am.device("cpu"), mul_mm(512)
    assert checked().findings == []
    plain.verify()
    lib, launches = am.load(KERNELS, cpu, check=True), {"ggml q4_0 `mul_mm`, 1024² × 512": checked}
    for work in (classic(23, matrix=16)[0], classic(8, matrix=384)[1], classic(21, matrix=16)[2]):
        launch = launcher(lib, work, buffers := [cpu.buffer(array) for array in work.arrays])
        assert launch().findings == []
        work.verify("the sanitizer", buffers[-1].numpy())
        launches[f"{work.name}, {work.size}"] = launch
    return launches


def seconds_on(cores: int, launch: Callable[[], object]) -> float:
    fewer = replace(capabilities_of(am.device("cpu")), compute_units=cores)
    with mock.patch.object(checking, "capabilities_of", lambda _: fewer):
        return wall_seconds(launch)


def seconds_in_a_crowd(barrier) -> list[float]:
    """On one core, while a process on each other core does the same. They share nothing but the processor."""
    seconds = []
    for launch in checked_launches().values():
        barrier.wait()
        seconds.append([seconds_on(1, launch) for _ in range(3)][1])  # All are busy during the middle one.
    return seconds


def scaling() -> None:
    cores, launches = capabilities_of(am.device("cpu")).compute_units, checked_launches()
    counts, context, rows = sorted({1, max(1, cores // 2), cores}), multiprocessing.get_context("spawn"), []
    times = [medians(*(partial(seconds_on, n, launch) for n in counts), rounds=ROUNDS) for launch in launches.values()]
    with context.Manager() as manager, ProcessPoolExecutor(cores, context) as pool:
        crowded = zip(*pool.map(seconds_in_a_crowd, [manager.Barrier(cores)] * cores), strict=True)
    for name, (one, *more), crowd in zip(launches, times, crowded, strict=True):
        gains = [one / seconds for seconds in more] + [cores * one / statistics.median(crowd)]
        rows.append([name, f"{one * 1e3:.0f}", *(f"{gain:.2f}×" for gain in gains)])
    header = ["Kernel", "1 core, ms", *(f"{count} cores" for count in counts[1:]), f"{cores} separate processes"]
    print_table(am.device("cpu").description, header, rows)


def beside_plain() -> None:
    plain, checked = mul_mm(64)
    start = time.perf_counter()
    checked()
    first = time.perf_counter() - start
    plain.verify()
    # Each round takes the faster of two, so that neither starts with the other's data in the caches.
    own, unchecked = medians(*(lambda at=at: min(wall_seconds(at), wall_seconds(at)) for at in (checked, plain.launch)))
    print(f"ggml q4_0 `mul_mm`, 1024² × 64: {unchecked * 1e3:.2f} ms plain, and {own * 1e3:.1f} ms checked.")
    print(f"That is {own / unchecked:.1f}×. Its first checked launch, once its file is loaded, takes {first:.2f} s.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:  # It starts empty, so that the first checked launch compiles.
        os.environ["ANYMETAL_CACHE_DIR"] = cache
        warnings.simplefilter("ignore", am.KernelWarning)
        beside_plain()
        scaling()
