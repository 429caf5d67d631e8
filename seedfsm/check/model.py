"""What every event does in every state.

An event reads only a part of the state, so `step` is asked once for each value of that part, and
its answer serves all the states that share it.
"""

import copy
import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Self

from attrs import evolve, frozen

from seedfsm.check.bounds import Bounds, Extent
from seedfsm.check.cones import Cone, Cones, key_of
from seedfsm.check.packing import Packing
from seedfsm.check.reads import event_reads
from seedfsm.check.report import MISSING, TraceStep
from seedfsm.core.choices import Domains, branches, domains
from seedfsm.core.plan import Refusal
from seedfsm.core.state import Record, State
from seedfsm.core.step import Step, step
from seedfsm.spec.resolved import EventType, Row, Spec
from seedfsm.spec.terms import Value

Counters = tuple[tuple[str | None, str, Value], ...]  # owner, key, and the value reached


@frozen(eq=False)
class Outcome:
    """What `step` says under `facts`, whatever the others are. It leads to `code & keep | put`."""

    facts: Record
    refusal: Refusal | None
    first: str | None
    effects: tuple[str, ...]
    rows: tuple[Row, ...]
    flaw: Refusal | None = None
    keep: int = -1
    put: int = 0
    counters: Counters = ()

    @property
    def accepted(self) -> bool:
        return self.refusal is None and self.first is None


class Model:
    """A spec within bounds. `within` gives the part of it that one cone shows."""

    def __init__(self, spec: Spec, bounds: Bounds | Extent) -> None:
        self.spec = spec
        self.extent = bounds.extent(spec) if isinstance(bounds, Bounds) else bounds
        self.packing = Packing(spec, self.extent)
        self.choices = domains(spec, self.extent.names())
        self.unpack = functools.cache(self.packing.unpack)
        self.cones = Cones(spec)
        self.actions_with = functools.cache(self._make_actions)
        self._show(self.cones.everything)

    def within(self, cone: Cone) -> Self:
        """Its codes have no bits outside the cone."""
        part = copy.copy(self)
        part._show(cone)
        return part

    def _show(self, cone: Cone) -> None:
        self.cone, self.mask = cone, self.mask_of(cone)
        self.actions = [
            action for event in self.spec.events for action in self.actions_of(event, cone)
        ]
        moving = (action for action in self.actions if self.cones.accesses[action.event.name])
        self._moves = [(mask, _Moves(each, self.mask)) for mask, each in by_mask(moving).items()]

    def shows(self, cone: Cone) -> bool:
        return cone <= self.cone

    def mask_of(self, cone: Cone) -> int:
        return sum(
            slot.mask
            for owner, slots in self.packing.slots.items()
            for key, slot in slots.items()
            if key_of("job" if owner else "state", key) in cone
        )

    def actions_of(self, event: str, cone: Cone) -> list[Action]:
        """One for each job that it can take, or none if the cone cannot judge it."""
        machines = self.cones.machines_on(event, cone)
        return [] if machines is None else self.actions_with(event, machines)

    def _make_actions(self, name: str, machines: frozenset[str]) -> list[Action]:
        spec, event = self.spec, self.spec.events[name]
        if left_out := self.cones.accesses[name].keys() - machines:
            still = {each: evolve(spec.machines[each], rows={}) for each in left_out}
            spec = evolve(spec, machines={**spec.machines, **still})
        jobs: Iterable[str | None] = self.packing.jobs if event.target == "arg" else [None]
        return [Action(self, spec, event, job) for job in jobs]

    def successors(self, code: int) -> set[int]:
        return {code & keep | put for mask, each in self._moves for keep, put in each[code & mask]}

    def after(self, code: int, outcome: Outcome) -> int:
        return (code & outcome.keep | outcome.put) & self.mask

    def ways(self, code: int, event: str | None = None) -> Iterator[tuple[Action, Record, int]]:
        """Each accepted step, or each of one event, with its facts and where it leads."""
        for action in self.actions if event is None else self.actions_of(event, self.cone):
            for outcome in action.outcomes(code):
                if outcome.accepted:
                    yield action, outcome.facts, self.after(code, outcome)

    def take(self, state: State, event: str, facts: Record, job: str | None) -> TraceStep:
        """A step of the whole spec. Facts that it reads and `facts` lacks get their first value."""
        runs = branches(lambda f: attempt(self.spec, state, event, f, job), self.choices, facts)
        read, result = next(runs)
        missing = tuple(name for name, value in read.items() if value == MISSING)
        return TraceStep(
            event, self.spec.events[event].by, present(read), job, state, result, missing
        )


