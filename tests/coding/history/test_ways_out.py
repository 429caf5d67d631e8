"""Ending a breach, and what the operator is told meanwhile."""

import re

import pytest

from tests.coding.history.team import hook, sed
from tests.repo import BODY, CHECK, HOOK, OTHER_HOOK, TEST


def advice(ours):
    return " ".join(ours.status["to_operator"])


def test_the_changed_files_become_the_locks_draft(ours):
    ours.script(sed(0, "draft"))
    assert ours.ask("[PLUGIN-LOCK] b" + BODY).denied and ours.may_write(HOOK).denied
    ours.unlock()
    assert ours.breach == [] and ours.sealed() == hook()
    assert ours.fire("close_lock") and ours.committed() == [HOOK]
    assert ours.sealed() == hook(s0="draft")


def test_a_draft_that_fails_does_not_land(ours):
    ours.script(f"echo 'echo no' > {HOOK}")
    ours.unlock()
    assert ours.fire("close_lock").cause == "tests_are_failing"
    assert ours.fire("discard_lock") and ours.text(HOOK) == hook()


def test_a_changed_test_still_needs_its_test_lock(ours):
    ours.script(f"{sed(0, 'draft')} && echo '# more' >> {TEST}")
    ours.unlock()
    assert ours.breach == [TEST] and not ours.fire("close_lock")
    ours.approve("[TEST-LOCK] test-guard.sh")
    assert ours.fire("close_lock") and ours.sealed(TEST) == CHECK + "# more\n"


def test_no_question_is_admitted_for_wiring(ours):
    ours.script("echo '{\"disableAllHooks\": true}' > .claude/settings.json")
    assert ours.ask("[GMODE]" + BODY).denied and ours.ask("[PLUGIN-LOCK] a" + BODY).denied


def test_a_close_approves_a_commit_for_good(ours):
    ours.script(f"{sed(0, 'draft')} && git commit -qam Sneak")
    ours.unlock()
    assert ours.fire("close_lock")
    ours.call("git switch -q --detach HEAD~")
    ours.call("git switch -q main")
    assert ours.breach == [] and ours.sealed() == hook(s0="draft")


@pytest.mark.parametrize("operation", ["rebase", "merge"])
@pytest.mark.slow
def test_a_conflict_in_a_hook(team, operation):
    ours = team.ours
    ours.land(1, "fix")
    ours.call("git commit -q --amend -m 'Keep this message'")
    team.publish(1, "theirs")
    notice = ours.call(f"git fetch -q; git {operation} origin/main").notice
    assert "breach" in notice and "sealed" not in notice and "accept" not in notice
    for told in (notice, advice(ours)):
        assert f"conflict in {HOOK}" in told and f"`git {operation} --abort`" in told
        assert "outside a lock" not in told
    assert ours.fire("restore").cause == "restorable"
    assert "restore" not in ours.may_write(HOOK).reason + " ".join(ours.status["moves"])
    ours.unlock()
    ours.write(HOOK, hook(s1="both"))
    assert f"git {operation} --continue" in ours.fire("close_lock").to_agent
    ours.call(f"git {operation} --continue")
    assert "Keep this message" in ours.git("log", "-3", "--format=%s")
    assert ours.git("status", "--porcelain") == "" and advice(ours) == ""
    ours.call("git switch -q --detach origin/main")
    ours.call("git switch -q main")
    assert ours.breach == [] and ours.sealed() == hook(s1="both")


def test_a_conflict_that_is_settled_by_keeping_an_approved_version(team):
    ours, both = team.ours, "theirs\\n# mine"
    ours.land(1, both)
    team.publish(1, "theirs")
    ours.call(f"git pull -q; git checkout --ours . && git add {HOOK}")
    for step in ("commit -qm Merge", "switch -q --detach origin/main", "switch -q main"):
        assert not ours.call(f"git {step}").denied
    assert ours.breach == [] and "# mine" in ours.sealed() and ours.git("log", "--merges")


