import pytest

from tests.repo import BETTER, BODY, BROKEN, GOOD, HOOK, TEST


@pytest.fixture
def repo(ungoverned):
    ungoverned.init("gate").commit("Add the rules")
    return ungoverned


def test_ordinary_work_needs_no_move_at_all(repo):
    for path in ["src/a.py", "CLAUDE.md", ".claude/plugins/a/README.md"]:
        repo.write(path, "# new\n")
    repo.run("python3 -c 'print(1)' && git commit -qam Work && git switch -qc other")
    repo.run("git switch -q main")
    briefing = repo.prompt("Fix the parser").context
    assert briefing.startswith('seedfsm: Job 1 "Fix the parser". The project is open')
    assert "advance" not in briefing
    assert not repo.hook("Stop").raw
    assert all(entry["verdict"] == "allowed" for entry in repo.journal)


def test_hooks_and_wiring_are_guarded_and_both_routes_are_named(repo):
    repo.prompt()
    for reply in (repo.may_write(HOOK), repo.ask("[PLUGIN-LOCK] a" + BODY)):
        assert reply.denied
        assert "- ask `[GMODE]`" in reply.reason and "- ask `[JOB-APPROVE-PLUGIN]`" in reply.reason
    assert repo.may_write(".claude/settings.json").denied
    assert repo.may_run("echo >> .seedfsm/spec.toml").denied


@pytest.mark.parametrize(
    "route", ["[GMODE]", "[JOB-APPROVE-PLUGIN]", "[JOB-APPROVE-CREATION] Tidy"]
)
def test_each_route_leads_to_a_tested_commit(repo, route):
    repo.prompt()
    repo.approve(route)
    if "CREATION" in route:
        assert repo.ask("[PLUGIN-LOCK] a" + BODY).denied
        assert repo.fire("focus_job", "2")
    repo.approve("[PLUGIN-LOCK] a")
    assert repo.may_write(TEST).denied
    repo.write(HOOK, BROKEN)
    assert repo.fire("close_lock").cause == "tests_are_failing"
    repo.write(HOOK, BETTER)
    assert repo.fire("close_lock")
    assert repo.committed() == [HOOK]


def test_returning_to_the_project_reverts_a_broken_hook(repo):
    repo.unlock()
    repo.write(HOOK, BROKEN)
    repo.write("src/a.py", "x = 2\n")
    assert repo.text(HOOK) == GOOD and repo.status["lock"] is None


def test_an_approval_ends_with_its_job(repo):
    repo.prompt()
    repo.approve("[JOB-APPROVE-PLUGIN]")
    repo.approve("[JOB-COMPLETE]")
    repo.prompt("Something else")
    assert "[guard: admission]" in repo.ask("[PLUGIN-LOCK] a" + BODY).reason


def test_a_script_that_changes_a_hook_is_a_breach(repo):
    assert "breach" in repo.run(f"""python3 -c 'open("{HOOK}", "w")'""").notice
    assert repo.may_write("src/a.py").denied
    assert repo.fire("restore") and repo.text(HOOK) == GOOD
