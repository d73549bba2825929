"""Turns reports from separate runs into a ledger."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from anymetal.core.errors import InputError
from anymetal.jobs.document import Section
from anymetal.ops.ledger import documents, promotion
from anymetal.ops.ledger.documents import DOMAINS, Key

LIFETIME = timedelta(days=30)


def moment(top: Section, key: str) -> datetime:
    try:
        return datetime.fromisoformat(top.require(key, str)).astimezone(UTC)
    except (ValueError, OverflowError):
        raise top.error(key, "must be a time such as 2026-01-31T12:00:00+00:00") from None


def seal(paths: Sequence[Path]) -> dict[str, Any]:
    reports = [documents.read(path, documents.REPORT) for path in paths]
    if len(reports) < 2:
        raise InputError("a ledger needs reports from at least two runs, and three to promote a route")
    digests, context = [documents.digest_of(report.content) for report in reports], reports[0].require("context", dict)
    for at, report in enumerate(reports):
        if digests[at] in digests[:at]:
            raise InputError(
                f"{report.file} repeats {paths[digests.index(digests[at])]}; evidence must come from separate runs"
            )
        own = report.require("context", dict)
        for field in (field for field in {**context, **own} if own.get(field) != context.get(field)):
            raise report.error(f"context.{field}", f"differs from that of {paths[0]}")

    speedups: dict[tuple[Key, str, str], dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    ineligible: dict[tuple[Key, str], str] = {}
    for report in reports:
        _gather(report, speedups, ineligible)
    decisions = []
    for (key, domain, incumbent), routes in speedups.items():
        eligible = {route: evidence for route, evidence in routes.items() if (key, route) not in ineligible}
        status, promoted = promotion.decide({} if (key, incumbent) in ineligible else eligible)
        row = {**key._asdict(), "timing_domain": domain, "incumbent": incumbent, "status": status}
        decisions.append(
            row | {"route": promoted or incumbent, "verified": (key, incumbent) not in ineligible, "speedups": eligible}
        )
    measured = min(moment(report, "measured_at") for report in reports)
    return {
        "schema": documents.LEDGER,
        "version": documents.VERSION,
        "measured_at": measured.isoformat(),
        "expires_at": (measured + LIFETIME).isoformat(),
        "context": context,
        "source_report_digests": digests,
        "promotion_rules": promotion.RULES,
        "decisions": decisions,
        "ineligible": [
            {**key._asdict(), "route": route, "reason": reason} for (key, route), reason in ineligible.items()
        ],
    }


def _gather(
    report: Section,
    speedups: dict[tuple[Key, str, str], dict[str, list[list[float]]]],
    ineligible: dict[tuple[Key, str], str],
) -> None:
    seen = set()
    for run in report.sections("runs"):
        key, incumbent, routes = Key.read(run), run.require("incumbent", str), run.section("routes")
        if key in seen:
            raise run.error("", f"repeats {key}")
        seen.add(key)
        for route in routes.content:
            if not routes.section(route).require("verified", bool):
                ineligible[key, route] = routes.section(route).get("problem", str, "its result was wrong")
        for domain in DOMAINS:
            candidates, theirs = speedups[key, domain, incumbent], _seconds(routes.section(incumbent), domain)
            for route in routes.content.keys() - {incumbent}:
                ours = _seconds(routes.section(route), domain)
                if ours and len(ours) == len(theirs):
                    candidates[route].append([(usual - own) / usual for usual, own in zip(theirs, ours, strict=True)])


def _seconds(route: Section, domain: str) -> list[float]:
    seconds = documents.numbers(route, f"seconds.{domain}", route.section("seconds").get(domain, list, []))
    if any(value < 1e-12 for value in seconds):
        raise route.error(f"seconds.{domain}", "must be above 0")
    return seconds


def typical_speedup(reports: promotion.Speedups) -> float:
    return statistics.median(map(statistics.median, reports))
