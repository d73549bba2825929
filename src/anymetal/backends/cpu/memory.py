"""Tells LLVM which memory accesses cannot overlap, so that it can vectorise a loop over threads."""

from anymetal.compiler.ir import syntax
from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.ir.module import Module
from anymetal.compiler.passes.arguments import BLOCK

_SPACES = ("device", "threadgroup", "arguments", "table", "private", "frame")
_UNKNOWN = "unknown"


class MemoryTags:
    """One alias class for each kind of memory, and the mark of an access that is its thread's own."""

    def __init__(self, module: Module) -> None:
        root = module.add_metadata('!{!"memory"}')
        kinds = {space: module.add_metadata(f'!{{!"{space}", {root}, i64 0}}') for space in _SPACES}
        self.alias_class = {space: module.add_metadata(f"!{{{kind}, {kind}, i64 0}}") for space, kind in kinds.items()}
        self.independent = module.add_metadata("distinct !{}")

    def attachments(self, space: str) -> str:
        return f", !tbaa {self.alias_class[space]}, !llvm.access.group {self.independent}"

    def tag(self, kernel: Function) -> None:
        """Threads between two sync points are independent: an ordinary access that is not, is a race."""
        origins = pointer_origins(kernel)
        for instruction in kernel.instructions():
            spaces = {_space(pointer, origins) for pointer in instruction.pointers()}
            if not spaces:
                continue
            instruction.metadata.pop("alias.scope", None)  # These speak of one thread's call.
            instruction.metadata.pop("noalias", None)
            if len(spaces) == 1 and _UNKNOWN not in spaces:
                instruction.metadata["tbaa"] = self.alias_class[next(iter(spaces))]
            if spaces.isdisjoint([_UNKNOWN, "private"]) and not instruction.is_atomic:
                instruction.metadata["llvm.access.group"] = self.independent

    def make_threadgroup_atomics_plain(self, kernel: Function) -> None:
        """One host thread runs a whole threadgroup, so these need no locked instruction."""

        def change(instruction: Instruction) -> list[str] | None:
            is_shared = instruction.metadata.get("tbaa") == self.alias_class["threadgroup"]
            if instruction.opcode != "atomicrmw" or not is_shared:
                return None
            operation = instruction.text.removeprefix("volatile ").split()[0]
            address, value, old, new = instruction.operand(0), instruction.operand(1), instruction.result, kernel.fresh("new")
            if operation in ("min", "max", "umin", "umax"):
                intrinsic = f"@llvm.{operation.rjust(4, 's')}.{value.type}"
                combine = f"call {value.type} {intrinsic}({value.type} {old}, {value})"
            elif operation == "xchg":
                combine = f"freeze {value}"
            else:
                combine = f"{operation} {value.type} {old}, {value.value}"
            tag = f"align {instruction.alignment}, !tbaa {self.alias_class['threadgroup']}"
            return [f"{old} = load {value.type}, {address}, {tag}", f"{new} = {combine}", f"store {value.type} {new}, {address}, {tag}"]

        kernel.rewrite(change)


def _space(pointer: syntax.Operand, origins: dict[str, set[str]]) -> str:
    if space := {1: "device", 3: "threadgroup"}.get(syntax.address_space(pointer.type)):
        return space
    found = {"private" if origin[0] == "%" else origin for origin in _origins_of(pointer, origins)}
    return found.pop() if len(found) == 1 else _UNKNOWN


def _origins_of(pointer: syntax.Operand, origins: dict[str, set[str]]) -> set[str]:
    if space := {1: "device", 3: "threadgroup"}.get(syntax.address_space(pointer.type)):
        return {space}
    if pointer.value[0] == "%":
        return origins.get(pointer.value, set())
    return {"table"} if "@" in pointer.value else set() if pointer.value in ("null", "poison") else {_UNKNOWN}


def pointer_origins(kernel: Function) -> dict[str, set[str]]:
    """What each generic pointer may point into: a kind of memory, or an `alloca` by name."""
    origins: dict[str, set[str]] = {BLOCK: {"arguments"}}
    derived: dict[str, list[syntax.Operand]] = {}
    for instruction in kernel.instructions():
        if not instruction.result or instruction.type != "ptr":
            continue
        name, opcode = instruction.result, instruction.opcode
        if opcode == "phi":
            derived[name] = [syntax.Operand("ptr", value) for value, _ in instruction.incoming()]
        elif opcode == "select":
            derived[name] = [instruction.operand(1), instruction.operand(2)]
        elif opcode in ("getelementptr", "addrspacecast", "bitcast", "freeze"):
            derived[name] = [instruction.operand(int(opcode == "getelementptr"))]
        else:
            origins[name] = {name if opcode == "alloca" else _UNKNOWN}
    changed = True
    while changed:
        changed = False
        for name, sources in derived.items():
            found = set().union(*(_origins_of(source, origins) for source in sources))
            changed |= found != origins.get(name)
            origins[name] = found
    return origins
