"""What profiling a tiled matmul costs, in a new process with an empty cache: `python -m benchmarks.profile_time`."""

import json
import os
import subprocess
import sys
import tempfile
import time

from benchmarks.workloads import KERNELS, print_table


def row(side: int, *options: str) -> list[str]:
    arrays = [f"{kind}:{side}x{side}" for kind in ("random", "random", "empty")]
    command = [sys.executable, "-m", "anymetal", "profile", KERNELS, "matmul", *arrays, str(side), *options]
    command += [f"--threads={side},{side}", "--group-size=16,16", "--device=cpu", "--format=json"]
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        output = subprocess.check_output(
            [*command, "--html", f"{folder}/report.html"], env=os.environ | {"ANYMETAL_CACHE_DIR": folder}, text=True
        )
        seconds, profile = time.perf_counter() - start, json.loads(output)
    traced = f"{profile['counted']['traced_groups']:,} of {profile['counted']['groups']:,}"
    return [f"{side}³", traced, f"{seconds:.1f}", f"{profile['measured']['memory']['process_peak_bytes'] / 2**20:.0f}"]


if __name__ == "__main__":
    rows = [row(512), row(512, "--sample=1"), row(512, "--sample=0")]
    print_table("Profiling", ["Size", "Groups traced", "Time, s", "Peak memory, MiB"], rows)
