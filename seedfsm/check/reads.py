"""Which values an expression or an event can depend on, told from its text alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from seedfsm.spec.resolved import EventType, Machine, Spec
from seedfsm.spec.terms import Const, Performs, Ref, Term, operands, specialise

Reads = Mapping[str, set[str]]  # keys by `Source`, and the effects that are asked about


def term_reads(terms: Iterable[Term]) -> dict[str, set[str]]:
    reads: dict[str, set[str]] = defaultdict(set)
    pending = list(terms)
    for term in pending:
        if isinstance(term, Ref):
            reads[term.source].add(term.key)
        elif isinstance(term, Performs):
            reads["effects"].add(term.effect)
        else:
            pending += operands(term)
    return reads


def conditions(spec: Spec, event: EventType) -> list[Term]:
    """What `step` asks of an event apart from its rows: permits, interlocks and approvals."""
    if (key := ("conditions", event.name)) not in spec.compiled:
        spec.compiled[key] = [*(check.test for check in event.checks), *_restraints(spec, event)]
    found: list[Term] = spec.compiled[key]
    return found


def _restraints(spec: Spec, event: EventType) -> Iterator[Term]:
    if event.kind != "result":
        yield from (specialise(each.when, event.name, event.by) for each in spec.interlocks)
    for approval in spec.approvals.values() if event.kind == "call" else ():
        if (when := specialise(approval.when, event.name, event.by)) != Const(False):
            yield from (when, Ref("facts", approval.fact))


def machine_reads(machine: Machine, event: EventType) -> Reads:
    """What a machine's rows look at. To change a job or the focus is to read which job it is."""
    rows = machine.rows_for(event)
    assignments = [each for row in rows for each in row.assignments]
    guards = [check.test for row in rows for check in row.checks]
    reads = term_reads([*guards, *(each.value for each in assignments)])
    if machine.keys_for(event):
        reads["target" if machine.per_job else "state"] |= {machine.name, machine.back}
    for place in (assignment.place for assignment in assignments):
        if place.source != "state" or place.key == "job":
            reads["target" if place.source == "target" else "job"].add("id")
    return reads


def event_reads(spec: Spec, event: EventType) -> Reads:
    """All that `step` may look at."""
    reads = term_reads(conditions(spec, event))
    for machine in spec.machines.values():
        if machine.keys_for(event):
            for source, keys in machine_reads(machine, event).items():
                reads[source] |= keys
    return reads
