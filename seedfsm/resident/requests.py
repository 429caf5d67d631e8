"""What each request means. The same code answers it with a resident and without one."""

import contextlib
import json
import os
import signal
import sys
from collections.abc import Callable, Mapping

from attrs import asdict

from seedfsm.coding.project import Project
from seedfsm.coding.site import Site
from seedfsm.engine import journal
from seedfsm.engine.events import Event, Fire, Verdict
from seedfsm.engine.governor import Governor
from seedfsm.errors import SeedError
from seedfsm.harnesses import moves
from seedfsm.harnesses.harness import harness_named
from seedfsm.harnesses.hook import respond
from seedfsm.resident import lifetime
from seedfsm.resident.stub import Receipt, Request
from seedfsm.store import SQLiteStore


def answer(
    request: Request, environ: Mapping[str, str], held: Callable[[Site], Governor | None]
) -> str | None:
    """The resident's reply; None if the caller must see the request through itself."""
    cwd, _, _, (command, *words), body = request
    if command == "hook":
        return respond(harness_named(words[0]), body, environ, cwd, held)
    if command == "move":
        return moves.respond(words[0], body, cwd, held, quick=True)
    governor = held(Site.require(cwd))
    return _command(request, governor, governor.handle_unless_slow) if governor else None


def command(request: Request, receipt: Receipt | None, opened: Callable[[], Governor]) -> str:
    """Answer a command that the resident did not. The agent's commands never start one."""
    if receipt and stands(request, receipt):
        return receipt[0]
    governor = opened()
    return _command(request, governor, governor.handle) or ""


def hook(request: Request, receipt: Receipt | None) -> str:
    """Answer a hook or a move that the resident did not, and start one for the next."""
    if receipt and stands(request, receipt):
        return receipt[0]
    # Unwinding ends the tests that a lock has started; the default action would orphan them.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    cwd, start, _, (kind, subject), body = request
    if kind == "move":
        reply = moves.respond(subject, body, cwd, lambda s: Project(s).governor(), quick=False)
    else:
        reply = respond(harness_named(subject), body, os.environ, cwd)
    with contextlib.suppress(SeedError, OSError):
        site = Site.require(start)
        with contextlib.closing(SQLiteStore(site.database)) as store:
            store.read()  # over a damaged store a resident would end at once
        lifetime.start(site, os.environ)
    return reply or ""


def _command(
    request: Request, governor: Governor, handle: Callable[[Event], Verdict | None]
) -> str | None:
    command, *words = request[3]
    if command == "status":
        return json.dumps(governor.status())
    verdict = handle(Fire(words[0], words[1] or None))
    if verdict is None:
        return None
    return json.dumps([asdict(verdict), governor.briefing() if verdict else ""])


def stands(request: Request, receipt: Receipt) -> bool:
    """Whether the resident committed before it fell silent."""
    _, length, digest = receipt
    with contextlib.suppress(SeedError, OSError):
        store = SQLiteStore(Site.require(request[1]).database)
        store.update(lambda ledger: (ledger, []))  # waits for a commit that is still under way
        return journal.parse(next(store.entries(length - 1), "")).get("digest") == digest
    return False
