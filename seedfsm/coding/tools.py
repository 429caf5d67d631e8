"""From a call of an embedder's own tool to what it writes, reads or runs."""

import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from seedfsm.coding.events import Batch, Read, Run, Write
from seedfsm.coding.tables import Tool
from seedfsm.engine.events import Call
from seedfsm.errors import InputError

Translator = Callable[[Mapping[str, Any]], Iterable[Write | Read | Run]]


def translate(call: Call, tool: Tool | Translator | None) -> Batch:
    actions: tuple[Write | Read | Run, ...] = ()
    if tool is not None and not isinstance(call.arguments, Mapping):
        raise InputError(f"the arguments of {call.tool} must be a mapping, by name")
    if isinstance(tool, Tool):
        actions = tuple(_actions(call, tool))
    elif tool is not None:
        found = tool(call.arguments)
        actions = tuple(found) if isinstance(found, Iterable) else (found,)
        # Anything else would need no permit, and so pass unjudged.
        if not all(isinstance(action, Write | Read | Run) for action in actions):
            raise InputError(
                f"the function for {call.tool} must give Write, Read and Run events,"
                f" not {found!r:.60}"
            )
    return Batch.of(call, actions)


def _actions(call: Call, tool: Tool) -> Iterator[Write | Read | Run]:
    def texts(names: Iterable[str]) -> Iterator[str]:
        for name in [names] if isinstance(names, str) else names:
            value = call.arguments.get(name)
            for each in value if isinstance(value, list | tuple) else [value]:
                if not isinstance(each, str | os.PathLike):
                    raise InputError(f"the argument {name!r} of {call.tool} must be text")
                yield os.fspath(each)

    cwd = next(texts(tool.cwd)) if tool.cwd and call.arguments.get(tool.cwd) else ""
    content = call.arguments.get(tool.content or "")
    yield from (
        Write(p, content if isinstance(content, str) else None, cwd=cwd) for p in texts(tool.writes)
    )
    yield from (Read(path, cwd=cwd) for path in texts(tool.reads))
    # A list can be the words of one command or several commands, and a wrong guess would pass it.
    if tool.runs and isinstance(call.arguments.get(tool.runs), list | tuple):
        raise InputError(
            f"the argument {tool.runs!r} of {call.tool} must be text; declare a list of words as"
            " `argv`, not as `runs`"
        )
    if tool.argv and isinstance(call.arguments.get(tool.argv), str):
        raise InputError(f"the argument {tool.argv!r} of {call.tool} must be a list of words")
    yield from (Run(command, cwd=cwd) for command in texts(tool.runs or ()))
    if tool.argv:
        yield Run(shlex.join(texts(tool.argv)), cwd=cwd)
