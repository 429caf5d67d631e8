"""Holding a walk to the spec's invariants, with the checker's own judges."""

from collections.abc import Iterable, Iterator, Sequence

from seedfsm.check import TraceStep, Violation
from seedfsm.check.judge import OF_ORDER, Judge
from seedfsm.check.model import Model
from seedfsm.check.order import Owing
from seedfsm.check.space import Census, earliest
from seedfsm.check.traces import FAULTS, Route, Test, fault_found, faults, invariant_broken, told
from seedfsm.core.state import initial_state
from seedfsm.testing.moves import Move


class Referee:
    """Judges each state of a walk, and every step that could be taken from it.

    A walk cannot refute a `can_reach`, so those are left to `verify`.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        invariants = [each for each in model.spec.invariants if each.kind != "can_reach"]
        self._judges = [Judge(model, each) for each in invariants if each.kind not in OF_ORDER]
        self._owing = [
            (each, Owing(model, each, job))
            for each in invariants
            if each.kind in OF_ORDER
            for job in (model.packing.jobs if each.each_job else [None])
        ]

    def violation(self, moves: Iterable[Move]) -> Violation | None:
        """The earliest one, with the steps that lead to it."""
        state, trace = initial_state(self.model.spec), []
        for move in moves:
            # A move that shrinking has put in another state may read more facts than it brings.
            trace.append(self.model.take(state, move.event, move.facts, move.job))
            state = trace[-1].state
        accepted = [each for each in trace if each.result.accepted]
        return min(self._violations(accepted), key=lambda each: len(each.trace), default=None)

    def _violations(self, trace: Sequence[TraceStep]) -> Iterator[Violation]:
        census, routes = _followed(self.model, trace)
        for judge in self._judges:
            for route in _endings(census, routes, judge.failures):
                yield invariant_broken(self.model, judge.invariant, told(self.model, route))
        for kind in FAULTS:
            for route in _endings(census, routes, faults(kind)):
                yield fault_found(kind, told(self.model, route))
        for invariant, owing in self._owing:
            for route in _endings(*_followed(owing, trace), owing.failures):
                yield invariant_broken(self.model, invariant, told(self.model, route))


def _followed(model: Model, trace: Sequence[TraceStep]) -> tuple[Census, list[Route]]:
    """The codes that a model passes through along a trace, with the way to each."""
    routes: dict[int, Route] = {0: ()}
    here = {0: routes[0]}
    for each in trace:
        here = {
            successor: (*route, (action, facts))
            for code, route in here.items()
            for action, facts, successor in model.ways(code, each.event)
            if action.job == each.job and each.agrees_with(facts)
        }
        routes |= {code: route for code, route in here.items() if code not in routes}
    return Census(model, list(routes)), list(routes.values())


def _endings(census: Census, routes: list[Route], test: Test) -> Iterator[Route]:
    """The earliest failure, if there is one."""
    if failure := min(test(census), key=lambda each: earliest(each.states), default=None):
        last = [(failure.action, failure.facts or {})] if failure.action else []
        yield (*routes[earliest(failure.states)], *last)
