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
RELEASE = "e4865cc"  # 0.1.0
RELEASED_PAGES = (
    *("audit", "customising", "drawing", "embedding", "governing", "harnesses"),
    *("performance", "recovery", "resident", "shell", "spec-language", "testing", "verifying"),
)
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
SHOWN_ONLY = ("text", "mermaid")
# Commands for the checkout itself, which cannot run inside its own test suite.
IN_THE_CHECKOUT = re.compile(r"python3 -m venv|\.venv/bin/|\.ci/run|python -m tests\.")


def name_of(page):
    return str(page.relative_to(CHECKOUT))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
@pytest.mark.slow
def test_the_code_blocks_run(page, ungoverned, monkeypatch):
    run_blocks(page.read_text(), name_of(page), ungoverned, monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize("name", RELEASED_PAGES)
def test_the_code_blocks_of_the_released_docs_still_run(name, ungoverned, monkeypatch):
    shown = ["git", "show", f"{RELEASE}:docs/{name}.md"]
    page = subprocess.run(shown, cwd=CHECKOUT, capture_output=True, text=True)
    if page.returncode and not os.environ.get("CI"):
        pytest.skip("this copy lacks the history")
    assert "```" in page.stdout
    run_blocks(page.stdout, name, ungoverned, monkeypatch)


def run_blocks(text, name, ungoverned, monkeypatch):
    monkeypatch.chdir(ungoverned.root)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for role in ("AUTHOR", "COMMITTER"):  # for a page that makes a repository of its own
        monkeypatch.setenv(f"GIT_{role}_NAME", "Operator")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "operator@example.com")
    namespace = {"__name__": "__main__"}
    for _, language, block in BLOCK.findall(text):
        code = textwrap.dedent(block)
        if named := re.match(r"# FILE: (\S+)", code):
            ungoverned.put(named[1], code)
        if language == "python":
            exec(compile(code, name, "exec"), namespace)
        elif language == "sh":
            code = "\n".join(line for line in code.splitlines() if not IN_THE_CHECKOUT.search(line))
            done = subprocess.run(
                ["bash", "-ec", f"{code}\necho; pwd"],
                capture_output=True,
                text=True,
                stdin=subprocess.DEVNULL,
            )
            assert done.returncode == 0, code + done.stdout + done.stderr
            monkeypatch.chdir(done.stdout.splitlines()[-1])  # as a reader's shell would stay there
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
