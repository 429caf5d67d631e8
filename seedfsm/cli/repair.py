"""Rebuild a damaged or missing store from what is left, and say what was lost.

The vault and the damaged database are kept. Nothing is granted and no change is sealed: a file
that differs from the seal is a breach afterwards. A healthy store is left as it is.
"""

import argparse
import os
from pathlib import Path

from attrs import asdict

from seedfsm.cli.common import print_json
from seedfsm.coding.repair import damaged_site, repair
from seedfsm.core.text import listing, one_line


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seal-spec",
        action="store_true",
        help="if the sealed spec does not load, verify and seal .seedfsm/ as it is on disk",
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def run(args: argparse.Namespace) -> int:
    report = repair(damaged_site(Path.cwd()), os.environ, seal_spec=args.seal_spec)
    if args.json:
        print_json(asdict(report))
    elif not report.found:
        print("The store is healthy; nothing was changed.")
    else:
        rows = {
            "found": report.found,
            "lost": report.lost or ["nothing"],
            "sealed": report.sealed,
            "kept": [report.kept] if report.kept else [],
        }
        print("The store is repaired.")
        for name, lines in rows.items():
            print(*(f"  {name:<7} {one_line(line)}\n" for line in lines), sep="", end="")
        if report.breach:
            print(
                f"These differ from the seal: {listing(report.breach, 50)}. Keep them with"
                " `seedfsm accept`, or undo them with `seedfsm fire restore`."
            )
    return 0
