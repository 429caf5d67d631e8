"""What has been found out about a repository's commits, in a database that its worktrees share."""

import contextlib
import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Self

from seedfsm.coding.provenance.edits import Marks, Version
from seedfsm.errors import StoreError

_WAIT = 30  # seconds
_PENDING = 20  # edits of one file
_TABLES = (
    "seen (tips)",
    "remotes (name, address, trusted, PRIMARY KEY (name, address))",
    "unapproved (path, made_in, result, marks, PRIMARY KEY (path, made_in, result))",
    "pending (path, head, old, new)",
)


class Unapproved(NamedTuple):
    """An edit that the agent made outside a lock, or a copy of one."""

    commit: str  # empty if it was found on disk
    result: str  # the digest of the version that it made
    marks: Marks


class Pending(NamedTuple):
    """An approved edit that no commit holds yet, and the commit that it was made on."""

    head: str
    old: Version
    new: Version


class Findings:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    @classmethod
    @contextlib.contextmanager
    def open(cls, path: Path, *, keep: bool = True) -> Iterator[Self]:
        """One transaction, which excludes all others. Without `keep` it is rolled back."""
        try:
            with contextlib.closing(_connect(path)) as database:
                database.execute("PRAGMA synchronous = OFF")
                database.execute("BEGIN IMMEDIATE")
                for table in _TABLES:
                    database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
                yield cls(database)
                database.execute("COMMIT" if keep else "ROLLBACK")
        except sqlite3.Error as error:
            raise StoreError(
                f"The record of commits {path} cannot be used: {error}. Free some disk space or"
                " make it writable; if it is damaged, the operator runs `seedfsm repair`."
            ) from error

    def seen(self) -> set[str] | None:
        """The commits that refs and reflogs named at the last look; None before the first."""
        row = self._execute("SELECT tips FROM seen").fetchone()
        return set(row[0].split()) if row else None

    def see(self, tips: Collection[str]) -> None:
        self._execute("REPLACE INTO seen (rowid, tips) VALUES (1, ?)", [" ".join(tips)])

    def trusted_remotes(
        self, remotes: Mapping[str, str], trust_new: Callable[[], bool]
    ) -> dict[str, str]:
        """A remote is judged once, when it is first seen with its address."""
        rows = self._execute("SELECT name, address, trusted FROM remotes")
        known = {(name, address): trusted for name, address, trusted in rows}
        keys = {name: (_key(name), _key(address)) for name, address in remotes.items()}
        for key in set(keys.values()) - known.keys():
            known[key] = trust_new()
            self._execute("INSERT INTO remotes VALUES (?, ?, ?)", [*key, known[key]])
        return {name: address for name, address in remotes.items() if known[keys[name]]}

    def unapproved(self, path: str) -> list[Unapproved]:
        asked = "SELECT made_in, result, marks FROM unapproved WHERE path = ?"
        rows = self._execute(asked, [_key(path)])
        return [Unapproved(commit, result, set(marks.split())) for commit, result, marks in rows]

    def blamed_paths(self) -> list[str]:
        """The files to which some commit makes an unapproved edit."""
        rows = self._execute("SELECT DISTINCT path FROM unapproved WHERE made_in != ''")
        return [path.decode(errors="surrogateescape") for (path,) in rows]

    def blame(self, path: str, edit: Unapproved) -> None:
        row = _key(path), edit.commit, edit.result, " ".join(edit.marks)
        self._execute("REPLACE INTO unapproved VALUES (?, ?, ?, ?)", row)

    def clear(self, path: str, edit: Unapproved) -> None:
        asked = "DELETE FROM unapproved WHERE path = ? AND made_in = ? AND result = ?"
        self._execute(asked, [_key(path), edit.commit, edit.result])

    def pending(self, path: str) -> list[Pending]:
        asked = "SELECT head, old, new FROM pending WHERE path = ? ORDER BY rowid DESC LIMIT ?"
        return [Pending(*row) for row in self._execute(asked, [_key(path), _PENDING])]

    def pending_paths(self) -> list[str]:
        rows = self._execute("SELECT DISTINCT path FROM pending")
        return [path.decode(errors="surrogateescape") for (path,) in rows]

    def await_commit(self, path: str, edit: Pending) -> None:
        if edit not in self.pending(path):
            self._execute("INSERT INTO pending VALUES (?, ?, ?, ?)", [_key(path), *edit])

    def stop_awaiting(self, path: str, new: Version) -> None:
        self._execute("DELETE FROM pending WHERE path = ? AND new = ?", [_key(path), new])


def is_sound(path: Path) -> bool:
    try:
        with contextlib.closing(_connect(path)) as database:
            return bool(database.execute("PRAGMA quick_check").fetchone() == ("ok",))
    except sqlite3.OperationalError:  # it is busy or cannot be opened, which is no damage
        return True
    except sqlite3.DatabaseError:
        return False


def _key(name: str) -> bytes:
    """A file's name need not be UTF-8, which SQLite's text must be."""
    return name.encode(errors="surrogateescape")


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=_WAIT, isolation_level=None)
