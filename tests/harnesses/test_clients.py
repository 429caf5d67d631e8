"""The real programs, against a scripted model."""

import re
import shlex

import pytest

from tests.clients import codex, gemini, tool
from tests.clients.claude import run_claude_print
from tests.harnesses.agents import approve, wire
from tests.repo import BETTER, BODY, BROKEN, CHECK, GOOD, HOOK, TEST


class Codex:
    name = "codex"
    shell = staticmethod(codex.shell)

    @staticmethod
    def write(path, text):
        return codex.patch(f"*** Add File: {path}", *(f"+{line}" for line in text.splitlines()))

    @staticmethod
    def run(repo, script, **options):
        return codex.run_codex(repo.root, script, sandbox="workspace-write", **options)


class Gemini:
    name = "gemini"
    shell = staticmethod(gemini.shell)

    @staticmethod
    def write(path, text):
        return tool("write_file", file_path=path, content=text)

    @staticmethod
    def run(repo, script, **options):
        return gemini.run_gemini(repo.root, script, **options)


both = pytest.mark.parametrize("client", [Codex, Gemini], ids=["codex", "gemini"])


def granted(repo, shell, opening):
    """The agent files a question, and the operator approves it. Returns the question's id."""
    filed = yield shell(f"seedfsm ask {shlex.quote(opening + BODY)}")
    assert not filed.is_error, filed.text
    id_ = re.search(r"seedfsm approve (\d+)", filed.text)[1]
    status, shown = approve(repo, "2\n", id_)
    assert status == 0, shown
    return id_


@both
def test_the_whole_ceremony(ungoverned, client):
    repo = wire(ungoverned, client.name)
    start = repo.git("rev-parse", "HEAD")

    def script():
        refused = yield client.write(HOOK, BETTER)
        assert refused.is_error and "WHY:" in refused.text and "seedfsm ask" in refused.text
        assert repo.text(HOOK) == GOOD
        if client is Codex:
            assert "Read-only file system" in (yield client.shell("git tag sandboxed")).text

        moved = yield client.shell("cd src && " + " && ".join(["seedfsm fire advance"] * 3))
        assert not moved.is_error and repo.status["phase"] == "execute", moved.text
        yield from granted(repo, client.shell, "[JOB-APPROVE-PLUGIN]")
        yield from granted(repo, client.shell, "[PLUGIN-LOCK] a")

        edited = yield client.write(HOOK, BROKEN)
        assert "The story of a." in edited.context and repo.text(HOOK) == BROKEN
        failed = yield client.shell("seedfsm fire close_lock")
        assert failed.is_error and "not ok" in failed.text and repo.text(HOOK) == BROKEN

        left = yield client.write("src/b.py", "y = 2\n")
        assert repo.text(HOOK) == GOOD and repo.text("src/b.py") == "y = 2\n"
        assert repo.recovered(left.context, HOOK) == BROKEN
        assert repo.git("rev-parse", "HEAD") == start

        yield from granted(repo, client.shell, "[PLUGIN-LOCK] a")
        yield client.write(HOOK, BETTER)
        held = yield "Done."
        assert "close_lock" in held.context
        closed = yield client.shell("seedfsm fire close_lock")
        assert not closed.is_error, closed.text
        assert '"lock": null' in (yield client.shell("seedfsm status --json | grep lock")).text

    session = client.run(repo, script)
    assert "Phase idle" in session.opening and "seedfsm ask" in session.opening
    assert repo.git("rev-parse", "HEAD^") == start and repo.committed() == [HOOK]
    assert repo.git("show", f"HEAD:{HOOK}") == BETTER.strip()
    assert repo.git("status", "--porcelain") == "?? src/b.py"
    assert [job["name"] for job in repo.status["jobs"]] == ["Go."]
    assert [entry["event"] for entry in repo.journal].count("advance") == 3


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
        late = yield codex.shell("true && seedfsm fire advance")
        assert late.is_error and "at the start of a command" in late.text

    Codex.run(repo, script)
    assert repo.git("status", "--porcelain") == "?? src/guard.sh"
    assert repo.status["phase"] == "execute"


def test_codex_in_code_mode_from_a_subdirectory_with_nothing_writable(codex_repo):
    def script():
        code = 'text(await tools.exec_command({cmd: "seedfsm fire advance", login: false}))'
        assert "Phase observe" in (yield tool("exec", input=code)).text

    codex.run_codex(codex_repo.root / "src", script, sandbox="read-only", model="gpt-6-sol")
    assert codex_repo.status["phase"] == "observe"


def test_a_safe_lock_that_outlasts_codexs_session_is_finished_by_the_next_event(ungoverned):
    # The first run takes longer than Codex waits at the end of a session.
    ungoverned.put(TEST, 'mkdir "$(git rev-parse --absolute-git-dir)/ran" && sleep 20\n' + CHECK)
    ungoverned.commit("Slow the test down")
    repo = wire(ungoverned, "codex")

    def script():
        yield codex.shell("seedfsm status")
        repo.other(repo.journal[-1]["session"]).unlock()
        yield Codex.write(HOOK, BETTER)

    Codex.run(repo, script)
    assert repo.status["lock"]["state"] == "by_force"
    repo.prompt()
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

    Gemini.run(repo, script)
    assert repo.status["lock"] is None  # the session's end ran the safe-lock
    assert repo.git("status", "--porcelain") == " M src/a.py" and repo.text("src/a.py") == "x = 2\n"


def test_plain_claude_gets_the_lock_through_a_terminal(repo):
    def shell(command):
        return tool("Bash", command=command)

    def script():
        yield from granted(repo, shell, "[GMODE]")
        id_ = yield from granted(repo, shell, "[PLUGIN-LOCK] a")
        assert "You hold the lock on a" in (yield shell(f"seedfsm ask --outcome {id_}")).text
        yield tool("Read", file_path=repo.root / HOOK)
        yield tool("Write", file_path=repo.root / HOOK, content=BETTER)
        assert not (yield shell("seedfsm fire close_lock")).is_error

    session = run_claude_print(repo.root, script)
    assert "AskUserQuestion" not in session.tools and "seedfsm ask" in session.opening
    assert repo.committed() == [HOOK] and repo.text(HOOK) == BETTER
