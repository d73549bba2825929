"""The devices behind one small interface. Private: use the names that `anymetal` exports."""

import importlib

from anymetal.backends.interface import Backend

KINDS = ("cuda", "cpu")  # in the order that "auto" prefers


def count_devices(kind: str) -> int:
    """Raises DeviceError, with the reason, where the kind has none."""
    count: int = importlib.import_module(f"{__name__}.{kind}.backend").count_devices()
    return count


def open_device(kind: str, index: int) -> Backend:
    backend: Backend = importlib.import_module(f"{__name__}.{kind}.backend").open_device(index)
    return backend
