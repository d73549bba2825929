"""Replaces each variable with a pointer from the native checks, which carries its object number."""

import re
from typing import NamedTuple

from anymetal.compiler.ir import layout, syntax
from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.module import Module
from anymetal.compiler.locations import RENAMED_PREFIX, Declared, Located
from anymetal.compiler.passes import variables
from anymetal.sanitizer.instrument.shortcuts import OBJECT

UNNAMED_CONSTANT = "a constant"  # one of Clang's own, such as a string or a local's first value
TABLES = "am_tables"


class Variable(NamedTuple):
    """An array of the kernel's own. As objects, they are numbered after its parameters."""

    space: str  # threadgroup, private or table
    size: int
    declared: Declared


class Objects:
    def __init__(self, module: Module, located: Located, shared: set[str], first_number: int) -> None:
        self._module, self._declared, self._shared, self._first = module, located.variables, shared, first_number
        self._numbers: dict[str, int] = {}
        self._globals = set(module.globals)  # without those that the checks add
        self.variables: list[Variable] = []

    def number_those_of(self, function: Function) -> None:
        function.rewrite(
            lambda found: (
                [self._ask(found.result, self._add_local(found.result, found.parts()[0]))]
                if found.opcode == "alloca"
                else None
            )
        )
        used = [name for name in dict.fromkeys(function.references()) if name in self._module.globals]
        names = {name: function.fresh("variable") for name in used}
        variables.relocate(function, names, [self._ask(names[name], self._of_global(name)) for name in used])

    def extents(self) -> dict[int, tuple[str, int]]:
        return {number: (found.space, found.size) for number, found in enumerate(self.variables, self._first)}

    def finish(self) -> None:
        for name in self._globals - self._shared:
            self._of_global(name)  # One table may point to another.
        for name in self._shared:
            del self._module.globals[name]
        tables = "".join(f"ptr {name}, " for name in self._numbers if name not in self._shared)
        self._module.add(f"@{TABLES} = constant [{tables.count(',') + 1} x ptr] [{tables}ptr null], align 8")

    def _ask(self, name: str, number: int) -> str:
        return f"{name} = call ptr {OBJECT}(i32 {number})"

    def _add(self, space: str, kind: str, declared: Declared) -> int:
        self.variables.append(Variable(space, layout.size_and_alignment(self._module, kind)[0], declared))
        return self._first + len(self.variables) - 1

    def _add_local(self, name: str, kind: str) -> int:
        plain = syntax.decode_string(name) if '"' in name else name[1:]
        plain = plain.partition(".")[0].removeprefix(RENAMED_PREFIX)
        is_temporary = re.fullmatch(r"am\d+|agg|ref|retval|tmp|input|coerce|", plain)
        return self._add(
            "private", kind, Declared("a temporary" if is_temporary else plain, self._element_bytes(kind), [])
        )

    def _element_bytes(self, kind: str) -> int:
        """The element size of an array, of a vector, or of the array inside a struct such as `array<T, N>`."""
        while True:
            body = self._module.types.get(kind, kind)
            if body[0] == "[":
                kind = body[1:-1].partition(" x ")[2]
                if not self._module.types.get(kind, kind).startswith("["):
                    break
            elif body[0] == "{" and len({*layout.members(body)}) == 1:
                kind = layout.members(body)[0]
            else:
                break
        return layout.size_and_alignment(self._module, kind)[0]

    def _of_global(self, name: str) -> int:
        if name not in self._numbers:
            kind = self._module.globals[name].type
            declared = self._declared.get(name) or Declared(UNNAMED_CONSTANT, self._element_bytes(kind), [])
            self._numbers[name] = self._add("threadgroup" if name in self._shared else "table", kind, declared)
        return self._numbers[name]
