"""A timeline as gpumkat's JSON, and as a trace for Perfetto or chrome://tracing."""

from pathlib import Path
from typing import Any

from anymetal.core.files import atomic_output
from anymetal.jobs.timeline import Timeline
from anymetal.report import formats

VERSION = 1


def gpumkat_timeline(timeline: Timeline) -> dict[str, Any]:
    """Times are in seconds. gpumkat's details are text, and it has no durations."""
    events = [
        {
            "name": event.name,
            "type": event.category,
            "details": ", ".join(f"{key}={value}" for key, value in event.details.items()),
            "timestamp": event.start,
            "depth": event.depth,
            "duration": event.seconds or 0.0,
        }
        for event in timeline.events
    ]
    return {"version": VERSION, "timing": "measured", "dropped_events": timeline.dropped, "events": events}


def chrome_trace(timeline: Timeline) -> dict[str, Any]:
    """The Trace Event Format, whose times are in microseconds. Each track is a thread."""
    tracks = {track: at for at, track in enumerate(dict.fromkeys(event.track for event in timeline.events), 1)}
    events: list[dict[str, Any]] = [{"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "anymetal"}}]
    events += [
        {"ph": "M", "pid": 1, "tid": number, "name": "thread_name", "args": {"name": track}}
        for track, number in tracks.items()
    ]
    for event in timeline.events:
        phase = {"ph": "i", "s": "t"} if event.seconds is None else {"ph": "X", "dur": event.seconds * 1e6}
        place = {"pid": 1, "tid": tracks[event.track], "ts": event.start * 1e6}
        events.append({"name": event.name, "cat": event.category, **phase, **place, "args": event.details})
    other = {"timing": "measured", "dropped_events": timeline.dropped}
    return {"traceEvents": events, "displayTimeUnit": "ms", "otherData": other}


def write_json(path: Path, document: Any) -> None:
    with atomic_output(path) as file:
        file.write(formats.to_json(document, indent=1).encode() + b"\n")
