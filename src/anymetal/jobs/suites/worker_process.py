"""The process that test cases run in. worker.py is the other end of its socket."""

import sys
from multiprocessing.connection import Connection

from anymetal.core.errors import DeviceError, Error
from anymetal.jobs.suites import case as cases
from anymetal.jobs.suites.case import Attempt
from anymetal.runtime import discovery


def main() -> None:
    parent = Connection(int(sys.argv[1]))
    try:
        _serve(parent)
    except (EOFError, ConnectionError):  # The parent is gone.
        return


def _serve(parent: Connection) -> None:
    try:
        device = discovery.device(parent.recv())
    except DeviceError as error:
        parent.send(error)
        return
    parent.send((device.name, device.description, device._backend.capabilities.runs_checks))
    while True:
        step, case, attempt = parent.recv()
        attempt.has_faulted = False

        def announce(seconds: float | None, attempt: Attempt = attempt) -> None:
            parent.send((seconds, attempt))

        try:
            (cases.check if step == "check" else cases.measure)(case, attempt, device, announce)
        except (Error, MemoryError) as error:
            attempt.result.errors.append(str(error) or "out of memory")
            attempt.is_checkable = False
            attempt.has_faulted = attempt.result.device_failed = isinstance(error, DeviceError | MemoryError)
        parent.send(("done", attempt))


if __name__ == "__main__":
    main()
