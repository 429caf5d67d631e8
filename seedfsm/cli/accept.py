"""Keep the changes of a breach: seal them and show their diff. This is the operator's command.

It needs no terminal, so `! seedfsm accept` works inside the client.
"""

import argparse

from attrs import evolve

from seedfsm.cli.common import current_project, print_verdict
from seedfsm.coding.files import differences
from seedfsm.coding.unified import diffs
from seedfsm.core.text import one_line


def arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    project = current_project()
    governor, (_, before) = project.governor(), project.sealed()
    verdict = governor.signal("accept_changes")
    after = project.sealed()[1]
    for diff, (path, entry) in zip(
        diffs(project.vault, before, after), differences(after, before).items(), strict=True
    ):
        kind = "removed" if entry is None else "changed" if path in before else "added"
        print(f"sealed {one_line(path)} ({kind})")
        if entry and before.get(path, "")[:6] != entry[:6]:
            print(f" {diff.note}".rstrip())
        for line in diff.lines:
            print(f"  {line}")
    if not verdict and not governor.status()["breach"]:
        if after == before:
            print("The guarded files match their seal; there is nothing to accept.")
        return 0
    return print_verdict(evolve(verdict, to_agent=""))
