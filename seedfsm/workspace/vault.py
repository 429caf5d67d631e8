"""A private bare repository that holds seals and displaced work, byte for byte.

Nothing in it is ever collected. Objects are added by hand: dulwich's porcelain runs a collector.
"""

import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from seedfsm.errors import InputError, StoreError

if TYPE_CHECKING:
    from dulwich.objects import ShaFile
    from dulwich.repo import Repo

Files = Mapping[str, str]  # project-relative path -> "mode blob-id"
FILE, EXECUTABLE, LINK = "100644", "100755", "120000"
_DISPLACED = "refs/displaced/"
_SEAL = "refs/seal"
_ID_LENGTH = 10


class Vault:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = functools.lru_cache(maxsize=8)(self._files)

    @classmethod
    def create(cls, path: Path) -> "Vault":
        """Open a vault, making it first if there is none."""
        from dulwich.repo import Repo

        if not path.is_dir():
            draft = path.with_name(f"{path.name}.{os.urandom(4).hex()}")
            Repo.init_bare(draft, mkdir=True).close()
            draft.rename(path)
        return cls(path)

    @functools.cached_property
    def _repository(self) -> "Repo":
        from dulwich.repo import Repo  # slow to import, and most events never need it

        return Repo(self.path)

    def add(self, mode: str, data: bytes) -> str:
        from dulwich.objects import Blob

        blob = Blob.from_string(data)
        self._repository.object_store.add_object(blob)
        return f"{mode} {blob.id.decode()}"

    def has(self, entry: str) -> bool:
        return self._path_of(entry.partition(" ")[2]).exists()

    def data(self, entry: str) -> bytes:
        return self._object(entry.partition(" ")[2]).as_raw_string()

    def add_tree(self, files: Files) -> str:
        from dulwich.index import commit_tree
        from dulwich.objects import ObjectID

        blobs = [
            (os.fsencode(path), ObjectID(entry[7:].encode()), int(entry[:6], 8))
            for path, entry in files.items()
        ]
        return commit_tree(self._repository.object_store, blobs).decode()

    def keep_seal(self, files: Files) -> str:
        """The newest seal also has a ref, from which a lost store is rebuilt."""
        tree = self.add_tree(files)
        self._point(_SEAL, tree)
        return tree

    def last_seal(self) -> str | None:
        ref = self.path / _SEAL
        return ref.read_text().strip() if ref.is_file() else None

    def keep_displaced(self, files: Files) -> str:
        """Returns the id for `recover`. The same files get the same id, so a repeat is harmless."""
        tree = self.add_tree(files)
        self._point(_DISPLACED + tree[:_ID_LENGTH], tree)
        return tree[:_ID_LENGTH]

    def displaced(self) -> dict[str, float]:
        """When each id was saved, the oldest first."""
        refs = (self.path / _DISPLACED).glob("?" * _ID_LENGTH)
        return dict(sorted(((ref.name, ref.stat().st_mtime) for ref in refs), key=lambda r: r[1]))

    def find(self, name: str) -> Files:
        """The files of a displaced id, or of any tree that the journal names."""
        if name in self.displaced():
            return self.files((self.path / _DISPLACED / name).read_text().strip())
        if len(name) == 40 and name.isalnum() and self._path_of(name).exists():
            return self.files(name)
        raise InputError(f"the vault has nothing called {name!r}; `seedfsm recover` lists its ids")

    def _files(self, tree: str) -> Files:
        from dulwich.objects import Tree

        if not isinstance(found := self._object(tree), Tree):
            raise InputError(f"{tree} is not a tree")
        files: dict[str, str] = {}
        for name, mode, id_ in found.iteritems():
            path = os.fsdecode(name)
            if mode == 0o40000:
                files |= {f"{path}/{inner}": e for inner, e in self._files(id_.decode()).items()}
            else:
                files[path] = f"{mode:o} {id_.decode()}"
        return files

    def _object(self, id_: str) -> "ShaFile":
        try:
            return self._repository[id_.encode()]
        except Exception as error:
            raise StoreError(
                f"The vault {self.path} cannot give object {id_}: {error!r}."
                " The operator seals afresh with `seedfsm repair`."
            ) from error

    def _path_of(self, id_: str) -> Path:
        return self.path / "objects" / id_[:2] / id_[2:]

    def _point(self, ref: str, tree: str) -> None:
        # dulwich would take a lock file, and one left by a crash would stop every later save.
        draft = self.path / f"ref.{os.urandom(4).hex()}"
        draft.write_text(tree + "\n")
        (self.path / ref).parent.mkdir(exist_ok=True)
        draft.replace(self.path / ref)
