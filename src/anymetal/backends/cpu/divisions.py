"""Replaces integer division by a variable with code that cannot trap.

LLVM 22's vectoriser takes such a division under a branch, where its operands are the same in all lanes, from the
first lane alone, even if that lane is masked off. An address made from it is then wrong in the others.
"""

from pathlib import Path

from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.instruction import DIVISIONS, Instruction
from anymetal.compiler.ir.module import Module

_EXACT_IN_DOUBLE = ("i8", "i16", "i32")
_WIDE_DIVISIONS = Path(__file__).with_name("divisions.ll")


def divide_without_traps(module: Module, function: Function) -> None:
    def change(division: Instruction) -> list[str] | None:
        if division.opcode not in DIVISIONS or division.parts()[1].lstrip("-").isdigit():
            return None
        (kind, a, _), b, sign = division.operand(0), division.parts()[1], division.opcode[0]
        name, is_remainder = function.fresh("quotient"), division.opcode.endswith("rem")
        quotient = name if is_remainder else division.result
        if kind in _EXACT_IN_DOUBLE:
            code = [
                f"{name}.a = {sign}itofp {kind} {a} to double",
                f"{name}.b = {sign}itofp {kind} {b} to double",
                f"{name}.real = fdiv double {name}.a, {name}.b",
                f"{quotient} = fpto{sign}i double {name}.real to {kind}",
            ]
        elif kind == "i64":
            if "@am.udiv" not in module.functions:
                module.add(_WIDE_DIVISIONS.read_text())
            code = [f"{quotient} = call i64 @am.{sign}div(i64 {a}, i64 {b})"]
        else:
            return None
        remainder = [f"{name}.whole = mul {kind} {name}, {b}", f"{division.result} = sub {kind} {a}, {name}.whole"]
        return code + remainder * is_remainder

    function.rewrite(change)
