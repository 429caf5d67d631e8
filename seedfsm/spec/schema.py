"""JSON Schemas for a spec's files, generated from the classes that they are loaded into.

A schema sees one file, and any file may be merged over another. So an entry may be `false`, which
removes it, and a key is required only inside a list, which is never merged.
"""

import inspect
import typing
from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Any, Literal

import attrs

from seedfsm.spec.domain import Domain
from seedfsm.spec.model import StateNode, Voice

Schema = dict[str, Any]

_SCALARS = {str: "string", int: "integer", bool: "boolean"}
_EXTENDS = {"type": "string", "description": "A bundled spec's name, or the path of a spec."}
_INCLUDE = {
    "type": "array",
    "items": {"type": "string"},
    "description": "Files that are merged in order, before this one.",
}


def schemas(domain: Domain) -> dict[str, Schema]:
    """For the files "spec", "invariants" and "voice"."""
    return {
        "spec": _file("spec", domain.document, extends=_EXTENDS, include=_INCLUDE),
        "invariants": _file("invariants", domain.invariants, extends=_EXTENDS, include=_INCLUDE),
        "voice": _file("voice", Voice, extends=_EXTENDS, include=_INCLUDE),
    }


def _file(title: str, cls: type, **directives: Schema) -> Schema:
    definitions: dict[str, Schema] = {}
    record = _record(cls, definitions, merged=True)
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",  # the newest that TOML editors read
        "title": f"seedfsm {title}",
        **record,
        "properties": directives | record["properties"],
        "definitions": dict(sorted(definitions.items())),
    }


def _record(cls: type, definitions: dict[str, Schema], merged: bool) -> Schema:
    hints, fields = typing.get_type_hints(cls), attrs.fields(cls)
    for name, words in getattr(cls, "CHOICES", {}).items():  # which its validators enforce
        choice: Any = Literal[tuple(words.split())]
        hints[name] = Mapping[str, choice] if typing.get_origin(hints[name]) is Mapping else choice
    properties = {f.name.rstrip("_"): _entry(hints[f.name], definitions, merged) for f in fields}
    required = [f.name.rstrip("_") for f in fields if f.default is attrs.NOTHING]
    return {
        "description": " ".join((inspect.getdoc(cls) or "").split()),
        "type": "object",
        "properties": properties,
        "additionalProperties": False,
        **({} if merged else {"required": required}),
    }


def _entry(hint: Any, definitions: dict[str, Schema], merged: bool) -> Schema:
    choices = _choices(hint, definitions, merged)
    if merged and not any(each.get("type") in ("boolean", "integer") for each in choices):
        choices.append({"const": False})
    return _any_of(choices)


def _choices(hint: Any, definitions: dict[str, Schema], merged: bool) -> list[Schema]:
    """The ways in which a value of this type can be written."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (UnionType, typing.Union):
        members = [each for each in arguments if each is not NoneType]
        return [choice for each in members for choice in _choices(each, definitions, merged)]
    if hint is Any:
        return [{}]
    if origin is Literal:
        return [{"enum": list(arguments)}]
    if origin is tuple:  # a single item needs no list around it
        item = _choices(arguments[0], definitions, merged=False)
        return [*item, {"type": "array", "items": _any_of(item)}]
    if origin is Mapping:
        values = _entry(arguments[1], definitions, merged)
        return [{"type": "object", "additionalProperties": values}]
    if hint in _SCALARS:
        return [{"type": _SCALARS[hint]}]
    name = hint.__name__
    if name not in definitions:
        definitions[name] = {}  # it may refer to itself
        definitions[name] = (
            _state(definitions) if hint is StateNode else _record(hint, definitions, merged)
        )
    return [{"$ref": f"#/definitions/{name}"}]


def _state(definitions: dict[str, Schema]) -> Schema:
    [parent] = _choices(Mapping[str, tuple[StateNode, ...]], definitions, merged=False)
    one_name = {"minProperties": 1, "maxProperties": 1}
    return {"description": StateNode.__doc__, "anyOf": [{"type": "string"}, parent | one_name]}


def _any_of(choices: list[Schema]) -> Schema:
    distinct = [each for index, each in enumerate(choices) if each not in choices[:index]]
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}
