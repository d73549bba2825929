"""Declares a JSON object's keys as the fields of a dataclass, from which come both its reader and its schema."""

import difflib
from collections.abc import Callable
from dataclasses import MISSING, Field, dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args

from anymetal.core.errors import InputError, suggest
from anymetal.jobs.document import COMMENT_PREFIXES, Section

Schema = dict[str, Any]
Extent = tuple[int, ...]
_T = TypeVar("_T")
_JSON_TYPES: dict[object, str] = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    Path: "string",
    Path | None: "string",
}


@dataclass(frozen=True)
class _Key:
    meaning: str
    omitted: Any
    least: float
    most: float | None
    choices: tuple[str, ...]
    is_switch: bool
    needs_parent: bool


def key(
    default: _T,
    meaning: str,
    *,
    omitted: Any = MISSING,
    least: float = 0,
    most: float | None = None,
    choices: tuple[str, ...] = (),
    is_switch: bool = False,
    needs_parent: bool = False,
) -> _T:
    """`default` holds where the whole object is missing, and `omitted` where only this key is.

    The key that `is_switch` turns its object on; with `needs_parent`, only inside one that is on.
    A `Path` is written, and a `Path | None` is read.
    """
    declared = _Key(meaning, default if omitted is MISSING else omitted, least, most, choices, is_switch, needs_parent)
    return field(default=default, metadata={"key": declared})


def read(kind: type[_T], parent: Section, name: str, notify: Callable[[str], None], is_on: bool = False) -> _T:
    """A mistake is an error in an object that is switched on. Elsewhere it changes nothing, so it gets a note."""
    try:
        section = parent.section(name)
    except InputError as error:
        _complain(error, is_on, notify)
        section = Section(parent.file, name, {})
    return _read_object(kind, section, name in parent.content, notify, is_on)


def _read_object(kind: type[_T], section: Section, is_given: bool, notify: Callable[[str], None], is_on: bool) -> _T:
    members = {member.name: member for member in fields(kind)}  # type: ignore[arg-type]
    for name, member in members.items():
        if _key(member).is_switch:
            is_on = bool(section.content.get(name)) and (is_on or not _key(member).needs_parent)
    for name in section.unknown(members):
        # A key that resembles none is no slip of the hand: other versions of gpumkat have more of them.
        is_misspelt = bool(difflib.get_close_matches(name, members))
        _complain(section.error(name, f"unknown key{suggest(name, members)}"), is_on and is_misspelt, notify)
    values = {}
    for name, member in members.items():
        value: Any = _key(member).omitted if is_given else member.default
        if is_dataclass(member.type):
            value = read(member.type, section, name, notify, is_on)  # type: ignore[arg-type]
        elif name in section.content:
            try:
                value = _read_value(member, section, notify, is_on)
            except InputError as error:
                _complain(error, is_on, notify)
        values[name] = section.file.parent / value if member.type is Path else value
    return kind(**values)


def _read_value(member: Field[Any], section: Section, notify: Callable[[str], None], is_on: bool) -> Any:
    name, kind, declared = member.name, member.type, _key(member)
    if kind in (int, float):
        value = section.amount(name, kind, 0)
        if value < declared.least or (declared.most is not None and value > declared.most):
            reach = "up" if declared.most is None else f"to {declared.most}"
            raise section.error(name, f"must be from {declared.least} {reach}, not {value}")
        return value
    if kind is bool:
        return section.require(name, bool)
    if kind == Extent:
        return section.extent(name)
    if kind not in _JSON_TYPES:
        return tuple(_read_object(get_args(kind)[0], item, True, notify, is_on) for item in section.sections(name))
    text = section.choice(name, declared.choices, "") if declared.choices else section.require(name, str)
    if kind is str:
        return text
    if "\0" in text:
        raise section.error(name, "a path cannot hold a NUL character")
    if not text:
        return member.default
    return Section.path(text) if kind is Path else section.locate(text)


def _complain(error: InputError, is_fatal: bool, notify: Callable[[str], None]) -> None:
    if is_fatal:
        raise error
    notify(f"{error} (ignored)")


def _key(member: Field[Any]) -> _Key:
    declared: _Key = member.metadata["key"]
    return declared


def object_schema(properties: dict[str, Schema], **more: Any) -> Schema:
    """As `Section` reads one: null stands for an absent key, and some names are comments."""
    comments = "|".join(prefix.replace("$", r"\$") for prefix in COMMENT_PREFIXES)
    required = more.get("required", ())
    return {
        "type": "object",
        "properties": {name: each if name in required else _nullable(each) for name, each in properties.items()},
        "patternProperties": {f"^({comments})": True},
        "additionalProperties": False,
        **more,
    }


def _nullable(schema: Schema) -> Schema:
    types = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
    return schema | {"type": [*types, "null"]} | ({"enum": [*schema["enum"], None]} if "enum" in schema else {})


def schema_of(kind: Any) -> Schema:
    return object_schema({each.name: {"description": _key(each).meaning, **_schema(each)} for each in fields(kind)})


def _schema(member: Field[Any]) -> Schema:
    kind, declared = member.type, _key(member)
    if is_dataclass(kind):
        return schema_of(kind)
    if kind == Extent:
        return {"type": "array", "items": {"type": "integer", "minimum": 0}, "maxItems": 3}
    if kind not in _JSON_TYPES:
        return {"type": "array", "items": schema_of(get_args(kind)[0])}
    default = str(declared.omitted) if kind is Path else declared.omitted
    least = declared.least if kind in (int, float) else None
    parts = {"default": default, "minimum": least, "maximum": declared.most, "enum": list(declared.choices) or None}
    return {"type": _JSON_TYPES[kind]} | {name: value for name, value in parts.items() if value is not None}
