"""Findings that a comment or a file says to ignore."""

import fnmatch
import re
from collections.abc import Iterable
from typing import NamedTuple

from anymetal.compiler.source_lines import SourceLines
from anymetal.core.errors import Finding, Frame, InputError, suggest
from anymetal.core.files import read_text
from anymetal.sanitizer.checks import KINDS

MAX_BYTES = 1 << 20
_COMMENT = re.compile(r"(?://|/\*)\s*anymetal:\s*ignore\b\s*(?:\[([^]]*)\])?")
_RULE = re.compile(r"(\S+)\s+(?:(function|variable):\s*(\S+)|(.+?)(?::(\d{1,9})(?:-(\d{1,9}))?)?)")


class _Rule(NamedTuple):
    kinds: list[str]
    subject: str  # file, function or variable
    pattern: str
    lines: range

    def matches(self, finding: Finding, frames: list[Frame]) -> bool:
        if not {"*", finding.kind} & {*self.kinds}:
            return False
        if self.subject == "file":
            names = [frame.file for frame in frames if frame.line in self.lines]
            return any(fnmatch.fnmatchcase(f"/{name}", f"*/{self.pattern.lstrip('/')}") for name in names)
        names = [frame.function for frame in frames] if self.subject == "function" else [finding.variable or ""]
        return any(fnmatch.fnmatchcase(name, self.pattern) for name in names)


class Suppressions:
    def __init__(self, files: Iterable[str], lines: SourceLines) -> None:
        self._rules, self._lines = [rule for file in files for rule in _read(file)], lines

    def cover(self, finding: Finding) -> bool:
        """Any line of the finding will do: its own, a caller's, or the other party's."""
        frames = [frame for part in (finding, *finding.related) for frame in part.stack]
        by_comment = any(self._has_comment(finding.kind, frame) for frame in frames)
        return finding.kind != "hang" and (by_comment or any(rule.matches(finding, frames) for rule in self._rules))

    def _has_comment(self, kind: str, frame: Frame) -> bool:
        """At the end of the line, or alone on the line before."""
        own, before = (self._lines.at(frame.file, frame.line - up).strip() for up in (0, 1))
        comments = filter(None, [_COMMENT.search(own), _COMMENT.match(before)])
        return any(comment[1] is None or kind in re.split(r"[\s,]+", comment[1]) for comment in comments)


def _read(file: str) -> list[_Rule]:
    rules = []
    for number, line in enumerate(read_text(file, MAX_BYTES).split("\n"), 1):
        if not (text := re.sub(r"(^|\s)#.*", "", line).strip()):
            continue
        if not (rule := _RULE.fullmatch(re.sub(r"\s*,\s*", ",", text))):
            raise InputError(f"{file}:{number}: expected a kind, and then FILE[:LINE], function:NAME or variable:NAME")
        for kind in (kind for kind in rule[1].split(",") if kind not in ("*", *KINDS)):
            raise InputError(f"{file}:{number}: unknown kind of finding '{kind}'{suggest(kind, KINDS)}")
        lines = range(int(rule[5]), int(rule[6] or rule[5]) + 1) if rule[5] else range(2**32)
        pattern = rule[3] or rule[4].strip('"').replace("\\", "/").removeprefix("./")
        rules.append(_Rule(rule[1].split(","), rule[2] or "file", pattern, lines))
    return rules
