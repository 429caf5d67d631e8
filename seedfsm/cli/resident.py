"""What the resident's requests mean. The same code answers them where there is no resident.

`python -m seedfsm.cli.resident` is the resident itself, as `resident.lifetime` starts it.
"""

import contextlib
import gc
import json
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from attrs import asdict

from seedfsm.cli.common import print_progress, site_at
from seedfsm.coding.project import Project
from seedfsm.coding.site import Site
from seedfsm.engine import journal
from seedfsm.engine.events import Fire
from seedfsm.engine.governor import Governor
from seedfsm.errors import SeedError
from seedfsm.harnesses.harness import harness_named
from seedfsm.harnesses.hook import respond
from seedfsm.resident import lifetime
from seedfsm.resident.held import Declined, decline
from seedfsm.resident.stub import Receipt, Request
from seedfsm.store import Ledger, SQLiteStore


def answer(
    request: Request,
    environ: dict[str, str],
    governors: Callable[[Site], Governor],
    before_slow: Callable[[], None] | None = None,
) -> str:
    cwd, _, _, (command, *words), body = request
    if command == "hook":
        return respond(harness_named(words[0]), body, environ, cwd, governors, before_slow)
    governor = governors(site_at(cwd))
    if command == "status":
        return json.dumps(governor.status())
    verdict = governor.handle(Fire(words[0], words[1] or None))
    return json.dumps([asdict(verdict), governor.briefing() if verdict else ""])


def command(request: Request, receipt: Receipt | None) -> str:
    """Answer a command that the resident did not. The agent's commands never start one."""
    if receipt and _stands(request, receipt):
        return receipt[0]
    return answer(
        request, dict(os.environ), lambda site: Project(site).governor(progress=print_progress)
    )


def hook(request: Request, receipt: Receipt | None) -> str:
    """Answer a wired hook that the resident did not, and start one for the next event."""
    if receipt and _stands(request, receipt):
        return receipt[0]
    # Unwinding ends the tests that a lock has started; the default action would orphan them.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    projects: list[Project] = []

    def governor(site: Site) -> Governor:
        projects.append(Project(site))
        return projects[-1].governor()

    reply = answer(request, dict(os.environ), governor)
    for project in projects:
        with contextlib.suppress(SeedError), contextlib.closing(project.store):
            project.store.read()  # over a damaged store a resident would end at once
            lifetime.start(project.site, os.environ)
    return reply


def _stands(request: Request, receipt: Receipt) -> bool:
    """Whether the resident committed before it fell silent."""
    _, length, digest = receipt
    with contextlib.suppress(SeedError, OSError):
        store = SQLiteStore(Site.require(request[1]).database)
        store.update(_unchanged)  # waits for a commit that is still under way
        return journal.parse(next(store.entries(length - 1), "")).get("digest") == digest
    return False


def _unchanged(ledger: Ledger) -> tuple[Ledger, list[str]]:
    return ledger, []


def answer_or_decline(
    request: Request, environ: dict[str, str], governors: Callable[[Site], Governor]
) -> str:
    try:
        return answer(request, environ, governors, decline)
    except SeedError:
        raise Declined from None  # the caller meets the same error, and reports it


def _reside(door: str, home: str) -> None:
    import socket

    from seedfsm.resident.server import Server

    server = Server(socket.socket(fileno=int(door)), Path(home), answer_or_decline)
    # Left to their first use, these would be paid for by an event that the agent waits on.
    for name in ("seedfsm.coding.shell", "seedfsm.core.hierarchy", "dulwich.repo"):
        __import__(name)
    gc.freeze()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    server.serve()


if __name__ == "__main__":
    _reside(*sys.argv[1:])
