"""Finds the extent and kind of each declaration at namespace and class scope.

This is no parser: it knows just enough to place edits, and Clang judges the result.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from anymetal.compiler.rewrite.lexical import is_coherence
from anymetal.compiler.rewrite.tokens import Source

_NOT_A_FUNCTION = {"decltype", "alignas", "__attribute__", "sizeof", "static_assert", "__typeof__"}
_CLASS_KEYS = ("struct", "class", "union")
MAX_NESTING = 200


@dataclass(eq=False)
class Declaration:
    start: int
    head: int  # the first token after any `template <...>`
    end: int = 0
    kind: str = "other"  # function, class, namespace or other
    name: int = -1
    parameters: range = range(0)  # between the parentheses
    body: range | None = None  # braces included
    owner: "Declaration | None" = None  # the enclosing class
    members: list["Declaration"] = field(default_factory=list)

    @property
    def span(self) -> range:
        return range(self.start, self.end)

    @property
    def is_template(self) -> bool:
        return self.head > self.start + 1

    @property
    def is_instantiation(self) -> bool:
        return self.head == self.start + 1


def find_declarations(source: Source) -> list[Declaration]:
    """Every declaration, those in namespaces and classes included, in source order."""
    return list(_scope(source, 0, len(source.tokens), None, 0))


def _scope(source: Source, start: int, end: int, owner: Declaration | None, depth: int) -> Iterator[Declaration]:
    while start < end and depth < MAX_NESTING:
        if source[start] in ("public", "private", "protected") and source[start + 1] == ":":
            start += 2
            continue
        declaration = _declaration(source, start, end)
        declaration.owner = owner
        if owner:
            owner.members.append(declaration)
        yield declaration
        if declaration.body and declaration.kind in ("namespace", "class"):
            inner_owner = declaration if declaration.kind == "class" else None
            yield from _scope(source, declaration.body.start + 1, declaration.body.stop - 1, inner_owner, depth + 1)
        start = max(declaration.end, start + 1)


def _declaration(source: Source, start: int, limit: int) -> Declaration:
    head = start
    while source[head] == "template":
        head = (source[head + 1] == "<" and source.past_angles(head + 1)) or head + 1
    found = Declaration(start, head, limit)
    assigned = initializers = False
    operator = -1
    for at in source.top_level(head, limit):
        word, previous = source[at], source.tokens[at - 1]
        if word == ";":
            found.end = at + 1
            break
        if assigned or found.body:
            continue
        if word == "operator":
            operator = at
        elif word == "=" and at != operator + 1:
            assigned = True
        elif word == "namespace" and source[at - 1] != "using":
            found.kind = "namespace"
        elif word in _CLASS_KEYS and source[at - 1] != "enum" and found.kind == "other":
            found.kind, found.name = "class", _name_after(source, at + 1, limit)
        elif word == ":" and found.kind == "function":
            initializers = True
        elif word == "(" and found.kind != "function" and _opens_parameters(source, at, operator):
            found.kind, found.parameters = "function", range(at + 1, source.tokens[at].partner)
            found.name = operator if operator >= 0 else name_before(source, at, start)
        elif word == "{" and not (initializers and (previous.is_name or previous.spelling == ">")):
            if previous.spelling.startswith('"'):  # extern "C" {
                found.kind = "namespace"
            found.body = range(at, source.skip(at))
            if found.kind in ("function", "namespace"):
                found.end = found.body.stop
                break
    if found.kind == "class" and not found.body:
        found.kind = "other"
    return found


def _opens_parameters(source: Source, at: int, operator: int) -> bool:
    if operator >= 0:
        return at != operator + 1
    named = source.tokens[at - 1].is_name or source[at - 1] in (">", ">>")
    is_specifier = source[at - 1] in _NOT_A_FUNCTION or is_coherence(source, at - 1)
    return named and not is_specifier and source[at + 1] not in ("*", "&")


def _name_after(source: Source, at: int, limit: int) -> int:
    while at < limit and (source[at] in ("alignas", "__attribute__", "(", "[")):
        at = source.skip(at)
    return at if at < limit and source.tokens[at].is_name else -1


def name_before(source: Source, at: int, first: int) -> int:
    """The name that ends just before `at`, with any template arguments after it skipped. It is not before `first`."""
    depth = 0
    while at > first:
        at = min(at - 1, source.tokens[at - 1].partner)
        depth += {">": 1, ">>": 2, "<": -1}.get(source[at], 0)
        if depth <= 0 and source.tokens[at].is_name:
            return at
    return -1


def declared_name(source: Source, span: range) -> int:
    """The name that a variable, member or parameter declaration introduces; -1 if there is none."""
    name = -1
    for at in source.top_level(span.start, span.stop):
        if source[at] in ("=", "[", ";", ":", "{", ",") and name >= 0 and source[at + 1] != "[":
            break
        if source.tokens[at].is_name and source[at] != "__attribute__":
            name = at
    return name
