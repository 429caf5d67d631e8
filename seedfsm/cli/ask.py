"""File a question for the operator, who answers it with `seedfsm approve`.

This is for an agent that has no tool for asking. The text is the whole question, prefix first.
The answer comes with the agent's next event, or from `--wait` or `--outcome`.
"""

import argparse
import os
import sys
import time

from seedfsm.cli.common import current_project, print_verdict
from seedfsm.coding.project import Project
from seedfsm.core.text import printable
from seedfsm.engine.events import Ask
from seedfsm.engine.governor import Governor
from seedfsm.engine.questions import MAX_LENGTH
from seedfsm.errors import InputError
from seedfsm.harnesses import mailbox

WAIT = 100  # seconds: within what a harness allows a command, and a hook
_POLL = 0.1
_SESSION_VARIABLES = ("CLAUDE_CODE_SESSION_ID", "CODEX_SESSION_ID")
_RECENT = 200  # journal entries


def arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("text", metavar="TEXT", nargs="?", help="the question; - reads it from stdin")
    what.add_argument("--outcome", metavar="ID", help="say how a filed question was answered")
    parser.add_argument("--wait", action="store_true", help=f"wait up to {WAIT} s for the answer")
    parser.add_argument("--subagent", action="store_true", help=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> int:
    project = current_project()
    governor = project.governor()
    session = _session(governor)
    if args.outcome is not None:
        return _outcome(project, session, args.outcome, args.wait)
    text = _from_stdin() if args.text == "-" else os.fsencode(args.text).decode(errors="replace")
    verdict = governor.handle(Ask(text, session=session, subagent=args.subagent))
    if print_verdict(verdict):
        return 1
    if verdict.request is None:
        prefixes = ", ".join(q.prefix for q in governor.spec.document.questions.values())
        raise InputError(f"a question must start with a prefix of the spec: {prefixes or 'none'}")
    print(mailbox.filed(verdict.request), flush=True)
    return _outcome(project, session, verdict.request.id, wait=True) if args.wait else 0


def _from_stdin() -> str:
    # Enough bytes to exceed the limit, however wide the characters.
    data = sys.stdin.buffer.read(4 * MAX_LENGTH + 8)
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _session(governor: Governor) -> str | None:
    """The hook judged this very command a moment ago, so the journal knows who ran it."""
    if told := os.environ.get(mailbox.SESSION_VARIABLE):
        return told
    entries = governor.journal(max(0, governor.store.read().length - _RECENT))
    judged = [e["session"] for e in entries if e["event"].startswith("run.") and "session" in e]
    # An agent that another agent started inherits that one's variable too.
    named = [os.environ[name] for name in _SESSION_VARIABLES if os.environ.get(name)]
    likely = [session for session in reversed(judged) if session in named]
    return next(iter([*likely, *named, *reversed(judged)]), None)


def _outcome(project: Project, session: str | None, id_: str, wait: bool) -> int:
    governor, deadline = project.governor(), time.monotonic() + WAIT * wait
    while True:
        # In the order in which an answer passes through them, so that it cannot slip by.
        waiting = any(request.id == id_ for request in governor.requests)
        waiting = waiting or mailbox.is_being_answered(project.site, id_)
        if outcome := mailbox.collect(project.site, session or "", id_):
            print(printable(f"{outcome[1]}\n{governor.briefing(session)}"))
            return 0 if outcome[0] else 1
        if not waiting:
            raise InputError(f"no question {id_!r:.40} is waiting, and none was answered here")
        if time.monotonic() >= deadline:
            print(f"Question {id_} has no answer yet.")
            return 1
        time.sleep(_POLL)
