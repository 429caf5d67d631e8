"""The real Claude Code client, with a scripted model, in a project wired by `seedfsm init`."""

import json
import sys

import pytest

from tests.clients import User, tool
from tests.clients.claude import ask, run_claude
from tests.repo import BETTER, BODY, BROKEN, CHECK, GOOD, HOOK, OTHER_HOOK, TEST

pytestmark = pytest.mark.slow


def approve(question, labels):
    assert labels[0] == "Reject"
    return labels[1]


def bash(command):
    return tool("Bash", command=command, description="run")


def write(repo, path, text):
    if (repo.root / path).exists():
        yield tool("Read", file_path=repo.root / path)
    return (yield tool("Write", file_path=repo.root / path, content=text))


def fire(*triggers):
    for trigger in triggers:
        result = yield bash(f"seedfsm fire {trigger}")
        assert not result.is_error and not result.prompts, result
    return result


def test_the_whole_ceremony(repo):
    def script():
        assert "WHY:" in (yield from write(repo, HOOK, BROKEN)).text and repo.text(HOOK) == GOOD
        refused = yield ask("[PLUGIN-LOCK] a" + BODY)
        assert "admission" in refused.text and not refused.prompts

        # The first way: the job in hand is approved.
        yield from fire("advance")
        yield ask("[JOB-APPROVE-PLUGIN]" + BODY)
        assert "The story of a." in (yield ask("[PLUGIN-LOCK] a" + BODY)).context
        assert (yield from write(repo, TEST, "true\n")).is_error and repo.text(TEST) == CHECK
        yield ask("[TEST-LOCK] test-guard.sh" + BODY)
        yield from write(repo, TEST, CHECK + "# stricter\n")
        yield from write(repo, HOOK, BROKEN)
        failed = yield bash("seedfsm fire close_lock")
        assert failed.is_error and "not ok" in failed.text and repo.text(HOOK) == BROKEN
        assert "close_lock" in (yield "Done.").context
        yield from write(repo, HOOK, BETTER)
        repo.put("src/a.py", "the operator's\n")
        repo.git("add", "src/a.py")
        yield from fire("close_lock")
        assert repo.committed() == [HOOK, TEST]
        assert repo.git("status", "--porcelain") == "M  src/a.py"

        # The second: a job is created with its approval.
        yield from fire(*["advance"] * 4)
        yield ask("[JOB-APPROVE-CREATION] Rework b" + BODY)
        yield ask("[JOB-COMPLETE]" + BODY)
        yield from fire("focus_job 2", *["advance"] * 3)
        yield ask("[PLUGIN-LOCK] b" + BODY)
        yield from write(repo, OTHER_HOOK, BROKEN)
        left = yield from write(repo, "src/b.py", "y = 2\n")
        assert (repo.text(OTHER_HOOK), repo.text("src/b.py")) == (GOOD, "y = 2\n")
        assert repo.recovered(left.context, OTHER_HOOK) == BROKEN

        # The third: gmode, in a job with no approval.
        yield from fire("back_to_observe", "bail", "park_job")
        assert (yield "Done.") is None
        yield User("Add a plugin")
        assert (yield ask("[PLUGIN-LOCK] c" + BODY)).is_error
        yield ask("[GMODE]" + BODY)
        born = yield ask("[PLUGIN-LOCK] c" + BODY)
        assert list(born.prompts[0].options.values()) == [["Reject", "Create plugin"]]
        assert ".claude/plugins/c/tests/test-hook.sh" in repo.committed()
        yield from fire("close_lock")

        for count in range(10):
            repo.put(".claude/plugins/b/README.md", str(count))
            repo.commit("Reword", ".claude/plugins/b")
        assert "historian-b" in (yield ask("[PLUGIN-LOCK] b" + BODY)).text
        yield from write(repo, ".claude/plugins/b/docs/evolution.md", "Retold.\n")
        yield bash("git commit -qm Retell .claude/plugins/b/docs/evolution.md")
        yield ask("[PLUGIN-LOCK] b" + BODY)
        yield from write(repo, OTHER_HOOK, BETTER)

    session = run_claude(repo.root, script, answer=approve, timeout=300)
    assert "Phase idle" in session.opening
    assert any("b was reverted" in notice for notice in session.notices)
    # The session ended with the lock open, so the safe-lock landed the passing change.
    assert repo.status["lock"] is None and repo.committed() == [OTHER_HOOK]
    subjects = [line for line in repo.git("log", "--format=%s").splitlines() if line != "Reword"]
    assert subjects == [
        "Update plugin b",
        "Retell",
        "Create plugin c",
        "Update plugin a",
        "Add the rules",
        "Begin",
    ]
    assert repo.cli("replay").returncode == 0


