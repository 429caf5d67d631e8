"""A checked expression. Settings are folded in and a parent state has become its leaves."""

from collections.abc import Iterator
from typing import Literal

from attrs import frozen

Value = str | int | bool | None
Source = Literal["state", "job", "target", "facts", "next", "next_job", "event"]


@frozen
class Const:
    value: Value


@frozen
class Ref:
    """One value. `job` is Ref("job", "id"); `event` and `by` are keys of the source "event"."""

    source: Source
    key: str


@frozen
class Guard:
    """A named expression, kept so that a refusal can name it."""

    name: str
    body: Term


@frozen
class Not:
    body: Term


@frozen
class Logic:
    operator: Literal["and", "or"]
    parts: tuple[Term, ...]


@frozen
class Binary:
    """`==`, `!=`, `<`, `<=`, `>`, `>=`, `+` or `-`. Where numbers are meant, none counts as 0."""

    operator: str
    left: Term
    right: Term


@frozen
class Among:
    item: Term
    values: frozenset[Value]


@frozen
class Performs:
    """`'name' in effects`."""

    effect: str


Term = Const | Ref | Guard | Not | Logic | Binary | Among | Performs


@frozen
class Assignment:
    place: Ref
    value: Term


def operands(term: Term) -> tuple[Term, ...]:
    match term:
        case Guard(_, inner) | Not(inner) | Among(inner, _):
            return (inner,)
        case Logic(_, parts):
            return parts
        case Binary(_, left, right):
            return left, right
    return ()


def walk(term: Term) -> Iterator[Term]:
    """The term and everything inside it."""
    yield term
    for part in operands(term):
        yield from walk(part)


def specialise(term: Term, event: str, by: str) -> Term:
    """The term as it stands for one event, with all that this decides folded away."""
    match term:
        case Ref("event", key):
            return Const(by if key == "by" else event)
        case Guard(name, body):
            inner = specialise(body, event, by)
            return inner if isinstance(inner, Const) else Guard(name, inner)
        case Not(body):
            inner = specialise(body, event, by)
            return Const(not inner.value) if isinstance(inner, Const) else Not(inner)
        case Among(item, values):
            inner = specialise(item, event, by)
            return (
                Const(inner.value in values) if isinstance(inner, Const) else Among(inner, values)
            )
        case Binary(operator, left, right):
            return Binary(operator, specialise(left, event, by), specialise(right, event, by))
        case Logic(operator, parts):
            decisive, idle = Const(operator == "or"), Const(operator == "and")
            kept = tuple(p for part in parts if (p := specialise(part, event, by)) != idle)
            return decisive if decisive in kept else Logic(operator, kept) if kept else idle
    return term
