import compileall
import os
import shlex
import sys
from pathlib import Path

import pytest

import seedfsm
from seedfsm import load_spec
from tests.repo import Repo


def pytest_configure():
    """Many processes import seedfsm, and where none may write bytecode, each would compile it."""
    compileall.compile_dir(os.path.dirname(seedfsm.__file__), quiet=1)


@pytest.fixture(autouse=True, scope="session")
def _own_environment(tmp_path_factory):
    """Neither the developer's git configuration nor an agent's session reaches a test."""
    # Nor do the pytest plugins of this environment, which would add seconds to each plugin's suite.
    plain = tmp_path_factory.mktemp("bin") / "pytest"
    real = shlex.quote(str(Path(sys.executable).with_name("pytest")))
    plain.write_text(f'#!/bin/sh\nexec {real} --disable-plugin-autoload "$@"\n')
    plain.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(plain.parent), prepend=os.pathsep)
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
