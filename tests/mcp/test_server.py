"""The tools, called as the hook and the server pass them on, and the server with a real client."""

import asyncio
import json
import os
import subprocess

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

from seedfsm.coding.project import Project
from seedfsm.harnesses import moves
from tests.harnesses.agents import approve
from tests.repo import BETTER, BODY, BROKEN, HOOK, TEST
from tests.resident.transports import until


def call(repo, tool, **given):
    """What the model reads, and whether the call failed."""
    stamped = repo.before(f"mcp__seedfsm__{tool}", **given).specific["updatedInput"]
    body, root = json.dumps(stamped).encode(), str(repo.root)
    made = json.loads(moves.respond(tool, body, root, lambda s: Project(s).governor(), quick=False))
    return made["text"], made["failed"]


def test_a_move_is_its_sessions_whatever_the_model_says(repo):
    repo.unlock()
    text, failed = call(repo.other("s2"), "fire", trigger="close_lock", caller={"session": "s1"})
    assert failed and "refused close_lock" in text and repo.journal[-1]["session"] == "s2"
    text, failed = call(repo.other("s1", agent_id="a1"), "fire", trigger="close_lock")
    assert failed and "subagents_fire_nothing" in text
    assert not call(repo, "fire", trigger="close_lock")[1] and repo.status["lock"] is None


def test_no_tool_approves(repo):
    for trigger in ("enter_gmode", "accept_changes", "tests_passed"):
        assert "not_the_agents" in call(repo, "fire", trigger=trigger)[0]
    text, failed = call(repo, "ask", trigger="enter_gmode", reason=BODY, answer="Enter gmode")
    [request] = repo.governor.requests
    assert not failed and f"seedfsm approve {request.id}" in text and request.session == "s1"
    assert "no answer yet" in call(repo, "status", wait_for=request.id)[0]
    assert repo.status["phase"] == "idle"
    assert approve(repo, "2\n")[0] == 0
    assert "Phase gmode" in call(repo, "status", wait_for=request.id)[0]


@pytest.mark.parametrize(
    ("tool", "given", "cause"),
    [
        ("fire", {"trigger": "advanc"}, "advance"),
        ("fire", {"trigger": ["advance"]}, "'trigger' must be text"),
        ("fire", {"trigger": "focus_job"}, "needs an argument"),
        ("ask", {"trigger": "advance", "reason": BODY}, "unknown question"),
        ("ask", {"trigger": "enter_gmode", "reason": "please"}, "too_short"),
        ("status", {"wait_for": "../7"}, "no question '../7'"),
    ],
)
def test_a_bad_call_names_its_cause(repo, tool, given, cause):
    text, failed = call(repo, tool, **given)
    assert failed and cause in text and not repo.governor.requests


def test_a_subagent_cannot_ask(repo):
    text, _ = call(repo.other("s1", agent_id="a1"), "ask", trigger="enter_gmode", reason=BODY)
    assert "from_subagent" in text


def test_the_operator_hears_what_a_move_did(repo):
    repo.go_to("execute").unlock()
    repo.write(HOOK, BROKEN)
    call(repo, "fire", trigger="advance")
    assert "a was reverted" in repo.after("mcp__seedfsm__fire", trigger="advance").notice
    assert "reverted" not in repo.after(command="ls").notice


def converse(repo, conversation):
    """Start the server as `init` registered it."""
    entry = json.loads(repo.text(".mcp.json"))["mcpServers"]["seedfsm"]
    started = StdioServerParameters(**entry, cwd=repo.root / "src", env=dict(os.environ))

    async def run():
        async with stdio_client(started) as streams, ClientSession(*streams) as session:
            await session.initialize()
            await conversation(session)

    asyncio.run(run())


@pytest.mark.slow
def test_the_server(repo):
    repo.prompt()

    async def conversation(session):
        tools = {tool.name: tool.input_schema for tool in (await session.list_tools()).tools}
        assert list(tools) == ["fire", "status", "ask"]
        triggers = tools["fire"]["properties"]["trigger"]["enum"]
        assert "advance" in triggers and "unlock_plugin" not in triggers
        moved = await session.call_tool("fire", {"trigger": "advance"})
        assert not moved.is_error and "Phase observe" in moved.content[0].text
        assert (await session.call_tool("approve", {})).is_error
        assert "seedfsm's `fire`" in repo.may_write("src/a.py").reason

        payload = repo.payload("PreToolUse", tool_name="Write", agent_id="")
        for given in (json.dumps({"file_path": HOOK, "content": BETTER}), "not JSON"):
            judged = await session.call_tool("hook", payload | {"tool_input": given})
            assert '"deny"' in judged.content[0].text

    converse(repo, conversation)
    assert repo.cli("mcp", stdin=subprocess.DEVNULL, timeout=120).returncode == 0
    assert "seedfsm fire advance" in repo.may_write("src/a.py").reason


@pytest.mark.slow
def test_a_cancelled_close_ends_its_tests(ungoverned, tmp_path):
    ungoverned.put(
        TEST, f"echo $$ > {tmp_path}/draft; mv {tmp_path}/draft {tmp_path}/id; sleep 600"
    )
    ungoverned.commit("Make the test hang")
    repo = ungoverned.init()
    repo.unlock()
    repo.write(HOOK, BETTER)

    async def conversation(session):
        closing = asyncio.create_task(session.call_tool("fire", {"trigger": "close_lock"}))
        await asyncio.to_thread(until, (tmp_path / "id").exists)
        assert not (await session.call_tool("status", {})).is_error
        closing.cancel()
        process = f"/proc/{(tmp_path / 'id').read_text().strip()}/cwd"
        await asyncio.to_thread(until, lambda: not os.path.exists(process))

    converse(repo, conversation)
    assert repo.text(HOOK) == BETTER
