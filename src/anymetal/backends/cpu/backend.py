"""The CPU as a device."""

import ctypes
import functools
import struct
import weakref
from collections import deque
from collections.abc import Callable, Sequence

from anymetal.backends.cpu import executor, native_code, pages, processor
from anymetal.backends.cpu.executor import LoadedKernel
from anymetal.backends.cpu.lowering import NEEDS, PROGRAM, lower
from anymetal.backends.interface import (
    DLPACK_CPU,
    Backend,
    Capabilities,
    Command,
    Fault,
    Launcher,
    LaunchShape,
    Marker,
    OutOfMemory,
    Stream,
)
from anymetal.compiler.unit import Code, KernelCode
from anymetal.core import forks
from anymetal.core.errors import DeviceError
from anymetal.core.launch import SIMD_WIDTH, ArgumentLayout, Grid
from anymetal.core.machine import machine_memory
from anymetal.core.types import round_up
from anymetal.toolchain import cache

MAX_THREADS_PER_GROUP = 16384
_USUAL_THREADS_PER_GROUP = 1024
_FORK_PATIENCE_SECONDS = 5.0  # for each launch that a fork waits for


def count_devices() -> int:
    native_code.host_target()
    return 1


def open_device(index: int) -> Backend:
    return CpuBackend()


class CpuBackend(Backend):
    def __init__(self) -> None:
        self._target = native_code.host_target()
        self.capabilities = Capabilities(
            name="cpu",
            description=processor.name(),
            memory_bytes=machine_memory(),
            compute_units=executor.worker_count(),
            max_threads_per_group=MAX_THREADS_PER_GROUP,
            max_threadgroup_memory=64 << 20,
            reads_host_memory=True,
            dlpack_device=(DLPACK_CPU, 0),
            runs_checks=True,
            checks_stores=True,
            slack_bytes=pages.SLACK_BYTES,
            follows_schedules=True,
            has_forward_progress=True,
            queues_take_turns=True,
            stops_any_kernel=True,
            has_tensors=True,
            cache_bytes=processor.cache_bytes(),
        )
        self.vector_width = processor.vector_width()
        self._kept: deque[tuple[int, object]] = deque()
        self._programs: dict[str, LoadedKernel] = {}
        self._lock = forks.lock()
        self._stuck_ticket = 0  # of a launch that a fork has waited for in vain
        self._executor: ctypes.CDLL | None = None

    @property
    def executor(self) -> ctypes.CDLL:
        if self._executor is None:
            with self._lock:
                self._executor = self._executor or executor.start(self._target)
        return self._executor

    def keep_until_idle(self, memory: object) -> None:
        """Keeps alive what the executor may still write to, until the work queued so far is done."""
        if self._executor:
            self._kept.append((self._executor.am_mark(None, None), memory))
            completed = self._executor.am_wait(0, 0)
            if self._lock.acquire(blocking=False):  # The garbage collector can call this at any time.
                try:
                    while self._kept and self._kept[0][0] <= completed:
                        self._kept.popleft()
                finally:
                    self._lock.release()

    def before_fork(self) -> None:
        """Lets queued work finish, so that the child sees its results. An endless kernel must not hold up the fork."""
        if self._executor:
            last, completed = self._executor.am_mark(None, None), self._executor.am_wait(0, 0)
            while self._stuck_ticket <= completed < last:
                self._stuck_ticket = completed + 1
                completed = self._executor.am_wait(completed + 1, _FORK_PATIENCE_SECONDS)

    def after_fork(self) -> None:
        if self._executor:
            self._executor.am_restart()

    def expose(self, address: int, size: int, owner: object) -> None:
        if not self.executor.am_expose(address, size):
            raise DeviceError("cpu: out of memory")
        weakref.finalize(owner, self.executor.am_conceal, address, size).atexit = False

    def allocate(self, size: int, shared: bool) -> int:
        if size > self.capabilities.memory_bytes:
            raise OutOfMemory
        return pages.allocate(size)

    def free(self, address: int, shared: bool) -> None:
        pages.free(address)

    def create_stream(self, is_default: bool) -> Stream:
        return CpuStream(self)

    def program(
        self, code: KernelCode, layout: ArgumentLayout, max_threads: int, flags_offset: int | None, in_vectors: bool
    ) -> LoadedKernel:
        width = self.vector_width if in_vectors and code.facts.numbers_threads else 0
        key = cache.key(code.key, layout, max_threads, flags_offset, width, self._target)
        if key not in self._programs:

            def build() -> bytes:
                module = lower(code, layout, max_threads, flags_offset, width)
                return native_code.build_checked_kernel(str(module), self._target)

            library = native_code.load(cache.fetch(key, build))
            address = ctypes.addressof(ctypes.c_char.in_dll(library, PROGRAM[1:]))
            array_bytes, uses_addresses = (ctypes.c_uint64 * 2).in_dll(library, NEEDS[1:])
            self._programs[key] = LoadedKernel(address, array_bytes, bool(uses_addresses))
        return self._programs[key]


