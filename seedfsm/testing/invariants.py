"""Holding a walk to the spec's invariants, with the checker's own judges."""

from collections.abc import Iterable

from seedfsm.check import TraceStep, Violation
from seedfsm.check.claims import Judge
from seedfsm.check.model import Model
from seedfsm.check.space import Census, earliest
from seedfsm.core.choices import branches
from seedfsm.core.state import State, initial_state
from seedfsm.core.step import step
from seedfsm.testing.moves import Move


class Referee:
    """Judges each state of a walk, and every step that could be taken from it.

    A walk cannot refute a `can_reach`, so those are left to `verify`.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self._judges = [Judge(model, c) for c in model.spec.invariants if c.kind != "can_reach"]

    def violation(self, moves: Iterable[Move]) -> Violation | None:
        """The earliest one, with the steps that lead to it."""
        states, trace = [initial_state(self.model.spec)], []
        for move in moves:
            trace.append(self._take(states[-1], move))
            states.append(trace[-1].state)
        census = Census(self.model, [self.model.packing.pack(state) for state in states])
        found = [
            (earliest(failure.states), judge.claim, failure)
            for judge in self._judges
            for failure in judge.failures(census)
        ]
        if not found:
            return None
        at, claim, failure = min(found, key=lambda each: each[0])
        del trace[at:]
        if action := failure.action:
            last = Move(action.event.name, failure.facts or {}, action.job)
            trace.append(self._take(states[at], last))
        return Violation(claim.name, claim.kind, claim.text, claim.description, tuple(trace))

    def _take(self, state: State, move: Move) -> TraceStep:
        """A move that shrinking has put in another state may read more facts than it brings."""
        spec, choices = self.model.spec, self.model.choices
        facts, result = next(
            branches(lambda f: step(spec, state, move.event, f, move.job), choices, move.facts)
        )
        return TraceStep(move.event, spec.events[move.event].by, facts, move.job, state, result)
