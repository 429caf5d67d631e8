"""`seedfsm review BASE`, in a clone that has no store."""

import json

import pytest

from seedfsm.cli import main
from tests.repo import CHECK, HOOK, OTHER_HOOK, TEST

SPEC = ".seedfsm/spec.toml"


@pytest.fixture
def review(team, monkeypatch, capsys):
    monkeypatch.chdir(team.theirs.root)

    def run(*options, base="origin/main"):
        if team.theirs.git("status", "--porcelain"):
            team.theirs.commit("Change | <b>things</b>")
        status = main(["review", base, *options])
        printed = capsys.readouterr()
        assert team.theirs.git("status", "--porcelain") == ""
        return status, json.loads(printed.out) if options else printed.out + printed.err

    return run


def runs(found):
    return [(run["plugin"], run["tests"], run["passed"]) for run in found["runs"]]


def test_no_guarded_change(team, review):
    team.theirs.put("src/a.py", "x = 2\n")
    team.theirs.put(".claude/settings.json", '{"model": "other"}\n')
    status, text = review()
    assert status == 0 and "No guarded file has changed" in text


def test_a_close_and_a_plain_commit_are_told_apart(team, review):
    team.ours.land(1, "fix")
    team.theirs.git("pull", "-q", team.ours.root, "main")
    team.theirs.edit(3, "by hand", OTHER_HOOK)
    status, found = review("--json")
    claims = [(change["path"], change["claims_a_close"]) for change in found["changes"]]
    assert (status, claims) == (0, [(HOOK, True), (OTHER_HOOK, False)])
    assert runs(found) == [("a", "head", True), ("b", "head", True)]
    text = review()[1]
    assert "only a claim" in text and "the evidence" in text and "<b>" not in text


def test_a_merge_that_drops_a_change_is_named_and_a_plain_one_is_not(team, review):
    team.publish(1, "fix")
    own = "git commit -q --allow-empty -m Own"
    team.theirs.shell(f"git switch -c back @~ && {own} && git merge -s ours main -m Drop")
    team.theirs.shell(f"git switch -c side main~ && {own}2 && git switch back && git merge side")
    [change] = review("--json")[1]["changes"]
    assert [(each["subject"], each["claims"]) for each in change["commits"]] == [("Drop", None)]


def test_a_trailer_does_not_stand_in_for_the_tests(team, review):
    team.theirs.put(HOOK, "echo no\n")
    team.theirs.commit("Update plugin a\n\nSeedfsm-Lock: a 7")
    status, text = review()
    assert status == 1 and "claims a close" in text and "not ok" in text


def test_a_weakened_test_shows(team, review):
    team.theirs.put(HOOK, "echo no\n")
    team.theirs.put(TEST, "true\n")
    status, found = review("--json")
    assert (status, runs(found)) == (1, [("a", "head", True), ("a", "base", False)])


def test_a_deleted_test_shows(team, review):
    (team.theirs.root / TEST).unlink()
    status, found = review("--json")
    assert (status, runs(found)) == (1, [("a", "head", False), ("a", "base", True)])


def test_tests_find_what_git_ignores_and_not_what_is_uncommitted(team, review):
    team.theirs.put(".gitignore", "build/\n")
    team.theirs.put("build/ready", "")
    team.theirs.put(TEST, f"[ -e ../../../build/ready ] || exit 1\n{CHECK}")
    assert review()[0] == 0


def test_what_the_base_did_since_is_not_the_branchs(team, review):
    team.ours.land(1, "fix", OTHER_HOOK)
    team.ours.git("push", "-q")
    team.theirs.git("fetch", "-q")
    team.theirs.edit(3, "theirs")
    assert [change["path"] for change in review("--json")[1]["changes"]] == [HOOK]


def test_a_plugin_with_no_tests_and_wiring_are_left_to_the_reader(team, review):
    team.theirs.put(".claude/plugins/c/hook.sh", "true\n")
    team.theirs.put(".claude/settings.json", '{"disableAllHooks": true}\n')
    status, text = review()
    assert status == 0 and "Read that diff yourself" in text and "settings.json" in text


@pytest.mark.slow
def test_the_branch_cannot_change_the_rules_that_judge_it(team, review):
    team.theirs.put(SPEC, 'extends = "gate"\n[layout.plugins]\n".claude/plugins/*" = false\n')
    team.theirs.put(HOOK, "echo no\n")
    status, found = review("--json")
    assert status == 1 and ("a", "head", False) in runs(found) and not found["spec_diff"]["ok"]


def test_a_spec_that_does_not_load_fails(team, review):
    team.theirs.put(SPEC, "not toml")
    status, text = review()
    assert status == 1 and "The spec does not load" in text


@pytest.mark.parametrize(
    ("base", "cause"), [("nowhere", "knows no commit"), ("before-init", "no rules to judge")]
)
def test_a_base_that_cannot_judge(review, base, cause):
    status, text = review(base=base)
    assert status == 2 and cause in text
