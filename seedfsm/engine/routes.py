"""The shortest legal sequence of moves after which an event can be allowed.

The search is hopeful: a fact that is not known takes whichever value helps, and work ends in any
way that it can. A route that needs no operator comes before any that does.
"""

import functools
import heapq
import itertools
from collections.abc import Collection, Iterator

from seedfsm.core.choices import branches, domains, names_in
from seedfsm.core.state import Record, State, pending_work
from seedfsm.core.step import Step, step
from seedfsm.engine.moves import JOBS_OFFERED, Offer, is_the_agents
from seedfsm.engine.timers import timed_rows
from seedfsm.spec.expressions import NAME_KINDS
from seedfsm.spec.resolved import EventType, Spec
from seedfsm.spec.terms import Ref, Term, Value, specialise, walk
from seedfsm.spec.tools import OTHER

MAX_STATES = 300  # a refusal must be quick, so a route further away than this is not given
Route = tuple[Offer, ...]
_Items = tuple[tuple[str, Value], ...]
_Position = tuple[_Items, tuple[_Items, ...]]  # a state without what steers nothing


def route(
    spec: Spec,
    state: State,
    event: str,
    facts: Record = frozendict(),
    start: Offer | None = None,
    without: Collection[str] = (),
) -> Route | None:
    """None if there is none. `facts` are those of the event; `start` fixes the first move, and
    the moves in `without` are not used.
    """
    names, known = names_in(spec, state), dict[str, Value]()
    for name, value in facts.items():
        kind = spec.facts[name].kind if name in spec.facts else "text"
        # Names that the state does not hold are all alike, so their searches can be shared.
        is_new = kind in NAME_KINDS and value is not None and value not in names[kind]
        if kind != "text":
            known[name] = names[kind][-1] if is_new else value
    first = start and Offer(start.event, _job(spec, start))
    found = _search(
        spec, _position(spec, state), event, tuple(known.items()), first, frozenset(without)
    )
    return found and tuple(_named(spec, offer, facts) for offer in found)


def _job(spec: Spec, offer: Offer) -> str | None:
    return offer.argument if spec.events[offer.event].target == "arg" else None


def _named(spec: Spec, offer: Offer, facts: Record) -> Offer:
    fact = spec.events[offer.event].arg
    if fact and spec.facts[fact].kind != "text" and facts.get(fact) is not None:
        return Offer(offer.event, str(facts[fact]))
    return offer


@functools.lru_cache(maxsize=512)
def _search(
    spec: Spec,
    origin: _Position,
    goal: str,
    items: _Items,
    start: Offer | None,
    without: frozenset[str],
) -> Route | None:
    known = dict(items)
    # What is computed from this call's arguments says nothing of another call's.
    lasting = {name: value for name, value in items if name not in spec.computed}
    moves = tuple(each for each in relevant_moves(spec, goal) if each.name not in without)
    order = itertools.count()
    queue: list[tuple[int, int, int, _Position, Route]] = [(0, 0, 0, origin, ())]
    seen: set[_Position] = set()
    while queue and len(seen) < MAX_STATES:
        asked, length, _, position, path = heapq.heappop(queue)
        # Jobs can be made without end, and a second new one helps no more than the first.
        if position in seen or len(position[1]) > len(origin[1]) + 1:
            continue
        seen.add(position)
        state = _state(position)
        if any(not each.refusal for each in _steps(spec, state, goal, known)):
            return path
        for offer in [start] if start and not path else _offers(state, moves):
            asks = asked or spec.events[offer.event].kind == "question"
            for after in _after(spec, state, offer, lasting):
                entry = asks, length + 1, next(order) + 1, _position(spec, after), (*path, offer)
                heapq.heappush(queue, entry)
    return None


def _offers(state: State, moves: tuple[EventType, ...]) -> Iterator[Offer]:
    for event in moves:
        jobs = [job for job in reversed(list(state.jobs)) if job != state["job"]]
        yield from (Offer(event.name, job) for job in (jobs if event.target == "arg" else [None]))


def _steps(
    spec: Spec, state: State, event: str, known: Record, job: str | None = None
) -> list[Step]:
    choices = domains(spec, names_in(spec, state))
    tried = branches(lambda facts: step(spec, state, event, facts, job), choices, known)
    return [result for _, result in itertools.islice(tried, MAX_STATES)]


