"""LangChain and LangGraph: a middleware. A question is an `interrupt`, resumed with a label."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import Any

from attrs import asdict, evolve
from langchain.agents.middleware import AgentMiddleware, ToolCallRequest, hook_config
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import StructuredTool
from langgraph.config import get_config
from langgraph.func import task
from langgraph.types import Command, interrupt

from seedfsm.adapters.gate import Gate, Notify, ToolCall, joined, told
from seedfsm.engine.governor import Governor

Result = ToolMessage | Command[Any]
Update = dict[str, Any] | None
_AUTHOR = "seedfsm"


class SeedMiddleware(AgentMiddleware[Any, Any]):
    """Put it last, so that it judges calls as they will run. Each thread is a session."""

    def __init__(self, governor: Governor, *, to_operator: Notify) -> None:
        self._gate = Gate(governor, to_operator)
        self._own = self._gate.tools()
        self.tools = [StructuredTool.from_function(each) for each in self._own.values()]

    @property
    def gate(self) -> Gate:
        thread = get_config().get("configurable", {}).get("thread_id")
        return self._gate if thread is None else evolve(self._gate, session=str(thread))

    def before_agent(self, state: Any, runtime: object) -> Update:
        match state["messages"]:
            case [*_, HumanMessage() as prompt] if prompt.name != _AUTHOR:
                return {"messages": [HumanMessage(self.gate.prompt(prompt.text), name=_AUTHOR)]}
        return None

    @hook_config(can_jump_to=["model"])
    def after_model(self, state: Any, runtime: object) -> Update:
        self.gate.settle()
        last = state["messages"][-1]
        if isinstance(last, AIMessage) and not last.tool_calls and (reason := self.gate.stop()):
            return {"messages": [HumanMessage(reason, name=_AUTHOR)], "jump_to": "model"}
        return None

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]
    ) -> Result:
        gate, call = self.gate, _call(request)
        if call.tool in self._own:
            return _conclude(gate, call, _move(gate)(call).result())
        if not (verdict := gate.before(call)):
            return _message(call, told(verdict), allowed=False)
        try:
            result = handler(request)
        finally:
            news = gate.after(call)
        return _with_news(result, joined(verdict.to_agent, news))

    async def abefore_agent(self, state: Any, runtime: object) -> Update:
        return await asyncio.to_thread(self.before_agent, state, runtime)

    @hook_config(can_jump_to=["model"])
    async def aafter_model(self, state: Any, runtime: object) -> Update:
        return await asyncio.to_thread(self.after_model, state, runtime)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        gate, call = self.gate, _call(request)
        if call.tool in self._own:
            return await asyncio.to_thread(_conclude, gate, call, await _move(gate)(call))
        if not (verdict := await asyncio.to_thread(gate.before, call)):
            return _message(call, told(verdict), allowed=False)
        try:
            result = await handler(request)
        finally:
            news = await asyncio.to_thread(gate.after, call)
        return _with_news(result, joined(verdict.to_agent, news))


def _call(request: ToolCallRequest) -> ToolCall:
    call = ToolCall(request.tool_call["name"], request.tool_call["args"], request.tool_call["id"])
    return call.with_defaults(request.tool.args if request.tool else {})


def _move(gate: Gate) -> Any:
    """A task's result is checkpointed, so a resumed run answers the very request that was shown."""

    def seedfsm_move(call: ToolCall) -> Any:
        return json.loads(json.dumps(asdict(gate.move(call))))

    return task(seedfsm_move)


def _conclude(gate: Gate, call: ToolCall, verdict: dict[str, Any]) -> ToolMessage:
    if request := verdict["request"]:
        answered = gate.answer(request["id"], interrupt(request))
        return _message(call, answered, allowed=True)
    return _message(call, verdict["to_agent"], verdict["allowed"])


def _message(call: ToolCall, text: str, allowed: bool) -> ToolMessage:
    status = "success" if allowed else "error"
    return ToolMessage(text, name=call.tool, tool_call_id=call.id, status=status)


def _with_news(result: Result, news: str) -> Result:
    update = result.update if isinstance(result, Command) else {"messages": [result]}
    for message in update.get("messages", ()) if news and isinstance(update, dict) else ():
        if isinstance(message, ToolMessage) and isinstance(message.content, str):
            message.content = joined(message.content, news)
        elif isinstance(message, ToolMessage):
            message.content = [*message.content, {"type": "text", "text": news}]
    return result
