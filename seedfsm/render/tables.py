"""A spec as tables of plain text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from seedfsm.core.hierarchy import edges
from seedfsm.render.conditions import (
    FALSE,
    TRUE,
    actor,
    approvals,
    given,
    obstacles,
    requirement,
    wording,
)
from seedfsm.render.domain import part
from seedfsm.render.formats import Table, tabled
from seedfsm.render.prose import approvers, budgets, kept_from, limits
from seedfsm.spec.resolved import BACK, EventType, Interlock, Machine, Row, Spec
from seedfsm.spec.terms import Const, Logic, Not, Ref, Term, walk

REFUSED, ALWAYS, NEVER = "✗", "yes", "no"
UNLESS = "unless an interlock holds"


def tables(spec: Spec) -> list[Table]:
    """Every table that has a row."""
    every = [
        *(matrix(spec, *heading, events) for heading, events in permit_groups(spec).items()),
        *(table for machine in spec.machines.values() for table in _machine(spec, machine)),
        *_definitions(spec),
    ]
    return [table for table in every if table.rows]


def _machine(spec: Spec, machine: Machine) -> Iterator[Table]:
    rows = [row for each in machine.rows.values() for row in each]
    yield _with_interlocks(
        machine.name,
        f"{machine.name}: transitions",
        f"{machine.table.description} Each cell gives the next state and, in brackets, its row. "
        f"{REFUSED} is a refusal; so is a cell marked ? when no row's guards hold. "
        "Other events leave this machine as it is.".lstrip(),
        ["trigger", *machine.leaves],
        [
            (name, list(_transitions(spec, machine, events, rows)))
            for name, events in alike(spec, machine).items()
        ],
    )
    yield tabled(
        f"{machine.name}.rows",
        f"{machine.name}: rows",
        "",
        ["row", "trigger", "by", "from", "if", "to", "set", "do"],
        (
            [
                number,
                row.trigger,
                f"after {row.table.after}" if row.after else actor(spec, row),
                ", ".join(row.table.from_),
                ", ".join(row.table.if_),
                {None: "(stays)", BACK: "(back)"}.get(row.table.to, row.table.to),
                row.table.set,
                ", ".join(row.table.do),
            ]
            for number, row in enumerate(rows, 1)
        ),
    )


_Cell = tuple[str, Sequence[Interlock]]  # its text, and the interlocks that may still hold there


def _with_interlocks(
    name: str, title: str, note: str, columns: list[str], rows: list[tuple[str, list[_Cell]]]
) -> Table:
    """A last column names the interlocks that depend on more than the cells' state."""
    unless = [
        ", ".join(dict.fromkeys(_cited(each) for _, left in cells for each in left))
        for _, cells in rows
    ]
    texts = [[first, *(text for text, _ in cells)] for first, cells in rows]
    if not any(unless):
        return tabled(name, title, note, columns, texts)
    ended = ([*row, last] for row, last in zip(texts, unless, strict=True))
    return tabled(name, title, note, [*columns, UNLESS], ended)


def _cited(interlock: Interlock) -> str:
    return f"{interlock.name} ({interlock.first} first)" if interlock.first else interlock.name


def is_barred(interlocks: Iterable[Interlock]) -> bool:
    return any(each.when == TRUE and each.first is None for each in interlocks)


def alike(spec: Spec, machine: Machine) -> Mapping[str, Sequence[EventType]]:
    """The events that a machine names, grouped by the keys of the rows that apply to them."""
    groups = defaultdict(list)
    for event in spec.events.values():
        if keys := tuple(machine.keys_for(event)):
            groups[keys].append(event)
    order = sorted(groups, key=lambda keys: list(machine.rows).index(keys[0]))
    return {" + ".join(keys): groups[keys] for keys in order}


def _transitions(
    spec: Spec, machine: Machine, events: Sequence[EventType], rows: list[Row]
) -> Iterator[_Cell]:
    moves: dict[str, dict[str, list[Interlock]]] = defaultdict(dict)
    for edge in (edge for key in machine.keys_for(events[0]) for edge in edges(machine, key)):
        known = {
            Ref("state", machine.name): Const(edge.source),
            Ref("next", machine.name): Const(edge.to),
        }
        interlocks = [list(obstacles(spec, event, known)) for event in events]
        if not all(map(is_barred, interlocks)):
            to = "(back)" if edge.row.table.to == BACK else edge.to
            text = f"{to}{'?' * bool(edge.row.checks)} [{rows.index(edge.row) + 1}]"
            moves[edge.source].setdefault(text, []).extend([*each for each in interlocks])
    for leaf in machine.leaves:
        left = [*interlocks for interlocks in moves[leaf].values()]
        yield ", ".join(moves[leaf]) or ("(stays)" if events[0].kind == "result" else REFUSED), left


