"""One hook event, from bytes to bytes. When seedfsm itself fails, it fails closed."""

import functools
import json
from collections.abc import Callable, Mapping

from attrs import evolve

from seedfsm.coding.events import DropHooks, Read
from seedfsm.coding.project import Project
from seedfsm.coding.site import Site
from seedfsm.core.text import printable, shorten
from seedfsm.engine import events
from seedfsm.engine.events import Event, Verdict
from seedfsm.engine.governor import Governor
from seedfsm.errors import InputError, SeedError
from seedfsm.harnesses import mailbox, moves, wiring
from seedfsm.harnesses.harness import FAILURE, Amended, Arrival, Harness, Json, Occasion
from seedfsm.harnesses.presence import is_served
from seedfsm.resident.stub import MAX_EVENT

# With no rules to ask, the agent can still read and ask, and a turn can still begin and end.
_HARMLESS = (Read, events.Ask, events.Prompt, events.Stop, DropHooks)
_project = functools.lru_cache(maxsize=4)(Project)


def respond(
    harness: Harness,
    data: bytes,
    environ: Mapping[str, str],
    cwd: str,
    held: Callable[[Site], Governor | None] | None = None,
    first: Callable[[], str] | None = None,
) -> str | None:
    """What the hook prints. It does not raise.

    The resident passes `held`, which gives its governor for a project. For an event that would be
    slow, or of a project that it does not hold, nothing changes and None is returned. `first`
    runs before the project is looked for, and gives words for the operator.
    """
    payload: Json = {}
    event: Event | None = None
    verdict: Verdict | None = Verdict(True)
    try:
        payload = _parse(data)
        if event := harness.event(payload):
            notice = first() if first else ""
            site = Site.of_session(environ.get(harness.project_variable), event.cwd, cwd)
            governor = held(site) if held else _project(site).governor(environ)
            if governor is None:
                return None
            arrival = Arrival(payload, site, environ, governor, is_served(site))
            handle = governor.handle_unless_slow if held else governor.handle
            verdict = _judged(harness, event, arrival, handle)
            if isinstance(event, events.SessionStart):
                notice = notice or wiring.outdated(harness, site)
            if notice and verdict is not None:
                verdict = evolve(verdict, to_operator=mailbox.joined(notice, verdict.to_operator))
    except Exception as error:
        verdict = failure(error, harmless=isinstance(event, _HARMLESS))
    if verdict is None:
        return None
    reply = harness.reply(payload, verdict)
    return json.dumps(reply) if reply else ""


def _judged(
    harness: Harness, event: Event, arrival: Arrival, handle: Callable[[Event], Verdict | None]
) -> Verdict | None:
    payload = arrival.payload
    tool = harness.tool(payload) if "tool_name" in payload else ""
    if tool in moves.FULL_NAMES:
        # The server has the move judged, so the hook only says whose it is, and passes on news.
        if isinstance(event, events.Call):
            return Amended.of(Verdict(True), moves.stamped(payload["tool_input"], event))
        return mailbox.deliver(arrival.site, event, Verdict(True))
    prepared = harness.prepare(evolve(event, moves="mcp") if arrival.served else event, arrival)
    if prepared is None or (
        isinstance(prepared, events.Call) and not (harness.reaches_out(tool) or arrival.names(tool))
    ):
        return Verdict(True)
    verdict = Verdict(True)
    for each in (*_as_a_call(harness, tool, prepared, arrival), prepared):
        if (latest := handle(each)) is None:
            return None
        verdict = evolve(
            latest,
            to_agent=mailbox.joined(verdict.to_agent, latest.to_agent),
            to_operator=mailbox.joined(verdict.to_operator, latest.to_operator),
        )
        if not verdict:
            break
    return harness.conclude(prepared, arrival, verdict)


def _as_a_call(harness: Harness, tool: str, event: Event, arrival: Arrival) -> list[Event]:
    """A rule on `call.Bash` or `result.Edit` applies beside those on what the tool does."""
    if not tool or isinstance(event, events.Call | events.Result):
        return []
    payload, governor = arrival.payload, arrival.governor
    if f"call.{tool}" not in governor.spec.events or tool == harness.asker:
        return []
    common: Json = harness.origin(payload) | {"moves": event.moves}
    if harness.occasions[payload["hook_event_name"]] is Occasion.AFTER:
        return [harness.result(tool, payload, common)]
    # A call that is refused for what it does must not spend a budget or an approval.
    return [events.Call(tool, payload["tool_input"], **common)] if governor.check(event) else []


def failure(error: Exception, *, harmless: bool) -> Verdict:
    cause = shorten(printable(str(error) if isinstance(error, SeedError) else repr(error)), 2000)
    told = f"seedfsm could not judge an event: {cause}"
    if harmless:
        return Verdict(True, to_agent=told, to_operator=told)
    reason = (
        f"seedfsm refused this, because it could not judge it\nWHY: {cause}\n"
        "WHAT TO DO: Mend the call if it is at fault. Otherwise tell the operator, who can run"
        " `seedfsm doctor`. Reading and asking still work.\n"
        "EXPECTED STATE: A well-formed event, and a store that can be used."
    )
    return Verdict(False, reason, FAILURE, to_operator=told)


def _parse(data: bytes) -> Json:
    if len(data) > MAX_EVENT:
        raise InputError(f"the event is over the limit of {MAX_EVENT:,} bytes")
    try:
        payload = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the event is not JSON: {error}") from None
    if not isinstance(payload, dict):
        raise InputError("the event is not a JSON object")
    return payload
