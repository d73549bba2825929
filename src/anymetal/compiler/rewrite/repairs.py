"""Edits that need types, and so are made where Clang's diagnostics point."""

import re
from collections.abc import Callable

from anymetal.compiler.diagnostics import Diagnostic
from anymetal.compiler.rewrite.lexical import swizzle_indices
from anymetal.compiler.rewrite.methods import SELF
from anymetal.compiler.rewrite.storage import share_variables
from anymetal.compiler.rewrite.tokens import Source, Token

_Repair = Callable[[Source, Diagnostic, Token], bool]


def repair(source: Source, diagnostics: list[Diagnostic], done: set[tuple[int, str]]) -> bool:
    """Returns whether anything changed. `done` keeps a place from getting the same edit twice."""
    changed = False
    for diagnostic in diagnostics:
        for pattern, edit in _REPAIRS:
            token = diagnostic.token
            if token and (token.index, pattern) not in done and re.search(pattern, diagnostic.message):
                done.add((token.index, pattern))
                changed |= edit(source, diagnostic, token)
    return changed


def _name_the_object(source: Source, _: Diagnostic, token: Token) -> bool:
    while token.index >= 2 and source[token.index - 1] == "::":
        token = source.tokens[token.index - 2]
    token.before += f"{SELF}."
    return True


def _convert_through_float(source: Source, diagnostic: Diagnostic, _: Token) -> bool:
    if len(diagnostic.ranges) < 2:
        return False
    source.wrap(*diagnostic.ranges[1], "static_cast<float>(", ")")
    return True


def _read_both_arms(source: Source, diagnostic: Diagnostic, _: Token) -> bool:
    for first, last in diagnostic.ranges:
        source.wrap(first, last, "__am::value_of(", ")")
    return bool(diagnostic.ranges)


def _mask_shift_count(source: Source, diagnostic: Diagnostic, operator: Token) -> bool:
    """Clang makes poison of a constant shifted too far, before any pass could mask the count."""
    if operator.spelling not in ("<<", ">>") or not diagnostic.ranges:
        return False
    operator.text = f"{operator.text} __am::shift_count{{}} {operator.text}"
    return True


def _share_typedef_variable(source: Source, diagnostic: Diagnostic, name: Token) -> bool:
    start = name.index
    while source[start - 1] not in (";", "{", "}", ""):
        start = min(start - 1, source.tokens[start - 1].partner)
    words = {source[at] for at in range(start, name.index)}
    if words & {"device", "constant", "threadgroup"} or "static" in source.rewritten(range(start, name.index)).split():
        return False
    share_variables(source, start)
    return True


def _collapse_swizzles(source: Source, diagnostic: Diagnostic, _: Token) -> bool:
    """`v.zw.x = 1` becomes `v.z = 1`: the inner swizzle is a copy, and cannot be written to."""
    if not diagnostic.ranges:
        return False
    first, last = diagnostic.ranges[0]
    for at in source.outside_brackets(first.index, last.index + 1):
        lanes = swizzle_indices(source.tokens[at].text) if source[at - 1] in (".", "->") else []
        if len(lanes) < 2:
            continue
        chain_end = at + 1
        while picks := _selection(source, chain_end):
            if max(picks) >= len(lanes):
                return False
            lanes, chain_end = [lanes[pick] for pick in picks], chain_end + (2 if source[chain_end] == "." else 3)
        if chain_end > max(at + 1, last.index):
            source.erase(range(at + 1, chain_end))
            source.tokens[at].text = "".join("xyzw"[lane] for lane in lanes)
            return True
    return False


def _selection(source: Source, at: int) -> list[int]:
    if source[at] == "[" and source[at + 1] in ("0", "1", "2", "3") and source[at + 2] == "]":
        return [int(source[at + 1])]
    return swizzle_indices(source[at + 1]) if source[at] == "." else []


def _name_the_temporary(source: Source, diagnostic: Diagnostic, brace: Token) -> bool:
    """Braces make a `thread` temporary, but Clang tries to bind them to an overload's `device` reference."""
    wanted = re.search(r"of type '([^']*)'(?: \(aka '([^']*)'\))?", diagnostic.message)
    if not wanted or brace.spelling != "{":
        return False
    brace.before += f"__am::bare<{wanted[2] or wanted[1]}>"
    return True


_REPAIRS: list[tuple[str, _Repair]] = [
    (r"invalid use of member '.*' in explicit object member function", _name_the_object),
    (r"call to (non-static|explicit) member function without an object argument", _name_the_object),
    (r"cast from '.*(__bf16.* to .*_Float16|_Float16.* to .*__bf16)'\)? is not allowed", _convert_through_float),
    # The message leaves out the address space of a type that came from a template argument.
    (r"incompatible operand types", _read_both_arms),
    (r"^shift count", _mask_shift_count),
    (r"automatic variable qualified with an address space", _share_typedef_variable),
    (r"not assignable|'__set_\w+' has type 'const|returns a const value|no viable overloaded", _collapse_swizzles),
    (r"to value of type 'void' changes address space", _name_the_temporary),
]
