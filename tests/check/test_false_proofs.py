"""Specs that a careless checker would pass, and a running governor would break."""

import pytest
import tomli_w

from seedfsm import Call, Fire, Governor, Result, SpecError
from seedfsm.check import Bounds, mutate, verify
from seedfsm.check.diff import diff
from tests.check.specs import failures, spec_of
from tests.spec.files import load

DEPLOY = """
facts = { env = ["staging", "prod"], user = "name" }
triggers.agent = { plan = { arg = "env" }, login = { arg = "user" }, deploy = {}, pay = {} }
[machines.auth]
states = ["on"]
vars.user = "name"
on.plan = { from = "on" }
on.login = { from = "on", set = "auth.user = user" }
on.deploy = { from = "on", if = "env != 'prod'" }
on.pay = { from = "on", if = "user == auth.user" }
"""


@pytest.mark.parametrize(
    ("trigger", "fact", "then"),
    [("deploy", "env", "env == 'staging'"), ("pay", "user", "auth.user != none")],
)
def test_another_triggers_argument_is_missing_and_never_none(trigger, fact, then):
    spec = spec_of(DEPLOY, safe=f"""when = "event == '{trigger}'", then = "{then}" """)
    verdict = Governor(spec).handle(Fire(trigger))
    assert (verify(spec).ok, verdict.allowed, verdict.cause) == (True, False, fact)


def test_a_refusal_for_a_missing_argument_counts_as_a_refusal():
    rules = DEPLOY.replace("env != 'prod'", "env in ['staging', 'prod']")
    (violation,) = verify(spec_of(rules, open="never_refused = \"event == 'deploy'\"")).violations
    assert str(violation.trace[-1]) == "agent: deploy (env=(missing)) -> refused by env"


def test_a_call_permit_is_asked():
    spec = spec_of(
        'permits.call = { refund = "false", other = "true" }',
        never="when = \"event == 'call.refund'\", then = 'false'",
    )
    assert verify(spec).ok and not Governor(spec).handle(Call("refund", {}))


def test_a_permit_that_nothing_raises_does_not_load():
    with pytest.raises(SpecError, match=r"permits\.use"):
        load('permits.use.desk = "false"')


TRIES = """
triggers.agent = { retry = {}, forget = {} }
[machines.m]
states = ["on"]
vars = { tries = "counter", others = "counter" }
on.retry = { from = "on", set = "m.tries += 1" }
on.forget = { from = "on", set = "m.tries = 0" }
"""


def test_a_counter_against_a_number_does_not_load_and_as_an_int_it_fails():
    three = "when = 'true', then = 'next.m.tries <= 3'"
    with pytest.raises(SpecError, match=r"int = \[LOW, HIGH\]"):
        spec_of(TRIES, three=three)
    report = verify(spec_of(TRIES.replace('"counter",', "{ int = [0, 10] },"), three=three))
    assert failures(report) == {"three": ["retry"] * 4, "out of range": ["retry"] * 11}


@pytest.mark.parametrize(
    ("when", "then", "holds"),
    [
        ("event == 'retry'", "next.m.tries > m.tries", True),
        ("event == 'forget'", "next.m.tries >= m.tries", False),
        ("event == 'forget'", "next.m.tries == m.tries", False),
        ("event == 'retry'", "next.m.tries <= m.others + 1", False),
        ("event == 'retry'", "(next.m.tries <= m.others + 1) == true", False),
    ],
)
def test_what_depends_on_how_large_a_counter_is_is_not_proved(when, then, holds):
    report = verify(spec_of(TRIES, x=f'when = "{when}", then = "{then}"'))
    assert report.ok is holds
    assert holds or "depends on how large a counter is" in str(report)


PAIR = """
facts.who = "name"
triggers.agent = { first = { arg = "who" }, second = { arg = "who" }, use = { arg = "who" } }
[machines.m]
states = ["none_yet", "one", "two"]
vars = { p = "name", q = "name" }
on.first = { from = "none_yet", to = "one", set = "m.p = who" }
on.second = { from = "one", to = "two", if = "who != m.p", set = "m.q = who" }
on.use = { from = "two" }
"""
ONE_OF_THEM = "when = \"event == 'use'\", then = 'who in [m.p, m.q]'"


def test_a_third_name_is_tried():
    report = verify(spec_of(PAIR, one_of_them=ONE_OF_THEM))
    assert [step.facts["who"] for step in report.violations[0].trace] == ["x", "y", "z"]
    assert report.summary.endswith("(no bound; enough for any number: names=3)")


def test_each_fact_of_a_step_can_bring_another_name():
    rules = PAIR.replace('facts.who = "name"', 'facts = { who = "name", whom = "name" }')
    then = "who in [m.p, m.q, whom] or whom in [m.p, m.q]"
    report = verify(spec_of(rules, four=f"when = \"event == 'use'\", then = '{then}'"))
    assert (list(failures(report)), report.bounds.counts) == (["four"], {"names": 4})


