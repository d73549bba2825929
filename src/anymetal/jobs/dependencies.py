"""The files that a job reads, and keeping its logs and timelines off them."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from anymetal.compiler import includes
from anymetal.core.errors import Error, InputError
from anymetal.jobs.job import Job
from anymetal.runtime.library import read_source


def source_files(job: Job) -> list[Path]:
    """The source and its local headers, as far as they can be read."""
    found = [job.source]

    def note(name: str) -> str:
        found.append(Path(name))
        return name

    with contextlib.suppress(Error):
        if job.text is None and (text := read_source(job.source, job.options).text):
            includes.with_headers(text, str(job.source), job.options, note)
    return found


def protect_inputs(job: Job, more: Mapping[str, Path | None] | None = None) -> None:
    """Refuses an output that is also an input or another output. `more` has further ones, by their option."""
    outputs = job.settings.outputs | {option: path for option, path in (more or {}).items() if path}
    if not outputs:
        return
    uses = {_identity(path): "an input of the job" for path in (*job.files, *source_files(job))}
    uses |= {_identity(path): f"where '{name}' is saved" for name, path in job.saves.items()}
    for origin, path in outputs.items():
        if os.path.isdir(path) or not os.path.isdir(path.parent):
            problem = "is a folder" if os.path.isdir(path) else "is in a folder that does not exist"
            raise InputError(f"{origin}: {path} {problem}")
        if os.path.isfile(path) or not os.path.exists(path):  # Any number may go to a terminal or to /dev/null.
            if use := uses.get(_identity(path)):
                raise InputError(f"{origin}: {path} is {use}; choose another file")
            uses[_identity(path)] = f"also written for {origin.removeprefix(f'{job.settings.file}: ')}"


def _identity(path: Path) -> object:
    """The same through links, and in any case of letters where the file system ignores it."""
    try:
        status = os.stat(path)
    except OSError:
        return os.path.realpath(path)
    except ValueError:
        return path
    return status.st_dev, status.st_ino
