"""Rules that would be drawn and proved, and yet would not be enforced as they are written."""

from collections.abc import Iterator

from seedfsm.spec.problems import Key, Problem
from seedfsm.spec.resolved import EventType, Row, Spec
from seedfsm.spec.terms import Const, Ref, Term, specialise, walk

# What a data expression can read on each kind of event, besides the memory and the clock.
_BRINGS = {"call": {"tool", "args"}, "result": {"tool", "args", "result"}, "prompt": {"prompt"}}


def problems(spec: Spec) -> Iterator[Problem]:
    yield from _timers(spec)
    yield from _approvals(spec)
    yield from _inputs(spec)


def row_key(row: Row) -> Key:
    return "machines", row.machine, "on", row.trigger, row.index


def _timers(spec: Spec) -> Iterator[Problem]:
    """`step` knows no clock, so a state and a trigger must be enough to tell the time to wait."""
    for row in (row for row in spec.rows() if row.after):
        machine, key = spec.machines[row.machine], (*row_key(row), "after")
        others = [other for other in spec.rows() if other.trigger == row.trigger]
        if machine.per_job or row.trigger not in spec.document.triggers.system:
            yield Problem(key, "is for a project's machine, and a trigger under triggers.system")
        elif any(bool(other.after) != (other.machine == row.machine) for other in others):
            message = f"every row of {row.trigger} in this machine needs it, and none in another"
            yield Problem(key, f"{message}; use a second trigger")
        elif any(
            other.after not in (None, row.after) and _leaves(spec, other) & _leaves(spec, row)
            for other in others
        ):
            yield Problem(key, "differs from another row's for this state; use a second trigger")


def _leaves(spec: Spec, row: Row) -> set[str]:
    return {leaf for state in row.table.from_ for leaf in spec.machines[row.machine].within[state]}


def _approvals(spec: Spec) -> Iterator[Problem]:
    calls = [event for event in spec.events.values() if event.kind == "call"]
    for name, approval in spec.approvals.items():
        never = all(specialise(approval.when, e.name, e.by) == Const(False) for e in calls)
        if never and approval.when != Const(False):
            yield Problem(("approvals", name, "when"), "holds for no call, and only a call waits")


def _inputs(spec: Spec) -> Iterator[Problem]:
    """A data expression that reads what its event does not bring would fail every time."""
    for name, ways in spec.memory.items():
        for index, way in enumerate(ways):
            read = {each for formula in way.formulas() for each in formula.inputs}
            for on in way.on:
                for lacking in sorted(read - {"now", *_BRINGS[on.partition(".")[0]]}):
                    yield Problem(("memory", name, index), f"{on} brings no `{lacking}`")
    for event in spec.events.values() if spec.computed else ():
        brought = {
            "now",
            *_BRINGS.get("prompt" if event.name == "human_prompt" else event.kind, ()),
        }
        for key, term in _conditions(spec, event):
            for fact in (p.key for p in walk(term) if isinstance(p, Ref) and p.source == "facts"):
                if fact in spec.computed and (absent := spec.computed[fact].inputs - brought):
                    cure = "; begin with `event == 'call' and`" * (key[0] == "interlocks")
                    message = f"{fact} reads `{min(absent)}`, which this event does not bring"
                    yield Problem(key, message + cure)


def _conditions(spec: Spec, event: EventType) -> Iterator[tuple[Key, Term]]:
    """Every expression that `step` may evaluate for an event, and where it is written."""
    yield from ((("permits", *event.name.split(".", 1)), check.test) for check in event.checks)
    for row in (row for machine in spec.machines.values() for row in machine.rows_for(event)):
        yield from ((row_key(row), check.test) for check in row.checks)
        yield from ((row_key(row), each.value) for each in row.assignments)
    for interlock in spec.interlocks if event.kind != "result" else ():
        yield ("interlocks", interlock.name), specialise(interlock.when, event.name, event.by)
    for approval in spec.approvals.values() if event.kind == "call" else ():
        yield ("approvals", approval.name), specialise(approval.when, event.name, event.by)