def test_too_few_names_are_printed_as_a_bound():
    spec = spec_of(PAIR.replace('"name"', '"session"'), one_of_them=ONE_OF_THEM)
    report = verify(spec, Bounds(sessions=2))
    assert report.ok and report.summary.endswith("(bounded by sessions=2)")
    assert report.to_json()["bounded"] == ["sessions"] and not verify(spec).ok


@pytest.mark.parametrize("by", ["operator", "system"])
def test_the_host_can_fire_the_only_way_out(by):
    rules = f"""
    triggers = {{ agent.jam = {{}}, {by}.free = {{}} }}
    [machines.m]
    states = ["moving", "stuck"]
    on = {{ jam = {{ from = "moving", to = "stuck" }}, free = {{ from = "stuck", to = "moving" }} }}
    """
    spec = spec_of(rules, home="can_reach = \"m == 'moving'\"")
    governor = Governor(spec)
    assert verify(spec).ok and governor.handle(Fire("jam")) and not governor.handle(Fire("free"))
    assert governor.signal("free") and governor.state["m"] == "moving"


WAITING = """
triggers.agent.jam = {}
[permits.call]
fix = "PERMIT"
other = "false"
[machines.m]
states = ["moving", "stuck"]
on.jam = { from = "moving", to = "stuck" }
on."result.fix" = { from = "stuck", to = "moving" }
[machines.tries]
states = ["left", "spent"]
"""


@pytest.mark.parametrize(
    ("permit", "more", "trace"),
    [
        ("true", "", None),
        ("false", "", ["jam"]),
        ("m == 'moving'", "", ["jam"]),
        ("true", 'on."call.fix" = { from = "left", to = "spent" }', ["call.fix", "jam"]),
    ],
    ids=["allowed", "never allowed", "not allowed there", "allowed once, and may fail"],
)
def test_a_result_is_a_way_out_only_if_its_call_is_allowed(permit, more, trace):
    spec = spec_of(WAITING.replace("PERMIT", permit) + more, home="can_reach = \"m == 'moving'\"")
    found = failures(verify(spec)).get("home")
    assert (found and sorted(found)) == trace


PROBE = """
facts.quorum = { type = "bool", from = "result.replicas >= 3" }
permits.call = { probe = "true", other = "false" }
[machines.health]
states = ["unsafe", "safe"]
on."result.probe" = [
  { from = ["safe", "unsafe"], to = "safe", if = "quorum" },
  { from = ["safe", "unsafe"], to = "unsafe", if = "not quorum" },
]
"""
SETTLED = PROBE.replace('>= 3"', '>= 3", otherwise = false')


@pytest.mark.parametrize(
    "invariant",
    [
        """when = "event == 'result.probe' and next.health == 'safe'", then = "quorum" """,
        """when = "event == 'result.probe' and not quorum", then = "next.health == 'unsafe'" """,
    ],
)
@pytest.mark.parametrize(
    ("rules", "ends"), [(PROBE, "safe"), (SETTLED, "unsafe")], ids=["", "otherwise"]
)
def test_a_fact_that_a_result_lacks_could_have_had_any_value(invariant, rules, ends):
    report, governor = verify(spec := spec_of(rules, x=invariant)), Governor(spec)
    for value in ({"replicas": 3}, "timed out"):
        governor.handle(Result(value, call=Call("probe", {})))
    assert (governor.state["health"], report.ok) == (ends, ends == "unsafe")
    for violation in report.violations:
        assert violation.trace[-1].missing == ("quorum",) and "`otherwise" in violation.note


def test_otherwise_is_checked_mutated_and_compared():
    with pytest.raises(SpecError, match=r"quorum\.otherwise: is no value"):
        load(SETTLED.replace("= false }", "= 0 }", 1))
    for examples, verdict in [("", "missed"), ("{ result = 'down', gives = false }", "caught")]:
        spec = load(SETTLED, {"tests/invariants.toml": f"examples.facts.quorum = [{examples}]"})
        assert {f.mutant: f.verdict for f in mutate(spec)}[
            "make fact quorum otherwise true"
        ] == verdict
    (change,) = diff(load(SETTLED), load(SETTLED.replace("= false }", "= true }", 1))).changes
    assert (change.kind, change.subject) == ("permitted", "quorum") and "or true if" in change.new


TIMERS = """
facts.calm = "bool"
triggers.system = { sooner = {}, later = {} }
[machines.m]
states = ["waiting", "lost", "home"]
on.later = { from = "waiting", to = "home", after = "10m" }
[machines.n]
states = ["ticking", "rung"]
"""