def permit_groups(spec: Spec) -> Mapping[tuple[str, str, str], Mapping[str, EventType]]:
    """The name, title and first column of each table of permits, with the event of each row."""
    own = {**part(spec).PERMIT_TABLES, "call": ("calls", "Which tools may be called", "tool")}
    rest = "permits", "What else is permitted", "permit"
    groups: dict[tuple[str, str, str], dict[str, EventType]] = {
        h: {} for h in (*own.values(), rest)
    }
    for event in spec.events.values():
        group, _, name = event.name.partition(".")
        if event.kind in ("permit", "call"):
            groups[own.get(group, rest)][name if group in own else event.name] = event
    return groups


def deciding_machine(spec: Spec) -> Machine | None:
    """The first of the project's machines on which a permit depends."""
    permits = (event for group in permit_groups(spec).values() for event in group.values())
    read = {each for event in permits for each in walk(requirement(spec, event))}
    machines = [machine for machine in spec.machines.values() if not machine.per_job]
    return min(machines, key=lambda machine: Ref("state", machine.name) not in read, default=None)


def matrix(spec: Spec, name: str, title: str, first: str, events: Mapping[str, EventType]) -> Table:
    columns: dict[str, Mapping[Ref, Term]] = {"always": {}}
    if machine := deciding_machine(spec):
        title += f" in each state of {machine.name}"
        columns = {leaf: {Ref("state", machine.name): Const(leaf)} for leaf in machine.leaves}
    rows = [
        (row, [_permitted(spec, event, known) for known in columns.values()])
        for row, event in events.items()
    ]
    return _with_interlocks(name, title, "", [first, *columns], rows)


def _permitted(spec: Spec, event: EventType, known: Mapping[Ref, Term]) -> _Cell:
    waits = (Logic("or", (Not(a.when), Ref("facts", a.fact))) for a in approvals(spec, event))
    left = given(Logic("and", (requirement(spec, event), *waits)), known)
    interlocks = list(obstacles(spec, event, known))
    if left == FALSE or is_barred(interlocks):
        return NEVER, ()
    return ALWAYS if left == TRUE else f"if {wording(left)}", interlocks


def _definitions(spec: Spec) -> Iterator[Table]:
    document = spec.document
    yield tabled(
        "questions",
        "Questions",
        "The agent asks, and only the approving answer fires the trigger.",
        ["starts with", "trigger", "words", "approving answer", "asks to"],
        (
            [
                each.prefix,
                name,
                each.min_words,
                " / ".join(approving_answers(spec, name)),
                each.description,
            ]
            for name, each in document.questions.items()
        ),
    )
    yield tabled(
        "interlocks",
        "Interlocks",
        "These hold across all triggers and permits.",
        ["interlock", "when", "then", "why"],
        (
            [name, each.when, f"{each.first} first" if each.first else "refused", each.description]
            for name, each in document.interlocks.items()
        ),
    )
    yield tabled(
        "approvals",
        "Approvals",
        "The call waits. An approval is for its exact arguments, and is used once.",
        ["approval", "when", "by", "expires after", "why"],
        (
            [name, each.when, approvers(spec.approvals[name]), each.expires or "", each.description]
            for name, each in document.approvals.items()
        ),
    )
    yield tabled(
        "budgets",
        "Budgets",
        "",
        ["variable", "range", "starts at"],
        (
            [key, limits(type_), type_.start]
            for key, type_ in budgets(spec.machines.values()).items()
        ),
    )
    groups = ([name, ", ".join(tools)] for name, tools in document.groups.items())
    yield tabled("groups", "Groups of tools", "", ["group", "tools"], groups)
    yield tabled(
        "facts",
        "Computed facts",
        "A fact that cannot be computed, and has no `otherwise`, refuses the call.",
        ["fact", "type", "from"],
        ([name, limits(spec.facts[name]), each.shown()] for name, each in spec.computed.items()),
    )
    yield tabled("data", "Named data expressions", "", ["name", "is"], document.data.items())
    yield tabled(
        "memory",
        "Memory",
        "",
        ["memory", "on", "keeps"],
        (
            [name, ", ".join(each.on), kept_from(each)]
            for name, tables in document.memory.items()
            for each in tables
        ),
    )
    yield tabled("guards", "Guards", "", ["guard", "holds when"], document.guards.items())
    yield tabled("settings", "Settings", "", ["setting", "value"], document.settings.items())
    yield from part(spec).tables(spec)
    yield tabled(
        "invariants",
        "Invariants",
        "",
        ["invariant", "states", "why"],
        ([each.name, each.statement, each.description] for each in spec.invariants),
    )


def approving_answers(spec: Spec, trigger: str) -> Iterable[str]:
    usual = spec.document.questions[trigger].approve
    relabelled = (row.table.approve for row in spec.rows() if row.trigger == trigger)
    return dict.fromkeys(filter(None, [usual, *relabelled]))
