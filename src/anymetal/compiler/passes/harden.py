"""Gives a fixed result to what Metal leaves unspecified and LLVM would treat as licence to delete code."""

from anymetal.compiler.ir import syntax
from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.instruction import DIVISIONS, SHIFTS, Instruction
from anymetal.compiler.passes.conversions import convert_through_float

RETURN_VALUE = "%retval"  # Clang's variable for what a function returns


def define_undefined_operations(function: Function) -> None:
    """Runs on Clang's own output, before anything can fold a bad shift or division."""

    def change(instruction: Instruction) -> list[str] | None:
        if "poison" in instruction.text:
            instruction.text = syntax.replace_word(instruction.text, "poison", "zeroinitializer")
        if instruction.opcode in SHIFTS:
            return _mask_count(function, instruction)
        if instruction.opcode in DIVISIONS:
            is_vector = instruction.type.startswith("<")
            return _divide_each_lane(function, instruction) if is_vector else _guard_divisor(function, instruction)
        if instruction.opcode == "trunc" and instruction.type == "i1":  # a bool from memory may hold any byte
            return [f"{instruction.result} = icmp ne {instruction.operand(0)}, 0"]
        if instruction.result == RETURN_VALUE and instruction.opcode == "alloca":  # a path may lack `return`
            return [str(instruction), f"store {instruction.parts()[0]} zeroinitializer, ptr {RETURN_VALUE}"]
        return convert_through_float(function, instruction)

    function.rewrite(change)
    # Allocations stay first, where the inliner looks for them.
    function.blocks[0].instructions.sort(key=lambda instruction: instruction.opcode != "alloca")


def zero_undefined_values(function: Function) -> None:
    """Runs once variables are in registers, where one that nothing wrote shows as `undef`."""
    for instruction in function.instructions():
        if "undef" in instruction.text:
            instruction.text = syntax.replace_word(instruction.text, "undef", "zeroinitializer")


def _mask_count(function: Function, shift: Instruction) -> list[str] | None:
    value, count = shift.operand(0), shift.parts()[1]
    width = int(value.type.rpartition("i")[2].removesuffix(">"))
    if count.isdigit() and int(count) < width:
        return None
    masked, mask = function.fresh("count"), f"splat (i{width} {width - 1})" if value.type[0] == "<" else width - 1
    return [f"{masked} = and {value.type} {count}, {mask}", f"{shift.result} = {shift.opcode} {value}, {masked}"]


def _divide_each_lane(function: Function, division: Instruction) -> list[str]:
    """For `ext_vector_type`, so that later passes meet only scalar divisions. Metal's own vectors are structs."""
    value, divisor = division.operand(0), division.parts()[1]
    length, _, element = value.type[1:-1].partition(" x ")
    code, vector = [], "zeroinitializer"
    for lane in range(int(length)):
        name = function.fresh("lane")
        code.append(f"{name}.a = extractelement {value}, i32 {lane}")
        code.append(f"{name}.b = extractelement {value.type} {divisor}, i32 {lane}")
        scalar = Instruction(f"{name} = {division.opcode} {element} {name}.a, {name}.b")
        code += _guard_divisor(function, scalar) or [str(scalar)]
        filled = division.result if lane == int(length) - 1 else f"{name}.filled"
        code.append(f"{filled} = insertelement {value.type} {vector}, {element} {name}, i32 {lane}")
        vector = filled
    return code


def _guard_divisor(function: Function, division: Instruction) -> list[str] | None:
    """x / 0 is x, x % 0 is 0, and MIN / -1 wraps. The guard depends on the divisor alone, so it hoists."""
    value, divisor = division.operand(0), division.parts()[1]
    if divisor.lstrip("-").isdigit() and int(divisor) not in (0, -1):
        return None
    kind, name, is_signed = value.type, function.fresh("divisor"), division.opcode[0] == "s"
    quotient = f"{name}.quotient" if division.opcode == "sdiv" else division.result
    code = [
        f"{name}.moved = add {kind} {divisor}, {int(is_signed)}",
        f"{name}.bad = icmp ule {kind} {name}.moved, {int(is_signed)}",
        f"{name} = select i1 {name}.bad, {kind} 1, {kind} {divisor}",
        f"{quotient} = {division.opcode} {value}, {name}",
    ]
    if division.opcode == "sdiv":
        code += [
            f"{name}.negate = icmp eq {kind} {divisor}, -1",
            f"{name}.negated = sub {kind} 0, {quotient}",
            f"{division.result} = select i1 {name}.negate, {kind} {name}.negated, {kind} {quotient}",
        ]
    return code
