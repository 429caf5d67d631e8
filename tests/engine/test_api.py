"""The Python API, as an embedder uses it."""

import asyncio
import inspect
import json
import os
import sqlite3
import subprocess
import sys
import threading
import typing
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import seedfsm
from seedfsm import (
    Answer,
    Ask,
    Batch,
    Call,
    Done,
    Fire,
    Governor,
    InputError,
    MemoryStore,
    Prompt,
    Read,
    Run,
    SessionEnd,
    SQLiteStore,
    Stop,
    Tool,
    Write,
    init_project,
    open_project,
)
from tests.repo import BETTER, BODY, HOOK

WORK = {
    "run_tests": lambda _: "tests_passed",
    "commit_and_seal_tested_tree": lambda _: "sealed",
    "save_and_revert": lambda _: "reverted",
}
RELEASES = """
[facts]
office_hours = "bool"
stage        = ["staging", "production"]
[effects]
announce = "action"
upload   = "work"
[triggers.agent]
release = { arg = "stage", description = "ship it" }
[triggers.system]
uploaded = {}
[machines.release]
states = ["ready", "uploading", "live"]
work   = { uploading = "upload" }
[machines.release.on]
release  = { from = "ready", to = "uploading", if = "office_hours" }
uploaded = { from = "uploading", to = "live", do = "announce" }
"""


def approve(governor, opening):
    request = governor.request(opening + BODY).request
    return governor.resolve(request.id, request.approve)


def unlocked(governor):
    assert approve(governor, "[GMODE]") and approve(governor, "[PLUGIN-LOCK] a")
    return governor


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def releases(tmp_path):
    (tmp_path / "releases.toml").write_text(RELEASES)
    return tmp_path / "releases.toml"


def test_every_public_name_loads():
    assert all(getattr(seedfsm, name).__name__ == name for name in seedfsm.__all__)


def test_it_decides_without_git_a_disk_or_a_word(tmp_path):
    code = f"""
import os, sys
from seedfsm import *
from seedfsm.coding import shell
from seedfsm.core import hierarchy
from wcmatch import glob

governor = Governor(work={{"run_tests": lambda _: "tests_failed",
    "save_and_revert": lambda _: "reverted", "commit_and_seal_tested_tree": lambda _: "sealed"}})

touched = []
def watch(event, arguments):
    if event in ("open", "subprocess.Popen", "os.listdir", "os.scandir", "sqlite3.connect"):
        touched.append((event, arguments))
sys.addaudithook(watch)
os.getcwd = sys.stdin = None

assert not governor.handle(Write({HOOK!r}))
for question in "[GMODE]", "[PLUGIN-LOCK] a":
    request = governor.request(question + {BODY!r}).request
    assert governor.resolve(request.id, request.approve)
assert governor.handle(Run("echo > {HOOK}"))
assert "reverted" in governor.handle(Write("src/a.py")).to_operator
assert not touched, touched
"""
    assert python(code, cwd=tmp_path, env={"PATH": ""}) == ""


def test_a_project_is_governed_in_silence_from_anywhere(ungoverned, tmp_path, capfd, monkeypatch):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    os.rmdir(tmp_path / "gone")
    governor = unlocked(init_project(ungoverned.root))
    ungoverned.put(HOOK, BETTER)
    assert governor.handle(Fire("close_lock"))
    assert ungoverned.committed() == [HOOK]
    assert capfd.readouterr() == ("", "")


def test_what_is_imported():
    code = """
import sys
def loaded(*prefixes):
    return [name for name in sys.modules if name.startswith(prefixes)]

import seedfsm
assert loaded("seedfsm") == ["seedfsm"]
seedfsm.Governor().handle(seedfsm.Fire("advance"))
assert not loaded("dulwich", "seedfsm.cli", "seedfsm.adapters")
seedfsm.open_project, seedfsm.verify
assert not loaded("seedfsm.cli", "seedfsm.adapters")
from seedfsm import *
assert not loaded("agents", "openai", "claude_agent_sdk", "lang", "pydantic", "hypothesis")
"""
    assert python(code) == ""


