"""Python's side of native/executor.cpp."""

import ctypes
import os
import signal
import struct
from ctypes import c_char_p, c_double, c_uint64, c_void_p

import numpy as np

from anymetal.backends.cpu import native_code
from anymetal.backends.interface import Fault
from anymetal.core.errors import DeviceError, InputError
from anymetal.core.launch import Grid
from anymetal.core.schedule import Schedule
from anymetal.core.types import round_up

_LAUNCH, _COPY, _FILL = range(3)
_COMMAND = struct.Struct("5Q6I")
_FAULT = struct.Struct("6Q")
_MAX_FAULTS = 16
_NO_MEMORY, _STACK_OVERFLOW = 100, 101
_SIGNATURES = {
    "am_start": [c_uint64],
    "am_submit": [c_void_p, c_uint64, c_char_p, c_uint64],
    "am_mark": [c_void_p],
    "am_wait": [c_uint64, c_double],
    "am_cancel": [c_void_p, c_uint64],
    "am_take_faults": [c_void_p, c_void_p],
}

StreamState = c_uint64 * (1 + _MAX_FAULTS * _FAULT.size // 8)


def worker_count() -> int:
    setting = os.environ.get("ANYMETAL_CPU_THREADS")
    if not setting:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise InputError(f"ANYMETAL_CPU_THREADS must be a whole number from 1 up, not '{setting}'")
    return int(setting)


def start(target: native_code.Target) -> ctypes.CDLL:
    library = native_code.load(native_code.build_executor(target))
    for name, arguments in _SIGNATURES.items():
        function = getattr(library, name)
        function.argtypes, function.restype = arguments, c_uint64
    if not library.am_start(worker_count()):
        raise DeviceError("cannot start a thread for the CPU back end")
    os.register_at_fork(after_in_child=lambda: library.am_start(worker_count()))
    return library


class Turns:
    """A schedule in the executor's layout. It must outlive the launch."""

    def __init__(self, schedule: Schedule, flags_offset: int) -> None:
        given = (schedule.groups, schedule.skipped, schedule.origins)
        self._arrays = [None if array is None else np.ascontiguousarray(array) for array in given]
        addresses = [0 if array is None else array.ctypes.data for array in self._arrays]
        self.words = (c_uint64 * 6)(len(schedule.groups), *addresses, flags_offset, schedule.origin_address)


def launch_header(
    program: int, grid: Grid, threadgroup_bytes: int, argument_bytes: int, turns: Turns | None = None
) -> bytes:
    address = ctypes.addressof(turns.words) if turns else 0
    return _COMMAND.pack(_LAUNCH, argument_bytes, program, address, threadgroup_bytes, *grid.threads, *grid.group_size)


def copy_command(destination: int, source: int, size: int) -> bytes:
    return _COMMAND.pack(_COPY, 0, destination, source, size, *[0] * 6)


def fill_command(destination: int, pattern: bytes, count: int) -> bytes:
    padded = pattern.ljust(round_up(len(pattern), 8), b"\0")
    return _COMMAND.pack(_FILL, len(padded), destination, len(pattern), len(pattern) * count, *[0] * 6) + padded


def take_faults(library: ctypes.CDLL, stream: "ctypes.Array[c_uint64]") -> list[Fault]:
    records = ctypes.create_string_buffer(_MAX_FAULTS * _FAULT.size)
    count = library.am_take_faults(stream, records)
    return [_describe(*record) for record in _FAULT.iter_unpack(records.raw[: count * _FAULT.size])]


def _describe(serial: int, problem: int, address: int, x: int, y: int, z: int) -> Fault:
    group = f"in threadgroup ({x}, {y}, {z})"
    if problem == _NO_MEMORY:
        return Fault("out-of-memory", "there is no memory for its threads' variables", serial)
    if problem == _STACK_OVERFLOW:
        return Fault("stack-overflow", f"its local variables overflowed the 16 MiB stack {group}", serial)
    if problem in (signal.SIGSEGV, signal.SIGBUS):
        place = f"address {address:#x}" if address else "a null, misaligned or impossible address"
        return Fault("bad-address", f"it accessed {place} {group}", serial)
    return Fault("trap", f"it was stopped by {signal.Signals(problem).name} {group}", serial)
