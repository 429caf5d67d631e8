"""Naming what is on disk as the vault would, without reading what has not changed."""

import hashlib
import operator
import os
import stat
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from seedfsm.coding.vault import EXECUTABLE, FILE, LINK, Files
from seedfsm.errors import WorkspaceError

MAX_BYTES = 100_000_000
UNREADABLE = "unreadable"  # stands for a file that cannot be read, and so differs from any seal

Keep = Callable[[str], bool]  # a directory's path ends in a slash

_Signature = tuple[int, ...]
_signature = operator.attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino")
_UNKNOWN = ((), "")
_REMEMBERED = 200_000  # paths


class Scanner:
    def __init__(self, root: Path) -> None:
        self.root = root
        # A file's entry, or the paths that a directory holds.
        self._known: dict[str, tuple[_Signature, str | list[str]]] = {}

    def scan(self, starts: Iterable[str], keep: Keep) -> Files:
        """Only that whose `stat` changed is read. Unlike mtime, ctime cannot be put back."""
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        root = os.open(self.root, os.O_RDONLY)  # spares the kernel a walk to it for each file
        is_direct = {"": True}

        def is_there(directory: str) -> bool:
            """What is reached through a link is not there: the link is what the tree holds."""
            if directory not in is_direct:
                above = is_there(directory.rpartition("/")[0])
                is_direct[directory] = above and _is_directory(directory, root)
            return is_direct[directory]

        try:
            return self._scan(root, [p for p in starts if is_there(p.rpartition("/")[0])], keep)
        finally:
            os.close(root)

    def _scan(self, root: int, paths: list[str], keep: Keep) -> Files:
        files = {}
        for path in paths:  # which grows as directories are found
            try:
                status = os.lstat(path, dir_fd=root)
                signature, found = self._known.get(path, _UNKNOWN)
                if signature != _signature(status):
                    found = self._learn(path, status, keep)
            except FileNotFoundError, NotADirectoryError, PermissionError:
                continue
            if isinstance(found, str):
                if keep(path):
                    files[path] = found
            elif keep(path + "/"):
                paths += found
        return files

    def _learn(self, path: str, status: os.stat_result, keep: Keep) -> str | list[str]:
        settled = _has_settled(status.st_ctime_ns)
        found: str | list[str]
        if stat.S_ISDIR(status.st_mode) and keep(path + "/"):
            found = [f"{path}/{name}" for name in os.listdir(f"{self.root}/{path}")]
        elif (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)) and keep(path):
            found = self._identify(path)
        else:
            return []
        if settled and found != UNREADABLE:
            self._known[path] = _signature(status), found
        return found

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
                    " Move it out of the plugin, or have git ignore it."
                )
            with open(full, "rb") as file:
                return EXECUTABLE if status.st_mode & stat.S_IXUSR else FILE, file.read()
        except OSError as error:
            raise WorkspaceError(f"{path} cannot be read: {error.strerror}") from None


def _is_directory(path: str, root: int) -> bool:
    try:
        return stat.S_ISDIR(os.lstat(path, dir_fd=root).st_mode)
    except OSError:
        return False


def _has_settled(changed_ns: int) -> bool:
    """Within one tick of the file system's clock, a second write would leave no trace in `stat`."""
    tick = 2_000_000_000 if changed_ns % 1_000_000_000 == 0 else 50_000_000
    return time.time_ns() - changed_ns > tick
