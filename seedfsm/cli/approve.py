"""Read a request that waits for you, and answer it. This is the operator's command.

It needs a terminal, which the agent's shell lacks. A bare Enter rejects.
"""

import argparse
import functools
import getpass
import shutil
import sys
import textwrap

from termcolor import colored

from seedfsm.cli import service
from seedfsm.cli.common import current_project, print_progress, print_verdict
from seedfsm.cli.operator import is_operators_terminal
from seedfsm.cli.status import print_inbox, summary
from seedfsm.core.text import one_line, printable
from seedfsm.engine.events import Request, Verdict
from seedfsm.engine.governor import Governor
from seedfsm.errors import InputError
lazy from seedfsm.coding.site import Site
lazy from seedfsm.harnesses import mailbox

_MARGIN = "  | "


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", nargs="?", help="default: the newest request")
    parser.add_argument("--by", metavar="NAME", help="who answers; default: your login name")
    parser.add_argument(
        "--role", action="append", default=[], help="a role in which you answer; may be repeated"
    )
    service.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with service.chosen(args) as chosen:
        if chosen and chosen.key is None:
            print_inbox(chosen)
            raise InputError("say which conversation with --key")
        if chosen:
            return _approve(chosen.governor(to_change=True), None, args)
    project = current_project()
    return _approve(project.governor(progress=print_progress), project.site, args)


def _approve(governor: Governor, site: Site | None, args: argparse.Namespace) -> int:
    if not is_operators_terminal():
        print("seedfsm: approve needs the operator's own terminal", file=sys.stderr)
        return 1
    waiting = {request.id: request for request in governor.requests}
    if args.id is not None and args.id not in waiting:
        ids = ", ".join(waiting) or "none"
        raise InputError(f"no question {args.id!r:.40} is waiting (waiting: {ids})")
    if not waiting:
        print("No question is waiting.")
        return 1
    request = waiting.pop(args.id or next(reversed(waiting)))
    by = getpass.getuser() if args.by is None else args.by
    if request.role and request.role not in (by, *args.role):
        raise InputError(f"question {request.id} is for the role {request.role}: pass --role")
    for other in waiting.values():
        print(f"Also waiting: {other.id}, {one_line(summary(other))}")
    _show(request)
    if (answer := _answer(request)) is None:
        print("\nNot answered; the question still waits.")
        return 1

    resolve = functools.partial(governor.resolve, request.id, answer, by=by, roles=args.role)
    if site is None:
        verdict = service.with_loop(resolve)
    else:
        with mailbox.answering(site, request):
            verdict = resolve()
            if not _still_waits(governor, request):
                _post(site, request, answer, verdict)
    if verdict.to_operator:
        print(printable(verdict.to_operator))
    if _still_waits(governor, request):
        recorded = "Your approval is recorded. " if verdict else ""
        print(f"{recorded}Question {request.id} still waits.")
    elif verdict or answer != request.approve:
        print("Approved." if verdict else "Rejected; nothing changed.")
        return 0 if verdict else 1
    return 0 if verdict else print_verdict(verdict)


def _still_waits(governor: Governor, request: Request) -> bool:
    """It does if the answer did not count, or if more people must approve."""
    return any(each.id == request.id for each in governor.requests)


def _post(site: Site, request: Request, answer: str, verdict: Verdict) -> None:
    """Leave the outcome for the agent. A briefing would be stale by the time it was read."""
    said = f"The operator answered question {request.id} ({request.trigger}): {answer}"
    words = [said, verdict.to_agent, verdict.reason]
    mailbox.post(site, request, verdict.allowed, "\n".join(filter(None, words)))


def _show(request: Request) -> None:
    """Each line of the agent's stands behind a margin, so that none can pass for ours."""
    verb = "wants to call" if request.trigger.startswith("call.") else "writes"
    title = f"Question {request.id}, from session {one_line(request.session)}. The agent {verb}:"
    print(colored(title, attrs=["bold"]))
    width = max(20, shutil.get_terminal_size().columns - len(_MARGIN) - 1)
    _quote(request.text, width)
    if request.people > 1:
        so_far = one_line(", ".join(request.approved_by)) or "nobody"
        print(f"{request.people} people must approve. So far: {so_far}.")
    for number, option in enumerate(request.options, 1):
        label = colored(one_line(option.label), attrs=["bold"])
        first, _, rest = option.description.partition("\n")
        print(f"{number}. {label}: {one_line(first)}")
        _quote(rest, width)


def _quote(text: str, width: int) -> None:
    """Behind a margin, no line of the agent's can pass for one of the options."""
    for line in printable(text).splitlines():
        for part in textwrap.wrap(line, width if line.isascii() else width // 2) or [""]:
            print(_MARGIN + part)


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
