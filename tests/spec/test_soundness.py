"""A rule that would be proved and not enforced does not load, unless a project has sealed it."""

import tomllib
from pathlib import Path

import pytest

from seedfsm.spec.loader import load_spec, spec_from_data
from seedfsm.spec.problems import SpecError
from tests.spec.files import DOOR, SEED, load, problems

CALLS = '[permits.call]\nrefund = "true"\nother = "true"\n'
TIMED = """
triggers.system = { tick = {}, tock = {} }
triggers.agent.go = {}
machines.m.states = ["a", "b", "c"]
machines.m.on.go = { from = "b", to = "a" }
"""
TICK = TIMED + 'machines.m.on.tock = { from = "c", to = "a" }\nmachines.m.on.tick = '
LARGE = 'facts.large = { type = "bool", from = "args.amount > 1" }\n'
COUNTER = DOOR + 'vars = { n = "counter", m = "counter", i = { int = [0, 3] } }\n'

UNSOUND = {
    DOOR + '[permits.use]\nit = "key"': "permits.use.it: no event asks for it",
    DOOR + '[permits.call]\nrefund = "key"': "permits.call.other: is missing",
    SEED + 'permits.write.projcet = "false"': "the nearest is 'project'",
    SEED + 'permits.session.start = "false"': "permits.session.start: no event asks for it",
    SEED + 'facts.plugin = "plugin"': "facts.plugin: is built in, and its type is 'plugin?'",
    SEED + "facts.drift = { int = [0, 20] }": "facts.drift: is built in, and its type is 'count'",
    SEED + 'facts.changed = { type = "bool", from = "true" }': "another name",
    'facts.session = ["ann", "bob"]': "facts.session: is built in",
    SEED + 'effects.seal = "words"': "effects.seal: is built in, and would never run",
    SEED + 'machines.lock.on.safe_lock = { from = "open", to = "by_force", '
    'set = "lock.tested = lock.opened" }': "lock.tested is built in, and can only be set to `tree`",
    SEED + 'machines.lock.on.safe_lock = { from = "open", to = "by_force" }': "lock.tested",
    SEED + 'machines.lock.on.tests_passed = { from = "testing", to = "committing", '
    'set = "lock.tested = tree" }': "would replace the lock.tested that run_tests was given",
    TIMED + "machines.m.vars.n = { int = [0, 3] }\nmachines.m.on.tock = []\n"
    'machines.m.on.tick = { from = "c", to = "a", set = "m.n += 1" }': "m.n is cleared",
    TICK + '[{ from = "a", after = "1m" }, { from = "b" }]': "every row of tick in this machine",
    TICK + '[{ from = "a", after = "1m" }, { from = "a", after = "2m" }]': "use a second trigger",
    TIMED + 'machines.m.on.tick = { from = "a", to = "b", after = "1m" }\n'
    'machines.m.on.tock = { from = "a", to = "c", after = "2m" }': "tick leaves the state sooner",
    DOOR.replace('if = "key"', 'after = "1m"'): "a trigger under triggers.system",
    LARGE + 'interlocks.big.when = "large"\n' + DOOR.replace("[facts]\nkey", "facts.key") + CALLS: (
        "interlocks.big: large reads `args`, which this event does not bring; begin with"
    ),
    'memory.m = { on = "call.refund", value = "result" }\n' + CALLS: "brings no `result`",
    DOOR + CALLS + "[approvals.boss]\nwhen = \"event == 'push'\"": "holds for no call",
}


@pytest.mark.parametrize("text", UNSOUND, ids=UNSOUND.values())
def test_an_unsound_rule_loads_only_if_it_is_stored(text):
    found = problems(text)
    assert any(UNSOUND[text] in problem for problem in found), found
    if "extends" not in text:
        with pytest.raises(SpecError):
            spec_from_data(tomllib.loads(text))
        assert spec_from_data(tomllib.loads(text), stored=True).source == tomllib.loads(text)


