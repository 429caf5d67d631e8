"""The real disk, as the core asks about it."""

import codecs
import glob
import itertools
import os
from collections.abc import Iterable, Iterator

from seedfsm.coding.disk import Disk
from seedfsm.coding.surfaces import Atlas

_SAMPLE = 500  # files of an unguarded directory, such as node_modules
_USERS_WIRING = (
    *("settings.json", "config.toml", "hooks.json"),
    *("hooks", "plugins", "skills", "agents", "commands", "rules", "policies", "extensions"),
)
_MAX_TEXT = 1_000_000


class RealDisk(Disk):
    def __init__(self, atlas: Atlas) -> None:
        self._atlas = atlas

    def resolve(self, path: str) -> str:
        return os.path.realpath(path)

    def exists(self, path: str) -> bool:
        return os.path.lexists(path)

    def is_directory(self, path: str) -> bool:
        return os.path.isdir(path)

    def glob(self, pattern: str) -> Iterable[str]:
        return sorted(glob.iglob(pattern))

    def files_under(self, directory: str) -> Iterable[str]:
        atlas, real = self._atlas, os.path.realpath(directory)
        found = dict.fromkeys(itertools.islice(_files(directory), _SAMPLE))
        for root in (os.path.join(atlas.places.project, path) for path in atlas.guarded_roots()):
            if (root + "/").startswith(real.rstrip("/") + "/"):
                found |= dict.fromkeys(_files(os.path.join(directory, os.path.relpath(root, real))))
            elif real.startswith(root + "/"):
                found |= dict.fromkeys(_files(directory))
        for _, place in atlas.places.others:
            if place.startswith(real.rstrip("/") + "/") and os.path.lexists(place):
                found[os.path.join(directory, os.path.relpath(place, real))] = None
        return found

    def text(self, path: str) -> str:
        if not os.path.isfile(path):
            return ""
        with open(path, "rb") as start:
            is_wide = start.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        with open(path, encoding="utf-16" if is_wide else "utf-8-sig", errors="replace") as file:
            return file.read(_MAX_TEXT)


def linked_from_home(home: str) -> Iterator[tuple[str, str]]:
    """Anchors for where the user's own wiring really lies, if links lead to it from home."""
    for folder in (f"{home}/{name}" for name in (".claude", ".codex", ".gemini")):
        if os.path.islink(folder):
            yield "{config}", os.path.realpath(folder)
        for path in (f"{folder}/{name}" for name in _USERS_WIRING):
            if os.path.islink(path):
                yield "{links}", os.path.realpath(path)


def _files(path: str) -> Iterator[str]:
    if os.path.isfile(path):
        yield path
    for parent, directories, names in os.walk(path.removesuffix("/.")):
        links = [name for name in directories if os.path.islink(os.path.join(parent, name))]
        yield from (os.path.join(parent, name) for name in names + links)
