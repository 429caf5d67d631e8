"""When seedfsm itself fails: writes and commands are refused; reading, asking and prompts go on."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from seedfsm import Write
from seedfsm.engine.governor import Governor
from seedfsm.errors import StoreError
from seedfsm.store import SQLiteStore
from tests.repo import BODY

DAMAGE = {
    "garbage": lambda store: (store / "state.db").write_bytes(b"garbage" * 1000),
    "emptied": lambda store: (store / "state.db").write_bytes(b""),
    "removed": lambda store: (store / "state.db").unlink(),
    "no store at all": shutil.rmtree,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_an_unusable_store_refuses_with_the_repair(ungoverned, damage):
    repo = ungoverned
    assert repo.cli("init").returncode == 0
    DAMAGE[damage](repo.root / ".git/seedfsm")
    for reply in (repo.may_write("../outside"), repo.may_run("ls")):
        assert "`seedfsm repair`" in reply.reason or "`seedfsm init`" in reply.reason
    assert not repo.before("Read", file_path=str(repo.root / "src/a.py")).denied
    assert not repo.ask("What now?").denied
    assert not (prompt := repo.prompt()).denied and "could not judge" in prompt.notice
    assert not repo.hook("Stop").denied


def test_a_long_wait_for_the_store_is_an_error_that_says_so(tmp_path):
    path = SQLiteStore.create(tmp_path / "state.db").path
    with (
        closing(sqlite3.connect(path)) as rival,
        pytest.raises(StoreError, match="Another process"),
    ):
        rival.execute("BEGIN IMMEDIATE")
        Governor("seed", SQLiteStore(path, wait=0.05)).handle(Write("x"))


@pytest.mark.parametrize(
    "data",
    [b"", b"[]", b"null", b'{"hook_event_name": "PreTool', b"\xff\xfe\x00", b"[" * 100_000],
    ids=range(6),
)
@pytest.mark.slow
def test_a_malformed_event_is_refused(repo, data):
    assert "could not judge" in repo.send(data).reason


@pytest.mark.parametrize(
    "given",
    [{}, {"file_path": 3}, {"file_path": ""}, {"file_path": "a\0b"}, {"file_path": "a/" * 5000}],
)
def test_a_malformed_write_is_refused(repo, given):
    assert "path" in repo.go_to("execute").before("Write", **given).reason


def test_a_malformed_stop_or_prompt_is_let_through(repo):
    for name in ("Stop", "UserPromptSubmit"):
        reply = repo.hook(name, session_id=None)
        assert not reply.denied and "could not judge" in reply.notice


@pytest.mark.slow
def test_twenty_processes_at_once_leave_one_lock_and_a_whole_journal(repo):
    repo.approve("[GMODE]")
    payloads = []
    for plugin in "ab":
        asker, text = repo.other(plugin), f"[PLUGIN-LOCK] {plugin}{BODY}"
        asker.ask(text, f"race-{plugin}")
        payloads.append(asker.answer_payload(text, "Unlock plugin", f"race-{plugin}"))
    read = {"tool_name": "Read", "tool_input": {"file_path": "src/a.py"}}
    payloads += [repo.payload("PreToolUse", tool_use_id=f"race-{n}", **read) for n in range(18)]
    before = len(repo.journal)
    command = [sys.executable, "-m", "seedfsm", "hook", "claude-code"]
    hooks = [
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        for _ in payloads
    ]
    for hook, payload in zip(hooks, payloads, strict=True):
        hook.stdin.write(json.dumps(payload).encode())
        hook.stdin.close()
    assert [hook.wait() for hook in hooks] == [0] * 20
    entries = repo.journal[before:]
    assert sorted(entry["call"] for entry in entries) == sorted(p["tool_use_id"] for p in payloads)
    assert sorted(e["verdict"] for e in entries if e["event"] == "unlock_plugin") == [
        "allowed",
        "refused",
    ]
    assert repo.status["lock"]["holder"] == repo.status["lock"]["plugin"]
