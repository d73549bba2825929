"""Finds the loads of `x[i] += y` and the like. The store that follows races with whatever the load could."""

import functools

from anymetal.compiler.ir import syntax
from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.instruction import BINARY, CASTS, Instruction
from anymetal.sanitizer.instrument import sync_table

_MAX_DEPTH = 6


def loads_before_stores(function: Function) -> set[Instruction]:
    """Plain loads of an address that the same block stores to, with only waits for lockstep between."""
    definitions, found = function.definitions(), set[Instruction]()

    @functools.cache
    def spelled(value: str, depth: int = _MAX_DEPTH) -> str:
        """The same for two values that are computed alike."""
        step = definitions.get(value)
        if not depth or not step or step.opcode not in (*BINARY, *CASTS, "getelementptr"):
            return value
        operands = {name: spelled(name, depth - 1) for name in step.uses()}
        return f"({step.opcode} {syntax.rename(step.text, operands)})"

    for block in function.blocks:
        loads: dict[tuple[str, str], Instruction] = {}
        for access in block.instructions:
            if access.opcode in ("load", "store") and not (access.is_atomic or access.is_volatile):
                place = access.operand(0).type, spelled(access.operand(1).value)
                if access.opcode == "load":
                    loads[place] = access
                elif place in loads:
                    found.add(loads[place])
            elif access.callee in sync_table.POINTS and not sync_table.access_before(access):
                loads.clear()
    return found
