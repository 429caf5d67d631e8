"""The one function that decides. The hook, the checker and the drawings all call it.

An event is legal when

1. its permits hold, if it has any;
2. every machine that names it has exactly one enabled row;
3. no interlock holds for it;
4. no int would leave its range; and
5. if it is a call, it has every approval that it needs.

A fact that is needed and missing refuses the event. A tool's result is the exception to all this:
it has already happened, so each machine takes its row if it can, and otherwise stays.

Every expression reads the state before the step, and then all machines move at once. If the only
interlocks that hold have a `first`, nothing moves: the caller fires that trigger, sees its work
through, and asks again.
"""

from collections import ChainMap
from typing import cast

from attrs import evolve, frozen

from seedfsm.core.evaluate import NO_JOB, View
from seedfsm.core.plan import Cell, Column, Plan, Refusal, Tests, compile_plan
from seedfsm.core.state import Record, State
from seedfsm.spec.resolved import Row, Spec
from seedfsm.spec.terms import Value

_NO_FACTS: Record = {}


@frozen
class Step:
    """Unless the event was accepted, `state` is the state that was given."""

    state: State
    refusal: Refusal | None = None
    first: str | None = None
    effects: tuple[str, ...] = ()  # work that the step begins is among them
    rows: tuple[Row, ...] = ()
    flaw: Refusal | None = None  # an overlap or a range that kept a machine from taking a result

    @property
    def accepted(self) -> bool:
        return self.refusal is None and self.first is None


def step(
    spec: Spec, state: State, event: str, facts: Record = _NO_FACTS, job: str | None = None
) -> Step:
    """Judge an event. `facts` is read on demand; `job` is the id for `target = "arg"`."""
    plan: Plan = spec.compiled.get(event) or compile_plan(spec, event)
    values = state.values
    focus = values["job"]
    focused = NO_JOB if focus is None else state.jobs[str(focus)]
    view = View(values, focused, facts, focused, values, focused)
    if plan.event.target == "new":
        # Old jobs may have been dropped from the state, but the newest never is.
        view.target = {**plan.unborn, "id": str(max(map(int, state.jobs), default=0) + 1)}
    elif plan.event.target == "arg":
        if job is None or job not in state.jobs:
            return Step(state, Refusal("job", "no_such_job"))
        view.target = state.jobs[job]
    elif plan.event.kind == "result":
        return _observe(spec, plan, state, view)
    if plan.event.optional:
        view.facts = ChainMap(cast(dict[str, Value], facts), {str(plan.event.arg): None})
    try:
        return _judge(plan, state, view)
    except KeyError as error:
        return Step(state, missing(spec, error))


def missing(spec: Spec, error: KeyError) -> Refusal:
    """The refusal for a fact that nobody supplies. Any other KeyError is a fault, and is raised."""
    if error.args and error.args[0] in spec.facts:
        return Refusal("fact", error.args[0])
    raise error


def _judge(plan: Plan, state: State, view: View) -> Step:
    # Interlocks such as a breach explain a refusal better than the guard that it happens to fail.
    if refusal := _failed(plan.tests, view):
        return Step(state, _failed(plan.early, view) or refusal)
    cells = []
    for column in plan.columns:
        cell = _choose(column, view)
        if isinstance(cell, Refusal):
            return Step(state, _failed(plan.early, view) or cell)
        cells.append((column.per_job, cell))

    result = _apply(state, view, cells) if cells else Step(state)
    if refusal := _failed(plan.refusing, view):
        return Step(state, refusal)
    for holds, first in plan.deferring:
        if holds(view):
            return Step(state, first=first)
    for _, cell in cells:
        if cell.ranges and (refusal := _failed(cell.ranges, view)):
            return Step(state, refusal)
    if plan.approvals and (refusal := _failed(plan.approvals, view)):
        return Step(state, refusal)
    return result


def _observe(spec: Spec, plan: Plan, state: State, view: View) -> Step:
    cells, flaw = [], None
    for column in plan.columns:
        try:
            cell = _choose(column, view)
            if isinstance(cell, Cell):
                # Read the new values now, so that a missing fact stops this machine alone.
                for _, _, value in cell.assignments:
                    value(view)
                cell = _failed(cell.ranges, view) or cell
        except KeyError as error:
            cell = missing(spec, error)
        if isinstance(cell, Cell):
            cells.append((column.per_job, cell))
        elif cell.kind in ("overlap", "range"):
            flaw = flaw or cell
    result = _apply(state, view, cells) if cells else Step(state)
    return evolve(result, flaw=flaw) if flaw else result


def _failed(tests: Tests, view: View) -> Refusal | None:
    for test, refusal in tests:
        if not test(view):
            return refusal
    return None


def _choose(column: Column, view: View) -> Cell | Refusal:
    """The one enabled row. Failing that, the guard of the row that came nearest."""
    record = view.target if column.per_job else view.state
    chosen, refusal, furthest = None, column.absent, -1
    for cell in column.cells.get((record[column.name], column.back and record[column.back]), ()):
        for passed, (test, why) in enumerate(cell.tests):
            if not test(view):
                if passed > furthest:
                    refusal, furthest = why, passed
                break
        else:
            if chosen is not None:
                return Refusal("overlap", column.name)
            chosen = cell
    return chosen or refusal


def _apply(state: State, view: View, cells: list[tuple[bool, Cell]]) -> Step:
    values = {**state.values}
    edited: dict[str, dict[str, Value]] = {}
    effects: tuple[str, ...] = ()
    rows: tuple[Row, ...] = ()
    for per_job, cell in cells:
        for source, key, value in cell.assignments:
            record = values if source == "state" else _edit(edited, getattr(view, source))
            record[key] = value(view)
        (_edit(edited, view.target) if per_job else values).update(cell.changes)
        effects += cell.effects
        rows += (cell.row,)
    focus = values["job"]
    if focus is not None and focus not in state.jobs:
        _edit(edited, view.target)  # a new job that is focused exists, even if no row moved it
    jobs = {**state.jobs, **edited} if edited else state.jobs
    view.next, view.next_job = values, NO_JOB if focus is None else jobs[str(focus)]
    return Step(State(values, jobs), None, None, effects, rows)


def _edit(edited: dict[str, dict[str, Value]], job: Record) -> dict[str, Value]:
    """The copy of a job that this step changes. With no job, changes go nowhere."""
    return {} if job is NO_JOB else edited.setdefault(str(job["id"]), {**job})