@pytest.mark.slow
def test_a_merge_that_keeps_only_our_side_lands_under_a_lock(team):
    ours = team.ours
    ours.land(1, "mine")
    team.publish(1, "theirs")
    ours.call("git pull -q")
    ours.unlock()
    ours.write(HOOK, hook(s1="mine"))
    assert ours.fire("close_lock")
    assert "breach" in ours.call("git commit -qam Merge").notice
    ours.unlock()
    assert ours.fire("close_lock") and ours.breach == [] and ours.sealed() == hook(s1="mine")


def test_the_operators_conflict_is_not_sealed_with_its_markers(team):
    team.ours.land(1, "fix")
    team.publish(1, "theirs")
    team.ours.stop()
    team.ours.shell("git pull")
    team.ours.prompt()
    assert team.ours.breach == [HOOK] and team.ours.sealed() == hook(s1="fix")


def test_a_restore_keeps_a_pull_that_came_with_the_edit(team):
    team.publish(3, "theirs")
    notice = team.ours.script(f"git pull -q && {sed(0, 'bad')}").notice
    assert "breach" in notice and "sealed" not in notice
    assert team.ours.fire("restore") and team.ours.text(HOOK) == hook(s3="theirs")


def test_no_restore_where_a_teammates_commit_is_mixed_in(team):
    team.publish(3, "theirs")
    team.ours.script(f"{sed(0, 'bad')} && git commit -qam Sneak && git pull -q")
    assert not team.ours.fire("restore") and "restore" not in advice(team.ours)
    team.ours.call("git reset -q --hard origin/main")
    assert team.ours.breach == [] and team.ours.sealed() == hook(s3="theirs")


@pytest.mark.parametrize(("choice", "word"), [("To drop it", "empty"), ("To keep it", "bad")])
def test_status_says_how_to_end_a_disagreement_with_head(ours, choice, word):
    ours.script(f"{sed(0, 'bad')} && git commit -qam Sneak")
    assert ours.fire("restore") and ours.breach == []
    assert "HEAD holds an unapproved change" in advice(ours)
    command = re.search(f"{choice}.*?`(.*?)`", advice(ours))[1]
    ours.stop()
    assert ours.shell(f"GIT_EDITOR='echo Undo >' {command}").returncode == 0
    ours.governor.signal("accept_changes")
    assert (advice(ours), ours.sealed()) == ("", hook(s0=word))


def test_status_names_what_is_sealed_and_not_committed(ours):
    ours.stop()
    ours.edit(2, "mine", OTHER_HOOK)
    ours.prompt()
    assert f"{OTHER_HOOK} is sealed and not committed" in advice(ours)


def test_a_commit_that_was_taken_back_does_not_haunt_later_pulls(team):
    ours = team.ours
    ours.script(f"{sed(0, 'bad')} && git commit -qam Sneak")
    ours.fire("restore")
    ours.call("git commit -qam 'Take it back'")
    team.publish(3, "theirs")
    ours.call("git pull -q --rebase")
    assert ours.breach == [] and ours.sealed() == hook(s3="theirs")


def test_a_damaged_record_of_commits_is_repaired(ours):
    ours.project.provenance.database.write_bytes(b"damaged" * 1000)
    ours.git("commit", "-q", "--allow-empty", "-m", "Move a ref")
    assert "seedfsm repair" in ours.may_run("make").reason
    assert "which commits were the agent's" in ours.cli("repair").stdout
    assert ours.call("make").raw == {} and "breach" in ours.script(sed(0, "bad")).notice


def test_an_accepted_edit_on_top_of_a_commit_outlasts_the_next_move_of_a_ref(ungoverned):
    repo = ungoverned.init()
    repo.commit("Add the rules")
    repo.put(".seedfsm/spec.toml", repo.text(".seedfsm/spec.toml") + "# A remark.\n")
    assert repo.cli("accept").returncode == 0
    repo.git("branch", "other")
    assert not repo.prompt().notice and repo.status["breach"] == []
