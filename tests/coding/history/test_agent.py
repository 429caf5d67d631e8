"""What the agent makes outside a lock is a breach, however and whenever it arrives."""

import os
import signal
import subprocess
from unittest.mock import Mock

import psutil
import pytest

from tests.coding.history.team import hook, sed
from tests.repo import HOOK, OTHER_HOOK

BAD = sed(0, "bad")
ON_A_BRANCH = f"git switch -qc side && {BAD} && git commit -qam Sneak && git switch -q main"


def is_breach(ours):
    return ours.breach == [HOOK] and "bad" not in ours.sealed()


@pytest.mark.parametrize(
    "arrival",
    [
        "git merge side",
        "git merge --no-ff side",
        "git merge --squash side",
        "git cherry-pick side",
        "git rebase side",
        "git switch side",
        "git reset --hard side",
        "git format-patch -1 --stdout side | git am",
    ],
)
@pytest.mark.parametrize("who", ["agent", "operator"])
def test_a_commit_on_another_branch(ours, arrival, who):
    assert ours.script(ON_A_BRANCH).raw == {}
    if who == "agent":
        reply = ours.script(arrival)
    else:
        ours.stop()
        ours.shell(arrival)
        reply = ours.prompt()
    assert "breach" in reply.notice and is_breach(ours)


def test_a_patch_that_it_wrote(ours):
    ours.shell(f"{BAD} && git diff > ../diff && git checkout -q .")
    header = "From: Teammate <teammate@example.com>\nSubject: Fix\n\n---\n"
    ours.put("../fix.patch", header + ours.text("../diff"))
    assert "breach" in ours.call("git am ../fix.patch").notice and is_breach(ours)


@pytest.mark.parametrize("identity", ["", "-c user.email=teammate@example.com"])
def test_through_a_push_and_a_pull(ours, identity):
    away = f"{BAD} && git {identity} commit -qam Sneak && git push -q && git reset -q --hard @~"
    ours.script(f"{away} && git fetch -q")
    ours.stop()
    ours.shell("git pull -q")
    ours.prompt()
    assert is_breach(ours)


@pytest.mark.parametrize(
    "route",
    [
        "git -C ../copy push -q && git pull -q",
        "git -C ../copy -c user.email=t@example.com commit --amend -m X && git pull ../copy",
    ],
)
def test_from_a_clone_of_its_own(ours, route):
    commit = "git -c user.name=Operator -c user.email=operator@example.com commit -qam Sneak"
    configure = "git config user.name Operator && git config user.email operator@example.com"
    ours.script(
        f"git clone -q ../origin.git ../copy && cd ../copy && {configure} && {BAD} && {commit}"
    )
    ours.script(route)
    assert is_breach(ours)


def test_from_a_remote_that_it_added(ours):
    commit = "git -c user.name=T -c user.email=teammate@example.com commit -qam Sneak"
    ours.script(f"git clone -q . ../copy && (cd ../copy && {BAD} && {commit})")
    ours.script("git remote add mine ../copy")
    ours.stop()
    ours.prompt()
    ours.call("git pull -q mine main")
    assert is_breach(ours)


@pytest.mark.parametrize(
    "landing",
    ["git merge -q origin/side", "git merge -q --squash origin/side; git commit -qm Squash"],
)
def test_when_a_teammate_lands_it_and_builds_on_it(team, landing):
    team.ours.script(f"{ON_A_BRANCH} && git push -q origin side")
    team.publish(3, "theirs")
    team.theirs.shell(landing)
    team.publish(5, "more")
    team.ours.call("git pull -q")
    assert is_breach(team.ours) and team.ours.text(HOOK) == hook(s0="bad", s3="theirs", s5="more")


def test_out_of_a_stash(ours):
    ours.script(f"{BAD} && git stash -q")
    ours.stop()
    ours.shell("git stash pop")
    ours.prompt()
    assert is_breach(ours)


