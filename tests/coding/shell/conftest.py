import glob
import os
from pathlib import Path

import pytest

from seedfsm.coding.disk import Disk
from seedfsm.coding.shell import analyse
from seedfsm.spec.loader import load_spec
from tests.coding.shell.commands import FILES


class PlainDisk(Disk):
    def resolve(self, path):
        return os.path.realpath(path)

    def is_directory(self, path):
        return os.path.isdir(path)

    def text(self, path):
        return Path(path).read_text() if os.path.isfile(path) else ""

    def glob(self, pattern):
        return glob.glob(pattern)

    def files_under(self, directory):
        return [os.path.join(top, name) for top, _, names in os.walk(directory) for name in names]


@pytest.fixture(scope="session")
def shell():
    return load_spec("seed").document.shell


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def root(tmp_path):
    """A project whose own path has characters that a glob would misread."""
    root = tmp_path / "My [Work]" / "app"
    (root / ".git").mkdir(parents=True)
    for name in FILES:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("x\n")
    return root


@pytest.fixture
def read(shell, root, home):
    def read(command, table=shell):
        return analyse(command, str(root), table, PlainDisk(), str(home), str(root))

    return read
