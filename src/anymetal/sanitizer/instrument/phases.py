"""Finds the reads of threadgroup memory that cannot race, since no thread writes any between the same two barriers."""

from itertools import pairwise

from anymetal.compiler.ir import flow
from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.ir.module import Module
from anymetal.compiler.passes.pointers import UNKNOWN, pointer_origins, space_of
from anymetal.compiler.passes.simd import ranks
from anymetal.sanitizer.instrument import marks

_MEM_THREADGROUP = 2


def race_free_reads(module: Module, kernel: Function) -> set[Instruction]:
    """A phase is all the code that threads can reach from one barrier before the next that orders this memory."""
    origins, targets = pointer_origins(kernel), flow.successors(kernel)
    code: dict[str, list[Instruction]] = {}  # the parts of blocks between such barriers
    edges: dict[str, list[str]] = {}
    starts = [kernel.blocks[0].label]
    for block in kernel.blocks:
        code[part := block.label] = block.instructions[:1]
        for before, found in pairwise(block.instructions):
            if found.callee == ranks.BARRIER and _flags_set_by(before) & _MEM_THREADGROUP:
                edges[part] = []
                starts.append(part := f"{block.label} {len(code)}")
            code.setdefault(part, []).append(found)
        edges[part] = targets[block.label]

    def may_write(found: Instruction) -> bool:
        if found.opcode != "load" and found.pointers():
            return space_of(found.pointers()[0], origins) in ("threadgroup", UNKNOWN)
        return _calls_a_function(module, found)

    writing = {part for part, instructions in code.items() if any(map(may_write, instructions))}
    phases = (flow.reachable(edges, [start]) for start in starts)
    quiet = code.keys() - set().union(*(phase for phase in phases if phase & writing))
    loads = (found for part in quiet for found in code[part] if found.opcode == "load")
    plain = (found for found in loads if not ranks.reads_other_threads(found))
    return {found for found in plain if space_of(found.pointers()[0], origins) == "threadgroup"}


def drop_repeated_barriers(module: Module, kernel: Function, race_free: set[Instruction]) -> None:
    """A SIMD-group barrier orders nothing new if no access that could race has come since one with the same flags."""
    origins, needless = pointer_origins(kernel), set[Instruction]()
    for block in kernel.blocks:
        passed = None
        for before, found in pairwise([block.terminator, *block.instructions]):
            if found.callee == ranks.CONVERGE and before.callee == marks.BARRIER_FLAGS:
                needless.update((before, found) if before.text == passed else ())
                passed = before.text
            elif found.pointers():
                is_private = all(space_of(pointer, origins) == "private" for pointer in found.pointers())
                passed = passed if is_private or found in race_free else None
            elif found.callee in (ranks.BARRIER, marks.FENCE) or _calls_a_function(module, found):
                passed = None
    kernel.rewrite(lambda found: [] if found in needless else None)


def _calls_a_function(module: Module, found: Instruction) -> bool:
    callee = module.functions.get(found.callee)
    return callee.is_definition if callee else bool(found.callee)


def _flags_set_by(found: Instruction) -> int:
    """Flags that are not constant count as none."""
    flags = found.arguments()[0].value if found.callee == marks.BARRIER_FLAGS else ""
    return int(flags) if flags.isdigit() else 0
