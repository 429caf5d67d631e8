"""The review page in a real browser, beside the real `step` and `Governor`."""

import functools
import itertools
import json
import random
from collections import defaultdict
from pathlib import Path

import pytest
from attrs import asdict, evolve

from seedfsm.check import verify
from seedfsm.core.choices import branches, domains
from seedfsm.core.state import initial_state
from seedfsm.core.step import step
from seedfsm.engine import teach
from seedfsm.engine.routes import route
from seedfsm.render import report
from seedfsm.render.machine import leaf_of
from seedfsm.render.page.script import names
from seedfsm.render.tables import (
    ALWAYS,
    NEVER,
    REFUSED,
    UNLESS,
    alike,
    deciding_machine,
    permit_groups,
)
from seedfsm.spec.loader import load_spec
from tests.programs import need
from tests.render.conftest import AWKWARD, EVERY_SPEC
from tests.render.scripted import Player

WANDER = (Path(__file__).parent / "wander.js").read_text()
A4 = 688  # CSS pixels between the margins


@functools.cache
def page_of(name):
    """The comparison with the parent and the proof take long, and other tests cover them."""
    need("dot")
    spec = evolve(load_spec(EVERY_SPEC[name]), parent=None)
    return spec, report(spec, verify(spec, max_states=1))


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page. The test fails if it fetches anything, or its script fails."""
    trouble = []
    context = browser.new_context(offline=True)

    def visit(text, width=1300, height=900):
        file = tmp_path / "review.html"
        file.write_text(text, encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.on("request", lambda each: each.url == file.as_uri() or trouble.append(each.url))
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda each: trouble.append(each))
        page.goto(file.as_uri())
        return page

    yield visit
    context.close()
    assert trouble == []


def where(page):
    return page.evaluate("""Object.fromEntries([...document.querySelectorAll("#where dt")]
        .map((each) => [each.textContent, each.nextSibling.firstChild.textContent]))""")


def click(page, event, note=""):
    page.locator(f'#moves [data-event="{event}"]', has_text=note).first.click()


def why_not(page, event, note=""):
    entry = page.locator(f'#refused [data-event="{event}"]', has_text=note).first
    entry.locator("summary").click()
    entry.locator(":scope > :last-child:not(summary, .needs, .voice)").wait_for()
    return entry


def is_in_view(page, selector):
    return page.locator(selector).first.evaluate("""(each) => {
        const { x, y, width, height } = each.getBoundingClientRect();
        return each.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    }""")


@pytest.mark.parametrize("name", EVERY_SPEC)
def test_the_script_steps_as_step_does(visit, name):
    """Every event under every value of its facts, along a walk that favours new states."""
    (spec, text), dice = page_of(name), random.Random(1)
    choices = domains(spec, names(spec))
    state, seen, cases, expected = initial_state(spec), set(), [], []
    for _ in range(16):
        ahead, tried = [state], []
        for event in spec.events.values():
            for job in state.jobs if event.target == "arg" else [None]:
                run = functools.partial(step, spec, state, event.name, job=job)
                for facts, result in branches(run, choices, {}):
                    tried.append([event.name, facts, job])
                    cause = result.refusal and result.refusal.name
                    moved = asdict(result.state) if result.state != state else None
                    expected.append([cause, result.first, list(result.effects), moved])
                    ahead += [result.state] * bool(moved)
        cases.append([asdict(state), tried])
        seen.add(repr(state))
        state = dice.choice([each for each in ahead if repr(each) not in seen] or ahead)
    found = visit(text).evaluate(
        """(cases) => JSON.stringify(JSON.parse(cases).flatMap(([state, tried]) =>
          tried.map(([event, facts, job]) => {
            const result = step(state, events.get(event), (name) => facts[name], job);
            const moved = JSON.stringify(result.state) !== JSON.stringify(state);
            const cause = spec.pool[result.refusal]?.name;
            return [cause, result.first, result.effects, moved ? result.state : null];
          })))""",
        json.dumps(cases),
    )
    assert json.loads(found) == expected
    assert len(seen) > 1


@pytest.mark.parametrize("name", EVERY_SPEC)
def test_moves_tables_and_ways_agree_with_the_governor(visit, name, monkeypatch):
    monkeypatch.setattr(teach, "suggestions", lambda *_: [])  # a search for each refusal is slow
    spec, text = page_of(name)
    turns, tables = json.loads(visit(text).evaluate(WANDER, 24))
    player, timed = Player(spec), {row.trigger for row in spec.rows() if row.after}
    for turn in turns:
        state = player.governor.state
        for option in (each for each in turn["offered"] if each["event"] not in timed):
            verdict = player.check(option)
            assert verdict.allowed or verdict.request or is_effect(spec, verdict), verdict.reason
            assert not set(cells_of(spec, tables, state, option)) & {NEVER, REFUSED}, option
        for option, way in zip(turn["refused"], turn["ways"], strict=True):
            verdict = player.check(option)
            assert not verdict.allowed, option
            for cell, unless in cells_of(spec, tables, state, option).items():
                assert cell != ALWAYS or verdict.cause in unless, (option, verdict.cause)
            if way and (found := route(spec, state, option["event"], {"session": "s1"})):
                assert price(spec, way) == price(spec, [each.event for each in found]), way

        state = player.play(turn["chosen"], turn["endings"])
        assert without_text(spec, turn["state"]) == without_text(spec, asdict(state)), turn[
            "chosen"
        ]
        leaves = {name: leaf_of(each, state) or "no job" for name, each in spec.machines.items()}
        assert turn["shown"] == leaves
    assert any(turn["refused"] for turn in turns)
    has_work = any(machine.work for machine in spec.machines.values())
    assert any(turn["endings"] for turn in turns) == has_work


def is_effect(spec, verdict):
    """A row that is taken may still answer with a refusal, as when it holds a turn."""
    return spec.document.effects.get(verdict.cause) == "refusal"


def cells_of(spec, tables, state, option):
    """What the tables say of an event in a state, with the interlocks that they name beside it."""
    rows = (
        (tables[table][row], state[machine] if machine else "always")
        for table, row, machine in rows_by_event(spec)[option["event"]]
    )
    return {row[column]: row.get(UNLESS, "") for row, column in rows}


@functools.cache
def rows_by_event(spec):
    found, deciding = defaultdict(list), deciding_machine(spec)
    for (table, *_), events in permit_groups(spec).items():
        for row, event in events.items():
            found[event.name].append((table, row, deciding and deciding.name))
    for name, machine in spec.machines.items():
        for row, events in () if machine.per_job else alike(spec, machine).items():
            for event in events:
                found[event.name].append((name, row, name))
    return found


def price(spec, way):
    return any(spec.events[event].by == "operator" for event in way), len(way)


def without_text(spec, state):
    types = {key: t.kind for each in spec.machines.values() for key, t in each.variables.items()}
    records = [state["values"], *state["jobs"].values()]
    return [{k: v for k, v in record.items() if types.get(k) != "text"} for record in records]


def test_a_move_that_trips_the_safe_lock_is_seen_through(visit):
    page = visit(page_of("seed")[1])
    refused = why_not(page, "write.test")
    assert "Tests stay frozen" in refused.text_content()
    assert refused.locator(".way li").all_text_contents() == [
        "[GMODE]",
        "[PLUGIN-LOCK]",
        "[TEST-LOCK]",
    ]
    refused.get_by_text("Take this way").click()
    assert where(page)["lock"] == "editing_test"

    click(page, "exit_gmode", "the plugin has tests")
    click(page, "tests_failed")
    assert (where(page)["phase"], where(page)["lock"]) == ("gmode", "reverting")
    assert "The safe-lock ran the tests of a, and they fail." in page.text_content("#news")
    assert is_in_view(page, 'figure:visible .now[data-box="s-lock-reverting"]')
    click(page, "reverted")
    assert (where(page)["phase"], where(page)["lock"]) == ("idle", "locked")
    page.click("#undo")
    assert (where(page)["phase"], where(page)["lock"]) == ("gmode", "reverting")


def test_the_overview_marks_every_machine(visit):
    spec, text = page_of("seed")
    page = visit(text)
    click(page, "human_prompt")
    page.get_by_role("button", name="Overview").click()
    marks = page.locator("figure:visible .now").evaluate_all(
        "all => all.map((each) => each.closest('[data-box]').dataset.box.split('-')[1])"
    )
    assert sorted(marks) == sorted(spec.machines)


def test_a_protocol_needs_ethics_approval(visit):
    page = visit(page_of("research-lab")[1])
    click(page, "human_prompt")
    click(page, "enter_gmode")
    for button in page.locator('#moves [data-event="unlock_plugin"]').all():
        assert "not is_protocol" in button.text_content()
    refused = why_not(page, "unlock_plugin", "The interlock ethics holds")
    assert refused.locator(".way li").all_text_contents() == ["[ETHICS-APPROVAL]"]


def test_a_no_in_a_table_is_explained(visit):
    page = visit(page_of("seed")[1])
    page.click('#t-writes [data-event="write.project"][data-leaf="plan"]')
    assert "Project files are written in execute and gmode." in page.text_content("#why")
    assert page.locator("#why .way li").all_text_contents() == ["advance"]
    page.get_by_text("Go to this state").click()
    assert where(page)["phase"] == "plan"


def test_a_way_is_found_among_twenty_machines_that_share_a_trigger(visit, variant):
    machines = (
        f'[machines.m{n}]\nstates = ["a", "b", "c", "d", "e"]\non.end{n}.from = "e"\n'
        f'on.reset = {{ from = ["a", "b", "c", "d", "e"], to = "a" }}\non.go{n} = ['
        + ",".join(f'{{ from = "{a}", to = "{b}" }}' for a, b in itertools.pairwise("abcde"))
        + f"]\n[triggers.agent.go{n}]\n[triggers.agent.end{n}]\n"
        for n in range(20)
    )
    page = visit(report(variant("[triggers.agent.reset]\n" + "".join(machines), base="")))
    assert why_not(page, "end7").locator(".way li").all_text_contents() == ["go7"] * 4


def test_the_keyboard_fires_nothing_by_accident(visit):
    page = visit(page_of("seed")[1])
    page.focus('#moves [data-event="enter_gmode"]')
    for _ in range(2):
        page.keyboard.press("Enter")
    assert page.locator("#taken li").count() == 1
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.dataset.event") == "exit_gmode"
    page.focus("#undo")
    for _ in range(3):
        page.keyboard.press("Enter")
    assert page.locator("#taken li").count() == 0
    assert page.evaluate("document.activeElement.id") == "undo"


def test_a_counterexample_plays_under_the_names_of_the_buttons(visit, variant):
    change = '[machines.stage.on]\nreopen_tests = { from = ["green", "refactor"], to = "refactor" }'
    spec = load_spec(variant(change, base='extends = "tdd"\n'))
    checked = verify(spec)
    page, violation = visit(report(spec, checked)), checked.violations[0]
    entry = page.locator(f'[data-invariant="{violation.invariant}"]')
    names = [each.strip() for each in entry.locator("li span").all_text_contents()]
    assert "[REOPEN-TESTS]" in names
    entry.get_by_text("Play these steps").click()
    for name, each in zip(names, violation.trace, strict=True):
        assert name in page.locator("#moves button").evaluate_all(
            "all => all.map((each) => each.firstChild.textContent)"
        )
        page.keyboard.press("Enter")
        assert where(page) == {"stage": each.state["stage"]}
    assert f"Here {violation.invariant} is broken." in page.text_content("#script")


CUT_OFF = """(width) => [...document.querySelectorAll("main :is(td, tbody th, p, li, summary)")]
  .filter((each) => each.getBoundingClientRect().right > width + 1
    || each.matches("td, th") && each.scrollWidth > each.clientWidth + 1)
  .map((each) => each.textContent)"""


@pytest.mark.parametrize("name", EVERY_SPEC)
def test_nothing_is_cut_off_on_a_phone_or_on_a4(visit, name):
    page = visit(page_of(name)[1], 390, 800)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    for width, media in [(390, "screen"), (A4, "print")]:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media)
        assert page.evaluate(CUT_OFF, width) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("figure:visible").count() == len(page_of(name)[0].machines) + 1


@pytest.mark.parametrize("width", [390, 1280])
def test_each_diagram_is_shown_in_its_whole_width(visit, width):
    page = visit(page_of("seed")[1], width, 800)
    for tab in page.locator("#tabs button").all():
        tab.click()
        assert page.locator("#pane").evaluate("pane => pane.scrollWidth <= pane.clientWidth")


def test_at_full_size_a_phone_keeps_labels_legible_and_the_mark_in_view(visit):
    page = visit(page_of("seed")[1], 390, 800)
    page.click("#zoom")
    for event in ("enter_gmode", "unlock_plugin"):
        click(page, event)
        assert is_in_view(page, "figure:visible .node.now")
    sizes = page.locator("figure:visible text").evaluate_all(
        "all => all.map((each) => each.getAttribute('font-size') * each.getScreenCTM().a)"
    )
    assert min(sizes) >= 11


def test_dark_mode_is_dark(visit):
    page = visit(page_of("tdd")[1])
    brightness = """() => ["color", "backgroundColor"]
        .map((key) => Number(getComputedStyle(document.body)[key].match(/\\d+/)[0]) > 128)"""
    assert page.evaluate(brightness) == [False, True]
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(brightness) == [True, False]
    page.emulate_media(media="print")
    assert page.evaluate(brightness) == [False, True]


def test_awkward_text_stays_text(visit, awkward):
    page = visit(report(awkward))
    assert page.locator("#t-questions tbody th").all_text_contents() == AWKWARD
    assert page.locator("#moves button").all_text_contents() == AWKWARD
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


def test_awkward_names_of_tools_stay_text(visit, variant):
    tools = [*AWKWARD, "__proto__"]
    permits = "".join(f"{json.dumps(tool)} = \"calls == 'on'\"\n" for tool in tools)
    rows = "".join(f"on.{json.dumps(f'call.{tool}')}.from = 'on'\n" for tool in tools)
    machine = f"[machines.calls]\nstates = ['on', 'off']\n{rows}"
    page = visit(report(variant(f"[permits.call]\nother = 'false'\n{permits}{machine}", base="")))
    assert page.locator("#moves button").all_text_contents() == [f"call.{each}" for each in tools]
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
    page.locator("td button[data-event='call.other']").first.click()
    assert "It is never allowed." in page.text_content("#why")


def test_a_spec_with_no_machine_and_no_graphviz(variant, visit, monkeypatch):
    monkeypatch.setenv("PATH", "")
    page = visit(report(variant('permits.call = { look = "true", other = "false" }', base="")))
    assert "apt install graphviz" in page.text_content("#pane")
    assert page.locator("#moves button").all_text_contents() == ["call.look"]
    assert "No sequence of moves leads to a yes." in why_not(page, "call.other").text_content()
