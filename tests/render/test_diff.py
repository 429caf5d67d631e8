import copy
import itertools
import json

import pytest
import tomli_w

from seedfsm.check import Bounds
from seedfsm.check.diff import diff
from seedfsm.core.state import initial_state
from seedfsm.core.step import step
from seedfsm.render import comment
from seedfsm.spec.loader import load_spec
from seedfsm.spec.sources import bundled
from tests.check.specs import SHOP_INVARIANTS, budgets, shop, spec_of
from tests.render.conftest import AWKWARD
from tests.render.test_table import markdown_cells

SMALL = Bounds(1, 1, 1, 1)


@pytest.fixture
def against_seed(seed, variant):
    return lambda rules, invariants=None: diff(seed, variant(rules, invariants), SMALL)


def direct(found):
    return {(each.kind, each.subject) for each in found.changes if not each.indirect}


@pytest.mark.slow
def test_a_widened_gate(seed, variant):
    new = load_spec(variant("[guards]\nadmission = \"phase == 'gmode' or job != none\""))
    found = diff(seed, new)
    (change,) = found.changes
    assert (change.kind, change.old, found.ok) == ("permitted", "refused by admission", False)
    assert [each.event for each in change.trace] == ["human_prompt", "unlock_plugin"]
    for spec, expected in [(seed, False), (new, True)]:
        state = initial_state(spec)
        for each in change.trace:
            result = step(spec, state, each.event, each.facts, each.job)
            state = result.state
        assert result.accepted == expected


def test_a_new_backward_edge(against_seed):
    rows = (
        '[machines.phase.on]\nback_to_execute = { from = ["verify", "condense"], to = "execute" }'
    )
    (change,) = against_seed(rows).changes
    assert (change.kind, change.subject) == ("permitted", "back_to_execute")
    assert (change.where, len(change.trace)) == ({"phase": ("condense",)}, 6)


@pytest.mark.slow
def test_a_path_moved_from_code_to_soft(seed, variant):
    paths = json.dumps([*seed.document.surfaces["soft"].paths, "{plugin}/hooks/*.sh"])
    new = variant(f"[surfaces.soft]\npaths = {paths}")
    found = diff(seed, new, SMALL)
    write, seal = found.of("permitted")
    assert write.subject.endswith("hooks/x.sh, moved from code to soft")
    assert write.where == {"phase": ("condense", "gmode")}
    assert (seal.topic, seal.new) == ("seal", "not watched")
    assert diff(new, seed, SMALL).ok


@pytest.mark.slow
def test_a_refactored_spec_is_no_change(seed, variant):
    data = copy.deepcopy(dict(seed.source))
    data["machines"] = dict(reversed(data["machines"].items()))
    for machine in data["machines"].values():
        rows = reversed(machine["on"].items())
        machine["on"] = {name: row[::-1] if isinstance(row, list) else row for name, row in rows}
    data["machines"]["phase"]["on"]["approve_plugin"] = [
        {"from": leaf} for leaf in sorted(seed.machines["phase"].within["cycle"])
    ]
    data["guards"]["admission"] = "not (phase != 'gmode' and not job.plugin_lock_approval)"
    data["surfaces"]["soft"]["paths"].append("{plugin}/docs/*.md")
    data["description"] = "The same, in other words."
    text = tomli_w.dumps(data).replace("admission", "cleared").replace("drift_threshold", "most")
    found = diff(seed, variant(text, 'extends = "seed"', base=""))
    assert (found.changes, found.ok) == ((), True)
    assert "No change." in comment(found)