@pytest.mark.parametrize(
    ("sooner", "holds"),
    [
        ('n.on.sooner = { from = "ticking", to = "rung", after = "5m" }', True),
        ('m.on.sooner = { from = "waiting", after = "5m" }', True),
        ('m.on.sooner = { from = "waiting", to = "waiting", after = "5m" }', False),
        ('m.on.sooner = { from = "waiting", to = "waiting", after = "5m", if = "calm" }', True),
    ],
    ids=["another machine's", "one that stays", "one that starts the wait again", "a guarded one"],
)
def test_a_timeout_is_a_way_out_only_if_it_can_come(sooner, holds):
    machine, _, row = sooner.partition(".")
    rules = TIMERS.replace(f"[machines.{machine}]", f"[machines.{machine}]\n{row}")
    spec, now = spec_of(rules, home="can_reach = \"m == 'home'\""), [0]
    governor = Governor(spec, clock=lambda: now[0], facts={"calm": lambda _: False})
    governor.handle(Call("anything", {}))
    now[0] = 3600
    assert (verify(spec).ok, governor.state["m"] == "home") == (holds, holds)


def test_a_way_out_cannot_choose_which_timeout_comes_first():
    rules = TIMERS.replace('after = "10m"', """after = "10m", if = "n == 'ticking'" """)
    rules += 'on.sooner = { from = "ticking", to = "rung", after = "5m" }'
    (violation,) = verify(spec_of(rules, home="can_reach = \"m == 'home'\"")).violations
    assert violation.trace == () and "timeout" in violation.note


DIRTY = """
facts.can_save = "bool"
triggers = { agent = { edit = {}, leave = {} }, system.save = {} }
interlocks.unsaved = { when = "event == 'leave' and m == 'dirty'", first = "save" }
[machines.m]
states = ["clean", "dirty"]
on.edit = { from = "clean", to = "dirty" }
on.leave = { from = ["clean", "dirty"] }
on.save = { from = "dirty", to = "clean", if = "GUARD" }
"""


@pytest.mark.parametrize("guard", ["true", "can_save"])
def test_an_event_that_waits_for_a_first_can_still_be_refused(guard):
    spec = spec_of(DIRTY.replace("GUARD", guard), free="never_refused = \"event == 'leave'\"")
    governor = Governor(spec, facts={"can_save": lambda _: False})
    governor.handle(Fire("edit"))
    assert verify(spec).ok is governor.handle(Fire("leave")).allowed is (guard == "true")


@pytest.mark.parametrize(
    ("invariant", "warning"),
    [
        ("always = 'true'", "no state could break it"),
        ("always = \"m == 'two' or m != 'two'\"", "no state could break it"),
        ("can_reach = \"m in ['none_yet', 'one', 'two']\"", "no state could break it"),
        ("when = 'who == m.p', then = 'm.p != none'", "no step could break it"),
        ("when = 'false', then = 'false'", "`when` never holds"),
        ("when = \"event == 'use' and event == 'first'\", then = 'false'", "`when` never holds"),
        ("when = \"event == 'use' and m == 'one'\", then = 'who == m.p'", "`when` never holds"),
        ("when = 'm.q != none and m.p == m.q', after = 'true'", "`when` never holds"),
        ("never_refused = 'm.q != none and m.p == m.q'", "`never_refused` never holds"),
        ("when = \"event == 'use' and m == 'one'\", then = 'false'", None),
        ("always = 'm.q == none or m.p != m.q'", None),
    ],
)
def test_an_empty_check_is_a_warning(invariant, warning):
    report = verify(spec_of(PAIR, x=invariant))
    assert report.ok
    assert report.warnings == ((f"empty check: invariants.x: {warning}",) if warning else ())


def test_a_trigger_of_the_domain_cannot_be_renamed(seed):
    with pytest.raises(SpecError, match="seal_differs"):
        load(tomli_w.dumps(seed.source).replace("seal_differs", "seal_changed"))


def test_the_tested_snapshot_cannot_be_another(seed):
    text = tomli_w.dumps(seed.source)
    assert "lock.tested = tree" in text
    with pytest.raises(SpecError, match=r"lock\.tested"):
        load(text.replace("lock.tested = tree", "lock.tested = lock.opened"))


def test_a_text_that_is_set_from_elsewhere_does_not_pass_diff():
    rules = """
    facts = { tree = "text", head = "text" }
    triggers.agent.test = {}
    [machines.m]
    states = ["on"]
    vars.tested = "text"
    on.test = { from = "on", set = "m.tested = tree" }
    """
    found = diff(load(rules), load(rules.replace("= tree", "= head")))
    assert [(each.kind, each.new) for each in found.changes] == [("permitted", "m.tested = head")]
