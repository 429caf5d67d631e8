import pytest

from tests.coding.history.team import Team


@pytest.fixture(scope="session")
def _template(tmp_path_factory):
    return Team.create(tmp_path_factory.mktemp("team"))


@pytest.fixture
def team(_template, tmp_path):
    """The agent is in the middle of its first turn."""
    team = _template.copy(tmp_path / "team")
    team.ours.prompt()
    return team


@pytest.fixture
def ours(team):
    return team.ours
