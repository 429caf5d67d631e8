"""Fire one of the agent's triggers, such as `advance` or `close_lock`.

`seedfsm status` lists those that are legal now. What the operator grants cannot be fired.
"""

import argparse

from attrs import asdict

from seedfsm.cli.common import current_project, print_json, print_progress, print_verdict
from seedfsm.core.events import Fire


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("trigger", metavar="TRIGGER")
    parser.add_argument("argument", metavar="ARG", nargs="*", help="a job's name or id")
    parser.add_argument("--json", action="store_true", help="print the verdict as JSON")


def run(args: argparse.Namespace) -> int:
    governor = current_project().governor(progress=print_progress)
    verdict = governor.handle(Fire(args.trigger, " ".join(args.argument) or None))
    if args.json:
        print_json(asdict(verdict))
        return 0 if verdict else 1
    status = print_verdict(verdict)
    if verdict:
        print(governor.briefing())
    return status
