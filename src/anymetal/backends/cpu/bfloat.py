"""Does bfloat arithmetic in float, and rounds with integer instructions.

For an Arm processor with no bfloat instructions, such as the M1, LLVM 22 rounds the ties of a vector of eight the
wrong way. For x86 it calls a function for each value.
"""

import re

from anymetal.compiler.ir import syntax
from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.instruction import Instruction

_ARITHMETIC = ("fadd", "fsub", "fmul", "fdiv", "frem")
_INEXACT_INTRINSIC = re.compile(r"(@llvm\.(?:fma|fmuladd|sqrt)\.(?:v\d+)?)bf16")
_EXACT_IN_FLOAT = ("i8", "i16")


def round_with_integers(function: Function) -> None:
    def change(instruction: Instruction) -> list[str] | None:
        if "bfloat" not in instruction.text or not instruction.result:
            return None
        name = function.fresh("bfloat")
        code = _in_float(instruction, name)
        return [*code, *_rounded(name, instruction.type, instruction.result)] if code else None

    function.rewrite(change)


def _in_float(instruction: Instruction, name: str) -> list[str] | None:
    """Code that gives `name` the result before it is rounded, if the instruction rounds to bfloat."""
    opcode, intrinsic = instruction.opcode, _INEXACT_INTRINSIC.fullmatch(instruction.callee)
    if not (intrinsic or opcode in (*_ARITHMETIC, "fptrunc", "sitofp", "uitofp")) or "bfloat" not in instruction.type:
        return None
    narrow, wide = instruction.type, _with_element(instruction.type, "float")
    if intrinsic:
        values = [argument.value for argument in instruction.arguments()]
        operands = ", ".join(f"{wide} {name}.{index}" for index in range(len(values)))
        operation = f"call {wide} {intrinsic[1]}f32({operands})"
    elif opcode in _ARITHMETIC:
        values = [instruction.operand(0).value, instruction.parts()[1]]
        operation = f"{opcode} {wide} {name}.0, {name}.1"
    else:
        source = instruction.operand(0)
        if source.type == wide:
            return [f"{name} = bitcast {wide} {source.value} to {wide}"]
        # A wider source would be rounded twice. LLVM splits its vectors first, and gets those right.
        exact = source.type in (_with_element(narrow, element) for element in _EXACT_IN_FLOAT)
        return [f"{name} = {opcode} {source.type} {source.value} to {wide}"] if exact else None
    widening = [f"{name}.{index} = fpext {narrow} {value} to {wide}" for index, value in enumerate(values)]
    return [*widening, f"{name} = {operation}"]


def _rounded(name: str, narrow: str, result: str) -> list[str]:
    wide, word, half_word, flag = (_with_element(narrow, element) for element in ("float", "i32", "i16", "i1"))

    def each(number: int) -> str:
        return str(number) if word == "i32" else f"splat (i32 {number})"

    return [
        f"{name}.bits = bitcast {wide} {name} to {word}",
        f"{name}.high = lshr {word} {name}.bits, {each(16)}",
        f"{name}.odd = and {word} {name}.high, {each(1)}",
        f"{name}.bias = add {word} {name}.odd, {each(0x7FFF)}",
        f"{name}.sum = add {word} {name}.bits, {name}.bias",
        f"{name}.nearest = lshr {word} {name}.sum, {each(16)}",
        f"{name}.quiet = or {word} {name}.high, {each(0x40)}",
        f"{name}.nan = fcmp uno {wide} {name}, {name}",
        f"{name}.chosen = select {flag} {name}.nan, {word} {name}.quiet, {word} {name}.nearest",
        f"{name}.short = trunc {word} {name}.chosen to {half_word}",
        f"{result} = bitcast {half_word} {name}.short to {narrow}",
    ]


def _with_element(kind: str, element: str) -> str:
    return syntax.replace_word(kind, "bfloat", element)
