"""What every event does in every state.

An event reads only a part of the state, so `step` is asked once for each value of that part, and
its answer serves all the states that share it.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator

from attrs import frozen

from seedfsm.check.bounds import Bounds
from seedfsm.check.packing import Packing
from seedfsm.check.reads import event_reads
from seedfsm.core.choices import branches, domains
from seedfsm.core.plan import Refusal
from seedfsm.core.state import Record, State
from seedfsm.core.step import Step, step
from seedfsm.spec.resolved import EventType, Row, Spec
from seedfsm.spec.terms import Value

Counters = tuple[tuple[str | None, str, Value], ...]  # owner, key, and the value reached from 0


@frozen(eq=False)
class Outcome:
    """What `step` says under `facts`, whatever the others are. It leads to `code & keep | put`."""

    facts: Record
    refusal: Refusal | None
    first: str | None
    effects: tuple[str, ...]
    rows: tuple[Row, ...]
    keep: int = -1
    put: int = 0
    counters: Counters = ()

    @property
    def accepted(self) -> bool:
        return self.refusal is None and self.first is None


@frozen
class Transition:
    """One call of `step`. `facts` holds those that it read."""

    event: str
    facts: Record
    job: str | None
    step: Step


class Model:
    """A spec within bounds."""

    def __init__(self, spec: Spec, bounds: Bounds) -> None:
        self.spec, self.bounds = spec, bounds
        self.packing = Packing(spec, bounds)
        self.choices = domains(spec, bounds.names())
        self.unpack = functools.cache(self.packing.unpack)
        self.actions = [
            Action(self, event, job)
            for event in spec.events.values()
            for job in (self.packing.jobs if event.target == "arg" else [None])
        ]
        alike = by_mask(action for action in self.actions if action.event.kind != "permit")
        self._moves = [(mask, _Moves(actions)) for mask, actions in alike.items()]

    def successors(self, code: int) -> set[int]:
        return {code & keep | put for mask, each in self._moves for keep, put in each[code & mask]}

    def transitions(self, state: State) -> Iterator[Transition]:
        """Every event under every value of the facts, refused or not, with nothing remembered."""
        for action in self.actions:
            for facts, result in action.steps(state):
                yield Transition(action.event.name, facts, action.job, result)


class Action:
    """An event, with its job if it takes one. It depends on no bit outside `mask`."""

    def __init__(self, model: Model, event: EventType, job: str | None) -> None:
        self.model, self.event, self.job = model, event, job
        packing, reads = model.packing, event_reads(model.spec, event)
        of_focus = reads["job"] | reads["next_job"]
        of_target = reads["target"] | reads["next_job"]
        self._shared = packing.mask(reads["state"] | reads["next"], None)
        if event.target == "focused":
            of_focus |= of_target
        elif event.target == "new":
            self._shared |= packing.born
        else:
            self._shared |= packing.mask({"id", *of_target}, job)
        if of_focus:
            self._shared |= packing.focus.mask
        self._of_focus: dict[Value, int] = {
            each: packing.mask(of_focus - {"id"}, each) for each in packing.jobs
        }
        self.mask = self._shared | sum(self._of_focus.values())
        self._known: dict[int, tuple[Outcome, ...]] = {}
        self._distinct: dict[object, Outcome] = {}

    def steps(self, state: State) -> Iterator[tuple[Record, Step]]:
        model, name, job = self.model, self.event.name, self.job
        if self.event.target == "new" and len(state.jobs) >= model.bounds.jobs:
            return iter(())
        if job is not None and job not in state.jobs:
            return iter(())
        return branches(lambda facts: step(model.spec, state, name, facts, job), model.choices, {})

    def outcomes(self, code: int) -> tuple[Outcome, ...]:
        mask = self._shared | self._of_focus.get(self.model.packing.focus.read(code), 0)
        if (part := code & mask) not in self._known:
            state = self.model.unpack(part, mask)
            self._known[part] = tuple([self._outcome(state, *each) for each in self.steps(state)])
        return self._known[part]

    def _outcome(self, state: State, facts: Record, result: Step) -> Outcome:
        """Equal outcomes are one object, so that states can be grouped by them."""
        change = () if result.state is state else _change(self.model.packing, state, result.state)
        verdict = result.refusal, result.first, result.effects, result.rows
        key = (*facts.items(), verdict, change)
        if (outcome := self._distinct.get(key)) is None:
            outcome = self._distinct[key] = Outcome(facts, *verdict, *change)
        return outcome


def by_mask(actions: Iterable[Action]) -> dict[int, list[Action]]:
    groups = defaultdict(list)
    for action in actions:
        groups[action.mask].append(action)
    return groups


def _change(packing: Packing, before: State, after: State) -> tuple[int, int, Counters]:
    """A key that the partial state lacked has been written, whatever its value."""
    keep, put, counters = -1, 0, []
    records: list[tuple[str | None, Record, Record]] = [(None, before.values, after.values)]
    records += [(job, before.jobs.get(job, {}), new) for job, new in after.jobs.items()]
    for owner, old, new in records:
        for key, value in new.items():
            if key in old and old[key] == value:
                continue
            if slot := packing.slots[owner].get(key):
                keep, put = keep & ~slot.mask, put | slot.bits(value)
            elif key in packing.counters[owner] and value != 0:
                counters.append((owner, key, value))
    return keep, put, tuple(counters)


class _Moves(dict[int, set[tuple[int, int]]]):
    """The changes that actions with one mask can make. The inner loop only subscripts this."""

    def __init__(self, actions: list[Action]) -> None:
        self.actions = actions

    def __missing__(self, part: int) -> set[tuple[int, int]]:
        outcomes = [outcome for action in self.actions for outcome in action.outcomes(part)]
        moves = self[part] = {(each.keep, each.put) for each in outcomes if each.keep != -1}
        return moves
