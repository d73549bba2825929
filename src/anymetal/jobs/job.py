"""One launch with its inputs, and running it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anymetal.compiler.options import Options
from anymetal.core.errors import InputError, LaunchError, suggest
from anymetal.core.reflection import Parameter
from anymetal.core.types import VOID, Pointer
from anymetal.jobs import inputs
from anymetal.jobs.document import parse_json
from anymetal.runtime import values
from anymetal.runtime.buffer import Buffer
from anymetal.runtime.device import Device
from anymetal.runtime.kernel import Kernel
from anymetal.runtime.library import Library, read_unit

Notify = Callable[[str], None]


@dataclass
class Argument:
    name: str  # in the results; empty to take the parameter's
    target: str | int | tuple[str, int]  # a parameter's name, a position, or a kind and a slot
    value: Any  # an array, inputs.Generated, or a value that a kernel call takes


@dataclass
class Job:
    source: Path
    function: str
    options: Options
    arguments: list[Argument] = field(default_factory=list)
    grid: dict[str, Any] = field(default_factory=dict)  # the launch keywords
    constants: dict[str, Any] = field(default_factory=dict)
    saves: dict[str, Path] = field(default_factory=dict)
    timeout: float | None = None
    seed: int = 0


@dataclass
class Outcome:
    function: str
    device: Device
    seconds: float  # on the device's clock
    arrays: dict[str, NDArray[Any]]


def parse_value(text: str, locate: Callable[[str], Path] = Path) -> Any:
    """A `.npy` file, a generator, or JSON."""
    if text.lower().endswith(".npy"):
        return inputs.load_array(locate(text))
    for number in (lambda word: int(word, 0), float):
        try:
            return number(text)
        except ValueError:
            continue
    if text[:1] in "[{" or text.lower() in ("true", "false"):
        return parse_json(text if text[:1] in "[{" else text.lower(), f"'{text[:30]}'")
    return parse_json(f"[{text}]", f"'{text[:30]}'") if "," in text and ":" not in text else inputs.Generated.parse(text)


def run(job: Job, device: Device, notify: Notify) -> Outcome:
    library = Library(read_unit(job.source, job.options), device)
    kernel = library.kernel(job.function, numbered(job.constants)).options(timeout=job.timeout)
    positional, bindings, resident = _bind(job, kernel, notify)
    for name in job.saves.keys() - resident.keys():
        raise InputError(f"there is no array '{name}' to save{suggest(name, resident)}")
    grid = dict(job.grid)
    if isinstance(grid.get("threadgroup_memory"), dict):
        grid["threadgroup_memory"] = numbered(grid["threadgroup_memory"])
    launch = kernel._bound(positional, bindings, grid)
    start = device.event()
    launch()
    seconds = device.event().seconds_since(start)
    arrays = {name: buffer.numpy() for name, buffer in resident.items()}
    for name, path in job.saves.items():
        inputs.save_array(path, arrays[name])
    return Outcome(kernel.name, device, seconds, arrays)


def numbered(table: dict[str, Any]) -> dict[str | int, Any]:
    """JSON and command lines spell an index as text."""
    return {int(key) if str(key).isdecimal() else key: value for key, value in table.items()}


def _bind(job: Job, kernel: Kernel, notify: Notify) -> tuple[list[Any], dict[Any, Any], dict[str, Buffer]]:
    resources, rng = kernel._entry.resources, np.random.default_rng(job.seed)
    positional, bindings, resident = [], {}, {}
    for argument in job.arguments:
        target = argument.target
        parameter = next((p for at, p in enumerate(resources) if target in (at, p.name, (p.kind, p.slot))), None)
        name = argument.name or (parameter.name if parameter else str(target))
        value = _materialise(argument.value, parameter, kernel.device, rng)
        if isinstance(value, Buffer):
            resident[name] = value
        if isinstance(target, int):
            positional.append(value)
        elif target in bindings:
            raise LaunchError(f"'{name}' was given twice")
        elif parameter or isinstance(target, str):
            bindings[target] = value
        else:
            notify(f"'{name}' is not used: {kernel.name} has no {target[0]}({target[1]})")
    return positional, bindings, resident


def _materialise(value: Any, parameter: Parameter | None, device: Device, rng: np.random.Generator) -> Any:
    kind = parameter.type if parameter else VOID
    dtype, lanes = inputs.elements_of(kind.pointee if isinstance(kind, Pointer) else VOID)
    if isinstance(value, inputs.Generated):
        value = value.make(dtype, lanes, rng)
    elif isinstance(value, list) and parameter and isinstance(kind, Pointer) and not kind.is_const:
        packed = b"".join(values.pack(kind.pointee, item, f"{parameter.name}[{at}]") for at, item in enumerate(value))
        value = np.frombuffer(packed, dtype)
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype.kind == "V" and not value.dtype.names and value.dtype.itemsize == dtype.itemsize:
        value = value.view(dtype)  # A .npy file stores bfloat16 as plain bytes.
    return device.buffer(value)
