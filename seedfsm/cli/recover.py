"""Write out the work that a revert or a restore displaced. With no arguments, list what is saved.

ID may also be a tree that the journal names, such as the one that a close tested.
"""

import argparse
import os
import time
from pathlib import Path

from seedfsm.cli.common import current_site, print_json
from seedfsm.coding.files import write_file
from seedfsm.coding.install import refuse_newer
from seedfsm.coding.vault import Vault
from seedfsm.core.text import listing, one_line
from seedfsm.errors import InputError


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", nargs="?")
    parser.add_argument("directory", metavar="DIR", nargs="?", type=Path, help="made if missing")
    parser.add_argument("--json", action="store_true", help="print the list as JSON")


def run(args: argparse.Namespace) -> int:
    refuse_newer(site := current_site())
    vault = Vault(site.vault)
    if args.id is None:
        _list(vault, args.json)
        return 0
    if args.directory is None:
        raise InputError("name a directory to write to: seedfsm recover ID DIR")
    files = vault.find(args.id)
    targets = {name: args.directory / name for name in files}
    if taken := [str(path) for path in targets.values() if os.path.lexists(path)]:
        raise InputError(f"nothing was written, because this exists already: {listing(taken)}")
    contents = {path: vault.data(entry) for path, entry in files.items()}
    for name, entry in files.items():
        mode, permissions = entry.partition(" ")[0], vault.permissions(name, entry)
        write_file(targets[name], mode, contents[name], permissions)
        print(one_line(str(targets[name])))
    return 0


def _list(vault: Vault, as_json: bool) -> None:
    saved = {
        id_: (time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(when)), _paths(vault, id_))
        for id_, when in vault.displaced().items()
    }
    if as_json:
        print_json(
            [{"id": id_, "time": when, "paths": paths} for id_, (when, paths) in saved.items()]
        )
    else:
        lines = (f"{id_}  {when}  {listing(paths)}" for id_, (when, paths) in saved.items())
        print("\n".join(lines) or "Nothing has been displaced.")


def _paths(vault: Vault, id_: str) -> list[str]:
    """One damaged entry must not hide the others."""
    files, lost = vault.salvage(vault.tree_of(id_))
    return [*files, *(f"{path} (damaged)".strip() for path in lost)]
