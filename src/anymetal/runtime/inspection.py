"""A kernel's generated code, with no device and no launch."""

from collections.abc import Mapping

from anymetal import backends
from anymetal.compiler.unit import KernelCode, Unit
from anymetal.core.errors import UnsetConstants
from anymetal.core.launch import ArgumentLayout, Placement
from anymetal.core.reflection import EntryPoint
from anymetal.core.types import Pointer, round_up


def specialise_with_zeros(
    unit: Unit, entry: EntryPoint, constants: Mapping[str, bytes], on_nvidia: bool
) -> tuple[KernelCode, list[str]]:
    """Sets to zero each function constant that the kernel reads and that has no value, and names those."""
    constants, zeroed = dict(constants), []
    while True:
        try:
            return unit.specialise(entry, constants, on_nvidia), zeroed
        except UnsetConstants as error:
            for constant in unit.reflection.constants:
                if constant.symbol in error.symbols:
                    constants[constant.symbol] = bytes(constant.type.size)
                    zeroed.append(constant.name)


def resident_layout(entry: EntryPoint) -> ArgumentLayout:
    """The argument block of a launch that passes a Buffer for every pointer."""
    placements, end = [], 0
    for parameter in entry.resources:
        placements.append(Placement(end, 0 if isinstance(parameter.type, Pointer) else parameter.type.size))
        end += round_up(parameter.type.size, 16)
    return ArgumentLayout(tuple(placements), end)


def ptx(code: KernelCode) -> str:
    return backends.generate_ptx(code, resident_layout(code.entry))
