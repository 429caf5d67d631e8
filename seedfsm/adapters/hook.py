"""One hook event, from bytes to bytes. When seedfsm itself fails, it fails closed."""

import functools
import json
from collections.abc import Mapping
from pathlib import Path

from seedfsm.adapters.harness import Harness, Json
from seedfsm.core import events
from seedfsm.core.events import Event, Verdict
from seedfsm.core.text import printable, shorten
from seedfsm.errors import InputError, SeedError
from seedfsm.governor.project import Project
from seedfsm.workspace.site import Site

MAX_EVENT = 128_000_000  # bytes

# With no rules to ask, the agent can still read and ask, and a turn can still begin and end.
_HARMLESS = (events.Read, events.Ask, events.Prompt, events.Stop, events.DropHooks)
_project = functools.lru_cache(maxsize=4)(Project)


def respond(harness: Harness, data: bytes, environ: Mapping[str, str], cwd: str) -> str:
    """What the hook prints. It does not raise."""
    payload: Json = {}
    event: Event | None = None
    try:
        payload = _parse(data)
        if event := harness.event(payload):
            starts = filter(None, [environ.get(harness.project_variable), event.cwd, cwd])
            project = _project(Site.require(*map(Path, starts)))
            event = harness.prepare(event, payload, project.site, environ)
        verdict = project.governor(environ).handle(event) if event else Verdict(True)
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
    return Verdict(False, reason, "failure", to_operator=told)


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
