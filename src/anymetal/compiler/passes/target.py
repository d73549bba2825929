"""Keeps one side of each `if (__am_on_nvidia)` in the standard library, before anything counts the other."""

from anymetal.compiler.ir import flow
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.ir.module import Module

ON_NVIDIA, LANES_RELABELLED = "@__am_on_nvidia", "@__am_lanes_relabelled"


def drop_other_targets(module: Module, on_nvidia: bool) -> None:
    for function in module.definitions():
        if ON_NVIDIA not in function.references():
            continue
        flags = {ON_NVIDIA}
        for block in function.blocks:
            for instruction in block.instructions:
                if (
                    instruction.opcode in ("load", "trunc")
                    and instruction.operand(instruction.opcode == "load").value in flags
                ):
                    flags.add(instruction.result)
            if block.terminator.condition in flags:
                block.instructions[-1] = Instruction(f"br label {block.terminator.targets()[not on_nvidia]}")
        flow.remove_unreachable(function)
