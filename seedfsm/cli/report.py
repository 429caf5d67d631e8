"""Write a review page: one HTML file that says what the agent may do, and what is proved.

It needs no network, and its reader can step through the states. If the spec fails verification,
the page is written and shows why, and the exit status is 1.
"""

import argparse
import codecs
import shutil
import sys
from pathlib import Path

from seedfsm.check import verify
from seedfsm.cli import common
from seedfsm.core.text import one_line
from seedfsm.errors import InputError
from seedfsm.render import report
from seedfsm.render.dot import MISSING


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "spec", nargs="?", metavar="SPEC", help="a name or a file (default: the project's, or seed)"
    )
    add("-o", "--output", required=True, metavar="FILE", help="the page, or - for standard output")


def run(args: argparse.Namespace) -> int:
    spec = common.chosen_spec(args.spec)
    file = None if args.output == "-" else _replaceable(Path(args.output))
    checked = verify(spec)
    page = report(spec, checked).encode()
    if file is None:
        sys.stdout.buffer.write(page)
    else:
        try:
            file.write_bytes(page)
        except OSError as error:
            raise InputError(f"cannot write {file}: {error.strerror}") from None
    if shutil.which("dot") is None:
        print(f"The page has no diagrams. {MISSING}", file=sys.stderr)
    print(checked.summary, file=sys.stdout if file else sys.stderr)
    if file:
        print(f"Wrote {one_line(str(file))}")
    return 0 if checked.ok else 1


def _replaceable(file: Path) -> Path:
    """Only a page is written over, so that a slip cannot cost the spec or any other file."""
    try:
        if file.is_file():
            with file.open("rb") as existing:
                start = existing.read(100).removeprefix(codecs.BOM_UTF8).strip().lower()
            if start and not start.startswith(b"<!doctype html"):
                raise InputError(f"{file} exists and is not an HTML page; name another file")
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None
    return file
