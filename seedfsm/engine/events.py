"""What a harness tells the governor, and what it hears back."""

import os
from collections.abc import Mapping
from types import GenericAlias, UnionType
from typing import Any

from attrs import evolve, field, fields, frozen

from seedfsm.errors import InputError


@frozen(kw_only=True)
class Event:
    """With no `session`, an event comes from the lock's holder. An `id` makes a repeat harmless.

    Relative paths are taken from `cwd`, and that from the project. An event is `overlapping` if an
    earlier call of its session may still be writing; it then moves no machine.
    """

    session: str | None = None
    subagent: bool = False
    id: str | None = None
    cwd: str = ""
    overlapping: bool = False


@frozen
class Call(Event):
    """A call of one of your own tools. A tool that the governor does not know is free."""

    tool: str
    arguments: Mapping[str, object] = field(repr=False)


@frozen
class Fire(Event):
    """The agent fires one of its own triggers."""

    trigger: str
    argument: str | None = None


@frozen
class Ask(Event):
    """The agent is about to put a question to the operator, perhaps `beside` others."""

    text: str
    prefilled: bool = False
    beside: tuple[str, ...] = ()


@frozen
class Answer(Event):
    """The operator's answer to the `Ask` with this text, session and id, or to `request`."""

    text: str
    answer: object
    request: str | None = None


@frozen
class Prompt(Event):
    text: str = field(repr=False)
    human: bool = True


@frozen
class SessionStart(Event):
    pass


@frozen
class SessionEnd(Event):
    pass


@frozen
class Stop(Event):
    """The agent wants to end its turn."""


def well_formed[E: "Event"](event: E) -> E:
    """The event with its paths as text. A value of another type would be judged wrongly."""
    if not isinstance(event, Event):
        raise InputError(f"{event!r:.80} is not an event, such as Write(path) or Fire(trigger)")
    for each in fields(type(event)):
        value = getattr(event, each.name)
        if _fits(value, each.type):
            continue
        if not isinstance(value, os.PathLike):
            raise InputError(f"the {each.name} of {type(event).__name__} cannot be {value!r:.60}")
        event = evolve(event, **{each.name: os.fspath(value)})
    return event


def _fits(value: object, declared: Any) -> bool:
    if isinstance(declared, GenericAlias):
        return isinstance(value, tuple | list | Mapping)
    return not isinstance(declared, type | UnionType) or isinstance(value, declared)


@frozen
class Option:
    label: str
    description: str


@frozen
class Request:
    """A question that was admitted and waits for the operator. Show it with these options."""

    id: str
    text: str
    options: tuple[Option, ...]
    approve: str
    trigger: str
    session: str
    call: str | None
    about: str


@frozen
class Verdict:
    """`reason` explains a refusal, and `cause` names the guard, machine or interlock behind it.

    `first` is the trigger that ran before the event, or that would.
    """

    allowed: bool
    reason: str = ""
    cause: str | None = None
    to_agent: str = ""
    to_operator: str = ""
    request: Request | None = None
    first: str | None = None

    def __bool__(self) -> bool:
        return self.allowed
