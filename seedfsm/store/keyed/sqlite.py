"""Conversations in one SQLite file, for the processes of one machine."""

import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from seedfsm.errors import StoreError
from seedfsm.store.keyed import file_locks
from seedfsm.store.keyed.base import Contents
from seedfsm.store.keyed.database import (
    READ,
    TABLES,
    DatabaseConversations,
    Locks,
    Revision,
    ledger_in,
    require_format,
)
from seedfsm.store.protocol import Ledger
from seedfsm.store.sqlite_file import SQLiteFile

_TABLES = TABLES.format(binary="blob")
_WRITE_ALL = "INSERT OR REPLACE INTO seedfsm_conversations VALUES (?, ?, ?, ?, ?)"
_WRITE_HEAD = "UPDATE seedfsm_conversations SET length = ?2, digest = ?3 WHERE key = ?1"
_DATABASES: weakref.WeakSet[_Database] = weakref.WeakSet()
_forking = threading.Lock()
_paused: list[_Database] = []


class SQLiteConversations(DatabaseConversations):
    def __init__(self, path: str, contents: Contents, *, create: bool = True) -> None:
        super().__init__(contents)
        self._database = _Database(Path(path).resolve(), create)

    def close(self) -> None:
        with self._database.using:
            self._database.close()

    def _link(self) -> _SQLiteLink:
        return _SQLiteLink(self._database)


class _Database(SQLiteFile):
    """The threads share one connection, since SQLite has one writer and statements are short."""

    repair = "Check its path, or restore it from a backup."

    def __init__(self, path: Path, create: bool) -> None:
        super().__init__(path)
        self.using = threading.Lock()
        self._may_create = create
        with _forking:
            _DATABASES.add(self)

    @contextmanager
    def use(self) -> Iterator[sqlite3.Connection]:
        with self.using:
            if self._may_create:
                self.make(_TABLES)
            with self.connection() as connection:
                yield connection

    def prepare(self, connection: sqlite3.Connection) -> None:
        if self._may_create and "seedfsm_format" not in (tables := self._tables(connection)):
            if not tables:  # an application's own database keeps its journal mode
                with suppress(sqlite3.OperationalError):  # a rival is changing it too
                    connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("BEGIN IMMEDIATE")
            if "seedfsm_format" not in self._tables(connection):
                for statement in _TABLES.split(";"):
                    connection.execute(statement)
            connection.execute("COMMIT")
        versions = None
        if "seedfsm_format" in self._tables(connection):
            versions = connection.execute("SELECT version FROM seedfsm_format").fetchall()
        require_format(str(self.path), versions)
        if connection.execute("PRAGMA journal_mode").fetchall() == [("wal",)]:
            super().prepare(connection)
        self._may_create = False  # if it vanishes from now on, a new one would reset every budget

    def _tables(self, connection: sqlite3.Connection) -> set[str]:
        tables = {name for [name] in connection.execute("SELECT name FROM sqlite_schema")}
        if tables >= {"snapshot", "head", "journal"}:
            raise StoreError(
                f"The store {self.path} holds a single conversation."
                " Open it with SQLiteStore, or choose another file."
            )
        return tables


class _SQLiteLink:
    def __init__(self, database: _Database) -> None:
        self._database = database
        self._lock_file = f"{database.path}-locks"
        self._held: set[int] = set()

    def rows(self, query: str, *values: object) -> list[tuple[Any, ...]]:
        with self._database.use() as connection:
            return connection.execute(query.replace("$", "?"), values).fetchall()

    def try_lock(self, lock: int) -> bool:
        try:
            taken = file_locks.try_lock(self._lock_file, lock)
        except OSError as error:
            raise self._database.explanation(error) from error
        if taken:
            self._held.add(lock)
        return taken

    def unlock(self, lock: int) -> None:
        self._held.remove(lock)
        file_locks.unlock(self._lock_file, lock)

    def enter(self, key: bytes, locks: Locks, patience: float) -> Ledger | None:
        if not self.try_lock(locks.next):
            return None
        entered = self.try_lock(locks.turn)
        self.unlock(locks.next)
        return ledger_in(self.rows(READ, key)) if entered else None

    def leave(self, revision: Revision, turn: int) -> None:
        rows = [
            (revision.key, seq, rest, at, None if at is None else revision.common)
            for seq, (rest, at) in enumerate(revision.entries, revision.first_seq)
        ]
        with self._database.use() as connection:
            connection.execute("BEGIN IMMEDIATE")
            if revision.snapshot is None:
                connection.execute(_WRITE_HEAD, revision[:3])
            else:
                connection.execute(_WRITE_ALL, revision[:5])
            connection.executemany("INSERT INTO seedfsm_journal VALUES (?, ?, ?, ?, ?)", rows)
            connection.execute("COMMIT")
        self.unlock(turn)

    def erase(self, key: bytes) -> None:
        with self._database.use() as connection:
            connection.execute("BEGIN IMMEDIATE")
            connection.execute("DELETE FROM seedfsm_journal WHERE key = ?", [key])
            connection.execute("DELETE FROM seedfsm_conversations WHERE key = ?", [key])
            connection.execute("COMMIT")

    def close(self) -> None:
        for lock in list(self._held):
            self.unlock(lock)


def _pause() -> None:
    """Wait for the statements under way, so that no open connection crosses a fork."""
    _forking.acquire()
    for database in list(_DATABASES):
        database.using.acquire()
        _paused.append(database)
        database.close()


def _resume() -> None:
    while _paused:
        _paused.pop().using.release()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_pause, after_in_parent=_resume, after_in_child=_resume)
