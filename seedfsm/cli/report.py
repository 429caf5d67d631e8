"""Write a review page: one HTML file with the diagrams, the tables and the invariants' results.

It needs no network, and its reader can step through the states. If the spec fails verification,
the page is written and shows why, and the exit status is 1.
"""

import argparse
import shutil
import sys
from pathlib import Path

from seedfsm.check import verify
from seedfsm.cli import common
from seedfsm.core.text import one_line
from seedfsm.errors import InputError
from seedfsm.render import report
from seedfsm.render.dot import MISSING


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "spec", nargs="?", metavar="SPEC", help="a name or a file (default: the project's, or seed)"
    )
    add("-o", "--output", type=Path, required=True, metavar="FILE", help="the page to write")


def run(args: argparse.Namespace) -> int:
    spec = common.chosen_spec(args.spec)
    checked = verify(spec)
    page = report(spec, checked)
    try:
        args.output.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {args.output}: {error.strerror}") from None
    if shutil.which("dot") is None:
        print(f"The page has no diagrams. {MISSING}", file=sys.stderr)
    print(f"{checked.summary}\nWrote {one_line(str(args.output))}")
    return 0 if checked.ok else 1
