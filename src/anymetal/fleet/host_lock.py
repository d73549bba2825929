"""Keeps the workers of one machine from timing at once, whatever cluster or user they belong to."""

import contextlib
import fcntl
import os
from collections.abc import Iterator

PATH = "/tmp/anymetal-fleet.lock"  # Not in $TMPDIR, which differs between users and between workers.


@contextlib.contextmanager
def held() -> Iterator[None]:
    """The system frees it if the process dies."""
    while True:
        descriptor = _opened()
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), os.stat(PATH)):
                break
        os.close(descriptor)  # Its last holder has removed that file.
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            os.unlink(PATH)
        os.close(descriptor)


def _opened() -> int:
    """In two steps, since Linux refuses O_CREAT on another user's file in /tmp."""
    while True:
        with contextlib.suppress(FileNotFoundError):
            return os.open(PATH, os.O_RDONLY | os.O_NOFOLLOW)
        with contextlib.suppress(FileExistsError):
            descriptor = os.open(PATH, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
            os.fchmod(descriptor, 0o444)
            return descriptor
