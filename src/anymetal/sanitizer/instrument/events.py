"""Turns a function's accesses, sync points and marks into calls of native/events.cpp."""

import re
from typing import NamedTuple

from anymetal.compiler.ir import flow, layout, syntax
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.ir.module import Module
from anymetal.compiler.passes import entry
from anymetal.compiler.passes.simd import inactive_lanes, ranks
from anymetal.sanitizer.checks import Variant
from anymetal.sanitizer.instrument import marks, sync_table
from anymetal.sanitizer.instrument.loops import Loops
from anymetal.sanitizer.instrument.products import OPERAND, PRODUCT, Batch
from anymetal.sanitizer.instrument.shortcuts import OBJECT, Shortcuts, object_number
from anymetal.sanitizer.instrument.sites import Edits, Flag, Sites, access_flags, accessed_value
from anymetal.sanitizer.instrument.suspects import FAST_MATH, FAST_MATH_CALLS, OPERANDS, REPORT, SATURATES, Reason
from anymetal.sanitizer.instrument.taints import ADDRESSED_BY, AT_ONCE, CLEAN, Taints
from anymetal.sanitizer.instrument.unset_locals import UNSET
from anymetal.sanitizer.instrument.updates import loads_before_stores

_HINTS = ("@llvm.lifetime.", "@llvm.experimental.noalias.", "@llvm.assume", marks.PIN)
_RENAMED = {
    entry.ID: "@am_id",
    marks.FENCE: "@am_fence",
    marks.RETURNING: "@am_returning",
}
_VALUE = "%am.value"  # what a store is about to write
_FLAGS, _NO_FLAGS = "%am.flags", "255"  # of the barrier that comes next, as in worker.h
_LANE_ID = "9"  # an Id of builtins.py
_LANE, _SIMD_GROUP = f"call i32 @am_id(i32 {_LANE_ID}, i32 0)", "call ptr @am_simd_group()"
_MATRIX = "[2 x [64 x i32]]"  # as in worker.h
_NEVER_COMPUTED = "-1"  # as in taints.h


class Marked(NamedTuple):
    """What the marks in a module stand for."""

    operations: list[str]  # by the number in a RESULT
    reasons: list[Reason]  # by the number in a REPORT or an UNSET
    suspects: dict[str, Reason]  # the function's own, by value
    narrowed: dict[Instruction, str]  # as `follow_overflows` returns it
    variables: dict[int, tuple[str, int]]  # the space and the size of each, by its object's number
    race_free: set[Instruction]  # reads of threadgroup memory
    optional_latches: set[Instruction]  # These only keep accesses in lockstep.
    batches: dict[Instruction, Batch]  # by their convergence points