def test_a_trigger_that_the_domain_fires_cannot_be_renamed():
    seed = Path(__file__).parents[2] / "specs/seed/spec.toml"

    def read(path):
        return path.read_bytes().replace(b"seal_differs", b"differs") if path.is_file() else None

    with pytest.raises(SpecError, match=r"effects\.seal: needs 'seal_differs' under"):
        load_spec(seed, read=read)
    assert "differs" in load_spec(seed, read=read, stored=True).events


def invariant(then):
    return {"tests/invariants.toml": f'invariants.x = {{ when = "true", then = "{then}" }}'}


@pytest.mark.parametrize(
    "then",
    [
        "next.door.n <= 3",
        "door.n in [0, 1]",
        "next.door.n + door.n < 9",
        "door.n <= door.i",
        "key == (door.n > 1)",
    ],
)
def test_a_counter_is_never_proved_against_a_number(then):
    [problem] = problems(COUNTER, invariant(then))
    assert "declare it as { int = [LOW, HIGH] }" in problem
    assert load(COUNTER, invariant(then), stored=True).invariants[0].kind == "step"


@pytest.mark.parametrize("then", ["next.door.n <= door.n + 1", "next.door.n - door.n < 2"])
def test_the_change_of_a_counter_can_be_proved(then):
    assert load(COUNTER, invariant(then)).invariants[0].text.endswith(then)


MALFORMED = {
    'facts.n = "int"': "an int needs its range",
    "facts.n = { int = [3, 0] }": "expected { int = [LOW, HIGH] }",
    "facts.n = { int = [0, 100001] }": "LOW + 100,000",
    'facts.n = { type = "bool", form = "true" }': "unknown key 'form'; the nearest is 'from'",
    TICK + '{ from = "a", after = "soon" }': "expected a duration above 0",
    DOOR.replace("push = {}", 'push = { arg = "key", optional = true }'): "of the type text",
    'groups.writes = ["refund"]': "permits.call.other: is missing",
    'groups = { a = ["b"], b = ["refund"] }\n' + CALLS: "groups.a: a group lists",
    'permits.result.refund = "true"\n' + CALLS: "never refused",
    "approvals.a.when = \"event == 'call.refunds'\"\n" + CALLS: "the nearest is 'refund'",
    'approvals.a = { when = "true", people = 0 }\n' + CALLS: "expected 1 or more",
    'approvals.a = { when = "true", expires = "0s" }\n' + CALLS: "expected a duration above 0",
    'memory.m = { on = "results", value = "1" }\n' + CALLS: "the nearest is 'result'",
    'memory.m = { on = "result", value = "item", each = "result" }\n' + CALLS: "needs a `key`",
    'data.spare = "1"': "data.spare: nothing reads it",
    'data = { a = "b", b = "a" }': "depends on itself",
}


@pytest.mark.parametrize("text", MALFORMED, ids=MALFORMED.values())
def test_a_malformed_table_is_explained(text):
    found = problems(text)
    assert any(MALFORMED[text] in problem for problem in found), found


@pytest.mark.parametrize(
    ("voice", "warning"),
    [
        ('refusals.admision.why = "x"', "unknown event or cause 'admision'; the nearest is 'adm"),
        ('refusals."write/no_lok".why = "x"', "the nearest is 'write/no_lock'"),
        ('notices.show_comit.agent = "x"', "the nearest is 'show_commit'"),
        ('cover.unlock_plugn = "x"', "the nearest is 'unlock_plugin'"),
    ],
)
def test_a_misspelt_voice_key_is_a_warning(voice, warning):
    [problem] = load(SEED, {"voice.toml": voice}).voice_problems
    assert problem.file == "/specs/voice.toml"
    assert warning in problem.message


@pytest.mark.parametrize("name", ["seed", "gate", "tdd", "research-lab"])
def test_no_bundled_voice_has_a_warning(name):
    assert load_spec(name).voice_problems == ()
