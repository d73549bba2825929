"""The benchmarks' own kernels."""

import functools
from pathlib import Path

from anymetal.runtime import library
from anymetal.runtime.device import Device
from anymetal.runtime.kernel import Kernel


def kernel(device: Device, file: str, name: str) -> Kernel:
    return _library(device, file)[name]


@functools.lru_cache(maxsize=8)
def _library(device: Device, file: str) -> library.Library:
    return library.load(Path(__file__).with_name(f"{file}.metal"), device, check=False)
