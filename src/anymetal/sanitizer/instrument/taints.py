"""Carries a taint beside each value in a register. native/taints.h says what a taint is, and carries it in memory."""

import re
from collections import defaultdict

from anymetal.compiler.ir import flow
from anymetal.compiler.ir.function import Block
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.ir.module import Module
from anymetal.compiler.passes.simd import ranks
from anymetal.sanitizer.instrument import marks, sync_table, unset_locals
from anymetal.sanitizer.instrument.shortcuts import object_of
from anymetal.sanitizer.instrument.sites import Edits, Sites
from anymetal.sanitizer.instrument.suspects import Reason

STORED, BRANCHED_ON, ADDRESSED_BY, AT_ONCE = range(4)  # Sink in taints.h
FROM_HALF, FROM_OPERATION, FROM_LOCAL, FROM_FAST_MATH = (kind << 26 for kind in (1, 2, 3, 4))
CLEAN = "0"
_HALF_OVERFLOW = Reason("half-overflow", "makes a finite value that is too large for half, and so becomes infinite")
_KINDS = {unset_locals.KIND: FROM_LOCAL, _HALF_OVERFLOW.kind: FROM_HALF, "fast-math": FROM_FAST_MATH}
_HALF_ARITHMETIC = ("fadd", "fsub", "fmul", "fdiv", "fptrunc", "sitofp", "uitofp")
_FIELD = re.compile(r"\.(insert|extract)\.|^%bf\.")  # as SROA and Clang name the parts of an integer
_ONES = {"0xH3C00", "1.000000e+00"}
_MAX_BRANCH_BLOCKS = 32


