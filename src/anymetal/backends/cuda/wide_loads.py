"""Joins four loads of neighbouring values into one or two.

Kernels for Apple GPUs often have each lane read a short run of values one by one. On NVIDIA every such
load visits as many cache lines as the whole run does.
"""

from collections import defaultdict

from anymetal.compiler.ir.function import Block, Function
from anymetal.compiler.ir.instruction import Instruction

_DEVICE = "ptr addrspace(1)"
_SIZES = {"float": 4, "i32": 4, "half": 2, "bfloat": 2, "i16": 2}
_Loads = dict[tuple[str, int], dict[int, Instruction]]  # by base address and size, then by offset


def join_loads(kernel: Function) -> set[str]:
    """Returns the names of the 16-byte loads, whose addresses alignment.py must test."""
    definitions = kernel.definitions()
    changes: dict[Instruction, list[str]] = {}
    unpromised = set()
    for block in kernel.blocks:
        order = {instruction: position for position, instruction in enumerate(block.instructions)}
        for loads in _stretches(block, definitions):
            for (base, size), at in loads.items():
                for start in (offset for offset in at if offset % (4 * size) == 0):
                    run = [at[offset] for offset in range(start, start + 4 * size, size) if offset in at]
                    if len(run) == 4:
                        name = kernel.fresh("run")
                        changes |= _joined(name, base, start, run, min(run, key=order.__getitem__))
                        unpromised.add(name)
    kernel.rewrite(changes.get)
    return unpromised


def _stretches(block: Block, definitions: dict[str, Instruction]) -> list[_Loads]:
    """The block's loads from device memory, parted wherever something may write to it."""
    stretches: list[_Loads] = [defaultdict(dict)]
    for instruction in block.instructions:
        is_plain_load = instruction.opcode == "load" and not (instruction.is_volatile or instruction.is_atomic)
        if is_plain_load and instruction.type in _SIZES and instruction.operand(1).type == _DEVICE:
            base, offset = instruction.operand(1).value, 0
            while (step := definitions.get(base)) and step.opcode == "getelementptr" and step.operand(0).type == "i8":
                if not step.operand(2).value.isdigit():
                    break
                base, offset = step.operand(1).value, offset + int(step.operand(2).value)
            stretches[-1][base, _SIZES[instruction.type]].setdefault(offset, instruction)
        elif not is_plain_load and (instruction.pointers() or instruction.opcode == "fence" or _may_write(instruction)):
            stretches.append(defaultdict(dict))
    return stretches


def _may_write(call: Instruction) -> bool:
    return bool(call.callee) and (not call.callee.startswith("@llvm.") or "nvvm" in call.callee)


def _joined(
    name: str, base: str, start: int, run: list[Instruction], first: Instruction
) -> dict[Instruction, list[str]]:
    element = f"i{8 * _SIZES[run[0].type]}"
    changes = {
        load: [
            f"{name}.{lane} = extractelement <4 x {element}> {name}, i32 {lane}",
            f"{load.result} = bitcast {element} {name}.{lane} to {load.type}",
        ]
        for lane, load in enumerate(run)
    }
    whole = [f"{name} = load <4 x i32>, {_DEVICE} {name}.at, align 16"] if element == "i32" else _eight_bytes(name)
    changes[first][:0] = [f"{name}.at = getelementptr i8, {_DEVICE} {base}, i64 {start}", *whole]
    return changes


def _eight_bytes(name: str) -> list[str]:
    """Reads the two aligned words that hold the first and the last byte. Neither can lie on another page."""
    code = [f"{name}.last = getelementptr i8, {_DEVICE} {name}.at, i64 7"]
    for end in (f"{name}.at", f"{name}.last"):
        code.append(f"{end}.aligned = call {_DEVICE} @llvm.ptrmask.p1.i64({_DEVICE} {end}, i64 -8)")
        code.append(f"{end}.word = load i64, {_DEVICE} {end}.aligned, align 8")
    return [
        *code,
        f"{name}.address = ptrtoint {_DEVICE} {name}.at to i64",
        f"{name}.shift = shl i64 {name}.address, 3",
        f"{name}.bits = call i64 @llvm.fshr.i64(i64 {name}.last.word, i64 {name}.at.word, i64 {name}.shift)",
        f"{name} = bitcast i64 {name}.bits to <4 x i16>",
    ]
