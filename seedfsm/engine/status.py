"""Where things stand, as plain data."""

from typing import Any

from seedfsm.core.state import Record, pending_work
from seedfsm.engine import teach
from seedfsm.engine.transaction import Transaction
from seedfsm.spec.resolved import Spec


def status(transaction: Transaction, moves: list[str]) -> dict[str, Any]:
    spec, state = transaction.spec, transaction.state
    jobs = {id_: _job(spec, record) for id_, record in state.jobs.items()}
    lock = {key[5:]: value for key, value in state.values.items() if key.startswith("lock.")}
    machines = {name: state[name] for name, chart in spec.machines.items() if not chart.per_job}
    return {
        "phase": machines.get("phase"),
        "job": jobs.get(str(state["job"])),
        "jobs": list(jobs.values()),
        "lock": {"state": machines.get("lock"), **lock} if lock.get("plugin") else None,
        "breach": _breach(transaction),
        "machines": machines,
        "situation": teach.situation(spec, state, transaction.facts()),
        "moves": moves,
        "requests": [request.id for request in transaction.snapshot.requests],
        "spec": transaction.snapshot.spec,
    }


def _job(spec: Spec, record: Record) -> Record:
    flags = {
        name: record[name] in chart.within[chart.table.true_in]
        for name, chart in spec.machines.items()
        if chart.per_job and chart.table.true_in
    }
    return {**record, **flags}


def _breach(transaction: Transaction) -> list[str]:
    """As the disk is now, less what the next prompt will find to have come through git."""
    spec, context = transaction.spec, transaction.context()
    if "seal_differs" not in spec.events or pending_work(spec, transaction.state):
        return list(transaction.memory.get("breach", ()))
    found = transaction.world.differences(context)
    return sorted(found.keys() - transaction.world.from_history(context, found))
