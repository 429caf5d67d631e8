"""The life of a lock, on real git."""

import subprocess
import time
from pathlib import Path

import pytest

from seedfsm import Fire, open_project
from tests.repo import BETTER, BODY, BROKEN, CHECK, GOOD, HOOK, OTHER_HOOK, TEST

A = ".claude/plugins/a"


def with_test(repo, name, text, keep=False):
    """A plugin whose suite is this one file, with its lock open and a harmless change made."""
    if not keep:
        (repo.root / TEST).unlink()
    repo.put(f"{A}/tests/{name}", text)
    repo.commit("Change the suite")
    repo.init().unlock()
    repo.write(HOOK, BETTER)
    return repo


def test_opening_records_the_checkpoint_and_hands_over_the_history(ungoverned):
    ungoverned.put(HOOK, BETTER)
    ungoverned.commit("Tidy the guard")
    context = ungoverned.init().unlock().context
    assert ungoverned.status["lock"]["checkpoint_ref"] == ungoverned.git("rev-parse", "HEAD")
    assert "The story of a." in context and "Tidy the guard" in context and "Begin" not in context


def test_a_long_history_stays_within_the_harness_cap(repo):
    repo.put(f"{A}/docs/evolution.md", "🌱" * 20000)
    assert 3000 < len(repo.unlock().context.encode("utf-16-le")) / 2 < 10000


@pytest.mark.slow
def test_a_passing_close_commits_the_plugin_alone(repo):
    repo.put("src/a.py", "staged\n")
    repo.git("add", "src/a.py")
    repo.go_to("plan").unlock()
    repo.write(HOOK, BETTER)
    repo.write(f"{A}/lib/new.sh", "new\n")
    repo.put(f"{A}/data.json", "secret")
    repo.put(f"{A}/run.log", "noise")
    assert repo.fire("close_lock")
    assert repo.committed() == [HOOK, f"{A}/lib/new.sh"]
    assert repo.git("diff", "--cached", "--name-only") == "src/a.py"
    assert repo.git("log", "-1", "--format=%(trailers:key=Seedfsm-Job,valueonly)") == "1"
    assert repo.status["lock"] is None and repo.status["breach"] == []
    assert repo.may_write(HOOK).denied


@pytest.mark.slow
def test_a_close_records_how_to_run_it_again(repo, tmp_path):
    repo.unlock()
    repo.write(HOOK, BETTER)
    repo.fire("close_lock")
    [entry] = [entry for entry in repo.journal if entry["event"] == "tests_passed"]
    [run] = entry["evidence"]["commands"]
    assert run["exit"] == 0 and "bash" in entry["evidence"]["runners"]["bash"]
    assert entry["spec"] == repo.governor.spec.digest()
    repo.cli("recover", entry["evidence"]["tree"], tmp_path / "again")
    assert (tmp_path / "again" / HOOK).read_text() == BETTER
    assert subprocess.run(run["command"], cwd=tmp_path / "again" / A).returncode == 0


@pytest.mark.slow
def test_a_failing_close_keeps_the_work_and_the_lock(repo):
    repo.unlock()
    repo.write(HOOK, BROKEN)
    done = repo.cli("fire", "close_lock", cwd="src")
    assert done.returncode == 1 and "not ok" in done.stderr
    assert repo.text(HOOK) == BROKEN and repo.status["lock"]["plugin"] == "a"
    assert repo.git("log", "-1", "--format=%s") == "Add the rules"


def test_an_earlier_result_decides_nothing(repo):
    repo.unlock()
    repo.write(HOOK, BETTER)
    repo.run(f"bash {TEST}")
    repo.put(HOOK, BROKEN)
    assert not repo.fire("close_lock")


def test_an_unchanged_lock_closes_without_a_test_run(ungoverned):
    ungoverned.put(TEST, "exit 1\n")
    ungoverned.put(f"{A}/CLAUDE.md", "an untracked note")
    ungoverned.init().unlock()
    assert ungoverned.fire("close_lock")
    assert ungoverned.git("log", "--format=%s") == "Begin"


ATTEMPTS = {
    "project write": lambda repo: not repo.may_write("src/a.py").denied,
    "shell write": lambda repo: not repo.may_run("echo > src/a.py").denied,
    "phase change": lambda repo: repo.fire("advance").allowed,
    "gmode": lambda repo: repo.approve("[GMODE]") and repo.status["phase"] == "gmode",
    "session end": lambda repo: not repo.hook("SessionEnd").denied,
}


