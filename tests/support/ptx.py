"""Checks the NVIDIA back end's output on a machine with no GPU."""

import functools

from anymetal.backends.cuda import geometry, lowering
from anymetal.compiler.passes.target import HOPPER
from conformance import compile_all

run_ptxas = functools.lru_cache(maxsize=64)(compile_all.assemble)


def assemble(kernel, shape):
    code = kernel._program.unit.specialise(kernel._entry, kernel._constants, HOPPER)
    mapping = geometry.choose_mapping(shape.grid, code.facts.numbers_threads, code.facts.uses_matrices)
    run_ptxas(lowering.to_ptx(code, lowering.Variant(shape.layout, mapping, shape.timeout is not None)))
