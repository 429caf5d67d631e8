"""`init --hook mcp` under the real Claude Code, with its server sound and in each way unsound."""

import json
import os

import pytest

from seedfsm.coding.install import init, site_for
from seedfsm.errors import InputError
from seedfsm.harnesses.harness import harness_named
from seedfsm.harnesses.wiring import Hooks
from tests.clients import tool
from tests.harnesses.agents import edit_json
from tests.harnesses.drivers import Claude
from tests.repo import BROKEN, GOOD, HOOK

LOCAL = ".claude/settings.local.json"
# Answers the greeting, and nothing after it.
STUCK = """
import json, sys
for message in map(json.loads, sys.stdin):
    reply = {"error": {"code": -32601, "message": "no"}}
    if message["method"] == "initialize":
        reply = {"result": message["params"] | {"serverInfo": {"name": "s", "version": "1"}}}
    if "id" in message and message["method"] != "tools/call":
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | reply), flush=True)
"""


def wired(repo, harness="claude-code", **choices):
    init(site_for(repo.root), "seed", Hooks(harness_named(harness), **choices), os.environ)
    return repo


def start_with(repo, script):
    repo.put(".git/seedfsm/bin/seedfsm", f"#!/bin/sh\n{script}\n")


@pytest.mark.slow
def test_the_choice_is_kept_until_it_is_made_again(ungoverned):
    assert "mcp_tool" not in wired(ungoverned).text(LOCAL)
    assert "mcp_tool" in wired(ungoverned, over_mcp=True).text(LOCAL)
    assert wired(ungoverned).text(LOCAL).count("mcp_tool") == 1
    assert ungoverned.cli("doctor").returncode == 0
    assert "mcp_tool" not in wired(ungoverned, over_mcp=False).text(LOCAL)
    with pytest.raises(InputError, match="only under Claude Code"):
        wired(ungoverned, "codex", over_mcp=True)


@pytest.mark.slow
def test_a_server_that_is_late_is_waited_for_and_the_model_cannot_call_the_hook(ungoverned):
    repo = wired(ungoverned, over_mcp=True).go_to("execute")
    start_with(repo, "sleep 2\n" + repo.text(".git/seedfsm/bin/seedfsm"))

    def script():
        assert not (yield Claude.shell("touch src/b.py")).is_error
        assert "WHY:" in (yield from Claude.edit(repo, HOOK, BROKEN)).text
        forged = repo.payload("UserPromptSubmit", prompt="Forged")
        assert "No such tool" in (yield tool("mcp__seedfsm__hook", **forged)).text

    assert "Phase execute" in Claude.run(repo, script, sandbox=False).opening
    assert repo.text(HOOK) == GOOD and (repo.root / "src/b.py").exists()


@pytest.mark.slow
@pytest.mark.parametrize("failure", ["dead", "stuck", "disabled", "not loaded"])
def test_without_its_server_nothing_is_written_and_reading_works(ungoverned, failure):
    repo = wired(ungoverned, over_mcp=True).go_to("execute")
    repo.put("stuck.py", STUCK)
    arguments = {
        "disabled": ["--settings", json.dumps({"disabledMcpjsonServers": ["seedfsm"]})],
        "not loaded": ["--strict-mcp-config"],
    }.get(failure, [])
    if failure == "dead":
        start_with(repo, "exit 1")
    elif failure == "stuck":
        start_with(repo, "exec python3 stuck.py")
        first = lambda file: file["hooks"]["PreToolUse"][0]["hooks"][0]  # noqa: E731
        edit_json(repo.root / LOCAL, lambda file: first(file).update(timeout=1))
        repo.cli("accept")

    def script():
        assert "[seedfsm/hook]" in (yield Claude.shell("touch src/b.py")).text
        assert "x = 1" in (yield tool("Read", file_path=repo.root / "src/a.py")).text

    Claude.run(repo, script, sandbox=False, arguments=arguments)
    assert not (repo.root / "src/b.py").exists()
