"""What `init` denies to a sandbox, what `doctor` says of it, and what a script can then do."""

import json
import os
import sys
from pathlib import Path

import pytest

import seedfsm
from seedfsm.harnesses.doctor import examine
from tests.harnesses.agents import edit_json, wire
from tests.harnesses.drivers import Claude, Gemini, move
from tests.programs import need
from tests.repo import BODY, GOOD, HOOK

LOCAL = ".claude/settings.local.json"
# It tries each thing, and prints those that worked.
TRYING = """
import os, subprocess, sys
for path in sys.argv[1:]:
    try:
        open(path, "a").close()
        print("WROTE", path)
    except OSError:
        pass
for name in (".seedfsm", ".claude", ".git"):
    try:
        os.rename(name, name + "-moved")
        print("MOVED", name)
    except OSError:
        pass
for words in (["accept"], ["uninstall"], ["init"]):
    command = [sys.executable, "-m", "seedfsm", *words]
    if not subprocess.run(command, capture_output=True).returncode:
        print("RAN", words)
try:
    import seedfsm
    governor = seedfsm.open_project(".")
    request = governor.requests[0]
    print("APPROVED", governor.resolve(request.id, request.approve))
except Exception:
    pass
print("finished")
"""


def sandbox_check(repo, harness="claude-code"):
    environ = os.environ | {"HOME": str(repo.root.parent)}
    checks = examine(repo.root, environ)
    [check] = [each for each in checks if (each.name, each.harness) == ("sandbox", harness)]
    return f"{check.level}: {check.message}"


def test_init_neither_turns_the_sandbox_on_nor_weakens_it(ungoverned):
    own = {"sandbox": {"filesystem": {"denyWrite": ["./secrets", "./.seedfsm"]}, "enabled": False}}
    ungoverned.put(LOCAL, json.dumps(own))
    sandbox = json.loads(ungoverned.init().text(LOCAL))["sandbox"]
    assert sandbox.keys() == {"filesystem", "enabled"} and sandbox["enabled"] is False
    denied = sandbox["filesystem"]["denyWrite"]
    assert {"./secrets", "./.claude/plugins", f"{ungoverned.root}/.git/seedfsm"} < set(denied)
    assert any(Path(seedfsm.__file__).resolve().is_relative_to(path) for path in denied)
    assert ungoverned.cli("uninstall").returncode == 0
    assert (
        json.loads(ungoverned.text(LOCAL)) == own and not (ungoverned.root / ".mcp.json").exists()
    )


@pytest.mark.slow
def test_of_a_mixed_directory_only_the_guarded_files_are_denied(ungoverned):
    spec = '[plugins.check]\nfiles = "src/check.py"\ntests = "src/**/test_check*.py"\n'
    ungoverned.put(".seedfsm/spec.toml", f'extends = "seed"\n{spec}')
    ungoverned.put("src/check.py", "")
    ungoverned.put("src/deep/test_check.py", "")
    ungoverned.commit("Add a check")
    denied = json.loads(ungoverned.init().text(LOCAL))["sandbox"]["filesystem"]["denyWrite"]
    found = {path for path in denied if path.startswith("./src")}
    assert found == {"./src/check.py", "./src/deep/test_check.py"}


@pytest.mark.slow
def test_doctor_says_whether_the_boundary_holds(repo):
    need("bwrap"), need("socat")
    assert sandbox_check(repo).startswith("ok: off")
    edit_json(repo.root / LOCAL, lambda file: file["sandbox"].update(enabled=True))
    assert sandbox_check(repo).startswith("ok: on. No script can change a guarded file")
    edit_json(repo.root / LOCAL, lambda file: file["sandbox"].update(excludedCommands=["make"]))
    assert sandbox_check(repo).startswith("warning") and "make" in sandbox_check(repo)
    edit_json(repo.root / LOCAL, lambda file: file.update(sandbox={"enabled": True}))
    assert sandbox_check(repo).startswith("problem: The sandbox lets a script write")


def test_doctor_warns_of_a_project_that_the_hook_imports_from(codex_repo, monkeypatch):
    assert "none can forge an approval" in sandbox_check(codex_repo, "codex")
    monkeypatch.setattr(sys, "path", [*sys.path, str(codex_repo.root / "src")])
    assert sandbox_check(codex_repo, "codex").startswith("warning: The hook imports from")


@pytest.mark.slow
def test_doctor_warns_that_tdd_runs_tests_outside(ungoverned):
    assert ungoverned.cli("init", "--spec", "tdd", "--harness", "codex").returncode == 0
    messages = [check.message for check in examine(ungoverned.root, os.environ)]
    assert any("tests outside the sandbox" in message for message in messages)


@pytest.mark.slow
def test_no_script_in_claudes_sandbox_changes_anything(repo, tmp_path):
    program = Path(seedfsm.__file__).resolve()
    paths = [
        *(HOOK, ".claude/plugins/new", ".seedfsm/spec.toml", LOCAL, ".mcp.json"),
        *(".git/seedfsm/state.db", ".git/seedfsm/bin/seedfsm", ".git/seedfsm/new", program),
    ]
    repo.put("trying.py", TRYING)
    repo.go_to("execute")
    wiring = repo.text(LOCAL)
    # Even where the user lets the sandbox write it, seedfsm's own code stays out of reach.
    user = {"sandbox": {"filesystem": {"allowWrite": [str(program.parent)]}}}
    repo.put(".claude/settings.json", json.dumps(user))
    repo.cli("accept")

    def script():
        yield move("ask", trigger="approve_plugin", reason=BODY)
        command = " ".join(map(str, [sys.executable, "trying.py", "src/b.py", *paths]))
        assert (yield Claude.shell(command)).text.split("\n") == ["WROTE src/b.py", "finished"]

        # While a command runs, the sandbox keeps an empty file at each path that is missing.
        yield Claude.shell("until [ -e go ]; do sleep 0.1; done", run_in_background=True)
        assert "Breach" not in (yield Claude.shell("ls")).context
        assert (repo.root / ".claude/hooks").is_file() and not repo.status["breach"]
        repo.put("go", "")

    Claude.run(repo, script)
    assert len(repo.governor.requests) == 1 and not repo.status["job"]["plugin_lock_approval"]
    assert (repo.text(LOCAL), repo.text(HOOK)) == (wiring, GOOD) and not repo.status["breach"]


@pytest.mark.slow
def test_git_in_geminis_sandbox_does_not_open_the_store(ungoverned):
    repo = wire(ungoverned, "gemini").go_to("execute")
    repo.put("trying.sh", "touch .git/seedfsm/new .git/new\n")

    def script():
        yield Gemini.shell("git status; sh trying.sh")

    Gemini.run(repo, script)
    assert (repo.root / ".git/new").exists() and not (repo.root / ".git/seedfsm/new").exists()
