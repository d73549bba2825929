"""Says where to look in a source that Clang was stopped on, since Clang itself does not."""

import contextlib
import re
from collections.abc import Callable

from anymetal.compiler import diagnostics
from anymetal.compiler.allowance import OverLimit
from anymetal.compiler.rewrite.tokens import Source
from anymetal.core.errors import CompileError, compile_error

# A template that doubles at each level is still small at this depth, and ordinary ones seldom reach it.
SUSPECT_DEPTH = 12
_SUSPECT_ELEMENTS = 1 << 20
_LINE_MARKER = re.compile(rb'\n# (\d+) "(.*)".*\n')
_BUFFERED_BYTES = 1 << 18  # Of less output than this, Clang may have held back the part that matters.


def in_preprocessing(error: OverLimit, file: str, locate: Callable[[bytes], str]) -> CompileError:
    """`locate` turns the name in a line marker into a path."""
    problem = f"{error}; look for a macro or an #include that multiplies, or a header that is a pipe"
    output = error.output
    marker = _LINE_MARKER.match(output, max(output.rfind(b"\n# ", 0, max(output.rfind(b"\n"), 0)), 0))
    if marker and len(output) > _BUFFERED_BYTES:
        return compile_error(problem, locate(marker[2]), int(marker[1]) + output.count(b"\n", marker.end()))
    return compile_error(problem, file, 0)


def in_compiling(error: OverLimit, source: Source, errors_at_suspect_depth: Callable[[], bytes]) -> CompileError:
    if "memory" in str(error) and (array := _largest_array(source)):
        line = source.tokens[array[1]].line
        return compile_error(
            f"{error}; the likely cause is this array of {array[0]:,} elements", line.file, line.number
        )
    with contextlib.suppress(OverLimit):
        for found in diagnostics.parse(errors_at_suspect_depth().decode(errors="replace"), source):
            places = [place for place in (found, *found.notes) if place.token]
            if "exceeded maximum depth" in found.message and places:
                problem = f"{error}; the likely cause is this template, which may multiply at each level"
                return compile_error(problem, places[0].file, places[0].line)
    problem = f"{error}; look for a template that multiplies at each level, or a huge array or function"
    return compile_error(problem, source.lines[-1].file, 0)


def _largest_array(source: Source) -> tuple[int, int] | None:
    """Its elements and the index of its name, among those whose extents are products of numbers."""
    arrays = []
    for name in source.tokens:
        at, elements = name.index + 1, 1
        while name.is_name and source[at] == "[":
            elements *= _product(source.spelled(range(at + 1, min(source.tokens[at].partner, at + 32))))
            at, elements = source.skip(at), min(elements, 1 << 64)
        if elements >= _SUSPECT_ELEMENTS:
            arrays.append((elements, name.index))
    return max(arrays, default=None)


def _product(expression: str) -> int:
    value = 1
    for operator, number in re.findall(r"(<<)?[ (]*\b(\d{1,20})[uUlL]*\b", expression):
        value = value << min(int(number), 64) if operator else value * int(number)
    return value
