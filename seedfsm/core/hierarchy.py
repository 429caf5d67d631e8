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
from seedfsm.spec.resolved import BACK, Chart, Rule, Spec


class _State(NestedState):
    separator = "."  # the default, "_", would read `editing_test` as `test` inside `editing`


class _Machine(HierarchicalMachine):
    state_cls = _State


Condition = Callable[[Rule, str | None, Any], bool]  # the rule, where `@back` leads, the event


@frozen
class Edge:
    """A rule as it applies to one leaf. For `@back` there is an edge to each possible leaf."""

    rule: Rule
    source: str
    to: str


def edges(chart: Chart, trigger: str) -> Iterator[Edge]:
    """Every way in which a trigger can move a machine, guards aside."""

    def chosen(rule: Rule, back: str | None, event: Any) -> bool:
        return bool(event.model.choice == (rule, back))

    rules = chart.rules[trigger]
    machine = _build(chart, rules, chosen, model=None)
    # Where a trigger has no row at all, `transitions` would write a warning to the user's log.
    tops = [node.name for node in chart.machine.states]
    machine.add_transition(trigger, tops, None, conditions=lambda _: False)
    paths = _paths(chart.machine.states)
    for leaf in chart.leaves:
        for rule in rules:
            for back in _returns(chart, rule):
                cursor = SimpleNamespace(state=paths[leaf], choice=(rule, back))
                if machine.trigger_event(cursor, trigger):
                    yield Edge(rule, leaf, cursor.state.rpartition(".")[2])


def hierarchical_machine(
    spec: Spec, name: str, state: State, facts: Record = NO_JOB
) -> HierarchicalMachine:
    """One machine as `transitions` sees it, in `state`, with its guards attached.

    Guards read `state` and `facts`. Variables, interlocks and other machines do not move with it.
    """
    chart, view = spec.charts[name], View.of(state, facts)
    view.target = view.job
    record = view.job if chart.per_job else state.values

    def enabled(rule: Rule, back: str | None, _: Any) -> bool:
        returns = back is None or back == record[chart.back]
        return returns and all(function(check.test)(view) for check in rule.checks)

    rules = [rule for each in chart.rules.values() for rule in each]
    machine = _build(chart, rules, enabled, model=HierarchicalMachine.self_literal)
    machine.set_state(_paths(chart.machine.states)[str(record[name] or chart.leaves[0])])
    return machine


def _returns(chart: Chart, rule: Rule) -> Iterable[str | None]:
    return chart.leaves if rule.row.to == BACK else [None]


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


def _build(chart: Chart, rules: Iterable[Rule], condition: Condition, model: Any) -> _Machine:
    paths = _paths(chart.machine.states)
    machine = _Machine(
        model=model,
        states=[_config(node) for node in chart.machine.states],
        initial=chart.machine.states[0].name,
        auto_transitions=False,
        ignore_invalid_triggers=True,
        send_event=True,
    )
    for rule in rules:
        for back in _returns(chart, rule):
            to = back or rule.row.to
            machine.add_transition(
                rule.trigger,
                [paths[source] for source in rule.row.from_],
                None if to is None else paths[to],
                conditions=functools.partial(condition, rule, back),
            )
    return machine
