"""Edits that need no more than a token and its neighbours: keywords, literals, pragmas, loops."""

import re
from collections.abc import Iterator

from anymetal.compiler.rewrite.tokens import Source, Token

SPACES = {"device": "__AM_DEVICE", "threadgroup": "__AM_THREADGROUP", "constant": "__AM_CONSTANT", "thread": ""}
# Ordinary names in MSL, which is C++17, but keywords in the C++23 that Clang is asked for.
_NEWER_KEYWORDS = ("requires", "concept", "consteval", "constinit", "co_await", "co_return", "co_yield")
RENAMED_PREFIX = "__am_name_"
_KEYWORDS = {**SPACES, "half": "_Float16", "register": "", **{word: RENAMED_PREFIX + word for word in _NEWER_KEYWORDS}}
_FORBIDDEN = {"double": "use float", "goto": "use a loop", "virtual": "use a template", "thread_local": "use thread"}
_FLOAT = re.compile(r"(0[xX][\w.']*[pP][-+]?\d+|[\d']*\.[\d']*(?:[eE][-+]?\d+)?|[\d']+[eE][-+]?\d+)([a-zA-Z]*)")
_FLOAT_SUFFIXES = {"": "f", "h": "f16", "bf": "f"}
_SWIZZLE = re.compile(r"[xyzw]{2,4}|[rgba]{2,4}")
_MATH_MODE = re.compile(r"#pragma METAL fp (?:math_mode|contract) *\( *(\w+) *\)")
_TAKE_PLAIN_STRINGS = ("static_assert", "host_name", "__builtin_nanf", "deprecated", "annotate", "enable_if", "sizeof")
_CONTRACTION = {"off": "off", "on": "on", "safe": "on", "relaxed": "fast", "fast": "fast"}


def rewrite_words(source: Source) -> Iterator[tuple[Token, str]]:
    """Yields the tokens that Metal forbids, each with its message."""
    callers: dict[int, str] = {}
    for token in source.tokens:
        word, at = token.spelling, token.index
        if word in _KEYWORDS:
            token.text = _KEYWORDS[word]
        elif word in _FORBIDDEN:
            yield token, f"'{word}' is not supported in Metal; {_FORBIDDEN[word]}"
        elif word == "long" and source[at + 1] == "long":
            yield token, "'long long' is not supported in Metal; long has 64 bits"
        elif word[0].isdigit() or (word[0] == "." and word[1:2].isdigit()):
            token.text = _number(word)
        elif word[0] == '"':
            _move_string_to_constant_space(source, token, callers)
        elif word in ("while", "for") and source[at + 1] == "(":
            _give_loop_a_latch(source, at)
    for token in source.tokens:
        if token.spelling == "coherent" and is_coherence(source, token.index):
            source.erase(range(token.index, token.index + 4))


def is_coherence(source: Source, at: int) -> bool:
    """Whether `coherent(device)` or the like starts there. Before Metal 3.2, `coherent` is an ordinary name."""
    return source[at] == "coherent" and source[at + 1] + source[at + 3] == "()" and source[at + 2] in SPACES


def _number(word: str) -> str:
    literal = _FLOAT.fullmatch(word)
    if not literal:
        return re.sub(r"(?i)ll(?=u?$)", "l", word)
    suffix = literal[2].lower()
    text = literal[1] + _FLOAT_SUFFIXES.get(suffix, suffix)
    return f"((__bf16){text})" if suffix == "bf" else text


def _move_string_to_constant_space(source: Source, first: Token, callers: dict[int, str]) -> None:
    """`callers` has what each earlier string was passed to, so that a table of strings is walked only once."""
    start, end = first.index, first.index
    if source[start - 1] not in ("(", ",", "=", "return", "{", "?", ":") or source[start - 2] == "]":
        return
    while source[end + 1].startswith('"'):
        end += 1
    opener = start - 1
    while opener > 0 and source[opener] not in ("(", ";", "{") and opener not in callers:
        opener = min(opener, source.tokens[opener].partner) - 1
    callers[start] = callers.get(opener, source[opener - 1])
    if callers[start] not in _TAKE_PLAIN_STRINGS:
        source.wrap(first, source.tokens[end], "((__AM_CONSTANT char*)", ")")


def _give_loop_a_latch(source: Source, at: int) -> None:
    """Makes `continue` jump forward to the loop's end, which is where lanes meet again."""
    opening = source.tokens[at + 1]
    closing = source.tokens[opening.partner]
    if source[at] == "for":
        if source[closing.index - 1] == ";":
            closing.before = "(void)0"
    elif closing is not opening and source[closing.index + 1] != ";":
        source.tokens[at].text, opening.after, closing.before = "for", ";", ";(void)0"


def rewrite_pragmas(source: Source) -> None:
    for line in source.lines:
        if not line.directive.startswith("#pragma"):
            continue
        if line.directive == "#pragma anymetal library":
            line.directive = '#include "library.h"'
        elif line.directive == "#pragma anymetal tensors":
            line.directive = '#include "tensors/matmul.h"'
        elif mode := _MATH_MODE.match(line.directive):
            line.directive = f"#pragma clang fp contract({_CONTRACTION.get(mode[1], mode[1])})"
        elif re.match(r"#pragma (unroll|clang loop unroll_count)\b(?! *\(? *[1-9]\d* *\)?$)", line.directive):
            line.directive = "#pragma unroll"  # Macros in its argument are gone by now.


def swizzle_indices(word: str) -> list[int]:
    """The lanes that a swizzle names; empty if `word` is none."""
    letters = next((letters for letters in ("xyzw", "rgba") if set(word) <= set(letters)), "")
    return [letters.index(letter) for letter in word] if letters and len(word) <= 4 else []


def library_settings(source: Source) -> str:
    """The macros that tell the standard library which swizzles and functions to declare."""
    names = sorted(word for word in {token.text for token in source.tokens} if word.isidentifier() and word.isascii())
    swizzles = []
    for name in filter(_SWIZZLE.fullmatch, names):
        lanes = swizzle_indices(name)
        swizzles.append(f"__AM_SWIZZLE({name}, {len(lanes)}, {max(lanes)}, {', '.join(map(str, lanes))})")
    uses = "".join(f"#define __am_uses_{name} , __AM_KEEP\n" for name in names)
    return f"#define __AM_USED_SWIZZLES {' '.join(swizzles)}\n{uses}"
