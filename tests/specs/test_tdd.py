import pytest

from tests.repo import HOOK

SOURCE, TEST, SPEC = "src/a.py", "test_a.py", ".seedfsm/spec.toml"
CHECK = "from src.a import double\n\ndef test_double():\n    assert double(2) == 4\n"
SCRIPTED = 'extends = "tdd"\nsuite.project = ["sh", "test/run.sh"]\n'


@pytest.fixture
def repo(ungoverned):
    """Its suite is a script, which is quicker than pytest."""
    ungoverned.put("test/run.sh", "exit 1\n")
    ungoverned.init("tdd").put(SPEC, SCRIPTED)
    assert ungoverned.cli("accept").returncode == 0
    ungoverned.commit("Add the rules")
    return ungoverned


def stage(repo):
    return repo.governor.state["stage"]


@pytest.mark.slow
def test_the_loop_follows_real_pytest_runs(ungoverned):
    repo = ungoverned.init("tdd")
    assert repo.prompt().context.startswith("seedfsm: Red: write a test that fails.")
    assert "- run `seedfsm fire advance`" in repo.may_write(SOURCE).reason
    assert repo.fire("advance").cause == "tests_did_not_run"  # there is no test yet

    repo.write(TEST, CHECK)
    assert "cannot import name 'double'" in repo.fire("advance").to_agent
    assert repo.may_write(TEST).denied and repo.may_run(f"rm {TEST}").denied
    assert repo.may_write("conftest.py").denied and repo.may_run("git stash -u").denied

    repo.write(SOURCE, "def double(n):\n    return n\n")
    done = repo.cli("fire", "advance")
    assert done.returncode == 1 and "assert 2 == 4" in done.stderr and stage(repo) == "green"
    repo.write(SOURCE, "def double(n):\n    return n + n\n")
    assert repo.fire("advance") and stage(repo) == "refactor"

    repo.write(SOURCE, "def double(n):\n    return 2 * n\n")
    assert repo.fire("advance") and stage(repo) == "red"
    assert repo.fire("advance").cause == "nothing_fails"
    assert repo.cli("replay").returncode == 0


@pytest.mark.slow
def test_refactoring_begins_and_ends_with_a_pass(repo):
    assert repo.fire("tidy").cause == "tests_are_failing" and stage(repo) == "red"
    repo.write("test/run.sh", "grep -q x src/a.py\n")
    assert repo.fire("tidy") and stage(repo) == "refactor"
    repo.write(SOURCE, "y = 1\n")
    assert repo.fire("advance").cause == "tests_are_failing" and stage(repo) == "refactor"


@pytest.mark.slow
def test_a_runner_that_is_missing_is_no_failing_test(repo):
    repo.put(SPEC, 'extends = "tdd"\nsuite.project = ["no-such-runner"]\n')
    repo.cli("accept")
    verdict = repo.fire("advance")
    assert "no-such-runner" in verdict.reason and stage(repo) == "red"


@pytest.mark.slow
def test_only_the_operator_reopens_a_failing_test(repo):
    repo.fire("advance")
    assert "- ask `[REOPEN-TESTS]`" in repo.may_write("test/run.sh").reason
    assert not repo.fire("reopen_tests") and not repo.fire("tests_passed")
    assert "why the test is wrong" in repo.ask("[REOPEN-TESTS] please").reason
    assert "Red:" in repo.approve("[REOPEN-TESTS]").context
    repo.write("test/run.sh", "exit 0\n")


@pytest.mark.slow
def test_rules_hooks_and_wiring_are_closed_and_prose_is_open(repo):
    for _ in ("red", "green"):
        for path in (SPEC, ".seedfsm/tests/invariants.toml", ".seedfsm/voice.toml", HOOK):
            assert "`seedfsm accept`" in repo.may_write(path).reason
        assert repo.may_write(".claude/settings.local.json").denied
        assert repo.may_run("seedfsm accept").denied
        assert not repo.may_write("README.md").denied
        repo.fire("advance")


@pytest.mark.slow
def test_a_changed_spec_halts_the_loop_until_it_is_restored_or_accepted(repo):
    repo.fire("advance")
    repo.put(SPEC, SCRIPTED + 'permits.write.code = "true"\n')
    assert "seedfsm accept" in repo.after(command="./script").notice
    assert "- run `seedfsm fire restore`" in repo.may_write(SOURCE).reason
    assert "some_things_are_never_allowed" in repo.cli("accept").stderr
    assert repo.fire("restore") and stage(repo) == "green" and repo.text(SPEC) == SCRIPTED

    repo.put(SPEC, SCRIPTED + "questions.reopen_tests.min_words = 1\n")
    assert repo.cli("accept").returncode == 0 and stage(repo) == "green"
    assert not repo.ask("[REOPEN-TESTS] please").denied


@pytest.mark.slow
def test_a_fresh_project_is_healthy_and_can_make_its_tests_directory(ungoverned):
    repo = ungoverned.init("tdd")
    assert repo.cli("doctor").returncode == 0
    assert not repo.may_run("mkdir tests").denied
