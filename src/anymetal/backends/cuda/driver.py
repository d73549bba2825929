"""The CUDA driver API: loading it, checking its results, and making a context current."""

import ctypes
import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from anymetal.core.errors import DeviceError

OUT_OF_MEMORY, NOT_READY = 2, 600
# After one of these, every call on the context fails. Metal's name for the cause, and what it means.
STICKY = {
    700: ("bad-address", "accessed an illegal address"),
    702: ("timeout", "ran longer than the display's watchdog allows"),
    710: ("trap", "failed an assertion"),
    714: ("stack-overflow", "overflowed its stack"),
    715: ("trap", "ran an illegal instruction"),
    716: ("bad-address", "accessed a misaligned address"),
    717: ("bad-address", "used an address in the wrong address space"),
    718: ("trap", "jumped to an invalid address"),
    719: ("trap", "crashed"),
}


class DriverError(DeviceError):
    def __init__(self, call: str, code: int) -> None:
        name = api().cuGetErrorName(api().CUresult(code))[1] or b"an unknown error"
        super().__init__(f"{'out of memory: ' if code == OUT_OF_MEMORY else ''}{call} failed with {name.decode()}")
        self.code = code


@functools.cache
def api() -> Any:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise DeviceError("no NVIDIA driver is installed (libcuda.so.1 was not found)") from None
    try:
        from cuda.bindings import driver
    except ImportError:
        raise DeviceError("cuda-bindings is not installed; install anymetal with its `cuda` extra") from None
    return driver


def call(name: str, *arguments: Any) -> Any:
    """Returns the call's result, if it has one."""
    status, *results = getattr(api(), name)(*arguments)
    if status:
        raise DriverError(name, int(status))
    return results[0] if len(results) == 1 else results


@functools.cache
def direct(name: str) -> Any:
    """A function for the launch path, where cuda-bindings' conversions would double the cost.

    It keeps the GIL: handing that over costs more than a launch, and the runtime bounds the queue.
    """
    api()
    return getattr(ctypes.PyDLL("libcuda.so.1"), name)


@contextmanager
def current(context: Any) -> Iterator[None]:
    """Leaves the thread as it was found, since its context is also torch's and CuPy's current device."""
    previous = call("cuCtxGetCurrent")
    switches = int(previous) != int(context)
    if switches:
        call("cuCtxSetCurrent", context)
    try:
        yield
    finally:
        if switches and int(previous):
            call("cuCtxSetCurrent", previous)
