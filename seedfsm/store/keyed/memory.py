"""Conversations that live as long as the process."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext

from seedfsm.store.keyed.base import Contents, Conversations, spliced
from seedfsm.store.protocol import Change, Ledger


class MemoryConversations(Conversations):
    def __init__(self, contents: Contents) -> None:
        super().__init__(contents)
        self._ledgers: dict[bytes, Ledger] = {}
        self._journals: dict[bytes, list[tuple[str, int | None]]] = {}
        self._asking: dict[bytes, tuple[float, str]] = {}

    def close(self) -> None:
        pass

    def _read(self, key: bytes) -> Ledger:
        return self._ledgers.get(key) or Ledger()

    def _update(self, key: bytes, change: Change) -> None:
        before = self._read(key)
        after, entries = change(before)
        if after == before and not entries:
            return
        if after.snapshot != before.snapshot:
            if (until := self._contents.waits_until(after.snapshot)) is None:
                self._asking.pop(key, None)
            else:
                self._asking[key] = until, after.snapshot
        self._journals.setdefault(key, []).extend(map(self._contents.cut, entries))
        self._ledgers[key] = after

    def _delete(self, key: bytes) -> None:
        with self._without_work(key):
            for table in (self._asking, self._ledgers, self._journals):
                table.pop(key, None)

    def _entries(self, key: bytes, after: int) -> Iterator[str]:
        return (
            spliced(*each, self._contents.common) for each in self._journals.get(key, [])[after:]
        )

    def _claim_among_processes(self, key: bytes) -> AbstractContextManager[bool]:
        return nullcontext(True)

    def _keys(self) -> Iterator[bytes]:
        return iter(sorted(self._ledgers.copy()))

    def _waiting(self, now: float) -> Iterator[tuple[bytes, str]]:
        asking = self._asking.copy().items()
        return ((key, snapshot) for key, (until, snapshot) in asking if until >= now)
