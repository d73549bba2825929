"""`anymetal list`"""

from pathlib import Path
from typing import Annotated

import typer

from anymetal.cli.shared.messages import note
from anymetal.cli.shared.options import Defines, FormatOption, Includes, Math, Std, compile_options
from anymetal.report.formats import Format


def list_kernels(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A .metal file.")],
    defines: Defines = None,
    includes: Includes = None,
    math: Math = None,
    std: Std = None,
    style: FormatOption = Format.human,
) -> None:
    """List a file's kernels and their arguments.

    It also shows struct layouts and function constants.

    \b
    Example:
      anymetal list kernels.metal -I include
    """
    from anymetal.report import libraries
    from anymetal.runtime.library import read_unit

    reflection = read_unit(file, compile_options(defines, includes, math, std)).reflection
    print(libraries.describe(reflection.entry_points, reflection.constants, style), end="")
    if not reflection.entry_points:
        note(f"{file} has no kernel; a template needs an instantiation with [[host_name]]")
