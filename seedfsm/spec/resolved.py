"""A spec that has been checked: what the runtime, the checker and the drawings all read."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from attrs import field, frozen

from seedfsm.spec.data import Formula, Keeping
from seedfsm.spec.domain import Domain
from seedfsm.spec.expressions import Type
from seedfsm.spec.model import Document, Examples, MachineTable, RowTable, Target, Voice
from seedfsm.spec.problems import Key, Problem
from seedfsm.spec.terms import Assignment, Binary, Const, Ref, Term, walk
from seedfsm.spec.tools import OTHER

BACK = "@back"
_NOTHING = Const(None)
Actor = Literal["agent", "operator", "system"]


@frozen
class Check:
    """A condition, under the name by which a refusal cites it."""

    name: str
    test: Term


@frozen(eq=False)
class Row:
    """A row, with its expressions checked. `index` counts among its trigger's rows."""

    machine: str
    trigger: str
    index: int
    table: RowTable
    checks: tuple[Check, ...]
    assignments: tuple[Assignment, ...]
    after: int | None = None  # seconds

    @property
    def key(self) -> Key:
        """Where it is written."""
        return "machines", self.machine, "on", self.trigger, self.index


@frozen(eq=False)
class Machine:
    """A machine, with its nesting worked out. Its leaf is stored under its name."""

    name: str
    table: MachineTable
    leaves: tuple[str, ...]
    within: Mapping[str, frozenset[str]]  # each state's leaves
    interrupts: Mapping[str, str]  # leaf -> its top-level state, where an `@back` row leaves that
    variables: Mapping[str, Type]  # by their keys in the state, `back` among them
    work: Mapping[str, str]  # by leaf
    rows: Mapping[str, tuple[Row, ...]]  # by trigger, call or result, as they were written

    @property
    def per_job(self) -> bool:
        return self.table.per == "job"

    @property
    def back(self) -> str:
        """The key of the leaf that `@back` returns to."""
        return f"{self.name}.back"

    def sources(self, row: Row) -> set[str]:
        """The leaves from which a row leads."""
        return {leaf for state in row.table.from_ for leaf in self.within[state]}

    def first_leaf(self, state: str) -> str:
        return next(leaf for leaf in self.leaves if leaf in self.within[state])

    def keys_for(self, event: EventType) -> list[str]:
        """The keys in `rows` that apply to an event. With none, the machine does not name it."""
        return [key for key in event.row_keys if key in self.rows]

    def rows_for(self, event: EventType) -> list[Row]:
        return [row for key in self.keys_for(event) for row in self.rows[key]]


@frozen
class EventType:
    """Something that can happen. Only a permit or a call has `checks`."""

    name: str
    kind: Literal["trigger", "question", "permit", "call", "result"]
    by: Actor
    target: Target = "focused"
    arg: str | None = None
    description: str = ""
    checks: tuple[Check, ...] = ()
    about: Term = _NOTHING
    cautions: tuple[Check, ...] = ()  # named by what they say
    optional: bool = False  # its argument may be left out
    row_keys: tuple[str, ...] = ()  # a machine's rows under any of these apply to it


@frozen
class Approval:
    """An approval, checked. `expires` is in seconds."""

    name: str
    when: Term
    role: str | None
    people: int
    expires: float | None
    description: str = ""

    @property
    def fact(self) -> str:
        """The fact that says whether the call being judged has this approval."""
        return f"approved.{self.name}"


@frozen
class Interlock:
    """An interlock, checked."""

    name: str
    when: Term
    first: str | None


@frozen
class Invariant:
    """An invariant, checked. It is broken where `when` holds and `then` does not.

    For the kinds "after" and "between", `then` is asked of earlier steps: of any, or of those
    since `when` last held.
    """

    name: str
    kind: Literal["always", "step", "can_reach", "initially", "never_refused", "after", "between"]
    when: Term
    then: Term
    each_job: bool
    text: str
    description: str

    @property
    def statement(self) -> str:
        return "for each job, " * self.each_job + " ".join(self.text.split())


@frozen(eq=False)
class Spec:
    name: str
    source: Mapping[str, Any] = field(repr=False)  # the merged TOML, as plain data
    document: Document = field(repr=False)
    facts: Mapping[str, Type] = field(repr=False)
    events: Mapping[str, EventType] = field(repr=False)
    machines: Mapping[str, Machine] = field(repr=False)
    interlocks: tuple[Interlock, ...] = field(repr=False)
    domain: Domain = field(repr=False)
    approvals: Mapping[str, Approval] = field(factory=dict, repr=False)
    computed: Mapping[str, Formula] = field(factory=dict, repr=False)  # by fact
    memory: Mapping[str, tuple[Keeping, ...]] = field(factory=dict, repr=False)
    parent: str | None = field(default=None, repr=False)  # what `load_spec` takes to load it
    invariants: tuple[Invariant, ...] = field(default=(), repr=False)
    examples: Examples = field(default=Examples(), repr=False)
    invariants_source: Mapping[str, Any] = field(factory=dict, repr=False)
    voice: Voice = field(default=Voice(), repr=False)
    briefing: tuple[Check, ...] = field(default=(), repr=False)  # named by what they say
    voice_problems: tuple[Problem, ...] = field(default=(), repr=False)
    # The core keeps what it compiles here, so that it lives exactly as long as the spec.
    compiled: dict[object, Any] = field(factory=dict, init=False, repr=False)

    def terms(self) -> Iterator[Term]:
        """Every expression that a step or an invariant evaluates."""
        for event in self.events.values():
            yield from (check.test for check in event.checks)
        for row in self.rows():
            yield from (check.test for check in row.checks)
            yield from (assignment.value for assignment in row.assignments)
        yield from (interlock.when for interlock in self.interlocks)
        yield from (approval.when for approval in self.approvals.values())
        yield from (term for each in self.invariants for term in (each.when, each.then))

    def rows(self) -> Iterator[Row]:
        for machine in self.machines.values():
            for rows in machine.rows.values():
                yield from rows

    def tool_event(self, moment: Literal["call", "result"], tool: str) -> str | None:
        """The event that a tool's call or result raises. None if the spec has no `permits.call`."""
        if f"result.{OTHER}" not in self.events:
            return None
        return name if (name := f"{moment}.{tool}") in self.events else f"{moment}.{OTHER}"

    def remembers(self, event: str) -> bool:
        """Whether any memory is kept on `call.TOOL`, `result.TOOL` or `prompt`."""
        return any(event in each.events for ways in self.memory.values() for each in ways)

    def limits(self, fact: str) -> frozenset[int]:
        """The numbers that a count is compared with."""
        return frozenset(
            side.value
            for term in self.terms()
            for part in walk(term)
            if isinstance(part, Binary) and Ref("facts", fact) in (part.left, part.right)
            for side in (part.left, part.right)
            if isinstance(side, Const) and isinstance(side.value, int)
        )

    def digest(self) -> str:
        """Names the rules and their invariants, whatever files or voice they came with."""
        text = json.dumps([self.source, self.invariants_source])
        return hashlib.sha256(text.encode()).hexdigest()[:16]
