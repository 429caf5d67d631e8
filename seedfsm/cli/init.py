"""Put this git repository, or this directory of it, under seedfsm's rules.

Writes .seedfsm/, merges the hooks into the harness's settings and seals the guarded files.
Running it again keeps the state and the seal, renews the wiring, and guards what is newly wired.
"""

import argparse
import os
import posixpath
from collections.abc import Sequence
from pathlib import Path

from tabulate import tabulate
from termcolor import colored

from seedfsm.coding import suite, survey
from seedfsm.coding.install import init, site_for
from seedfsm.coding.site import SPEC_FILE
from seedfsm.coding.surfaces import Atlas
from seedfsm.core.text import counted, listing, one_line
from seedfsm.harnesses.doctor import settings
from seedfsm.harnesses.doctor.checks import Level
from seedfsm.harnesses.harness import NAMES, harness_named
from seedfsm.harnesses.wiring import Hooks

_SHOWN = 4  # lines of a cell


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--spec", metavar="NAME", help="a bundled spec or a TOML file (default: seed)"
    )
    parser.add_argument("--harness", choices=NAMES, default=NAMES[0], help="default: %(default)s")
    parser.add_argument(
        "--shared",
        action="store_true",
        help="write wiring that names no path of this machine, to be committed",
    )
    parser.add_argument(
        "--hook",
        choices=("command", "mcp"),
        help="how Claude Code sends the hook before a write or command; mcp is faster,"
        " but refuses them where its server is not loaded",
    )


def run(args: argparse.Namespace) -> int:
    site, harness = site_for(Path.cwd()), harness_named(args.harness)
    kept = (site.root / SPEC_FILE).exists()
    hooks = Hooks(harness, args.shared, args.hook and args.hook == "mcp")
    project = init(site, args.spec or "seed", hooks, os.environ)
    atlas, sealed = project.sealed()
    rows = {
        "rules": SPEC_FILE + (" (kept; --spec is for a first init)" if kept and args.spec else ""),
        "hooks": ", ".join(hooks.files(site)),
        "tests": " ".join(suite.project_words(atlas)),
    }
    print(colored(f"seedfsm governs {site.root}", "green"))
    print(*(f"  {name:<10} {value}" for name, value in rows.items() if value), sep="\n")
    print(f"\n{_table(atlas, survey.plugins(atlas, project.git, sealed))}\n")
    environ = suite.test_environment(os.environ, site.bin)
    for gap in survey.gaps(atlas, project.git, sealed, environ):
        print(colored(f"{gap.message} {gap.repair}", "yellow"))
    for check in settings.examine(harness, site, site.root, os.environ):
        if check.level is Level.PROBLEM:
            print(colored(one_line(f"{check.message} {check.repair}"), "yellow"))
    print(*hooks.advice(site, project.git), sep="\n")
    return 0


def _table(atlas: Atlas, plugins: list[survey.Guarded]) -> str:
    events = atlas.spec.events

    def landing(plugin: survey.Guarded) -> str:
        if "close_lock" not in events:
            return "the operator's own edit"
        if not plugin.runs:
            return "your review of the diff" if "review_plugin" in events else "getting a test"
        programs = dict.fromkeys(run.runner for run in plugin.runs)
        folders = dict.fromkeys(posixpath.join(posixpath.dirname(p), "") for p in plugin.tests)
        return f"passing its tests ({', '.join(programs)})" + f" in {listing(folders, 1)}" * bool(
            folders
        )

    rows = [(one_line(each.name), _lines(each.paths), landing(each)) for each in plugins]
    return tabulate(rows, ["plugin", "files", "a change lands by"], disable_numparse=True)


def _lines(texts: Sequence[str]) -> str:
    more = [f"and {counted(len(texts) - _SHOWN, 'more file')}"] if len(texts) > _SHOWN else []
    return "\n".join([*map(one_line, texts[:_SHOWN]), *more])
