"""Repeats a launch that has been checked before, at the cost of one dict lookup and one `struct.pack`."""

import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any

from anymetal.core.launch import ArgumentLayout
from anymetal.core.reflection import Parameter
from anymetal.core.types import Pointer, Scalar
from anymetal.runtime.buffer import Buffer
from anymetal.runtime.values import STRUCT_CODES

# From a call's arguments to its block. It gives None unless they are like those that were checked.
Packer = Callable[[tuple[Any, ...]], bytes | None]


def make_packer(
    parameters: Sequence[Parameter], layout: ArgumentLayout, positional: Sequence[Any], named: dict[str, Any]
) -> Packer | None:
    """None unless every argument is a Buffer or a number whose only remaining check is `struct`'s own."""
    given = [*(parameter.name for parameter in parameters[: len(positional)]), *named]
    arguments = [*positional, *named.values()]
    formats, order, end = "<", [], 0
    for parameter, placement in zip(parameters, layout.placements, strict=True):
        if parameter.name not in given:
            continue
        order.append(given.index(parameter.name))
        value, kind = arguments[order[-1]], parameter.type
        if type(kind) is not Pointer or parameter.gate:
            return None
        if type(value) is Buffer:
            code = "Q"
        elif type(value) in (int, float, bool) and placement.inline_size and isinstance(kind.pointee, Scalar):
            code = STRUCT_CODES.get(kind.pointee.base, "")
        else:
            return None
        if not code or (code == "?" and type(value) is not bool):
            return None
        formats += f"{placement.offset - end}x{code}"
        end = placement.offset + struct.calcsize("<" + code)
    if sorted(order) != list(range(len(arguments))):
        return None
    pack = struct.Struct(f"{formats}{layout.size - end}x").pack
    expected = [value._signature if type(value) is Buffer else type(value) for value in arguments]
    return _packer_factory(tuple(type(value) is Buffer for value in arguments), tuple(order))(pack, *expected)


@functools.lru_cache(maxsize=256)
def _packer_factory(is_buffer: tuple[bool, ...], order: tuple[int, ...]) -> Callable[..., Packer]:
    """Generated as `dataclasses` does it, since a loop over the arguments would be a fifth of a launch's cost."""
    numbers = range(len(is_buffer))
    tests = [
        f"type(a{i}) is Buffer and a{i}._signature == e{i}" if is_buffer[i] else f"type(a{i}) is e{i}" for i in numbers
    ]
    source = f"""
def factory(pack, {"".join(f"e{i}, " for i in numbers)}):
    def packer(arguments):
        try:
            [{", ".join(f"a{i}" for i in numbers)}] = arguments
            if {" and ".join(tests) or True}:
                return pack({", ".join(f"a{i}._address" if is_buffer[i] else f"a{i}" for i in order)})
        except (ValueError, OverflowError, error):
            pass
    return packer"""
    scope: dict[str, Any] = {"Buffer": Buffer, "error": struct.error}
    exec(source, scope)
    factory: Callable[..., Packer] = scope["factory"]
    return factory
