"""A private bare repository that holds seals and displaced work, byte for byte.

Nothing in it is ever collected, and nothing in it is ever locked. dulwich makes and reads the
objects, but each file is put in place by a rename: dulwich would take a lock file, and one left by
a crash would stop every later save.
"""

import functools
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

# dulwich is slow to import, and most events never need it.
lazy from dulwich.index import commit_tree
lazy from dulwich.object_store import MemoryObjectStore
lazy from dulwich.objects import Blob, ObjectID, ShaFile, Tree
lazy from dulwich.repo import Repo

from seedfsm.errors import InputError, StoreError

Files = Mapping[str, str]  # project-relative path -> "mode blob-id"
FILE, EXECUTABLE, LINK = "100644", "100755", "120000"
_DISPLACED = "refs/displaced/"
_FIRST = "refs/first/"
_ID_LENGTH = 10
_USUAL_PERMISSIONS = (0o644, 0o755)
_OBJECT_ID = re.compile("[0-9a-f]{40}")


def blob_of(entry: str) -> str:
    return entry.partition(" ")[2]


class Vault:
    def __init__(self, path: Path, worktree: str = "") -> None:
        """Worktrees share one vault, and each has its own last seal."""
        self.path = path
        self._seal = f"refs/seals/{worktree}" if worktree else "refs/seal"
        self.files = functools.lru_cache(maxsize=8)(self._files)

    @classmethod
    def create(cls, path: Path) -> Vault:
        """Open a vault, making it first if there is none."""
        if not path.is_dir():
            draft = path.with_name(f"{path.name}.{os.urandom(4).hex()}")
            Repo.init_bare(draft, mkdir=True).close()
            draft.rename(path)
        return cls(path)

    def add(self, mode: str, data: bytes) -> str:
        blob = Blob.from_string(data)
        self.add_object(blob)
        return f"{mode} {blob.id.decode()}"

    def add_object(self, new: ShaFile) -> None:
        """A damaged copy is replaced."""
        if self._sound(id_ := new.id.decode()) is None:
            self._write(self._path_of(id_), new.as_legacy_object())

    def has(self, entry: str) -> bool:
        return self._path_of(blob_of(entry)).exists()

    def data(self, entry: str) -> bytes:
        return self._object(blob_of(entry)).as_raw_string()

    def add_tree(self, files: Files) -> str:
        return self._add_trees(files)[0]

    def keep_seal(self, files: Files) -> str:
        """The newest seal also has a ref, from which a lost store is rebuilt."""
        tree = self.add_tree(files)
        self._point(self._seal, tree)
        return tree

    def last_seal(self) -> str | None:
        return self._target(self._seal)

    def keep_displaced(self, files: Files, name: str = "") -> str:
        """Returns the id for `recover`. The same files get the same id, so a repeat is harmless."""
        trees = self._add_trees(files)
        name = name or trees[0][:_ID_LENGTH]
        self._point(_DISPLACED + name, trees[0])
        # This is about to be the only copy, so it may not wait in the kernel's cache.
        objects = {*trees, *map(blob_of, files.values())}
        _flush([*map(self._path_of, objects), self.path / _DISPLACED / name])
        return name

    def note_permissions(self, path: str, entry: str, permissions: int) -> None:
        """git's trees tell only whether a file is executable, so the rest is kept beside them."""
        if permissions in _USUAL_PERMISSIONS:
            self._note(path, entry).unlink(missing_ok=True)
        elif permissions != self.permissions(path, entry):
            self._write(self._note(path, entry), f"{permissions:o}\n".encode())

    def permissions(self, path: str, entry: str) -> int | None:
        """Those that this version of a file had when it was last saved, if they were unusual."""
        try:
            return int(self._note(path, entry).read_text(), 8) & 0o777
        except FileNotFoundError:
            return None
        except OSError, ValueError:  # the note is damaged, and the file may be a secret
            return 0o700 if entry.startswith(EXECUTABLE) else 0o600

    def _note(self, path: str, entry: str) -> Path:
        return self.path / "permissions" / hashlib.sha1(os.fsencode(f"{entry} {path}")).hexdigest()

    def first(self, key: str) -> Files:
        """What `keep_first` holds under this key, if anything."""
        return self.salvage(tree)[0] if (tree := self._target(_FIRST + key)) else {}

    def forget_first(self, key: str) -> None:
        (self.path / _FIRST / key).unlink(missing_ok=True)

    def keep_first(self, key: str, files: Files) -> Files:
        """The files that were first given under this key: what an interrupted attempt found."""
        if tree := self._target(_FIRST + key):
            return self.salvage(tree)[0]
        self._point(_FIRST + key, self.add_tree(files))
        return files

    def displaced(self) -> dict[str, float]:
        """When each id was saved, the oldest first."""
        refs = (self.path / _DISPLACED).glob("?" * _ID_LENGTH)
        return dict(sorted(((ref.name, ref.stat().st_mtime) for ref in refs), key=lambda r: r[1]))

    def tree_of(self, name: str) -> str:
        """The tree of a displaced id, or any tree that the journal names."""
        if name in self.displaced():
            return self._target(_DISPLACED + name) or name
        if _OBJECT_ID.fullmatch(name) and self._path_of(name).exists():
            return name
        raise InputError(f"the vault has nothing called {name!r}; `seedfsm recover` lists its ids")

    def find(self, name: str) -> Files:
        return self.files(self.tree_of(name))

    def salvage(self, tree: str) -> tuple[Files, dict[str, str]]:
        """The files of a tree that can still be read, and by path the ids of what cannot.

        A directory's path ends in a slash; that of the whole tree is empty.
        """
        if not isinstance(found := self._sound(tree), Tree):
            return {}, {"": tree}
        files, lost = dict[str, str](), dict[str, str]()
        for path, mode, id_ in _children(found):
            if mode is None:
                kept, gone = self.salvage(id_)
                files |= {f"{path}/{inner}": entry for inner, entry in kept.items()}
                lost |= {f"{path}/{inner}": missing for inner, missing in gone.items()}
            elif self._sound(id_) is None:
                lost[path] = id_
            else:
                files[path] = f"{mode} {id_}"
        return files, lost

    def _add_trees(self, files: Files) -> list[str]:
        """The id of each directory, the top one first."""
        blobs = [
            (os.fsencode(path), ObjectID(entry[7:].encode()), int(entry[:6], 8))
            for path, entry in files.items()
        ]
        top = commit_tree(trees := MemoryObjectStore(), blobs)
        for id_ in trees:
            self.add_object(trees[id_])
        return [id_.decode() for id_ in dict.fromkeys([top, *trees])]

    def _files(self, tree: str) -> Files:
        if not isinstance(found := self._object(tree), Tree):
            raise InputError(f"{tree} is not a tree")
        files: dict[str, str] = {}
        for path, mode, id_ in _children(found):
            if mode is None:
                files |= {f"{path}/{inner}": entry for inner, entry in self._files(id_).items()}
            else:
                files[path] = f"{mode} {id_}"
        return files

    def _object(self, id_: str) -> ShaFile:
        if (found := self._sound(id_)) is None:
            raise StoreError(
                f"The vault {self.path} has lost or damaged the object {id_}."
                " The operator mends it with `seedfsm repair`."
            )
        return found

    def _sound(self, id_: str) -> ShaFile | None:
        try:
            found = ShaFile.from_path(str(self._path_of(id_)))
            return found if found.id.decode() == id_ else None
        except PermissionError as error:
            raise StoreError(f"The vault cannot be read: {error}. Make it readable.") from error
        except MemoryError:
            raise
        except Exception:  # damage shows as any of many kinds
            return None

    def _path_of(self, id_: str) -> Path:
        return self.path / "objects" / id_[:2] / id_[2:]

    def _target(self, ref: str) -> str | None:
        path = self.path / ref
        return path.read_text(errors="replace").strip() if path.is_file() else None

    def _point(self, ref: str, tree: str) -> None:
        self._write(self.path / ref, f"{tree}\n".encode())

    def _write(self, path: Path, data: bytes) -> None:
        draft = self.path / f"draft.{os.urandom(6).hex()}"
        try:
            draft.write_bytes(data)
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(path)
        except OSError as error:
            if draft.exists():
                draft.unlink()
            raise StoreError(
                f"The vault {self.path} cannot be written: {error.strerror}."
                " Free some disk space, or make its directories writable."
            ) from error


def _children(tree: Tree) -> Iterator[tuple[str, str | None, str]]:
    """Each name with its mode, which is None for a directory, and its id."""
    for name, mode, id_ in tree.iteritems():
        yield os.fsdecode(name), None if mode == 0o40000 else f"{mode:o}", id_.decode()


def _flush(paths: Iterable[Path]) -> None:
    for path in paths:
        with path.open("rb") as file:
            os.fsync(file.fileno())
