"""The process that test cases run in. worker.py is the other end of its socket."""

from multiprocessing.connection import Connection

from anymetal.core.errors import DeviceError, Error
from anymetal.jobs import processes
from anymetal.jobs.suites import case as cases
from anymetal.runtime.device import Device


def main() -> None:
    processes.serve(_answer)


def _answer(parent: Connection, device: Device) -> None:
    step, case, attempt = parent.recv()
    attempt.has_faulted = False
    try:
        run = cases.check if step == "check" else cases.measure
        run(case, attempt, device, lambda seconds: parent.send((seconds, attempt)))
    except (Error, MemoryError) as error:
        attempt.result.errors.append(str(error) or "out of memory")
        attempt.is_checkable = False
        attempt.has_faulted = attempt.result.device_failed = isinstance(error, DeviceError | MemoryError)
    parent.send(("done", attempt))


if __name__ == "__main__":
    main()
