"""Rows that fire after a duration. Nothing runs in the background: an event fires those now due.

A timer is the time at which a machine entered a state that a timed row leaves.
"""

from collections.abc import Iterator, Mapping, Sequence

from seedfsm.core.state import State
from seedfsm.spec.resolved import Row, Spec

Timers = Mapping[str, float]  # by "machine.state.trigger"


def timed_rows(spec: Spec) -> tuple[Row, ...]:
    if (rows := spec.compiled.get(timed_rows)) is None:
        rows = spec.compiled[timed_rows] = tuple(row for row in spec.rows() if row.after)
    return rows


def started(spec: Spec, timers: Timers, state: State, taken: Sequence[Row], now: float) -> Timers:
    """The timers in a state that these rows led to.

    One starts again when a row leads to its state by name, and when its own row fires.
    """
    entered = {(row.machine, row.table.to) for row in taken}
    fired = {row.trigger for row in taken}
    return {
        key: now if (row.machine, name) in entered or row.trigger in fired else timers.get(key, now)
        for key, name, row in _running(spec, state)
    }


def deadlines(spec: Spec, timers: Timers, state: State) -> dict[str, float]:
    """When each timed trigger is due, the soonest first."""
    due: dict[str, float] = {}
    for key, _, row in _running(spec, state):
        due[row.trigger] = max(due.get(row.trigger, -1e18), timers[key] + (row.after or 0))
    return dict(sorted(due.items(), key=lambda item: item[1]))


def _running(spec: Spec, state: State) -> Iterator[tuple[str, str, Row]]:
    for row in timed_rows(spec):
        for name in row.table.from_:
            if state[row.machine] in spec.machines[row.machine].within[name]:
                yield f"{row.machine}.{name}.{row.trigger}", name, row
