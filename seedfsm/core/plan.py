"""The flat table for one event, compiled when the event is first seen."""

from collections.abc import Iterator, Mapping
from typing import Literal

from attrs import frozen

from seedfsm.core.evaluate import Function, function
from seedfsm.core.state import Record, blank, unborn_job
from seedfsm.errors import InputError
from seedfsm.spec.problems import unknown
from seedfsm.spec.resolved import BACK, Check, EventType, Machine, Row, Spec
from seedfsm.spec.terms import Binary, Const, Logic, Not, Ref, Term, Value, specialise, walk
lazy from seedfsm.core.hierarchy import edges  # `transitions` is slow to import; permits skip it


@frozen
class Refusal:
    """Why an event is not legal.

    `name` is the guard, machine or interlock that says so, the fact that is missing, the variable
    that would leave its range, or the approval that the call waits for.
    """

    kind: Literal[
        "guard",
        "state",
        "overlap",
        "job",
        "interlock",
        "form",
        "effect",
        "fact",
        "range",
        "approval",
    ]
    name: str


Tests = tuple[tuple[Function, Refusal], ...]


@frozen
class Cell:
    """What a row does from one leaf. `changes` is what is known before any expression is read."""

    row: Row
    tests: Tests
    changes: Record
    assignments: tuple[tuple[str, str, Function], ...]  # source, key, value
    effects: tuple[str, ...]
    ranges: Tests


@frozen
class Column:
    """One machine's cells, by leaf and by the leaf that `@back` would return to."""

    name: str
    per_job: bool
    back: str | None
    cells: Mapping[tuple[Value, Value], tuple[Cell, ...]]
    absent: Refusal


@frozen
class Plan:
    event: EventType
    tests: Tests
    columns: tuple[Column, ...]
    refusing: Tests  # interlocks, each as the test that it does not hold
    early: Tests  # those of them that can be judged with no row chosen
    deferring: tuple[tuple[Function, str], ...]
    approvals: Tests
    unborn: Record


def compile_plan(spec: Spec, name: str) -> Plan:
    if name not in spec.events:
        raise InputError(unknown("event", name, spec.events))
    event = spec.events[name]
    live = [
        (interlock, when)
        for interlock in (spec.interlocks if event.kind != "result" else ())
        if (when := specialise(interlock.when, name, event.by)) != Const(False)
    ]
    approvals = [
        (Logic("or", (Not(when), Ref("facts", approval.fact))), Refusal("approval", approval.name))
        for approval in (spec.approvals.values() if event.kind == "call" else ())
        if (when := specialise(approval.when, name, event.by)) != Const(False)
    ]
    refusing = [(when, Refusal("interlock", b.name)) for b, when in live if b.first is None]
    plan = spec.compiled[name] = Plan(
        event,
        _tests(event.checks),
        tuple(_column(spec, m, event) for m in spec.machines.values() if m.keys_for(event)),
        tuple((function(Not(when)), why) for when, why in refusing),
        tuple((function(Not(when)), why) for when, why in refusing if not _looks_ahead(when)),
        tuple((function(when), b.first) for b, when in live if b.first is not None),
        tuple((function(test), why) for test, why in approvals),
        unborn_job(spec),
    )
    return plan


def _looks_ahead(term: Term) -> bool:
    return any(isinstance(part, Ref) and part.source.startswith("next") for part in walk(term))


def _tests(checks: tuple[Check, ...]) -> Tests:
    return tuple((function(check.test), Refusal("guard", check.name)) for check in checks)


def _column(spec: Spec, machine: Machine, event: EventType) -> Column:
    cells: dict[tuple[Value, Value], tuple[Cell, ...]] = {}
    for edge in (edge for key in machine.keys_for(event) for edge in edges(machine, key)):
        cell = _cell(spec, machine, edge.row, edge.source, edge.to)
        for back in [edge.to] if edge.row.table.to == BACK else [None, *machine.leaves]:
            cells[edge.source, back] = (*cells.get((edge.source, back), ()), cell)
    back_key = machine.back if machine.interrupts else None
    return Column(machine.name, machine.per_job, back_key, cells, Refusal("state", machine.name))


def _cell(spec: Spec, machine: Machine, row: Row, source: str, to: str) -> Cell:
    changes: dict[str, Value] = {}
    effects = row.table.do
    if to != source:
        changes = blank(machine) if to == machine.leaves[0] else {machine.name: to}
        if machine.interrupts.get(to) != machine.interrupts.get(source):
            changes[machine.back] = source if to in machine.interrupts else None
        if to in machine.work:
            effects += (machine.work[to],)
    assignments = tuple((a.place.source, a.place.key, function(a.value)) for a in row.assignments)
    return Cell(row, _tests(row.checks), changes, assignments, effects, tuple(_ranges(spec, row)))


def _ranges(spec: Spec, row: Row) -> Iterator[tuple[Function, Refusal]]:
    """For each int that a row sets, the test that its new value is in range."""
    types = {key: t for machine in spec.machines.values() for key, t in machine.variables.items()}
    for each in row.assignments:
        if (type_ := types.get(each.place.key)) and type_.kind == "int":
            above = Binary(">=", each.value, Const(type_.low))
            test = Logic("and", (above, Binary("<=", each.value, Const(type_.high))))
            if each.place.source != "state":  # with no job, nothing is set
                test = Logic("or", (Binary("==", Ref(each.place.source, "id"), Const(None)), test))
            yield function(test), Refusal("range", each.place.key)
