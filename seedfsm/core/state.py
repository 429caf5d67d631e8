"""Where every machine stands. A state is plain data and is never changed in place."""

from collections.abc import Iterator, Mapping

from attrs import frozen

from seedfsm.errors import InputError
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
    """The state under another spec. New machines start; nothing that is stored is dropped."""
    job = unborn_job(spec)
    jobs = {id_: {**job, **record} for id_, record in state.jobs.items()}
    adapted = State({**initial_state(spec).values, **state.values}, jobs)
    for machine, leaf in _leaves(spec, adapted):
        if leaf is not None and leaf not in machine.leaves:
            raise InputError(f"the spec lacks the current state: {machine.name} is in {leaf!r}")
    return adapted


def _leaves(spec: Spec, state: State) -> Iterator[tuple[Machine, Value]]:
    for machine in spec.machines.values():
        for record in state.jobs.values() if machine.per_job else [state.values]:
            yield machine, record[machine.name]
            yield machine, record.get(machine.back)
