"""Reading text as people save it, writing files whole or not at all, and where the user's settings are."""

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from anymetal.core.errors import InputError

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]


def config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "anymetal")


def encoding_of(start: bytes) -> str:
    return next((name for mark, name in _MARKS if start.startswith(mark)), "utf-8-sig")


def read_text(path: str | os.PathLike[str], limit: int) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from None
    if len(data) > limit:
        raise InputError(f"{path}: larger than the limit of {limit >> 20} MiB")
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError(f"{path}: not a text file (it holds NUL bytes)")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def atomic_output(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that replaces `path` only once it is complete."""
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # A pipe or a device cannot be replaced.
            with open(path, "wb") as file:
                yield file
            return
        try:
            with open(partial, "xb") as file:
                yield file
            os.replace(partial, target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror}") from None
