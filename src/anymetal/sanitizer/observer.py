"""How the profiler and the debugger watch a launch that the sanitizer's executor runs."""

from pathlib import Path
from typing import Any

from anymetal.compiler.ir.module import Module
from anymetal.compiler.locations import Located
from anymetal.compiler.unit import Unit
from anymetal.core.reflection import EntryPoint
from anymetal.sanitizer.instrument.sites import Edits, Sites


class Observer:
    """Adds its own calls to one kernel. This base class adds none, which gives a plain checked launch."""

    native_source = Path(__file__).with_name("native") / "events.cpp"  # A subclass's source must #include it.
    wants_findings = True  # If not, the code is left without the marks that only findings need.

    @property
    def adds_nothing(self) -> bool:
        """If so, the launch may use all cores, and its code may skip or merge steps that give no finding."""
        return type(self) is Observer

    def settings(self) -> object:
        """Whatever changes the code that it adds, for the cache key."""
        return None

    def located(self, unit: Unit, kernel: EntryPoint) -> Located:
        return unit.located(kernel)

    def mark(self, module: Module, located: Located) -> None:
        """May add marks to the front end's output, before anything is inlined."""

    def write(self, module: Module, edits: Edits, sites: Sites) -> None:
        """May add calls to each function that is left after inlining, before the checks add theirs."""

    def notes(self) -> Any:
        """What it learnt of the kernel, as JSON values. They are cached with the code."""
