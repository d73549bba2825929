"""Says on stderr what long work is doing."""

import sys
import threading
import time

QUIET_SECONDS = 2.0
_LONGEST_GAP_SECONDS = 30.0


class Progress:
    """A thread prints the stage now and then, so that one long launch shows too, and short work prints nothing."""

    def __init__(self, stage: str) -> None:
        self.stage = stage
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._report, daemon=True)

    def __enter__(self) -> "Progress":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()

    def announce(self, stage: str) -> None:
        self.stage = stage

    def _report(self) -> None:
        began, gap = time.monotonic(), QUIET_SECONDS
        while not self._ended.wait(gap):
            elapsed = time.monotonic() - began
            sys.stderr.write(f"[{elapsed:.0f} s] {self.stage}\n")
            gap = min(max(QUIET_SECONDS, elapsed / 5), _LONGEST_GAP_SECONDS)
