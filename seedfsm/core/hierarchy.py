"""Nesting, resolved by `transitions`.

Which leaves a row reaches and which leaf it lands in is asked of a real `HierarchicalMachine`,
once. `step` then works from the answers.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from attrs import frozen
from transitions.extensions.nesting import HierarchicalMachine, NestedState

from seedfsm.core.evaluate import NO_JOB, View, function
from seedfsm.core.state import Record, State
from seedfsm.spec.model import StateNode
from seedfsm.spec.resolved import BACK, Machine, Row, Spec


class _DottedState(NestedState):
    separator = "."  # the default, "_", would read `editing_test` as `test` inside `editing`


class _DottedMachine(HierarchicalMachine):
    state_cls = _DottedState


_EVENT = "event"  # a tool may have any name, and `transitions` reserves some
Condition = Callable[[Row, str | None, Any], bool]  # the row, where `@back` leads, the event


@frozen
class Edge:
    """A row as it applies to one leaf. For `@back` there is an edge to each possible leaf."""

    row: Row
    source: str
    to: str


def edges(machine: Machine, trigger: str) -> Iterator[Edge]:
    """Every way in which a trigger can move a machine, guards aside."""

    def chosen(row: Row, back: str | None, event: Any) -> bool:
        return bool(event.model.choice == (row, back))

    rows = machine.rows[trigger]
    nested = _build(machine, [(_EVENT, row) for row in rows], chosen, model=None)
    # Where a trigger has no row at all, `transitions` would write a warning to the user's log.
    tops = [node.name for node in machine.table.states]
    nested.add_transition(_EVENT, tops, None, conditions=lambda _: False)
    paths = _paths(machine.table.states)
    for leaf in machine.leaves:
        for row in rows:
            for back in _returns(machine, row):
                cursor = SimpleNamespace(state=paths[leaf], choice=(row, back))
                if nested.trigger_event(cursor, _EVENT):
                    yield Edge(row, leaf, cursor.state.rpartition(".")[2])


def hierarchical_machine(
    spec: Spec, name: str, state: State, facts: Record = NO_JOB
) -> HierarchicalMachine:
    """One machine as `transitions` sees it, in `state`, with its guards attached.

    Guards read `state` and `facts`. Variables, interlocks and other machines do not move with it.
    """
    machine, view = spec.machines[name], View.of(state, facts)
    view.target = view.job
    record = view.job if machine.per_job else state.values

    def enabled(row: Row, back: str | None, _: Any) -> bool:
        returns = back is None or back == record[machine.back]
        return returns and all(function(check.test)(view) for check in row.checks)

    rows = [(each.name, row) for each in spec.events.values() for row in machine.rows_for(each)]
    nested = _build(machine, rows, enabled, model=HierarchicalMachine.self_literal)
    nested.set_state(_paths(machine.table.states)[str(record[name] or machine.leaves[0])])
    return nested


def _returns(machine: Machine, row: Row) -> Iterable[str | None]:
    return machine.leaves if row.table.to == BACK else [None]


def _paths(nodes: Iterable[StateNode], prefix: str = "") -> Mapping[str, str]:
    paths = {}
    for node in nodes:
        paths[node.name] = prefix + node.name
        paths.update(_paths(node.children, f"{prefix}{node.name}."))
    return paths


def _config(node: StateNode) -> dict[str, Any]:
    if not node.children:
        return {"name": node.name}
    children = [_config(child) for child in node.children]
    return {"name": node.name, "children": children, "initial": node.children[0].name}


def _build(
    machine: Machine, rows: Iterable[tuple[str, Row]], condition: Condition, model: Any
) -> _DottedMachine:
    paths = _paths(machine.table.states)
    nested = _DottedMachine(
        model=model,
        states=[_config(node) for node in machine.table.states],
        initial=machine.table.states[0].name,
        auto_transitions=False,
        ignore_invalid_triggers=True,
        send_event=True,
    )
    for event, row in rows:
        for back in _returns(machine, row):
            to = back or row.table.to
            nested.add_transition(
                event,
                [paths[source] for source in row.table.from_],
                None if to is None else paths[to],
                conditions=functools.partial(condition, row, back),
            )
    return nested
