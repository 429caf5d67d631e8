"""The facts of one step, and the check that each has a value which the proof has tried."""

from collections.abc import Callable

from seedfsm.core.state import Record
from seedfsm.errors import InputError
from seedfsm.spec.expressions import Type
from seedfsm.spec.resolved import Spec
from seedfsm.spec.terms import Value


class Facts(dict[str, Value]):
    """Fetches each fact when it is first read, so that its items are what a step depended on.

    `fetch` raises KeyError for a fact that nobody supplies.
    """

    def __init__(self, fetch: Callable[[str, Facts], Value], given: Record) -> None:
        self._fetch, self.given = fetch, given
        self.missing: tuple[str, ...] = ()  # those that were asked for in vain

    def __missing__(self, name: str) -> Value:
        try:
            self[name] = value = self._fetch(name, self)
        except KeyError:
            self.missing = (*dict.fromkeys([*self.missing, name]),)
            raise
        return value


def checked(spec: Spec, name: str, value: Value) -> Value:
    """The proof covers the values of a fact's type. Any other could pass a guard by accident."""
    if (declared := spec.facts.get(name)) is None:
        return value
    if declared.kind == "bool":
        fits, wanted = type(value) is bool, "True or False"
    elif declared.kind == "count":
        fits, wanted = type(value) is int and value >= 0, "a whole number from 0 up"
    elif declared.kind == "int":
        fits = type(value) is int and declared.low <= value <= declared.high
        wanted = f"a whole number from {declared.low} to {declared.high}"
    elif declared.choices:
        fits = isinstance(value, str) and value in declared.choices
        wanted = " or ".join(map(repr, declared.choices))
    else:
        fits, wanted = isinstance(value, str) or (value is None and may_lack(declared)), "text"
    if not fits:
        raise InputError(f"the fact {name!r} must be {wanted}, not {value!r:.60}")
    return value


def may_lack(type_: Type) -> bool:
    """Whether none is a value of this type."""
    return type_.optional or type_.kind == "text"
