import pytest

from tests.harnesses.agents import wire


@pytest.fixture
def codex_repo(ungoverned):
    return wire(ungoverned, "codex")


@pytest.fixture
def gemini_repo(ungoverned):
    return wire(ungoverned, "gemini")
