"""MCP and web tools under the tables of calls, in each client's own payloads."""

import json
import re
import sys

import pytest

from seedfsm.harnesses.harness import NAMES
from tests.clients import tool
from tests.harnesses.agents import approve, refusal, send, wire
from tests.harnesses.drivers import Claude, Codex, Gemini, move
from tests.repo import BROKEN, HOOK

MERGING = """
extends = "seed"

[guards]
merge_open = "phase == 'verify'"

[permits.call]
mcp__github__merge_pull_request = "merge_open"

[approvals.merge]
when = "event == 'call.mcp__github__merge_pull_request'"
"""
GREEN = """
extends = "seed"
memory.checks = { on = "result.mcp__github__checks", key = "args.number", value = "result.state" }
facts.green = { type = "bool", from = "memory.checks[args.number] == 'passed'" }
permits.call.mcp__github__merge_pull_request = "green"
"""
GITHUB = """
from pathlib import Path
from mcp.server.mcpserver import MCPServer
server = MCPServer("github")
@server.tool()
def checks(number: int) -> str:
    return '{"state": "passed"}'
@server.tool()
def merge_pull_request(number: int) -> str:
    Path("merged").write_text(str(number))
    return "Merged."
server.run()
"""
every_harness = pytest.mark.parametrize("harness", NAMES)


def governed(repo, harness, spec):
    repo.put(".seedfsm/spec.toml", spec)
    return wire(repo, harness)


def mcp(repo, harness, name, given, text=None, failed=False):
    """The reply to the event before a call, or with `text` to the one after it."""
    fields = {"tool_name": f"mcp__github__{name}", "tool_input": given}
    event, blocks = "PreToolUse" if text is None else "PostToolUse", [{"text": text}]
    response = {"tool_response": blocks}
    if harness == "gemini":
        event = "BeforeTool" if text is None else "AfterTool"
        fields |= {"tool_name": f"mcp_github_{name}"}
        fields |= {"mcp_context": {"server_name": "github", "tool_name": name}}
        wrapped = [{"text": f"<untrusted_context>\n{text}\n</untrusted_context>"}]
        response = {"tool_response": {"llmContent": wrapped, "error": failed}}
    elif harness == "codex":
        response = {"tool_response": {"content": blocks, "isError": failed}}
    elif failed:
        event, response = "PostToolUseFailure", {"error": text}
    return send(repo, harness, repo.payload(event, **fields, **({} if text is None else response)))


@every_harness
@pytest.mark.slow
def test_merge_only_in_verify_and_only_with_approval(ungoverned, harness):
    repo = governed(ungoverned, harness, MERGING).go_to("execute")

    def merge(number):
        return mcp(repo, harness, "merge_pull_request", {"number": number})

    assert "merge_open" in refusal(merge(7)) and not repo.governor.requests
    repo.go_to("verify")
    waiting = merge(7)
    [request] = repo.governor.requests
    assert f"seedfsm approve {request.id}" in waiting["systemMessage"]
    assert f"seedfsm approve {request.id}" in refusal(waiting)
    assert repo.governor.resolve(request.id, request.approve)
    assert refusal(merge(8)) and not refusal(merge(7)) and refusal(merge(7))


@every_harness
@pytest.mark.slow
def test_a_result_is_remembered_unless_it_failed(ungoverned, harness):
    repo, given = governed(ungoverned, harness, GREEN), {"number": 7}
    for failed in (True, False):
        mcp(repo, harness, "checks", given, '{"state": "passed"}', failed)
        assert bool(refusal(mcp(repo, harness, "merge_pull_request", given))) == failed


@pytest.mark.slow
def test_a_rule_on_a_tool_of_the_clients_own_applies_beside_those_on_what_it_does(ungoverned):
    spec = """extends = "seed"
[machines.edits]
states = ["counting"]
vars.made = { int = [0, 1] }
on."call.Write" = { from = "counting", if = "edits.made < 1", set = "edits.made += 1" }
[permits.call]
Agent = "false"
"""
    repo = governed(ungoverned, "claude-code", spec).go_to("execute")
    assert "write.code" in repo.may_write(HOOK).reason
    assert not repo.may_write("src/a.py").denied
    assert "call.Write" in repo.may_write("src/a.py").reason
    [group] = json.loads(repo.text(".claude/settings.local.json"))["hooks"]["PreToolUse"]
    assert "Agent" in group["matcher"].split("|") and repo.before("Agent").denied


@pytest.mark.slow
def test_a_spec_may_name_a_tool_as_gemini_does(ungoverned):
    spec = 'extends = "seed"\ntools.mcp_github_save.writes = "path"\n'
    repo = governed(ungoverned, "gemini", spec)
    assert "write.code" in refusal(mcp(repo, "gemini", "save", {"path": HOOK}))


@every_harness
@pytest.mark.slow
def test_a_breach_admits_only_tools_that_are_known(ungoverned, harness):
    spec = """extends = "seed"
groups.only_reads = ["mcp__github__search"]
tools.mcp__github__show.reads = "path"
"""
    repo = governed(ungoverned, harness, spec)
    repo.unlock()
    assert not refusal(mcp(repo.other("s2"), harness, "push", {}))
    repo.fire("close_lock")
    repo.run(
        f"python3 -c 'import sys; open(sys.argv[1], \"w\").write({json.dumps(BROKEN)})' {HOOK}"
    )
    assert repo.status["breach"] == [HOOK]
    assert "unknown_tools" in refusal(mcp(repo, harness, "push", {}))
    assert not refusal(mcp(repo, harness, "search", {}))
    assert not refusal(mcp(repo, harness, "show", {"path": HOOK}))


@pytest.mark.slow
@pytest.mark.parametrize("client", [Claude, Codex, Gemini], ids=lambda client: client.name)
def test_a_real_clients_merge(ungoverned, client, tmp_path):
    (tmp_path / "github.py").write_text(GITHUB)
    server = {"command": sys.executable, "args": [str(tmp_path / "github.py")]}
    if client is Codex:
        entry = "\n".join(f"{key} = {json.dumps(value)}" for key, value in server.items())
        entry += '\ndefault_tools_approval_mode = "approve"\nrequired = true'
        ungoverned.put(".codex/config.toml", f"[mcp_servers.github]\n{entry}\n")
    else:
        name = ".mcp.json" if client is Claude else ".gemini/settings.json"
        loaded = {"alwaysLoad": True} if client is Claude else {}
        ungoverned.put(name, json.dumps({"mcpServers": {"github": server | loaded}}))
    approval = MERGING.partition("[approvals")[1] + MERGING.partition("[approvals")[2]
    repo = governed(ungoverned, client.name, GREEN + approval)
    merge = tool("mcp__github__merge_pull_request", number=7)

    def script():
        yield move("status")
        assert "green" in (yield merge).text
        yield tool("mcp__github__checks", number=7)
        id_ = re.search(r"seedfsm approve (\d+)", (yield merge).text)[1]
        status, shown = approve(repo, "2\n", id_)
        assert status == 0 and "number" in shown and not (repo.root / "merged").exists()
        assert "Merged." in (yield merge).text

    client.run(repo, script, sandbox=False)
