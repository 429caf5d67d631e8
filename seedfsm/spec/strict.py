"""cattrs with coercion off: "false" is no boolean, and a misspelt key is an error."""

import copy
import functools
import json
import typing
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

import attrs
import cattrs
from cattrs.cols import list_structure_factory, mapping_structure_factory
from cattrs.gen import make_dict_structure_fn, override

from seedfsm.spec.model import ComputedFact, IntRange, Kind, Setting, StateNode
from seedfsm.spec.problems import Key, Problem, SpecError, unknown
from seedfsm.spec.terms import Value

Hook = Callable[[Any, Any], Any]

_NAMES = {str: "text", int: "a whole number", bool: "true or false", dict: "a table"}
converter = cattrs.Converter()


def structure[T](data: object, cls: type[T]) -> T:
    try:
        return converter.structure(data, cls)
    except (cattrs.BaseValidationError, ValueError) as error:
        raise SpecError(_problems(error, ())) from None


def without_unknown_keys(data: Any, problems: Iterable[Problem]) -> Any:
    """A copy of the data that can be checked further, if unknown keys were all its faults."""
    data = copy.deepcopy(data)
    for *path, name in (each.key for each in problems if each.message.startswith("unknown key")):
        table = data
        for part in path:  # a single row has an index, though it stands in no list
            table = table if isinstance(part, int) and isinstance(table, dict) else table[part]
        del table[name]
    return data


def _generic(origin: object) -> Callable[[Any], bool]:
    return lambda cls: typing.get_origin(cls) is origin


def _expect(value: Any, *types: type) -> Any:
    if type(value) not in types:
        wanted = " or ".join(_NAMES[each] for each in types)
        unquoted = isinstance(value, bool) and types == (str,)
        hint = f'; as a condition it is written "{str(value).lower()}"' if unquoted else ""
        raise ValueError(f"expected {wanted}, found {value!r:.60}{hint}")
    return value


def _choice(value: object, literal: Any) -> object:
    if value not in typing.get_args(literal):
        raise ValueError(unknown("choice", str(value), typing.get_args(literal)))
    return value


def _state_node(value: Any, _: Any) -> StateNode:
    if isinstance(_expect(value, str, dict), str):
        return StateNode(value)
    if len(value) != 1 or not all(value.values()):
        raise ValueError("a parent state is written { name = [children] }")
    [(name, children)] = value.items()
    return StateNode(name, converter.structure(children, tuple[StateNode, ...]))


def _kind(value: object, _: Any) -> Kind:
    if isinstance(value, dict):
        return converter.structure(value, IntRange)
    return value if isinstance(value, str) else converter.structure(value, tuple[str, ...])


def _fact(value: object, _: Any) -> Kind | ComputedFact:
    if isinstance(value, dict) and value.keys() != {"int"}:
        return converter.structure(value, ComputedFact)
    return _kind(value, Kind)


def _json(value: object, _: Any) -> object:
    try:
        json.dumps(value, allow_nan=False)
    except TypeError, ValueError:
        raise ValueError("expected what JSON can hold; write a date or a time in quotes") from None
    return value


def _one_or_many(cls: Any) -> Hook:
    many = list_structure_factory(cls, converter)
    return lambda value, _: tuple(many(value if isinstance(value, list) else [value], cls))


def _table(hook: Hook) -> Hook:
    return lambda value, cls: hook(_expect(value, dict), cls)


def _record(cls: Any) -> Hook:
    """Generating a hook is slow, and most specs leave most kinds of table out."""
    return _table(lambda value, _: _generated(cls)(value, cls))


@functools.cache
def _generated(cls: Any) -> Hook:
    keys: dict[str, Any] = {f.name: override(rename=f.name.rstrip("_")) for f in attrs.fields(cls)}
    return make_dict_structure_fn(cls, converter, _cattrs_forbid_extra_keys=True, **keys)


for _scalar in (str, int, bool):
    converter.register_structure_hook(_scalar, _expect)
converter.register_structure_hook_factory(attrs.has, _record)
converter.register_structure_hook_factory(_generic(tuple), _one_or_many)
converter.register_structure_hook_factory(
    cattrs.cols.is_mapping, lambda t: _table(mapping_structure_factory(t, converter))
)
converter.register_structure_hook_func(_generic(Literal), _choice)
converter.register_structure_hook(StateNode, _state_node)
converter.register_structure_hook_func(lambda t: t == Kind, _kind)
converter.register_structure_hook_func(lambda t: t == Kind | ComputedFact, _fact)
converter.register_structure_hook_func(lambda t: t is Any, _json)
converter.register_structure_hook_func(
    lambda t: t == Setting, lambda value, _: _expect(value, bool, int, str)
)
converter.register_structure_hook_func(
    lambda t: t == Value, lambda value, _: None if value is None else _expect(value, bool, int, str)
)


def _problems(error: BaseException, key: Key) -> Iterator[Problem]:
    if isinstance(error, cattrs.BaseValidationError):
        for inner in error.exceptions:
            yield from _problems(inner, (*key, *_place(inner)))
    elif isinstance(error, cattrs.ForbiddenExtraKeysError):
        known = [f.name.rstrip("_") for f in attrs.fields(error.cl)]
        for name in sorted(error.extra_fields):
            yield Problem((*key, name), unknown("key", name, known))
    else:
        yield Problem(key, "is missing" if isinstance(error, KeyError) else str(error))


def _place(error: BaseException) -> Iterator[str | int]:
    for note in getattr(error, "__notes__", ()):
        if isinstance(note, cattrs.AttributeValidationNote):
            yield note.name.rstrip("_")
        elif isinstance(note, cattrs.IterableValidationNote):
            yield note.index