@pytest.mark.parametrize("attempt", ATTEMPTS)
@pytest.mark.parametrize(
    ("written", "kept"), [(BETTER, BETTER), (BROKEN, GOOD)], ids=["pass", "fail"]
)
def test_the_safe_lock_runs_first_and_the_attempt_goes_ahead(repo, attempt, written, kept):
    repo.go_to("execute").unlock()
    repo.write(HOOK, written)
    assert ATTEMPTS[attempt](repo)
    assert repo.status["lock"] is None and repo.status["breach"] == []
    assert repo.text(HOOK) == kept == repo.git("show", f"HEAD:{HOOK}") + "\n"


@pytest.mark.parametrize("attempt", ["phase change", "session end"])
def test_the_operator_hears_once_of_a_revert_that_no_hook_could_report(repo, attempt):
    repo.go_to("execute").unlock()
    repo.write(HOOK, BROKEN)
    ATTEMPTS[attempt](repo)
    assert repo.recovered(repo.other().prompt().notice, HOOK) == BROKEN
    assert repo.after().notice == ""


def test_an_unseen_breach_refuses_the_attempt_before_any_safe_lock(repo):
    repo.unlock()
    repo.write(HOOK, BROKEN)
    repo.put(OTHER_HOOK, BROKEN)
    assert "breach" in repo.may_write("src/a.py").reason and repo.text(HOOK) == BROKEN


def test_a_change_of_focus_trips_the_safe_lock(repo):
    repo.go_to("observe").approve("[JOB-APPROVE-PLUGIN]")
    assert repo.fire("bail")
    repo.approve("[PLUGIN-LOCK] a")
    repo.write(HOOK, BROKEN)
    assert repo.fire("park_job")
    assert repo.text(HOOK) == GOOD


def test_what_does_not_trip_the_safe_lock(repo):
    repo.go_to("plan").unlock()
    repo.write(HOOK, BROKEN)
    assert repo.may_write("src/a.py").denied  # not otherwise legal
    assert not repo.fire("bail")
    assert not repo.ask("[GMODE]" + BODY).denied  # asking is a dry run
    repo.write("CLAUDE.md", "a note")
    assert not repo.may_write("../outside.txt").denied
    assert "another_plugin" in repo.may_write(".claude/plugins/b/CLAUDE.md").reason
    assert repo.text(HOOK) == BROKEN and repo.status["lock"]


def test_a_call_that_both_needs_and_leaves_the_lock_costs_no_work(repo):
    repo.unlock()
    repo.write(HOOK, BROKEN)
    assert "separate calls" in repo.may_run(f"mv {HOOK} src/").reason
    assert repo.text(HOOK) == BROKEN


def test_a_subagent_writes_inside_the_plugin_only(repo):
    repo.unlock()
    subagent = repo.other("s1", agent_id="x")
    subagent.write(HOOK, BROKEN)
    assert "subagents_stay_inside" in subagent.may_write("src/a.py").reason
    assert repo.text(HOOK) == BROKEN


def test_a_revert_touches_code_alone_and_loses_nothing(repo):
    repo.put("src/a.py", "dirty\n")
    repo.put(f"{A}/CLAUDE.md", "an untracked note")
    repo.unlock()
    repo.write(HOOK, BROKEN)
    repo.write(f"{A}/lib/new.sh", "new\n")
    repo.write(f"{A}/README.md", "soft")
    repo.put(f"{A}/data.json", "hidden")
    repo.git("add", f"{A}/lib", HOOK, "src/a.py")
    reply = repo.may_write("src/b.py")
    assert not reply.denied and "reverted" in reply.notice and "not ok" in reply.context
    assert repo.text(HOOK) == GOOD and not (repo.root / A / "lib").exists()
    kept = [
        repo.text(path)
        for path in (f"{A}/CLAUDE.md", f"{A}/README.md", f"{A}/data.json", "src/a.py")
    ]
    assert kept == ["an untracked note", "soft", "hidden", "dirty\n"]
    assert repo.git("diff", "--cached", "--name-only") == "src/a.py"
    assert repo.recovered(reply.context, f"{A}/lib/new.sh") == "new\n"
    [entry] = [entry for entry in repo.journal if entry["event"] == "reverted"]
    assert entry["evidence"]["paths"] == [HOOK, f"{A}/lib/new.sh"]


