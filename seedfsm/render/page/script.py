"""The data on which the review page's script runs: the plans that `step` runs, with their words."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from attrs import asdict

from seedfsm.check import Bounds, TraceStep, Violation
from seedfsm.core.choices import domains
from seedfsm.core.evaluate import term_of
from seedfsm.core.plan import Cell, Column, Refusal, Tests, compile_plan
from seedfsm.core.state import Record, initial_state, unborn_job
from seedfsm.engine.routes import machines_of
from seedfsm.render.conditions import FALSE
from seedfsm.render.domain import Deed, part
from seedfsm.render.machine import box_id
from seedfsm.render.prose import approvers, fact_in_words, label, plain, sentence, series
from seedfsm.render.reasons import says, voiced
from seedfsm.spec.expressions import NAME_KINDS
from seedfsm.spec.resolved import BACK, EventType, Machine, Spec
from seedfsm.spec.terms import Among, Binary, Const, Guard, Logic, Not, Ref, Term, Value

_FAULTS = {"range": "{} would leave its range", "overlap": "{} has several enabled rows"}
MAX_VALUES = 12  # of one number; a longer range is sampled


def names(spec: Spec) -> dict[str, Sequence[str]]:
    """For each kind of name that the spec has, those that the checker uses."""
    kinds = {type_.kind for type_ in spec.facts.values()}
    return {kind: each for kind, each in Bounds().extent(spec).names().items() if kind in kinds}


def script_data(spec: Spec, violations: Iterable[Violation]) -> str:
    writer = _PlanWriter(spec)
    variables = {
        key: t for machine in spec.machines.values() for key, t in machine.variables.items()
    }
    idle = {key for key, type_ in variables.items() if type_.kind in ("text", "counter")}
    data = {
        "start": asdict(initial_state(spec)),
        "unborn": unborn_job(spec),
        "events": [writer.event(event) for event in spec.events.values()],
        "pool": [json.loads(each) for each in writer.pool],
        "machines": [_machine(spec, machine) for machine in spec.machines.values()],
        "facts": dict(_facts(spec)),
        "names": names(spec),
        "holders": {
            kind: [k for k, t in variables.items() if t.kind == kind] for kind in names(spec)
        },
        "steering": ["job", *spec.machines, *(k for k in variables if k not in idle)],
        "effects": [_effect(spec, name, kind) for name, kind in spec.document.effects.items()],
        "counterexamples": [
            {
                "name": each.invariant,
                "note": each.note,
                "steps": [_played(spec, step) for step in each.trace],
            }
            for each in violations
        ],
    }
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


class _PlanWriter:
    """Each test is stored once, in `pool`, with the words for its failure."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.pool: dict[str, int] = {}
        self._deeds = [deed for chapter in part(spec).chapters(spec) for deed in chapter.deeds]

    def event(self, event: EventType) -> dict[str, Any]:
        spec, plan = self.spec, compile_plan(self.spec, event.name)
        reads, changes = machines_of(spec, event)
        deeds = [deed for deed in self._deeds if deed.event == event.name]
        timed = (row.table.after for row in spec.rows() if row.after and row.trigger == event.name)
        return {
            "name": event.name,
            "label": label(spec, event.name),
            "about": deeds[0].title if deeds else event.description,
            "kind": event.kind,
            "by": event.by,
            "target": event.target,
            "after": f"after {durations}"
            if (durations := series(dict.fromkeys(map(str, timed)), "or"))
            else "",
            "facts": _shared_facts(deeds),
            "arg": event.arg,
            "reads": sorted(reads),
            "changes": sorted(changes),
            "tests": self._tests(event, plan.tests),
            "columns": [self._column(event, column) for column in plan.columns],
            "early": self._tests(event, plan.early),
            "refusing": self._tests(event, plan.refusing),
            "approvals": self._tests(event, plan.approvals),
            "deferring": [
                self._test(event, term_of(holds), Refusal("interlock", first))
                for holds, first in plan.deferring
            ],
        }

    def _column(self, event: EventType, column: Column) -> dict[str, Any]:
        cells = {id(cell): (*key, cell) for key, each in column.cells.items() for cell in each}
        leaves = frozenset(leaf for leaf, _ in column.cells)
        inside = Among(Ref("job" if column.per_job else "state", column.name), leaves)
        return {
            "name": column.name,
            "perJob": column.per_job,
            "back": column.back,
            "absent": self._test(event, inside, column.absent),
            "overlap": self._test(event, FALSE, Refusal("overlap", column.name)),
            "cells": [self._cell(event, *each) for each in cells.values()],
        }

    def _cell(self, event: EventType, leaf: Value, back: Value, cell: Cell) -> dict[str, Any]:
        return {
            "leaf": leaf,
            "back": back if cell.row.table.to == BACK else None,
            "tests": self._tests(event, cell.tests),
            "ranges": self._tests(event, cell.ranges),
            "changes": cell.changes,
            "assignments": [[*place, _term(term_of(value))] for *place, value in cell.assignments],
            "effects": cell.effects,
        }

    def _tests(self, event: EventType, tests: Tests) -> list[int]:
        return [self._test(event, term_of(test), refusal) for test, refusal in tests]

    def _test(self, event: EventType, term: Term, refusal: Refusal) -> int:
        test = {
            "term": _term(term),
            "name": refusal.name,
            "needs": sentence(_needs(self.spec, term, refusal)),
            "says": says(self.spec, event.name, refusal),
        }
        return self.pool.setdefault(json.dumps(test), len(self.pool))


