"""Checked expressions, turned back into text and narrowed to one event or state."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

from attrs import evolve

from seedfsm.spec.resolved import Actor, Approval, EventType, Interlock, Machine, Row, Spec
from seedfsm.spec.terms import (
    Among,
    Binary,
    Const,
    Guard,
    Logic,
    Not,
    Performs,
    Ref,
    Source,
    Term,
    Value,
    specialise,
)

TRUE, FALSE = Const(True), Const(False)
_Joint = Literal["and", "or"]
_PREFIXES = {"job": "job.", "target": "target.", "next": "next.", "next_job": "next.job."}


def wording(term: Term) -> str:
    """The term in the language of specs. A guard goes by its name."""
    match term:
        case Const(value):
            return _literal(value)
        case Ref("event", key):
            return "by" if key == "by" else "event"
        case Ref(source, key):
            return (_PREFIXES.get(source, "") + key).removesuffix(".id" * (key == "id"))
        case Guard(name, _):
            return name
        case Not(Binary("==", left, right)):
            return f"{wording(left)} != {wording(right)}"
        case Not(Among(item, values)) if len(values) == 1:
            return f"{wording(item)} != {_literal(next(iter(values)))}"
        case Not(body):
            return f"not {_operand(body)}"
        case Logic(operator, parts):
            return f" {operator} ".join(map(_operand, parts))
        case Binary(operator, left, right):
            return f"{wording(left)} {operator} {wording(right)}"
        case Among(item, values):
            listed = ", ".join(sorted(map(_literal, values)))
            return f"{wording(item)} {f'== {listed}' if len(values) == 1 else f'in [{listed}]'}"
    assert isinstance(term, Performs)
    return f"{term.effect!r} in effects"


def given(term: Term, known: Mapping[Ref, Term]) -> Term:
    """What is left to decide once some values are known. A guard that this touches is opened."""
    match term:
        case Ref():
            return known.get(term, term)
        case Among(item, values):
            inner = given(item, known)
            return (
                Const(inner.value in values) if isinstance(inner, Const) else Among(inner, values)
            )
        case Binary(operator, left, right):
            sides = given(left, known), given(right, known)
            if operator == "==" and (sides[0] == sides[1] or all(type(s) is Const for s in sides)):
                return Const(sides[0] == sides[1])
            return Binary(operator, *sides)
        case Guard(_, body):
            inner = given(body, known)
            return term if inner == body and not isinstance(inner, Const) else inner
        case Not(body):
            inner = given(body, known)
            return Const(not inner.value) if isinstance(inner, Const) else Not(inner)
        case Logic(operator, parts):
            decisive, idle = Const(operator == "or"), Const(operator == "and")
            narrowed = [*_parts(operator, given(part, known)) for part in parts]
            kept = tuple(part for part in narrowed if part != idle)
            if decisive in kept:
                return decisive
            return Logic(operator, kept) if len(kept) > 1 else kept[0] if kept else idle
    return term


def simplified(term: Term, holds: bool = True) -> Term:
    """That the term holds or does not, with guards opened, each `not` next to a test, and no test
    repeated where it can stand once."""
    match term:
        case Guard(_, body):
            return simplified(body, holds)
        case Not(body):
            return simplified(body, not holds)
        case Const(value):
            return Const(bool(value) == holds)
        case Logic(operator, parts):
            joint: _Joint = "and" if (operator == "and") == holds else "or"
            return _joined(joint, [simplified(part, holds) for part in parts])
    return term if holds else Not(term)


def _joined(joint: _Joint, terms: Iterable[Term]) -> Term:
    other: _Joint = "or" if joint == "and" else "and"
    parts = [*dict.fromkeys([*_parts(joint, term) for term in terms])]
    # `a and (not a or b)` is `a and b`.
    settled = {part.body if isinstance(part, Not) else Not(part) for part in parts}
    if not settled.isdisjoint(parts):
        return Const(joint == "or")
    arms = [_parts(other, part) for part in parts]
    arms = [[each for each in arm if each not in settled] or arm for arm in arms]
    # `a and b or a and c` is `a and (b or c)`.
    shared = [each for each in arms[0] if all(each in arm for arm in arms)] if arms else []
    if len(arms) > 1 and shared:
        rests = [[each for each in arm if each not in shared] for arm in arms]
        rest = [_joined(joint, [_joined(other, each) for each in rests])] if all(rests) else []
        return _joined(other, [*shared, *rest])
    left = [*_parts(joint, arm[0] if len(arm) == 1 else Logic(other, tuple(arm))) for arm in arms]
    # What is left of one part may settle another.
    return given(Logic(joint, tuple(left)), {}) if left == parts else _joined(joint, left)


def _parts(joint: _Joint, term: Term) -> list[Term]:
    return list(term.parts) if isinstance(term, Logic) and term.operator == joint else [term]


def requirement(spec: Spec, event: EventType) -> Term:
    """The event's permit, and a row of each machine that names it, other than a row whose effect
    is a refusal. Interlocks come on top."""
    parts = [check.test for check in event.checks]
    for machine in spec.machines.values():
        if rows := machine.rows_for(event):
            kinds = spec.document.effects
            granting = [r for r in rows if all(kinds.get(e) != "refusal" for e in r.table.do)]
            parts.append(_some_row(machine, event, granting))
    return given(specialise(Logic("and", tuple(parts)), event.name, event.by), {})


def _some_row(machine: Machine, event: EventType, rows: list[Row]) -> Term:
    sources: dict[tuple[Term, ...], set[str]] = defaultdict(set)
    for row in rows:
        tests = tuple(check.test for check in row.checks)
        sources[tests].update(*(machine.within[state] for state in row.table.from_))
    owner: Source = "job" if event.target == "focused" else "target"
    place = Ref(owner if machine.per_job else "state", machine.name)
    arms = []
    for tests, leaves in sources.items():
        if machine.per_job and event.target == "new":
            inside: Term = Const(machine.leaves[0] in leaves)
        elif len(leaves) == len(machine.leaves) and not machine.per_job:
            inside = TRUE
        else:
            inside = Among(place, frozenset(leaves))
        arms.append(Logic("and", (inside, *tests)))
    return Logic("or", tuple(arms))


def obstacles(
    spec: Spec, event: EventType, known: Mapping[Ref, Term] = frozendict()
) -> Iterator[Interlock]:
    """The interlocks that can hold for an event, each narrowed to it and to what is known."""
    rows = [row for machine in spec.machines.values() for row in machine.rows_for(event)]
    moved = {row.machine for row in rows if row.table.to is not None}
    assigned = {each.place.key for row in rows for each in row.assignments}
    unchanged: dict[Ref, Term] = {
        Ref("next", key): Ref("state", key)
        for name, machine in spec.machines.items()
        for key in (name, *machine.variables)
        if name not in moved and key not in assigned
    }
    if "job" not in assigned:
        unchanged[Ref("next_job", "id")] = Ref("job", "id")
    for interlock in spec.interlocks if event.kind != "result" else ():
        when = given(given(specialise(interlock.when, event.name, event.by), unchanged), known)
        if when != FALSE:
            yield evolve(interlock, when=when)


def approvals(spec: Spec, event: EventType) -> Iterator[Approval]:
    """The approvals that a call can need, each narrowed to it."""
    for approval in spec.approvals.values() if event.kind == "call" else ():
        if (when := given(specialise(approval.when, event.name, event.by), {})) != FALSE:
            yield evolve(approval, when=when)


def events_of(spec: Spec, key: str) -> list[EventType]:
    """The events to which a machine's rows under `key` apply, such as the calls of a group."""
    return [event for event in spec.events.values() if key in event.row_keys]


def actor(spec: Spec, row: Row) -> Actor:
    return events_of(spec, row.trigger)[0].by


def _operand(term: Term) -> str:
    return f"({wording(term)})" if isinstance(term, Logic) else wording(term)


def _literal(value: Value) -> str:
    return repr(value) if isinstance(value, str) else str(value).lower()
