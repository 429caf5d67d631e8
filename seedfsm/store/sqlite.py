"""One conversation or project in an SQLite file, which processes can share."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
lazy import fcntl  # absent on Windows, where specs can still be verified and drawn

from attrs import frozen

from seedfsm.errors import StoreError
from seedfsm.store.protocol import Change, Ledger, NewerFormat
from seedfsm.store.sqlite_file import CHECKPOINT, SQLiteFile, is_damage

FORMAT = 1
_PAGE = 1000

# The snapshot has a table of its own, so that an entry that moves nothing does not rewrite it.
_SCHEMA = f"""
CREATE TABLE snapshot (json TEXT NOT NULL);
CREATE TABLE head (length INTEGER NOT NULL, digest TEXT NOT NULL);
CREATE TABLE journal (seq INTEGER PRIMARY KEY, json TEXT NOT NULL);
INSERT INTO snapshot VALUES ('');
INSERT INTO head VALUES (0, '');
PRAGMA user_version = {FORMAT};
"""


@frozen
class Remains:
    """What can still be read of a store. `damage` is empty if SQLite finds nothing wrong."""

    damage: str
    snapshot: str = ""
    head: tuple[int, str] | None = None  # the length and last digest of the journal
    entries: tuple[str, ...] = ()


class SQLiteStore(SQLiteFile):
    """Opens a store that exists. A missing one is an error, never a fresh start; see `create`."""

    repair = "The operator rebuilds it with `seedfsm repair`, which keeps the vault."

    @classmethod
    def create(cls, path: str | os.PathLike[str]) -> SQLiteStore:
        """Open a store, making it first if there is none."""
        store = cls(path)
        store.make(_SCHEMA)
        return store

    def read(self) -> Ledger:
        with self.connection() as connection:
            return self._ledger(connection)

    def update(self, change: Change) -> None:
        with self.connection() as connection:
            connection.execute("BEGIN IMMEDIATE")
            before = self._ledger(connection)
            after, entries = change(before)
            if after.snapshot != before.snapshot:
                connection.execute("UPDATE snapshot SET json = ?", [after.snapshot])
            connection.execute(
                "UPDATE head SET length = ?, digest = ?", [after.length, after.digest]
            )
            rows = enumerate(entries, before.length + 1)
            connection.executemany("INSERT INTO journal VALUES (?, ?)", rows)
            connection.execute("COMMIT")

    def entries(self, after: int = 0) -> Iterator[str]:
        query = f"SELECT seq, json FROM journal WHERE seq > ? ORDER BY seq LIMIT {_PAGE}"
        while True:
            with self.connection() as connection:
                self._ledger(connection)
                page = connection.execute(query, [after]).fetchall()
            if not page:
                return
            after = page[-1][0]
            yield from (entry for _, entry in page)

    @contextmanager
    def claim(self) -> Iterator[bool]:
        with self.explained():
            file = self.path.with_suffix(".work").open("a")
        with file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                claimed = True
            except BlockingIOError:
                claimed = False
            yield claimed

    def move(self, path: Path) -> None:
        """Give a store that nobody else has open another name."""
        with self.connection() as connection:
            connection.executescript(CHECKPOINT)
        self.close()
        self.path = self.path.rename(path)

    def salvage(self) -> Remains:
        """Read all that can be read. A fault that is not damage, such as a full disk, raises."""
        if not self.path.exists():
            return Remains("it is missing")
        faults: list[str] = []

        def rows(query: str) -> Iterator[tuple[object, ...]]:
            try:
                yield from connection.execute(query)
            except sqlite3.DatabaseError as error:
                if not is_damage(error):
                    raise
                faults.append(str(error))

        with self.explained(), closing(self.open()) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            connection.execute("BEGIN")
            faults += [str(found) for [found] in rows("PRAGMA quick_check(1)") if found != "ok"]
            list(rows("PRAGMA writable_schema = ON"))  # or SQLite will not read a truncated file
            for [version] in rows("PRAGMA user_version"):
                self._require_format(version)
            snapshots = [text for [text] in rows("SELECT json FROM snapshot")]
            heads = list(rows("SELECT length, digest FROM head"))
            entries = tuple(str(text) for [text] in rows("SELECT json FROM journal ORDER BY seq"))
        snapshot, head = "", None
        match snapshots:
            case [str() as snapshot]:
                pass
        match heads:
            case [(int() as length, str() as digest)]:
                head = length, digest
        return Remains(next(iter(faults), ""), snapshot, head, entries)

    def _require_format(self, version: object) -> None:
        if isinstance(version, int) and version > FORMAT:
            raise NewerFormat(
                f"The store {self.path} has format {version}, and this seedfsm reads {FORMAT}."
                " Upgrade seedfsm; the store was not touched."
            )

    def _ledger(self, connection: sqlite3.Connection) -> Ledger:
        self._require_format(*connection.execute("PRAGMA user_version").fetchone())
        match connection.execute("SELECT json, length, digest FROM snapshot, head").fetchall():
            case [(str() as snapshot, int() as length, str() as digest)]:
                return Ledger(snapshot, length, digest)
        raise StoreError(f"The store {self.path} has lost its snapshot. {self.repair}")
