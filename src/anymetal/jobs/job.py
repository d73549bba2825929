"""One launch with its inputs, and running it."""

import contextlib
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anymetal.compiler.options import Options
from anymetal.core.errors import Finding, InputError, KernelWarning, LaunchError, suggest
from anymetal.jobs import inputs
from anymetal.jobs.document import parse_json
from anymetal.jobs.materialise import materialise
from anymetal.runtime.buffer import Buffer
from anymetal.runtime.device import Device
from anymetal.runtime.kernel import Kernel
from anymetal.runtime.library import build, read_source
from anymetal.runtime.texture import Texture
from anymetal.sanitizer.checks import Checks

Notify = Callable[[str], None]


@dataclass
class Argument:
    name: str  # in the results; empty to take the parameter's
    target: str | int | tuple[str, int]  # a parameter's name, a position, or a kind and a slot
    value: Any  # an array, inputs.Generated, inputs.Picture, or a value that a kernel call takes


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
    checks: Checks | None = None


@dataclass
class Outcome:
    function: str
    device: Device
    seconds: float  # on the device's clock
    arrays: dict[str, NDArray[Any]]  # buffers, and the first level of textures
    findings: list[Finding] = field(default_factory=list)  # a checked launch's warnings; errors raise KernelFault


def parse_value(text: str, locate: Callable[[str], Path] = Path) -> Any:
    """A `.npy` file, an image file, a generator, or JSON."""
    if text.lower().endswith(".npy"):
        return inputs.load_array(locate(text))
    if picture := re.fullmatch(r"(.*\.(?:png|jpe?g|bmp|gif|tiff?|webp|tga|p[bgp]m))(?::(\w+))?", text, re.IGNORECASE):
        return inputs.Picture(locate(picture[1]), picture[2])
    for number in (lambda word: int(word, 0), float):
        try:
            return number(text)
        except ValueError:
            continue
    if text[:1] in "[{" or text.lower() in ("true", "false"):
        return parse_json(text if text[:1] in "[{" else text.lower(), f"'{text[:30]}'")
    return (
        parse_json(f"[{text}]", f"'{text[:30]}'") if "," in text and ":" not in text else inputs.Generated.parse(text)
    )


def run(job: Job, device: Device, notify: Notify, capture: Path | None = None) -> Outcome:
    library = build(read_source(job.source, job.options), device, job.checks or False)
    kernel = library.kernel(job.function, numbered(job.constants)).options(timeout=job.timeout)
    positional, bindings, resident = _bind(job, kernel, notify)
    for name in job.saves.keys() - resident.keys():
        raise InputError(f"there is no array '{name}' to save{suggest(name, resident)}")
    grid = dict(job.grid)
    if isinstance(grid.get("threadgroup_memory"), dict):
        grid["threadgroup_memory"] = numbered(grid["threadgroup_memory"])
    textures = [value for value in resident.values() if isinstance(value, Texture)]
    if grid.get("threads") is None and grid.get("groups") is None:
        if not textures:
            raise InputError("give the grid with --threads or --groups")
        grid["threads"] = (textures[0].width, textures[0].height, textures[0].depth * textures[0].layers)
    launch = kernel._bound(positional, bindings, grid)
    with device.capture(capture) if capture else contextlib.nullcontext():
        start = device.event()
        with warnings.catch_warnings(action="ignore", category=KernelWarning):
            findings = launch().findings
        seconds = device.event().seconds_since(start)
    arrays = {name: buffer.numpy() for name, buffer in resident.items()}
    for name, path in job.saves.items():
        if path.suffix.lower() != ".npy" and isinstance(saved := resident[name], Texture):
            saved.save(path)
        else:
            inputs.save_array(path, arrays[name])
    return Outcome(kernel.name, device, seconds, arrays, findings)


def numbered(table: dict[str, Any]) -> dict[str | int, Any]:
    """JSON and command lines spell an index as text."""
    return {int(key) if str(key).isdecimal() else key: value for key, value in table.items()}


def _bind(job: Job, kernel: Kernel, notify: Notify) -> tuple[list[Any], dict[Any, Any], dict[str, Buffer | Texture]]:
    resources, rng = kernel._entry.resources, np.random.default_rng(job.seed)
    positional, bindings, resident = [], {}, {}
    for argument in job.arguments:
        target = argument.target
        parameter = next((p for at, p in enumerate(resources) if target in (at, p.name, (p.kind, p.slot))), None)
        name = argument.name or (parameter.name if parameter else str(target))
        value = materialise(argument.value, parameter, kernel.device, rng)
        if isinstance(value, Buffer | Texture):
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
