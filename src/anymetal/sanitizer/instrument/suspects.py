"""Marks values that are defined here and may differ on an Apple GPU, so that the checks can follow them.

A mark is a call that returns its operand. Where it depends on a condition, a `select` chooses between the marked
value and the plain one, so LLVM still folds constants and deletes the marks that cannot apply.
"""

import re
from typing import NamedTuple

from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.instruction import DIVISIONS, Instruction
from anymetal.compiler.ir.module import Module
from anymetal.compiler.ir.syntax import Operand
from anymetal.compiler.locations import AT
from anymetal.core.types import FLOATS

SCALARS = ("i1", "i8", "i16", "i32", "i64", "half", "bfloat", "float")
ZEROS = {"0.000000e+00", "0xH0000", "0xR0000"}
POINTERS = ("ptr", "ptr addrspace(1)", "ptr addrspace(3)")
REPORT = "@am.report"  # (whether to, reason), for a fault that needs no further effect
OPERANDS = "@am.operands"  # (whether they are out of range, reason, first, second)
FAST_MATH = "@__am_note_fast_math"
FAST_MATH_CALLS = ("tanh({})", "pow({}, {})", "atan2({}, {})")  # as elementary.h numbers them
_MARK = "@am.suspect."
_VECTOR_FUNCTION = re.compile(r"@_ZN[HK]?10__am_types")
_VECTOR_INDEXING = re.compile(r"@_ZNH10__am_types6vectorI\w+?A(\d+)_cLb\dEEix")
_LIBRARY_INDEXING = re.compile(r"@_ZNH\w+?EixI")
_FAST_FUNCTION = re.compile(r"@_ZN4__am9fast_math\d(sin|cos|tan)Ef")
_TANH = "@_ZN4__am4math4tanhEf"
_FLOAT_EXCHANGE = re.compile(r"@_ZN5metal37atomic_compare_exchange_weak_explicit\w*?6atomicIfE")
_NAN_TESTS = tuple(f"contract {predicate} " for predicate in ("une", "oeq", "oge", "ole"))
_LARGEST_FAST_ANGLE = 65536  # A float past this is up to 2^-8 from its angle, and the promised error is 2^-13.


class Reason(NamedTuple):
    kind: str  # a key of `Checks.severities`
    label: str  # what a thread does, for the message
    worst: str = ""  # what the value becomes in the worst case: "garbage", "opposite" or the same
    variable: str = ""


# Marks a result that an infinite operand leaves right, so that an overflow in half before it is no finding.
SATURATES = Reason("", "")


def is_users(function: Function) -> bool:
    return any(AT in instruction.metadata for instruction in function.instructions())


def has_users_arithmetic(function: Function) -> bool:
    """A vector's operators are in our library, though Apple's compiler treats them as the user's own code."""
    return bool(_VECTOR_FUNCTION.match(function.name)) or is_users(function)


def beside(instruction: Instruction, text: str) -> Instruction:
    added = Instruction(text)
    added.metadata = {AT: instruction.metadata[AT]} if AT in instruction.metadata else {}
    return added


def reference_arguments(instruction: Instruction) -> list[Operand]:
    if instruction.opcode != "call" or "dereferenceable" not in instruction.text:
        return []
    return [given for given in instruction.arguments() if "dereferenceable" in given.attributes]


def declare_marks(module: Module) -> None:
    for kind in SCALARS + POINTERS:
        module.add(f"declare {kind} {_mark_of(kind)}({kind}, i32) nounwind willreturn memory(none)")


def _mark_of(kind: str) -> str:
    return _MARK + re.sub(r"\W", "", kind)


