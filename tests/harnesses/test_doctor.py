import json
import os
import subprocess

import pytest
import tomli_w

from seedfsm.harnesses.doctor import examine
from seedfsm.harnesses.harness import NAMES, harness_named
from tests.clients import codex
from tests.clients.process import fresh_home, launcher
from tests.harnesses.agents import edit_json, wire
from tests.programs import need
from tests.repo import BROKEN, HOOK, TEST, Repo

GATE = {"claude-code": "PreToolUse", "codex": "PreToolUse", "gemini": "BeforeTool"}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return Repo(tmp_path / "home")


def found(directory, level="problem"):
    """The checks at one level by name, each as its message and its repair."""
    checks = [check for check in examine(directory, os.environ) if check.level == level]
    assert level == "ok" or all(check.repair for check in checks)
    return {
        name: "\n".join(f"{check.message} {check.repair}" for check in checks if check.name == name)
        for name in {check.name for check in checks}
    }


@pytest.mark.slow
def test_a_fresh_project_passes_and_a_broken_one_exits_with_the_repair(ungoverned):
    for harness in NAMES:
        wire(ungoverned, harness)
    journal = ungoverned.journal
    done = ungoverned.cli("doctor", "--json", cwd="src")
    report = json.loads(done.stdout)
    assert done.returncode == 0 and report["ok"] and ungoverned.journal == journal
    assert {check["harness"] for check in report["checks"]} == {None, *NAMES}
    assert {(c["harness"], c["name"]) for c in report["checks"] if c["level"] == "warning"} == {
        (None, "last hook"),
        ("claude-code", "start"),
        ("codex", "trust"),
        ("gemini", "start"),
        ("gemini", "trust"),
    }
    ungoverned.may_run("ls")
    ungoverned.put(".claude/plugins/a/\x1b[2J", BROKEN)
    ungoverned.after()
    done = ungoverned.cli("doctor")
    assert done.returncode == 1 and "seedfsm accept" in done.stdout and "\x1b" not in done.stdout
    assert ", done" in done.stdout  # the last hook


@pytest.mark.parametrize("harness", NAMES)
@pytest.mark.slow
def test_each_flaw_in_the_wiring(ungoverned, harness):
    path = wire(ungoverned, harness).root / harness_named(harness).settings
    sound = path.read_text()

    def open_up(group, handler):
        handler.pop("onFailure", None)
        handler["command"] = handler["command"].partition(" || ")[0]

    flaws = {
        "hooks": lambda group, _: group["hooks"].clear(),
        "fails open": open_up,
        "time-out": lambda _, handler: handler.update(timeout=300),
        "matchers": lambda group, _: group.update(matcher="Bash"),
        "program": lambda _, h: h.update(command=h["command"].replace("/python", "/gone")),
    }
    for name, spoil in flaws.items():
        settings = json.loads(sound)
        [group] = settings["hooks"][GATE[harness]]
        spoil(group, group["hooks"][0])
        path.write_text(json.dumps(settings))
        problems = found(ungoverned.root)
        assert problems.keys() == {name} and f"init --harness {harness}" in problems[name]
    assert not found(wire(ungoverned, harness).root)
    path.write_text("{")
    assert "cannot be read as settings" in found(ungoverned.root)["hooks"]


@pytest.mark.parametrize("harness", NAMES)
@pytest.mark.slow
def test_a_spec_that_outgrew_the_wiring(ungoverned, harness):
    repo = wire(ungoverned, harness)
    more = '\n[settings]\ntest_timeout = 900\n[tools.mcp__fs__save]\nwrites = "path"\n'
    repo.put(".seedfsm/spec.toml", 'extends = "seed"' + more)
    assert repo.cli("accept").returncode == 0
    problems = found(repo.root)
    assert problems.keys() - {"server"} == {"time-out", "matchers"}
    assert ("server" in problems) == (harness != "claude-code")  # which has no time-out to give
    assert "mcp__fs__save" in problems["matchers"]
    assert not found(wire(repo, harness).root)


@pytest.mark.parametrize(
    ("harness", "path", "text", "name"),
    [
        ("claude-code", "~/.claude/settings.json", '{"disableAllHooks": true}', "disabled"),
        ("claude-code", ".claude/settings.json", '{"disableAllHooks": true}', "disabled"),
        ("codex", "~/.codex/config.toml", "features.hooks = false", "disabled"),
        ("codex", ".codex/config.toml", "features.hooks = false", "disabled"),
        ("codex", "~/.codex/config.toml", "model = 'any'", "trust"),
        ("gemini", "~/.gemini/settings.json", '{"hooksConfig": {"enabled": 0}}//', "disabled"),
        (
            "gemini",
            "~/.gemini/settings.json",
            '{"hooksConfig":{"disabled":["seedfsm"]}}',
            "disabled",
        ),
        ("gemini", "~/.gemini/trustedFolders.json", '{"/": "DO_NOT_TRUST"}', "trust"),
    ],
)
def test_settings_that_drop_the_hooks(ungoverned, home, harness, path, text, name):
    (home if path.startswith("~") else ungoverned).put(path.removeprefix("~/"), text)
    assert name in found(wire(ungoverned, harness).root)


