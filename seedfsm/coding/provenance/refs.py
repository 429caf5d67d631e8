"""Noticing that a ref has moved, by `stat` alone.

git replaces a ref by renaming a file, which changes the directory that holds it. That is as true
of a reftable stack as of loose refs.
"""

import os
from collections.abc import Iterator
from pathlib import Path

_FILES = ("HEAD", "ORIG_HEAD", "FETCH_HEAD", "logs/HEAD", "reftable/tables.list")


def stamp(common: Path) -> str:
    """Each place that a move would change, with its present state, for `is_current`."""
    return "\0".join(f"{_state(f'{common}/{name}')} {name}" for name in _places(common))


def is_current(common: Path, taken: str) -> bool:
    """No directory is listed: a new one changes the directory above it, which is in the stamp."""
    entries = (entry.partition(" ") for entry in taken.split("\0"))
    return all(_state(f"{common}/{name}") == state for state, _, name in entries)


def _places(common: Path) -> Iterator[str]:
    yield from ("config", "packed-refs", "worktrees", *_FILES)
    for directory, _, _ in os.walk(common / "refs"):
        yield os.path.relpath(directory, common)
    for worktree in sorted(common.glob("worktrees/*")):
        yield from (f"worktrees/{worktree.name}/{name}" for name in _FILES)


def _state(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return "none"
    return f"{status.st_ctime_ns}.{status.st_size}.{status.st_ino}"
