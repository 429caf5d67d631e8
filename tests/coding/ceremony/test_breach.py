"""What interception missed: the seal, breaches, and changes that arrive through git."""

import json
import os

import pytest

from tests.repo import BETTER, BODY, BROKEN, GOOD, HOOK, OTHER_HOOK, TEST, Repo

LOCAL = ".claude/settings.local.json"
MOMENTS = {
    "after a call": lambda repo: repo.after(command="make"),
    "after a failed call": lambda repo: repo.hook(
        "PostToolUseFailure", tool_name="Bash", tool_input={}
    ),
    "after an unknown tool": lambda repo: repo.after("mcp__files__put"),
    "prompt": lambda repo: repo.prompt(),
    "notification": lambda repo: repo.prompt("<task-notification>\n"),
    "stop": lambda repo: repo.hook("Stop"),
    "session start": lambda repo: repo.hook("SessionStart"),
}


def edit_settings(repo, **changes):
    repo.put(LOCAL, json.dumps(json.loads(repo.text(LOCAL)) | changes))


@pytest.fixture
def colleague(repo, tmp_path):
    repo.git("clone", "-q", ".", tmp_path / "theirs")
    theirs = Repo(tmp_path / "theirs")
    theirs.git("config", "user.name", "Colleague")
    theirs.git("config", "user.email", "colleague@example.com")
    repo.git("remote", "add", "origin", theirs.root)
    theirs.put(HOOK, BETTER)
    theirs.put(".claude/plugins/c/hook.sh", GOOD)
    (theirs.root / OTHER_HOOK).unlink()
    theirs.commit("Rework the plugins")
    return theirs


@pytest.mark.parametrize("moment", MOMENTS)
def test_the_operator_is_told_at_once_and_nothing_is_restored_unasked(repo, moment):
    repo.may_run("make")
    repo.put(HOOK, BROKEN)
    assert HOOK in MOMENTS[moment](repo).notice
    assert repo.status["breach"] == [HOOK] and repo.text(HOOK) == BROKEN


def same_size_and_mtime(path):
    before = path.stat()
    path.write_text(BROKEN)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def linked_away(path):
    moved = path.parent.rename(path.parents[5] / "moved")
    path.parent.symlink_to(moved)


@pytest.mark.parametrize(
    "tamper",
    [
        same_size_and_mtime,
        linked_away,
        lambda path: path.unlink(),
        lambda path: path.chmod(0o755),
        lambda path: path.with_name("extra.sh").write_text("x"),
        lambda path: (path.unlink(), path.mkdir(), (path / "x").write_text("x")),
        lambda path: (path.parents[2] / "loose.sh").write_text("x"),
    ],
)
def test_each_kind_of_change_is_seen_and_restored(repo, tamper):
    repo.after()
    tamper(repo.root / HOOK)
    assert "breach" in repo.after().notice
    assert repo.fire("restore")
    assert repo.status["breach"] == [] and repo.git("status", "--porcelain") == ""


def test_what_a_breach_allows(repo):
    repo.go_to("execute").put(HOOK, BROKEN)
    repo.after()
    for command in [
        "ls | wc -l",
        "git diff",
        "seedfsm status",
        "seedfsm log",
        "git stash",
        "seedfsm fire restore",
    ]:
        assert not repo.may_run(command).denied, command
    for command in ["make", "git commit -am x", "seedfsm accept", "echo > src/a.py"]:
        assert repo.may_run(command).denied, command
    assert not repo.ask("May I?").denied and repo.ask("[JOB-COMPLETE]" + BODY).denied
    assert not repo.fire("advance")
    reason = repo.may_write("src/a.py").reason
    assert HOOK in reason and "seedfsm fire restore" in reason


@pytest.mark.slow
def test_restore_puts_back_those_files_alone_and_saves_them(repo):
    repo.unlock()
    repo.write(HOOK, BETTER)
    repo.put(OTHER_HOOK, BROKEN)
    repo.git("add", OTHER_HOOK)
    assert not repo.fire("close_lock") and repo.status["breach"] == [OTHER_HOOK]
    told = repo.fire("restore").to_agent
    assert (repo.text(HOOK), repo.text(OTHER_HOOK)) == (BETTER, GOOD)
    assert repo.git("diff", "--cached") == "" and repo.recovered(told, OTHER_HOOK) == BROKEN


def test_a_breach_is_told_again_when_it_grows_and_to_a_new_session(repo):
    repo.put(HOOK, BROKEN)
    assert repo.after().notice and not repo.after().notice
    repo.put(TEST, "true\n")
    assert TEST in repo.after().notice and not repo.prompt().notice
    assert HOOK in repo.other().hook("SessionStart").notice


def test_a_pull_does_not_join_a_breach(repo, colleague):
    repo.put(TEST, "true\n")
    repo.after()
    repo.run("git pull -q origin main")
    assert repo.status["breach"] == [TEST]
    assert repo.fire("restore") and repo.text(HOOK) == BETTER


