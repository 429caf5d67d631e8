"""A project as the resident sees it: nothing is kept until the reply is out, and no work runs."""

import functools
import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from seedfsm.coding.project import Project
from seedfsm.coding.site import Site
from seedfsm.engine.governor import Governor
from seedfsm.store import Change, Ledger, Store

Variables = tuple[tuple[bytes, bytes], ...]


class Declined(BaseException):
    """The caller must handle this itself. It is no `Exception`, which would become a refusal."""


class HeldStore:
    """Gathers the updates of one request inside a single update of the real store."""

    def __init__(self, store: Store) -> None:
        self._store, self._ledger, self._added = store, Ledger(), list[str]()

    def hold(self, act: Callable[[], None]) -> None:
        """Commit what `act` changes when it returns, and nothing if it raises."""

        def change(ledger: Ledger) -> tuple[Ledger, list[str]]:
            self._ledger, self._added = ledger, []
            act()
            return self._ledger, self._added

        self._store.update(change)

    def read(self) -> Ledger:
        return self._ledger

    def update(self, change: Change) -> None:
        self._ledger, entries = change(self._ledger)
        self._added += entries

    def entries(self, after: int = 0) -> Iterator[str]:
        stored = self._ledger.length - len(self._added)
        return itertools.chain(self._store.entries(after), self._added[max(after - stored, 0) :])

    @contextmanager
    def claim(self) -> Iterator[bool]:
        """While another process does the work, events are still judged here."""
        with self._store.claim() as claimed:
            if claimed:
                raise Declined
        yield False


class HeldProject:
    def __init__(self, site: Site) -> None:
        self._project = Project(site)
        self.store = HeldStore(self._project.store)
        self.for_caller = functools.lru_cache(maxsize=2)(self._for_caller)

    def _for_caller(self, variables: Variables) -> tuple[Governor, dict[str, str]]:
        environ = {os.fsdecode(name): os.fsdecode(value) for name, value in variables}
        world = self._project.workspace(environ).extended({}, {"save_and_restore": decline}, {})
        return Governor(world, self.store), environ


def decline(*_: object) -> NoReturn:
    raise Declined
