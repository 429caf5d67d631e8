"""What a data expression gives, what it cannot do, and what is remembered."""

import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seedfsm.core import memory as memory_module
from seedfsm.core.fact_examples import failures
from seedfsm.core.memory import DataError, Inputs, Memory, compute
from seedfsm.core.operations import CALLABLES
from seedfsm.core.values import decode
from seedfsm.spec.data import FUNCTIONS, METHODS
from seedfsm.spec.loader import spec_from_data
from seedfsm.spec.problems import SpecError
from tests.spec.files import load

ARGS = {
    "n": 0.1,
    "to": "ann@example.com",
    "items": [{"id": "a", "price": 19.99}, {"id": "b", "price": Decimal("0.01")}],
    "pair": (1, 2),
    "nothing": None,
    "by_id": {7: "seven"},
}
MEMORY = {
    "user": {"on": "result.find", "value": "result"},
    "total": {"on": "call.pay", "value": "default(memory.total, 0) + args.amount"},
    "rows": {"on": "result.search", "each": "result", "key": "item.id", "value": "item.value"},
}


def spec_of(text, type_="bool"):
    return spec_from_data(
        {
            "settings": {"limit": 20},
            "data": {"prices": "[x.price for x in args.items]"},
            "facts": {"it": {"type": type_, "from": text}},
            "memory": MEMORY,
            "permits": {"call": {"other": "true"}},
        }
    )


def value(text, memory=None, type_="bool", args=ARGS):
    inputs = Inputs("send", args, now=1715785200.0)
    return compute(spec_of(text, type_), "it", memory or Memory(), inputs)


def remembering(*events, memory=None):
    spec, memory = spec_of("true"), memory or Memory()
    for event, data in events:
        memory = memory.after(spec, event, Inputs("t", args=data, result=data))
    return memory


@pytest.mark.parametrize(
    "text",
    [
        "args.n + 0.2 == 0.3 and args.n * 3 == 0.3 and 1 / 4 == 0.25 and -args.n < 0",
        "sum(prices) == settings.limit and max(prices) == 19.99 and min(3, 2) == abs(-2)",
        "round(2.675, 2) == 2.68 and round(0.5) == 1 and number('1.10') == 1.1",
        "args.items[-1].id == args['items'][1]['id'] == 'b' and args.pair[1:] == [2]",
        "args.by_id[7] == args.by_id['7'] and 7 in args.by_id and 'x' not in args",
        "any(x.id == 'a' for x in args.items) and not all(p > 1 for p in prices) and all([])",
        "[[x, sum(prices)] for x in [1, 2] if x > 1] == [[2, 20]]",
        "[a + b for a, b in zip([1, 2], [3, 4]) for _ in [0]] == [4, 6]",
        "[k for k, v in {'a': 1}.items()] == {'a': 2}.keys() and {'a': 1}.values() == [1]",
        "set(['b', 'a', 'b']) == sorted(['b', 'a']) and [1, 1, 2].count(1) == len('ab')",
        "args.to.endswith(['.org', '@example.com']) and args.to.upper().startswith('ANN')",
        "' A  b '.strip().lower().split() == ['a', 'b'] and args.to.split('@')[0] == 'ann'",
        "len('a  b') == 4 and 'ann' in args.to and 'a' + text(1) == 'a1'",
        "words('Mail <a@b.c>, or d@e.f.') == ['Mail', 'a@b.c', 'or', 'd@e.f']",
        "now - time('2024-05-14T15:00:00') == duration('1d')",
        "now == time('2024-05-15T10:00-05')",
        "not has(args.a.b) and not has(args.nothing.b) and has(args.pair[0]) and tool == 'send'",
        "default(memory.user.name, 'x') == 'x' and args.get('a') == none == args.nothing",
        "json('{\"a\": 0.1}').a == args.n and (1 if false else 2) == 2 and [1] != [true]",
        "false and args.missing or true",
    ],
)
def test_an_expression_has_its_plain_meaning(text):
    assert value(text) is True
    assert value(f"not ({text})") is False


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("args.amount > 1", "args has no 'amount'"),
        ("args.items[2].id == 'a'", "args.items has no 2"),
        ("args.to > 1", "in `args.to > 1`, expected a number, found 'ann@example.com'"),
        ("args.pair != 'ann'", "cannot compare a list with 'ann'"),
        ("args.pair not in ['ann']", "cannot compare a list with 'ann'"),
        ("args.n == true", "cannot compare 0.1 with true or false"),
        ("not args.nothing", "expected true or false, found none"),
        ("any(args.pair)", "expected true or false, found 1"),
        ("args.n", "expected true or false, found 0.1"),
        ("memory.user == 'ann'", "memory.user holds nothing yet"),
        ("memory.rows['a'].get('b') == 1", "memory.rows holds nothing for 'a' yet"),
        ("has(args.by_id[args.id])", "args has no 'id'"),
        ("args.to.__class__ == 1", "args.to is 'ann@example.com', which has no '__class__'"),
        ("args.__class__ == 1", "args has no '__class__'"),
        ("1 / 0 > 1", "no exact result"),
        ("number('1e300') + number('1e-300') > 1", "no exact result"),
        ("number('1e999999999') > 1", "not a number that can be used"),
        ("number('nan') > 1", "not a number that can be used"),
        ("time('soon') > 1", "'soon' is not a time"),
        ("zip([1], []) == []", "differ in length"),
        ("max([]) > 1", "an empty list"),
        ("[a for a, b in [1]] == []", "cannot unpack 1"),
        ("'a' * 9 == ''", "expected a number"),
    ],
)
def test_what_cannot_be_computed_is_an_error_and_never_false(text, message):
    with pytest.raises(DataError) as caught:
        value(text)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os')", "unknown function '__import__'"),
        ("args.to.format(args)", "unknown method 'format'"),
        ("(lambda: 1)()", "is not part of the data language"),
        ("f'{args}'", "is not part of the data language"),
        ("2 ** 9999", "is not part of the data language"),
        ("[*args]", "is not part of the data language"),
        ("(x := 1)", "is not part of the data language"),
        ("len(args, 1)", "len() takes 1 argument, not 2"),
        ("args.n is none", "write `==`"),
        ("arg.n", "the nearest is 'args'"),
        ("memory.usr", "the nearest is 'user'"),
        ("item", "only in a memory that has `each`"),
        ("[1 for args in [1]]", "the name 'args' is taken"),
        ("[x for x in [1]] == x", "unknown name 'x'"),
        ("0.12345678901234567", "over 15 digits"),
        ("1e999", "too large"),
        ("duration('soon')", "expected a duration"),
        ("args" + ".a" * 50, "nested deeper than 40"),
    ],
)
def test_an_expression_outside_the_language_does_not_load(text, message):
    with pytest.raises(SpecError) as caught:
        spec_of(text)
    assert message in str(caught.value)


