import random

import pytest

from seedfsm.check import Bounds
from seedfsm.check.model import Model
from seedfsm.core.state import initial_state
from seedfsm.render import report, walk
from seedfsm.render.machine import leaf_of
from seedfsm.spec.sources import bundled
from tests.programs import need
from tests.render.conftest import AWKWARD


@pytest.fixture(scope="module")
def seed_page(seed):
    need("dot")
    return report(seed)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page. The test fails if it fetches anything, or its script fails."""
    trouble = []
    context = browser.new_context(offline=True)

    def visit(text, width=1300):
        file = tmp_path / "review.html"
        file.write_text(text, encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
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


def click(page, trigger, note=""):
    page.locator(f"#moves [data-trigger={trigger}]", has_text=note).first.click()


def test_the_ceremony_can_be_clicked_through(visit, seed_page):
    page = visit(seed_page)
    assert page.locator("[data-trigger=unlock_plugin]").count() == 0
    assert "unlock_plugin: guard admission" in page.locator("#refused").text_content()
    click(page, "enter_gmode")
    click(page, "unlock_plugin", "plugin_exists=true")
    assert (where(page)["phase"], where(page)["lock"]) == ("gmode", "editing")
    assert page.locator("figure:visible .node.now[data-box=s-lock-open]").count() == 1
    page.get_by_role("button", name="lock", exact=True).click()
    assert page.locator("figure:visible .node.now").get_attribute("data-box") == "s-lock-editing"

    click(page, "exit_gmode", "trips safe_lock, changed=true")
    click(page, "tests_failed")
    assert (where(page)["phase"], where(page)["lock"]) == ("gmode", "reverting")
    page.click("#undo")
    assert where(page)["lock"] == "by_force"
    page.click("#restart")
    assert (where(page)["phase"], where(page)["lock"]) == ("idle", "locked")
    assert "write.project: no" in page.locator("#permits").text_content()


def test_the_page_offers_what_step_allows(visit, seed, seed_page):
    page, state, dice = visit(seed_page), initial_state(seed), random.Random(5)
    model = Model(seed, Bounds(2, 1, 1, 1))
    for _ in range(40):
        legal = [
            each
            for each in model.transitions(state)
            if each.step.refusal is None and seed.events[each.event].kind != "permit"
        ]
        offered = page.locator("#moves button").evaluate_all(
            "all => all.map(b => b.dataset.trigger)"
        )
        assert set(offered) == {each.event for each in legal}
        # Of a trigger's buttons, the first stands for the first facts that let it through.
        firsts = {each.event: each.step for each in reversed(legal)}
        trigger = dice.choice(sorted(name for name, each in firsts.items() if each.accepted))
        page.locator(f"#moves [data-trigger={trigger}]").first.dispatch_event("click")
        state = firsts[trigger].state
        leaves = {name: leaf_of(chart, state) or "no job" for name, chart in seed.machines.items()}
        assert leaves.items() <= where(page).items()


def test_it_is_small_and_fits_a_phone(visit, seed, seed_page):
    assert len(seed_page.encode()) < 2_000_000
    page = visit(seed_page, width=360)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("#t-invariants td.yes").count() == len(seed.invariants)
    assert "jobs=2, plugins=2" in page.locator("#t-invariants").text_content()


@pytest.mark.parametrize("name", sorted(bundled().keys() - {"seed"}))
def test_every_bundled_spec_has_a_page(visit, name, monkeypatch):
    monkeypatch.setattr(walk, "MAX_STATES", 1500)
    page = visit(report(name))
    page.locator("#moves button:enabled").first.click()
    assert page.locator("#taken li").count() == 1


def test_awkward_text_stays_text(visit, awkward):
    page = visit(report(awkward))
    assert page.locator("#t-questions tbody th").all_text_contents() == AWKWARD
    assert page.locator("#moves button").all_text_contents() == AWKWARD
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


def test_a_failing_spec_without_graphviz_at_the_limit(visit, variant, cli, tmp_path, monkeypatch):
    path = variant('[machines.phase.on]\nback_to_plan = { from = "condense", to = "plan" }')
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(walk, "MAX_STATES", 3)
    status, _, errors = cli("report", path, "-o", tmp_path / "out.html")
    assert (status, "apt install graphviz" in errors) == (1, True)
    page = visit((tmp_path / "out.html").read_text(encoding="utf-8"))
    assert "apt install graphviz" in page.locator("#pictures").text_content()
    assert page.locator("tr:has(.fails) th").all_text_contents() == ["condense_never_goes_back"]
    assert "back_to_plan" in page.locator("pre").text_content()
    assert "That is the limit" in page.locator("#walk").text_content()
    page.locator("#moves button:enabled").first.click()
    assert page.locator("#moves button:disabled").count() > 0


def test_an_unwritable_file_is_named(awkward, cli, tmp_path):
    status, _, errors = cli("report", awkward.name, "-o", tmp_path / "no/such.html")
    assert (status, "cannot write" in errors) == (2, True)


def test_a_spec_with_no_machine(variant, visit):
    path = variant('permits.read.other = "true"', base="")
    assert visit(report(path)).locator("#permits").text_content() == "read.other: yes"
