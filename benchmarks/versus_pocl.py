"""The CPU back end beside PoCL. Needs pyopencl and Debian's pocl-opencl-icd."""

from functools import partial

import pyopencl as cl

import anymetal as am
from benchmarks.workloads import KERNELS, classic, launcher, medians, opencl_launcher, print_table, wall_seconds


def main() -> None:
    device = am.device("cpu")
    lib = am.load(KERNELS, device)
    platform = next(platform for platform in cl.get_platforms() if "Portable" in platform.name)
    queue = cl.CommandQueue(cl.Context(platform.get_devices(cl.device_type.CPU)))
    rows = []
    for work in classic(log_elements=24, matrix=512)[:3]:
        buffers = [device.buffer(array) for array in work.arrays]
        peer, result = opencl_launcher(queue, work, "-cl-fast-relaxed-math")
        ours = launcher(lib, work, buffers)
        ours(), peer()
        work.verify("anymetal", buffers[-1].numpy())
        work.verify("PoCL", result.get())
        own, other = medians(partial(wall_seconds, ours), partial(wall_seconds, peer))
        rows.append([work.name, work.size, f"{own * 1e3:.1f}", f"{other * 1e3:.1f}", f"{other / own:.2f}×"])
    title = f"{device.description}, {queue.device.max_compute_units} cores; {' '.join(platform.version.split()[2:4])}"
    print_table(title, ["Kernel", "Size", "anymetal, ms", "PoCL, ms", "Speed"], rows)


if __name__ == "__main__":
    main()
