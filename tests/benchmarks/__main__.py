"""Measure seedfsm beside its peers, and print a Markdown table. Run it on a quiet machine."""

import argparse
import importlib
import os
import platform
import shutil
import sys

from tabulate import tabulate

PARTS = (
    *("hooks", "client", "machines", "policies", "stores", "commands", "aftercheck", "growth"),
    *("memory", "checker"),
)
ON_REQUEST = ("survey",)
HEADERS = ("Work", "Ours", "Peer", "Ratio", "Target", "Met")


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    known = f"{', '.join(PARTS)}; and only when named, {', '.join(ON_REQUEST)}"
    parser.add_argument("parts", nargs="*", metavar="PART", help=known)
    parts = parser.parse_args().parts or PARTS
    if unknown := [part for part in parts if part not in PARTS + ON_REQUEST]:
        parser.error(f"no part is called {unknown[0]}; there are {known}")
    if {"hooks", "client"} & set(parts) and shutil.which("jq") is None:
        parser.error("the peer's hook needs jq on PATH")
    # Measure what a user has: cached bytecode, a resident, and nothing of the developer's git.
    for name in ("PYTHONDONTWRITEBYTECODE", "SEEDFSM_RESIDENT", "CLAUDE_PROJECT_DIR"):
        os.environ.pop(name, None)
    os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    table = []
    for part in parts:
        for row in importlib.import_module(f"tests.benchmarks.{part}").rows():
            table.append(row.cells())
            print(f"{part}:", *table[-1][:4], sep="  ", file=sys.stderr)
    print(tabulate(table, HEADERS, tablefmt="github", disable_numparse=True))
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"\nMedians on the clock. Python {platform.python_version()}, {machine}.")


main()
