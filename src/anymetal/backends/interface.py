"""What a back end provides. Validation, pooling, waiting and timeouts are the runtime's, once for all."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from anymetal.compiler.unit import KernelCode
from anymetal.core.launch import ArgumentLayout, Grid

DLPACK_CPU, DLPACK_CUDA = 1, 2


@dataclass(frozen=True)
class Capabilities:
    name: str
    description: str
    memory_bytes: int
    compute_units: int
    max_threads_per_group: int
    max_threadgroup_memory: int
    reads_host_memory: bool  # any host address works in a kernel, so that arrays need no copy
    dlpack_device: tuple[int, int]
    is_nvidia: bool = False


@dataclass(frozen=True)
class LaunchShape:
    """All of a launch but the values of its arguments."""

    grid: Grid
    layout: ArgumentLayout
    threadgroup_offsets: tuple[int, ...]
    threadgroup_bytes: int  # static variables included
    timeout: float | None  # With one, `Stream.cancel` must be able to stop it.


@dataclass(frozen=True)
class Fault:
    kind: str
    detail: str
    serial: int | None  # None where the device cannot tell which launch it was


class OutOfMemory(Exception):
    pass


class Marker(ABC):
    """A place in a stream."""

    @abstractmethod
    def wait(self, seconds: float) -> bool:
        """Whether the stream has got there, or never will. Returns within about `seconds`."""

    @abstractmethod
    def seconds_since(self, earlier: "Marker") -> float:
        """By the device's clock. Both markers are timed, and have been reached."""


# Takes the argument block and the launch's serial number, and queues the launch. One call at a time.
Launcher = Callable[[bytes, int], None]
# Queues work on the stream that it is given.
Command = Callable[["Stream"], None]


class Stream(ABC):
    """Work that runs in the order in which it was queued. No method but `Marker.wait` blocks for long."""

    dlpack_handle: int | None = None

    @abstractmethod
    def launcher(self, code: KernelCode, shape: LaunchShape) -> Launcher: ...

    @abstractmethod
    def copy(self, destination: int, source: int, size: int) -> None:
        """The ranges do not overlap. Either may be ordinary host memory, in which case this may block."""

    @abstractmethod
    def fill(self, destination: int, pattern: bytes, count: int) -> None: ...

    @abstractmethod
    def mark(self, timed: bool = False) -> Marker: ...

    @abstractmethod
    def wait_for(self, marker: Marker) -> None: ...

    @abstractmethod
    def hand_over(self, dlpack_handle: int | None) -> None:
        """Makes another library's stream wait for what is queued here."""

    @abstractmethod
    def batch(self, commands: Sequence[Command]) -> Callable[[int], None]:
        """Returns a function that queues all of the commands, under the serial number that it is given."""

    @abstractmethod
    def cancel(self, serial: int) -> None:
        """Stops the launches up to that serial number, as far as it can."""

    @abstractmethod
    def take_faults(self) -> list[Fault]: ...


class Backend(ABC):
    capabilities: Capabilities
    lost: str | None = None  # why the device can no longer be used

    def mark_lost(self, cause: str) -> None:
        self.lost = f"{self.capabilities.name} is lost, since {cause}; only a new process can use it"

    @abstractmethod
    def allocate(self, size: int, shared: bool) -> int:
        """Memory aligned to at least 256 bytes. The host can use the address of shared memory too."""

    @abstractmethod
    def free(self, address: int, shared: bool) -> None: ...

    @abstractmethod
    def create_stream(self, is_default: bool) -> Stream: ...
