"""Keep the changes of a breach: show them and seal them. This is the operator's command.

It needs no terminal, so `! seedfsm accept` works inside the client.
"""

import argparse

from attrs import evolve

from seedfsm.cli.common import current_project, print_verdict
from seedfsm.coding.files import differences
from seedfsm.core.text import one_line


def arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    project = current_project()
    governor, (_, before) = project.governor(), project.sealed()
    # A second round is for a spec that guards more: its newly guarded files are unsealed too.
    verdict = governor.signal("accept_changes")
    if verdict and governor.status()["breach"]:
        verdict = governor.signal("accept_changes")
    changes = differences(project.sealed()[1], before)
    for path, entry in changes.items():
        kind = "removed" if entry is None else "changed" if path in before else "added"
        print(f"sealed {one_line(path)} ({kind})")
    if not verdict and not governor.status()["breach"]:
        print("The guarded files match their seal; there is nothing to accept.")
        return 0
    return print_verdict(evolve(verdict, to_agent=""))
