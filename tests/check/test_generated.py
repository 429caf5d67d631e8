"""On made-up specs, `verify` agrees with a plain checker, and with a real `Governor`."""

from collections import ChainMap
from random import Random

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from seedfsm import Call, Fire, Governor, Result, initial_state, step
from seedfsm.check import Bounds, verify
from seedfsm.core.evaluate import NO_JOB, View
from seedfsm.engine.facts import Facts
from tests.check import plain
from tests.check.generated import some_spec

VALUES = {
    "ok": [False, True],
    "env": ["staging", "prod"],
    "who": ["x", "y", "z", "v", "w"],
    "level": [1, 2, 3],
    "size": [0, 1, 2, 3, 1000],
    "large": [False, True],
}


def for_specs(count, check):
    """Hypothesis draws the seed of each spec. A failure shows the spec."""

    failed = []

    @settings(
        max_examples=count,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        derandomize=True,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.integers(0, 2**32))
    def run(seed):
        if failed and seed not in failed:  # one failure is enough
            return
        spec, text = some_spec(random := Random(seed))
        try:
            check(spec, random)
        except AssertionError as error:
            failed.append(seed)
            error.add_note(text)
            raise

    run()


class Host:
    """Drives a governor, and watches the invariants on the steps that its journal records."""

    def __init__(self, spec, supplied=("ok", "env", "who", "level", "size")):
        self.spec, self.world, self.now = spec, {}, 0
        facts = {name: lambda _, name=name: self.world[name] for name in supplied}
        self.governor = Governor(spec, facts=facts, clock=lambda: self.now)
        self.state, self.entries = initial_state(spec), 0
        self.owed = {each.name for each in spec.invariants if each.kind == "after"}
        self.broken = set(self._broken_in_state("always", "initially"))

    def send(self, name, world, approve=False, is_garbled=False):
        """Makes an event happen. A timer fires when its time has passed, and any event comes."""
        event, self.world = self.spec.events[name], world
        is_readable = "large" in world and not is_garbled
        arguments = {"amount": 500 if world["large"] else 5} if is_readable else {}
        call = Call(name.partition(".")[2], arguments)
        if waits := [row.after for row in self.spec.rows() if row.trigger == name and row.after]:
            self.now += waits[0]
        elif event.kind == "result":
            self.governor.handle(Result("done", call=call))
        elif event.kind == "call":
            if (request := self.governor.handle(call).request) and approve:
                self.governor.resolve(request.id, request.approve)
                self.governor.handle(call)
        elif event.by == "agent":
            argument = event.arg and world.get(event.arg, VALUES[event.arg][0])
            self.governor.handle(Fire(name, argument))
        else:
            self.governor.signal(name)
        self._catch_up(name if event.kind == "result" else None)
        # This event does nothing itself. It has the timers that are now due fired and journaled.
        self.governor.handle(Result(None, failed=True, call=Call("read", {})))
        self._catch_up(None)
        assert self.governor.state == self.state

    def _catch_up(self, result):
        entries = list(self.governor.journal(self.entries))
        self.entries += len(entries)
        noted = [each for entry in entries for each in entry.get("steps", ())]
        if result and result not in [each["event"] for each in noted]:  # no machine listens
            noted.append({"event": result, "facts": {}})
        for each in noted:
            self._watch(each["event"], each["facts"])

    def _watch(self, name, facts):
        result = step(self.spec, self.state, name, facts)
        taken = plain.Taken(self.spec, self.state, self.spec.events[name], None, facts, result)
        if (fault := result.refusal or result.flaw) and fault.kind in plain.FAULTS:
            self.broken.add(plain.FAULTS[fault.kind])
        for each in self.spec.invariants:
            (view,) = taken.views(each, ChainMap(facts, self.world))
            when, then = (_answer(test, view) for test in plain.compiled(self.spec, each))
            if each.kind in ("after", "between") and result.accepted:
                self.broken |= {each.name} & self.owed if when else set()
                self.owed -= {each.name} if then is not False else set()
                self.owed |= {each.name} if when and each.kind == "between" else set()
            elif taken.is_bound_by(each) and when and then is False:
                self.broken.add(each.name)
        self.state = result.state
        self.broken.update(self._broken_in_state("always"))

    def _broken_in_state(self, *kinds):
        view = View(self.state.values, NO_JOB, {})
        for each in self.spec.invariants:
            if each.kind in kinds and not plain.compiled(self.spec, each)[1](view):
                yield each.name


