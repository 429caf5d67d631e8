"""The two ways to land, and what a close commits."""

import functools
import json
import re
import signal
import stat
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest

from seedfsm.engine.events import Fire
from tests.coding.wirings import SCRIPT, governed, hooks
from tests.programs import NODE_PROGRAMS, need
from tests.repo import BETTER, BODY, BROKEN, CHECK, HOOK, TEST

A = ".claude/plugins/a"
BARE, FIXED = ".claude/hooks/hook.js", "// fixed\n"
REVIEW = "[PLUGIN-REVIEW] hooks"


@pytest.fixture
def untested(tmp_path):
    repo = governed(tmp_path, {BARE: "// wrong\n"})
    repo.prompt()
    assert "It has no tests." in repo.unlock("hooks").context
    repo.write(BARE, FIXED)
    return repo


def shown(repo):
    return repo.governor.request(REVIEW).request.options[1].description


def message(repo):
    return repo.git("log", "-1", "--format=%B")


@pytest.mark.slow
def test_a_plugin_with_no_tests_lands_by_review(untested):
    assert f"`{REVIEW}`" in untested.fire("close_lock", "fix: mend the hook").reason
    assert f"{BARE}: +1 -1\n@@ -1 +1 @@\n-// wrong\n+// fixed" in shown(untested)
    assert [each["label"] for each in untested.ask(REVIEW, "c").options] == [
        "Reject",
        "Land this change",
    ]
    assert "Committed as" in untested.answer(REVIEW, "Land this change", "c").context
    assert untested.committed() == [BARE] and untested.status["lock"] is None
    assert re.fullmatch(
        "fix: mend the hook\n\n.*Seedfsm-Landed: review", message(untested), re.DOTALL
    )
    assert untested.cli("replay").returncode == 0


def test_an_edit_after_the_question_voids_the_approval(untested):
    untested.ask(REVIEW, "c")
    untested.put(BARE, "// something else\n")
    assert "outdated" in untested.answer(REVIEW, "Land this change", "c").context
    assert untested.status["lock"]["plugin"] == "hooks" and BARE not in untested.committed()


def test_a_diff_hides_nothing_and_a_long_one_goes_into_a_file(untested):
    untested.write(BARE, "a\rb\x1b[2K\u202e{lock.plugin}\0\n")
    (untested.root / BARE).chmod(0o755)
    assert "(now an executable file)" in shown(untested)
    assert "+a\\rb\\x1b[2K\\u202e{lock.plugin}\\x00" in shown(untested)
    untested.write(BARE, "line\n" * 999 + "last\n")
    file = re.search(r"in (\S+\.diff)\n.*\+1000 -1", shown(untested))[1]
    assert Path(file).read_text().endswith("+last\n") and untested.may_write(file).denied


def test_a_stray_step_under_an_untested_lock_is_refused_and_reverts_nothing(untested):
    assert "awaiting_review" in untested.may_run(f"node {BARE} > out.txt").reason
    assert untested.may_write("src/a.py").denied and not untested.fire("exit_gmode")
    assert not untested.may_run(f"node {BARE} > /tmp/out.txt").denied
    assert untested.text(BARE) == FIXED and untested.status["lock"]["plugin"] == "hooks"


def test_unreviewed_work_does_not_outlive_its_session(untested):
    untested.hook("SessionEnd")
    assert untested.text(BARE) == "// wrong\n" and untested.status["lock"] is None
    saved = next(e["evidence"]["saved"] for e in untested.journal if e["event"] == "reverted")
    assert untested.recovered(f"seedfsm recover {saved} DIR", BARE) == FIXED


def test_a_review_cannot_overrule_a_new_test(untested):
    untested.approve("[TEST-LOCK] test-new.sh")
    untested.write(".claude/hooks/tests/test-new.sh", "false\n")
    assert "has tests" in untested.ask(REVIEW).reason
    assert untested.fire("close_lock").cause == "tests_are_failing"


def test_deleting_the_tests_does_not_open_the_way_to_a_review(repo):
    assert "safe-lock" in repo.unlock().context
    repo.write(HOOK, BROKEN)
    repo.approve(f"[TEST-LOCK] {TEST}")
    repo.run(f"rm {TEST}")
    assert "has tests" in repo.ask("[PLUGIN-REVIEW] a").reason
    assert "no test was executed" in repo.fire("close_lock").reason


def test_a_test_beside_its_hook_is_frozen(untested):
    assert "its_test_lock" in untested.may_write(".claude/hooks/hook.test.mjs", "").reason


def test_tests_at_the_top_of_the_project_are_frozen_run_and_committed(tmp_path):
    script, test = "scripts/guard.sh", "tests/hooks/test-guard.sh"
    files = {
        ".claude/settings.json": hooks(script),
        script: SCRIPT,
        test: f"sh {script} | grep ok\n",
    }
    repo = governed(tmp_path, files)
    repo.unlock("guard")
    assert repo.may_write(test).denied
    repo.write(script, BROKEN)
    assert repo.fire("close_lock").cause == "tests_are_failing"
    repo.write(script, BETTER)
    repo.approve("[TEST-LOCK] test-more.sh")
    repo.write("tests/hooks/test-more.sh", "true\n")
    assert repo.fire("close_lock") and repo.committed() == [script, "tests/hooks/test-more.sh"]


