"""The routes of `matmul`."""

import functools
from typing import NamedTuple

import numpy as np

from anymetal.backends.interface import Capabilities
from anymetal.ops.route import Route, Work, are_aligned, ceil_div, load
from anymetal.runtime.buffer import Buffer


class Tiling(NamedTuple):
    BM: int
    BN: int
    BK: int
    TM: int
    TN: int


LARGE, SMALL = Tiling(128, 128, 8, 16, 8), Tiling(64, 64, 16, 4, 4)


def tiled(out: Buffer, a: Buffer, b: Buffer, tiling: Tiling) -> Work:
    (m, depth), n = a.shape, b.shape[1]
    is_aligned = are_aligned(a, b, out) and n % 4 == depth % 4 == 0
    kernel = load(a.device, "matmul.metal", **tiling._asdict(), ALIGNED=is_aligned).matmul
    groups, threads = (ceil_div(n, tiling.BN), ceil_div(m, tiling.BM)), tiling.BM * tiling.BN // (tiling.TM * tiling.TN)
    return functools.partial(kernel, a, b, out, m, n, depth, groups=groups, group_size=threads)


def by_blas(out: Buffer, a: Buffer, b: Buffer) -> Work:
    def multiply() -> None:
        out._wait_for_device()
        out._mark_written()
        with np.errstate(all="ignore"):
            np.matmul(a._outline(), b._outline(), out=out._outline())

    return multiply


ROUTES = {
    "large-tiles": Route(functools.partial(tiled, tiling=LARGE)),
    "small-tiles": Route(functools.partial(tiled, tiling=SMALL)),
    "blas": Route(by_blas, needs="reads_host_memory"),
}


def incumbent(capabilities: Capabilities, shape: tuple[int, ...]) -> str:
    """Large tiles need many registers, and enough of them to fill the GPU."""
    if capabilities.reads_host_memory:
        return "blas"
    tiles = ceil_div(shape[0], LARGE.BM) * ceil_div(shape[1], LARGE.BN)
    return "large-tiles" if capabilities.is_nvidia and tiles >= capabilities.compute_units else "small-tiles"
