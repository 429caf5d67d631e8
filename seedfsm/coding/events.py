"""The events about files and commands."""

from attrs import field, fields, frozen

from seedfsm.engine.events import Event


@frozen
class Edit:
    old: str
    new: str
    everywhere: bool = False


@frozen
class Write(Event):
    """A file is about to be written or removed. `content` is its new text, or the edit to it."""

    path: str
    content: str | Edit | None = field(default=None, repr=False)


@frozen
class Read(Event):
    path: str


@frozen
class Run(Event):
    """A shell command is about to run."""

    command: str


@frozen
class Batch(Event):
    """One call that does several things, such as a patch. It is allowed whole or not at all."""

    actions: tuple[Write | Read | Run, ...]

    @classmethod
    def of(cls, event: Event, actions: tuple[Write | Read | Run, ...]) -> Batch:
        """These actions in place of an event, from the same session and call."""
        return cls(actions, **{each.name: getattr(event, each.name) for each in fields(Event)})


@frozen
class Done(Event):
    """A call that can write has ended, well or badly. `command` is given if it ran one."""

    command: str | None = None


@frozen
class Accept(Event):
    """The operator keeps the changes of a breach."""


@frozen
class DropHooks(Event):
    """The harness is about to load settings that lack seedfsm's hooks."""
