"""The flat table for one event, compiled when the event is first seen."""

from collections.abc import Mapping
from typing import Literal

from attrs import frozen

from seedfsm.core.evaluate import Function, function
from seedfsm.core.state import Record, blank, unborn_job
from seedfsm.errors import InputError
from seedfsm.spec.problems import unknown
from seedfsm.spec.resolved import BACK, Chart, Check, EventType, Rule, Spec
from seedfsm.spec.terms import Const, Not, Read, Term, Value, specialise, walk


@frozen
class Refusal:
    """Why an event is not legal. `name` is the guard, machine or interlock that says so."""

    kind: Literal["guard", "state", "overlap", "job", "interlock", "form", "effect"]
    name: str


Tests = tuple[tuple[Function, Refusal], ...]


@frozen
class Move:
    """What a rule does from one leaf. `changes` is what is known before any expression is read."""

    rule: Rule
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
        (barrier, when)
        for barrier in spec.barriers
        if (when := specialise(barrier.when, name, event.by)) != Const(False)
    ]
    refusing = [(when, Refusal("interlock", b.name)) for b, when in live if b.first is None]
    plan = spec.compiled[name] = Plan(
        event,
        _tests(event.checks),
        tuple(_column(chart, name) for chart in spec.charts.values() if name in chart.rules),
        tuple((function(Not(when)), why) for when, why in refusing),
        tuple((function(Not(when)), why) for when, why in refusing if not _looks_ahead(when)),
        tuple((function(when), b.first) for b, when in live if b.first is not None),
        unborn_job(spec),
    )
    return plan


def _looks_ahead(term: Term) -> bool:
    return any(isinstance(part, Read) and part.source.startswith("next") for part in walk(term))


def _tests(checks: tuple[Check, ...]) -> Tests:
    return tuple((function(check.test), Refusal("guard", check.name)) for check in checks)


def _column(chart: Chart, trigger: str) -> Column:
    # Importing `transitions` costs more than a hook's whole work, and permits never need it.
    from seedfsm.core.hierarchy import edges

    moves: dict[tuple[Value, Value], tuple[Move, ...]] = {}
    for edge in edges(chart, trigger):
        move = _move(chart, edge.rule, edge.source, edge.to)
        for back in [edge.to] if edge.rule.row.to == BACK else [None, *chart.leaves]:
            moves[edge.source, back] = (*moves.get((edge.source, back), ()), move)
    back_key = chart.back if chart.interrupts else None
    return Column(chart.name, chart.per_job, back_key, moves, Refusal("state", chart.name))


def _move(chart: Chart, rule: Rule, source: str, to: str) -> Move:
    changes: dict[str, Value] = {}
    effects = rule.row.do
    if to != source:
        changes = blank(chart) if to == chart.leaves[0] else {chart.name: to}
        if chart.interrupts.get(to) != chart.interrupts.get(source):
            changes[chart.back] = source if to in chart.interrupts else None
        if to in chart.work:
            effects += (chart.work[to],)
    assignments = tuple((a.place.source, a.place.key, function(a.value)) for a in rule.assignments)
    return Move(rule, _tests(rule.checks), changes, assignments, effects)
