import pytest
from hypothesis import find, given, settings

from seedfsm.core.step import step
from seedfsm.spec.loader import load_spec
from seedfsm.testing import illegal_sequences, legal_sequences, play
from tests.spec.files import DOOR, load

SEED = load_spec("seed")
QUICK = settings(max_examples=25, derandomize=True, deadline=None, database=None)


def verdicts(spec, moves):
    for at, move in enumerate(moves):
        yield step(spec, play(spec, moves[:at]), move.event, move.facts, move.job)


@QUICK
@given(legal_sequences(SEED))
def test_every_move_of_a_legal_sequence_is_accepted(moves):
    assert all(result.accepted for result in verdicts(SEED, moves))


@QUICK
@given(illegal_sequences(SEED, max_size=20))
def test_an_illegal_sequence_ends_in_its_only_refusal(moves):
    *legal, last = verdicts(SEED, moves)
    assert all(result.accepted for result in legal) and last.refusal
    assert len(moves) <= 20


@pytest.mark.slow
def test_legal_sequences_reach_deep_states():
    def unlocks_a_test(moves):
        return any(move.event == "unlock_test" for move in moves)

    search = settings(QUICK, max_examples=500, phases=["generate"])
    assert unlocks_a_test(find(legal_sequences(SEED), unlocks_a_test, settings=search))


@QUICK
@given(legal_sequences(load(DOOR)))
def test_a_walk_stops_at_a_dead_end(moves):
    assert [move.event for move in moves] in ([], ["push"])