def test_discard_reverts_even_passing_work(repo):
    repo.unlock()
    repo.write(HOOK, BETTER)
    told = repo.fire("discard_lock").to_agent
    assert repo.text(HOOK) == GOOD and repo.recovered(told, HOOK) == BETTER
    assert "tests_passed" not in [entry["event"] for entry in repo.journal]


def test_another_session_is_kept_out_and_can_take_over(repo):
    repo.unlock()
    repo.write(HOOK, BROKEN)
    second, checkpoint = repo.other(), repo.status["lock"]["checkpoint_ref"]
    assert second.hook("Stop").raw == {}
    assert "Session s1 holds the lock on a" in second.may_write(HOOK).reason
    assert second.may_run("seedfsm fire discard_lock").denied
    assert not second.may_write("src/a.py").denied
    second.hook("SessionEnd")
    assert repo.text(HOOK) == BROKEN
    assert second.ask("[PLUGIN-LOCK] b" + BODY).denied
    second.approve("[PLUGIN-LOCK] a")
    assert repo.status["lock"]["checkpoint_ref"] == checkpoint
    assert repo.may_write(HOOK).denied and not second.may_write(HOOK).denied


def test_another_session_cannot_change_the_phase_under_a_lock(repo):
    repo.go_to("plan").unlock()
    assert "anothers_lock" in repo.other().ask("[GMODE]" + BODY).reason


def test_a_turn_is_held_once(repo):
    repo.unlock()
    for _ in range(2):
        assert "close_lock" in repo.hook("Stop").reason
        second = repo.hook("Stop", stop_hook_active=True)
        assert not second.denied and "still open" in second.notice


@pytest.mark.parametrize("name", [TEST, "tests/test-guard.sh", "test-guard.sh", "`test-guard.sh`"])
def test_a_test_opens_by_any_of_its_names(repo, name):
    repo.unlock()
    assert "[TEST-LOCK]" in repo.may_write(TEST).reason
    repo.approve(f"[TEST-LOCK] {name}")
    assert repo.status["lock"]["test"] == TEST and not repo.may_write(TEST).denied
    assert (
        repo.may_write(f"{A}/tests/test-x.sh").denied and repo.may_write(f"{A}/conftest.py").denied
    )


@pytest.mark.parametrize(
    "name",
    ["hooks/guard.sh", HOOK, "src/a.py", "../b/tests/test-guard.sh", TEST.replace("/a/", "/b/")],
)
def test_a_test_lock_is_for_a_test_of_that_plugin(repo, name):
    repo.unlock()
    assert repo.ask(f"[TEST-LOCK] {name}" + BODY).denied


def test_the_previous_test_freezes_as_it_is_now(repo):
    repo.unlock()
    repo.approve("[TEST-LOCK] test-guard.sh")
    repo.write(TEST, CHECK + "# edited\n")
    repo.approve("[TEST-LOCK] test-new.sh")
    repo.write(f"{A}/tests/test-new.sh", "true\n")
    assert repo.may_write(TEST).denied and repo.status["breach"] == []
    repo.put(TEST, "true\n")
    assert not repo.fire("close_lock") and repo.status["breach"] == [TEST]
    assert repo.fire("restore") and repo.text(TEST) == CHECK + "# edited\n"
    assert repo.fire("close_lock")
    assert repo.committed() == [TEST, f"{A}/tests/test-new.sh"]


def test_an_answer_is_void_for_a_later_lock(repo):
    text = "[TEST-LOCK] test-guard.sh" + BODY
    repo.unlock()
    repo.ask(text, "c")
    assert repo.fire("close_lock")
    repo.unlock()
    repo.answer(text, "Unlock test", "c")
    assert repo.status["lock"]["test"] is None


def test_birth_commits_a_template_whose_test_can_fail(repo):
    settings = repo.text(".claude/settings.local.json")
    repo.approve("[GMODE]")
    assert repo.ask("[PLUGIN-LOCK] c" + BODY).options[1]["label"] == "Create plugin"
    assert ".claude/plugins/c/hooks/hook.sh" in repo.unlock("c").notice
    assert [Path(path).name for path in repo.committed()] == [
        "historian-c.md",
        "evolution.md",
        "hook.sh",
        "test-hook.sh",
    ]
    assert repo.status["lock"]["checkpoint_ref"] == repo.git("rev-parse", "HEAD")
    assert repo.text(".claude/settings.local.json") == settings
    hook = ".claude/plugins/c/hooks/hook.sh"
    template = repo.text(hook)
    repo.write(hook, "exit 0\n")
    assert not repo.fire("close_lock")
    repo.write(hook, template + "# more\n")
    assert repo.fire("close_lock")


