"""The events about files and commands."""

from typing import Self

from attrs import evolve, field, fields, frozen

from seedfsm.engine.events import Act, CallEnd, Event
from seedfsm.errors import InputError


@frozen
class Edit:
    old: str
    new: str
    everywhere: bool = False


@frozen
class Write(Act):
    """A file is about to be written or removed. `content` is its new text, or the edit to it."""

    path: str
    content: str | Edit | None = field(default=None, repr=False)


@frozen
class Read(Act):
    path: str


@frozen
class Run(Act):
    """A shell command is about to run."""

    command: str


@frozen
class Batch(Act):
    """One call that does several things, such as a patch. It is allowed whole or not at all."""

    actions: tuple[Write | Read | Run, ...]

    def checked(self) -> Self:
        super().checked()
        if not all(isinstance(action, Write | Read | Run) for action in self.actions):
            raise InputError(f"a Batch holds Write, Read and Run events, not {self.actions!r:.60}")
        return evolve(self, actions=tuple(action.checked() for action in self.actions))

    @classmethod
    def of(cls, event: Event, actions: tuple[Write | Read | Run, ...]) -> Batch:
        """These actions in place of an event, from the same session and call."""
        return cls(actions, **{each.name: getattr(event, each.name) for each in fields(Event)})


@frozen
class Done(CallEnd):
    """A call that can write has ended, well or badly. `command` is given if it ran one.

    With `background`, the harness has left the command running. With `interrupted`, the operator
    has cut the turn short, which ends every call of the session; no `Stop` follows.
    """

    command: str | None = None
    background: bool = field(default=False, kw_only=True)
    interrupted: bool = field(default=False, kw_only=True)


@frozen
class DropHooks(Act):
    """The harness is about to load settings that lack seedfsm's hooks."""
