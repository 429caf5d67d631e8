"""The Claude Agent SDK: Claude Code's hooks, answered in this process."""

import dataclasses
import inspect
from asyncio import to_thread
from typing import Any

import claude_agent_sdk as sdk
from attrs import evolve
from pydantic import TypeAdapter

from seedfsm.adapters.gate import Gate, Notify, ToolCall, joined
from seedfsm.engine.agent_tools import ASK, LEGEND
from seedfsm.engine.events import Verdict
from seedfsm.engine.governor import Governor
from seedfsm.errors import InputError
from seedfsm.harnesses.claude_code import HARNESS
from seedfsm.harnesses.harness import Json, hook_timeout

_SERVER = "seedfsm"
_CLOSED = ("PreToolUse", "PreSkillShellCommand")
_OPEN = ("PostToolUse", "PostToolUseFailure", "UserPromptSubmit", "Stop")


def govern(
    options: sdk.ClaudeAgentOptions, governor: Governor, *, to_operator: Notify
) -> sdk.ClaudeAgentOptions:
    """A copy of the options with hooks and tools added. Questions reach your `can_use_tool`."""
    if not isinstance(options.mcp_servers, dict):
        raise InputError("give `mcp_servers` as a dict, so that seedfsm can add its own")
    gate = Gate(governor, to_operator)
    tools = [_tool(function) for name, function in gate.tools().items() if name != ASK]
    own = {f"mcp__{_SERVER}__{tool.name}": tool.name for tool in tools}

    def respond(payload: Json) -> Json:
        name, tool = payload["hook_event_name"], payload.get("tool_name", "")
        if name == "PreToolUse" and tool in own:
            return _fire(gate, own[tool], payload)
        if name.startswith("Post") and (tool in own or tool == "Read"):
            return {}
        verdict = gate.handle(lambda: HARNESS.event(payload))
        if name == "UserPromptSubmit":
            verdict = evolve(verdict, to_agent=joined(verdict.to_agent, LEGEND))
        return HARNESS.reply(payload, evolve(verdict, to_operator=""))

    async def hook(payload: Any, *_: object) -> Any:
        return await to_thread(respond, payload)

    hooks: dict[Any, list[sdk.HookMatcher]] = dict((options.hooks or {}).items())
    for name in (*_CLOSED, *_OPEN):
        matcher = sdk.HookMatcher(hooks=[hook], timeout=hook_timeout(governor.spec))
        matcher.on_failure = "block" if name in _CLOSED else None
        hooks[name] = [*hooks.get(name, ()), matcher]
    servers = {**options.mcp_servers, _SERVER: sdk.create_sdk_mcp_server(_SERVER, tools=tools)}
    return dataclasses.replace(options, hooks=hooks, mcp_servers=servers)


def _fire(gate: Gate, tool: str, payload: Json) -> Json:
    """Done in the hook, because the tool itself is not told which session calls it."""
    call = ToolCall(tool, payload["tool_input"], payload["tool_use_id"])
    verdict = evolve(gate, session=payload["session_id"]).move(call, "agent_id" in payload)
    if not verdict:
        return HARNESS.reply(payload, Verdict(False, verdict.to_agent))
    reply = HARNESS.reply(payload, Verdict(True, to_agent=verdict.to_agent))
    reply["hookSpecificOutput"]["permissionDecision"] = "allow"  # nothing is left to permit
    return reply


def _tool(function: Any) -> sdk.SdkMcpTool[Any]:
    async def fired(_: object) -> Json:
        return {"content": [{"type": "text", "text": "Fired."}]}

    schema = TypeAdapter(function).json_schema()
    return sdk.SdkMcpTool(function.__name__, inspect.getdoc(function) or "", schema, fired)
