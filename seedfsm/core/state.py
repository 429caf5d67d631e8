"""Where every machine stands. A state is plain data and is never changed in place."""

from collections.abc import Mapping

from attrs import frozen

from seedfsm.errors import InputError
from seedfsm.spec.expressions import Type
from seedfsm.spec.resolved import Machine, Spec
from seedfsm.spec.terms import Value

Record = Mapping[str, Value]


@frozen
class State:
    """`values` holds each machine's leaf under its name, variables such as "lock.plugin", and
    under "job" the id of the focused job. `jobs` holds the same for each job, and its "id"."""

    values: Record
    jobs: Mapping[str, Record]

    def __getitem__(self, key: str) -> Value:
        return self.values[key]

    @property
    def job(self) -> Record | None:
        """The focused job."""
        return self.jobs.get(str(self.values["job"]))


def blank(machine: Machine) -> dict[str, Value]:
    """A machine at its start."""
    variables = {key: type_.start for key, type_ in machine.variables.items()}
    return {machine.name: machine.leaves[0], **variables}


def _start(spec: Spec, per_job: bool) -> dict[str, Value]:
    machines = [machine for machine in spec.machines.values() if machine.per_job == per_job]
    return {key: value for machine in machines for key, value in blank(machine).items()}


def initial_state(spec: Spec) -> State:
    return State({"job": None, **_start(spec, per_job=False)}, {})


def unborn_job(spec: Spec) -> dict[str, Value]:
    return {"id": None, **_start(spec, per_job=True)}


def pending_work(spec: Spec, state: State) -> str | None:
    """The work that a machine is waiting for, if any."""
    for machine in spec.machines.values():
        if machine.work and (work := machine.work.get(str(state.values[machine.name]))):
            return work
    return None


def adapt(spec: Spec, state: State) -> State:
    """The state under another spec. New machines start, and only `renamed` drops anything."""
    job = unborn_job(spec)
    jobs = {id_: {**job, **_renamed(spec, record)} for id_, record in state.jobs.items()}
    adapted = State({**initial_state(spec).values, **_renamed(spec, state.values)}, jobs)
    for machine in spec.machines.values():
        for record in adapted.jobs.values() if machine.per_job else [adapted.values]:
            _check_fit(machine, record)
    return adapted


def check_nothing_restarts(spec: Spec, state: State) -> None:
    """If a spec both lacks something stored and has something new, the one may be the other."""
    blanks = [initial_state(spec).values, *(unborn_job(spec) for _ in state.jobs)]
    for stored, wanted in zip([state.values, *state.jobs.values()], blanks, strict=True):
        record = _renamed(spec, stored)
        gone, new = sorted(record.keys() - wanted.keys()), sorted(wanted.keys() - record.keys())
        if gone and new:
            raise InputError(
                f"the spec lacks the stored {gone[0]} and would start {new[0]} afresh. Under"
                f' [renamed], write "{gone[0]}" = its new name, or "" to drop it'
            )


def _renamed(spec: Spec, record: Record) -> Record:
    """A machine's variables follow it to its new name."""
    names = spec.document.renamed

    def name(key: str) -> str:
        owner, dot, variable = key.partition(".")
        return names.get(key, names.get(owner, owner) and names.get(owner, owner) + dot + variable)

    return {name(key): value for key, value in record.items() if name(key)}


def _check_fit(machine: Machine, record: Record) -> None:
    """The proof covers only the values of each type, so no other may be carried over."""
    for leaf in (record[machine.name], record.get(machine.back)):
        if leaf is not None and leaf not in machine.leaves:
            raise InputError(f"the spec lacks the current state: {machine.name} is in {leaf!r}")
    for key, type_ in machine.variables.items():
        if not _holds(type_, record[key]):
            raise InputError(f"the spec's type for {key} lacks its current value, {record[key]!r}")


def _holds(type_: Type, value: Value) -> bool:
    if type_.kind == "int":
        return type(value) is int and type_.low <= value <= type_.high
    if value is None:
        return True
    if type_.choices:
        return value in type_.choices
    return type(value) is {"bool": bool, "counter": int}.get(type_.kind, str)
