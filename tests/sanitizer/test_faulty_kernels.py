"""Each kernel in kernels/ is found at fault on its marked line, and its repaired twin is silent."""

import re
from pathlib import Path

import pytest

import anymetal as am
from anymetal.compiler.options import Options
from anymetal.jobs import job as jobs

KERNEL = re.compile(r"// run: (.*)\nkernel void (\w+)(?s:.*?)\n\}\n")
GRID = ("threads", "group_size", "threadgroup_memory")


def cases():
    for path in sorted(Path(__file__).with_name("kernels").glob("*.metal")):
        text, start = path.read_text(), 0
        for match in KERNEL.finditer(text):
            marks = re.compile(r"(?<=\S)  // ([a-z-]+)$", re.MULTILINE).finditer(text, start, match.end())
            lines = {text.count("\n", 0, mark.start()) + 1: mark[1] for mark in marks}
            yield pytest.param(path, match[2], match[1], lines, id=match[2])
            start = match.end()


def findings(path, name, words, is_fixed):
    values = {key: jobs.parse_value(value) for key, value in (word.split("=") for word in words.split())}
    job = jobs.Job(path, name, Options.checked({"FIXED": is_fixed}, None, "fast", "metal3.2"))
    job.grid = {key: values.pop(key) for key in GRID if key in values}
    job.arguments = [jobs.Argument("", key, value) for key, value in values.items()]
    job.checks = am.Checks(severities={"non-finite": "error"}, max_steps=1_000_000)
    try:
        return jobs.run(job, am.device("cpu"), print).findings
    except am.KernelFault as fault:
        return fault.findings


@pytest.mark.parametrize(("path", "name", "words", "lines"), list(cases()))
def test_the_fault_is_found_on_its_line_and_the_repair_is_silent(path, name, words, lines):
    errors = [found for found in findings(path, name, words, False) if found.severity == "error"]
    assert errors and {(Path(f.file), f.line, f.kind) for f in errors} <= {(path, *mark) for mark in lines.items()}
    if "race" in lines.values():
        assert {part.line for found in errors for part in (found, *found.related)} == lines.keys()
    assert findings(path, name, words, True) == []


def test_there_are_faults_of_every_kind():
    kinds = [set(case.values[3].values()) for case in cases()]
    assert len(kinds) >= 40 and all(len(found) == 1 for found in kinds) and len(set().union(*kinds)) == 10
