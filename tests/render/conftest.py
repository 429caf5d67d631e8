import json
import os
from pathlib import Path

import pytest

from seedfsm.cli import main
from seedfsm.spec.loader import load_spec
from seedfsm.spec.sources import bundled
from tests.programs import NODE_PROGRAMS, need

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]

EXAMPLES = sorted((Path(__file__).parents[2] / "docs/examples").glob("*/spec.toml"))

# A spec with no domain that uses every table of the language.
SHOP = Path(__file__).parent / "shop/spec.toml"
EVERY_SPEC = {name: name for name in bundled()} | {p.parent.name: p for p in [*EXAMPLES, SHOP]}

# Each of these means something to one of the formats.
AWKWARD = [
    '=1+1 "quoted" it\'s',
    "<script>alert(1)</script>",
    "</script><img src=x onerror=alert(1)>",
    "a | b --> c ]] }} %%{init}%%",
    "审批 承認 موافقة Ж",
    "&amp; #35; \\N \\n `x` *y* _z_ $$x$$",
    "1. [a](b) fa:fa-user @me www.x.example",
]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def seed():
    return load_spec("seed")


@pytest.fixture
def variant(tmp_path):
    """Saves a spec, by default one that extends seed, and gives its path."""

    def variant(rules, invariants=None, name="new", base='extends = "seed"\n'):
        (tmp_path / name / "tests").mkdir(parents=True, exist_ok=True)
        if invariants is not None:
            (tmp_path / name / "tests/invariants.toml").write_text(invariants, encoding="utf-8")
        (tmp_path / name / "spec.toml").write_text(base + rules, encoding="utf-8")
        return tmp_path / name / "spec.toml"

    return variant


@pytest.fixture
def awkward(variant):
    """A spec with one question for each awkward text, and states named after Mermaid's keywords."""
    lines = [f"description = {json.dumps(AWKWARD[1])}", "[machines.graph]"]
    lines += [f"description = {json.dumps(AWKWARD[2])}", 'states = ["end", "style"]']
    for number, text in enumerate(map(json.dumps, AWKWARD)):
        lines += [f"[questions.q{number}]", f"prefix = {text}", f"description = {text}"]
        lines += ['approve = "Yes"', f"[machines.graph.on.q{number}]", 'from = "end"\nto = "style"']
    return load_spec(variant("\n".join(lines), base=""))


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command in this process. Gives its exit status, its output and its errors."""
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def cli(*arguments):
        return main([str(each) for each in arguments]), *capsys.readouterr()

    return cli


# Playwright keeps an event loop running, which must not outlive the tests that use it.
@pytest.fixture(scope="package")
def browser():
    from playwright.sync_api import sync_playwright

    program = need("chromium")
    with sync_playwright() as playwright:
        sandboxed = os.geteuid() != 0  # Chromium has no sandbox for root
        opened = playwright.chromium.launch(
            executable_path=program, args=QUIET, chromium_sandbox=sandboxed
        )
        yield opened
        opened.close()


@pytest.fixture(scope="module")
def mermaid(browser):
    """A page in which the real Mermaid is loaded."""
    script = NODE_PROGRAMS.parent / "mermaid/dist/mermaid.min.js"
    if not script.is_file():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run `npm install` in tests/")
    page = browser.new_page(offline=True)
    page.add_script_tag(path=script)
    return page
