"""Lets a kernel access a value at an address that its type does not promise, as Apple GPUs do.

Real kernels read a uint from a 22-byte block and store a float4 at any float. NVIDIA GPUs crash on
both. Where an address's strides do not prove its alignment, a scalar is accessed in pieces, and a
vector tests its address and then goes whole or in pieces.
"""

import re

from anymetal.compiler.ir import layout
from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.ir.module import Module
from anymetal.compiler.passes.pointers import pointer_origins, space_of

_ALIGNED = 16
_BYTE_OFFSET = 4  # A stride or an offset in bytes that comes from memory is trusted to suit a scalar.
_VECTOR = re.compile(r"i64|<[248] x (i\d+|half|bfloat|float)>")
_READS_MEMORY = "nounwind willreturn memory(read, inaccessiblemem: readwrite)"
_STATE_SPACES = {"device": ("global", 1), "threadgroup": ("shared", 3)}


def tolerate_misalignment(module: Module, kernel: Function, unpromised: set[str]) -> None:
    """`unpromised` names loads that are wider than any in the source, which are tested whatever their strides."""
    factors, origins = _Factors(module, kernel, trusting=_Factors(module, kernel)), pointer_origins(kernel)

    def change(access: Instruction) -> list[str] | None:
        pointers = [pointer for pointer in access.pointers() if space_of(pointer, origins) != "private"]
        if not pointers or access.is_atomic:
            return None
        known = min(factors.of(pointer.value) for pointer in pointers)
        known = min(known, 4) if access.result in unpromised else known
        if access.opcode != "call" and not access.is_volatile:
            kind, space = access.operand(0).type, space_of(pointers[0], origins)
            size = layout.size_and_alignment(module, kind)[0] if _VECTOR.fullmatch(kind) else 0
            if space == "threadgroup" and 8 <= size <= known:  # Here the proof rests on no assumption.
                access.text = access.text.replace(f", align {access.alignment}", f", align {size}")
            if space in _STATE_SPACES and known in (2, 4) and size in (8, 16) and access.alignment >= size:
                return _tested_access(kernel.fresh("access"), access, size // 4, known, *_STATE_SPACES[space])
        access.limit_alignment(known)
        return None

    kernel.rewrite(change)


def _tested_access(name: str, access: Instruction, words: int, piece: int, state_space: str, number: int) -> list[str]:
    (kind, value, _), pointer, is_load = access.operand(0), access.operand(1), access.opcode == "load"
    registers, address, vector = [f"${word}" for word in range(words)], f"${words}", f"<{words} x i32>"

    def move(predicate: str, shape: str, data: str, offset: int) -> str:
        place = f"[{address}+{offset}]"
        return f"@{predicate} " + (
            f"ld.{state_space}.{shape} {data}, {place};" if is_load else f"st.{state_space}.{shape} {place}, {data};"
        )

    lines = [
        ".reg .pred p; .reg .b64 low; .reg .b16 h<2>;",
        f"and.b64 low, {address}, {4 * words - 1}; setp.eq.b64 p, low, 0;",
    ]
    lines.append(move("p", f"v{words}.b32", f"{{{','.join(registers)}}}", 0))
    for word, register in enumerate(registers):
        if piece == 4:
            lines.append(move("!p", "b32", register, 4 * word))
        else:
            halves = [move("!p", "b16", f"h{half}", 4 * word + 2 * half) for half in range(2)]
            lines += (
                [*halves, f"@!p mov.b32 {register}, {{h0,h1}};"]
                if is_load
                else [f"mov.b32 {{h0,h1}}, {register};", *halves]
            )
    text, typed = f"{{ {' '.join(lines)} }}", f"ptr addrspace({number})"
    cast = "bitcast" if pointer.type == typed else "addrspacecast"
    code = [
        f"{name}.pointer = {cast} {pointer} to {typed}",
        f"{name}.address = ptrtoint {typed} {name}.pointer to i64",
    ]
    if not is_load:
        code.append(f"{name} = bitcast {kind} {value} to {vector}")
        code += [f"{name}.{word} = extractelement {vector} {name}, i32 {word}" for word in range(words)]
        operands = "".join(f"i32 {name}.{word}, " for word in range(words))
        return [
            *code,
            f'call void asm sideeffect "{text}", "{"r," * words}l,~{{memory}}"({operands}i64 {name}.address)',
        ]
    results, built = f"{{ {', '.join(['i32'] * words)} }}", "poison"
    code.append(
        f'{name} = call {results} asm sideeffect "{text}", "{"=r," * words}l"(i64 {name}.address) {_READS_MEMORY}'
    )
    for word in range(words):
        code.append(f"{name}.{word} = extractvalue {results} {name}, {word}")
        code.append(f"{name}.{word}.in = insertelement {vector} {built}, i32 {name}.{word}, i32 {word}")
        built = f"{name}.{word}.in"
    return [*code, f"{access.result} = bitcast {vector} {built} to {kind}"]


class _Factors:
    """The power of two, up to 16, that each integer and each address is a multiple of. Buffers start aligned.

    Without `trusting` this is itself the trusting estimate, which takes every loaded integer for a byte offset.
    """

    def __init__(self, module: Module, kernel: Function, trusting: "_Factors | None" = None) -> None:
        self._module, self._trusting = module, trusting
        self._definitions = kernel.definitions()
        self._known = dict.fromkeys(self._definitions, _ALIGNED)
        changed = True
        while changed:
            changed = False
            for name, instruction in self._definitions.items():
                if self._known[name] > 1 and (factor := self._derive(instruction)) < self._known[name]:
                    self._known[name], changed = factor, True

    def of(self, value: str) -> int:
        if value.lstrip("-").isdigit():
            return min(int(value) & -int(value), _ALIGNED) or _ALIGNED
        if value.startswith(("getelementptr", "addrspacecast")):
            head, _, inside = value.partition("(")
            return self._derive(Instruction(head + inside[:-1]))
        return self._known.get(value, _ALIGNED)

    def _derive(self, instruction: Instruction) -> int:
        opcode = instruction.opcode
        if opcode == "phi":
            return min(self.of(value) for value, _ in instruction.incoming())
        if opcode == "select":
            return min(self.of(instruction.operand(arm).value) for arm in (1, 2))
        if opcode in ("zext", "sext", "trunc", "freeze", "addrspacecast", "inttoptr", "ptrtoint"):
            return self.of(instruction.operand(0).value)
        if opcode == "getelementptr":
            return self._of_address(instruction)
        if opcode in ("add", "sub", "or", "xor", "and", "mul", "shl"):
            left, right = self.of(instruction.operand(0).value), instruction.parts()[1]
            if opcode == "shl":
                return min(left << (int(right) if right.isdigit() else 0), _ALIGNED)
            return (
                min(left * self.of(right), _ALIGNED)
                if opcode == "mul"
                else (max if opcode == "and" else min)(left, self.of(right))
            )
        if opcode in ("load", "extractelement") and (instruction.type == "ptr addrspace(3)" or not self._trusting):
            return _BYTE_OFFSET
        return _ALIGNED if instruction.type.startswith("ptr") else 1

    def _of_address(self, step: Instruction) -> int:
        factor = self.of(step.operand(1).value)
        for index, stride, element in layout.address_terms(self._module, step):
            term = self.of(str(stride)) * self.of(index)
            if element == "i8" and self._trusting:
                term = max(term, min(self._trusting.of(index), _BYTE_OFFSET))
            factor = min(factor, term)
        return factor
