import pytest

from tests.coding.faults.bench import Bench


@pytest.fixture(scope="session")
def _original(tmp_path_factory, _own_environment):
    return Bench.governed(tmp_path_factory.mktemp("original") / "project")


@pytest.fixture
def bench(_original, tmp_path):
    return _original.copy_to(tmp_path.resolve() / "project")
