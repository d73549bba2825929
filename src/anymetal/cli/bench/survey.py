"""`anymetal bench all`"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from anymetal.cli.bench.rows import Reps, print_rows
from anymetal.cli.shared.messages import note
from anymetal.cli.shared.options import DeviceOption, FormatOption, Json, chosen_format
from anymetal.core.errors import InputError
from anymetal.core.files import atomic_output
from anymetal.report.formats import Format

if TYPE_CHECKING:
    from anymetal.bench.result import Result

_BENCHES = ("bandwidth", "transfer", "latency", "reduce", "scan", "matmul")


def bench_all(
    html: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the report.")] = Path("bench.html"),
    quick: Annotated[bool, typer.Option("--quick", help="Few sizes, which give low roofs.")] = False,
    reps: Reps = 7,
    device: DeviceOption = None,
    style: FormatOption = Format.human,
    as_json: Json = False,
) -> None:
    """Measure the device, and write an HTML report.

    It runs bandwidth, transfer, latency, a sum, scan and matmul, and draws plots and a roofline.

    \b
    Example:
      anymetal bench all --html report.html --format json > results.jsonl
    """
    from anymetal.bench import survey
    from anymetal.report.pages import survey_page
    from anymetal.runtime import discovery

    def write_report(results: list["Result"], origin: dict[str, Any]) -> None:
        with atomic_output(html) as file:
            file.write(survey_page.render(results, origin, quick).encode())
        note(f"wrote {html}")

    if os.path.isdir(html) or not (
        os.path.isdir(html.parent) and os.access(html if html.exists() else html.parent, os.W_OK)
    ):
        raise InputError(f"{html}: cannot write a file there")
    style, chosen = chosen_format(style, as_json), discovery.device(device)
    print_rows(chosen, _BENCHES, survey.steps(chosen, reps, quick), style, as_summary=True, then=write_report)
