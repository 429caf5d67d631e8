"""What a harness tells the governor, and what it hears back."""

import functools
import os
from collections.abc import Mapping
from types import GenericAlias
from typing import Any, Self, cast

from attrs import evolve, field, fields, frozen

from seedfsm.errors import InputError
from seedfsm.spec.terms import Value

DEFAULT_SESSION = "main"


@frozen(kw_only=True)
class Event:
    """`session` says who acts. An `id` makes a repeat harmless.

    Relative paths are taken from `cwd`, and that from the project. An event is `overlapping` if an
    earlier call of its session may still be writing; it then moves no machine.
    """

    session: str | None = None
    subagent: bool = False
    id: str | None = None
    cwd: str = ""
    overlapping: bool = False
    moves: str | None = None  # how the agent fires a trigger: "command", "tools" or "mcp"

    def checked(self) -> Self:
        """The event with its paths as text. A value of another type would be judged wrongly."""
        event = self
        for name, kinds in _kinds(cast(type, type(self))):
            if isinstance(value := getattr(self, name), kinds):
                continue
            if not isinstance(value, os.PathLike):
                raise InputError(f"the {name} of {type(self).__name__} cannot be {value!r:.60}")
            event = evolve(event, **{name: os.fspath(value)})
        return event


@frozen
class Act(Event):
    """Something is about to be done that may need permits. It is allowed whole or not at all."""


@frozen
class CallEnd(Event):
    """A call has ended, well or badly."""


@frozen
class Call(Act):
    """A tool is about to be called.

    If it is not `repeatable`, it is a new call whatever its id, and is counted as one.
    """

    tool: str
    arguments: Mapping[str, object] = field(repr=False)
    repeatable: bool = field(default=True, kw_only=True)


@frozen
class Result(CallEnd):
    """What the `Call` with this id returned. With `call`, it need not have been judged first."""

    value: object = field(repr=False)
    failed: bool = field(default=False, kw_only=True)
    call: Call | None = field(default=None, kw_only=True)


@frozen
class Fire(Event):
    """The agent fires one of its own triggers."""

    trigger: str
    argument: str | None = None


@frozen
class Signal(Event):
    """The host fires a trigger of the system or the operator. `job` is for `target = "arg"`."""

    trigger: str
    facts: Mapping[str, Value] = frozendict()
    job: str | None = None


@frozen
class Ask(Event):
    """The agent is about to put a question to the operator, perhaps `beside` others.

    An ordinary question is none of seedfsm's business, unless it is meant `for_grant`. The floor on
    words keeps an agent from asking lightly, and does not bind a question that is `by_host`.
    """

    text: str
    prefilled: bool = False
    beside: tuple[str, ...] = ()
    for_grant: bool = field(default=False, kw_only=True)
    by_host: bool = field(default=False, kw_only=True)


@frozen
class Answer(Event):
    """The operator's answer to the `Ask` with this text, session and id, or to `request`."""

    text: str
    answer: object
    request: str | None = None
    by: str | None = field(default=None, kw_only=True)  # who answers, and in which roles
    roles: tuple[str, ...] = field(default=(), kw_only=True)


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
    """The agent wants to end its turn. `background` says whether a command of its goes on."""

    background: bool | None = None


def well_formed[E: Event](event: E) -> E:
    if not isinstance(event, Event):
        raise InputError(f"{event!r:.80} is not an event, such as Call(tool, arguments)")
    return event.checked()


@functools.cache
def _kinds(event: Any) -> list[tuple[str, Any]]:
    """Each field, with what `isinstance` must find in it."""
    containers = tuple, list, dict, Mapping
    return [(f.name, containers if type(f.type) is GenericAlias else f.type) for f in fields(event)]


@frozen
class Option:
    label: str
    description: str


@frozen
class Request:
    """A question or a call that waits for an answer. Show it with these options.

    For a call, `trigger` is `call.TOOL`, and `people` different people who have the `role` must
    approve. Times are in seconds since 1970.
    """

    id: str
    text: str
    options: tuple[Option, ...]
    approve: str
    trigger: str
    session: str
    call: str | None
    about: str
    asked: float = field(default=0, eq=False)
    expires: float | None = None
    role: str | None = None
    people: int = 1
    approved_by: tuple[str, ...] = ()

    @property
    def is_granted(self) -> bool:
        return len(self.approved_by) >= self.people

    def has_expired(self, now: float) -> bool:
        return self.expires is not None and now >= self.expires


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
