"""Strategies for sequences of the events that `step` takes."""

from collections.abc import Iterable

from attrs import evolve, frozen
from hypothesis import assume
from hypothesis import strategies as st

from seedfsm.check import Bounds
from seedfsm.check.model import Model, present
from seedfsm.core.state import Record, State, initial_state
from seedfsm.core.step import step
from seedfsm.spec.loader import SpecSource, as_spec

BOUNDS = Bounds(jobs=3)  # one more than `verify` takes


@frozen
class Move:
    """The arguments of one `step`. `facts` holds those that it reads where the move was drawn."""

    event: str
    facts: Record
    job: str | None = None


def play(spec: SpecSource, moves: Iterable[Move]) -> State:
    """The state that the moves lead to from the start."""
    spec = as_spec(spec)
    state = initial_state(spec)
    for move in moves:
        state = step(spec, state, move.event, move.facts, move.job).state
    return state


def legal_sequences(
    spec: SpecSource, *, max_size: int = 30, bounds: Bounds = BOUNDS
) -> st.SearchStrategy[list[Move]]:
    """Moves from the initial state, each of which is accepted."""
    return walks(Model(as_spec(spec), bounds), st.integers(0, max_size)).map(_for_step)


def illegal_sequences(
    spec: SpecSource, *, max_size: int = 30, bounds: Bounds = BOUNDS
) -> st.SearchStrategy[list[Move]]:
    """Moves from the initial state, of which the last, and no other, is refused."""
    return walks(Model(as_spec(spec), bounds), st.integers(0, max_size - 1), refused=True).map(
        _for_step
    )


def _for_step(moves: list[Move]) -> list[Move]:
    return [evolve(move, facts=present(move.facts)) for move in moves]


@st.composite
def walks(
    draw: st.DrawFn, model: Model, sizes: st.SearchStrategy[int], refused: bool = False
) -> list[Move]:
    """Events that change the state are favoured, or a walk would seldom leave the start."""
    code, moves = 0, []
    for _ in range(draw(sizes)):
        legal = [
            (action, outcomes)
            for action in model.actions
            if (outcomes := [each for each in action.outcomes(code) if each.accepted])
        ]
        if not legal:
            break
        triggers = [pair for pair in legal if any(each.rows for each in pair[1])]
        action, outcomes = draw(st.sampled_from(triggers * 8 + legal))
        outcome = draw(st.sampled_from(outcomes))
        moves.append(Move(action.event.name, dict(outcome.facts), action.job))
        code = code & outcome.keep | outcome.put
    if refused:
        illegal = [
            Move(action.event.name, dict(outcome.facts), action.job)
            for action in model.actions
            for outcome in action.outcomes(code)
            if outcome.refusal
        ]
        assume(illegal)
        moves.append(draw(st.sampled_from(illegal)))
    return moves
