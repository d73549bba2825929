"""Decides whether a ledger speaks for this host, and looks routes up in it."""

import functools
import os
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from anymetal.core.errors import InputError, warn
from anymetal.jobs.document import Section
from anymetal.ops.ledger import documents, promotion
from anymetal.ops.ledger.documents import DOMAINS, Key
from anymetal.ops.ledger.sealing import LIFETIME, moment, typical_speedup
from anymetal.runtime.device import Device

_CLOCK_SLACK = timedelta(minutes=5)


class Decision(NamedTuple):
    key: Key
    domain: str
    status: str
    incumbent: str
    route: str
    speedup: float | None  # of the promoted route, or else of the best candidate


@dataclass
class Admission:
    reasons: list[str] = field(default_factory=list)  # why it is not admitted
    decisions: dict[tuple[Key, str], Decision] = field(default_factory=dict)
    expires: datetime = datetime.min.replace(tzinfo=UTC)
    device: str = ""


def admit(path: Path, context: dict[str, str], now: datetime | None = None) -> Admission:
    """Raises InputError for a file that is no ledger."""
    top, now = documents.read(path, documents.LEDGER), now or datetime.now(UTC)
    sealed, measured = top.require("context", dict), moment(top, "measured_at")
    expires = min(moment(top, "expires_at"), min(measured, now) + LIFETIME)
    result = Admission(expires=expires, device=str(sealed.get("device")))
    result.reasons = [f"context_mismatch:{name}" for name in context if sealed.get(name) != context[name]]
    digests = top.require("source_report_digests", list)
    problems = {
        "future_evidence": measured > now + _CLOCK_SLACK,
        "stale_evidence": now > expires,
        "malformed_digests": len({d for d in map(str, digests) if re.fullmatch("sha256:[0-9a-f]{64}", d)})
        != max(len(digests), 2),
        "other_promotion_rules": top.require("promotion_rules", dict) != promotion.RULES,
    }
    result.reasons += [reason for reason, holds in problems.items() if holds]
    for row in top.sections("decisions"):
        decision, is_supported = _decision(row, len(digests))
        if (decision.key, decision.domain) in result.decisions:
            result.reasons.append(f"repeated_row:{decision.key}")
        if not is_supported:
            result.reasons.append(f"unsupported_promotion:{decision.key}")
        result.decisions[decision.key, decision.domain] = decision
    return result


def _decision(row: Section, report_count: int) -> tuple[Decision, bool]:
    """A promotion is worked out again from its evidence."""
    stored = row.section("speedups")
    evidence = {
        route: [documents.numbers(stored, route, trials) for trials in stored.get(route, list, [])]
        for route in stored.content
    }
    evidence = {route: reports for route, reports in evidence.items() if reports and all(reports)}
    incumbent, route, status = (row.require(key, str) for key in ("incumbent", "route", "status"))
    speedups = {name: typical_speedup(reports) for name, reports in evidence.items()}
    speedup = speedups.get(route, max(speedups.values(), default=None))
    is_earned = promotion.decide(evidence) == (status, route) and len(evidence[route]) <= report_count
    decision = Decision(Key.read(row), row.choice("timing_domain", DOMAINS, ""), status, incumbent, route, speedup)
    return decision, route == incumbent or (is_earned and row.require("verified", bool))


def promoted_route(device: Device, key: Key, domain: str, incumbent: str) -> str | None:
    path = documents.default_ledger()
    try:
        status = os.stat(path)
    except OSError:
        return _missing(path) if os.environ.get("ANYMETAL_LEDGER") else None
    admission = _admitted(path, (status.st_mtime_ns, status.st_size, status.st_ino), device)
    decision = admission.decisions.get((key, domain))
    if (
        admission.reasons
        or decision is None
        or decision.incumbent != incumbent
        or datetime.now(UTC) > admission.expires
    ):
        return None
    return decision.route


@functools.cache
def _missing(path: Path) -> None:
    warn(f"ANYMETAL_LEDGER is {path}, which does not exist; the usual routes run")


@functools.lru_cache(maxsize=16)
def _admitted(path: Path, _identity: tuple[int, ...], device: Device) -> Admission:
    """Says once why not, unless the ledger is simply another device's."""
    try:
        admission = admit(path, documents.context_of(device))
    except InputError as error:
        admission = Admission([str(error)], device=device.name)
    if admission.reasons and admission.device == device.name:
        warn(f"the route ledger {path} is not admitted: {', '.join(admission.reasons)}")
    return admission
