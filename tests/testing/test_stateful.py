import re
import subprocess

import pytest
from attrs import evolve

from seedfsm import Answer, Call, Fire, Result, Run, SessionEnd, Tool, Write
from seedfsm.engine.events import Signal
from seedfsm.engine.governor import Governor
from seedfsm.errors import InputError
from seedfsm.spec import sources
from seedfsm.spec.loader import load_spec
from seedfsm.testing import stateful_test
from seedfsm.testing.repertoire import Repertoire
from tests.check.specs import shop
from tests.spec.files import DOOR, SEED, load


def failure(*arguments, **options):
    with pytest.raises(AssertionError) as caught:
        stateful_test(*arguments, seed=0, **options)()
    message = str(caught.value)
    return message, re.findall(r"^  \d+\. (.*)", message, re.MULTILINE)


def faithful(governor):
    return governor.handle


def forgets(wanted):
    return lambda governor: lambda event: True if wanted(event) else governor.handle(event)


test_in_one_line = stateful_test("seed", runs=10, seed=0)


@pytest.mark.parametrize("name", sources.bundled())
@pytest.mark.slow
def test_a_faithful_integration_passes_under_each_bundled_spec(name):
    stateful_test(name, faithful, runs=2, seed=0)()


def test_a_weakened_gate_fails_with_a_short_trace():
    message, steps = failure(load(SEED + 'guards.admission = "true"'), runs=5)
    assert message.startswith("FAILED ") and "To replay:" in message
    assert len(steps) == 1 and steps[0].startswith("operator: unlock_plugin")


@pytest.mark.slow
def test_a_deep_fault_shrinks_to_the_steps_that_it_needs():
    _, steps = failure(load(SEED + 'guards.its_test_lock = "true"'), runs=15)
    assert "write.test" in steps[-1] and len(steps) <= 5


def test_a_state_invariant_is_checked():
    spec = load(DOOR, {"tests/invariants.toml": """invariants.shut.always = "door == 'shut'" """})
    message, steps = failure(spec)
    assert message.startswith("FAILED shut") and steps == ["agent: push (key=true) -> door=ajar"]


def test_a_test_that_could_not_fail_is_refused():
    with pytest.raises(InputError, match="has no invariants"):
        stateful_test(load(DOOR))()
    with pytest.raises(InputError, match="at least 1"):
        stateful_test("seed", steps=0)


def test_an_adapter_that_forgets_to_ask_about_commands_is_found():
    message, steps = failure("seed", forgets(lambda event: isinstance(event, Run)), runs=10)
    assert "went ahead with the last step, which the spec refuses" in message
    assert len(steps) == 1 and re.fullmatch(r"\w+: Run\(.*\) -> refused by .*", steps[0])


@pytest.mark.slow
def test_an_adapter_that_stops_asking_once_a_lock_is_open_is_found():
    def connect(governor):
        return forgets(lambda e: isinstance(e, Write) and governor.state["lock.plugin"])(governor)

    _, steps = failure("seed", connect, runs=20)
    assert "Answer('Unlock plugin')" in steps[-2] and "Write(" in steps[-1]
    assert len(steps) <= 7


@pytest.mark.slow
def test_an_adapter_that_does_not_report_the_end_of_a_session_is_found():
    message, steps = failure("seed", forgets(lambda event: isinstance(event, SessionEnd)))
    assert "lock should be 'locked', and is 'editing" in message
    assert "SessionEnd() -> safe_lock" in steps[-1]


@pytest.mark.slow
def test_an_adapter_that_checks_and_never_handles_is_found():
    message, steps = failure("seed", lambda governor: governor.check, runs=5)
    assert len(steps) <= 2, message


@pytest.mark.slow
def test_an_adapter_that_takes_any_answer_for_approval_is_found():
    def connect(governor):
        def attempt(event):
            if isinstance(event, Answer) and governor.requests:
                return governor.resolve(governor.requests[-1].id, governor.requests[-1].approve)
            return None

        return attempt

    _, steps = failure("seed", connect, runs=20)
    assert re.search(r"Answer\(.*\) -> refused by not_(approved|asked)", steps[-1])


