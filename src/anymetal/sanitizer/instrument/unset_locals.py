"""Marks each local variable as having no value at its declaration, where Clang has filled it with zeros."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from anymetal.compiler.ir import flow, layout
from anymetal.compiler.ir.debug import DECLARES
from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.ir.module import Module
from anymetal.compiler.locations import AT, Located
from anymetal.compiler.passes.harden import RETURN_VALUE
from anymetal.sanitizer.instrument.suspects import POINTERS, SCALARS, Reason, Suspects, beside

UNSET = "@am.unset"  # (address, bytes, stride, count, reason)
KIND = "uninitialized:local"
_MAX_ZEROED_BYTES = 512  # Clang leaves a larger variable alone.
_MAX_SCALARS_IN_REGISTERS = 32
_MAX_RUNS = 32
_BYTES = re.compile(r"i8|\[\d+ x i8\]")


class _Run(NamedTuple):
    """Scalars of one type, one after another."""

    offset: int
    kind: str
    length: int


class UnsetLocals:
    def __init__(self, module: Module, located: Located, suspects: Suspects) -> None:
        self._module, self._locals, self._suspects = module, located.locals, suspects
        module.add(f"declare void {UNSET}(ptr, i64, i64, i64, i32)")
        # Clang writes padding as bytes. A member of bytes is told apart by the code that selects it.
        self._members = {
            (parts[0], parts[3])
            for function in module.definitions()
            for found in function.instructions()
            if found.opcode == "getelementptr" and len(parts := found.parts()) == 4
        }

    def mark(self, function: Function, pinned: set[str]) -> None:
        """`pinned` are the variables that stay in memory."""
        entry = function.blocks[0].instructions
        kinds = {found.result: found.parts()[0] for found in entry if found.opcode == "alloca"}
        at_entry: list[Instruction] = []

        def change(found: Instruction) -> list[Instruction] | None:
            if DECLARES not in found.metadata:
                return None
            address = found.result or found.pointers()[0].value
            if address not in kinds:
                return None
            name, position = self._locals[int(found.metadata[DECLARES][1:])]
            label = f"uses '{name}', which is declared here, before anything writes it"
            reason, kind = Reason(KIND, label, "garbage", name), kinds[address]
            if found.opcode == "alloca" and self._size(kind) <= _MAX_ZEROED_BYTES:
                return None
            code = list(map(Instruction, self._unset(function, address, kind, address in pinned, reason)))
            for added in code:
                added.metadata = {AT: f"!{position}"}
            if found.opcode == "alloca":
                at_entry.extend(code)
                return None
            return [found, *code]

        function.rewrite(change)
        entry = function.blocks[0].instructions
        start = next((at + 1 for at, found in enumerate(entry) if RETURN_VALUE in found.uses()), len(kinds))
        entry[start:start] = at_entry
        if any(found.result == RETURN_VALUE and DECLARES not in found.metadata for found in entry):
            self._mark_missing_returns(function, kinds[RETURN_VALUE])

    def _mark_missing_returns(self, function: Function, kind: str) -> None:
        """Unsets the result on each way to the function's end that passes no `return`."""
        if not (last := next((block for block in function.blocks if block.terminator.opcode == "ret"), None)):
            return
        uses = {
            block.label: [
                found for found in block.instructions if AT in found.metadata and RETURN_VALUE in found.uses()
            ]
            for block in function.blocks
        }
        if not uses[last.label] or uses[last.label][0].opcode != "load":
            return
        reason = Reason(KIND, "uses the result of a function that ends here with no `return`", "garbage")

        def code() -> list[Instruction]:
            return [beside(last.terminator, line) for line in self._unset(function, RETURN_VALUE, kind, False, reason)]

        edges = flow.successors(function)
        after_return = flow.reachable(edges, (label for label in edges if uses[label] and label != last.label))
        if last.label not in after_return:
            at = last.instructions.index(uses[last.label][0])
            last.instructions[at:at] = code()
            return
        for block in [b for b in function.blocks if last.label in edges[b.label] and b.label not in after_return]:
            between = flow.split_edge(function, block, last, [])
            between.instructions[:0], between.source_position = code(), last.source_position
            function.blocks.insert(function.blocks.index(last), between)

    def reason_of(self, call: Instruction) -> Reason:
        return self._suspects.reasons[int(call.arguments()[4].value)]

    def in_registers(self, function: Function, address: str, kind: str, reason: Reason) -> Iterator[str]:
        """Marks each scalar, for a variable that LLVM will split."""
        for offset, scalar, length in self._runs(kind, 0):
            for index in range(length):
                name = function.fresh("unset")
                yield f"{name}.at = getelementptr i8, ptr {address}, i64 {offset + index * self._size(scalar)}"
                yield f"{name} = {self._suspects.call(scalar, 'zeroinitializer', reason)}"
                yield f"store {scalar} {name}, ptr {name}.at, align 1"

    def _unset(self, function: Function, address: str, kind: str, is_pinned: bool, reason: Reason) -> Iterator[str]:
        element, count = self._flattened(kind)
        stride, runs = self._size(element), []
        for run in self._runs(element, 0):
            runs.append(run)
            if len(runs) > _MAX_RUNS * _MAX_SCALARS_IN_REGISTERS:
                return
        if not is_pinned and count * sum(run.length for run in runs) <= _MAX_SCALARS_IN_REGISTERS:
            yield from self.in_registers(function, address, kind, reason)
            return
        spans: list[list[int]] = []
        for offset, scalar, length in runs:
            if not spans or spans[-1][1] != offset:
                spans.append([offset, offset])
            spans[-1][1] += length * self._size(scalar)
        if spans == [[0, stride]]:
            spans, count = [[0, stride * count]], 1
        for start, end in spans[:_MAX_RUNS]:
            yield f"{(name := function.fresh('unset'))} = getelementptr i8, ptr {address}, i64 {start}"
            extent = f"i64 {end - start}, i64 {stride}, i64 {count}"
            yield f"call void {UNSET}(ptr {name}, {extent}, i32 {self._suspects.number(reason)})"

    def _size(self, kind: str) -> int:
        return layout.size_and_alignment(self._module, kind)[0]

    def _flattened(self, kind: str) -> tuple[str, int]:
        count = 1
        while kind[0] == "[":
            length, _, kind = kind[1:-1].partition(" x ")
            count *= int(length)
        return kind, count

    def _runs(self, kind: str, offset: int) -> Iterator[_Run]:
        """Leaves out padding and Clang's own vectors."""
        element, count = self._flattened(kind)
        body = self._module.types.get(element, element)
        if element in SCALARS + POINTERS:
            yield _Run(offset, element, count)
        elif body.startswith(("{", "<{")) and self._size(element):
            own = [
                run
                for index, member in enumerate(layout.members(body))
                if not _BYTES.fullmatch(member) or "::lanes" in element or (element, f"i32 {index}") in self._members
                for run in self._runs(member, layout.member_offset(self._module, body, index))
            ]
            for start in range(offset, offset + count * self._size(element), self._size(element)) if own else ():
                yield from (run._replace(offset=start + run.offset) for run in own)
