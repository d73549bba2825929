"""The host's time for a repeated launch on the CPU, with no plugin and with one that has two empty launch hooks."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anymetal as am

PLUGIN = """
from anymetal.plugins import hookimpl
@hookimpl
def before_launch(launch): pass
@hookimpl
def after_launch(launch): pass
"""
ROUNDS, LAUNCHES = 400, 100


def measure():
    device = am.device("cpu")
    kernel = am.load(Path(__file__).parents[1] / "examples/kernels.metal", device).saxpy
    x, y, seconds = device.zeros(32), device.zeros(32), []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        for _ in range(LAUNCHES):
            kernel(x, y, 2.0, 32, threads=32)
        seconds.append((time.perf_counter() - began) / LAUNCHES)
        device.synchronize()
    print(f"best {min(seconds) * 1e6:.2f} us, median {statistics.median(seconds) * 1e6:.2f} us")


def main():
    with tempfile.TemporaryDirectory() as config:
        (folder := Path(config, "anymetal/plugins")).mkdir(parents=True)
        (folder / "empty.py").write_text(PLUGIN)
        for plugins in ("none", "empty"):
            print(f"ANYMETAL_PLUGINS={plugins}: ", end="", flush=True)
            environment = os.environ | {"XDG_CONFIG_HOME": config, "ANYMETAL_PLUGINS": plugins}
            subprocess.run([sys.executable, __file__, "measure"], env=environment, check=True)


if __name__ == "__main__":
    measure() if sys.argv[1:] == ["measure"] else main()
