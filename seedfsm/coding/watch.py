"""Which files are watched. git decides.

A file that is tracked, sealed or named by the spec always is. Any other is not if the spec lists
it as unwatched, or if git ignores it and does not ignore its whole plugin. git is asked only about
paths that the seal does not hold, and its answers are kept until the index or an ignore file
changes.
"""

import functools
import itertools
import os
import posixpath
from collections.abc import Callable, Collection, Iterable
from pathlib import PurePosixPath

from seedfsm.coding.files import Changes, WorkTree
from seedfsm.coding.git import Git
from seedfsm.coding.scan import Scanner
from seedfsm.coding.surfaces import Atlas
from seedfsm.coding.vault import Files

_UNASKED = 500  # entries of new directories that one scan may list before it asks git
_PROBE = "any-name"  # git ignores this name only where it ignores everything


class Watch:
    def __init__(self, tree: WorkTree | Scanner, git: Git) -> None:
        self._tree, self._git = tree, git
        self._atlas: Atlas | None = None
        self._answers: dict[str, bool] = {}  # a directory's path ends in a slash
        self._sources: dict[str, object] = {}  # the files that the answers rest on, as they were
        self._sealed: tuple[Files, set[str]] = {}, set()

    def guarded(self, atlas: Atlas, sealed: Files) -> Files:
        """Every file on disk that the seal should hold."""
        return self._scan(atlas, sealed, atlas.guarded_roots(), _guarded(atlas))

    def plugin(self, atlas: Atlas, sealed: Files, name: str) -> Files:
        """What a lock tests and commits: the guarded files, and the notes and docs beside them."""

        def is_its(path: str) -> bool:
            return atlas.owner(path) == name and not atlas.is_private(atlas.locate(path))

        return self._scan(atlas, sealed, atlas.roots(name), is_its)

    def is_watched(self, atlas: Atlas, path: str) -> bool:
        """Whether a guarded file that is not sealed yet would be. It need not exist."""
        return self._ask(atlas, [path])[path]

    def rescoped(self, old: Atlas | None, new: Atlas, sealed: Files) -> Changes:
        """The changes that fit a seal to other rules: what only they watch is taken as it is.

        `old` is None for a seal of release 0.1.0, which watched only plugins' directories.
        """

        def was_watched(path: str) -> bool:
            if old is not None:
                return old.is_guarded(path) and path in before
            location = new.locate(path)
            in_directory = location.inner != path and new.is_sealed(location)
            return in_directory or new.settings_name(path) == path

        before = self.guarded(old, sealed) if old else {}
        fresh = self.guarded(new, {})
        added = {p: e for p, e in fresh.items() if p not in sealed and not was_watched(p)}
        left = [path for path in sealed if path not in fresh]
        answers = self._ask(new, left) if left else {}
        unwatched = {p for p in left if not answers[p] and (old is None or new.is_unwatched(p))}
        return added | {p: None for p in left if p in unwatched or not new.is_guarded(p)}

    def _scan(
        self, atlas: Atlas, sealed: Files, starts: Iterable[str], wanted: Callable[[str], bool]
    ) -> Files:
        if atlas is not self._atlas or any(_stamp(p) != was for p, was in self._sources.items()):
            self._atlas, self._answers, self._sources = atlas, {}, {}
        if sealed is not self._sealed[0] and sealed != self._sealed[0]:
            self._sealed = sealed, {*sealed, *(d for path in sealed for d in _directories(path))}
        held, answers = self._sealed[1], self._answers
        unknown, budget = set[str](), _UNASKED

        def keep(path: str) -> bool:
            nonlocal budget
            if not (path.endswith("/") or wanted(path)):
                return False
            if path in held or atlas.is_named(path.removesuffix("/")):
                return True
            if path in answers:
                return answers[path]
            # To look into a small directory is quicker than to ask, and most hold nothing guarded.
            if path.endswith("/") and not atlas.is_unwatched(path):
                budget -= _count(f"{self._git.root}/{path}", budget)
                if budget > 0:
                    answers[path] = True
                    return True
            unknown.add(path)
            return False

        # One round for each level, so that an ignored directory is never entered.
        files = dict(self._tree.scan(starts, keep))
        while unknown:
            above = {folder for path in unknown for folder in _directories(path)} - held
            answers |= self._ask(atlas, unknown | above)
            starts = [path.removesuffix("/") for path in unknown if answers[path]]
            unknown.clear()
            files |= self._tree.scan(starts, keep)
        for path in files.keys() - held:
            if atlas.is_named(path) and _is_placeholder(f"{self._git.root}/{path}"):
                del files[path]
        return files

    def _ask(self, atlas: Atlas, paths: Collection[str]) -> dict[str, bool]:
        folders = {"", *(folder for path in paths for folder in _directories(path))}
        ignores = [f"{self._git.root}/{folder}.gitignore" for folder in folders]
        for source in (*self._own_files, *ignores):
            self._sources.setdefault(source, _stamp(source))

        roots = {path: _root(atlas, path) for path in paths}
        files = self._git.tracked(*{root or "." for root in roots.values()})
        tracked = {*files, *(folder for path in files for folder in _directories(path))}
        open_ = [path for path in paths if not (path in tracked or atlas.is_unwatched(path))]
        ignored = self._git.would_ignore({*open_, *(f"{roots[path]}/{_PROBE}" for path in open_)})

        def is_watched(path: str) -> bool:
            if path in tracked or atlas.is_named(path.removesuffix("/")):
                return True
            if atlas.is_unwatched(path):
                return False
            root = roots[path]
            is_wholly_ignored = f"{root}/{_PROBE}" in ignored and f"{root}/" not in tracked
            return path not in ignored or is_wholly_ignored or _is_loaded(atlas, path)

        return {path: is_watched(path) for path in paths}

    @functools.cached_property
    def _own_files(self) -> list[str]:
        home = self._git.environ.get("HOME", "")
        users = (f"{home}/{name}" for name in (".gitconfig", ".config/git/ignore"))
        return [*map(str, self._git.own_files("index", "info/exclude")), *users]


@functools.lru_cache(maxsize=8)
def _guarded(atlas: Atlas) -> Callable[[str], bool]:
    return functools.lru_cache(maxsize=100_000)(atlas.is_guarded)


def _is_loaded(atlas: Atlas, path: str) -> bool:
    """A harness loads a skill or an agent whether or not git ignores it."""
    return (
        atlas.locate(posixpath.join(path, "SKILL.md") if path.endswith("/") else path).front_matter
        is not None
    )


def _count(directory: str, most: int) -> int:
    try:
        with os.scandir(directory) as entries:
            return sum(1 for _ in itertools.islice(entries, max(most, 0)))
    except OSError:
        return 0


def _is_placeholder(path: str) -> bool:
    """A sandbox protects a path that is missing by putting an empty, read-only file there."""
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return True
    return status.st_size == 0 and not status.st_mode & 0o222


def _root(atlas: Atlas, path: str) -> str:
    """The directory of the plugin that a path lies in, else the nearest that the spec names."""
    plugin = atlas.owner(path + _PROBE if path.endswith("/") else path)
    directory = atlas.directory(plugin or "")
    if directory and path.startswith(directory + "/"):
        return directory
    folders = (folder.removesuffix("/") for folder in _directories(path))
    return next(filter(atlas.is_named, folders), path.removesuffix("/"))


def _directories(path: str) -> list[str]:
    """Those above a path, the nearest first."""
    return [f"{parent}/" for parent in PurePosixPath(path).parents[:-1]]


def _stamp(path: str) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size, status.st_ino
