"""What an expression means, and what it may not say."""

import pytest

from seedfsm.core.evaluate import View, function
from seedfsm.core.state import initial_state
from seedfsm.core.step import step
from seedfsm.spec.terms import Const, specialise
from tests.spec.files import load, problems

BASE = """
[settings]
limit = 3
[facts]
yes = "bool"
no = "bool"
size = "count"
other_size = "count"
note = "text"
who = "session"
plugin = "plugin?"
colour = ["red", "green"]
[triggers.agent]
go = {}
[machines.jobs]
per = "job"
states = ["new"]
vars = { laps = "counter" }
[machines.m]
states = [{ outer = ["first", "second"] }, "last"]
vars = { flag = "bool", owner = "session", label = "text", shade = ["red", "green"], n = "counter" }
[permits.call]
other = "false"
limit = "size < settings.limit"
"""
FACTS = {"yes": True, "no": False, "size": 2, "who": "s", "plugin": None, "colour": "red"}


def with_condition(text):
    return f"{BASE}it = '''{text} '''\n[machines.m.on]\ngo = []"


def with_assignment(text):
    return f"{BASE}[machines.m.on]\ngo = {{ from = 'outer', set = '''{text} ''' }}"


def with_guards(guards, used):
    lines = "\n".join(f'{name} = "{text}"' for name, text in guards.items())
    return f"{with_condition(used)}\n[guards]\n{lines}"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("yes and not no", True),
        ("no or\n yes and no", False),
        ("yes == no", False),
        ("m == 'outer'", True),
        ("'second' != m", True),
        ("m in ['second', 'last']", False),
        ("m not in []", True),
        ("size < settings.limit - 1", False),
        ("size <= 1 + 1 and size >= 2 and 3 > size and size == 2", True),
        ("size in [1, 2]", True),
        ("colour == 'green'", False),
        ("plugin == none and who != m.owner", True),
        ("job == none and job.jobs == none", True),
    ],
)
def test_a_condition_has_its_plain_meaning(text, value):
    spec = load(with_condition(text))
    assert step(spec, initial_state(spec), "call.it", FACTS).accepted is value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected one expression"),
        ("yes; no", "expected one expression"),
        ("yes and", "cannot be parsed"),
        ("yes  # why\n and no", "cannot hold a comment"),
        ("__import__('os')", "Call is not part of the expression language"),
        ("'a'.upper", "only a name can stand before a dot"),
        ("m.__class__", "unknown name 'm.__class__'"),
        ("1 < size < 3", "Compare is not part"),
        ("size < 1.5", "Constant is not part"),
        ("size", "size is not true or false; compare it"),
        ("m == 'frist'", "unknown state 'frist'; the nearest is 'first'"),
        ("m in 'first'", "`in` needs a list"),
        ("note == 'x'", "text is stored, never compared"),
        ("plugin == 'a'", "names are interchangeable"),
        ("plugin == who", "cannot compare plugin with session"),
        ("size < other_size", "a count is compared only with numbers and settings"),
        ("size < '3'", "`<` needs numbers, not literal"),
        ("size + 1 < 3", "`+` and `-` work on numbers and settings, with ints or counters"),
        ("size < true + true", "`+` and `-` work on numbers and settings, with ints or counters"),
        ("job.laps > 1", "job.laps is a counter, which only invariants may test"),
        ("yes or " * 600 + "no", "longer than 4000 characters"),
        ("not " * 41 + "yes", "nested deeper than 40 levels"),
        ("(" * 1000 + "yes" + ")" * 1000, "cannot be parsed"),
        ("size < 0x" + "f" * 3900, "too large"),
    ],
    ids=lambda value: value[:30],
)
def test_a_condition_outside_the_language_is_refused(text, message):
    [problem] = problems(with_condition(text))
    assert problem.startswith("/specs/spec.toml: permits.call.it: ")
    assert message in problem


def test_assignments_all_read_the_state_before():
    text = "m.flag = not m.flag; m.owner = who; m.label = '#1'; m.shade = 'green'; m.n += 2"
    spec = load(with_assignment(text))
    state = step(spec, initial_state(spec), "go", FACTS).state
    state = step(spec, state, "go", FACTS).state
    values = [state[f"m.{key}"] for key in ("flag", "owner", "label", "shade", "n")]
    assert values == [False, "s", "#1", "green", 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("yes", "expected assignments"),
        ("yes = true", "yes is not a variable"),
        ("m = 'last'", "m is not a variable"),
        ("m.flag = none", "m.flag holds bool, not none"),
        ("m.owner = plugin", "m.owner holds session, not plugin"),
        ("m.shade = 'gren'", "the nearest is 'green'"),
        ("m.n *= 2", "BinOp is not part"),
        ("m.flag = m.n > 1", "m.n is a counter"),
    ],
)
def test_an_assignment_keeps_to_its_variables_type(text, message):
    [problem] = problems(with_assignment(text))
    assert message in problem


def test_guards_that_depend_on_each_other_are_refused():
    assert "depends on itself" in problems(with_guards({"a": "b", "b": "not a"}, "a"))[0]


def test_guards_that_double_at_each_level_are_refused():
    guards = {"g0": "yes"} | {f"g{n + 1}": f"g{n} and g{n}" for n in range(60)}
    assert "over 2000 terms" in problems(with_guards(guards, "g60"))[0]


def test_a_long_chain_of_guards_is_refused():
    guards = {"g0": "yes"} | {f"g{n + 1}": f"not g{n}" for n in range(250)}
    assert "nested deeper than 40 levels" in problems(with_guards(guards, "g250"))[0]


@pytest.mark.parametrize(
    ("when", "folded"),
    [
        ("event == 'call' or yes", True),
        ("by == 'system' and yes", False),
        ("not using", False),
        ("using and by != 'operator'", True),
        ("event == event and (yes or no) and size < 3", None),
    ],
)
def test_specialising_folds_what_the_event_decides_and_keeps_the_meaning(when, folded):
    spec = load(
        with_guards({"using": "event == 'call'"}, "true")
        + f'\n[interlocks]\nit.when = "{when}"\nother.when = "using"'
    )
    term = spec.interlocks[0].when
    special = specialise(term, "call.it", "agent")
    assert (special.value if isinstance(special, Const) else None) is folded
    view = View.of(initial_state(spec), FACTS)
    view.event = {"name": "call.it", "by": "agent"}
    assert function(special)(view) == function(term)(view)