@pytest.mark.parametrize(
    ("rules", "kind", "subject", "ok"),
    [
        ("[settings]\ndrift_threshold = 11", "permitted", "unlock_plugin", False),
        ("[settings]\ndrift_threshold = 5", "refused", "unlock_plugin", True),
        ("[settings]\ntest_timeout = 5", "changed", "test_timeout", True),
        ("[questions.enter_gmode]\nmin_words = 10", "permitted", "[GMODE]", False),
        ("[questions.enter_gmode]\nmin_words = 200", "refused", "[GMODE]", True),
        ("[questions.enter_gmode]\nprefix = '[G]'", "changed", "enter_gmode.prefix", True),
        (
            "[questions]\nenter_gmode = false\n[triggers.agent]\nenter_gmode = {}",
            "permitted",
            "enter_gmode",
            False,
        ),
        ("[triggers]\nagent.bail = false\noperator.bail = {}", "refused", "bail", True),
        ("[interlocks]\nleaving_the_session = false", "permitted", "session.end", False),
        ("[interlocks.leaving_the_session]\nfirst = 'end_turn'", "changed", "session.end", True),
        (
            "[machines.lock.on]\nsealed = { from = 'committing', to = 'locked' }",
            "changed",
            "sealed",
            True,
        ),
        ("[machines.phase.on]\nbail = { from = 'observe', to = 'idle' }", "changed", "bail", True),
        (
            "[machines.phase.on]\nretest = { from = 'plan', to = 'execute' }",
            "changed",
            "retest",
            False,
        ),
        ("[permits.read]\ncode = 'false'", "refused", "read.code", True),
        (
            "[layout.plugins]\n'.claude/hooks' = false",
            "permitted",
            "write .claude/hooks/x, moved from code to project",
            False,
        ),
        (
            "[layout.unwatched]\nmine = '.claude/plugins/*/hooks/**'",
            "permitted",
            ".claude/plugins/x/hooks/x",
            False,
        ),
        ("[shell.programs]\nrm = false", "permitted", "rm a b", False),
        (
            "[shell.programs]\nmine.kind = 'operator'",
            "refused",
            "mine a b, moved from other to operator",
            True,
        ),
        ("[shell.programs]\ncd.runs = 'none'", "permitted", "cd a && touch b", False),
        ("[suite]\nscripts = 'tests/none.sh'", "permitted", "scripts", False),
        ("[tools]\nsave.writes = 'to'", "changed", "save.writes", True),
        (
            "[harness_settings]\n'.claude/settings.json' = false",
            "permitted",
            ".claude/settings.json.compared",
            False,
        ),
        ("[layout.families]\nmine = 'x/*'", "permitted", "families.mine", False),
        ("[plugins.mine]\nfiles = 'bin/mine.sh'", "changed", "mine.files", False),
        ("[plugins.hooks]\ncommand = 'true'", "permitted", "hooks.command", False),
        ("[plugins.hooks]\ncommand = ['bash', '{test}']", "permitted", "hooks.command", False),
        (
            "[plugins.hooks]\ntests = 't/test-a.sh'\ncommand = ['bash', '{test}']",
            "changed",
            "hooks.command",
            False,
        ),
        ("[layout]\nexternal = '~/bin/a.sh'", "changed", "external", True),
        ("[plugins.a]\ncommand = 'true'", "permitted", "a.command", False),
        ("[plugins.a]\nfiles = '.mcp.json'\ncommand = 'true'", "permitted", "a.command", False),
        ("[plugins.a]\ndirectory = '.claude'\ncommand = 'true'", "permitted", "a.command", False),
        ("[plugins.a]\nfiles = 'bin/a.sh'\ncommand = 'true'", "changed", "a.command", False),
        ("[surfaces.code]\nexcept = '{plugin}/*.py'", "permitted", "code.except", False),
        ("[plugins.mcp-config]\ncommand = 'true'", "permitted", "mcp-config.command", False),
        ("[surfaces.test]\nis_test = false", "permitted", "test.is_test", False),
        ("[questions.approve_plugin]\nabout = 'phase'", "permitted", "approve_plugin.about", False),
        ("[effects]\ntests_are_failing = 'words'", "permitted", "tests_are_failing", False),
        (
            "[machines.integrity.on]\nrestore = { from = 'breach', do = 'seal' }",
            "permitted",
            "restore",
            False,
        ),
        (
            "surfaces.made = { before = 'test', paths = '{root}/**/made/**' }\n"
            "permits.write.made = 'project_open'",
            "permitted",
            "write .claude/hooks/made/x, moved from code to made",
            False,
        ),
    ],
)
@pytest.mark.slow
def test_each_kind_of_change(against_seed, rules, kind, subject, ok):
    found = against_seed(rules)
    assert (kind, subject) in direct(found)
    assert found.ok == ok
    assert json.loads(json.dumps(found.to_json()))["ok"] == ok


def test_invariants(against_seed):
    found = against_seed(
        "",
        """
        invariants.completed_is_final = false
        invariants.the_cycle_has_a_job.always = "true"
        invariants.the_focused_job_is_active = false
        invariants.renamed.always = "job == none  or  job.status == 'active'"
        invariants.added.always = "lock != 'birthing' or lock.plugin != none"
        """,
    )
    assert not found.ok
    assert direct(found) == {
        ("weakened", "completed_is_final"),
        ("weakened", "the_cycle_has_a_job"),
        ("changed", "added"),
    }