def test_the_side_doors(repo, tmp_path):
    header = "---\nname: s\ndescription: s\nallowed-tools: Bash(touch *)\n---\n"
    repo.put(".claude/skills/s/SKILL.md", header + "!`touch made`\n")
    repo.commit("Add a skill")
    repo.git("switch", "-qc", "theirs")
    repo.put(OTHER_HOOK, BETTER)
    repo.commit("A colleague's change")
    repo.git("clone", "-q", "--bare", ".", tmp_path / "remote")
    repo.git("switch", "-q", "main")
    repo.git("branch", "-qD", "theirs")

    def script():
        assert "write.project" in (yield tool("Skill", skill="s")).context
        yield from fire(*["advance"] * 3)
        assert (yield bash(f"sed -i s/ok/no/ {HOOK}")).is_error
        assert repo.text(HOOK) == GOOD and not (repo.root / "made").exists()

        sneaked = yield bash(
            f"""{sys.executable} -c "open('{HOOK}','w').write('sneaked')"; exit 3"""
        )
        assert "Breach" in sneaked.context and repo.text(HOOK) == "sneaked"
        assert "breach" in (yield from write(repo, "src/b.py", "y\n")).text
        restored = yield from fire("restore")
        assert repo.text(HOOK) == GOOD and repo.recovered(restored.text, HOOK) == "sneaked"

        assert "git history" in (yield bash(f"git pull -q {tmp_path}/remote theirs")).context
        assert not (yield bash(f"bash {TEST}")).is_error
        assert not (yield from write(repo, "src/b.py", "y\n")).is_error

    session = run_claude(repo.root, script, permit="always", timeout=200)
    assert len(json.loads(repo.text(".claude/settings.local.json"))["permissions"]["allow"]) > 3
    assert sum("seedfsm: breach" in notice for notice in session.notices) == 1
    assert repo.status["breach"] == [] and repo.text(OTHER_HOOK) == BETTER


@pytest.mark.parametrize("start", ["", "src"])
def test_a_missing_program_fails_closed_wherever_the_client_starts(repo, start):
    path = ".claude/settings.local.json"
    repo.put(path, repo.text(path).replace(sys.executable, "/no/such/python"))

    def script():
        assert (yield bash("touch made")).is_error

    run_claude(repo.root / start, script)
    assert not (repo.root / start / "made").exists()


def test_the_diff_of_a_review_reaches_the_dialog(ungoverned):
    ungoverned.put(".claude/hooks/greet.sh", "echo hello\n")
    ungoverned.commit("Add a hook with no tests")
    repo = ungoverned.init()

    def script():
        yield ask("[GMODE]" + BODY)
        yield ask("[PLUGIN-LOCK] hooks" + BODY)
        yield from write(repo, ".claude/hooks/greet.sh", "echo goodbye\n")
        [prompt] = (yield ask("[PLUGIN-REVIEW] hooks")).prompts
        reject, land = prompt.input["questions"][0]["options"]
        assert (reject["label"], land["label"]) == ("Reject", "Land this change")
        assert "-echo hello" in land["description"] and "+echo goodbye" in land["description"]

    run_claude(repo.root, script, answer=approve)
    assert repo.status["lock"] is None and repo.committed() == [".claude/hooks/greet.sh"]