class Suspects:
    def __init__(self, module: Module, assumes_no_nan: bool) -> None:
        self._module, self._assumes_no_nan = module, assumes_no_nan
        self._numbers: dict[Reason, int] = {}
        self.reasons: list[Reason] = []
        declare_marks(module)
        module.add(f"declare void {REPORT}(i1, i32)\ndeclare float @llvm.fabs.f32(float)")
        module.add(f"declare void {OPERANDS}(i32, i32, float, float)")

    def number(self, reason: Reason) -> int:
        if reason not in self._numbers:
            self._numbers[reason] = len(self.reasons)
            self.reasons.append(reason)
        return self._numbers[reason]

    def call(self, kind: str, value: str, reason: Reason) -> str:
        return f"call {kind} {_mark_of(kind)}({kind} {value}, i32 {self.number(reason)})"

    def mark(self, function: Function) -> None:
        """Runs before inlining."""
        is_own = has_users_arithmetic(function)
        if is_own:
            self._mark_divisions(function)
        if is_own or _LIBRARY_INDEXING.match(function.name):
            self._mark_indices(function)
        if self._assumes_no_nan and is_own:  # Apple's isnan() tests the bits, and so survives.
            self._mark_nan_tests(function)
        if fast := _FAST_FUNCTION.match(function.name):
            self._mark_angle(function, fast[1])
        if function.name.startswith(_TANH):
            self._mark_result(function, ["{0} = icmp eq i1 true, true"], SATURATES)
        if FAST_MATH in function.references():
            self._mark_range(function)
        if _FLOAT_EXCHANGE.match(function.name):
            function.rewrite(lambda found: self._exchange(function, found))

    def lower(self, function: Function) -> dict[str, Reason]:
        """Runs after LLVM's passes. Each mark becomes a `freeze`, which later analyses see through."""
        marked = {}
        for call in (found for found in function.instructions() if found.callee.startswith(_MARK)):
            value, reason = call.arguments()
            call.opcode, call.text = "freeze", f"{value.type} {value.value}"
            marked[call.result] = self.reasons[int(reason.value)]
        return marked

    def _if(self, name: str, is_suspect: str, kind: str, value: str, reason: Reason, stem: str) -> list[str]:
        return [
            f"{stem}.marked = {self.call(kind, value, reason)}",
            f"{name} = select i1 {is_suspect}, {kind} {stem}.marked, {kind} {value}",
        ]

    def _result_if(self, found: Instruction, stem: str, test: list[str], reason: Reason) -> list[Instruction]:
        """`test` defines `stem`, which says whether the result is suspect."""
        name, found.result = found.result, f"{stem}.plain"
        code = [*test, *self._if(name, stem, found.type, found.result, reason, stem)]
        return [found, *(beside(found, line) for line in code)]

    def _mark_divisions(self, function: Function) -> None:
        definitions = function.definitions()
        reason = Reason("division-by-zero", "divides an integer by zero, whose result Metal leaves open", "garbage")

        def change(found: Instruction) -> list[Instruction] | None:
            guard = definitions.get(found.parts()[1]) if found.opcode in DIVISIONS else None  # see harden.py
            if not guard or guard.opcode != "select" or found.type not in SCALARS:
                return None
            stem = function.fresh("zero")
            return self._result_if(found, stem, [f"{stem} = icmp eq {guard.operand(2)}, 0"], reason)

        function.rewrite(change)

    def _mark_indices(self, function: Function) -> None:
        """For an array inside another variable, whose own bounds the native checks do not know."""
        accessed, vector = _accessed_addresses(function), _VECTOR_INDEXING.match(function.name)
        kinds = {
            found.result: found.parts()[0] for found in function.blocks[0].instructions if found.opcode == "alloca"
        }
        kinds |= {
            name: self._module.globals[name].type for name in function.references() if name in self._module.globals
        }

        def change(step: Instruction) -> list[Instruction] | None:
            if step.opcode != "getelementptr" or step.result not in accessed:
                return None
            parts, base = step.parts(), step.operand(1).value
            kind, index, _ = step.operand(len(parts) - 1)
            if vector and len(parts) == 3:
                count, what = int(vector[1]), "lanes of a vector"
            elif len(parts) == 4 and parts[0][0] == "[" and kinds.get(base) != parts[0]:
                count, what = int(parts[0][1:].partition(" ")[0]), "elements of a row or a struct's member"
            else:
                return None
            # An array of one element stands for one of any length, as in SPIRV-Cross's output.
            if count <= 1 or kind != "i64" or (index.isdigit() and int(index) < count):
                return None
            stem, reason = function.fresh("past"), Reason("out-of-bounds:member", f"indexes outside the {count} {what}")
            code = [f"{stem} = icmp uge i64 {index}, {count}"]
            code += self._if(f"{stem}.index", stem, kind, index, reason, stem)
            step.text = ", ".join([*parts[:-1], f"i64 {stem}.index"])
            return [*(beside(step, line) for line in code), step]

        function.rewrite(change)

    def _mark_nan_tests(self, function: Function) -> None:
        """`x != x`, and `x - x != 0` or `x * 0 != 0`, which test for an infinity too."""
        definitions = function.definitions()

        def folds_to_zero(value: str) -> bool:
            if not (step := definitions.get(value)) or step.opcode not in ("fsub", "fmul"):
                return False
            operands = step.operand(0).value, step.parts()[1]
            first, second = (definitions[name].text if name in definitions else name for name in operands)
            return first == second if step.opcode == "fsub" else not ZEROS.isdisjoint(operands)

        def change(test: Instruction) -> list[Instruction] | None:
            # `contract` is missing under a pragma for safe math.
            if test.opcode != "fcmp" or not test.text.startswith(_NAN_TESTS):
                return None
            (kind, left, _), right = test.operand(0), test.parts()[1]
            if right in ZEROS and folds_to_zero(left):
                label, right = "tests `x - x` or `x * 0`, which fast math takes for 0; use isfinite()", left
            else:
                label = "compares NaN with NaN, which fast math assumes away; use isnan()"
            if kind not in FLOATS or left[0] != "%" or right[0] != "%":
                return None
            stem, reason = (
                function.fresh("nan"),
                Reason("fast-math:unsure", f"{label}, or compile with safe math", "opposite"),
            )
            code = [f"{stem}.{side} = fcmp uno {kind} {value}, {value}" for side, value in (("a", left), ("b", right))]
            return self._result_if(test, stem, [*code, f"{stem} = and i1 {stem}.a, {stem}.b"], reason)

        function.rewrite(change)

    def _mark_angle(self, function: Function, name: str) -> None:
        label = f"takes the fast {name} of an angle past {_LARGEST_FAST_ANGLE:,}, which is inexact; use precise::{name}"
        angle = function.parameters()[0].value
        test = [
            f"{{0}}.size = call float @llvm.fabs.f32(float {angle})",
            f"{{0}} = fcmp ogt float {{0}}.size, {_LARGEST_FAST_ANGLE}.0",
        ]
        self._mark_result(function, test, Reason("fast-math:unsure", label))

    def _mark_range(self, function: Function) -> None:
        """For a library function that notes whether its operands are outside the range of Apple's fast version."""
        note = next(found for found in function.instructions() if found.callee == FAST_MATH)
        is_outside, which, first, second = note.arguments()
        label = FAST_MATH_CALLS[int(which.value)]
        reason = Reason("fast-math" if label.startswith("tanh") else "fast-math:unsure", label)
        note.text = f"void {OPERANDS}({is_outside}, i32 {self.number(reason)}, {first}, {second})"
        self._mark_result(function, [f"{{0}} = icmp ne i32 {is_outside.value}, 0"], reason)

    def _mark_result(self, function: Function, test: list[str], reason: Reason) -> None:
        """`test` defines `{0}`, which says whether the float that the function returns is suspect."""

        def change(found: Instruction) -> list[str] | None:
            if found.opcode != "ret":
                return None
            stem = function.fresh("far")
            return [
                *(line.format(stem) for line in test),
                *self._if(f"{stem}.result", stem, "float", found.operand(0).value, reason, stem),
                f"ret float {stem}.result",
            ]

        function.rewrite(change)

    def _exchange(self, function: Function, found: Instruction) -> list[Instruction | str] | None:
        if found.opcode != "cmpxchg":
            return None
        label = "makes a float compare-exchange against NaN, which never succeeds on an Apple GPU; use atomic_uint"
        stem, reason = function.fresh("nan"), self.number(Reason("nan-exchange", label))
        return [
            f"{stem}.expected = bitcast {found.operand(1)} to float",
            f"{stem} = fcmp uno float {stem}.expected, 0.0",
            f"call void {REPORT}(i1 {stem}, i32 {reason})",
            found,
        ]


def _accessed_addresses(function: Function) -> set[str]:
    """Those that are read, written or bound to a reference. `&row[n]` may just mark where a row ends."""
    accessed: set[str] = set()
    for found in reversed(list(function.instructions())):
        accessed.update(pointer.value for pointer in (*found.pointers(), *reference_arguments(found)))
        if (
            found.opcode == "ret"
            and found.text != "void"
            and _LIBRARY_INDEXING.match(function.name)
            or found.result in accessed
            and found.opcode == "addrspacecast"
        ):
            accessed.add(found.operand(0).value)
        elif found.result in accessed and found.opcode == "getelementptr" and found.parts()[2].endswith(" 0"):
            accessed.add(found.operand(1).value)
    return accessed
