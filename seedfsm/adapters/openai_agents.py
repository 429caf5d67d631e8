"""The OpenAI Agents SDK: guardrails on every tool. A question is a call that needs approval."""

import copy
import json
from asyncio import to_thread
from collections.abc import Callable
from typing import Any

import agents
from agents import Agent, FunctionTool, RunContextWrapper
from agents import ToolGuardrailFunctionOutput as Outcome
from agents.function_schema import function_schema
from agents.tool_context import ToolContext

from seedfsm.adapters.gate import Gate, Notify, ToolCall, joined, told
from seedfsm.engine.agent_tools import ASK, LEGEND
from seedfsm.engine.events import DEFAULT_SESSION
from seedfsm.engine.governor import Governor
from seedfsm.errors import InputError

# These act on this machine, and take no guardrails.
_UNGUARDED = (
    agents.ApplyPatchTool,
    agents.ComputerTool,
    agents.CustomTool,
    agents.LocalShellTool,
    agents.ShellTool,
)


def govern(
    agent: Agent[Any], governor: Governor, *, to_operator: Notify, session: str = DEFAULT_SESSION
) -> Agent[Any]:
    """A governed copy of the agent. Govern each agent that it hands off to, or uses as a tool."""
    for tool in [*agent.tools, *agent.mcp_servers]:
        if isinstance(tool, _UNGUARDED) or tool in agent.mcp_servers:
            raise InputError(f"seedfsm cannot judge {tool.name!r}: offer it as a function tool")
    gate = Gate(governor, to_operator, session)

    async def instructions(context: RunContextWrapper[Any], _: Agent[Any]) -> str:
        gate.settle()
        await to_thread(gate.dismiss, lambda id: context.is_tool_approved(ASK, id) is False)
        if not context.usage.requests and (prompt := _prompt(context.turn_input)) is not None:
            briefing = await to_thread(gate.prompt, prompt)
        else:
            briefing = joined(await to_thread(gate.briefing), LEGEND)
        return joined(await agent.get_system_prompt(context) or "", briefing)

    async def stop(*_: object) -> agents.GuardrailFunctionOutput:
        await to_thread(gate.end)  # a run cannot be sent back to work
        return agents.GuardrailFunctionOutput(None, tripwire_triggered=False)

    tools = [_guarded(t, gate) if isinstance(t, FunctionTool) else t for t in agent.tools]
    return agent.clone(
        instructions=instructions,
        tools=[*tools, *(_own(function, gate) for function in gate.tools().values())],
        output_guardrails=[*agent.output_guardrails, agents.OutputGuardrail(stop, "seedfsm")],
    )


def _guarded(tool: FunctionTool, gate: Gate) -> FunctionTool:
    news: dict[str, str] = {}  # by call, from its start to its end

    def call(context: ToolContext[Any]) -> ToolCall:
        return _call(context).with_defaults(tool.params_json_schema.get("properties", {}))

    async def before(data: agents.ToolInputGuardrailData) -> Outcome:
        if not (verdict := await to_thread(gate.before, call(data.context))):
            return Outcome.reject_content(told(verdict))
        if verdict.to_agent:
            news[data.context.tool_call_id] = verdict.to_agent
        return Outcome.allow()

    async def after(data: agents.ToolOutputGuardrailData) -> Outcome:
        earlier = news.pop(data.context.tool_call_id, "")
        if text := joined(earlier, await to_thread(gate.after, call(data.context))):
            return Outcome.reject_content(joined(str(data.output), text))
        return Outcome.allow()

    tool = copy.copy(tool)
    first, last = agents.ToolInputGuardrail[Any](before), agents.ToolOutputGuardrail[Any](after)
    tool.tool_input_guardrails = [*(tool.tool_input_guardrails or ()), first]
    tool.tool_output_guardrails = [*(tool.tool_output_guardrails or ()), last]
    return tool


def _own(function: Callable[..., str], gate: Gate) -> FunctionTool:
    schema = function_schema(function)
    refusals: dict[str, str] = {}  # by call: why its question was not put to the operator

    async def admitted(_: object, arguments: dict[str, Any], id: str) -> bool:
        if await to_thread(gate.waiting, id):
            return True
        verdict = await to_thread(gate.move, ToolCall(ASK, arguments, id))
        if not verdict.request:
            refusals[id] = verdict.to_agent
        return bool(verdict.request)

    async def invoke(context: ToolContext[Any], _: str) -> str:
        if schema.name != ASK:
            return (await to_thread(gate.move, _call(context))).to_agent
        refusal = refusals.pop(context.tool_call_id, "")
        always = context.is_tool_approved(ASK, "a call that was never made") is True
        return refusal or await to_thread(gate.approve, _call(context), always)

    tool = FunctionTool(schema.name, function.__doc__ or "", schema.params_json_schema, invoke)
    tool.needs_approval = schema.name == ASK and admitted
    return tool


def _call(context: ToolContext[Any]) -> ToolCall:
    try:
        arguments = json.loads(context.tool_arguments or "{}")
    except ValueError:
        arguments = None
    return ToolCall(context.tool_name, arguments, context.tool_call_id)


def _prompt(items: list[Any]) -> str | None:
    match items:
        case [*_, {"role": "user", "content": str() as text}]:
            return text
        case [*_, {"role": "user", "content": parts}]:
            return joined(*(part.get("text", "") for part in parts))
    return None
