"""How a function's loops nest."""

from collections import defaultdict

from anymetal.compiler.ir import flow
from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.instruction import Instruction
from anymetal.sanitizer.instrument import marks


class Loops:
    def __init__(self, function: Function) -> None:
        bodies = flow.loop_bodies(function)
        around = defaultdict[str, list[str]](list)  # the headers of each block's loops, outermost first
        for header in sorted(bodies, key=lambda header: -len(bodies[header])):
            for label in bodies[header]:
                around[label].append(header)
        self._around = {found: around[block.label] for block in function.blocks for found in block.instructions}
        self._turns = {
            loops[-1]: found for found, loops in self._around.items() if loops and found.callee == marks.LOOP
        }

    def outer_turn(self, turn: Instruction) -> Instruction | None:
        """From the mark of one loop to that of the loop around it."""
        return next((self._turns[loop] for loop in self._around[turn][-2::-1] if loop in self._turns), None)

    def is_in_one(self, found: Instruction) -> bool:
        return bool(self._around[found])

    def accesses_by_depth(self) -> list[Instruction]:
        """The plain loads and stores, the most deeply nested first."""
        accesses = [found for found in self._around if found.opcode in ("load", "store")]
        plain = (found for found in accesses if not (found.is_atomic or found.is_volatile))
        return sorted(plain, key=lambda found: -len(self._around[found]))
