"""Stops launches that outlive their timeout, whether or not anyone is waiting for them."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from anymetal.backends.interface import Fault, Marker

_SLICE_SECONDS = 0.1


@dataclass
class Watch:
    serial: int
    timeout: float
    start: Marker
    end: Marker
    stop: Callable[[int, Marker], None]
    expired: bool = False


class Watchdog:
    """Its thread exists only while a launch with a timeout is pending."""

    def __init__(self) -> None:
        self._running: deque[Watch] = deque()
        self._unreported: deque[Watch] = deque()
        self._lock = threading.Lock()

    def add(self, watch: Watch) -> None:
        self._unreported.append(watch)
        with self._lock:
            self._running.append(watch)
            if len(self._running) == 1:
                threading.Thread(target=self._run, name="anymetal-watchdog", daemon=True).start()

    def take_timeouts(self, serial: int, clock_works: bool) -> list[Fault]:
        """Among the launches up to `serial`, which have ended. A GPU kernel may have stopped by itself."""
        faults = []
        while self._unreported and self._unreported[0].serial <= serial:
            watch = self._unreported.popleft()
            if watch.expired or (clock_works and watch.end.seconds_since(watch.start) > watch.timeout):
                faults.append(Fault("timeout", f"it timed out after {watch.timeout:g} s", watch.serial))
        return faults

    def _run(self) -> None:
        while True:
            watch = self._running[0]
            while not watch.start.wait(_SLICE_SECONDS):
                pass
            if not watch.end.wait(watch.timeout):
                watch.expired = True
                watch.stop(watch.serial, watch.end)
            with self._lock:
                self._running.popleft()
                if not self._running:
                    return
