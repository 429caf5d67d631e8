"""Print a spec as tables: what may be written when, and what each trigger does in each state."""

import argparse
import shutil
import sys

from seedfsm.cli import common
from seedfsm.render import TABLE_FORMATS, table


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "spec", nargs="?", metavar="SPEC", help="a name or a file (default: the project's, or seed)"
    )
    add("--format", choices=TABLE_FORMATS, default="terminal", help="default: %(default)s")
    add("--json", dest="format", action="store_const", const="json", help="--format json")
    about = "just this table, such as `writes` or a machine's name; may be repeated"
    add("--only", action="append", default=[], metavar="TABLE", help=about)


def run(args: argparse.Namespace) -> int:
    spec, width = common.chosen_spec(args.spec), shutil.get_terminal_size((120, 24)).columns
    sys.stdout.write(table(spec, args.format, only=args.only, width=width))
    return 0
