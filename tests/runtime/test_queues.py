"""Queues, events, batches, threads, and the cost of many launches."""

import gc
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import anymetal as am
from tests.support.kernels import build, is_double, run_python

SOURCE = """
kernel void step(device uint* x, constant uint& add, uint i [[thread_position_in_grid]]) { x[i] = 3 * x[i] + add; }
kernel void count(device uint* x) { ++*x; }
kernel void slow(device uint* x, constant uint& rounds) { uint v = *x; for (uint i = 0; i < rounds;
    i++) v = v * v + 1; x[1] = v; *x = 1; }
"""


@pytest.fixture(scope="module")
def lib(device):
    return build(device, SOURCE)


def test_queued_launches_run_in_order(lib, device):
    x, expected = device.zeros(1000, np.uint32), 0
    for add in range(700):
        launch = lib.step(x, add, threads=1000)
        expected = (3 * expected + add) % 2**32
    assert launch.wait().device is device and launch.findings == []
    assert (x.numpy() == expected).all()


def test_a_launch_with_resident_arguments_does_not_wait(lib, device):
    x = device.zeros(2, np.uint32)
    lib.slow(x, 1, threads=1).wait()
    start, began = device.event(), time.perf_counter()
    lib.slow(x, 100_000_000, threads=1)
    end = device.event()
    assert not end.done
    assert 0.005 < end.seconds_since(start) < time.perf_counter() - began + 0.005
    assert end.done


def test_one_queue_waits_for_another(lib, device):
    x, first, second = device.zeros(2, np.uint32), device.queue(), device.queue()
    lib.slow.options(queue=first)(x, 20_000_000, threads=1)
    second.wait_for(first.event())
    lib.step.options(queue=second)(x, 4, threads=1)
    del first, second
    assert x.numpy()[0] == 7


def test_a_queued_launch_keeps_its_buffers(lib, device):
    queue = device.queue()
    lib.slow.options(queue=queue)(device.zeros(2, np.uint32), 20_000_000, threads=1)
    fresh = device.zeros(2, np.uint32)
    queue.synchronize()
    assert fresh.numpy().tolist() == [0, 0]


def test_a_batch_runs_only_when_replayed(lib, device):
    x, y = device.zeros(5, np.uint32), device.zeros(5, np.uint32)
    lib.step(x, 0, threads=5)
    with device.record() as batch:
        lib.step(x, 1, threads=5)
        lib.step(x, 2, threads=5)
        y.copy_from(x)
        y[4:].fill(9)
    assert len(batch) == 4 and not x.numpy().any()
    batch.replay()
    device.synchronize()
    batch.replay(device.queue()).wait()
    assert y.numpy().tolist() == [50, 50, 50, 50, 9]


def test_what_a_batch_refuses(lib, device):
    x = device.zeros(1, np.uint32)
    with device.record() as batch:
        for attempt in (
            lambda: lib.count(np.zeros(1, np.uint32), threads=1),
            x.numpy,
            batch.replay,
            device.record().__enter__,
        ):
            with pytest.raises(am.LaunchError):
                attempt()
        with pytest.raises(am.LaunchError, match="recorded, not run"):
            lib.count(x, threads=1).wait()
    batch.replay()
    assert x.numpy()[0] == 1


def test_many_python_threads(device):
    lib, total = build(device, SOURCE + "// compiled by all of them at once"), device.zeros(1, np.uint32)

    def work(seed):
        host, resident, expected = np.full(300, seed, np.uint32), device.buffer(np.full(300, seed, np.uint32)), seed
        own = lib.step.options(queue=device.queue()) if seed % 2 else lib.step
        for add in range(60):
            lib.step(host, add, threads=300)
            own(resident, add, threads=300)
            lib.count(total, threads=1)
            expected = (3 * expected + add) % 2**32
        return (host == expected).all() and (resident.numpy() == expected).all()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(6) as pool:
            assert all(pool.map(work, range(6)))
    finally:
        sys.setswitchinterval(interval)
    assert total.numpy()[0] == 360


def resident_bytes():
    if sys.platform == "darwin":
        return 1024 * int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())]))
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_100_000_launches_leak_nothing(lib, device):
    x, host = device.zeros(1, np.uint32), np.zeros(1, np.uint32)

    def measure(launches):
        for index in range(launches):
            lib.count(x, threads=1)
            if index % 100 == 0:
                lib.count(host, threads=1)
                lib.count(device.empty(7, np.uint32), threads=1)
                device.event()
        device.synchronize()
        gc.collect()
        return np.array([len(gc.get_objects()), resident_bytes(), device.memory_usage().in_use])

    count = 10_000 if is_double(device) else 100_000  # The double checks each call, in Python.
    objects, memory, device_memory = -measure(5000) + measure(count)
    assert x.numpy()[0] == 5000 + count
    assert objects < 200 and memory < 2 << 20 and device_memory == 0


def test_memory_does_not_grow_with_the_grid(device):
    source = """kernel void k(device uint* out, uint i [[thread_position_in_grid]]) {
        uint own = simd_sum(i); threadgroup_barrier(mem_flags::mem_none); if (own == 496) *out = 1; }"""
    kernel, out = build(device, source).k, device.zeros(1, np.uint32)
    kernel(out, groups=64, group_size=256).wait()
    before = resident_bytes()
    kernel(out, groups=1 << 18, group_size=256).wait()
    assert out.numpy()[0] == 1 and resident_bytes() - before < 4 << 20


def test_a_forked_child_can_use_the_cpu():
    finished = run_python(
        f"""import os
lib, x = build(dev, {SOURCE!r}), np.zeros(1, np.uint32)
lib.count(x, threads=1)
if os.fork() == 0:
    lib.step(x, 4, threads=1)
    os._exit(int(x[0]))
print(os.waitstatus_to_exitcode(os.wait()[1]))"""
    )
    assert finished.stdout == "7\n", finished.stderr


def test_device_names(cpu, monkeypatch):
    assert am.device("cpu") is cpu and cpu == "cpu" and cpu in am.devices()
    assert am.device() is am.device("auto") is am.devices()[0]
    monkeypatch.setenv("ANYMETAL_DEVICE", "cpu")
    assert am.device() is cpu
    for name, message in [("gpu", "unknown device 'gpu'"), ("cuda:99", "not available"), ("cpu:1", "not available")]:
        with pytest.raises(am.DeviceError, match=message):
            am.device(name)
