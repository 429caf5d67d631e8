"""Run the journal's events and facts through the rules again.

Reports each entry that was altered or removed, or that would now be judged differently.
For a service with no --key, it checks every conversation.
"""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from attrs import asdict

from seedfsm.cli import service
from seedfsm.cli.common import current_project, print_json
from seedfsm.core.text import counted, one_line
from seedfsm.engine.replay import export, replay
from seedfsm.errors import InputError
from seedfsm.spec.loader import load_spec
from seedfsm.spec.resolved import Spec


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
    service.add_arguments(parser, spec=False)


def run(args: argparse.Namespace) -> int:
    today = load_spec(args.spec) if args.spec else None
    with service.chosen(args) as chosen:
        if chosen and args.file:
            raise InputError("replay takes a FILE or a service's store, not both")
        if chosen:
            keys = chosen.keys() if args.key is None else [args.key]
            journals = ((key, export(chosen.store(key))) for key in keys)
            return _check(journals, today, as_json=args.json)
    if args.file:
        exported = _read(args.file)
    else:
        governor = current_project().governor()
        exported, today = export(governor.store), today or governor.spec
    return _check([(None, exported)], today, as_json=args.json)


def _check(
    journals: Iterable[tuple[str | None, dict[str, Any]]], today: Spec | None, *, as_json: bool
) -> int:
    """Each journal comes with its conversation's key, if it has one."""
    entries, findings = 0, []
    for key, exported in journals:
        findings += [(key, finding) for finding in replay(exported, today)]
        entries += exported["length"]
    if as_json:
        listed = [({"key": key} if key else {}) | asdict(finding) for key, finding in findings]
        print_json({"ok": not findings, "entries": entries, "findings": listed})
    else:
        for key, finding in findings:
            place = f"{key}: " if key else ""
            print(one_line(f"{place}entry {finding.seq}: {finding.kind}: {finding.message}"))
        print(f"{entries} entries: {counted(len(findings), 'finding') if findings else 'ok'}")
    return 1 if findings else 0


def _read(file: Path) -> dict[str, Any]:
    try:
        exported = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{file} cannot be read as a journal: {error}") from None
    if not isinstance(exported, dict) or not isinstance(exported.get("entries"), list):
        raise InputError(f"{file} is not what `seedfsm log --json` prints")
    return exported
