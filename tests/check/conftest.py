import pytest

from seedfsm.spec.loader import load_spec


@pytest.fixture(scope="session")
def seed():
    return load_spec("seed")


@pytest.fixture
def write(tmp_path):
    """Saves a spec, with its invariants if any, and gives its path."""

    def write(rules, invariants=None):
        if invariants is not None:
            (tmp_path / "tests").mkdir(exist_ok=True)
            (tmp_path / "tests/invariants.toml").write_text(invariants)
        (tmp_path / "spec.toml").write_text(rules)
        return tmp_path / "spec.toml"

    return write
