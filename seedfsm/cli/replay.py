"""Run the journal's events and facts through the rules again.

Reports each entry that was altered or removed, or that would now be judged differently.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from attrs import asdict

from seedfsm.cli.common import current_project, print_json
from seedfsm.core.text import counted, one_line
from seedfsm.engine.replay import export, replay
from seedfsm.errors import InputError
from seedfsm.spec.loader import load_spec


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        nargs="?",
        type=Path,
        help="from `seedfsm log --json`; default: this project's journal",
    )
    parser.add_argument(
        "--spec", help="also judge by this spec; default: the project's, if no FILE"
    )
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")


def run(args: argparse.Namespace) -> int:
    today = load_spec(args.spec) if args.spec else None
    if args.file:
        exported = _read(args.file)
    else:
        project = current_project()
        exported, today = export(project.store), today or project.governor().spec
    findings = list(replay(exported, today))
    if args.json:
        print_json(
            {
                "ok": not findings,
                "entries": exported["length"],
                "findings": list(map(asdict, findings)),
            }
        )
    else:
        for finding in findings:
            print(f"entry {finding.seq}: {finding.kind}: {one_line(finding.message)}")
        print(
            f"{exported['length']} entries: "
            + (counted(len(findings), "finding") if findings else "ok")
        )
    return 1 if findings else 0


def _read(file: Path) -> dict[str, Any]:
    try:
        exported = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{file} cannot be read as a journal: {error}") from None
    if not isinstance(exported, dict) or not isinstance(exported.get("entries"), list):
        raise InputError(f"{file} is not what `seedfsm log --json` prints")
    return exported
