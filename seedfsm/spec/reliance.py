"""A spec, checked against what its domain declares."""

from collections.abc import Iterator

from seedfsm.spec.domain import ENGINE_FACTS, Reliance
from seedfsm.spec.names import fact_types
from seedfsm.spec.problems import Problem, unknown
from seedfsm.spec.resolved import BACK, Machine, Row, Spec
from seedfsm.spec.terms import Const, Ref

_TOOLS = "a rule on a tool belongs under permits.call"


def problems(spec: Spec) -> Iterator[Problem]:
    yield from _permits(spec)
    yield from _facts(spec)
    yield from _variables(spec)
    used = {effect for row in spec.rows() for effect in row.table.do}
    used |= {work for machine in spec.machines.values() for work in machine.work.values()}
    for effect, needs in spec.domain.effects.items():
        if effect in used:
            yield from _effect(spec, effect, needs)


def _permits(spec: Spec) -> Iterator[Problem]:
    raised = sorted(spec.domain.permits(spec.document))
    for event in spec.events.values():
        if event.kind == "permit" and event.name not in raised:
            group, name = event.name.split(".")
            known = [each.partition(".")[2] for each in raised if each.startswith(f"{group}.")]
            hint = unknown(f"{group} permit", name, known) if known else _TOOLS
            message = f"no event asks for it, so it would never be enforced; {hint}"
            yield Problem(("permits", group, name), message)


def _facts(spec: Spec) -> Iterator[Problem]:
    """The checker tries the values of the declared type, so these must be all that are given."""
    built_in = {**ENGINE_FACTS, **spec.domain.facts}
    for name, given in fact_types(built_in, []).items():
        if name in spec.computed:
            yield Problem(("facts", name), "is built in; give this computed fact another name")
        elif (declared := spec.facts.get(name)) and (
            (declared.kind, declared.choices) != (given.kind, given.choices)
            or given.optional > declared.optional
        ):
            yield Problem(("facts", name), f"is built in, and its type is {built_in[name]!r}")


def _variables(spec: Spec) -> Iterator[Problem]:
    for row in spec.rows():
        for each in row.assignments:
            fact = spec.domain.variables.get(each.place.key)
            if fact and each.value not in (Ref("facts", fact), Const(None)):
                message = f"{each.place.key} is built in, and can only be set to `{fact}` or `none`"
                yield Problem((*row.key, "set"), message)


def _effect(spec: Spec, effect: str, needs: Reliance) -> Iterator[Problem]:
    key, system = ("effects", effect), spec.document.triggers.system
    if spec.document.effects[effect] not in ("action", "work"):
        yield Problem(key, 'is built in, and would never run unless it is "action" or "work"')
    for trigger in needs.triggers:
        if trigger not in system:
            yield Problem(key, f"needs {trigger!r} under triggers.system, which seedfsm fires")
    owners = {name: machine for machine in spec.machines.values() for name in machine.variables}
    for variable in needs.variables:
        if not (machine := owners.get(variable)):
            yield Problem(key, f"needs an {unknown('variable', variable, owners)}")
        elif any(machine.work.get(leaf) == effect for leaf in _unset_in(machine, variable)):
            yield Problem(key, f"needs {variable}, and can begin before any row has set it")
        if machine and variable in needs.at_start:
            yield from _set_at_start(spec, machine, effect, variable)


def _set_at_start(spec: Spec, machine: Machine, work: str, variable: str) -> Iterator[Problem]:
    for row in spec.rows():
        to = _destination(machine, row) if row.machine == machine.name else None
        begins = machine.work.get(to or "") == work and machine.sources(row) != {to}
        if begins and not _sets(row, variable):
            source = spec.domain.variables[variable]
            yield Problem(row.key, f'begins {work}, so it needs set = "{variable} = {source}"')
        elif _sets(row, variable) and not begins and _follows_work(row, machine):
            yield Problem((*row.key, "set"), f"would replace the {variable} that {work} was given")


def _follows_work(row: Row, machine: Machine) -> bool:
    """Whether a row can be taken while a machine's work runs, or as it ends."""
    return row.machine != machine.name or bool(machine.sources(row) & machine.work.keys())


def _unset_in(machine: Machine, variable: str) -> set[str]:
    """The leaves in which a variable may be empty, whatever the guards say."""
    rows = [row for each in machine.rows.values() for row in each if not _sets(row, variable)]
    found = {machine.leaves[0]}
    for row in rows:
        if any(each.place.key == variable for each in row.assignments):  # it is set to none
            found |= {to} if (to := _destination(machine, row)) else machine.sources(row)
    while True:
        leaving = (row for row in rows if machine.sources(row) & found)
        if not (more := {to for row in leaving if (to := _destination(machine, row))} - found):
            return found
        found |= more


def _sets(row: Row, variable: str) -> bool:
    return any(a.place.key == variable and a.value != Const(None) for a in row.assignments)


def _destination(machine: Machine, row: Row) -> str | None:
    """None for a row that stays, or that goes back to where the machine has already been."""
    return None if row.table.to in (None, BACK) else machine.first_leaf(row.table.to)
