"""What the agent can do from here. Each move is found by trying it on `step`."""

from collections import ChainMap
from collections.abc import Iterable, Iterator

from attrs import frozen

from seedfsm.core.choices import Domains, branches, domains, names_in
from seedfsm.core.state import Record, State
from seedfsm.core.step import step
from seedfsm.spec.resolved import EventType, Spec
from seedfsm.spec.terms import Value

JOBS_OFFERED = 5


@frozen
class Offer:
    """A move that is legal now. With no `argument`, one that takes one is legal for some."""

    event: str
    argument: str | None = None


class _Hopeful(dict[str, Value]):
    """The facts that are known, and guesses for the rest. Text decides nothing, and is left out."""

    def __init__(self, spec: Spec, known: Record, guesses: Record) -> None:
        self._spec, self._known, self._guesses = spec, known, guesses

    def __missing__(self, fact: str) -> Value:
        if self._spec.facts[fact].kind == "text":
            return None
        try:
            return self._known[fact]
        except KeyError:
            return self._guesses[fact]


def is_the_agents(event: EventType) -> bool:
    return event.kind == "question" or (event.kind, event.by) == ("trigger", "agent")


def offers(
    spec: Spec, state: State, facts: Record, among: Iterable[str] | None = None
) -> list[Offer]:
    """The agent's triggers and questions that are legal, be it only after a `first`.

    One that depends on a fact which `facts` lacks is offered if some value would make it legal.
    """
    named = (spec.events.get(name) for name in (spec.events if among is None else among))
    events = [event for event in named if event and is_the_agents(event)]
    choices = domains(spec, names_in(spec, state)) if events else {}
    return [offer for event in events for offer in _offers(spec, state, event, facts, choices)]


def known_value(facts: Record, name: str) -> Value:
    """None if it is not known. `get` would not fetch a fact that has yet to be read."""
    try:
        return facts[name]
    except KeyError:
        return None


def _offers(
    spec: Spec, state: State, event: EventType, facts: Record, choices: Domains
) -> Iterator[Offer]:
    def legal(known: Record, job: str | None = None) -> bool:
        def run(guesses: Record) -> bool:
            return not step(spec, state, event.name, _Hopeful(spec, known, guesses), job).refusal

        return any(ok for _, ok in branches(run, choices, {}))

    if event.target == "arg":
        recent = [job for job in state.jobs if job != state["job"]][-10 * JOBS_OFFERED :]
        jobs = [job for job in recent if legal(facts, job)]
        yield from (Offer(event.name, job) for job in jobs[-JOBS_OFFERED:])
    elif event.arg is None or spec.facts[event.arg].kind == "text":
        if legal(facts):
            yield Offer(event.name)
    elif (argument := known_value(facts, event.arg)) is not None:
        if legal(facts):
            yield Offer(event.name, str(argument))
    else:
        # Other facts follow from the argument, which the agent has yet to choose. They are known
        # only for a name that the state already holds.
        sessions = (name for name, type_ in spec.facts.items() if type_.kind == "session")
        actors = {name: value for name in sessions if (value := known_value(facts, name))}
        held = names_in(spec, state).get(spec.facts[event.arg].kind, [])[:-1]
        if any(
            legal(ChainMap({event.arg: value}, facts if value in held else actors))  # type: ignore[arg-type]
            for value in choices[event.arg]
        ):
            yield Offer(event.name)
