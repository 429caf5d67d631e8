"""Finished jobs leave the state for the journal, so that no cost grows with their number."""

from collections.abc import Collection, Mapping

from seedfsm.core.state import Record, State
from seedfsm.spec.resolved import Machine, Spec

_KEPT = 20  # the newest finished jobs stay; the others go when there are twice as many


def overdue(spec: Spec, state: State) -> Mapping[str, Record]:
    """The jobs to archive now."""
    if len(state.jobs) <= 2 * _KEPT:
        return {}
    finished = [
        id_ for id_, job in state.jobs.items() if id_ != state["job"] and _is_finished(spec, job)
    ]
    return {id_: state.jobs[id_] for id_ in finished[:-_KEPT] if len(finished) > 2 * _KEPT}


def without(state: State, ids: Collection[str]) -> State:
    return State(state.values, {id_: job for id_, job in state.jobs.items() if id_ not in ids})


def _is_finished(spec: Spec, job: Record) -> bool:
    """No trigger that names a job can move this one, so it can never be focused again."""
    return all(
        any(
            not _has_row(machine, event.name, job)
            for machine in spec.machines.values()
            if machine.per_job and event.name in machine.rows
        )
        for event in spec.events.values()
        if event.target == "arg"
    )


def _has_row(machine: Machine, trigger: str, job: Record) -> bool:
    sources = (name for row in machine.rows[trigger] for name in row.table.from_)
    return any(job[machine.name] in machine.within[name] for name in sources)
