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
from seedfsm.render.conditions import simplified
from seedfsm.render.page import changes, grids, markup, rules
from seedfsm.spec.loader import load_spec
from seedfsm.spec.terms import Const, Logic, Not, Ref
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
@pytest.mark.slow
def test_hooks_that_need_no_approval_raise_an_alarm(variant, tdd_checked, change):
    spec = evolve(load_spec(variant(change, base='extends = "tdd"\n')), parent=None)
    page = report(spec, tdd_checked)
    assert tone(page) == "bad"
    assert "With nobody's approval, the agent may change .claude/hooks/" in text_of(page, "verdict")


def opening(variant, change):
    """The alarms and the sentences for a spec that extends gate."""
    spec = load_spec(variant(change, base='extends = "gate"\n'))
    found = summary.rulings(spec)
    alarms = html_of(words for _, words in rules.concerns(found))
    return text_of(
        f'<section id="a">{alarms} | {html_of(rules.section(spec, found))}</section>', "a"
    )


OPEN = 'permits.write.mine = "true"\nsurfaces.mine.before = "hidden"\nsurfaces.mine.paths = '


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "path"),
    [
        ('surfaces.code.except = ["{plugin}/**/block-*.sh"]', ".claude/hooks/block-x.sh"),
        (OPEN + '"{plugin}/**/*.py"', ".claude/hooks/x.py"),
        (OPEN + '"{home}/**/*.rb"', ".claude/hooks/x.rb"),
        (OPEN + '"{plugin}/bin/*.sh"\nplugins.own.files = "bin/own.sh"', "bin/"),
        ("plugins.mcp-config = false", ".lsp.json"),
    ],
)
def test_guarded_files_that_move_to_an_open_surface_raise_an_alarm(variant, change, path):
    alarm, _, _ = opening(variant, change).partition("|")
    assert alarm.startswith("With nobody's approval, the agent may change files such as")
    assert path in alarm


@pytest.mark.slow
def test_what_is_not_guarded_in_a_plugin_is_said_with_the_rule(variant):
    said = opening(variant, 'surfaces.code.except = ["{plugin}/**/block-*.sh"]')
    assert "more, with the exceptions listed below. Only if lock is open" in said
    (excepted,) = re.findall("In each plugin, every file except: (.*?) In the project", said)
    assert {"**/block-*.sh", "README.md", "**/voice.{xml,toml}"} < set(excepted.split())


@pytest.mark.slow
def test_a_project_that_only_guards_its_own_hook_is_green(variant):
    own = 'plugins.rm = { files = "bin/rm.sh", tests = "tests/test-rm.sh", command = "bash" }'
    page = report(variant(own, base='extends = "gate"\n'))
    assert tone(page) == "good"
    said = text_of(page, "rules")
    assert "on approval Change bin/rm.sh, .claude/hooks/" in said
    assert "lock is open; and either the plugin has tests, or the plugin is unchanged." in said
    assert re.findall(r"does not hold|\$TMPDIR|__main__|if words is|`", said) == []


@pytest.mark.parametrize("name", ["gate", "research-lab"])
def test_a_bundled_spec_is_its_own_baseline(name):
    assert changes.compare(load_spec(name)) == {}


def test_a_further_extends_hides_nothing(variant):
    first = load_spec("tdd").invariants[0].name
    stated = f"[invariants]\n{first} = false\nmine.always = \"stage != 'halted' or true\""
    variant("", stated, name="old", base='extends = "tdd"\n')
    kid = variant("", "invariants.mine = false", base='extends = "../old/spec.toml"\n')
    said = html_of(words for _, words in changes.concerns(changes.compare(load_spec(kid))))
    assert f"of tdd: {first}." in said and "of old/spec.toml: mine." in said


@pytest.mark.slow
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
@pytest.mark.slow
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


def test_a_way_names_the_result_that_it_needs():
    said = text_of(report(EVERY_SPEC["deploy"]), "rules")
    assert "Shortest way there: call.run_tests result.run_tests (passed)" in said


def test_a_long_interlock_is_a_list(seed):
    breach = summary.provisions(seed)["Interlocks: exceptions to all of the above"]["breach"]
    assert "either" not in str(breach).replace("neither", "")
    assert "integrity is breach" in breach.lists["An event is refused if all of these hold"]
    assert (
        "the event is [PLUGIN-LOCK] and lock is open" in breach.lists["Unless one of these holds"]
    )


def test_no_condition_is_a_tautology_in_disguise():
    a, b = Ref("facts", "a"), Ref("facts", "b")
    arms = Logic("and", (a, b)), Logic("and", (a, Not(b))), Not(a)
    assert simplified(Logic("or", arms)) == Const(True)


def test_backticks_become_code_and_the_rest_stays_text():
    assert html_of(markup.quoted("<i> `<b>`, `")) == "&lt;i&gt; <code>&lt;b&gt;</code>, `"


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
