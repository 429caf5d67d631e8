"""Pydantic AI: a capability. A request is a deferred call that needs approval."""

import copy
from collections.abc import Mapping
from typing import Any, Self

from attrs import asdict, evolve
from pydantic_ai import (
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    FunctionToolset,
    RunContext,
    ToolFailed,
    ToolReturn,
)
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelResponse, ToolCallPart, ToolReturnPart

from seedfsm.adapters.gate import Choice, Gate, Notify, as_data, joined, log_notice, told
from seedfsm.engine.agent_tools import ASK
from seedfsm.engine.events import Call
from seedfsm.engine.governor import Governor
from seedfsm.engine.governors import Governors


class SeedCapability(AbstractCapability[Any]):
    """Put it last, so that it judges calls as they will run.

    If the spec has questions or approvals, `output_type` must include `DeferredToolRequests`.
    """

    def __init__(self, governor: Governor | Governors, *, to_operator: Notify = log_notice) -> None:
        self._gate = Gate(governor, to_operator)
        self._own = self._gate.tools()
        self._running: dict[str | None, Call] = {}
        self._stopped = False  # the run was allowed to end

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        own = copy.copy(self)
        own._gate, own._running = evolve(self._gate, session=ctx.conversation_id), {}
        return own

    def get_toolset(self) -> FunctionToolset[Any]:
        return FunctionToolset(list(self._own.values()))

    async def before_run(self, ctx: RunContext[Any]) -> None:
        if ctx.prompt is not None:
            parts = [ctx.prompt] if isinstance(ctx.prompt, str) else ctx.prompt
            text = joined(*(part for part in parts if isinstance(part, str)))
            _tell(ctx, await self._gate.prompt(text))

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: Any, response: ModelResponse
    ) -> ModelResponse:
        self._gate.settle()
        parts = (part for message in ctx.messages for part in message.parts)
        ended = {part.tool_call_id for part in parts if isinstance(part, ToolReturnPart)}
        await self._gate.dismiss(ended.__contains__)
        tools = {tool.name for tool in request_context.model_request_parameters.function_tools}
        if not any(call.tool_name in tools for call in response.tool_calls):
            _tell(ctx, reason := await self._gate.stop())
            self._stopped = not reason
        return response

    async def after_run(self, ctx: RunContext[Any], *, result: Any) -> Any:
        """A streamed run, or one whose result came beside a call, ends without being held."""
        if not self._stopped and not isinstance(result.output, DeferredToolRequests):
            await self._gate.end()
        return result

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        if call.tool_name in self._own:
            return await self._move(ctx, Call(call.tool_name, args, id=call.tool_call_id))
        try:
            return await handler(args)
        except ApprovalRequired, CallDeferred:
            self._running.pop(call.tool_call_id, None)  # the tool has paused, so it has no result
            raise
        finally:
            await self._ended(ctx, call, None, failed=True)

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: Any, args: Any
    ) -> Any:
        """Judged here and not in the wrapper, since other capabilities alter arguments here."""
        ours = Call(call.tool_name, as_data(args), id=call.tool_call_id)
        if ctx.tool_call_approved:
            verdict = await self._gate.approved(ours, _choice(ctx))
        else:
            verdict = await self._gate.before(ours)
        if verdict.request:
            raise ApprovalRequired(asdict(verdict.request))
        if not verdict:
            raise ToolFailed(told(verdict))
        _tell(ctx, verdict.to_agent)
        self._running[ours.id] = ours
        return args

    async def after_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: Any, args: Any, result: Any
    ) -> Any:
        await self._ended(ctx, call, result.return_value if type(result) is ToolReturn else result)
        return result

    async def on_tool_execute_error(
        self, ctx: RunContext[Any], *, call: ToolCallPart, error: Exception, **_: Any
    ) -> Any:
        """Told here, since another capability may turn the error into a result."""
        await self._ended(ctx, call, None, failed=True)
        raise error

    async def _ended(
        self, ctx: RunContext[Any], call: ToolCallPart, value: object, failed: bool = False
    ) -> None:
        if ran := self._running.pop(call.tool_call_id, None):
            _tell(ctx, await self._gate.after(ran, value, failed))

    async def _move(self, ctx: RunContext[Any], call: Call) -> str:
        if call.tool == ASK and ctx.tool_call_approved:
            return await self._gate.answer_question(call, _choice(ctx))
        verdict = await self._gate.move(call)
        if verdict.request:
            raise ApprovalRequired(asdict(verdict.request))
        if not verdict:
            raise ToolFailed(verdict.to_agent)
        return verdict.to_agent


def _choice(ctx: RunContext[Any]) -> Choice:
    """The metadata of an approval may say who gave it."""
    given = ctx.tool_call_metadata
    return Choice.of({**given, "label": True} if isinstance(given, Mapping) else True)


def _tell(ctx: RunContext[Any], news: str) -> None:
    if news:
        ctx.enqueue(news)
