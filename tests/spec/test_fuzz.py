"""Any input gives a result or a clear error, and a spec that loads can be stepped."""

import copy

import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

from seedfsm.core.choices import branches, domains, names_in
from seedfsm.core.state import initial_state
from seedfsm.core.step import step
from seedfsm.spec.loader import load_spec
from seedfsm.spec.problems import SpecError
from tests.spec.files import load
from tests.spec.test_expressions import with_assignment, with_condition

QUICK = settings(max_examples=200, derandomize=True, deadline=None, database=None)
SOURCE = {**load_spec().source, "shell": {"programs": {"cp": {"when": {"-r": {"skip": 1}}}}}}

ATOMS = """yes no size note who plugin colour m m.flag m.owner m.n m.shade job job.laps target.laps
    settings.limit true none 0 3 'red' 'outer' [] effects event""".split()  # noqa: SIM905
SIGNS = ["and", "or", "==", "!=", "<", ">=", "+", "-", "in", "not in", "=", "+=", ";", ",", "."]
expressions = st.text(max_size=20) | st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: (
        st.tuples(inner, st.sampled_from(SIGNS), inner).map(" ".join)
        | st.builds(str.format, st.sampled_from(["({})", "[{}]", "not {}"]), inner)
    ),
    max_leaves=5,
)
words = st.sampled_from(["", "idle", "open", "@back", "job", "new", "arg", "bool", "true", "a.b"])
values = st.recursive(
    words | st.booleans() | st.integers(-1, 3) | st.floats() | st.dates() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
    max_leaves=3,
)


def places(data, path=()):
    if isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield (*path, key)
            yield from places(value, (*path, key))


def loads_or_explains(text):
    try:
        spec = load(text)
    except SpecError as error:
        assert error.problems
        assert all(problem.file and problem.message for problem in error.problems)
        return
    state = initial_state(spec)
    choices = domains(spec, names_in(spec, state))
    for event in spec.events:
        for _, result in branches(lambda f, e=event: step(spec, state, e, f), choices, {}):
            assert result.accepted or result.state is state


@pytest.mark.slow
@QUICK
@given(expressions)
def test_any_expression(text):
    loads_or_explains(with_condition(text))
    loads_or_explains(with_assignment(text))


@pytest.mark.slow
@settings(QUICK, max_examples=100)
@given(st.sampled_from(list(places(SOURCE))), st.none() | values, st.none() | words)
def test_seed_with_any_entry_removed_replaced_or_renamed(path, value, name):
    table = data = copy.deepcopy(SOURCE)
    *parents, key = path
    for parent in parents:
        table = table[parent]
    if value is not None:
        table[key] = value
    elif name is not None and isinstance(table, dict):
        table[name] = table.pop(key)
    else:
        del table[key]
    loads_or_explains(tomli_w.dumps(data))


@QUICK
@given(st.binary(max_size=40))
def test_any_bytes(data):
    loads_or_explains(data)