def test_every_function_that_loads_can_be_run():
    assert {*FUNCTIONS, *METHODS} == {*CALLABLES, "any", "all", "has", "default", "get"}


@pytest.mark.parametrize(
    ("args", "text", "message"),
    [
        ({"x": object()}, "has(args.x)", "is not JSON data"),
        ({"x": float("inf")}, "args.x > 1", "not a number that can be used"),
        ({"x": [0] * 900}, "[1 for a in args.x for b in args.x for c in args.x] == []", "steps"),
        ({"x": [0] * 900, "s": "a" * 10**6}, "[args.s + 'a' for a in args.x] == []", "steps"),
        ({"x": ["a" * 3200] * 200}, "text([args.x for a in args.x]) == ''", "steps of work"),
        (json.loads("[" * 200 + "]" * 200), "has(args[0])", "nested deeper than 100"),
    ],
    ids=range(6),
)
def test_data_past_a_limit_is_refused(args, text, message):
    with pytest.raises(DataError, match=message):
        value(text, args=args)


@pytest.mark.parametrize(
    ("type_", "fits", "result", "misfit"),
    [
        ({"int": [1, 3]}, "1.5 * 2", 3, "4"),
        ("count", "len(args.pair)", 2, "-1"),
        (["a", "b"], "args.items[0].id", "a", "'c'"),
        ("name", "7", "7", "none"),
        ("name?", "none", None, "[]"),
    ],
)
def test_a_fact_has_only_the_values_of_its_type(type_, fits, result, misfit):
    assert value(fits, type_=type_) == result
    with pytest.raises(DataError, match="expected"):
        value(misfit, type_=type_)


@pytest.mark.parametrize(
    ("result", "test"),
    [
        ("ann_1", "memory.user == 'ann_1'"),
        ("007", "memory.user == '007'"),
        ("NaN", "memory.user == 'NaN'"),
        ("12e45", "memory.user == '12e45'"),
        ("42", "memory.user == 42"),
        ('\ufeff{"a": 0.10000000000000000001}\r\n', "memory.user.a > 0.1"),
        ({"a": "\t\n\0é\ud800"}, "len(memory.user.a) == 5"),
    ],
    ids=range(7),
)
def test_a_result_is_read_as_json_if_it_is_json(result, test):
    memory = remembering(("result.find", result))
    assert value(test, Memory(memory.text))
    assert memory.text.isascii() and len(memory.text.splitlines()) == 1


def test_an_event_that_changes_nothing_gives_the_same_memory():
    memory = remembering(("result.find", "ann"))
    events = ("result.find", "ann"), ("result.other", 1), ("result.search", "Not found")
    assert remembering(*events, memory=memory) is memory


KEYS = st.text('ab\t",]\\é', max_size=3)


