"""Unrolls short loops of a known length before accesses are merged, and so that arrays they index stay in registers."""

import re
from collections import defaultdict

from anymetal.backends.cuda.memory.expressions import Expressions, literal
from anymetal.compiler import optimizer
from anymetal.compiler.ir import flow
from anymetal.compiler.ir.function import Block
from anymetal.compiler.ir.module import Module
from anymetal.compiler.passes import entry
from anymetal.compiler.passes.pointers import pointer_origins, space_of

# Instructions that a loop may grow to. The first is LLVM's own limit, which it would apply only after our passes.
_LIMIT, _LIMIT_WITH_ARRAYS = 300, 1000
_MAX_GROWTH = 4000  # of the whole kernel


def unroll_short_loops(module: Module) -> Module:
    kernel = module.functions[entry.KERNEL]
    if not (back_edges := flow.back_edges(kernel)):
        return module
    blocks, bodies = {block.label: block for block in kernel.blocks}, flow.loop_bodies(kernel)
    expressions, origins, latches = Expressions(module, kernel), pointer_origins(kernel), defaultdict(list)
    for source, header in back_edges:
        latches[header].append(source)
    growth = 0
    for header, (latch, *others) in latches.items():
        body = bodies[header]
        branch, trips = blocks[latch].terminator, _trips(expressions, blocks[latch])
        hints = module.metadata.get(branch.metadata.get("llvm.loop", ""), "")
        has_hint = any("unroll" in module.metadata[name] for name in re.findall(r"!\d+", hints))
        if others or not trips or has_hint or len(body & latches.keys()) > 1:
            continue
        code = [instruction for label in body for instruction in blocks[label].instructions]
        spaces = {space_of(pointer, origins) for instruction in code for pointer in instruction.pointers()}
        size = trips * len(code)
        if spaces and size <= min(_LIMIT_WITH_ARRAYS if "private" in spaces else _LIMIT, _MAX_GROWTH - growth):
            hint = module.add_metadata('!{!"llvm.loop.unroll.full"}')
            branch.metadata["llvm.loop"] = module.add_metadata(f"distinct !{{!self, {hint}}}")
            growth += size
    return optimizer.optimize(module, ["default", "lcssa"]) if growth else module


def _trips(expressions: Expressions, latch: Block) -> int:
    """An estimate, or 0. LLVM counts for itself before it unrolls."""
    test = expressions[latch.terminator.condition or "true"]
    if test.opcode == "phi" and all(literal(value) is not None for value in test.operands):
        return 2  # LLVM has turned its counter into a flag.
    if len(test.operands) != 2:
        return 0
    counter, end = test.operands[0], literal(test.operands[1])
    if end is None:
        return 0
    for _ in range(2):
        counter = counter if expressions[counter].opcode == "phi" else (*expressions[counter].operands, counter)[0]
    if expressions[counter].opcode != "phi":
        return 0
    before, around = expressions.incoming(counter)
    start, value, step = literal(before[0]) if before else None, around[0] if around else counter, 0
    while expressions[value].opcode == "add" and (more := literal(expressions[value].operands[1])) is not None:
        value, step = expressions[value].operands[0], step + more
    return abs(end - start) // abs(step) + 1 if start is not None and step and value == counter else 0
