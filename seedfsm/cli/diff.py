"""Show what NEW permits and refuses that OLD did not, as Markdown for a pull request.

Each is a bundled name, a file, or REV:path as git reads it. The exit status is 1 if anything is
newly permitted, or an invariant was dropped or changed.
"""

import argparse
import os
import posixpath
import subprocess
import sys
from pathlib import Path

from attrs import evolve

from seedfsm.check.diff import MAX_PAIRS, diff
from seedfsm.cli import common
from seedfsm.errors import InputError
from seedfsm.render import comment
from seedfsm.spec.loader import load_spec
from seedfsm.spec.problems import SpecError
from seedfsm.spec.resolved import Spec


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", metavar="OLD", help="such as seed, or main:.seedfsm/spec.toml")
    add("new", metavar="NEW", help="such as .seedfsm/spec.toml")
    add("--json", action="store_true", help="print the changes as JSON")
    about = "stop and fail past this many states (default: %(default)s)"
    add("--max-states", type=int, default=MAX_PAIRS, metavar="N", help=about)


def run(args: argparse.Namespace) -> int:
    found = diff(_load(args.old), _load(args.new), max_states=args.max_states)
    if args.json:
        common.print_json(found.to_json())
    else:
        sys.stdout.write(comment(found))
    return 0 if found.ok else 1


def _load(source: str) -> Spec:
    revision, _, path = source.partition(":")
    if not (revision and path) or os.path.exists(source):
        return load_spec(source)
    tree = _git(source, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}").strip()
    if path.startswith(("./", "../")):
        prefix = os.fsdecode(_git(source, "rev-parse", "--show-prefix")).removesuffix("\n")
        path = posixpath.normpath(prefix + path)

    def read(file: Path) -> bytes | None:
        if file.is_absolute() or ".." in file.parts or "\n" in str(file):
            return None
        name = tree + b":" + os.fsencode(file) + b"\n"
        answer = _git(source, "cat-file", "--batch=%(objecttype)", "--follow-symlinks", stdin=name)
        kind, _, content = answer.partition(b"\n")
        return content[:-1] if kind == b"blob" else None

    try:
        return evolve(load_spec(Path(path), read=read), name=source)
    except SpecError as error:
        raise InputError(f"in {revision}: {error}") from None


def _git(source: str, *words: str, stdin: bytes = b"") -> bytes:
    try:
        return subprocess.run(["git", *words], input=stdin, capture_output=True, check=True).stdout
    except FileNotFoundError:
        raise InputError(f"{source} names a revision, and git is not on PATH") from None
    except subprocess.CalledProcessError as error:
        cause = error.stderr.decode(errors="replace").strip()
        raise InputError(f"{source} is no file, and git cannot read it: {cause}") from None
