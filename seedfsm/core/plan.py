"""The flat table for one event, compiled when the event is first seen."""

from collections.abc import Mapping
from typing import Literal

from attrs import frozen

from seedfsm.core.evaluate import Function, function
from seedfsm.core.state import Record, blank, unborn_job
from seedfsm.errors import InputError
from seedfsm.spec.problems import unknown
from seedfsm.spec.resolved import BACK, Check, EventType, Machine, Row, Spec
from seedfsm.spec.terms import Const, Not, Ref, Term, Value, specialise, walk


@frozen
class Refusal:
    """Why an event is not legal. `name` is the guard, machine or interlock that says so."""

    kind: Literal["guard", "state", "overlap", "job", "interlock", "form", "effect"]
    name: str


Tests = tuple[tuple[Function, Refusal], ...]


@frozen
class Move:
    """What a row does from one leaf. `changes` is what is known before any expression is read."""

    row: Row
    tests: Tests
    changes: Record
    assignments: tuple[tuple[str, str, Function], ...]  # source, key, value
    effects: tuple[str, ...]


@frozen
class Column:
    """One machine's moves, by leaf and by the leaf that `@back` would return to."""

    name: str
    per_job: bool
    back: str | None
    moves: Mapping[tuple[Value, Value], tuple[Move, ...]]
    absent: Refusal


@frozen
class Plan:
    event: EventType
    tests: Tests
    columns: tuple[Column, ...]
    refusing: Tests  # interlocks, each as the test that it does not hold
    early: Tests  # those of them that can be judged with no row chosen
    deferring: tuple[tuple[Function, str], ...]
    unborn: Record


def compile_plan(spec: Spec, name: str) -> Plan:
    if name not in spec.events:
        raise InputError(unknown("event", name, spec.events))
    event = spec.events[name]
    live = [
        (interlock, when)
        for interlock in spec.interlocks
        if (when := specialise(interlock.when, name, event.by)) != Const(False)
    ]
    refusing = [(when, Refusal("interlock", b.name)) for b, when in live if b.first is None]
    plan = spec.compiled[name] = Plan(
        event,
        _tests(event.checks),
        tuple(_column(machine, name) for machine in spec.machines.values() if name in machine.rows),
        tuple((function(Not(when)), why) for when, why in refusing),
        tuple((function(Not(when)), why) for when, why in refusing if not _looks_ahead(when)),
        tuple((function(when), b.first) for b, when in live if b.first is not None),
        unborn_job(spec),
    )
    return plan


def _looks_ahead(term: Term) -> bool:
    return any(isinstance(part, Ref) and part.source.startswith("next") for part in walk(term))


def _tests(checks: tuple[Check, ...]) -> Tests:
    return tuple((function(check.test), Refusal("guard", check.name)) for check in checks)


def _column(machine: Machine, trigger: str) -> Column:
    # Importing `transitions` costs more than a hook's whole work, and permits never need it.
    from seedfsm.core.hierarchy import edges

    moves: dict[tuple[Value, Value], tuple[Move, ...]] = {}
    for edge in edges(machine, trigger):
        move = _move(machine, edge.row, edge.source, edge.to)
        for back in [edge.to] if edge.row.table.to == BACK else [None, *machine.leaves]:
            moves[edge.source, back] = (*moves.get((edge.source, back), ()), move)
    back_key = machine.back if machine.interrupts else None
    return Column(machine.name, machine.per_job, back_key, moves, Refusal("state", machine.name))


def _move(machine: Machine, row: Row, source: str, to: str) -> Move:
    changes: dict[str, Value] = {}
    effects = row.table.do
    if to != source:
        changes = blank(machine) if to == machine.leaves[0] else {machine.name: to}
        if machine.interrupts.get(to) != machine.interrupts.get(source):
            changes[machine.back] = source if to in machine.interrupts else None
        if to in machine.work:
            effects += (machine.work[to],)
    assignments = tuple((a.place.source, a.place.key, function(a.value)) for a in row.assignments)
    return Move(row, _tests(row.checks), changes, assignments, effects)
