"""Sizes and alignments of LLVM types. They are the same on every target that we compile for."""

from collections.abc import Iterator
from typing import NamedTuple

from anymetal.compiler.ir import syntax
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.ir.module import Module
from anymetal.core.types import round_up

_FLOAT_BYTES = {"half": 2, "bfloat": 2, "float": 4, "double": 8}


def size_and_alignment(module: Module, kind: str) -> tuple[int, int]:
    return _measure(module, kind, {})


def _measure(module: Module, kind: str, named: dict[str, tuple[int, int]]) -> tuple[int, int]:
    """`named` caches each struct's result, since a nested type can hold one exponentially many times."""
    if kind in module.types:
        if kind not in named:
            named[kind] = _measure(module, module.types[kind], named)
        return named[kind]
    if kind.startswith(("{", "<{")):
        size, alignment = 0, 1
        for member in members(kind):
            member_size, member_alignment = _measure(module, member, named)
            member_alignment = 1 if kind[0] == "<" else member_alignment
            size, alignment = round_up(size, member_alignment) + member_size, max(alignment, member_alignment)
        return round_up(size, alignment), alignment
    if kind[0] in "[<":
        count, _, element = kind[1:-1].partition(" x ")
        size, alignment = _measure(module, element, named)
        return (size * int(count), alignment) if kind[0] == "[" else (_power_of_two(size * int(count)),) * 2
    size = 8 if kind.startswith("ptr") else _FLOAT_BYTES.get(kind) or _power_of_two(-(-int(kind[1:]) // 8))
    return size, min(size, 16)


class Term(NamedTuple):
    """What one index adds to an address: `value` times `stride` bytes."""

    value: str
    stride: int
    # The indexed element type. For a struct's member it is empty, `value` is 1 and `stride` is the offset.
    element: str = ""


def address_terms(module: Module, step: Instruction) -> Iterator[Term]:
    """The terms whose sum is a `getelementptr`'s offset."""
    kind = step.operand(0).type
    for position, index in enumerate(syntax.operand(part).value for part in step.parts()[2:]):
        kind = module.types.get(kind, kind)
        if position and kind.startswith(("{", "<{")):
            yield Term("1", member_offset(module, kind, int(index)))
            kind = members(kind)[int(index)]
        else:
            kind = kind[1:-1].partition(" x ")[2] if position else kind
            yield Term(index, size_and_alignment(module, kind)[0], kind)


def constant_offset(module: Module, step: Instruction) -> int | None:
    """Of a `getelementptr` whose indices are all numbers."""
    if not all(syntax.operand(part).value.lstrip("-").isdigit() for part in step.parts()[2:]):
        return None
    return sum(int(value) * stride for value, stride, _ in address_terms(module, step))


def member_offset(module: Module, struct: str, index: int) -> int:
    end = offset = 0
    for member in members(struct)[: index + 1]:
        size, alignment = size_and_alignment(module, member)
        offset = round_up(end, 1 if struct[0] == "<" else alignment)
        end = offset + size
    return offset


def members(aggregate: str) -> list[str]:
    """The member types of a struct, or the elements of an aggregate constant."""
    packed = aggregate.startswith("<{")
    return syntax.split_list(aggregate[2:-2] if packed else aggregate[1:-1])


def type_of(module: Module, instruction: Instruction) -> str:
    kind = instruction.type
    if instruction.opcode == "extractvalue":
        for index in instruction.parts()[1:]:
            kind = module.types.get(kind, kind)
            kind = kind[1:-1].partition(" x ")[2] if kind[0] == "[" else members(kind)[int(index)]
    return kind


def _power_of_two(size: int) -> int:
    return 1 << (size - 1).bit_length()
