"""The changes to a kernel's arithmetic in a worst-case launch. native/worst_case.h has the rest."""

from anymetal.compiler.ir import syntax
from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.ir.module import Module
from anymetal.core.types import FLOATS
from anymetal.sanitizer.instrument.suspects import ZEROS, has_users_arithmetic

ATTRIBUTE = '"denormal-fp-math"="preserve-sign,preserve-sign"'  # or LLVM would test bits in place of comparing
_SUMS, _PRODUCTS = ("fadd", "fsub"), ("fmul", "fdiv")
_FLUSHED = {"float": "f32", "bfloat": "bf16"}
_BLEND = "8outlined5blend"


def mark(module: Module) -> None:
    """Runs before inlining, which would mix the user's arithmetic with that of our math functions."""
    module.add("declare float @llvm.rint.f32(float)")
    for function in module.definitions():
        if _BLEND in function.name:
            _round_filter_weight(function)
        for found in function.instructions() if has_users_arithmetic(function) else ():
            if found.opcode in _SUMS + _PRODUCTS and found.text.startswith("contract "):  # Safe math has no flag.
                found.text = f"reassoc {found.text}"


def _round_filter_weight(function: Function) -> None:
    """To 8 bits of fraction, as texture units do."""
    weight, rounded = function.parameters()[1].value, function.fresh("weight")
    for found in function.instructions():
        found.text = syntax.rename(found.text, {weight: rounded})
    code = function.blocks[0].instructions
    first = sum(found.opcode == "alloca" for found in code)
    code[first:first] = [
        Instruction(f"{rounded}.scaled = fmul float {weight}, 256.0"),
        Instruction(f"{rounded}.steps = call float @llvm.rint.f32(float {rounded}.scaled)"),
        Instruction(f"{rounded} = fdiv float {rounded}.steps, 256.0"),
    ]


def flush_before_tests(function: Function) -> None:
    """LLVM tests a float that was made from bits by those bits, which would leave a subnormal unequal to 0."""

    def change(test: Instruction) -> list[Instruction] | None:
        if test.opcode != "fcmp" or test.parts()[1] not in ZEROS:
            return None
        (kind, value, _), flushed = test.operand(0), function.fresh("flushed")
        if kind not in _FLUSHED or value[0] != "%":
            return None
        test.text = syntax.rename(test.text, {value: flushed})
        added = Instruction(f"{flushed} = call {kind} @llvm.canonicalize.{_FLUSHED[kind]}({kind} {value})")
        added.metadata = dict(test.metadata)
        return [added, test]

    function.rewrite(change)


def regroup(function: Function, assumes_no_nan: bool) -> None:
    """`(a + b) - c` becomes `a + (b - c)`, or just `b` where `c` is `a`. Products regroup likewise.

    With no NaN, `a - a` and `a * 0` are 0.
    """
    free = {
        found.result: (found.opcode, found.operand(0).value, found.parts()[1])
        for found in function.instructions()
        if found.text.startswith("reassoc ") and found.type in FLOATS
    }

    def change(found: Instruction) -> list[Instruction] | None:
        if found.result not in free:
            return None
        (opcode, left, right), kind = free[found.result], found.type
        code: list[str] = []

        def emit(text: str) -> str:
            code.append(f"{(name := function.fresh('regrouped'))} = {text}")
            return name

        def signed(value: str, is_negative: bool) -> str:
            return emit(f"fneg {kind} {value}") if is_negative else value

        is_zero = (opcode == "fsub" and left == right) or (opcode == "fmul" and not ZEROS.isdisjoint((left, right)))
        if assumes_no_nan and is_zero:
            code.append(f"{found.result} = freeze {kind} zeroinitializer")
        elif opcode in _PRODUCTS and left in free and free[left][0] == "fmul":
            _, a, b = free[left]
            code.append(f"{found.result} = fmul {kind} {a}, {emit(f'{opcode} {kind} {b}, {right}')}")
        elif opcode in _SUMS and (inner := next((v for v in (left, right) if free.get(v, " ")[0] in _SUMS), "")):
            is_subtracted, (inner_opcode, a, b) = opcode == "fsub" and inner != left, free[inner]
            a, b = signed(a, is_subtracted), signed(b, is_subtracted != (inner_opcode == "fsub"))
            c = signed(right, opcode == "fsub") if inner == left else left
            cancels = emit(f"fcmp oeq {kind} {a}, {signed(c, True)}")
            total = emit(f"fadd {kind} {a}, {emit(f'fadd {kind} {b}, {c}')}")
            code.append(f"{found.result} = select i1 {cancels}, {kind} {b}, {kind} {total}")
        else:
            return None
        added = list(map(Instruction, code))
        for instruction in added:
            instruction.metadata = dict(found.metadata)
        return added

    function.rewrite(change)
    for found in function.instructions():
        found.text = found.text.removeprefix("reassoc ")
