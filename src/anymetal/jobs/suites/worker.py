"""Starts, watches and replaces the process that test cases run in, so that a crash or a hang costs one case."""

import contextlib
import os
import signal
import subprocess
import sys
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Literal, NamedTuple

from anymetal.core.errors import DeviceError
from anymetal.jobs.suites.case import Attempt
from anymetal.jobs.suites.suite_file import Case

COMMAND = [sys.executable, "-P", "-m", "anymetal.jobs.suites.worker_process"]
_START_SECONDS = 120.0
_STEP_SECONDS = 3600.0  # for all that is not a launch. Each run of the compiler has its own limit.
_GRACE_SECONDS = 10.0  # A launch's own timeout comes first; this is for a device that cannot stop it.


class DeviceFacts(NamedTuple):
    name: str
    description: str
    runs_checks: bool


class Worker:
    """Only the worker opens the device, since a GPU that is lost stays lost to its process."""

    def __init__(self, device: str | None) -> None:
        self._device = device
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def start(self) -> DeviceFacts:
        ours, theirs = Pipe()
        with theirs:
            process = subprocess.Popen(
                [*COMMAND, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=2,  # Ours is for results.
                pass_fds=[theirs.fileno()],
                env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path))},
                start_new_session=True,  # Ctrl-C is ours to handle.
            )
        self._running = process, ours
        try:
            ours.send(self._device)
            reply = ours.recv() if ours.poll(_START_SECONDS) else DeviceError("the device gives no answer")
        except (EOFError, OSError):
            reply = DeviceError(f"the process that opens the device {self._ending()}")
        if isinstance(reply, DeviceError):
            self.close()
            raise reply
        self._device = reply[0]  # "auto" must not pick another after a failure.
        return DeviceFacts(*reply)

    def close(self) -> None:
        if self._running:
            (process, connection), self._running = self._running, None
            connection.close()
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)  # with any compiler that it is waiting for
            process.wait()

    def run(self, step: Literal["measure", "check"], case: Case, attempt: Attempt) -> Attempt:
        if not self._running:
            self.start()
        assert self._running
        connection, timeout, has_launched = self._running[1], None, False
        try:
            connection.send((step, case, attempt))
            while connection.poll(_STEP_SECONDS if timeout is None else timeout + _GRACE_SECONDS):
                reply: tuple[float | None | Literal["done"], Attempt] = connection.recv()
                message, attempt = reply
                if message == "done":
                    if attempt.has_faulted:
                        self.close()
                    return attempt
                timeout, has_launched = message, True
        except (EOFError, OSError):
            problem = f"the process that ran it {self._ending()}"
        else:
            attempt.is_checkable = False
            problem = "it timed out and could not be stopped, so its process was killed"
        # Before the launch, it is not the kernel's doing.
        (attempt.result.failures if has_launched else attempt.result.errors).append(problem)
        self.close()
        return attempt

    def _ending(self) -> str:
        assert self._running
        try:
            status = self._running[0].wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            return "stopped answering"
        return f"crashed: {signal.strsignal(-status)}" if status < 0 else f"ended with status {status}"
