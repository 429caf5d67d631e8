"""What all keyed stores have in common: the keys, and how one process's threads take turns."""

import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from attrs import frozen

from seedfsm.errors import InputError, StoreError
from seedfsm.store.protocol import Change, Ledger, Store

MAX_KEY = 2000  # bytes; PostgreSQL cannot index much more
WAIT = 60.0  # seconds that an event waits for the earlier events of its conversation

_OPEN: weakref.WeakSet[Conversations] = weakref.WeakSet()


@frozen
class Contents:
    """All that a keyed store knows about the text that it keeps.

    `waits_until` gives the time until which some request in a snapshot waits for an answer, or None
    if none does. `common` is a long text that entries of every conversation hold, such as the spec.
    It is kept only once.
    """

    waits_until: Callable[[str], float | None]
    common: str = ""

    def cut(self, entry: str) -> tuple[str, int | None]:
        """The entry without the common text, and where that stood, if anywhere."""
        if not self.common or (at := entry.find(self.common)) < 0:
            return entry, None
        return entry[:at] + entry[at + len(self.common) :], at


def spliced(rest: str, at: int | None, common: str) -> str:
    """The reverse of `Contents.cut`."""
    return rest if at is None else rest[:at] + common + rest[at:]


class Conversations(ABC):
    """Keys are bytes inside, so that a database's encoding and collation have no say in them."""

    def __init__(self, contents: Contents) -> None:
        self.wait = WAIT
        self._contents = contents
        self._turns, self._claims = _ThreadLocks(), _ThreadLocks()
        _OPEN.add(self)

    def __getitem__(self, key: str) -> Store:
        return _Conversation(self, _encoded(key))

    def __iter__(self) -> Iterator[str]:
        """The keys under which something is stored, in order."""
        return map(_decoded, self._keys())

    def waiting(self, now: float) -> Iterator[tuple[str, str]]:
        """The key and snapshot of each conversation in which a request still waits."""
        return ((_decoded(key), snapshot) for key, snapshot in self._waiting(now))

    def delete(self, key: str) -> None:
        encoded = _encoded(key)
        turn = self._take_turn(encoded)
        try:
            self._delete(encoded)
        finally:
            turn.release()

    @abstractmethod
    def close(self) -> None:
        """Let go of the files and connections. A later use opens them again."""

    def _take_turn(self, key: bytes) -> threading.Lock:
        turn = self._turns[key]
        if not turn.acquire(timeout=self.wait):
            raise self._busy(key)
        return turn

    @contextmanager
    def _claim(self, key: bytes) -> Iterator[bool]:
        claim = self._claims[key]
        if not claim.acquire(blocking=False):
            yield False
            return
        try:
            with self._claim_among_processes(key) as claimed:
                yield claimed
        finally:
            claim.release()

    @contextmanager
    def _without_work(self, key: bytes) -> Iterator[None]:
        """Work that ended after a deletion would bring the conversation back."""
        with self._claim(key) as claimed:
            if not claimed:
                raise StoreError(
                    f"Conversation {_decoded(key)!r:.80} is running work."
                    " Delete it when that has ended."
                )
            yield

    def _busy(self, key: bytes) -> StoreError:
        return StoreError(
            f"Conversation {_decoded(key)!r:.80} has been busy with other events for"
            f" {self.wait:g} seconds. Try again, or look for a fact or effect that hangs."
        )

    def _forked(self) -> None:
        """The threads that held these locks do not exist in the child."""
        self._turns, self._claims = _ThreadLocks(), _ThreadLocks()

    @abstractmethod
    def _read(self, key: bytes) -> Ledger: ...

    @abstractmethod
    def _update(self, key: bytes, change: Change) -> None:
        """Called with this process's other threads shut out of the conversation."""

    @abstractmethod
    def _delete(self, key: bytes) -> None:
        """Called like `_update`."""

    @abstractmethod
    def _entries(self, key: bytes, after: int) -> Iterator[str]: ...

    @abstractmethod
    def _claim_among_processes(self, key: bytes) -> AbstractContextManager[bool]: ...

    @abstractmethod
    def _keys(self) -> Iterator[bytes]: ...

    @abstractmethod
    def _waiting(self, now: float) -> Iterator[tuple[bytes, str]]: ...


@frozen
class _Conversation:
    _all: Conversations
    _key: bytes

    def read(self) -> Ledger:
        return self._all._read(self._key)

    def update(self, change: Change) -> None:
        turn = self._all._take_turn(self._key)
        try:
            self._all._update(self._key, change)
        finally:
            turn.release()

    def entries(self, after: int = 0) -> Iterator[str]:
        return self._all._entries(self._key, after)

    def claim(self) -> AbstractContextManager[bool]:
        return self._all._claim(self._key)


class _ThreadLocks:
    """A lock for each key, which exists only while some thread holds it or waits for it."""

    def __init__(self) -> None:
        self._locks = weakref.WeakValueDictionary[bytes, threading.Lock]()
        self._looking = threading.Lock()

    def __getitem__(self, key: bytes) -> threading.Lock:
        with self._looking:
            return self._locks.setdefault(key, threading.Lock())


def _encoded(key: object) -> bytes:
    if not (key and isinstance(key, str)):
        raise InputError(f"a conversation's key is text that is not empty, not {key!r:.60}")
    encoded = key[: MAX_KEY + 1].encode(errors="surrogatepass")
    if len(encoded) > MAX_KEY:
        raise InputError(f"the key {key[:40]!r}… is longer than {MAX_KEY:,} bytes")
    return encoded


def _decoded(key: bytes) -> str:
    return key.decode(errors="surrogatepass")


def _tell_of_fork() -> None:
    for conversations in list(_OPEN):
        conversations._forked()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_tell_of_fork)