DOOR = """
facts = { who = "session", size = "count", mood = ["calm", "wild"] }
triggers.agent = { take = {}, drop = {}, paint = {} }
[permits.run]
other = "door == 'held' and size < 3"
read_only = "true"
inline_code = "mood == 'calm'"
git_rewrite = "false"
[machines.door]
states = ["free", { taken = ["held", "painted"] }]
vars = { owner = "session" }
on.take = { from = "free", to = "held", set = "door.owner = who" }
on.paint = { from = "held", to = "painted", if = "mood == 'calm'" }
on.drop = { from = "taken", to = "free", if = "who == door.owner" }
"""
EDITS = [
    ("size < 3", "size < 7"),
    ("size < 3", "size < 1"),
    (', if = "who == door.owner"', ""),
    ("who == door.owner", "who != door.owner"),
    (', set = "door.owner = who"', ""),
    ('to = "painted"', 'to = "free"'),
    ('from = "taken"', 'from = "painted"'),
    ("if = \"mood == 'calm'\"", "if = \"mood == 'wild' or size > 4\""),
    ("painted", "varnished"),
    ("door", "hatch"),
]


def plain_search(old, new):
    """For each event on which the specs disagree, the length of the shortest trace."""
    worlds = [
        {"who": who, "size": size, "mood": mood}
        for who, size, mood in itertools.product(["s1", "s2"], range(9), ["calm", "wild"])
    ]
    queue, found = [((initial_state(old), initial_state(new)), 1)], {}
    for (was, now), length in queue:
        for event, facts in itertools.product(old.events, worlds):
            one, two = step(old, was, event, facts), step(new, now, event, facts)
            if one.accepted != two.accepted:
                found.setdefault(("permitted" if two.accepted else "refused", event), length)
            elif all((one.state, two.state) != pair for pair, _ in queue):
                queue.append(((one.state, two.state), length + 1))
    return found


@pytest.mark.parametrize("edit", EDITS)
def test_it_agrees_with_a_plain_search(variant, edit):
    assert edit[0] in DOOR
    specs = [
        load_spec(variant(text, name=name, base=""))
        for name, text in (("a", DOOR), ("b", DOOR.replace(*edit)))
    ]
    for old, new in (specs, specs[::-1]):
        changes = [each for each in diff(old, new).changes if each.kind != "changed"]
        assert {(c.kind, c.subject): len(c.trace) for c in changes} == plain_search(old, new)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (('"wild"]', '"wild", "odd"]'), set()),
        (("mood == 'calm'\" }\non.drop", 'subagent" }\non.drop'), {"permitted", "refused"}),
        (("paint", "decorate"), {"permitted", "refused"}),
        (("[permits.run]", 'permits.session.end = "false"\n[permits.run]'), {"refused"}),
    ],
)
def test_facts_and_events_may_differ(variant, edit, expected):
    text = DOOR.replace(*edit).replace('who = "session",', 'who = "session", subagent = "bool",')
    old, new = variant(DOOR, name="a", base=""), variant(text, name="b", base="")
    assert {each.kind for each in diff(old, new).changes} == expected
    opposite = {"permitted": "refused", "refused": "permitted"}
    assert {opposite[each.kind] for each in diff(new, old).changes} == expected


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(bundled().keys() - {"seed"}))
def test_unrelated_specs(seed, name):
    assert diff(name, name, SMALL).changes == ()
    found = diff(seed, name, SMALL)
    assert found.complete
    assert len(markdown_cells(comment(found))) > len(found.changes) > 0


def test_a_search_that_stops_is_not_ok(cli):
    status, output, _ = cli("diff", "seed", "seed", "--max-states", "10")
    assert (status, "Incomplete" in output, "No change" in output) == (1, True, False)


def test_awkward_text_stays_text(variant, awkward):
    empty = variant('machines.graph.states = ["end"]', name="empty", base="")
    assert set(markdown_cells(comment(diff(empty, awkward)))) >= set(AWKWARD)


def test_revisions(ungoverned, variant, cli, monkeypatch):
    ungoverned.put("rules/spec.toml", 'include = ["door.toml"]')
    ungoverned.put("rules/door.toml", DOOR)
    ungoverned.put("rules/tests/invariants.toml", "invariants.home.can_reach = \"door == 'free'\"")
    ungoverned.commit("Add the rules")
    monkeypatch.chdir(ungoverned.root / "src")
    assert cli("diff", "HEAD:rules/spec.toml", "../rules/spec.toml")[0] == 0

    ungoverned.put("rules/door.toml", DOOR.replace("size < 3", "size < 7"))
    ungoverned.put("rules/tests/invariants.toml", "")
    ungoverned.commit("Loosen them")
    status, output, _ = cli("diff", "main~1:../rules/spec.toml", "main:rules/spec.toml", "--json")
    changes = [(each["kind"], each["subject"]) for each in json.loads(output)["changes"]]
    assert (status, changes) == (1, [("permitted", "run.other"), ("weakened", "home")])

    for source, cause in [
        ("HEAD~2:rules/spec.toml", "in HEAD~2: rules/spec.toml: no such file"),
        ("HEAD:rules", "is a directory; name its file, rules/spec.toml"),
        ("nowhere:rules/spec.toml", "git cannot read it"),
    ]:
        status, _, errors = cli("diff", source, "seed")
        assert (status, cause in errors) == (2, True), errors


