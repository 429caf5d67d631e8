"""Read a question that the agent filed, and answer it. This is the operator's command.

It needs a terminal, which the agent's shell lacks. A bare Enter rejects.
"""

import argparse
import os
import shutil
import sys
import textwrap

from termcolor import colored

from seedfsm.cli.common import current_project, print_progress, print_verdict
from seedfsm.core.text import one_line, printable, shorten
from seedfsm.engine.events import Request
from seedfsm.errors import InputError
from seedfsm.harnesses import mailbox

# Codex and Gemini can give a command a terminal of their own, which the agent types into.
_AGENT_VARIABLES = ("CLAUDECODE", "CODEX_TOOL_CALL_ID", "CODEX_THREAD_ID", "GEMINI_CLI_IN_SHELL")
_MARGIN = "  | "


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", nargs="?", help="default: the newest question")


def run(args: argparse.Namespace) -> int:
    project = current_project()
    if not (os.isatty(0) and os.isatty(1)) or any(map(os.environ.get, _AGENT_VARIABLES)):
        print("seedfsm: approve needs the operator's own terminal", file=sys.stderr)
        return 1
    governor = project.governor(progress=print_progress)
    waiting = {request.id: request for request in governor.requests}
    if args.id is not None and args.id not in waiting:
        ids = ", ".join(waiting) or "none"
        raise InputError(f"no question {args.id!r:.40} is waiting (waiting: {ids})")
    if not waiting:
        print("No question is waiting.")
        return 1
    request = waiting.pop(args.id or next(reversed(waiting)))
    for other in waiting.values():
        print(f"Also waiting: {other.id}, {shorten(one_line(other.text[:100]), 60)}")
    _show(request)
    if (answer := _answer(request)) is None:
        print("\nNot answered; the question still waits.")
        return 1

    with mailbox.answering(project.site, request):
        verdict = governor.resolve(request.id, answer)
        said = f"The operator answered question {request.id} ({request.trigger}): {answer}"
        words = [said, verdict.to_agent, verdict.reason]  # no briefing: it would be read stale
        mailbox.post(project.site, request, verdict.allowed, "\n".join(filter(None, words)))
    if verdict.to_operator:
        print(printable(verdict.to_operator))
    if verdict or answer != request.approve:
        print("Approved." if verdict else "Rejected; nothing changed.")
        return 0 if verdict else 1
    return print_verdict(verdict)


def _show(request: Request) -> None:
    """Each line of the agent's stands behind a margin, so that none can pass for ours."""
    title = f"Question {request.id}, from session {one_line(request.session)}. The agent writes:"
    print(colored(title, attrs=["bold"]))
    width = max(20, shutil.get_terminal_size().columns - len(_MARGIN) - 1)
    for line in printable(request.text).splitlines():
        for part in textwrap.wrap(line, width if line.isascii() else width // 2) or [""]:
            print(_MARGIN + part)
    for number, option in enumerate(request.options, 1):
        label = colored(one_line(option.label), attrs=["bold"])
        print(f"{number}. {label}: {one_line(option.description)}")


def _answer(request: Request) -> str | None:
    """An option's label, or the operator's own words. None at the end of input."""
    labels = [option.label for option in request.options]
    choices = {str(number): label for number, label in enumerate(labels, 1)}
    choices |= {"": labels[0], **{label.casefold(): label for label in labels}}
    try:
        typed = input("A number, or words for the agent (which reject) [1]: ").strip()
    except EOFError:
        return None
    return choices.get(typed.casefold(), one_line(typed))
