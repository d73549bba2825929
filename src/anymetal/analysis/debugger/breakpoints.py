"""Breakpoints, and the table by which the kernel tests them itself."""

import ctypes
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from anymetal.analysis.debugger import expressions, operators, terms
from anymetal.analysis.debugger.control import ANY_THREAD, BreakpointRow
from anymetal.analysis.debugger.errors import CommandError
from anymetal.analysis.debugger.execution import Execution
from anymetal.analysis.debugger.scopes import Scope
from anymetal.analysis.debugger.terms import Term


@dataclass
class Breakpoint:
    number: int
    points: list[int]
    thread: int | None
    condition: str
    is_temporary: bool
    tests: dict[int, Term] = field(default_factory=dict)  # the condition, by point
    hits: int = 0
    is_enabled: bool = True

    def compile(self, execution: Execution) -> None:
        """A name may mean something else in each instance of a template, and nothing in some."""
        errors = []
        for point in self.points if self.condition else ():
            try:
                scope = Scope(execution, execution.symbols.points[point], None)
                self.tests[point] = operators.truth(expressions.parse(self.condition, scope))
                terms.lay_out(self.tests[point])
            except CommandError as error:
                self.tests.pop(point, None)
                errors.append(error)
        if errors and not self.tests:
            raise errors[0]
        self.points = list(self.tests) or self.points


def install(breakpoints: Iterable[Breakpoint], execution: Execution) -> object:
    """Returns the memory that must be kept while the kernel runs."""
    rows: dict[int, list[BreakpointRow]] = defaultdict(list)
    kept: list[object] = []
    for one in (one for one in breakpoints if one.is_enabled):
        for point in one.points:
            kept.append(test := terms.lay_out(one.tests[point]) if one.condition else None)
            thread = ANY_THREAD if one.thread is None else one.thread
            rows[point].append(BreakpointRow(one.number, thread, ctypes.addressof(test) if test else 0))
    table = (ctypes.c_uint64 * len(execution.symbols.points))()
    for point, own in rows.items():
        kept.append(array := (BreakpointRow * (len(own) + 1))(*own))
        table[point] = ctypes.addressof(array)
    execution.control.breakpoints = ctypes.addressof(table)
    return table, kept
