"""Each runner, really run: a pass, a failure, and a run that executes nothing."""

import os
import shutil
import sys

import pytest

from seedfsm.coding import suite
from seedfsm.coding.surfaces import Atlas, Places
from tests.programs import NODE_PROGRAMS, need
from tests.spec.files import SEED, load

A = ".claude/plugins/a/"
slow = pytest.mark.slow
NODE = "import test from 'node:test'; import assert from 'node:assert';\n"
KINDS = {
    "bash": ("tests/unit/test_a.sh", "true\n", "false\n", "# nothing\n"),
    "pytest": (
        "guard_test.py",
        "def test_a(): pass",
        "def test_a(): 1/0",
        "import pytest\n@pytest.mark.skip\ndef test_a(): pass",
    ),
    "bats": (
        "test/a.bats",
        '@test "a" {\n true\n}\n',
        '@test "a" {\n false\n}\n',
        '@test "a" {\n skip\n}\n',
    ),
    "node": (
        "guard.test.mjs",
        NODE + "test('a', () => {})",
        NODE + "test('a', () => assert(false))",
        NODE,
    ),
    "vitest": (
        "a.test.ts",
        *(
            f"import {{it, expect}} from 'vitest'; it{s}('a', () => expect(1).toBe({n}))"
            for s, n in [("", 1), ("", 2), (".skip", 1)]
        ),
    ),
    "jest": (
        "a.test.js",
        *(f"it{s}('a', () => expect(1).toBe({n}))" for s, n in [("", 1), ("", 2), (".skip", 1)]),
    ),
}


def run(root, spec, files, path=os.environ["PATH"]):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    environ = suite.test_environment({"PATH": path, "HOME": str(root)}, root / "bin")
    return suite.run_plugin(Atlas(spec, Places(str(root))), "a", files, root, environ, 60, str)


@pytest.mark.parametrize(
    "runner",
    ["bash", "node", "bats", *(pytest.param(r, marks=slow) for r in ("pytest", "vitest", "jest"))],
)
def test_a_runner_passes_fails_and_counts(tmp_path, seed, runner):
    name, passing, failing, empty = KINDS[runner]
    if runner in ("vitest", "jest"):
        (tmp_path / "node_modules").symlink_to(NODE_PROGRAMS.parent)
        (tmp_path / "package.json").write_text(f'{{"devDependencies": {{"{runner}": "*"}}}}')
    if runner != "pytest":
        need(runner)
    passed = run(tmp_path, seed, {A + name: passing})
    assert (passed.failures, passed.not_run) == ([], [])
    assert f"FAILED {runner}" in run(tmp_path, seed, {A + name: failing}).failures[0]
    assert "no test was executed" in run(tmp_path, seed, {A + name: empty}).failures[0]


def test_a_report_that_bats_finishes_after_it_has_exited_is_awaited(tmp_path, seed):
    need("bats")
    # The formatter of the report asks for the time in UTC.
    (slowly := tmp_path / "slow/date").parent.mkdir()
    slowly.write_text(f'#!/bin/sh\n[ "$1" = -u ] && sleep 0.5\nexec {shutil.which("date")} "$@"\n')
    slowly.chmod(0o755)
    name, passing, *_ = KINDS["bats"]
    path = f"{slowly.parent}{os.pathsep}{os.environ['PATH']}"
    assert run(tmp_path, seed, {A + name: passing}, path).failures == []


@pytest.mark.parametrize(
    "name", ["tests/test_three.sh", "tests/unit/test-four.sh", "guard.test.sh"]
)
def test_a_failing_test_is_run_wherever_it_lies(tmp_path, seed, name):
    [failure] = run(tmp_path, seed, {A + "tests/test-a.sh": "true", A + name: "false"}).failures
    assert name in failure


def test_a_script_that_fails_with_any_status_has_run(tmp_path, seed):
    done = run(tmp_path, seed, {A + "tests/test-a.sh": "exit 2"})
    assert "exit status 2" in done.failures[0] and not done.not_run


def test_a_test_that_nothing_runs_is_named(tmp_path, seed):
    files = ["tests/test-a.sh", "tests/guard_test.rb", "tests/test_data.json", "tests/helper.sh"]
    done = run(tmp_path, seed, {A + name: "true" for name in files})
    assert (done.failures, done.not_run) == ([], [A + "tests/guard_test.rb"])


@pytest.mark.slow
def test_the_projects_own_pytest_comes_first(tmp_path, seed):
    own = tmp_path / ".venv/bin/pytest"
    own.parent.mkdir(parents=True)
    own.write_text(f'#!/bin/sh\nOWN=1 exec {sys.executable} -m pytest "$@"\n')
    own.chmod(0o755)
    test = "import os\ndef test_a(): assert os.environ['OWN']"
    assert run(tmp_path, seed, {A + "tests/test_a.py": test}).failures == []


@pytest.mark.parametrize(
    ("command", "failure"),
    [
        ('["sh", "checks/all"]', None),
        ('"sh checks/all && echo 3 passed"', None),
        ('"sh checks/all; exit 3"', "exit status 3"),
        ('"echo Ran 0 tests"', "no test was executed"),
        ('["no-such-runner", "{tests}"]', "cannot start: no-such-runner is not installed"),
    ],
)
def test_any_command_can_be_written_in(tmp_path, command, failure):
    spec = load(f'{SEED}plugins.a = {{ tests = "checks/**", command = {command} }}')
    failures = run(tmp_path, spec, {"checks/all": "true", "checks/test-x.sh": "true"}).failures
    assert [failure in each for each in failures] == [True] * bool(failure)


def test_a_command_for_one_kind_of_test_leaves_the_others_to_their_runners(tmp_path):
    spec = load(SEED + 'plugins.a = { tests = "t/**", command = ["node", "--test", "{tests}"] }')
    need("node")
    [failure] = run(
        tmp_path, spec, {"t/a.test.mjs": KINDS["node"][1], "t/test-b.sh": "false"}
    ).failures
    assert "t/test-b.sh" in failure
