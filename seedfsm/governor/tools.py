"""From a call of an embedder's own tool to what it writes, reads or runs."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from seedfsm.core.events import Batch, Call, Read, Run, Write
from seedfsm.errors import InputError
from seedfsm.spec.model import Tool

Translator = Callable[[Mapping[str, Any]], Iterable[Write | Read | Run]]


def translate(call: Call, tool: Tool | Translator | None) -> Batch:
    if isinstance(tool, Tool):
        actions = tuple(_actions(call, tool))
    else:
        actions = tuple(tool(call.arguments)) if tool else ()
    return Batch(actions, session=call.session, subagent=call.subagent, id=call.id, cwd=call.cwd)


def _actions(call: Call, tool: Tool) -> Iterator[Write | Read | Run]:
    def texts(names: Iterable[str]) -> Iterator[str]:
        for name in names:
            value = call.arguments.get(name)
            for each in value if isinstance(value, list | tuple) else [value]:
                if not isinstance(each, str):
                    raise InputError(f"the argument {name!r} of {call.tool} must be text")
                yield each

    cwd = next(texts([tool.cwd])) if tool.cwd and call.arguments.get(tool.cwd) else ""
    content = call.arguments.get(tool.content or "")
    yield from (
        Write(p, content if isinstance(content, str) else None, cwd=cwd) for p in texts(tool.writes)
    )
    yield from (Read(path, cwd=cwd) for path in texts(tool.reads))
    yield from (Run(command, cwd=cwd) for command in texts([tool.runs] if tool.runs else []))
