"""What a source file declares: entry points, their parameters, and function constants."""

import dataclasses
import json
from dataclasses import dataclass
from typing import Any

from anymetal.core import types
from anymetal.core.types import Type


@dataclass(frozen=True)
class Parameter:
    """One input of a kernel. A struct passed by value yields one for each member."""

    name: str
    kind: str  # buffer, threadgroup, texture, sampler or builtin
    type: Type
    slot: int | None = None  # None also where a function constant supplies it
    builtin: str | None = None
    gate: str | None = None  # the condition of its [[function_constant]]
    argument: int = 0  # the position of the function's argument that holds it,
    offset: int = 0  # and its place in there


@dataclass(frozen=True)
class EntryPoint:
    name: str
    symbol: str
    file: str
    line: int
    parameters: tuple[Parameter, ...]
    max_threads: int | None = None
    required_group_size: tuple[int, ...] | None = None
    refusal: str | None = None

    @property
    def place(self) -> str:
        """A kernel from a .metallib has no line."""
        return f"{self.file}:{self.line}" if self.line else self.file

    @property
    def resources(self) -> tuple[Parameter, ...]:
        """The parameters that a caller binds."""
        return tuple(p for p in self.parameters if p.kind not in ("builtin", "threadgroup"))


@dataclass(frozen=True)
class FunctionConstant:
    name: str
    symbol: str
    index: int
    type: Type


@dataclass(frozen=True)
class GlobalInput:
    """A built-in input declared at program scope."""

    symbol: str
    builtin: str
    type: Type


@dataclass(frozen=True)
class Reflection:
    entry_points: tuple[EntryPoint, ...]
    constants: tuple[FunctionConstant, ...]
    global_inputs: tuple[GlobalInput, ...]

    def to_json(self) -> str:
        """A table of records that refer to earlier rows, so that a shared struct is stored once."""
        rows: list[Any] = []
        seen: dict[int, int] = {}

        def encode(value: Any) -> Any:
            if isinstance(value, tuple):
                return [encode(item) for item in value]
            if not dataclasses.is_dataclass(value):
                return value
            if id(value) not in seen:
                rows.append([type(value).__name__, *(encode(item) for item in vars(value).values())])
                seen[id(value)] = len(rows) - 1
            return {"row": seen[id(value)]}

        encode(self)
        return json.dumps(rows)

    @staticmethod
    def from_json(text: str | bytes) -> "Reflection":
        built: list[Any] = []

        def decode(value: Any) -> Any:
            if isinstance(value, list):
                return tuple(decode(item) for item in value)
            return built[value["row"]] if isinstance(value, dict) else value

        for name, *values in json.loads(text):
            built.append(_RECORDS[name](*map(decode, values)))
        reflection: Reflection = built[-1]
        return reflection


_RECORDS: dict[str, Any] = {
    name: record for name, record in {**vars(types), **globals()}.items() if dataclasses.is_dataclass(record)
}
