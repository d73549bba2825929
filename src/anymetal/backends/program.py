"""A source as one device has built it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from anymetal.compiler.options import Options
from anymetal.compiler.unit import Code, Unit
from anymetal.core.errors import UnreadableSource
from anymetal.core.reflection import EntryPoint, FunctionConstant

Constants = Mapping[str, bytes]  # the bytes of each function constant that is set, by symbol


@dataclass(frozen=True)
class Source:
    file: str
    text: str | None  # None for a .metallib
    options: Options

    def unit(self) -> Unit:
        if self.text is None:
            raise UnreadableSource(f"{self.file}: a .metallib runs only on a Mac's GPU; give its .metal source")
        return Unit(self.text, self.file, self.options)


class Program(ABC):
    source: Source

    @property
    @abstractmethod
    def names(self) -> Sequence[str]: ...

    @property
    @abstractmethod
    def constants(self) -> Sequence[FunctionConstant]: ...

    @abstractmethod
    def entry(self, name: str, constants: Constants) -> EntryPoint: ...

    @abstractmethod
    def code(self, entry: EntryPoint, constants: Constants) -> Code:
        """What `Stream.launcher` takes."""


class ClangProgram(Program):
    """Built by our own compiler."""

    def __init__(self, source: Source, target: int) -> None:
        self.source, self.unit, self._target = source, source.unit(), target
        self._entries = {entry.name: entry for entry in self.unit.reflection.entry_points}

    @property
    def names(self) -> Sequence[str]:
        return list(self._entries)

    @property
    def constants(self) -> Sequence[FunctionConstant]:
        return self.unit.reflection.constants

    def entry(self, name: str, constants: Constants) -> EntryPoint:
        return self._entries[name]

    def code(self, entry: EntryPoint, constants: Constants) -> Code:
        return self.unit.specialise(entry, constants, self._target)