def _needs(spec: Spec, term: Term, refusal: Refusal) -> str:
    name = refusal.name
    match refusal.kind:
        case "interlock" if name in spec.document.interlocks:
            return f"the interlock {name} holds: {plain(spec, term, holds=False)}"
        case "interlock":
            return f"{name} must come first, and did not clear the way"
        case "overlap":
            return f"{name} has several enabled rows for it"
        case "range":
            return f"it would take {name} out of its range"
        case "approval":
            return f"it waits for the approval {name}, by {approvers(spec.approvals[name])}"
    return "it is never allowed" if term == FALSE else f"it is allowed only if {plain(spec, term)}"


def _term(term: Term) -> list[Any]:
    match term:
        case Const(value):
            return ["const", value]
        case Ref("facts", name):
            return ["facts", name]
        case Ref(source, key):
            return ["ref", source, key]
        case Guard(_, body):
            return _term(body)
        case Not(body):
            return ["not", _term(body)]
        case Logic(operator, parts):
            return [operator, *map(_term, parts)]
        case Among(item, values):
            return ["in", _term(item), sorted(values, key=repr)]
    assert isinstance(term, Binary)
    return [term.operator, _term(term.left), _term(term.right)]


def _shared_facts(deeds: Sequence[Deed]) -> Record:
    facts = deeds[0].facts.items() if deeds else ()
    return {k: v for k, v in facts if all((k, v) in deed.facts.items() for deed in deeds)}


def _machine(spec: Spec, machine: Machine) -> dict[str, Any]:
    def boxes(leaf: str) -> list[str]:
        return [
            box_id(machine.name, name) for name, inner in machine.within.items() if leaf in inner
        ]

    return {
        "name": machine.name,
        "perJob": machine.per_job,
        "work": list(machine.work.items()),
        "variables": [key for key, type_ in machine.variables.items() if type_.kind != "text"],
        "boxes": [[leaf, boxes(leaf)] for leaf in machine.leaves],
    }


def _facts(spec: Spec) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, values in domains(spec, dict.fromkeys(NAME_KINDS, ())).items():
        kind = spec.facts[name].kind
        if kind == "int" and len(values) > MAX_VALUES:
            near = {limit + offset for limit in spec.limits(name) for offset in (-1, 0, 1)}
            sampled = {*values[:2], values[len(values) // 2], values[-1], *near}
            values = [each for each in sorted(sampled, key=lambda n: n or 0) if each in values]
        words = [fact_in_words(spec, name, value) for value in (True, False)]
        yield (
            name,
            {
                "values": list(values),
                "names": kind if kind in NAME_KINDS else None,
                "computed": name in spec.computed,
                "words": words if kind == "bool" else None,
            },
        )


def _effect(spec: Spec, name: str, kind: str) -> tuple[str, str, bool]:
    """Its name, what it tells the agent or the operator, and whether it is a refusal."""
    if kind == "refusal":
        return name, says(spec, name, Refusal("effect", name)) or f"Refused: {name}.", True
    notice = spec.voice.notices.get(name)
    told = voiced(spec, notice.agent or notice.operator) if notice else ""
    return name, told or ("" if kind == "words" else f"seedfsm runs {name}."), False


def circumstances(spec: Spec, step: TraceStep) -> str:
    """The facts of a step in a trace, and how it ended unless it was accepted."""
    notes = [fact_in_words(spec, *each) for each in step.facts.items() if each[1] is not None]
    notes += [f"{name} is missing" for name in step.missing]
    if fault := step.result.refusal or step.result.flaw:
        notes.append(_FAULTS.get(fault.kind, "refused by {}").format(fault.name))
    if step.result.first:
        notes.append(f"trips {step.result.first}")
    return ", ".join(notes)


def _played(spec: Spec, step: TraceStep) -> dict[str, Any]:
    return {
        "event": step.event,
        "job": step.job,
        "facts": dict(step.facts),
        "note": circumstances(spec, step),
        "state": asdict(step.state),
        "effects": step.result.effects,
    }
