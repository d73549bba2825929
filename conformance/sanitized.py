"""Runs a value check under the sanitizer, which must find no error but those that were examined."""

import warnings
from pathlib import Path

import anymetal as am
from conformance.corpus import Case

TRUE_FINDINGS = Path(__file__).with_name("true_findings.txt")


def check(case: Case) -> None:
    cpu = am.device("cpu")
    cpu._checks_by_default = am.Checks(suppressions=TRUE_FINDINGS)
    try:
        with warnings.catch_warnings(action="ignore", category=am.KernelWarning):
            case.check(cpu)
    finally:
        cpu._checks_by_default = None
