"""A store that processes share: one SQLite file."""

import os
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from seedfsm.errors import StoreError
from seedfsm.store.protocol import Change, Ledger

FORMAT = 1
WAIT = 20.0  # seconds: well inside a hook's time-out, so that the refusal is ours and says why
_PAGE = 1000

# The snapshot has a table of its own, so that an entry that moves nothing does not rewrite it.
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE snapshot (json TEXT NOT NULL);
CREATE TABLE head (length INTEGER NOT NULL, digest TEXT NOT NULL);
CREATE TABLE journal (seq INTEGER PRIMARY KEY, json TEXT NOT NULL);
INSERT INTO snapshot VALUES ('');
INSERT INTO head VALUES (0, '');
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_REPAIRS = {
    "SQLITE_BUSY": "Another process holds it; try again, or end that process.",
    "SQLITE_FULL": "Free some disk space.",
    "SQLITE_IOERR": "Check the disk and its free space.",
    "SQLITE_READONLY": "Make its directory and files writable.",
}
_REBUILD = "The operator rebuilds it with `seedfsm repair`, which keeps the vault."


class SQLiteStore:
    """Opens a store that exists. A missing one is an error, never a fresh start; see `create`."""

    def __init__(self, path: str | os.PathLike[str], wait: float = WAIT) -> None:
        self.path = Path(path).absolute()
        self._wait = wait
        self._idle: list[sqlite3.Connection] = []
        self._inode: int | None = None
        weakref.finalize(self, _close_all, self._idle)

    @classmethod
    def create(cls, path: str | os.PathLike[str]) -> "SQLiteStore":
        """Open a store, making it first if there is none."""
        store = cls(path)
        if not store.path.exists():
            draft = store.path.with_name(f"{store.path.name}.{os.urandom(4).hex()}")
            with store._explained():
                try:
                    draft.touch(0o600)
                    with closing(sqlite3.connect(draft)) as connection:
                        connection.executescript(_SCHEMA)
                    os.link(draft, store.path)  # unlike a rename, this never replaces a rival's
                except FileExistsError:
                    pass
                finally:
                    draft.unlink(missing_ok=True)
        return store

    def read(self) -> Ledger:
        with self._connection() as connection:
            return self._ledger(connection)

    def update(self, change: Change) -> None:
        with self._connection() as connection:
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
            with self._connection() as connection:
                page = connection.execute(query, [after]).fetchall()
            if not page:
                return
            after = page[-1][0]
            yield from (entry for _, entry in page)

    @contextmanager
    def claim(self) -> Iterator[bool]:
        import fcntl  # absent on Windows, where specs can still be verified and drawn

        with self._explained():
            file = self.path.with_suffix(".work").open("a")
        with file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                claimed = True
            except BlockingIOError:
                claimed = False
            yield claimed

    def close(self) -> None:
        _close_all(self._idle)

    def _ledger(self, connection: sqlite3.Connection) -> Ledger:
        [version] = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise StoreError(
                f"The store {self.path} has format {version}, and this seedfsm reads {FORMAT}."
                " Upgrade seedfsm; the store was not touched."
            )
        match connection.execute("SELECT json, length, digest FROM snapshot, head").fetchall():
            case [(str() as snapshot, int() as length, str() as digest)]:
                return Ledger(snapshot, length, digest)
        raise StoreError(f"The store {self.path} has lost its snapshot. {_REBUILD}")

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """A connection that no other thread is using, to the file that is at the path now."""
        with self._explained():
            inode = self.path.stat().st_ino
            if inode != self._inode:
                self.close()
                self._inode = inode
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._connect()
        try:
            with self._explained((sqlite3.Error,)):
                yield connection
        except BaseException:
            connection.close()  # which rolls back
            raise
        self._idle.append(connection)

    def _connect(self) -> sqlite3.Connection:
        uri = f"{self.path.as_uri()}?mode=rw"
        connection = sqlite3.connect(
            uri, self._wait, uri=True, isolation_level=None, check_same_thread=False
        )
        connection.execute("PRAGMA synchronous = NORMAL")
        return connection

    @contextmanager
    def _explained(
        self, kinds: tuple[type[Exception], ...] = (sqlite3.Error, OSError)
    ) -> Iterator[None]:
        try:
            yield
        except kinds as error:
            code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
            if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
                code = "SQLITE_READONLY" if isinstance(error, PermissionError) else "SQLITE_IOERR"
            repair = _REPAIRS.get(code, _REBUILD)
            raise StoreError(f"The store {self.path} cannot be used: {error}. {repair}") from error


def _close_all(connections: list[sqlite3.Connection]) -> None:
    while connections:
        connections.pop().close()
