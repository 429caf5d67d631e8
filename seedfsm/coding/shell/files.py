"""Collects the paths that a command writes."""

import posixpath
import re
from fnmatch import fnmatchcase

from seedfsm.coding.disk import MAX_PATH, Disk
from seedfsm.coding.shell.scope import Stream
from seedfsm.coding.shell.syntax import UNTOLD

MAX_LISTED = 500_000

_DEVICE = re.compile(r"/dev/(null|zero|full|tty|std(in|out|err)|(fd|tcp|udp)/.*)|/proc/self/fd/.*")
_WILDCARD = re.compile(r"[*?[]")


def absolute(path: str, cwd: str) -> str:
    """`path` from `cwd`. `..` stays, since only the disk knows where it leads."""
    if not path.startswith(("/", UNTOLD)):
        path = f"{cwd}/{path}"
    if len(path) > MAX_PATH:
        return UNTOLD
    return "/" * path.startswith("/") + "/".join(s for s in path.split("/") if s not in ("", "."))


def escape(text: str) -> str:
    """A glob that matches only `text`."""
    return _WILDCARD.sub(r"[\g<0>]", text)


class Footprint:
    """Paths are absolute or untold. The disk is never asked about one that is untold."""

    def __init__(self, disk: Disk, project: str = "/", caches: tuple[str, ...] = ()) -> None:
        self._disk, self._project, self._caches = disk, project.rstrip("/") + "/", caches
        self._created: set[str] = set()
        self._made: set[str] = set()  # by `mkdir` and the like, as written
        self._listings: dict[str, list[str]] = {}
        self._globs: dict[str, list[str]] = {}
        self._listed = 0
        self.written: dict[str, None] = {}
        self.untold = False
        self.count = 0  # of writes, with repeats and untold ones
        self.late: set[str] | None = None  # written once a trigger has been fired
        self.texts: dict[str, list[Stream | None]] = {}  # what is redirected; None empties it first

    def glob(self, pattern: str) -> list[str]:
        if pattern not in self._globs:
            self._globs[pattern] = sorted(self._disk.glob(pattern))
        return self._globs[pattern]

    def exists(self, path: str) -> bool:
        return UNTOLD not in path and bool(self.glob(escape(path)))

    def is_directory(self, path: str) -> bool:
        """Whether it is one now, or an earlier part of the command makes it one."""
        if UNTOLD in path:
            return False
        return posixpath.normpath(path) in self._created or self._disk.is_directory(path)

    def inside(self, directory: str) -> list[str]:
        """The files in a directory, relative to it."""
        if UNTOLD in directory or not self._disk.is_directory(directory):
            return []
        if directory not in self._listings:
            # A disk may answer with the path as given, tidied or resolved.
            forms = directory, posixpath.normpath(directory), self._disk.resolve(directory)
            prefixes = [form.rstrip("/") + "/" for form in forms]
            self._listings[directory] = sorted(
                next((path[len(p) :] for p in prefixes if path.startswith(p)), path)
                for path in self._disk.files_under(directory)
            )
        return self._listings[directory]

    def write(self, path: str) -> None:
        if _DEVICE.fullmatch(path):
            return
        self.count += 1
        if UNTOLD in path:
            self.untold = True
            if directory := posixpath.dirname(path.partition(UNTOLD)[0]):
                self.write_within(directory)
        elif path:
            self._note(path)

    def write_within(self, directory: str) -> None:
        """Something in a directory changes, though it cannot be told what."""
        self.count += 1
        self._note(posixpath.join(directory, "*"))

    def _note(self, path: str) -> None:
        self.written[path] = None
        if self.late is not None:
            self.late.add(path)

    def paths(self) -> tuple[str, ...]:
        """A directory that is made for a written file goes with it, as with the file tool."""
        parents: set[str] = set()
        for path in self.written if self._made else ():
            while (path := posixpath.dirname(path)) not in parents:
                parents.add(path)
        implied = self._made & parents
        return tuple(path for path in self.written if path not in implied)

    def write_tree(self, path: str, source: str | None = None) -> None:
        """Write a path, and in it each file that `source` holds (by default, its own)."""
        self.write(path)
        if source and self.is_directory(source):
            self._created.add(posixpath.normpath(path))
        if self._listed > MAX_LISTED:
            self.untold = True
            return
        for name in self.inside(source or path):
            self._listed += 1
            self.write(posixpath.join(path, name))

    def create_directory(self, path: str) -> None:
        if not self.is_directory(path):
            self.write(path)
            self._made.add(path)
            path = posixpath.normpath(path)
            while path not in self._created:
                self._created.add(path)
                path = posixpath.dirname(path)

    def is_link(self, path: str) -> bool:
        parent, name = posixpath.split(path)
        if UNTOLD in path or name in ("", ".."):
            return False
        return self._disk.resolve(path) != posixpath.join(self._disk.resolve(parent), name)

    def is_cache(self, path: str) -> bool:
        """Whether it is a cache or lies in one, and no link or `..` leads out of that."""
        if UNTOLD in path or not self._named_like_a_cache(path):
            return False
        return self._named_like_a_cache(self._disk.resolve(path))

    def _named_like_a_cache(self, path: str) -> bool:
        names = path.removeprefix(self._project).split("/")
        return any(fnmatchcase(name, cache) for name in names for cache in self._caches)

    def is_elsewhere(self, directory: str) -> bool:
        """Whether git, started there, surely works on another repository than the project's."""
        if UNTOLD in directory:
            return False
        directory = self._disk.resolve(directory)
        if (directory + "/").startswith(self._project):
            return False
        top = self.top(".git", directory)
        if UNTOLD in top:
            return True
        # A `.git` that is a file may belong to another worktree of the project.
        if self._project.startswith(top + "/") or not self._disk.is_directory(f"{top}/.git"):
            return False
        return f"{top}/.git/" not in self._disk.text(self._project + ".git")

    def top(self, marker: str, cwd: str) -> str:
        """The closest directory upwards that holds `marker`."""
        while cwd.startswith("/") and cwd.strip("/"):
            if self.exists(absolute(marker, cwd)):
                return cwd
            cwd = posixpath.dirname(cwd)
        return UNTOLD
