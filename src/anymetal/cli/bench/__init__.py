"""`anymetal bench`. The folder also has `compare`, `load`, `contend` and `selftest`."""

import typer

from anymetal.cli.bench import cosine, gpucomm, job, lowp, survey
from anymetal.cli.shared.signatures import Verb

VERBS: dict[str, Verb] = {
    "job": job.bench_job,
    "all": survey.bench_all,
    "bandwidth": gpucomm.bandwidth,
    "bandwidth-sweep": gpucomm.bandwidth_sweep,
    "transfer": gpucomm.transfer,
    "transfer-sweep": gpucomm.transfer_sweep,
    "scan": gpucomm.scan,
    "scan-sweep": gpucomm.scan_sweep,
    "matmul": gpucomm.matmul,
    "matmul-sweep": gpucomm.matmul_sweep,
    "latency": gpucomm.latency,
    "lowp": lowp.lowp,
    "cosine": cosine.cosine,
    "cosine-sweep": cosine.cosine_sweep,
}

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Time your own kernel, or measure a device.\n\n"
    "`anymetal bench FILE ...` times a kernel. Every result is verified, and a wrong one gives exit status 1.",
)
for _name, _verb in VERBS.items():
    app.command(_name)(_verb)
