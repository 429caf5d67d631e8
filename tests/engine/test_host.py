"""What the host supplies and fires: facts, signals, questions and coroutines."""

import asyncio
import json
import subprocess
import sys
import threading
import traceback

import pytest

from seedfsm import Call, Fire, Governor, InputError, Prompt, Signal, Write
from seedfsm.engine import coroutines, decide
from seedfsm.engine.replay import export
from seedfsm.engine.requests import MAX_WAITING
from tests.engine.desk import DESK, desk, findings, refund
from tests.repo import BODY
from tests.spec.files import load

SHIP = """
[facts]
env   = ["staging", "prod"]
green = "bool"
[effects]
upload = "work"
[triggers.agent]
plan   = { arg = "env" }
deploy = {}
ship   = {}
[triggers.operator]
cancel = {}
[triggers.system]
built    = {}
uploaded = {}
[machines.release]
states = ["new", "planned", "ready", "uploading", "live"]
work.uploading = "upload"
on.plan     = { from = "new", to = "planned" }
on.deploy   = { from = "planned", to = "live", if = "env != 'prod'" }
on.built    = { from = "new", to = "ready", if = "green" }
on.ship     = { from = "ready", to = "uploading", if = "green" }
on.uploaded = { from = "uploading", to = "live" }
on.cancel   = { from = "uploading", to = "new" }
"""


def test_a_fact_that_nobody_supplied_is_a_refusal_that_names_it():
    governor = Governor(load(SHIP))
    assert governor.handle(Fire("plan", "prod"))
    verdict = governor.handle(Fire("deploy"))
    assert verdict.cause == "env" and "The fact env is not known" in verdict.reason
    assert findings(governor) == []


def test_a_signal_brings_its_facts():
    governor = Governor(load(SHIP))
    assert governor.signal("built").cause == governor.signal("built", green=False).cause == "green"
    assert governor.handle(Fire("built")).cause == "not_the_agents"
    assert governor.signal("built", green=True) and findings(governor) == []
    assert "fire_built" not in [tool.__name__ for tool in governor.agent_tools(to_operator=print)]


@pytest.mark.parametrize(
    ("trigger", "facts", "message"),
    [
        ("deploy", {}, "unknown system or operator trigger"),
        ("built", {"gren": True}, "the nearest is 'green'"),
        ("built", {"green": 1}, "must be True or False"),
        ("built", {"env": None}, "must be 'staging' or 'prod'"),
    ],
)
def test_a_wrong_signal_is_an_error(trigger, facts, message):
    with pytest.raises(InputError, match=message):
        Governor(load(SHIP)).signal(trigger, **facts)


def test_the_hosts_functions_are_not_called_for_other_moves():
    asked = []
    governor = Governor(load(SHIP), facts={"green": lambda _: asked.append(1) or True})
    assert governor.signal("built") and len(asked) == 1
    assert "call `fire_ship`" in governor.briefing() and governor.status()["moves"]
    assert not governor.handle(Fire("deploy")) and len(asked) == 1


def test_work_that_was_given_up_ends_nothing():
    started, go, verdicts = threading.Event(), threading.Event(), []

    def upload(context):
        started.set(), go.wait(10), verdicts.append(context.is_wanted())
        return "uploaded"

    governor = Governor(load(SHIP), facts={"green": lambda _: True}, work={"upload": upload})
    governor.signal("built")
    (worker := threading.Thread(target=governor.handle, args=[Fire("ship")])).start()
    assert started.wait(10) and governor.signal("cancel")
    go.set(), worker.join()
    assert verdicts == [False] and governor.state["release"] == "new"


def test_a_prompt_never_waits_for_work_and_another_event_resumes_it():
    runs = []

    def upload(_):
        runs.append(1)
        return "uploaded" if len(runs) > 1 else 1 / 0

    governor = Governor(load(SHIP), facts={"green": lambda _: True}, work={"upload": upload})
    governor.signal("built")
    assert governor.handle(Fire("ship")).cause == "upload"
    assert governor.handle(Prompt("Hello")) and len(runs) == 1
    assert governor.handle(Call("any", {})) and governor.state["release"] == "live"


def test_coroutines_run_on_the_callers_loop_and_conversations_do_not_queue():
    async def main():
        loop, together = asyncio.get_running_loop(), asyncio.Barrier(40)

        async def green(_):
            assert asyncio.get_running_loop() is loop
            await asyncio.wait_for(together.wait(), 20)
            return True

        async def upload(_):
            await asyncio.sleep(0)
            return "uploaded"

        spec = load(SHIP)
        each = [Governor(spec, facts={"green": green}, work={"upload": upload}) for _ in range(40)]
        assert all(governor.signal("built", green=True) for governor in each)
        assert all(await asyncio.gather(*(governor.ahandle(Fire("ship")) for governor in each)))
        return {governor.state["release"] for governor in each}

    assert asyncio.run(main()) == {"live"}


