"""Where things stand, as plain data."""

from typing import NotRequired, TypedDict, cast

from seedfsm.core.state import Record, pending_work
from seedfsm.engine import teach
from seedfsm.engine.decision import Draft
from seedfsm.engine.moves import offers
from seedfsm.spec.resolved import Spec


class Status(TypedDict):
    """What `seedfsm status --json` prints. Only a coding spec has the last three keys."""

    machines: Record
    budgets: Record  # each int variable
    work: str | None  # that has begun and not ended
    job: Record | None
    jobs: list[Record]
    situation: list[str]
    moves: list[str]
    requests: list[str]
    to_operator: list[str]
    spec: str
    phase: NotRequired[str | None]
    lock: NotRequired[Record | None]
    breach: NotRequired[list[str]]


def status(draft: Draft) -> Status:
    spec, state, facts = draft.spec, draft.state, draft.sure_facts()
    jobs = {id_: _job(spec, record) for id_, record in state.jobs.items()}
    generic = Status(
        machines={name: state[name] for name, each in spec.machines.items() if not each.per_job},
        budgets={key: state[key] for key in _ints(spec)},
        work=pending_work(spec, state),
        job=jobs.get(str(state["job"])),
        jobs=list(jobs.values()),
        situation=teach.situation(spec, state, facts),
        moves=[draft.spelt(teach.spell(spec, move)) for move in offers(spec, state, facts)],
        requests=[request.id for request in draft.snapshot.requests if not request.is_granted],
        to_operator=[],
        spec=draft.snapshot.spec,
    )
    return cast(Status, {**generic, **draft.runtime.status(draft.context)})


def _job(spec: Spec, record: Record) -> Record:
    flags = {
        name: record[name] in machine.within[machine.table.true_in]
        for name, machine in spec.machines.items()
        if machine.per_job and machine.table.true_in
    }
    return {**record, **flags}


def _ints(spec: Spec) -> list[str]:
    machines = (machine for machine in spec.machines.values() if not machine.per_job)
    return [
        key for each in machines for key, type_ in each.variables.items() if type_.kind == "int"
    ]
