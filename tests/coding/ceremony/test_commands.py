"""Shell commands through the hook, whichever tool or event carries them."""

import pytest

import seedfsm
from tests.coding.shell.commands import GUARDED, OPERATOR, ORDINARY
from tests.repo import HOOK, OTHER_HOOK, Repo

CARRIERS = {
    "Bash": lambda repo, command: repo.before("Bash", command=command),
    "Monitor": lambda repo, command: repo.before("Monitor", command=command),
    "Skill": lambda repo, command: repo.hook(
        "PreSkillShellCommand", tool_name="Bash", tool_input={"command": command}
    ),
}


@pytest.mark.slow
def test_execute_refuses_no_ordinary_work_and_every_guarded_write(repo):
    repo.go_to("execute")
    assert len(ORDINARY) >= 75 and len(ORDINARY) + len(GUARDED) >= 150
    assert [case.command for case in ORDINARY if repo.may_run(case.command).denied] == []
    forbidden = [*(case.command for case in GUARDED), *OPERATOR]
    assert [
        command for command in forbidden if "[guard: " not in repo.may_run(command).reason
    ] == []


@pytest.mark.parametrize("carrier", CARRIERS)
def test_observe_refuses_a_write_by_any_carrier(repo, carrier):
    run = CARRIERS[carrier]
    repo.go_to("observe")
    assert "src/a.py" in run(repo, "echo x | tee src/a.py").reason
    assert run(repo, "python -c \"open('src/a.py','w')\"").denied
    assert run(repo, "echo hi > out").denied
    for command in ["echo hi >&2", "ls 2>/dev/null", "pytest -q", f"cat {HOOK}"]:
        assert run(repo, command).raw == {}


@pytest.mark.slow
def test_the_shell_is_judged_as_the_file_tool_under_a_lock(repo):
    repo.go_to("plan").unlock()
    assert not repo.may_run(f"sed -i s/x/y/ {HOOK}").denied
    assert not repo.may_run("python -c 'print(1)'").denied
    assert repo.may_run(f"sed -i s/x/y/ {OTHER_HOOK}").denied
    assert repo.may_run("rm -r .claude/plugins/a").denied
    assert repo.may_run("echo > .claude/plugins/a/tests/test-x.sh").denied


def test_the_rules_and_their_wiring_are_readable_and_not_writable(repo):
    repo.go_to("execute")
    for path, route in [
        (".claude/settings.json", "operator"),
        (".seedfsm/spec.toml", "[PLUGIN-LOCK]"),
    ]:
        assert route in repo.before("Edit", file_path=str(repo.root / path)).reason
        assert not repo.before("Read", file_path=str(repo.root / path)).denied
    assert repo.may_write(".git/seedfsm/state.db").denied and repo.may_run("seedfsm approve").denied
    assert repo.before("Read", file_path=str(repo.root / ".git/seedfsm/state.db")).denied
    assert repo.may_run("echo {} > ~/.claude/settings.json").denied
    assert repo.may_write(seedfsm.__file__).denied


def test_naming_a_path_writes_nothing(repo):
    text = "explain .claude/settings.json > why"
    repo.go_to("observe")
    assert not repo.may_run(f'git commit -m "{text}"').denied
    assert not repo.may_run(f"git commit -m \"$(cat <<'EOF'\n{text}\nEOF\n)\"").denied
    assert repo.may_run(f"bash <<'EOF'\n{text}\nEOF").denied


@pytest.mark.parametrize("name", ["project", "My Work/app", "[é] *"])
def test_verdicts_follow_the_agents_directory_wherever_the_project_lives(tmp_path, name):
    repo = Repo.create(tmp_path / name).init().go_to("execute")
    inside = repo.other("s1", cwd=str(repo.root / "src"))
    assert "write.wiring" in inside.may_run("echo x > ../.claude/settings.json").reason
    assert "write.code" in inside.may_run("rm ../.claude/plugins/*/hooks/*.sh").reason
    assert inside.may_run("pwd").raw == inside.may_run("echo x > a.py").raw == {}


def test_a_nested_worktree_is_judged_by_the_projects_state(repo):
    repo.git("worktree", "add", "-q", ".claude/worktrees/w")
    inside = repo.other("s1", cwd=str(repo.root / ".claude/worktrees/w"))
    assert inside.may_write(".claude/worktrees/w/src/a.py").denied
    repo.go_to("execute")
    assert not inside.may_write(".claude/worktrees/w/src/a.py").denied
    repo.unlock()
    assert "nested_worktree_code" in inside.may_write(f".claude/worktrees/w/{HOOK}").reason
    assert "nested_worktree_code" in inside.may_run(f"rm {HOOK}").reason


def test_removing_a_huge_directory_still_finds_what_is_guarded_in_it(repo):
    for count in range(700):
        repo.put(f".claude/a{count}.txt", "")
    repo.go_to("execute")
    assert (
        repo.may_run("rm -rf .claude").denied
        and repo.may_run(f"rm -rf '{repo.root.parent}'").denied
    )
    assert not repo.may_run("rm -rf src").denied


def test_a_write_may_come_before_a_trigger_but_not_after_it(repo):
    repo.go_to("execute")
    assert not repo.may_run("echo y > src/a.py && seedfsm fire advance > log.txt").denied
    assert not repo.may_run("seedfsm fire advance | tee ../log.txt").denied
    for command in (
        "seedfsm fire advance && echo y > src/a.py",
        "touch a; seedfsm fire bail; rm a",
    ):
        assert "[form: after_a_trigger]" in repo.may_run(command).reason
