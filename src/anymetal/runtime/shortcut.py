"""Repeats a launch that has been checked before, at the cost of one dict lookup and one `struct.pack`."""

import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any

from anymetal.core.launch import ArgumentLayout
from anymetal.core.reflection import Parameter
from anymetal.core.types import Pointer, Scalar
from anymetal.runtime.buffer import Buffer
from anymetal.runtime.values import FORMATS

# From each argument, as a buffer's address or a number, to the argument block.
Packer = Callable[..., bytes]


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
        if not isinstance(kind, Pointer) or parameter.gate:
            return None
        if type(value) is Buffer:
            code = "Q"
        elif type(value) in (int, float, bool) and placement.inline_size and isinstance(kind.pointee, Scalar):
            code = FORMATS.get(kind.pointee.base, "")
        else:
            return None
        if not code or (code == "?" and type(value) is not bool):
            return None
        formats += f"{placement.offset - end}x{code}"
        end = placement.offset + struct.calcsize("<" + code)
    if sorted(order) != list(range(len(arguments))):
        return None
    pack = struct.Struct(f"{formats}{layout.size - end}x").pack
    if order == sorted(order):
        return pack
    reorder = operator.itemgetter(*order)
    return lambda *words: pack(*reorder(words))
