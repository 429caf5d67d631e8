"""An SQLite file: making it, connecting to it, and saying what is wrong with it."""

import errno
import os
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from seedfsm.errors import StoreError

WAIT = 20.0  # seconds: well inside a hook's time-out, so that the refusal is ours and says why
# Closing also checkpoints, but if the disk is full it leaves half a file and reports nothing.
CHECKPOINT = "PRAGMA wal_checkpoint(TRUNCATE);"
_FORBIDDEN = (errno.EACCES, errno.EPERM, errno.EROFS)
_REPAIRS = frozendict(
    SQLITE_BUSY="Another process holds it; try again, or end that process.",
    SQLITE_FULL="Free some disk space.",
    SQLITE_IOERR="Check the disk and its free space.",
    SQLITE_READONLY="Make its directory and files writable.",
    SQLITE_CANTOPEN="Make its directory and files writable, and check the disk's free space.",
    SQLITE_PROTOCOL="Other processes kept it too busy; try again.",
)
_FILES: weakref.WeakSet[SQLiteFile] = weakref.WeakSet()


class SQLiteFile:
    repair: str  # what to do when the file is missing or damaged

    def __init__(self, path: str | os.PathLike[str], wait: float = WAIT) -> None:
        self.path = Path(path).absolute()
        self._wait = wait
        self._idle: list[sqlite3.Connection] = []
        self._inode: int | None = None
        weakref.finalize(self, _close_all, self._idle)
        _FILES.add(self)

    def make(self, schema: str) -> None:
        """Make the file, whole or not at all, unless it exists."""
        if self.path.exists():
            return
        draft = self.path.with_name(f"{self.path.name}.{os.urandom(4).hex()}")
        script = f"PRAGMA journal_mode = WAL; BEGIN; {schema} COMMIT; {CHECKPOINT}"
        with self.explained():
            try:
                draft.touch(0o600)
                with closing(sqlite3.connect(draft)) as connection:
                    connection.executescript(script)
                os.link(draft, self.path)  # unlike a rename, this never replaces a rival's
            except FileExistsError:
                pass
            finally:
                draft.unlink(missing_ok=True)

    def close(self) -> None:
        _close_all(self._idle)

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        """A connection that no other thread is using, to the file that is at the path now."""
        with self.explained():
            inode = self.path.stat().st_ino
            if inode != self._inode:
                self.close()
                self._inode = inode
            try:
                connection, is_new = self._idle.pop(), False
            except IndexError:
                connection, is_new = self.open(), True
        try:
            if is_new:
                self.prepare(connection)
            yield connection
        except BaseException as error:
            connection.close()  # which rolls back
            if isinstance(error, sqlite3.Error):
                raise self.explanation(error) from error
            raise
        self._idle.append(connection)

    def open(self) -> sqlite3.Connection:
        uri = f"{self.path.as_uri()}?mode=rw"
        return sqlite3.connect(
            uri, timeout=self._wait, uri=True, isolation_level=None, check_same_thread=False
        )

    def prepare(self, connection: sqlite3.Connection) -> None:
        connection.execute("PRAGMA synchronous = NORMAL")

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self.explanation(error) from error

    def explanation(self, error: Exception) -> StoreError:
        repair = _REPAIRS.get(_code(error), self.repair)
        return StoreError(f"The store {self.path} cannot be used: {error}. {repair}")


def is_damage(error: sqlite3.Error) -> bool:
    return _code(error) not in _REPAIRS


def _code(error: Exception) -> str:
    if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
        return "SQLITE_READONLY" if error.errno in _FORBIDDEN else "SQLITE_IOERR"
    return "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])


def _close_all(connections: list[sqlite3.Connection]) -> None:
    with suppress(IndexError):  # another thread may take the last one
        while True:
            connections.pop().close()


def _close_files() -> None:
    for file in list(_FILES):
        file.close()


# A child would believe that it holds its parent's locks on the file, which can corrupt it.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_files)
