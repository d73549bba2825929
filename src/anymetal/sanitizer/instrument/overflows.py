"""Tracks how far each index is from what it would be if no integer overflowed or was narrowed.

Overflows that cancel, as in `i + uint(-1)`, leave no difference. A mask, a right shift or a remainder resets it, so a
hash function is not reported. Comparisons are checked too, but only for what a narrowing has changed, since code
compares wrapped 32-bit values on purpose.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from anymetal.compiler.ir import flow, layout, syntax
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.ir.module import Module
from anymetal.sanitizer.instrument.shortcuts import object_of
from anymetal.sanitizer.instrument.sites import MAX_SITES, Edits, Sites

_WIDTHS = {"i8": 8, "i16": 16, "i32": 32, "i64": 64}
_NARROWED = MAX_SITES
_ARITHMETIC = ("add", "sub", "mul", "shl")
_PASSING = ("sext", "zext", "freeze", "bitcast", "sdiv", "udiv", "phi", "select", "getelementptr")
_BIT_OPERATIONS = ("and", "or", "xor", "lshr", "ashr")


class _Overflow(NamedTuple):
    error: str = "0"  # i64: the true value, less the actual one read as signed; for a pointer, in bytes
    site: str = "0"  # i32, plus _NARROWED for a narrowing


def follow_overflows(module: Module, edits: Edits, sites: Sites, resource_count: int) -> dict[Instruction, str]:
    """Returns, for each comparison or switch that a narrowing may change, a value that is then the narrowing's site."""
    return _Follower(module, edits, sites).run(resource_count)


def _predicate_of(test: Instruction) -> str:
    return syntax.split_type(test.text)[0].split()[-1]


def _unless_it_agrees(emit: Callable[[str], str], test: Instruction, true_test: str, blamed: str) -> str:
    agrees = emit(f"icmp eq i1 {test.result}, {emit(true_test)}")
    return emit(f"select i1 {agrees}, i32 0, i32 {emit(f'and i32 {blamed}, {_NARROWED - 1}')}")


