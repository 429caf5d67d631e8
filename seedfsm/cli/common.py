"""What several commands need: the project they run in, and ways to print.

The library is imported late, so that a command which the resident answers never loads it.
"""

import json
import os
import re
import sys
from typing import Any
lazy from pathlib import Path

from termcolor import colored

from seedfsm.core.text import printable
from seedfsm.errors import InputError, WorkspaceError
lazy from seedfsm.coding.project import Project
lazy from seedfsm.coding.site import SPEC_FILE, Site
lazy from seedfsm.engine.events import Verdict
lazy from seedfsm.resident import requests, stub
lazy from seedfsm.spec.loader import load_spec
lazy from seedfsm.spec.resolved import Spec

_HEADING = re.compile(r"^(WHY|WHAT TO DO|EXPECTED STATE):", re.MULTILINE)


def current_site() -> Site:
    return site_at(os.getcwd())


def site_at(directory: str) -> Site:

    try:
        return Site.require(os.path.abspath(directory))
    except WorkspaceError as error:
        raise InputError(str(error)) from None


def current_project() -> Project:

    return Project(current_site())


def ask_governor(*words: str) -> Any:
    """The reply to a request: from the resident if it will, else from this process."""
    if sys.platform == "win32":
        raise InputError("seedfsm cannot enforce on win32: it needs Linux (WSL will do) or macOS")

    request = (".", ".", dict(os.environb), words, b"")
    if not isinstance(reply := stub.ask(request), str):
        reply = requests.command(
            request, reply, lambda: current_project().governor(progress=print_progress)
        )
    return json.loads(reply)


def chosen_spec(name: str | None) -> Spec:
    """The named spec, else the project's as it is on disk, else seed. None needs `init`."""

    if name is not None:
        return load_spec(name)

    here = Path.cwd()
    files = (directory / SPEC_FILE for directory in (here, *here.parents))
    return load_spec(next((file for file in files if file.is_file()), "seed"))


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2))


def print_progress(line: str) -> None:
    print(colored(line, attrs=["dark"], no_color=not sys.stderr.isatty()), file=sys.stderr)


def highlighted(reason: str) -> str:
    first, newline, rest = printable(reason).partition("\n")
    return (
        colored(first, "red")
        + newline
        + _HEADING.sub(lambda m: colored(m[0], attrs=["bold"]), rest)
    )


def print_verdict(verdict: Verdict) -> int:
    """Returns the exit status."""
    print_outcome(verdict.to_agent, verdict.reason)
    return 0 if verdict.allowed else 1


def print_outcome(told: str, reason: str) -> None:
    if told:
        print(printable(told))
    if reason:
        print(highlighted(reason), file=sys.stderr)
