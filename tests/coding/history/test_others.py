"""Other people's changes, and copies of approved ones, are sealed and get in nobody's way."""

import os
import subprocess

import pytest

from tests.coding.history.team import Team, hook, sed
from tests.repo import HOOK, OTHER_HOOK, TEST


def is_sealed(ours, **slots):
    return ours.breach == [] and ours.sealed() == ours.text(HOOK) == hook(**slots)


def edit_between_turns(ours, slot, word):
    ours.stop()
    ours.edit(slot, word)
    return ours.prompt()


@pytest.mark.parametrize(
    "command",
    [
        "git pull -q && make install",
        "git pull -q --rebase",
        "git fetch -q && git push -q origin origin/main:refs/heads/copy && git merge origin/main",
        "git fetch -q && git fetch -q origin before-init:refs/tags/x; git merge origin/main",
        "git fetch -q && git cherry-pick origin/main",
        "git fetch -q && git format-patch -1 --stdout origin/main | git am",
        "git fetch -q && git merge --no-ff --no-commit origin/main",
        "git fetch -q && git merge --squash origin/main && git commit -qm Squash",
    ],
)
def test_a_teammates_change(team, command):
    team.ours.script("git commit -q --allow-empty -m Own")
    team.publish(3, "theirs")
    assert "git history" in team.ours.script(command).notice and is_sealed(team.ours, s3="theirs")


def test_a_branch_that_is_fetched_by_name(team):
    team.theirs.shell(f"{sed(3, 'theirs')} && git commit -qam Fix && git push origin @:refs/pull/1")
    team.ours.script("git fetch -q origin refs/pull/1:request && git switch -q request")
    assert is_sealed(team.ours, s3="theirs")


def test_sealing_runs_none_of_their_code(team):
    team.theirs.put(TEST, f"touch {team.ours.root}/../ran\n")
    team.theirs.put(".seedfsm/tests/test-spec.sh", f"touch {team.ours.root}/../ran\n")
    team.theirs.shell("git commit -qam Tests")
    team.publish(3, "theirs")
    team.ours.call("git pull -q")
    assert is_sealed(team.ours, s3="theirs") and not (team.ours.root.parent / "ran").exists()


@pytest.mark.parametrize("how", ["--rebase", "--no-rebase"])
def test_a_close_and_a_teammates_change_to_the_same_file(team, how):
    team.ours.land(1, "fix")
    team.publish(3, "theirs")
    team.ours.call(f"git pull -q {how}")
    assert is_sealed(team.ours, s1="fix", s3="theirs")


@pytest.mark.slow
def test_closes_that_are_squashed(ours):
    ours.land(1, "first")
    ours.land(1, "second")
    ours.call("git reset -q --soft HEAD~2 && git commit -qm Both && git branch both")
    ours.call("git switch -q --detach HEAD~")
    assert is_sealed(ours)
    ours.call("git switch -q both")
    assert is_sealed(ours, s1="second")


def test_the_operators_editor(ours):
    for word in ("one", "two"):
        assert "which you changed" in edit_between_turns(ours, 2, word).notice
        assert is_sealed(ours, s2=word)
    ours.script(sed(2, "one"))
    assert ours.breach == [HOOK]


@pytest.mark.parametrize("who", ["agent", "operator"])
@pytest.mark.parametrize("operation", ["rebase", "merge"])
def test_the_operators_edit_outlives_a_stopped_autostash(team, operation, who):
    ours = team.ours
    ours.script("echo ours > src/a.py && git commit -qam Ours")
    team.theirs.put("src/a.py", "theirs\n")
    team.theirs.commit("Theirs")
    team.publish(3, "theirs")
    edit_between_turns(ours, 1, "mine")
    pull = f"git fetch -q && git {operation} --autostash origin/main"
    if who == "agent":
        ours.call(pull)
    else:
        ours.stop()
        ours.shell(pull)
        ours.prompt()
    assert is_sealed(ours, s3="theirs")
    ours.call(f"git {operation} --abort")
    assert is_sealed(ours, s1="mine")


def test_the_operators_edit_after_an_interrupted_call(ours):
    ours.may_run("./slow.sh")
    ours.hook("Interrupt")
    ours.edit(2, "mine")
    ours.prompt()
    assert is_sealed(ours, s2="mine")


