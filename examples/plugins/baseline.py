"""An anymetal plugin that says whether an edit made a kernel do more work, and on which line.

    anymetal plugin add examples/plugins/baseline.py
    anymetal profile examples/saxpy.json --format json > before.json
    anymetal baseline before.json
    anymetal profile examples/saxpy.json

It compares counts, which are the same on every machine, so a team can commit the file that it keeps.
"""

import json
import sys
from collections import Counter
from pathlib import Path

from anymetal.plugins import hookimpl

BASELINES = Path("baselines.json")  # each kernel's `counted`, by name
WATCHED = ("flops", "device_sectors_read", "device_sectors_written", "bank_conflicts", "atomics", "barriers")
TOLERANCE = 0.1


@hookimpl
def commands():
    return {"baseline": keep}


@hookimpl
def advice_rules():
    return {"more-work": lines_that_do_more}


@hookimpl
def report_sections(profile):
    now = profile["counted"]
    if not now or not (before := baseline_of(now)):
        return None
    rows = [
        f"{name:<24}{before[name]:>14,} -> {now[name]:,}" for name in ("threads", *WATCHED) if before[name] != now[name]
    ]
    return {"Against the baseline, counted": "\n".join(rows) or "No change."}


def keep(profile: Path) -> int:
    """Keep a profile as its kernel's baseline, in ./baselines.json.

    \b
    Example:
      anymetal profile examples/saxpy.json --format json > before.json
      anymetal baseline before.json
    """
    try:
        counted = json.loads(profile.read_bytes())["counted"]
        name = counted["kernel"]["name"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        reason = getattr(error, "strerror", "not the output of `anymetal profile --format json`")
        print(f"error: {profile}: {reason}", file=sys.stderr)
        return 2
    partial = BASELINES.with_suffix(".partial")
    partial.write_text(json.dumps(baselines() | {name: counted}, indent=1))
    partial.replace(BASELINES)
    print(f"Kept the baseline of {name} in {BASELINES}")
    return 0


def baselines():
    return json.loads(BASELINES.read_bytes()) if BASELINES.exists() else {}


def baseline_of(counted):
    return baselines().get(counted["kernel"]["name"])


def lines_that_do_more(now):
    """Counts are for each thread, and lines are matched by their text, since grids and line numbers change."""
    if not (before := baseline_of(now)):
        return
    for name in WATCHED:
        old, new = before[name] / before["threads"], now[name] / now["threads"]
        if new > old * (1 + TOLERANCE):
            growth = by_text(now, name) - by_text(before, name)
            line = max(now["lines"], key=lambda line: growth[line["source"]])
            yield {
                "file": line["file"],
                "line": line["line"],
                "message": f"{name} rose from {old:.3g} to {new:.3g} a thread since the baseline, most of all here.",
                "counts": {name: now[name]},
            }


def by_text(counted, name):
    totals = Counter()
    for line in counted["lines"]:
        totals[line["source"]] += line[name] / counted["threads"]
    return totals