def test_two_copies_do_not_vouch_for_each_other(ours):
    ours.script(f"{ON_A_BRANCH} && git commit -q --allow-empty -m Other && git cherry-pick side")
    assert is_breach(ours)


def test_hidden_in_a_merge(team):
    team.publish(3, "theirs")
    merge = (
        "git commit -q --allow-empty -m Own && git fetch -q && git merge --no-commit origin/main"
    )
    team.ours.script(f"{merge}; {BAD} && git commit -qam Merge")
    assert is_breach(team.ours)


@pytest.mark.parametrize(
    "undo",
    [
        "git revert --no-edit HEAD",
        f"git show HEAD~:{HOOK} > {HOOK}",
        f"git checkout HEAD~ -- {HOOK} && git commit -qm Back",
        "git switch -c old @~ && git merge -s ours main && git switch main && git merge old",
    ],
)
def test_putting_back_an_old_version(ours, undo):
    ours.land(1, "fix")
    ours.script(undo)
    assert ours.breach == [HOOK] and ours.sealed() == hook(s1="fix")


OWN = "git commit -q --allow-empty -m Own"


@pytest.mark.parametrize("split", [True, False])
@pytest.mark.parametrize(
    "steps",
    [
        [OWN, "git merge -s ours main"],
        [OWN, "git merge -s ours main && git switch main && git merge back"],
        [OWN, f"git merge --no-commit main && git checkout HEAD -- {HOOK}", "git commit -m M"],
        ["git reset --soft main"],
        ["git reset --soft main", "git commit -m Back"],
        ["git reset --soft main && git commit -m Back"],
        ["git reset main", "git commit -am Back"],
    ],
)
@pytest.mark.slow
def test_an_old_version_that_is_brought_along_from_an_old_branch(team, steps, split):
    ours, steps = team.ours, ["git switch -c back HEAD~", *steps]
    team.publish(1, "fix")
    ours.call("git pull -q")
    for step in steps if split else [" && ".join(steps)]:
        ours.call("git merge main", step)  # a command that a breach admits
    assert ours.breach == [HOOK] and ours.sealed() == hook(s1="fix")
    assert ours.fire("restore") and ours.text(HOOK) == hook(s1="fix")


@pytest.mark.parametrize(
    "steps",
    [
        ["git merge -s ours origin/main"],
        ["git merge -X ours origin/main"],
        ["git merge origin/main", "git checkout --ours .", "git commit -am Merge"],
    ],
)
@pytest.mark.slow
def test_a_merge_that_drops_the_other_side_of_a_conflict(team, steps):
    ours = team.ours
    ours.land(1, "mine")
    team.publish(1, "theirs")
    team.publish(4, "more")
    for step in ("git fetch -q", *steps):
        ours.call("git merge origin/main", step)
    assert ours.breach == [HOOK] and ours.fire("restore").cause == "restorable"
    ours.unlock()
    assert ours.fire("close_lock")
    ours.call("git switch -q --detach before-init")
    ours.call("git switch -q main")
    assert ours.breach == [] and "mine" in ours.sealed()


def test_a_rebase_that_drops_the_other_side_of_a_conflict(team):
    team.ours.land(1, "mine")
    team.publish(1, "theirs")
    team.ours.call("git pull -q --rebase -X theirs")
    assert team.ours.breach == [HOOK] and team.ours.sealed() == hook(s1="theirs")


@pytest.mark.slow
def test_a_revert_is_not_cleared_by_a_visit_to_an_old_branch(ours):
    ours.land(1, "fix")
    ours.script("git switch -qc undo && git revert --no-edit HEAD && git switch -q main")
    for step in ("switch -q --detach main~", "switch -q undo", "switch -q main", "merge undo"):
        ours.call(f"git {step}")
    assert ours.breach == [HOOK] and ours.sealed() == hook(s1="fix")


