"""What the two adapters do beyond translating: wiring, questions, paths and commands."""

import json
import shlex
import subprocess

import pytest

from seedfsm.harnesses.harness import harness_named
from tests.harnesses.agents import captured, refusal, send, specific, wire
from tests.repo import BODY, HOOK

both = pytest.mark.parametrize("harness", ["codex", "gemini"])
HISTORY = ".claude/plugins/a/docs/evolution.md"


def codex_call(repo, command, name="pre_shell", **changes):
    return send(
        repo, "codex", captured(repo, "codex", name, tool_input={"command": command}, **changes)
    )


def shell(repo, command):
    return subprocess.run(["bash", "-c", command], cwd=repo.root, capture_output=True, text=True)


@both
@pytest.mark.slow
def test_init_and_uninstall_keep_the_users_settings(ungoverned, harness):
    path = harness_named(harness).settings
    event = {"codex": "PreToolUse", "gemini": "BeforeTool"}[harness]
    own = {"hooks": [{"type": "command", "command": "./mine.sh"}]}
    settings = {"description": "Mine", "hooks": {event: [own]}}
    ungoverned.put(path, json.dumps(settings))
    assert ungoverned.cli("init", "--harness", harness).returncode == 0
    first = ungoverned.text(path)
    assert json.loads(first)["hooks"][event][0] == own and f"hook {harness}" in first
    assert wire(ungoverned, harness).text(path) == first and not ungoverned.status["breach"]
    assert ungoverned.cli("uninstall").returncode == 0
    assert json.loads(ungoverned.text(path)) == settings


@pytest.mark.parametrize(
    ("harness", "asked", "answered", "shape"),
    [
        ("codex", "pre_question", "post_question_approve", lambda *a: {"q": {"answers": a}}),
        ("gemini", "before_ask_user", "after_ask_user_approve", lambda *a: {"0": ", ".join(a)}),
    ],
)
def test_only_the_exact_label_approves(ungoverned, harness, asked, answered, shape):
    repo = wire(ungoverned, harness)
    given = {"questions": [{"id": "q", "question": "[GMODE]" + BODY, "options": []}]}
    attempts = [
        ("not JSON", "idle"),
        (json.dumps({"accepted": True}), "idle"),
        (json.dumps({"answers": shape("Enter gmode", "user_note: docs only")}), "idle"),
        (json.dumps({"answers": shape("Enter gmode")}), "gmode"),
    ]
    for call, (response, phase) in enumerate(attempts):
        same = {"tool_input": given, "tool_use_id": call}
        shown = specific(send(repo, harness, captured(repo, harness, asked, **same)))
        [question] = (shown.get("updatedInput") or shown["tool_input"])["questions"]
        assert [option["label"] for option in question["options"]] == ["Reject", "Enter gmode"]
        response = response if harness == "codex" else {"llmContent": response}
        send(repo, harness, captured(repo, harness, answered, tool_response=response, **same))
        assert repo.status["phase"] == phase


def test_a_question_that_codex_answers_by_prompt_is_filed_instead(codex_repo):
    given = {"questions": [{"title": "[GMODE]" + BODY, "options": ["Enter gmode"]}]}
    payload = captured(codex_repo, "codex", "pre_question_async", tool_input=given)
    reason = refusal(send(codex_repo, "codex", payload))
    [request] = codex_repo.governor.requests
    assert f"seedfsm approve {request.id}" in reason and request.session == payload["session_id"]


def test_a_patch_is_held_to_the_word_limit_of_its_result(codex_repo):
    codex_repo.go_to("observe").put(HISTORY, "old " * 1990 + "\nlast\n")

    def update(*lines):
        patch = "\n".join([f"*** Update File: {HISTORY}", "@@", *lines])
        return refusal(codex_call(codex_repo, patch, "pre_patch_add"))

    assert "notes_fit" in update(" last", "+" + "new " * 20)
    assert not update("-" + "old " * 1990, "+" + "new " * 20)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("true; cd .claude; cd plugins/a/hooks; apply_patch <<'EOF'\n{}\nEOF", HOOK),
        ("(cd .claude/plugins/a/hooks && applypatch '{}')", HOOK),
        ("cd $(cat place) && apply_patch '{}'", "cannot be told"),
        ("apply_patch < change.patch", "cannot be told"),
        ("apply_patch '{}'", ""),
        ("grep -r apply_patch src", ""),
    ],
)
def test_apply_patch_as_a_program(codex_repo, command, reason):
    patch = "*** Begin Patch\n*** Delete File: guard.sh\n*** End Patch"
    found = refusal(codex_call(codex_repo.go_to("execute"), command.format(patch)))
    assert reason in found and bool(found) == bool(reason)


def test_geminis_question_keeps_its_session_when_another_runs_between(gemini_repo):
    given = {"command": f"seedfsm ask {shlex.quote('[GMODE]' + BODY)}"}
    asking = captured(gemini_repo, "gemini", "before_shell", tool_input=given, session_id="mine")
    command = specific(send(gemini_repo, "gemini", asking))["tool_input"]["command"]
    send(gemini_repo, "gemini", captured(gemini_repo, "gemini", "before_shell"))
    shell(gemini_repo, command)
    assert [request.session for request in gemini_repo.governor.requests] == ["mine"]


def test_geminis_search_for_a_file_is_settled_by_the_hook(gemini_repo):
    def replace(path):
        given = {"file_path": path, "old_string": "x", "new_string": "y"}
        payload = captured(gemini_repo, "gemini", "before_replace", tool_input=given)
        return send(gemini_repo, "gemini", payload)

    gemini_repo.go_to("execute")
    assert replace("src/a.py") == {}
    assert specific(replace("a.py"))["tool_input"]["file_path"] == f"{gemini_repo.root}/src/a.py"
    assert "give the whole path" in refusal(replace("guard.sh"))


def test_gemini_refuses_when_the_hook_hangs(gemini_repo):
    [group] = json.loads(gemini_repo.text(".gemini/settings.json"))["hooks"]["BeforeTool"]
    [handler] = group["hooks"]
    seconds = shlex.split(handler["command"])[3]
    assert int(seconds) * 1000 < handler["timeout"]
    command = handler["command"].replace(f" {seconds} ", " 0.2 ", 1)
    # An event that never ends keeps the hook waiting.
    with subprocess.Popen(command, shell=True, stdin=-1, stderr=-1, cwd=gemini_repo.root) as hook:
        assert hook.wait() == 2 and b"seedfsm doctor" in hook.stderr.read()
