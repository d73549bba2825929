"""`anymetal check`"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from anymetal.cli import common
from anymetal.cli.common import DeviceOption
from anymetal.cli.job_options import JobOptions, takes_job
from anymetal.core.errors import InputError, KernelFault
from anymetal.report.findings import FindingsFormat

if TYPE_CHECKING:
    from anymetal.sanitizer.checks import Checks

_MAX_CHOSEN_GROUPS = 1 << 20

Severities = Annotated[
    list[str] | None,
    typer.Option("--severity", metavar="KIND=LEVEL", help="error, warning or ignore; as in non-finite=error."),
]
SuppressionFiles = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="A file that lists findings to ignore.")
]
OnlyGroups = Annotated[
    list[str] | None,
    typer.Option(metavar="GROUP", help="Run only this threadgroup: X,Y,Z, an index, FIRST..LAST, or last."),
]
MaxSteps = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="The steps of one threadgroup, past which it hangs.")
]


@takes_job
def check(
    options: JobOptions,
    severities: Severities = None,
    suppressions: SuppressionFiles = None,
    only_groups: OnlyGroups = None,
    max_steps: MaxSteps = None,
    device: DeviceOption = None,
    show: Annotated[
        int, typer.Option(min=0, metavar="N", help="Accepted as for run; no array is printed.", hidden=True)
    ] = 0,
    style: Annotated[FindingsFormat, typer.Option("--format", help="How to print findings.")] = FindingsFormat.human,
) -> None:
    """Run one kernel on the CPU, and report its races, overruns and other bugs by line.

    It takes the arguments of `run`. Use empty:SHAPE for an output, to find reads of what nothing wrote. The exit
    status is 1 if there is an error, and 0 for warnings alone.

    \b
    Examples:
      anymetal check examples/faulty.metal softmax x=random:128 out=empty:128 --threads 128 --group-size 128
      anymetal check job.json --only-groups 0 --only-groups last --format sarif
    """
    from anymetal.jobs import job as jobs
    from anymetal.report import findings
    from anymetal.runtime import discovery

    job, chosen = options.job(), discovery.device("cpu" if device in (None, "auto") else device)
    job.checks = checks_from_options(severities, suppressions, only_groups, max_steps)
    try:
        found = jobs.run(job, chosen, common.note).findings
    except KernelFault as fault:
        found = fault.findings
        if job.saves:
            common.note("nothing was saved, since the kernel has errors")
    print(findings.describe(job.function, found, style, is_partial=bool(only_groups)), end="")
    raise typer.Exit(any(finding.severity == "error" for finding in found))


def checks_from_options(
    severities: list[str] | None, suppressions: list[Path] | None, only_groups: list[str] | None, max_steps: int | None
) -> "Checks":
    from anymetal.sanitizer.checks import DEFAULT_STEPS, Checks

    return Checks(
        severities=common.pairs(severities, "--severity"),
        suppressions=suppressions or (),
        groups=[group for text in only_groups for group in _groups(text)] if only_groups else None,
        max_steps=max_steps or DEFAULT_STEPS,
    )


def _groups(text: str) -> list[int | tuple[int, ...]]:
    if text == "last":
        return [-1]
    if span := re.fullmatch(r"(\d{1,18})\.\.(\d{1,18})", text):
        if 0 <= int(span[2]) - int(span[1]) < _MAX_CHOSEN_GROUPS:
            return list(range(int(span[1]), int(span[2]) + 1))
    elif re.fullmatch(r"\d{1,18}( *, *\d{1,18}){0,2}", text):
        return [tuple(map(int, text.split(","))) if "," in text else int(text)]
    raise InputError(
        f"--only-groups takes X,Y,Z, an index, FIRST..LAST (up to {_MAX_CHOSEN_GROUPS:,}) or last, not '{text}'"
    )