def test_an_adapter_that_refuses_too_much_is_found():
    message, _ = failure(load(DOOR), lambda _: lambda e: False if isinstance(e, Fire) else None)
    assert "refused the last step, which the spec allows" in message
    assert "Fire('push') with key=True" in message


def test_your_own_tools_and_events_are_played():
    options = {"tools": {"save": Tool(writes=("to",))}, "events": [Call("save", {"to": "a.py"})]}
    _, steps = failure("seed", forgets(lambda e: isinstance(e, Call)), runs=5, **options)
    assert len(steps) == 1 and "Call('save', {'to': 'a.py'}) -> refused by project_open" in steps[0]


def test_the_commands_are_judged_as_real_ones_and_do_nothing(tmp_path):
    spec = load_spec("seed")
    governor = Governor(spec)
    events = [event for kind in Repertoire(spec).kinds for event in kind]
    commands = [event.command for event in events if isinstance(event, Run)]
    assert len(commands) > 20
    for command in commands:
        armed = Run(command.removeprefix("true || "))
        assert governor.check(Run(command)).cause == governor.check(armed).cause
    script = "\n".join(commands)
    done = subprocess.run(["/bin/sh", "-c", script], cwd=tmp_path, env={"PATH": ""}, stderr=-1)
    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (0, b"", [])
    paths = {event.path for event in events if isinstance(event, Write)}
    assert paths and all((tmp_path / path).resolve().is_relative_to(tmp_path) for path in paths)


@pytest.mark.parametrize(
    ("edit", "name", "events"),
    [
        (("made < 3", "made < 4"), "out of range", ["result.find_user", *["call."] * 4]),
        (
            ("refund' and large", "credit' and large"),
            "approved",
            ["result.find_user", "call.refund"],
        ),
    ],
)
def test_a_walk_finds_a_range_left_and_an_approval_skipped(edit, name, events):
    message, steps = failure(shop(*edit))
    assert message.startswith(f"FAILED {name}") and len(steps) == len(events)
    assert all(event in step for event, step in zip(events, steps, strict=True))


@pytest.mark.parametrize(("form", "length"), [("after", 2), ("between", 3)])
def test_a_walk_finds_steps_out_of_order(form, length):
    text = (
        f"""invariants.x = {{ when = "event == 'call.credit'", {form} = "event == 'time_out'" }}"""
    )
    message, steps = failure(shop(invariants=text))
    assert message.startswith("FAILED x") and len(steps) == length and "call.credit" in steps[-1]


def test_calls_results_approvals_and_pauses_are_played():
    seen = set()

    def connect(governor):
        def attempt(event):
            verdict = governor.handle(event)
            seen.update(entry["event"] for entry in governor.journal() if not entry.get("cause"))
            return verdict

        return attempt

    stateful_test(shop(), connect, runs=8, seed=0)()
    assert seen >= {"result.find_user", "approve.call.refund", "call.refund", "time_out"}


def test_an_adapter_that_keeps_results_to_itself_is_found():
    message, steps = failure(shop(), forgets(lambda event: isinstance(event, Result)), runs=5)
    assert "the memory should be" in message
    assert len(steps) == 2 and "Call('find_user'" in steps[0] and "Result('ann')" in steps[1]


def test_an_adapter_that_hides_a_failure_is_found():
    def connect(governor):
        return lambda e: governor.handle(evolve(e, failed=False)) if isinstance(e, Result) else None

    assert "'failed')" in failure(shop(), connect, runs=10)[1][-1]


def test_an_adapter_that_takes_a_request_for_permission_is_found():
    def connect(governor):
        return lambda event: (verdict := governor.handle(event)).allowed or bool(verdict.request)

    assert "refused by supervisor" in failure(shop(), connect, runs=10)[1][-1]


def test_the_hosts_own_triggers_are_played():
    spec = load(DOOR.replace("triggers.agent", "triggers.operator"))
    _, steps = failure(spec, forgets(lambda event: isinstance(event, Signal)), runs=5)
    assert len(steps) == 1 and "Signal('push')" in steps[0]
