"""The real programs, against a scripted model."""

import re
import shlex

import pytest

from tests.clients import codex, gemini, tool
from tests.clients.claude import run_claude_print
from tests.harnesses.agents import approve, wire
from tests.harnesses.drivers import Codex, Gemini, every_client, move
from tests.repo import BETTER, BODY, BROKEN, CHECK, GOOD, HOOK, TEST

pytestmark = pytest.mark.slow
both = pytest.mark.parametrize("client", [Codex, Gemini], ids=["codex", "gemini"])


def approved(repo, filed):
    """The operator approves the question that a result names. Returns its id."""
    id_ = re.search(r"seedfsm approve (\d+)", filed.text)[1]
    status, shown = approve(repo, "2\n", id_)
    assert status == 0, shown
    return id_


def granted(repo, trigger, argument=""):
    return approved(repo, (yield move("ask", trigger=trigger, argument=argument, reason=BODY)))


@every_client
def test_the_whole_ceremony_in_the_sandbox(ungoverned, client):
    repo = wire(ungoverned, client.name)
    start = repo.git("rev-parse", "HEAD")

    def script():
        refused = yield from client.edit(repo, HOOK, BETTER)
        assert refused.is_error and "WHY:" in refused.text and repo.text(HOOK) == GOOD
        assert (yield client.shell("seedfsm fire advance")).is_error

        for _ in range(3):
            moved = yield move("fire", trigger="advance")
        assert "Phase execute" in moved.text and repo.status["phase"] == "execute"
        yield from granted(repo, "approve_plugin")
        yield from granted(repo, "unlock_plugin", "a")

        edited = yield from client.edit(repo, HOOK, BROKEN)
        assert "The story of a." in edited.context and repo.text(HOOK) == BROKEN
        assert "not ok" in (yield move("fire", trigger="close_lock")).text
        assert repo.text(HOOK) == BROKEN

        left = yield from client.edit(repo, "src/b.py", "y = 2\n")
        assert repo.text(HOOK) == GOOD and repo.text("src/b.py") == "y = 2\n"
        assert repo.recovered(left.context, HOOK) == BROKEN
        assert repo.git("rev-parse", "HEAD") == start

        id_ = yield from granted(repo, "unlock_plugin", "a")
        assert "You hold the lock on a" in (yield move("status", wait_for=id_)).text
        yield from client.edit(repo, HOOK, BETTER)
        assert "close_lock" in (yield "Done.").context
        yield move("fire", trigger="close_lock")
        assert repo.status["lock"] is None

    session = client.run(repo, script)
    assert "Phase idle" in session.opening
    assert repo.git("rev-parse", "HEAD^") == start and repo.committed() == [HOOK]
    assert repo.git("show", f"HEAD:{HOOK}") == BETTER.strip()
    assert [job["name"] for job in repo.status["jobs"]] == ["Go."] and not repo.status["breach"]
    sessions = {e["session"] for e in repo.journal if e["event"] in ("advance", "session.start")}
    assert len(sessions) == 1


@both
def test_an_unsandboxed_shell_still_has_the_command(ungoverned, client):
    repo = wire(ungoverned, client.name)

    def script():
        moved = yield client.shell("cd src && timeout 60 seedfsm fire advance")
        assert not moved.is_error and repo.status["phase"] == "observe", moved.text
        yield client.shell(f"seedfsm ask {shlex.quote('[JOB-APPROVE-PLUGIN]' + BODY)}")

    client.run(repo, script, sandbox=False)
    [request] = repo.governor.requests
    assert request.session == repo.journal[-1]["session"]


@both
def test_a_hook_that_cannot_start_refuses_the_call_but_not_the_prompt(ungoverned, client):
    repo = wire(ungoverned, client.name)
    path = next(repo.root.glob(f".{client.name}/*.json"))
    path.write_text(re.sub(r"/python[\d.]* ", "/gone ", path.read_text()))

    def script():
        assert (yield client.write("notes.txt", "x\n")).is_error

    assert "Go." in client.run(repo, script).opening
    assert not (repo.root / "notes.txt").exists()


