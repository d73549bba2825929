"""Makes copies of 16-byte vectors single loads and stores. NVIDIA's code generator would halve them."""

from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.instruction import Instruction

_MAX_BYTES = 128


def widen_copies(kernel: Function) -> None:
    def change(call: Instruction) -> list[str] | None:
        if not call.callee.startswith("@llvm.memcpy"):
            return None
        target, source, size, is_volatile = call.arguments()
        aligned = all(pointer.known_alignment >= 16 for pointer in (target, source))
        if not aligned or is_volatile.value == "true" or size.value not in map(str, range(16, _MAX_BYTES + 1, 16)):
            return None
        loads, stores = [], []
        for offset in range(0, int(size.value), 16):
            name = kernel.fresh("copy")
            loads.append(f"{name}.from = getelementptr i8, {source.type} {source.value}, i64 {offset}")
            loads.append(f"{name} = load <4 x i32>, {source.type} {name}.from, align 16")
            stores.append(f"{name}.to = getelementptr i8, {target.type} {target.value}, i64 {offset}")
            stores.append(f"store <4 x i32> {name}, {target.type} {name}.to, align 16")
        return loads + stores

    kernel.rewrite(change)
