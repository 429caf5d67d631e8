"""LangChain and LangGraph: a middleware. A request is an `interrupt`, resumed with the answer."""

import json
import shlex
from collections.abc import Awaitable, Callable
from functools import partial, wraps
from typing import Any

from attrs import asdict, evolve
from langchain.agents.middleware import AgentMiddleware, ToolCallRequest, hook_config
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import StructuredTool
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.func import task
from langgraph.types import Command, interrupt

from seedfsm.adapters.gate import Choice, Gate, Notify, at_once, call_of, joined, log_notice, told
from seedfsm.engine.events import Call, Verdict
from seedfsm.engine.governor import Governor
from seedfsm.engine.governors import Governors

type Output = ToolMessage | Command[Any]
type Update = dict[str, Any] | None
_AUTHOR = "seedfsm"


class SeedMiddleware(AgentMiddleware[Any, Any]):
    """Put it last, so that it judges calls as they will run. Each thread is a conversation."""

    def __init__(self, governor: Governor | Governors, *, to_operator: Notify = log_notice) -> None:
        self._gate = Gate(governor, to_operator)
        self._own, self._pauses = self._gate.tools(), bool(governor.spec.approvals)
        self.tools = [StructuredTool.from_function(each) for each in self._own.values()]

    def before_agent(self, state: Any, runtime: object) -> Update:
        return at_once(_begin(self._thread(blocks=True), state))

    async def abefore_agent(self, state: Any, runtime: object) -> Update:
        return await _begin(self._thread(), state)

    @hook_config(can_jump_to=["model"])
    def after_model(self, state: Any, runtime: object) -> Update:
        return at_once(_hold(self._thread(blocks=True), state))

    @hook_config(can_jump_to=["model"])
    async def aafter_model(self, state: Any, runtime: object) -> Update:
        return await _hold(self._thread(), state)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Output]
    ) -> Output:
        async def run(request: ToolCallRequest) -> Output:
            return handler(request)

        return at_once(self._call(self._thread(blocks=True), request, run))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Output]]
    ) -> Output:
        return await self._call(self._thread(), request, handler)

    def _thread(self, blocks: bool = False) -> Gate:
        thread = get_config().get("configurable", {}).get("thread_id")
        return evolve(self._gate, session=None if thread is None else str(thread), blocks=blocks)

    async def _call(
        self,
        gate: Gate,
        request: ToolCallRequest,
        run: Callable[[ToolCallRequest], Awaitable[Output]],
    ) -> Output:
        given, tool = request.tool_call, request.tool
        call = call_of(given["name"], given["args"], given["id"], tool.args if tool else {})
        if call.tool in self._own:
            return await _move(gate, call)
        if getattr(tool and tool.args_schema, "__name__", "") == "_ShellToolInput":
            call, request = await gate.off_loop(lambda: _in_its_directory(call, request))
        if not (verdict := await _admit(gate, call, self._pauses)):
            return _message(call, told(verdict), allowed=False)
        returned: list[object] = []
        try:
            output = await run(_noting(request, returned))
        except GraphBubbleUp:
            raise  # the tool itself has paused, and will run again
        except BaseException:
            await gate.after(call, None, failed=True)
            raise
        message = _message_in(output, call)
        failed = message is not None and message.status == "error"
        news = joined(verdict.to_agent, await gate.after(call, _value(message, returned), failed))
        if news and message and isinstance(message.content, str):
            message.content = joined(message.content, news)
        elif news and message:
            message.content = [*message.content, {"type": "text", "text": news}]
        return output


async def _begin(gate: Gate, state: Any) -> Update:
    match state["messages"]:
        case [*_, HumanMessage() as prompt] if prompt.name != _AUTHOR:
            if briefing := await gate.prompt(prompt.text):
                return {"messages": [HumanMessage(briefing, name=_AUTHOR)]}
    return None


async def _hold(gate: Gate, state: Any) -> Update:
    gate.settle()
    last = state["messages"][-1]
    if isinstance(last, AIMessage) and not last.tool_calls and (reason := await gate.stop()):
        return {"messages": [HumanMessage(reason, name=_AUTHOR)], "jump_to": "model"}
    return None


