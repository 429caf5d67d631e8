import pytest

from seedfsm.spec.loader import load_spec


@pytest.fixture(scope="session")
def seed():
    return load_spec("seed")
