"""Stops launches that outlive their timeout, whether or not anyone is waiting for them."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from anymetal.backends.interface import Fault, Marker

_SLICE_SECONDS = 0.1


@dataclass(frozen=True)
class Watch:
    serial: int
    timeout: float
    start: Marker
    end: Marker
    stop: Callable[[int, Marker], None]


class Watchdog:
    """Its thread exists only while a launch with a timeout is pending."""

    def __init__(self) -> None:
        self.timeouts: deque[Fault] = deque()
        self._watches: deque[Watch] = deque()
        self._lock = threading.Lock()

    def add(self, watch: Watch) -> None:
        with self._lock:
            self._watches.append(watch)
            if len(self._watches) == 1:
                threading.Thread(target=self._run, name="anymetal-watchdog", daemon=True).start()

    def _run(self) -> None:
        while True:
            watch = self._watches[0]
            while not watch.start.wait(_SLICE_SECONDS):
                pass
            if not watch.end.wait(watch.timeout):
                detail = f"it timed out after {watch.timeout:g} s and was stopped"
                self.timeouts.append(Fault("timeout", detail, watch.serial))
                watch.stop(watch.serial, watch.end)
            with self._lock:
                self._watches.popleft()
                if not self._watches:
                    return