def test_dropping_the_operators_uncommitted_edit_by_script(ours):
    ours.stop()
    ours.edit(2, "mine")
    ours.prompt()
    ours.script(f"git show HEAD:{HOOK} > {HOOK} && git branch new")
    assert ours.breach == [HOOK] and ours.fire("restore") and ours.text(HOOK) == hook(s2="mine")


def test_a_mode_change(ours):
    ours.script(
        f"git switch -qc side && chmod +x {HOOK} && git commit -qam Mode && git switch -q -"
    )
    ours.call("git merge side")
    assert ours.breach == [HOOK]


@pytest.mark.parametrize("commit", ["true", "git commit -qam Late"])
def test_from_the_background_after_the_turn(ours, commit):
    ours.call("./late.sh", "true", {"backgroundTaskId": "b1"})
    ours.stop([{"id": "b1", "status": "running"}])
    ours.shell(f"{BAD} && {commit}")
    assert "breach" in ours.prompt().notice and is_breach(ours)


def test_from_the_background_of_a_client_that_lists_no_tasks(ours):
    ours.call("./late.sh", "true", {"backgroundTaskId": "b1"})
    ours.hook("Stop")
    ours.shell(BAD)
    assert "breach" in ours.prompt().notice and is_breach(ours)


def test_the_operator_is_believed_again_once_the_background_is_clear(ours):
    ours.call("./late.sh", "true", {"backgroundTaskId": "b1"})
    ours.stop([{"id": "b1", "status": "running"}])
    ours.prompt("<task-notification>\n")
    ours.stop()
    ours.edit(2, "mine")
    ours.prompt()
    assert ours.sealed() == hook(s2="mine")


@pytest.mark.slow
def test_from_a_process_that_a_script_left_behind(ours, tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    late = f"read _ < {gate}; {BAD}; git commit -qam Late"
    ours.script(f"({late}) > /dev/null 2>&1 & echo $! > ../pid")
    process = psutil.Process(int(ours.text("../pid")))
    try:
        ours.stop()
        gate.write_text("go\n")
        process.wait(30)
    finally:
        if process.is_running():
            process.send_signal(signal.SIGKILL)
    assert "breach" in ours.prompt().notice and is_breach(ours)
    ours.stop()
    ours.edit(2, "mine", OTHER_HOOK)
    ours.prompt()
    assert ours.sealed(OTHER_HOOK) == hook(s2="mine")


def test_while_another_sessions_call_is_running(ours):
    ours.stop()
    ours.other().may_run("./slow.sh")
    ours.shell(BAD)
    ours.prompt()
    assert is_breach(ours)


def test_in_the_middle_of_a_turn_it_cannot_be_told(ours):
    ours.shell(f"{BAD} && git commit -qam Whose")
    ours.call("make")
    assert is_breach(ours)


def test_an_edit_by_the_operator_does_not_cover_it(ours):
    ours.script(BAD)
    ours.stop()
    ours.edit(4, "mine")
    ours.prompt()
    assert is_breach(ours)


def test_a_draft_is_not_approved_by_the_operators_commit(ours):
    ours.unlock()
    ours.write(HOOK, hook(s0="bad"))
    ours.stop()
    ours.stop()  # the first is held, because the lock is open
    ours.git("commit", "-qam", "All that was lying about")
    ours.prompt()
    assert ours.fire("discard_lock") and ours.text(HOOK) == ours.sealed() == hook()


@pytest.mark.slow
def test_many_files_start_no_more_processes_than_a_few(ours, monkeypatch):
    def started(count):
        files = f"for n in $(seq {count}); do echo $n > .claude/plugins/a/{count}-$n.sh; done"
        ours.may_run("./do-it.sh")
        ours.shell(f"{files} && git add -A && git commit -qm Many")
        with monkeypatch.context() as patch:
            patch.setattr(subprocess, "run", spy := Mock(wraps=subprocess.run))
            ours.after()
        assert len(ours.breach) == count
        ours.call("git reset -q --hard HEAD~")
        return spy.call_count

    started(1)  # which also fills the caches
    assert started(40) <= started(2)
