"""What the agent can do from here. Each move is found by trying it on `step`."""

from collections.abc import Iterable, Iterator

from attrs import frozen

from seedfsm.core.choices import branches, domains, names_in
from seedfsm.core.state import Record, State
from seedfsm.core.step import step
from seedfsm.spec.resolved import EventType, Spec
from seedfsm.spec.terms import Value

_JOBS_OFFERED = 5


@frozen
class Offer:
    """A move that is legal now. With no `argument`, one that takes one is legal for some."""

    event: str
    argument: str | None = None


class _Untexted(dict[str, Value]):
    """Text decides nothing and can be costly to fetch, so a trial goes without it."""

    def __init__(self, spec: Spec, facts: Record) -> None:
        super().__init__((name, None) for name, type_ in spec.facts.items() if type_.kind == "text")
        self.facts = facts

    def __missing__(self, fact: str) -> Value:
        return self.facts[fact]


def offers(
    spec: Spec, state: State, facts: Record, among: Iterable[str] | None = None
) -> list[Offer]:
    """The agent's triggers and questions that are legal, be it only after a `first`."""
    events = [
        spec.events[name]
        for name in (spec.events if among is None else among)
        if name in spec.events
    ]
    trial = _Untexted(spec, facts)
    return [
        offer
        for event in events
        if event.kind == "question" or (event.kind, event.by) == ("trigger", "agent")
        for offer in _offers(spec, state, event, trial)
    ]


def _offers(spec: Spec, state: State, event: EventType, facts: Record) -> Iterator[Offer]:
    def legal(given: Record, job: str | None = None) -> bool:
        return step(spec, state, event.name, given, job).refusal is None

    if event.target == "arg":
        recent = [job for job in state.jobs if job != state["job"]][-10 * _JOBS_OFFERED :]
        jobs = [job for job in recent if legal(facts, job)]
        yield from (Offer(event.name, job) for job in jobs[-_JOBS_OFFERED:])
    elif event.arg is None or spec.facts[event.arg].kind == "text":
        if legal(facts):
            yield Offer(event.name)
    elif (argument := facts[event.arg]) is not None:
        if legal(facts):
            yield Offer(event.name, str(argument))
    else:
        actor = {name: facts[name] for name, type_ in spec.facts.items() if type_.kind == "session"}
        if any(ok for _, ok in branches(legal, domains(spec, names_in(spec, state)), actor)):
            yield Offer(event.name)
