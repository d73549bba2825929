"""Notes and errors on stderr, and the exit status that an error gives."""

import sys

from anymetal.core.errors import CompileError, DeviceError, Error, InputError, LaunchError


def exit_status(error: Error) -> int:
    if isinstance(error, InputError | LaunchError):
        return 2
    return 3 if isinstance(error, DeviceError) else 1


def print_error(error: Error) -> None:
    is_located = isinstance(error, CompileError) and error.findings
    print(error if is_located else f"error: {error}", file=sys.stderr)


def note(message: str) -> None:
    print(f"note: {message}", file=sys.stderr)
