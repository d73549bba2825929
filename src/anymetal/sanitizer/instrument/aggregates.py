"""A struct or a vector that a function returned is still one value, which would give all its members one taint."""

from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.ir.syntax import Operand


def take_apart(function: Function) -> None:
    """Each `extractvalue` skips the `insertvalue`s of other members."""
    definitions, values = function.definitions(), dict[str, str]()
    for found in (found for found in function.instructions() if found.opcode == "extractvalue"):
        whole, path = _source_of(found, definitions)
        if path:  # such as a member of the constant that LLVM has folded the first members into
            found.text = ", ".join([f"{whole.type} {whole.value}", *path])
        else:
            values[found.result] = whole.value
    if values:
        function.replace_values(values)


def _source_of(extract: Instruction, definitions: dict[str, Instruction]) -> tuple[Operand, list[str]]:
    """The earliest value that has the member, and the member's indices in it."""
    whole, path = extract.operand(0), extract.parts()[1:]
    while source := definitions.get(whole.value):
        if source.opcode == "extractvalue":
            whole, path = source.operand(0), [*source.parts()[1:], *path]
        elif source.opcode != "insertvalue":
            break
        elif (own := source.parts()[2:]) == path[: len(own)]:
            whole, path = source.operand(1), path[len(own) :]
        elif path != own[: len(path)]:
            whole = source.operand(0)
        else:
            break
    return whole, path
