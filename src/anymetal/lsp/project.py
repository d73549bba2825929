"""The project file, which gives the compile options of the sources in and below its folder."""

import os
from pathlib import Path

from anymetal.compiler.options import DEFAULT_STANDARD, Options
from anymetal.jobs.document import Section
from anymetal.jobs.job_file import read_options

FILE_NAME = ".anymetal.json"
VERSION = 1
DEFAULT_OPTIONS = Options.checked(None, None, "fast", DEFAULT_STANDARD)


def candidates(source: str) -> list[Path]:
    """Where the project file of a source may be, nearest first."""
    return [folder / FILE_NAME for folder in Path(source).parents]


def find(source: str) -> Path | None:
    return next(filter(os.path.isfile, candidates(source)), None)


def read(file: Path) -> Options:
    top = Section.read(file)
    if top.get("version", int, VERSION) != VERSION:
        raise top.error("version", f"this anymetal reads project files of version {VERSION}")
    top.allow_only(["version", "include_dirs", "defines", "std", "math"])
    defines = top.section("defines")
    for name, value in defines.content.items():
        if isinstance(value, list | dict):
            raise defines.error(name, "must be text, a number, true or false")
    return read_options(top)
