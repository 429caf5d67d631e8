"""Fire one of the agent's triggers, such as `advance` or `close_lock`.

`seedfsm status` lists those that are legal now. What the operator grants cannot be fired.
"""

import argparse

from seedfsm.cli.common import ask_governor, print_json, print_outcome


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("trigger", metavar="TRIGGER")
    parser.add_argument("argument", metavar="ARG", nargs="*", help="a job's name or id")
    parser.add_argument("--json", action="store_true", help="print the verdict as JSON")


def run(args: argparse.Namespace) -> int:
    verdict, briefing = ask_governor("fire", args.trigger, " ".join(args.argument))
    if args.json:
        print_json(verdict)
    else:
        print_outcome(verdict["to_agent"], verdict["reason"])
        if verdict["allowed"]:
            print(briefing)
    return 0 if verdict["allowed"] else 1
