"""A small pool of PostgreSQL connections that threads share.

A conversation's lock stays with the connection that took it while the embedder's facts, effects or
work run. `psycopg_pool` lends a connection to one thread at a time, so a few slow conversations
would drain it and stop all the others. Here any number of threads can hold locks on one connection,
and wait for each other only for the length of a statement.
"""

import os
import re
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict

from seedfsm.errors import InputError

SIZE = 4
PATIENCE = 25.0  # seconds for the reply to a statement
# A URL can override these. They turn a server that has vanished, or is a replica, into an error.
_DEFAULTS = frozendict(
    fallback_application_name="seedfsm",
    target_session_attrs="read-write",
    connect_timeout=5,
    keepalives_idle=10,
    keepalives_interval=5,
    keepalives_count=3,
    tcp_user_timeout=25_000,
)
# With a stray @, / or ?, libpq would take part of the password for a host or port, and quote it.
_UNAMBIGUOUS = re.compile(r"\w+://([^@/?]*@)?[^@]*")


class SharedConnection(psycopg.Connection[tuple[Any, ...]]):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._using = threading.Lock()
        # A cursor that runs the same query again keeps its converters, which is much quicker.
        self._cursors: dict[str, psycopg.Cursor[tuple[Any, ...]]] = defaultdict(self.cursor)

    def rows(self, query: str, values: tuple[object, ...]) -> list[tuple[Any, ...]]:
        with self._using:
            cursor = self._cursors[query].execute(query, values, prepare=True)
            return cursor.fetchall() if cursor.rownumber is not None else []

    def close_when_idle(self) -> None:
        with self._using:
            self.close()

    def wait[T](self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        """Give up on a frozen server. Keepalives miss it, because its kernel still answers."""
        began = time.monotonic()
        try:
            return super().wait(gen, interval, PATIENCE if timeout is None else timeout)
        except psycopg.Error:
            if time.monotonic() - began < PATIENCE:
                raise
        self.pgconn.finish()
        raise psycopg.OperationalError(f"the server did not answer for {PATIENCE:g} seconds")


class Seat:
    """A place for a connection, which is opened when first needed and again when it has broken."""

    def __init__(self, parameters: dict[str, Any]) -> None:
        self.users = 0
        self.is_reserved = False
        self._parameters = parameters
        self._opening = threading.Lock()
        self._connection: SharedConnection | None = None

    def connection(self, prepare: Callable[[SharedConnection], None]) -> SharedConnection:
        with self._opening:
            if self._connection is None or self._connection.closed:
                self.close()
                self._connection = SharedConnection.connect(
                    **self._parameters, autocommit=True, cursor_factory=psycopg.RawCursor
                )
                try:
                    prepare(self._connection)
                except BaseException:
                    self.close()
                    raise
            return self._connection

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close_when_idle()

    def disown(self) -> None:
        """Close a forked child's copy of the socket, without ending the parent's session."""
        if self._connection is not None and not self._connection.closed:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._connection.fileno(), inheritable=False)
            self._connection.close()


class Pool:
    def __init__(self, url: str) -> None:
        given = _parse(url)
        self._parameters = {**_DEFAULTS, **given, "client_encoding": "utf8"}
        place = ":".join(str(given[part]) for part in ("host", "port") if part in given)
        self.name = f"postgresql://{place}/{given.get('dbname', '')}"
        self._choosing = threading.Lock()
        self._seats = self._new_seats()
        weakref.finalize(self, _close_idle, self._seats)

    def borrow(self) -> Seat:
        with self._choosing:
            seat = min(self._seats, key=lambda seat: (seat.is_reserved, seat.users))
            seat.users += 1
        return seat

    @contextmanager
    def reserved(self, seat: Seat) -> Iterator[bool]:
        """Keep other threads off a seat, so that its only user can wait inside the server.

        False if it has other users, or is the last that they could borrow.
        """
        with self._choosing:
            others_remain = sum(each.is_reserved for each in self._seats) < SIZE - 1
            seat.is_reserved = seat.users == 1 and others_remain
        try:
            yield seat.is_reserved
        finally:
            seat.is_reserved = False

    def give_back(self, seat: Seat) -> None:
        with self._choosing:
            seat.users -= 1
            if not seat.users and seat not in self._seats:
                seat.close()

    def close(self) -> None:
        """A connection that is in use is closed when its last user gives it back."""
        with self._choosing:
            _close_idle(self._seats)
            self._seats[:] = self._new_seats()

    def disown(self) -> None:
        """In a forked child. If it kept the sockets open, the locks would outlive the parent."""
        self._choosing = threading.Lock()
        for seat in self._seats:
            seat.disown()
        self._seats[:] = self._new_seats()

    def _new_seats(self) -> list[Seat]:
        return [Seat(self._parameters) for _ in range(SIZE)]


def _close_idle(seats: list[Seat]) -> None:
    for seat in seats:
        if not seat.users:
            seat.close()


def _parse(url: str) -> dict[str, Any]:
    if _UNAMBIGUOUS.fullmatch(url):
        with suppress(psycopg.Error, UnicodeError):  # their messages quote the URL
            return conninfo_to_dict(url)
    raise InputError(
        "the PostgreSQL URL is malformed or has an unknown parameter. Write"
        " postgresql://user:password@host:port/database, with any of @ / ? % or a space inside a"
        " part as %40 %2F %3F %25 %20"
    )
