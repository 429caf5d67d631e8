"""Keep the changes of a breach: show their diff and seal them. This is the operator's command.

In a terminal it asks first, and a bare Enter declines. Without one it does not ask, so
`! seedfsm accept` works inside the client.
"""

import argparse
import sys

from attrs import evolve

from seedfsm.cli.common import current_project, print_verdict
from seedfsm.coding.acceptance import Acceptance, preview
from seedfsm.coding.files import differences
from seedfsm.coding.unified import diffs
from seedfsm.coding.vault import Files, Vault
from seedfsm.core.text import one_line
from seedfsm.engine.events import Signal
from seedfsm.errors import InputError

_TRIGGER = "accept_changes"


def arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    project = current_project()
    governor, (_, before) = project.governor(), project.sealed()
    event, shown = Signal(_TRIGGER), False
    if sys.stdin and sys.stdin.isatty():
        try:
            old, new = preview(project)
        except InputError:  # the refusal will say what is wrong with the rules
            old = new = before
        if shown := old != new:
            _show(project.vault, old, new, "to seal")
            if not _agrees():
                print("Nothing was sealed.")
                return 1
        event = Acceptance(_TRIGGER, shown=differences(new, old))
    verdict = governor.handle(event)
    after = project.sealed()[1]
    _show(project.vault, before, after, "sealed", with_lines=not shown)
    if not verdict and not governor.status()["breach"]:
        if after == before:
            print("The guarded files match their seal; there is nothing to accept.")
        return 0
    return print_verdict(evolve(verdict, to_agent=""))


def _show(vault: Vault, old: Files, new: Files, verb: str, *, with_lines: bool = True) -> None:
    changes = differences(new, old).items()
    for diff, (path, entry) in zip(diffs(vault, old, new), changes, strict=True):
        kind = "removed" if entry is None else "changed" if path in old else "added"
        print(f"{verb} {one_line(path)} ({kind})")
        if with_lines:
            if entry and old.get(path, "")[:6] != entry[:6]:
                print(f" {diff.note}".rstrip())
            for line in diff.lines:
                print(f"  {line}")


def _agrees() -> bool:
    try:
        return input("Seal this? [y/N]: ").strip().casefold() in ("y", "yes")
    except EOFError:
        print()
        return False