def test_a_breach_ends_when_the_files_match_again(repo):
    repo.go_to("execute").put(HOOK, BROKEN)
    repo.after()
    repo.put(HOOK, GOOD)
    assert not repo.may_write("src/a.py").denied


def test_a_frozen_test_is_not_covered_by_the_lock(repo):
    repo.unlock()
    repo.put(HOOK, BROKEN)
    repo.put(TEST, "true\n")
    assert not repo.fire("close_lock") and repo.status["breach"] == [TEST]
    repo.hook("SessionEnd")
    assert repo.git("log", "-1", "--format=%s") == "Add the rules"


@pytest.mark.slow
def test_accept_shows_what_it_seals(repo):
    repo.put(HOOK, BETTER)
    (repo.root / OTHER_HOOK).unlink()
    done = repo.cli("accept")
    assert (done.returncode, done.stdout) == (
        0,
        f"sealed {HOOK} (changed)\n  @@ -1 +1,2 @@\n  +# tidied\n   echo ok\n"
        f"sealed {OTHER_HOOK} (removed)\n  @@ -1 +0,0 @@\n  -echo ok\n",
    )
    assert repo.after().raw == {} and "nothing to accept" in repo.cli("accept").stdout


def test_what_is_not_watched(ungoverned):
    ungoverned.put(".gitignore", "*.state\nout/\n")
    ungoverned.put(".claude/plugins/a/now.state", "1")
    ungoverned.put(".claude/plugins/a/out/x", "1")
    ungoverned.init()
    for path in [
        "data.json",
        "now.state",
        "later.state",
        "out/y",
        "hooks/__pycache__/x.pyc",
        "run.log",
        "hooks/.guard.sh.swp",
        "README.md",
    ]:
        ungoverned.put(f".claude/plugins/a/{path}", "2")
    assert ungoverned.after().raw == {}
    ungoverned.put(".claude/plugins/a/later.txt", "git does not ignore this")
    assert "later.txt" in ungoverned.after().notice


@pytest.mark.parametrize("moment", ["own pull", "prompt", "session start"])
def test_a_change_through_history_is_sealed_and_mentioned(repo, colleague, moment):
    if moment == "own pull":
        reply = repo.run("cd src && git pull -q origin main | tail -1")
    else:
        repo.git("pull", "-q", "origin", "main")
        assert repo.status["breach"] == []
        reply = MOMENTS[moment](repo)
    assert "git history" in reply.notice and "breach" not in reply.notice
    assert repo.after().raw == {} and repo.status["breach"] == []


def test_history_does_not_cover_an_edit_beside_it(repo, colleague):
    repo.git("pull", "-q", "origin", "main")
    repo.put(TEST, "true\n")
    repo.after()
    assert repo.status["breach"] == [TEST]


def test_a_script_cannot_launder_its_change_through_a_commit(repo):
    repo.put("sneak.sh", f"echo 'echo no' > {HOOK}; git commit -qam x\n")
    assert "breach" in repo.go_to("execute").run("bash sneak.sh && git merge -q main").notice
    repo.prompt()
    repo.fire("restore")
    assert "breach" in repo.run("git reset -q --hard").notice
    assert repo.status["breach"] == [HOOK]


def test_reverted_work_cannot_return_as_history(repo):
    repo.unlock()
    repo.write(HOOK, BROKEN)
    repo.git("commit", "-qam", "Made by a script")
    repo.fire("discard_lock")
    assert "breach" in repo.run("git reset -q --hard").notice


def test_a_file_that_git_is_told_to_overlook_is_no_history(repo):
    repo.git("update-index", "--assume-unchanged", HOOK)
    repo.put(HOOK, BROKEN)
    (repo.root / LOCAL).unlink()
    repo.after()
    assert repo.status["breach"] == [HOOK, LOCAL]


def test_settings_are_compared_by_what_bears_on_enforcement(repo):
    permissions = json.loads(repo.text(LOCAL))["permissions"]
    edit_settings(
        repo,
        model="other",
        permissions={key: [*rules, "Bash(ls)"] for key, rules in permissions.items()},
    )
    assert (
        repo.after().raw == {}
        and not repo.hook("ConfigChange", file_path=str(repo.root / LOCAL)).denied
    )


@pytest.mark.parametrize(
    "change", [{"hooks": {}}, {"disableAllHooks": True}, {"permissions": "oops"}, {"model": 5}]
)
def test_dropping_the_hooks_is_a_breach_and_is_blocked(repo, change):
    edit_settings(repo, **change)
    assert repo.hook("ConfigChange", file_path=str(repo.root / LOCAL)).denied
    assert LOCAL in repo.after().notice
    assert repo.fire("restore")
    assert not repo.hook("ConfigChange", file_path=str(repo.root / LOCAL)).denied


