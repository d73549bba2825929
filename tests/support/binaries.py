"""Reads the shared libraries that the CPU back end links, and the lists of C library symbols that Zig ships."""

import hashlib
import io
import re
import struct
from dataclasses import dataclass
from pathlib import Path

import pytest

_LIBC = Path(pytest.importorskip("ziglang").__file__).with_name("lib") / "libc"
_SYMBOL_TABLE, _LOAD_LIBRARY, _CODE_SIGNATURE = 0x2, 0xC, 0x1D


@dataclass
class SharedLibrary:
    system: str
    machine: str
    exported: set[str]
    undefined: set[str]


def read(data):
    return _read_elf(data) if data.startswith(b"\x7fELF") else _read_mach_o(data)


def needed_libraries(mach_o):
    commands = _load_commands(mach_o, _LOAD_LIBRARY)
    return [_text(mach_o, at + struct.unpack_from("<I", mach_o, at + 8)[0]) for at in commands]


def has_valid_ad_hoc_signature(mach_o):
    """Whether the code directory holds the hash of every page before it, which is what macOS checks."""
    for command in _load_commands(mach_o, _CODE_SIGNATURE):
        (start,) = struct.unpack_from("<I", mach_o, command + 8)
        directory = mach_o[start + struct.unpack_from(">I", mach_o, start + 16)[0] :]
        magic, _, _, flags, hashes, _, _, count, limit, _, _, _, page_bits = struct.unpack_from(">9I4B", directory)
        pages = [mach_o[:start][at : at + (1 << page_bits)] for at in range(0, start, 1 << page_bits)]
        expected = b"".join(hashlib.sha256(page).digest() for page in pages)
        return (magic, flags & 2, limit, directory[hashes : hashes + 32 * count]) == (0xFADE0C02, 2, start, expected)
    return False


def c_library_symbols(system, machine):
    return _libsystem_symbols(machine) if system == "darwin" else _glibc_symbols(machine)


def _text(data, start):
    return data[start : data.index(0, start)].decode()


def _read_elf(data):
    kind, machine, table, count = struct.unpack_from("<16xHH20xQ12xH", data)
    assert kind == 3, "not a shared library"
    sections = [struct.unpack_from("<4xI16xQQI", data, table + 64 * index) for index in range(count)]
    ((_, start, size, names),) = [section for section in sections if section[0] == 11]  # the dynamic symbols
    library = SharedLibrary("linux", {62: "x86_64", 183: "aarch64"}[machine], set(), set())
    for name, section in struct.iter_unpack("<I2xH16x", data[start + 24 : start + size]):
        (library.exported if section else library.undefined).add(_text(data, sections[names][1] + name))
    return library


def _load_commands(data, wanted):
    at = 32
    for _ in range(struct.unpack_from("<I", data, 16)[0]):
        kind, size = struct.unpack_from("<II", data, at)
        if kind == wanted:
            yield at
        at += size


def _read_mach_o(data):
    magic, machine, kind = struct.unpack_from("<II4xI", data)
    assert (magic, kind) == (0xFEEDFACF, 6), "not a shared library"
    library = SharedLibrary("darwin", {0x1000007: "x86_64", 0x100000C: "aarch64"}[machine], set(), set())
    (command,) = _load_commands(data, _SYMBOL_TABLE)
    start, count, names = struct.unpack_from("<3I", data, command + 8)
    for name, flags in struct.iter_unpack("<IB11x", data[start : start + 16 * count]):
        if flags in (0x0F, 0x01):  # external, and in a section or in none
            (library.exported if flags == 0x0F else library.undefined).add(_text(data, names + name).removeprefix("_"))
    return library


def _libsystem_symbols(machine):
    wanted = {"x86_64": "x86_64-macos", "aarch64": "arm64e-macos"}[machine]
    groups = re.findall(
        r"- targets: +\[([^]]*)\]\s+symbols: +\[([^]]*)\]", (_LIBC / "darwin/libSystem.tbd").read_text()
    )
    names = [name for targets, names in groups if wanted in targets for name in names.split(",")]
    return {name.strip(" \n'").removeprefix("_") for name in names}


def _glibc_symbols(machine):
    """The functions in `abilists`. Each has records: a mask of targets, a library, and versions."""
    file = io.BytesIO((_LIBC / "glibc/abilists").read_bytes())

    def byte():
        return file.read(1)[0]

    def text():
        return bytes(iter(byte, 0)).decode()

    libraries = [text() for _ in range(byte())]
    file.read(3 * byte())
    target = [text() for _ in range(byte())].index(f"{machine}-linux-gnu")
    symbols, name = set(), ""
    for _ in range(int.from_bytes(file.read(2), "little")):
        name, targets, shift = name or text(), 0, 0
        while (part := byte()) & 0x80:
            targets, shift = targets | (part & 0x7F) << shift, shift + 7
        library = byte()
        while not byte() & 0x80:
            pass
        if (targets | part << shift) >> target & 1 and libraries[library & 0x7F] in ("c", "m", "pthread"):
            symbols.add(name)
        if library & 0x80:
            name = ""
    return symbols
