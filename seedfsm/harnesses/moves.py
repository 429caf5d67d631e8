"""The MCP tools `fire`, `status` and `ask`: their schemas, and what a call of each does.

No client tells a server which session or subagent calls it. The hook knows, so before each call it
writes that into the argument `caller`, over anything that the model put there.
"""

import json
from collections.abc import Callable

from attrs import asdict, evolve, frozen

from seedfsm.coding.site import Site
from seedfsm.core.text import printable
from seedfsm.engine.arguments import takes_argument
from seedfsm.engine.events import Ask, Event, Fire, Verdict
from seedfsm.engine.governor import Governor
from seedfsm.engine.proposals import compose
from seedfsm.errors import InputError, SeedError
from seedfsm.harnesses import mailbox
from seedfsm.harnesses.command import SERVER
from seedfsm.harnesses.harness import Json
from seedfsm.spec.problems import unknown
from seedfsm.spec.resolved import Spec

TOOLS = ("fire", "status", "ask")
FULL_NAMES = frozenset(f"mcp__{SERVER}__{tool}" for tool in TOOLS)
_SPELLING = "mcp"  # how refusals and briefings write a move
_CALLER = "caller"
_ALWAYS_LOADED = {"anthropic/alwaysLoad": True}  # or Claude Code makes the model search for it


@frozen
class Made:
    """What the model reads. `waiting` says that the question asked about has no answer yet."""

    text: str
    failed: bool = False
    waiting: bool = False


def stamped(given: Json, event: Event) -> Json:
    return given | {_CALLER: {"session": event.session, "subagent": event.subagent, "id": event.id}}


def respond(
    tool: str, body: bytes, cwd: str, opened: Callable[[Site], Governor | None], *, quick: bool
) -> str | None:
    """JSON for the server: a `Made`, and the tools as they now are. With no tool, only those.

    If `quick`, a move that would run work changes nothing, and None is returned.
    """
    spec, made = None, Made("")
    try:
        governor = opened(site := Site.require(cwd))
        if governor is None:
            return None
        spec = governor.spec
        if tool:
            handle = governor.handle_unless_slow if quick else governor.handle
            if (outcome := _make(tool, json.loads(body), site, governor, handle)) is None:
                return None
            spec, made = governor.spec, outcome
    except (SeedError, OSError) as error:
        if quick:
            return None
        made = Made(f"seedfsm: {error}", failed=True)
    return json.dumps(asdict(evolve(made, text=printable(made.text))) | {"tools": _tools(spec)})


def _make(
    tool: str,
    given: Json,
    site: Site,
    governor: Governor,
    handle: Callable[[Event], Verdict | None],
) -> Made | None:
    caller = given.get(_CALLER) or {}
    if not isinstance(caller, dict):
        raise InputError(f"{tool} takes no argument {_CALLER!r}")
    who: Json = {key: caller[key] for key in ("session", "subagent", "id") if key in caller}
    session, who["moves"] = who.get("session"), _SPELLING
    if tool == "status":
        return _status(site, governor, session, _text(given, "wait_for"))
    if tool not in TOOLS:
        raise InputError(unknown("tool", tool, TOOLS))
    trigger, argument = _text(given, "trigger"), _text(given, "argument")
    if tool == "fire":
        event: Event = Fire(trigger, argument or None, **who)
    else:
        who["session"] = session = session or mailbox.likely_session(governor)
        event = Ask(
            compose(governor.spec, trigger, argument or None, _text(given, "reason")),
            for_grant=True,
            **who,
        )
    if (verdict := handle(event)) is None:
        return None
    if verdict.to_operator and session:
        mailbox.hold_for_operator(site, session, verdict.to_operator)
    if not verdict:
        last = verdict.reason
    elif verdict.request:
        last = mailbox.filed(verdict.request, served=True)
    else:
        last = governor.briefing(session, _SPELLING)
    return Made(f"{verdict.to_agent}\n{last}".strip(), failed=not verdict)


def _status(site: Site, governor: Governor, session: str | None, request: str) -> Made:
    answer = mailbox.outcome(site, governor, session, request) if request else (True, "")
    if answer is None:
        return Made(f"Question {request} has no answer yet.", waiting=True)
    breach = [f"Changed outside a lock: {path}" for path in governor.status()["breach"][:20]]
    return Made("\n".join([answer[1], *breach, governor.briefing(session, _SPELLING)]).strip())


def _text(given: Json, key: str) -> str:
    value = given.get(key)
    if isinstance(value, dict | list):
        raise InputError(f"the argument {key!r} must be text")
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def _tools(spec: Spec | None) -> list[Json]:
    """Without a spec, as in a clone that is yet to be set up, any trigger may be named."""
    triggers = _trigger(spec, list(spec.document.triggers.agent) if spec else [])
    questions = _trigger(spec, list(spec.document.questions) if spec else [])
    argument = {"type": "string", "description": "Only for a trigger that takes one."}
    reason = {"type": "string", "description": "What you want and why, for the operator."}
    wait_for = {
        "type": "string",
        "description": "The id of a question that you filed. Waits up to 100 s for its answer.",
    }
    return [
        _tool(
            "fire",
            "Make one of your moves under this project's rules, as `seedfsm fire` does.",
            {"trigger": triggers, "argument": argument},
            ["trigger"],
        ),
        _tool(
            "status",
            "Where things stand under this project's rules, and the moves that are legal now.",
            {"wait_for": wait_for},
            [],
        )
        | {"annotations": {"readOnlyHint": True}},
        _tool(
            "ask",
            "File a question that the operator answers in a terminal. This grants nothing. If you"
            " have a tool for asking the user, use that instead, and begin with the prefix.",
            {"trigger": questions, "argument": argument, "reason": reason},
            ["trigger", "reason"],
        ),
    ]


def _tool(name: str, description: str, properties: Json, required: list[str]) -> Json:
    schema = {"type": "object", "properties": properties, "required": required}
    return {
        "name": name,
        "description": description,
        "inputSchema": schema,
        "_meta": _ALWAYS_LOADED,
    }


def _trigger(spec: Spec | None, names: list[str]) -> Json:
    if not (spec and names):
        return {"type": "string"}
    lines = []
    for name in names:
        event, question = spec.events[name], spec.document.questions.get(name)
        notes = [f"argument: {event.arg or 'job id'}"] if takes_argument(event) else []
        if question:
            notes.append(f"prefix: {question.prefix}")
            notes += [f"{question.min_words}+ words"] if question.min_words else []
        detail = f" ({', '.join(notes)})" if notes else ""
        lines.append(f"{name}{detail}: {event.description}".removesuffix(": "))
    return {"type": "string", "enum": names, "description": "\n".join(lines)}
