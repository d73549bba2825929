"""`anymetal run`"""

import os
from pathlib import Path
from typing import Annotated

import typer

from anymetal.cli import common
from anymetal.cli.common import DeviceOption, FormatOption, SaveLaunch, Shown
from anymetal.cli.job_options import JobOptions, takes_job
from anymetal.report.formats import Format


@takes_job
def run(
    options: JobOptions,
    device: DeviceOption = None,
    show: Shown = 10,
    capture: Annotated[
        Path | None, typer.Option(metavar="FILE.gputrace", help="On Metal, record the launch for Xcode.")
    ] = None,
    save_launch: SaveLaunch = None,
    style: FormatOption = Format.human,
) -> None:
    """Run one kernel, and print or save its arrays.

    A VALUE is a .npy file, an image file, a number, a JSON list or object, or a generator KIND:SHAPE[:TYPE]
    where KIND is zeros, ones, arange, random, normal or empty. The grid is by default the first texture's size.
    With a job file or a saved launch, options override what it says.

    \b
    Examples:
      anymetal run kernels.metal saxpy x=x.npy y=ones:1000 a=2 n=1000 --threads 1000 --save y=out.npy
      anymetal run blur.metal blur in=photo.png out=zeros:480x640 --save out=blurred.png
      anymetal run job.json --device cpu --save-launch bug.amlaunch
      anymetal run bug.amlaunch
      anymetal run reduction --n 1024
    """
    from anymetal.jobs import job as jobs
    from anymetal.jobs.launches import recording
    from anymetal.report import runs
    from anymetal.runtime import discovery

    if capture:
        os.environ["MTL_CAPTURE_ENABLED"] = "1"  # Metal reads it when it starts.
    chosen = discovery.device(device)
    job = options.job(chosen._backend.capabilities.loads_metallib)
    if save_launch:
        outcome, _ = recording.record(recording.freeze_job(job, chosen, common.note), chosen, save_launch, capture)
    else:
        outcome = jobs.run(job, chosen, common.note, capture)
    print(runs.describe(outcome, show, style), end="")