@pytest.mark.parametrize(
    ("harness", "key", "value"),
    [
        ("claude-code", "env", "oops"),
        ("claude-code", "model", 5),
        ("codex", "hook", {}),
        ("codex", "hooks", {"PreCompact": 1}),
    ],
)
def test_one_ill_typed_value_drops_the_file(ungoverned, harness, key, value):
    ungoverned.put(harness_named(harness).settings, json.dumps({key: value}))
    assert key in found(wire(ungoverned, harness).root)["settings"]


def hooks_that_codex_lists(root):
    with fresh_home() as home:
        trusted = codex._config(root, "http://127.0.0.1:1")
        Repo(home).put(".codex/config.toml", tomli_w.dumps(trusted))
        requests = [
            {
                "id": 1,
                "method": "initialize",
                "params": {"clientInfo": {"name": "t", "version": "1"}},
            },
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(root)]}},
        ]
        command = [launcher(need("codex"), home, {}), "app-server"]
        with subprocess.Popen(command, stdin=-1, stdout=-1, text=True, cwd=root) as server:
            print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
            reply = next(each for each in map(json.loads, server.stdout) if each.get("id") == 2)
            server.communicate()
    return reply["result"]["data"][0]


@pytest.mark.slow
def test_trust_is_read_as_codex_writes_it(ungoverned, home):
    own = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}
    ungoverned.put(".codex/hooks.json", json.dumps(own))
    root = wire(ungoverned, "codex").root
    listed = hooks_that_codex_lists(root)
    assert len(listed["hooks"]) == 8 and not listed["warnings"]
    state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in listed["hooks"]}
    config = {"projects": {str(root): {"trust_level": "trusted"}}, "hooks": {"state": state}}
    home.put(".codex/config.toml", tomli_w.dumps(config))
    assert not found(root)

    path = root / ".codex/hooks.json"
    edit_json(path, lambda file: file["hooks"]["Stop"][1]["hooks"][0].update(timeout=9999))
    assert "skips the hook for Stop:" in found(root)["trust"]
    edit_json(path, lambda file: file.update(hook={}))
    assert not hooks_that_codex_lists(root)["hooks"] and "settings" in found(root)


def test_places_with_no_init(repo, tmp_path):
    assert "git init" in found(tmp_path)["project"]
    repo.git("clone", "-q", ".", "../clone")
    assert f"`seedfsm init` in {tmp_path}/clone." in found(tmp_path / "clone/src")["project"]
    repo.cli("uninstall")
    assert "No harness is wired" in found(repo.root)["hooks"]


@pytest.mark.slow
def test_what_a_worktree_lacks_without_shared_wiring(repo):
    repo.git("worktree", "add", "-q", "../tree")
    tree = repo.root.with_name("tree")
    assert not found(tree) and ".mcp.json" in found(tree, "warning")["server"]
    wire(repo, "gemini")
    assert "lacks .gemini/settings.json" in found(tree)["worktree"]
    assert not found(wire(Repo(tree), "gemini").root)


@pytest.mark.slow
def test_codex_takes_a_worktrees_hooks_from_the_main_checkout(ungoverned):
    ungoverned.git("worktree", "add", "-q", "../tree")
    tree = Repo(ungoverned.root.with_name("tree"))
    assert f"in {ungoverned.root} too" in tree.cli("init", "--harness", "codex").stdout
    assert found(tree.root).keys() == {"worktree"}
    assert not hooks_that_codex_lists(tree.root)["hooks"]
    tree.commit("Add the rules")
    ungoverned.git("merge", "-q", "tree")
    wire(ungoverned, "codex")
    assert not found(tree.root) and hooks_that_codex_lists(tree.root)["hooks"]


def test_a_moved_project(repo):
    moved = Repo(repo.root.rename(repo.root.with_name("moved")))
    assert str(repo.root) in found(moved.root)["moved"]
    assert not found(moved.init().root)


def test_a_damaged_store_and_a_lost_program(repo):
    (repo.root / ".git/seedfsm/bin/seedfsm").unlink()
    for path in repo.root.glob(".git/seedfsm/state.db*"):
        path.unlink()
    repo.put(".git/seedfsm/state.db", "not a database" * 100)
    problems = found(repo.root)
    assert problems.keys() == {"store", "program"} and "seedfsm repair" in problems["store"]


def test_a_plugin_without_tests_is_no_problem_but_an_unguarded_hook_is(ungoverned):
    (ungoverned.root / TEST).unlink()
    repo = ungoverned.init()
    assert not found(repo.root) and "a (no tests)" in found(repo.root, "ok")["plugins"]
    repo.put("scripts/check.sh", "true\n")
    stop = [{"hooks": [{"type": "command", "command": "bash scripts/check.sh"}]}]
    repo.put(".claude/settings.json", json.dumps({"hooks": {"Stop": stop}}))
    assert "scripts/check.sh is not guarded" in found(repo.root)["unguarded"]


def test_a_breach_and_a_broken_voice(repo):
    repo.put(HOOK, BROKEN)
    repo.put(".seedfsm/voice.toml", "[refusals")
    repo.after()
    problems = found(repo.root)
    assert HOOK in problems["seal"] and "voice.toml" in problems["voice"]
