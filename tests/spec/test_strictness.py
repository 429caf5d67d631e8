"""Each mistake is reported with its file, its key and, for a name, the nearest valid one."""

import pytest

from seedfsm.coding.tables import tables
from tests.spec.files import DOOR, SEED, load, problems

ROW = "machines.phase.on.bail = "
MISTAKES = {
    # Keys and types.
    "gaurds = {}": "gaurds: unknown key 'gaurds'; the nearest is 'guards'",
    ROW + '{ from = "plan", iff = "x" }': "bail[0].iff: unknown key 'iff'; the nearest is 'if'",
    ROW + '{ to = "plan" }': "bail[0].from: is missing",
    'questions.enter_gmode.min_words = "50"': "min_words: expected a whole number, found '50'",
    "questions.enter_gmode.min_words = true": "min_words: expected a whole number, found True",
    'surfaces.code.sealed = "false"': "sealed: expected true or false, found 'false'",
    "guards.admission = true": 'expected text, found True; as a condition it is written "true"',
    "questions.enter_gmode.min_words = -3": "min_words: expected 0 or more, found -3",
    "guards = 3": "guards: expected a table, found 3",
    "settings.new = 1.5": "expected true or false or a whole number or text",
    'settings.test_timeout = "60"': "test_timeout: expected a value like 300, found '60'",
    "settings.test_timeout = 0": "expected a number above 0, found 0",
    'settings.drift_threshold = "5"': "drift_threshold: expected a value like 10, found '5'",
    'machines.status.per = "jobs"': "per: unknown choice 'jobs'; the nearest is 'job'",
    # Names.
    'guards.admision = "true"': "admision: nothing reads it; the nearest is 'admission'",
    "settings.drift_treshold = 5": "the nearest is 'drift_threshold'",
    'guards.drift = "true"': "the name 'drift' is taken",
    "triggers.agent.state = {}": "the name 'state' is taken",
    'facts.job = "bool"': "facts.job: the name 'job' is taken",
    'facts."café" = "bool"': "'café' is no name",
    'facts.class = "bool"': "'class' is no name",
    'facts.x = "boolean"': "facts.x: unknown type 'boolean'; the nearest is 'bool'",
    "facts.x = []": "facts.x: expected a type or a list of choices",
    'machines.lock.vars.back = "bool"': "the name 'back' is taken",
    'machines.status.vars.id = "bool"': "the name 'id' is taken",
    # Machines and rows.
    "machines.m.states = []": "machines.m.states: a machine needs a state",
    'machines.m.states = ["a", "a"]': "the name 'a' is taken",
    "machines.m.states = [{ a = [] }]": "a parent state is written { name = [children] }",
    'machines.m = { states = ["up"], true_in = "upp" }': "true_in: unknown state 'upp'",
    ROW + '{ from = "obsrve" }': "bail[0].from: unknown state 'obsrve'; the nearest is 'observe'",
    ROW + '{ from = "plan", to = "idel" }': "to: unknown state 'idel'; the nearest is 'idle'",
    ROW + "{ from = [] }": "bail[0].from: names no state",
    'machines.m = { states = ["a"], on.bail = { from = "a", to = "@back" } }': "nowhere to go",
    ROW + '{ from = "plan", if = "admision" }': "the nearest is 'admission'",
    ROW + '{ from = "plan", do = "run_tests" }': "do: 'run_tests' is work: give it a state",
    ROW + '{ from = "plan", do = "show_comit" }': "do: unknown effect 'show_comit'; the nearest",
    ROW + '{ from = "plan", set = "lock.warnd = true" }': "the nearest is 'lock.warned'",
    ROW + '{ from = "plan", approve = "Go" }': "only relabels the approving option of a question",
    ROW + '{ from = "plan", if = "next.phase == phase" }': "unknown name 'next.phase'",
    'machines.phase.on.bale = { from = "plan" }': "unknown trigger 'bale'; the nearest is 'bail'",
    'machines.lock.work.testing = "run_test"': "work 'run_test'; the nearest is 'run_tests'",
    'machines.status.work.active = "run_tests"': "only a project's machine can have work",
    # Triggers, questions and interlocks.
    "triggers.agent.wave = {}": "triggers.agent.wave: no machine has a row for it",
    "triggers.system.advance = {}": "the name 'advance' is taken",
    'triggers.agent.bail.arg = "nme"': "unknown fact 'nme'; the nearest is 'name'",
    'questions.enter_gmode.prefix = " "': "prefix: is empty or starts with another",
    'questions.enter_gmode.prefix = "[plugin-lock]!"': "starts with another question's prefix",
    'questions.enter_gmode.approve = "Reject"': "its labels must differ",
    'questions.enter_gmode.about = "jb"': "about: unknown name 'jb'; the nearest is 'job'",
    'interlocks.busy.first = "close_lock"': "first: unknown system trigger 'close_lock'",
    # Paths and programs.
    'surfaces.extra.paths = "{project}/x"': "surfaces.extra: unknown write permit 'extra'",
    'surfaces.code.paths = "{plugins}/**"': "the nearest is '{plugin}'",
    'surfaces.code.before = "tests"': "before: unknown surface 'tests'; the nearest is 'test'",
    'layout.plugins."../up" = "up"': "expected a plain relative path",
    'layout.plugins."tools/*" = "tools"': 'expected "dir" = "name", or "dir/*" = "prefix*"',
    'template."/etc/x" = ""': "expected a plain relative path",
    'shell.programs.x.kind = "readonly"': "run permit 'readonly'; the nearest is 'read_only'",
    'shell.programs.x.writes = "every"': "writes: 'every' is not one of none, all",
    'shell.programs.x.when."/(/" = {}': "is no regular expression",
    "shell.programs.x.when.often = {}": "'often' is not options, a count like 2+, a /regex/",
    'shell.programs.x.like = "nothing"': "must name a full entry",
    'shell.programs.x.subcommands.y.like = "cp"': "only a whole program can be `like` another",
}


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_is_located_and_explained(line):
    found = problems(SEED + line)
    assert any(MISTAKES[line] in problem for problem in found), found
    assert any(problem.startswith("/specs/spec.toml: ") for problem in found), found


