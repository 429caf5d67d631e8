"""Conversations in a database that processes share.

An update takes the conversation's lock, reads its row, calls `change`, and then writes and unlocks.
No transaction is open while `change` runs, so a slow fact holds up no other conversation, and
nothing ever has to be tried twice. The locks belong to the process, and lapse when it dies.

Each conversation has three locks. The *turn* is held during an update, and the *claim* while work
runs. A process that finds the turn taken waits holding *next*, which stops the holder of the turn
from taking it again and again while the other starves.
"""

import functools
import hashlib
import time
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, NamedTuple, Protocol

from seedfsm.errors import StoreError
from seedfsm.store.keyed.base import Conversations, spliced
from seedfsm.store.protocol import Change, Ledger, NewerFormat

FORMAT = 1
_PAGE = 1000
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.0005, 0.02  # seconds between tries for a lock

# Both databases take these as they are. `binary` is the name of their type for bytes.
TABLES = f"""
CREATE TABLE seedfsm_format (version integer NOT NULL);
INSERT INTO seedfsm_format VALUES ({FORMAT});
CREATE TABLE seedfsm_conversations (
    key {{binary}} PRIMARY KEY,
    length bigint NOT NULL,
    digest text NOT NULL,
    waits_until double precision,
    snapshot text NOT NULL
);
CREATE INDEX seedfsm_waiting ON seedfsm_conversations (waits_until) WHERE waits_until IS NOT NULL;
CREATE TABLE seedfsm_journal (
    key {{binary}} NOT NULL,
    seq bigint NOT NULL,
    entry text NOT NULL,
    common_at integer,
    common_digest text,
    PRIMARY KEY (key, seq)
);
CREATE TABLE seedfsm_common (digest text PRIMARY KEY, common text NOT NULL);
"""
READ = "SELECT snapshot, length, digest FROM seedfsm_conversations WHERE key = $1"
WAITING = "SELECT key, snapshot FROM seedfsm_conversations WHERE waits_until >= $1"
_KEYS = f"SELECT key FROM seedfsm_conversations WHERE key > $1 ORDER BY key LIMIT {_PAGE}"
_ENTRIES = f"""
SELECT seq, entry, common_at, coalesce(common, '')
FROM seedfsm_journal LEFT JOIN seedfsm_common ON digest = common_digest
WHERE key = $1 AND seq > $2 ORDER BY seq LIMIT {_PAGE}
"""
_HAS_COMMON = "SELECT 1 FROM seedfsm_common WHERE digest = $1"
_ADD_COMMON = "INSERT INTO seedfsm_common VALUES ($1, $2) ON CONFLICT DO NOTHING"


class Locks(NamedTuple):
    turn: int
    next: int
    claim: int

    @classmethod
    def of(cls, key: bytes) -> Locks:
        first = int.from_bytes(hashlib.blake2b(key, digest_size=7).digest()) << 2
        return cls(first, first + 1, first + 2)


class Revision(NamedTuple):
    """What an update writes. `snapshot` is None if it, and so `waits_until`, is as it was."""

    key: bytes
    length: int
    digest: str
    waits_until: float | None
    snapshot: str | None
    first_seq: int
    common: str | None  # the digest of the text that was cut out of some entries
    entries: Sequence[tuple[str, int | None]]


class Link(Protocol):
    """One thread's use of the database. Closing it releases the locks that it still holds."""

    def rows(self, query: str, *values: object) -> list[tuple[Any, ...]]: ...

    def try_lock(self, lock: int) -> bool: ...

    def unlock(self, lock: int) -> None: ...

    def enter(self, key: bytes, locks: Locks, patience: float) -> Ledger | None:
        """Take the turn and read the ledger. None if another process has the turn or is next.

        It may first wait up to `patience` seconds, if that holds up no other thread.
        """

    def leave(self, revision: Revision, turn: int) -> None:
        """Write, and then give up the turn."""

    def erase(self, key: bytes) -> None: ...

    def close(self) -> None: ...


class DatabaseConversations(Conversations):
    @abstractmethod
    def _link(self) -> Link: ...

    def _read(self, key: bytes) -> Ledger:
        return ledger_in(self._rows(READ, key))

    def _update(self, key: bytes, change: Change) -> None:
        locks, deadline = Locks.of(key), time.monotonic() + self.wait
        with closing(self._link()) as link:
            before = link.enter(key, locks, self.wait) or self._poll(link, key, locks, deadline)
            after, entries = change(before)
            if after == before and not entries:
                return
            snapshot = None if before.snapshot == after.snapshot != "" else after.snapshot
            until = None if snapshot is None else self._contents.waits_until(snapshot)
            cut = list(map(self._contents.cut, entries))
            common = self._keep_common(link) if any(at is not None for _, at in cut) else None
            head = key, after.length, after.digest, until, snapshot
            link.leave(Revision(*head, before.length + 1, common, cut), locks.turn)

    def _keep_common(self, link: Link) -> str:
        if not link.rows(_HAS_COMMON, self._common_digest):
            link.rows(_ADD_COMMON, self._common_digest, self._contents.common)
        return self._common_digest

    @functools.cached_property
    def _common_digest(self) -> str:
        return hashlib.sha256(self._contents.common.encode()).hexdigest()[:32]

    def _delete(self, key: bytes) -> None:
        with closing(self._link()) as link:
            self._poll(link, key, Locks.of(key), time.monotonic() + self.wait)
            with self._without_work(key):
                link.erase(key)

    def _poll(self, link: Link, key: bytes, locks: Locks, deadline: float) -> Ledger:
        """Wait for the turn without tying up a connection, and read the ledger."""
        for lock in (locks.next, locks.turn):
            began = time.monotonic()
            while not link.try_lock(lock):
                if (now := time.monotonic()) > deadline:
                    raise self._busy(key)
                time.sleep(min(_SHORTEST_PAUSE + (now - began) / 8, _LONGEST_PAUSE))
        link.unlock(locks.next)
        return ledger_in(link.rows(READ, key))

    @contextmanager
    def _claim_among_processes(self, key: bytes) -> Iterator[bool]:
        with closing(self._link()) as link:
            yield link.try_lock(Locks.of(key).claim)

    def _entries(self, key: bytes, after: int) -> Iterator[str]:
        while page := self._rows(_ENTRIES, key, after):
            after = page[-1][0]
            yield from (spliced(*row[1:]) for row in page)

    def _keys(self) -> Iterator[bytes]:
        last = b""
        while page := self._rows(_KEYS, last):
            [last] = page[-1]
            yield from (key for [key] in page)

    def _waiting(self, now: float) -> Iterator[tuple[bytes, str]]:
        return iter(self._rows(WAITING, float(now)))

    def _rows(self, query: str, *values: object) -> list[tuple[Any, ...]]:
        with closing(self._link()) as link:
            return link.rows(query, *values)


def ledger_in(rows: list[tuple[Any, ...]]) -> Ledger:
    return Ledger(*rows[0]) if rows else Ledger()


def require_format(name: str, versions: list[tuple[Any, ...]] | None) -> None:
    """`versions` are the rows of `seedfsm_format`, or None if there is no such table."""
    match versions:
        case None:
            raise StoreError(
                f"The store {name} has no seedfsm tables. Check its URL, or restore it."
            )
        case [(int() as version,)] if version > FORMAT:
            raise NewerFormat(
                f"The store {name} has format {version}, and this seedfsm reads {FORMAT}."
                " Upgrade seedfsm; the store was not touched."
            )
    if versions != [(FORMAT,)]:
        raise StoreError(f"The store {name} has lost its format version. Restore it from a backup.")
