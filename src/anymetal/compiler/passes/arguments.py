"""Reads a kernel's resources from the argument block that a launch passes.

The block holds the resources as `ArgumentLayout` places them. A tail of 32-bit words follows:
the offset of each threadgroup parameter, then whatever else the back end needs.
"""

from collections.abc import Sequence

from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.passes import entry
from anymetal.core.launch import ArgumentLayout
from anymetal.core.reflection import EntryPoint, Parameter
from anymetal.core.types import Pointer

BLOCK = "%am.arguments"


def threadgroup_parameter_count(kernel: EntryPoint) -> int:
    return sum(parameter.kind == "threadgroup" for parameter in kernel.parameters)


def load_word(result: str, offset: int) -> list[str]:
    return [
        f"{result}.at = getelementptr inbounds i8, ptr {BLOCK}, i64 {offset}",
        f"{result} = load i32, ptr {result}.at, align 4",
    ]


def lower_arguments(
    kernel: Function, resources: Sequence[Parameter], layout: ArgumentLayout, threadgroup_base: str, first_offset: int
) -> None:
    """`threadgroup_base` is an instruction's text that yields the start of threadgroup memory."""
    formats = {}

    def change(call: Instruction) -> list[str] | None:
        callee, result = call.callee, call.result
        if callee not in entry.INPUTS or callee == entry.ID:
            return None
        position, name = int(call.arguments()[0].value), kernel.fresh("argument")
        if callee == entry.THREADGROUP_BUFFER:
            offset = (
                load_word(name, layout.size + 4 * position) if position else [f"{name} = add i32 {first_offset}, 0"]
            )
            address = f"{result} = getelementptr inbounds i8, ptr addrspace(3) {name}.base, i32 {name}.aligned"
            return [*offset, f"{name}.aligned = and i32 {name}, -16", f"{name}.base = {threadgroup_base}", address]
        placement = layout.placements[position]
        if callee == entry.TEXTURE_FORMAT:
            formats[result] = str(placement.texture_format)
            return None
        if placement.inline_size:
            return [f"{result} = getelementptr inbounds i8, ptr {BLOCK}, i64 {placement.offset}"]
        kind = resources[position].type
        assert isinstance(kind, Pointer)
        known = f", !align !{{i64 {kind.pointee.alignment}}}, !noundef !{{}}"
        if kind.is_reference and kind.pointee.size:
            known += f", !dereferenceable !{{i64 {kind.pointee.size}}}"
        loaded = result if callee == entry.DEVICE_BUFFER else f"{name}.device"
        return [
            f"{name} = getelementptr inbounds i8, ptr {BLOCK}, i64 {placement.offset}",
            f"{loaded} = load ptr addrspace(1), ptr {name}, align 8{known}",
            *([] if loaded == result else [f"{result} = addrspacecast ptr addrspace(1) {loaded} to ptr"]),
        ]

    kernel.rewrite(change)
    kernel.replace_values(formats)
