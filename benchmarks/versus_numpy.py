"""`am.ops` on the CPU beside NumPy: an array in, and a new one out."""

import time
from functools import partial

import numpy as np

import anymetal as am
from benchmarks.workloads import medians, print_table


def seconds(call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def main(n: int = 1 << 26) -> None:
    rng, cpu, rows = np.random.default_rng(0), am.device("cpu"), []
    for x in (rng.random(n, np.float32), rng.integers(0, 30, n, np.int32)):
        for name, theirs, wide in (
            ("reduce", x.sum, x.sum(dtype=float)),
            ("scan", partial(np.cumsum, x, dtype=x.dtype), x.cumsum(dtype=float)),
        ):
            ours = partial(getattr(am.ops, name), x, device=cpu)
            assert np.allclose(ours(), wide, rtol=1e-5 if x.dtype == np.float32 else 0, atol=0)
            own, other = medians(partial(seconds, ours), partial(seconds, theirs))
            rows.append([f"{name} of 2^26 {x.dtype}", f"{own * 1e3:.1f}", f"{other * 1e3:.1f}", f"{other / own:.2f}×"])
    print_table(f"{cpu.description}; NumPy {np.__version__}", ["Work", "anymetal, ms", "NumPy, ms", "Speed"], rows)


if __name__ == "__main__":
    main()
