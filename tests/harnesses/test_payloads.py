"""Every payload captured from the real programs, and what must come of it."""

import json

import pytest

from seedfsm.harnesses.harness import harness_named
from tests.harnesses.agents import PAYLOADS, captured, refusal, send, specific, wire
from tests.repo import Repo

# The event that each means, and the write that is refused in phase idle, if any.
EXPECTED = {
    "codex": {
        "interrupt": "Done",
        "permission_request": None,
        "post_patch_add": "Done",
        "post_patch_multi_move_delete": "Done",
        "post_question_approve": "Answer",
        "post_question_approve_with_note": "Answer",
        "post_question_async": "Done",
        "post_shell": "Done",
        "post_shell_exit3": "Done",
        "pre_patch_add": "Batch write.project src/new.py",
        "pre_patch_indented_header": "Batch write.project indented.txt",
        "pre_patch_multi_move_delete": "Batch write.project src/a.py",
        "pre_question": "Ask unlock_plugin demo",
        "pre_question_async": "Ask unlock_plugin demo",
        "pre_shell": "Run",
        "pre_shell_cd_patch_inner": "Batch write.project src/cd.txt",
        "pre_shell_cd_patch_outer": "Run write.project src/cd.txt",
        "pre_shell_code_mode": "Run",
        "pre_shell_subagent": "Run",
        "pre_shell_workdir_src": "Run write.project src/wd.txt",
        "pre_spawn_agent": "Call",
        "session_end": "SessionEnd",
        "session_start": "SessionStart",
        "stop": "Stop",
        "stop_active": "Stop",
        "subagent_start": None,
        "subagent_stop": None,
        "user_prompt": "Prompt",
        "user_prompt_async_answer": "Prompt",
        "user_prompt_typed_approval": "Prompt",
    },
    "gemini": {
        "after_agent": "Stop",
        "after_ask_user_approve": "Answer",
        "after_ask_user_free_text": "Answer",
        "after_read_file_error": "Done",
        "after_replace": "Done",
        "after_replace_bare_name": "Done",
        "after_shell": "Done",
        "after_shell_exit3": "Done",
        "after_write_file": "Done",
        "after_write_file_at_prefix": "Done",
        "before_agent_from_stop_reason": "Prompt",
        "before_agent_headless_with_context": "Prompt",
        "before_agent_typed_approval": "Prompt",
        "before_ask_user": "Ask unlock_plugin demo",
        "before_invoke_agent": "Call",
        "before_read_file": "Read",
        "before_replace": "Write write.project src/a.py",
        "before_replace_bare_name": "Write write.project src/b.py",
        "before_shell": "Run",
        "before_shell_dir_path": "Run write.project src/wd.txt",
        "before_shell_subagent": "Run",
        "before_write_file": "Write write.project src/new.py",
        "before_write_file_at_prefix": "Write write.project src/at.py",
        "notification_edit": None,
        "pre_compress": None,
        "session_end": "SessionEnd",
        "session_start": "SessionStart",
    },
}
FILES = sorted((name, path.stem) for name in EXPECTED for path in PAYLOADS.glob(f"{name}/*.json"))
GATES = ("PreToolUse", "BeforeTool")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    repo = Repo.create(tmp_path_factory.mktemp("payloads"))
    repo.put("src/b.py", "x = 1\n")
    return wire(wire(repo, "codex"), "gemini")


def test_every_payload_has_an_expectation():
    assert sorted((harness, name) for harness in EXPECTED for name in EXPECTED[harness]) == FILES


@pytest.mark.parametrize(("harness", "name"), FILES)
def test_a_captured_payload(project, harness, name):
    payload = captured(project, harness, name)
    kind, _, refused = (EXPECTED[harness][name] or "NoneType").partition(" ")
    assert type(harness_named(harness).event(payload)).__name__ == kind

    reply = send(project, harness, payload)
    reason = refusal(reply)
    assert reason.startswith(f"seedfsm refused {refused} [") if refused else not reason
    if refused and harness == "gemini":
        assert reply == {"decision": "deny", "reason": reason}
    elif refused:
        decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        assert reply == {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}
    else:
        assert "could not judge" not in json.dumps(reply) and '"allow"' not in json.dumps(reply)
    assert project.governor.state["lock"] == "locked"


@pytest.mark.parametrize(("harness", "name"), FILES)
def test_a_malformed_payload_stops_a_tool_and_never_a_prompt(project, harness, name):
    payload = captured(project, harness, name, session_id=7)
    reply = send(project, harness, payload)
    assert bool(refusal(reply)) == (payload["hook_event_name"] in GATES)
    assert "session_id" in reply["systemMessage"]


@pytest.mark.parametrize("harness", EXPECTED)
@pytest.mark.parametrize("data", [b"", b"[]", b"{", b"\xff"])
def test_what_is_no_event_is_refused(project, harness, data):
    assert "could not judge" in refusal(send(project, harness, data))


@pytest.mark.parametrize(
    ("harness", "name", "jobs"),
    [
        ("codex", "user_prompt_async_answer", []),
        ("gemini", "before_agent_headless_with_context", ["go"]),
    ],
)
def test_only_a_humans_words_name_a_job(ungoverned, harness, name, jobs):
    repo = wire(ungoverned, harness)
    reply = send(repo, harness, captured(repo, harness, name))
    assert "Phase idle" in specific(reply)["additionalContext"]
    assert [job["name"] for job in repo.status["jobs"]] == jobs