def _after(spec: Spec, state: State, offer: Offer, known: Record) -> Iterator[State]:
    """Where a move can come to rest, with any `first` before it and any result after it."""
    event = spec.events[offer.event]
    if event.arg and known.get(event.arg) is None:
        known = {name: value for name, value in known.items() if spec.facts[name].kind == "session"}
    results = _steps(spec, state, event.name, known, offer.argument)
    if first := next((each.first for each in results if each.first), None):
        for rest in _rests(spec, _steps(spec, state, first, known), known):
            results += _steps(spec, rest, event.name, known, offer.argument)
    for rest in _rests(spec, results, known):
        if event.kind == "call":
            result = f"result.{event.name.removeprefix('call.')}"
            yield from _rests(spec, _steps(spec, rest, result, known), known)
        else:
            yield rest


def _rests(spec: Spec, results: list[Step], known: Record) -> list[State]:
    """The states in which accepted steps leave the machines, once all work has ended."""
    positions = list(dict.fromkeys(_position(spec, r.state) for r in results if r.accepted))
    rests = []
    for position in positions:  # which grows as work ends
        if not (work := pending_work(spec, state := _state(position))):
            rests.append(state)
            continue
        for trigger in spec.document.triggers.system:
            ended = (r.state for r in _steps(spec, state, trigger, known) if r.accepted)
            new = (_position(spec, each) for each in ended if pending_work(spec, each) != work)
            positions += [each for each in dict.fromkeys(new) if each not in positions]
    return rests


def _position(spec: Spec, state: State) -> _Position:
    idle = _idle_variables(spec)

    def items(record: Record) -> _Items:
        return tuple((key, None if key in idle else value) for key, value in record.items())

    recent = {*list(state.jobs)[-JOBS_OFFERED:], state["job"]}
    return items(state.values), tuple(items(state.jobs[id_]) for id_ in state.jobs if id_ in recent)


def _state(position: _Position) -> State:
    jobs = map(dict, position[1])
    return State(dict(position[0]), {str(job["id"]): job for job in jobs})


@functools.lru_cache(maxsize=16)
def _idle_variables(spec: Spec) -> frozenset[str]:
    variables = (each for machine in spec.machines.values() for each in machine.variables.items())
    return frozenset(key for key, type_ in variables if type_.kind in ("text", "counter"))


@functools.lru_cache(maxsize=256)
def relevant_moves(spec: Spec, goal: str) -> tuple[EventType, ...]:
    """The moves that change a machine on which the goal depends, directly or through each other."""
    timed = {row.trigger for row in timed_rows(spec)}
    moves = [
        event
        for event in spec.events.values()
        if is_the_agents(event)
        or event.name in timed
        or (event.kind == "call" and event.name != f"call.{OTHER}")
    ]
    needed, relevant = machines_of(spec, spec.events[goal])[0], list[EventType]()
    while more := [e for e in moves if e not in relevant and machines_of(spec, e)[1] & needed]:
        relevant += more
        needed = needed.union(*(machines_of(spec, event)[0] for event in more))
    return tuple(event for event in moves if event in relevant)


@functools.lru_cache(maxsize=1024)
def machines_of(spec: Spec, event: EventType) -> tuple[set[str], set[str]]:
    """The machines that an event reads, and those that it changes. All jobs count as one."""

    def owner(ref: Ref) -> str:
        return ref.key.partition(".")[0] if ref.source in ("state", "next") else "job"

    events = [event]
    if event.kind == "call":
        events.append(spec.events[f"result.{event.name.removeprefix('call.')}"])
    rows = [row for each in events for m in spec.machines.values() for row in m.rows_for(each)]
    checks = [*event.checks, *(check for row in rows for check in row.checks)]
    terms: list[Term] = [check.test for check in checks]
    terms += [specialise(each.when, event.name, event.by) for each in spec.interlocks]
    named = {"job" if spec.machines[row.machine].per_job else row.machine for row in rows}
    refs = (part for term in terms for part in walk(term) if isinstance(part, Ref))
    read = {owner(ref) for ref in refs if ref.source != "facts"}
    return read | named, named | {owner(each.place) for row in rows for each in row.assignments}