def _answer(test, view):
    """None if it depends on a fact that nobody has."""
    try:
        return bool(test(view))
    except KeyError:
        return None


def no_run_breaks_what_was_proved(spec, random, report):
    assert report.complete
    left_to_arguments = {event.arg for event in spec.events.values() if random.random() < 0.7}
    host = Host(spec, VALUES.keys() - {"large", *left_to_arguments})
    for _ in range(60):
        world = {name: random.choice(values) for name, values in VALUES.items()}
        host.send(
            random.choice(list(spec.events)), world, random.random() < 0.7, random.random() < 0.15
        )
    unforeseen = host.broken - {each.invariant for each in report.violations}
    assert not unforeseen, "a run broke what was proved"


def each_counterexample_can_be_played(spec, report):
    # The checker knows no durations, so with two timers a trace may take them in the wrong order.
    timers = {row.trigger for row in spec.rows() if row.after}
    for violation in report.violations:
        trace, host = violation.trace, Host(spec)
        if len(timers) > 1 and timers & {each.event for each in trace}:
            continue
        for each in trace:
            host.send(each.event, dict(each.facts), each.facts.get("approved.boss", False))
            assert each.result.first or host.state == each.state, violation.explain("spec")
        # A timer that is refused leaves no mark in the journal, and a walk cannot refute can_reach.
        is_seen = not trace or trace[-1].result.accepted or trace[-1].event not in timers
        if is_seen and violation.kind != "can_reach" and not _is_open_ended(trace):
            assert violation.invariant in host.broken, violation.explain("spec")


def _is_open_ended(trace):
    """Whether it rests on what a missing fact could be, or on what follows a `first`."""
    return any(each.missing or each.result.first for each in trace)


def agrees_with_the_governor(spec, random):
    report = verify(spec)
    no_run_breaks_what_was_proved(spec, random, report)
    each_counterexample_can_be_played(spec, report)


@pytest.mark.parametrize("count", [12, pytest.param(150, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_the_checker_and_the_governor_agree(count):
    for_specs(count, agrees_with_the_governor)


def proofs_hold(spec, random):
    no_run_breaks_what_was_proved(spec, random, verify(spec))


@pytest.mark.slow
def test_it_finds_a_governor_that_reads_a_missing_argument_as_none(monkeypatch):
    def lenient(facts, name, fetch=Facts.__missing__):
        try:
            return fetch(facts, name)
        except KeyError:
            if name == "large":
                raise
            return facts.setdefault(name, None)

    monkeypatch.setattr(Facts, "__missing__", lenient)
    with pytest.raises(AssertionError, match="a run broke what was proved"):
        for_specs(1000, proofs_hold)


@pytest.mark.slow
def test_it_finds_a_checker_that_always_has_two_names(monkeypatch):
    monkeypatch.setattr("seedfsm.check.bounds._enough", lambda *_: 2)
    with pytest.raises(AssertionError, match="a run broke what was proved"):
        for_specs(1000, proofs_hold)


def lengths(report):
    return {each.invariant: len(each.trace) for each in report.violations}


def agrees_with_plain_searches(spec, _):
    sliced, whole = verify(spec), verify(spec, reduce=False)
    assert (lengths(sliced), sliced.warnings) == (lengths(whole), whole.warnings)
    if whole.states > 100:
        return
    # The plain checker lets a way out count on any result or timer, and follows no `first`.
    is_lucky = "call.other" in spec.events or any(row.after for row in spec.rows())
    has_first = any(each.first for each in spec.interlocks)
    kinds = ["can_reach"] * is_lucky + ["never_refused"] * has_first
    stricter = {each.name for each in spec.invariants if each.kind in kinds}
    one_more = [*whole.bounds.names()["name"], "another"]
    states, shortest = plain.check(spec, Bounds())
    assert states == whole.states
    assert shortest.keys() <= lengths(whole).keys()
    assert {name for name, _ in shortest.items() ^ lengths(whole).items()} <= stricter
    if "names" in whole.bounds.counts and states < 30:
        assert plain.check(spec, Bounds(), {"name": one_more})[1] == shortest


@pytest.mark.parametrize("count", [12, pytest.param(100, marks=pytest.mark.slow)])
def test_cones_and_symmetry_change_no_verdict_trace_or_warning(count, monkeypatch):
    monkeypatch.setattr("seedfsm.check.searches._FEW_BITS", 0)  # these specs are all small
    for_specs(count, agrees_with_plain_searches)
