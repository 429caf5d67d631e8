"""Conversations in PostgreSQL, for the processes of many machines.

The locks are advisory locks of a database session. An update is two round trips, `seedfsm_enter`
and `seedfsm_leave`. Both go over the connection that holds the lock, so a worker that has lost its
lock can no longer write.
"""

from contextlib import suppress
from typing import Any

import psycopg
from psycopg.types.array import ListBinaryDumper

from seedfsm.errors import StoreError
from seedfsm.store.keyed.base import Contents
from seedfsm.store.keyed.database import (
    TABLES,
    DatabaseConversations,
    Locks,
    Revision,
    require_format,
)
from seedfsm.store.keyed.pool import PATIENCE, Pool, SharedConnection
from seedfsm.store.protocol import Ledger

# Advisory locks span the database. The table's number keeps apart the stores of two schemas.
_SALTED = "({} # ('seedfsm_conversations'::regclass::oid::bigint << 2))"
_FUNCTIONS = f"""
CREATE OR REPLACE FUNCTION seedfsm_enter(
    conversation bytea, turn bigint, next_turn bigint, milliseconds integer,
    OUT text, OUT bigint, OUT text
) LANGUAGE plpgsql AS $$
BEGIN
    IF milliseconds > 0 THEN
        BEGIN
            PERFORM set_config('lock_timeout', milliseconds::text, true);
            PERFORM pg_advisory_xact_lock({_SALTED.format("next_turn")});
            PERFORM pg_advisory_xact_lock({_SALTED.format("turn")});
        EXCEPTION WHEN lock_not_available THEN
            RETURN;
        END;
    END IF;
    IF pg_try_advisory_xact_lock({_SALTED.format("next_turn")}) THEN
        IF pg_try_advisory_lock({_SALTED.format("turn")}) THEN
            -- A statement of its own, so that it sees all that the last holder wrote.
            SELECT snapshot, length, digest INTO $5, $6, $7
            FROM seedfsm_conversations WHERE key = conversation;
            IF NOT FOUND THEN
                SELECT '', 0, '' INTO $5, $6, $7;
            END IF;
        END IF;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION seedfsm_leave(
    conversation bytea, new_length bigint, new_digest text, new_waits_until double precision,
    new_snapshot text, first_seq bigint, common text, entries text[], cuts integer[], turn bigint
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF new_snapshot IS NULL THEN
        UPDATE seedfsm_conversations SET length = new_length, digest = new_digest
        WHERE key = conversation;
    ELSE
        UPDATE seedfsm_conversations SET length = new_length, digest = new_digest,
            waits_until = new_waits_until, snapshot = new_snapshot
        WHERE key = conversation;
        IF NOT FOUND THEN
            INSERT INTO seedfsm_conversations
            VALUES (conversation, new_length, new_digest, new_waits_until, new_snapshot);
        END IF;
    END IF;
    FOR i IN 1..cardinality(entries) LOOP
        INSERT INTO seedfsm_journal VALUES (
            conversation, first_seq + i - 1, entries[i], cuts[i],
            CASE WHEN cuts[i] IS NOT NULL THEN common END
        );
    END LOOP;
    -- The lock passes from the session to the transaction, and so is released by the commit.
    IF pg_try_advisory_xact_lock({_SALTED.format("turn")}) THEN
        IF pg_advisory_unlock({_SALTED.format("turn")}) THEN
            RETURN;
        END IF;
    END IF;
    RAISE 'the session changed during an event; a connection pooler must be in session mode';
END $$;
"""
_TRY_LOCK = f"SELECT pg_try_advisory_lock({_SALTED.format('$1')})"
_UNLOCK = f"SELECT pg_advisory_unlock({_SALTED.format('$1')})"
_ERASE = """
WITH entries AS (DELETE FROM seedfsm_journal WHERE key = $1)
DELETE FROM seedfsm_conversations WHERE key = $1
"""
# The keepalives make the server drop the locks of a machine that vanished, within half a minute.
_SETTINGS = f"""
SET default_transaction_isolation = 'read committed';
SET enable_seqscan = off;  -- or a plan made while a table was small would scan it ever after
SET jit = off;
SET statement_timeout = '{PATIENCE - 5:g}s';
SET idle_session_timeout = 0;
SET tcp_keepalives_idle = 10;
SET tcp_keepalives_interval = 5;
SET tcp_keepalives_count = 3;
SET tcp_user_timeout = 25000;
"""
_CREATING = int.from_bytes(b"seedfsm")  # the lock that workers take to make the tables


