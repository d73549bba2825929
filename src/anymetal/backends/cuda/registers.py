"""Guides NVIDIA's assembler in the two cases where it chooses a kernel's number of registers badly."""

import re

from anymetal.backends.cuda.memory.addresses import Addresses
from anymetal.compiler.ir import flow

MOST = 255
MAX_SPILL_BYTES = 48  # that are worth one more threadgroup on each multiprocessor
_STEPS = (128, 168)  # With so many, a multiprocessor holds 16 warps, or 12.
_MAX_EXCESS = 24
_MANY_LOADS = 12


def streams_many_loads(addresses: Addresses) -> bool:
    """To save registers, the assembler would wait for a few of a loop's loads at a time. A high limit stops that."""
    looping = set().union(*flow.loop_bodies(addresses.kernel).values())
    for block in addresses.kernel.blocks:
        loads = (found for found in block.instructions if found.opcode == "load" and block.label in looping)
        if sum(addresses.space(load.operand(1)) == "device" for load in loads) >= _MANY_LOADS:
            return True
    return False


def nearest_step(registers: int) -> int | None:
    """A limit that the kernel only just exceeds, and below which more of its warps fit a multiprocessor."""
    return next((step for step in _STEPS if step < registers <= step + _MAX_EXCESS), None)


def with_limit(ptx: bytes, registers: int) -> bytes:
    return re.sub(rb"(\.entry [^{]*?)(\.maxnreg \d+\n)?\{", rb"\1.maxnreg %d\n{" % registers, ptx, count=1)
