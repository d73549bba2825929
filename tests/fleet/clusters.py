"""Plain `dask scheduler` and `dask worker` processes on loopback, some of which pretend to be other hosts."""

import compileall
import contextlib
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil

import anymetal

SITE = Path(__file__).with_name("site")
LOOPBACK = "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def guarded(outside, packages):
    """An environment with its own copy of anymetal. It refuses any address beyond loopback, and notes it in a file."""
    shutil.copytree(Path(anymetal.__file__).parent, packages / "anymetal")
    compileall.compile_dir(packages, quiet=2)  # as pip would, and dozens of processes will import it
    paths = [str(SITE), str(packages), *filter(os.path.isabs, sys.path)]
    return {"PYTHONPATH": os.pathsep.join(paths), "FLEET_TEST_OUTSIDE": str(outside)}


class Cluster:
    def __init__(self, folder, environment):
        self.folder, self._environment, self.processes = folder, environment, {}
        self._start("scheduler", ["scheduler", "--port", "0"], {"FLEET_TEST_VERSION": "none"})
        self.address = wait_until(lambda: re.search(r"Scheduler at: +(\S+)\n", self._log("scheduler")))[1]

    def add(self, **workers):
        """Each name is given that worker's own variables."""
        for name, variables in workers.items():
            self._start(name, ["worker", self.address, "--name", name, "--nthreads", "1", "--no-nanny"], variables)
        wait_until(lambda: all("Registered to" in self._log(name) for name in workers))

    def children_of(self, name):
        return psutil.Process(self.processes[name].pid).children(recursive=True)

    def kill(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def close(self):
        for name in reversed(list(self.processes)):
            self.kill(name)

    def _start(self, name, words, variables):
        (home := self.folder / name).mkdir()
        with open(home / "log", "w") as log:
            self.processes[name] = subprocess.Popen(
                [sys.executable, "-P", "-m", "dask", *words, *LOOPBACK],
                cwd=home,
                env=os.environ | self._environment | {"TMPDIR": str(home)} | variables,
                stdout=log,
                stderr=log,
            )

    def _log(self, name):
        text = (self.folder / name / "log").read_text()
        assert self.processes[name].poll() is None, text
        return text
