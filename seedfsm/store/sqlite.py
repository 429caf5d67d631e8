"""A store that processes share: one SQLite file."""

import errno
import os
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from attrs import frozen

from seedfsm.errors import StoreError
from seedfsm.store.protocol import Change, Ledger, NewerFormat

FORMAT = 1
WAIT = 20.0  # seconds: well inside a hook's time-out, so that the refusal is ours and says why
_PAGE = 1000
_FORBIDDEN = (errno.EACCES, errno.EPERM, errno.EROFS)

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
# Closing does this too, but in silence leaves half a file if the disk is full.
_CHECKPOINT = "PRAGMA wal_checkpoint(TRUNCATE);"
_REPAIRS = {
    "SQLITE_BUSY": "Another process holds it; try again, or end that process.",
    "SQLITE_FULL": "Free some disk space.",
    "SQLITE_IOERR": "Check the disk and its free space.",
    "SQLITE_READONLY": "Make its directory and files writable.",
    "SQLITE_CANTOPEN": "Make its directory and files writable, and check the disk's free space.",
    "SQLITE_PROTOCOL": "Other processes kept it too busy; try again.",
}
_REBUILD = "The operator rebuilds it with `seedfsm repair`, which keeps the vault."
_STORES: weakref.WeakSet[SQLiteStore] = weakref.WeakSet()


@frozen
class Remains:
    """What a store still gives up. `damage` is empty if SQLite finds nothing wrong with it."""

    damage: str
    snapshot: str = ""
    head: tuple[int, str] | None = None  # the length and last digest of the journal
    entries: tuple[str, ...] = ()


class SQLiteStore:
    """Opens a store that exists. A missing one is an error, never a fresh start; see `create`."""

    def __init__(self, path: str | os.PathLike[str], wait: float = WAIT) -> None:
        self.path = Path(path).absolute()
        self._wait = wait
        self._idle: list[sqlite3.Connection] = []
        self._inode: int | None = None
        weakref.finalize(self, _close_all, self._idle)
        _STORES.add(self)

    @classmethod
    def create(cls, path: str | os.PathLike[str]) -> SQLiteStore:
        """Open a store, making it first if there is none."""
        store = cls(path)
        if not store.path.exists():
            draft = store.path.with_name(f"{store.path.name}.{os.urandom(4).hex()}")
            with store._explained():
                try:
                    draft.touch(0o600)
                    with closing(sqlite3.connect(draft)) as connection:
                        connection.executescript(_SCHEMA + _CHECKPOINT)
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
                self._ledger(connection)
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

    def move(self, path: Path) -> None:
        """Give a store that nobody else has open another name."""
        with self._connection() as connection:
            connection.executescript(_CHECKPOINT)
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
                if _code(error) in _REPAIRS:
                    raise
                faults.append(str(error))

        with self._explained(), closing(self._open()) as connection:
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
                connection = self._open()
                connection.execute("PRAGMA synchronous = NORMAL")
        try:
            with self._explained((sqlite3.Error,)):
                yield connection
        except BaseException:
            connection.close()  # which rolls back
            raise
        self._idle.append(connection)

    def _open(self) -> sqlite3.Connection:
        uri = f"{self.path.as_uri()}?mode=rw"
        return sqlite3.connect(
            uri, timeout=self._wait, uri=True, isolation_level=None, check_same_thread=False
        )

    @contextmanager
    def _explained(
        self, kinds: tuple[type[Exception], ...] = (sqlite3.Error, OSError)
    ) -> Iterator[None]:
        try:
            yield
        except kinds as error:
            repair = _REPAIRS.get(_code(error), _REBUILD)
            raise StoreError(f"The store {self.path} cannot be used: {error}. {repair}") from error


def _code(error: Exception) -> str:
    if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
        return "SQLITE_READONLY" if error.errno in _FORBIDDEN else "SQLITE_IOERR"
    return "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])


def _close_all(connections: list[sqlite3.Connection]) -> None:
    with suppress(IndexError):  # another thread may take the last one
        while True:
            connections.pop().close()


def _close_stores() -> None:
    for store in list(_STORES):
        store.close()


# A child would believe that it holds its parent's locks on the file, which can corrupt it.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_stores)
