"""Member functions that are qualified with an address space, and aggregates as C++17 has them."""

from anymetal.compiler.rewrite.declarations import Declaration, name_before
from anymetal.compiler.rewrite.lexical import SPACES
from anymetal.compiler.rewrite.tokens import Source

SELF = "__am_self"
_TRAILERS = ("const", "volatile", "&", "&&", *SPACES)


def rewrite_methods(source: Source, declarations: list[Declaration]) -> None:
    for declaration in declarations:
        if declaration.kind == "function" and SPACES.get(_space(source, declaration)):
            if _is_special(source, declaration):
                _unqualify(source, declaration)
            else:
                _pass_object_explicitly(source, declaration)
    for declaration in declarations:
        if declaration.kind == "class":
            _drop_repeats(source, [member for member in declaration.members if member.kind == "function"])
            _keep_aggregate(source, declaration)
    _drop_repeats(
        source, [d for d in declarations if d.kind == "function" and d.body and not d.owner and _space(source, d)]
    )


def _qualifiers(source: Source, function: Declaration) -> range:
    start = end = function.parameters.stop + 1
    while source[end] in _TRAILERS:
        end += 1
    return range(start, end)


def _space(source: Source, function: Declaration) -> str:
    return next((source[at] for at in _qualifiers(source, function) if source[at] in SPACES), "")


def _class_name(source: Source, function: Declaration) -> range:
    """The class's name, with its template arguments where the function is defined outside it."""
    if function.owner:
        return range(function.owner.name, function.owner.name + 1)
    colons = function.name - (2 if source[function.name - 1] == "~" else 1)
    return range(max(name_before(source, colons, function.start), function.start), colons)


def _is_constructor(source: Source, function: Declaration) -> bool:
    name = _class_name(source, function)
    return bool(name) and source[function.name] == source[name.start]


def _is_special(source: Source, function: Declaration) -> bool:
    """Whether C++ forbids it an explicit object parameter."""
    return _is_constructor(source, function) or source[function.end - 2] == "default"


def _unqualify(source: Source, function: Declaration) -> None:
    for at in _qualifiers(source, function):
        if source[at] in SPACES:
            source.tokens[at].text = ""
    if source[function.end - 2] == "default":
        for at in function.span:
            if source[at] in SPACES:
                source.tokens[at].text = "const" if source[at] == "constant" and at in function.parameters else ""


def _drop_repeats(source: Source, functions: list[Declaration]) -> None:
    """Of the constructors that differed only by address space, keeps the one for `thread`."""
    seen = set()
    special = [function for function in functions if _is_special(source, function)]
    for function in sorted(special, key=lambda function: bool(SPACES.get(_space(source, function)))):
        words = source.rewritten(range(function.start, function.parameters.stop)).split()
        signature = tuple(word for word in words if word not in ("constexpr", "inline", "const"))
        if signature in seen and (_space(source, function) or source[function.end - 2] == "default"):
            source.erase(function.span)
        seen.add(signature)


def _pass_object_explicitly(source: Source, function: Declaration) -> None:
    """`f() const device` becomes `f(this const device S& self)`. See `repairs` for its member uses."""
    qualifiers = _qualifiers(source, function)
    words = " ".join(source.tokens[at].text for at in qualifiers if source[at] not in ("&", "&&"))
    source.erase(qualifiers)
    if source.spelled(function.parameters) == "void":
        source.erase(function.parameters)
    comma = ", " if source.rewritten(function.parameters).strip() else ""
    declaration = f"this {words} {source.rewritten(_class_name(source, function))}& {SELF}{comma}"
    source.tokens[function.parameters.start - 1].after += declaration
    for at in function.body or ():
        if source[at] == "this":
            source.tokens[at].text = f"(&{SELF})"


def _keep_aggregate(source: Source, record: Declaration) -> None:
    """In C++17 a struct whose constructors are all defaulted is still an aggregate."""
    functions = [member for member in record.members if member.kind == "function"]
    constructors = [f for f in functions if _is_constructor(source, f) and source[f.name - 1] != "~"]
    if all(source[constructor.end - 2] == "default" for constructor in constructors):
        for constructor in constructors:
            source.erase(constructor.span)
