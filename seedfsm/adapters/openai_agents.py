"""The OpenAI Agents SDK: guardrails on every tool. A request is a call that needs approval."""

import copy
import inspect
import json
from collections.abc import Callable
from typing import Any

import agents
from agents import Agent, FunctionTool, RunContextWrapper
from agents import ToolGuardrailFunctionOutput as Ruling
from agents.function_schema import function_schema
from agents.sandbox import SandboxAgent
from agents.tool import (
    resolve_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval
from attrs import define, evolve

from seedfsm.adapters.gate import Choice, Gate, Notify, call_of, joined, log_notice, told
from seedfsm.engine.agent_tools import ASK
from seedfsm.engine.events import Call
from seedfsm.engine.governor import Governor
from seedfsm.engine.governors import Governors
from seedfsm.errors import InputError

type RunContext = RunContextWrapper[Any]
type Gates = Callable[[RunContext], Gate]

# These act on this machine, and take no guardrails.
_UNGUARDED = (
    agents.ApplyPatchTool,
    agents.ComputerTool,
    agents.CustomTool,
    agents.LocalShellTool,
    agents.ShellTool,
)


@define
class _Progress:
    """How one call is going. It is kept on the call's context, and so goes away with that."""

    news: str = ""
    raised: bool = False
    returned: bool = False


def govern(
    agent: Agent[Any],
    governor: Governor | Governors,
    *,
    to_operator: Notify = log_notice,
    session: str | agents.Session | Callable[[RunContext], str] | None = None,
) -> Agent[Any]:
    """A governed copy of the agent. Govern each agent that it hands off to, or uses as a tool.

    `session` names the conversation: an id, the SDK's session, or a function of the run's context.
    """
    if isinstance(agent, SandboxAgent):
        raise InputError("seedfsm cannot judge a SandboxAgent's shell: use function tools instead")
    for tool in [*agent.tools, *agent.mcp_servers]:
        if isinstance(tool, _UNGUARDED) or tool in agent.mcp_servers:
            raise InputError(f"seedfsm cannot judge {tool.name!r}: offer it as a function tool")
    if session is None and isinstance(governor, Governors):
        raise InputError("with `Governors`, give `session`, which chooses the conversation")
    shared = Gate(governor, to_operator)

    def gates(context: RunContext) -> Gate:
        chosen = session(context) if callable(session) else session
        key = getattr(chosen, "session_id", chosen)
        return evolve(shared, session=None if key is None else str(key))

    async def instructions(context: RunContext, _: Agent[Any]) -> str:
        gate = gates(context)
        gate.settle()
        await gate.dismiss(
            lambda id: any(context.is_tool_approved(tool.name, id) is False for tool in tools)
        )
        if not context.usage.requests and (prompt := _prompt(context.turn_input)) is not None:
            briefing = await gate.prompt(prompt)
        else:
            briefing = await gate.briefing()
        return joined(await agent.get_system_prompt(context) or "", briefing)

    async def stop(context: RunContext, *_: object) -> agents.GuardrailFunctionOutput:
        await gates(context).end()  # a run cannot be sent back to work
        return agents.GuardrailFunctionOutput(None, tripwire_triggered=False)

    pauses = bool(governor.spec.approvals)
    tools = [_guarded(t, gates, pauses) if isinstance(t, FunctionTool) else t for t in agent.tools]
    tools += [_own(function, gates) for function in shared.tools().values()]
    return agent.clone(
        instructions=instructions,
        tools=tools,
        output_guardrails=[*agent.output_guardrails, agents.OutputGuardrail(stop, "seedfsm")],
    )


def _guarded(plain: FunctionTool, gates: Gates, pauses: bool) -> FunctionTool:
    properties = plain.params_json_schema.get("properties", {})

    async def needs_approval(context: RunContext, arguments: dict[str, Any], id: str) -> bool:
        if await gates(context).needs_approval(call_of(plain.name, arguments, id, properties)):
            return True
        own = await evaluate_function_tool_approval(plain, context, json.dumps(arguments), id)
        return own.outcome == "require_approval"

    async def before(data: agents.ToolInputGuardrailData) -> Ruling:
        context, gate = data.context, gates(data.context)
        call = _call(context, properties)
        if context.is_tool_approved(plain.name, context.tool_call_id):
            verdict = await gate.approved(call, Choice(), _is_always_approved(context, plain.name))
        else:
            verdict = await gate.before(call)
        _progress(context).news = verdict.to_agent
        return Ruling.allow() if verdict else Ruling.reject_content(told(verdict))

    async def explain(context: RunContext, error: Exception) -> str:
        """The SDK turns an error into text for the model, which must not pass for a result."""
        _progress(context).raised = True
        if (function := resolve_function_tool_failure_error_function(plain, context)) is None:
            raise error
        text = function(context, error)
        return await text if inspect.isawaitable(text) else text

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        try:
            value = await inner.on_invoke_tool(context, arguments)
        except Exception:
            await gates(context).after(_call(context, properties), None, failed=True)
            raise
        _progress(context).returned = True  # which a call that times out never does
        return value

    async def after(data: agents.ToolOutputGuardrailData) -> Ruling:
        context, progress = data.context, _progress(data.context)
        failed = progress.raised or not progress.returned
        news = await gates(context).after(_call(context, properties), data.output, failed)
        progress.news = joined(progress.news, news)
        return Ruling.allow()

    def add_news(data: agents.ToolOutputGuardrailData) -> Ruling:
        news = _progress(data.context).news
        return Ruling.reject_content(joined(str(data.output), news)) if news else Ruling.allow()

    inner, tool = (
        set_function_tool_failure_error_function(copy.copy(plain), explain),
        copy.copy(plain),
    )
    tool.on_invoke_tool = invoke
    if pauses or callable(plain.needs_approval):
        tool.needs_approval = needs_approval
    first, last = (agents.ToolOutputGuardrail[Any](each) for each in (after, add_news))
    tool.tool_output_guardrails = [first, *(plain.tool_output_guardrails or ()), last]
    tool.tool_input_guardrails = [
        *(plain.tool_input_guardrails or ()),
        agents.ToolInputGuardrail[Any](before),
    ]
    return tool


def _own(function: Callable[..., str], gates: Gates) -> FunctionTool:
    schema = function_schema(function)

    async def admitted(context: RunContext, arguments: dict[str, Any], id: str) -> bool:
        gate = gates(context)
        if any(request.call == id for request in await gate.requests()):
            return True
        verdict = await gate.move(Call(ASK, arguments, id=id))
        if not verdict.request:
            refusals[id] = verdict.to_agent
        return bool(verdict.request)

    async def invoke(context: ToolContext[Any], _: str) -> str:
        gate, call = gates(context), _call(context, {})
        if schema.name != ASK:
            return (await gate.move(call)).to_agent
        if refusal := refusals.pop(context.tool_call_id, ""):
            return refusal
        return await gate.answer_question(call, Choice(), _is_always_approved(context, ASK))

    refusals: dict[str, str] = {}  # by call, until it runs: why its question was not admitted
    tool = FunctionTool(schema.name, function.__doc__ or "", schema.params_json_schema, invoke)
    tool.needs_approval = schema.name == ASK and admitted
    return tool


def _progress(context: RunContext) -> _Progress:
    progress: _Progress = vars(context).setdefault("_seedfsm", _Progress())
    return progress


def _is_always_approved(context: RunContext, tool: str) -> bool:
    return context.is_tool_approved(tool, "a call that was never made") is True


def _call(context: ToolContext[Any], properties: dict[str, Any]) -> Call:
    try:
        arguments = json.loads(context.tool_arguments or "{}")
    except ValueError:
        arguments = None
    return call_of(context.tool_name, arguments, context.tool_call_id, properties)


def _prompt(items: list[Any]) -> str | None:
    match items:
        case [*_, {"role": "user", "content": str() as text}]:
            return text
        case [*_, {"role": "user", "content": parts}]:
            return joined(*(part.get("text", "") for part in parts))
    return None
