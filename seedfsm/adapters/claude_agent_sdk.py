"""The Claude Agent SDK: Claude Code's hooks, answered in this process."""

import dataclasses
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import claude_agent_sdk as sdk
from attrs import evolve
from pydantic import TypeAdapter

from seedfsm.adapters.gate import Choice, Gate, Notify, joined, log_notice
from seedfsm.engine.agent_tools import ASK
from seedfsm.engine.events import Call, Event, Request, Verdict
from seedfsm.engine.governor import Governor
from seedfsm.engine.governors import Governors
from seedfsm.errors import InputError
from seedfsm.harnesses.claude_code import HARNESS
from seedfsm.harnesses.harness import Json, hook_timeout
from seedfsm.spec.resolved import Spec

_SERVER = "seedfsm"
_WAIT = 3600  # seconds that a call may wait for its approval, before the client refuses it
_CLOSED = ("PreToolUse", "PreSkillShellCommand")
_OPEN = ("PostToolUse", "PostToolUseFailure", "UserPromptSubmit", "Stop")


def govern(
    options: sdk.ClaudeAgentOptions,
    governor: Governor | Governors,
    *,
    to_operator: Notify = log_notice,
) -> sdk.ClaudeAgentOptions:
    """A copy of the options with hooks and tools added. Requests reach your `can_use_tool`."""
    if not isinstance(options.mcp_servers, dict):
        raise InputError("give `mcp_servers` as a dict, so that seedfsm can add its own")
    shared, spec = Gate(governor, to_operator), governor.spec
    tools = [_tool(function) for name, function in shared.tools().items() if name != ASK]
    own = {f"mcp__{_SERVER}__{tool.name}": tool.name for tool in tools}
    knows_files = spec.domain.part("engine") is not None
    timeout = max(_WAIT, hook_timeout(spec)) if knows_files else _WAIT

    async def hook(payload: Any, *_: object) -> Any:
        name, tool = payload["hook_event_name"], payload.get("tool_name", "")
        gate = evolve(shared, session=payload["session_id"])
        reads = knows_files and tool == "Read"
        if name == "PreToolUse" and tool in own:
            return await _fire(gate, own[tool], payload)
        if name.startswith("Post") and (tool in own or (reads and "call.Read" not in spec.events)):
            return {}

        verdict = Verdict(True)
        for read in _readings(spec, knows_files, tool):
            news = verdict.to_agent
            verdict = await _judged(gate, partial(read, payload), reads, options.can_use_tool)
            verdict = evolve(verdict, to_agent=joined(news, verdict.to_agent), to_operator="")
            if not verdict:
                break
        return HARNESS.reply(payload, verdict)

    hooks: dict[Any, list[sdk.HookMatcher]] = dict((options.hooks or {}).items())
    for name in (*_CLOSED, *_OPEN):
        matcher = sdk.HookMatcher(hooks=[hook], timeout=timeout)
        matcher.on_failure = "block" if name in _CLOSED else None
        hooks[name] = [*hooks.get(name, ()), matcher]
    servers = {_SERVER: sdk.create_sdk_mcp_server(_SERVER, tools=tools)} if tools else {}
    return dataclasses.replace(options, hooks=hooks, mcp_servers=options.mcp_servers | servers)


def _readings(spec: Spec, knows_files: bool, tool: str) -> list[Callable[[Json], Event | None]]:
    """The client's own tools are calls like any other to a spec that knows nothing of files.

    To a coding spec they are writes, reads and commands, and calls as well if it names them.
    """
    if tool in ("", HARNESS.asker) or HARNESS.reaches_out(tool):
        return [HARNESS.event]
    if not knows_files:
        return [_as_a_call]
    return [_as_an_act, _as_a_call] if f"call.{tool}" in spec.events else [_as_an_act]


def _as_an_act(payload: Json) -> Event | None:
    event = HARNESS.event(payload)
    return None if isinstance(event, Call) else event


def _as_a_call(payload: Json) -> Event:
    tool, origin = payload["tool_name"], HARNESS.origin(payload)
    if payload["hook_event_name"] in _CLOSED:
        return Call(tool, payload["tool_input"], **origin)
    return HARNESS.result(tool, payload, origin)


async def _judged(
    gate: Gate, read: Callable[[], Event | None], only_reads: bool, operator: sdk.CanUseTool | None
) -> Verdict:
    """Judge an event, and wait for each approval that it needs."""
    verdict = await gate.send(read, only_reads)
    while not verdict and (request := verdict.request) and operator:
        answer = await gate.answer_call(request.id, request.approve, await _ask(operator, request))
        if not answer:
            return answer
        verdict = await gate.send(read)
    return verdict


async def _ask(can_use_tool: sdk.CanUseTool, request: Request) -> Choice:
    """Put a call's request to the operator, in the form in which the agent's questions come."""
    question = {"question": request.text, "header": "Approval", **HARNESS.choices(request)}
    context = sdk.ToolPermissionContext(tool_use_id=request.call)
    reply = await can_use_tool(HARNESS.asker, {"questions": [question]}, context)
    given = getattr(reply, "updated_input", None) or {}
    return Choice.of({**given, "label": given.get("answers", {}).get(request.text)})


async def _fire(gate: Gate, tool: str, payload: Json) -> Json:
    """Done in the hook, because the tool itself is not told which session calls it."""
    verdict = await gate.move(Call(tool, payload["tool_input"], **HARNESS.origin(payload)))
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
