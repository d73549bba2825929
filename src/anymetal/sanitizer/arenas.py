"""The address space that holds each worker's state and its threads' stacks. native/worker.h lays it out."""

import contextlib
import functools
import mmap
import sys

import numpy as np
from numpy.typing import NDArray

from anymetal.core.errors import DeviceError

MAX_THREADS = 1024
_STACKS_OFFSET = 8 << 20
_SMALLEST = 256 << 20  # Most kernels get this size, and so use the same pages.
_SHADOW_BYTES = 256 << 20
_NATIVE_FRAME_BYTES = 40 << 10
_NO_RESERVE = 0x4000 if sys.platform == "linux" else 0x40


def zeros(size: int, is_sparse: bool = True) -> NDArray[np.uint8]:
    """Zeroed pages, which take up memory only once they are touched."""
    try:
        pages = mmap.mmap(-1, size + 1, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE)
    except (OSError, OverflowError):
        raise DeviceError(f"cpu is out of memory: checking this launch needs {size:,} bytes of addresses") from None
    if is_sparse and sys.platform == "linux":
        with contextlib.suppress(OSError):  # A kernel without huge pages refuses the advice.
            pages.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(pages, np.uint8, size)


def size_for(stack_bytes: int) -> int:
    """The power of two that holds a full threadgroup whose threads need this much stack."""
    needed = _STACKS_OFFSET + MAX_THREADS * (stack_bytes + _NATIVE_FRAME_BYTES)
    return max(_SMALLEST, 1 << (needed - 1).bit_length())


def stack_bytes_in(arena_bytes: int) -> int:
    """The extra 320 bytes keep the tops of the stacks out of each other's cache sets."""
    return ((arena_bytes - _STACKS_OFFSET) // MAX_THREADS // 4096 - 1) * 4096 + 320


@functools.lru_cache(maxsize=3)
def shared(arena_bytes: int, count: int) -> NDArray[np.uint8]:
    """Launches share arenas, since the executor runs one at a time. New pages would cost more than a small launch."""
    pages = zeros((count + 1) * arena_bytes)
    return pages[-pages.ctypes.data % arena_bytes :]


@functools.cache
def for_shadows() -> NDArray[np.uint8]:
    """Launches share these pages too, and clear what they use. A larger launch gets new ones for the rest."""
    return zeros(_SHADOW_BYTES)
