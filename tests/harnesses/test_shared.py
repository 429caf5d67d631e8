"""Wiring that a team commits, wiring in files that hold the user's own, and wiring of 0.1.0."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from seedfsm.coding.install import init, site_for
from seedfsm.harnesses import wiring
from seedfsm.harnesses.harness import NAMES, harness_named
from tests.clients.process import system_path
from tests.harnesses.agents import refusal, wire
from tests.harnesses.drivers import every_client, move
from tests.repo import BROKEN, GOOD, HOOK, Repo

INSTALLED = {"PATH": f"{system_path()}:{Path(sys.executable).parent}"}


def shared(repo, harness):
    init(site_for(repo.root), "seed", wiring.Hooks(harness_named(harness), True), os.environ)
    repo.commit("Share the rules")
    return repo


def cloned(repo):
    repo.git("clone", "-q", ".", "../clone")
    return Repo(repo.root.with_name("clone"))


def run_hook(repo, harness, name, path, **fields):
    """Run the committed command for an event, as the client would."""
    settings = wiring.read(repo.root / harness_named(harness).shared_settings)
    [command] = [h["command"] for event, _, h in wiring.handlers(settings) if event == name]
    return subprocess.run(
        command,
        shell=True,
        cwd=repo.root,
        env=os.environ | {"PATH": path},
        input=json.dumps(repo.payload(name, **fields)),
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("harness", NAMES)
@pytest.mark.slow
def test_a_clone_is_told_or_governed(ungoverned, harness):
    repo = shared(wire(ungoverned, harness), harness)
    committed = repo.git("show", "HEAD")
    assert "--shared" in committed and " mcp" in committed
    assert not any(path in committed for path in (sys.prefix, str(repo.root), "/usr/"))
    clone = cloned(repo)
    before, shell = next(iter(harness_named(harness).occasions)), harness_named(harness).shells[0]
    call = {"tool_name": shell, "tool_input": {"command": f"rm {HOOK}"}}

    told = run_hook(clone, harness, "SessionStart", "/usr/bin:/bin")
    assert told.returncode == 0 and "Install" in json.loads(told.stdout)["systemMessage"]
    refused = run_hook(clone, harness, before, "/usr/bin:/bin", **call)
    assert refused.returncode == 2 and "not installed" in refused.stderr

    started = run_hook(clone, harness, "SessionStart", INSTALLED["PATH"])
    assert "now governs this clone" in started.stdout and "Phase idle" in started.stdout
    judged = run_hook(clone, harness, before, "/usr/bin:/bin", **call)
    assert "under_its_lock" in refusal(json.loads(judged.stdout))
    assert not clone.git("status", "--porcelain") and not clone.status["breach"]
    assert not wire(clone, harness).git("status", "--porcelain")  # a plain `init` keeps it shared


@pytest.mark.slow
@every_client
def test_the_first_session_in_a_clone(ungoverned, client):
    clone = cloned(shared(ungoverned, client.name))

    def script():
        assert "WHY:" in (yield from client.edit(clone, HOOK, BROKEN)).text
        assert "Phase observe" in (yield move("fire", trigger="advance")).text

    assert "Phase idle" in client.run(clone, script, env=INSTALLED).opening
    assert clone.text(HOOK) == GOOD and not clone.status["breach"]
    assert [entry["event"] for entry in clone.journal].count("write.code") == 1


@pytest.mark.slow
@every_client
def test_a_session_in_a_linked_worktree_has_its_own_state(ungoverned, client):
    repo = shared(ungoverned, client.name)
    repo.git("worktree", "add", "-q", "../tree")
    tree = Repo(repo.root.with_name("tree"))

    def script():
        assert "WHY:" in (yield from client.edit(tree, HOOK, BROKEN)).text
        assert "Phase observe" in (yield move("fire", trigger="advance")).text

    client.run(tree, script)
    assert (tree.status["phase"], repo.status["phase"]) == ("observe", "idle")


@pytest.mark.slow
def test_codexs_config_keeps_its_comments(ungoverned):
    own = '# Mine.\nmodel = "any"  # for now\n\n[mcp_servers.docs]\ncommand = "docs"\n'
    ungoverned.put(".codex/config.toml", own)
    text = wire(wire(ungoverned, "codex"), "codex").text(".codex/config.toml")
    assert text.startswith(own) and list(tomllib.loads(text)["mcp_servers"]) == ["docs", "seedfsm"]
    assert ungoverned.cli("uninstall").returncode == 0
    assert ungoverned.text(".codex/config.toml") == own and not ungoverned.status["breach"]


@pytest.mark.slow
def test_settings_behind_a_link_are_wired_through_it(ungoverned):
    ungoverned.put(".agents/local.json", "{}")
    (ungoverned.root / ".claude/settings.local.json").symlink_to("../.agents/local.json")
    repo = ungoverned.init()
    assert "hook claude-code" in repo.text(".agents/local.json")
    assert (repo.root / ".claude/settings.local.json").is_symlink()
    assert repo.cli("doctor").returncode == 0 and not repo.init().status["breach"]


@pytest.mark.slow
def test_the_receipt_of_the_first_release_is_understood(ungoverned):
    repo, rule = ungoverned.init(), f"Read(/{ungoverned.root}/.git/seedfsm/**)"
    old = {"permissions": {"deny": [rule]}}
    repo.put(".claude/settings.local.json", json.dumps({"permissions": {"deny": [rule, "Mine"]}}))
    repo.put(".git/seedfsm/wired/claude-code.json", json.dumps(old))
    repo.cli("accept")
    assert "seedfsm was upgraded" in repo.hook("SessionStart").notice
    deny = json.loads(repo.init().text(".claude/settings.local.json"))["permissions"]["deny"]
    assert "Mine" in deny and rule not in deny and not repo.status["breach"]
    assert "upgraded" not in repo.hook("SessionStart").notice
