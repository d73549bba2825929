"""Address spaces on declarations: local threadgroup variables, array parameters, `thread` patterns."""

from anymetal.compiler.rewrite.declarations import Declaration, declared_name
from anymetal.compiler.rewrite.lexical import SPACES
from anymetal.compiler.rewrite.tokens import Source

_QUALIFIERS = ("const", "volatile", "static")
_TYPE_ENDINGS = ("char", "short", "int", "long", "const")  # Each can follow another word of a type.


def rewrite_storage(source: Source, declarations: list[Declaration]) -> None:
    for declaration in declarations:
        if declaration.is_template:
            _confine_thread_patterns(source, declaration)
        if declaration.kind != "function":
            continue
        for parameter in source.split_commas(declaration.parameters.start, declaration.parameters.stop):
            _decay_array(source, parameter)
        done = 0
        for at in declaration.body or ():
            if at >= done and source[at] == "threadgroup" and (start := _statement_start(source, at)) is not None:
                done = share_variables(source, start)


def _statement_start(source: Source, at: int) -> int | None:
    """Where the declaration that `at` qualifies begins, if it is a statement of its own."""
    while source[at - 1] not in (";", "{", "}", ":"):
        at -= 1
        if source[at] == ")" and source[source.tokens[at].partner - 1] in ("alignas", "__attribute__"):
            at = source.tokens[at].partner - 1
        elif source[at] in ("typedef", "using", "return", "threadgroup") or not source.tokens[at].is_name:
            return None
    return at


def share_variables(source: Source, start: int) -> int:
    """Makes the objects of one declaration static, which the back ends turn into per-group storage.

    Pointers and references in the same declaration stay per-thread, so it is split at its commas. Returns its end.
    """
    ends = (at for at in source.outside_brackets(start, len(source.tokens)) if source[at] in (";", "}", ")"))
    end = next(ends, len(source.tokens))
    declarators = source.split_commas(start, end)
    if not declarators or end == len(source.tokens):
        return end
    first_name = declared_name(source, declarators[0])
    marks = [at for at in source.top_level(start, end) if source[at] in ("*", "&") or _opens_declarator(source, at)]
    type_end = min([first_name, *marks]) if first_name > start else min(marks, default=start)
    if marks and _opens_declarator(source, marks[0]) and source[marks[0] - 1] == source[first_name]:
        type_end = marks[0]
    for at in range(start, type_end):
        if source[at] == "alignas":  # Only the GNU spelling may stand among the specifiers.
            source.wrap(source.tokens[at], source.tokens[source.tokens[at + 1].partner], "__attribute__((", "))")
            source.tokens[at].text = "aligned"
    specifiers = source.rewritten(range(start, type_end))
    for declarator in declarators:
        own_start = max(declarator.start, type_end)
        is_object = source.tokens[min(own_start, end)].is_name
        storage = "static " if is_object and "static" not in specifiers.split() else ""
        if declarator.start == start:
            source.tokens[type_end - 1].after += f" {storage}"
        else:
            source.tokens[declarator.start - 1].text = f"; {specifiers} {storage}"
        if is_object and source[own_start + 1] == "=":
            source.tokens[own_start].after += f"; {source.tokens[own_start].text}"
    return end


def _opens_declarator(source: Source, at: int) -> bool:
    return source[at] == "(" and source[at + 1] in ("*", "&")


def _decay_array(source: Source, parameter: range) -> None:
    """Clang refuses `constant float a[2]` as a parameter, though it means a pointer."""
    level = list(source.top_level(parameter.start, parameter.stop))
    bounds = [at for at in level if source[at] == "[" and source[at + 1] != "["]
    words = [source[at] for at in level]
    if bounds and any(SPACES.get(word) for word in words) and not {"(", "*", "="}.intersection(words):
        source.erase(range(bounds[0], source.skip(bounds[0])))
        last = source.tokens[bounds[0] - 1]
        type_words = [word for word in words[: level.index(bounds[0]) - 1] if word not in (*SPACES, *_QUALIFIERS)]
        if last.is_name and type_words and type_words[-1] != "::" and last.spelling not in _TYPE_ENDINGS:
            source.wrap(last, last, "(*", ")")
        else:  # The parameter has no name.
            last.after += " (*)"


def _confine_thread_patterns(source: Source, template: Declaration) -> None:
    """Keeps `W<thread T*>` from matching other spaces, as it would with `thread` spelled as nothing."""
    header = range(template.start, template.head)
    type_parameters = {source[at + 1] for at in header if source[at] in ("typename", "class")}
    if template.kind == "function":
        return
    confined = []
    for at in range(template.head, template.body.start if template.body else template.end):
        if source[at] == "=":
            break
        if source[at] == "thread":
            following = next(source[n] for n in range(at + 1, template.end + 1) if source[n] not in _QUALIFIERS)
            confined += [following] if following in type_parameters else []
    if confined:
        conditions = " && ".join(f"__am::in_thread_space<{name}>" for name in confined)
        source.tokens[template.head - 1].after += f" requires({conditions}) "
