"""Views a buffer by its Metal type, so that a struct's floats compare as floats and padding does not count."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from anymetal.core.types import Array, Scalar, Struct, Type, Vector, numpy_dtype
from anymetal.jobs.snapshot import bytes_of


def typed(array: NDArray[Any], pointee: Type) -> NDArray[Any]:
    if array.dtype.names or not pointee.size or array.nbytes % pointee.size:
        return array
    if isinstance(pointee, Vector) and _is_padded(pointee):
        return array.reshape(-1, 4)[:, :3]
    return bytes_of(array).view(_dtype(pointee)) if isinstance(pointee, Struct) else array


def _is_padded(kind: Type) -> bool:
    return isinstance(kind, Vector) and kind.size > kind.length * kind.element.size


def _dtype(kind: Type) -> np.dtype[Any]:
    if isinstance(kind, Scalar):
        return numpy_dtype(kind.dtype_name)
    if isinstance(kind, Array):
        element = _dtype(kind.element)
        if _is_padded(kind.element):
            element = np.dtype({"names": ["xyz"], "formats": [element], "itemsize": kind.element.size})
        return np.dtype((element.base, (kind.length, *element.shape)))
    if isinstance(kind, Struct) and not kind.is_union and not any(field.bit_size for field in kind.fields):
        fields = [field for field in kind.fields if field.type.size]
        if fields and len({field.name for field in fields}) == len(fields):
            return np.dtype(
                {
                    "names": [field.name for field in fields],
                    "formats": [_dtype(field.type) for field in fields],
                    "offsets": [field.offset for field in fields],
                    "itemsize": kind.size,
                }
            )
    return np.dtype(f"V{kind.size}")
