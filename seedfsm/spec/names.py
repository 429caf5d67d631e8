"""The names that a spec declares, with the type of each."""

import keyword
from collections.abc import Iterable, Iterator, Mapping

from attrs import evolve

from seedfsm.spec.expressions import BOOL, NAME_KINDS, Type, Typed, constant
from seedfsm.spec.model import ComputedFact, Document, IntRange, Kind, MachineTable, StateNode
from seedfsm.spec.problems import Key, Problem, unknown
from seedfsm.spec.resolved import BACK, Machine
from seedfsm.spec.terms import Among, Ref, Source
from seedfsm.spec.tools import MOMENTS

RESERVED = {"job", "target", "next", "event", "by", "effects", "settings", "true", "false", "none"}
MAX_RANGE = 100_000
_SHARED_KINDS = ("bool", "text", *NAME_KINDS)


def enumeration(kind: str, values: Iterable[str]) -> Type:
    return Type(kind, {value: frozenset([value]) for value in values})


def fact_types(
    facts: Mapping[str, Kind | ComputedFact], problems: list[Problem]
) -> dict[str, Type]:
    allowed = (*_SHARED_KINDS, "count", *(f"{kind}?" for kind in NAME_KINDS))
    kinds = {name: f.type if isinstance(f, ComputedFact) else f for name, f in facts.items()}
    return {name: _type(kind, allowed, ("facts", name), problems) for name, kind in kinds.items()}


def _type(kind: Kind, allowed: tuple[str, ...], key: Key, problems: list[Problem]) -> Type:
    if isinstance(kind, IntRange):
        match kind.int_:
            case [low, high] if 0 <= high - low <= MAX_RANGE:
                return Type("int", low=low, high=high)
        message = f"expected {{ int = [LOW, HIGH] }}, with HIGH from LOW to LOW + {MAX_RANGE:,}"
        problems.append(Problem(key, message))
        return Type("int")
    if kind == "int":
        problems.append(Problem(key, "an int needs its range: write { int = [LOW, HIGH] }"))
        return Type("int")
    if not kind:
        problems.append(Problem(key, "expected a type or a list of choices"))
    if not isinstance(kind, str):
        return enumeration("choice", kind)
    if kind and kind not in allowed:
        problems.append(Problem(key, unknown("type", kind, allowed)))
    return Type(kind.rstrip("?"), optional=kind.endswith("?"))


def check_name(name: str, taken: Iterable[str], key: Key, problems: list[Problem]) -> None:
    if not (name.isascii() and name.isidentifier()) or keyword.iskeyword(name):
        problems.append(Problem(key, f"{name!r} is no name: use letters, digits and underscores"))
    elif name in taken:
        problems.append(Problem(key, f"the name {name!r} is taken"))


def _subtrees(nodes: Iterable[StateNode]) -> Iterator[StateNode]:
    for node in nodes:
        yield node
        yield from _subtrees(node.children)


def _leaves(nodes: Iterable[StateNode]) -> tuple[str, ...]:
    return tuple(node.name for node in _subtrees(nodes) if not node.children)


def outline(name: str, table: MachineTable, problems: list[Problem]) -> Machine:
    """A machine's states, variables and work. Its rows need every machine's names, and follow."""
    key = ("machines", name)
    within: dict[str, frozenset[str]] = {}
    for node in _subtrees(table.states):
        check_name(node.name, within, (*key, "states"), problems)
        within[node.name] = frozenset(_leaves([node]))
    if not within:
        problems.append(Problem((*key, "states"), "a machine needs a state"))

    def leaves_of(state: str, *place: str | int) -> frozenset[str]:
        if state not in within:
            problems.append(Problem((*key, *place), unknown("state", state, within)))
        return within.get(state, frozenset())

    returning: set[str] = set()
    for trigger, rows in table.on.items():
        for index, row in enumerate(rows):
            sources = [leaves_of(state, "on", trigger, index, "from") for state in row.from_]
            if not sources:
                problems.append(Problem((*key, "on", trigger, index, "from"), "names no state"))
            if row.to == BACK:
                returning.update(*sources)
            elif row.to is not None:
                leaves_of(row.to, "on", trigger, index, "to")
    if table.true_in is not None:
        leaves_of(table.true_in, "true_in")

    tops = [top.name for top in table.states if within[top.name] & returning]
    if tops and tops[0] == table.states[0].name:
        problems.append(Problem((*key, "states"), f"{BACK} has nowhere to go from the first state"))
    prefix = "" if table.per == "job" else f"{name}."
    variables = {f"{name}.back": Type("state", within)} if tops else {}
    for variable, kind in table.vars.items():
        place = (*key, "vars", variable)
        check_name(variable, ["back"], place, problems)
        variables[prefix + variable] = _type(kind, (*_SHARED_KINDS, "counter"), place, problems)
    work = {
        leaf: job for state, job in table.work.items() for leaf in leaves_of(state, "work", state)
    }
    if work and table.per == "job":
        problems.append(Problem((*key, "work"), "only a project's machine can have work"))
    interrupts = {leaf: top for top in tops for leaf in within[top]}
    return Machine(name, table, _leaves(table.states), within, interrupts, variables, work, {})


def state_names(
    machines: Mapping[str, Machine], prefix: str, own: Source, job: Source
) -> dict[str, Typed]:
    """The names of a state: `prefix` is "" for the present one and "next." for the next."""
    names = job_names(machines, f"{prefix}job", job)
    for machine in machines.values():
        if not machine.per_job:
            names |= _machine_names(machine, prefix, own)
    return names


def job_names(machines: Mapping[str, Machine], name: str, source: Source) -> dict[str, Typed]:
    names: dict[str, Typed] = {name: (Ref(source, "id"), Type("job"))}
    for machine in machines.values():
        if machine.per_job:
            names |= _machine_names(machine, f"{name}.", source)
    return names


def _machine_names(machine: Machine, prefix: str, source: Source) -> dict[str, Typed]:
    names: dict[str, Typed] = {
        prefix + key: (Ref(source, key), type_) for key, type_ in machine.variables.items()
    }
    leaf = Ref(source, machine.name)
    if machine.table.true_in is None:
        names[prefix + machine.name] = leaf, Type("state", machine.within)
    else:
        raised = machine.within.get(machine.table.true_in, frozenset())
        names[prefix + machine.name] = Among(leaf, raised), BOOL
    return names


def event_names(events: Iterable[str], of_tools: Mapping[str, frozenset[str]]) -> dict[str, Typed]:
    """`write.code` lies inside `write` as a state lies inside its parent."""
    choices = dict(enumeration("event", events).choices)
    for event in [name for name in choices if "." in name]:
        group = event.partition(".")[0]
        choices[group] = choices.get(group, frozenset()) | {event}
    # A spec with no rules on tools may still speak of calls, for the specs that extend it.
    choices = dict.fromkeys(MOMENTS, frozenset[str]()) | choices | dict(of_tools)
    actors = enumeration("actor", ["agent", "operator", "system"])
    return {
        "event": (Ref("event", "name"), Type("event", choices)),
        "by": (Ref("event", "by"), actors),
    }


def fact_names(facts: Mapping[str, Type]) -> dict[str, Typed]:
    return {name: (Ref("facts", name), evolve(t, optional=False)) for name, t in facts.items()}


def setting_names(document: Document) -> dict[str, Typed]:
    return {f"settings.{name}": constant(value) for name, value in document.settings.items()}
