"""What several commands need: the project they run in, and ways to print."""

import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from termcolor import colored

from seedfsm.core.text import printable
from seedfsm.errors import InputError, WorkspaceError
from seedfsm.spec.loader import load_spec
from seedfsm.spec.resolved import Spec
from seedfsm.workspace.site import SPEC_FILE, Site

if TYPE_CHECKING:
    from seedfsm.core.events import Verdict
    from seedfsm.governor.project import Project

_HEADING = re.compile(r"^(WHY|WHAT TO DO|EXPECTED STATE):", re.MULTILINE)


def current_site() -> Site:
    try:
        return Site.require(Path.cwd())
    except WorkspaceError as error:
        raise InputError(str(error)) from None


def current_project() -> "Project":
    from seedfsm.governor.project import Project  # drawing and verifying do without it

    return Project(current_site())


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


def print_verdict(verdict: "Verdict") -> int:
    """Returns the exit status."""
    if verdict.to_agent:
        print(printable(verdict.to_agent))
    if verdict.reason:
        print(highlighted(verdict.reason), file=sys.stderr)
    return 0 if verdict.allowed else 1