def test_a_new_test_that_the_spec_does_not_list_is_refused_with_advice_that_loses_nothing(tmp_path):
    script = "scripts/guard.sh"
    files = {"tests/test-guard.sh": f"sh {script} | grep ok\n", script: SCRIPT}
    repo = governed(tmp_path, files | {".claude/settings.json": hooks(script)})
    repo.unlock("guard")
    reason = repo.ask("[TEST-LOCK] tests/test-more.sh" + BODY).reason
    assert "unlock_test tests/test-more.sh [" in reason and "add your case there" in reason


def test_a_new_test_is_not_moved_from_a_directory_that_exists_to_one_that_does_not(untested):
    untested.put("tests/test_app.py", "")
    reason = untested.ask("[TEST-LOCK] tests/test-new.sh" + BODY).reason
    assert "unlock_test tests/test-new.sh [" in reason


def test_a_first_fix_under_gate_costs_three_dialogs_and_sixty_words(ungoverned):
    repo = ungoverned.init("gate")
    for number, opening in enumerate(["[GMODE]", "[PLUGIN-LOCK] a", f"[TEST-LOCK] {TEST}"]):
        text = opening + "\n" + "word " * 20
        repo.answer(text, repo.ask(text, f"c{number}").options[1]["label"], f"c{number}")
    repo.write(HOOK, BETTER)
    repo.write(TEST, CHECK + "# stricter\n")
    assert repo.fire("close_lock") and repo.committed() == [HOOK, TEST]


def test_what_lay_there_before_the_lock_is_not_committed(ungoverned):
    ungoverned.put(f"{A}/.env", "TOKEN=1\n")
    repo = ungoverned.init()
    repo.put(f"{A}/docs/plan.md", "Unfinished\n")
    repo.unlock()
    repo.write(HOOK, BETTER)
    assert (
        f"as it was before the lock: {A}/.env, {A}/docs/plan.md" in repo.fire("close_lock").to_agent
    )
    assert repo.committed() == [HOOK]


def test_a_tracked_file_is_committed_however_git_or_the_spec_would_overlook_it(ungoverned):
    paths = [
        f"{A}/{name}" for name in ("assumed.sh", "expected.log", "node_modules/m.js", "skipped.sh")
    ]
    for path in paths:
        ungoverned.put(path, "old\n")
    ungoverned.commit("Track them")
    ungoverned.put(".gitignore", "*.log\nnode_modules/\nlib/\n")
    ungoverned.git("update-index", "--assume-unchanged", paths[0])
    ungoverned.git("update-index", "--skip-worktree", paths[3])
    repo = ungoverned.init()
    repo.unlock()
    for path in [*paths, f"{A}/lib/new.sh"]:
        repo.write(path, "new\n")
    assert f"git ignores {A}/lib/" in repo.fire("close_lock").to_agent
    assert repo.committed() == paths
    assert repo.git("ls-files", "-v", paths[0], paths[3]).split()[::2] == ["h", "S"]


@pytest.mark.slow
def test_the_commit_has_the_agents_message_and_no_word_of_the_prompt(repo):
    repo.put(".git/hooks/commit-msg", '#!/bin/sh\ngrep -q "^fix: " "$1"\n')
    (repo.root / ".git/hooks/commit-msg").chmod(0o755)
    repo.prompt("use token abc to fix #12 [skip ci]")
    repo.unlock()
    repo.write(HOOK, BETTER)
    text = "fix: $(tidy)\n\nWhy.\nSeedfsm-Lock: b 1\n\nCo-Authored-By: A <a@example.com>"
    assert repo.cli("fire", "close_lock", text).returncode == 0 and repo.committed() == [HOOK]
    assert message(repo).startswith("fix: $(tidy)\n\nWhy.\n> Seedfsm-Lock: b 1\n\n")
    trailers = repo.git("log", "-1", "--format=%(trailers:keyonly)").split()
    assert trailers == ["Co-Authored-By", "Seedfsm-Job", "Seedfsm-Lock"]
    assert "token abc" not in message(repo) + repo.cli("log", "--json").stdout


def test_a_template_that_git_turned_down_is_committed_by_the_close(repo):
    repo.put(".git/hooks/commit-msg", '#!/bin/sh\ngrep -q "^feat: " "$1"\n')
    (repo.root / ".git/hooks/commit-msg").chmod(0o755)
    assert "left to commit" in repo.unlock("new").context
    repo.write(".claude/plugins/new/README.md", "New.\n")
    assert repo.fire("close_lock", "feat: add it") and repo.git("status", "--porcelain") == ""


