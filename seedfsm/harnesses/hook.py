"""One hook event, from bytes to bytes. When seedfsm itself fails, it fails closed."""

import functools
import json
from collections.abc import Callable, Mapping

from seedfsm.coding.events import DropHooks, Read
from seedfsm.coding.project import Project
from seedfsm.coding.site import Site
from seedfsm.core.text import printable, shorten
from seedfsm.engine import events
from seedfsm.engine.events import Event, Verdict
from seedfsm.engine.governor import Governor
from seedfsm.errors import InputError, SeedError
from seedfsm.harnesses.harness import FAILURE, Harness, Json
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
) -> str | None:
    """What the hook prints. It does not raise.

    The resident passes `held`, which gives its governor for a project. For an event that would be
    slow, or of a project that it does not hold, nothing changes and None is returned.
    """
    payload: Json = {}
    event: Event | None = None
    try:
        payload = _parse(data)
        if event := harness.event(payload):
            starts = filter(None, [environ.get(harness.project_variable), event.cwd, cwd])
            site = Site.require(*starts)
            governor = held(site) if held else _project(site).governor(environ)
            if governor is None or (held and harness.is_slow(payload)):
                return None
            event = harness.prepare(event, payload, site, environ)
        verdict = Verdict(True)
        if event and governor:
            judged = governor.handle_unless_slow(event) if held else governor.handle(event)
            if judged is None:
                return None
            verdict = harness.conclude(event, payload, judged, site, environ)
    except Exception as error:
        verdict = failure(error, harmless=isinstance(event, _HARMLESS))
    reply = harness.reply(payload, verdict)
    return json.dumps(reply) if reply else ""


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
