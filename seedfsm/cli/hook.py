"""Handle one event: the harness's JSON on stdin, its reply on stdout."""

import argparse
import os
import sys

from seedfsm.harnesses.harness import NAMES, harness_named
from seedfsm.harnesses.hook import respond
from seedfsm.resident.stub import MAX_EVENT


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("harness", choices=NAMES)


def run(args: argparse.Namespace) -> int:
    data = sys.stdin.buffer.read(MAX_EVENT + 1)
    sys.stdout.write(respond(harness_named(args.harness), data, os.environ, os.curdir) or "")
    return 0
