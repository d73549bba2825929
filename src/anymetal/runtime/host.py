"""Between NumPy arrays and raw addresses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def address_of(array: NDArray[Any]) -> int:
    return int(array.ctypes.data)


class _Memory:
    def __init__(self, interface: dict[str, Any], owner: object) -> None:
        self.__array_interface__ = interface
        self._owner = owner


def array_at(
    address: int, shape: tuple[int, ...], dtype: np.dtype[Any], owner: object, writable: bool = True
) -> NDArray[Any]:
    """A contiguous array over memory that `owner` keeps alive."""
    interface = {"version": 3, "shape": shape, "typestr": f"|V{dtype.itemsize}", "data": (address or 256, not writable)}
    return np.asarray(_Memory(interface, owner)).view(dtype)
