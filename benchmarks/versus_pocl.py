"""The CPU back end beside PoCL. Needs pyopencl and Debian's pocl-opencl-icd."""

import time
from functools import partial

import numpy as np
import pyopencl as cl
import pyopencl.array

import anymetal as am
from benchmarks.workloads import HERE, KERNELS, classic, launcher, medians, print_table


def wall_seconds(launch) -> float:
    start = time.perf_counter()
    launch().wait()
    return time.perf_counter() - start


def main() -> None:
    device = am.device("cpu")
    lib = am.load(KERNELS, device)
    platform = next(platform for platform in cl.get_platforms() if "Portable" in platform.name)
    queue = cl.CommandQueue(cl.Context(platform.get_devices(cl.device_type.CPU)))
    program = cl.Program(queue.context, (HERE / "peers.cl").read_text()).build("-cl-fast-relaxed-math")
    rows = []
    for work in classic(log_elements=24, matrix=512)[:3]:
        buffers = [device.buffer(array) for array in work.arrays]
        theirs = [cl.array.to_device(queue, array) for array in work.arrays]
        threads = tuple(np.multiply(work.groups, work.group_size))
        kernel = cl.Kernel(program, work.name)
        peer = partial(kernel, queue, threads, work.group_size, *(array.data for array in theirs), *work.scalars)
        ours = launcher(lib, work, buffers)
        ours(), peer()
        work.verify("anymetal", buffers[-1].numpy())
        work.verify("PoCL", theirs[-1].get())
        own, other = medians(partial(wall_seconds, ours), partial(wall_seconds, peer))
        rows.append([work.name, work.size, f"{own * 1e3:.1f}", f"{other * 1e3:.1f}", f"{other / own:.2f}×"])
    title = f"{device.description}, {queue.device.max_compute_units} cores; {' '.join(platform.version.split()[2:4])}"
    print_table(title, ["Kernel", "Size", "anymetal, ms", "PoCL, ms", "Speed"], rows)


if __name__ == "__main__":
    main()
