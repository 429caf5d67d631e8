"""Every payload captured from Claude Code: the event it is, and what the hook does with it."""

import json
from pathlib import Path

import pytest

from seedfsm.harnesses.claude_code import HARNESS
from tests.repo import BODY

FOLDER = Path(__file__).parents[1] / "payloads/claude-code"
NAMES = sorted(path.stem for path in FOLDER.glob("*.json"))
ANSWERS = [name for name in NAMES if name.startswith("PostToolUse.AskUserQuestion")]

# The longest prefix of a payload's name decides.
EVENTS = {
    **dict.fromkeys(
        [
            "CwdChanged",
            "FileChanged",
            "Notification",
            "PermissionRequest",
            "PostCompact",
            "PreCompact",
            "PostToolBatch",
            "Subagent",
        ],
        "NoneType",
    ),
    **dict.fromkeys(["PreToolUse.Write", "PreToolUse.Edit", "PreToolUse.NotebookEdit"], "Write"),
    **dict.fromkeys(["PreToolUse.Bash", "PreToolUse.Monitor", "PreSkillShellCommand"], "Run"),
    "PreToolUse": "Call",
    "PreToolUse.Read": "Read",
    "PreToolUse.AskUserQuestion": "Ask",
    "PostToolUse": "Done",
    "PostToolUse.mcp": "Result",
    "Interrupt": "Done",
    "PostToolUse.AskUserQuestion": "Answer",
    "ConfigChange": "DropHooks",
    "SessionStart": "SessionStart",
    "SessionEnd": "SessionEnd",
    "Stop": "Stop",
    "UserPromptSubmit": "Prompt",
}
REFUSED_IN_IDLE = (
    "PreToolUse.Write",
    "PreToolUse.Edit",
    "PreToolUse.NotebookEdit",
    "PreToolUse.Bash.background",
    "PreToolUse.Monitor",
    "PreToolUse.AskUserQuestion",
    "PreSkillShellCommand",
)
SUBMITTED_APPROVALS = {
    "PostToolUse.AskUserQuestion" + suffix for suffix in ("", ".sdk", ".answered-by-hook")
}


def captured(name, repo):
    return (FOLDER / f"{name}.json").read_text().replace("/home/dev/project", str(repo.root))


@pytest.mark.parametrize("name", NAMES)
def test_payload(repo, name):
    payload = json.loads(captured(name, repo))
    expected = EVENTS[max((prefix for prefix in EVENTS if name.startswith(prefix)), key=len)]
    event = HARNESS.event(payload)
    assert type(event).__name__ == expected
    assert event is None or event.subagent == name.endswith(".subagent")

    reply = repo.send(payload)
    assert "could not judge" not in str(reply.raw)
    assert reply.denied == name.startswith(REFUSED_IN_IDLE)
    assert ("Next moves" in reply.context) == (expected in ("SessionStart", "Prompt"))
    status = repo.status
    assert (status["phase"], status["lock"]) == ("idle", None)
    assert [job["name"] for job in status["jobs"]] == ["Add a module"] * (
        name == "UserPromptSubmit"
    )


@pytest.mark.parametrize("name", ANSWERS)
def test_only_a_submitted_approval_of_an_admitted_question_grants(repo, name):
    text = "[PLUGIN-LOCK] a" + BODY
    raw = captured(name, repo).replace(
        r"[PLUGIN-LOCK] demo\nMay I edit the demo plugin?", json.dumps(text)[1:-1]
    )
    payload = json.loads(raw.replace('"Approve', '"Unlock plugin'))
    agent = repo.other(payload["session_id"])
    agent.approve("[GMODE]")
    agent.send(payload)
    assert repo.status["lock"] is None

    assert not agent.ask(text, payload["tool_use_id"]).denied
    agent.send(payload)
    assert (repo.status["lock"] is not None) == (name in SUBMITTED_APPROVALS)
    repo.fire("close_lock")
    agent.send(payload)
    assert repo.status["lock"] is None