@pytest.mark.slow
def test_init_project_wires_nothing_and_can_be_repeated(ungoverned):
    governor = init_project(ungoverned.root)
    assert ungoverned.git("status", "--short", "--ignored") == "?? .seedfsm/"
    approve(governor, "[GMODE]")
    assert init_project(ungoverned.root / "src", "tdd").state["phase"] == "gmode"
    assert ungoverned.init().status["breach"] == []


@pytest.mark.slow
def test_the_rules_of_an_unwired_project_can_be_changed(ungoverned):
    governor = init_project(ungoverned.root, "gate")
    approve(governor, "[GMODE]"), approve(governor, "[PLUGIN-LOCK] seedfsm")
    ungoverned.put(".seedfsm/spec.toml", ungoverned.text(".seedfsm/spec.toml") + "# A remark.\n")
    assert "change to seedfsm has landed" in governor.handle(Fire("close_lock")).to_agent


@pytest.mark.parametrize(
    ("tool", "arguments", "refused"),
    [
        (Tool(writes=("path",)), {"path": HOOK}, "write.code"),
        (Tool(writes="path"), {"path": Path(HOOK)}, "write.code"),
        (Tool(writes=("old", "new")), {"old": "/elsewhere", "new": [HOOK]}, "write.code"),
        (Tool(writes=("path",)), {"path": "/elsewhere"}, None),
        (Tool(reads=("path",)), {"path": ".claude/plugins/a/data.json"}, "read.hidden"),
        (Tool(runs="line", cwd="at"), {"line": "rm x", "at": ".claude/hooks"}, "write.code"),
        (lambda given: [Write(f"src/{given['module']}.py")], {"module": "a"}, "write.project"),
        (lambda given: Write(HOOK), {}, "write.code"),
        (lambda given: [], {}, None),
    ],
)
def test_own_tools(tool, arguments, refused):
    verdict = Governor(tools={"mine": tool}).handle(Call("mine", arguments))
    assert f"refused {refused}" in verdict.reason if refused else verdict.allowed


def test_own_facts_effects_and_work(releases):
    hours, done = [False], []
    governor = Governor(
        releases,
        facts={"office_hours": lambda _: hours[0]},
        effects={"announce": lambda context: done.append(context.state["release"])},
        work={"upload": lambda context: done.append(context.state["release"]) or "uploaded"},
    )
    assert governor.handle(Fire("release", "staging")).cause == "office_hours"
    hours[0] = True
    assert governor.check(Fire("release", "staging")) and not done
    assert governor.handle(Fire("release", "staging")) and done == ["uploading", "live"]


