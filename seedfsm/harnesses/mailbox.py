"""Words that wait for the agent's next event: chiefly what the operator answered in a terminal."""

import contextlib
import json
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from attrs import evolve

from seedfsm.coding.events import Done
from seedfsm.coding.files import replace_file
from seedfsm.coding.site import Site
from seedfsm.engine import events
from seedfsm.engine.events import Event, Request, Verdict

SESSION_VARIABLE = "SEEDFSM_SESSION"  # by which a hook tells `seedfsm ask` who asks
HOW_TO_ASK = "With no tool for asking the operator, run `seedfsm ask '<the whole question>'`."
_CARRY_CONTEXT = (
    Done,
    events.Answer,
    events.Prompt,
    events.SessionStart,
)  # in every harness


def hinted(verdict: Verdict) -> Verdict:
    """A refusal that suggests a question also says how to ask it."""
    if "- ask `" not in verdict.reason:
        return verdict
    return evolve(verdict, reason=f"{verdict.reason}\n{HOW_TO_ASK}")


def filed(request: Request) -> str:
    return (
        f"Question {request.id} is filed. Tell the operator to run `seedfsm approve {request.id}`"
        f" in their own terminal. `seedfsm ask --outcome {request.id} --wait` gives the answer."
    )


@contextlib.contextmanager
def answering(site: Site, request: Request) -> Iterator[None]:
    """Marks the time, a test run perhaps, between spending a request and posting its outcome."""
    mark = _outcome(site, request.id).with_suffix(".soon")
    replace_file(mark, b"")
    try:
        yield
    finally:
        mark.unlink(missing_ok=True)


def is_being_answered(site: Site, request: str) -> bool:
    return _outcome(site, request).with_suffix(".soon").exists()


def post(site: Site, request: Request, approved: bool, text: str) -> None:
    """The first answer stands: one from a second terminal changed nothing."""
    if not (outcome := _outcome(site, request.id)).exists():
        replace_file(_unread(site, request.session) / request.id, b"")
        replace_file(outcome, json.dumps([approved, text]).encode())


def collect(site: Site, session: str, request: str) -> tuple[bool, str] | None:
    """Whether a request was granted, and the words for the agent. None if it has no answer."""
    try:
        approved, text = json.loads(_outcome(site, request).read_bytes())
    except FileNotFoundError:
        return None
    with contextlib.suppress(FileNotFoundError):
        (_unread(site, session) / _name(request)).unlink()
    return approved, text


def hold_over(site: Site, session: str, text: str) -> None:
    """Keep words that the reply to this event cannot carry."""
    replace_file(_unread(site, session) / f"note-{time.time_ns()}", json.dumps(text).encode())


def deliver(site: Site, event: Event, verdict: Verdict) -> Verdict:
    if not isinstance(event, _CARRY_CONTEXT) or not event.session or event.subagent:
        return verdict
    news: list[str] = []
    if (unread := _unread(site, event.session)).is_dir():
        for note in sorted(unread.glob("note-*")):
            with contextlib.suppress(FileNotFoundError):  # a parallel call's hook took it
                news.append(json.loads(note.read_bytes()))
                note.unlink()
        ids = sorted((path.name for path in unread.glob("[0-9]*")), key=int)
        news += [found[1] for id_ in ids if (found := collect(site, event.session, id_))]
    hint = HOW_TO_ASK if isinstance(event, events.SessionStart) else ""
    return evolve(verdict, to_agent="\n".join(filter(None, [*news, verdict.to_agent, hint])))


def _outcome(site: Site, request: str) -> Path:
    return site.store / "answers" / f"{_name(request)}.json"


def _unread(site: Site, session: str) -> Path:
    return site.store / "answers" / f"for-{_name(session)}"


def _name(text: str) -> str:
    return quote(text, safe="", errors="replace")[:200]
