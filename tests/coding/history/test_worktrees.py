"""Linked worktrees, wherever they lie, with no `init` of their own."""

import shutil

import pytest

from tests.coding.history.team import Checkout, hook, sed
from tests.repo import HOOK

PLACES = ["../f", ".worktrees/f", ".claude/worktrees/f"]


@pytest.mark.parametrize("place", PLACES)
def test_another_sessions_copies_are_not_writable(ours, place):
    ours.call(f"git worktree add -q {place}")
    assert ours.may_write(f"{place}/{HOOK}").denied
    assert ours.may_run(f"cd {place} && echo x > {HOOK}").denied
    assert not ours.may_write(f"{place}/src/a.py").denied
    ours.unlock()
    assert ours.may_write(f"{place}/{HOOK}").denied


@pytest.mark.parametrize("place", PLACES)
def test_what_a_script_commits_there_is_a_breach_on_arrival(ours, place):
    ours.script(
        f"git worktree add -q {place} && cd {place} && {sed(0, 'bad')} && git commit -qam X"
    )
    ours.call(f"git worktree remove {place}")
    assert "breach" in ours.call("git merge f").notice and ours.sealed() == hook()


def test_what_a_script_leaves_there_for_the_operator_to_commit(ours):
    linked = ours.worktree("../f")
    ours.script(f"cd ../f && {sed(0, 'bad')}")
    ours.stop()
    linked.git("commit", "-qam", "All that was lying about")
    ours.git("merge", "f")
    ours.prompt()
    assert ours.breach == [HOOK]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.slow
def test_the_ceremony_runs_there_and_merges_without_a_breach(ours, place):
    linked = ours.worktree(place)
    assert linked.hook("SessionStart").notice == "" and not linked.may_run("ls").denied
    linked.prompt()
    assert linked.may_write(HOOK).denied
    linked.land(1, "fix")
    assert ours.status["phase"] == "idle" and ours.sealed() == hook()
    assert linked.may_write(ours.root / HOOK).denied
    ours.land(3, "other")
    assert "git history" in ours.call("git merge f").notice
    assert ours.breach == [] and ours.sealed() == hook(s1="fix", s3="other")


def test_a_first_session_does_not_trust_what_it_finds(ours):
    linked = ours.worktree("../f")
    ours.script(f"cd ../f && {sed(0, 'bad')}")
    ours.stop()
    assert "breach" in linked.hook("SessionStart").notice and linked.sealed() == hook()


def test_a_script_there_cannot_pass_for_the_operator_here(ours):
    linked = ours.worktree("../f")
    ours.stop()
    linked.script(f"cd ../ours && {sed(0, 'bad')}")
    linked.stop()
    ours.prompt()
    assert ours.breach == [HOOK]


def test_a_worktree_from_before_init_has_the_sealed_rules(ours):
    linked = ours.worktree("../old", "--detach")
    linked.git("checkout", "-q", "before-init")
    linked.hook("SessionStart")
    assert linked.breach == [] and linked.may_write(HOOK).denied


def test_displaced_work_outlives_the_worktree_and_its_state_does_not(ours):
    linked = ours.worktree("../f")
    linked.unlock()
    linked.write(HOOK, hook(s0="draft"))
    told = linked.fire("discard_lock").to_agent
    linked.unlock()
    ours.git("worktree", "remove", "../f")
    assert ours.recovered(told, HOOK) == hook(s0="draft")
    ours.git("worktree", "add", "-q", "../f", "f")
    assert linked.status["lock"] is None and linked.may_write(HOOK).denied


def test_init_in_a_linked_worktree_governs_the_others(ungoverned):
    main = Checkout(ungoverned.root)
    main.worktree("../f").init("gate")
    main.hook("SessionStart")
    assert main.breach == [] and main.may_write(HOOK).denied and not main.may_run("make").denied


@pytest.mark.slow
def test_a_store_in_the_worktrees_git_directory_moves_out(ours):
    """Release 0.1.0 kept it there, with a vault of its own."""
    linked = ours.worktree("../f")
    linked.unlock()
    linked.write(HOOK, hook(s0="first"))
    told = linked.fire("discard_lock").to_agent
    linked.unlock()
    site = linked.project.site
    linked.project.store.close()
    shutil.rmtree(site.first_store)
    site.store.rename(site.first_store)
    shutil.copytree(site.vault, site.first_store / "vault")
    (site.vault / "refs/seals/f").replace(site.first_store / "vault/refs/seal")
    shutil.rmtree(site.vault / "refs/displaced")

    linked.write(HOOK, hook(s0="second"))
    assert linked.fire("close_lock") and linked.cli("replay").returncode == 0
    ours.git("worktree", "remove", "../f")
    assert ours.recovered(told, HOOK) == hook(s0="first")
