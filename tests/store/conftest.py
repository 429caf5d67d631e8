from pathlib import Path

import pytest

from tests.store import postgres

BANK = Path(__file__).parent / "bank.toml"


@pytest.fixture(scope="session")
def server():
    # No test cuts the power, and a killed server loses nothing that it has written.
    with postgres.running("fsync = off") as server:
        yield server


def _url(request):
    match request.param:
        case "sqlite":
            return f"sqlite:///{request.getfixturevalue('tmp_path')}/agents.db"
        case "postgres":
            return request.getfixturevalue("server").new_url()
    return None


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def url(request):
    return _url(request)


@pytest.fixture(params=["sqlite", "postgres"])
def shared_url(request):
    """A store that several processes can open."""
    return _url(request)
