"""Run it under `anymetal exec`, whose options choose the device and the checks:

anymetal exec --device cuda -- python -m conformance.native operations --sample 0
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from conformance import corpus
from conformance.native import language_model, operations, projects

_PROGRAMS = Path(__file__).parents[2] / "tests/dropin/programs"


def run_operations(options: argparse.Namespace) -> bool:
    program = _llama(options) / "test-backend-ops"
    cases = operations.supported_cases(program)
    if options.sample:
        cases = operations.sampled(cases, options.sample)
        shards = operations.shards_of_sample(cases)
    else:
        source = projects.llama_source() / "tests/test-backend-ops.cpp"
        shards = operations.shards_of_graphs(source, cases) + operations.shards_of_all(cases)
    logs = corpus.CACHE / "logs"
    if not options.resume:
        shutil.rmtree(logs, ignore_errors=True)
    return operations.run(program, cases, shards, options.jobs, options.seconds, logs)


def run_text(options: argparse.Namespace) -> bool:
    programs = _llama(options)
    results = [language_model.compare(programs, model) for model in language_model.models(programs)]
    return all(results)


def run_speed(options: argparse.Namespace) -> bool:
    from conformance.native import random_model

    with tempfile.TemporaryDirectory() as folder:
        random_model.write(model := Path(folder, "random-7b-q4_0.gguf"))
        return not subprocess.call([_llama(options) / "llama-bench", "-m", model, "-p", "512", "-n", "128"])


def run_hosting(options: argparse.Namespace) -> bool:
    """The cost of a repeated dispatch, and the memory of a million command buffers."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "hosting")
        subprocess.check_call(
            ["cc", "-fobjc-arc", "-O2", _PROGRAMS / "hosting.m", "-framework", "Metal", "-o", program]
        )
        modes = ["cost"], ["many", "1000000"]
        statuses = [subprocess.call([program, _PROGRAMS / "kernels.metal", *mode]) for mode in modes]
        return not any(statuses)


def _llama(options: argparse.Namespace) -> Path:
    return options.llama or projects.llama_programs()


STEPS = {
    "operations": run_operations,
    "text": run_text,
    "speed": run_speed,
    "treeshap": lambda _: projects.test_treeshap(),
    "hosting": run_hosting,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("steps", nargs="+", choices=STEPS)
    parser.add_argument("--sample", type=int, default=1, help="cases of each operation; 0 is all")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes of test-backend-ops")
    parser.add_argument("--seconds", type=float, default=86400, help="after which test-backend-ops is stopped")
    parser.add_argument("--resume", action="store_true", help="keeps the finished shards of the same command")
    parser.add_argument("--llama", type=Path, help="a folder of llama.cpp's programs, if they are built already")
    options = parser.parse_args()
    if failed := [step for step in options.steps if not STEPS[step](options)]:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