@settings(max_examples=60, deadline=None)
@given(
    st.lists(
        st.dictionaries(KEYS, st.integers(0, 10**9) | KEYS | st.just("x" * 2500), max_size=6),
        max_size=5,
    ),
    KEYS,
)
def test_a_memory_with_keys_behaves_like_a_dictionary(results, probe):
    rows = [[{"id": key, "value": each} for key, each in result.items()] for result in results]
    events = [("result.find", "ann"), *(("result.search", each) for each in rows)]
    memory, model = remembering(*events), {k: v for each in results for k, v in each.items()}
    test = """memory.rows == args.model and all(memory.rows[k] == v for k, v in args.model.items())
              and (args.probe in memory.rows) == (args.probe in args.model) and has(memory.user)"""
    assert value(test, memory, args={"model": model, "probe": probe})
    assert len(json.loads(memory.text)) == len(model) + 2


def test_a_value_that_could_not_be_kept_is_neither_stale_nor_absent():
    memory = remembering(
        ("result.search", [{"id": "a", "value": 1}, {"id": "b", "value": 1}]),
        ("result.search", [{"id": "a"}]),
        ("call.pay", {"amount": 90}),
        ("call.pay", {"amount": "ninety"}),
        ("call.pay", {"amount": 1}),
    )
    for text in ("memory.rows.a == 1", "'a' in memory.rows", "default(memory.total, 0) < 100"):
        with pytest.raises(DataError, match="could not be kept"):
            value(text, memory)
    assert value("memory.rows.b == 1 and 'c' not in memory.rows", memory)
    mended = remembering(("result.search", [{"id": "a", "value": 2}]), memory=memory)
    assert value("memory.rows.a == 2", mended)


def test_a_full_memory_keeps_what_it_has_and_denies_nothing_else(monkeypatch):
    monkeypatch.setattr(memory_module, "MAX_MEMORY", 1000)
    rows = [("result.search", [{"id": key, "value": "x" * 400}]) for key in "abcdefgh"]
    memory = remembering(*rows)
    assert len(memory.text) < 1100
    assert value("len(memory.rows.b) == 400", memory)
    with pytest.raises(DataError, match="the memory is full"):
        value("'c' not in memory.rows", memory)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("[" + " " * 10_000_000, "longer than 10,000,000"),
        ('[{"id": "a", "value": NaN}]', "not a number that can be used"),
        ([{"id": "a", "value": object()}], "is not JSON data"),
        ([0] * 20_000, "steps of work"),
    ],
    ids=range(4),
)
def test_a_result_that_cannot_be_read_leaves_no_stale_entry(result, message):
    memory = remembering(("result.search", [{"id": "a", "value": 1}]), ("result.search", result))
    with pytest.raises(DataError, match=message):
        value("memory.rows.a == 1", memory)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("a1. ,-", max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=5,
)
FORMS = [
    *(f"{{}} {sign} {{}}" for sign in ("+", "-", "*", "/", "==", "<", "in", "and")),
    *("{}[{}]", "{}[{}:{}]", "{}.a", "-{}", "not {}", "{{{}: {}}}", "[a for a, b in {} if {}]"),
    *(f"{name}({', '.join(['{}'] * n)})" for name, most in FUNCTIONS.items() for n in most),
    *(f"{{}}.{name}({', '.join(['{}'] * n)})" for name, most in METHODS.items() for n in most),
]
EXPRESSIONS = st.recursive(
    st.sampled_from(["args.a", "args.b", "memory.rows", "memory.user", "(2)", "(1e-64)"]),
    lambda inner: st.builds(
        lambda form, parts: f"({form.format(*parts * 3)})",
        st.sampled_from(FORMS),
        st.tuples(inner, inner, inner),
    ),
    max_leaves=9,
)


@pytest.mark.slow
@settings(max_examples=200, deadline=None)
@given(EXPRESSIONS, JSON, JSON)
def test_any_expression_on_any_data_is_kept_or_is_lost_with_a_reason(text, a, b):
    memory = MEMORY | {"kept": {"on": "call", "value": text}}
    spec = spec_from_data(spec_of("has(memory.user)").source | {"memory": memory})
    after = Memory().after(spec, "call.other", Inputs("t", {"a": a, "b": b}))
    [_, [name, key, kept, *why]] = decode(after.text)
    assert (name, key) == ("kept", None) and (not why or (kept is None and all(why)))


def test_examples_that_do_not_hold_are_listed():
    examples = """examples.facts.large = [
        { args.amount = 101, gives = true },
        { args.amount = 100, gives = true },
        { gives = false },
        { args.amount = 1, fails = true },
        { args.amount = 101, gives = 1 },
        { memory.orders = {}, fails = true },
    ]"""
    text = 'facts.large = { type = "bool", from = "args.amount > 100" }'
    assert [why for _, why in failures(load(text, {"tests/invariants.toml": examples}))] == [
        "example 2 of large should give true, but it gives false",
        "example 3 of large should give false, but it fails: args has no 'amount'",
        "example 4 of large should fail, but it gives false",
        "example 5 of large should give 1, but it gives true",
        "example 6 of large is malformed: the spec has no memory 'orders'",
    ]