def test_codex_patches_are_judged_where_they_land(codex_repo):
    repo = codex_repo.go_to("execute")
    body = (
        "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: guard.sh\n+echo no\n*** End Patch\nEOF"
    )
    hooks = HOOK.removesuffix("/guard.sh")

    def script():
        for call in [
            codex.shell(f"cd {hooks} && {body}"),
            codex.shell(body, workdir=repo.root / hooks),
            codex.patch("*** Add File: src/new.py", "+1", f"  *** Delete File: {HOOK}"),
            codex.patch("*** Update File: src/a.py", f"*** Move to: {HOOK}", "@@", "-x = 1", "+"),
        ]:
            assert f"refused write.code {HOOK}" in (yield call).text
        yield codex.shell(f"cd src && {body}")

    Codex.run(repo, script)
    assert repo.git("status", "--porcelain") == "?? src/guard.sh"
    assert repo.status["phase"] == "execute"


def test_codex_in_code_mode_from_a_subdirectory_with_nothing_writable(codex_repo):
    def script():
        code = 'text(await tools.mcp__seedfsm__fire({trigger: "advance"}))'
        assert "Phase observe" in (yield tool("exec", input=code)).text

    options = {"sandbox": "read-only", "model": "gpt-6-sol", "arguments": Codex.AWAIT_SERVER}
    codex.run_codex(codex_repo.root / "src", script, **options)
    assert codex_repo.status["phase"] == "observe"


def test_a_safe_lock_that_outlasts_codexs_session_is_finished_by_the_next_event(ungoverned):
    # The first run takes longer than Codex waits at the end of a session.
    ungoverned.put(TEST, 'mkdir "$(git rev-parse --absolute-git-dir)/ran" && sleep 20\n' + CHECK)
    ungoverned.commit("Slow the test down")
    repo = wire(ungoverned, "codex")

    def script():
        yield codex.shell("ls")
        repo.other(repo.journal[-1]["session"]).unlock()
        yield Codex.write(HOOK, BETTER)

    Codex.run(repo, script)
    assert repo.status["lock"]["state"] == "by_force"
    repo.other("s2").hook("SessionStart")
    assert repo.status["lock"] is None and repo.committed() == [HOOK]


def test_gemini_paths_are_judged_where_they_land(gemini_repo):
    repo = gemini_repo.go_to("execute")
    edit = {"instruction": "Change it.", "old_string": "ok", "new_string": "no"}

    def script():
        for call in [
            tool("replace", file_path="a/hooks/guard.sh", **edit),
            Gemini.write(f"@{HOOK}", BROKEN),
            Gemini.write(HOOK.replace("plugins", "%70lugins"), BROKEN),
            gemini.shell("echo no > guard.sh", dir_path=HOOK.removesuffix("/guard.sh")),
        ]:
            assert f"refused write.code {HOOK}" in (yield call).text
        yield tool("replace", file_path="a.py", **edit | {"old_string": "1", "new_string": "2"})
        repo.other(repo.journal[-1]["session"]).unlock()
        yield tool("replace", file_path="a/hooks/guard.sh", **edit)
        assert repo.text(HOOK) == BROKEN

    Gemini.run(repo, script, sandbox=False)
    assert repo.status["lock"] is None  # the session's end ran the safe-lock
    assert repo.git("status", "--porcelain") == " M src/a.py" and repo.text("src/a.py") == "x = 2\n"


def test_plain_claude_gets_the_lock_through_a_terminal(repo):
    def shell(command):
        return tool("Bash", command=command)

    def script():
        for opening in ("[GMODE]", "[PLUGIN-LOCK] a"):
            id_ = approved(repo, (yield shell(f"seedfsm ask {shlex.quote(opening + BODY)}")))
        assert "You hold the lock on a" in (yield shell(f"seedfsm ask --outcome {id_}")).text
        yield tool("Read", file_path=repo.root / HOOK)
        yield tool("Write", file_path=repo.root / HOOK, content=BETTER)
        assert not (yield shell("seedfsm fire close_lock")).is_error

    session = run_claude_print(repo.root, script)
    assert "AskUserQuestion" not in session.tools and "no tool for asking" in session.opening
    assert repo.committed() == [HOOK] and repo.text(HOOK) == BETTER