def test_all_mistakes_of_form_are_reported_at_once():
    found = problems('gaurds = {}\ndescription = 1\nfacts.a = 2\nmachines.m.state = ["a"]')
    keys = {problem.split(": ")[1] for problem in found}
    assert keys == {"gaurds", "description", "facts.a[0]", "machines.m.state", "machines.m.states"}


def test_all_unknown_names_are_reported_at_once_and_each_once():
    text = '{ from = "a", to = "b", do = "c", e = 1 }\nguards.admission = "d"\nf = 1'
    found = problems(SEED + ROW + text)
    assert sorted(problem.split("'")[1] for problem in found) == list("abcdef")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('{ always = "true", can_reach = "true" }', "or `when` with `then`, `after` or"),
        ('{ when = "true" }', "or `when` with `then`, `after` or"),
        ('{ always = "admission" }', "unknown name 'admission'"),
        ('{ always = "changed" }', "unknown name 'changed'"),
        ('{ when = "true", then = "drift < settings.drift_threshold" }', "unknown name 'settings."),
        ("""{ when = "'seel' in effects", then = "true" }""", "the nearest is 'seal'"),
        ('{ allways = "true" }', "the nearest is 'always'"),
    ],
)
def test_an_invariant_has_one_form_and_names_no_guard_or_setting(table, message):
    [problem] = problems(SEED, {"tests/invariants.toml": f"invariants.x = {table}"})
    assert problem.startswith("/specs/tests/invariants.toml: invariants.x")
    assert message in problem


def test_a_new_surface_takes_its_place_before_another():
    spec = load(
        SEED
        + """
        permits.write.secret = "false"
        surfaces.secret = { paths = "{project}/.env", before = "wiring" }
        """
    )
    assert list(tables(spec).ordered_surfaces())[:3] == ["hidden", "secret", "wiring"]


def test_a_program_like_another_keeps_what_it_does_not_set():
    shell = load(
        DOOR
        + """
        [shell.programs]
        cp = { writes = "last", action = "copy", options = { "-t --target" = "target" } }
        mv = { like = "cp", action = "move", options = { "-S" = "value" } }
        """
    ).document.shell
    mv = shell.program("mv")
    assert (mv.writes, mv.action) == ("last", "move")
    assert mv.roles == {"-t": "target", "--target": "target", "-S": "value"}
    assert shell.program("cp").action == "copy"
    assert shell.program("rm") is None