def test_the_operators_edit_after_turning_down_the_agents(ours):
    ours.may_write("src/a.py")
    ours.edit(2, "mine")
    ours.prompt()
    assert is_sealed(ours, s2="mine")


def test_the_agent_may_commit_what_is_sealed(team):
    edit_between_turns(team.ours, 2, "mine")
    team.publish(4, "theirs")
    team.ours.call("git commit -qam Theirs && git pull -q --rebase")
    assert is_sealed(team.ours, s2="mine", s4="theirs")


@pytest.mark.parametrize(
    "calls",
    [["git stash", "git pull -q", "git stash pop"], ["git pull -q --rebase --autostash"]],
)
def test_a_stash_of_sealed_work(team, calls):
    edit_between_turns(team.ours, 2, "mine")
    team.publish(4, "theirs")
    for call in calls:
        notice = team.ours.call(call).notice
        assert "breach" not in notice and "recover" not in notice
    assert is_sealed(team.ours, s2="mine", s4="theirs")


@pytest.mark.slow
def test_a_branch_from_before_init(ours):
    ours.land(1, "fix")
    assert "breach" not in ours.call("git checkout -q before-init").notice
    assert is_sealed(ours) and not (ours.root / ".seedfsm").exists()
    assert "rules that were sealed before" in " ".join(ours.status["to_operator"])
    assert ours.call("make").raw == {} and not ours.may_write("src/a.py").denied
    assert ours.may_write(".seedfsm/spec.toml").denied
    assert "breach" not in ours.call("git checkout -q main").notice and is_sealed(ours, s1="fix")
    assert ".seedfsm/spec.toml" in ours.script("rm -r .seedfsm").notice


@pytest.mark.parametrize("drafted", [HOOK, OTHER_HOOK])
def test_the_operator_pulls_under_a_lock(team, drafted):
    ours, new = team.ours, drafted.replace("guard", "new")
    team.theirs.put(new, "echo new\n")
    team.publish(3, "theirs")
    ours.unlock(drafted.split("/")[2])
    ours.write(drafted, hook(s0="draft"))
    ours.git("pull", "-q", "--autostash")
    assert ours.fire("discard_lock") and is_sealed(ours, s3="theirs")
    ours.land(1, "fix", drafted)
    assert ours.committed() == [drafted] and ours.text(new) == "echo new\n"


def test_a_call_that_moves_no_ref_starts_no_process(ours, monkeypatch):
    ours.script("git commit -q --allow-empty -m Own")
    ours.script("true")
    monkeypatch.setattr(subprocess, "Popen", None)
    assert ours.may_run("make").raw == ours.after(command="make").raw == {}
    assert ours.write("src/a.py", "x = 2\n").raw == {}


@pytest.mark.parametrize("attributes", ["* text eol=crlf", "*.sh ident"])
def test_files_that_git_converts(team, attributes):
    team.theirs.put(".gitattributes", f"{attributes}\n")
    team.publish(3, "$Id$")
    team.ours.call("git pull -q")
    on_disk = (team.ours.root / HOOK).read_bytes().decode()
    assert team.ours.breach == [] and team.ours.sealed() == on_disk != hook(s3="$Id$")


@pytest.mark.slow
def test_in_a_reftable_repository(tmp_path, monkeypatch):
    if newer := os.environ.get("SEEDFSM_NEWER_GIT"):  # the directory that holds it
        monkeypatch.setenv("PATH", newer, prepend=os.pathsep)
    probe = ["git", "init", "-q", "--ref-format=reftable", tmp_path / "probe"]
    if subprocess.run(probe, capture_output=True).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("reftable needs git 2.45 or newer")
    monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", "reftable")
    team = Team.create(tmp_path)
    ours = team.ours
    assert (ours.root / ".git/reftable").is_dir()
    ours.prompt()
    team.theirs.put("src/a.py", "theirs\n")
    team.publish(3, "theirs")
    ours.script("echo ours > src/a.py && git commit -qam Own && git fetch -q")
    ours.call("git cherry-pick origin/main")
    assert ours.git("ls-files", "-u") and is_sealed(ours, s3="theirs")
    ours.call("git commit -qam Resolved")
    ours.script(f"git switch -qc side && {sed(0, 'bad')} && git commit -qam X && git switch -q -")
    ours.stop()
    ours.git("merge", "side")
    ours.prompt()
    assert ours.breach == [HOOK]
