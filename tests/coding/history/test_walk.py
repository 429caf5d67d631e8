import pytest

from tests.coding.history.walk import EPISODE, Walk


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
def test_a_short_walk(team, seed):
    assert Walk(team, seed).run(EPISODE)["breaches"]
