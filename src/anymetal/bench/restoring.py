"""Puts back what a kernel has changed, so that every timed launch sees the same inputs."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from anymetal.bench.stopwatch import Work
from anymetal.runtime.buffer import Buffer
from anymetal.runtime.texture import Texture

Arrays = dict[str, NDArray[Any]]
Resident = Mapping[str, Buffer | Texture]


def changed(before: Arrays, after: Arrays) -> list[str]:
    return [name for name in before if before[name].tobytes() != after[name].tobytes()]


def restorer(resident: Resident, before: Arrays, after: Arrays) -> Work:
    steps = [_step(resident[name], before[name]) for name in changed(before, after)]
    return lambda: [step() for step in steps]


def _step(resource: Buffer | Texture, original: NDArray[Any]) -> Work:
    if isinstance(resource, Texture):
        return lambda: resource.replace(original)
    copy = resource.device.buffer(original)
    return lambda: resource.copy_from(copy)
