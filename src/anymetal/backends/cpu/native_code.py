"""Builds machine code for a processor, and loads it into this process."""

import contextlib
import ctypes
import functools
import os
import platform
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from anymetal.compiler import cache, toolchain
from anymetal.core.errors import DeviceError

_NATIVE = Path(__file__).with_name("native")
_CPP_FLAGS = [
    "-x",
    "c++",
    "-std=c++20",
    "-O2",
    "-nostdinc",
    "-fno-exceptions",
    "-fno-rtti",
    "-fvisibility=hidden",
    "-w",
]


@dataclass(frozen=True)
class Target:
    triple: str
    processor_flags: tuple[str, ...] = ()
    identity: str = ""  # tells processors apart in a cache that hosts share


@functools.cache
def processor_facts() -> dict[str, str]:
    facts: dict[str, str] = {}
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as lines:
        for line in lines:
            if not line.strip():
                break
            name, _, value = line.partition(":")
            facts[name.strip()] = value.strip()
    return facts


def host_target() -> Target:
    machine = {"arm64": "aarch64", "amd64": "x86_64"}.get(platform.machine().lower(), platform.machine())
    if sys.platform != "linux" or machine not in ("x86_64", "aarch64"):
        raise DeviceError(f"the CPU back end needs Linux on x86-64 or Arm64, not {sys.platform} on {machine}")
    facts = processor_facts()
    identity = " ".join(facts.get(name, "") for name in ("model name", "model", "flags", "CPU part", "Features"))
    return Target(f"{machine}-linux-gnu", ("-march=native" if machine == "x86_64" else "-mcpu=native",), identity)


def build_executor(target: Target) -> bytes:
    return cache.fetch(cache.key("executor", target), lambda: _link([_compile_cpp("executor.cpp", target)]))


def build_kernel(ir: str, target: Target) -> bytes:
    flags = ["-x", "ir", "-O3", "-w", "-ffp-contract=on", *target.processor_flags]
    objects = [_compile(flags, target, "-", ir.encode())]
    if b"__trunc" in objects[0] or b"__extendhf" in objects[0]:
        objects.append(cache.fetch(cache.key("conversions", target), lambda: _compile_cpp("conversions.cpp", target)))
    return _link(objects)


def load(library: bytes) -> ctypes.CDLL:
    """The loader needs a file, and a folder that allows code to run from it."""
    problem: object = None
    for folder in (None, cache.directory()):
        try:
            with tempfile.NamedTemporaryFile(prefix="anymetal-", suffix=".so", dir=folder) as file:
                file.write(library)
                file.flush()
                return ctypes.CDLL(file.name, os.RTLD_NOW | os.RTLD_LOCAL)
        except OSError as error:
            problem = problem or error
    raise DeviceError(f"cannot load compiled code: {problem}")


def _compile_cpp(name: str, target: Target) -> bytes:
    return _compile([*_CPP_FLAGS, *target.processor_flags], target, str(_NATIVE / name))


def _compile(flags: Sequence[str], target: Target, path: str, source: bytes = b"") -> bytes:
    common = [f"--target={target.triple}", "-c", "-fPIC", "-fno-stack-protector"]
    if target.triple.startswith("aarch64"):
        common.append("-mno-outline-atomics")
    return toolchain.output_of("clang", [*common, *flags, path, "-o", "-"], source)


def _link(objects: Sequence[bytes]) -> bytes:
    with tempfile.TemporaryDirectory(prefix="anymetal-") as folder:
        paths = [Path(folder, f"{index}.o") for index in range(len(objects))]
        for path, data in zip(paths, objects, strict=True):
            path.write_bytes(data)
        output = Path(folder, "library")
        toolchain.output_of(
            "ld.lld", ["-shared", "-z", "noexecstack", "--threads=1", *map(str, paths), "-o", str(output)]
        )
        return output.read_bytes()