def test_a_coroutine_under_handle_is_an_error_that_stores_nothing():
    async def green(_):
        return True

    governor = Governor(load(SHIP), facts={"green": green})
    with pytest.raises(InputError, match="use `ahandle`"):
        governor.signal("built")
    assert governor.store.read().length == 0


def test_a_program_asks_by_name():
    governor = Governor("seed")
    for question in [("enter_gmode", None, "To mend a hook."), ("unlock_plugin", "a")]:
        request = governor.ask(*question).request
        assert governor.resolve(request.id, request.approve)
    assert governor.state["lock.plugin"] == "a"
    assert governor.request("[TEST-LOCK] tests/test-a.sh\nShort.").cause == "too_short"
    with pytest.raises(InputError, match="the nearest is 'enter_gmode'"):
        governor.ask("gmode")


def test_a_request_with_no_prefix_is_refused():
    verdict = Governor("seed").request("[TYPO]" + BODY)
    assert verdict.cause == "no_prefix" and "[GMODE]" in verdict.reason


def test_no_request_is_dropped_in_silence():
    governor = Governor("seed")
    verdicts = [governor.request(f"[GMODE]{BODY}{n}") for n in range(MAX_WAITING + 1)]
    oldest = verdicts[0].request.id
    assert not any(verdict.to_operator for verdict in verdicts[:-1])
    assert f"request {oldest} " in verdicts[-1].to_operator
    assert [e["subject"] for e in governor.journal() if e["event"] == "lapse"] == [oldest]


def test_finished_jobs_leave_the_state_and_unfinished_ones_stay():
    governor = Governor("gate")
    assert governor.handle(Prompt("Parked")) and governor.handle(Fire("park_job"))
    for number in range(150):
        governor.handle(Prompt(f"Job {number}"))
        request = governor.ask("complete_job").request
        assert governor.resolve(request.id, request.approve)
    archived = [id_ for e in governor.journal() for id_ in e.get("evidence", {}).get("jobs", ())]
    assert sorted(map(int, [*archived, *governor.state.jobs])) == list(range(1, 152))
    assert len(governor.state.jobs) <= 42 and governor.handle(Fire("focus_job", "1"))
    assert findings(governor) == []


def test_no_word_of_a_prompt_is_exported():
    governor = Governor("seed")
    governor.handle(Prompt("use token swordfish"))
    later = Governor("gate", governor.store)
    later.handle(Write("a.txt"))
    exported = export(later.store)
    assert "swordfish" in later.briefing() and findings(later) == []
    assert "swordfish" not in json.dumps(exported | {"entries": list(exported["entries"])})


def test_a_spec_that_lacks_the_stored_state_changes_nothing():
    governor = desk()
    stored = governor.store.read()
    with pytest.raises(InputError, match="auth is in 'known'"):
        Governor(load(DESK.replace("known", "named")), governor.store).handle(refund(1))
    assert governor.store.read() == stored


@pytest.mark.parametrize("event", [refund(1), Fire("advance"), Write("a")], ids=repr)
def test_step_is_six_frames_from_handle(event, monkeypatch):
    governor, depths, real = desk() if type(event) is Call else Governor("seed"), [], decide.step

    def counting(*arguments):
        names = [frame.name for frame in traceback.extract_stack()]
        depths.append(len(names) - names.index("handle"))
        return real(*arguments)

    monkeypatch.setattr(decide, "step", counting)
    governor.handle(event)
    assert depths and max(depths) <= 6


def test_a_spec_about_refunds_knows_nothing_of_coding(tmp_path):
    (tmp_path / "spec.toml").write_text(DESK)
    code = """
import sys
from seedfsm import Call, Governor, verify
from seedfsm.render import diagram, table
governor = Governor("spec.toml")
spec = governor.spec
print(governor.handle(Call("refund", {})).reason, governor.status(), list(governor.journal()))
print(verify(spec), diagram(spec), table(spec))
assert not [m for m in sys.modules if m.startswith(("seedfsm.coding", "dulwich", "tree_s", "wcm"))]
"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    said = done.stdout.lower().replace("interlock", "").replace("block", "")
    assert not [word for word in ("plugin", "lock", "breach") if word in said]


def test_a_blocking_call_on_the_loop_is_an_error_and_no_deadlock(monkeypatch):
    monkeypatch.setattr(coroutines, "_PATIENCE", 0.1)

    async def main():
        started = asyncio.Event()

        async def green(_):
            started.set()
            await asyncio.sleep(0.01)
            return True

        governor = Governor(load(SHIP), facts={"green": green})
        slow = asyncio.create_task(governor.ahandle(Signal("built")))
        await started.wait()
        assert governor.handle(Fire("plan", "staging"))
        with pytest.raises(InputError, match="event loop is blocked"):
            await slow

    asyncio.run(main())


@pytest.mark.parametrize("key", ['about = "green"', 'cautions = { when = "green", say = "Hm." }'])
def test_a_question_that_reads_a_missing_fact_is_refused(key):
    question = f'on.go = {{ from = "new" }}\n[questions.go]\nprefix = "[GO]"\napprove = "Go"\n{key}'
    assert Governor(load(SHIP + question)).ask("go").cause == "green"