async def _once(gate: Gate, judge: Callable[[], Awaitable[Verdict]]) -> dict[str, Any]:
    """A resumed run starts the call again. A task's result is checkpointed, so this is not."""

    async def awaited() -> Any:
        return json.loads(json.dumps(asdict(await judge())))

    def blocking() -> Any:
        return at_once(awaited())

    function: Any = blocking if gate.blocks else awaited
    future = task(name="seedfsm_verdict")(function)()
    return dict(future.result() if gate.blocks else await future)


async def _move(gate: Gate, call: Call) -> ToolMessage:
    verdict = await _once(gate, lambda: gate.move(call))
    if request := verdict["request"]:
        answer = await gate.answer(request["id"], request["approve"], Choice.of(interrupt(request)))
        return _message(call, (await gate.reported(answer)).to_agent, allowed=True)
    return _message(call, verdict["to_agent"], verdict["allowed"])


async def _admit(gate: Gate, call: Call, pauses: bool) -> Verdict:
    """Judge a call, and pause for each approval that it needs."""
    if not pauses and not (plain := await gate.before(call)).request:
        return plain  # which spares a checkpoint
    while request := (verdict := await _once(gate, lambda: gate.before(call)))["request"]:
        choice = Choice.of(interrupt(request))
        answer = await _once(
            gate, partial(gate.answer_call, request["id"], request["approve"], choice)
        )
        if not answer["allowed"]:
            verdict = answer
            break
    return Verdict(verdict["allowed"], verdict["reason"], to_agent=verdict["to_agent"])


def _in_its_directory(call: Call, request: ToolCallRequest) -> tuple[Call, ToolCallRequest]:
    """LangChain's shell keeps its directory from call to call, so it is asked where it is."""
    command, shell = call.arguments.get("command"), request.state.get("shell_session_resources")
    if command is None:
        return evolve(call, arguments={**call.arguments, "command": ""}), request  # a restart
    if shell is None or not isinstance(command, str):
        return call, request
    try:
        cwd = shell.session.execute("command pwd -P", timeout=10).output.removesuffix("\n")
    except RuntimeError:
        return call, request  # the shell has exited, and the call will fail
    # Another call of this turn may change the directory before this one runs.
    pinned = f"[ . -ef {shlex.quote(cwd)} ] || cd {shlex.quote(cwd)} || exit\n{command}"
    arguments = {**request.tool_call["args"], "command": pinned}
    return evolve(call, cwd=cwd), request.override(
        tool_call=request.tool_call | {"args": arguments}
    )


def _message(call: Call, text: str, allowed: bool) -> ToolMessage:
    status = "success" if allowed else "error"
    return ToolMessage(text, name=call.tool, tool_call_id=call.id, status=status)


def _message_in(output: Output, call: Call) -> ToolMessage | None:
    update = output.update if isinstance(output, Command) else {"messages": [output]}
    messages = update.get("messages", ()) if isinstance(update, dict) else ()
    own = (m for m in messages if isinstance(m, ToolMessage) and m.tool_call_id == call.id)
    return next(own, None)


def _noting(request: ToolCallRequest, returned: list[object]) -> ToolCallRequest:
    """LangChain passes on the `str` of a value that is not plain JSON, so it is caught before."""
    tool = request.tool
    if not isinstance(tool, StructuredTool) or tool.response_format != "content":
        return request

    def note(value: object) -> object:
        returned.append(value)
        return value

    async def awaiting(*values: Any, **named: Any) -> object:
        assert tool.coroutine
        return note(await tool.coroutine(*values, **named))

    func = tool.func
    update = {
        "func": func and wraps(func)(lambda *values, **named: note(func(*values, **named))),
        "coroutine": tool.coroutine and wraps(tool.coroutine)(awaiting),
    }
    return request.override(tool=tool.model_copy(update=update))


def _value(message: ToolMessage | None, returned: list[object]) -> object:
    """What the tool returned. An MCP tool's text comes in blocks."""
    if message is None:
        return None
    if returned and isinstance(message.content, str) and message.content == str(returned[-1]):
        return returned[-1]
    has_blocks = any(isinstance(part, dict) for part in message.content)
    return str(message.text) if has_blocks else message.content
