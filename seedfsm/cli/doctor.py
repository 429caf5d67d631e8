"""Say whether this project is really governed, and how to mend it if not.

Checks the store, the seal, the plugins, and each harness's wiring, settings and trust. Run it in
the directory and the environment in which you start the agent. It changes nothing.
"""

import argparse
import os
from pathlib import Path

from attrs import asdict
from termcolor import colored

from seedfsm.cli.common import print_json
from seedfsm.core.text import one_line
from seedfsm.harnesses.doctor import examine
from seedfsm.harnesses.doctor.checks import Level

_COLOURS = {Level.OK: "green", Level.WARNING: "yellow", Level.PROBLEM: "red"}


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the checks as JSON")


def run(args: argparse.Namespace) -> int:
    checks = examine(Path.cwd(), os.environ)
    problems = sum(check.level is Level.PROBLEM for check in checks)
    if args.json:
        print_json({"ok": not problems, "checks": [asdict(check) for check in checks]})
        return 1 if problems else 0
    for check in checks:
        level = colored(f"{check.level:<8}", _COLOURS[check.level])
        name = " ".join(filter(None, [check.harness, check.name]))
        print(f"{level} {name}: {one_line(check.message)}")
        if check.repair:
            print(f"{'':<8} {one_line(check.repair)}")
    print(f"{problems} problem{'s' * (problems > 1)}." if problems else "No problems.")
    return 1 if problems else 0
