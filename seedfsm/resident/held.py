"""A project as the resident sees it: nothing is kept until the reply is out, and no work runs."""

import functools
import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from seedfsm.coding.project import Project
from seedfsm.coding.site import Site
from seedfsm.engine.governor import Governor
from seedfsm.store import Change, Ledger, Store

Variables = tuple[tuple[bytes, bytes], ...]


class HeldStore:
    """Gathers the updates of one request inside a single update of the real store."""

    def __init__(self, store: Store) -> None:
        self._store, self._ledger, self._added = store, Ledger(), list[str]()

    def hold(self, act: Callable[[], bool]) -> bool:
        """Commit what `act` changes if it returns true, and otherwise nothing."""
        kept = False

        def change(ledger: Ledger) -> tuple[Ledger, list[str]]:
            nonlocal kept
            self._ledger, self._added = ledger, []
            kept = act()
            return (self._ledger, self._added) if kept else (ledger, [])

        self._store.update(change)
        return kept

    def read(self) -> Ledger:
        return self._ledger

    def update(self, change: Change) -> None:
        self._ledger, entries = change(self._ledger)
        self._added += entries

    def entries(self, after: int = 0) -> Iterator[str]:
        stored = self._ledger.length - len(self._added)
        return itertools.chain(self._store.entries(after), self._added[max(after - stored, 0) :])

    def claim(self) -> AbstractContextManager[bool]:
        return self._store.claim()


class HeldProject:
    def __init__(self, site: Site) -> None:
        self._project = Project(site)
        self.store = HeldStore(self._project.store)
        self.for_caller = functools.lru_cache(maxsize=2)(self._for_caller)

    def _for_caller(self, variables: Variables) -> tuple[Governor, dict[str, str]]:
        environ = {os.fsdecode(name): os.fsdecode(value) for name, value in variables}
        return self._project.governor(environ).on(self.store), environ
