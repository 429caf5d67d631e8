"""Rows that fire after a duration."""

import datetime

import pytest

from seedfsm import Fire, Governor, InputError, Stop
from seedfsm.engine.replay import export, replay
from tests.engine.desk import Clock, findings
from tests.spec.files import load

WINDOW = """
[triggers.agent]
open  = {}
touch = {}
renew = {}
[triggers.system]
shut = {}
cool = {}
[machines.window]
states = ["closed", { ajar = ["narrow", "wide"] }, "cooling"]
on.open  = { from = "closed", to = "ajar" }
on.touch = { from = "ajar", to = "wide" }
on.renew = { from = "ajar", to = "ajar" }
on.shut  = { from = "ajar", to = "cooling", after = "10m" }
on.cool  = { from = "cooling", to = "closed", after = "5m" }
"""
LAMP = """
[triggers.system]
flip = {}
[machines.lamp]
states = ["off", "on"]
on.flip = [{ from = "off", to = "on", after = "1s" }, { from = "on", to = "off", after = "2s" }]
"""


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def window(clock):
    governor = Governor(load(WINDOW), clock=clock)
    assert governor.handle(Fire("open"))
    return governor


@pytest.mark.parametrize(
    ("seconds", "state"), [(599, "narrow"), (600, "cooling"), (899, "cooling"), (900, "closed")]
)
def test_every_view_sees_the_state_as_of_now_and_stores_nothing(window, clock, seconds, state):
    stored = window.store.read()
    clock.seconds += seconds
    assert window.state["window"] == window.status()["machines"]["window"] == state
    assert bool(window.check(Fire("touch"))) is (state == "narrow")
    assert window.store.read() == stored
    assert bool(window.handle(Fire("open"))) is (state == "closed") and findings(window) == []


@pytest.mark.parametrize(("move", "state"), [("touch", "cooling"), ("renew", "narrow")])
def test_only_a_row_that_names_the_state_starts_its_wait_again(window, clock, move, state):
    clock.seconds += 400
    assert window.handle(Fire(move))
    clock.seconds += 400
    assert window.state["window"] == state


@pytest.mark.parametrize("rest", range(3))
def test_a_year_of_a_quick_cycle_is_caught_up_in_a_few_steps(clock, rest):
    governor = Governor(load(LAMP), clock=clock)
    governor.handle(Stop())
    clock.seconds += 365 * 86400 + rest
    governor.handle(Stop())
    assert governor.state["lamp"] == ("on" if rest else "off")
    assert governor.store.read().length < 12 and findings(governor) == []


def test_a_clock_that_goes_back_undoes_nothing(window, clock):
    clock.seconds += 600
    window.handle(Stop())
    clock.seconds -= 10_000
    assert not window.handle(Fire("touch")) and findings(window) == []


def test_replay_notices_a_row_that_fired_early(window, clock):
    clock.seconds += 600
    window.handle(Stop())
    exported = export(window.store)
    exported["entries"] = [
        e | {"at": 1_000_001} if e["event"] == "shut" else e for e in exported["entries"]
    ]
    assert any("before its time" in finding.message for finding in replay(exported))


def test_only_the_clock_fires_a_timed_row(window):
    with pytest.raises(InputError, match="cannot be signalled"):
        window.signal("shut")


def test_a_refusal_says_how_long_to_wait(window, clock):
    clock.seconds += 600
    assert "- wait 5m" in window.handle(Fire("open")).reason


def test_a_clock_gives_a_datetime_or_seconds():
    spec = load(WINDOW)
    assert Governor(spec, clock=lambda: datetime.datetime(1970, 1, 2)).now() == 86400
    with pytest.raises(InputError, match="the clock must give"):
        Governor(spec, clock=lambda: "noon").handle(Stop())


def test_a_reminder_does_not_put_off_the_deadline(clock):
    reminding = WINDOW.replace("cool = {}", "cool = {}\nremind = {}")
    governor = Governor(
        load(reminding + 'on.remind = { from = "ajar", after = "3m" }'), clock=clock
    )
    governor.handle(Fire("open"))
    clock.seconds += 600
    governor.handle(Stop())
    assert [entry["event"] for entry in governor.journal(2)] == [*["remind"] * 3, "shut", "stop"]