class Taints:
    """Code goes to the end of `code`, which the caller sets for each instruction."""

    def __init__(
        self,
        module: Module,
        edits: Edits,
        sites: Sites,
        local_objects: set[int],
        resource_count: int,
        follows_halves: bool,
    ) -> None:
        self._module, self._edits, self._sites, self._function = module, edits, sites, edits.function
        self._of: dict[str, str] = defaultdict(lambda: CLEAN)  # as an i32
        self._bits: dict[str, dict[str, int]] = {}  # of an integer that is put together from fields, by taint
        self._whole: dict[str, str] = {}  # the same value's taint, without that of fields which are not set yet
        self._widened: set[str] = set()  # integers that are 0 or 1
        self._has_halves = follows_halves and any(map(_may_overflow_half, self._function.instructions()))
        self._prologue: list[str] = []
        self._thread = ""
        self._definitions, self._local_objects = self._function.definitions(), local_objects
        self._resource_count = resource_count
        self._written: dict[str, set[int]] = defaultdict(set)  # the local objects that a choice writes, by its join
        self._joins = self._find_choices()
        self._slots = {label: self._function.fresh("choice") for label in dict.fromkeys(self._joins.values())}
        self._phis = {phi: self._function.fresh("taint") for block in self._function.blocks for phi in block.phis()}
        self._of |= {phi.result: name for phi, name in self._phis.items()}
        self.code: list[str] = []

    def __getitem__(self, value: str) -> str:
        return self._of[value]

    def __setitem__(self, value: str, taint: str) -> None:
        self._of[value] = taint

    def of(self, *values: str) -> str:
        return self.combined(*(self._of[value] for value in values))

    def to_store(self, value: str) -> str:
        """Memory has no taints for single bits, so setting one bit-field counts as setting its neighbours."""
        return self._whole.get(value, self._of[value]) if value.startswith("%bf.") else self._of[value]

    def combined(self, *given: str) -> str:
        taints = [taint for taint in dict.fromkeys(given) if taint != CLEAN] or [CLEAN]
        while len(taints) > 1:
            taints.append(self._emit(f"call i32 @llvm.umax.i32(i32 {taints.pop()}, i32 {taints.pop()})"))
        return taints[0]

    def new(self, at: Instruction, reason: Reason) -> str:
        """The taint of a value that this thread makes here."""
        kind = _KINDS.get(reason.kind, FROM_OPERATION)
        return self._emit(f"or i32 {self._own_index()}, {kind | self.site_of(at, reason) << 10}")

    def site_of(self, at: Instruction, reason: Reason) -> int:
        return self._sites.add(at, label=reason.label, kind=reason.kind, variable=reason.variable)

    def from_site(self, site: str) -> str:
        """`site` is computed as the kernel runs, and 0 gives no taint."""
        source = self._emit(f"or i32 {self._emit(f'shl i32 {site}, 10')}, {self._own_index()}")
        taint, is_clean = self._emit(f"or i32 {source}, {FROM_OPERATION}"), self._emit(f"icmp eq i32 {site}, 0")
        return self._emit(f"select i1 {is_clean}, i32 0, i32 {taint}")

    def sink(self, at: Instruction, taint: str, sink: int) -> None:
        if taint != CLEAN:
            self.code.append(f"call void @am.check_taint(i32 {taint}, i32 {self._sites.add(at)}, i32 {sink})")

    def enter(self, block: Block) -> None:
        """The values that a branch has chosen get the taint of its condition."""
        if slot := self._slots.get(block.label):
            chosen_by = self._emit(f"load i32, ptr {slot}")
            self.code.append(f"store i32 0, ptr {slot}")
            for number in sorted(self._written[block.label]):
                self.code.append(f"call void @am.taint_variable(i32 {number}, i32 {chosen_by})")
            for phi in block.phis():
                name, self._phis[phi] = self._phis[phi], self._function.fresh("taint")
                self.code.append(f"{name} = call i32 @llvm.umax.i32(i32 {self._phis[phi]}, i32 {chosen_by})")

    def branch(self, branch: Instruction, own_taint: str) -> None:
        if (taint := self.combined(self._of[branch.condition], own_taint)) == CLEAN:
            return
        if slot := self._slots.get(self._joins.get(branch, "")):
            self.code.append(f"store i32 {self.combined(taint, self._emit(f'load i32, ptr {slot}'))}, ptr {slot}")
        elif not self._sites.is_in_library(branch):  # The library's caller may discard the result.
            self.sink(branch, taint, BRANCHED_ON)

    def follow(self, found: Instruction) -> None:
        """For an instruction that only computes its result."""
        opcode, result = found.opcode, found.result
        if opcode == "select" and found.operand(0).type == "i1":
            yes, no = (self._of[found.operand(arm).value] for arm in (1, 2))
            chosen = yes if yes == no else self._emit(f"select {found.operand(0)}, i32 {yes}, i32 {no}")
            self._of[result] = self.combined(chosen, self._of[found.operand(0).value])
        elif opcode in ("and", "or") and self._is_boolean(found):  # One clean operand may decide it.
            left, right, deciding = found.operand(0).value, found.parts()[1], int(opcode == "or")
            taint = self.of(left, right)
            for value in (left, right) if taint != CLEAN else ():
                clean = self._emit(f"icmp eq i32 {self._of[value]}, 0")
                decides = self._emit(f"and i1 {clean}, {self._emit(f'icmp eq {found.type} {value}, {deciding}')}")
                taint = self._emit(f"select i1 {decides}, i32 0, i32 {taint}")
            self._of[result] = taint
            self._widened.add(result)
        elif opcode == "zext" and found.operand(0).type == "i1":
            self._of[result] = self._of[found.operand(0).value]
            self._widened.add(result)
        elif not (_FIELD.search(result) and self._follow_fields(found)):
            self._of[result] = self.of(*found.uses())
            if self._has_halves:
                self._follow_halves(found)

    def finish(self) -> None:
        for phi, name in self._phis.items():
            taints = ((self._whole.get(value, self._of[value]), label) for value, label in phi.incoming())
            self._edits.after[phi].append(f"{name} = phi i32 {', '.join(f'[ {t}, {label} ]' for t, label in taints)}")
        for slot in self._slots.values():
            self._prologue += [f"{slot} = alloca i32", f"store i32 0, ptr {slot}"]
        self._edits.before[self._function.blocks[0].instructions[0]][:0] = self._prologue

    def _emit(self, text: str) -> str:
        return self._edits.emit(self.code, text)

    def _own_index(self) -> str:
        self._thread = self._thread or self._edits.emit(self._prologue, "call i32 @am_id(i32 7, i32 0)")
        return self._thread

    def _is_boolean(self, found: Instruction) -> bool:
        """For an `and` or an `or`. In `(a < b) & c`, C widens each `bool` first."""
        return found.type == "i1" or self._widened >= {found.operand(0).value, found.parts()[1]}

    def _follow_fields(self, found: Instruction) -> bool:
        """LLVM may keep a small vector in one integer, so writing a lane must replace the taint of its bits alone."""
        if found.opcode not in ("and", "or", "shl", "lshr", "zext", "trunc") or not found.type[1:].isdigit():
            return False
        (kind, value, _), everything = found.operand(0), (1 << int(found.type[1:])) - 1

        def fields(name: str) -> dict[str, int]:
            return self._bits.get(name, {self._of[name]: (1 << int(kind[1:])) - 1})

        bits, other = dict(fields(value)), "0" if found.opcode in ("zext", "trunc") else found.parts()[1]
        if found.opcode == "or":
            bits |= {taint: mask | bits.get(taint, 0) for taint, mask in fields(other).items()}
        elif not other.lstrip("-").isdigit():
            return False
        for taint, mask in bits.items() if found.opcode in ("and", "shl", "lshr") else ():
            number = int(other)
            bits[taint] = (
                mask & number if found.opcode == "and" else mask << number if found.opcode == "shl" else mask >> number
            )
        bits = {taint: mask & everything for taint, mask in bits.items() if mask & everything and taint != CLEAN}
        self._bits[found.result], self._of[found.result] = bits, self.combined(*bits)
        if bits and found.opcode in ("and", "or"):
            self._whole[found.result] = self._emit(f"call i32 @am.unless_local(i32 {self._of[found.result]})")
        return True

    def _follow_halves(self, found: Instruction) -> None:
        """An infinity that is compared or clamped acts as the large value would have."""
        result = found.result
        if self._of[result] != CLEAN and found.opcode == "fcmp":
            self._of[result] = self._emit(f"call i32 @am.unless_half(i32 {self._of[result]}, float 0.0)")
        elif self._of[result] != CLEAN and found.callee in ("@llvm.minnum.f32", "@llvm.maxnum.f32"):
            self.code = self._edits.after[found]
            self._of[result] = self._emit(f"call i32 @am.unless_half(i32 {self._of[result]}, float {result})")
        elif self._of[result] != CLEAN and self._is_logistic(found):
            divisor = self._emit(f"call i32 @am.unless_half(i32 {self._of[found.parts()[1]]}, float 0.0)")
            self._of[result] = self.combined(self._of[found.operand(0).value], divisor)
        elif _may_overflow_half(found):
            self.code = self._edits.after[found]
            if found.opcode == "call":
                operands = [self._emit(f"fpext half {given.value} to float") for given in found.arguments()]
            elif found.opcode == "fptrunc":
                operands = [found.operand(0).value] * (found.operand(0).type == "float")
            elif found.opcode in ("sitofp", "uitofp"):
                operands = []
            else:
                operands = [self._emit(f"fpext half {v} to float") for v in (found.operand(0).value, found.parts()[1])]
                operands += [self._emit(f"fdiv float 1.0, {operands[1]}")] if found.opcode == "fdiv" else []
            floats = ", ".join(f"float {value}" for value in [*operands, "0.0", "0.0", "0.0"][:3])
            taint = self._emit(
                f"call i32 @am.if_overflows(i32 {self.new(found, _HALF_OVERFLOW)}, half {result}, {floats})"
            )
            self._of[result] = self.combined(self._of[result], taint)

    def _is_logistic(self, found: Instruction) -> bool:
        """A division by `1 + e`, as in a sigmoid, which tends to the 0 that an infinite `e` gives."""
        divisor = self._definitions.get(found.parts()[1]) if found.opcode == "fdiv" else None
        is_sum = divisor and divisor.opcode == "fadd"
        return bool(divisor and is_sum and {divisor.operand(0).value, divisor.parts()[1]} & _ONES)

    def _find_choices(self) -> dict[Instruction, str]:
        """The user's branches that do nothing but choose values, each with the block where its arms join."""
        blocks, edges = {block.label: block for block in self._function.blocks}, flow.successors(self._function)
        after = flow.post_dominators(edges, self._function.blocks[0].label)
        acting = {label for label, block in blocks.items() if any(map(self._has_effect, block.instructions))}

        def only_chooses(start: str, join: str) -> bool:
            seen, pending = {join}, list(edges[start])
            while pending:
                if (label := pending.pop()) not in seen:
                    if label in acting or label == start or len(seen) > _MAX_BRANCH_BLOCKS:
                        return False
                    seen.add(label)
                    pending += edges[label]
            inside = (found for label in seen - {join} for found in blocks[label].instructions)
            self._written[join] |= set(map(self._local_written_by, inside)) - {0}
            return True

        return {
            block.terminator: after[label]
            for label, block in blocks.items()
            if block.terminator.condition and not self._sites.is_in_library(block.terminator)
            if after.get(label) in blocks and only_chooses(label, after[label])
        }

    def _local_written_by(self, found: Instruction) -> int:
        writes = found.opcode != "load" and found.pointers()
        number = object_of(writes[0].value, self._definitions, self._resource_count) if writes else 0
        return number if number in self._local_objects else 0

    def _has_effect(self, found: Instruction) -> bool:
        if found.pointers():
            return found.is_atomic or not (found.opcode == "load" or self._local_written_by(found))
        if found.callee == ranks.CONVERGE:
            return not sync_table.access_before(found)
        return found.callee in (ranks.BARRIER, marks.LOOP, marks.FENCE) or found.callee.startswith("%")


def _may_overflow_half(found: Instruction) -> bool:
    if found.opcode == "call":
        return found.callee in ("@llvm.fma.f16", "@llvm.fmuladd.f16")
    return found.opcode in _HALF_ARITHMETIC and found.type == "half"
