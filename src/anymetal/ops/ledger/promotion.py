"""When paired timings are enough to promote a route over the incumbent."""

import math
import statistics
from collections.abc import Mapping, Sequence

RULES = {"reports": 3, "trials": 3, "speedup": 0.05, "wins_in_each": 0.5, "wins_in_all": 0.75}
PROMOTE, RETAIN = "promote_candidate", "retain_incumbent"
UNSTABLE, INSUFFICIENT = "retain_incumbent_unstable_candidate", "insufficient_evidence"
# Student's t at 95%, one-sided, from 1 degree of freedom up. The last is kept for more, which is on the safe side.
_T = (6.314, 2.920, 2.353, 2.132, 2.015, 1.943, 1.895, 1.860, 1.833, 1.812, 1.796, 1.782, 1.771, 1.761, 1.753)

# For each report, each trial's (incumbent - candidate) / incumbent.
Speedups = Sequence[Sequence[float]]


def status_of(reports: Speedups) -> str:
    if len(reports) < RULES["reports"] or any(len(trials) < RULES["trials"] for trials in reports):
        return INSUFFICIENT
    medians = [statistics.median(trials) for trials in reports]
    margin = _T[min(len(medians) - 2, len(_T) - 1)] * statistics.stdev(medians) / math.sqrt(len(medians))
    wins = [sum(speedup > 0 for speedup in trials) for trials in reports]
    if (
        min(*medians, statistics.fmean(medians) - margin) >= RULES["speedup"]
        and all(won > RULES["wins_in_each"] * len(trials) for won, trials in zip(wins, reports, strict=True))
        and sum(wins) >= RULES["wins_in_all"] * sum(map(len, reports))
    ):
        return PROMOTE
    return UNSTABLE if statistics.fmean(medians) + margin >= RULES["speedup"] else RETAIN


def decide(candidates: Mapping[str, Speedups]) -> tuple[str, str | None]:
    """The status, and the route to promote: the one whose worst report is best."""
    statuses = {route: status_of(reports) for route, reports in candidates.items()}
    if promoted := [route for route, status in statuses.items() if status == PROMOTE]:
        return PROMOTE, max(promoted, key=lambda route: min(map(statistics.median, candidates[route])))
    return next((status for status in (UNSTABLE, RETAIN) if status in statuses.values()), INSUFFICIENT), None
