"""Show what a Claude Code plugin or settings file can do to a session, without running any of it.

Lists each hook, permission rule, language server, monitor and MCP server by posture (intercept,
diagnose, report), with warnings such as a hook that fails open.
"""

import argparse
import json
from collections.abc import Iterator, Sized
from pathlib import Path

from attrs import asdict
from termcolor import colored

from seedfsm.audit import Audit, Hazard, Mechanism, Posture, audit
from seedfsm.core.text import one_line

HEADINGS = {
    Posture.INTERCEPT: "Intercept: can refuse an action",
    Posture.DIAGNOSE: "Diagnose: checks the result, cannot refuse",
    Posture.REPORT: "Report: is told or tells, cannot refuse",
    Posture.OTHER: "Other: adds tools, programs or prompts",
}


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", type=Path, metavar="PATH", help="a plugin, a project, or one settings file"
    )
    parser.add_argument("--json", action="store_true", help="print the audit as JSON")
    parser.add_argument("--strict", action="store_true", help="exit 1 if there is any warning")


def run(args: argparse.Namespace) -> int:
    found = audit(args.path)
    print(json.dumps(asdict(found), indent=2) if args.json else "\n".join(_report(found)))
    return 1 if args.strict and found.all_warnings else 0


def _report(found: Audit) -> Iterator[str]:
    for posture, heading in HEADINGS.items():
        mechanisms = [each for each in found.mechanisms if each.posture is posture]
        # That nothing intercepts is worth saying; that there is nothing else is not.
        if mechanisms or posture is not Posture.OTHER:
            yield colored(heading, attrs=["bold"])
            yield from [line for each in mechanisms for line in _mechanism(each)] or ["  none"]
            yield ""
    if found.warnings:
        yield colored("Settings and files", attrs=["bold"])
        for warning in found.warnings:
            yield f"  {_label(warning)} {one_line(warning.source)}: {one_line(warning.message)}"
        yield ""
    files, warnings = _count(found.files, "file"), _count(found.all_warnings, "warning")
    yield f"{files}, {_count(found.mechanisms, 'mechanism')}, {warnings}"


def _mechanism(mechanism: Mechanism) -> Iterator[str]:
    yield f"  - {one_line(mechanism.kind)}: {colored(one_line(mechanism.name), attrs=['bold'])}"
    if mechanism.action:
        yield f"      does  {one_line(mechanism.action)}"
    if mechanism.source != mechanism.name:
        yield f"      from  {one_line(mechanism.source)}"
    for warning in mechanism.warnings:
        yield f"      {_label(warning)} {one_line(warning.message)}"


def _count(things: Sized, noun: str) -> str:
    return f"{len(things)} {noun}{'' if len(things) == 1 else 's'}"


def _label(warning: Hazard) -> str:
    return colored(f"[{warning.concern}]", "yellow")