class CpuMarker(Marker):
    def __init__(self, library: ctypes.CDLL, ticket: int, finish_time: ctypes.c_double | None = None) -> None:
        self._library, self.ticket, self.finish_time = library, ticket, finish_time

    def wait(self, seconds: float) -> bool:
        return bool(self._library.am_wait(self.ticket, seconds) >= self.ticket)

    def seconds_since(self, earlier: Marker) -> float:
        assert isinstance(earlier, CpuMarker) and self.finish_time is not None and earlier.finish_time is not None
        return self.finish_time.value - earlier.finish_time.value


class CpuStream(Stream):
    """All streams feed one executor, whose single order satisfies every wait between them."""

    def __init__(self, backend: CpuBackend) -> None:
        self._backend = backend
        self._state = executor.StreamState()
        self._address = ctypes.addressof(self._state)
        self._awaited_ticket = 0
        weakref.finalize(self, backend.keep_until_idle, self._state)

    def _submit(self, commands: bytes, serial: int = 0) -> None:
        if not self._backend.executor.am_submit(self._address, serial, commands, len(commands)):
            raise DeviceError("cpu: out of memory or threads for queued work")

    def launcher(self, code: Code, shape: LaunchShape) -> Launcher:
        assert isinstance(code, KernelCode)
        usual = shape.grid.threads_per_group <= _USUAL_THREADS_PER_GROUP
        offsets, schedule = shape.threadgroup_offsets, shape.schedule
        tail = struct.pack(f"{len(offsets)}I", *offsets).ljust(round_up(4 * len(offsets), 8), b"\0")
        flags_offset = None
        if schedule and schedule.skipped is not None:
            flags_offset = shape.layout.size + len(tail)
            tail += bytes(round_up(shape.grid.threads_per_group, 8))
        has_whole_rows = not (shape.grid.group_size[0] % SIMD_WIDTH or shape.grid.threads[0] % SIMD_WIDTH)
        max_threads = _USUAL_THREADS_PER_GROUP if usual else MAX_THREADS_PER_GROUP
        program = self._backend.program(code, shape.layout, max_threads, flags_offset, has_whole_rows)
        turns = executor.Turns(schedule, flags_offset or 0) if schedule else None
        size, submit = shape.layout.size, self._submit

        @functools.cache
        def header(block_bytes: int) -> bytes:
            sizes = shape.threadgroup_bytes, size + len(tail), block_bytes - size
            return executor.launch_header(program, shape.grid, *sizes, turns)

        def launch(block: bytes, serial: int) -> None:
            submit(header(len(block)) + (block[:size] + tail + block[size:] if tail else block), serial)

        def launch_in_turns(block: bytes, serial: int) -> None:
            try:
                launch(block, serial)
            finally:
                self._backend.keep_until_idle(turns)

        return launch_in_turns if turns else launch

    def task(self, program: int, count: int, passes: Sequence[bytes]) -> Launcher:
        """Runs a table of regions that was built elsewhere, as `count` threads, with each 16 bytes of arguments."""
        header = executor.launch_header(LoadedKernel(program), Grid((count, 1, 1), (1, 1, 1)), 0, 16)
        return lambda _, serial: self._submit(b"".join(header + arguments for arguments in passes), serial)

    def copy(self, destination: int, source: int, size: int) -> None:
        self._submit(executor.copy_command(destination, source, size))

    def fill(self, destination: int, pattern: bytes, count: int) -> None:
        self._submit(executor.fill_command(destination, pattern, count))

    def mark(self, timed: bool = False) -> Marker:
        library = self._backend.executor
        if not timed:  # It does not wait for what other streams have queued since.
            return CpuMarker(library, max(self._state.last_ticket, self._awaited_ticket))
        finish_time = ctypes.c_double()
        try:
            return CpuMarker(library, library.am_mark(self._address, ctypes.byref(finish_time)), finish_time)
        finally:
            self._backend.keep_until_idle(finish_time)

    def wait_for(self, marker: Marker) -> None:
        assert isinstance(marker, CpuMarker)
        self._awaited_ticket = max(self._awaited_ticket, marker.ticket)

    def hand_over(self, dlpack_handle: int | None) -> None:
        pass

    def batch(self, commands: Sequence[Command]) -> Callable[[int], None]:
        recorder = _Recorder(self._backend)
        for command in commands:
            command(recorder)
        return functools.partial(self._submit, b"".join(recorder.commands))

    def cancel(self, serial: int) -> int:
        return int(self._backend.executor.am_cancel(self._address, serial))

    def take_faults(self) -> list[Fault]:
        return executor.take_faults(self._backend.executor, self._state) if self._state.failed else []


class _Recorder(CpuStream):
    def __init__(self, backend: CpuBackend) -> None:
        super().__init__(backend)
        self.commands: list[bytes] = []

    def _submit(self, commands: bytes, serial: int = 0) -> None:
        self.commands.append(commands)
