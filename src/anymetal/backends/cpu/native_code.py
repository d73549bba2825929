"""Builds machine code for a processor, and loads it into this process."""

import ctypes
import os
import platform
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from anymetal.backends.cpu import processor
from anymetal.backends.cpu.simd.widening import VECTORISED
from anymetal.backends.cpu.stores import check_stores
from anymetal.compiler.ir.module import Module
from anymetal.core.errors import DeviceError
from anymetal.core.scratch import lack_of_room_explained
from anymetal.toolchain import cache, clang

_OLDEST_MACOS = "12.0"
TRIPLES = {
    ("linux", "x86_64"): "x86_64-linux-gnu",
    ("linux", "aarch64"): "aarch64-linux-gnu",
    ("darwin", "x86_64"): f"x86_64-apple-macos{_OLDEST_MACOS}",
    ("darwin", "aarch64"): f"aarch64-apple-macos{_OLDEST_MACOS}",
}
# An object file's first bytes: the magic number, then the processor type.
_MACH_O_MACHINES = {bytes.fromhex("cffaedfe 07000001"): "x86_64", bytes.fromhex("cffaedfe 0c000001"): "aarch64"}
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


def host_target() -> Target:
    machine = {"arm64": "aarch64", "amd64": "x86_64"}.get(platform.machine().lower(), platform.machine())
    if (sys.platform, machine) not in TRIPLES:
        raise DeviceError(f"the CPU back end needs Linux or macOS on x86-64 or Arm64, not {sys.platform} on {machine}")
    triple = TRIPLES[sys.platform, machine]
    if (sys.platform, machine) == ("darwin", "aarch64"):
        return Target(triple)  # Clang's default is the M1, whose code runs on every later chip.
    return Target(triple, ("-march=native" if machine == "x86_64" else "-mcpu=native",), processor.identity())


def build_executor(target: Target) -> bytes:
    return cache.fetch(cache.key("executor", target), lambda: _link([_compile_cpp("executor.cpp", target)]))


def build_kernel(ir: str, target: Target, effort: int = 3, with_source: Path | None = None) -> bytes:
    """`with_source` is a C++ file that defines what the kernel calls."""
    objects = [_compile_ir(ir, target, f"-O{effort}")]
    return _link_kernel([*objects, build_object(with_source, target)] if with_source else objects, target)


def build_object(source: Path, target: Target) -> bytes:
    return cache.fetch(cache.key(source.read_bytes(), target), lambda: _compile_cpp(source, target))


def build_checked_kernel(ir: str, target: Target) -> bytes:
    """For a lowered kernel, with a test before each store."""
    # A scalable vector has no size to test.
    effort = "-O1" if VECTORISED in ir else "-O3"  # Those need tidying, and nothing more.
    optimised = _compile_ir(ir, target, effort, "-S", "-emit-llvm", "-mllvm", "-scalable-vectorization=off")
    check_stores(module := Module.parse(optimised.decode()))
    return _link_kernel([_compile_ir(str(module), target, "-O3", "-Xclang", "-disable-llvm-passes")], target)


def _compile_ir(ir: str, target: Target, *flags: str) -> bytes:
    return _compile(["-x", "ir", "-w", "-ffp-contract=on", *flags, *target.processor_flags], target, "-", ir.encode())


def _link_kernel(objects: list[bytes], target: Target) -> bytes:
    if b"__trunc" in objects[0] or b"__extendhf" in objects[0]:
        objects.append(build_object(_NATIVE / "conversions.cpp", target))
    return _link(objects)


def load(library: bytes) -> ctypes.CDLL:
    """The loader needs a file, and a folder that allows code to run from it."""
    problem: object = None
    for folder in (None, cache.directory()):
        try:
            with tempfile.TemporaryDirectory(prefix="anymetal-", dir=folder) as private:
                path = Path(private, "library.so")
                path.write_bytes(library)
                return ctypes.CDLL(str(path), os.RTLD_NOW | os.RTLD_LOCAL)
        except OSError as error:
            problem = problem or error
    raise DeviceError(f"cannot load compiled code from the temporary folder or from the cache: {problem}")


def _compile_cpp(name: str | Path, target: Target) -> bytes:
    return _compile([*_CPP_FLAGS, *target.processor_flags], target, str(_NATIVE / name))


def _compile(flags: Sequence[str], target: Target, path: str, source: bytes = b"") -> bytes:
    common = [f"--target={target.triple}", "-c", "-fPIC", "-fno-stack-protector"]
    if target.triple.startswith("aarch64"):
        common.append("-mno-outline-atomics")
    return clang.output_of("clang", [*common, *flags, path, "-o", "-"], source)


def _link(objects: Sequence[bytes]) -> bytes:
    """A shared library of the objects' own format."""
    with lack_of_room_explained(), tempfile.TemporaryDirectory(prefix="anymetal-") as folder:
        paths = [Path(folder, f"{index}.o") for index in range(len(objects))]
        for path, data in zip(paths, objects, strict=True):
            path.write_bytes(data)
        output = Path(folder, "library")
        if machine := _MACH_O_MACHINES.get(objects[0][:8]):
            # The zig binary has no ld64.lld. Zig's own linker signs the library, as Apple silicon requires, and
            # finds the C library's symbols in a list that it ships. Naming a target keeps it from asking for Xcode.
            tool, flags = "build-lib", ["-dynamic", "-target", f"{machine}-macos.{_OLDEST_MACOS}", "-j1", "-fstrip"]
            flags += ["-fno-compiler-rt", "-fno-ubsan-rt", "--cache-dir", folder, "--global-cache-dir", folder]
            flags += [f"-femit-bin={output}"]
        else:
            tool, flags = "ld.lld", ["-shared", "-Bsymbolic", "-z", "noexecstack", "--threads=1", "-o", str(output)]
        clang.output_of(tool, [*flags, *map(str, paths)])
        return output.read_bytes()
