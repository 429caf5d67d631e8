"""Which values an expression or an event can depend on, told from its text alone."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from seedfsm.spec.resolved import EventType, Spec
from seedfsm.spec.terms import Performs, Ref, Term, specialise, walk

Reads = Mapping[str, set[str]]  # keys by `Source`, and the effects that are asked about


def term_reads(terms: Iterable[Term]) -> dict[str, set[str]]:
    reads: dict[str, set[str]] = defaultdict(set)
    for term in terms:
        for part in walk(term):
            if isinstance(part, Ref):
                reads[part.source].add(part.key)
            elif isinstance(part, Performs):
                reads["effects"].add(part.effect)
    return reads


def event_reads(spec: Spec, event: EventType) -> Reads:
    """All that `step` may look at. To change a job or the focus is to read which job it is."""
    rules = [rule for chart in spec.machines.values() for rule in chart.rows.get(event.name, ())]
    assignments = [each for rule in rules for each in rule.assignments]
    reads = term_reads(
        [
            *(check.test for check in event.checks),
            *(check.test for rule in rules for check in rule.checks),
            *(assignment.value for assignment in assignments),
            *(specialise(barrier.when, event.name, event.by) for barrier in spec.interlocks),
        ]
    )
    for chart in spec.machines.values():
        if event.name in chart.rows:
            reads["target" if chart.per_job else "state"] |= {chart.name, chart.back}
    for place in (assignment.place for assignment in assignments):
        if place.source != "state" or place.key == "job":
            reads["target" if place.source == "target" else "job"].add("id")
    return reads
