"""The best rates that our own kernels reach on a device, measured once in a process."""

import functools

import numpy as np

from anymetal import ops
from anymetal.bench import kernels
from anymetal.bench.stopwatch import ASSUMED_CACHE_BYTES, Work
from anymetal.bench.timing import Stopping, measure
from anymetal.runtime.device import Device

_BRIEFLY = Stopping(min_samples=3, min_seconds=0.02, max_seconds=0.15, target_noise=0.02, warm_up_seconds=0.01)
_SIDES, _LONG_ENOUGH_SECONDS = (256, 512, 1024, 2048, 4096), 5e-3


@functools.cache
def memory_bytes_per_second(device: Device) -> float:
    """Read plus written, in a pass over four times the cache."""
    capabilities, increment = device._backend.capabilities, kernels.kernel(device, "memory", "increment")
    threads = min(4 * (capabilities.cache_bytes or ASSUMED_CACHE_BYTES), capabilities.memory_bytes // 16) // 16
    words = device.zeros(4 * threads, np.uint32)
    return 2 * words.nbytes / _best_seconds(device, lambda: increment(words, threads=threads))


@functools.cache
def flops_per_second(device: Device, format: str) -> float:
    """Of `am.ops.matmul`, on random matrices that grow until they keep the device busy."""
    rng, rates = np.random.default_rng(0), []
    for side in _SIDES:
        matrix, out = (
            ops.pack(rng.random((side, side), np.float32) - 0.5, format, device=device),
            device.empty((side, side)),
        )
        seconds = _best_seconds(device, functools.partial(ops.matmul, matrix, matrix, out=out))
        rates.append(2 * side**3 / seconds)
        if seconds > _LONG_ENOUGH_SECONDS:
            break
    return max(rates)


def _best_seconds(device: Device, run: Work) -> float:
    """BLAS runs on the host, outside the device's queue."""
    on_host = device._backend.capabilities.reads_host_memory
    return min(measure(device, run, clock="wall" if on_host else "device", stopping=_BRIEFLY).seconds)
