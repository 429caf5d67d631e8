"""Take seedfsm's hooks and permission rules out of every harness's settings.

The spec, the journal and displaced work stay, so `seedfsm init` carries on where this left off.
"""

import argparse
import sys

from seedfsm.cli.common import current_project
from seedfsm.coding.install import uninstall
from seedfsm.errors import StoreError
from seedfsm.harnesses import wiring
from seedfsm.harnesses.harness import NAMES, harness_named
from seedfsm.harnesses.wiring import Hooks
from seedfsm.resident import lifetime


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--harness", choices=NAMES, help="only this harness")


def run(args: argparse.Namespace) -> int:
    project = current_project()
    lifetime.stop(project.site)  # first, in case it is stuck and holds the store
    harnesses = map(harness_named, [args.harness] if args.harness else NAMES)
    wired = [harness for harness in harnesses if wiring.is_installed(harness, project.site)]
    for harness in wired:
        try:
            uninstall(project, Hooks(harness))
        except StoreError as error:
            print(f"seedfsm: this is not journaled. {error}", file=sys.stderr)
        print(f"Removed seedfsm's wiring from {harness.settings}.")
    lifetime.stop(project.site)
    if not wired:
        print("No harness is wired.")
    return 0
