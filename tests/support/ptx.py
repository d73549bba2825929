"""Checks the NVIDIA back end's output on a machine with no GPU."""

import functools
import os
import subprocess

from anymetal.backends.cuda import geometry, lowering


def assemble(kernel, shape):
    code = kernel._unit.specialise(kernel._entry, kernel._constants, on_nvidia=True)
    mapping = geometry.choose_mapping(shape.grid, code.facts.numbers_threads, code.facts.uses_matrices)
    run_ptxas(lowering.to_ptx(code, lowering.Variant(shape.layout, mapping, shape.timeout is not None)))


@functools.lru_cache(maxsize=64)
def run_ptxas(ptx, architecture=90):
    command = ["ptxas", f"-arch=sm_{architecture}", "-O1", "-o", os.devnull, "-"]
    result = subprocess.run(command, input=ptx, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
