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
from seedfsm.engine.questions import MAX_LENGTH
from seedfsm.errors import InputError
from seedfsm.harnesses import mailbox

WAIT = 100  # seconds: within what a harness allows a command, and a hook
_POLL = 0.1


def arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("text", metavar="TEXT", nargs="?", help="the question; - reads it from stdin")
    what.add_argument("--outcome", metavar="ID", help="say how a filed question was answered")
    parser.add_argument("--wait", action="store_true", help=f"wait up to {WAIT} s for the answer")


def run(args: argparse.Namespace) -> int:
    project = current_project()
    governor = project.governor()
    session = mailbox.likely_session(governor)
    if args.outcome is not None:
        return _outcome(project, session, args.outcome, args.wait)
    text = _from_stdin() if args.text == "-" else os.fsencode(args.text).decode(errors="replace")
    verdict = governor.handle(Ask(text, session=session))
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


def _outcome(project: Project, session: str | None, id_: str, wait: bool) -> int:
    governor, deadline = project.governor(), time.monotonic() + WAIT * wait
    while (outcome := mailbox.outcome(project.site, governor, session, id_)) is None:
        if time.monotonic() >= deadline:
            print(f"Question {id_} has no answer yet.")
            return 1
        time.sleep(_POLL)
    print(printable(f"{outcome[1]}\n{governor.briefing(session)}"))
    return 0 if outcome[0] else 1
