"""Reorders the 16-byte units within each 128 bytes of threadgroup memory, so that a warp meets fewer bank conflicts.

Bits 4 to 6 of an offset are XORed with a function of the bits above them. That is a bijection whatever the function,
so it is safe if every access to the memory goes through it and stays within one unit. Only the choice of the function
rests on an estimate.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from anymetal.backends.cuda.matrices.fragments import LOAD_MATRICES
from anymetal.backends.cuda.memory import tables
from anymetal.backends.cuda.memory.addresses import Addresses
from anymetal.backends.cuda.memory.forms import DYNAMIC_MEMORY, Form
from anymetal.backends.cuda.memory.words import Writer
from anymetal.compiler.ir import flow, layout
from anymetal.compiler.ir.function import Block, Function
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.ir.syntax import Operand
from anymetal.compiler.passes.pointers import UNKNOWN

LINE = 128  # bytes in one pass over the banks
_UNIT_BITS = 0x70
_SOURCE_BITS = range(7, 14)
_LEAST_GAIN = 0.15  # of the passes, to pay for the arithmetic
_TRIPS = 16  # assumed of every loop

_Offsets = NDArray[np.int64]
_Masks = dict[int, int]  # what each bit of an offset flips


@dataclass(frozen=True)
class _Use:
    instruction: Instruction
    block: Block
    pointer: Operand
    form: Form
    size: int
    lanes: int  # that give an address

    @property
    def offsets(self) -> _Offsets:
        return tables.signed(self.form.table, 32)


def swizzle_threadgroup_memory(addresses: Addresses, dynamic_memory: str | None) -> None:
    """`dynamic_memory` is the address of the first threadgroup parameter, if whole lines follow it."""
    weights, changes = _weights(addresses.kernel), dict[Instruction, list[str]]()
    first_trips = tables.FirstTrips(addresses.expressions, addresses.group_size)
    for base, uses in (_uses(addresses) or {}).items():
        variable = addresses.module.globals.get(str(base))
        is_whole = variable and layout.size_and_alignment(addresses.module, variable.type)[0] % LINE == 0
        start = str(base) if is_whole else dynamic_memory if base == DYNAMIC_MEMORY else None
        if not start or any(addresses.alignment(use.pointer) < use.size for use in uses):
            continue
        known = {use: sample for use in uses if (sample := _sample(addresses, first_trips, use)) is not None}
        heaviest = max(weights[use.block.label] for use in uses)
        if any(weights[use.block.label] == heaviest for use in uses if use not in known):
            continue  # What cannot be estimated might get worse.
        if masks := _best_masks(known, weights):
            changes |= _swizzled_uses(addresses.kernel, uses, Operand("ptr addrspace(3)", start), masks)
    addresses.kernel.rewrite(changes.get)


def _uses(addresses: Addresses) -> dict[Hashable, list[_Use]] | None:
    """The accesses to each threadgroup variable and to the parameters. None if some access may have been missed."""
    uses: dict[Hashable, list[_Use]] = defaultdict(list)
    for block in addresses.kernel.blocks:
        for instruction in block.instructions:
            pointers, size, lanes = instruction.pointers(), 0, 32
            if instruction.callee == LOAD_MATRICES:
                pointer, count, _ = instruction.arguments()
                pointers, size, lanes = [pointer], 16, 8 * int(count.value)
            elif instruction.callee and not instruction.callee.startswith(("@am.", "@llvm.lifetime")):
                pointers = [argument for argument in instruction.arguments() if argument.type.startswith("ptr")]
                if instruction.callee[0] == "%" or _is_defined(addresses, instruction.callee):
                    return None
            elif instruction.opcode in ("ptrtoint", "ptrtoaddr"):
                pointers = [instruction.operand(0)]
            elif access := addresses.access(instruction):
                size = access.size
            if "ptrtoint (" in instruction.text or (instruction.callee == "asm" and ".shared" in instruction.text):
                return None
            for pointer in pointers:
                if (space := addresses.space(pointer)) in ("threadgroup", UNKNOWN):
                    form = addresses.form(pointer)
                    base = form.base.identity if form.base else None
                    if not size or space == UNKNOWN or not (base == DYNAMIC_MEMORY or base in addresses.module.globals):
                        return None
                    uses[base].append(_Use(instruction, block, pointer, form, size, lanes))
    return uses


def _is_defined(addresses: Addresses, callee: str) -> bool:
    return callee in addresses.module.functions and addresses.module.functions[callee].is_definition


def _weights(kernel: Function) -> dict[str, int]:
    loops = flow.loop_bodies(kernel).values()
    return {block.label: _TRIPS ** min(sum(block.label in loop for loop in loops), 2) for block in kernel.blocks}


def _swizzled(offsets: _Offsets, masks: _Masks) -> _Offsets:
    result = offsets.copy()
    for bit, mask in masks.items():
        result ^= (offsets >> bit & 1) * mask
    return result


def _sample(addresses: Addresses, first_trips: tables.FirstTrips, use: _Use) -> _Offsets | None:
    """Offsets that the first warp is likely to use together."""
    table = first_trips.of(use.pointer.value)
    if table is None and use.form.sources is not None and addresses.has_uniform_unknowns(use.form):
        table = use.form.table
    return None if table is None else np.broadcast_to(tables.signed(table[:32], 32), 32)


def _best_masks(samples: dict[_Use, _Offsets], weights: dict[str, int]) -> _Masks:
    """Improves one bit's mask at a time. The first warp stands for all, and one access for its family."""
    counts: Counter[tuple[bytes, int, int]] = Counter()
    examples: dict[tuple[bytes, int, int], _Use] = {}
    for use, sample in samples.items():
        pattern = (sample - sample[0]).tobytes(), use.size, use.lanes
        counts[pattern] += weights[use.block.label]
        examples.setdefault(pattern, use)
    # The hardware serves as many lanes at once as ask for 128 bytes, in as many passes as the fullest bank has words.
    phases = [
        (np.unique((lanes[:, None] + np.arange(0, use.size, 4)) & -4), counts[pattern])
        for pattern, use in examples.items()
        for lanes in samples[use][: use.lanes].reshape(-1, LINE // max(use.size, 4))
    ]
    words, weight = np.concatenate([phase for phase, _ in phases]), np.array([count for _, count in phases], float)
    first_bank = np.repeat(32 * np.arange(len(phases)), [len(phase) for phase, _ in phases])

    def passes(masks: _Masks) -> float:
        banks = np.bincount(first_bank + _swizzled(words, masks) // 4 % 32, minlength=32 * len(phases))
        return float(banks.reshape(-1, 32).max(axis=1) @ weight)

    best: _Masks = {}
    for bit in [*_SOURCE_BITS] * 2:
        others = {other: mask for other, mask in best.items() if other != bit}
        best = min([others, *(others | {bit: unit << 4} for unit in (1, 2, 4, 3, 5, 6, 7))], key=passes)
    return best if passes(best) <= (1 - _LEAST_GAIN) * passes({}) else {}


def _swizzled_uses(kernel: Function, uses: list[_Use], start: Operand, masks: _Masks) -> dict[Instruction, list[str]]:
    families = defaultdict(list)
    for use in uses:
        families[use.block.label, use.form.family].append(use)
    period, changes = 2 << max(masks), {}
    for family in families.values():
        writer, first, lowest = Writer(kernel), family[0], min(family, key=lambda use: use.form.constant)
        own, base = (writer.emit(f"ptrtoint {writer.in_space(p, 3)} to i32") for p in (first.pointer, start))
        origin = writer.emit(
            f"add i32 {writer.emit(f'sub i32 {own}, {base}')}, {lowest.form.constant - first.form.constant}"
        )
        for use in family:
            # Mostly the result is the lowest one's with a few bits flipped, which saves registers and arithmetic.
            distance = use.form.constant - lowest.form.constant
            flipped, rest = int(_swizzled(np.array([distance]), masks)[0]) & _UNIT_BITS, distance & ~_UNIT_BITS
            guess = (_swizzled(lowest.offsets, masks) ^ flipped) + rest
            is_right = np.array_equal(guess, _swizzled(lowest.offsets + distance, masks))
            if is_right and use.form.factor_of_terms() >= period:
                offset = writer.emit(f"xor i32 {_emit_swizzle(writer, origin, masks)}, {flipped}")
            else:
                rest = distance - distance % period
                offset = _emit_swizzle(writer, writer.emit(f"add i32 {origin}, {distance % period}"), masks)
            pointer = writer.moved(writer.moved(start, offset, "i32"), rest)
            changes[use.instruction] = [*writer.take(), _with_pointer(use, pointer)]
    return changes


def _emit_swizzle(writer: Writer, offset: str, masks: _Masks) -> str:
    by_shift, result = defaultdict[int, int](int), offset
    for bit, mask in masks.items():
        for target in (4, 5, 6):
            by_shift[bit - target] |= mask & 1 << target
    for shift, mask in by_shift.items():
        if mask:
            moved = writer.emit(f"lshr i32 {offset}, {shift}")
            result = writer.emit(f"xor i32 {result}, {writer.emit(f'and i32 {moved}, {mask}')}")
    return result


def _with_pointer(use: _Use, pointer: Operand) -> str:
    old = use.instruction
    if old.opcode == "call":
        return str(old).replace(f"({use.pointer},", f"({pointer},")
    return f"{old.result}{' = ' * bool(old.result)}{old.opcode} {old.parts()[0]}, {pointer}, align {use.size}"
