"""Where a client does not behave as the others do, or as its payloads suggest."""

import json
import os
import subprocess
import sys

import pytest

from seedfsm.harnesses.claude_code import HARNESS
from seedfsm.harnesses.doctor import examine
from seedfsm.harnesses.harness import harness_named
from seedfsm.harnesses.hook import respond
from tests.clients import tool
from tests.harnesses.agents import PAYLOADS, captured, edit_json, refusal, send, specific
from tests.harnesses.drivers import Claude, Gemini
from tests.repo import BETTER, CHECK, HOOK, TEST

LOCAL, DATA = ".claude/settings.local.json", ".claude/plugins/a/data.json"


@pytest.mark.parametrize("gone", [sys.executable, "/resident"])
def test_a_hook_that_cannot_start_refuses_without_the_clients_help(repo, gone):
    """Old releases of Claude Code ignore `onFailure`, and only status 2 stops their call."""
    hooks = json.loads(repo.text(LOCAL))["hooks"]

    def status(event):
        command = hooks[event][0]["hooks"][0]["command"].replace(gone, "/no/such")
        return subprocess.run(command, shell=True, input=b"", capture_output=True).returncode

    assert (status("PreToolUse"), status("UserPromptSubmit")) == (2, 1)


@pytest.mark.parametrize(("version", "is_old"), [("2.1.283", True), ("2.1.1000", False)])
def test_an_old_claude_code_is_named(repo, tmp_path, version, is_old):
    environ = os.environ | {"AI_AGENT": f"claude-code_{version.replace('.', '-')}_harness"}
    start = json.dumps(repo.payload("SessionStart")).encode()
    assert ("2.1.295 or newer" in respond(HARNESS, start, environ, str(repo.root))) == is_old
    (tmp_path / "claude").write_text(f"#!/bin/sh\necho '{version} (Claude Code)'\n")
    (tmp_path / "claude").chmod(0o700)
    checks = examine(repo.root, os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert any(check.name == "version" for check in checks) == is_old


@pytest.mark.slow
def test_a_suite_that_outlasts_claudes_session_is_finished_by_the_next_event(ungoverned, tmp_path):
    ungoverned.put(TEST, f"mkdir {tmp_path}/ran && sleep 600\n{CHECK}")
    ungoverned.commit("Slow the first run down")
    repo = ungoverned.init()
    # Three seconds stand in for the client's sixty.
    ending = lambda file: file["hooks"]["SessionEnd"][0]["hooks"][0]  # noqa: E731
    edit_json(repo.root / LOCAL, lambda file: ending(file).update(timeout=3))
    repo.cli("accept")

    def script():
        yield Claude.shell("ls")
        repo.other(repo.journal[-1]["session"]).unlock()
        yield from Claude.edit(repo, HOOK, BETTER)

    Claude.run(repo, script, sandbox=False)
    assert repo.status["lock"]["state"] == "by_force"
    repo.may_run("ls")
    assert repo.status["lock"] is None and repo.committed() == [HOOK]


@pytest.mark.parametrize("scheduler", ["CronCreate", "ScheduleWakeup"])
def test_a_scheduled_prompt_is_not_the_operators(repo, scheduler):
    assert not repo.before(scheduler, prompt="Rework the hooks").denied
    assert "Phase idle" in repo.other("s2").prompt("Rework the hooks\n").context
    repo.hook("UserPromptSubmit", prompt="Carry on", source="loop_wakeup")
    assert repo.status["jobs"] == []
    repo.prompt("Typed")
    assert [job["name"] for job in repo.status["jobs"]] == ["Typed"]


def test_powershell_is_not_read_as_bash(repo):
    given = {"command": "Set-Content src/app.py 'x'"}
    assert "inline_code" in repo.go_to("observe").before("PowerShell", **given).reason
    assert not repo.go_to("execute").before("PowerShell", **given).denied


def test_claudes_grep_is_a_read(repo):
    assert "read.hidden" in repo.before("Grep", pattern="x", path=str(repo.root / DATA)).reason
    assert not repo.before("Grep", pattern="x").denied


@pytest.mark.parametrize(
    ("harness", "name", "changes", "fields"),
    [
        ("claude-code", "PostToolUse.Bash.background", {}, {"background": True}),
        ("claude-code", "PostToolUse.Bash", {}, {"background": False}),
        ("claude-code", "Interrupt", {}, {"interrupted": True}),
        ("claude-code", "Stop", {}, {"background": False}),
        ("claude-code", "Stop", {"background_tasks": [{"id": "b"}]}, {"background": True}),
        ("codex", "stop", {}, {"background": None}),
        (
            "gemini",
            "after_shell",
            {"tool_input": {"command": "x", "is_background": True}},
            {"background": True},
        ),
    ],
)
def test_what_goes_on_after_a_call_or_a_turn(harness, name, changes, fields):
    payload = json.loads((PAYLOADS / harness / f"{name}.json").read_text()) | changes
    event = harness_named(harness).event(payload)
    assert {key: getattr(event, key) for key in fields} == fields


def gemini(repo, name, tool_name, **given):
    payload = captured(repo, "gemini", name, tool_name=tool_name, tool_input=given)
    return send(repo, "gemini", payload)


def test_geminis_plan_goes_to_its_plans_directory(gemini_repo, tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_PLANS_DIR", plans := str(tmp_path / "plans"))

    def write():
        return gemini(gemini_repo, "before_shell", "write_file", file_path="plan.md", content="x")

    assert plans in refusal(write())
    gemini(gemini_repo, "after_shell", "enter_plan_mode")
    assert specific(write())["tool_input"]["file_path"] == f"{plans}/plan.md"
    gemini(gemini_repo, "after_shell", "exit_plan_mode")
    assert refusal(write())


@pytest.mark.parametrize(
    "given",
    [{"dir_path": DATA}, {"dir_path": ".claude/plugins/a", "include_pattern": "**/data.json"}],
)
def test_geminis_search_of_hidden_state_is_refused(gemini_repo, given):
    assert "read.hidden" in refusal(gemini(gemini_repo, "before_shell", "grep_search", **given))


@pytest.mark.slow
def test_the_real_gemini_in_plan_mode(gemini_repo):
    gemini_repo.put(DATA, '{"secret": 12345}')

    def script():
        yield tool("enter_plan_mode", reason="To plan.")
        assert "/plans/plan.md" in (yield Gemini.write("plan.md", "The plan.")).text
        found = yield tool("grep_search", pattern="secret")
        assert "read.hidden" in found.text and "12345" not in found.text
        assert "src/a.py" in (yield tool("grep_search", pattern="x = 1")).text

    Gemini.run(gemini_repo, script, sandbox=False)
    assert not (gemini_repo.root / "plan.md").exists()
