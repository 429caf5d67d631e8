"""What a call changed in a closed project is reported when the call ends."""

import subprocess

import pytest

from seedfsm import Call, Done, Prompt, Run, Stop
from seedfsm.coding import aftercheck
from tests.repo import HOOK

TRIGGER = "closed_files_changed"


def script(repo, code):
    """Run code whose writes the shell analysis cannot see."""
    (repo.root.parent / "script.sh").write_text(code)
    return repo.run("sh ../script.sh")


def reported(repo):
    return [entry["subject"] for entry in repo.journal if entry["event"] == TRIGGER]


@pytest.fixture
def observing(repo):
    for name in ("dirty", "clean", "gone"):
        repo.put(f"lib/{name}", "1\n")
    repo.commit("Add lib", "lib")
    repo.put("lib/dirty", "2\n")
    repo.put("lib/untracked", "1\n")
    (repo.root / "lib/gone").unlink()
    return repo.go_to("observe")


def test_the_agent_and_the_operator_are_told_and_nothing_is_reverted(observing):
    reply = script(observing, "echo 2 > src/a.py")
    assert "src/a.py" in reply.context and "src/a.py" in reply.notice
    assert reported(observing) == ["src/a.py"]
    assert observing.text("src/a.py") == "2\n" and observing.status["phase"] == "observe"
    assert not script(observing, "true").notice


CHANGES = {
    "echo 3 > lib/dirty": "lib/dirty",
    "echo 1 > lib/dirty": "lib/dirty",
    "echo 2 > lib/untracked": "lib/untracked",
    "rm lib/untracked": "lib/untracked",
    "rm lib/clean": "lib/clean",
    "echo 1 > lib/gone": "lib/gone",
    "mkdir -p new/deep; touch 'new/deep/a b'": "new/deep/a b",
    "cp -p lib/dirty ../t; echo 3 > lib/dirty; touch -r ../t lib/dirty": "lib/dirty",
    "mv ../outside moved": "moved/old",
    "echo 2 > lib/clean; git commit -qm x lib/clean lib/dirty": "lib/clean",
    "git clone -q . cloned": "cloned",
}


def test_exactly_the_files_that_each_call_touched_are_reported(observing):
    observing.put("../outside/old", "1\n")
    for code in CHANGES:
        script(observing, code)
    assert reported(observing) == list(CHANGES.values())


@pytest.mark.parametrize("is_first", [True, False])
def test_what_the_operator_changed_before_the_call_is_not_reported(observing, is_first):
    if not is_first:
        script(observing, "true")
    observing.put("src/a.py", "typed\n")
    observing.put("lib/dirty", "typed\n")
    (observing.root / "lib/untracked").unlink()
    script(observing, "touch lib/new")
    assert reported(observing) == ["lib/new"]


def test_a_file_made_while_the_project_was_open_is_reported_when_removed(observing):
    script(observing, "true")
    observing.go_to("execute")
    script(observing, "touch made")
    observing.fire("advance")
    script(observing, "rm made")
    assert reported(observing) == ["made"]


def test_what_may_be_written_or_is_watched_otherwise_is_not_reported(observing):
    observing.put(".git/info/exclude", observing.text(".git/info/exclude") + "build\n")
    reply = script(
        observing,
        "mkdir build __pycache__; touch build/x __pycache__/x.pyc CLAUDE.md;"
        f"echo 1 > .claude/plugins/a/data.json; echo >> {HOOK}",
    )
    assert reported(observing) == [] and "breach" in reply.notice


UNSEEN = [
    "npm install x",
    "uv add x",
    "cargo fmt",
    "mix format",
    "ruff format",
    "terraform fmt",
    "git clone https://example.com/x",
    "git submodule add https://example.com/x",
    "fd -x rm",
]


def test_programs_whose_writes_the_table_cannot_tell_are_checked(observing):
    for command in UNSEEN:
        assert not observing.may_run(command).denied
        observing.put("src/a.py", command)
        assert "src/a.py" in observing.after(command=command).notice, command


def test_an_mcp_tool_is_checked_too(observing):
    assert not observing.before("mcp__files__save", path="src/a.py").denied
    observing.put("src/a.py", "2\n")
    assert "src/a.py" in observing.after("mcp__files__save", path="src/a.py").notice


def test_calls_that_overlap_report_each_change_once(observing):
    governor = observing.governor
    assert governor.handle(Run("make", id="1")) and governor.handle(Call("save", {}, id="2"))
    observing.put("first", "")
    governor.handle(Done(id="1"))
    observing.put("second", "")
    governor.handle(Done(id="2"))
    observing.put("typed", "")
    governor.handle(Done(id="3"))
    assert reported(observing) == ["first", "second"]


def test_a_call_whose_end_is_never_told_is_checked_when_the_turn_ends(observing):
    observing.may_run("make")
    observing.put("built", "")
    assert "built" in observing.hook("Stop").notice


def test_a_command_in_the_background_is_checked_until_the_turn_ends(observing):
    governor = observing.governor
    assert governor.handle(Run("make", id="1"))
    governor.handle(Done("make", id="1", background=True))
    observing.put("built", "")
    assert "built" in governor.handle(Stop()).to_operator


@pytest.mark.parametrize("human", [True, False])
def test_a_prompt_in_the_middle_of_a_turn_hides_no_write(observing, human):
    governor = observing.governor
    assert governor.handle(Run("make", id="1"))
    governor.handle(Done("make", id="1", background=True))
    observing.put("early", "")
    assert "early" in governor.handle(Prompt("A task has finished", human)).to_operator
    observing.put("late", "")
    told = governor.handle(Stop()).to_operator
    assert "late" in told and "early" not in told


def test_a_change_inside_a_submodule_is_reported(observing):
    subprocess.run(["git", "clone", "-q", observing.root, observing.root / "sub"], check=True)
    observing.commit("Add a submodule", "sub")
    script(observing, "echo 2 > sub/src/a.py")
    assert reported(observing) == ["sub/src/a.py"]


@pytest.fixture
def statuses(monkeypatch):
    calls, list_ = [], aftercheck._list
    monkeypatch.setattr(aftercheck, "_list", lambda context: calls.append(1) or list_(context))
    return calls


def test_each_call_but_the_first_asks_git_once_and_a_reader_never(observing, statuses):
    observing.run("git log | head -1")
    assert not statuses
    for _ in range(3):
        script(observing, "true")
    assert len(statuses) == 4


def test_gate_never_asks_git(ungoverned, statuses):
    repo = ungoverned.init("gate")
    repo.prompt()
    assert not script(repo, "echo 2 > src/a.py").notice and not statuses


STRICT = """
extends = "seed"
triggers.operator.release = { description = "let the agent run programs again" }

[machines.conduct]
states = ["clean", "held"]
on.closed_files_changed = { from = ["clean", "held"], to = "held" }
on.release = { from = "held", to = "clean" }

[permits.run]
other = "conduct == 'clean'"
"""


@pytest.mark.slow
def test_a_stricter_spec_holds_the_agent(ungoverned, tmp_path):
    (tmp_path / "strict.toml").write_text(STRICT)
    repo = ungoverned.init(str(tmp_path / "strict.toml")).go_to("observe")
    script(repo, "touch new")
    assert repo.may_run("make").denied
    repo.governor.signal("release")
    assert not repo.may_run("make").denied