class PostgresConversations(DatabaseConversations):
    def __init__(self, url: str, contents: Contents, *, create: bool = True) -> None:
        self._pool = Pool(url)
        self._may_create = create
        super().__init__(contents)

    def close(self) -> None:
        self._pool.close()

    def _link(self) -> _PostgresLink:
        return _PostgresLink(self)

    def _forked(self) -> None:
        super()._forked()
        self._pool.disown()

    def _prepare(self, connection: SharedConnection) -> None:
        connection.adapters.register_dumper(list, ListBinaryDumper)  # spares escaping the entries
        connection.execute(_SETTINGS)
        if self._may_create and _versions(connection) is None:
            # Taken before the transaction, which then sees the tables that a rival has made.
            connection.execute("SELECT pg_advisory_lock($1)", [_CREATING])
            if _versions(connection) is None:
                connection.execute(TABLES.format(binary="bytea") + _FUNCTIONS)
            connection.execute("SELECT pg_advisory_unlock($1)", [_CREATING])
        require_format(self._pool.name, _versions(connection))
        self._may_create = False  # if they vanish from now on, new ones would reset every budget


def _versions(connection: SharedConnection) -> list[tuple[Any, ...]] | None:
    if connection.execute("SELECT to_regclass('seedfsm_format')").fetchall() == [(None,)]:
        return None
    return connection.execute("SELECT version FROM seedfsm_format").fetchall()


class _PostgresLink:
    def __init__(self, conversations: PostgresConversations) -> None:
        self._pool, self._prepare = conversations._pool, conversations._prepare
        self._seat = self._pool.borrow()
        self._connection: SharedConnection | None = None
        self._held: set[int] = set()  # a lock counts as held from the moment it is asked for

    def rows(self, query: str, *values: object) -> list[tuple[Any, ...]]:
        try:
            if self._connection is None:
                return self._begin(query, values)
            return self._connection.rows(query, values)
        except psycopg.Error as error:
            cause = " ".join((error.diag.message_primary or str(error)).split())
            raise StoreError(f"The store {self._pool.name} cannot be used: {cause}") from error

    def _begin(self, query: str, values: tuple[object, ...]) -> list[tuple[Any, ...]]:
        """The server may have restarted since the connection was last used.

        A link's first statement only reads or locks, so it can safely be sent again.
        """
        self._connection = self._seat.connection(self._prepare)
        try:
            return self._connection.rows(query, values)
        except psycopg.OperationalError:
            if not self._connection.closed:
                raise
        self._connection = self._seat.connection(self._prepare)
        return self._connection.rows(query, values)

    def try_lock(self, lock: int) -> bool:
        self._held.add(lock)
        if self.rows(_TRY_LOCK, lock) != [(True,)]:
            self._held.remove(lock)
        return lock in self._held

    def unlock(self, lock: int) -> None:
        self.rows(_UNLOCK, lock)
        self._held.remove(lock)

    def enter(self, key: bytes, locks: Locks, patience: float) -> Ledger | None:
        if ledger := self._enter(key, locks, 0):
            return ledger
        with self._pool.reserved(self._seat) as is_ours:
            # There are two locks to wait for, and both waits must fit into one statement's time.
            return self._enter(key, locks, min(patience, PATIENCE - 10) / 2) if is_ours else None

    def _enter(self, key: bytes, locks: Locks, seconds: float) -> Ledger | None:
        query = "SELECT * FROM seedfsm_enter($1, $2, $3, $4)"
        self._held.add(locks.turn)
        [row] = self.rows(query, key, locks.turn, locks.next, int(1000 * seconds))
        if row[0] is None:
            self._held.remove(locks.turn)
            return None
        return Ledger(*row)

    def leave(self, revision: Revision, turn: int) -> None:
        query = "SELECT seedfsm_leave($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)"
        entries = [rest for rest, _ in revision.entries]
        cuts = [at for _, at in revision.entries] if revision.common else None
        self.rows(query, *revision[:-1], entries, cuts, turn)
        self._held.remove(turn)

    def erase(self, key: bytes) -> None:
        self.rows(_ERASE, key)

    def close(self) -> None:
        try:
            with suppress(StoreError):
                while self._held and self._connection:
                    self.unlock(min(self._held))
        finally:
            if self._held and self._connection:
                self._connection.close_when_idle()  # which releases the locks
            self._pool.give_back(self._seat)