def test_a_private_file_stays_private_through_the_vault(ungoverned, tmp_path):
    secret = ungoverned.root / A / ".env"
    secret.write_text("old")
    secret.chmod(0o600)
    repo = ungoverned.init()
    repo.unlock()
    secret.write_text("new")
    saved = re.search(r"recover (\w+)", repo.fire("discard_lock").to_agent)[1]
    assert repo.cli("recover", saved, tmp_path / "out").returncode == 0
    secret.unlink()
    repo.after(command="./script")
    assert repo.fire("restore") and secret.read_text() == "old"
    modes = [stat.S_IMODE(each.stat().st_mode) for each in (secret, tmp_path / "out" / A / ".env")]
    assert modes == [0o600, 0o600]


def test_hidden_state_that_a_test_overwrites_is_saved_first(ungoverned):
    ungoverned.put(TEST, "echo clobbered > data.json; false\n")
    repo = ungoverned.init()
    repo.put(f"{A}/data.json", "live")
    repo.unlock()
    repo.write(HOOK, BETTER)
    assert repo.recovered(repo.fire("close_lock").reason, f"{A}/data.json") == "live"


@pytest.mark.parametrize("interrupted", [True, False])
@pytest.mark.slow
def test_a_hanging_test_can_be_abandoned(ungoverned, tmp_path, interrupted):
    runs = tmp_path / "runs"
    ungoverned.put(TEST, f"echo run >> {runs}; sleep 600\n")
    repo = ungoverned.init()
    repo.unlock()
    repo.write(HOOK, BROKEN)
    command = [sys.executable, "-m", "seedfsm", "fire", "close_lock"]
    # A shell starts its background jobs, which may include pytest, with SIGINT ignored.
    hear = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, cwd=repo.root, stderr=subprocess.DEVNULL, preexec_fn=hear
    ) as closing:
        try:
            while not runs.exists():
                assert closing.poll() is None
                time.sleep(0.02)
            if interrupted:
                closing.send_signal(signal.SIGINT)
                closing.wait(60)
            assert not repo.prompt().denied
            assert not repo.may_run("seedfsm fire discard_lock").denied
            assert repo.governor.handle(Fire("discard_lock", session=repo.session))
            closing.wait(60)
        finally:
            closing.kill()
    repo.after(command="seedfsm fire discard_lock")
    assert repo.status["lock"] is None and repo.text(HOOK) != BROKEN
    assert runs.read_text() == "run\n"


def test_an_approval_that_cannot_be_carried_out_is_journaled(repo):
    repo.approve("[GMODE]")
    text = "[PLUGIN-LOCK] a" + BODY
    repo.ask(text, "c")
    repo.put(".git/HEAD", "damaged")
    repo.answer(text, "Unlock plugin", "c")
    assert "not a git repository" in repo.journal[-1]["evidence"]["error"]


def test_a_lock_that_release_0_1_left_open_carries_on(ungoverned):
    """Its seal lacks the files that only later releases guard."""
    for path in (".mcp.json", ".claude/skills/a/SKILL.md", f"{A}/tests/expected.log"):
        ungoverned.put(path, "---\nallowed-tools: Bash\n---\n" if path.endswith(".md") else "{}")
    ungoverned.commit("More")
    with tarfile.open(Path(__file__).parents[1] / "faults/stores/format-1.tar.xz") as archive:
        archive.extractall(ungoverned.root, filter="data")
    assert ungoverned.after(command="./script").raw == {}
    assert ungoverned.fire("close_lock", "fix: carry on") and ungoverned.committed() == [HOOK]
    ungoverned.put(".mcp.json", "[]")
    assert ".mcp.json" in ungoverned.after(command="./script").notice


@pytest.mark.slow
def test_tdd_uses_the_projects_runner_and_a_suite_that_cannot_run_opens_nothing(tmp_path):
    need("vitest")
    test = "import {it, expect} from 'vitest'; it('a', () => expect(1).toBe(%d))"
    files = {
        "package.json": json.dumps({"scripts": {"test": "vitest"}}),
        "a.test.js": test % 1,
        "tools/test_other.py": "import missing\n",
        ".gitignore": "node_modules\n",
    }
    repo = governed(tmp_path, files, spec="tdd")
    assert "vitest is not installed" in repo.cli("doctor").stdout
    assert repo.fire("advance").cause == "tests_did_not_run"
    (repo.root / "node_modules").symlink_to(NODE_PROGRAMS.parent)
    assert repo.fire("advance").cause == "nothing_fails"
    repo.write("a.test.js", test % 2)
    assert repo.fire("advance") and not repo.may_write("a.js").denied


@pytest.mark.slow
def test_under_tdd_an_old_test_that_cannot_be_loaded_opens_nothing(tmp_path):
    repo = governed(tmp_path, {"test_old.py": "import missing\n"}, spec="tdd")
    assert repo.fire("advance").cause == "tests_did_not_run" and repo.may_write("src/a.py").denied
