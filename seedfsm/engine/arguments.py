"""From the argument of a trigger or a question to facts."""

from typing import Any

from seedfsm.engine.context import Context
from seedfsm.engine.proposals import title
from seedfsm.engine.runtime import Attempt, Runtime
from seedfsm.errors import InputError
from seedfsm.spec.expressions import Type
from seedfsm.spec.problems import unknown
from seedfsm.spec.resolved import EventType
from seedfsm.spec.terms import Value

MAX_NOTE = 10_000


def takes_argument(event: EventType) -> bool:
    return event.arg is not None or event.target == "arg"


def attempt(
    runtime: Runtime[Any], context: Context, event: EventType, argument: str | None
) -> Attempt:
    """A trigger with its argument understood."""
    if argument is None:
        return Attempt(event.name)
    job = argument if event.target == "arg" else None
    if event.arg is None:
        return Attempt(event.name, {}, title(argument), job)
    facts, subject = runtime.argument(context, event.arg, argument) or (
        {event.arg: _value(event, event.arg, context.spec.facts[event.arg], argument)},
        argument,
    )
    return Attempt(event.name, facts, title(subject), job)


def _value(event: EventType, fact: str, type_: Type, text: str) -> Value:
    """Text that is required names something, so it is cut to a title. Optional text is a note."""
    if not event.optional:
        return parse_value(fact, type_, text)
    if len(text) > MAX_NOTE:
        raise InputError(f"{fact} is limited to {MAX_NOTE:,} characters")
    return text


def parse_value(fact: str, type_: Type, text: str) -> Value:
    """The value of a fact, as somebody typed it."""
    if type_.kind in ("count", "int"):
        if not (text.removeprefix("-").isdecimal() and len(text) < 20):
            raise InputError(f"{fact} must be a whole number, not {text!r:.60}")
        return int(text)
    if type_.kind == "bool":
        if text.lower() not in ("true", "false"):
            raise InputError(f"{fact} must be true or false, not {text!r:.60}")
        return text.lower() == "true"
    if type_.choices and text not in type_.choices:
        raise InputError(unknown(fact, text, type_.choices))
    return title(text) if type_.kind == "text" else text