def test_a_lock_that_its_session_left_in_a_breach_can_be_taken_over(repo):
    repo.unlock()
    repo.write(HOOK, BETTER)
    repo.put(OTHER_HOOK, BROKEN)
    repo.hook("SessionEnd")
    successor = repo.other()
    assert "[PLUGIN-LOCK]" in successor.may_run("seedfsm fire restore").reason
    assert successor.ask("[PLUGIN-LOCK] b" + BODY).denied
    successor.approve("[PLUGIN-LOCK] a")
    assert successor.may_write(HOOK).denied
    assert not successor.may_run("seedfsm fire restore").denied
    assert successor.fire("restore") and successor.fire("close_lock")
    assert (repo.text(OTHER_HOOK), repo.git("show", f"HEAD:{HOOK}")) == (GOOD, BETTER.strip())


def branch_off(repo, **files):
    """A branch `theirs` that improves the hook, and changes these files of src/ too."""
    repo.git("switch", "-qc", "theirs")
    repo.put(HOOK, BETTER)
    for name, text in files.items():
        repo.put(f"src/{name}.py", text)
    repo.commit("Improve the hook")
    repo.git("switch", "-q", "-")


@pytest.mark.parametrize(
    "command",
    [
        "git merge theirs > ../merge.txt 2>&1",
        "git add -A && git merge theirs && git switch -c task",
    ],
)
def test_a_merge_with_its_usual_company_is_history(repo, command):
    branch_off(repo)
    repo.run(command)
    assert (repo.text(HOOK), repo.status["breach"]) == (BETTER, [])


@pytest.mark.parametrize(
    ("ending", "left"), [("commit -qam Merge", BETTER), ("merge --abort", GOOD)]
)
def test_a_merge_that_stops_at_a_conflict_is_history(repo, ending, left):
    conflict(repo, "merge")
    assert repo.status["breach"] == []
    if ending != "merge --abort":
        repo.write("src/a.py", "both\n")
    repo.run(f"git {ending}")
    assert (repo.git("show", f"HEAD:{HOOK}"), repo.status["breach"]) == (left.strip(), [])


def test_a_version_that_is_only_staged_during_a_merge_is_a_breach(repo):
    branch_off(repo)
    repo.git("merge", "--no-commit", "--no-ff", "theirs")
    repo.put(HOOK, BROKEN)
    repo.git("add", HOOK)
    repo.after()
    assert repo.status["breach"] == [HOOK]


@pytest.mark.slow
def test_sealed_work_that_git_drops_before_any_commit_is_saved(repo):
    new = ".claude/plugins/a/hooks/new.sh"
    repo.put(new, "echo new\n")
    assert repo.cli("accept").returncode == 0
    repo.git("add", new)  # git has the blob now, and still no commit holds it
    repo.git("reset", "-q", "--hard")
    notice = repo.after(command="git reset --hard").notice
    assert repo.recovered(notice, new) == "echo new\n"
    branch_off(repo)
    repo.git("merge", "-q", "theirs")
    assert "recover" not in repo.after(command="git merge theirs").notice


@pytest.mark.parametrize("path", [".claude/plugins/a/data.json", LOCAL, ".claude"])
def test_git_clean_writes_what_it_names(repo, path):
    assert repo.go_to("execute").may_run(f"git clean -fdx {path}").denied
    assert not repo.may_run("git clean -fdx src").denied


def conflict(repo, command):
    branch_off(repo, a="theirs\n")
    repo.put("src/a.py", "ours\n")
    repo.commit("Change a")
    repo.go_to("execute").run(f"git {command} theirs || true")
    assert repo.git("ls-files", "-u")


def test_a_cherry_pick_that_stops_at_a_conflict_is_history(repo):
    conflict(repo, "cherry-pick")
    assert (repo.text(HOOK), repo.status["breach"]) == (BETTER, [])


def test_a_revert_during_a_merge_keeps_the_incoming_version_staged(repo):
    conflict(repo, "merge")
    repo.unlock()
    repo.write(HOOK, BROKEN)
    assert repo.fire("discard_lock")
    repo.write("src/a.py", "both\n")
    repo.run("git add src/a.py && git commit -qm Merge")
    assert repo.git("show", f"HEAD:{HOOK}") == BETTER.strip()


def test_a_revert_keeps_what_was_merged_under_the_lock(repo):
    branch_off(repo)
    repo.unlock()
    repo.git("merge", "-q", "theirs")
    assert repo.fire("discard_lock") and repo.text(HOOK) == BETTER


@pytest.mark.slow
def test_a_second_init_needs_the_rules_that_are_sealed(repo):
    repo.git("rm", "-rq", ".seedfsm")
    refused = repo.cli("init", "--spec", "tdd")
    assert (refused.returncode, "seedfsm fire restore" in refused.stderr) == (2, True)
    assert repo.cli("fire", "restore").returncode == repo.cli("init").returncode == 0