class EventWriter:
    def __init__(
        self, module: Module, edits: Edits, sites: Sites, marked: Marked, resource_count: int, variant: Variant
    ) -> None:
        self._module, self._edits, self._sites, self._function = module, edits, sites, edits.function
        self._marked, self._resource_count, self._variant = marked, resource_count, variant
        own = {number for number, (space, _) in marked.variables.items() if space == "private"}
        self._taints = Taints(module, edits, sites, own, resource_count, follows_halves=not variant.finds_non_finite)
        self._loops = Loops(self._function)
        self._updates = loads_before_stores(self._function)
        self._shortcuts = Shortcuts(module, edits, self._loops, marked.variables, marked.race_free, resource_count)
        self._joins: dict[Instruction, int] = {}
        self._used = {name for found in self._function.instructions() for name in found.uses()}
        self._constants: dict[str, str] = {}
        self._largest_store = 8
        self._code: list[str] = []

    def write(self, joins: dict[Instruction, str]) -> None:
        blocks = {block.label: block for block in self._function.blocks}
        numbers = {label: number for number, label in enumerate(dict.fromkeys(joins.values()))}
        self._joins = {barrier: numbers[label] + 1 for barrier, label in joins.items()}
        for label, number in numbers.items():
            first = blocks[label].instructions[len(blocks[label].phis())]
            self._edits.before[first].insert(0, f"call void @am_join(i32 {number}, i32 {self._sites.add(first)})")

        for label in flow.postorder(flow.successors(self._function), self._function.blocks[0].label)[::-1]:
            for index, instruction in enumerate(blocks[label].instructions[len(blocks[label].phis()) :]):
                self._code = self._taints.code = self._edits.before[instruction]
                if not index:
                    self._taints.enter(blocks[label])
                if (replacement := self._replace(instruction)) is not None:
                    self._edits.instead[instruction] = replacement
        self._taints.finish()
        value = f"{_VALUE} = alloca [{self._largest_store} x i8], align 16"
        flags = [f"{_FLAGS} = alloca i32", f"store i32 {_NO_FLAGS}, ptr {_FLAGS}"]
        self._edits.before[self._function.blocks[0].instructions[0]][:0] = [value, *flags, *self._shortcuts.prologue]

    def _emit(self, text: str) -> str:
        return self._edits.emit(self._code, text)

    def _once(self, text: str) -> str:
        """For a value that is the same throughout a thread."""
        if text not in self._constants:
            self._constants[text] = self._edits.emit(self._shortcuts.prologue, text)
        return self._constants[text]

    def _take_flags(self) -> str:
        flags = self._emit(f"load i32, ptr {_FLAGS}")
        self._code.append(f"store i32 {_NO_FLAGS}, ptr {_FLAGS}")
        return flags

    def _second_of(self, pair: str, kind: str) -> str:
        return self._emit(f"trunc i64 {self._emit(f'extractvalue {{ {kind}, i64 }} {pair}, 1')} to i32")

    def _replace(self, found: Instruction) -> list[str] | None:
        opcode, result = found.opcode, found.result
        if found.pointers():
            return self._access(found)
        if opcode == "call" and (replacement := self._call(found)) is not None:
            return replacement
        if opcode == "fence":
            return []
        if opcode == "unreachable":
            return ["call void @am_before_trap()", "call void @llvm.trap()", "unreachable"]
        if result in self._marked.suspects:
            return self._suspect(found, self._marked.suspects[result])
        narrowing = self._marked.narrowed.get(found)
        if found.condition:
            self._taints.branch(found, self._taints.from_site(narrowing) if narrowing else CLEAN)
        elif result:
            self._taints.follow(found)
            if narrowing:
                self._taints.code = self._edits.after[found]
                self._taints[result] = self._taints.combined(self._taints[result], self._taints.from_site(narrowing))
        return self._without_object_numbers(found)

    def _suspect(self, mark: Instruction, reason: Reason) -> list[str]:
        kind, value, _ = mark.operand(0)
        if reason == SATURATES:
            self._taints[mark.result] = self._emit(f"call i32 @am.unless_half(i32 {self._taints[value]}, float 0.0)")
        else:
            self._taints[mark.result] = self._taints.combined(self._taints[value], self._taints.new(mark, reason))
        if self._variant.is_worst_case and reason.worst == "opposite":
            value = self._emit(f"xor i1 {value}, true")
        elif self._variant.is_worst_case and reason.worst == "garbage" and kind != "ptr":
            bits, value = 8 * layout.size_and_alignment(self._module, kind)[0], self._emit("call i64 @am_undefined()")
            value = value if bits == 64 else self._emit(f"trunc i64 {value} to i{bits}")
            return [f"{mark.result} = bitcast i{bits} {value} to {kind}"]
        return [f"{mark.result} = bitcast {kind} {value} to {kind}"]

    def _without_object_numbers(self, found: Instruction) -> list[str] | None:
        """Converts between pointers, which carry an object number, and the plain addresses that a kernel sees."""
        if found.opcode == "getelementptr":
            found.text = found.without_promises()
        elif found.opcode == "ptrtoint":
            address = self._emit(f"call i64 @am_address(ptr {found.operand(0).value})")
            return [f"{found.result} = {'bitcast' if found.type == 'i64' else 'trunc'} i64 {address} to {found.type}"]
        elif found.opcode == "inttoptr":
            return [f"{found.result} = call ptr @am_identify(ptr {self._emit(f'inttoptr {found.text}')})"]
        elif found.opcode == "icmp" and found.operand(0).type == "ptr":
            left, right = (
                self._emit(f"call i64 @am_address(ptr {v})") for v in (found.operand(0).value, found.parts()[1])
            )
            return [f"{found.result} = icmp {syntax.split_type(found.text)[0]} i64 {left}, {right}"]
        return None

    def _access(self, found: Instruction) -> list[str]:
        pointers, result, sites = [pointer.value for pointer in found.pointers()], found.result, self._sites
        passed_on = self._taints[pointers[0]]  # from a load's address to its value
        if found.opcode != "load" or found.is_atomic:
            self._taints.sink(found, self._taints.of(*pointers), ADDRESSED_BY)
        elif passed_on != CLEAN and not sites.is_in_library(found):
            passed_on = self._emit(f"call i32 @am.check_load(i32 {passed_on}, i32 {sites.add(found)})")
        if found.opcode == "call":
            (target, source, *_), count = found.arguments(), self._edits.length_of(self._code, found)
            writing = sites.add(found, 0, target.known_alignment, Flag.WRITES)
            if len(pointers) == 1:
                byte = self._emit(f"zext i8 {source.value} to i32")
                return [f"call void @am_fill(ptr {target.value}, i32 {byte}, i64 {count}, i32 {writing})"]
            reading = sites.add(found, 0, source.known_alignment, Flag.READS)
            return [
                f"call void @am_copy(ptr {target.value}, ptr {source.value}, i64 {count}, i32 {writing}, i32 {reading})"
            ]

        kind, value, _ = accessed_value(found)
        size, pointer = layout.size_and_alignment(self._module, kind)[0], pointers[0]
        flags = access_flags(found)
        if found.is_atomic:
            for flag, order in ((Flag.ACQUIRES, "acquire"), (Flag.RELEASES, "release")):
                flags |= flag if re.search(rf" ({order}|acq_rel|seq_cst)\b", found.text) else Flag(0)
            site = sites.add(found, size, size, flags, detail=int(result in self._used))
            taint = self._taints.of(*{*found.uses()} - {pointer})
            memory = self._emit(f"call ptr @am_atomic(ptr {pointer}, i32 {site}, i32 {taint})")
            found.text = found.text.replace(f"ptr {pointer}", f"ptr {memory}", 1)
            return [str(found)]
        site = sites.add(found, size, found.alignment, flags | (Flag.POLLS if found.is_volatile and result else 0))
        extent = f"i64 {size}, i64 {found.alignment}"
        if found.opcode == "store":
            self._largest_store = max(self._largest_store, size)
            stored = self._emit(f"call ptr @am_storable(ptr {value}, ptr {pointer})") if kind == "ptr" else value
            arguments = f"ptr {_VALUE}, i32 {self._taints.to_store(value)}"
            self._code.append(f"store {kind} {stored}, ptr {_VALUE}, align 1")
            call = f"call ptr @am_store(ptr {pointer}, i32 {site}, {extent}, {arguments})"
            memory = self._emit(self._shortcuts.store(found, site, size, arguments) or call)
            return [f"store {kind} {stored}, ptr {memory}, align 1"]
        check = "@am_load_to_update" if found in self._updates else "@am_load"
        call = f"call {{ ptr, i64 }} {check}(ptr {pointer}, i32 {site}, {extent})"
        call = f"call {{ ptr, i64 }} @am_poll(ptr {pointer}, i32 {site})" if found.is_volatile else call
        pair = self._emit(self._shortcuts.load(found, site, size, found in self._updates) or call)
        self._taints[result] = self._taints.combined(self._second_of(pair, "ptr"), passed_on)
        load = f"load {kind}, ptr {self._emit(f'extractvalue {{ ptr, i64 }} {pair}, 0')}, align 1"
        return [f"{result} = call ptr @am_identify(ptr {self._emit(load)})" if kind == "ptr" else f"{result} = {load}"]

    def _loop_site(self, turn: Instruction | None) -> int:
        return (
            self._sites.add(turn, detail=self._loop_site(self._loops.outer_turn(turn)), label="a loop") if turn else 0
        )

    def _call(self, call: Instruction) -> list[str] | None:
        callee, result, site = call.callee, call.result, self._sites.add
        values = [argument.value for argument in call.arguments()]
        if callee.startswith(_HINTS):
            return []
        if number := object_number(call, self._resource_count):
            return [f"{result} = call ptr {OBJECT}(i32 {number})"]
        if batch := self._marked.batches.get(call):
            return self._multiply(batch, values[0], site(call))
        if callee == OPERAND:
            return self._put_operand(*values)
        if callee == PRODUCT:
            at = self._element(self._once("call ptr @am_own_products()"), *map(int, values))
            self._taints[result] = self._emit(f"load i32, ptr {self._taint_of(at)}, align 4")
            return [f"{result} = load i32, ptr {at}, align 4"]
        if sync_table.access_before(call):
            return [f"call void @am.in_lockstep(ptr @am_await_lanes, i32 {values[0]}, i32 {site(call)})"]
        if call in self._marked.optional_latches:
            return [f"call void @am.in_lockstep(ptr @am_latch, i32 {values[0]}, i32 {site(call)})"]
        if callee == ranks.CONVERGE:
            step = values[1]
            number = site(call, detail=sync_table.operation_of(step), label="a SIMD operation")
            self._code.append(
                f"call void @am_converge(i32 {values[0]}, ptr {step}, i32 {number}, i32 {self._take_flags()})"
            )
            return [f"{result} = call i32 @am_active_lanes()"]
        if callee in (ranks.GET, inactive_lanes.SAVED):
            reader = f"@am.get(ptr {self._once(_SIMD_GROUP)}, " if callee == ranks.GET else "@am_saved_operand("
            pair = self._emit(f"call {{ i64, i64 }} {reader}i32 {values[0]}, i32 {values[1]}, i32 {site(call)})")
            self._taints[result] = self._second_of(pair, "i64")
            self._taints[result] = self._taints.of(result, values[1])
            return [f"{result} = trunc i64 {self._emit(f'extractvalue {{ i64, i64 }} {pair}, 0')} to i32"]
        if callee in (marks.RESULT, FAST_MATH):
            return self._check_number(call, values)
        if callee == marks.LOOP:
            return [f"call void @am.loop_turn(i32 {self._loop_site(call)})"]
        if callee == UNSET:
            extent = ", ".join(f"i64 {value}" for value in values[1:4])
            number = self._taints.site_of(call, self._marked.reasons[int(values[4])])
            return [f"call void @am_unset(ptr {values[0]}, {extent}, i32 {number})"]
        if callee == OPERANDS:
            number = self._taints.site_of(call, self._marked.reasons[int(values[1])])
            return [f"call void @am.keep_operands(i32 {values[0]}, i32 {number}, float {values[2]}, float {values[3]})"]
        if callee == REPORT:
            taint = self._taints.new(call, self._marked.reasons[int(values[1])])
            self._taints.sink(call, self._emit(f"select i1 {values[0]}, i32 {taint}, i32 0"), AT_ONCE)
            return []
        if callee == "@llvm.trap":
            return ["call void @am_before_trap()", str(call)]
        if callee == ranks.BARRIER:
            number = site(call, detail=self._joins.get(call, 0))
            return [f"call void @am_barrier(i32 {values[0]}, i32 {number}, i32 {self._take_flags()})"]
        if callee == marks.BARRIER_FLAGS:
            return [f"store i32 {values[0]}, ptr {_FLAGS}"]
        if callee == ranks.LATCH:
            return [f"call void @am_latch(i32 {values[0]}, i32 {site(call)})"]
        if callee == ranks.PUT:
            own = f"ptr {self._once(_SIMD_GROUP)}, i32 {self._once(_LANE)}"
            return [f"call void @am.put({own}, i32 {values[0]}, i32 {values[1]}, i32 {self._taints[values[1]]})"]
        if callee == entry.ID and values[0] == _LANE_ID:
            return [f"{result} = and i32 {self._once(_LANE)}, 31"]
        if callee == inactive_lanes.SAVE:
            taint = self._taints[values[1]] if values[2] == "true" else _NEVER_COMPUTED
            return [f"call void @am_save_operand(i32 {values[0]}, i32 {values[1]}, i32 {taint})"]
        if callee == entry.TEXTURE_FORMAT:
            return [f"{result} = call i32 @am_texture_format(i32 {1 + int(values[0])})"]
        if callee == ranks.UNIFORM:
            self._taints[result] = self._taints[values[0]]
            return [f"{result} = add i32 {values[0]}, 0"]
        if renamed := _RENAMED.get(callee):
            return [str(call).replace(callee, renamed)]
        for argument in (argument for argument in call.arguments() if "byval(" in argument.attributes):
            size = layout.size_and_alignment(
                self._module, syntax.split_type(argument.attributes.partition("byval(")[2])[1]
            )[0]
            number = site(call, size, 1, Flag.READS)
            pair = self._emit(f"call {{ ptr, i64 }} @am_load(ptr {argument.value}, i32 {number}, i64 {size}, i64 1)")
            memory = self._emit(f"extractvalue {{ ptr, i64 }} {pair}, 0")
            call.text = call.text.replace(str(argument), str(argument._replace(value=memory)))
        return None

    def _put_operand(self, number: str, *words: str) -> list[str]:
        for element, word in enumerate(words):
            at = self._element(self._once("call ptr @am_own_operands()"), int(number), element)
            self._code.append(f"store i32 {word}, ptr {at}, align 4")
            self._code.append(f"store i32 {self._taints[word]}, ptr {self._taint_of(at)}, align 4")
        return []

    def _multiply(self, batch: Batch, rank: str, site: int) -> list[str]:
        kind, initializer, _ = syntax.byte_array(batch.encoded())
        name = f"@am.batch.{batch.encoded().hex()}"
        self._module.add(f"{name} = private constant {kind} {initializer}, align 1")
        return [f"call void @am_multiply(i32 {rank}, ptr {name}, i32 {site})"]

    def _element(self, matrices: str, number: int, element: int) -> str:
        return self._emit(f"getelementptr {_MATRIX}, ptr {matrices}, i32 {number}, i32 0, i32 {element}")

    def _taint_of(self, element: str) -> str:
        return self._emit(f"getelementptr {_MATRIX}, ptr {element}, i32 0, i32 1")

    def _check_number(self, call: Instruction, values: list[str]) -> list[str]:
        if call.callee == marks.RESULT:
            label, operands = self._marked.operations[int(values[0])], values[1:4]
            is_bad = self._emit(f"call i32 @am.becomes_non_finite({', '.join(f'float {v}' for v in values[1:])})")
        else:
            label, operands, is_bad = FAST_MATH_CALLS[int(values[1])], [*values[2:], "0.0"], values[0]
        site = self._sites.add(call, detail=int(call.callee == FAST_MATH), label=label)
        floats = ", ".join(f"float {value}" for value in operands)
        return [f"call void @am.check_number(i32 {is_bad}, i32 {self._taints.of(*operands)}, i32 {site}, {floats})"]
