"""Naming what is on disk as the vault would, without reading what has not changed."""

import hashlib
import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from seedfsm.errors import WorkspaceError
from seedfsm.workspace.vault import EXECUTABLE, FILE, LINK, Files

MAX_BYTES = 100_000_000
UNREADABLE = "unreadable"  # stands for a file that cannot be read, and so differs from any seal

Keep = Callable[[str], bool]  # a directory's path ends in a slash


class Scanner:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._known: dict[str, tuple[tuple[int, ...], str]] = {}

    def scan(self, starts: Iterable[str], keep: Keep) -> Files:
        """Only files whose `stat` changed are read. Unlike mtime, ctime cannot be put back."""
        files = {}
        for path, status in self._walk(starts, keep):
            signature = (status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino)
            known = self._known.get(path)
            if known is None or known[0] != signature:
                settled = _has_settled(status.st_ctime_ns)
                known = signature, self._identify(path)
                if settled:
                    self._known[path] = known
            files[path] = known[1]
        return files

    def _walk(self, starts: Iterable[str], keep: Keep) -> Iterator[tuple[str, os.stat_result]]:
        root = f"{self.root}/"
        # A path that is reached through a link is not there: the link is what the tree holds.
        pending = [path for path in starts if _is_direct(os.path.dirname(root + path))]
        while pending:
            path = pending.pop()
            try:
                status = os.lstat(root + path)
                if stat.S_ISDIR(status.st_mode):
                    if keep(path + "/"):
                        pending += [f"{path}/{name}" for name in os.listdir(root + path)]
                elif keep(path) and (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
                    yield path, status
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                continue

    def _identify(self, path: str) -> str:
        try:
            mode, data = self.read(path)
        except WorkspaceError:
            return UNREADABLE
        return f"{mode} {hashlib.sha1(b'blob %d%c%b' % (len(data), 0, data)).hexdigest()}"

    def read(self, path: str) -> tuple[str, bytes]:
        full = f"{self.root}/{path}"
        try:
            status = os.lstat(full)
            if stat.S_ISLNK(status.st_mode):
                return LINK, os.fsencode(os.readlink(full))
            if status.st_size > MAX_BYTES:
                raise WorkspaceError(
                    f"{path} is over the limit of {MAX_BYTES:,} bytes for a guarded file."
                    " Move it out of the plugin, or list it under layout.unwatched."
                )
            with open(full, "rb") as file:
                return EXECUTABLE if status.st_mode & stat.S_IXUSR else FILE, file.read()
        except OSError as error:
            raise WorkspaceError(f"{path} cannot be read: {error.strerror}") from None


def _is_direct(directory: str) -> bool:
    return os.path.realpath(directory) == directory


def _has_settled(changed_ns: int) -> bool:
    """Within one tick of the file system's clock, a second write would leave no trace in `stat`."""
    tick = 2_000_000_000 if changed_ns % 1_000_000_000 == 0 else 50_000_000
    return time.time_ns() - changed_ns > tick
