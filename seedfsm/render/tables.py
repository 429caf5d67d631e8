"""A spec as tables of plain text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from attrs import frozen

from seedfsm.coding import tables as coding
from seedfsm.core.hierarchy import edges
from seedfsm.render.conditions import given, wording
from seedfsm.spec.resolved import BACK, EventType, Machine, Row, Spec
from seedfsm.spec.terms import Const, Logic, Ref, walk

REFUSED, ALWAYS, NEVER = "✗", "yes", "no"


@frozen
class Table:
    """The first cell of each row names the row."""

    name: str
    title: str
    note: str
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


def tabled(
    name: str, title: str, note: str, columns: Iterable[str], rows: Iterable[Sequence[object]]
) -> Table:
    cells = tuple(tuple(" ".join(str(cell).split()) for cell in row) for row in rows)
    return Table(name, title, note, tuple(columns), cells)


def tables(spec: Spec) -> list[Table]:
    """Every table that has a row."""
    every = [
        *_permits(spec),
        *(table for chart in spec.machines.values() for table in _machine(spec, chart)),
        *_glossary(spec),
    ]
    return [table for table in every if table.rows]


def _machine(spec: Spec, chart: Machine) -> Iterator[Table]:
    rules = [rule for each in chart.rows.values() for rule in each]
    yield tabled(
        chart.name,
        f"{chart.name}: transitions",
        f"{chart.table.description} Each cell gives the next state and, in brackets, its row. "
        f"{REFUSED} is a refusal; so is a cell marked ? when no row's guards hold. "
        "Other triggers leave this machine as it is.".lstrip(),
        ["trigger", *chart.leaves],
        ([trigger, *_cells(chart, trigger, rules)] for trigger in chart.rows),
    )
    yield tabled(
        f"{chart.name}.rows",
        f"{chart.name}: rows",
        "",
        ["row", "trigger", "by", "from", "if", "to", "set", "do"],
        (
            [
                number,
                rule.trigger,
                spec.events[rule.trigger].by,
                ", ".join(rule.table.from_),
                ", ".join(rule.table.if_),
                _destination(rule),
                rule.table.set,
                ", ".join(rule.table.do),
            ]
            for number, rule in enumerate(rules, 1)
        ),
    )


def _destination(rule: Row) -> str:
    return (
        "(stays)" if rule.table.to is None else "(back)" if rule.table.to == BACK else rule.table.to
    )


def _cells(chart: Machine, trigger: str, rules: list[Row]) -> Iterator[str]:
    reached: dict[str, dict[Row, str]] = defaultdict(dict)
    for edge in edges(chart, trigger):
        reached[edge.source][edge.row] = "(back)" if edge.row.table.to == BACK else edge.to
    for leaf in chart.leaves:
        moves = (
            f"{to}{'?' * bool(rule.checks)} [{rules.index(rule) + 1}]"
            for rule, to in reached[leaf].items()
        )
        yield ", ".join(moves) or REFUSED


def _permits(spec: Spec) -> Iterator[Table]:
    permits = [event for event in spec.events.values() if event.kind == "permit"]
    writes = [event for event in permits if event.name.startswith("write.")]
    others = [event for event in permits if event not in writes]
    chart = _deciding_chart(spec, [*writes, *others])
    leaves = chart.leaves if chart else ("always",)
    place = Ref("state", chart.name if chart else "")
    by = f" in each state of {chart.name}" if chart else ""
    note = "A condition names guards. Interlocks apply on top of these." if spec.interlocks else ""
    for name, title, first, events in [
        ("writes", f"What may be written{by}", "surface", writes),
        ("permits", f"What else is permitted{by}", "permit", others),
    ]:
        rows = (
            [each.name.removeprefix("write."), *(_permitted(each, place, leaf) for leaf in leaves)]
            for each in events
        )
        yield tabled(name, title, note, [first, *leaves], rows)


def _deciding_chart(spec: Spec, permits: Sequence[EventType]) -> Machine | None:
    """The first of the project's machines that a permit reads."""
    read = {part for each in permits for check in each.checks for part in walk(check.test)}
    charts = [chart for chart in spec.machines.values() if not chart.per_job]
    return min(charts, key=lambda chart: Ref("state", chart.name) not in read, default=None)


def _permitted(permit: EventType, place: Ref, leaf: str) -> str:
    left = given(Logic("and", tuple(check.test for check in permit.checks)), place, leaf)
    if isinstance(left, Const):
        return ALWAYS if left.value else NEVER
    return f"if {wording(left)}"


def _glossary(spec: Spec) -> Iterator[Table]:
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
                " / ".join(_approvals(spec, name)),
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
    yield tabled("guards", "Guards", "", ["guard", "holds when"], document.guards.items())
    yield tabled("settings", "Settings", "", ["setting", "value"], document.settings.items())
    yield tabled(
        "surfaces",
        "Surfaces",
        "The first that matches a path decides.",
        ["surface", "sealed", "paths"],
        (
            [name, ALWAYS if each.sealed else NEVER, " ".join(each.paths)]
            for name, each in coding.tables(spec).ordered_surfaces().items()
        ),
    )
    yield tabled(
        "invariants",
        "Invariants",
        "",
        ["invariant", "states"],
        ([claim.name, claim.statement] for claim in spec.invariants),
    )


def _approvals(spec: Spec, trigger: str) -> Iterable[str]:
    usual = spec.document.questions[trigger].approve
    relabelled = (rule.table.approve for rule in spec.rows() if rule.trigger == trigger)
    return dict.fromkeys(filter(None, [usual, *relabelled]))
