"""The variant of a kernel in which chosen threads do nothing."""

from anymetal.compiler.builtins import Id
from anymetal.compiler.ir.function import Block, Function
from anymetal.compiler.passes import entry
from anymetal.compiler.passes.arguments import BLOCK


def return_if_skipped(kernel: Function, flags_offset: int) -> None:
    """The argument block has a byte at that offset for each thread of a whole group.

    To all later passes this is an ordinary early return, so barriers and SIMD operations go on without the thread.
    """
    name, first = kernel.fresh("skip"), kernel.blocks[0]
    code = [str(found) for found in first.instructions if found.opcode == "alloca"]
    first.instructions = [found for found in first.instructions if found.opcode != "alloca"]
    index = "0"
    for axis in (2, 1, 0):
        code += [
            f"{name}.size{axis} = call i32 {entry.ID}(i32 {Id.DISPATCH_SIZE:d}, i32 {axis})",
            f"{name}.at{axis} = call i32 {entry.ID}(i32 {Id.LOCAL:d}, i32 {axis})",
            f"{name}.row{axis} = mul i32 {index}, {name}.size{axis}",
            f"{name}.index{axis} = add i32 {name}.row{axis}, {name}.at{axis}",
        ]
        index = f"{name}.index{axis}"
    code += [
        f"{name}.flags = getelementptr i8, ptr {BLOCK}, i64 {flags_offset}",
        f"{name}.own = getelementptr i8, ptr {name}.flags, i32 {index}",
        f"{name}.flag = load i8, ptr {name}.own, align 1",
        f"{name}.is_set = icmp ne i8 {name}.flag, 0",
        f"br i1 {name}.is_set, label {name}.return, label {first.label}",
    ]
    kernel.blocks = [Block(f"{name}.start", code), *kernel.blocks, Block(f"{name}.return", ["ret void"])]
