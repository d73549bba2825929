"""Takes tests such as `if (i < n)` out of the loop over threads.

A row of threads is cut wherever such a test changes its answer, so that within each run the answer
is fixed. LLVM then makes a loop for each answer, with no masked loads and stores, and deletes the
loop of the threads that have nothing to do.
"""

from dataclasses import dataclass

from anymetal.backends.cpu.regions import BEFORE_THREADS, LENGTH, STEP
from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.instruction import BINARY, CASTS, DIVISIONS, Instruction
from anymetal.compiler.passes.arguments import BLOCK

_MAX_GUARDS, _MAX_DEPTH = 6, 40
_SAFE = (BINARY | CASTS | {"icmp", "select", "freeze", "getelementptr"}) - DIVISIONS


@dataclass(frozen=True)
class _Value:
    first: str  # its value in the run's first thread
    counts: bool = False  # it goes up by one from thread to thread; otherwise it is the same in all
    limits: tuple[tuple[str, str], ...] = ()  # it does so only up to each of these (type, last step)


def hoist_guards(region: Function) -> None:
    """The region's variables must be in registers."""
    row = next((block for block in region.blocks if block.label == BEFORE_THREADS[-1]), None)
    if row is None:
        return
    analysis = _Analysis(region)
    guards: dict[str, _Value] = {}
    for comparison in analysis.branch_comparisons():
        if len(guards) < _MAX_GUARDS and (guard := analysis.guard(comparison)):
            guards[comparison.result] = guard
    if not guards:
        return
    length = next(instruction for instruction in row.instructions if instruction.result == LENGTH)
    length.result = f"{LENGTH}.whole"
    last = analysis.emit(f"zext i32 {analysis.emit(f'sub i32 {length.result}, 1')} to i64")
    for kind, limit in dict.fromkeys(limit for guard in guards.values() for limit in guard.limits):
        wide = limit if kind == "i64" else analysis.emit(f"zext {kind} {limit} to i64")
        last = analysis.emit(f"call i64 @llvm.umin.i64(i64 {last}, i64 {wide})")
    cut = f"{LENGTH} = add nuw nsw i32 {analysis.emit(f'trunc nuw nsw i64 {last} to i32')}, 1"
    row.instructions[-1:-1] = [*analysis.code, Instruction(cut)]
    region.replace_values({name: guard.first for name, guard in guards.items()})


class _Analysis:
    """Emits, for the start of a run, whatever it learns; LLVM removes what no guard needs."""

    def __init__(self, region: Function) -> None:
        self._region = region
        inside = [block for block in region.blocks if block.label not in BEFORE_THREADS]
        self._definitions = {found.result: found for block in inside for found in block.instructions if found.result}
        self._conditions = [block.terminator.condition for block in inside]
        self._values: dict[str, _Value | None] = {STEP: _Value("0", counts=True), LENGTH: None}
        self.code: list[Instruction] = []

    def emit(self, text: str) -> str:
        self.code.append(Instruction(f"{self._region.fresh('guard')} = {text}"))
        return self.code[-1].result

    def branch_comparisons(self) -> list[Instruction]:
        found, pending, seen = [], self._conditions[::-1], set()
        while pending:
            instruction = self._definitions.get(name := pending.pop())
            if instruction and name not in seen and instruction.type == "i1":
                seen.add(name)
                if instruction.opcode == "icmp":
                    found.append(instruction)
                elif instruction.opcode in ("and", "or", "xor", "select", "freeze"):
                    pending += instruction.uses()
        return found

    def guard(self, comparison: Instruction) -> _Value | None:
        kind, predicate = comparison.operand(0).type, comparison.text.removeprefix("samesign ").split()[0]
        left, right = self._value(comparison.operand(0).value), self._value(comparison.parts()[1])
        if not left or not right or left.counts == right.counts or kind == "i128":
            return None
        counter, bound = (left, right) if left.counts else (right, left)
        changes_on_arrival = predicate[1:] in (("lt", "ge") if left.counts else ("gt", "le"))
        limits = [*counter.limits, self._until_wrap(kind, counter, signed=predicate[0] == "s")]
        distance = self.emit(f"sub {kind} {bound.first}, {counter.first}")
        if changes_on_arrival or predicate in ("eq", "ne"):
            limits.append((kind, self.emit(f"sub {kind} {distance}, 1")))
        if not changes_on_arrival:
            limits.append((kind, distance))
        return _Value(self.emit(f"icmp {predicate} {kind} {left.first}, {right.first}"), limits=tuple(limits))

    def _until_wrap(self, kind: str, counter: _Value, signed: bool) -> tuple[str, str]:
        return kind, self.emit(f"sub {kind} {2 ** (int(kind[1:]) - 1) - 1 if signed else -1}, {counter.first}")

    def _value(self, name: str, depth: int = 0) -> _Value | None:
        if name not in self._values:
            if name not in self._definitions:
                return _Value(name)
            self._values[name] = None
            if depth < _MAX_DEPTH:
                self._values[name] = self._derive(self._definitions[name], depth + 1)
        return self._values[name]

    def _derive(self, instruction: Instruction, depth: int) -> _Value | None:
        opcode = instruction.opcode
        if opcode == "phi":
            sources = {value for value, _ in instruction.incoming()}
            return self._value(sources.pop(), depth) if len(sources) == 1 else None
        if opcode not in _SAFE and not (opcode == "load" and self._is_argument(instruction.operand(1).value)):
            return None
        operands = {}
        for name in instruction.uses():
            if (value := self._value(name, depth)) is None:
                return None
            operands[name] = value
        counters = [name for name in instruction.uses() if operands[name].counts]
        kind = instruction.operand(0).type if opcode != "load" else ""
        limits = operands[counters[0]].limits if counters else ()
        text = instruction.renamed({name: value.first for name, value in operands.items()}).without_promises()
        first = self.emit(f"{opcode} {text}")
        if not counters:
            return _Value(first)
        mask = instruction.parts()[-1]
        if len(counters) > 1:
            return None
        if opcode in ("zext", "sext"):
            return _Value(first, True, (*limits, self._until_wrap(kind, operands[counters[0]], opcode == "sext")))
        if (
            opcode == "and"
            and mask.lstrip("-").isdigit()
            and int(mask) & (int(mask) + 1) == 0
            and int(mask) not in range(31)
        ):
            return _Value(first, True, (*limits, (kind, self.emit(f"sub {kind} {mask}, {first}"))))
        is_sum = opcode == "add" or (opcode == "sub" and instruction.operand(0).value in counters)
        return (
            _Value(first, True, limits)
            if is_sum or (opcode == "trunc" and instruction.type in ("i16", "i32"))
            else None
        )

    def _is_argument(self, address: str) -> bool:
        """A fixed place in the argument block, which is safe to read anywhere."""
        while (step := self._definitions.get(address)) and step.opcode == "getelementptr" and len(step.uses()) == 1:
            address = step.operand(1).value
        return address == BLOCK
