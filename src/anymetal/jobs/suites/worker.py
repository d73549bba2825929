"""Runs test cases in another process, so that a crash or a hang costs one case."""

import sys
from typing import Literal

from anymetal.jobs.processes import STEP_SECONDS, DeviceProcess
from anymetal.jobs.suites.case import Attempt, Step
from anymetal.jobs.suites.suite_file import Case

COMMAND = [sys.executable, "-P", "-m", "anymetal.jobs.suites.worker_process"]
_GRACE_SECONDS = 10.0  # A launch's own timeout comes first; this is for a device that cannot stop it.


class Worker(DeviceProcess):
    def __init__(self, device: str | None) -> None:
        super().__init__(COMMAND, device)

    def run(self, step: Step, case: Case, attempt: Attempt) -> Attempt:
        connection, timeout, has_launched = self.connection(), None, False
        try:
            connection.send((step, case, attempt))
            while connection.poll(STEP_SECONDS if timeout is None else timeout + _GRACE_SECONDS):
                reply: tuple[float | None | Literal["done"], Attempt] = connection.recv()
                message, attempt = reply
                if message == "done":
                    if attempt.has_faulted:
                        self.close()
                    return attempt
                timeout, has_launched = message, True
        except (EOFError, OSError):
            problem = f"the process that ran it {self.ending()}"
        else:
            attempt.is_checkable = False
            problem = "it timed out and could not be stopped, so its process was killed"
        # Before the launch, it is not the kernel's doing.
        (attempt.result.failures if has_launched else attempt.result.errors).append(problem)
        self.close()
        return attempt
