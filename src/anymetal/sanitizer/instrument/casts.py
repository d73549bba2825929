"""Checks the alignment of an access through a cast of an array, such as `*(threadgroup float4*)(s + 1)`.

Clang gives such an access the alignment of the array, so the native check never sees what the cast type needs.
"""

from anymetal.compiler.ir import layout, syntax
from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.ir.module import Module
from anymetal.sanitizer.instrument.suspects import REPORT, SCALARS, Reason, Suspects, beside, reference_arguments

_ARRAY_ALIGNMENT = 16  # where the checks place each array


def mark_casts(module: Module, function: Function, suspects: Suspects) -> None:
    definitions = function.definitions()

    def variable_types(pointer: str) -> list[str]:
        """Of the local or threadgroup variable that it points into, if any."""
        while (step := definitions.get(pointer)) and step.opcode in ("getelementptr", "addrspacecast"):
            pointer = step.operand(int(step.opcode == "getelementptr")).value
        variables = [module.globals[name] for name in syntax.global_names(pointer) if name in module.globals]
        return [step.parts()[0]] if step and step.opcode == "alloca" else [v.type for v in variables if v.space == 3]

    def scalar_size(pointer: str) -> int:
        """Of the array of scalars that it points into, or 0."""
        elements = (kind.rstrip("]").rpartition(" ")[2] for kind in variable_types(pointer) if kind[0] == "[")
        return next((layout.size_and_alignment(module, kind)[0] for kind in elements if kind in SCALARS), 0)

    def is_in_array(pointer: str) -> bool:
        """Or in a struct that has one. A packed struct's members need no alignment."""
        bodies = (module.types.get(kind, kind) for kind in variable_types(pointer))
        return any("[" in body and not body.startswith("<{") for body in bodies)

    def is_member(pointer: str) -> bool:
        """A struct's member may be more aligned than its type."""
        step = definitions.get(pointer)
        step = definitions.get(step.operand(0).value) if step and step.opcode == "addrspacecast" else step
        return bool(step and step.opcode == "getelementptr" and step.parts()[-1].startswith("i32"))

    def is_aligned(pointer: str, needed: int) -> bool:
        """Whether constant offsets from a local variable show it."""
        if not (step := definitions.get(pointer)) or step.opcode != "getelementptr":
            return bool(step and step.opcode == "alloca")
        offset = layout.constant_offset(module, step)
        return offset is not None and offset % needed == 0 and is_aligned(step.operand(1).value, needed)

    def needs(found: Instruction) -> list[tuple[syntax.Operand, int, int]]:
        """Each pointer, with the alignment that Clang gave it and the one that its type needs."""
        pointers = found.pointers()
        if found.opcode in ("load", "store") and (kind := found.operand(0).type) in SCALARS:
            return [(pointers[0], found.alignment, layout.size_and_alignment(module, kind)[0])]
        if references := reference_arguments(found):  # as in `v[lane]`
            return [(own, known, own.known_alignment) for own in references if (known := scalar_size(own.value))]
        pairs = (pointers, pointers[::-1]) if len(pointers) == 2 else ()  # Both sides of a copy have one type.
        return [
            (own, own.known_alignment, other.known_alignment)
            for own, other in pairs
            if not is_member(other.value) and not scalar_size(other.value)
            if (size := found.arguments()[2].value).isdigit() and int(size) % other.known_alignment == 0
        ]

    def change(found: Instruction) -> list[Instruction] | None:
        code = []
        for pointer, known, needed in needs(found):
            if (
                known < needed <= _ARRAY_ALIGNMENT
                and is_in_array(pointer.value)
                and not is_aligned(pointer.value, needed)
            ):
                label = f"casts an array to a type that needs a multiple of {needed} bytes, at an address that is none"
                stem, reason = function.fresh("cast"), suspects.number(Reason("misaligned:cast", label))
                code += [
                    f"{stem}.address = ptrtoint {pointer.type} {pointer.value} to i64",
                    f"{stem}.past = and i64 {stem}.address, {needed - 1}",
                    f"{stem} = icmp ne i64 {stem}.past, 0",
                    f"call void {REPORT}(i1 {stem}, i32 {reason})",
                ]
        return [*(beside(found, line) for line in code), found] if code else None

    function.rewrite(change)
