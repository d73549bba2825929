"""One client's presence on a Dask worker. Its work runs in a child, so that no kernel can harm the worker."""

import os
import pickle
import signal
import threading
import time
import weakref
from typing import Any

import dask.config
from distributed import get_worker

from anymetal.core.errors import DeviceError, KernelFault
from anymetal.fleet.calls import Status
from anymetal.fleet.children import Child

_POLL_SECONDS = 0.2


class Session:
    """It is a task's result, so Dask drops it, and its child ends, when the client lets go of it or dies."""

    def __init__(self) -> None:
        self._children: list[Child] = []  # one at most
        self._lock = threading.Lock()
        weakref.finalize(self, _close_in_background, self._children).atexit = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Session, ()  # Dask may spill it to disk. The client then sends what was kept again.

    def __call__(self, call: bytes, is_alone: bool, limit: float) -> tuple[str, bytes]:
        """A status and a pickled value. After an error, the next call has a new child."""
        with self._lock:
            if not self._children:
                self._children.append(Child("anymetal.fleet.session_process", _environment(), _scratch()))
            try:
                status, value = self._ask(call, is_alone, limit)
            except (EOFError, OSError):
                return _ending(self._children.pop().close())
            if status in ("raised", "interrupted"):
                self._children.pop().close()
            return status, value

    def _ask(self, call: bytes, is_alone: bool, limit: float) -> tuple[Status, bytes]:
        connection = self._children[0].connection
        connection.send((call, is_alone))
        overdue = (
            DeviceError(f"other work kept the host busy for {limit:g} s, the limit that --host-timeout sets"),
            KernelFault(f"it was stopped after {limit:g} s, the limit that --host-timeout sets"),
        )
        for error in overdue:  # The child reports that its turn has come, and then the outcome.
            deadline = time.monotonic() + limit
            while not connection.poll(_POLL_SECONDS):
                if _is_unwanted():
                    return "interrupted", b""
                if time.monotonic() > deadline:
                    return "raised", pickle.dumps(error)
            reply: tuple[Status, bytes] = connection.recv()
        return reply


def _is_unwanted() -> bool:
    """Dask cannot interrupt a task, so the task looks for itself."""
    worker = get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    return task is None or task.state == "cancelled" or worker.status.name in ("closing", "closed")


def _ending(status: int) -> tuple[Status, bytes]:
    if -status in (signal.SIGKILL, signal.SIGTERM):
        return "interrupted", b""
    if status < 0:
        return "raised", pickle.dumps(KernelFault(f"the process that ran it crashed: {signal.strsignal(-status)}"))
    return "raised", pickle.dumps(DeviceError(f"the process that ran it ended with status {status}"))


def _scratch() -> str:
    return os.path.abspath(str(get_worker().local_directory))


def _environment() -> dict[str, str]:
    """Without what a nanny adds, such as OMP_NUM_THREADS=1, which would change the times."""
    added = dask.config.get("distributed.nanny.pre-spawn-environ") if get_worker().nanny else {}
    return {name: value for name, value in os.environ.items() if name not in added or value != str(added[name])}


def _close_in_background(children: list[Child]) -> None:
    for child in children:
        threading.Thread(target=child.close, daemon=True).start()  # This may be the worker's event loop.
