"""Installed outside the checkout, with no extras, seedfsm runs."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.repo import Repo

CHECKOUT = Path(__file__).parent.parent
pytestmark = pytest.mark.slow  # it downloads packages


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_from_an_installation(tmp_path, origin):
    source = Repo(tmp_path / "source")
    for name in ("seedfsm", "specs"):
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(CHECKOUT / name, source.root / name, symlinks=True, ignore=ignored)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, source.root)
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", cwd=source.root)
        [requirement] = (tmp_path / "dist").glob("*.whl")
    else:
        source.git("init", "-q")
        source.git("add", ".")
        source.git("-c", "user.name=T", "-c", "user.email=t@example.com", "commit", "-qm", "All")
        requirement = f"git+{source.root.as_uri()}"
    python = tmp_path / "venv/bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=tmp_path)
    run(sys.executable, "-m", "pip", "--python", python, "install", requirement, cwd=tmp_path)
    shutil.rmtree(source.root)

    story = run(python.with_name("seedfsm"), "demo", cwd=tmp_path)
    for beat in [
        "[guard: admission]",
        "Committed as",
        "rm -rf got through",
        "was reverted",
        "| true  # let",
    ]:
        assert beat in story
    installed = {path.name for path in (tmp_path / "venv").glob("lib/*/site-packages/*")}
    assert "dulwich" in installed
    assert not installed & {
        "hypothesis",
        "pygls",
        "agents",
        "langchain",
        "pydantic_ai",
        "claude_agent_sdk",
    }