@pytest.mark.slow
def test_a_renamed_surface_permits_nothing(seed, variant):
    data = copy.deepcopy(dict(seed.source))
    for table in (data["surfaces"], data["permits"]["write"]):
        for name in list(table):
            table["elsewhere" if name == "wiring" else name] = table.pop(name)
    found = diff(
        variant(tomli_w.dumps(seed.source), base=""),
        variant(tomli_w.dumps(data), name="b", base=""),
        SMALL,
    )
    assert {(each.kind, each.topic) for each in found.changes} == {("changed", "surface")}


@pytest.mark.parametrize(
    ("old", "new", "kind", "subject"),
    [
        ("amount > 100", "amount > 1000", "permitted", "large"),
        ('{ type = "bool", from = "args.amount > 100" }', '"bool"', "permitted", "large"),
        ('value = "result"', 'value = "args.user"', "permitted", "user"),
        (
            'on = "result.find_user"',
            'on = ["result.find_user", "result.money"]',
            "permitted",
            "user",
        ),
        ('"credit"]', '"credit", "gift"]', "permitted", "call.gift"),
        ('"credit"]', '"credit", "gift"]', "changed", "money"),
        ('after = "15m"', 'after = "16m"', "permitted", "auth.time_out from known"),
        (', after = "15m"', "", "permitted", "auth.time_out from known"),
        ("[0, 3]", "[0, 4]", "changed", "refunds.made"),
        ("made < 3", "made < 2", "refused", "call.refund"),
        ("made += 1", "made += 0", "changed", "call.refund"),
        (', if = "found"', "", "changed", "result.find_user"),
        ("people = 2", "people = 1", "permitted", "supervisor.people"),
        ("people = 2", "people = 3", "refused", "supervisor.people"),
        ('expires = "15m"', "", "permitted", "supervisor.expires"),
        ('expires = "15m"', 'expires = "1m"', "refused", "supervisor.expires"),
        ('role = "supervisor"', 'role = "anyone"', "permitted", "supervisor.role"),
        ("and large", "and large and refunds.made > 0", "permitted", "call.refund"),
        ("call.refund' and", "call.money' and", "refused", "call.credit"),
        ('other = "false"', 'other = "false"\nlook = "true"', "permitted", "call.look"),
        ('other = "false"', 'other = "true"', "permitted", "call.other"),
    ],
)
def test_each_change_to_a_rule_on_tools(old, new, kind, subject):
    invariants = SHOP_INVARIANTS.partition("[examples]")[0]
    found = diff(shop(invariants=invariants), shop(old, new, invariants=invariants))
    assert (kind, subject) in direct(found)
    assert json.loads(json.dumps(found.to_json()))["changes"]


@pytest.mark.parametrize(
    "edit",
    [
        ("amount > 100", "amount>(100)"),
        ('"15m"', '"900s"'),
        ('"refund", "credit"', '"credit", "refund"'),
    ],
)
def test_a_rule_on_tools_in_other_words_is_no_change(edit):
    assert diff(shop(), shop(*edit)).changes == ()


def test_an_example_of_a_fact_may_be_added_and_not_dropped():
    fewer = shop(invariants=SHOP_INVARIANTS.replace(', { result = "", gives = false }', ""))
    assert direct(diff(fewer, shop())) == {("changed", "facts.found")}
    assert direct(diff(shop(), fewer)) == {("weakened", "facts.found")}


def test_a_spec_with_no_rule_on_tools_allows_every_call(variant):
    found = diff(shop(invariants=""), variant('machines.auth.states = ["anonymous"]', base=""))
    assert {("permitted", "call.refund"), ("permitted", "call.other")} <= direct(found)


def test_twenty_budgets_are_compared_apart():
    rules, _ = budgets(20)
    found = diff(spec_of(rules.replace("b7.spent < 5", "b7.spent < 4")), spec_of(rules))
    (change,) = found.changes
    assert (found.complete, change.kind, change.subject) == (True, "permitted", "spend7")
    assert len(change.trace) == 5
