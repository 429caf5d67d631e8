"""Every code block in the README and the docs is run or parsed, and every link leads somewhere.

The blocks of a page run in order, in a git repository that has the plugins `a` and `b`.
"""

import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import yaml

from seedfsm import load_spec

CHECKOUT = Path(__file__).parent.parent
PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
SHOWN_ONLY = ("text", "mermaid")
# Commands for the checkout itself, which cannot run inside its own test suite.
IN_THE_CHECKOUT = re.compile(r"python3 -m venv|\.venv/bin/|\.ci/run|python -m tests\.")


def name_of(page):
    return str(page.relative_to(CHECKOUT))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_code_blocks_run(page, ungoverned, monkeypatch):
    monkeypatch.chdir(ungoverned.root)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    namespace = {"__name__": "__main__"}
    for _, language, block in BLOCK.findall(page.read_text()):
        code = textwrap.dedent(block)
        if named := re.match(r"# FILE: (\S+)", code):
            ungoverned.put(named[1], code)
        if language == "python":
            exec(compile(code, name_of(page), "exec"), namespace)
        elif language == "sh":
            code = "\n".join(line for line in code.splitlines() if not IN_THE_CHECKOUT.search(line))
            done = subprocess.run(
                ["bash", "-ec", code], capture_output=True, text=True, stdin=subprocess.DEVNULL
            )
            assert done.returncode == 0, code + done.stdout + done.stderr
        elif language == "toml":
            load_toml(ungoverned, Path(named[1] if named else "block.toml"), code)
        elif language in ("json", "yaml"):
            assert (json.loads if language == "json" else yaml.safe_load)(code)
        else:
            assert language in SHOWN_ONLY, f"a block of {language!r} would go untested"


def load_toml(repo, path, code):
    """A voice or invariants file is loaded through the spec beside it."""
    repo.put(path, code)
    if path.name in ("voice.toml", "invariants.toml"):
        path = (path.parent if path.name == "voice.toml" else path.parent.parent) / "spec.toml"
        if not path.exists():
            repo.put(path, 'extends = "seed"\n')
    assert load_spec(path).voice_problems == ()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", BLOCK.sub("", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_ci_runs_the_readmes_test_command():
    [command] = re.findall(r"\.venv/bin/pytest.*", (CHECKOUT / "README.md").read_text())
    assert command in (CHECKOUT / ".ci/run").read_text()
