"""What the scheduler needs to know of sync points: which are needless, what each does, and where threads rejoin."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from anymetal.compiler.ir import flow
from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.passes.pointers import pointer_origins, space_of
from anymetal.compiler.passes.simd import ranks
from anymetal.sanitizer.instrument.marks import ACCESS_STEPS

_SHUFFLE, _TOTAL, _INCLUSIVE, _MATRIX, _EXCLUSIVE = 1, 2, 3, 4, 5
_MAX_JOINS = 64
POINTS = (ranks.CONVERGE, ranks.BARRIER, ranks.LATCH)
_FIRST_PAUSE, _NUMBERED_STEP = len(ACCESS_STEPS) + 1, re.compile(r"inttoptr \(i64 (\d+) to ptr\)")
_COMBINE = re.compile(r"combine_stepI(f|DF16_)?.*?Lj(\d+)ELN\w+?WantE(\d)")


def operation_of(step: str) -> int:
    """`Operation` in taints.h, from the name of the function that carries out a SIMD step."""
    if combine := _COMBINE.search(step):
        float_bits = {"f": 32, "DF16_": 16}.get(combine[1], 0)
        return (_TOTAL, _INCLUSIVE, _EXCLUSIVE)[int(combine[3])] | int(combine[2]) << 8 | float_bits << 16
    kinds = {"publish_step": _SHUFFLE, "ballot_step": _TOTAL, "matrix_step": _MATRIX | 32 << 16}
    return next((kind | 32 << 8 for name, kind in kinds.items() if name in step), 0)


def access_before(instruction: Instruction) -> tuple[str, int] | None:
    """For a convergence point that only keeps an access in lockstep: its space, and whether it writes."""
    return ACCESS_STEPS.get(instruction.arguments()[1].value) if instruction.callee == ranks.CONVERGE else None


def is_product(instruction: Instruction) -> bool:
    return instruction.callee == ranks.CONVERGE and instruction.arguments()[1].value == ranks.MATRIX_STEP


def pause_step(number: int) -> str:
    """The tag of a convergence point that an observer adds, and later replaces with a pause of its own."""
    return f"inttoptr (i64 {_FIRST_PAUSE + number} to ptr)"


def pause_number(instruction: Instruction) -> int | None:
    step = _NUMBERED_STEP.fullmatch(instruction.arguments()[1].value) if instruction.callee == ranks.CONVERGE else None
    return int(step[1]) - _FIRST_PAUSE if step and int(step[1]) >= _FIRST_PAUSE else None


def drop_needless_points(kernel: Function) -> set[Instruction]:
    """A read need not wait for other lanes unless a write may have come since the last barrier.

    Returns the latches that only keep accesses in lockstep.
    """
    edges, blocks = flow.successors(kernel), {block.label: block for block in kernel.blocks}
    points = {
        label: [
            (found, access_before(found))
            for found in block.instructions
            if found.callee in (ranks.CONVERGE, ranks.BARRIER)
        ]
        for label, block in blocks.items()
    }
    written: dict[str, frozenset[str]] = dict.fromkeys(blocks, frozenset())
    needless = {found for rows in points.values() for found, access in rows if access and not access[1]}
    pending = list(blocks)
    while pending:
        spaces = written[label := pending.pop()]
        for found, access in points[label]:
            if found.callee == ranks.BARRIER:
                spaces = frozenset()
            elif access and access[1]:
                spaces |= {access[0]}
            elif access and access[0] in spaces:
                needless.discard(found)
        for target in edges[label]:
            if not spaces <= written[target]:
                written[target] |= spaces
                pending.append(target)

    kept = [found for rows in points.values() for found, _ in rows if found not in needless]
    needless.update(latches_around_none_of(kept, kernel))
    optional = set(latches_around_none_of([found for found in kept if not access_before(found)], kernel))
    # Lanes that have just converged need no sync point at a loop's latch, unless a spin-wait must yield there.
    for block in kernel.blocks if not any(map(ranks.reads_other_threads, kernel.instructions())) else ():
        stops = [found for found in block.instructions if found.callee in POINTS and found not in needless]
        stops = [stop for stop in stops if pause_number(stop) is None]
        has_converged = False
        for position, stop in enumerate(stops):
            if stop.callee == ranks.LATCH and (has_converged or (position and stop in optional)):
                needless.add(stop)
            has_converged |= not (access_before(stop) or stop in optional)
    kernel.rewrite(lambda instruction: [] if instruction in needless else None)
    return optional - needless


def latches_around_none_of(points: list[Instruction], function: Function) -> Iterator[Instruction]:
    # A rank is unknown only where it comes from a call through a pointer.
    known = [found.arguments()[0].value for found in points]
    if all(map(str.isdigit, known)):
        ordered = sorted(map(int, known))
        for latch in (found for found in function.instructions() if found.callee == ranks.LATCH):
            last, first = (argument.value for argument in latch.arguments())
            if last.isdigit() and bisect_left(ordered, int(first)) == bisect_right(ordered, int(last)):
                yield latch


def find_joins(kernel: Function) -> dict[Instruction, str]:
    """For each barrier, a later block. A thread may return without the barrier, but not reach that block.

    That is the last block which every thread at the barrier will reach, and after which there is still a write.
    """
    origins, edges = pointer_origins(kernel), flow.successors(kernel)
    backward, after = flow.reverse(edges), flow.post_dominators(edges, kernel.blocks[0].label)

    def writes(found: Instruction) -> bool:
        return found.opcode != "load" and any(space_of(p, origins) != "private" for p in found.pointers()[:1])

    has_effect = flow.reachable(
        backward, [block.label for block in kernel.blocks if any(map(writes, block.instructions))]
    )
    joins: dict[Instruction, str] = {}
    for block in kernel.blocks:
        barriers = [found for found in block.instructions if found.callee == ranks.BARRIER]
        chain = [block.label]
        while barriers and after.get(chain[-1]) in has_effect:
            chain.append(after[chain[-1]])
        if (
            barriers
            and chain[-1] not in flow.reachable(backward, [block.label])
            and len({*joins.values()}) < _MAX_JOINS
        ):
            joins |= dict.fromkeys(barriers, chain[-1])
    return joins
