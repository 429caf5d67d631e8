"""Budgets, calls, results and approvals, as `step` judges them."""

import pytest

from seedfsm.core.plan import Refusal
from seedfsm.core.state import State, adapt, initial_state
from seedfsm.core.step import step
from seedfsm.errors import InputError
from tests.spec.files import DOOR, load

SPEC = load(
    """
    groups.spend = ["refund", "mcp__my-shop__tip.v2"]
    facts = { large = "bool", ok = "bool", cost = { int = [0, 2] }, open = "bool" }
    guards = { known = "auth == 'known'", shop_open = "open" }
    permits.call = { log_in = "true", spend = "known", refund = "shop_open", other = "false" }
    approvals.boss = { when = "event == 'call.spend' and large", people = 2, expires = "1h30m" }
    interlocks.thrift.when = "next.budget.left == -1"

    [machines.auth]
    states = ["anonymous", "known"]
    on."result.log_in" = { from = "anonymous", to = "known", if = "ok" }

    [machines.budget]
    states = ["running"]
    vars = { left = { int = [-1, 1] }, results = { int = [1, 2] } }
    on."call.spend" = { from = "running", set = "budget.left -= cost" }
    on.result = { from = "running", set = "budget.results += 1" }
    """
)
START = initial_state(SPEC)
KNOWN = State({**START.values, "auth": "known", "budget.left": 1}, {})
FACTS = {"open": True, "large": False, "cost": 1}


def refusal(state, event="call.refund", **facts):
    return step(SPEC, state, event, FACTS | facts).refusal


def test_an_int_starts_at_zero_or_else_at_its_low_end():
    assert (START["budget.left"], START["budget.results"]) == (0, 1)


def test_a_tool_needs_its_own_permit_and_its_groups():
    assert refusal(START) == Refusal("guard", "known")
    assert refusal(KNOWN, open=False) == Refusal("guard", "shop_open")
    assert refusal(KNOWN, "call.mcp__my-shop__tip.v2", open=False) is None
    assert step(SPEC, KNOWN, "call.refund", FACTS).state["budget.left"] == 0


@pytest.mark.parametrize("tool", ["unheard_of", "spend", "other", ""])
def test_a_tool_that_is_not_named_is_other(tool):
    assert SPEC.tool_event("call", tool) == "call.other"
    assert refusal(KNOWN, "call.other") == Refusal("guard", "call.other")


def test_leaving_a_range_is_refused_unless_an_interlock_says_why():
    assert refusal(KNOWN, cost=2) == Refusal("interlock", "thrift")
    empty = State({**KNOWN.values, "budget.left": 0}, {})
    assert refusal(empty, cost=2) == Refusal("range", "budget.left")


def test_an_approval_is_asked_for_only_when_all_else_allows_the_call():
    assert refusal(START, large=True) == Refusal("guard", "known")
    assert refusal(KNOWN, large=True, **{"approved.boss": False}) == Refusal("approval", "boss")
    assert refusal(KNOWN, large=True, **{"approved.boss": True}) is None
    assert (SPEC.approvals["boss"].people, SPEC.approvals["boss"].expires) == (2, 5400)


def test_a_missing_fact_refuses_a_call():
    result = step(SPEC, KNOWN, "call.refund", {"open": True, "cost": 1})
    assert (result.refusal, result.state) == (Refusal("fact", "large"), KNOWN)


@pytest.mark.parametrize(
    ("facts", "auth"), [({"ok": True}, "known"), ({"ok": False}, "anonymous"), ({}, "anonymous")]
)
def test_a_result_moves_each_machine_that_can_take_it(facts, auth):
    result = step(SPEC, START, "result.log_in", facts)
    assert (result.accepted, result.flaw) == (True, None)
    assert (result.state["auth"], result.state["budget.results"]) == (auth, 2)


def test_a_result_that_would_leave_a_range_stops_that_machine_alone():
    full = step(SPEC, START, "result.other").state
    result = step(SPEC, full, "result.log_in", {"ok": True})
    assert (result.accepted, result.flaw) == (True, Refusal("range", "budget.results"))
    assert (result.state["auth"], result.state["budget.results"]) == ("known", 2)


def test_a_row_for_a_tool_and_one_for_its_group_overlap():
    spec = load(
        """
        groups.all = ["a"]
        permits.call.other = "true"
        machines.m.states = ["x", "y"]
        machines.m.on = { "call.a".from = "x", "call.all".from = "x", "result.a".from = "x", \
result = { from = "x", to = "y" } }
        """
    )
    state = initial_state(spec)
    assert step(spec, state, "call.a").refusal == Refusal("overlap", "m")
    result = step(spec, state, "result.a")
    assert (result.flaw, result.state) == (Refusal("overlap", "m"), state)


@pytest.mark.parametrize("value", [2, -2, None, True, "1"])
def test_a_stored_value_outside_its_type_is_not_carried_over(value):
    with pytest.raises(InputError, match=r"budget\.left lacks its current value"):
        adapt(SPEC, State({**START.values, "budget.left": value}, {}))


def test_a_spec_with_no_tools_can_speak_of_calls_for_those_that_extend_it():
    parent = DOOR + "[interlocks.quiet]\nwhen = \"event != 'call'\""
    spec = load('extends = "a.toml"\npermits.call.other = "true"', {"a.toml": parent})
    assert step(spec, initial_state(spec), "call.other").accepted
    assert step(load(parent), initial_state(spec), "push", {"key": True}).refusal.name == "quiet"
