"""Every move that a refusal of `seed` suggests is enabled, in every reachable state.

A suggestion begins with an offer. The first test covers every offer under every value of the facts,
in one state for each value of all that the moves read. The second shows, in a sample of those
states, that refusals tell the agent to begin with nothing else.
"""

import functools

import pytest

from seedfsm.check import Bounds
from seedfsm.check.model import Model
from seedfsm.check.space import earliest
from seedfsm.check.verification import explore
from seedfsm.core.choices import branches
from seedfsm.core.step import step
from seedfsm.engine.moves import is_the_agents, offers
from seedfsm.engine.teach import lesson_for, suggestions


@pytest.fixture(scope="module")
def space(seed):
    return explore(Model(seed, Bounds()))


def moves(space):
    return [
        action
        for action in space.model.actions
        if action.event.kind == "question" or (action.event.kind, action.event.by) == AGENTS
    ]


AGENTS = "trigger", "agent"


def samples(space, states, mask):
    for _, alike in space.split(states, mask):
        yield space.model.unpack(space.codes[earliest(alike)])


def works(model, state, offer, facts):
    """Whether the move is accepted, after the safe-lock if it trips that."""
    spec, event = model.spec, model.spec.events[offer.event]
    job = offer.argument if event.target == "arg" else None
    if event.arg and offer.argument is None:  # the agent has yet to choose, so any choice will do
        facts = {name: value for name, value in facts.items() if name == "session"}

    def accepted(facts):
        result = step(spec, state, event.name, facts, job)
        if result.first:
            closed = step(
                spec, state, result.first, {"changed": False, "session": facts["session"]}
            ).state
            result = step(spec, closed, event.name, facts, job)
        return result.accepted

    results = [ok for _, ok in branches(accepted, model.choices, facts)]
    return any(results) if event.arg and offer.argument is None else all(results)


@pytest.mark.slow
def test_every_offer_works(space):
    model, offered = space.model, set()
    for action in moves(space):
        mask = action.mask | model.packing.born | model.packing.focus.mask
        for state in samples(space, space.all, mask):
            run = functools.partial(offers, model.spec, state, among=[action.event.name])
            for facts, found in branches(run, model.choices, {}):
                for offer in found:
                    assert works(model, state, offer, facts), (state, offer, facts)
                    offered.add(offer.event)
    assert offered == {action.event.name for action in moves(space)}


@pytest.mark.slow
def test_refusals_suggest_only_offers(space):
    model, spec, lessons = space.model, space.model.spec, {}
    for action, outcomes in space.outcomes.items():
        for outcome, states in outcomes.items():
            if outcome.refusal:
                wanted = lesson_for(spec, action.event.name, outcome.refusal).try_
                event, refusal, more = lessons.get(wanted, (action.event.name, outcome.refusal, 0))
                lessons[wanted] = event, refusal, states | more
    assert len(lessons) > 10
    mask = functools.reduce(int.__or__, [action.mask for action in moves(space)])
    facts = {name: values[0] for name, values in model.choices.items()}
    for _, alike in space.split(space.all, mask)[::97]:
        state = model.unpack(space.codes[earliest(alike)])
        legal = set(offers(spec, state, facts))
        for event, refusal, states in lessons.values():
            if states & alike:
                openings = {route[0] for route in suggestions(spec, state, event, refusal, facts)}
                agents = {each for each in openings if is_the_agents(spec.events[each.event])}
                assert {each.event for each in agents} <= {each.event for each in legal}