class _Follower:
    def __init__(self, module: Module, edits: Edits, sites: Sites) -> None:
        self._module, self._edits, self._sites, self._function = module, edits, sites, edits.function
        self._definitions = self._function.definitions()
        self._shifted = {
            found.operand(0).value for found in self._definitions.values() if found.opcode in ("lshr", "ashr")
        }
        self._overflows: dict[str, _Overflow] = defaultdict(_Overflow)
        self._counts: set[str] = set()

    def run(self, resource_count: int) -> dict[Instruction, str]:
        accesses = [found for found in self._function.instructions() if found.pointers()]
        inputs = defaultdict(list, {name: self._inputs(found) for name, found in self._definitions.items()})
        needed = flow.reachable(inputs, [pointer.value for access in accesses for pointer in access.pointers()])
        tests = [found for found in self._definitions.values() if self._is_users_test(found)]
        switches = [block.terminator for block in self._function.blocks if block.terminator.opcode == "switch"]
        self._counts = {
            name for name, found in self._definitions.items() if name not in needed and self._is_count(found)
        }
        inputs |= {name: self._inputs(self._definitions[name]) for name in self._counts}
        tested = [value for found in switches + tests for value in self._integers_in(found)]
        compared = flow.reachable(inputs, tested)

        def is_in_array(access: Instruction) -> bool:
            return object_of(access.operand(1).value, self._definitions, resource_count) > resource_count

        # Positions and counts that are kept in `short` often pass through an array. A buffer's are mostly data.
        stores = [found for found in accesses if found.opcode == "store" and found.operand(0).type == "i16"]
        if not any(map(self._is_short_load, needed)):
            is_compared = any(is_in_array(self._definitions[name]) for name in compared if self._is_short_load(name))
            stores = [*filter(is_in_array, stores)] if is_compared else []
        needed |= flow.reachable(inputs, [store.operand(0).value for store in stores])
        loads = {name for name in needed | compared if stores and self._is_short_load(name)}

        def reached(sources: Iterable[str], among: set[str]) -> set[str]:
            users = defaultdict(list, flow.reverse({name: inputs[name] for name in among}))
            return flow.reachable(users, [*sources, *(loads & among)])

        narrowed = reached(filter(self._narrows, compared), compared)
        followed = reached(filter(self._may_overflow, needed), needed) | narrowed

        blocks = {block.label: block for block in self._function.blocks}
        order = flow.postorder(flow.successors(self._function), self._function.blocks[0].label)[::-1]
        ordered = [found for label in order for found in blocks[label].instructions if found.result in followed]
        for phi in (found for found in ordered if found.opcode == "phi"):
            self._overflows[phi.result] = _Overflow(self._function.fresh("error"), self._function.fresh("site"))
        for found in (found for found in ordered if found.opcode != "phi"):
            self._overflows[found.result] = self._follow(found, self._edits.after[found])
        for phi in (found for found in ordered if found.opcode == "phi"):
            for part, kind in enumerate(("i64", "i32")):
                pairs = ", ".join(f"[ {self._overflows[value][part]}, {label} ]" for value, label in phi.incoming())
                self._edits.after[phi].append(f"{self._overflows[phi.result][part]} = phi {kind} {pairs}")

        for access in accesses:
            for pointer in (pointer for pointer in access.pointers() if pointer.value in followed):
                error, site = self._overflows[pointer.value]
                arguments = f"ptr {pointer.value}, i64 {error}, i32 {site}, i32 {self._sites.add(access)}"
                self._edits.before[access].append(f"call void @am.check_overflow({arguments})")
        for store in stores:
            code, (error, site) = self._edits.before[store], self._overflows[store.operand(0).value]
            bits = self._edits.emit(code, f"zext {store.operand(0)} to i64")
            code.append(
                f"call void @am_store_overflow(ptr {store.operand(1).value}, i64 {bits}, i64 {error}, i32 {site})"
            )
        changed = (found for found in switches + tests if not narrowed.isdisjoint(self._integers_in(found)))
        checks = {"icmp": self._compare, "fcmp": self._compare_as_floats, "switch": self._switch}
        return {found: checks[found.opcode](found) for found in changed}

    def _is_users_test(self, test: Instruction) -> bool:
        """The marks of suspects.py and the guards of harden.py have generated names."""
        is_test = test.opcode in ("icmp", "fcmp") and test.operand(0).type in (*_WIDTHS, "float")
        return is_test and not re.match(r"%am\d+\.(past|zero|divisor|nan|far)", test.result)

    def _integers_in(self, test: Instruction) -> list[str]:
        values = [test.operand(0).value, *test.parts()[1:2] * (test.opcode != "switch")]
        if test.opcode != "fcmp":
            return values
        return [found.operand(0).value for found in map(self._conversion, values) if found]

    def _conversion(self, value: str) -> Instruction | None:
        found = self._definitions.get(value)
        return found if found and found.opcode in ("sitofp", "uitofp") and found.operand(0).type in _WIDTHS else None

    def _narrows(self, name: str) -> bool:
        return self._may_overflow(name) and (
            (found := self._definitions[name]).opcode == "trunc" or found.type != "i32"
        )

    def _compare(self, test: Instruction) -> str:
        def emit(text: str) -> str:
            return self._edits.emit(self._edits.after[test], text)

        predicate, (kind, left, _), right = _predicate_of(test), test.operand(0), test.parts()[1]
        widening = "sext" if predicate[0] == "s" else "zext"
        true_values, blamed = [], "0"
        for value in (left, right):
            actual = value if kind == "i64" else emit(f"{widening} {kind} {value} to i64")
            if self._overflows[value].site != "0":
                true, is_changed = self._narrowed(emit, kind, value)
                if value == left and self._checks_both_ends(test):
                    is_changed = emit(f"and i1 {is_changed}, {emit(f'icmp sge i64 {true}, 0')}")
                actual = emit(f"select i1 {is_changed}, i64 {true}, i64 {actual}")
                blamed = emit(f"select i1 {is_changed}, i32 {self._overflows[value].site}, i32 {blamed}")
            true_values.append(actual)
        return _unless_it_agrees(emit, test, f"icmp {predicate} i64 {', '.join(true_values)}", blamed)

    def _compare_as_floats(self, test: Instruction) -> str:
        def emit(text: str) -> str:
            return self._edits.emit(self._edits.after[test], text)

        true_values, blamed = [], "0"
        for actual in (test.operand(0).value, test.parts()[1]):
            if (conversion := self._conversion(actual)) and self._overflows[conversion.operand(0).value].site != "0":
                kind, value, _ = conversion.operand(0)
                true, is_changed = self._narrowed(emit, kind, value)
                actual = emit(f"select i1 {is_changed}, float {emit(f'sitofp i64 {true} to float')}, float {actual}")
                blamed = emit(f"select i1 {is_changed}, i32 {self._overflows[value].site}, i32 {blamed}")
            true_values.append(actual)
        return _unless_it_agrees(emit, test, f"fcmp {_predicate_of(test)} float {', '.join(true_values)}", blamed)

    def _narrowed(self, emit: Callable[[str], str], kind: str, value: str) -> tuple[str, str]:
        """Its true value, and whether a narrowing has changed it."""
        error, site = self._overflows[value]
        signed = value if kind == "i64" else emit(f"sext {kind} {value} to i64")
        is_changed = emit(f"and i1 {emit(f'icmp ne i64 {error}, 0')}, {emit(f'icmp uge i32 {site}, {_NARROWED}')}")
        return emit(f"add i64 {signed}, {error}"), is_changed

    def _checks_both_ends(self, test: Instruction) -> bool:
        """As `ushort(x - 1) < width` does, in which a negative value is meant to become large."""
        widened = self._definitions.get(test.operand(0).value)
        is_bound = _predicate_of(test) not in ("eq", "ne") and test.parts()[1] != "0"
        return is_bound and bool(widened and widened.opcode == "zext") and not self._sites.is_in_library(test)

    def _switch(self, switch: Instruction) -> str:
        def emit(text: str) -> str:
            return self._edits.emit(self._edits.before[switch], text)

        (kind, value, _), is_case = switch.operand(0), "false"
        actual = value if kind == "i64" else emit(f"sext {kind} {value} to i64")
        true, is_changed = self._narrowed(emit, kind, value)
        for case in re.findall(rf"{kind} (-?\d+), label", switch.text.partition("[")[2]):
            for one in (actual, true):
                is_case = emit(f"or i1 {is_case}, {emit(f'icmp eq i64 {one}, {case}')}")
        own_site = emit(f"and i32 {self._overflows[value].site}, {_NARROWED - 1}")
        return emit(f"select i1 {emit(f'and i1 {is_changed}, {is_case}')}, i32 {own_site}, i32 0")

    def _is_short_load(self, name: str) -> bool:
        found = self._definitions.get(name)
        return found is not None and found.opcode == "load" and found.type == "i16"

    def _may_overflow(self, name: str) -> bool:
        found = self._definitions.get(name)
        if found is None or found.opcode not in (*_ARITHMETIC, "trunc") or found.type not in ("i8", "i16", "i32"):
            return False
        # The front ends promise nothing, so these flags are LLVM's proof from the operands' ranges.
        is_exact = found.text.startswith("nuw nsw" if found.opcode == "trunc" else ("nsw", "nuw nsw"))
        return not (is_exact or self._is_intended(found))

    def _inputs(self, found: Instruction) -> list[str]:
        if found.opcode not in (*_ARITHMETIC, *_PASSING, "trunc") or found.type not in (*_WIDTHS, "ptr"):
            return []
        if self._is_intended(found) or (found.opcode == "bitcast" and found.type != "ptr"):
            return []
        if found.opcode in ("sext", "zext", "trunc") and found.operand(0).type not in _WIDTHS:
            return []
        names = [name for name in found.uses() if name in self._definitions]
        if found.opcode == "select":
            return [name for name in names if name != found.operand(0).value]
        return [found.operand(0).value] if found.opcode in ("shl", "sdiv", "udiv") else names

    def _is_intended(self, found: Instruction) -> bool:
        """Whether the overflow is an idiom: extracting a field, arithmetic on bytes, or adding `ushort(-1)`."""
        if found.opcode in _ARITHMETIC:
            return found.type == "i8" and found.result not in self._counts and self._is_data(found, 6)
        if found.opcode != "trunc":
            return False
        source = self._definitions.get(found.operand(0).value)
        if self._is_hash(found):
            return True
        if found.result in self._counts:
            return False
        if found.operand(0).value in self._shifted or "extract" in found.result:
            return True
        if source is None or source.opcode in _BIT_OPERATIONS:
            return source is not None
        adds_negative = source.opcode == "add" and any(
            value.isdigit() and 0xFF00 <= int(value) <= 0xFFFF for value in (source.operand(0).value, source.parts()[1])
        )
        return self._is_data(source, 6) if found.type == "i8" else found.type == "i16" and adds_negative

    def _is_hash(self, found: Instruction, depth: int = 2) -> bool:
        """Whether it comes from a product with a large odd constant, as in a generator of random numbers."""
        factors = (found.operand(0).value, found.parts()[1]) if found.opcode == "mul" else ()
        if any(factor.lstrip("-").isdigit() and abs(int(factor)) > 1 << 20 and int(factor) % 2 for factor in factors):
            return True
        is_followed = depth and found.opcode in ("trunc", "add")
        sources = (self._definitions[name] for name in found.uses() if is_followed and name in self._definitions)
        return any(self._is_hash(source, depth - 1) for source in sources)

    def _is_count(self, found: Instruction) -> bool:
        """Whether it narrows a loaded number to a byte, or counts one down. In an address, that is unpacking."""
        if found.opcode == "add" and found.type == "i8" and found.parts()[1] == "-1":
            return True
        if found.opcode != "trunc" or found.type != "i8" or "extract" in found.result:
            return False
        source = self._definitions.get(value := found.operand(0).value)
        return value not in self._shifted and source is not None and not self._is_data(source, 6, only_bytes=True)

    def _is_data(self, found: Instruction, depth: int, only_bytes: bool = False) -> bool:
        if found.opcode in ("load", *_BIT_OPERATIONS):
            return not (only_bytes and found.opcode == "load" and found.type != "i8")
        sources = (self._definitions[name] for name in found.uses() if name in self._definitions)
        return depth > 0 and any(self._is_data(source, depth - 1, only_bytes) for source in sources)

    def _follow(self, found: Instruction, code: list[str]) -> _Overflow:
        def emit(text: str) -> str:
            return self._edits.emit(code, text)

        def signed(kind: str, value: str) -> str:
            return value if kind == "i64" else emit(f"sext {kind} {value} to i64")

        def true_value(kind: str, value: str) -> str:
            return emit(f"add i64 {signed(kind, value)}, {self._overflows[value].error}")

        def earlier(first: str, second: str) -> str:
            if "0" in (first, second):
                return second if first == "0" else first
            return emit(f"select i1 {emit(f'icmp eq i32 {first}, 0')}, i32 {second}, i32 {first}")

        opcode, kind = found.opcode, found.type
        if opcode == "load":
            bits = emit(f"zext i16 {found.result} to i64")
            pair = emit(f"call {{ i64, i64 }} @am_load_overflow(ptr {found.operand(1).value}, i64 {bits})")
            site = emit(f"extractvalue {{ i64, i64 }} {pair}, 1")
            return _Overflow(emit(f"extractvalue {{ i64, i64 }} {pair}, 0"), emit(f"trunc i64 {site} to i32"))
        if opcode == "select":
            condition, (yes, no) = found.operand(0), (self._overflows[found.operand(arm).value] for arm in (1, 2))
            error = emit(f"select {condition}, i64 {yes.error}, i64 {no.error}")
            return _Overflow(error, emit(f"select {condition}, i32 {yes.site}, i32 {no.site}"))
        if opcode == "getelementptr":
            error, site = self._overflows[found.operand(1).value]
            for index, stride in self._strides(found):
                if (own := self._overflows[index]).error != "0":
                    error, site = (
                        emit(f"add i64 {error}, {emit(f'mul i64 {own.error}, {stride}')}"),
                        earlier(site, own.site),
                    )
            return _Overflow(error, site)
        source, value, _ = found.operand(0)
        if opcode in ("freeze", "bitcast"):
            return self._overflows[value]

        site, true = self._overflows[value].site, true_value(source, value)
        is_exact = "false"  # whether the actual value is right, though it differs when read as signed
        if opcode in ("add", "sub", "mul"):
            other = found.parts()[1]
            site, true = (
                earlier(site, self._overflows[other].site),
                emit(f"{opcode} i64 {true}, {true_value(kind, other)}"),
            )
            if opcode == "sub":
                is_exact = emit(f"and i1 {emit(f'icmp eq i32 {site}, 0')}, {emit(f'icmp uge {kind} {value}, {other}')}")
            elif opcode == "add" and other == "-1" and _WIDTHS[kind] < 32:  # An unsigned count passes its top bit.
                is_exact = emit(f"icmp eq i32 {site}, 0")
        elif opcode == "shl":
            true = emit(f"shl i64 {true}, {signed(kind, found.parts()[1])}")
        elif opcode in ("sdiv", "udiv", "zext"):
            is_exact = emit(f"icmp eq i32 {site}, 0")
            if opcode != "zext":
                divisor = found.parts()[1]
                divisor = (
                    signed(kind, divisor)
                    if opcode == "sdiv" or kind == "i64"
                    else emit(f"zext {kind} {divisor} to i64")
                )
                true = emit(f"call i64 @am.divide(i64 {true}, i64 {divisor})")
        error = emit(f"select i1 {is_exact}, i64 0, i64 {emit(f'sub i64 {true}, {signed(kind, found.result)}')}")
        differs = emit(f"icmp ne i64 {error}, 0")
        if opcode == "trunc" and _WIDTHS[kind] < 32:  # It differs later, if it is read as unsigned.
            differs = emit(f"or i1 {differs}, {emit(f'icmp slt i64 {true}, 0')}")
        if self._may_overflow(found.result):
            label = f"{'narrowing to' if opcode == 'trunc' else 'a wrap in'} {_WIDTHS[kind]} bits"
            own_site = self._sites.add(found, label=label, kind="narrowing")
            site = earlier(site, str(own_site + _NARROWED * self._narrows(found.result)))
        return _Overflow(error, emit(f"select i1 {differs}, i32 {site}, i32 0"))

    def _strides(self, step: Instruction) -> list[tuple[str, int]]:
        return [(index, stride) for index, stride, element in layout.address_terms(self._module, step) if element]
