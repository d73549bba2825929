"""Marks what the checks need to know and inlining would lose. Runs on Clang's own output, function by function."""

import re

from anymetal.compiler.ir import flow
from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.ir.module import Module
from anymetal.compiler.locations import AT, LOOP_AT
from anymetal.compiler.passes.pointers import pointer_origins, space_of
from anymetal.core.types import FLOATS
from anymetal.sanitizer.instrument.casts import mark_casts
from anymetal.sanitizer.instrument.suspects import FAST_MATH, Suspects, beside, is_users
from anymetal.sanitizer.instrument.unset_locals import UnsetLocals

PIN, LOOP, RETURNING, RESULT = "@am.pin", "@am.loop", "@am.returning", "@am.result"
BARRIER_FLAGS, FENCE = "@__am_note_barrier", "@__am_note_fence"
ALL = (PIN, LOOP, RETURNING, RESULT, BARRIER_FLAGS, FENCE, FAST_MATH)
# Lanes converge before each access to shared memory, to run in lockstep. These tags replace the SIMD step's pointer.
ACCESS_STEPS = {
    f"inttoptr (i64 {number} to ptr)": access
    for number, access in enumerate([(space, writes) for space in ("device", "threadgroup") for writes in (0, 1)], 1)
}
_DECLARATIONS = f"""
declare void {PIN}(ptr)
declare void {LOOP}()
declare void {RETURNING}()
declare void {RESULT}(i32, float, float, float, float)
declare void {BARRIER_FLAGS}(i32)
declare void {FENCE}(i32, i32, i32)
declare void {FAST_MATH}(i32, i32, float, float)
declare i32 @__am_converge(ptr)
"""
_OPERATORS = {"fadd": "{} + {}", "fsub": "{} - {}", "fmul": "{} * {}", "fdiv": "{} / {}", "frem": "fmod({}, {})"}
MULTIPLY_ADDS = ("@llvm.fma.", "@llvm.fmuladd.")
MATH_FUNCTION = re.compile(r"@_ZN4__am(?:4math|9fast_math)(\d+)(\w+)")
_KEEP_IN_STEP = "4__am8matrices12keep_in_step"
_TEXTURE_FUNCTION = re.compile(r"@_ZN\w?4__am\d+(?:pixels|sampl)")


def mark(module: Module, finds_non_finite: bool, suspects: Suspects | None, unset: UnsetLocals | None) -> list[str]:
    """Returns how each operation that RESULT numbers is written, with `{}` for its operands."""
    for name in ALL:
        module.functions.pop(name, None)
    module.add(_DECLARATIONS)
    operations: list[str] = []
    for function in module.definitions():
        if is_users(function):
            pinned = _pin_arrays(function)
            if unset:
                unset.mark(function, pinned)
            if suspects:
                mark_casts(module, function, suspects)
            _mark_loops(function)
            if "@__am_barrier" in module.reachable([function.name]):
                _mark_returns_from_loops(function)
        _mark_accesses(function)
        if suspects and _KEEP_IN_STEP in function.name:  # A matrix's accesses have points of their own here.
            function.rewrite(lambda found: [] if found.callee == "@__am_converge" else None)
        # The library's own functions pass through infinities on their way to finite results.
        if finds_non_finite and not (MATH_FUNCTION.match(function.name) or _TEXTURE_FUNCTION.match(function.name)):
            _mark_results(function, operations)
        if suspects:
            suspects.mark(function)
    return operations


def _pin_arrays(function: Function) -> set[str]:
    """Keeps local arrays whole. LLVM would split them, and delete an access at a constant index past the end."""
    code = function.blocks[0].instructions
    variables = [instruction for instruction in code if instruction.opcode == "alloca"]
    arrays = [
        found for found in variables if re.match(r'\[|%"struct\.metal::array', found.text) and "." not in found.result
    ]
    code[len(variables) : len(variables)] = [Instruction(f"call void {PIN}(ptr {array.result})") for array in arrays]
    return {array.result for array in arrays}


def _mark_loops(function: Function) -> None:
    blocks = {block.label: block for block in function.blocks}
    for label in dict.fromkeys(source for source, _ in flow.back_edges(function)):
        branch = blocks[label].terminator
        turn = beside(branch, f"call void {LOOP}()")
        turn.metadata |= {AT: branch.metadata[LOOP_AT]} if LOOP_AT in branch.metadata else {}
        blocks[label].instructions.insert(-1, turn)


def _mark_returns_from_loops(function: Function) -> None:
    """Marks each `return` in a loop while blocks are in source order. Later it can look like a `break`."""
    order = {block.label: position for position, block in enumerate(function.blocks)}
    inside = {at for end, start in flow.back_edges(function) for at in range(order[start], order[end])}
    for block in (function.blocks[at] for at in inside):
        if block.terminator.opcode == "ret" or block.terminator.targets() == ["%return"]:
            block.instructions.insert(-1, Instruction(f"call void {RETURNING}()"))


def _mark_accesses(function: Function) -> None:
    if "addrspace(" not in str(function):
        return
    origins, steps = pointer_origins(function), {access: step for step, access in ACCESS_STEPS.items()}

    def change(instruction: Instruction) -> list[Instruction] | None:
        polls = instruction.is_atomic or instruction.is_volatile
        # The first pointer of anything but a load is written to.
        for position, pointer in enumerate(instruction.pointers()):
            writes = int(polls or (position == 0 and instruction.opcode != "load"))
            if step := steps.get((space_of(pointer, origins), writes)):
                converge = f"{function.fresh('lanes')} = call i32 @__am_converge(ptr {step})"
                return [beside(instruction, converge), instruction]
        return None

    function.rewrite(change)


def _mark_results(function: Function, operations: list[str]) -> None:
    def change(instruction: Instruction) -> list[Instruction] | None:
        if not instruction.result or instruction.opcode == "extractvalue" or instruction.type not in FLOATS:
            return None
        kind, opcode, callee = instruction.type, instruction.opcode, instruction.callee
        if opcode in _OPERATORS:
            form, operands = _OPERATORS[opcode], [instruction.operand(0)[:2], (kind, instruction.parts()[1])]
        elif opcode == "fptrunc" or (opcode in ("sitofp", "uitofp") and kind == "half"):
            form, operands = f"{kind}({{}})", [instruction.operand(0)[:2]]
        elif (named := MATH_FUNCTION.match(callee)) or callee.startswith(MULTIPLY_ADDS):
            operands = [argument[:2] for argument in instruction.arguments() if argument.type in FLOATS][:3]
            form = f"{named[2][: int(named[1])] if named else 'fma'}({', '.join(['{}'] * len(operands))})"
        else:
            return None
        if (form := f"{form} as a {kind}" if form[0] == "{" else form) not in operations:
            operations.append(form)
        code, widened = [], []
        for source, value in [*operands, *[("float", "0.0")] * (3 - len(operands)), (kind, instruction.result)]:
            cast = opcode if source[0] == "i" else {"float": "bitcast", "double": "fptrunc"}.get(source, "fpext")
            widened.append(function.fresh("float"))
            code.append(f"{widened[-1]} = {cast} {source} {value} to float")
        code.append(f"call void {RESULT}(i32 {operations.index(form)}, {', '.join(f'float {v}' for v in widened)})")
        return [instruction, *(beside(instruction, line) for line in code)]

    function.rewrite(change)
