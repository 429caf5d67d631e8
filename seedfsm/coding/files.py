"""The project's files and the vault: saving them and putting them back."""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path

from seedfsm.coding.scan import UNREADABLE, Keep, Scanner
from seedfsm.coding.vault import EXECUTABLE, LINK, Files, Vault
from seedfsm.errors import WorkspaceError

Changes = Mapping[str, str | None]  # None: the file is absent


def differences(actual: Files, expected: Files) -> dict[str, str | None]:
    """Each path that differs, with what `actual` has there."""
    if actual == expected:
        return {}
    paths = sorted(actual.keys() | expected.keys())
    return {path: actual.get(path) for path in paths if actual.get(path) != expected.get(path)}


def overlay(files: Files, changes: Changes) -> Files:
    return {path: entry for path, entry in {**files, **changes}.items() if entry is not None}


def inside(files: Files, directory: str) -> Files:
    return {path: entry for path, entry in files.items() if path.startswith(directory + "/")}


class WorkTree:
    def __init__(self, root: Path, vault: Vault) -> None:
        self.root, self.vault = root, vault
        self._scanner = Scanner(root)
        self.scan = self._scanner.scan

    def save(self, files: Changes, *, strict: bool = True) -> dict[str, str | None]:
        """Copy scanned files into the vault. Returns what was copied, which may be newer."""
        saved = dict(files)
        for path, entry in files.items():
            if entry == UNREADABLE or (entry is not None and not self.vault.has(entry)):
                try:
                    saved[path] = self.vault.add(*self._scanner.read(path))
                except WorkspaceError:
                    if strict:
                        raise
                    saved[path] = UNREADABLE
        self._note_permissions(saved)
        return saved

    def _note_permissions(self, files: Changes) -> None:
        for path, entry in files.items():
            if entry and not entry.startswith((LINK, UNREADABLE)):
                with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                    permissions = (self.root / path).lstat().st_mode & 0o777
                    self.vault.note_permissions(path, entry, permissions)

    def snapshot(self, starts: Iterable[str], keep: Keep) -> Files:
        return overlay({}, self.save(self.scan(starts, keep)))

    def put_back(self, wanted: Changes) -> str | None:
        """Make these paths as given. Returns the id under which what they held was saved."""
        held = self._in_the_way(wanted)
        changing = {path: entry for path, entry in wanted.items() if held.get(path) != entry}
        contents = {path: self.vault.data(entry) for path, entry in changing.items() if entry}
        lost = [path for path, entry in held.items() if entry != wanted.get(path)]
        displaced = self._displace(lost, held) if lost else None
        # Removals first: a link or a file may stand where a directory has to be.
        for path in [path for path in lost if path not in contents]:
            (self.root / path).unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                for parent in Path(path).parents[:-1]:
                    (self.root / parent).rmdir()
        for path, data in contents.items():
            if (self.root / path).is_dir() and not (self.root / path).is_symlink():
                shutil.rmtree(self.root / path)  # its files are saved and gone
            entry = str(changing[path])
            permissions = self.vault.permissions(path, entry)
            write_file(self.root / path, entry.partition(" ")[0], data, permissions)
        return displaced

    def _displace(self, paths: list[str], held: Files) -> str:
        """A file that is too large or cannot be read is moved aside, and saved as a link to it."""
        aside = self.vault.path / "moved" / os.urandom(6).hex()
        moving = [path for path in paths if held[path] == UNREADABLE]
        # Not `save`, which trusts a copy that the vault has already: that may be damaged.
        saved = {p: self.vault.add(*self._scanner.read(p)) for p in paths if p not in moving}
        self._note_permissions(saved)
        links = {path: self.vault.add(LINK, os.fsencode(aside / path)) for path in moving}
        displaced = self.vault.keep_displaced(saved | links)
        for path in moving:
            (aside / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self.root / path, aside / path)
        return displaced

    def _in_the_way(self, wanted: Changes) -> Files:
        """The files at these paths, and those that keep a wanted file from being there."""
        files = {path for path, entry in wanted.items() if entry}
        above = {parent.as_posix() for path in files for parent in Path(path).parents[:-1]}
        return {
            **self.scan([*wanted.keys() - files, *above], lambda path: not path.endswith("/")),
            **self.scan(files, lambda _: True),
        }


def write_file(path: Path, mode: str, data: bytes, saved: int | None = None) -> None:
    """Replace a file without writing through a link, and without widening who may read it.

    `saved` are the permissions that the vault noted for this version.
    """
    permissions = 0o666
    with contextlib.suppress(FileNotFoundError):
        status = path.lstat()
        if stat.S_ISREG(status.st_mode):
            permissions &= status.st_mode | 0o600
        path.rmdir() if stat.S_ISDIR(status.st_mode) else path.unlink()
    path.parent.mkdir(parents=True, exist_ok=True)
    if mode == LINK:
        path.symlink_to(os.fsdecode(data))
        return
    if mode == EXECUTABLE:
        permissions |= (permissions & 0o444) >> 2
    if saved is not None:
        permissions &= saved
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions), "wb") as file:
        file.write(data)


def replace_file(path: Path, data: bytes, permissions: int = 0o666) -> None:
    """Write a file whole or not at all. One that exists keeps its permissions."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    try:
        draft.touch(permissions)
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def add_files(directory: Path, files: Mapping[str, bytes]) -> None:
    """A directory that is new appears with all of its files or not at all."""
    is_new = not directory.exists()
    target = directory.with_name(f"{directory.name}.draft") if is_new else directory
    if is_new and target.exists():
        shutil.rmtree(target)
    for name, data in files.items():
        replace_file(target / name, data)
    if is_new:
        target.rename(directory)
