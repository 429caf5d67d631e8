"""Rules that would be drawn and proved, and yet would not be enforced as they are written."""

from collections.abc import Iterator

from seedfsm.spec import reliance
from seedfsm.spec.expressions import USE_AN_INT
from seedfsm.spec.problems import Key, Problem, unknown
from seedfsm.spec.resolved import BACK, EventType, Row, Spec
from seedfsm.spec.terms import Binary, Const, Ref, Term, specialise, walk

# What a data expression can read on each kind of event, besides the memory and the clock.
_BRINGS = {"call": {"tool", "args"}, "result": {"tool", "args", "result"}, "prompt": {"prompt"}}


def of_rules(spec: Spec) -> Iterator[Problem]:
    yield from reliance.problems(spec)
    yield from _lost_assignments(spec)
    yield from _timers(spec)
    yield from _approvals(spec)
    yield from _inputs(spec)


def of_invariants(spec: Spec) -> Iterator[Problem]:
    for invariant in spec.invariants:
        parts = (part for term in (invariant.when, invariant.then) for part in walk(term))
        tests = (p for p in parts if isinstance(p, Binary) and p.operator not in ("+", "-"))
        if any(_counters(spec, test.left) != _counters(spec, test.right) for test in tests):
            message = "a counter has no bound, so only its change can be proved"
            cure = "as in `next.m.n == m.n + 1`"
            yield Problem(("invariants", invariant.name), f"{message}, {cure}; {USE_AN_INT}")
    for fact, examples in spec.examples.facts.items():
        key = ("examples", "facts", fact)
        if fact not in spec.computed:
            yield Problem(key, unknown("computed fact", fact, spec.computed))
        for index, example in enumerate(examples):
            if example.fails and example.gives is not None:
                yield Problem((*key, index), "has both `gives` and `fails`")


def _counters(spec: Spec, term: Term) -> int:
    """How many counters a sum adds, less those that it subtracts."""
    match term:
        case Ref(source, key) if source != "facts":
            types = (machine.variables.get(key) for machine in spec.machines.values())
            return any(type_ and type_.kind == "counter" for type_ in types)
        case Binary("+" | "-" as sign, left, right):
            return _counters(spec, left) + _counters(spec, right) * (1 if sign == "+" else -1)
    return 0


def _lost_assignments(spec: Spec) -> Iterator[Problem]:
    for row in spec.rows():
        machine, to = spec.machines[row.machine], row.table.to
        start, own = machine.leaves[0], "target" if machine.per_job else "state"
        if to is None or to == BACK or machine.first_leaf(to) != start:
            continue
        for each in row.assignments if start not in machine.sources(row) else ():
            type_ = machine.variables.get(each.place.key)
            if type_ and each.place.source == own and each.value != Const(type_.start):
                message = f"{each.place.key} is cleared as {machine.name} returns to {start}"
                yield Problem((*row.key, "set"), f"{message}; keep it in another machine")


def _timers(spec: Spec) -> Iterator[Problem]:
    """`step` knows no clock, so a state and a trigger must be enough to tell the time to wait."""
    for row in (row for row in spec.rows() if row.after):
        machine, key = spec.machines[row.machine], (*row.key, "after")
        others = [other for other in spec.rows() if other.trigger == row.trigger]
        if machine.per_job or row.trigger not in spec.document.triggers.system:
            yield Problem(key, "is for a project's machine, and a trigger under triggers.system")
        elif any(bool(other.after) != (other.machine == row.machine) for other in others):
            message = f"every row of {row.trigger} in this machine needs it, and none in another"
            yield Problem(key, f"{message}; use a second trigger")
        elif any(
            other.after not in (None, row.after) and machine.sources(other) & machine.sources(row)
            for other in others
        ):
            yield Problem(key, "differs from another row's for this state; use a second trigger")
        elif sooner := next((each for each in spec.rows() if _forestalls(spec, each, row)), None):
            yield Problem(key, f"would never come: {sooner.trigger} leaves the state sooner")


def _forestalls(spec: Spec, first: Row, second: Row) -> bool:
    within = spec.machines[second.machine].within
    if first.machine != second.machine or first.checks or first.table.to in (None, BACK):
        return False
    return 0 < (first.after or 0) < (second.after or 0) and all(
        any(within[state] <= within[each] for each in first.table.from_)
        and not within[state] & within[first.table.to or ""]
        for state in second.table.from_
    )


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
        yield from ((row.key, check.test) for check in row.checks)
        yield from ((row.key, each.value) for each in row.assignments)
    for interlock in spec.interlocks if event.kind != "result" else ():
        yield ("interlocks", interlock.name), specialise(interlock.when, event.name, event.by)
    for approval in spec.approvals.values() if event.kind == "call" else ():
        yield ("approvals", approval.name), specialise(approval.when, event.name, event.by)
