"""What the host did and when, as nested spans and instants."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any


@dataclass
class TimelineEvent:
    name: str
    category: str
    start: float  # seconds since the timeline began
    seconds: float | None  # None for an instant
    depth: int  # the spans that were open around it
    details: dict[str, Any]  # plain JSON values
    track: str = "host"


class Timeline:
    """Keeps the first `max_events` events, in the order in which they were recorded, and counts the rest."""

    def __init__(self, max_events: int = 1000, clock: Callable[[], float] = time.perf_counter) -> None:
        self.events: list[TimelineEvent] = []
        self.dropped = 0
        self._max_events, self._clock, self._origin, self._depth = max_events, clock, clock(), 0

    def now(self) -> float:
        return self._clock() - self._origin

    @contextmanager
    def span(self, name: str, category: str, **details: Any) -> Iterator[TimelineEvent]:
        """Lasts for the `with` block, which may add to the event's details."""
        event = self._keep(TimelineEvent(name, category, self.now(), 0.0, self._depth, details))
        self._depth += 1
        try:
            yield event
        finally:
            self._depth -= 1
            event.seconds = self.now() - event.start

    def instant(self, name: str, category: str, **details: Any) -> None:
        self._keep(TimelineEvent(name, category, self.now(), None, self._depth, details))

    def add(self, name: str, category: str, start: float, seconds: float, track: str, **details: Any) -> None:
        """A span that was timed elsewhere, such as on a device's clock, on a track of its own."""
        self._keep(TimelineEvent(name, category, start, seconds, 0, details, track))

    def _keep(self, event: TimelineEvent) -> TimelineEvent:
        if len(self.events) < self._max_events:
            self.events.append(event)
        else:
            self.dropped += 1
        return event
