"""`anymetal run`"""

import os
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from anymetal.cli import common
from anymetal.cli.common import Constants, Defines, FormatOption, Includes, Math, Std
from anymetal.core.errors import InputError
from anymetal.report.formats import Format

if TYPE_CHECKING:
    from anymetal.jobs.job import Job


def run(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A .metal file, or a .json job file.")],
    words: Annotated[list[str] | None, typer.Argument(metavar="[KERNEL] [[NAME=]VALUE]...", show_default=False)] = None,
    threads: Annotated[str | None, typer.Option(metavar="X[,Y,Z]", help="The grid, in threads.")] = None,
    groups: Annotated[str | None, typer.Option(metavar="X[,Y,Z]", help="The grid, in whole groups.")] = None,
    group_size: Annotated[str | None, typer.Option(metavar="X[,Y,Z]", help="The threads in a group.")] = None,
    threadgroup_memory: Annotated[
        list[str] | None, typer.Option(metavar="SLOT=BYTES", help="The length of a threadgroup parameter.")
    ] = None,
    save: Annotated[
        list[str] | None, typer.Option(metavar="NAME=FILE", help="Save an array as .npy, or a texture as an image.")
    ] = None,
    show: Annotated[int, typer.Option(min=0, metavar="N", help="The values to print of each array; 0 for all.")] = 10,
    device: Annotated[str | None, typer.Option(metavar="NAME", help="auto, cpu, metal, cuda or cuda:N.")] = None,
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", help="Stop the kernel after this long.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, metavar="N", help="For random and normal; 0 by default.")] = None,
    capture: Annotated[
        Path | None, typer.Option(metavar="FILE.gputrace", help="On Metal, record the launch for Xcode.")
    ] = None,
    constants: Constants = None,
    defines: Defines = None,
    includes: Includes = None,
    math: Math = None,
    std: Std = None,
    style: FormatOption = Format.human,
) -> None:
    """Run one kernel, and print or save its arrays.

    A VALUE is a .npy file, an image file, a number, a JSON list or object, or a generator KIND:SHAPE[:TYPE]
    where KIND is zeros, ones, arange, random or normal. The grid is by default the first texture's size. With a
    job file, options override what it says.

    \b
    Examples:
      anymetal run kernels.metal saxpy x=x.npy y=ones:1000 a=2 n=1000 --threads 1000 --save y=out.npy
      anymetal run blur.metal blur in=photo.png out=zeros:480x640 --save out=blurred.png
      anymetal run job.json --device cpu
    """
    from anymetal.jobs import job as jobs
    from anymetal.report import runs
    from anymetal.runtime import discovery

    if capture:
        os.environ["MTL_CAPTURE_ENABLED"] = "1"  # Metal reads it when it starts.
    chosen = discovery.device(device)
    job = _job(file, words or [], chosen._backend.capabilities.loads_metallib)
    job.options = common.compile_options(defines, includes, math, std, job.options)
    if threads or groups:
        job.grid |= {"threads": _extent(threads, "--threads"), "groups": _extent(groups, "--groups")}
    if group_size:
        job.grid["group_size"] = _extent(group_size, "--group-size")
    lengths = common.parsed_pairs(threadgroup_memory, "--threadgroup-memory")
    job.grid["threadgroup_memory"] = job.grid.get("threadgroup_memory", {}) | lengths
    job.constants |= common.parsed_pairs(constants, "--constant")
    job.saves |= {name: Path(path) for name, path in common.pairs(save, "--save").items()}
    job.timeout = job.timeout if timeout is None else timeout
    job.seed = job.seed if seed is None else seed
    print(runs.describe(jobs.run(job, chosen, common.note, capture), show, style), end="")


def _job(file: Path, words: list[str], loads_metallib: bool) -> "Job":
    from anymetal.jobs.job import Argument, Job, parse_value
    from anymetal.jobs.job_file import read_job

    if file.suffix.lower() == ".json":
        if words:
            raise InputError(f"a job file names its own kernel and arguments, so '{words[0]}' has no place")
        return read_job(file, common.note, loads_metallib)
    if not words:
        raise InputError(f"name the kernel to run; `anymetal list {shlex.quote(str(file))}` shows them")
    arguments = []
    for word in words[1:]:
        if named := re.match(r"([A-Za-z_]\w*)=(.*)", word, re.DOTALL):
            arguments.append(Argument("", named[1], parse_value(named[2])))
        else:
            arguments.append(Argument("", sum(isinstance(known.target, int) for known in arguments), parse_value(word)))
    return Job(file, words[0], common.compile_options(None, None, None, None), arguments)


def _extent(text: str | None, option: str) -> list[int] | None:
    if text is not None and not re.fullmatch(r"\d{1,20}( *[,x] *\d{1,20}){0,2}", text):
        raise InputError(f"{option} takes one to three whole numbers, as in 64 or 16,16, not '{text}'")
    return None if text is None else [int(number) for number in re.split("[,x]", text)]