def test_a_lock_does_not_begin_to_close_unless_it_can_finish():
    governor = unlocked(Governor(work={"run_tests": WORK["run_tests"]}))
    with pytest.raises(InputError, match="'commit_and_seal_tested_tree', which returns 'sealed'"):
        governor.handle(Fire("close_lock"))
    assert governor.state["lock"] == "editing"

    governor = unlocked(Governor(work={"save_and_revert": WORK["save_and_revert"]}))
    assert governor.handle(Fire("discard_lock")) and governor.state["lock"] == "locked"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Governor({"extends": "seed"}), "a spec is a bundled name"),
        (lambda: Governor(root="project"), "absolute"),
        (lambda: Governor(work={"run_test": print}), "the nearest is 'run_tests'"),
        (lambda: Governor(effects={"run_tests": print}), "in `effects`: unknown name"),
        (lambda: Governor(facts={"drift": 3}), "'drift' must be a function"),
        (lambda: Governor(tools={"mine": {"writes": "path"}}), "'mine' must be a Tool or"),
        (lambda: Governor(snapshot="{}"), "a snapshot is the dict"),
        (lambda: Governor().handle("advance"), "not an event"),
        (lambda: Governor().handle(Fire("advanse")), "the nearest is 'advance'"),
        (lambda: Governor(tools={"t": Tool(writes="a")}).handle(Call("t", {})), "'a' of t"),
        (
            lambda: Governor(tools={"t": Tool(writes="a")}).handle(Call("t", "{}")),
            "arguments of Call",
        ),
        (lambda: Governor(tools={"t": lambda _: [HOOK]}).handle(Call("t", {})), "must give Write"),
        (lambda: Governor(tools={"t": lambda _: None}).handle(Call("t", {})), "must give Write"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()


def test_paths_may_be_path_objects():
    assert "write.code" in Governor(root=Path("/r/")).check(Write(Path("/r") / HOOK)).reason


def test_agent_tools_are_typed_and_documented(releases):
    [release] = Governor(releases).agent_tools(to_operator=print)
    assert release.__name__ == "fire_release" and "ship it" in release.__doc__
    assert list(inspect.signature(release).parameters) == ["stage"]
    hints = typing.get_type_hints(release)
    assert hints == {"stage": typing.Literal["staging", "production"], "return": str}


def test_agent_tools_move_and_ask_but_never_approve():
    governor, notices = Governor(work=WORK), []
    tools = {each.__name__: each for each in governor.agent_tools("s1", to_operator=notices.append)}
    triggers = governor.spec.document.triggers.agent
    assert tools.keys() == {"ask_operator", *(f"fire_{name}" for name in triggers)}
    assert "`[PLUGIN-LOCK] <plugin>` (100+ words)" in tools["ask_operator"].__doc__

    assert "A cycle needs a job" in tools["fire_advance"]()
    for opening in ("[GMODE]", "[PLUGIN-LOCK] a"):
        before = governor.state
        assert "waits for the operator" in tools["ask_operator"](opening + BODY)
        assert governor.state == before
        [request] = governor.requests
        governor.resolve(request.id, request.approve)
    assert governor.state["lock.holder"] == "s1"
    assert "All plugins are locked" in tools["fire_discard_lock"]()
    assert "reverted" in notices[0]


def test_check_changes_nothing(repo):
    governor = unlocked(repo.governor)
    repo.put(HOOK, BETTER)
    question = "[TEST-LOCK] test-guard.sh" + BODY
    request = governor.request(question).request
    before = governor.store.read(), repo.git("status", "--short"), repo.git("rev-parse", "HEAD")
    events = [Write("src/a.py"), Read(HOOK), Run("ls"), Done(), Prompt("Go"), SessionEnd()]
    events += [Fire("close_lock"), Fire("discard_lock"), Ask(question, id="another")]
    assert all(map(governor.check, [*events, Answer("", request.approve, request.id)]))
    assert governor.check(Write("src/a.py")).first == "safe_lock"
    assert not governor.check(Stop())
    after = governor.store.read(), repo.git("status", "--short"), repo.git("rev-parse", "HEAD")
    assert after == before and repo.text(HOOK) == BETTER


def test_handle_is_harmless_to_repeat():
    runs = []
    governor = Governor(work=WORK | {"run_tests": lambda _: runs.append(1) or "tests_failed"})
    gmode, lock = "[GMODE]" + BODY, "[PLUGIN-LOCK] a" + BODY
    for event in [
        Prompt("Go", id="1"),
        Fire("advance", id="2"),
        Ask(gmode, id="3"),
        Answer(gmode, "Enter gmode", id="3"),
        Ask(lock, id="4"),
        Answer(lock, "Unlock plugin", id="4"),
        Fire("close_lock", id="5"),
        Write("src/a.py", id="6"),
    ]:
        governor.handle(event)
        once = governor.state, governor.requests, len(runs)
        governor.handle(event)
        assert (governor.state, governor.requests, len(runs)) == once, event
    assert len(runs) == 2 and governor.state["lock"] == "locked"


def test_governors_are_independent():
    spec = seedfsm.load_spec("seed")
    drifted, fresh = Governor(spec, facts={"drift": lambda _: 99}), Governor(spec)
    approve(drifted, "[GMODE]")
    assert drifted.request("[PLUGIN-LOCK] a" + BODY).cause == "history_fresh"
    assert fresh.state["phase"] == "idle"
    assert unlocked(fresh).check(Write(HOOK)) and not drifted.check(Write(HOOK))


@pytest.mark.parametrize("kind", ["memory", "sqlite", "project"])
def test_threads_lose_no_step(kind, tmp_path, request):
    governor = {
        "memory": lambda: Governor("seed", MemoryStore()),
        "sqlite": lambda: Governor("seed", SQLiteStore.create(tmp_path / "state.db")),
        "project": lambda: open_project(request.getfixturevalue("repo").root),
    }[kind]()
    governor.handle(Prompt("Go"))

    def advance(_):
        governor.check(Run("ls > out")), governor.status()
        return governor.handle(Fire("advance"))

    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(advance, range(120)))
    assert (governor.state["phase"], governor.state.job["cycle"]) == ("idle", 20)
    numbers = [entry["seq"] for entry in governor.journal()]
    assert numbers == list(range(1, len(numbers) + 1))