@pytest.mark.slow
def test_the_ratchet_refuses_at_ten_and_is_reset_by_the_history(repo):
    repo.approve("[GMODE]")
    for count in range(10):
        assert not repo.ask("[PLUGIN-LOCK] a" + BODY).denied
        repo.put(f"{A}/README.md", str(count))
        repo.commit("Change a")
    assert "historian-a" in repo.ask("[PLUGIN-LOCK] a" + BODY).reason
    assert not repo.ask("[PLUGIN-LOCK] b" + BODY).denied
    repo.write(f"{A}/docs/evolution.md", "Retold.\n")
    assert repo.ask("[PLUGIN-LOCK] a" + BODY).denied
    repo.run("git commit -qam Retell")
    assert not repo.ask("[PLUGIN-LOCK] a" + BODY).denied


def test_a_merge_counts_as_one_commit_of_drift(repo):
    repo.git("switch", "-qc", "side")
    for count in range(12):
        repo.put(f"{A}/README.md", str(count))
        repo.commit("Change a")
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "-m", "Merge", "side")
    assert "Merge" in repo.unlock().context


@pytest.mark.parametrize(
    ("name", "text", "passes"),
    [
        ("test_a.py", "def test_it():\n    assert True\n", True),
        ("test_a.py", "def test_it():\n    assert False\n", False),
        ("test_a.py", "import pytest\ndef test_it():\n    pytest.skip()\n", False),
        ("test_a.py", "", False),
        ("helper.sh", "true\n", False),
        ("test-a.sh", "no-such-program\n", False),
    ],
)
def test_a_suite_passes_only_if_tests_ran_and_passed(ungoverned, name, text, passes):
    assert with_test(ungoverned, name, text).fire("close_lock").allowed == passes


@pytest.mark.slow
def test_pytest_is_deaf_to_configuration_outside_the_plugin(ungoverned, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "-k good")
    ungoverned.put("pytest.ini", "[pytest]\naddopts = -k good\n")
    ungoverned.put("conftest.py", "def pytest_collection_modifyitems(items):\n    del items[1:]\n")
    tests = "def test_good():\n    pass\ndef test_bad():\n    assert False\n"
    assert "test_bad" in with_test(ungoverned, "test_a.py", tests).fire("close_lock").reason


@pytest.mark.slow
def test_a_time_out_fails_and_ends_the_whole_group(ungoverned, tmp_path):
    ungoverned.init()
    ungoverned.put(".seedfsm/spec.toml", 'extends = "seed"\n[settings]\ntest_timeout = 1\n')
    ungoverned.put(TEST, f"sleep 60 &\necho $! > '{tmp_path}/pid'\nwait\n")
    assert ungoverned.cli("accept").returncode == 0
    ungoverned.unlock()
    ungoverned.write(HOOK, BETTER)
    assert "timed out" in ungoverned.fire("close_lock").reason
    state = ["ps", "-o", "stat=", "-p", (tmp_path / "pid").read_text().strip()]
    assert subprocess.run(state, capture_output=True, text=True).stdout.strip()[:1] in ("", "Z")


def test_what_a_test_run_changes_is_put_back(ungoverned):
    repo = with_test(
        ungoverned, "test-z.sh", "echo junk >> hooks/guard.sh; touch litter\n", keep=True
    )
    assert repo.fire("close_lock")
    assert repo.text(HOOK) == BETTER and repo.committed() == [HOOK]
    assert not (repo.root / A / "litter").exists()


@pytest.mark.slow
def test_nothing_is_written_while_a_lock_closes(ungoverned, tmp_path):
    gate = f"touch '{tmp_path}/started'; until [ -e '{tmp_path}/go' ]; do sleep 0.02; done\n"
    repo = with_test(ungoverned, "test-slow.sh", gate)
    launcher = repo.root / ".git/seedfsm/bin/seedfsm"
    with subprocess.Popen([launcher, "fire", "close_lock"], cwd=repo.root) as closing:
        try:
            while not (tmp_path / "started").exists() and closing.poll() is None:
                time.sleep(0.02)
            assert (
                "busy" in repo.may_write(HOOK).reason and repo.other().may_write("src/a.py").denied
            )
            assert not repo.before("Read", file_path=str(repo.root / HOOK)).denied
        finally:
            (tmp_path / "go").touch()
    assert closing.returncode == 0 and repo.status["lock"] is None