class Action:
    """An event, with its job if it takes one. It depends on no bit outside `mask`.

    Its `spec` may lack the rows of machines that cannot refuse the event.
    """

    def __init__(self, model: Model, spec: Spec, event: EventType, job: str | None) -> None:
        self.model, self.spec, self.event, self.job = model, spec, event, job
        packing, reads = model.packing, event_reads(spec, event)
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
        self._lacking = _uncertain(spec, event) & reads["facts"]
        self._known: dict[int, tuple[Outcome, ...]] = {}
        self._distinct: dict[object, Outcome] = {}

    @functools.cached_property
    def choices(self) -> Domains:
        usual = self.model.choices
        return {**usual, **{fact: [*usual[fact], MISSING] for fact in self._lacking}}

    def steps(self, state: State) -> Iterator[tuple[Record, Step]]:
        spec, name, job = self.spec, self.event.name, self.job
        if self.event.target == "new" and len(state.jobs) >= len(self.model.packing.jobs):
            return iter(())
        if job is not None and job not in state.jobs:
            return iter(())
        run = attempt if self._lacking else step
        return branches(lambda facts: run(spec, state, name, facts, job), self.choices, {})

    def outcomes(self, code: int) -> tuple[Outcome, ...]:
        mask = self._shared | self._of_focus.get(self.model.packing.focus.read(code), 0)
        if (part := code & mask) not in self._known:
            state = self.model.unpack(part, mask, True)
            self._known[part] = tuple([self._outcome(state, *each) for each in self.steps(state)])
        return self._known[part]

    def _outcome(self, state: State, facts: Record, result: Step) -> Outcome:
        """Equal outcomes are one object, so that states can be grouped by them."""
        change = () if result.state is state else _change(self.model.packing, state, result.state)
        verdict = result.refusal, result.first, result.effects, result.rows, result.flaw
        key = (*facts.items(), verdict, change)
        if (outcome := self._distinct.get(key)) is None:
            outcome = self._distinct[key] = Outcome(facts, *verdict, *change)
        return outcome


def _uncertain(spec: Spec, event: EventType) -> set[str]:
    """The facts that an event may lack though the host is not at fault: computed ones with no
    `otherwise`, and other triggers' arguments. A result goes ahead without any, so all count."""
    settled = {name for name, each in spec.computed.items() if each.otherwise is not None}
    if event.kind == "result":
        return spec.facts.keys() - settled
    arguments = {each.arg for each in spec.events.values() if each.arg not in (None, event.arg)}
    needed = (name for name, t in spec.facts.items() if t.kind != "text" and not t.optional)
    return {*spec.computed, *(name for name in needed if name in arguments)} - {
        *settled,
        *spec.domain.facts,
    }


def attempt(spec: Spec, state: State, event: str, facts: Record, job: str | None) -> Step:
    """`step`, for facts of which some may be `MISSING`."""
    return step(spec, state, event, _Supplied(facts), job)


def present(facts: Record) -> dict[str, Value]:
    return {name: value for name, value in facts.items() if value != MISSING}


class _Supplied(dict[str, Value]):
    def __init__(self, facts: Record) -> None:
        self._facts = facts

    def __missing__(self, name: str) -> Value:
        if (value := self._facts[name]) == MISSING:
            raise KeyError(name)
        return value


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
            elif key in packing.counters[owner]:
                counters.append((owner, key, value))
    return keep, put, tuple(counters)


class _Moves(dict[int, set[tuple[int, int]]]):
    """The changes that actions with one mask can make. The inner loop only subscripts this."""

    def __init__(self, actions: list[Action], shown: int) -> None:
        self.actions, self.shown = actions, shown

    def __missing__(self, part: int) -> set[tuple[int, int]]:
        outcomes = [outcome for action in self.actions for outcome in action.outcomes(part)]
        shown = self.shown
        moves = self[part] = {(o.keep, o.put & shown) for o in outcomes if ~o.keep & shown}
        return moves
