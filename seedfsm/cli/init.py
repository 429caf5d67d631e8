"""Put this git repository, or this directory of it, under seedfsm's rules.

Writes .seedfsm/, merges the hooks into the harness's settings and seals the guarded files.
Running it again keeps the spec, the state and the seal, and renews the wiring.
"""

import argparse
import os
from pathlib import Path

from termcolor import colored

from seedfsm.coding.git import Git
from seedfsm.coding.install import init, site_for
from seedfsm.coding.site import SPEC_DIRECTORY, SPEC_FILE
from seedfsm.coding.tables import tables
from seedfsm.core.text import listing, one_line
from seedfsm.harnesses.doctor import settings
from seedfsm.harnesses.doctor.checks import Level
from seedfsm.harnesses.harness import NAMES, harness_named
from seedfsm.harnesses.wiring import Hooks


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--spec", metavar="NAME", help="a bundled spec or a TOML file (default: seed)"
    )
    parser.add_argument("--harness", choices=NAMES, default=NAMES[0], help="default: %(default)s")


def run(args: argparse.Namespace) -> int:
    site, harness = site_for(Path.cwd()), harness_named(args.harness)
    kept = (site.root / SPEC_FILE).exists()
    project = init(site, args.spec or "seed", Hooks(harness), os.environ)
    atlas, sealed = project.sealed()
    plugins = sorted({atlas.locate(path).plugin or "" for path in sealed} - {""})
    rows = {
        "rules": SPEC_FILE + (" (kept; --spec is for a first init)" if kept and args.spec else ""),
        "hooks": harness.settings,
        "guarded": listing([f"{name} ({atlas.directory(name)})" for name in plugins], 50),
        "unwatched": listing(tables(atlas.spec).layout.unwatched.get("ignored", ()), 50),
    }
    print(colored(f"seedfsm governs {site.root}", "green"))
    print(*(f"  {name:<10} {value}" for name, value in rows.items() if value), sep="\n")
    if Git(site.root, os.environ).tracked(harness.settings):
        print(
            f"git tracks {harness.settings}, which now holds this machine's paths:"
            " leave that change out of commits."
        )
    for check in settings.examine(harness, site, site.root, os.environ):
        if check.level is Level.PROBLEM:
            print(colored(one_line(f"{check.message} {check.repair}"), "yellow"))
    print(
        *harness.next_steps,
        f"Commit {SPEC_DIRECTORY}/ to share the rules. `seedfsm status` says where things stand.",
        sep="\n",
    )
    return 0
