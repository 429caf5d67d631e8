"""Handle one event: the harness's JSON on stdin, its reply on stdout."""

import argparse
import os
import sys

from seedfsm.harnesses.harness import NAMES, harness_named
from seedfsm.harnesses.hook import respond
from seedfsm.resident.stub import MAX_EVENT
lazy from seedfsm.harnesses.clone import set_up


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("harness", choices=NAMES)
    parser.add_argument(
        "--shared", action="store_true", help="first set up this clone, as shared wiring asks"
    )


def run(args: argparse.Namespace) -> int:
    data, harness = sys.stdin.buffer.read(MAX_EVENT + 1), harness_named(args.harness)
    first = (lambda: set_up(harness, os.environ)) if args.shared else None
    sys.stdout.write(respond(harness, data, os.environ, os.curdir, first=first) or "")
    return 0