def test_git_stands_still_under_a_lock(repo):
    repo.unlock()
    for command in [
        "git commit -am x",
        "git stash",
        "git switch main",
        f"git checkout -- {OTHER_HOOK}",
    ]:
        assert repo.may_run(command).denied, command
    assert not repo.may_run("git diff && git branch side").denied


def test_work_that_raises_grants_nothing_and_the_next_event_recovers(repo):
    repo.unlock()
    repo.write(HOOK, BROKEN)
    verdict = open_project(repo.root, work={"run_tests": lambda _: 1 / 0}).handle(
        Fire("close_lock")
    )
    assert not verdict and "ZeroDivisionError" in repo.journal[-1]["evidence"]["error"]
    reply = repo.before("Read", file_path=str(repo.root / HOOK))
    assert not reply.denied and "not ok" in reply.context
    assert repo.status["lock"]["state"] == "editing" and repo.text(HOOK) == BROKEN


def test_a_subagent_cannot_trip_the_safe_lock_with_a_trigger(repo):
    subagent = repo.go_to("execute").other("s1", agent_id="helper")
    assert not subagent.may_run("seedfsm fire advance").denied
    repo.unlock()
    assert "only the main thread" in subagent.may_run("seedfsm fire advance").reason
    assert not subagent.may_write(HOOK).denied
    assert not repo.may_run("seedfsm fire advance").denied


@pytest.mark.slow
def test_what_changed_during_the_tests_is_named_and_saved(repo):
    notes = ".claude/plugins/a/CLAUDE.md"
    repo.put(TEST, "echo mine > CLAUDE.md\n")
    assert repo.cli("accept").returncode == 0
    repo.unlock()
    repo.write(HOOK, BETTER)
    closed = repo.fire("close_lock")
    assert notes in closed.to_agent and not (repo.root / notes).exists()
    assert repo.recovered(closed.to_operator, notes) == "mine\n"


@pytest.mark.parametrize(
    "form", ["cat {} {} <<'EOF'\n{}\nEOF", "f={1}; echo {2} {0} $f; echo >> $f"]
)
def test_the_cap_on_a_history_holds_for_a_redirect(repo, form):
    history = ".claude/plugins/a/docs/evolution.md"
    repo.go_to("plan").put(history, "word " * 1990)

    def refused(operator, words):
        return repo.may_run(form.format(operator, history, " ".join(["word"] * words))).denied

    assert [refused(">", 2000), refused(">", 2001)] == [False, True]
    assert [refused(">>", 10), refused(">>", 11)] == [False, True]


def test_a_test_may_be_named_with_its_plugin(repo):
    repo.unlock()
    assert "[GMODE]" not in repo.may_write(TEST).reason
    repo.approve("[TEST-LOCK] a/tests/test-guard.sh")
    assert repo.status["lock"]["test"] == TEST


def test_a_default_does_not_hide_a_known_variable(repo):
    repo.go_to("execute")
    for default in (".", "${PWD}", "$(git rev-parse --show-toplevel)"):
        assert repo.may_run(f'echo x > "${{CLAUDE_PROJECT_DIR:-{default}}}/{HOOK}"').denied
    assert repo.fire("back_to_plan")
    assert "inline_code" in repo.may_run('f() { touch "${1:-a}"; }; f').reason


@pytest.mark.slow
def test_nothing_has_changed_while_no_lock_is_open(repo):
    row = 'machines.phase.on.park_job = { from = "idle", if = "not changed" }'
    repo.put(".seedfsm/spec.toml", f'extends = "seed"\n{row}\n')
    assert repo.cli("accept").returncode == 0
    repo.prompt()
    assert repo.fire("park_job")


@pytest.mark.parametrize("ending", ["close_lock", "discard_lock"])
@pytest.mark.parametrize("draft", ["edited", "added", "removed"])
def test_no_draft_stays_staged_when_a_lock_ends(repo, draft, ending):
    path = HOOK.replace("guard", "new") if draft == "added" else HOOK
    repo.unlock()
    (repo.root / path).unlink() if draft == "removed" else repo.write(path, BROKEN)
    repo.run("git add -A")
    (repo.root / path).unlink() if draft == "added" else repo.write(path, GOOD)
    ended = repo.fire(ending)
    assert (ended.allowed, repo.git("status", "--porcelain")) == (True, "")
    assert ("only staged is saved" in ended.to_agent) == (draft != "removed")
