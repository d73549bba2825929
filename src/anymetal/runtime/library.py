"""Compiled source files."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from anymetal.compiler.diagnostics import MAX_SOURCE_BYTES
from anymetal.compiler.options import DEFAULT_STANDARD, Defines, Folders, Options
from anymetal.compiler.unit import Unit
from anymetal.core.errors import InputError, LaunchError, UnknownKernel, UnreadableSource, compile_error, suggest
from anymetal.core.files import read_text
from anymetal.core.reflection import Reflection
from anymetal.runtime import discovery, values
from anymetal.runtime.device import Device
from anymetal.runtime.kernel import Kernel


class Library:
    """The kernels of one source, as `lib.name`, `lib["name"]` or `lib.kernel("name")`.

    It has no other public attribute, since each would hide a kernel of that name.
    """

    def __init__(self, unit: Unit, device: Device) -> None:
        self._unit, self._device = unit, device
        self._entries = {entry.name: entry for entry in unit.reflection.entry_points}
        self._kernels: dict[tuple[Any, ...], Kernel] = {}

    @property
    def names(self) -> list[str]:
        """Every entry point, `host_name` instantiations included."""
        return list(self._entries)

    def kernel(self, name: str, constants: Mapping[Any, Any] | None = None) -> Kernel:
        """`constants` gives function constants their values, by name or by index."""
        matches = [name] if name in self._entries else [full for full in self._entries if full.endswith(f"::{name}")]
        if len(matches) != 1:
            raise UnknownKernel(f"{self._unit.file} has no kernel '{name}'{suggest(name, matches or self._entries)}")
        entry = self._entries[matches[0]]
        if entry.refusal:
            raise compile_error(f"kernel '{entry.name}' is refused: {entry.refusal}", entry.file, entry.line)
        packed = pack_constants(self._unit.reflection, constants)
        key = (entry.name, *sorted(packed.items()))
        return self._kernels.get(key) or self._kernels.setdefault(key, Kernel(self._unit, entry, packed, self._device))

    def __getitem__(self, name: str) -> Kernel:
        return self._kernels.get((name,)) or self.kernel(name)

    def __getattr__(self, name: str) -> Kernel:
        if name.startswith("__") or "_entries" not in vars(self):
            raise AttributeError(name)
        vars(self)[name] = self.kernel(name)
        return self.kernel(name)

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __dir__(self) -> list[str]:
        return ["names", "kernel", *filter(str.isidentifier, self._entries)]

    def __repr__(self) -> str:
        return f"<anymetal.Library {self._unit.file}: {len(self._entries)} kernels on {self._device}>"


def pack_constants(reflection: Reflection, constants: Mapping[Any, Any] | None) -> dict[str, bytes]:
    """The bytes of each given function constant, by symbol."""
    if not isinstance(constants, Mapping | None):
        raise LaunchError(f"constants must be a dict, not {type(constants).__name__}")
    packed: dict[str, bytes] = {}
    for key, value in (constants or {}).items():
        matches = [constant for constant in reflection.constants if key in (constant.name, constant.index)]
        if not matches:
            hint = suggest(key, [constant.name for constant in reflection.constants]) or "; the source has none"
            raise LaunchError(f"there is no function constant {key!r}{hint}")
        for constant in matches:
            if constant.symbol in packed:
                raise LaunchError(f"function constant '{constant.name}' was given twice")
            packed[constant.symbol] = values.pack(constant.type, value, constant.name)
    return packed


def read_unit(path: str | os.PathLike[str], options: Options) -> Unit:
    try:
        text = read_text(path, MAX_SOURCE_BYTES)
    except InputError as error:
        raise UnreadableSource(str(error)) from None
    return Unit(text, os.fspath(path), options)


def standalone_sources(folder: Path) -> list[Path]:
    """The `.metal` files under a folder, but for the fragments that others among them include."""
    files = sorted(path for path in folder.rglob("*.metal") if path.is_file())
    fragments = {
        (path.parent / name).resolve()
        for path in files
        for name in re.findall(r'^\s*#\s*include\s*"([^"]+\.metal)"', read_text(path, MAX_SOURCE_BYTES), re.MULTILINE)
    }
    return [path for path in files if path.resolve() not in fragments] or files


def load(
    path: str | os.PathLike[str],
    device: str | Device | None = None,
    *,
    defines: Defines = None,
    include_dirs: Folders = None,
    math: str = "fast",
    std: str = DEFAULT_STANDARD,
) -> Library:
    """Compiles a `.metal` file. `defines` are -D and `include_dirs` -I; `math` is "fast", "relaxed" or "safe"."""
    options, chosen = Options.checked(defines, include_dirs, math, std), discovery.device(device)
    return Library(read_unit(path, options), chosen)


def compile(
    source: str,
    device: str | Device | None = None,
    *,
    defines: Defines = None,
    include_dirs: Folders = None,
    math: str = "fast",
    std: str = DEFAULT_STANDARD,
) -> Library:
    """As `load`, from text. Messages call it `<source>`."""
    if not isinstance(source, str) or len(source) > MAX_SOURCE_BYTES:
        raise UnreadableSource(f"compile() takes Metal source as a str of up to {MAX_SOURCE_BYTES >> 20} MiB")
    options, chosen = Options.checked(defines, include_dirs, math, std), discovery.device(device)
    return Library(Unit(source.removeprefix("\ufeff").replace("\r\n", "\n"), "<source>", options), chosen)
