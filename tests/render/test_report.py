"""What the review page says. test_page_in_browser.py tries what it does."""

import html
import re
import subprocess
import sys

import pytest
from attrs import evolve

from seedfsm import __version__
from seedfsm.check import mutants, verify
from seedfsm.check.diff import diff
from seedfsm.render import report, summary
from seedfsm.render.page import grids, markup, rules
from seedfsm.spec.loader import load_spec
from tests.render.conftest import EVERY_SPEC, SHOP


@pytest.fixture(autouse=True)
def no_graphviz(monkeypatch):
    monkeypatch.setenv("PATH", "")


def text_of(page, section):
    (found,) = re.findall(rf'<(section|div|p) id="{section}".*?>(.*?)</\1>', page, re.DOTALL)
    return " ".join(html.unescape(re.sub("<[^>]*>", "", found[1])).split())


def tone(page):
    return re.search(r'id="verdict" class="(\w+)"', page)[1]


@pytest.fixture(scope="module")
def tdd_checked():
    return verify("tdd")


@pytest.mark.slow
def test_it_says_when_hooks_may_change(seed):
    page = report(seed)
    said = text_of(page, "rules")
    assert re.search(r"on approval Change \.claude/hooks/.*? Only if lock is open", said)
    assert "Shortest way there: [GMODE] [PLUGIN-LOCK]" in said
    assert "Or: advance [JOB-APPROVE-PLUGIN] [PLUGIN-LOCK]" in said
    assert "never Change .claude/settings.json" in said
    assert "It is written only under its plugin's lock ([PLUGIN-LOCK])" in said
    assert "The agent cannot put itself into gmode." in text_of(page, "guarantees")
    assert "seedfsm is no sandbox" in text_of(page, "guarantees")
    assert seed.digest() in text_of(page, "sign-off") and __version__ in text_of(page, "sign-off")
    assert tone(page) == "good"
    assert len(page.encode()) < 600_000


@pytest.mark.parametrize(
    "change",
    [
        'permits.write.code = "true"',
        "permits.write.code = \"stage == 'halted' or stage == 'refactor'\"",
        'layout.plugins.".claude/hooks" = false',
    ],
)
def test_hooks_that_need_no_approval_raise_an_alarm(variant, tdd_checked, change):
    spec = evolve(load_spec(variant(change, base='extends = "tdd"\n')), parent=None)
    page = report(spec, tdd_checked)
    assert tone(page) == "bad"
    assert "With nobody's approval, the agent may change .claude/hooks/" in text_of(page, "verdict")


def test_dropped_invariants_come_first(variant):
    dropped = load_spec("tdd").invariants[0]
    page = report(variant("", f"[invariants]\n{dropped.name} = false", base='extends = "tdd"\n'))
    assert tone(page) == "bad"
    assert f"drops or changes 1 guarantee of tdd: {dropped.name}" in text_of(page, "verdict")
    before, _ = text_of(page, "changes").split("Newly permitted")
    assert f"{dropped.name}. {dropped.description}" in before


def test_a_parent_that_does_not_load_alone_is_named(variant):
    variant('[machines.door]\nstates = ["shut"]\non.knock = { from = "shut" }', name="old", base="")
    page = report(variant("[triggers.agent]\nknock = {}", base='extends = "../old/spec.toml"\n'))
    assert "could not be compared" in text_of(page, "verdict")
    assert "knock" in text_of(page, "changes")


@pytest.mark.parametrize(
    "change",
    [
        "[shell.programs]\ndd = false",
        '[layout.unwatched]\nmine = ["**/*.sh"]',
        '[harness_settings]\n".codex/hooks.json" = false',
        "[questions.reopen_tests]\nmin_words = 1",
        "[interlocks]\nbusy = false",
    ],
)
def test_a_weakening_shows_in_the_sentences(variant, tdd_checked, change):
    def said(text):
        spec = load_spec(variant(text, base='extends = "tdd"\n'))
        return text_of(report(evolve(spec, parent=None), tdd_checked), "rules")

    assert said(change) != said("")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["shop", "deploy", "tdd"])
def test_the_page_changes_whenever_diff_finds_something_newly_permitted(name):
    """The digest, the verdict and the spec's own text would change anyway, so they do not count."""

    def shown(spec):
        return html_of([rules.section(spec, summary.rulings(spec)), grids.section(spec)])

    spec = load_spec(EVERY_SPEC[name])
    before, weaker = shown(spec), [each.spec for each in mutants(spec)]
    assert len(weaker) > 5
    unseen = [each for each in weaker if shown(each) == before]
    assert [each.name for each in unseen if diff(spec, each).of("permitted")] == []


def html_of(parts):
    return markup.html(t"{parts}")


def test_calls_budgets_time_and_data_are_put_in_sentences():
    page = report(SHOP)
    said = text_of(page, "rules")
    for expected in [
        "at times Call refund. Only if auth is known, own holds and purse.spent is below 3. "
        "If large holds, it needs the approval “supervisor”, by 2 different people with the role",
        "own is args.user == memory.user",
        "Find the customer first, and spend only on them.",
        "In the groups: spends",
        "never Call any other tool",
        "It expires after 1h.",
        "purse.spent. It runs from 0 to 3 and starts at 0.",
        "After 15m in known, auth goes to anonymous.",
        "On result.find_user, it keeps result.",
    ]:
        assert expected in said
    guarantees = text_of(page, "guarantees")
    assert "call.spends never comes before one where the event is result.find_user" in guarantees
    assert "That the computed facts mean what their names say: large and own." in guarantees


def test_a_spec_with_no_domain_loads_none_and_uses_none_of_its_words():
    program = """import sys
from seedfsm.render import diagram, report, table
print(diagram(sys.argv[1]), table(sys.argv[1]), report(sys.argv[1]))
assert not [name for name in sys.modules if name.startswith(("seedfsm.coding", "wcmatch"))]"""
    output = subprocess.check_output([sys.executable, "-c", program, SHOP], text=True)
    assert re.findall(r"(?i)plugin|\block|breach", output) == []


def test_independent_machines_add_to_the_page_and_do_not_multiply_it(variant):
    def size(count):
        machines = (
            f'[machines.b{n}]\nstates = ["on", "off"]\nvars.used = {{ int = [0, 5] }}\n'
            f'on.use{n} = {{ from = "on", if = "b{n}.used < 5", set = "b{n}.used += 1" }}\n'
            f'on.reset = {{ from = ["on", "off"], set = "b{n}.used = 0" }}\n'
            f"[triggers.agent.use{n}]\n"
            for n in range(count)
        )
        spec = load_spec(variant("[triggers.agent.reset]\n" + "".join(machines), base=""))
        return len(report(spec, verify(spec, max_states=10)))

    assert size(20) < 3 * size(10) < 400_000


def test_the_command_writes_over_nothing_but_a_page(variant, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = variant(text := 'permits.call.other = "true"', base="")
    for target in (path, tmp_path / "link"):
        target.exists() or target.symlink_to(path)
        status, _, errors = cli("report", path, "-o", target)
        assert (status, "is not an HTML page" in errors) == (2, True)
    assert path.read_text() == text
    assert [cli("report", path, "-o", "out.html")[0] for _ in range(2)] == [0, 0]
    status, _, errors = cli("report", path, "-o", "no/such.html")
    assert (status, "cannot write" in errors) == (2, True)


def test_a_dash_is_standard_output(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, output, errors = cli("report", SHOP, "-o", "-")
    assert (status, output, list(tmp_path.iterdir())) == (0, report(SHOP), [])
    assert "apt install graphviz" in errors and "apt install graphviz" in output