def test_the_event_loop_runs_while_the_tests_do():
    started, finish = threading.Event(), threading.Event()

    def run_tests(_):
        started.set()
        return "tests_passed" if finish.wait(10) else "tests_failed"

    governor = unlocked(Governor(work=WORK | {"run_tests": run_tests}))

    async def main():
        closing = asyncio.create_task(governor.ahandle(Fire("close_lock")))
        await asyncio.to_thread(started.wait, 10)
        meanwhile = await governor.ahandle(Write(HOOK))
        finish.set()
        return meanwhile, await closing

    meanwhile, closed = asyncio.run(main())
    assert meanwhile.cause == "busy" and closed


def test_a_snapshot_lives_in_the_embedders_database():
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE agents (rules TEXT)")
        database.execute("INSERT INTO agents VALUES (?)", [json.dumps(Governor().snapshot())])

        def visit(act):
            [saved] = database.execute("SELECT rules FROM agents").fetchone()
            governor = Governor(snapshot=json.loads(saved))
            result = act(governor)
            database.execute("UPDATE agents SET rules = ?", [json.dumps(governor.snapshot())])
            return result

        one, other = (
            visit(lambda governor, n=n: governor.request(f"[GMODE]{BODY}{n}").request) for n in "12"
        )
        assert one.id != other.id
        assert visit(lambda governor: governor.resolve(other.id, other.approve))
        assert visit(lambda governor: governor.state["phase"]) == "gmode"
        assert visit(lambda governor: governor.requests) == (one,)


def test_a_snapshot_never_replaces_a_history():
    governor = unlocked(Governor())
    with pytest.raises(InputError, match="only an empty store"):
        Governor("seed", governor.store, snapshot=Governor().snapshot())
    assert governor.state["lock"] == "editing"


def test_a_list_is_a_command_only_where_it_is_declared_as_one():
    governor = Governor("seed", tools={"spawn": Tool(argv="words"), "sh": Tool(runs="line")})
    assert not governor.handle(Call("spawn", {"words": ["rm", ".claude/hooks/a b"]}))
    assert governor.handle(Call("spawn", {"words": ["grep", "a > b", ".claude/hooks/a"]}))
    with pytest.raises(InputError, match="as `argv`"):
        governor.handle(Call("sh", {"line": ["rm", ".claude/hooks/a"]}))
    with pytest.raises(InputError, match="list of words"):
        governor.handle(Call("spawn", {"words": "rm .claude/hooks/a"}))


def test_with_no_disk_the_layout_still_guards_a_parent():
    governor = Governor("gate")
    for command in ["rm -rf .claude", "rm -rf .claude/plugins", "mv .claude old", "rm -rf ."]:
        assert not governor.handle(Run(command)), command
    for command in ["rm -rf src", "ruff format .", "cp /tmp/a .", "mkdir -p .claude"]:
        assert governor.handle(Run(command)), command


@pytest.mark.parametrize(
    ("fact", "value"), [("drift", None), ("drift", "9"), ("drift", -1), ("plugin_exists", "false")]
)
def test_a_fact_of_the_wrong_type_decides_nothing(fact, value):
    governor = Governor("gate", facts={fact: lambda _: value})
    body = "\n" + "word " * 100
    request = governor.request("[GMODE]" + body).request
    assert governor.resolve(request.id, request.approve)
    with pytest.raises(InputError, match=f"the fact '{fact}' must be"):
        governor.request("[PLUGIN-LOCK] a" + body)


@pytest.mark.parametrize(
    "event",
    [
        Write(None),
        Write("a", b"text"),
        Run(["rm", "a"]),
        Prompt(None),
        Batch(["a"]),
        Batch(Write("a")),
        Ask("a", beside=None),
        Batch([Call("write", {})]),
    ],
)
def test_an_ill_typed_event_is_an_error(event):
    with pytest.raises(InputError):
        Governor("seed").handle(event)
