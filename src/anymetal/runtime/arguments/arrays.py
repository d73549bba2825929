"""Decides whether an array fits a pointer parameter."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anymetal.core.addresses import address_of
from anymetal.core.types import Array, Pointer, Scalar, Struct, Type, Vector, innermost, leaves
from anymetal.runtime.memory.buffer import Buffer

_BYTES = ("uint8", "int8")


def find_mismatch(kind: Pointer, array: Buffer | NDArray[Any], is_typed: bool = True) -> str | None:
    """Completes the sentence "the parameter is `kind`, but ...". Unless `is_typed`, the array is only bytes."""
    if (problem := _problem(kind, array, is_typed)) is None:
        return None
    what = "a buffer" if isinstance(array, Buffer) else "an array"
    return f"got {what}{f' of {array.dtype}{list(array.shape)}' * is_typed}{problem}"


def _problem(kind: Pointer, array: Buffer | NDArray[Any], is_typed: bool) -> str | None:
    pointee, dtype = kind.pointee, array.dtype
    if is_typed and (problem := _dtype_problem(pointee, dtype)):
        return problem
    if isinstance(array, np.ndarray) and not array.flags.c_contiguous:
        return f" that is not contiguous (strides {array.strides}); see numpy.ascontiguousarray"
    if not kind.is_const and not (array._writable if isinstance(array, Buffer) else array.flags.writeable):
        return " that is read-only"
    if array.nbytes < pointee.size and (kind.is_reference or array.nbytes):
        return f", which has {array.nbytes} bytes where one {pointee.name} has {pointee.size}"
    if is_typed and not kind.is_reference and (problem := _size_problem(pointee, array)) and dtype.name not in _BYTES:
        return problem
    address = array._address if isinstance(array, Buffer) else address_of(array)
    if array.nbytes and address % pointee.alignment:
        start = "offset" if isinstance(array, Buffer) and not is_typed else "address"
        return f" whose {start} is not aligned to {pointee.alignment} bytes"
    return None


def _dtype_problem(pointee: Type, dtype: np.dtype[Any]) -> str | None:
    element = innermost(pointee)
    if dtype.hasobject or not dtype.isnative:
        return ", which a device cannot read"
    if not element.size or (isinstance(pointee, Scalar) and pointee.dtype_name in _BYTES):
        return None
    if dtype.names and isinstance(element, Struct):
        return _layout_problem(element, dtype, "")
    # A pointer inside a struct is a Buffer's `address`.
    accepted = sorted({leaf.dtype_name if isinstance(leaf, Scalar) else "uint64" for leaf in leaves(element)})
    if dtype.name in accepted or (isinstance(element, Struct) and dtype.name in _BYTES):
        return None
    return f"; it takes {' or '.join(accepted)}{', bytes or a structured dtype' if isinstance(element, Struct) else ''}"


def _size_problem(pointee: Type, array: Buffer | NDArray[Any]) -> str | None:
    column = pointee.element if isinstance(pointee, Array) and not isinstance(pointee, Vector) else pointee
    is_padded = isinstance(column, Vector) and column.size > column.length * column.element.size
    if is_padded and len(array.shape) > 1 and array.shape[-1] == 3:
        return f"; a {column.name} takes the room of 4 elements, so add a fourth column"
    if pointee.size and array.nbytes % pointee.size:
        return f", whose {array.nbytes} bytes are no whole number of {pointee.name} ({pointee.size} bytes)"
    return None


def _layout_problem(kind: Struct, dtype: np.dtype[Any], path: str) -> str | None:
    if dtype.itemsize != kind.size:
        return f", whose {path or 'item '}size is {dtype.itemsize} bytes where {kind.name} has {kind.size}"
    by_offset = {field[1]: (name, field[0]) for name, field in (dtype.fields or {}).items()}
    declared = {field.name: field.offset for field in kind.fields}
    for field in () if kind.is_union else kind.fields:
        if field.bit_size:
            continue
        name, found = by_offset.get(field.offset, ("", None))
        if found is None or declared.get(name, field.offset) != field.offset:
            return f", which does not have the field '{path}{field.name}' at offset {field.offset}"
        element = innermost(field.type)
        if isinstance(element, Struct) and found.base.names:
            problem = _layout_problem(element, found.base, f"{path}{field.name}.")
        else:
            problem = _dtype_problem(element, found.base)
            if problem or not _covers(field.type, found):
                problem = f", whose field '{path}{name}' is {found} where the struct has {field.type.name}"
        if problem:
            return problem
    return None


def _covers(kind: Type, dtype: np.dtype[Any]) -> bool:
    """A float3 may be given with or without its padding."""
    return dtype.itemsize == kind.size or (isinstance(kind, Vector) and math.prod(dtype.shape) == kind.length)
