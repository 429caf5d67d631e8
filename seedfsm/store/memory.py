"""A store for one process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from seedfsm.store.protocol import Change, Ledger


class MemoryStore:
    def __init__(self) -> None:
        self._ledger = Ledger()
        self._journal: list[str] = []
        self._updating = threading.Lock()
        self._working = threading.Lock()

    def read(self) -> Ledger:
        return self._ledger

    def update(self, change: Change) -> None:
        with self._updating:
            ledger, entries = change(self._ledger)
            self._journal += entries
            self._ledger = ledger

    def entries(self, after: int = 0) -> Iterator[str]:
        return iter(self._journal[after:])

    @contextmanager
    def claim(self) -> Iterator[bool]:
        claimed = self._working.acquire(blocking=False)
        try:
            yield claimed
        finally:
            if claimed:
                self._working.release()
