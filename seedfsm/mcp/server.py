"""The server. Only this module imports the MCP SDK.

It judges nothing. Like the wired hook, it hands each request to the resident, or else to a process
of its own. So a long session always runs the code that is installed, and a call that the client
cancels ends the tests that it started.
"""

import asyncio
import contextlib
import json
import os
import stat
import sys
import time
from collections.abc import AsyncIterator
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.stdio import stdio_server

import seedfsm
from seedfsm.errors import WorkspaceError
from seedfsm.harnesses.command import HOOK_TOOL, SERVER, STUB
from seedfsm.resident import stub
lazy from seedfsm.resident.requests import stands

WAIT = 100  # seconds for which `status` waits for an answer: less than a client allows a call
_POLL = 0.5  # seconds
_INSTRUCTIONS = (
    "This project is governed by seedfsm. Where it says `seedfsm fire TRIGGER ARGUMENT`, call"
    " `fire`. `status` lists the moves that are legal now."
)


class ToolHandlers:
    def __init__(self) -> None:
        self._listed: object = None

    async def list_tools(
        self, _context: ServerRequestContext[Any], _params: object
    ) -> types.ListToolsResult:
        self._listed = tools = (await _move("", {}))["tools"]
        return types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in tools])

    async def call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        arguments = params.arguments or {}
        if params.name == HOOK_TOOL:
            return _result(await _hook(arguments))
        deadline = time.monotonic() + WAIT
        while (made := await _move(params.name, arguments))["waiting"]:
            if time.monotonic() >= deadline:
                break
            await asyncio.sleep(_POLL)
        if self._listed not in (None, made["tools"]):  # the rules have changed
            await context.session.send_tool_list_changed()
        return _result(made["text"], made["failed"])


class _Wire:
    """Stdin and stdout for the SDK, whose own go through a thread three times for each call."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader = reader

    @classmethod
    async def opened(cls) -> _Wire | None:
        """None if stdin is a file or a terminal, which an event loop cannot wait on."""
        if stat.S_IFMT(os.fstat(0).st_mode) not in (stat.S_IFIFO, stat.S_IFSOCK):
            return None
        reader = asyncio.StreamReader(limit=2 * stub.MAX_EVENT)
        protocol = asyncio.StreamReaderProtocol(reader)
        await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, sys.stdin)
        return cls(reader)

    async def __aiter__(self) -> AsyncIterator[str]:
        async for line in self._reader:
            yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        sys.stdout.buffer.write(text.encode())

    async def flush(self) -> None:
        sys.stdout.buffer.flush()


async def serve() -> None:
    handlers = ToolHandlers()
    server = Server(
        SERVER,
        version=seedfsm.__version__,
        instructions=_INSTRUCTIONS,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
    )
    options = server.create_initialization_options(NotificationOptions(tools_changed=True))
    wire: Any = await _Wire.opened()
    async with stdio_server(wire, wire) as (reading, writing):
        await server.run(reading, writing, options)


def _result(text: str, failed: bool = False) -> types.CallToolResult:
    content: list[types.ContentBlock] = [types.TextContent(type="text", text=text)]
    return types.CallToolResult(content=content, is_error=failed)


async def _move(tool: str, arguments: dict[str, Any]) -> Any:
    return json.loads(await _request("move", tool, json.dumps(arguments)))


async def _hook(fields: dict[str, Any]) -> str:
    """Claude Code sends each field as text: a missing one as "", and the tool's input as JSON."""
    payload = {name: value for name, value in fields.items() if value != ""}
    with contextlib.suppress(KeyError, TypeError, ValueError):  # the hook refuses what is malformed
        payload["tool_input"] = json.loads(payload["tool_input"])
    return await _request("hook", "claude-code", json.dumps(payload)) or "{}"


async def _request(command: str, subject: str, text: str) -> str:
    request = (".", ".", dict(os.environb), (command, subject), body := text.encode())
    reply = stub.ask(request)
    if isinstance(reply, str):
        return reply
    if reply and stands(request, reply):
        return reply[0]
    pipe = asyncio.subprocess.PIPE
    child = await asyncio.create_subprocess_exec(
        *STUB, command, subject, stdin=pipe, stdout=pipe, stderr=pipe
    )
    try:
        output, errors = await child.communicate(body)
    finally:
        if child.returncode is None:
            child.terminate()
    if child.returncode:
        raise WorkspaceError(f"seedfsm failed: {errors.decode(errors='replace')[-2000:]}")
    return output.decode()
