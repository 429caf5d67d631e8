"""A refusal gives the whole way to where the call is allowed."""

import pytest

from seedfsm import Fire, Governor, Prompt, Write
from seedfsm.engine.routes import route
from tests.core.walks import CONDENSE, OBSERVE, after
from tests.repo import HOOK


@pytest.mark.parametrize(
    ("walk", "event", "moves"),
    [
        (CONDENSE, "write.project", ["advance"] * 4),
        (OBSERVE, "write.project", ["advance"] * 2),
        (OBSERVE + " advance advance advance", "write.project", ["back_to_execute"]),
        ("human_prompt park_job", "write.project", ["focus_job", *["advance"] * 3]),
        ("", "write.project", ["enter_gmode"]),
        ("", "write.code", ["enter_gmode", "unlock_plugin"]),
        ("", "write.test", ["enter_gmode", "unlock_plugin", "unlock_test"]),
        (OBSERVE, "write.code", ["enter_gmode", "unlock_plugin"]),
        ("", "write.wiring", None),
    ],
)
def test_the_route_is_the_shortest_that_spares_the_operator(seed, walk, event, moves):
    plugin = None if event == "write.project" else "a"
    facts = {"session": "s", "plugin": plugin, "file": "f", "is_test": event == "write.test"}
    found = route(seed, after(seed, walk), event, facts)
    assert (found and [offer.event for offer in found]) == moves


def test_in_condense_a_refused_write_is_told_the_whole_way_and_it_works():
    governor = Governor("seed")
    governor.handle(Prompt("Go"))
    assert all(governor.handle(Fire("advance")) for _ in range(5))
    assert "- run `seedfsm fire advance` 4 times\n" in governor.handle(Write("src/a.py")).reason
    assert all(governor.handle(Fire("advance")) for _ in range(4))
    assert governor.handle(Write("src/a.py"))


def test_a_route_names_the_plugin_and_the_tools_that_the_model_has():
    reason = Governor("seed").handle(Write(HOOK)).reason
    assert "ask `[GMODE]` (100+ words), then ask `[PLUGIN-LOCK] a` (100+ words)" in reason
    governor = Governor("seed")
    governor.handle(Prompt("Go"))
    reason = governor.handle(Write("src/a.py", moves="tools")).reason
    assert "call `fire_advance` 3 times" in reason and "seedfsm fire" not in reason
