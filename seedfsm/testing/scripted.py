"""A governor whose world follows a script, so that two of them can be compared."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

from attrs import evolve, field, frozen

from seedfsm.core.choices import domains
from seedfsm.core.operations import time
from seedfsm.core.state import Record, pending_work
from seedfsm.core.step import step
from seedfsm.engine.context import Context
from seedfsm.engine.events import Event
from seedfsm.engine.governor import Governor
from seedfsm.engine.snapshot import decode
from seedfsm.errors import InputError
from seedfsm.spec.resolved import Spec
from seedfsm.spec.terms import Value
from seedfsm.testing.domain import domain_of
from seedfsm.testing.moves import BOUNDS

Tools = Mapping[str, object]
_FROM_THE_EVENT = {"session", "subagent", "serial", "name"}
_MAX_WORK = 50
_START = "2025-01-01T00:00:00Z"


@frozen
class Turn:
    """An event with those that follow it, such as its answer, and how the world behaves."""

    events: tuple[Event, ...]
    facts: Record = field(factory=dict)  # those that are not as usual
    luck: int = 0  # its digits pick how each piece of work ends
    elapsed: float = 0  # seconds since the run began

    def plainer(self) -> Iterator[Turn]:
        if self.facts:
            yield evolve(self, facts={})
        yield from (evolve(self, luck=luck) for luck in range(self.luck))
        if len(self.events) > 1:
            yield evolve(self, events=self.events[:-1])


def world_facts(spec: Spec) -> dict[str, list[Value]]:
    """The values of each fact that the world supplies, and not the event."""
    given = {
        *_FROM_THE_EVENT,
        *spec.computed,
        *(approval.fact for approval in spec.approvals.values()),
        *(event.arg for event in spec.events.values()),
        *(domain.facts_of_events(spec) if (domain := domain_of(spec)) else ()),
    }
    choices = domains(spec, BOUNDS.extent(spec).names())
    return {name: list(values) for name, values in choices.items() if name not in given}


class Scripted:
    def __init__(self, spec: Spec, root: str, tools: Tools) -> None:
        self.spec = spec
        self.begin(Turn(()))
        self._usual = domain.usual_facts(spec) if (domain := domain_of(spec)) else {}
        kinds, start = spec.document.effects, float(time(spec.examples.now or _START))
        self.governor = Governor(
            spec,
            root=root,
            tools=tools,
            clock=lambda: start + self.elapsed,
            facts={
                name: functools.partial(self._fact, name, values[0])
                for name, values in world_facts(spec).items()
            },
            effects={name: lambda _: None for name in kinds if kinds[name] == "action"},
            work={name: self._work for name in kinds if kinds[name] == "work"},
        )

    def begin(self, turn: Turn) -> None:
        self._facts, self._luck, self.elapsed = turn.facts, turn.luck, turn.elapsed
        self.endings: list[str] = []

    def position(self) -> dict[str, Value]:
        """The memory and the state, less its texts, which may hold serial numbers."""
        state, machines = self.governor.state, self.spec.machines.values()
        text = {key for m in machines for key, t in m.variables.items() if t.kind == "text"}
        records = {"": state.values, **{f"jobs[{id_}].": job for id_, job in state.jobs.items()}}
        memory = decode(self.governor.store.read().snapshot).memory
        return {"the memory": memory} | {
            owner + key: value
            for owner, record in records.items()
            for key, value in record.items()
            if key not in text
        }

    def _fact(self, name: str, default: Value, context: Any) -> Value:
        if name in self._facts:
            return self._facts[name]
        return self._usual[name](context) if name in self._usual else default

    def _work(self, context: Context) -> str:
        spec, work = self.spec, pending_work(self.spec, context.state)
        endings = [
            trigger
            for trigger in spec.document.triggers.system
            if (result := step(spec, context.state, trigger, context.facts)).accepted
            if pending_work(spec, result.state) != work
        ]
        if not endings or len(self.endings) > _MAX_WORK:
            raise InputError(f"no system trigger brings {work} to an end")
        self._luck, choice = divmod(self._luck, len(endings))
        self.endings.append(endings[choice])
        return endings[choice]
