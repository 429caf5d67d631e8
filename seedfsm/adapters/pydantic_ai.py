"""Pydantic AI: a capability. A question is a deferred call that needs approval."""

from asyncio import to_thread
from typing import Any

from attrs import asdict, evolve
from pydantic_ai import (
    ApprovalRequired,
    DeferredToolRequests,
    FunctionToolset,
    RunContext,
    ToolFailed,
)
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelResponse, ToolCallPart, ToolReturnPart

from seedfsm.adapters.gate import Gate, Notify, ToolCall, joined, told
from seedfsm.engine.agent_tools import ASK
from seedfsm.engine.governor import Governor


class SeedCapability(AbstractCapability[Any]):
    """The agent's `output_type` must include `DeferredToolRequests`.

    Put it last, so that it judges calls as they will run. Each conversation is a session.
    """

    def __init__(self, governor: Governor, *, to_operator: Notify) -> None:
        self._gate = Gate(governor, to_operator)
        self._own = self._gate.tools()
        self._running: dict[tuple[str | None, str | None], ToolCall] = {}
        self._stopped: set[str | None] = set()  # runs that were allowed to end

    def gate(self, ctx: RunContext[Any]) -> Gate:
        return evolve(self._gate, session=ctx.conversation_id or self._gate.session)

    def get_toolset(self) -> FunctionToolset[Any]:
        return FunctionToolset(list(self._own.values()))

    async def before_run(self, ctx: RunContext[Any]) -> None:
        if ctx.prompt is not None:
            parts = [ctx.prompt] if isinstance(ctx.prompt, str) else ctx.prompt
            text = joined(*(part for part in parts if isinstance(part, str)))
            ctx.enqueue(await to_thread(self.gate(ctx).prompt, text))

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: Any, response: ModelResponse
    ) -> ModelResponse:
        self.gate(ctx).settle()
        parts = (part for message in ctx.messages for part in message.parts)
        ended = {part.tool_call_id for part in parts if isinstance(part, ToolReturnPart)}
        await to_thread(self.gate(ctx).dismiss, ended.__contains__)
        tools = {tool.name for tool in request_context.model_request_parameters.function_tools}
        goes_on = any(call.tool_name in tools for call in response.tool_calls)
        if not goes_on and (reason := await to_thread(self.gate(ctx).stop)):
            ctx.enqueue(reason)
        elif not goes_on:
            self._stopped.add(ctx.run_id)
        return response

    async def after_run(self, ctx: RunContext[Any], *, result: Any) -> Any:
        """A streamed run, or one whose result came beside a call, ends without being held."""
        if ctx.run_id not in self._stopped and not isinstance(result.output, DeferredToolRequests):
            await to_thread(self.gate(ctx).end)
        self._stopped.discard(ctx.run_id)
        return result

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        gate, ours = self.gate(ctx), ToolCall(call.tool_name, args, call.tool_call_id)
        if ours.tool == ASK and ctx.tool_call_approved:
            return await to_thread(gate.approve, ours)
        if ours.tool in self._own:
            verdict = await to_thread(gate.move, ours)
            if verdict.request:
                raise ApprovalRequired(asdict(verdict.request))
            if not verdict:
                raise ToolFailed(verdict.to_agent)
            return verdict.to_agent
        try:
            return await handler(args)
        finally:
            ran = self._running.pop((ctx.run_id, ours.id), None)
            if ran and (news := await to_thread(gate.after, ran)):
                ctx.enqueue(news)

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: Any, args: Any
    ) -> Any:
        """Judged here and not in the wrapper, since other capabilities alter arguments here."""
        ours = ToolCall(call.tool_name, args, call.tool_call_id)
        if not (verdict := await to_thread(self.gate(ctx).before, ours)):
            raise ToolFailed(told(verdict))
        if verdict.to_agent:
            ctx.enqueue(verdict.to_agent)
        self._running[ctx.run_id, ours.id] = ours
        return args
