"""Joins four loads of neighbouring words into one, whose address alignment.py then tests.

Kernels for Apple GPUs often have each lane read a short run of floats one by one. On NVIDIA every such
load visits as many cache lines as the whole run does.
"""

from collections import defaultdict

from anymetal.compiler.ir.function import Block, Function
from anymetal.compiler.ir.instruction import Instruction

_DEVICE = "ptr addrspace(1)"
_Loads = dict[str, dict[int, Instruction]]  # by base address, then by offset


def join_loads(kernel: Function) -> set[str]:
    """Returns the names of the new loads."""
    definitions = kernel.definitions()
    changes: dict[Instruction, list[str]] = {}
    for block in kernel.blocks:
        order = {instruction: position for position, instruction in enumerate(block.instructions)}
        for loads in _stretches(block, definitions):
            for base, at in loads.items():
                for start in (offset for offset in at if offset % 16 == 0):
                    run = [at[offset] for offset in range(start, start + 16, 4) if offset in at]
                    if len(run) == 4:
                        changes |= _joined(kernel.fresh("words"), base, start, run, min(run, key=order.__getitem__))
    kernel.rewrite(changes.get)
    return kernel.definitions().keys() - definitions.keys()


def _stretches(block: Block, definitions: dict[str, Instruction]) -> list[_Loads]:
    """The block's loads of words from device memory, parted wherever something may write to it."""
    stretches: list[_Loads] = [defaultdict(dict)]
    for instruction in block.instructions:
        is_plain_load = instruction.opcode == "load" and not (instruction.is_volatile or instruction.is_atomic)
        if is_plain_load and instruction.type in ("float", "i32") and instruction.operand(1).type == _DEVICE:
            base, offset = instruction.operand(1).value, 0
            while (step := definitions.get(base)) and step.opcode == "getelementptr" and step.operand(0).type == "i8":
                if not step.operand(2).value.isdigit():
                    break
                base, offset = step.operand(1).value, offset + int(step.operand(2).value)
            stretches[-1][base].setdefault(offset, instruction)
        elif not is_plain_load and (instruction.pointers() or instruction.opcode == "fence" or _may_write(instruction)):
            stretches.append(defaultdict(dict))
    return stretches


def _may_write(call: Instruction) -> bool:
    return bool(call.callee) and (not call.callee.startswith("@llvm.") or "nvvm" in call.callee)


def _joined(
    name: str, base: str, start: int, run: list[Instruction], first: Instruction
) -> dict[Instruction, list[str]]:
    changes = {
        load: [
            f"{name}.{lane} = extractelement <4 x i32> {name}, i32 {lane}",
            f"{load.result} = bitcast i32 {name}.{lane} to {load.type}",
        ]
        for lane, load in enumerate(run)
    }
    changes[first][:0] = [
        f"{name}.at = getelementptr i8, {_DEVICE} {base}, i64 {start}",
        f"{name} = load <4 x i32>, {_DEVICE} {name}.at, align 16",
    ]
    return changes
