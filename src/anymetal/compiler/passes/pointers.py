"""Traces generic pointers back to the memory that they point into."""

from anymetal.compiler.ir import syntax
from anymetal.compiler.ir.function import Function
from anymetal.compiler.passes.arguments import BLOCK

UNKNOWN = "unknown"


def space_of(pointer: syntax.Operand, origins: dict[str, set[str]]) -> str:
    """device, threadgroup, arguments, table, private or UNKNOWN."""
    found = {"private" if origin[0] == "%" else origin for origin in _origins_of(pointer, origins)}
    return found.pop() if len(found) == 1 else UNKNOWN


def _origins_of(pointer: syntax.Operand, origins: dict[str, set[str]]) -> set[str]:
    if space := {1: "device", 3: "threadgroup"}.get(syntax.address_space(pointer.type)):
        return {space}
    if pointer.value[0] == "%":
        return origins.get(pointer.value, set())
    if "addrspace(3)" in pointer.value:
        return {"threadgroup"}
    return {"table"} if "@" in pointer.value else set() if pointer.value in ("null", "poison") else {UNKNOWN}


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
            origins[name] = {name if opcode == "alloca" else UNKNOWN}
    changed = True
    while changed:
        changed = False
        for name, sources in derived.items():
            found = set().union(*(_origins_of(source, origins) for source in sources))
            changed |= found != origins.get(name)
            origins[name] = found
    return origins
