import os

import pytest

from seedfsm import load_spec
from tests.repo import Repo


@pytest.fixture(autouse=True, scope="session")
def _own_environment():
    """Neither the developer's git configuration nor an agent's session reaches a test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("CLAUDE", "ANTHROPIC", "CODEX", "GEMINI", "GIT_")):
                patch.delenv(name)
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("SEEDFSM_RESIDENT", "0")  # its own tests turn it on, and stop it
        yield


@pytest.fixture(scope="session")
def seed():
    return load_spec("seed")


@pytest.fixture
def ungoverned(tmp_path):
    return Repo.create(tmp_path / "project")


@pytest.fixture
def repo(ungoverned):
    ungoverned.init().commit("Add the rules")
    return ungoverned
