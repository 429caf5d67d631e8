"""Which values can influence which, so that a check can leave the others out.

A *cone* is a set of values that is closed: if an event can change one of them, the cone also holds
all that decides whether that event is accepted and what it writes there. The rest of the state
then has no say in how the cone's values move. So a search of the cone alone finds exactly the
values, steps and paths that a search of everything would find there, and each of its traces is a
real one.

A value goes by its key in the state, with the prefix "job." if it is a job's. Rows also write
texts, counters and effects, which have the prefix "does ". These steer nothing and are in no cone.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from attrs import evolve, frozen

from seedfsm.check.reads import Reads, conditions, machine_reads, term_reads
from seedfsm.spec.resolved import BACK, EventType, Machine, Row, Spec
from seedfsm.spec.terms import Assignment, Const, Term

Cone = frozenset[str]
JOBS: Cone = frozenset(["job", "job.id"])  # which jobs exist, and which is focused

_PREFIXES = {
    **dict.fromkeys(["state", "next"], ""),
    **dict.fromkeys(["job", "next_job", "target"], "job."),
    "effects": "does ",
}


@frozen
class Access:
    """What one machine's rows for an event read and write, and whether they can refuse it."""

    reads: Cone
    writes: Cone
    can_refuse: bool


class Cones:
    """Of several specs, the cones that are closed under the events of them all.

    Each alias is an event that a spec lacks, the spec, and the event that it takes it for.
    """

    def __init__(self, *specs: Spec, aliases: Iterable[tuple[str, Spec, str]] = ()) -> None:
        self.everything = JOBS.union(*map(_steering, specs))
        self.accesses: dict[str, dict[str, Access]] = defaultdict(dict)  # by event, machine
        self.deciding: dict[str, Cone] = defaultdict(frozenset)  # whether an event is accepted
        for spec in specs:
            for event in spec.events.values():
                self._add(event.name, spec, event)
        for name, spec, other in aliases:
            self._add(name, spec, spec.events[other])
        self._inputs: dict[str, set[str]] = defaultdict(set)
        for name, accesses in self.accesses.items():
            for access in accesses.values():
                for key in access.writes:
                    self._inputs[key] |= access.reads | self.deciding[name]
        self._closure = functools.cache(self._close)

    def _add(self, name: str, spec: Spec, event: EventType) -> None:
        deciding = keys_of(conditions(spec, event)) & self.everything
        if event.target != "focused":
            deciding |= JOBS
        for machine in spec.machines.values():
            if machine.keys_for(event):
                access = _access(machine, event, spec)
                access = evolve(access, reads=access.reads & self.everything)
                if other := self.accesses[name].get(machine.name):
                    reads, writes = access.reads | other.reads, access.writes | other.writes
                    access = Access(reads, writes, access.can_refuse or other.can_refuse)
                self.accesses[name][machine.name] = access
                if access.can_refuse:
                    deciding |= access.reads
        self.deciding[name] |= deciding

    def around(self, keys: Iterable[str]) -> Cone:
        """The smallest cone that holds these values."""
        return frozenset[str]().union(*map(self._closure, self.everything.intersection(keys)))

    def _close(self, key: str) -> Cone:
        found, pending = {key}, [key]
        while pending:
            each = pending.pop()
            inputs = self._inputs[each] | JOBS if is_of_jobs(each) else self._inputs[each]
            pending += inputs - found
            found |= inputs
        return frozenset(found)

    def of_event(self, event: str) -> Iterator[Cone]:
        """Cones that between them show what each machine's rows do on an event."""
        for access in self.accesses[event].values():
            yield self.around(self.deciding[event] | access.reads)

    def showing(self, event: str, keys: Cone) -> Cone:
        """The smallest cone that shows if an event is accepted, and what it writes to `keys`."""
        writing = (each.reads for each in self.accesses[event].values() if each.writes & keys)
        return self.around(self.deciding[event].union(keys, *writing))

    def machines_on(self, event: str, cone: Cone) -> frozenset[str] | None:
        """The machines whose part in an event the cone shows. None if it cannot judge the event,
        which then changes nothing in it."""
        if not self.deciding[event] <= cone:
            return None
        return frozenset(name for name, each in self.accesses[event].items() if each.reads <= cone)

    def read_by(self, event: str) -> Cone:
        return self.deciding[event].union(*(each.reads for each in self.accesses[event].values()))

    def written_by(self, event: str) -> Cone:
        return frozenset[str]().union(*(each.writes for each in self.accesses[event].values()))


def keys_of(terms: Iterable[Term]) -> Cone:
    return _keys(term_reads(terms))


def key_of(source: str, key: str) -> str:
    return _PREFIXES[source] + key


def is_of_jobs(key: str) -> bool:
    return key.partition(".")[0] == "job"


def widest(cones: Iterable[Cone]) -> list[Cone]:
    """Those that lie inside no other, the largest first."""
    kept: list[Cone] = []
    for cone in sorted(dict.fromkeys(cones), key=len, reverse=True):
        if not any(cone <= other for other in kept):
            kept.append(cone)
    return kept


def _steering(spec: Spec) -> Iterator[str]:
    for machine in spec.machines.values():
        kept = (k for k, t in machine.variables.items() if t.kind not in ("text", "counter"))
        yield from (key_of("job" if machine.per_job else "state", k) for k in (machine.name, *kept))


def _keys(reads: Reads) -> Cone:
    return frozenset(key_of(source, key) for source in _PREFIXES for key in reads[source])


def _access(machine: Machine, event: EventType, spec: Spec) -> Access:
    rows, reads = machine.rows_for(event), _keys(machine_reads(machine, event))
    writes = {key_of(a.place.source, a.place.key) for row in rows for a in row.assignments}
    writes |= {key_of("effects", effect) for row in rows for effect in row.table.do}
    if reached := {leaf for row in rows for leaf in _destinations(machine, row)}:
        # A machine that returns to its first state clears its variables.
        cleared = machine.variables if machine.leaves[0] in reached else ()
        source = "target" if machine.per_job else "state"
        writes |= {key_of(source, key) for key in (machine.name, machine.back, *cleared)}
        writes |= {key_of("effects", machine.work[leaf]) for leaf in reached & machine.work.keys()}
    if event.target == "new" and any(map(is_of_jobs, reads)):
        writes.add("job.id")
    can_refuse = event.kind != "result" and not _always_moves(machine, rows, spec)
    return Access(reads, frozenset(writes), can_refuse)


def _destinations(machine: Machine, row: Row) -> Iterable[str]:
    if row.table.to is None or len(machine.leaves) == 1:
        return ()
    return machine.leaves if row.table.to == BACK else machine.within[row.table.to]


def _always_moves(machine: Machine, rows: list[Row], spec: Spec) -> bool:
    """Whether each leaf has exactly one row, and nothing can stop it."""
    sources = Counter(
        leaf for row in rows for state in row.table.from_ for leaf in machine.within[state]
    )
    return (
        not machine.per_job
        and sources == Counter(machine.leaves)
        and not any(row.checks or row.table.to == BACK for row in rows)
        and all(_is_safe(each, spec) for row in rows for each in row.assignments)
    )


def _is_safe(assignment: Assignment, spec: Spec) -> bool:
    """Whether it needs no fact and leaves no range."""
    if not isinstance(assignment.value, Const):
        return False
    key, value = assignment.place.key, assignment.value.value
    types = [m.variables[key] for m in spec.machines.values() if key in m.variables]
    return all(value in range(t.low, t.high + 1) for t in types if t.kind == "int")
