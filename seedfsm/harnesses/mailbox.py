"""Words that wait for the next event: chiefly what the operator answered in a terminal."""

import contextlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from attrs import evolve

from seedfsm.coding.files import replace_file
from seedfsm.coding.site import Site
from seedfsm.engine import events
from seedfsm.engine.events import Event, Request, Verdict
from seedfsm.engine.governor import Governor
from seedfsm.errors import InputError

SESSION_VARIABLE = "SEEDFSM_SESSION"  # by which a hook tells `seedfsm ask` who asks
_SESSION_VARIABLES = ("CLAUDE_CODE_SESSION_ID", "CODEX_SESSION_ID")
_RECENT = 200  # journal entries
_CARRY_CONTEXT = (events.CallEnd, events.Answer, events.Prompt, events.SessionStart)


def how_to_ask(served: bool) -> str:
    way = "call seedfsm's tool `ask`" if served else "run `seedfsm ask '<the whole question>'`"
    return f"With no tool for asking the operator, {way}."


def filed(request: Request, served: bool = False) -> str:
    waits = f"`seedfsm ask --outcome {request.id} --wait`"
    if served:
        waits = f'seedfsm\'s tool `status` with wait_for="{request.id}"'
    return (
        f"Question {request.id} is filed. Tell the operator to run `seedfsm approve {request.id}`"
        f" in their own terminal. {waits} gives the answer."
    )


def likely_session(governor: Governor) -> str | None:
    """Who asks, if nobody said. The hook judged this command just now, so the journal knows."""
    if told := os.environ.get(SESSION_VARIABLE):
        return told
    entries = governor.journal(max(0, governor.store.read().length - _RECENT))
    judged = [e["session"] for e in entries if e["event"].startswith("run.") and "session" in e]
    # An agent that another agent started inherits that one's variable too.
    named = [os.environ[name] for name in _SESSION_VARIABLES if os.environ.get(name)]
    likely = [session for session in reversed(judged) if session in named]
    return next(iter([*likely, *named, *reversed(judged)]), None)


def outcome(
    site: Site, governor: Governor, session: str | None, request: str
) -> tuple[bool, str] | None:
    """Whether a request was granted, and the words for the agent. None while it waits."""
    # These are looked at in the order that an answer passes through them, so it cannot slip by.
    waiting = any(each.id == request for each in governor.requests)
    waiting = waiting or _outcome(site, request).with_suffix(".soon").exists()
    if (answer := _collect(site, session or "", request)) or waiting:
        return answer
    raise InputError(f"no question {request!r:.40} is waiting, and none was answered here")


@contextlib.contextmanager
def answering(site: Site, request: Request) -> Iterator[None]:
    """Marks the time, a test run perhaps, between spending a request and posting its outcome."""
    mark = _outcome(site, request.id).with_suffix(".soon")
    replace_file(mark, b"")
    try:
        yield
    finally:
        mark.unlink(missing_ok=True)


def post(site: Site, request: Request, approved: bool, text: str) -> None:
    """The first answer stands: one from a second terminal changed nothing."""
    if not (path := _outcome(site, request.id)).exists():
        replace_file(_unread(site, request.session) / request.id, b"")
        replace_file(path, json.dumps([approved, text]).encode())


def _collect(site: Site, session: str, request: str) -> tuple[bool, str] | None:
    try:
        approved, text = json.loads(_outcome(site, request).read_bytes())
    except FileNotFoundError:
        return None
    with contextlib.suppress(FileNotFoundError):
        (_unread(site, session) / _name(request)).unlink()
    return approved, text


def hold_over(site: Site, session: str, text: str, kind: str = "note") -> None:
    """Keep words that the reply to this event cannot carry."""
    replace_file(_unread(site, session) / f"{kind}-{time.time_ns()}", json.dumps(text).encode())


def hold_for_operator(site: Site, session: str, text: str) -> None:
    hold_over(site, session, text, "notice")


def deliver(site: Site, event: Event, verdict: Verdict) -> Verdict:
    if not isinstance(event, _CARRY_CONTEXT) or not event.session or event.subagent:
        return verdict
    if not (unread := _unread(site, event.session)).is_dir():
        return verdict
    ids = sorted((path.name for path in unread.glob("[0-9]*")), key=int)
    answers = [found[1] for id_ in ids if (found := _collect(site, event.session, id_))]
    return evolve(
        verdict,
        to_agent=joined(*_taken(unread, "note"), *answers, verdict.to_agent),
        to_operator=joined(*_taken(unread, "notice"), verdict.to_operator),
    )


def joined(*texts: str) -> str:
    return "\n".join(filter(None, texts))


def session_file(site: Site, session: str, name: str) -> Path:
    """For a mark that one event of a session leaves for the next."""
    return _unread(site, session) / name


def _taken(unread: Path, kind: str) -> Iterator[str]:
    for note in sorted(unread.glob(f"{kind}-*")):
        with contextlib.suppress(FileNotFoundError):  # a parallel call's hook took it
            text = json.loads(note.read_bytes())
            note.unlink()
            yield text


def _outcome(site: Site, request: str) -> Path:
    return site.store / "answers" / f"{_name(request)}.json"


def _unread(site: Site, session: str) -> Path:
    return site.store / "answers" / f"for-{_name(session)}"


def _name(text: str) -> str:
    return quote(text, safe="", errors="replace")[:200]
