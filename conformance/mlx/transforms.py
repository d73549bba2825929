"""Fourier and Hadamard transforms."""

import numpy as np
from numpy.typing import DTypeLike

from conformance.mlx.support import (
    COMPLEX,
    FLOAT,
    HALF,
    Entry,
    Rng,
    assert_close,
    case,
    ceil_div,
    poisoned,
    random,
    wide,
)

FFT_CONSTANTS = 23


def fft(entry: Entry, rng: Rng) -> None:
    size, batch, per_group, per_thread = 60, 7, 4, 5
    x, out = random(rng, (batch, size), COMPLEX), poisoned((batch, size), COMPLEX)
    # By index: the elements of each thread, then one step each of radix 5, 4 and 3.
    constants = dict.fromkeys(range(FFT_CONSTANTS), 0) | {2: per_thread, 9: 1, 10: 1, 11: 1}
    grid = {"groups": ceil_div(batch, per_group), "group_size": (1, per_group, size // per_thread)}
    entry(x, out, size, batch, constants=constants, **grid)
    assert_close(out, np.fft.fft(wide(x)), 2e-6)


def hadamard(entry: Entry, rng: Rng, dtype: DTypeLike, size: int, slack: float) -> None:
    x, out, index = random(rng, (3, size), dtype), poisoned((3, size), dtype), np.arange(size)
    entry(x, out, 0.125, groups=(1, 3), group_size=size // 16)
    assert_close(out, 0.125 * wide(x) @ (-1.0) ** np.bitwise_count(index[:, None] & index), slack)


CASES = [
    case("fft", "fft_complex", fft),
    case("hadamard", "hadamard_n_float", hadamard, FLOAT, 512, 5e-7),
    case("hadamard", "hadamard_n_half", hadamard, HALF, 64, 5e-4),  # Each stage is stored as half.
]
