"""What lies outside the machines: the functions that a spec names, and its domain's part in them.

`Runtime` itself serves a spec with no domain. A domain subclasses it.
"""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple, Self, cast

from seedfsm.core.state import Record
from seedfsm.engine.context import Context
from seedfsm.engine.events import Call, Event
from seedfsm.errors import InputError
from seedfsm.spec.resolved import BACK, Spec
from seedfsm.spec.terms import Value
lazy from seedfsm.core.hierarchy import edges


class Attempt(NamedTuple):
    """An event of the spec, with the facts that come with it and the job that it names.

    `subject` is what a refusal and the journal say that it was about. A permit is `late` if the
    call needs it only after firing a trigger, in a state that is not known yet.
    """

    event: str
    facts: Record = frozendict()
    subject: str = ""
    job: str | None = None
    late: bool = False


class Moment(Enum):
    """When the engine lets a domain look at the world."""

    ARRIVAL = auto()  # of any event, before it is judged
    MOVE = auto()  # after the event has fired its trigger
    WORK = auto()  # before a trigger that an interlock puts first, and after work


class Runtime[C: Context]:
    reported: ClassVar[frozenset[str]] = frozenset()  # triggers that only the domain may fire
    slow: ClassVar[frozenset[str]] = frozenset()  # actions that can take as long as work
    brief: ClassVar[frozenset[str]] = frozenset()  # work that even a prompt may wait for
    is_supervised: ClassVar[bool] = False  # an operator sees what a new spec does to the state
    moves: ClassVar[str] = "tools"  # how the agent fires a trigger, unless an event says
    mend_state: ClassVar[str] = (
        "Nothing was changed; it carries on under a spec that has its state."
    )

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self.facts: Mapping[str, Callable[[C], Value]] = {}
        self.actions: Mapping[str, Callable[[C], object]] = {}
        self.work: Mapping[str, Callable[[C], str]] = {}  # each returns the trigger that ends it
        self.host_facts: Mapping[str, Callable[[C], Value]] = {}

    def extended(
        self,
        facts: Mapping[str, Callable[[Context], Value]],
        actions: Mapping[str, Callable[[Context], object]],
        work: Mapping[str, Callable[[Context], str]],
        tools: Mapping[str, Any],
    ) -> Self:
        """A copy that has the host's functions too, in place of any with the same names."""
        runtime = copy.copy(self)
        runtime.host_facts = facts
        runtime.actions, runtime.work = {**self.actions, **actions}, {**self.work, **work}
        return runtime

    def spec(self, kept: Callable[[], Mapping[str, Any]]) -> Spec:
        """The spec in force. `kept` reads the store."""
        return self._spec

    def open(self, event: Event, kept: Mapping[str, Any]) -> C:
        """The context for an event. `kept` is what `keep` last returned."""
        return cast(C, Context(spec=self._spec, event=event))

    def keep(self, context: C) -> Mapping[str, Any]:
        """The domain's own state, as JSON data to store with the machines'."""
        return {}

    def session(self, context: C) -> str | None:
        """The session that an event comes from if it names none."""
        return None

    def fact(self, context: C, name: str) -> Value:
        """Raises KeyError for a fact that the domain does not supply."""
        return self.facts[name](context)

    def argument(self, context: C, fact: str, text: str) -> tuple[Record, str] | None:
        """The facts and the subject that an argument stands for, if its type is the domain's."""
        return None

    def needs(self, context: C) -> Iterable[Attempt]:
        """The permits that the context's `Act` needs."""
        return ()

    def may_write(self, call: Call, spec: Callable[[], Spec]) -> bool | None:
        """Whether a call can change what the domain watches; None for an unknown tool."""
        return None

    def announced(self, context: C) -> str | None:
        """The trigger that the context's `Act` would go on to fire, if that can be told."""
        return None

    def allowed(self, context: C, needs: list[Attempt]) -> None:
        """Hears that an `Act` with these needs will go ahead."""

    def observe(self, context: C, moment: Moment) -> Iterator[Attempt]:
        """The system triggers that report what happened. Each is fired as it is given, if legal."""
        return iter(())

    def labels(self, context: C, facts: Iterable[Record]) -> Mapping[str, object]:
        """More keys for a journal entry, whose steps read these facts."""
        return {}

    def status(self, context: C) -> Mapping[str, Any]:
        """More keys for the status."""
        return {}

    def require(self, spec: Spec, effects: Iterable[str]) -> None:
        """A step is not taken if nobody could do what follows from it, to the end."""
        for name in effects:
            kind = spec.document.effects[name]
            if kind == "action" and name not in self.actions:
                raise InputError(f"the spec needs a function for {name!r}: pass it in `effects`")
            if kind == "work" and (missing := self._missing_work(spec, name)):
                raise InputError(f"the spec needs functions in `work`: {'; '.join(missing)}")

    def _missing_work(self, spec: Spec, first: str) -> list[str]:
        """What is missing of this work and of all that it can lead to."""
        if all(name in self.work for m in spec.machines.values() for name in m.work.values()):
            return []
        missing, ahead = [], [first]
        for name in ahead:
            endings = list(_endings(spec, name))
            ahead += dict.fromkeys(then for _, then in endings if then and then not in ahead)
            if name not in self.work:
                triggers = " or ".join(dict.fromkeys(repr(trigger) for trigger, _ in endings))
                missing.append(f"{name!r}, which returns {triggers}")
        return missing


def _endings(spec: Spec, work: str) -> Iterator[tuple[str, str | None]]:
    """Each system trigger that can end a piece of work, with the work that then follows."""
    for machine in spec.machines.values():
        for trigger in machine.rows if work in machine.work.values() else ():
            for edge in edges(machine, trigger) if trigger in spec.document.triggers.system else ():
                if machine.work.get(edge.source) == work:
                    yield trigger, None if edge.row.table.to == BACK else machine.work.get(edge.to)
